//! Makes a trace fit to hand on: what is on a list of safe things stays, and all else goes.
//!
//! It works from the tables' declarations, so it cannot overlook a column. The table of strings is built anew, from
//! the cells that stay.

mod fields;
mod safe_list;
mod text;

use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::{Event, Mark, Name, TIMED};
use tracewell_model::*;

use safe_list::Keep;

/// Stands for a text that goes, in a column that cannot be null.
const PLACEHOLDER: &str = "(scrubbed)";

/// What stays of a text, for the rules that need nothing else.
fn kept(keep: Keep, whole: &str) -> Option<String> {
    match keep {
        Keep::Name => text::name(whole),
        Keep::Binary => text::binary(whole),
        Keep::Hex => text::hex(whole),
        Keep::Counter => text::counter(whole),
        Keep::Activity => text::name(whole.split('(').next()?),
        Keep::Mark => {
            whole.starts_with(Mark::OF_TRIGGER).then(|| format!("{}{PLACEHOLDER}", Mark::OF_TRIGGER))
        }
        Keep::Fields => fields::scrub(whole.as_bytes()),
        Keep::FileAlias if text::is_binary(whole) => text::binary(whole),
        Keep::FileAlias | Keep::Alias(_) => None,
    }
}

/// The new table of strings, and what became of each old one in each kind of column.
struct Strings {
    table: IdVec<NameId, Name>,
    ids: FastMap<String, NameId>,
    replacements: FastMap<(Keep, NameId), Option<NameId>>,
    /// How many of each word there are.
    aliases: FastMap<&'static str, usize>,
    placeholder: NameId,
}

impl Strings {
    fn new() -> Self {
        let mut table = IdVec::default();
        let placeholder = table.push(Name { text: PLACEHOLDER.into() });
        Self {
            table,
            ids: FastMap::default(),
            replacements: FastMap::default(),
            aliases: FastMap::default(),
            placeholder,
        }
    }

    fn alias(&mut self, word: &'static str) -> String {
        let count = self.aliases.entry(word).or_default();
        *count += 1;
        format!("{word}-{count}")
    }

    /// Finds replacements for the ids in a column.
    fn learn(&mut self, keep: Keep, column: &Column, whole: &IdVec<NameId, Name>) {
        for id in (0..column.len()).filter_map(|row| column.int(row)).map(|id| NameId::new(id as usize)) {
            if self.replacements.contains_key(&(keep, id)) {
                continue;
            }
            let whole = &whole[id].text;
            let text = kept(keep, whole).or_else(|| match keep {
                Keep::Alias(word) => Some(self.alias(word)),
                Keep::FileAlias => Some(self.alias("file") + text::extension(whole)),
                _ => None,
            });
            let replacement = text.map(|text| {
                *self.ids.entry(text).or_insert_with_key(|text| self.table.push(Name { text: text.clone() }))
            });
            self.replacements.insert((keep, id), replacement);
        }
    }

    /// Any ids of strings in the column must have been learnt.
    fn scrub(&self, table: &Table, definition: &ColumnDef, column: &mut Column) {
        let keep = safe_list::of_column(table.name, definition.name);
        match column {
            Column::Int(ids) if definition.kind == Kind::Id(Target::Name) => {
                let dropped = if definition.nullable { NULL } else { self.placeholder.index() as i64 };
                for id in ids.iter_mut().filter(|id| **id != NULL) {
                    let replacement =
                        keep.and_then(|keep| *self.replacements.get(&(keep, NameId::new(*id as usize)))?);
                    *id = replacement.map_or(dropped, |replacement| replacement.index() as i64);
                }
            }
            Column::Bytes(cells) => {
                let dropped = (!definition.nullable).then_some(PLACEHOLDER);
                let mut scrubbed = ByteColumn::default();
                for row in 0..cells.len() {
                    let text = keep
                        .zip(cells.get(row))
                        .and_then(|(keep, cell)| kept(keep, &String::from_utf8_lossy(cell)));
                    scrubbed.push(text.as_deref().or(dropped).map(str::as_bytes));
                }
                *cells = scrubbed.into();
            }
            Column::Int(_) | Column::Float(_) => {}
        }
    }

    fn scrub_rows<R: Row>(&mut self, rows: &[R], whole: &IdVec<NameId, Name>) -> Vec<R> {
        if !safe_list::has_table(R::TABLE.name) {
            return Vec::new();
        }
        let block = RowBlock::from_rows(rows);
        let mut columns = Vec::new();
        for (position, definition) in R::TABLE.columns.iter().enumerate() {
            let mut column = block.column(position);
            if let Some(keep) = rule_for_ids(R::TABLE, definition) {
                self.learn(keep, &column, whole);
            }
            self.scrub(R::TABLE, definition, &mut column);
            columns.push(column);
        }
        (0..rows.len()).map(|row| R::decode(&columns, row)).collect()
    }
}

/// The rule of a listed column that holds ids of strings.
fn rule_for_ids(table: &Table, definition: &ColumnDef) -> Option<Keep> {
    safe_list::of_column(table.name, definition.name).filter(|_| definition.kind == Kind::Id(Target::Name))
}

struct ScrubbedRows {
    store: Box<dyn RowStore>,
    strings: Strings,
    /// For each type of event, whether it lists the machine's names, addresses and devices.
    describes_machine: Vec<bool>,
}

impl ScrubbedRows {
    fn drop_facts_of_the_machine(&self, group: usize, fields: &mut Column) -> Result<()> {
        let types = self.store.read(Event::TABLE, group, Event::TABLE.position("event").as_slice())?;
        let is_safe =
            |row: usize| types.columns[0].int(row).is_some_and(|id| !self.describes_machine[id as usize]);
        *fields =
            Column::Bytes((0..types.rows).map(|row| fields.bytes(row).filter(|_| is_safe(row))).collect());
        Ok(())
    }
}

impl RowStore for ScrubbedRows {
    fn groups(&self, table: &Table) -> &[GroupInfo] {
        if safe_list::has_table(table.name) { self.store.groups(table) } else { &[] }
    }

    fn read(&self, table: &Table, group: usize, columns: &[usize]) -> Result<Batch> {
        let mut batch = self.store.read(table, group, columns)?;
        for (column, &position) in batch.columns.iter_mut().zip(columns) {
            let definition = &table.columns[position];
            if safe_list::of_column(table.name, definition.name) == Some(Keep::Fields) {
                self.drop_facts_of_the_machine(group, column)?;
            }
            self.strings.scrub(table, definition, column);
        }
        Ok(batch)
    }
}

/// Texts that differed may now be equal: [`crate::combine`] makes them one again.
pub fn scrub(trace: Trace) -> Result<Trace> {
    let Trace { manifest, mut names, store } = trace;
    let describes_machine = names.event_types.iter().map(|event| {
        let is_of = |class: &&str| event.provider.starts_with(class) || event.name.starts_with(class);
        safe_list::MACHINE_EVENTS.iter().any(is_of)
    });
    let describes_machine = describes_machine.collect();
    let programs: Vec<_> = names.processes.iter().map(|process| process.name.clone()).collect();

    let whole = std::mem::take(&mut names.strings);
    let mut strings = Strings::new();
    each_name_table!(&mut names, |rows| *rows = strings.scrub_rows(rows, &whole).into_iter().collect());
    for table in TIMED {
        for (position, definition) in table.columns.iter().enumerate() {
            let Some(keep) = rule_for_ids(table, definition) else { continue };
            for group in 0..store.groups(table).len() {
                strings.learn(keep, &store.read(table, group, &[position])?.columns[0], &whole);
            }
        }
    }
    names.strings = std::mem::take(&mut strings.table);

    // A name with spaces is safe if a binary has it.
    let binaries: FastSet<String> = names.modules.iter().map(|module| module.short_name().into()).collect();
    for (process, name) in names.processes.iter_mut().zip(programs) {
        if name.as_deref().is_some_and(|name| binaries.contains(name)) {
            process.name = name;
        }
    }
    // A message may quote a file's name or a line of it.
    for problem in &mut names.diagnostics {
        problem.message = format!("The trace reports {}", problem.name.replace('_', " "));
    }
    let store = Box::new(ScrubbedRows { store, strings, describes_machine });
    Ok(Trace { manifest: safe_list::of_manifest(&manifest), names, store })
}

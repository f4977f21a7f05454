//! A stored table of rows in time, with each id column opened out into what it refers to.

use std::borrow::Cow;
use std::sync::Arc;

use tracewell_model::tables::Frame;
use tracewell_model::{
    Batch, Column, ColumnDef, FastMap, Id, Kind, NULL, Names, RowStore, Table, Target, TimeRange, Trace,
};

use super::{Field, FieldKind, PROCESS_ID, Relation, THREAD_ID, Unit};
use crate::Result;

/// Where a field's values come from: a stored column, and for an id perhaps a value for each id.
struct Source {
    column: usize,
    by_id: Option<Vec<i64>>,
}

pub(crate) struct Stored {
    pub trace: Arc<Trace>,
    pub table: &'static Table,
    /// Rows that stand in for the trace's own.
    rows: Option<Box<dyn RowStore>>,
    fields: Vec<Field>,
    sources: Vec<Source>,
}

/// A field that is found through an id.
struct Derived {
    name: Cow<'static, str>,
    description: &'static str,
    kind: FieldKind,
    by_id: Vec<i64>,
}

impl Derived {
    fn numbers(
        name: &'static str,
        description: &'static str,
        values: impl Iterator<Item = Option<u32>>,
    ) -> Self {
        let by_id = values.map(|value| value.map_or(NULL, i64::from)).collect();
        Self { name: name.into(), description, kind: FieldKind::Number(Unit::Identifier), by_id }
    }

    fn ids(name: &'static str, ids: impl Iterator<Item = Option<usize>>) -> Self {
        Self { kind: FieldKind::Internal, ..Self::numbers(name, "", ids.map(|id| id.map(|id| id as u32))) }
    }

    fn labels<'a>(
        name: &'static str,
        description: &'static str,
        texts: impl Iterator<Item = Option<&'a str>>,
    ) -> Self {
        let (kind, by_id) = labels(texts);
        Self { name: name.into(), description, kind, by_id }
    }
}

/// A kind that lists the distinct texts, and the position of each text in that list.
pub(crate) fn labels<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> (FieldKind, Vec<i64>) {
    let (mut labels, mut positions) = (Vec::new(), FastMap::default());
    let mut position = |text: &'a str| {
        *positions.entry(text).or_insert_with(|| {
            labels.push(text.to_owned());
            labels.len() as i64 - 1
        })
    };
    let positions = texts.map(|text| text.map_or(NULL, &mut position)).collect();
    (FieldKind::Label(labels.into()), positions)
}

/// A process's name has the same label in every table.
fn process_fields(names: &Names, processes: impl Iterator<Item = Option<usize>> + Clone) -> Vec<Derived> {
    let all = || names.processes.iter();
    let mut fields = vec![
        Derived::labels("process", "The name of the process.", all().map(|process| process.name.as_deref())),
        Derived::numbers("pid", "The id of the process.", all().map(|process| process.pid)),
        Derived::ids(PROCESS_ID, (0..all().len()).map(Some)),
    ];
    for field in &mut fields {
        field.by_id =
            processes.clone().map(|process| process.map_or(NULL, |process| field.by_id[process])).collect();
    }
    fields
}

fn derived_fields(names: &Names, table: &Table, column: &ColumnDef, target: Target) -> Vec<Derived> {
    let (threads, event_types) = (names.threads.iter(), names.event_types.iter());
    match target {
        Target::Process => process_fields(names, (0..names.processes.len()).map(Some)),
        Target::Thread => {
            let has_own_process = column.name == "thread" && table.position("process").is_some();
            let processes = threads.clone().map(|thread| thread.process.map(Id::index));
            let mut fields = if has_own_process { Vec::new() } else { process_fields(names, processes) };
            fields.extend([
                Derived::numbers("tid", "The id of the thread.", threads.clone().map(|thread| thread.tid)),
                Derived::labels(
                    "thread",
                    "The name of the thread.",
                    threads.map(|thread| thread.name.as_deref()),
                ),
                Derived::ids(THREAD_ID, (0..names.threads.len()).map(Some)),
            ]);
            // A second thread in a row, such as `waker`, gives `waker_pid` and so on.
            if column.name != "thread" {
                fields
                    .iter_mut()
                    .for_each(|field| field.name = format!("{}_{}", column.name, field.name).into());
            }
            fields
        }
        Target::EventType => vec![
            Derived::labels(
                "provider",
                "What wrote the event.",
                event_types.clone().map(|kind| Some(&*kind.provider)),
            ),
            Derived::labels("event", "The name of the event.", event_types.map(|kind| Some(&*kind.name))),
        ],
        Target::SampleKind => {
            vec![Derived::labels(
                "event",
                column.description(),
                names.sample_kinds.iter().map(|kind| Some(&*kind.name)),
            )]
        }
        Target::Module => {
            vec![Derived::labels(
                column.name,
                column.description(),
                names.modules.iter().map(|row| Some(row.short_name())),
            )]
        }
        Target::Frame => {
            let modules = names.frames.iter().map(|frame| Some(names.modules[frame.module?].short_name()));
            let function =
                |(id, frame): (_, &Frame)| names.symbols(id).first().map(|symbol| symbol.name).or(frame.name);
            let functions = names.frames.entries().map(|frame| Some(names.text(function(frame)?)));
            vec![
                Derived::labels("module", "The driver or image that holds its routine.", modules),
                Derived::labels("function", column.description(), functions),
            ]
        }
        Target::Name | Target::Stack => Vec::new(),
    }
}

/// The unit that all kinds of samples share, if they do.
fn weight_unit(names: &Names) -> Unit {
    let units = names.sample_kinds.iter().map(|kind| Unit::of_samples(&kind.unit));
    units.reduce(|all, next| if all == next { all } else { Unit::Count }).unwrap_or(Unit::Count)
}

impl Stored {
    pub fn new(trace: Arc<Trace>, table: &'static Table) -> Self {
        let mut stored =
            Self { trace: trace.clone(), table, rows: None, fields: Vec::new(), sources: Vec::new() };
        for (position, column) in table.columns.iter().enumerate() {
            let kind = match column.kind {
                Kind::Bool => FieldKind::Bool,
                Kind::Float if column.name == "weight" => FieldKind::Number(weight_unit(&trace.names)),
                Kind::Int32 | Kind::Int64 | Kind::Float => FieldKind::Number(Unit::of_column(column.name)),
                Kind::Address => FieldKind::Address,
                Kind::Text if column.name == "fields" => FieldKind::Json,
                Kind::Text => FieldKind::Text,
                Kind::Bytes => FieldKind::Bytes,
                Kind::Id(Target::Name) => FieldKind::Name,
                Kind::Id(Target::Stack) => FieldKind::Stack,
                Kind::Id(target) => {
                    for derived in derived_fields(&trace.names, table, column, target) {
                        stored.fields.push(Field::new(derived.name, derived.description, derived.kind));
                        stored.sources.push(Source { column: position, by_id: Some(derived.by_id) });
                    }
                    continue;
                }
            };
            stored.fields.push(Field::new(column.name, column.description(), kind));
            stored.sources.push(Source { column: position, by_id: None });
        }
        stored
    }

    /// `rows` were worked out from the trace, and hold its ids.
    pub fn with_rows(self, rows: Box<dyn RowStore>) -> Self {
        Self { rows: Some(rows), ..self }
    }

    fn store(&self) -> &dyn RowStore {
        self.rows.as_deref().unwrap_or(&*self.trace.store)
    }
}

impl Relation for Stored {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> usize {
        self.store().row_count(self.table)
    }

    fn groups(&self, range: TimeRange) -> Vec<usize> {
        self.store().groups_in(self.table, range)
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        let mut needed: Vec<usize> = fields.iter().map(|&field| self.sources[field].column).collect();
        needed.sort_unstable();
        needed.dedup();
        let mut stored = self.store().read(self.table, group, &needed)?;
        let columns = fields.iter().enumerate().map(|(position, &field)| {
            let source = &self.sources[field];
            let column = &mut stored.columns[needed.partition_point(|&column| column < source.column)];
            match &source.by_id {
                None if fields[position + 1..].contains(&field) => column.clone(),
                None => std::mem::replace(column, Column::Int(Vec::new())),
                Some(by_id) => column.look_up(by_id),
            }
        });
        Ok(Batch { rows: stored.rows, columns: columns.collect() })
    }
}

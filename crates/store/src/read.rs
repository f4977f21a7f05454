//! Opens a `.twl` in place. Every id is checked here, so that nothing later need check one.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::BufReader;
use std::sync::Arc;

use rayon::prelude::*;
use tracewell_base::Input;
use tracewell_model::tables::{Process, SampleTotal, TIMED, TotalsRun};
use tracewell_model::{
    Batch, ColumnDef, GroupInfo, Kind, NULL, Names, Row, RowStore, Table, Target, Trace, each_name_table,
};

use crate::decode::Decoder;
use crate::layout::{COMPARED, FORMAT_VERSION, MANIFEST, MARKER, StoredManifest, entry_name};
use crate::{Error, Result, checksums, processes};

type ModelResult<T> = tracewell_model::Result<T>;

/// Whether a file that starts with these bytes is a `.twl`.
pub fn recognises(head: &[u8]) -> bool {
    // A ZIP's first header holds its name's length at 26, and the name at 30.
    head.starts_with(b"PK\x03\x04")
        && head.get(26..28) == Some(&(MARKER.len() as u16).to_le_bytes())
        && head.get(30..).is_some_and(|name| name.starts_with(MARKER.as_bytes()))
}

pub(crate) fn damaged(part: &str, problem: impl Display) -> tracewell_model::Error {
    tracewell_model::Error::Damaged(format!("{part}: {problem}"))
}

/// Reads no table.
pub fn manifest_of(input: &Input) -> Result<tracewell_model::Manifest> {
    let entries = entries(input).map_err(|error| damaged("its index, at the end of the file", error))?;
    Ok(read_manifest(entries.get(MANIFEST).ok_or_else(|| damaged(MANIFEST, "it is missing"))?)?.trace)
}

/// The `.twl` that this one was saved in a comparison with, named by its title.
pub fn compared_in(input: &Input) -> Option<Input> {
    let titled =
        |(name, entry): (String, Input)| Some(entry.slice(name.strip_prefix(COMPARED)?, 0, entry.len()));
    entries(input).ok()?.into_iter().find_map(titled)
}

pub fn open(input: &Input) -> Result<Trace> {
    let mut entries = entries(input).map_err(|error| damaged("its index, at the end of the file", error))?;
    let mut manifest =
        read_manifest(entries.get(MANIFEST).ok_or_else(|| damaged(MANIFEST, "it is missing"))?)?;
    crate::migrate::add_capabilities(&mut manifest.trace);
    let mut decoder = |table: &Table| {
        let entry = match [entry_name, checksums::entry_name].map(|name| entries.remove(&name(table.name))) {
            [None, None] => return Ok(None),
            [None, Some(_)] => return Err(damaged(table.name, "it is missing")),
            [Some(_), None] => return Err(damaged(table.name, "its checksums are missing")),
            [Some(entry), Some(sums)] => {
                checksums::checked(entry, &sums).map_err(|error| damaged(table.name, error))?
            }
        };
        Decoder::new(entry).map(Some).map_err(|error| damaged(table.name, error))
    };

    let mut names = Names::default();
    let mut highest_ids = Vec::new();
    if let Some(file) = decoder(Process::TABLE)? {
        let file = Arc::new(file);
        names.processes = read_names(&file, &mut highest_ids, |group| processes::read(&file, group))?.into();
    }
    each_name_table!(&mut names, |rows| {
        // That of the processes has been taken.
        if let Some(file) = decoder(table_of(rows))? {
            *rows =
                read_names(&file, &mut highest_ids, |group| read_rows(&file, group))?.into_iter().collect();
        }
    });
    let mut store = StoredRows { tables: HashMap::new(), id_limits: HashMap::new(), totals: manifest.totals };
    let all_columns =
        TIMED.iter().flat_map(|table| table.columns).chain(highest_ids.iter().map(|&(_, column, _)| column));
    for column in all_columns {
        if let Kind::Id(target) = column.kind {
            store.id_limits.insert(target, names.count(target));
        }
    }
    for (table, column, highest) in highest_ids {
        store.check_id(table, column, highest)?;
    }
    if names.stacks.entries().any(|(id, stack)| stack.parent >= Some(id)) {
        return Err(damaged("stacks", "a stack comes before its parent").into());
    }
    names.sort_symbols();

    for table in TIMED.iter().chain([&SampleTotal::TABLE]) {
        let groups = manifest.row_groups.remove(table.name).unwrap_or_default();
        match decoder(table)? {
            Some(file) if file.group_rows().eq(groups.iter().map(|group| group.rows)) => {
                store.tables.insert(table.name, (file, groups));
            }
            None if groups.is_empty() => {}
            _ => {
                return Err(
                    damaged(table.name, "its row groups are not those that the manifest lists").into()
                );
            }
        }
    }
    if store.totals.iter().any(|run| run.groups.end > store.groups(SampleTotal::TABLE).len()) {
        return Err(damaged(MANIFEST, "it lists totals that do not exist").into());
    }
    Ok(Trace { manifest: manifest.trace, names, store: Box::new(store) })
}

fn entries(input: &Input) -> zip::result::ZipResult<HashMap<String, Input>> {
    let mut archive = zip::ZipArchive::new(BufReader::new(input.reader()))?;
    (0..archive.len())
        .map(|index| {
            let entry = archive.by_index_raw(index)?;
            let name = entry.name()?.into_owned();
            let bytes = input.slice(&name, entry.data_start().unwrap_or(u64::MAX), entry.compressed_size());
            if name == MANIFEST && crc32fast::hash(&bytes.read_at_most(0, usize::MAX)?) != entry.crc32() {
                return Err(std::io::Error::other("the manifest's checksum fails").into());
            }
            Ok((name, bytes))
        })
        .collect()
}

fn read_manifest(entry: &Input) -> Result<StoredManifest> {
    let json: serde_json::Value =
        serde_json::from_reader(BufReader::new(entry.reader())).map_err(|error| damaged(MANIFEST, error))?;
    // The version is looked at first, since a later format may change the rest.
    match json["format_version"].as_u64() {
        Some(version) if version > u64::from(FORMAT_VERSION) => Err(Error::TooNew(version)),
        _ => Ok(serde_json::from_value(json).map_err(|error| damaged(MANIFEST, error))?),
    }
}

pub(crate) fn table_of<R: Row>(_rows: &[R]) -> &'static Table {
    R::TABLE
}

/// The highest id in each id column. A negative id, or a null where one is required, counts as too high.
pub(crate) fn highest_ids<'a>(
    columns: impl Iterator<Item = &'static ColumnDef> + 'a,
    batch: &'a Batch,
) -> impl Iterator<Item = (&'static ColumnDef, u64)> + 'a {
    columns.zip(&batch.columns).filter(|(column, _)| matches!(column.kind, Kind::Id(_))).filter_map(
        |(column, ids)| {
            let given = ids.ints().iter().filter(|&&id| id != NULL || !column.nullable);
            Some((column, given.map(|&id| id as u64).max()?))
        },
    )
}

type HighestId = (&'static str, &'static ColumnDef, u64);

fn read_rows<R: Row>(file: &Decoder, group: usize) -> parquet::errors::Result<(Vec<R>, Batch)> {
    let batch = file.read(group, R::TABLE.columns.iter())?;
    Ok(((0..batch.rows).map(|row| R::decode(&batch.columns, row)).collect(), batch))
}

/// Ids cannot be checked until all name tables are read, so the highest are noted in `highest`.
fn read_names<R: Row>(
    file: &Decoder,
    highest: &mut Vec<HighestId>,
    read: impl Fn(usize) -> parquet::errors::Result<(Vec<R>, Batch)> + Sync,
) -> ModelResult<Vec<R>> {
    let groups: Vec<usize> = (0..file.group_rows().count()).collect();
    let mut all = Vec::new();
    for window in groups.chunks(rayon::current_num_threads()) {
        let read = window.par_iter().map(|&group| {
            let (rows, batch) = read(group).map_err(|error| damaged(R::TABLE.name, error))?;
            Ok((rows, highest_ids(R::TABLE.columns.iter(), &batch).collect::<Vec<_>>()))
        });
        for (rows, ids) in read.collect::<ModelResult<Vec<_>>>()? {
            all.extend(rows);
            highest.extend(ids.into_iter().map(|(column, id)| (R::TABLE.name, column, id)));
        }
    }
    Ok(all)
}

struct StoredRows {
    tables: HashMap<&'static str, (Decoder, Vec<GroupInfo>)>,
    id_limits: HashMap<Target, usize>,
    totals: Vec<TotalsRun>,
}

impl StoredRows {
    fn check_id(&self, table: &str, column: &ColumnDef, id: u64) -> ModelResult<()> {
        match column.kind {
            Kind::Id(target) if self.id_limits.get(&target).is_none_or(|&limit| id >= limit as u64) => Err(
                damaged(table, format_args!("column {} refers to a row that does not exist", column.name)),
            ),
            _ => Ok(()),
        }
    }
}

impl RowStore for StoredRows {
    fn groups(&self, table: &Table) -> &[GroupInfo] {
        self.tables.get(table.name).map_or(&[], |(_, groups)| groups)
    }

    fn totals(&self) -> &[TotalsRun] {
        &self.totals
    }

    fn read(&self, table: &Table, group: usize, columns: &[usize]) -> ModelResult<Batch> {
        let (file, _) = self.tables.get(table.name).ok_or_else(|| damaged(table.name, "it is missing"))?;
        let all: &'static [ColumnDef] = table.columns;
        let wanted = || columns.iter().map(|&column| &all[column]);
        let batch = file.read(group, wanted()).map_err(|error| damaged(table.name, error))?;
        highest_ids(wanted(), &batch).try_for_each(|(column, id)| self.check_id(table.name, column, id))?;
        Ok(batch)
    }
}

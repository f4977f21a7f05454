//! Writes a trace a few row groups at a time.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;
use tracewell_base::{Input, Progress, write_atomically};
use tracewell_model::tables::{SampleTotal, TIMED, TotalsRun};
use tracewell_model::{
    Column, ColumnDef, GroupInfo, Kind, Row, RowBlock, Table, Trace, TraceWriter, each_name_table,
};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::checksums::{self, Summing};
use crate::encode::{Encoder, append};
use crate::layout::{COMPARED, FORMAT_VERSION, MANIFEST, MARKER, StoredManifest, entry_name};
use crate::totals::{Finished, is_worth_summing, sum_samples};
use crate::{Error, Result};

pub(crate) const NAME_GROUP_ROWS: usize = 1 << 15;
const TOTALS_GROUP_ROWS: usize = 1 << 16;

/// Name tables carry their row numbers, for joins in other tools.
const ID: ColumnDef =
    ColumnDef { name: "id", kind: Kind::Int32, nullable: false, unit: None, role: None, doc: "" };

/// Seals a trace, saves it, and returns it for further use.
pub fn save(writer: TraceWriter, path: &Path, progress: &Progress) -> Result<Trace> {
    let trace = writer.seal()?;
    save_trace(&trace, path, progress)?;
    Ok(trace)
}

pub fn save_trace(trace: &Trace, path: &Path, progress: &Progress) -> Result<()> {
    save_pair(trace, None, path, progress)
}

/// With the `.twl` that it is compared with.
pub fn save_pair(trace: &Trace, compared: Option<&Input>, path: &Path, progress: &Progress) -> Result<()> {
    write_atomically(path, |file| {
        write_pair(trace, compared, &mut *file, progress)?;
        Ok(file.sync_all()?)
    })
}

pub fn write_trace(trace: &Trace, out: impl Write + Seek + Send, progress: &Progress) -> Result<()> {
    write_pair(trace, None, out, progress)
}

pub fn write_pair(
    trace: &Trace,
    compared: Option<&Input>,
    out: impl Write + Seek + Send,
    progress: &Progress,
) -> Result<()> {
    let mut rows = TIMED.iter().map(|table| trace.row_count(table)).sum::<usize>();
    each_name_table!(&trace.names, |names| rows += names.len());
    progress.begin("Saving", rows as u64);

    let mut archive = Archive { zip: ZipWriter::new(BufWriter::with_capacity(1 << 20, out)), progress };
    archive.start(MARKER)?;
    each_name_table!(&trace.names, |names| archive.name_table(names)?);
    let mut row_groups = BTreeMap::new();
    for table in TIMED.iter().filter(|table| trace.row_count(table) > 0) {
        row_groups.insert(table.name.to_owned(), archive.timed_table(trace, table)?);
    }

    let mut totals = Vec::new();
    if is_worth_summing(trace) {
        row_groups.insert(SampleTotal::TABLE.name.to_owned(), archive.totals(trace, &mut totals)?);
    }

    if let Some(compared) = compared {
        archive.start(&format!("{COMPARED}{}", compared.name()))?;
        io::copy(&mut compared.reader(), &mut archive.zip)?;
    }

    archive.start(MANIFEST)?;
    let manifest =
        StoredManifest { format_version: FORMAT_VERSION, trace: trace.manifest.clone(), row_groups, totals };
    serde_json::to_writer(&mut archive.zip, &manifest).map_err(io::Error::from)?;
    Ok(archive.zip.finish().map_err(io::Error::from)?.flush()?)
}

struct Archive<'a, W: Write + Seek> {
    zip: ZipWriter<W>,
    progress: &'a Progress,
}

pub(crate) fn write_error(error: parquet::errors::ParquetError) -> Error {
    match error {
        parquet::errors::ParquetError::External(cause) => io::Error::other(cause).into(),
        other => io::Error::other(other).into(),
    }
}

impl<W: Write + Seek + Send> Archive<'_, W> {
    fn start(&mut self, name: &str) -> io::Result<()> {
        let options =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored).large_file(true);
        Ok(self.zip.start_file(name, options)?)
    }

    fn name_table<R: Row>(&mut self, rows: &[R]) -> Result<()> {
        let columns: Vec<&ColumnDef> = std::iter::once(&ID).chain(R::TABLE.columns).collect();
        let groups: Vec<&[R]> = rows.chunks(NAME_GROUP_ROWS).collect();
        self.table(R::TABLE.name, &columns, groups.len(), |group| {
            let block = RowBlock::from_rows(groups[group]);
            let ids: Vec<i64> = (group * NAME_GROUP_ROWS..).take(block.len()).map(|id| id as i64).collect();
            let cells = (0..R::TABLE.columns.len()).map(|column| block.column(column));
            Ok((std::iter::once(Column::Int(ids.into())).chain(cells).collect(), ()))
        })?;
        Ok(())
    }

    fn timed_table(&mut self, trace: &Trace, table: &Table) -> Result<Vec<GroupInfo>> {
        let columns: Vec<&ColumnDef> = table.columns.iter().collect();
        let duration = table.length_column();
        self.table(table.name, &columns, trace.store.groups(table).len(), |group| {
            let batch = trace.store.read(table, group, &table.all_columns())?;
            let times = batch.columns[0].ints();
            let length = |row| duration.and_then(|column| batch.columns[column].int(row)).unwrap_or(0).max(0);
            let end_ns = times.iter().enumerate().map(|(row, time)| time.saturating_add(length(row))).max();
            let first_ns = times.first().copied().unwrap_or(0);
            Ok((batch.columns, GroupInfo { rows: batch.rows, first_ns, end_ns: end_ns.unwrap_or(0) }))
        })
    }

    /// Returns the groups of `sample_totals`, and adds what they stand for to `runs`.
    fn totals(&mut self, trace: &Trace, runs: &mut Vec<TotalsRun>) -> Result<Vec<GroupInfo>> {
        let table = SampleTotal::TABLE;
        let mut groups = Vec::new();
        self.parquet_file(table.name, &table.columns.iter().collect::<Vec<_>>(), |encoder, file| {
            sum_samples(trace, |finished| {
                let chunks: Vec<&[SampleTotal]> =
                    finished.iter().flat_map(|run| run.rows.chunks(TOTALS_GROUP_ROWS)).collect();
                let encoded = chunks.par_iter().map(|rows| {
                    let block = RowBlock::from_rows(rows);
                    encoder
                        .encode(&Vec::from_iter((0..table.columns.len()).map(|column| block.column(column))))
                });
                for chunks in encoded.collect::<Vec<_>>() {
                    append(file, chunks.map_err(write_error)?).map_err(write_error)?;
                }
                for Finished { run, rows } in &finished {
                    let first = groups.len();
                    groups.extend(rows.chunks(TOTALS_GROUP_ROWS).map(|rows| GroupInfo {
                        rows: rows.len(),
                        first_ns: run.starts.from_ns,
                        end_ns: i64::MAX,
                    }));
                    runs.push(TotalsRun { groups: first..groups.len(), ..run.clone() });
                }
                Ok(())
            })
        })?;
        Ok(groups)
    }

    /// Writes the row groups that `read` gives, and returns what it said of each.
    fn table<T: Send>(
        &mut self,
        name: &str,
        columns: &[&ColumnDef],
        groups: usize,
        read: impl Fn(usize) -> Result<(Vec<Column>, T)> + Sync,
    ) -> Result<Vec<T>> {
        let progress = self.progress;
        let mut notes = Vec::with_capacity(groups);
        self.parquet_file(name, columns, |encoder, file| {
            let window = rayon::current_num_threads() * 8;
            for first in (0..groups).step_by(window) {
                let encoded =
                    (first..groups.min(first + window)).into_par_iter().with_max_len(1).map(|group| {
                        let (columns, note) = read(group)?;
                        progress.advance(columns[0].len() as u64);
                        Ok((encoder.encode(&columns).map_err(write_error)?, note))
                    });
                for (chunks, note) in encoded.collect::<Result<Vec<_>>>()? {
                    append(file, chunks).map_err(write_error)?;
                    notes.push(note);
                }
            }
            Ok(())
        })?;
        Ok(notes)
    }

    /// Writes a table whose row groups `fill` appends, and then its checksums.
    fn parquet_file(
        &mut self,
        name: &str,
        columns: &[&ColumnDef],
        fill: impl FnOnce(&Encoder, &mut SerializedFileWriter<&mut Summing<&mut ZipWriter<W>>>) -> Result<()>,
    ) -> Result<()> {
        self.start(&entry_name(name))?;
        let encoder = Encoder::new(name, columns).map_err(write_error)?;
        let mut summing = Summing::new(&mut self.zip);
        let mut file =
            SerializedFileWriter::new(&mut summing, encoder.schema.clone(), encoder.properties.clone())
                .map_err(write_error)?;
        fill(&encoder, &mut file)?;
        file.close().map_err(write_error)?;
        let sums = summing.finish();
        self.start(&checksums::entry_name(name))?;
        Ok(self.zip.write_all(&sums)?)
    }
}

//! A set is a folder of Parquet files, two for each trace.
//!
//! Each trace is written by itself, so any number of processes or machines can fill one set. Its row in `traces`
//! comes last, and stacks that have none are not part of the set.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tracewell_base::{FastMap, FastSet, Progress, Refusal, Replacing, write_atomically};
use tracewell_model::tables::{Cost, SampleKind, SetStack, SetTrace};
use tracewell_model::{DiagnosticKind, Severity, Trace, TraceWriter};
use tracewell_store::{load_table, save_table};

use crate::error::{Error, InFile, Result};

const MARKER: &str = "tracewell-set.json";
const FORMAT_VERSION: u64 = 1;
/// A set's rows grow with its traces, so all but this much of them wait in a temporary file.
const ROWS_IN_MEMORY_BYTES: usize = 8 << 20;

const OTHER_UNIT: DiagnosticKind = DiagnosticKind {
    name: "other_unit",
    severity: Severity::Loss,
    message: "Traces that measure another event, or in another unit, than most of the set were left out",
    remedy: Some("Import them into a set of their own"),
};
pub const UNREADABLE: DiagnosticKind = DiagnosticKind {
    name: "unreadable_files",
    severity: Severity::Loss,
    message: "Files of the set that could not be read were left out",
    remedy: Some("Delete them, and import again"),
};

pub struct Set {
    folder: PathBuf,
    /// Held while a trace is compared with those of the set and then added.
    turn: Mutex<()>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Labels {
    pub host: Option<String>,
    pub build: Option<String>,
    pub date: Option<String>,
}

/// The files under a folder, in order. Hidden ones and links to folders are left out.
pub fn files_under(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            let path = entry.path();
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if entry.file_type()?.is_dir() && !Set::recognises(&path) {
                pending.push(path);
            } else if path.is_file() {
                files.push(path);
            }
        }
    }
    files.sort();
    Ok(files)
}

impl Set {
    pub fn recognises(folder: &Path) -> bool {
        folder.join(MARKER).is_file()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let marker = std::fs::read(folder.join(MARKER)).in_file(folder.display())?;
        match serde_json::from_slice::<serde_json::Value>(&marker).in_file(folder.display())?["format_version"].as_u64() {
            Some(..=FORMAT_VERSION) => Ok(Self { folder: folder.into(), turn: Mutex::default() }),
            _ => Err(Error::new(folder.display(), "this set is of a newer format: install a newer Tracewell")),
        }
    }

    /// A folder that holds other things is not made a set: a set's files would be mixed with them, and the folder
    /// would be skipped in a search for traces.
    pub fn check_output(folder: &Path, replacing: Replacing) -> std::result::Result<(), Refusal> {
        let mut entries = folder.read_dir().into_iter().flatten().flatten();
        let holds_files = entries.any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        // The marker is looked for last, since another process may be making the same set.
        if replacing == Replacing::EarlierOutput && holds_files && !Self::recognises(folder) {
            return Err(Refusal::FolderInUse(folder.into()));
        }
        Ok(())
    }

    pub fn create(folder: &Path) -> Result<Self> {
        if !Self::recognises(folder) {
            let create = || {
                std::fs::create_dir_all(folder)?;
                write_atomically(&folder.join(MARKER), |file| {
                    std::io::Write::write_all(
                        file,
                        format!("{{\"format_version\": {FORMAT_VERSION}}}\n").as_bytes(),
                    )
                })
            };
            create().in_file(folder.display())?;
        }
        Self::open(folder)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn trace_path(&self, trace: i64) -> PathBuf {
        self.folder.join(format!("traces/{trace:016x}.parquet"))
    }

    fn stacks_path(&self, row: &SetTrace) -> PathBuf {
        let date: String = row
            .date
            .iter()
            .flat_map(|date| date.chars())
            .filter(|&letter| letter.is_ascii_digit() || letter == '-')
            .collect();
        self.folder.join(format!("stacks/date={date}/{:016x}.parquet", row.trace))
    }

    /// Its row, if the set has it whole.
    pub fn find(&self, trace: i64) -> Option<SetTrace> {
        load_table(&self.trace_path(trace)).ok()?.pop().filter(|row| self.stacks_path(row).is_file())
    }

    pub(super) fn stacks_of(&self, row: &SetTrace) -> Option<Vec<SetStack>> {
        load_table(&self.stacks_path(row)).ok()
    }

    /// The rows of those that can be read.
    pub(super) fn traces(&self) -> Result<Vec<SetTrace>> {
        let mut all = Vec::new();
        self.each_file(&mut TraceWriter::default(), &Progress::default(), |rows, _| all.extend(rows))?;
        Ok(all)
    }

    pub(super) fn remove(&self, trace: i64) -> Result<()> {
        let Some(row) = self.find(trace) else { return Ok(()) };
        let files = [self.trace_path(trace), self.stacks_path(&row)];
        files.into_iter().try_for_each(std::fs::remove_file).in_file(self.folder.display())
    }

    /// Replaces what the set had of this trace.
    pub(super) fn put(&self, row: &SetTrace, stacks: &[SetStack]) -> Result<()> {
        let trace_path = self.trace_path(row.trace);
        let stacks_path = self.stacks_path(row);
        let write = || {
            for folder in [&trace_path, &stacks_path].into_iter().filter_map(|path| path.parent()) {
                std::fs::create_dir_all(folder)?;
            }
            // Moved and then replaced, so that the set never has the old stacks beside the new.
            if let Some(old) = self.find(row.trace) {
                std::fs::rename(self.stacks_path(&old), &stacks_path)?;
            }
            save_table(stacks, &stacks_path)?;
            save_table(std::slice::from_ref(row), &trace_path)
        };
        write().in_file(self.folder.display())
    }

    /// Calls `visit` with the rows of each file of a table.
    fn each_file<R: tracewell_model::Row>(
        &self,
        writer: &mut TraceWriter,
        progress: &Progress,
        mut visit: impl FnMut(Vec<R>, &mut TraceWriter),
    ) -> Result<()> {
        let folder = self.folder.join(R::TABLE.name);
        let mut files =
            if folder.is_dir() { files_under(&folder).in_file(folder.display())? } else { Vec::new() };
        files.retain(|file| file.extension().is_some_and(|extension| extension == "parquet"));
        progress.begin("Reading", files.len() as u64);
        for files in files.chunks(2 * rayon::current_num_threads()) {
            for (file, rows) in
                files.iter().zip(files.par_iter().map(|file| load_table(file)).collect::<Vec<_>>())
            {
                match rows {
                    Ok(rows) => visit(rows, writer),
                    Err(cause) => {
                        writer.diagnose_with(&UNREADABLE, None, || format!("{}: {cause}", file.display()))
                    }
                }
                progress.advance(1);
            }
        }
        Ok(())
    }

    /// The traces that measure what most do, by date, build, host and name.
    fn members(&self, writer: &mut TraceWriter, progress: &Progress) -> Result<Vec<SetTrace>> {
        let mut all: Vec<SetTrace> = Vec::new();
        self.each_file(writer, progress, |rows, _| all.extend(rows))?;
        all.sort_by_cached_key(|row| {
            [&row.date, &row.build, &row.host, &Some(row.name.clone())]
                .map(|text| tracewell_base::natural_order(text.as_deref().unwrap_or_default()))
        });
        // Two machines that import at once may each add a copy of one trace.
        let mut seen = FastSet::default();
        all.retain(|row| row.content.as_ref().is_none_or(|content| seen.insert(content.clone())));
        let units = ["count", "bytes", "ns"].into_iter();
        let unit =
            units.max_by_key(|unit| all.iter().filter(|row| row.unit == *unit).count()).unwrap_or_default();
        for other in all.extract_if(.., |row| row.unit != unit) {
            writer.diagnose_with(&OTHER_UNIT, None, || other.name);
        }
        let meaning_of = |row: &SetTrace| SampleKind::meaning_of(&row.event);
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        all.iter().filter_map(meaning_of).for_each(|meaning| *counts.entry(meaning).or_default() += 1);
        let usual = counts.into_iter().max_by_key(|&(_, count)| count).map(|(meaning, _)| meaning);
        for other in all.extract_if(.., |row| meaning_of(row).is_some_and(|own| Some(own) != usual)) {
            writer.diagnose_with(&OTHER_UNIT, None, || other.name);
        }
        Ok(all)
    }

    pub(crate) fn read(&self, scratch: &Path, progress: &Progress) -> Result<Trace> {
        let mut writer = TraceWriter::new(scratch.into());
        writer.set_memory_budget(ROWS_IN_MEMORY_BYTES);
        writer.manifest.source = "set".into();
        let mut templates = FastMap::default();
        for (scenario, row) in (0..).zip(self.members(&mut writer, progress)?) {
            writer.sample_kind(&SampleKind::new(&row.event, &row.unit));
            writer.manifest.lost_events =
                writer.manifest.lost_events.saturating_add(row.lost_events.unsigned_abs());
            let [host, build, date] =
                [&row.host, &row.build, &row.date].map(|label| label.as_ref().map(|text| writer.name(text)));
            let trace = writer.name(&row.name);
            templates.insert(
                row.trace,
                Cost { time_ns: 0, scenario, trace, host, build, date, weight: 0.0, count: 0.0, stack: None },
            );
        }

        let mut tree = tracewell_formats::Tree::default();
        self.each_file(&mut writer, progress, |mut rows: Vec<SetStack>, writer| {
            rows.sort_by_key(|row| row.trace);
            for row in &rows {
                if !tree.has(&row.stack) {
                    tree.add(row.stack, row.parent, row.frame.as_ref().map(|name| writer.named_frame(name)));
                }
            }
            for row in rows.iter().filter(|row| row.weight != 0.0 || row.count != 0.0) {
                if let Some(&template) = templates.get(&row.trace) {
                    let stack = tree.stack(&row.stack, writer).flatten();
                    writer.push(&Cost { weight: row.weight, count: row.count, stack, ..template });
                    writer.manifest.records += 1;
                }
            }
        })?;
        writer.seal().in_file(self.folder.display())
    }
}

//! Replays a journal into one trace, a generation at a time. The trace starts where its first generation does.

use std::path::Path;

use tracewell_base::{Cursor, FastMap, Input, Progress};
use tracewell_model::tables::{Diagnostic, Mapping, Process, Stack, TIMED, Thread};
use tracewell_model::*;

use super::Parts;
use super::segment::{Content, Heading, MAGIC, Segment, TimedRows, version};
use crate::read::{damaged, highest_ids, table_of};

const CUT_SHORT: DiagnosticKind = DiagnosticKind {
    name: "journal_cut_short",
    severity: Severity::Loss,
    message: "Part of the recording's journal is cut short or damaged, and was left out",
    remedy: None,
};

/// What a generation's flushes have said, apart from their rows in time.
#[derive(Default)]
pub(super) struct Generation {
    heading: Option<Heading>,
    pub manifest: Manifest,
    pub names: Names,
}

fn is_in_range(table: &'static Table, rows: &Batch, names: &Names) -> bool {
    highest_ids(table.columns.iter(), rows)
        .all(|(column, id)| matches!(column.kind, Kind::Id(target) if id < names.count(target) as u64))
}

/// Returns the rows that it took, with their ids.
fn update<R: Row, T>(table: &mut T, content: &Content) -> Option<Vec<(Column, Batch)>>
where
    T: Default + From<Vec<R>> + Into<Vec<R>> + std::ops::Deref<Target = [R]>,
{
    let pieces = content.pieces_of(R::TABLE)?;
    let mut rows: Vec<R> = std::mem::take(table).into();
    for (ids, batch) in &pieces {
        for (position, &id) in ids.ints().iter().enumerate() {
            let row = R::decode(&batch.columns, position);
            match rows.get_mut(id as usize) {
                Some(known) => *known = row,
                None => rows.push(row),
            }
        }
    }
    *table = rows.into();
    Some(pieces)
}

/// The names and the rows of the next flush, if both are whole.
pub(super) fn next_flush<'a>(file: &mut Cursor<'a>) -> Option<(Segment<'a>, Segment<'a>)> {
    Segment::next(file).zip(Segment::next(file))
}

impl Generation {
    /// Adds the names of a flush. If they are damaged, the generation is of no more use.
    pub fn add_names(&mut self, segment: Segment<'_>) -> Option<()> {
        let content = segment.unpack()?;
        let first_stack = self.names.stacks.len();
        let mut pieces = Vec::new();
        each_name_table!(&mut self.names, |table| pieces.push((table_of(table), update(table, &content)?)));
        let names = &self.names;
        let is_sound = |table: &'static Table, (ids, rows): &(Column, Batch)| {
            let is_new = |&id: &i64| id as usize >= first_stack;
            is_in_range(table, rows, names)
                && (table.name != Stack::TABLE.name || ids.ints().iter().all(is_new))
        };
        pieces
            .iter()
            .all(|(table, pieces)| pieces.iter().all(|piece| is_sound(table, piece)))
            .then_some(())?;
        let mut new_stacks = (first_stack..names.stacks.len()).map(StackId::new);
        new_stacks.all(|id| names.stacks[id].parent < Some(id)).then_some(())?;
        self.heading = self.heading.take().or(content.description.heading);
        self.manifest = content.description.manifest?;
        Some(())
    }

    /// Reads up to the first segment that is not whole. Also returns the rows, and whether that was the file's end.
    fn read(bytes: &[u8]) -> Option<(Self, Vec<Segment<'_>>, bool)> {
        let mut file = Cursor::new(bytes.strip_prefix(MAGIC)?);
        let mut generation = Self::default();
        let mut rows = Vec::new();
        let mut is_whole = true;
        while is_whole && !file.rest().is_empty() {
            match next_flush(&mut file) {
                Some((names, its_rows)) => {
                    generation.add_names(names)?;
                    rows.push(its_rows);
                }
                None => is_whole = false,
            }
        }
        generation.names.sort_symbols();
        Some((generation, rows, is_whole))
    }
}

/// The trace so far.
#[derive(Default)]
pub(super) struct Replay {
    pub writer: TraceWriter,
    /// What lies before it is cut.
    start_ns: Option<i64>,
    /// Whether times count from the recording's start, and not from the trace's.
    keeps_times: bool,
    /// The number of the latest generation, and what its processes and threads became.
    latest: Option<u64>,
    processes: Vec<Option<ProcessId>>,
    threads: Vec<Option<ThreadId>>,
    /// What each process had used before the trace's start.
    earlier_cpu_ns: FastMap<ProcessId, i64>,
}

impl Parts {
    /// Rows that outgrow memory wait in `scratch`.
    pub fn read(&self, scratch: &Path, progress: &Progress) -> crate::Result<Trace> {
        Ok(self.replay(scratch, progress)?.seal()?)
    }

    /// The same, before sealing.
    pub fn replay(&self, scratch: &Path, progress: &Progress) -> crate::Result<TraceWriter> {
        progress.begin("Reading the journal", self.len() as u64);
        let mut replay = Replay { writer: TraceWriter::new(scratch.into()), ..Replay::default() };
        replay.writer.set_memory_budget(48 << 20);
        let whole = |file: &Input| file.read_at_most(0, usize::MAX);
        let mut newer = None;
        for index in 0..self.len() {
            let bytes = whole(&self.generation(index)?)?;
            // Among generations that can be read, another number is damage.
            newer = newer.or(version(&bytes).filter(|&version| version > u64::from(crate::FORMAT_VERSION)));
            let open_rows =
                self.open_rows.as_ref().filter(|_| index + 1 == self.len()).map(whole).transpose()?;
            let is_whole = Generation::read(&bytes).is_some_and(|(generation, mut rows, is_whole)| {
                let open_rows = open_rows.as_ref().and_then(|bytes| Segment::next(&mut Cursor::new(bytes)));
                let flush = rows.last().map(|rows| rows.flush);
                rows.extend(open_rows.filter(|rows| Some(rows.flush) == flush));
                replay.add(&generation, rows.into_iter().map(Segment::timed_rows)).is_some() && is_whole
            });
            if !is_whole {
                let time_ns = replay.writer.manifest.duration_ns;
                replay.writer.diagnose_with(&CUT_SHORT, Some(time_ns), || {
                    format!("after {:.3} s", time_ns as f64 / 1e9)
                });
            }
            progress.advance(1);
        }
        let unreadable = || damaged("the journal", "nothing in it can be read").into();
        replay.start_ns.ok_or_else(|| newer.map_or_else(unreadable, crate::Error::TooNew))?;
        Ok(replay.writer)
    }
}

impl Replay {
    /// For the part of a recording from `start_ns` on, on the clock of the whole.
    pub fn of_part(start_ns: i64) -> Self {
        Self { start_ns: Some(start_ns), keeps_times: true, ..Self::default() }
    }

    /// Stops at the first of `flushes` that is damaged.
    pub fn add(
        &mut self,
        Generation { heading, manifest, names }: &Generation,
        flushes: impl Iterator<Item = Option<TimedRows>>,
    ) -> Option<()> {
        let heading = heading.as_ref()?;
        let start_ns = *self.start_ns.get_or_insert(heading.start_ns);
        let origin_ns = if self.keeps_times { 0 } else { start_ns };
        let shift = |time_ns: i64| time_ns.saturating_sub(origin_ns).max(0);
        let follows = self
            .latest
            .replace(heading.generation)
            .is_some_and(|latest| latest.wrapping_add(1) == heading.generation);
        if !follows {
            (self.processes, self.threads) = Default::default();
        }
        let so_far = &self.writer.manifest;
        self.writer.manifest = Manifest {
            origin_unix_ns: manifest.origin_unix_ns.map(|unix_ns| unix_ns.saturating_add(origin_ns)),
            start_ns: shift(start_ns),
            duration_ns: shift(manifest.duration_ns),
            records: so_far.records.saturating_add(manifest.records),
            lost_events: so_far.lost_events.saturating_add(manifest.lost_events),
            ..manifest.clone()
        };
        self.writer.names.configuration.clone_from(&names.configuration);

        let mut ids = IdTranslator::new(names, &mut self.writer);
        self.add_tasks(heading, names, &mut ids, origin_ns);
        let writer = &mut self.writer;
        for mapping in names.mappings.iter().skip(if follows { heading.carried_mappings } else { 0 }) {
            if let Some(process) = mapping.process.and_then(|process| ids.processes[process]) {
                let module = ids.module(mapping.module, writer);
                let start_ns = since(mapping.start_ns, origin_ns);
                writer.names.mappings.push(Mapping { process: Some(process), module, start_ns, ..*mapping });
            }
        }
        for row in &names.diagnostics {
            let row = Diagnostic {
                start_ns: row.start_ns.map(shift),
                end_ns: row.end_ns.map(shift),
                ..row.clone()
            };
            match writer.names.diagnostics.iter_mut().find(|known| known.name == row.name) {
                Some(known) if row.start_ns.is_none() => *known = row,
                Some(known) => known.add(row.count, row.end_ns),
                None => writer.names.diagnostics.push(row),
            }
        }
        for flush in flushes {
            for (position, mut rows) in flush? {
                is_in_range(TIMED[position], &rows, names).then_some(())?;
                clip(TIMED[position], &mut rows, start_ns);
                ids.copy_rows(position, rows, origin_ns.saturating_neg(), writer);
            }
        }
        Some(())
    }

    /// A later generation's row replaces an earlier one's.
    fn add_tasks(&mut self, heading: &Heading, names: &Names, ids: &mut IdTranslator<'_>, origin_ns: i64) {
        let start_ns = self.start_ns.unwrap_or(0);
        let all = &mut self.writer.names;
        let is_over = |end_ns: Option<i64>| end_ns.is_some_and(|end_ns| end_ns < start_ns);
        for (id, row) in names.processes.entries().filter(|(_, row)| !is_over(row.end_ns)) {
            let known = heading
                .carried_processes
                .get(id.index())
                .and_then(|&earlier| *self.processes.get(earlier)?);
            let copy = known.unwrap_or_else(|| all.processes.push(Process::default()));
            if let (None, Some(&cpu_ns), false) =
                (known, heading.carried_cpu_ns.get(id.index()), self.keeps_times)
            {
                self.earlier_cpu_ns.insert(copy, cpu_ns);
            }
            let earlier_cpu_ns = self.earlier_cpu_ns.get(&copy).copied().unwrap_or(0);
            all.processes[copy] = Process {
                parent: all.processes[copy].parent,
                start_ns: since(row.start_ns, origin_ns),
                end_ns: since(row.end_ns, origin_ns),
                cpu_ns: row.cpu_ns.map(|cpu_ns| cpu_ns.saturating_sub(earlier_cpu_ns).max(0)),
                ..row.clone()
            };
            ids.processes[id] = Some(copy);
        }
        for (id, row) in names.processes.entries() {
            if let Some((copy, parent)) = ids.processes[id].zip(row.parent.and_then(|id| ids.processes[id])) {
                all.processes[copy].parent = Some(parent);
            }
        }
        for (id, row) in names.threads.entries().filter(|(_, row)| !is_over(row.end_ns)) {
            let known =
                heading.carried_threads.get(id.index()).and_then(|&earlier| *self.threads.get(earlier)?);
            let copy = known.unwrap_or_else(|| all.threads.push(Thread::default()));
            all.threads[copy] = Thread {
                process: row.process.and_then(|id| ids.processes[id]),
                start_ns: since(row.start_ns, origin_ns),
                end_ns: since(row.end_ns, origin_ns),
                ..row.clone()
            };
            ids.threads[id] = Some(copy);
        }
        (self.processes, self.threads) = (ids.processes.to_vec(), ids.threads.to_vec());
    }
}

/// A time on the trace's clock, which is null before the trace.
fn since(time_ns: Option<i64>, origin_ns: i64) -> Option<i64> {
    time_ns?.checked_sub(origin_ns).filter(|time_ns| *time_ns >= 0)
}

/// Cuts the intervals that began before the trace.
fn clip(table: &Table, rows: &mut Batch, start_ns: i64) {
    let [duration, ready, clipped] = ["duration_ns", "ready_ns", "clipped"].map(|name| table.position(name));
    for row in 0..rows.rows {
        let cut_ns = start_ns.saturating_sub(rows.columns[0].ints()[row]);
        if cut_ns <= 0 {
            continue;
        }
        let mut change = |column: Option<usize>, new: &dyn Fn(i64) -> i64| match &mut rows.columns[column?] {
            Column::Int(cells) if cells[row] != NULL => {
                cells[row] = new(cells[row]);
                Some(cells[row])
            }
            _ => None,
        };
        change(Some(0), &|_| start_ns);
        let left_ns = change(duration, &|duration_ns| duration_ns.saturating_sub(cut_ns).max(0));
        change(ready, &|ready_ns| ready_ns.min(left_ns.unwrap_or(0)));
        change(clipped, &|_| 1);
    }
}

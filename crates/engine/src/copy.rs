//! Copies traces into one, on one clock. A name is copied when a row first uses it, so a trimmed copy holds
//! nothing of what was left out.

use std::collections::BTreeSet;
use std::path::Path;

use tracewell_base::{FastMap, Progress};
use tracewell_model::tables::{Counter, Mapping, Process, Setting, TIMED, Thread};
use tracewell_model::*;

use crate::same_data::Contents;
use crate::same_mapping::MergedMappings;
use crate::same_process::{self, ProcessKey, Sighting};

/// What to keep. Times are on the combined clock.
#[derive(Clone, Debug)]
pub struct CopyOptions {
    pub range: TimeRange,
    /// For a single trace, whether to keep each process.
    pub processes: Option<IdVec<ProcessId, bool>>,
    /// Whether counters that are of no process stay when processes are chosen.
    pub keeps_machine_counters: bool,
    /// For a single trace, whether to keep the events of each type.
    pub event_types: Option<IdVec<EventTypeId, bool>>,
}

impl Default for CopyOptions {
    fn default() -> Self {
        Self { range: TimeRange::ALL, processes: None, keeps_machine_counters: false, event_types: None }
    }
}

/// A trace with no clock starts at zero.
pub fn combine(
    traces: &[Trace],
    options: &CopyOptions,
    scratch: &Path,
    progress: &Progress,
) -> Result<Trace> {
    copy_into_one(&traces.iter().map(Contents::of).collect::<Result<Vec<_>>>()?, options, scratch, progress)
}

pub(crate) fn copy_into_one(
    all: &[Contents<'_>],
    options: &CopyOptions,
    scratch: &Path,
    progress: &Progress,
) -> Result<Trace> {
    let mut writer = TraceWriter::new(scratch.into());
    let traces = || all.iter().map(|contents| contents.trace);
    let origin = traces().filter_map(|trace| trace.manifest.origin_unix_ns).min();
    let own_origin = origin_on_shared_own_clock(traces()).filter(|_| origin.is_none());
    let shift_of = |trace: &Trace| {
        let on_own_clock = trace.manifest.origin_on_own_clock_ns.zip(own_origin);
        let origins = trace.manifest.origin_unix_ns.zip(origin).or(on_own_clock);
        origins.map_or(0, |(own, first)| own.saturating_sub(first))
    };
    let start_of = |trace: &Trace| trace.manifest.start_ns.saturating_add(shift_of(trace));
    let end_of = |trace: &Trace| trace.manifest.duration_ns.saturating_add(shift_of(trace));
    let rows = traces().flat_map(|trace| TIMED.iter().map(|table| trace.row_count(table) as u64));
    progress.begin("Merging", rows.sum());

    let repeats_totals = repeated_totals(all);
    writer.manifest = traces().next().map(|first| first.manifest.clone()).unwrap_or_default();
    for (next, &is_repeated) in traces().zip(&repeats_totals).skip(1) {
        add_manifest(&mut writer.manifest, &next.manifest);
        if !is_repeated {
            writer.manifest.records = writer.manifest.records.saturating_add(next.manifest.records);
            writer.manifest.lost_events =
                writer.manifest.lost_events.saturating_add(next.manifest.lost_events);
        }
    }
    if all.len() > 1 {
        writer.manifest.origin_on_own_clock_ns = own_origin;
    }
    writer.manifest.part = None;
    writer.manifest.origin_unix_ns = origin;
    writer.manifest.start_ns = traces().map(start_of).min().unwrap_or(0).max(options.range.from_ns);
    writer.manifest.duration_ns = traces().map(end_of).max().unwrap_or(0).min(options.range.to_ns);
    let originals: BTreeSet<String> = all.iter().flat_map(Contents::originals).collect();
    writer.manifest.made_from = originals.into_iter().collect();

    let mut mappings = MergedMappings::default();
    let mut shared = SharedProcesses::default();
    let mut in_order: Vec<(usize, &Contents<'_>)> = all.iter().enumerate().collect();
    in_order.sort_by_key(|(_, contents)| start_of(contents.trace));
    let mut before = Vec::new();
    for (position, contents) in in_order {
        let trace = contents.trace;
        let repeated = contents.rows_before_cut(&before)?;
        before.push(contents);

        let mut copier = Copier::new(trace, &mut writer, options, shift_of(trace));
        copier.processes(&mut shared);
        copier.threads(&mut shared);
        mappings.add_trace(copier.mappings());
        copier.diagnostics(repeats_totals[position]);
        for (place, table) in TIMED.iter().enumerate() {
            copier.rows(place, |rows, row| contents.is_repeated(&repeated, table, rows, row), progress)?;
        }
        copier.methods();
        copier.configuration();
    }
    writer.names.mappings = mappings.rows;
    let mut trace = writer.seal()?;
    // A row that crosses the cut is kept whole, and must not move the end.
    trace.manifest.duration_ns = trace.manifest.duration_ns.min(options.range.to_ns);
    Ok(trace)
}

/// The first one's, if all are of one tool and one machine and have that tool's clock.
fn origin_on_shared_own_clock<'a>(traces: impl Iterator<Item = &'a Trace>) -> Option<i64> {
    let manifests: Vec<&Manifest> = traces.map(|trace| &trace.manifest).collect();
    let first = manifests.first()?;
    let origin_of = |own: &&Manifest| {
        own.origin_on_own_clock_ns
            .filter(|_| own.source == first.source && own.machine.name == first.machine.name)
    };
    // `None` is the least.
    manifests.iter().map(origin_of).min()?
}

/// For each trace, whether an earlier one has given its totals. A trimmed trace keeps those of its original.
fn repeated_totals(all: &[Contents<'_>]) -> Vec<bool> {
    let mut counted = BTreeSet::new();
    let is_repeated = |contents: &Contents<'_>| {
        let before = counted.len();
        counted.extend(contents.originals());
        counted.len() == before && !contents.trace.manifest.made_from.is_empty()
    };
    all.iter().map(is_repeated).collect()
}

fn add_manifest(all: &mut Manifest, next: &Manifest) {
    if !all.comes_from(&next.source) {
        all.source = format!("{}, {}", all.source, next.source);
    }
    if all.machine == Machine::default() {
        all.machine = next.machine.clone();
    }
    all.capabilities.merge(&next.capabilities);
    all.sample_interval_ns = all.sample_interval_ns.or(next.sample_interval_ns);
    let unite = |all: &mut Vec<String>, next: &[String]| {
        all.extend(next.iter().filter(|flag| !all.contains(flag)).cloned().collect::<Vec<_>>());
    };
    unite(&mut all.requested, &next.requested);
    if let Some(enabled) = &next.enabled {
        unite(all.enabled.get_or_insert_default(), enabled);
    }
}

/// The processes and threads copied so far, so that two recordings of one machine share those that both saw.
#[derive(Default)]
struct SharedProcesses {
    processes: FastMap<ProcessKey, Vec<Sighting>>,
    threads: FastMap<(ProcessId, u32), ThreadId>,
}

struct Copier<'a> {
    trace: &'a Trace,
    writer: &'a mut TraceWriter,
    options: &'a CopyOptions,
    shift_ns: i64,
    ids: IdTranslator<'a>,
}

impl<'a> Copier<'a> {
    fn new(trace: &'a Trace, writer: &'a mut TraceWriter, options: &'a CopyOptions, shift_ns: i64) -> Self {
        Self { trace, ids: IdTranslator::new(&trace.names, writer), writer, options, shift_ns }
    }

    fn shift(&self, time_ns: Option<i64>) -> Option<i64> {
        time_ns.map(|time_ns| time_ns.saturating_add(self.shift_ns))
    }

    fn is_in_range(&self, start_ns: Option<i64>, end_ns: Option<i64>) -> bool {
        self.options.range.overlaps(start_ns.unwrap_or(i64::MIN), end_ns.unwrap_or(i64::MAX))
    }

    fn processes(&mut self, shared: &mut SharedProcesses) {
        let names = &self.trace.names;
        let manifest = &self.trace.manifest;
        let machine = manifest.machine.name.as_ref().filter(|_| manifest.origin_unix_ns.is_some());
        // Parts of one trace are of one machine, even if it has no name.
        let machine = machine.or(manifest.made_from.first().filter(|_| manifest.made_from.len() == 1));
        let run = manifest.part.as_ref().map(|part| part.run);
        let first_process = self.writer.names.processes.len();
        for (id, process) in names.processes.entries() {
            let start_ns = self.shift(process.start_ns);
            let end_ns = self.shift(process.end_ns);
            if !self.is_in_range(start_ns, end_ns)
                || self.options.processes.as_ref().is_some_and(|keep| !keep[id])
            {
                continue;
            }
            let trace_end_ns = manifest.duration_ns.saturating_add(self.shift_ns);
            let life = TimeRange {
                from_ns: start_ns.unwrap_or(self.shift_ns),
                to_ns: end_ns.unwrap_or(trace_end_ns),
            };
            let key =
                machine.cloned().zip(process.pid).map(|(machine, pid)| (machine, pid, process.name.clone()));
            let mut known = key.map(|key| shared.processes.entry(key).or_default());
            let process = Process { parent: None, start_ns, end_ns, ..process.clone() };
            let rows = &mut self.writer.names.processes;
            let earlier = known.iter_mut().flat_map(|known| known.iter_mut());
            let same = earlier.filter(|seen| seen.process.index() < first_process).find_map(|seen| {
                let relation = seen.relation(&rows[seen.process], &process, life, run)?;
                Some((seen, relation))
            });
            let copy = if let Some((seen, relation)) = same {
                same_process::join(&mut rows[seen.process], &process, relation);
                seen.life.to_ns = seen.life.to_ns.max(life.to_ns);
                seen.run = run;
                seen.process
            } else {
                let copy = rows.push(process);
                if let Some(known) = known {
                    known.push(Sighting { process: copy, life, run });
                }
                copy
            };
            self.ids.processes[id] = Some(copy);
        }
        for (id, process) in names.processes.entries() {
            if let Some((copy, parent)) =
                self.ids.processes[id].zip(process.parent.and_then(|id| self.ids.processes[id]))
            {
                self.writer.names.processes[copy].parent = Some(parent);
            }
        }
    }

    fn threads(&mut self, shared: &mut SharedProcesses) {
        let first_thread = self.writer.names.threads.len();
        for (id, thread) in self.trace.names.threads.entries() {
            let process = thread.process.and_then(|process| self.ids.processes[process]);
            if process.is_none() && (thread.process.is_some() || self.options.processes.is_some()) {
                continue;
            }
            let key = process.zip(thread.tid);
            let same = key
                .and_then(|key| shared.threads.get(&key).copied())
                .filter(|same| same.index() < first_thread);
            let start_ns = self.shift(thread.start_ns);
            let end_ns = self.shift(thread.end_ns);
            let copy = same.unwrap_or_else(|| {
                self.writer.names.threads.push(Thread { process, start_ns, end_ns, ..thread.clone() })
            });
            let row = &mut self.writer.names.threads[copy];
            row.end_ns = row.end_ns.or(end_ns);
            if let Some(key) = key {
                shared.threads.insert(key, copy);
            }
            self.ids.threads[id] = Some(copy);
        }
    }

    fn mappings(&mut self) -> Vec<Mapping> {
        let trace = self.trace;
        let copy = |mapping: &Mapping| {
            let start_ns = self.shift(mapping.start_ns);
            let end_ns = self.shift(mapping.end_ns);
            let process =
                mapping.process.map_or(Some(None), |process| self.ids.processes[process].map(Some))?;
            let module =
                self.is_in_range(start_ns, end_ns).then(|| self.ids.module(mapping.module, self.writer))?;
            Some(Mapping { process, module, start_ns, end_ns, ..*mapping })
        };
        trace.names.mappings.iter().filter_map(copy).collect()
    }

    /// Those whose frames were copied.
    fn methods(&mut self) {
        for method in &self.trace.names.methods {
            if let Some(name) = self.ids.copied_name(method.name) {
                let module = self.ids.module(method.module, self.writer);
                self.writer.names.methods.push(tables::Method { module, name, ..method.clone() });
            }
        }
    }

    /// What no earlier trace has said. Services are other programs, so they go when processes are chosen.
    fn configuration(&mut self) {
        let key = |row: &Setting| [&row.category, &row.item, &row.property, &row.value].map(String::clone);
        let rows = &mut self.writer.names.configuration;
        let known: BTreeSet<_> = rows.iter().map(key).collect();
        let is_kept = |row: &&Setting| {
            !known.contains(&key(row)) && (self.options.processes.is_none() || row.category != "service")
        };
        rows.extend(self.trace.names.configuration.iter().filter(is_kept).cloned());
    }

    fn diagnostics(&mut self, are_repeated: bool) {
        for diagnostic in &self.trace.names.diagnostics {
            let start_ns = self.shift(diagnostic.start_ns);
            let end_ns = self.shift(diagnostic.end_ns);
            let rows = &mut self.writer.names.diagnostics;
            match rows.iter_mut().find(|row| row.name == diagnostic.name) {
                Some(row) => {
                    row.add(if are_repeated { 0 } else { diagnostic.count }, start_ns);
                    row.add(0, end_ns);
                }
                None => rows.push(tables::Diagnostic { start_ns, end_ns, ..diagnostic.clone() }),
            }
        }
    }

    /// A row that stays may hold the stack of a thread that does not: its waker's, or the one that it interrupted.
    fn clear_stacks_of_others(&self, table: &Table, rows: &mut Batch) {
        let is_unowned = table.position("process").or(table.position("thread")).is_none();
        let Some(column) = table.position(if is_unowned { "stack" } else { "waker_stack" }) else { return };
        let waker = table.position("waker");
        let stack_if_kept = |row: usize| {
            let thread = rows.columns[waker?].int(row)?;
            self.ids.threads[ThreadId::new(thread as usize)].and(rows.columns[column].int(row))
        };
        let stacks = (0..rows.rows).map(|row| stack_if_kept(row).unwrap_or(NULL)).collect();
        rows.columns[column] = Column::Int(stacks);
    }

    fn rows(
        &mut self,
        position: usize,
        is_repeated: impl Fn(&Batch, usize) -> bool,
        progress: &Progress,
    ) -> Result<()> {
        let table = TIMED[position];
        let duration = table.length_column();
        let [process, thread] = ["process", "thread"].map(|name| table.position(name));
        let event_type = table.columns.iter().position(|column| column.kind == Kind::Id(Target::EventType));
        for group in 0..self.trace.store.groups(table).len() {
            let all = self.trace.store.read(table, group, &table.all_columns())?;
            let is_kept = |&row: &usize| {
                let cell = |column: Option<usize>| all.columns[column?].int(row);
                let start_ns = self.shift(cell(Some(0)));
                let end_ns = start_ns.map(|start_ns| start_ns.saturating_add(cell(duration).unwrap_or(0)));
                // Rows that never have an owner, such as marks, describe the whole machine.
                let is_chosen = self.options.processes.is_none()
                    || process.or(thread).is_none()
                    || match (cell(process), cell(thread)) {
                        (Some(id), _) => self.ids.processes[ProcessId::new(id as usize)].is_some(),
                        (None, Some(id)) => self.ids.threads[ThreadId::new(id as usize)].is_some(),
                        (None, None) => self.options.keeps_machine_counters && position == Counter::INDEX,
                    };
                let chosen_types = self.options.event_types.as_ref().zip(cell(event_type));
                let is_of_chosen_type =
                    chosen_types.is_none_or(|(keep, id)| keep[EventTypeId::new(id as usize)]);
                is_chosen
                    && is_of_chosen_type
                    && self.is_in_range(start_ns, end_ns)
                    && !is_repeated(&all, row)
            };
            let mut kept = all.take(&(0..all.rows).filter(is_kept).collect::<Vec<_>>());
            if self.options.processes.is_some() {
                self.clear_stacks_of_others(table, &mut kept);
            }
            self.ids.copy_rows(position, kept, self.shift_ns, self.writer);
            progress.advance(all.rows as u64);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tracewell_model::tables::Mark;

    use super::*;

    #[test]
    fn the_totals_of_a_trace_count_once_when_its_trims_are_merged() {
        const LOST: DiagnosticKind =
            DiagnosticKind { name: "lost", severity: Severity::Loss, message: "Lost.", remedy: None };
        let scratch = std::env::temp_dir();
        let trim = |from_ns, to_ns| {
            let mut writer = TraceWriter::new(scratch.clone());
            writer.manifest = Manifest { records: 50, lost_events: 7, ..Manifest::default() };
            writer.diagnose(&LOST, 7, None);
            for time_ns in [10, 30] {
                writer.push(&Mark { time_ns, text: "mark".into() });
            }
            let options = CopyOptions { range: TimeRange { from_ns, to_ns }, ..CopyOptions::default() };
            combine(&[writer.seal().unwrap()], &options, &scratch, &Progress::default()).unwrap()
        };
        let merged =
            combine(&[trim(0, 15), trim(20, 40)], &CopyOptions::default(), &scratch, &Progress::default())
                .unwrap();
        assert_eq!(merged.row_count(Mark::TABLE), 2);
        assert_eq!((merged.manifest.records, merged.manifest.lost_events), (50, 7));
        assert_eq!(merged.names.diagnostics[0].count, 7);
    }
}

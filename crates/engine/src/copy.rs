//! Copies traces into one, on one clock. A name is copied when a row first uses it, so a trimmed copy holds
//! nothing of what was left out.

use std::path::Path;

use tracewell_model::tables::{Frame, FrameSymbol, Mapping, Process, TIMED, Thread};
use tracewell_model::*;

/// What to keep. Times are on the combined clock.
#[derive(Clone, Debug)]
pub struct CopyOptions {
    pub range: TimeRange,
    /// For a single trace, whether to keep each process.
    pub processes: Option<IdVec<ProcessId, bool>>,
}

impl Default for CopyOptions {
    fn default() -> Self {
        Self { range: TimeRange::ALL, processes: None }
    }
}

/// A trace with no clock starts at zero.
pub fn combine(
    traces: &[Trace],
    options: &CopyOptions,
    scratch: &Path,
    progress: &Progress,
) -> Result<Trace> {
    let mut writer = TraceWriter::new(scratch.into());
    let origin = traces.iter().filter_map(|trace| trace.manifest.origin_unix_ns).min();
    let rows = traces.iter().flat_map(|trace| TIMED.iter().map(|table| trace.row_count(table) as u64));
    progress.begin("Merging", rows.sum());

    let (mut mappings, mut shared) = (Vec::new(), SharedProcesses::default());
    for (position, trace) in traces.iter().enumerate() {
        let shift_ns =
            trace.manifest.origin_unix_ns.zip(origin).map_or(0, |(own, first)| own.saturating_sub(first));
        if position == 0 {
            writer.manifest = Manifest { origin_unix_ns: origin, ..trace.manifest.clone() };
        } else {
            add_manifest(&mut writer.manifest, &trace.manifest);
        }
        let end_ns = trace.manifest.duration_ns.saturating_add(shift_ns);
        writer.manifest.duration_ns = writer.manifest.duration_ns.max(end_ns).min(options.range.to_ns);

        let mut copier = Copier::new(trace, &mut writer, options, shift_ns);
        copier.tasks(&mut shared);
        mappings.extend(copier.mappings());
        copier.diagnostics();
        (0..TIMED.len()).try_for_each(|table| copier.rows(table, progress))?;
        copier.methods();
    }
    writer.names.mappings = mappings;
    writer.seal()
}

fn add_manifest(all: &mut Manifest, next: &Manifest) {
    if !all.source.split(", ").any(|source| source == next.source) {
        all.source = format!("{}, {}", all.source, next.source);
    }
    if all.machine == Machine::default() {
        all.machine = next.machine.clone();
    }
    all.records = all.records.saturating_add(next.records);
    all.lost_events = all.lost_events.saturating_add(next.lost_events);
    all.sample_interval_ns = all.sample_interval_ns.or(next.sample_interval_ns);
    let unite = |all: &mut Vec<String>, next: &[String]| {
        all.extend(next.iter().filter(|flag| !all.contains(flag)).cloned().collect::<Vec<_>>());
    };
    unite(&mut all.requested, &next.requested);
    if let Some(enabled) = &next.enabled {
        unite(all.enabled.get_or_insert_default(), enabled);
    }
}

/// The machine, the pid and the name.
type ProcessKey = (String, u32, Option<String>);

/// The processes and threads copied so far, so that two recordings of one machine share those that both saw.
#[derive(Default)]
struct SharedProcesses {
    /// With the time in which each is known to have lived.
    processes: FastMap<ProcessKey, Vec<(ProcessId, TimeRange)>>,
    threads: FastMap<(ProcessId, u32), ThreadId>,
}

struct Copier<'a> {
    trace: &'a Trace,
    writer: &'a mut TraceWriter,
    options: &'a CopyOptions,
    shift_ns: i64,
    processes: IdVec<ProcessId, Option<ProcessId>>,
    threads: IdVec<ThreadId, Option<ThreadId>>,
    strings: IdVec<NameId, Option<NameId>>,
    frames: IdVec<FrameId, Option<FrameId>>,
    stacks: IdVec<StackId, Option<StackId>>,
    event_types: IdVec<EventTypeId, Option<EventTypeId>>,
}

impl<'a> Copier<'a> {
    fn new(trace: &'a Trace, writer: &'a mut TraceWriter, options: &'a CopyOptions, shift_ns: i64) -> Self {
        let names = &trace.names;
        // Their order says which sampling event is the main one.
        names.sample_kinds.iter().for_each(|kind| _ = writer.sample_kind(kind));
        Self {
            trace,
            writer,
            options,
            shift_ns,
            processes: vec![None; names.processes.len()].into(),
            threads: vec![None; names.threads.len()].into(),
            strings: vec![None; names.strings.len()].into(),
            frames: vec![None; names.frames.len()].into(),
            stacks: vec![None; names.stacks.len()].into(),
            event_types: vec![None; names.event_types.len()].into(),
        }
    }

    fn shift(&self, time_ns: Option<i64>) -> Option<i64> {
        time_ns.map(|time_ns| time_ns.saturating_add(self.shift_ns))
    }

    fn is_in_range(&self, start_ns: Option<i64>, end_ns: Option<i64>) -> bool {
        self.options.range.overlaps(start_ns.unwrap_or(i64::MIN), end_ns.unwrap_or(i64::MAX))
    }

    fn tasks(&mut self, shared: &mut SharedProcesses) {
        let (names, manifest) = (&self.trace.names, &self.trace.manifest);
        let machine = manifest.machine.name.as_ref().filter(|_| manifest.origin_unix_ns.is_some());
        let (first_process, first_thread) =
            (self.writer.names.processes.len(), self.writer.names.threads.len());
        for (id, process) in names.processes.entries() {
            let (start_ns, end_ns) = (self.shift(process.start_ns), self.shift(process.end_ns));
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
            let known = key.map(|key| shared.processes.entry(key).or_default());
            let same = known.iter().flat_map(|known| known.iter()).find(|(other, other_life)| {
                other.index() < first_process && life.overlaps(other_life.from_ns, other_life.to_ns)
            });
            let rows = &mut self.writer.names.processes;
            let copy = if let Some(&(same, _)) = same {
                let row = &mut rows[same];
                (row.start_ns, row.end_ns) = (row.start_ns.or(start_ns), row.end_ns.or(end_ns));
                (row.cpu_ns, row.exit_code) =
                    (row.cpu_ns.max(process.cpu_ns), row.exit_code.or(process.exit_code));
                row.command_line = row.command_line.take().or_else(|| process.command_line.clone());
                same
            } else {
                let copy = rows.push(Process { parent: None, start_ns, end_ns, ..process.clone() });
                known.into_iter().for_each(|known| known.push((copy, life)));
                copy
            };
            self.processes[id] = Some(copy);
        }
        for (id, process) in names.processes.entries() {
            if let Some((copy, parent)) =
                self.processes[id].zip(process.parent.and_then(|id| self.processes[id]))
            {
                self.writer.names.processes[copy].parent = Some(parent);
            }
        }

        for (id, thread) in names.threads.entries() {
            let process = thread.process.and_then(|process| self.processes[process]);
            if process.is_none() && (thread.process.is_some() || self.options.processes.is_some()) {
                continue;
            }
            let key = process.zip(thread.tid);
            let same = key
                .and_then(|key| shared.threads.get(&key).copied())
                .filter(|same| same.index() < first_thread);
            let (start_ns, end_ns) = (self.shift(thread.start_ns), self.shift(thread.end_ns));
            let copy = same.unwrap_or_else(|| {
                self.writer.names.threads.push(Thread { process, start_ns, end_ns, ..thread.clone() })
            });
            shared.threads.extend(key.map(|key| (key, copy)));
            self.threads[id] = Some(copy);
        }
    }

    fn mappings(&mut self) -> Vec<Mapping> {
        let trace = self.trace;
        let copy = |mapping: &Mapping| {
            let (start_ns, end_ns) = (self.shift(mapping.start_ns), self.shift(mapping.end_ns));
            let process = mapping.process.map_or(Some(None), |process| self.processes[process].map(Some))?;
            let module = self.is_in_range(start_ns, end_ns).then(|| self.module(mapping.module))?;
            Some(Mapping { process, module, start_ns, end_ns, ..*mapping })
        };
        trace.names.mappings.iter().filter_map(copy).collect()
    }

    /// Those whose frames were copied.
    fn methods(&mut self) {
        for method in &self.trace.names.methods {
            if let Some(name) = self.strings[method.name] {
                let module = self.module(method.module);
                self.writer.names.methods.push(tables::Method { module, name, ..method.clone() });
            }
        }
    }

    fn diagnostics(&mut self) {
        for diagnostic in &self.trace.names.diagnostics {
            let (start_ns, end_ns) = (self.shift(diagnostic.start_ns), self.shift(diagnostic.end_ns));
            let rows = &mut self.writer.names.diagnostics;
            match rows.iter_mut().find(|row| row.name == diagnostic.name) {
                Some(row) => {
                    row.add(diagnostic.count, start_ns);
                    row.add(0, end_ns);
                }
                None => rows.push(tables::Diagnostic { start_ns, end_ns, ..diagnostic.clone() }),
            }
        }
    }

    fn name(&mut self, name: NameId) -> NameId {
        *self.strings[name].get_or_insert_with(|| self.writer.name(self.trace.names.text(name)))
    }

    fn module(&mut self, module: ModuleId) -> ModuleId {
        self.writer.module(&self.trace.names.modules[module])
    }

    fn frame(&mut self, id: FrameId) -> FrameId {
        if let Some(copy) = self.frames[id] {
            return copy;
        }
        let names = &self.trace.names;
        let frame = names.frames[id];
        let frame = Frame {
            module: frame.module.map(|id| self.module(id)),
            name: frame.name.map(|id| self.name(id)),
            ..frame
        };
        let copy = self.writer.frame(frame);
        for symbol in names.symbols(id) {
            let (name, file) = (self.name(symbol.name), symbol.file.map(|file| self.name(file)));
            self.writer.names.frame_symbols.push(FrameSymbol { frame: copy, name, file, ..*symbol });
        }
        *self.frames[id].insert(copy)
    }

    fn stack(&mut self, id: StackId) -> Option<StackId> {
        let nodes = &self.trace.names.stacks;
        let callers = std::iter::successors(Some(id), |&stack| nodes[stack].parent);
        let unseen: Vec<StackId> = callers.take_while(|&stack| self.stacks[stack].is_none()).collect();
        for &stack in unseen.iter().rev() {
            let frame = self.frame(nodes[stack].frame);
            self.stacks[stack] =
                Some(self.writer.stack(nodes[stack].parent.and_then(|parent| self.stacks[parent]), frame));
        }
        self.stacks[id]
    }

    fn id(&mut self, target: Target, id: usize) -> Option<usize> {
        let names = &self.trace.names;
        Some(match target {
            Target::Name => self.name(NameId::new(id)).index(),
            Target::Process => self.processes[ProcessId::new(id)]?.index(),
            Target::Thread => self.threads[ThreadId::new(id)]?.index(),
            Target::Module => self.module(ModuleId::new(id)).index(),
            Target::Frame => self.frame(FrameId::new(id)).index(),
            Target::Stack => self.stack(StackId::new(id))?.index(),
            Target::EventType => {
                let id = EventTypeId::new(id);
                self.event_types[id]
                    .get_or_insert_with(|| self.writer.event_type(&names.event_types[id]))
                    .index()
            }
            Target::SampleKind => self.writer.sample_kind(&names.sample_kinds[SampleKindId::new(id)]).index(),
        })
    }

    fn rows(&mut self, position: usize, progress: &Progress) -> Result<()> {
        let table = TIMED[position];
        let [duration, process, thread] =
            ["duration_ns", "process", "thread"].map(|name| table.position(name));
        for group in 0..self.trace.store.groups(table).len() {
            let all = self.trace.store.read(table, group, &table.all_columns())?;
            let is_kept = |&row: &usize| {
                let cell = |column: Option<usize>| all.columns[column?].int(row);
                let start_ns = self.shift(cell(Some(0)));
                let end_ns = start_ns.map(|start_ns| start_ns.saturating_add(cell(duration).unwrap_or(0)));
                // Rows that never have an owner, such as marks, describe the whole machine.
                let is_chosen = self.options.processes.is_none()
                    || process.or(thread).is_none()
                    || cell(process).is_some_and(|id| self.processes[ProcessId::new(id as usize)].is_some())
                    || cell(thread).is_some_and(|id| self.threads[ThreadId::new(id as usize)].is_some());
                is_chosen && self.is_in_range(start_ns, end_ns)
            };
            let mut kept = all.take(&(0..all.rows).filter(is_kept).collect::<Vec<_>>());
            for (definition, column) in table.columns.iter().zip(&mut kept.columns) {
                let Column::Int(cells) = column else { continue };
                for cell in cells.iter_mut().filter(|cell| **cell != NULL) {
                    match definition.kind {
                        Kind::Id(target) => {
                            *cell = self.id(target, *cell as usize).map_or(NULL, |id| id as i64)
                        }
                        _ if definition.name == "time_ns" => *cell = cell.saturating_add(self.shift_ns),
                        _ => {}
                    }
                }
            }
            (0..kept.rows).for_each(|row| _ = self.writer.push_from(position, &kept.columns, row));
            progress.advance(all.rows as u64);
        }
        Ok(())
    }
}

//! Turns records, given in time order, into rows. Each family of events has a file.

mod calls;
mod devices;
mod followed;
mod scheduling;

use foldhash::HashMap;
use serde_json::Value;
use tracewell_base::Cursor;
use tracewell_model::tables::{self, EventType, SampleKind};
use tracewell_model::{DiagnosticKind, ProcessId, Scheduler, StackId, ThreadId, TraceWriter};
use tracewell_store::journal::Journal;

use super::bpf::calls::Call;
use super::bpf::{Event, Kind, Task, take_path};
use super::counters::Reading;
use super::diagnostics;
use super::perf::{Body, Counter, Sample};
use super::procfs::Mount;
use super::providers::Point;
use super::stacks::{Moment, Stacks};
use super::tasks::{Tasks, Usage};
use crate::trigger::{Occurrence, Triggers};

/// The name of each process of which no more may be told.
const OUTSIDE: &str = "(outside the recording)";
const MOST_OUTSIDERS: usize = 1024;

/// What was asked for, as far as it gives records their meaning.
pub struct Meanings {
    pub period_ns: i64,
    pub has_switches: bool,
    pub calls: Vec<Call>,
    pub counters: Vec<Counter>,
    pub points: Vec<Point>,
    pub mounts: Vec<Mount>,
}

/// Everything that a record can change.
pub struct Rows {
    pub writer: TraceWriter,
    pub tasks: Tasks,
    pub stacks: Stacks,
    pub triggers: Triggers,
    pub meanings: Meanings,
    /// The time that the samples stand for, the lost ones included.
    pub sampled_ns: i64,
    /// How many records of each kind have been counted as lost, and those not yet in the counter.
    lost: HashMap<&'static str, u64>,
    unnoted_loss: Option<(i64, u64)>,
    last_sample_ns: Option<i64>,
    scheduler: Scheduler,
    /// By pid and tid; those with no pid stand for a CPU.
    outsiders: HashMap<(u32, u32), ThreadId>,
    /// Threads that were blocked at the start, with their count of switches then.
    blocked_at_start: HashMap<u32, u64>,
    has_fresh_states: bool,
    disk_requests: HashMap<u64, tables::DiskIo>,
    command_lines: HashMap<u32, Vec<u8>>,
    readings: HashMap<(&'static str, ProcessId), f64>,
}

impl Rows {
    pub fn new(
        writer: TraceWriter,
        tasks: Tasks,
        stacks: Stacks,
        triggers: Triggers,
        meanings: Meanings,
    ) -> Self {
        let (
            lost,
            unnoted_loss,
            scheduler,
            outsiders,
            blocked_at_start,
            disk_requests,
            command_lines,
            readings,
        ) = Default::default();
        Self {
            writer,
            tasks,
            stacks,
            triggers,
            meanings,
            sampled_ns: 0,
            last_sample_ns: None,
            lost,
            unnoted_loss,
            scheduler,
            outsiders,
            blocked_at_start,
            has_fresh_states: false,
            disk_requests,
            command_lines,
            readings,
        }
    }

    /// `loss` says what a loss means in the ring that the record came from.
    pub fn add_record(&mut self, record_ns: u64, body: Body<'_>, loss: &DiagnosticKind) {
        let time_ns = self.tasks.trace_time(record_ns);
        self.writer.manifest.records += 1;
        match body {
            Body::Sample(sample) => self.add_sample(time_ns, &sample, self.meanings.period_ns),
            Body::Lost { records } => self.count_lost(loss, self.lost_so_far(loss) + records, time_ns),
            Body::Throttled => self.writer.diagnose(&diagnostics::THROTTLED, 1, Some(time_ns)),
            Body::Unthrottled => self.writer.diagnose(&diagnostics::THROTTLED, 0, Some(time_ns)),
            Body::Task(_) | Body::Unreadable => {
                self.writer.diagnose(&diagnostics::UNREADABLE_RECORDS, 1, None)
            }
        }
    }

    fn lost_so_far(&self, kind: &DiagnosticKind) -> u64 {
        self.lost.get(kind.name).copied().unwrap_or(0)
    }

    /// `in_all` counts from the start of the recording.
    pub fn count_lost(&mut self, kind: &DiagnosticKind, in_all: u64, time_ns: i64) {
        let records = in_all.saturating_sub(self.lost_so_far(kind));
        if records > 0 {
            self.lost.insert(kind.name, in_all);
            self.writer.manifest.lost_events += records;
            self.writer.diagnose(kind, records, Some(time_ns));
            self.unnoted_loss.get_or_insert((time_ns, 0)).1 += records;
            if kind.name == diagnostics::LOST_SAMPLES.name {
                // A loss is told only as it ends.
                self.writer.diagnose(kind, 0, self.last_sample_ns);
                self.sampled_ns += records as i64 * self.meanings.period_ns;
            }
        }
    }

    /// Takes the count of dropped events that BPF keeps, which wraps.
    pub fn count_lost_events(&mut self, in_all: u32, time_ns: i64) {
        let so_far = self.lost_so_far(&diagnostics::LOST_EVENTS);
        let more = in_all.wrapping_sub(so_far as u32).cast_signed();
        if more > 0 {
            self.count_lost(&diagnostics::LOST_EVENTS, so_far + more as u64, time_ns);
            // Or a wait whose end was lost would run on into a later one.
            self.scheduler.forget_all();
            self.disk_requests.clear();
        }
    }

    fn add_sample(&mut self, time_ns: i64, sample: &Sample<'_>, weight_ns: i64) {
        let writer = &mut self.writer;
        let kind = writer.sample_kind(&SampleKind::cpu());
        let mut row = tables::Sample {
            cpu: sample.cpu.try_into().ok(),
            ..tables::Sample::new(time_ns, kind, weight_ns as f64)
        };
        self.sampled_ns += weight_ns;
        self.last_sample_ns = Some(time_ns);
        // In its last moments a task has no pid.
        if sample.pid.cast_signed() > 0 && sample.tid.cast_signed() > 0 {
            self.tasks.now_ns = time_ns;
            let process = self.tasks.process(sample.pid, writer);
            if let Some(thread) = process.threads.get_mut(&sample.tid) {
                thread.sampled_ns += weight_ns;
            }
            row.stack = self.stacks.of_sample(
                sample,
                Moment { pid: sample.pid, tid: sample.tid, time_ns },
                process,
                writer,
            );
            row.thread = Some(writer.thread_in(process.row, sample.tid));
        }
        writer.push(&row);
    }

    fn thread(&mut self, task: Task, cpu: u16) -> Option<ThreadId> {
        match task {
            Task::None => None,
            Task::Anonymous => Some(self.outsider(0, cpu.into())),
            Task::Known { pid, tid } => {
                let process = self.tasks.process(pid, &mut self.writer).row;
                Some(self.writer.thread_in(process, tid))
            }
        }
    }

    /// Its rows take over no pid, so they are never mistaken for a recorded task's.
    fn outsider(&mut self, pid: u32, tid: u32) -> ThreadId {
        let names = &mut self.writer.names;
        self.outsiders.get(&(pid, tid)).copied().unwrap_or_else(|| {
            let sibling = self.outsiders.iter().find(|((known, _), _)| *known == pid);
            let (known_pid, name) = (Some(pid).filter(|pid| *pid != 0), Some(OUTSIDE.into()));
            let process =
                sibling.and_then(|(_, thread)| names.threads[*thread].process).unwrap_or_else(|| {
                    names.processes.push(tables::Process { pid: known_pid, name, ..Default::default() })
                });
            let thread = names.threads.push(tables::Thread {
                tid: known_pid.and(Some(tid)),
                process: Some(process),
                ..Default::default()
            });
            if self.outsiders.len() >= MOST_OUTSIDERS {
                self.outsiders.retain(|(pid, _), _| *pid == 0);
            }
            self.outsiders.insert((pid, tid), thread);
            thread
        })
    }

    fn stack(&mut self, event: &Event<'_>) -> Option<StackId> {
        let (Task::Known { pid, tid }, true) = (event.task, event.has_stack()) else { return None };
        let at = Moment { pid, tid, time_ns: self.tasks.now_ns };
        self.stacks.of_event(event, at, self.tasks.process(pid, &mut self.writer), &mut self.writer)
    }

    pub fn add_event(&mut self, event: &Event<'_>) {
        let time_ns = self.tasks.trace_time(event.time_ns);
        self.tasks.now_ns = time_ns;
        self.writer.manifest.records += 1;
        if event.lost_before != 0 {
            self.count_lost_events(event.lost_before, time_ns);
        }
        match (event.kind, event.task) {
            (Kind::Switch, _) => self.add_switch(event),
            (Kind::Wake, _) => self.add_wake(event),
            (Kind::Syscall, _) => self.add_syscall(event),
            (Kind::FileIo, _) => self.add_file_io(event),
            (Kind::Memory, _) => _ = self.add_allocation(event),
            (Kind::Heap, _) => self.add_heap_block(event),
            (Kind::Network, _) => _ = self.add_network(event),
            (Kind::DiskStart, _) => self.start_disk_io(event),
            (Kind::DiskEnd, _) => self.end_disk_io(event),
            (Kind::HardFault | Kind::SoftFault, _) => self.add_fault(event),
            (Kind::Interrupt | Kind::Softirq, _) => self.add_interrupt(event),
            (Kind::CounterSample | Kind::AnonymousSample, _) => self.add_sample_event(event),
            (Kind::Provider, _) => self.add_provided(event),
            (Kind::CommandLine, Task::Known { pid, .. }) => self.add_command_line(pid, event),
            (Kind::Exit, Task::Known { pid, .. }) => {
                self.tasks.exited(pid, Some(event.detail.cast_signed()), &mut self.writer)
            }
            (Kind::Usage, Task::Known { pid, tid }) => {
                let [cpu_ns, read, written, pages] = event.values.map(u64::cast_signed);
                let peak_memory_bytes = (pages > 0).then(|| pages * rustix::param::page_size() as i64);
                let usage = Usage { cpu_ns, io: Some([read, written]), peak_memory_bytes };
                self.tasks.used(pid, tid, usage, event.detail != 0, &mut self.writer);
            }
            (Kind::Folder, Task::Known { pid, .. }) => {
                self.tasks.started_in(pid, take_path(&mut Cursor::new(event.data)), &mut self.writer)
            }
            _ => self.writer.diagnose(&diagnostics::UNREADABLE_RECORDS, 1, None),
        }
    }

    /// It comes in parts, and is used only if all of them came.
    fn add_command_line(&mut self, pid: u32, event: &Event<'_>) {
        let mut words = self.command_lines.remove(&pid).filter(|_| event.detail != 0).unwrap_or_default();
        if words.len() != event.detail as usize || event.data.is_empty() {
            return;
        }
        words.extend_from_slice(event.data);
        if (words.len() as u64) < event.values[0] {
            self.command_lines.insert(pid, words);
        } else {
            self.tasks.executed(pid, &words, &mut self.writer);
            self.note_running(event);
        }
    }

    fn add_sample_event(&mut self, event: &Event<'_>) {
        let (kind, weight) = match self.meanings.counters.get(event.detail as usize) {
            Some(counter) if event.kind == Kind::CounterSample => {
                (SampleKind::new(counter.name, "count"), counter.period as f64)
            }
            _ => (SampleKind::cpu(), self.meanings.period_ns as f64),
        };
        let row = tables::Sample::new(self.tasks.now_ns, self.writer.sample_kind(&kind), weight);
        let (thread, stack) = (self.thread(event.task, event.cpu), self.stack(event));
        self.writer.push(&tables::Sample { thread, cpu: Some(event.cpu), stack, ..row });
    }

    fn add_provided(&mut self, event: &Event<'_>) {
        let (time_ns, thread, stack) =
            (self.tasks.now_ns, self.thread(event.task, event.cpu), self.stack(event));
        let (writer, Some(point)) = (&mut self.writer, self.meanings.points.get(event.detail as usize))
        else {
            return;
        };
        let process = thread.and_then(|thread| writer.names.process_of(thread));
        if !point.filters.iter().any(|filter| filter.passes(process)) {
            return;
        }
        let fields = point.decode(event.data);
        let tid = if let Task::Known { tid, .. } = event.task { tid } else { 0 };
        if let Some(start_ns) = self.triggers.event(&Occurrence {
            time_ns,
            sources: &point.sources,
            process,
            tid,
            fields: &fields,
        }) {
            let (name, duration_ns) = (Some(writer.name(&point.name)), time_ns - start_ns);
            writer.push(&tables::Span {
                time_ns: start_ns,
                duration_ns,
                thread,
                name,
                stack,
                ..Default::default()
            });
        }
        let kind = writer.event_type(&EventType {
            provider: point.provider.clone(),
            name: point.name.clone(),
            ..Default::default()
        });
        let fields = Some(Value::Object(fields).to_string());
        writer.push(&tables::Event {
            time_ns,
            thread,
            cpu: Some(event.cpu),
            event: kind,
            fields,
            payload: None,
            stack,
        });
    }

    /// A process's counter gets a row only when it changes.
    pub fn add_reading(&mut self, time_ns: i64, (name, process, value): Reading) {
        self.triggers.counter(
            time_ns,
            name,
            process.map(|process| &self.writer.names.processes[process]),
            value,
        );
        if let ("working_set_bytes", Some(process)) = (name, process) {
            let peak = &mut self.writer.names.processes[process].peak_memory_bytes;
            *peak = Some(value as i64).max(*peak);
        }
        if process.is_none_or(|process| self.readings.insert((name, process), value) != Some(value)) {
            let name = self.writer.name(name);
            self.writer.push(&tables::Counter { time_ns, process, name, value });
        }
    }

    pub fn note_loss(&mut self) {
        if let Some((time_ns, records)) = self.unnoted_loss.take() {
            self.add_reading(time_ns, ("lost_events", None, records as f64));
        }
    }

    pub fn flush(&mut self, journal: &mut Journal) {
        self.tasks.update_cpu_times(&mut self.writer);
        self.stacks.frames.name_kernel_frames(&mut self.stacks.kernel_names, &mut self.writer);
        let end_ns = self.writer.manifest.duration_ns;
        // Without switches, only a fresh look can say that a thread stayed blocked.
        let is_known = std::mem::take(&mut self.has_fresh_states) || self.meanings.has_switches;
        let mut scheduler = if is_known { self.scheduler.clone() } else { Scheduler::default() };
        journal.flush(&mut self.writer, |writer| scheduler.finish(writer, end_ns));
    }

    pub fn next_generation(&mut self, journal: &mut Journal) {
        let (mut processes, mut threads) = self.tasks.rows_in_use(&self.writer);
        self.outsiders.retain(|(pid, _), _| *pid == 0);
        threads.extend(self.outsiders.values());
        processes
            .extend(self.outsiders.values().filter_map(|&thread| self.writer.names.threads[thread].process));
        processes.sort_unstable();
        processes.dedup();
        journal.next_generation(&mut self.writer, (&processes, &threads), |ids, writer| {
            self.tasks.carry(ids);
            self.scheduler.carry(ids, writer);
            self.outsiders
                .retain(|_, thread| ids.threads[*thread].map(|carried| *thread = carried).is_some());
            for row in self.disk_requests.values_mut() {
                row.thread = row.thread.and_then(|id| ids.threads[id]);
                row.stack = row.stack.and_then(|id| ids.stack(id, writer));
                for name in [&mut row.operation, &mut row.disk, &mut row.path] {
                    *name = name.map(|id| ids.name(id, writer));
                }
            }
        });
        self.stacks.forget_ids();
        self.readings.clear();
    }
}

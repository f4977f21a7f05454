//! Turns records, given in time order, into rows. Each family of events has a file.

mod awaited;
mod calls;
mod devices;
mod followed;
mod hits;
mod loss;
mod processes;
mod provided;
mod rings;
mod samples;
mod scheduling;
mod watching;

use foldhash::{HashMap, HashSet};
use tracewell_model::tables;
use tracewell_model::{ProcessId, Scheduler, StackId, ThreadId, TraceWriter};
use tracewell_store::journal::Journal;

use super::binaries::Binaries;
use super::bpf::calls::Call;
use super::bpf::{Event, Kind, Task};
use super::counters::Reading;
use super::diagnostics;
use super::futexes::FutexNames;
use super::hits::Hits;
use super::perf::Counter;
use super::procfs::Mount;
use super::providers::Point;
use super::stacks::{Moment, Stacks};
use super::tasks::Tasks;
use super::unseen_heaps::UnseenHeaps;
use super::watch::Watch;
use crate::trigger::watch::Triggers;

/// The name of each process of which no more may be told.
const OUTSIDE: &str = "(outside the recording)";
const MOST_OUTSIDERS: usize = 1024;

/// What was asked for, as far as it gives records their meaning.
pub struct Meanings {
    pub period_ns: i64,
    pub has_switches: bool,
    pub has_wakes: bool,
    /// BPF programs choose the events of a tree of processes, and their choice is checked here.
    pub checks_descent: bool,
    /// Whether a process that is found running has its code read.
    pub with_mappings: bool,
    pub calls: Vec<Call>,
    pub counters: Vec<Counter>,
    pub points: Vec<Point>,
    pub mounts: Vec<Mount>,
}

/// An operation of io_uring that is under way.
struct Submission {
    /// What an open was given.
    path: Option<String>,
    time_ns: i64,
    offset: Option<i64>,
    stack: Option<StackId>,
}

/// Everything that a record can change.
pub struct Rows {
    pub writer: TraceWriter,
    pub tasks: Tasks,
    pub stacks: Stacks,
    pub triggers: Triggers,
    pub meanings: Meanings,
    pub binaries: Binaries,
    /// If heaps are sampled.
    pub unseen_heaps: Option<UnseenHeaps>,
    /// Since a CPU was not followed for a moment.
    pub has_missed_mappings: bool,
    /// These two stand in for BPF programs.
    pub watch: Option<Watch>,
    pub hits: Option<Hits>,
    /// The time that the samples stand for, the lost ones included.
    pub sampled_ns: i64,
    /// How many records of each kind have been counted as lost, and those not yet in the counter.
    lost: HashMap<&'static str, u64>,
    unnoted_loss: Option<(i64, u64)>,
    /// The pids that failed the check of descent in this round.
    unproven: HashSet<u32>,
    last_sample_ns: Option<i64>,
    scheduler: Scheduler,
    futex_names: FutexNames,
    /// By pid and tid; those with no pid stand for a CPU.
    outsiders: HashMap<(u32, u32), ThreadId>,
    /// Threads that were blocked at the start, with their count of switches then.
    blocked_at_start: HashMap<u32, u64>,
    has_fresh_states: bool,
    disk_requests: HashMap<u64, tables::DiskIo>,
    submissions: HashMap<u64, Submission>,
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
        Self {
            writer,
            tasks,
            stacks,
            triggers,
            meanings,
            binaries: Binaries::default(),
            unseen_heaps: None,
            has_missed_mappings: false,
            watch: None,
            hits: None,
            sampled_ns: 0,
            last_sample_ns: None,
            lost: HashMap::default(),
            unnoted_loss: None,
            unproven: HashSet::default(),
            scheduler: Scheduler::default(),
            futex_names: FutexNames::default(),
            outsiders: HashMap::default(),
            blocked_at_start: HashMap::default(),
            has_fresh_states: false,
            disk_requests: HashMap::default(),
            submissions: HashMap::default(),
            command_lines: HashMap::default(),
            readings: HashMap::default(),
        }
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
            let known_pid = Some(pid).filter(|pid| *pid != 0);
            let name = Some(OUTSIDE.into());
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
        let Task::Known { pid, tid } = event.task else { return None };
        if !event.has_stack() {
            return None;
        }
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
        if !self.admits(event) {
            return;
        }
        match (event.kind, event.task) {
            (Kind::Switch, _) => self.add_switch(event),
            (Kind::Wake, _) => self.add_wake(event),
            (Kind::Syscall, _) => self.add_syscall(event),
            (Kind::FileIo, _) => self.add_file_io(event),
            (Kind::Memory, _) => _ = self.add_allocation(event),
            (Kind::Heap | Kind::HeapFree, _) => self.add_heap_block(event),
            (Kind::Network, _) => _ = self.add_network(event),
            (Kind::RingStart, _) => self.add_submission(event),
            (Kind::RingEnd, _) => _ = self.add_completion(event),
            (Kind::DiskStart, _) => self.start_disk_io(event),
            (Kind::DiskEnd, _) => self.end_disk_io(event.values[0], event.values[1], event.values[2]),
            (Kind::DiskMerge, _) => _ = self.disk_requests.remove(&event.values[0]),
            (Kind::HardFault | Kind::SoftFault, _) => self.add_fault(event),
            (Kind::Interrupt | Kind::Softirq, _) => self.add_interrupt(event),
            (Kind::CounterSample | Kind::AnonymousSample | Kind::TimerSample, _) => {
                self.add_sample_event(event)
            }
            (Kind::Provider, _) => self.add_provided(event),
            (Kind::CommandLine, Task::Known { pid, .. }) => self.add_command_line(pid, event),
            (Kind::Exit, Task::Known { pid, .. }) => {
                self.cut_open_calls_of_process(pid, self.tasks.now_ns);
                self.tasks.exited(pid, Some(event.detail.cast_signed()), &mut self.writer)
            }
            (Kind::Usage, Task::Known { pid, tid }) => self.add_usage(pid, tid, event),
            (Kind::PythonCode, Task::Known { pid, .. }) => self.add_runtimes_code(pid, event),
            (Kind::Folder, Task::Known { pid, .. }) => self.add_folder(pid, event),
            _ => self.writer.diagnose(&diagnostics::UNREADABLE_RECORDS, 1, None),
        }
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

    /// For rows that go to no journal.
    pub fn close_waits(&mut self) {
        let end_ns = self.writer.manifest.duration_ns;
        self.scheduler.finish(&mut self.writer, end_ns);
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
            for call in self.tasks.open_calls() {
                call.stack = call.stack.and_then(|id| ids.stack(id, writer));
            }
            for submission in self.submissions.values_mut() {
                submission.stack = submission.stack.and_then(|id| ids.stack(id, writer));
            }
            for row in self.disk_requests.values_mut() {
                row.thread = row.thread.and_then(|id| ids.threads[id]);
                row.stack = row.stack.and_then(|id| ids.stack(id, writer));
                for name in [&mut row.operation, &mut row.disk, &mut row.path] {
                    *name = name.map(|id| ids.name(id, writer));
                }
            }
        });
        self.stacks.forget_ids();
        self.watch.iter_mut().for_each(Watch::forget_waits);
        self.readings.clear();
    }
}

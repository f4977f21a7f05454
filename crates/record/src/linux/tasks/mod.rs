//! Follows processes and threads through forks, execs and exits, and writes their rows.
//!
//! A fork starts a process row and its first exec renames it; each later exec starts another row with the
//! same pid. State is kept only for processes that are running or have just ended.

mod process;
mod usage;

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::rc::Rc;

use foldhash::HashMap;
use tracewell_base::shell_words;
use tracewell_model::{Address, ProcessId, ThreadId, TraceWriter, Translator, tables};

use super::address_space::{AddressSpace, Mapping};
use super::binaries::Binary;
use super::frames::Frames;
use super::observer::Observation;
use super::perf::{Mmap, TaskChange};
use super::procfs::{self, Stat};
use super::{command, os};
use crate::generated_code::Owner;
pub use process::Process;
use process::Thread;
use usage::Account;
pub use usage::Usage;

/// A process's CPU time and exit code come after its exit.
const LINGER_NS: i64 = 100_000_000;
/// A thread's last report comes once its memory has been freed, which can take seconds.
const LONGEST_LINGER_NS: i64 = 10_000_000_000;
/// Finer readings would only make the file larger. What is left over is placed later.
const PLACING_STEP_NS: i64 = 1_000_000;
/// The kernel cuts a task's name to this length.
const LONGEST_NAME: usize = 15;

pub struct Tasks {
    origin_ns: u64,
    processes: HashMap<u32, Process>,
    /// Processes that have ended, and when to look at each again.
    ended: VecDeque<(i64, u32, ProcessId)>,
    /// The command, until its exec is seen. Its command line is known already.
    launched: Option<(u32, String)>,
    /// Processes that were heard of before their start was.
    pub strangers: Vec<u32>,
    /// When the latest record was written.
    pub now_ns: i64,
    /// Whether CPU time is written as measured samples, for want of real ones.
    pub places_cpu_time: bool,
    /// Whether mappings get rows, besides being used to walk stacks.
    pub lists_mappings: bool,
}

impl Tasks {
    /// `origin_ns` is the trace's time zero on the clock of the records.
    pub fn new(origin_ns: u64) -> Self {
        Self {
            origin_ns,
            processes: HashMap::default(),
            ended: VecDeque::new(),
            launched: None,
            strangers: Vec::new(),
            now_ns: 0,
            places_cpu_time: false,
            lists_mappings: true,
        }
    }

    pub fn trace_time(&self, record_ns: u64) -> i64 {
        record_ns.saturating_sub(self.origin_ns) as i64
    }

    pub fn launched(&mut self, pid: u32, command_line: String, writer: &mut TraceWriter) {
        self.fork(pid, pid, std::process::id(), 0, 0, writer);
        self.launched = Some((pid, command_line));
    }

    /// The process with this pid, which gets a row now if the record of its start was lost.
    pub fn process(&mut self, pid: u32, writer: &mut TraceWriter) -> &mut Process {
        let process = self.processes.entry(pid).or_insert_with(|| {
            self.strangers.push(pid);
            let row = writer.add_process(tables::Process { pid: Some(pid), ..Default::default() });
            Process::new(row, AddressSpace::default().for_owner(owner(pid, self.now_ns, writer)), self.now_ns)
        });
        process.seen_ns = self.now_ns;
        process
    }

    pub fn is_running(&self, pid: u32) -> bool {
        self.processes.get(&pid).is_some_and(|process| !process.threads.is_empty())
    }

    pub fn running(&self) -> Vec<(u32, ProcessId)> {
        let running = self.processes.iter().filter(|(_, process)| !process.threads.is_empty());
        running.map(|(&pid, process)| (pid, process.row)).collect()
    }

    /// Describes a process whose start was not seen, from its living threads. With none, it has ended.
    pub fn found(
        &mut self,
        pid: u32,
        threads: Vec<(u32, Stat)>,
        command_line: &[u8],
        writer: &mut TraceWriter,
    ) {
        let now_ns = self.trace_time(os::monotonic_ns());
        let process = self.process(pid, writer);
        let row = process.row;
        let Some((_, first)) = threads.first() else {
            writer.names.processes[row].end_ns.get_or_insert(now_ns);
            return self.ended.push_back((now_ns, pid, row));
        };
        let (parent_pid, parent) = (Some(first.parent_pid), writer.find_process(first.parent_pid));
        let described = &mut writer.names.processes[row];
        (described.parent_pid, described.parent, described.end_ns) = (parent_pid, parent, None);
        described.name.get_or_insert_with(|| first.name.clone());
        described.working_folder = described.working_folder.take().or_else(|| procfs::working_folder(pid));
        let usages = threads.iter().map(|&(tid, _)| (tid, procfs::usage(pid, tid)));
        process.account = Account::found(os::cpu_time_ns(pid).unwrap_or(0) as i64, usages);
        (process.exec_ns, process.found_ns) = (Some(0), Some(now_ns));
        for (tid, stat) in threads {
            let thread = writer.thread_in(row, tid);
            writer.names.threads[thread].name = Some(stat.name);
            process.threads.insert(tid, Thread::new(thread, tid, 0));
        }
        if !command_line.is_empty() {
            set_command_line(&mut writer.names.processes[row], command_line);
        }
    }

    /// A mapping with no time was there before the recording.
    pub fn map(
        &mut self,
        mmap: &Mmap,
        binary: Rc<Binary>,
        time_ns: Option<i64>,
        frames: &mut Frames,
        writer: &mut TraceWriter,
    ) {
        let module = self.lists_mappings.then(|| frames.module(&binary, writer)).flatten();
        let (process, start, end) = (self.process(mmap.pid, writer), mmap.start, mmap.end);
        let file_offset = if binary.is_anonymous() { start } else { mmap.file_offset };
        writer.names.mappings.extend(module.map(|module| tables::Mapping {
            process: Some(process.row),
            module,
            address: Address(start),
            bytes: (end - start) as i64,
            module_address: Address(file_offset),
            start_ns: time_ns,
            end_ns: None,
        }));
        if process.space.is_empty() {
            complete_name(&mut writer.names.processes[process.row], &binary.path.to_string_lossy());
        }
        process.space.insert(Mapping { start, end, file_offset, binary });
    }

    /// An exec as BPF saw it. Perf reports an exit instead if the program changes its user.
    pub fn executed(&mut self, pid: u32, command_line: &[u8], writer: &mut TraceWriter) {
        if self.processes.get(&pid).is_some_and(|known| writer.names.processes[known.row].end_ns.is_some()) {
            self.processes.remove(&pid);
        }
        let row = self.process(pid, writer).row;
        set_command_line(&mut writer.names.processes[row], command_line);
    }

    pub fn started_in(&mut self, pid: u32, folder: String, writer: &mut TraceWriter) {
        if let Some(process) = self.processes.get(&pid) {
            writer.names.processes[process.row].working_folder = Some(folder);
        }
    }

    /// A thread's report on itself. One comes before each exec, and one or two at its end.
    pub fn used(&mut self, pid: u32, tid: u32, usage: Usage, is_last: bool, writer: &mut TraceWriter) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        process.threads.entry(tid).and_modify(|thread| thread.sampled_ns = 0);
        process.account.report(tid, usage, is_last);
        process.write_usage(0, writer);
        let peak = &mut writer.names.processes[process.row].peak_memory_bytes;
        *peak = usage.peak_memory_bytes.max(*peak);
    }

    pub fn read_clock(&mut self, pid: u32, cpu_ns: i64, writer: &mut TraceWriter) {
        if let Some(process) = self.processes.get_mut(&pid) {
            process.account.read_clock(cpu_ns);
            process.write_usage(0, writer);
        }
    }

    /// The end of a process's last thread.
    pub fn exited(&mut self, pid: u32, wait_status: Option<i32>, writer: &mut TraceWriter) {
        let (time_ns, process) = (self.now_ns, self.process(pid, writer));
        let row = process.row;
        writer.names.processes[row].exit_code =
            wait_status.map(|status| command::exit_code(ExitStatus::from_raw(status)).into());
        for (_, thread) in process.threads.drain() {
            writer.names.threads[thread.row].end_ns = Some(time_ns);
        }
        writer.names.processes[row].end_ns = Some(time_ns);
        self.ended.push_back((time_ns + LINGER_NS, pid, row));
    }

    pub fn apply(
        &mut self,
        record_ns: u64,
        observation: Observation,
        frames: &mut Frames,
        writer: &mut TraceWriter,
    ) {
        let time_ns = self.trace_time(record_ns);
        self.now_ns = time_ns;
        match observation {
            Observation::Change(change) => self.change(change, time_ns, writer),
            Observation::Handle { pid, handle } => self.process(pid, writer).handle = Some(handle),
            Observation::Mapped(mmap, binary) => self.map(&mmap, binary, Some(time_ns), frames, writer),
            Observation::CommandLine { pid, since_ns, words } => {
                let since_ns = self.trace_time(since_ns);
                // With an exec during the read, the words could be those of either program.
                let Some(process) = self.processes.get(&pid).filter(|known| known.exec_ns <= Some(since_ns))
                else {
                    return;
                };
                set_command_line(&mut writer.names.processes[process.row], &words);
            }
        }
    }

    pub fn change(&mut self, change: TaskChange, time_ns: i64, writer: &mut TraceWriter) {
        match change {
            TaskChange::Fork { pid, tid, parent_pid, parent_tid } => {
                self.fork(pid, tid, parent_pid, parent_tid, time_ns, writer)
            }
            TaskChange::Exec { pid, name } => self.exec(pid, name, time_ns, writer),
            TaskChange::Rename { pid, tid, name } => {
                let process = self.process(pid, writer).row;
                let thread = writer.thread_in(process, tid);
                writer.names.threads[thread].name = Some(name);
            }
            TaskChange::Exit { pid, tid } => {
                let process = self.process(pid, writer);
                let row = process.row;
                let thread = process
                    .threads
                    .remove(&tid)
                    .map_or_else(|| writer.thread_in(row, tid), |thread| thread.row);
                writer.names.threads[thread].end_ns = Some(time_ns);
                if process.threads.is_empty() {
                    writer.names.processes[row].end_ns = Some(time_ns);
                    self.ended.push_back((time_ns + LINGER_NS, pid, row));
                }
            }
            TaskChange::CpuTime { pid, cpu_ns } => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    process.account.add_cpu_time(cpu_ns as i64);
                    process.write_usage(0, writer);
                }
            }
            // The observer turns these into `Mapped`.
            TaskChange::Mmap(_) => {}
        }
    }

    fn fork(
        &mut self,
        pid: u32,
        tid: u32,
        parent_pid: u32,
        parent_tid: u32,
        time_ns: i64,
        writer: &mut TraceWriter,
    ) {
        if self
            .processes
            .get(&pid)
            .is_some_and(|known| known.found_ns > Some(time_ns) && known.threads.contains_key(&tid))
        {
            return;
        }
        if pid == tid {
            let parent = self.processes.get(&parent_pid);
            let inherited =
                parent.map(|parent| writer.names.processes[parent.row].clone()).unwrap_or_default();
            let row = writer.add_process(tables::Process {
                pid: Some(pid),
                parent_pid: Some(parent_pid),
                name: inherited.name,
                command_line: inherited.command_line,
                bits: inherited.bits,
                start_ns: Some(time_ns),
                ..Default::default()
            });
            let space = parent
                .map(|parent| parent.space.clone())
                .unwrap_or_default()
                .for_owner(owner(pid, time_ns, writer));
            if let Some(mut earlier_holder) = self.processes.insert(pid, Process::new(row, space, time_ns)) {
                earlier_holder.close(time_ns, self.places_cpu_time, writer);
            }
        }
        let name =
            writer.find_thread(parent_tid).and_then(|parent| writer.names.threads[parent].name.clone());
        let process = self.process(pid, writer);
        let row = process.add_thread_row(tid, name, time_ns, writer);
        process.threads.insert(tid, Thread::new(row, tid, 0));
    }

    fn exec(&mut self, pid: u32, name: String, time_ns: i64, writer: &mut TraceWriter) {
        let command_line = self.launched.take_if(|(launched, _)| *launched == pid).map(|(_, line)| line);
        let (places_cpu_time, process) = (self.places_cpu_time, self.process(pid, writer));
        let is_first = process.exec_ns.replace(time_ns).is_none();
        let sampled_ns = process.sampled_in_live_threads_ns();
        if !is_first {
            process.write_usage(sampled_ns, writer);
            process.close(time_ns, places_cpu_time, writer);
            process.account.start_row(sampled_ns);
            let earlier = &writer.names.processes[process.row];
            let (parent_pid, parent, start_ns) = (earlier.parent_pid, earlier.parent, Some(time_ns));
            process.row = writer.add_process(tables::Process {
                pid: Some(pid),
                parent_pid,
                parent,
                start_ns,
                ..Default::default()
            });
        }
        let row = &mut writer.names.processes[process.row];
        (row.name, row.command_line, row.bits) = (Some(name.clone()), command_line, None);
        // Until now the memory was the parent's.
        row.peak_memory_bytes = None;
        process.account.forget_threads_but(pid);
        process.space = AddressSpace::default().for_owner(owner(pid, time_ns, writer));
        process.is_starting = true;

        // Only the calling thread survives, and it takes the pid as its tid.
        let kept = if is_first { process.threads.remove(&pid) } else { None };
        for (_, thread) in process.threads.drain() {
            writer.names.threads[thread.row].end_ns = Some(time_ns);
        }
        let row = kept.map_or_else(|| process.add_thread_row(pid, None, time_ns, writer), |kept| kept.row);
        writer.names.threads[row].name = Some(name);
        process.threads.insert(pid, Thread::new(row, pid, sampled_ns));
    }

    /// Forgets the processes about which nothing more will come.
    pub fn retire(&mut self, now_ns: i64, writer: &mut TraceWriter) {
        while let Some((_, pid, row)) = self.ended.pop_front_if(|(due_ns, ..)| *due_ns <= now_ns) {
            let Some(process) = self.processes.get_mut(&pid).filter(|process| process.row == row) else {
                continue;
            };
            let linger_ns = if process.account.awaits_reports() { LONGEST_LINGER_NS } else { LINGER_NS };
            if process.awaits_exit_code(writer) || process.seen_ns + linger_ns > now_ns {
                self.ended.push_back((now_ns + LINGER_NS, pid, row));
            } else {
                process.close(now_ns, self.places_cpu_time, writer);
                self.processes.remove(&pid);
            }
        }
    }

    pub fn update_cpu_times(&mut self, writer: &mut TraceWriter) {
        for (&pid, process) in self.processes.iter_mut().filter(|(_, process)| !process.threads.is_empty()) {
            let clock_ns =
                os::cpu_time_ns(pid).inspect(|&clock_ns| process.account.read_clock(clock_ns as i64));
            process.write_usage(
                if clock_ns.is_some() { 0 } else { process.sampled_in_live_threads_ns() },
                writer,
            );
        }
    }

    pub fn place_cpu_times(&mut self, now_ns: i64, writer: &mut TraceWriter) {
        if self.places_cpu_time {
            self.update_cpu_times(writer);
            let running = self.processes.values_mut().filter(|process| !process.threads.is_empty());
            running.for_each(|process| process.place_cpu_time(now_ns, PLACING_STEP_NS, writer));
        }
    }

    /// Asks /proc for the reports that running threads have yet to make.
    pub fn report_for_running_threads(&mut self, writer: &mut TraceWriter) {
        for (pid, _) in self.running() {
            for tid in procfs::tids(pid) {
                let usage =
                    if tid == pid { procfs::name_and_usage(pid, tid).1 } else { procfs::usage(pid, tid) };
                self.used(pid, tid, usage, false, writer);
            }
        }
    }

    pub fn finish(&mut self, writer: &mut TraceWriter) {
        self.update_cpu_times(writer);
        let end_ns = writer.manifest.duration_ns;
        self.processes.values_mut().for_each(|process| process.close(end_ns, self.places_cpu_time, writer));
    }

    /// The rows that later records may still need.
    pub fn rows_in_use(&self, writer: &TraceWriter) -> (Vec<ProcessId>, Vec<ThreadId>) {
        let rows: foldhash::HashSet<_> = self.processes.values().map(|process| process.row).collect();
        let is_recent =
            |thread: &tables::Thread| thread.end_ns.is_none_or(|end_ns| end_ns + LINGER_NS > self.now_ns);
        let threads = writer.names.threads.entries().filter(|(id, thread)| {
            let Some(process) = thread.process.filter(|process| rows.contains(process)) else { return false };
            let is_first = writer.names.processes[process].pid == thread.tid;
            is_recent(thread) || is_first && thread.tid.and_then(|tid| writer.find_thread(tid)) == Some(*id)
        });
        (rows.iter().copied().collect(), threads.map(|(id, _)| id).collect())
    }

    pub fn carry(&mut self, ids: &Translator<'_>) {
        self.processes.retain(|_, process| {
            process.threads.retain(|_, thread| ids.threads[thread.row].map(|row| thread.row = row).is_some());
            ids.processes[process.row].map(|row| process.row = row).is_some()
        });
        self.ended.retain_mut(|(.., row)| ids.processes[*row].map(|carried| *row = carried).is_some());
    }
}

fn owner(pid: u32, time_ns: i64, writer: &TraceWriter) -> Owner {
    Owner { pid, unix_ns: writer.manifest.origin_unix_ns.unwrap_or(0) + time_ns }
}

/// `words` each end with a NUL.
fn set_command_line(row: &mut tables::Process, words: &[u8]) {
    let words = words.strip_suffix(&[0]).unwrap_or(words).split(|&byte| byte == 0);
    // A script's own name follows its interpreter's.
    words.clone().take(3).for_each(|word| complete_name(row, &String::from_utf8_lossy(word)));
    row.command_line.get_or_insert_with(|| shell_words(words));
}

/// Restores a name that the kernel cut, if `path` is evidently where it came from.
fn complete_name(row: &mut tables::Process, path: &str) {
    let whole = path.rsplit('/').next().unwrap_or(path);
    if row.name.as_ref().is_some_and(|name| name.len() == LONGEST_NAME && whole.starts_with(name)) {
        row.name = Some(whole.into());
    }
}

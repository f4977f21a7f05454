//! What is read by pid about running processes. A reading is used only if the pid was still that process's after it.

use tracewell_model::TraceWriter;

use super::process::Thread;
use super::table::{Tasks, set_command_line};
use super::usage::Account;
use crate::linux::changes::{Mmap, Usage};
use crate::linux::os;
use crate::linux::pages::Reserved;
use crate::linux::procfs::{self, Stat};

/// Finer readings would only make the file larger. What is left over is placed later.
const PLACING_STEP_NS: i64 = 1_000_000;
/// How far a process may be from a known ancestor, to be taken for one of the tree.
const MOST_UNKNOWN_ANCESTORS: usize = 32;

/// What the records of a process's start would have said.
pub struct Found {
    threads: Vec<(u32, Stat, Usage)>,
    command_line: Vec<u8>,
    working_folder: Option<String>,
    clock_ns: u64,
    reserved: Reserved,
    pub mappings: Vec<Mmap>,
}

impl Found {
    /// `None` if the process that had this pid at `alive_ns` has ended.
    pub fn read(pid: u32, alive_ns: u64, with_mappings: bool) -> Option<Self> {
        let describe = |tid| {
            let stat = procfs::stat(pid, tid).filter(|stat| !"ZX".contains(stat.state))?;
            Some((tid, stat, procfs::usage(pid, tid)))
        };
        let threads: Vec<_> = procfs::tids(pid).into_iter().filter_map(describe).collect();
        let &(living_tid, ..) = threads.first()?;
        let maps = if with_mappings { procfs::Maps::read(pid, living_tid) } else { procfs::Maps::default() };
        let found = Self {
            threads,
            command_line: procfs::command_line(pid, living_tid),
            working_folder: procfs::working_folder(pid),
            clock_ns: os::cpu_time_ns(pid).unwrap_or(0),
            reserved: maps.without_access.into_iter().collect(),
            mappings: maps.code,
        };
        procfs::was_born_by(pid, alive_ns).then_some(found)
    }
}

impl Tasks {
    /// Describes a process whose start was not seen. With nothing found, it has ended.
    pub fn found(&mut self, pid: u32, alive_ns: u64, found: Option<&Found>, writer: &mut TraceWriter) {
        let now_ns = self.trace_time(os::monotonic_ns());
        let process = self.process(pid, writer);
        process.alive_ns = alive_ns;
        let row = process.row;
        let Some((found, (_, first, _))) = found.and_then(|found| Some((found, found.threads.first()?)))
        else {
            writer.names.processes[row].end_ns.get_or_insert(now_ns);
            self.ended.push_back((now_ns, pid, row));
            return self.strangers.retain(|&(stranger, _)| stranger != pid);
        };
        let parent = writer.find_process(first.parent_pid);
        let described = &mut writer.names.processes[row];
        described.parent_pid = Some(first.parent_pid);
        described.parent = parent;
        described.end_ns = None;
        described.name.get_or_insert_with(|| first.name.clone());
        described.working_folder =
            described.working_folder.take().or_else(|| found.working_folder.as_deref().map(Into::into));
        if !found.command_line.is_empty() {
            set_command_line(described, &found.command_line);
        }
        let usages = found.threads.iter().map(|&(tid, _, usage)| (tid, usage));
        process.account = Account::found(found.clock_ns as i64, usages);
        process.reserved = found.reserved.clone();
        process.exec_ns = Some(0);
        process.found_ns = Some(now_ns);
        process.earlier_peak_bytes = None;
        for (tid, stat, _) in &found.threads {
            let thread = writer.thread_in(row, *tid);
            writer.names.threads[thread].name = Some(stat.name.clone());
            process.threads.insert(*tid, Thread::new(thread, 0));
        }
        self.strangers.retain(|&(stranger, _)| stranger != pid);
    }

    /// Whether the known process with this pid still has it.
    pub fn is_current(&self, pid: u32) -> bool {
        self.get(pid).is_some_and(|process| process.still_has(pid))
    }

    /// Whether the process that had this pid at the time of the latest record descends from a known one.
    pub fn has_known_ancestor(&self, pid: u32) -> bool {
        let own = procfs::stat(pid, pid).filter(|stat| stat.born_ns() <= self.record_time(self.now_ns));
        let parent = |child: &Stat| {
            let parent = procfs::stat(child.parent_pid, child.parent_pid)?;
            (parent.start_ticks <= child.start_ticks && child.parent_pid != std::process::id())
                .then_some(parent)
        };
        let mut line = std::iter::successors(own, parent).take(MOST_UNKNOWN_ANCESTORS);
        line.any(|stat| self.is_current(stat.parent_pid))
    }

    pub fn update_cpu_times(&mut self, writer: &mut TraceWriter) {
        for (&pid, process) in self.processes.iter_mut().filter(|(_, process)| !process.threads.is_empty()) {
            // With another namespace's /proc there is no telling, and the record of an exit has to do.
            let is_its_own = |&clock_ns: &i64| {
                clock_ns == process.account.clock_ns() || !procfs::is_our_own() || process.still_has(pid)
            };
            let clock_ns = os::cpu_time_ns(pid).map(u64::cast_signed).filter(is_its_own);
            clock_ns.inspect(|&clock_ns| process.account.read_clock(clock_ns));
            let estimated_ns = if clock_ns.is_some() { 0 } else { process.sampled_in_live_threads_ns() };
            process.write_usage(estimated_ns, writer);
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
            let read = |tid| {
                (tid, if tid == pid { procfs::name_and_usage(pid, tid).1 } else { procfs::usage(pid, tid) })
            };
            let usages: Vec<_> = procfs::tids(pid).into_iter().map(read).collect();
            if self.is_current(pid) {
                usages.into_iter().for_each(|(tid, usage)| self.used(pid, tid, usage, false, writer));
            }
        }
    }

    pub fn finish(&mut self, writer: &mut TraceWriter) {
        self.update_cpu_times(writer);
        let end_ns = writer.manifest.duration_ns;
        self.processes.values_mut().for_each(|process| process.close(end_ns, self.places_cpu_time, writer));
    }
}

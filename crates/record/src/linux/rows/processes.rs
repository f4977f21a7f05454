//! Which processes an event may be about, and what is told of processes themselves.

use std::rc::Rc;
use std::time::SystemTime;

use tracewell_base::Cursor;

use super::Rows;
use crate::linux::binaries::Binary;
use crate::linux::bpf::{Event, Kind, Task, take_path};
use crate::linux::changes::{Mmap, TaskChange, Usage};
use crate::linux::observer::Observation;
use crate::linux::tasks::Found;
use crate::linux::unseen_heaps::is_c_library;
use crate::linux::{diagnostics, procfs};

/// As in `bpf/tasks.h`.
const OF_ALL_PROGRAMS: u64 = 1 << 63;

fn bytes_of(pages: u64) -> i64 {
    (pages * rustix::param::page_size() as u64).cast_signed()
}

impl Rows {
    /// The second check of the scope, which does not rest on the programs' maps. A process is of the tree if a record
    /// told of its fork from one that is, or failing that if /proc says so. If not, one lost event is counted.
    pub(super) fn is_of_tree(&mut self, pid: u32) -> bool {
        if !self.meanings.checks_descent
            || self.tasks.get(pid).is_some()
            || !self.unproven.contains(&pid) && self.tasks.has_known_ancestor(pid)
        {
            return true;
        }
        self.unproven.insert(pid);
        self.count_more_lost(&diagnostics::UNPROVEN_TASKS, 1, self.tasks.now_ns);
        false
    }

    /// `Task::None` in place of one that fails the check.
    pub(super) fn checked(&mut self, task: Task) -> Task {
        match task {
            Task::Known { pid, .. } if !self.is_of_tree(pid) => Task::None,
            _ => task,
        }
    }

    pub(super) fn admits(&mut self, event: &Event<'_>) -> bool {
        match (event.kind, event.task) {
            // These only add to a known process, or check each of their tasks themselves.
            (Kind::Usage | Kind::Folder | Kind::Switch | Kind::Network, _) => true,
            (_, Task::Known { pid, .. }) => self.is_of_tree(pid),
            _ => true,
        }
    }

    /// All up to `until_ns`, on the clock of the records, has been added.
    pub fn end_round(&mut self, until_ns: u64) {
        let now_ns = self.tasks.trace_time(until_ns).max(self.writer.manifest.duration_ns);
        self.writer.manifest.duration_ns = now_ns;
        self.tasks.retire(now_ns, &mut self.writer);
        if std::mem::take(&mut self.has_missed_mappings) {
            self.tasks.running().into_iter().for_each(|(pid, _)| self.read_new_mappings(pid, pid));
        }
        self.unproven.clear();
        self.note_loss();
    }

    pub fn add_observation(&mut self, record_ns: u64, observation: Observation) {
        let time_ns = self.tasks.trace_time(record_ns);
        self.tasks.now_ns = time_ns;
        match observation {
            Observation::Change(change) => {
                if let TaskChange::Fork { pid, tid, .. } = change
                    && pid == tid
                    && self.unseen_heaps.as_ref().is_some_and(|heaps| !heaps.sees_new_processes())
                {
                    self.note_unseen_heap(format!("pid {pid} started after the probes were set"));
                }
                if let TaskChange::Exit { pid, tid } = change {
                    self.cut_open_calls(pid, tid, time_ns);
                }
                let forked = if let TaskChange::Fork { pid, tid, .. } = change {
                    (pid == tid).then_some(pid)
                } else {
                    None
                };
                self.change_task(change);
                forked.into_iter().for_each(|pid| self.look_for_runtime(pid));
            }
            Observation::Handle { pid, handle } => self.tasks.hold(pid, handle, &mut self.writer),
            Observation::Mapped(mmap, binary) => {
                if is_c_library(&binary) {
                    self.look_for_heap_sampler(mmap.pid);
                }
                self.look_for_earlier_allocator(mmap.pid, &binary);
                self.add_mapping(&mmap, binary, Some(time_ns));
            }
            Observation::CommandLine { pid, since_ns, words } => {
                self.tasks.read_command_line(pid, since_ns, &words, &mut self.writer)
            }
        }
    }

    fn add_mapping(&mut self, mmap: &Mmap, binary: Rc<Binary>, time_ns: Option<i64>) {
        let is_program = self.tasks.get(mmap.pid).is_some_and(|process| process.space.is_program(&binary));
        if let Some(reason) =
            self.unseen_heaps.as_mut().and_then(|heaps| heaps.of_binary(&binary, is_program))
        {
            self.note_unseen_heap(reason);
        }
        let is_of_runtime = binary.language.is_some();
        self.tasks.map(mmap, binary, time_ns, &mut self.stacks.frames, &mut self.writer);
        if is_of_runtime {
            self.look_for_runtime(mmap.pid);
        }
    }

    fn look_for_runtime(&mut self, pid: u32) {
        let process = self.tasks.process(pid, &mut self.writer);
        if process.runtime.is_none() && self.meanings.with_mappings {
            process.runtime =
                process.space.of_runtimes().find_map(|mapping| self.stacks.runtimes.open(pid, mapping));
        }
    }

    pub(super) fn add_runtimes_code(&mut self, pid: u32, event: &Event<'_>) {
        if let Some(runtime) = &mut self.tasks.process(pid, &mut self.writer).runtime {
            runtime.learn(event);
        }
    }

    fn look_for_heap_sampler(&mut self, pid: u32) {
        if let Some((heaps, process)) = self.unseen_heaps.as_ref().zip(self.tasks.get(pid))
            && heaps.lacks_sampler(&process.space)
        {
            let name = self.writer.names.processes[process.row].name.clone().unwrap_or_default();
            self.note_unseen_heap(format!(
                "{name}, pid {pid}, did not load the library that LD_PRELOAD names"
            ));
        }
    }

    fn look_for_earlier_allocator(&mut self, pid: u32, library: &Binary) {
        if let Some((heaps, process)) = self.unseen_heaps.as_ref().zip(self.tasks.get(pid))
            && !process.space.is_program(library)
            && heaps.comes_before_sampler(library, &process.space)
        {
            self.note_unseen_heap(format!("{} comes first in LD_PRELOAD", library.path.display()));
        }
    }

    fn note_unseen_heap(&mut self, reason: String) {
        self.writer.diagnose_with(&diagnostics::UNSEEN_HEAP, None, || reason);
    }

    /// For one that no record tells of.
    pub(super) fn add_if_new(&mut self, mmap: &Mmap) {
        if !self.tasks.get(mmap.pid).is_some_and(|process| process.space.has(mmap)) {
            let binary = self.binaries.get(mmap, SystemTime::now());
            self.add_mapping(mmap, binary, Some(self.tasks.now_ns));
        }
    }

    pub(super) fn read_new_mappings(&mut self, pid: u32, tid: u32) {
        let stat =
            procfs::stat(pid, tid).filter(|_| self.meanings.with_mappings && self.tasks.is_current(pid));
        let Some(virtual_bytes) = stat.map(|stat| stat.virtual_bytes) else { return };
        let process = self.tasks.process(pid, &mut self.writer);
        if std::mem::replace(&mut process.mapped_bytes, virtual_bytes) != virtual_bytes
            || process.space.is_empty()
        {
            procfs::Maps::read(pid, tid).code.iter().for_each(|mmap| self.add_if_new(mmap));
        }
    }

    /// Reads from /proc what the records of a process's start would have said. It had its pid at `alive_ns`.
    pub fn describe(&mut self, pid: u32, alive_ns: u64) {
        let found = Found::read(pid, alive_ns, self.meanings.with_mappings);
        self.tasks.found(pid, alive_ns, found.as_ref(), &mut self.writer);
        let mappings = found.map(|found| found.mappings).unwrap_or_default();
        for mmap in &mappings {
            let binary = self.binaries.get(mmap, SystemTime::now());
            self.add_mapping(mmap, binary, None);
        }
        if !mappings.is_empty() {
            self.look_for_heap_sampler(pid);
        }
    }

    pub fn add_launch(&mut self, pid: u32, program: &std::path::Path) {
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let command_line = self.writer.manifest.command.clone().unwrap_or_default();
        self.tasks.launched(pid, name, command_line, &mut self.writer);
        // Nothing is known of it until its program starts.
        self.writer.find_thread(pid).inspect(|&thread| self.scheduler.forget(thread));
    }

    pub(super) fn add_folder(&mut self, pid: u32, event: &Event<'_>) {
        // Perf tells of no fork in a program that has changed its user.
        let parent_pid = event.values[0] as u32;
        if self.meanings.checks_descent && self.tasks.get(parent_pid).is_some() {
            self.tasks.process(pid, &mut self.writer);
        }
        self.tasks.started_in(pid, take_path(&mut Cursor::new(event.data)), &mut self.writer);
    }

    pub(super) fn add_usage(&mut self, pid: u32, tid: u32, event: &Event<'_>) {
        let [cpu_ns, read, written, peak_pages] = event.values;
        let peak_bytes = bytes_of(peak_pages & !OF_ALL_PROGRAMS);
        let own_peak_bytes = match peak_pages & OF_ALL_PROGRAMS {
            0 => Some(peak_bytes),
            _ => self.tasks.own_peak(pid, peak_bytes),
        };
        let usage = Usage {
            cpu_ns: cpu_ns.cast_signed(),
            io: Some([read, written].map(u64::cast_signed)),
            peak_memory_bytes: own_peak_bytes.filter(|&bytes| bytes > 0),
        };
        self.tasks.used(pid, tid, usage, event.detail != 0, &mut self.writer);
    }

    /// Perf reports none on a CPU that has just come online, or while its ring is full. The old program's code must not
    /// name the new one's frames.
    fn make_up_for_unreported_exec(&mut self, pid: u32, words: &[u8]) {
        if !self.tasks.is_running(pid) || self.tasks.was_found_after(pid, self.tasks.now_ns) {
            return;
        }
        if !self.tasks.process(pid, &mut self.writer).is_executing {
            let program = Cursor::new(words).utf8();
            let name = program.rsplit('/').next().unwrap_or_default().into();
            self.change_task(TaskChange::Exec { pid, name });
            self.read_new_mappings(pid, pid);
        }
        self.tasks.process(pid, &mut self.writer).is_executing = false;
    }

    /// It comes in parts, and is used only if all of them came.
    pub(super) fn add_command_line(&mut self, pid: u32, event: &Event<'_>) {
        let mut words = self.command_lines.remove(&pid).filter(|_| event.detail != 0).unwrap_or_default();
        if words.len() != event.detail as usize || event.data.is_empty() {
            return;
        }
        words.extend_from_slice(event.data);
        let [length, earlier_peak_pages, ..] = event.values;
        if (words.len() as u64) < length {
            self.command_lines.insert(pid, words);
        } else {
            self.make_up_for_unreported_exec(pid, &words);
            self.tasks.executed(pid, &words, &mut self.writer);
            self.tasks.had_before_exec(pid, bytes_of(earlier_peak_pages));
            self.note_running(event);
        }
    }
}

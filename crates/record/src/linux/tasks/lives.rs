//! Forks, execs and exits.

use tracewell_model::{TraceWriter, tables};

use super::process::{Process, Thread};
use super::table::{LINGER_NS, Tasks, owner};
use crate::linux::address_space::AddressSpace;
use crate::linux::changes::TaskChange;
use crate::linux::os;
use crate::linux::pages::Reserved;

impl Tasks {
    /// `name` stands until its exec is seen, which polling may never do.
    pub fn launched(&mut self, pid: u32, name: String, command_line: String, writer: &mut TraceWriter) {
        self.start_process(pid, std::process::id(), 0, writer);
        self.start_thread(pid, pid, 0, 0, writer);
        let process = self.process(pid, writer);
        process.alive_ns = os::monotonic_ns();
        let row = &mut writer.names.processes[process.row];
        row.name = Some(name);
        row.command_line = Some(command_line.as_str().into());
        self.launched = Some((pid, command_line));
    }

    pub fn change(&mut self, change: TaskChange, writer: &mut TraceWriter) {
        let time_ns = self.now_ns;
        match change {
            TaskChange::Fork { pid, tid, .. } if self.was_found_since(pid, tid, time_ns) => {}
            TaskChange::Fork { pid, tid, parent_pid, parent_tid } => {
                if pid == tid {
                    self.start_process(pid, parent_pid, time_ns, writer);
                }
                self.start_thread(pid, tid, parent_tid, time_ns, writer);
            }
            TaskChange::Exec { pid, name } => self.exec(pid, name, time_ns, writer),
            TaskChange::Rename { pid, tid, name } => {
                let process = self.process(pid, writer).row;
                let thread = writer.thread_in(process, tid);
                writer.names.threads[thread].name = Some(name);
            }
            TaskChange::Exit { pid, tid } => self.end_thread(pid, tid, time_ns, writer),
            TaskChange::CpuTime { pid, cpu_ns } => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    process.account.add_cpu_time(cpu_ns as i64);
                    process.write_usage(0, writer);
                }
            }
            // These come with their binaries, through `map`.
            TaskChange::Mmap(_) => {}
        }
    }

    /// If so, what was found has all that happened by then.
    pub fn was_found_after(&self, pid: u32, time_ns: i64) -> bool {
        self.get(pid).is_some_and(|known| known.found_ns > Some(time_ns))
    }

    fn was_found_since(&self, pid: u32, tid: u32, time_ns: i64) -> bool {
        self.was_found_after(pid, time_ns)
            && self.get(pid).is_some_and(|known| known.threads.contains_key(&tid))
    }

    fn start_process(&mut self, pid: u32, parent_pid: u32, time_ns: i64, writer: &mut TraceWriter) {
        let parent = self.get(parent_pid);
        let inherited = parent.map(|parent| writer.names.processes[parent.row].clone()).unwrap_or_default();
        let row = writer.add_process(tables::Process {
            pid: Some(pid),
            parent_pid: Some(parent_pid),
            name: inherited.name,
            command_line: inherited.command_line,
            bits: inherited.bits,
            start_ns: Some(time_ns),
            ..Default::default()
        });
        let owner = owner(pid, time_ns, writer);
        let space = parent.map(|parent| parent.space.clone()).unwrap_or_default().for_owner(owner);
        let mut process = Process::new(row, space, time_ns, self.record_time(time_ns));
        process.reserved = parent.map(|parent| parent.reserved.clone()).unwrap_or_default();
        process.has_generated_code = parent.is_some_and(|parent| parent.has_generated_code);
        if process.has_generated_code {
            self.compilers.push(owner);
        }
        if let Some(mut earlier_holder) = self.processes.insert(pid, process) {
            earlier_holder.close(time_ns, self.places_cpu_time, writer);
        }
    }

    fn start_thread(&mut self, pid: u32, tid: u32, parent_tid: u32, time_ns: i64, writer: &mut TraceWriter) {
        let name =
            writer.find_thread(parent_tid).and_then(|parent| writer.names.threads[parent].name.clone());
        let process = self.process(pid, writer);
        let row = process.add_thread_row(tid, name, time_ns, writer);
        process.threads.insert(tid, Thread::new(row, 0));
    }

    fn end_thread(&mut self, pid: u32, tid: u32, time_ns: i64, writer: &mut TraceWriter) {
        let process = self.process(pid, writer);
        let row = process.row;
        let thread =
            process.threads.remove(&tid).map_or_else(|| writer.thread_in(row, tid), |thread| thread.row);
        writer.names.threads[thread].end_ns = Some(time_ns);
        if process.threads.is_empty() {
            writer.names.processes[row].end_ns = Some(time_ns);
            self.ended.push_back((time_ns + LINGER_NS, pid, row));
        }
    }

    fn exec(&mut self, pid: u32, name: String, time_ns: i64, writer: &mut TraceWriter) {
        let command_line = self.launched.take_if(|(launched, _)| *launched == pid).map(|(_, line)| line);
        let places_cpu_time = self.places_cpu_time;
        let process = self.process(pid, writer);
        let is_first = process.exec_ns.replace(time_ns).is_none();
        let sampled_ns = process.sampled_in_live_threads_ns();
        if !is_first {
            process.write_usage(sampled_ns, writer);
            process.close(time_ns, places_cpu_time, writer);
            process.account.start_row(sampled_ns);
            let earlier = &writer.names.processes[process.row];
            process.row = writer.add_process(tables::Process {
                pid: Some(pid),
                parent_pid: earlier.parent_pid,
                parent: earlier.parent,
                start_ns: Some(time_ns),
                ..Default::default()
            });
        }
        let row = &mut writer.names.processes[process.row];
        row.name = Some(name.clone());
        row.command_line = command_line.map(Into::into);
        row.bits = None;
        // Until now the memory was the parent's.
        row.peak_memory_bytes = None;
        process.account.forget_threads_but(pid);
        process.space = AddressSpace::default().for_owner(owner(pid, time_ns, writer));
        process.runtime = None;
        process.reserved = Reserved::default();
        process.earlier_peak_bytes = None;
        process.has_generated_code = false;
        process.has_dotnet = false;
        process.is_starting = true;
        process.is_executing = true;

        // Only the calling thread survives, and it takes the pid as its tid.
        let kept = if is_first { process.threads.remove(&pid) } else { None };
        for (_, thread) in process.threads.drain() {
            writer.names.threads[thread.row].end_ns = Some(time_ns);
        }
        let row = kept.map_or_else(|| process.add_thread_row(pid, None, time_ns, writer), |kept| kept.row);
        writer.names.threads[row].name = Some(name);
        process.threads.insert(pid, Thread::new(row, sampled_ns));
    }
}

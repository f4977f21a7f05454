//! Turns pids and tids, which are reused, into processes and threads.
//!
//! Calls come in time order, so an id means the latest task that had it, also just after that task's end.
//! A task that is used before it is described gets a row at once, which a later record can complete.

use crate::tables::{Process, Thread};
use crate::{ProcessId, ThreadId, TraceWriter};

impl TraceWriter {
    #[inline]
    pub fn find_process(&self, pid: u32) -> Option<ProcessId> {
        self.tasks.processes.get(&pid).copied()
    }

    /// The process that has this pid now.
    #[inline]
    pub fn process(&mut self, pid: u32) -> ProcessId {
        self.find_process(pid)
            .unwrap_or_else(|| self.add_process(Process { pid: Some(pid), ..Process::default() }))
    }

    /// Starts a row, which takes over its pid. If its start is known, its parent is looked up by `parent_pid`,
    /// and an earlier holder of the pid that has not ended ends now.
    pub fn add_process(&mut self, mut process: Process) -> ProcessId {
        let pid = process.pid;
        let start_ns = process.start_ns;
        if start_ns.is_some() && process.parent.is_none() {
            process.parent = process.parent_pid.and_then(|pid| self.find_process(pid));
        }
        let id = self.names.processes.push(process);
        if let Some(earlier) = pid.and_then(|pid| self.tasks.processes.insert(pid, id)) {
            let end_ns = &mut self.names.processes[earlier].end_ns;
            *end_ns = end_ns.or(start_ns);
        }
        id
    }

    #[inline]
    pub fn find_thread(&self, tid: u32) -> Option<ThreadId> {
        self.tasks.threads.get(&tid).copied()
    }

    /// The thread that has this tid now, for a record that names no process.
    #[inline]
    pub fn thread(&mut self, tid: u32) -> ThreadId {
        self.find_thread(tid)
            .unwrap_or_else(|| self.add_thread(Thread { tid: Some(tid), ..Thread::default() }))
    }

    /// The thread of `process` that has this tid now. One whose process was unknown learns it.
    #[inline]
    pub fn thread_in(&mut self, process: ProcessId, tid: u32) -> ThreadId {
        let thread = self.thread(tid);
        if *self.names.threads[thread].process.get_or_insert(process) == process {
            return thread;
        }
        self.add_thread(Thread { tid: Some(tid), process: Some(process), ..Thread::default() })
    }

    /// Starts a row, which takes over its tid. An earlier holder that has not ended ends at its start.
    pub fn add_thread(&mut self, thread: Thread) -> ThreadId {
        let tid = thread.tid;
        let start_ns = thread.start_ns;
        let id = self.names.threads.push(thread);
        if let Some(earlier) = tid.and_then(|tid| self.tasks.threads.insert(tid, id)) {
            let end_ns = &mut self.names.threads[earlier].end_ns;
            *end_ns = end_ns.or(start_ns);
        }
        id
    }
}

//! Processes and threads, from the name and the ids that each sample has.
//!
//! The text does not tell of an exec. So, as in `perf report`, a process is a program for each name of its main thread.

use tracewell_base::FastMap;
use tracewell_model::tables::{Process, Thread};
use tracewell_model::{ProcessId, ThreadId, TraceWriter};

use super::line::Header;

/// perf's own name for its command until that starts, and what it prints for a name that it does not know.
fn is_provisional(name: &str) -> bool {
    name == "perf-exec" || name.strip_prefix(':').is_some_and(|tid| tid.parse::<i32>().is_ok())
}

#[derive(Default)]
pub struct Tasks {
    current: FastMap<u32, ProcessId>,
    /// Those that have the name of their main thread.
    programs: FastMap<(u32, String), ProcessId>,
    threads: FastMap<(ProcessId, u32), ThreadId>,
}

impl Tasks {
    fn process(&mut self, pid: u32, writer: &mut TraceWriter) -> ProcessId {
        *self.current.entry(pid).or_insert_with(|| writer.process(pid))
    }

    fn name_program(&mut self, pid: u32, name: &str, writer: &mut TraceWriter) {
        let current = self.process(pid, writer);
        let old_name = writer.names.processes[current].name.clone().unwrap_or_default();
        let is_named = self.programs.contains_key(&(pid, old_name));
        let program = *self.programs.entry((pid, name.into())).or_insert_with(|| {
            if is_named {
                writer.add_process(Process { pid: Some(pid), ..Process::default() })
            } else {
                current
            }
        });
        writer.names.processes[program].name = Some(name.into());
        self.current.insert(pid, program);
    }

    fn thread_in(&mut self, process: ProcessId, tid: u32, writer: &mut TraceWriter) -> ThreadId {
        let new =
            || writer.add_thread(Thread { tid: Some(tid), process: Some(process), ..Thread::default() });
        *self.threads.entry((process, tid)).or_insert_with(new)
    }

    /// A lone number is a tid. With no pid to go by, its thread counts as a process.
    pub fn thread(&mut self, header: &Header<'_>, writer: &mut TraceWriter) -> Option<ThreadId> {
        let pid = header.pid?;
        let mut process = self.process(pid, writer);
        let (tid, name) = (header.tid?, header.command);
        let mut thread = self.thread_in(process, tid, writer);
        let known = writer.names.threads[thread].name.as_deref();
        if name.is_empty() || known == Some(name) || known.is_some() && is_provisional(name) {
            return Some(thread);
        }
        if pid == tid && !is_provisional(name) {
            self.name_program(pid, name, writer);
            process = self.process(pid, writer);
            thread = self.thread_in(process, tid, writer);
        }
        writer.names.threads[thread].name = Some(name.into());
        writer.names.processes[process].name.get_or_insert_with(|| name.into());
        Some(thread)
    }
}

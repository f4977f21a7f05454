//! Which thread or process an id means at a time. Packets come in any order, so all births are known first.

use tracewell_base::FastMap;
use tracewell_model::tables::{Process, Thread};
use tracewell_model::{IdVec, ProcessId, ThreadId, TraceWriter};

use super::wire::Value;

pub struct Birth {
    pub time_ns: i64,
    pub tid: u32,
    pub parent_tid: u32,
    pub is_process: bool,
    pub name: Option<String>,
}

/// The holders of one id, and from when each had it.
type Holders<I> = Vec<(i64, I)>;

#[inline]
fn holder_at<I: Copy>(holders: &mut Holders<I>, time_ns: i64, make: impl FnOnce() -> I) -> I {
    match holders.partition_point(|&(from_ns, _)| from_ns <= time_ns) {
        0 => {
            holders.insert(0, (i64::MIN, make()));
            holders[0].1
        }
        count => holders[count - 1].1,
    }
}

#[derive(Default)]
pub struct Tasks {
    threads: FastMap<u32, Holders<ThreadId>>,
    processes: FastMap<u32, Holders<ProcessId>>,
    /// Sandboxed processes number their threads alike. With no tid, the thread stands for its process.
    namesakes: FastMap<(ProcessId, Option<u32>), ThreadId>,
    /// Each thread that was born, the one that started it, and whether it began a process.
    born: Vec<(ThreadId, ThreadId, bool)>,
}

impl Tasks {
    pub fn new(mut births: Vec<Birth>, writer: &mut TraceWriter) -> Self {
        let mut tasks = Self::default();
        births.sort_by_key(|birth| birth.time_ns);
        for Birth { time_ns, tid, parent_tid, is_process, name } in births {
            let parent = tasks.thread(parent_tid, time_ns, writer);
            let start_ns = Some(time_ns);
            let process = is_process.then(|| {
                let process =
                    writer.names.processes.push(Process { pid: Some(tid), start_ns, ..Process::default() });
                tasks.processes.entry(tid).or_default().push((time_ns, process));
                process
            });
            let thread = tasks.restart(tid, time_ns, writer);
            writer.names.threads[thread] = Thread { tid: Some(tid), process, name, start_ns, end_ns: None };
            tasks.born.push((thread, parent, is_process));
        }
        tasks
    }

    /// Gives a tid to a new thread from this time on.
    pub fn restart(&mut self, tid: u32, time_ns: i64, writer: &mut TraceWriter) -> ThreadId {
        let thread = writer.names.threads.push(Thread { tid: Some(tid), ..Thread::default() });
        let holders = self.threads.entry(tid).or_default();
        holders.insert(holders.partition_point(|&(from_ns, _)| from_ns <= time_ns), (time_ns, thread));
        thread
    }

    #[inline]
    pub fn thread(&mut self, tid: u32, time_ns: i64, writer: &mut TraceWriter) -> ThreadId {
        let make = || writer.names.threads.push(Thread { tid: Some(tid), ..Thread::default() });
        holder_at(self.threads.entry(tid).or_default(), time_ns, make)
    }

    pub fn process(&mut self, pid: u32, time_ns: i64, writer: &mut TraceWriter) -> ProcessId {
        let make = || writer.names.processes.push(Process { pid: Some(pid), ..Process::default() });
        holder_at(self.processes.entry(pid).or_default(), time_ns, make)
    }

    /// With no tid, a thread that stands for the process.
    #[inline]
    pub fn thread_in(
        &mut self,
        pid: u32,
        tid: Option<u32>,
        time_ns: i64,
        writer: &mut TraceWriter,
    ) -> ThreadId {
        if let Some(tid) = tid {
            let thread = self.thread(tid, time_ns, writer);
            match writer.names.threads[thread].process {
                Some(process) if writer.names.processes[process].pid == Some(pid) => return thread,
                Some(_) => {}
                None => {
                    writer.names.threads[thread].process = Some(self.process(pid, time_ns, writer));
                    return thread;
                }
            }
        }
        let process = self.process(pid, time_ns, writer);
        let make = || writer.names.threads.push(Thread { tid, process: Some(process), ..Thread::default() });
        *self.namesakes.entry((process, tid)).or_insert_with(make)
    }

    /// Takes a `ProcessTree`.
    pub fn add_tree(&mut self, tree: Value<'_>, time_ns: i64, writer: &mut TraceWriter) {
        for listed in tree.all(1) {
            let [_, pid, parent_pid] = listed.first_fields();
            self.thread_in(pid.id(), Some(pid.id()), time_ns, writer);
            let process = self.process(pid.id(), time_ns, writer);
            let parent = (parent_pid.id() != 0).then(|| self.process(parent_pid.id(), time_ns, writer));
            let row = &mut writer.names.processes[process];
            if row.parent.is_none() && parent != Some(process) {
                (row.parent, row.parent_pid) = (parent, parent.map(|_| parent_pid.id()));
            }
            set_command(row, listed.all(3));
        }
        for listed in tree.all(2) {
            let [_, tid, name, pid] = listed.first_fields();
            let thread = self.thread_in(pid.id(), Some(tid.id()), time_ns, writer);
            if let Some(name) = name.name() {
                writer.names.threads[thread].name = Some(name);
            }
        }
    }

    /// Gives what was born the process or the parent that its starter is now known to have.
    pub fn inherit(&self, writer: &mut TraceWriter) {
        let names = &mut writer.names;
        for &(thread, starter, is_process) in &self.born {
            match (names.threads[thread].process, names.threads[starter].process) {
                (Some(process), Some(parent)) if is_process && process != parent => {
                    names.processes[process].parent_pid = names.processes[parent].pid;
                    names.processes[process].parent = Some(parent);
                }
                (None, process) => names.threads[thread].process = process,
                (process, None) if !is_process => names.threads[starter].process = process,
                _ => {}
            }
        }
    }

    /// Completes processes from their threads, and counts the times of both from `origin_ns`.
    pub fn finish(&self, origin_ns: i64, writer: &mut TraceWriter) {
        self.inherit(writer);
        let names = &mut writer.names;
        let mut last_ends: IdVec<ProcessId, i64> = vec![i64::MIN; names.processes.len()].into();
        for thread in names.threads.iter() {
            let Some(process) = thread.process else { continue };
            last_ends[process] = last_ends[process].max(thread.end_ns.unwrap_or(i64::MIN));
        }
        let since_origin = |time_ns: &mut Option<i64>| {
            *time_ns = time_ns.map(|time_ns| time_ns.saturating_sub(origin_ns).max(0));
        };
        for thread in names.threads.iter_mut() {
            if let Some(id) = thread.process.filter(|&id| names.processes[id].pid == thread.tid) {
                let process = &mut names.processes[id];
                process.name = process.name.take().or_else(|| thread.name.clone());
                process.end_ns = thread.end_ns.map(|_| last_ends[id]);
            }
            [&mut thread.start_ns, &mut thread.end_ns].into_iter().for_each(since_origin);
        }
        for process in names.processes.iter_mut() {
            [&mut process.start_ns, &mut process.end_ns].into_iter().for_each(since_origin);
        }
    }
}

pub fn set_command<'a>(process: &mut Process, words: impl Iterator<Item = Value<'a>>) {
    let words: Vec<_> = words.map(Value::text).collect();
    // A program that sets its title has all of it in one word.
    let Some(program) = words.first().and_then(|first| first.split_whitespace().next()) else { return };
    // A kernel thread's name, such as `kworker/0:1`, is no path.
    let is_path = program.starts_with(['/', '.']);
    process.name = Some(program.rsplit('/').next().filter(|_| is_path).unwrap_or(program).into());
    process.command_line = Some(words.join(" ").into());
}

//! Processes and threads.
//!
//! A trace may describe a task when it starts, when it ends, in rundown at either end, several of these or
//! never. All of them complete one row, which may have begun as a bare id in some other record.

use tracewell_base::{Cursor, FastMap, FastSet};
use tracewell_fields::Decoded;
use tracewell_model::tables::{Process, Thread};
use tracewell_model::{Id, ProcessId, ThreadId, TraceWriter};

use super::event::Event;
use crate::ids::{IDLE, Phase, SYSTEM};

/// Stands for a pid or tid that the writer did not know.
pub const NO_ID: u32 = u32::MAX;
const FLAG_WOW64: u64 = 0x2;
/// A start this soon after a task was described is the same task: rundown or a second session saw it too.
const SAME_START_NS: i64 = 10_000_000;

#[derive(Default)]
pub struct Tasks {
    /// When each task was first described by a record of its own.
    processes: FastMap<ProcessId, i64>,
    threads: FastMap<ThreadId, i64>,
    /// The thread that had each one's tid before it.
    predecessors: FastMap<ThreadId, ThreadId>,
}

/// Whether a record is about the task that has its id now, and not about a new holder of the id.
fn is_same_task(described_ns: Option<i64>, has_ended: bool, matches: bool, start_ns: Option<i64>) -> bool {
    match (described_ns, start_ns) {
        (None, _) => true,
        (Some(described_ns), Some(start_ns)) => {
            matches && !has_ended && start_ns - described_ns < SAME_START_NS
        }
        (Some(_), None) => matches,
    }
}

impl Tasks {
    /// The thread that a record's header or a stack names.
    #[inline]
    pub fn thread(&self, writer: &mut TraceWriter, pid: u32, tid: u32) -> Option<ThreadId> {
        if tid == NO_ID {
            return None;
        }
        let thread = writer.thread(tid);
        let known = &writer.names.threads[thread];
        let process = writer.find_process(pid);
        // A thread that is attached to another process writes that one's pid, so its own records count for more.
        let is_settled = process.is_some() && known.process == process
            || pid == NO_ID
            || known.end_ns.is_none() && self.threads.contains_key(&thread);
        if is_settled {
            return Some(thread);
        }
        let process = writer.process(if tid == IDLE { IDLE } else { pid });
        Some(writer.thread_in(process, tid))
    }

    /// The thread that had a tid a short while ago.
    pub fn thread_at(&self, writer: &mut TraceWriter, tid: u32, time_ns: i64) -> ThreadId {
        let thread = writer.thread(tid);
        let is_too_young = writer.names.threads[thread].start_ns > Some(time_ns);
        is_too_young.then(|| self.predecessors.get(&thread).copied()).flatten().unwrap_or(thread)
    }

    pub(super) fn process(
        &mut self,
        writer: &mut TraceWriter,
        event: &Event,
        fields: &Decoded,
        phase: Phase,
    ) -> Option<()> {
        // The second name of each pair is that of Microsoft-Windows-Kernel-Process.
        let either = |own, other| fields.int(own).or_else(|| fields.int(other));
        let pid = fields.int("ProcessID")? as u32;
        let exit_status = either("ExitStatus", "ExitCode");
        let parent_pid = either("ParentID", "ParentProcessID").map(|pid| pid as u32);
        let name = program_name(&fields.text("ImageFileName").or_else(|| fields.text("ImageName"))?);
        let command_line = fields.text("CommandLine").filter(|text| !text.is_empty());
        let flags = fields.int("Flags").unwrap_or(0);

        let start_ns = (phase == Phase::Start).then_some(event.time_ns);
        let parent = start_ns
            .and(parent_pid)
            .filter(|&parent| parent != pid)
            .and_then(|parent| writer.find_process(parent));
        let known = writer.find_process(pid).filter(|&known| {
            let row = &writer.names.processes[known];
            // An end always closes the running holder of the pid, whatever it calls it.
            let matches = row.name == name || phase == Phase::End && row.end_ns.is_none();
            is_same_task(self.processes.get(&known).copied(), row.end_ns.is_some(), matches, start_ns)
        });
        let id = known.unwrap_or_else(|| {
            writer.add_process(Process { pid: Some(pid), start_ns, ..Process::default() })
        });
        let is_new = self.processes.try_insert(id, event.time_ns).is_ok();
        let row = &mut writer.names.processes[id];
        if is_new {
            row.parent_pid = parent_pid.filter(|_| pid != IDLE);
            row.name = name;
            let bits = if event.record.is_64_bit && flags & FLAG_WOW64 == 0 { 64 } else { 32 };
            row.bits = row.bits.or(Some(bits).filter(|_| event.source.provider().is_none()));
        }
        row.parent = row.parent.or(parent.filter(|&parent| parent < id));
        row.command_line = row.command_line.take().or(command_line.map(Into::into));
        row.start_ns = row.start_ns.or(start_ns);
        if phase == Phase::End {
            (row.end_ns, row.exit_code) =
                (Some(event.time_ns), exit_status.map(|status| (status as i32).into()));
        }
        Some(())
    }

    pub(super) fn describe_thread(
        &mut self,
        writer: &mut TraceWriter,
        event: &Event,
        fields: &Decoded,
        phase: Phase,
    ) -> Option<()> {
        let pid = fields.int("ProcessID")? as u32;
        let tid = fields.int("ThreadID")? as u32;
        let process = Some(writer.process(pid));
        let start_ns = (phase == Phase::Start).then_some(event.time_ns);
        let holder = writer.find_thread(tid);
        let known = holder.filter(|&known| {
            let row = &writer.names.threads[known];
            let matches = row.process == process;
            is_same_task(self.threads.get(&known).copied(), row.end_ns.is_some(), matches, start_ns)
                && (matches || row.process.is_none() || start_ns.is_none())
        });
        let id = known
            .unwrap_or_else(|| writer.add_thread(Thread { tid: Some(tid), start_ns, ..Thread::default() }));
        self.threads.entry(id).or_insert(event.time_ns);
        self.predecessors.extend(holder.filter(|&holder| holder != id).map(|holder| (id, holder)));
        let row = &mut writer.names.threads[id];
        row.process = process;
        row.start_ns = row.start_ns.or(start_ns);
        if phase == Phase::End {
            row.end_ns = Some(event.time_ns);
        }
        row.name = fields.text("ThreadName").filter(|name| !name.is_empty()).or(row.name.take());
        Some(())
    }

    pub fn name_thread(&self, writer: &mut TraceWriter, mut fields: Cursor) -> Option<()> {
        if let Some(thread) = self.thread(writer, fields.u32()?, fields.u32()?) {
            writer.names.threads[thread].name = Some(fields.utf16()).filter(|name| !name.is_empty());
        }
        Some(())
    }

    pub fn finish(self, writer: &mut TraceWriter) {
        let processes = &mut writer.names.processes;
        for process in processes.iter_mut() {
            process.is_windows = true;
            match process.pid {
                Some(IDLE) => _ = process.name.get_or_insert_with(|| "Idle".into()),
                Some(SYSTEM) => _ = process.name.get_or_insert_with(|| "System".into()),
                _ => {}
            }
        }

        // Rundown lists processes in any order, so those that were there from the start find their parents now.
        let from_start =
            processes.entries().filter(|(_, row)| row.start_ns.is_none() && row.pid != Some(IDLE));
        let by_pid: FastMap<_, _> = from_start.rev().filter_map(|(id, row)| Some((row.pid?, id))).collect();
        let mut visited = FastSet::default();
        for first in (0..processes.len()).map(ProcessId::new) {
            // Pids are reused, so parents can seem to form a ring. The link that would close one is left out.
            let mut line = FastSet::default();
            let mut child = first;
            while visited.insert(child) && line.insert(child) {
                let row = &mut processes[child];
                let parent = row.parent.or_else(|| by_pid.get(&row.parent_pid?).copied());
                row.parent = parent.filter(|parent| !line.contains(parent));
                child = row.parent.unwrap_or(child);
            }
        }
    }
}

fn program_name(path: &str) -> Option<String> {
    let image = path.rsplit('\\').next()?;
    let name = match image.rsplit_once('.') {
        Some((stem, extension)) if extension.eq_ignore_ascii_case("exe") => stem,
        _ => image,
    };
    (!name.is_empty()).then(|| name.into())
}

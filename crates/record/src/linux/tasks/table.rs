//! The processes that are known, and what is told of each.

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::rc::Rc;

use foldhash::HashMap;
use tracewell_base::shell_words;
use tracewell_model::{Address, IdTranslator, ProcessId, ThreadId, TraceWriter, tables};

use super::process::Process;
use crate::generated_code::Owner;
use crate::linux::address_space::{AddressSpace, Mapping};
use crate::linux::binaries::Binary;
use crate::linux::changes::{Mmap, Usage};
use crate::linux::frames::Frames;
use crate::linux::os::{self, ProcessHandle};
use crate::linux::stack_copy::OpenCall;

/// A process's CPU time and exit code come after its exit.
pub(super) const LINGER_NS: i64 = 100_000_000;
/// A thread's last report comes once its memory has been freed, which can take seconds.
const LONGEST_LINGER_NS: i64 = 10_000_000_000;
/// The kernel cuts a task's name to this length.
const LONGEST_NAME: usize = 15;

pub struct Tasks {
    origin_ns: u64,
    pub(super) processes: HashMap<u32, Process>,
    /// Processes that have ended, and when to look at each again.
    pub(super) ended: VecDeque<(i64, u32, ProcessId)>,
    /// The command, until its exec is seen. Its command line is known already.
    pub(super) launched: Option<(u32, String)>,
    /// Processes that were heard of before their start was, and when, on the clock of the records.
    pub strangers: Vec<(u32, u64)>,
    /// Programs that have come to have code that lies in no file.
    pub compilers: Vec<Owner>,
    /// Processes that have loaded .NET.
    pub dotnet_pids: Vec<u32>,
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
            compilers: Vec::new(),
            dotnet_pids: Vec::new(),
            now_ns: 0,
            places_cpu_time: false,
            lists_mappings: true,
        }
    }

    pub fn trace_time(&self, record_ns: u64) -> i64 {
        record_ns.saturating_sub(self.origin_ns) as i64
    }

    pub fn record_time(&self, time_ns: i64) -> u64 {
        self.origin_ns.saturating_add_signed(time_ns)
    }

    pub fn get(&self, pid: u32) -> Option<&Process> {
        self.processes.get(&pid)
    }

    /// The process with this pid, which gets a row now if the record of its start was lost.
    pub fn process(&mut self, pid: u32, writer: &mut TraceWriter) -> &mut Process {
        let alive_ns = self.record_time(self.now_ns);
        let process = self.processes.entry(pid).or_insert_with(|| {
            self.strangers.push((pid, alive_ns));
            let row = writer.add_process(tables::Process { pid: Some(pid), ..Default::default() });
            Process::new(
                row,
                AddressSpace::default().for_owner(owner(pid, self.now_ns, writer)),
                self.now_ns,
                alive_ns,
            )
        });
        process.seen_ns = self.now_ns;
        process
    }

    pub fn open_calls(&mut self) -> impl Iterator<Item = &mut OpenCall> {
        let threads = self.processes.values_mut().flat_map(|process| process.threads.values_mut());
        threads.flat_map(|thread| &mut thread.open_calls)
    }

    pub fn is_running(&self, pid: u32) -> bool {
        self.processes.get(&pid).is_some_and(|process| !process.threads.is_empty())
    }

    pub fn running(&self) -> Vec<(u32, ProcessId)> {
        let running = self.processes.iter().filter(|(_, process)| !process.threads.is_empty());
        running.map(|(&pid, process)| (pid, process.row)).collect()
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
        let process = self.process(mmap.pid, writer);
        let Mmap { start, end, .. } = *mmap;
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
        let is_first_generated =
            binary.is_anonymous() && !std::mem::replace(&mut process.has_generated_code, true);
        let is_first_dotnet = mmap.is_of_dotnet() && !std::mem::replace(&mut process.has_dotnet, true);
        process.space.insert(Mapping { start, end, file_offset, binary });
        if is_first_generated {
            let owner = process.space.owner;
            self.compilers.push(owner);
        }
        if is_first_dotnet {
            self.dotnet_pids.push(mmap.pid);
        }
    }

    /// An exec as BPF saw it. Perf reports an exit instead if the program changes its user.
    pub fn executed(&mut self, pid: u32, command_line: &[u8], writer: &mut TraceWriter) {
        if self.processes.get(&pid).is_some_and(|known| writer.names.processes[known.row].end_ns.is_some()) {
            self.processes.remove(&pid);
        }
        let row = self.process(pid, writer).row;
        set_command_line(&mut writer.names.processes[row], command_line);
    }

    pub fn had_before_exec(&mut self, pid: u32, peak_bytes: i64) {
        self.processes.entry(pid).and_modify(|process| process.earlier_peak_bytes = Some(peak_bytes));
    }

    /// A peak that covers all of a process's programs is its latest one's only if it is above the earlier ones'.
    pub fn own_peak(&self, pid: u32, peak_of_all_bytes: i64) -> Option<i64> {
        let earlier_bytes = self.processes.get(&pid)?.earlier_peak_bytes?;
        (peak_of_all_bytes > earlier_bytes).then_some(peak_of_all_bytes)
    }

    pub fn started_in(&mut self, pid: u32, folder: String, writer: &mut TraceWriter) {
        if let Some(process) = self.processes.get(&pid) {
            writer.names.processes[process.row].working_folder = Some(folder.into());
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
        let time_ns = self.now_ns;
        let process = self.process(pid, writer);
        let row = process.row;
        writer.names.processes[row].exit_code =
            wait_status.map(|status| os::exit_code(ExitStatus::from_raw(status)).into());
        for (_, thread) in process.threads.drain() {
            writer.names.threads[thread.row].end_ns = Some(time_ns);
        }
        writer.names.processes[row].end_ns = Some(time_ns);
        self.ended.push_back((time_ns + LINGER_NS, pid, row));
    }

    /// `words` were read at some moment from `since_ns` on.
    pub fn read_command_line(&mut self, pid: u32, since_ns: u64, words: &[u8], writer: &mut TraceWriter) {
        let since_ns = self.trace_time(since_ns);
        // With an exec during the read, the words could be those of either program.
        if let Some(process) = self.processes.get(&pid).filter(|known| known.exec_ns <= Some(since_ns)) {
            set_command_line(&mut writer.names.processes[process.row], words);
        }
    }

    pub fn hold(&mut self, pid: u32, handle: ProcessHandle, writer: &mut TraceWriter) {
        self.process(pid, writer).handle = Some(handle);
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

    pub fn carry(&mut self, ids: &IdTranslator<'_>) {
        self.processes.retain(|_, process| {
            process.threads.retain(|_, thread| ids.threads[thread.row].map(|row| thread.row = row).is_some());
            ids.processes[process.row].map(|row| process.row = row).is_some()
        });
        self.ended.retain_mut(|(.., row)| ids.processes[*row].map(|carried| *row = carried).is_some());
    }
}

pub(super) fn owner(pid: u32, time_ns: i64, writer: &TraceWriter) -> Owner {
    Owner { pid, unix_ns: writer.manifest.origin_unix_ns.unwrap_or(0) + time_ns }
}

/// `words` each end with a NUL.
pub(super) fn set_command_line(row: &mut tables::Process, words: &[u8]) {
    let words = words.strip_suffix(&[0]).unwrap_or(words).split(|&byte| byte == 0);
    // A script's own name follows its interpreter's.
    words.clone().take(3).for_each(|word| complete_name(row, &String::from_utf8_lossy(word)));
    row.command_line.get_or_insert_with(|| shell_words(words).into());
}

/// Restores a name that the kernel cut, if `path` is evidently where it came from.
fn complete_name(row: &mut tables::Process, path: &str) {
    let whole = path.rsplit('/').next().unwrap_or(path);
    if row.name.as_ref().is_some_and(|name| name.len() == LONGEST_NAME && whole.starts_with(name)) {
        row.name = Some(whole.into());
    }
}

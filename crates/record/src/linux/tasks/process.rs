//! What is known of one process while it runs.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use foldhash::HashMap;
use tracewell_model::tables;
use tracewell_model::{ProcessId, ThreadId, TraceWriter};

use super::usage::Account;
use crate::linux::address_space::AddressSpace;
use crate::linux::os::{Fate, ProcessHandle};
use crate::linux::pages::Reserved;
use crate::linux::runtimes::Runtime;
use crate::linux::stack_copy::OpenCall;
use crate::linux::unwind::deep::OuterSlots;
use crate::linux::{diagnostics, os, procfs};

pub struct Thread {
    pub row: ThreadId,
    pub outer_slots: OuterSlots,
    /// The weight of its samples since it last reported its CPU time.
    pub sampled_ns: i64,
    /// Probed calls that have not returned, outermost first.
    pub open_calls: Vec<OpenCall>,
    /// Where its own data lies, once a stop has told.
    pub thread_pointer: Option<u64>,
}

impl Thread {
    pub(super) fn new(row: ThreadId, sampled_ns: i64) -> Self {
        Self {
            row,
            outer_slots: OuterSlots::default(),
            sampled_ns,
            open_calls: Vec::new(),
            thread_pointer: None,
        }
    }
}

pub struct Process {
    pub row: ProcessId,
    pub space: AddressSpace,
    pub runtime: Option<Box<dyn Runtime>>,
    pub reserved: Reserved,
    /// The size of its address space when its mappings were last read from /proc.
    pub mapped_bytes: u64,
    pub threads: HashMap<u32, Thread>,
    /// Perf has told of an exec, and the BPF programs have yet to.
    pub is_executing: bool,
    /// No sample has yet found the thread in its new program.
    pub is_starting: bool,
    /// A time, on the clock of the records, at which it had its pid.
    pub(super) alive_ns: u64,
    /// The most memory that it had in earlier programs, which getrusage's peak includes. `None` if that is not known.
    pub(super) earlier_peak_bytes: Option<i64>,
    pub(super) has_generated_code: bool,
    pub(super) has_dotnet: bool,
    pub(super) exec_ns: Option<i64>,
    pub(super) account: Account,
    pub(super) handle: Option<ProcessHandle>,
    /// When it was found running. Records from before then may tell again of what was found.
    pub(super) found_ns: Option<i64>,
    /// When it was last heard of.
    pub(super) seen_ns: i64,
    /// Up to when its CPU time has been placed in time.
    placed_until_ns: i64,
}

impl Process {
    pub(super) fn new(row: ProcessId, space: AddressSpace, now_ns: i64, alive_ns: u64) -> Self {
        Self {
            row,
            space,
            runtime: None,
            reserved: Reserved::default(),
            mapped_bytes: 0,
            threads: HashMap::default(),
            is_executing: false,
            is_starting: false,
            alive_ns,
            earlier_peak_bytes: Some(0),
            has_generated_code: false,
            has_dotnet: false,
            exec_ns: None,
            account: Account::default(),
            handle: None,
            found_ns: None,
            seen_ns: now_ns,
            placed_until_ns: now_ns,
        }
    }

    pub fn needs_standstill(&self) -> bool {
        self.runtime.as_ref().is_some_and(|runtime| runtime.needs_standstill())
    }

    /// Whether what has just been read by its pid was read of this process.
    pub(super) fn still_has(&self, pid: u32) -> bool {
        procfs::was_born_by(pid, self.alive_ns)
    }

    pub(super) fn add_thread_row(
        &self,
        tid: u32,
        name: Option<String>,
        time_ns: i64,
        writer: &mut TraceWriter,
    ) -> ThreadId {
        writer.add_thread(tables::Thread {
            tid: Some(tid),
            process: Some(self.row),
            name,
            start_ns: Some(time_ns),
            end_ns: None,
        })
    }

    /// The kernel's count for a thread may come only at its end. Until then its samples stand in.
    pub(super) fn sampled_in_live_threads_ns(&self) -> i64 {
        self.threads.values().map(|thread| thread.sampled_ns).sum()
    }

    pub(super) fn write_usage(&self, estimated_ns: i64, writer: &mut TraceWriter) {
        let row = &mut writer.names.processes[self.row];
        row.cpu_ns = Some(self.account.cpu_ns(estimated_ns));
        (row.read_bytes, row.written_bytes) =
            self.account.io().map(|[read, written]| (read, written)).unzip();
    }

    /// Gives the CPU time used since the last call its place in time.
    pub(super) fn place_cpu_time(&mut self, now_ns: i64, step_ns: i64, writer: &mut TraceWriter) {
        let until_ns = writer.names.processes[self.row].end_ns.unwrap_or(now_ns);
        let from_ns = std::mem::replace(&mut self.placed_until_ns, until_ns).min(until_ns);
        crate::counters::place_cpu_time(
            writer,
            self.row,
            from_ns..until_ns,
            self.account.take_unplaced_ns(step_ns),
        );
    }

    pub(super) fn note_if_unnamed(&self, writer: &mut TraceWriter) {
        // The kernel's own threads have none to miss.
        if writer.names.processes[self.row].command_line.is_none() && self.found_ns.is_none() {
            writer.diagnose(&diagnostics::COMMAND_LINES_MISSED, 1, None);
        }
    }

    /// Writes the exit code if it can be had, and tells whether to ask again.
    pub(super) fn awaits_exit_code(&self, writer: &mut TraceWriter) -> bool {
        let fate = self.handle.as_ref().map(ProcessHandle::fate);
        if let Some(Fate::Ended { wait_status }) = fate {
            let code = os::exit_code(ExitStatus::from_raw(wait_status));
            writer.names.processes[self.row].exit_code = Some(code.into());
        }
        matches!(fate, Some(Fate::NotYetKnown))
    }

    /// Writes the last of its row.
    pub(super) fn close(&mut self, now_ns: i64, places_cpu_time: bool, writer: &mut TraceWriter) {
        self.awaits_exit_code(writer);
        self.note_if_unnamed(writer);
        if places_cpu_time {
            self.place_cpu_time(now_ns, 1, writer);
        }
    }
}

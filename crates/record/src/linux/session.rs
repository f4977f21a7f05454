//! A recording on Linux: in each round, its route's records become rows.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::event::{Timespec, epoll};
use tracewell_base::{Cursor, folder_of};
use tracewell_model::TraceWriter;
use tracewell_store::journal::Journal;
use tracewell_symbols::HeldBinary;

use super::bpf::Event;
use super::command::Command;
use super::counters::Counters;
use super::pace::Pace;
use super::route::Route;
use super::rows::Rows;
use super::scope::{Bounds, Kind};
use super::side_files::SideFiles;
use super::throttling::Throttling;
use super::watch::ROUND;
use super::{diagnostics, os, procfs};
use crate::capture::{Capture, Occasion};
use crate::trigger::watch::Triggers;
use crate::{Ending, Options, Problem, Scope, flags};

const BRIEFEST_WAIT: Duration = Duration::from_millis(1);
const SHORT_WAIT: Duration = Duration::from_millis(5);
const LONG_WAIT: Duration = Duration::from_millis(100);
/// Rounds come often for this long after a walk had to read a process, which may change or end meanwhile.
const HURRIED_NS: i64 = 1_000_000_000;

pub struct Session<'a> {
    pub options: &'a Options,
    pub bounds: Bounds,
    pub route: Box<dyn Route>,
    pub counters: Counters,
    pub throttling: Throttling,
    /// When the CPU time of processes is next given its place in time.
    pub placing_due_ns: i64,
    pub rows: Rows,
    pub command: Command,
    pub ending_pace: Pace,
    pub side_files: SideFiles,
    /// An epoll of all that may want a round.
    pub wakers: OwnedFd,
    /// The flags that could not be started.
    pub failed: Vec<(String, Problem)>,
}

/// Notes what every thread is doing.
pub fn note_threads(time_ns: i64, options: &Options, route: &mut dyn Route, rows: &mut Rows) {
    if rows.tasks.running().is_empty() {
        return;
    }
    // The stacks of a whole machine's threads would need all its binaries read.
    let with_stacks =
        options.needs_mappings() && (options.scope != Scope::All || options.stacks.has(flags::CSWITCH));
    match route.list_threads() {
        Ok(events) => {
            let mut events = Cursor::new(&events);
            rows.add_thread_states(std::iter::from_fn(|| Event::parse(&mut events)), time_ns, with_stacks);
        }
        Err(cause) => {
            if time_ns == 0 && with_stacks && rows.watch.is_none() {
                rows.writer.diagnose_with(&diagnostics::NO_THREAD_STACKS, None, || cause);
            }
            rows.add_thread_states_from_proc(time_ns);
        }
    }
}

impl Session<'_> {
    /// How long to wait before the next round, if nothing asks for one.
    fn patience(&self) -> Duration {
        let now_ns = self.rows.writer.manifest.duration_ns;
        let until = |due_ns: i64| Duration::from_nanos((due_ns - now_ns).max(0) as u64);
        let usual = match self.rows.stacks.last_look_ns {
            Some(then_ns) if now_ns - then_ns < HURRIED_NS => SHORT_WAIT,
            // Early rounds come sooner, to find out whether a short run has deep stacks.
            _ => Duration::from_nanos(now_ns as u64 / 2).clamp(SHORT_WAIT, LONG_WAIT),
        };
        let due_ns = self.counters.due_ns().min(self.placing_due_ns);
        let watching = self.rows.watch.as_ref().map(|_| ROUND);
        let naming = self.rows.hits.as_ref().filter(|hits| hits.names_files()).map(|_| BRIEFEST_WAIT);
        let others = [
            watching,
            naming,
            self.route.patience(),
            self.options.duration_ns.map(until),
            Some(until(due_ns)),
        ];
        others.into_iter().flatten().fold(usual, Duration::min)
    }

    pub fn drain(&mut self) {
        let rows = &mut self.rows;
        rows.stacks.begin_round();
        let until_ns = self.route.drain(&self.bounds, rows);
        rows.end_round(until_ns);
        for (pid, alive_ns) in std::mem::take(&mut rows.tasks.strangers) {
            // Those that enter a pid namespace descend from no thread that we follow.
            if self.bounds.kind == Kind::Namespace {
                self.route.follow_newcomer(pid, rows);
            }
            rows.describe(pid, alive_ns);
        }
        rows.watch_threads();
    }

    pub fn read_counters(&mut self) {
        let now_ns = self.time_of(Instant::now());
        let rows = &mut self.rows;
        let processes = if procfs::is_our_own() { rows.tasks.running() } else { Vec::new() };
        let readings = self.counters.read(now_ns, &processes);
        let gone = processes.iter().filter(|&&(pid, _)| !rows.tasks.is_current(pid));
        let gone: foldhash::HashSet<_> = gone.map(|&(_, row)| row).collect();
        for reading in readings {
            if !matches!(reading, (_, Some(row), _) if gone.contains(&row)) {
                rows.add_reading(now_ns, reading);
            }
        }
    }

    /// Often at first, so that the phases of a short run stay apart.
    fn place_cpu_times(&mut self) {
        let now_ns = self.time_of(Instant::now());
        self.placing_due_ns = now_ns + (now_ns / 40).clamp(50_000_000, 1_000_000_000);
        let rows = &mut self.rows;
        rows.tasks.place_cpu_times(now_ns, &mut rows.writer);
    }

    fn read_throttling(&mut self) {
        let now_ns = self.time_of(Instant::now());
        for reading in self.throttling.read(now_ns, &self.rows.tasks.running()) {
            self.rows.add_reading(now_ns, reading);
        }
    }

    /// Each thread's own timer starts afresh, so a workload of very short processes can hide from those.
    fn note_unsampled_time(&mut self) {
        const NOTICEABLE_NS: i64 = 50_000_000;
        let writer = &mut self.rows.writer;
        let cpu_ns: i64 = writer.names.processes.iter().filter_map(|process| process.cpu_ns).sum();
        let unsampled_ns = cpu_ns - self.rows.sampled_ns;
        if self.route.can_miss_short_threads() && unsampled_ns > NOTICEABLE_NS.max(cpu_ns / 10) {
            writer.diagnose_with(&diagnostics::UNSAMPLED_TIME, None, || {
                format!("{}% of it", unsampled_ns / (cpu_ns / 100))
            });
        }
    }

    fn has_outlived_its_processes(&self) -> bool {
        let Scope::Processes(pids) = &self.options.scope else { return false };
        self.options.command.is_empty() && !pids.iter().any(|&pid| self.rows.tasks.is_running(pid))
    }
}

impl Capture for Session<'_> {
    fn writer(&mut self) -> &mut TraceWriter {
        &mut self.rows.writer
    }

    fn triggers(&mut self) -> &mut Triggers {
        &mut self.rows.triggers
    }

    fn advance(&mut self) -> io::Result<Option<Ending>> {
        let mut woken = Vec::with_capacity(64);
        let patience = Timespec::try_from(self.patience()).ok();
        match epoll::wait(&self.wakers, rustix::buffer::spare_capacity(&mut woken), patience.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let may_have_ended = !woken.is_empty() || self.ending_pace.is_due();
        let ending = if may_have_ended { self.command.ending(&*self.route)? } else { None };
        self.drain();
        let now_ns = self.rows.writer.manifest.duration_ns;
        if now_ns >= self.counters.due_ns() {
            self.read_counters();
        }
        if now_ns >= self.placing_due_ns {
            self.place_cpu_times();
        }
        if now_ns >= self.throttling.due_ns {
            self.read_throttling();
        }
        self.side_files.advance(&mut self.rows);
        Ok(ending.or(self.has_outlived_its_processes().then_some(Ending::Stopped)))
    }

    fn catch_up(&mut self) {
        let now_ns = self.time_of(Instant::now());
        self.route.hurry();
        // At least one more round: the last may have read command lines, which are dated after it.
        self.drain();
        while self.rows.writer.manifest.duration_ns < now_ns {
            self.drain();
        }
    }

    fn time_of(&self, instant: Instant) -> i64 {
        self.rows.tasks.trace_time(os::monotonic_ns().saturating_sub(instant.elapsed().as_nanos() as u64))
    }

    fn flush(&mut self, journal: &mut Journal) {
        self.rows.flush(journal);
    }

    fn next_generation(&mut self, journal: &mut Journal) {
        self.rows.next_generation(journal);
    }

    fn note_threads(&mut self) {
        let time_ns = self.rows.writer.manifest.duration_ns.max(1);
        note_threads(time_ns, self.options, &mut *self.route, &mut self.rows);
    }

    fn finish(&mut self, ending: Ending) {
        self.side_files.finish(&mut self.rows);
        self.catch_up();
        let rows = &mut self.rows;
        self.route.finish(&self.bounds, ending, rows);
        rows.note_loss();
        rows.cut_all_open_calls();
        rows.count_unfinished_disk_io();
        if self.route.reports_usage() {
            rows.tasks.report_for_running_threads(&mut rows.writer);
        }
        rows.tasks.finish(&mut rows.writer);
        if let Ending::Exited { code } = ending
            && let Some(row) = self.command.pid().and_then(|pid| rows.writer.find_process(pid))
        {
            rows.writer.names.processes[row].exit_code = Some(code.into());
        }
        self.note_unsampled_time();
        self.note_threads();
    }

    fn running_command(&mut self) -> Option<u32> {
        if self.options.ends_command {
            self.command.kill();
            return None;
        }
        self.command.pid().filter(|_| self.command.is_running(&*self.route))
    }

    fn logs(&mut self, occasion: Occasion) -> io::Result<Vec<PathBuf>> {
        Ok(self.side_files.hand_over(occasion))
    }

    fn binaries(&self) -> Vec<HeldBinary> {
        self.rows.binaries.held()
    }

    fn log_totals(&self) -> (u64, u64) {
        (self.side_files.bytes(), 0)
    }

    fn free_bytes(&self) -> Option<u64> {
        let disk =
            rustix::fs::statvfs(folder_of(&self.options.output)).ok().filter(|disk| disk.f_blocks > 0)?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}

//! Drains the rings into the trace, so that each record meets its process as it was at that moment.
//!
//! A round notes the time, then takes every record up to that time. It needs no margin for records in flight:
//! whatever a record depends on, such as the mapping under a sample, was complete before that record began.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use aya::maps::{MapData, RingBuf};
use rustix::event::{Timespec, epoll};
use tracewell_base::Cursor;
use tracewell_model::TraceWriter;
use tracewell_store::journal::Journal;

use super::bpf::{Event, Programs};
use super::command::Command;
use super::counters::Counters;
use super::follow::Poller;
use super::heap::Preload;
use super::observer::Observer;
use super::perf::{Body, Sources, Target};
use super::route::Route;
use super::rows::Rows;
use super::scope::{Bounds, Kind};
use super::{diagnostics, os, procfs};
use crate::capture::{Capture, Occasion};
use crate::dotnet::runtimes::Runtimes;
use crate::trigger::Triggers;
use crate::{Ending, Options, Scope, flags};

/// Ends a round early, so that a flood of events does not hold up flushes and requests.
const MOST_EVENTS_IN_ROUND: usize = 4096;

pub struct Session<'a> {
    pub options: &'a Options,
    pub bounds: Bounds,
    pub sources: Sources,
    pub programs: Option<(Programs, RingBuf<MapData>)>,
    pub route: Route,
    pub preload: Option<Preload>,
    pub poller: Option<Poller>,
    pub observer: Observer,
    pub counters: Counters,
    pub rows: Rows,
    pub command: Option<Command>,
    pub runtimes: Option<Runtimes>,
    pub wakers: OwnedFd,
    /// An event that was taken from the ring, and belongs to the next round.
    pub early_event: Vec<u8>,
    pub is_behind: bool,
}

/// The perf records of one round, by the time of each ring's oldest.
struct Round<'a> {
    sources: &'a mut Sources,
    observer: &'a mut Observer,
    oldest: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Round<'_> {
    fn add_until(&mut self, until_ns: u64, rows: &mut Rows) {
        loop {
            let sample = self.oldest.peek().map(|next| next.0).filter(|&(time_ns, _)| time_ns <= until_ns);
            let change_ns = self.observer.next_ns().filter(|&time_ns| time_ns <= until_ns);
            if let Some((_, index)) =
                sample.filter(|&(time_ns, _)| change_ns.is_none_or(|change_ns| time_ns <= change_ns))
            {
                self.oldest.pop();
                let ring = &mut self.sources.sample_rings[index];
                if let Some(record) = ring.peek() {
                    rows.add_record(record.time_ns, record.body, &diagnostics::LOST_SAMPLES);
                }
                ring.pop();
                self.oldest.extend(ring.peek().map(|next| Reverse((next.time_ns, index))));
            } else if let Some((time_ns, observation)) = change_ns.and_then(|_| self.observer.pop()) {
                rows.tasks.apply(time_ns, observation, &mut rows.stacks.frames, &mut rows.writer);
            } else {
                return;
            }
        }
    }

    /// Returns false, and does nothing, for an event after `until_ns`.
    fn add_event(&mut self, bytes: &[u8], until_ns: u64, rows: &mut Rows) -> bool {
        match Event::parse(&mut Cursor::new(bytes)) {
            Some(event) if event.time_ns > until_ns => return false,
            Some(event) => {
                self.add_until(event.time_ns, rows);
                rows.add_event(&event);
            }
            None => rows.writer.diagnose(&diagnostics::UNREADABLE_RECORDS, 1, None),
        }
        true
    }
}

impl Session<'_> {
    pub fn wake_for(&self, source: BorrowedFd<'_>) -> io::Result<()> {
        // Only on an edge: BPF's ring counts as readable whenever it holds anything.
        let flags = epoll::EventFlags::IN | epoll::EventFlags::ET;
        Ok(epoll::add(&self.wakers, source, epoll::EventData::new_u64(0), flags)?)
    }

    /// How long to wait before the next round, if no ring asks for one.
    fn patience(&self) -> Duration {
        let now_ns = self.rows.writer.manifest.duration_ns;
        let milliseconds = match self.rows.stacks.last_deep_ns {
            _ if self.is_behind => 0,
            _ if self.observer.wants_command_lines() => 1,
            Some(then_ns) if now_ns - then_ns < 1_000_000_000 => 5,
            // Early rounds come sooner, to find out whether a short run has deep stacks.
            _ => (now_ns / 2_000_000).clamp(5, 100),
        };
        let poll_ns = self.poller.as_ref().map(|poller| self.rows.tasks.trace_time(poller.due_ns));
        let due_ns =
            self.options.duration_ns.into_iter().chain(poll_ns).fold(self.counters.due_ns(), i64::min);
        Duration::from_nanos((due_ns - now_ns).clamp(0, milliseconds * 1_000_000) as u64)
    }

    /// From ptrace or polling.
    pub fn take_news(&mut self) {
        let news = match (self.command.as_ref().and_then(|command| command.tracer.as_ref()), &mut self.poller)
        {
            (Some(tracer), _) => tracer.take_news(),
            (_, Some(poller)) if poller.due_ns <= os::monotonic_ns() => poller.look(&self.bounds),
            _ => return,
        };
        news.into_iter().for_each(|(time_ns, news)| self.rows.add_news(time_ns, news, &mut self.observer));
    }

    fn drain(&mut self) {
        self.take_news();
        let mut until_ns = os::monotonic_ns();
        let Self { sources, observer, rows, early_event, .. } = self;
        rows.stacks.round += 1;

        let mut changes = Vec::new();
        for ring in &mut sources.task_rings {
            while let Some(record) = ring.peek().filter(|record| record.time_ns <= until_ns) {
                match record.body {
                    Body::Task(change) => changes.push((record.time_ns, change)),
                    body => rows.add_record(record.time_ns, body, &diagnostics::LOST_TASK_RECORDS),
                }
                ring.pop();
            }
        }
        rows.writer.manifest.records += changes.len() as u64;
        observer.observe(changes);

        let rings = sources.sample_rings.iter().enumerate();
        let oldest = rings.filter_map(|(index, ring)| Some(Reverse((ring.peek()?.time_ns, index)))).collect();
        let mut round = Round { sources, observer, oldest };
        self.is_behind = false;
        if let Some((_, ring)) = &mut self.programs {
            if !early_event.is_empty() && round.add_event(early_event, until_ns, rows) {
                early_event.clear();
            }
            let mut count = 0;
            while early_event.is_empty()
                && let Some(bytes) = ring.next()
            {
                count += 1;
                if count == MOST_EVENTS_IN_ROUND {
                    until_ns = until_ns.min(Cursor::new(&bytes).u64().unwrap_or(0));
                }
                if count == MOST_EVENTS_IN_ROUND || !round.add_event(&bytes, until_ns, rows) {
                    early_event.extend_from_slice(&bytes);
                    self.is_behind = count >= MOST_EVENTS_IN_ROUND / 16;
                }
            }
        }
        round.add_until(until_ns, rows);

        let now_ns = rows.tasks.trace_time(until_ns).max(rows.writer.manifest.duration_ns);
        rows.writer.manifest.duration_ns = now_ns;
        rows.tasks.retire(now_ns, &mut rows.writer);
        rows.note_loss();
        for pid in std::mem::take(&mut rows.tasks.strangers) {
            // Those that enter a pid namespace descend from no thread that we follow.
            if self.bounds.kind == Kind::Namespace && self.route == Route::Events {
                self.follow(pid);
            }
            self.describe(pid);
        }
    }

    /// Follows the threads of a running process, and returns the first refusal.
    pub fn follow(&mut self, pid: u32) -> Option<io::Error> {
        let mut follow = |tid| self.sources.follow(Target::Thread(tid), self.programs.is_none()).err();
        let refusals = procfs::tids(pid).into_iter().filter_map(&mut follow);
        let mut refusals: Vec<_> =
            refusals.filter(|cause| cause.raw_os_error() != Some(libc::ESRCH)).collect();
        for cause in &refusals {
            self.rows
                .writer
                .diagnose_with(&diagnostics::NOT_FOLLOWED, None, || format!("pid {pid}: {cause}"));
        }
        refusals.pop()
    }

    /// Reads from /proc what the records of a process's start would have said.
    pub fn describe(&mut self, pid: u32) {
        let Rows { tasks, stacks, writer, .. } = &mut self.rows;
        let tids = if procfs::is_our_own() { procfs::tids(pid) } else { Vec::new() };
        let threads = tids.into_iter().filter_map(|tid| Some((tid, procfs::stat(pid, tid)?)));
        let threads: Vec<_> = threads.filter(|(_, stat)| !"ZX".contains(stat.state)).collect();
        let Some(&(tid, _)) = threads.first() else { return tasks.found(pid, threads, &[], writer) };
        tasks.found(pid, threads, &procfs::command_line(pid, tid), writer);
        let needs_mappings = self.options.needs_mappings() && self.route != Route::Polled;
        for mmap in if needs_mappings { procfs::code_mappings(pid, tid) } else { Vec::new() } {
            tasks.map(
                &mmap,
                self.observer.binary(&mmap, SystemTime::now()),
                None,
                &mut stacks.frames,
                writer,
            );
        }
        tasks.strangers.retain(|stranger| *stranger != pid);
    }

    pub fn note_threads_at(&mut self, time_ns: i64) {
        if self.rows.tasks.running().is_empty() {
            return;
        }
        // The stacks of a whole machine's threads would need all its binaries read.
        let with_stacks = self.options.needs_mappings()
            && (self.options.scope != Scope::All || self.options.stacks.has(flags::CSWITCH));
        let cause = match self.programs.as_mut().map(|(programs, _)| programs.list_threads()) {
            Some(Ok(events)) => {
                let mut events = Cursor::new(&events);
                return self.rows.add_thread_states(
                    std::iter::from_fn(|| Event::parse(&mut events)),
                    time_ns,
                    with_stacks,
                );
            }
            Some(Err(problem)) => problem.cause,
            None => "it is not allowed".into(),
        };
        if time_ns == 0 && with_stacks {
            self.rows.writer.diagnose_with(&diagnostics::NO_THREAD_STACKS, None, || cause);
        }
        self.rows.add_thread_states_from_proc(time_ns);
    }

    /// Each thread's own timer starts afresh, so a workload of very short processes can hide from those.
    fn note_unsampled_time(&mut self) {
        const NOTICEABLE_NS: i64 = 50_000_000;
        let writer = &mut self.rows.writer;
        let cpu_ns: i64 = writer.names.processes.iter().filter_map(|process| process.cpu_ns).sum();
        let unsampled_ns = cpu_ns - self.rows.sampled_ns;
        let can_hide = matches!(self.route, Route::Traced { period_ns: Some(_) })
            || self.sources.with_kernel && self.sources.has_timers_of_threads();
        if can_hide && unsampled_ns > NOTICEABLE_NS.max(cpu_ns / 5) {
            writer.diagnose_with(&diagnostics::UNSAMPLED_TIME, None, || {
                format!("{}% of it", unsampled_ns / (cpu_ns / 100))
            });
        }
    }

    /// The kernel's count for a command that has ended tells how much polling missed.
    fn note_unseen_time(&mut self, seen_ns: u64) {
        let all_ns = os::children_cpu_time_ns();
        let unseen_ns = all_ns.saturating_sub(seen_ns);
        if unseen_ns > (all_ns / 100).max(1_000_000) {
            self.rows.writer.diagnose_with(&diagnostics::UNSEEN_TIME, None, || {
                format!("{:.3} s, or {}% of it", unseen_ns as f64 / 1e9, unseen_ns * 100 / all_ns)
            });
        }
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
        let (mut woken, patience) = (Vec::with_capacity(64), Timespec::try_from(self.patience()).ok());
        match epoll::wait(&self.wakers, rustix::buffer::spare_capacity(&mut woken), patience.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ending = self.command.as_mut().map_or(Ok(None), Command::ending)?;
        self.drain();
        if self.rows.writer.manifest.duration_ns >= self.counters.due_ns() {
            let now_ns = self.time_of(Instant::now());
            let processes = if procfs::is_our_own() { self.rows.tasks.running() } else { Vec::new() };
            for reading in self.counters.read(now_ns, &processes) {
                self.rows.add_reading(now_ns, reading);
            }
            self.rows.tasks.place_cpu_times(now_ns, &mut self.rows.writer);
        }
        if let Some(runtimes) = &mut self.runtimes {
            runtimes.advance(&mut self.rows.triggers, &mut self.rows.writer);
        }
        let is_over = matches!(&self.options.scope, Scope::Processes(pids) if !pids.iter().any(|&pid| self.rows.tasks.is_running(pid)));
        Ok(ending.or((is_over && self.options.command.is_empty()).then_some(Ending::Stopped)))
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
        self.note_threads_at(self.rows.writer.manifest.duration_ns.max(1));
    }

    fn finish(&mut self, ending: Ending) {
        if let Some(runtimes) = &mut self.runtimes {
            runtimes.finish(&mut self.rows.triggers, &mut self.rows.writer);
        }
        // At least one more round: the last may have read command lines, which are dated after it.
        let end_ns = self.time_of(Instant::now());
        self.poller.iter_mut().for_each(|poller| poller.due_ns = 0);
        self.drain();
        while self.rows.writer.manifest.duration_ns < end_ns {
            self.drain();
        }
        // A loss is announced only ahead of the next record that fits, and there may have been none.
        let (rows, sources) = (&mut self.rows, &self.sources);
        rows.count_lost(&diagnostics::LOST_SAMPLES, Sources::lost_in_all(&sources.sample_events), end_ns);
        rows.count_lost(&diagnostics::LOST_TASK_RECORDS, Sources::lost_in_all(&sources.task_events), end_ns);
        if let Some((programs, _)) = &mut self.programs {
            rows.count_lost_events(programs.lost(), end_ns);
            if let skipped @ 1.. = programs.skipped() {
                rows.writer.diagnose(&diagnostics::SKIPPED_EVENTS, skipped, None);
            }
        }
        rows.note_loss();
        // Threads that ended under perf events alone made no report, so these would tell only a part.
        if procfs::is_our_own() && (self.programs.is_some() || self.route != Route::Events) {
            rows.tasks.report_for_running_threads(&mut rows.writer);
        }
        rows.tasks.finish(&mut rows.writer);
        let command =
            self.command.as_ref().and_then(Command::pid).and_then(|pid| rows.writer.find_process(pid));
        if let (Ending::Exited { code }, Some(row)) = (ending, command) {
            rows.writer.names.processes[row].exit_code = Some(code.into());
        }
        if let (Some(poller), Ending::Exited { .. }, Kind::Command) = (&self.poller, ending, self.bounds.kind)
        {
            self.note_unseen_time(poller.seen_ns);
        }
        self.note_unsampled_time();
        self.note_threads();
    }

    fn running_command(&mut self) -> Option<u32> {
        let command = self.command.as_mut()?;
        if self.options.ends_command {
            command.kill();
        }
        command.pid().filter(|_| !self.options.ends_command && command.is_running())
    }

    fn logs(&mut self, occasion: Occasion) -> io::Result<Vec<PathBuf>> {
        Ok(self.runtimes.as_mut().map_or_else(Vec::new, |runtimes| runtimes.logs(occasion)))
    }

    fn binaries(&self) -> Vec<tracewell_symbols::HeldBinary> {
        self.observer.binaries.held()
    }

    fn log_totals(&self) -> (u64, u64) {
        (self.runtimes.as_ref().map_or(0, Runtimes::bytes), 0)
    }

    fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(tracewell_base::folder_of(&self.options.output))
            .ok()
            .filter(|disk| disk.f_blocks > 0)?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}

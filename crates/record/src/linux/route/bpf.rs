//! BPF programs, on top of perf events. Their events are merged with perf's records in time order.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use aya::maps::{MapData, RingBuf};
use tracewell_base::Cursor;

use super::perf::{PerfRoute, Round};
use super::{Route, Running};
use crate::Ending;
use crate::linux::bpf::{Event, Programs};
use crate::linux::heap::Preload;
use crate::linux::pace::Pace;
use crate::linux::rows::Rows;
use crate::linux::scope::Bounds;
use crate::linux::{diagnostics, os};

/// Ends a round early, so that a flood of events does not hold up flushes and requests.
const MOST_EVENTS_IN_ROUND: usize = 4096;
/// After a round of this many that left some over, the next does not wait.
const EVENTS_OF_BUSY_ROUND: usize = MOST_EVENTS_IN_ROUND / 16;

pub struct BpfRoute {
    perf: PerfRoute,
    programs: Programs,
    ring: RingBuf<MapData>,
    /// If the command's heap is sampled.
    preload: Option<Preload>,
    /// An event that was taken from the ring, and belongs to the next round.
    early_event: Vec<u8>,
    was_busy: bool,
    pace: Pace,
}

/// Returns false, and does nothing, for an event after `until_ns`.
fn add_event(round: &mut Round<'_>, bytes: &[u8], until_ns: u64, rows: &mut Rows) -> bool {
    match Event::parse(&mut Cursor::new(bytes)) {
        Some(event) if event.time_ns > until_ns => return false,
        Some(event) => {
            round.add_until(event.time_ns, rows);
            rows.add_event(&event);
        }
        None => rows.writer.diagnose(&diagnostics::UNREADABLE_RECORDS, 1, None),
    }
    true
}

impl BpfRoute {
    pub fn new(
        perf: PerfRoute,
        programs: Programs,
        ring: RingBuf<MapData>,
        preload: Option<Preload>,
    ) -> Self {
        Self {
            perf,
            programs,
            ring,
            preload,
            early_event: Vec::new(),
            was_busy: false,
            pace: Pace::default(),
        }
    }
}

impl Route for BpfRoute {
    fn follow(&mut self, bounds: &Bounds, running: &Running, rows: &mut Rows) -> io::Result<()> {
        self.perf.follow(bounds, running, rows)
    }

    fn prepare(&mut self, command: &mut std::process::Command) -> io::Result<()> {
        if let Some(preload) = &self.preload {
            preload.apply(command);
        }
        Ok(())
    }

    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        let mut wakers = self.perf.wakers();
        wakers.push(self.ring.as_fd());
        wakers
    }

    fn patience(&self) -> Option<Duration> {
        (self.was_busy && !self.early_event.is_empty()).then_some(Duration::ZERO)
    }

    fn drain(&mut self, bounds: &Bounds, rows: &mut Rows) -> u64 {
        for cpu in self.perf.follow_new_cpus(bounds, rows) {
            self.perf.sources.sample_each_cpu(Some(cpu), |timer| self.programs.filter_samples(timer));
            if let Err(problem) = self.programs.add_cpu(cpu) {
                rows.writer.diagnose_with(&diagnostics::NEW_CPUS, None, || problem.cause);
            }
        }
        // A full ring is what loses events, and then the round before was a busy one.
        let lost = (self.pace.is_due() || self.was_busy).then(|| self.programs.lost());
        lost.into_iter().for_each(|lost| rows.count_lost_frees(lost));
        let mut until_ns = os::monotonic_ns();
        let mut round = self.perf.begin_round(until_ns, rows);
        if !self.early_event.is_empty() && add_event(&mut round, &self.early_event, until_ns, rows) {
            self.early_event.clear();
        }
        let mut count = 0;
        while self.early_event.is_empty()
            && let Some(bytes) = self.ring.next()
        {
            count += 1;
            if count == MOST_EVENTS_IN_ROUND {
                until_ns = until_ns.min(Cursor::new(&bytes).u64().unwrap_or(0));
            }
            if count == MOST_EVENTS_IN_ROUND || !add_event(&mut round, &bytes, until_ns, rows) {
                self.early_event.extend_from_slice(&bytes);
            }
        }
        round.add_until(until_ns, rows);
        self.was_busy = count >= EVENTS_OF_BUSY_ROUND;
        // No later event may come to tell of a loss. While some wait, they will.
        if let Some(lost) = lost.filter(|_| self.early_event.is_empty()) {
            rows.count_lost_events(lost.events as u32, rows.tasks.trace_time(until_ns));
        }
        until_ns
    }

    fn follow_newcomer(&mut self, pid: u32, rows: &mut Rows) {
        self.perf.follow_newcomer(pid, rows);
    }

    fn list_threads(&mut self) -> Result<Vec<u8>, String> {
        self.programs.list_threads().map_err(|problem| problem.cause)
    }

    fn can_miss_short_threads(&self) -> bool {
        self.perf.can_miss_short_threads()
    }

    fn finish(&mut self, bounds: &Bounds, ending: Ending, rows: &mut Rows) {
        self.perf.finish(bounds, ending, rows);
        let lost = self.programs.lost();
        rows.count_lost_frees(lost);
        rows.count_lost_events(lost.events as u32, rows.writer.manifest.duration_ns);
        if let skipped @ 1.. = self.programs.skipped() {
            rows.writer.diagnose(&diagnostics::SKIPPED_EVENTS, skipped, None);
        }
    }
}

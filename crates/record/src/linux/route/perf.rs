//! Perf events: processes, mappings and timer samples. Tasks inherit the events, so the kernel keeps the scope.
//!
//! A round notes the time, then takes every record up to that time. It needs no margin for records in flight:
//! whatever a record depends on, such as the mapping under a sample, was complete before that record began.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use super::{Route, Running};
use crate::Ending;
use crate::linux::cpus::Arrivals;
use crate::linux::hits::Hits;
use crate::linux::observer::Observer;
use crate::linux::perf::{Body, Ring, Sources, Target};
use crate::linux::rows::Rows;
use crate::linux::scope::{Bounds, Kind};
use crate::linux::{diagnostics, os, procfs};

pub struct PerfRoute {
    pub(super) sources: Sources,
    arrivals: Arrivals,
    observer: Observer,
    /// BPF programs tell the CPU times, the command lines and the exit codes.
    has_programs: bool,
}

/// The perf records of one round, by the time of each ring's oldest.
pub struct Round<'a> {
    route: &'a mut PerfRoute,
    oldest: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Round<'_> {
    pub fn add_until(&mut self, until_ns: u64, rows: &mut Rows) {
        let PerfRoute { sources, observer, .. } = &mut *self.route;
        loop {
            let sample = self.oldest.peek().map(|next| next.0).filter(|&(time_ns, _)| time_ns <= until_ns);
            let change_ns = observer.next_ns().filter(|&time_ns| time_ns <= until_ns);
            if let Some((_, index)) =
                sample.filter(|&(time_ns, _)| change_ns.is_none_or(|change_ns| time_ns <= change_ns))
            {
                self.oldest.pop();
                let ring = &mut sources.sample_rings[index];
                if let Some(record) = ring.peek() {
                    rows.add_record(record.time_ns, record.body, rows.loss_among_samples());
                }
                ring.pop();
                self.oldest.extend(ring.peek().map(|next| Reverse((next.time_ns, index))));
            } else if let Some((time_ns, observation)) = change_ns.and_then(|_| observer.pop()) {
                rows.add_observation(time_ns, observation);
            } else {
                return;
            }
        }
    }
}

/// The target of a scope that is followed by the events of CPUs, and not by those of tasks.
fn whole_cpus(bounds: &Bounds) -> Option<Target<'_>> {
    match &bounds.cgroup {
        Some((_, folder)) => Some(Target::Cgroup(folder.as_fd())),
        None => (bounds.kind == Kind::Machine).then_some(Target::Everything),
    }
}

impl PerfRoute {
    pub fn new(sources: Sources, has_programs: bool) -> Self {
        Self { sources, arrivals: Arrivals::from_now(), observer: Observer::new(has_programs), has_programs }
    }

    /// Follows the scope on the CPUs that have come online, and returns those.
    pub fn follow_new_cpus(&mut self, bounds: &Bounds, rows: &mut Rows) -> Vec<u16> {
        let mut arrived = self.arrivals.take();
        arrived.retain(|&cpu| {
            let is_followed = self.sources.cpus.contains(&cpu)
                && self.sources.follow_interrupts(Some(cpu)).is_ok()
                && whole_cpus(bounds)
                    .is_none_or(|target| self.sources.follow(Some(cpu), target, false).is_ok());
            let kind = if is_followed { &diagnostics::CPU_CAME_ONLINE } else { &diagnostics::NEW_CPUS };
            rows.writer.diagnose(kind, 1, Some(rows.tasks.now_ns));
            is_followed
        });
        rows.has_missed_mappings |= !arrived.is_empty() && whole_cpus(bounds).is_some();
        arrived
    }

    /// Acts at once on the tasks' records up to `until_ns`, and lines them up with the samples.
    pub fn begin_round(&mut self, until_ns: u64, rows: &mut Rows) -> Round<'_> {
        let mut changes = Vec::new();
        for ring in &mut self.sources.task_rings {
            while let Some(record) = ring.peek().filter(|record| record.time_ns <= until_ns) {
                match record.body {
                    Body::Task(change) => changes.push((record.time_ns, change)),
                    body => rows.add_record(record.time_ns, body, &diagnostics::LOST_TASK_RECORDS),
                }
                ring.pop();
            }
        }
        rows.writer.manifest.records += changes.len() as u64;
        self.observer.observe(changes, &mut rows.binaries);

        let rings = self.sources.sample_rings.iter().enumerate();
        let oldest = rings.filter_map(|(index, ring)| Some(Reverse((ring.peek()?.time_ns, index)))).collect();
        Round { route: self, oldest }
    }

    fn look_ahead(&self, rows: &mut Rows) {
        let Some(Hits { calls, decoder, .. }) = rows.hits.as_mut().filter(|hits| hits.decoder.has_calls())
        else {
            return;
        };
        let mut rings: Vec<_> = self.sources.sample_rings.iter().map(Ring::unread).collect();
        calls.look_ahead(&rows.meanings.calls, || {
            let hits = rings.iter_mut().flatten().filter_map(|record| match record.body {
                Body::Sample(hit) => Some((hit.pid, hit.tid, record.time_ns, decoder.decode(&hit)?)),
                _ => None,
            });
            hits.collect()
        });
    }

    /// Follows the threads of the process that had this pid at `alive_ns`, and returns a refusal if there is one.
    fn follow_process(&mut self, pid: u32, alive_ns: u64, rows: &mut Rows) -> Option<io::Error> {
        let before = self.sources.count_events();
        let mut refusal = None;
        for tid in procfs::tids(pid) {
            let before_thread = self.sources.count_events();
            match self.sources.follow(None, Target::Thread(tid), !self.has_programs) {
                // The thread may have ended, and its tid gone to another process, since it was listed.
                Ok(()) if procfs::stat(pid, tid).is_none() => self.sources.close_events_since(before_thread),
                Err(cause) if cause.raw_os_error() != Some(libc::ESRCH) => {
                    rows.writer
                        .diagnose_with(&diagnostics::NOT_FOLLOWED, None, || format!("pid {pid}: {cause}"));
                    refusal = Some(cause);
                }
                _ => {}
            }
        }
        if !procfs::was_born_by(pid, alive_ns) {
            self.sources.close_events_since(before);
        }
        refusal
    }
}

impl Route for PerfRoute {
    fn follow(&mut self, bounds: &Bounds, running: &Running, rows: &mut Rows) -> io::Result<()> {
        self.sources.follow_interrupts(None)?;
        match (whole_cpus(bounds), bounds.kind) {
            (Some(target), _) => self.sources.follow(None, target, false)?,
            (_, Kind::Command | Kind::Namespace) => {
                self.sources.follow(None, Target::Children, !self.has_programs)?
            }
            _ => {}
        }
        if !matches!(bounds.kind, Kind::Processes | Kind::Namespace) {
            return Ok(());
        }
        let follow = |&pid: &u32| self.follow_process(pid, running.listed_ns, rows);
        let refusals: Vec<_> = running.pids.iter().filter_map(follow).collect();
        match refusals.into_iter().next() {
            Some(cause) if self.sources.task_events.is_empty() => Err(cause),
            _ => Ok(()),
        }
    }

    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        self.sources.rings().map(AsFd::as_fd).collect()
    }

    fn patience(&self) -> Option<Duration> {
        self.observer.wants_command_lines().then_some(Duration::from_millis(1))
    }

    fn drain(&mut self, bounds: &Bounds, rows: &mut Rows) -> u64 {
        self.follow_new_cpus(bounds, rows);
        let until_ns = os::monotonic_ns();
        self.look_ahead(rows);
        self.begin_round(until_ns, rows).add_until(until_ns, rows);
        until_ns
    }

    fn follow_newcomer(&mut self, pid: u32, rows: &mut Rows) {
        self.follow_process(pid, os::monotonic_ns(), rows);
    }

    fn reports_usage(&self) -> bool {
        self.has_programs
    }

    fn can_miss_short_threads(&self) -> bool {
        self.sources.with_kernel && self.sources.has_timers_of_threads()
    }

    fn finish(&mut self, _: &Bounds, _: Ending, rows: &mut Rows) {
        // A loss is announced only ahead of the next record that fits, and there may have been none.
        let end_ns = rows.writer.manifest.duration_ns;
        rows.count_lost(rows.loss_among_samples(), Sources::lost_in_all(&self.sources.sample_events), end_ns);
        rows.count_lost(
            &diagnostics::LOST_TASK_RECORDS,
            Sources::lost_in_all(&self.sources.task_events),
            end_ns,
        );
    }
}

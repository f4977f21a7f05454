//! When threads run and wait, without BPF: from perf's records of switches, or by polling /proc.
//!
//! Neither says where a thread waits, so blocked threads are looked at once a round. A wait that ends before its look
//! takes the stack of the latest short wait that was seen. A look is more likely to find the longer of those, so in sum
//! each place gets its share.

mod looks;
mod polls;

use tracewell_model::{Departure, ThreadId};

use super::Rows;
use crate::linux::changes::TaskChange;
use crate::linux::diagnostics;
use crate::linux::perf::Switch;
use crate::linux::watch::{Evidence, ROUND, Wait};

/// A wait that lasts this long is all but sure to be seen.
const SHORT_WAIT_NS: i64 = 2 * ROUND.as_nanos() as i64;
const STAND_IN_LIFE_NS: i64 = 1_000_000_000;
const MOST_LOOKS_IN_ROUND: usize = 128;

impl Rows {
    /// Returns what is known so far of the wait.
    pub(super) fn begin_wait(&mut self, pid: u32, tid: u32, since_ns: i64) -> Option<Departure> {
        let lacks_frames = self.tasks.get(pid).is_some_and(|process| process.needs_standstill());
        let watch = self.watch.as_mut()?;
        let thread = watch.thread(pid, tid);
        thread.stopped.take_if(|(until_ns, _)| *until_ns < since_ns);
        let told = thread.announced.take();
        let told = thread.stopped.map(|(_, departure)| departure).or(told);
        let wants_look = thread.stopped.is_none() && (told.is_none() || lacks_frames);
        thread.wait = Some(Wait { since_ns, told, seen: None });
        if wants_look {
            watch.unseen.insert(tid);
        }
        told
    }

    /// Settles what the wait was, before the scheduler writes it.
    fn end_wait(&mut self, tid: u32, row: ThreadId, time_ns: i64) -> Option<()> {
        let watch = self.watch.as_mut()?;
        let was_unseen = watch.unseen.remove(&tid);
        watch.held_up.remove(&tid);
        let thread = watch.threads.get_mut(&tid)?;
        let Wait { since_ns, told, seen } = thread.wait.take()?;
        let is_short = time_ns - since_ns < SHORT_WAIT_NS;
        // Polls know the end of a short wait only to within a round.
        let slack_ns =
            if is_short && watch.evidence == Evidence::Polls { ROUND.as_nanos() as i64 } else { 0 };
        match seen {
            Some((seen_ns, found)) if seen_ns <= time_ns + slack_ns => {
                if is_short && thread.stopped.is_none() {
                    thread.stand_in = Some((time_ns, Departure { awaited: Default::default(), ..found }));
                }
            }
            None if !was_unseen => {}
            // Any look was at a later wait.
            _ => {
                let may_stand_in =
                    |then_ns: i64| is_short && told.is_none() && time_ns - then_ns < STAND_IN_LIFE_NS;
                let stand_in = thread.stand_in.filter(|&(then_ns, _)| may_stand_in(then_ns));
                if stand_in.is_some() {
                    self.writer.diagnose(&diagnostics::SHORT_WAITS_SAMPLED, 1, None);
                }
                self.scheduler.block(
                    since_ns,
                    row,
                    told.or(stand_in.map(|(_, found)| found)).unwrap_or_default(),
                );
            }
        }
        Some(())
    }

    pub(super) fn add_switch_record(&mut self, time_ns: i64, switch: &Switch) -> Option<()> {
        let Switch { pid, tid, cpu, is_leaving, is_preempted } = *switch;
        // A thread in its last moments has left the table.
        let row = self.tasks.get(pid)?.threads.get(&tid)?.row;
        if !is_leaving {
            self.end_wait(tid, row, time_ns);
            self.scheduler.switch_in(&mut self.writer, time_ns, cpu, row, None);
            return Some(());
        }
        let departure = if is_preempted {
            self.preemption(pid, tid)?
        } else {
            self.begin_wait(pid, tid, time_ns).unwrap_or_default()
        };
        self.scheduler.switch_out(&mut self.writer, time_ns, cpu, row, departure);
        Some(())
    }

    /// Where no tracepoint tells, a thread is taken to be preempted where it was last sampled.
    fn preemption(&mut self, pid: u32, tid: u32) -> Option<Departure> {
        let watch = self.watch.as_mut()?;
        let with_stack = watch.with_stacks;
        let thread = watch.thread(pid, tid);
        let stack = thread.announced.take().map_or(thread.sampled.filter(|_| with_stack), |told| told.stack);
        Some(Departure {
            preempted: true,
            reason: Some(self.writer.name("preempted")),
            stack,
            ..Departure::default()
        })
    }

    /// No switch tells of a thread's end.
    pub(super) fn end_watched(&mut self, pid: u32, only_tid: Option<u32>) {
        let Some(process) = self.tasks.get(pid).filter(|_| self.watch.is_some()) else { return };
        let ended: Vec<_> = match only_tid {
            Some(tid) => process.threads.get(&tid).map(|thread| (tid, thread.row)).into_iter().collect(),
            None => process.threads.iter().map(|(&tid, thread)| (tid, thread.row)).collect(),
        };
        for (tid, row) in ended {
            self.end_wait(tid, row, self.tasks.now_ns);
            self.scheduler.end_thread(&mut self.writer, self.tasks.now_ns, row);
            self.watch.iter_mut().for_each(|watch| _ = watch.threads.remove(&tid));
        }
    }

    /// Applies a change, with what it says of a thread's running.
    pub(super) fn change_task(&mut self, change: TaskChange) {
        let is_polled = self.watch.as_ref().is_some_and(|watch| watch.evidence == Evidence::Polls);
        let mut started = None;
        match change {
            TaskChange::Exit { pid, tid } => self.end_watched(pid, Some(tid)),
            TaskChange::Exec { pid, .. } => {
                self.end_watched(pid, None);
                started = Some((pid, pid));
            }
            TaskChange::Fork { pid, tid, .. } if is_polled => started = Some((pid, tid)),
            _ => {}
        }
        self.hits.iter_mut().for_each(|hits| hits.calls.note_change(&change));
        self.tasks.change(change, &mut self.writer);
        if let Some(((pid, tid), watch)) = started.zip(self.watch.as_mut())
            && let Some(row) = self.writer.find_thread(tid)
        {
            watch.thread(pid, tid);
            self.scheduler.run(&mut self.writer, self.tasks.now_ns, row);
        }
    }

    /// After records were lost, nothing is known of any thread.
    pub(super) fn lose_watched(&mut self) {
        if let Some(watch) = &mut self.watch {
            (watch.threads, watch.unseen, watch.held_up) = Default::default();
            self.forget_threads();
        }
    }

    /// All that happened up to the last round's end must have been added.
    pub fn watch_threads(&mut self) -> Option<()> {
        let held_up = self.watch.as_ref()?.held_up.iter().take(MOST_LOOKS_IN_ROUND);
        let held_up: Vec<_> = held_up.map(|(&tid, &call)| (tid, call)).collect();
        held_up.into_iter().for_each(|(tid, call)| _ = self.check_holder(tid, call));
        let unseen: Vec<u32> =
            self.watch.as_ref()?.unseen.iter().copied().take(MOST_LOOKS_IN_ROUND).collect();
        unseen.into_iter().for_each(|tid| _ = self.look_at(tid));
        Some(())
    }
}

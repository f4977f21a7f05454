//! Adds up what the ends of chains cost.

use rayon::prelude::*;
use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::Gc;
use tracewell_model::{ProcessId, ThreadId};
use tracewell_query::{Cancellation, check_cancelled};

use super::demand::{Activity, End, IsChosen, SHARES, Via, each_demand};
use super::rests::Rests;
use super::ticks::{Heights, Ticks};
use crate::schedule::{Lock, LockId, Samples, Schedule, Stretch, turns_in};
use crate::{Analysis, Result};

#[derive(Clone, Copy)]
pub(crate) struct Charge {
    pub via: Via,
    pub thread: ThreadId,
    pub activity: Activity,
    /// Its part of the user's time.
    pub cost_ns: f64,
    pub longest_ns: i64,
}

/// The few that were waited for, in all, during half of the time or more.
pub(crate) fn crowded_locks(schedule: &Schedule, span: Stretch) -> Vec<(LockId, &Lock)> {
    const MOST: usize = 4;
    let mut locks: Vec<(LockId, &Lock)> =
        schedule.locks().filter(|(_, lock)| lock.waited_ns >= span.length_ns() / 2).collect();
    locks.sort_by_key(|(_, lock)| std::cmp::Reverse(lock.waited_ns));
    locks.truncate(MOST);
    locks
}

fn collections(analysis: &Analysis) -> Result<FastMap<ProcessId, Vec<Stretch>>> {
    let mut all: FastMap<ProcessId, Vec<Stretch>> = FastMap::default();
    analysis.trace.for_each(|row: Gc| {
        let pause = Stretch { from_ns: row.time_ns, to_ns: row.time_ns.saturating_add(row.pause_ns) };
        row.process.into_iter().for_each(|process| all.entry(process).or_default().push(pause));
    })?;
    Ok(all)
}

#[derive(Clone)]
pub(super) struct Clerk<'a> {
    analysis: &'a Analysis,
    samples: &'a Samples,
    /// Each process's pauses for garbage collection, in order. They have a finding of their own.
    collections: FastMap<ProcessId, Vec<Stretch>>,
    /// The locks that threads waited for during much of the time, with all their holders.
    crowded: Vec<(LockId, &'a Lock, FastSet<ThreadId>)>,
    sums: FastMap<(Via, ThreadId, Activity), (f64, i64)>,
    starvation: Ticks,
}

impl<'a> Clerk<'a> {
    pub fn new(
        analysis: &'a Analysis,
        schedule: &'a Schedule,
        samples: &'a Samples,
        span: Stretch,
    ) -> Result<Self> {
        let with_holders = |(id, lock): (LockId, &'a Lock)| {
            (id, lock, lock.queues.iter().flatten().filter_map(|turn| turn.holder).collect())
        };
        Ok(Self {
            analysis,
            samples,
            collections: collections(analysis)?,
            crowded: crowded_locks(schedule, span).into_iter().map(with_holders).collect(),
            sums: FastMap::default(),
            starvation: Ticks::new(span.from_ns, span.to_ns),
        })
    }

    /// The charges, and when they were for waiting for a CPU.
    pub fn close(self) -> (Vec<Charge>, Heights) {
        let charges = self.sums.into_iter().map(|((via, thread, activity), (cost_ns, longest_ns))| Charge {
            via,
            thread,
            activity,
            cost_ns,
            longest_ns,
        });
        let mut charges: Vec<Charge> = charges.collect();
        charges.sort_unstable_by_key(|charge| (charge.via, charge.thread, charge.activity));
        (charges, self.starvation.heights(|height| height))
    }

    fn is_collecting(&self, thread: ThreadId, time_ns: i64) -> bool {
        let process = self.analysis.trace.names.threads[thread].process;
        process.and_then(|process| self.collections.get(&process)).is_some_and(|pauses| {
            pauses
                .get(pauses.partition_point(|pause| pause.to_ns <= time_ns))
                .is_some_and(|pause| pause.from_ns <= time_ns)
        })
    }

    /// What a thread does while others queue for its lock is that lock's, also where the path leads only through the holder.
    pub fn via_at(&self, end: &End, time_ns: i64) -> Via {
        let now = Stretch { from_ns: time_ns, to_ns: time_ns.saturating_add(1) };
        let holds = |lock: &Lock| {
            lock.queues
                .iter()
                .any(|queue| turns_in(queue, now).iter().any(|turn| turn.holder == Some(end.thread)))
        };
        let mut candidates = self.crowded.iter().filter(|_| !matches!(end.via, Via::Lock { .. }));
        match candidates.find(|(_, lock, holders)| holders.contains(&end.thread) && holds(lock)) {
            Some(&(lock, ..)) => Via::Lock { lock, holder_wait: None },
            None => end.via,
        }
    }

    fn add(&mut self, end: &End, time_ns: i64, activity: Activity, cost_ns: f64) {
        let (total_ns, longest_ns) =
            self.sums.entry((self.via_at(end, time_ns), end.thread, activity)).or_default();
        *total_ns += cost_ns;
        *longest_ns = end.time.length_ns().max(*longest_ns);
    }

    /// `cost_ns` is that of its whole stretch, and `height` says what a moment of it costs.
    pub fn charge(&mut self, end: &End, mut cost_ns: f64, height: impl Fn(i64) -> f64) {
        let is_for_lock = matches!(end.via, Via::Lock { .. });
        match end.activity {
            Activity::Running(_) | Activity::NotRecorded => {
                for taken in self.samples.of(end.thread, end.time) {
                    let sampled_ns = f64::from(taken.weight_ns) * height(taken.time_ns);
                    cost_ns -= sampled_ns;
                    if !self.is_collecting(end.thread, taken.time_ns) {
                        self.add(end, taken.time_ns, Activity::Running(taken.stack), sampled_ns);
                    }
                }
                // What the samples leave over, which may be less than nothing, counts only towards a lock's total.
                if !is_for_lock {
                    return;
                }
            }
            _ if self.is_collecting(end.thread, end.time.middle_ns()) => return,
            Activity::Ready(_) if !is_for_lock => self.starvation.add(
                end.time.from_ns,
                end.time.to_ns,
                cost_ns / end.time.length_ns().max(1) as f64,
            ),
            _ => {}
        }
        self.add(end, end.time.middle_ns(), end.activity, cost_ns);
    }

    fn absorb(&mut self, other: Self) {
        for (key, (cost_ns, longest_ns)) in other.sums {
            let own = self.sums.entry(key).or_default();
            *own = (own.0 + cost_ns, own.1.max(longest_ns));
        }
        self.starvation.absorb(&other.starvation);
    }

    fn add_load(&self, load: &mut Ticks, rests: &Rests, end: &End, weight: f64) {
        if end.activity == Activity::NotRecorded && !matches!(end.via, Via::Lock { .. }) {
            for taken in self.samples.of(end.thread, end.time) {
                if let (place_ns, true) = rests.place(taken.time_ns) {
                    load.add(place_ns, place_ns.saturating_add(taken.weight_ns.into()), weight);
                }
            }
        } else {
            let time = rests.of(end.time);
            load.add(time.from_ns, time.to_ns, weight);
        }
    }

    /// `prices` says, along the rests, what one thread's wish costs.
    fn charge_in_rests(&mut self, prices: &Heights, rests: &Rests, end: &End, weight: f64) {
        let time = rests.of(end.time);
        let height = |time_ns| match rests.place(time_ns) {
            (place_ns, true) => weight * prices.at(place_ns),
            (_, false) => 0.0,
        };
        if time.length_ns() > 0 {
            self.charge(end, weight * prices.area(time.from_ns, time.to_ns), height);
        }
    }

    /// Returns how many had work to do, along the rests.
    pub fn divide_rests(
        &mut self,
        schedule: &Schedule,
        span: Stretch,
        rests: &Rests,
        is_chosen: IsChosen<'_>,
    ) -> Result<Ticks> {
        /// Less of the time than this part could change no finding.
        const NEGLIGIBLE_PART: i64 = 200;
        let mut load = Ticks::new(0, rests.total_ns);
        if rests.total_ns <= span.length_ns() / NEGLIGIBLE_PART {
            return Ok(load);
        }
        let cancellation = Cancellation::current();
        let mut loads = vec![load.clone(); SHARES];
        loads.par_iter_mut().enumerate().for_each(|(share, own)| {
            each_demand(schedule, (span, share), is_chosen, &cancellation, |end, weight| {
                self.add_load(own, rests, end, weight)
            });
        });
        loads.iter().for_each(|own| load.absorb(own));

        let prices = load.heights(|load| 1.0 / load.max(1.0));
        let blank = Self {
            sums: FastMap::default(),
            starvation: Ticks::new(span.from_ns, span.to_ns),
            ..self.clone()
        };
        let mut clerks = vec![blank; SHARES];
        clerks.par_iter_mut().enumerate().for_each(|(share, own)| {
            each_demand(schedule, (span, share), is_chosen, &cancellation, |end, weight| {
                own.charge_in_rests(&prices, rests, end, weight)
            });
        });
        check_cancelled()?;
        clerks.into_iter().for_each(|own| self.absorb(own));
        Ok(load)
    }
}

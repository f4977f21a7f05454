//! Charges each moment of the time that the user waited to what was going on then. That is what a fix would save.
//!
//! While the recorded command makes progress, a moment goes to the end of its critical path. While it only rests, and
//! where there is no command, the moment is divided among all that had work to do, by how many threads each held up.

mod demand;
mod ticks;

use tracewell_base::FastMap;
use tracewell_model::tables::Gc;
use tracewell_model::{ProcessId, ThreadId};

pub(super) use demand::{Activity, Via};
use demand::{End, Reach, end_of, follow};
use ticks::{Heights, Ticks};

use crate::schedule::{Lock, LockId, MannerId, Need, Samples, Schedule, State, Stretch, turns_in};
use crate::{Analysis, Result};

#[derive(Clone, Copy)]
pub(super) struct Charge {
    pub via: Via,
    pub thread: ThreadId,
    pub activity: Activity,
    /// Its part of the user's time.
    pub cost_ns: f64,
    pub longest_ns: i64,
}

pub(super) struct Ledger {
    pub charges: Vec<Charge>,
    /// Where the command slept while nothing else had work, and for how long.
    pub sleeps: Vec<(ThreadId, MannerId, f64)>,
    /// When the time went to waiting for a CPU.
    pub starvation: Heights,
}

/// The stretches in which the command rested, laid end to end.
#[derive(Default)]
struct Rests {
    stretches: Vec<Stretch>,
    /// How long the ones before each lasted.
    before_ns: Vec<i64>,
    total_ns: i64,
}

impl Rests {
    fn new(mut stretches: Vec<Stretch>) -> Self {
        stretches.sort_unstable_by_key(|stretch| stretch.from_ns);
        let mut rests = Self::default();
        for stretch in stretches.into_iter().filter(|stretch| stretch.length_ns() > 0) {
            rests.stretches.push(stretch);
            rests.before_ns.push(rests.total_ns);
            rests.total_ns += stretch.length_ns();
        }
        rests
    }

    /// How much rest lies before a time, and whether the time is within one.
    fn place(&self, time_ns: i64) -> (i64, bool) {
        let position = self.stretches.partition_point(|stretch| stretch.to_ns <= time_ns);
        match self.stretches.get(position) {
            Some(stretch) => {
                (self.before_ns[position] + (time_ns - stretch.from_ns).max(0), stretch.from_ns <= time_ns)
            }
            None => (self.total_ns, false),
        }
    }

    fn of(&self, time: Stretch) -> Stretch {
        Stretch { from_ns: self.place(time.from_ns).0, to_ns: self.place(time.to_ns).0 }
    }
}

struct Clerk<'a> {
    analysis: &'a Analysis,
    samples: &'a Samples,
    /// Each process's pauses for garbage collection, in order. They have a finding of their own.
    collections: FastMap<ProcessId, Vec<Stretch>>,
    /// The locks that threads waited for during much of the time.
    crowded: Vec<(LockId, &'a Lock)>,
    sums: FastMap<(Via, ThreadId, Activity), (f64, i64)>,
    starvation: Ticks,
}

impl Clerk<'_> {
    fn is_collecting(&self, thread: ThreadId, time_ns: i64) -> bool {
        let process = self.analysis.trace.names.threads[thread].process;
        process.and_then(|process| self.collections.get(&process)).is_some_and(|pauses| {
            pauses
                .get(pauses.partition_point(|pause| pause.to_ns <= time_ns))
                .is_some_and(|pause| pause.from_ns <= time_ns)
        })
    }

    /// What a thread does while others queue for its lock is that lock's, also where the path leads only through the holder.
    fn via_at(&self, end: &End, time_ns: i64) -> Via {
        let now = Stretch { from_ns: time_ns, to_ns: time_ns.saturating_add(1) };
        let holds = |lock: &Lock| {
            lock.queues
                .iter()
                .any(|queue| turns_in(queue, now).iter().any(|turn| turn.holder == Some(end.thread)))
        };
        match self.crowded.iter().find(|(_, lock)| !matches!(end.via, Via::Lock { .. }) && holds(lock)) {
            Some(&(lock, _)) => Via::Lock { lock, holder_wait: None },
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
    fn charge(&mut self, end: &End, mut cost_ns: f64, height: impl Fn(i64) -> f64) {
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
}

/// Calls `visit` with all that had work to do, and with how many threads wanted each done.
fn each_demand(
    schedule: &Schedule,
    span: Stretch,
    is_chosen: &dyn Fn(ThreadId) -> bool,
    mut visit: impl FnMut(&End, f64),
) {
    let mut unless_at_rest = |end: End, weight| {
        if !end.is_rest {
            visit(&end, weight);
        }
    };
    let recorded = |thread: &ThreadId| !schedule.tracks[*thread].is_outside;
    for (thread, track) in schedule.tracks.entries().filter(|&(thread, _)| is_chosen(thread)) {
        for part in schedule.parts(thread, track.life.within(span)) {
            match part.state {
                State::Blocked(pause) if matches!(schedule.need(pause), Need::Lock(_)) => {}
                State::Blocked(pause) if schedule.need(pause) == Need::Reply => {
                    match schedule.blame(thread, pause, part.time.from_ns).0.filter(recorded) {
                        Some(other) => {
                            let via = Via::Reply { asker: thread, manner: pause.manner };
                            follow(schedule, other, part.time, (via, Reach::UpToHoldUps), |end| {
                                unless_at_rest(end, 1.0)
                            });
                        }
                        None => unless_at_rest(end_of(schedule, Via::Nothing, &part), 1.0),
                    }
                }
                _ => unless_at_rest(end_of(schedule, Via::Nothing, &part), 1.0),
            }
        }
    }
    for (id, lock) in
        schedule.locks().filter(|(_, lock)| lock.waiters.iter().any(|&thread| is_chosen(thread)))
    {
        let via = Via::Lock { lock: id, holder_wait: None };
        let busy_ns: f64 = lock.queues.iter().flatten().map(|turn| turn.time.length_ns() as f64).sum();
        let waiters = lock.waited_ns as f64 / busy_ns.max(1.0);
        for turn in lock.queues.iter().flat_map(|queue| turns_in(queue, span)) {
            let time = turn.time.within(span);
            match (turn.holder.filter(recorded), lock.waiters.iter().min()) {
                (Some(holder), _) => follow(schedule, holder, time, (via, Reach::UpToHoldUps), |end| {
                    unless_at_rest(end, waiters)
                }),
                (None, Some(&thread)) => unless_at_rest(
                    End { via, thread, time, activity: Activity::Unheld, is_rest: false },
                    waiters,
                ),
                (None, None) => {}
            }
        }
    }
}

/// The few that were waited for, in all, during half of the time or more.
pub(super) fn crowded_locks(schedule: &Schedule, span: Stretch) -> Vec<(LockId, &Lock)> {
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

impl Ledger {
    /// With `is_chosen`, only some processes are asked about, and the command has no say.
    pub fn new(
        analysis: &Analysis,
        span: Stretch,
        is_chosen: Option<&dyn Fn(ThreadId) -> bool>,
    ) -> Result<Self> {
        let (schedule, samples) = (&*analysis.schedule()?, &*analysis.samples()?);
        let mut clerk = Clerk {
            analysis,
            samples,
            collections: collections(analysis)?,
            crowded: crowded_locks(schedule, span),
            sums: FastMap::default(),
            starvation: Ticks::new(span.from_ns, span.to_ns),
        };
        let mut rests = Vec::new();
        let mut sleeps = Vec::new();
        let mut covered = Stretch { from_ns: span.to_ns, to_ns: span.to_ns };
        if let Some(command) = schedule.command_thread(&analysis.trace).filter(|_| is_chosen.is_none()) {
            covered.to_ns = schedule.tracks[command].life.to_ns.clamp(span.from_ns, span.to_ns);
            schedule.critical_path(command, |thread, time| {
                covered.from_ns = time.from_ns.clamp(span.from_ns, covered.to_ns);
                follow(schedule, thread, time.within(span), (Via::Nothing, Reach::Whole), |end| {
                    match end.activity {
                        Activity::Blocked(manner)
                            if end.is_rest
                                && (schedule.manner(manner).need == Need::Work
                                    || clerk.via_at(&end, end.time.middle_ns()) == end.via) =>
                        {
                            rests.push(end.time);
                            sleeps.extend(
                                (schedule.manner(manner).need == Need::Sleep)
                                    .then_some((end.thread, manner, end.time)),
                            );
                        }
                        _ => clerk.charge(&end, end.time.length_ns() as f64, |_| 1.0),
                    }
                });
            });
        }
        rests
            .extend([Stretch { to_ns: covered.from_ns, ..span }, Stretch { from_ns: covered.to_ns, ..span }]);
        let rests = Rests::new(rests);
        let load = clerk.divide_rests(schedule, span, &rests, is_chosen.unwrap_or(&|_| true));

        let idleness = load.heights(|load| 1.0 - load.min(1.0));
        let mut slept: FastMap<(ThreadId, MannerId), f64> = FastMap::default();
        for (thread, manner, time) in sleeps {
            let time = rests.of(time);
            *slept.entry((thread, manner)).or_default() += idleness.area(time.from_ns, time.to_ns);
        }
        let charges = clerk.sums.into_iter().map(|((via, thread, activity), (cost_ns, longest_ns))| Charge {
            via,
            thread,
            activity,
            cost_ns,
            longest_ns,
        });
        let mut charges: Vec<Charge> = charges.collect();
        charges.sort_unstable_by_key(|charge| (charge.via, charge.thread, charge.activity));
        let mut sleeps: Vec<_> =
            slept.into_iter().map(|((thread, manner), ns)| (thread, manner, ns)).collect();
        sleeps.sort_unstable_by_key(|&(thread, manner, _)| (thread, manner));
        Ok(Self { charges, sleeps, starvation: clerk.starvation.heights(|height| height) })
    }
}

impl Clerk<'_> {
    /// Returns how many had work to do, along the rests.
    fn divide_rests(
        &mut self,
        schedule: &Schedule,
        span: Stretch,
        rests: &Rests,
        is_chosen: &dyn Fn(ThreadId) -> bool,
    ) -> Ticks {
        /// Less of the time than this part could change no finding.
        const NEGLIGIBLE_PART: i64 = 200;
        let mut load = Ticks::new(0, rests.total_ns);
        if rests.total_ns <= span.length_ns() / NEGLIGIBLE_PART {
            return load;
        }
        each_demand(schedule, span, is_chosen, |end, weight| {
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
        });
        let shares = load.heights(|load| 1.0 / load.max(1.0));
        each_demand(schedule, span, is_chosen, |end, weight| {
            let time = rests.of(end.time);
            let height = |time_ns| match rests.place(time_ns) {
                (place_ns, true) => weight * shares.at(place_ns),
                (_, false) => 0.0,
            };
            if time.length_ns() > 0 {
                self.charge(end, weight * shares.area(time.from_ns, time.to_ns), height);
            }
        });
        load
    }
}

//! Follows a wait down to what it comes to, and tells that from a time in which nothing was wanted.

use tracewell_model::{StackId, ThreadId};
use tracewell_query::Cancellation;

use crate::schedule::{LockId, MannerId, Need, Part, Pause, Schedule, State, Stretch, turns_in};

/// A thread that is woken runs within this if a CPU is free.
const HAND_OVER_NS: i64 = 200_000;

/// Through what somebody was waiting.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Via {
    Nothing,
    /// With the holder's own wait, if that was for yet another thread.
    Lock {
        lock: LockId,
        holder_wait: Option<(ThreadId, MannerId)>,
    },
    Reply {
        asker: ThreadId,
        manner: MannerId,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Activity {
    /// With no stack, the running time that no sample stands for.
    Running(Option<StackId>),
    /// The short time from a wake-up until the thread runs.
    HandOver(MannerId),
    Ready(MannerId),
    Blocked(MannerId),
    /// It waited for a lock whose holder is not known.
    Unheld,
    NotRecorded,
}

/// The end of a chain.
pub(super) struct End {
    pub via: Via,
    pub thread: ThreadId,
    pub time: Stretch,
    pub activity: Activity,
    /// Nothing was wanted: the thread slept by itself, or had nothing to do.
    pub is_rest: bool,
}

/// Whether waits for locks and replies are followed. Where every such wait is counted by itself, they are not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Whole,
    UpToHoldUps,
}

/// Threads that take turns at waiting for work queue for a lock that the idle one holds.
fn is_idle_turn(schedule: &Schedule, via: Via, holder: ThreadId) -> bool {
    let Via::Lock { lock, holder_wait: None } = via else { return false };
    let lock = schedule.lock(lock);
    !lock.keeps_clients_waiting && lock.waiters.len() > 1 && lock.waiters.contains(&holder)
}

/// How the thread that is blamed for a blocked part is waited for; `None` if the chain ends here.
fn via_below(schedule: &Schedule, via: Via, part: &Part<'_>, pause: &Pause) -> Option<Via> {
    part.blamed.filter(|&blamed| !part.closes_circle && !schedule.tracks[blamed].is_outside)?;
    match (schedule.need(pause), via) {
        (Need::Lock(lock), _) => Some(Via::Lock { lock, holder_wait: None }),
        (Need::Work, Via::Nothing) => None,
        (Need::Work, _) if is_idle_turn(schedule, via, part.thread) => None,
        // A server that answers only once another client has called is being polled for work.
        (Need::Work, Via::Reply { .. }) if schedule.manner(pause.manner).is_for_arrival => None,
        (_, Via::Lock { lock, holder_wait }) => {
            Some(Via::Lock { lock, holder_wait: holder_wait.or(Some((part.thread, pause.manner))) })
        }
        (Need::Reply, Via::Nothing) => Some(Via::Reply { asker: part.thread, manner: pause.manner }),
        _ => Some(via),
    }
}

/// A part as the end of a chain.
pub(super) fn end_of(schedule: &Schedule, via: Via, part: &Part<'_>) -> End {
    let end = |via, activity, is_rest| End { via, thread: part.thread, time: part.time, activity, is_rest };
    match part.state {
        State::Running => end(via, Activity::Running(None), false),
        State::Ready(pause) if pause.to_ns - pause.woken_ns < HAND_OVER_NS => {
            end(via, Activity::HandOver(pause.manner), false)
        }
        State::Ready(pause) => end(via, Activity::Ready(pause.manner), false),
        State::Blocked(pause) => {
            let (manner, blocked) = (schedule.manner(pause.manner), Activity::Blocked(pause.manner));
            match manner.need {
                Need::Lock(lock) => end(Via::Lock { lock, holder_wait: None }, Activity::Unheld, false),
                Need::Work if is_idle_turn(schedule, via, part.thread) => end(via, blocked, true),
                Need::Work | Need::End | Need::Sleep => {
                    end(via, blocked, via == Via::Nothing && !manner.is_mid_request)
                }
                _ => end(via, blocked, false),
            }
        }
        State::NotRecorded | State::NotStarted | State::Ended => end(via, Activity::NotRecorded, false),
    }
}

/// Calls `visit` with the ends of the chains from a thread's time.
pub(super) fn follow(
    schedule: &Schedule,
    thread: ThreadId,
    time: Stretch,
    (via, reach): (Via, Reach),
    mut visit: impl FnMut(End),
) {
    schedule.descend(thread, time, via, |via, part| {
        let below = match part.state {
            State::Blocked(pause)
                if reach == Reach::UpToHoldUps
                    && matches!(schedule.need(pause), Need::Lock(_) | Need::Reply)
                    && part.blamed.is_some_and(|blamed| !schedule.tracks[blamed].is_outside) =>
            {
                return None;
            }
            State::Blocked(pause) => via_below(schedule, via, part, pause),
            State::NotStarted => part.blamed.filter(|_| !part.closes_circle).map(|_| via),
            _ => None,
        };
        if below.is_none() {
            visit(end_of(schedule, via, part));
        }
        below
    });
}

/// The demands are taken in this many shares at once, on any machine, so that sums come out the same.
pub(super) const SHARES: usize = 4;

pub(super) type IsChosen<'a> = &'a (dyn Fn(ThreadId) -> bool + Sync);

/// Calls `visit` with one share of all that had work to do, and with how many threads wanted each done.
pub(super) fn each_demand(
    schedule: &Schedule,
    (span, share): (Stretch, usize),
    is_chosen: IsChosen<'_>,
    cancellation: &Cancellation,
    mut visit: impl FnMut(&End, f64),
) {
    let mut unless_at_rest = |end: End, weight| {
        if !end.is_rest {
            visit(&end, weight);
        }
    };
    let recorded = |thread: &ThreadId| !schedule.tracks[*thread].is_outside;
    let own = schedule.tracks.entries().skip(share).step_by(SHARES);
    for (thread, track) in own.filter(|&(thread, _)| is_chosen(thread)) {
        for part in schedule.parts(thread, track.life.within(span)).take_while(|_| !cancellation.is_asked()) {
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
        let first_waiter = lock.waiters.iter().min();
        let queues = lock.queues.iter().map(|queue| turns_in(queue, span));
        for turn in
            queues.flat_map(|turns| &turns[turns.len() * share / SHARES..turns.len() * (share + 1) / SHARES])
        {
            let time = turn.time.within(span);
            match (turn.holder.filter(recorded), first_waiter) {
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

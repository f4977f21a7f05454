//! A lock that threads queue for, and what its holders did meanwhile.

use tracewell_base::FastMap;
use tracewell_model::{StackId, ThreadId};

use super::causes::{Cause, Causes, Sorted, Sorter, cost_of};
use super::finding::{Cost, Finding, FollowUp, Severity};
use super::ledger::{Activity, Ledger, Via, crowded_locks};
use super::scope::Scope;
use super::stuck::Stuck;
use super::tally::Tally;
use crate::schedule::{Ending, LockId, Need, Stretch};
use crate::{Result, human};

/// The waits for one lock in the selected time.
#[derive(Default)]
struct Queue {
    by_thread: Tally<ThreadId>,
    by_stack: Tally<Option<StackId>>,
    by_holder: Tally<ThreadId>,
    count: usize,
    longest_ns: i64,
    timed_out: usize,
    is_of_runtime: bool,
}

fn queues(scope: &Scope<'_>, wanted: &[LockId]) -> FastMap<LockId, Queue> {
    let (schedule, span) = (scope.schedule, Stretch::from(scope.span));
    let mut queues: FastMap<LockId, Queue> = wanted.iter().map(|&lock| (lock, Queue::default())).collect();
    let waiters: std::collections::BTreeSet<ThreadId> =
        wanted.iter().flat_map(|&lock| &schedule.lock(lock).waiters).copied().collect();
    for thread in waiters {
        for pause in schedule.pauses(thread, span) {
            let Need::Lock(lock) = schedule.need(pause) else { continue };
            let Some(queue) = queues.get_mut(&lock) else { continue };
            let (waited_ns, facts) = (pause.blocked().within(span).length_ns(), schedule.facts(pause.manner));
            queue.by_thread.add(thread, waited_ns as f64);
            queue.by_stack.add(facts.stack, waited_ns as f64);
            queue.count += 1;
            queue.longest_ns = queue.longest_ns.max(waited_ns);
            queue.timed_out += usize::from(schedule.manner(pause.manner).ending == Ending::Timer);
            queue.is_of_runtime |= facts.runtime_lock.is_some();
        }
    }
    for (&lock, queue) in &mut queues {
        let turns = schedule.lock(lock).queues.iter().flatten();
        queue.by_holder = turns
            .filter_map(|turn| Some((turn.holder?, turn.time.within(span).length_ns() as f64)))
            .collect();
    }
    queues
}

/// What a lock's holders mostly did.
struct Holding {
    /// ` in app!save`, or where that has no name or says nothing, ` by app (12)`.
    within: String,
    sentence: String,
    next_step: &'static str,
}

const SHORTEN: &str = "Do that work outside the lock, or divide what it guards among several locks.";
const LET_GO: &str = "Let go of the lock before waiting, or let more threads in at once.";

fn holding<'a>(scope: &Scope<'a>, charges: &[Sorted<'a>], queue: &Queue) -> Holding {
    let (analysis, schedule) = (scope.analysis, scope.schedule);
    let of_holders = || charges.iter().filter(|sorted| matches!(sorted.charge.via, Via::Lock { .. }));
    let causes: Tally<Option<Cause<'a>>> =
        of_holders().map(|sorted| (sorted.own_cause, sorted.charge.cost_ns)).collect();
    let unseen = of_holders()
        .filter(|sorted| matches!(sorted.charge.activity, Activity::Unheld | Activity::NotRecorded));
    let is_mostly_seen = unseen.map(|sorted| sorted.charge.cost_ns).sum::<f64>() < causes.total() / 2.0;
    let known = causes
        .ranked()
        .into_iter()
        .find(|&(cause, ns)| is_mostly_seen && cause.is_some() && ns >= causes.total() / 10.0);
    let alike: Vec<Sorted<'a>> = of_holders()
        .filter(|sorted| Some(sorted.own_cause) == known.map(|(cause, _)| cause))
        .copied()
        .collect();
    let Some((typical, (_, cost_ns))) = scope.typical(&alike).zip(known) else {
        let holders = of_holders().filter(|sorted| sorted.charge.activity != Activity::Unheld);
        let holders: Tally<ThreadId> =
            holders.map(|sorted| (sorted.charge.thread, sorted.charge.cost_ns)).collect();
        let followed = holders.largest().filter(|_| holders.total() >= causes.total() / 2.0);
        let named = queue.by_holder.largest().filter(|_| queue.is_of_runtime).map(|(holder, _)| holder);
        let sentence = match followed.map(|(holder, _)| holder).or(named) {
            Some(holder) => format!(
                "{} held it most; the trace does not show what it did meanwhile.",
                analysis.describe_thread(holder)
            ),
            None => "The trace does not show who held it.".into(),
        };
        return Holding { within: String::new(), sentence, next_step: SHORTEN };
    };

    let held = |thread, activity| {
        let place = analysis.place(scope.stack_of(activity));
        let is_idle =
            matches!(activity, Activity::Blocked(manner) if schedule.manner(manner).need == Need::Work);
        let process = analysis.describe_process(scope.process_of(thread));
        match place.function {
            _ if is_idle => format!(" by {process} while it was idle"),
            Some(_) => place.within(),
            None => format!(" by {process}"),
        }
    };
    let place = scope.place_of(&typical);
    let (doing, next_step) = match typical.activity {
        Activity::Blocked(manner) => (analysis.describe_wait(schedule, manner), LET_GO),
        Activity::Ready(_) | Activity::HandOver(_) => {
            ("waiting for a CPU".into(), "Take it less often, or run fewer threads.")
        }
        _ => ("running".into(), SHORTEN),
    };
    let share = format!("For {:.0}% of that time", (100.0 * cost_ns / causes.total()).min(100.0));
    let (thread, end) = (analysis.describe_thread(typical.thread), format!("{doing}{}", place.in_full()));
    let threads: Tally<ThreadId> = alike.iter().map(|sorted| (sorted.charge.thread, 1.0)).collect();
    match typical.via {
        Via::Lock { holder_wait: Some((holder_id, manner)), .. } => {
            let own = analysis.place(schedule.facts(manner).stack);
            let (holder, wait) =
                (analysis.describe_thread(holder_id), analysis.describe_wait(schedule, manner));
            let sentence = format!(
                "{share} its holder, {holder}, was {wait}{}. That came down to {thread}, which was {end}.",
                own.in_full()
            );
            Holding { within: held(holder_id, Activity::Blocked(manner)), sentence, next_step: LET_GO }
        }
        _ if threads.len() > 1 => Holding {
            within: held(typical.thread, typical.activity),
            sentence: format!("{share} its holders were {end}."),
            next_step,
        },
        _ => Holding {
            within: held(typical.thread, typical.activity),
            sentence: format!("{share} its holder, {thread}, was {end}."),
            next_step,
        },
    }
}

fn tell<'a>(scope: &Scope<'a>, id: LockId, charges: &[Sorted<'a>], queue: &Queue) -> Option<Finding> {
    let (lock, cost_ns) = (scope.schedule.lock(id), cost_of(charges));
    let is_stall = scope.is_stall(cost_ns, queue.longest_ns);
    let (longest_waiter, _) =
        queue.by_thread.largest().filter(|_| is_stall || scope.is_worth_noting(cost_ns))?;
    let waiters = match queue.by_thread.len() {
        1 => scope.analysis.describe_thread(longest_waiter),
        count => human::counted(count as f64, "thread"),
    };
    let holding = holding(scope, charges, queue);
    // Nobody holds these: one waits there for what another does.
    let is_meeting = matches!(lock.kind, "barrier" | "once");
    let held = match (holding.within.as_str(), is_meeting) {
        ("", _) => String::new(),
        (within, true) => format!(", kept there by work{within}"),
        (within, false) => format!(", held{within}"),
    };
    let next_step = if is_meeting {
        "Shorten that work, share it out more evenly, or do it earlier."
    } else {
        holding.next_step
    };
    let longest = human::duration(queue.longest_ns as f64);
    let waits = match (queue.count, queue.timed_out) {
        (1, 0) => "It was one wait".into(),
        (1, _) => "It was one wait, which timed out".into(),
        (count, 0) => format!("Of {} waits, the longest took {longest}", human::count(count as f64)),
        (count, timed_out) => format!(
            "Of {} waits, the longest took {longest} and {} timed out",
            human::count(count as f64),
            human::count(timed_out as f64)
        ),
    };
    let taking_ns: f64 = charges
        .iter()
        .filter(|sorted| {
            sorted.own_cause.is_none() && matches!(sorted.charge.activity, Activity::Running(Some(_)))
        })
        .map(|sorted| sorted.charge.cost_ns)
        .sum();
    let taking = (taking_ns >= cost_ns / 5.0).then(|| {
        format!(" Taking it and letting it go also used {} of CPU time.", human::duration(taking_ns))
    });
    let kind = if queue.is_of_runtime { "lock_contention" } else { "long_wait" };
    let plain = scope.finding(kind, cost_ns, FollowUp::Lock(lock.name.clone()));
    Some(Finding {
        severity: if is_stall { Severity::Problem } else { plain.severity },
        title: format!(
            "{waiters} waited {} for {}{held}",
            human::duration(queue.by_thread.total()),
            lock.described()
        ),
        evidence: format!(
            "{waits}. Most of the waiting was{}. {}{}",
            Some(scope.analysis.place(queue.by_stack.largest()?.0).in_full())
                .filter(|text| !text.is_empty())
                .unwrap_or(" in an unknown place".into()),
            holding.sentence,
            taking.unwrap_or_default()
        ),
        next_step: next_step.into(),
        ..plain
    })
}

pub(super) fn contended<'a>(scope: &Scope<'a>, causes: &Causes<'a>, stuck: &Stuck) -> Vec<Finding> {
    const MOST_STUDIED: usize = 8;
    let locks = causes.iter().filter_map(|(cause, charges)| match cause {
        Cause::Lock(lock) if !stuck.locks.contains(lock) => Some((*lock, cost_of(charges))),
        _ => None,
    });
    let dearest: Vec<LockId> =
        locks.collect::<Tally<_>>().ranked().into_iter().take(MOST_STUDIED).map(|(lock, _)| lock).collect();
    let queues = queues(scope, &dearest);
    dearest
        .into_iter()
        .filter_map(|lock| tell(scope, lock, &causes[&Cause::Lock(lock)], &queues[&lock]))
        .collect()
}

/// Locks that threads queued for although the command's end did not wait for them, as in a run of a fixed length.
pub(super) fn off_the_path<'a>(
    scope: &Scope<'a>,
    causes: &Causes<'a>,
    stuck: &Stuck,
    sorter: &mut Sorter<'a, '_>,
) -> Result<Vec<Finding>> {
    let is_told = |lock: LockId| {
        causes.get(&Cause::Lock(lock)).is_some_and(|charges| scope.is_worth_noting(cost_of(charges)))
    };
    let crowded = crowded_locks(scope.schedule, scope.span.into()).into_iter().map(|(lock, _)| lock);
    let untold: Vec<LockId> = crowded.filter(|&lock| !is_told(lock)).collect();
    if untold.is_empty()
        || scope.chosen.is_some()
        || scope.schedule.command_thread(&scope.analysis.trace).is_none()
    {
        return Ok(Vec::new());
    }
    let mut all = sorter.causes(&Ledger::new(scope.analysis, scope.span.into(), Some(&|_| true))?.charges);
    all.retain(|cause, _| matches!(cause, Cause::Lock(lock) if untold.contains(lock)));
    let as_note = |found: Finding| {
        let evidence = format!("{} The command's end did not wait for them.", found.evidence);
        Finding { evidence, cost: Cost::None, ..found }.note_unless(false)
    };
    Ok(contended(scope, &all, stuck).into_iter().map(as_note).collect())
}

//! Deadlocks, and threads that were blocked to the end with nobody to release them.

use std::collections::BTreeSet;

use tracewell_model::{ProcessId, ThreadId};

use super::finding::{Cost, Finding, FollowUp};
use super::scope::Scope;
use super::tally::Tally;
use crate::human;
use crate::schedule::{Ending, LockId, Need, Pause, Stretch};
use crate::views::scheduling::WAITS;

/// A circle that a time-out broke sooner than this cost too little to tell.
const SHORTEST_NS: i64 = 50_000_000;
const MOST_NAMED: usize = 6;

type Blocked<'a> = (ThreadId, &'a Pause);

/// With what they tell of, which no other finding need.
#[derive(Default)]
pub(super) struct Stuck {
    pub findings: Vec<Finding>,
    pub locks: BTreeSet<LockId>,
    pub threads: BTreeSet<ThreadId>,
}

impl Stuck {
    fn add(&mut self, scope: &Scope<'_>, finding: Finding, waits: &[Blocked<'_>]) {
        self.findings.push(finding);
        for &(thread, pause) in waits {
            self.threads.insert(thread);
            if let Need::Lock(lock) = scope.schedule.need(pause) {
                self.locks.insert(lock);
            }
        }
    }
}

/// The threads that wait for each other at one moment, if this one's wait leads round to it.
fn circle_from<'a>(scope: &Scope<'a>, first: Blocked<'a>, time_ns: i64) -> Option<Vec<Blocked<'a>>> {
    let schedule = scope.schedule;
    let mut circle = vec![first];
    let mut seen = BTreeSet::new();
    loop {
        let &(waiter, pause) = circle.last()?;
        let blamed = schedule.blame(waiter, pause, time_ns).0?;
        if blamed == first.0 {
            return Some(circle);
        }
        let next = schedule
            .pause_at(blamed, time_ns)
            .filter(|next| next.woken_ns > time_ns && seen.insert(blamed))?;
        circle.push((blamed, next));
    }
}

fn deadlock(scope: &Scope<'_>, circle: &[Blocked<'_>]) -> Finding {
    let (analysis, schedule) = (scope.analysis, scope.schedule);
    let shared =
        circle.iter().fold(Stretch::from(scope.span), |time, (_, pause)| time.within(pause.blocked()));
    let place_of = |pause: &Pause| analysis.place(schedule.facts(pause.manner).stack);
    let links = circle.iter().zip(circle.iter().cycle().skip(1)).take(MOST_NAMED).map(
        |(&(waiter, pause), &(holder, _))| {
            let held = if let Need::Lock(lock) = schedule.need(pause) {
                format!("{}, held by ", schedule.lock(lock).described())
            } else {
                String::new()
            };
            let holder = if holder == waiter { "itself".into() } else { analysis.describe_thread(holder) };
            format!(
                "{} waited for {held}{holder},{}.",
                analysis.describe_thread(waiter),
                place_of(pause).in_full()
            )
        },
    );
    let places: BTreeSet<&str> =
        circle.iter().take(MOST_NAMED).filter_map(|(_, pause)| place_of(pause).name()).collect();
    let places = Vec::from_iter(places);
    let is_final = circle.iter().all(|&(thread, pause)| {
        schedule.never_ends(thread, pause) || schedule.ends_just_before_its_thread(thread, pause)
    });
    let lasted = human::duration(shared.length_ns() as f64);
    let cost = if is_final { Cost::Unbounded } else { Cost::Time { ns: shared.length_ns() as f64 } };
    Finding {
        title: format!("A deadlock of {}, in {}", human::counted(circle.len() as f64, "thread"), places.join(" and ")),
        evidence: format!(
            "{} It lasted {lasted}, {}.",
            links.collect::<Vec<_>>().join(" "),
            if is_final { "to the end" } else { "until a time-out or a signal broke it" }
        ),
        next_step: "Take these locks in the same order everywhere, and hold none while waiting for a thread that needs it.".into(),
        ..Finding::new("long_wait", cost, scope.chain_from(circle[0].0))
    }
}

/// Each thread's wait that lasted to the end, and for much of the time.
fn final_waits<'a>(scope: &Scope<'a>) -> Vec<Blocked<'a>> {
    /// A thread that is killed may wait a few more times on its way out.
    const LAST_WAITS: usize = 16;
    let (schedule, span) = (scope.schedule, Stretch::from(scope.span));
    let last_of = |(thread, _)| {
        let last = schedule
            .pauses(thread, span)
            .iter()
            .rev()
            .take(LAST_WAITS)
            .find(|pause| schedule.never_ends(thread, pause))?;
        (scope.has(thread) && scope.is_substantial(last.blocked().within(span).length_ns() as f64))
            .then_some((thread, last))
    };
    schedule.tracks.entries().filter_map(last_of).collect()
}

/// Without a circle to show: locks whose holders are unknown or gone, output that nobody reads, and processes in which
/// each thread waits for another.
fn unreleased<'a>(scope: &Scope<'a>) -> Option<(Finding, Vec<Blocked<'a>>)> {
    let (analysis, schedule) = (scope.analysis, scope.schedule);
    let mut waits = final_waits(scope);
    let awaits_own_kind = |pause: &Pause| {
        let facts = schedule.facts(pause.manner);
        facts.address.is_some() || facts.holder.is_some()
    };
    let inward = waits.iter().filter(|(_, pause)| awaits_own_kind(pause));
    let inward: Tally<Option<ProcessId>> =
        inward.map(|&(thread, _)| (scope.process_of(thread), 1.0)).collect();
    let latest_ns = waits.iter().map(|(_, pause)| pause.from_ns).max()?;
    let living = schedule.tracks.entries().filter(|(_, track)| track.life.to_ns > latest_ns);
    let living: Tally<Option<ProcessId>> =
        living.map(|(thread, _)| (scope.process_of(thread), 1.0)).collect();
    waits.retain(|&(thread, pause)| {
        let process = scope.process_of(thread);
        match schedule.need(pause) {
            Need::Lock(_) => {
                let holder = schedule.blame(thread, pause, pause.woken_ns - 1).0;
                holder.is_none_or(|holder| schedule.tracks[holder].life.to_ns < pause.blocked().middle_ns())
            }
            Need::Reply => true,
            Need::End => false,
            _ => living.get(&process) > 1.0 && inward.get(&process) >= living.get(&process),
        }
    });
    waits.sort_by_key(|(_, pause)| (!matches!(schedule.need(pause), Need::Lock(_)), pause.from_ns));
    let &(first, first_pause) = waits.first()?;
    let place_of = |pause: &Pause| analysis.place(schedule.facts(pause.manner).stack);
    let sentences = waits.iter().take(MOST_NAMED).map(|&(thread, pause)| {
        let gone = schedule
            .blame(thread, pause, pause.woken_ns - 1)
            .0
            .filter(|_| matches!(schedule.need(pause), Need::Lock(_)));
        let gone =
            gone.map(|holder| format!(" Its holder, {}, had ended.", analysis.describe_thread(holder)));
        let wait = analysis.describe_wait(schedule, pause.manner);
        format!(
            "{} was {wait}{}.{}",
            analysis.describe_thread(thread),
            place_of(pause).in_full(),
            gone.unwrap_or_default()
        )
    });
    let ns = first_pause.blocked().within(scope.span.into()).length_ns() as f64;
    let who = if waits.len() == 1 {
        analysis.describe_thread(first)
    } else {
        human::counted(waits.len() as f64, "thread")
    };
    let finding = Finding {
        title: format!("{who} waited to the end{}, which may be a deadlock", place_of(first_pause).within()),
        evidence: sentences.collect::<Vec<_>>().join(" "),
        next_step:
            "Find what should have released them: an unlock, a post or a read that some path leaves out."
                .into(),
        ..Finding::new("long_wait", Cost::Time { ns }, FollowUp::CallTree { view: &WAITS, pid: None })
    };
    Some((finding, waits))
}

pub(super) fn find(scope: &Scope<'_>) -> Stuck {
    let (schedule, span) = (scope.schedule, Stretch::from(scope.span));
    let waiters: BTreeSet<ThreadId> = schedule.locks().flat_map(|(_, lock)| &lock.waiters).copied().collect();
    let mut stuck = Stuck::default();
    for thread in waiters.into_iter().filter(|&thread| scope.has(thread)) {
        let is_suspect = |pause: &&Pause| {
            let manner = schedule.manner(pause.manner);
            matches!(manner.need, Need::Lock(_))
                && manner.ending != Ending::Woken
                && pause.blocked().within(span).length_ns() >= SHORTEST_NS
        };
        for pause in schedule.pauses(thread, span).iter().rev().filter(is_suspect) {
            // A little before its end, since the threads of a circle are killed one after another.
            let time_ns = pause.blocked().within(span).to_ns - SHORTEST_NS / 2;
            if let Some(circle) =
                circle_from(scope, (thread, pause), time_ns).filter(|_| !stuck.threads.contains(&thread))
            {
                stuck.add(scope, deadlock(scope, &circle), &circle);
            }
        }
    }
    if stuck.findings.is_empty()
        && let Some((finding, waits)) = unreleased(scope)
    {
        stuck.add(scope, finding, &waits);
    }
    stuck
}

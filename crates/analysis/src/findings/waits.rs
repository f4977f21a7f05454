//! Slow replies and sleeps: time in which somebody waited and nothing ran.

use tracewell_model::ThreadId;

use super::causes::{Cause, Causes, Sorted, cost_of};
use super::finding::{Cost, Finding, FollowUp, Severity};
use super::ledger::{Activity, Ledger};
use super::scope::Scope;
use super::stuck::Stuck;
use super::tally::Tally;
use crate::schedule::{Need, Stretch};
use crate::{Result, human};

/// How long Linux puts off an acknowledgement, with the timer's slack.
const DELAYED_ACK_NS: std::ops::Range<i64> = 38_000_000..60_000_000;

fn delay<'a>(scope: &Scope<'a>, charges: &[Sorted<'a>]) -> Option<Finding> {
    let (analysis, schedule) = (scope.analysis, scope.schedule);
    let cost_ns = cost_of(charges);
    let is_stall = scope.is_stall(cost_ns, charges.iter().map(|sorted| sorted.charge.longest_ns).max()?);
    (is_stall || scope.is_worth_noting(cost_ns)).then_some(())?;
    let typical = scope.typical(charges)?;
    let Activity::Blocked(manner) = typical.activity else { return None };
    let (thread, wait, place) = (
        analysis.describe_thread(typical.thread),
        analysis.describe_wait(schedule, manner),
        scope.place_of(&typical),
    );
    let (asker, lasted) = (scope.asker_of(charges), human::duration(cost_ns));
    let need = schedule.manner(manner).need;
    let title = match asker {
        Some((asker, _)) => format!(
            "{} waited {lasted} for {thread}, which was {wait}{}",
            analysis.describe_thread(asker),
            place.within()
        ),
        None if schedule.manner(manner).is_mid_request => {
            format!("A request was held up for {lasted} by {thread}, which was {wait}{}", place.within())
        }
        None => format!("{thread} spent {lasted} {wait}{}", place.within()),
    };
    let is_held_back = need == Need::Work
        && schedule.manner(manner).is_for_arrival
        && schedule.facts(manner).woken_by.is_some_and(|name| analysis.trace.names.text(name) == "network")
        && DELAYED_ACK_NS.contains(&typical.longest_ns);
    let next_step = match need {
        _ if is_held_back => {
            "Each request arrived some 40 ms after it was sent, as when TCP holds back a second small write. Send it in one write, or set `TCP_NODELAY`."
        }
        Need::Sleep => {
            "Shorten or remove that sleep, wait for an event in its place, or take it off the path of the request."
        }
        Need::Work => {
            "If this is a poll for work, nothing is wrong. Otherwise find why the other side put its answer off."
        }
        _ => {
            "The other side is not in the trace, or never answered. Record it too, or ask it less often or without waiting."
        }
    };
    let plain = scope.finding(
        "long_wait",
        cost_ns,
        scope.chain_from(asker.map_or(typical.thread, |(asker, _)| asker)),
    );
    let severity = if is_stall { Severity::Problem } else { plain.severity };
    let evidence = format!("It was blocked{}.{}", place.in_full(), scope.kept_waiting(charges));
    Some(
        Finding { severity, title, evidence, next_step: next_step.into(), ..plain }
            .note_unless(need != Need::Work || is_held_back),
    )
}

pub(super) fn delays<'a>(scope: &Scope<'a>, causes: &Causes<'a>, stuck: &Stuck) -> Vec<Finding> {
    let is_told =
        |charges: &[Sorted<'_>]| charges.iter().all(|sorted| stuck.threads.contains(&sorted.charge.thread));
    let delays =
        causes.iter().filter(|(cause, charges)| matches!(cause, Cause::Delay(_)) && !is_told(charges));
    delays.filter_map(|(_, charges)| delay(scope, charges)).collect()
}

/// A sleep that holds up nobody else may well be meant, so it is only a note.
pub(super) fn sleeps(scope: &Scope<'_>, ledger: &Ledger) -> Option<Finding> {
    let place_of = |manner| scope.analysis.place(scope.schedule.facts(manner).stack);
    let by_function: Tally<_> =
        ledger.sleeps.iter().map(|&(_, manner, ns)| (place_of(manner).name(), ns)).collect();
    let (function, cost_ns) = by_function.largest().filter(|&(_, ns)| scope.is_substantial(ns))?;
    let alike = ledger.sleeps.iter().filter(|&&(_, manner, _)| place_of(manner).name() == function);
    let &(thread, manner, _) = alike.max_by(|a, b| a.2.total_cmp(&b.2))?;
    let finding = Finding {
        title: format!("{} slept for {}{}", scope.analysis.describe_thread(thread), human::duration(cost_ns), place_of(manner).within()),
        evidence: format!("The command's end waited for these sleeps{}, and nothing else had work meanwhile.", place_of(manner).in_full()),
        next_step: "If they set its pace on purpose, nothing is wrong. If they poll or retry, wait for the event itself.".into(),
        ..scope.finding("long_wait", cost_ns, scope.chain_from(thread))
    };
    Some(finding.note_unless(false))
}

/// What the longest span waited for.
pub(super) fn slowest_span(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let analysis = scope.analysis;
    let is_wanted = |thread: ThreadId| scope.has(thread) && !scope.schedule.tracks[thread].is_outside;
    let longest =
        if scope.has_waits() { analysis.longest_span("", scope.span.into(), is_wanted)? } else { None };
    let Some((span, thread)) = longest.and_then(|span| Some((span, span.thread?))) else {
        return Ok(Vec::new());
    };
    let chain = analysis.chain_of(
        thread,
        Stretch { from_ns: span.time_ns, to_ns: span.time_ns.saturating_add(span.duration_ns) },
    )?;
    let names = &analysis.trace.names;
    let follow_up = FollowUp::Chain { tid: names.threads[thread].tid, time: Some(chain.time) };
    let finding = Finding {
        title: format!(
            "The slowest {} took {}",
            span.name.map_or("span", |name| names.text(name)),
            human::duration(span.duration_ns as f64)
        ),
        evidence: chain.verdict,
        private_evidence: span.detail.map(|_| format!("It was {}.", analysis.describe_span(&span))),
        next_step: "Walk its chain for the stacks, and list the others with `tracewell report spans`.".into(),
        ..Finding::new(
            "slow_span",
            Cost::Time { ns: scope.span.overlap_ns(span.time_ns, span.duration_ns) as f64 },
            follow_up,
        )
    };
    Ok(vec![finding.note_unless(false)])
}

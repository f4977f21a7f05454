//! What the samples say as a whole: doubts about their stacks, and the hottest function where they have no times.

use tracewell_model::tables::SampleKind;
use tracewell_query::Unit;
use tracewell_stacks::{FrameKind, FrameName, NodeKey};

use super::finding::{Cost, Finding, FollowUp};
use super::scope::Scope;
use super::trust;
use crate::stacks::{Arrangement, Direction, StackSource, StackView};
use crate::{Result, human};

/// A function is hot if it has this share of all samples.
const HOT_SHARE: f64 = 0.25;
/// Below this share, not even the top function is worth a note.
const NOTED_SHARE: f64 = 0.05;
const CALLERS_SHOWN: usize = 3;

pub(super) fn of_samples(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    // An overview's samples have no stacks.
    if scope.analysis.trace.names.frames.is_empty() {
        return Ok(Vec::new());
    }
    // Time outside the recording has no stack, and is no function's.
    let mut selection = scope.selection.clone();
    selection.conditions.push("stack != null".into());
    let source = StackSource { selection, ..StackSource::default() };
    let is_in_ledger = !scope.analysis.samples()?.is_empty();
    // Only the hot path leads through a thread.
    let merged = if is_in_ledger { scope.analysis.merged_stacks(&source)? } else { None };
    let stacks = match merged {
        Some(merged) => merged.stacks,
        None => scope.analysis.stacks(&source)?.into(),
    };
    let view = stacks.arranged(&Arrangement::default())?;
    let samples =
        if view.unit == Unit::Count { view.tree.total.metric.max(stacks.count) } else { stacks.count };
    // A row of measured time or of bytes is no chance sample.
    let is_sampled = view.unit == Unit::Count || stacks.events.first() == Some(&SampleKind::cpu().name);
    let are_exact_totals = !is_sampled && scope.analysis.trace.has_only_totals();
    if samples < trust::MIN_SAMPLES && !are_exact_totals {
        return Ok(Vec::new());
    }
    // Such samples do not tell a thread that runs from one that waits.
    let is_thread_time = stacks.events.first().is_some_and(|event| event == SampleKind::THREAD_TIME);
    let may_wait = stacks.events.first().is_some_and(|event| scope.analysis.trace.may_include_waits(event));
    let whole = match stacks.events.first() {
        _ if is_thread_time => "thread time, running or waiting".into(),
        Some(event) if view.unit == Unit::Duration && event == SampleKind::MEASURED => {
            "the measured time".into()
        }
        Some(event) if view.unit != Unit::Duration && *event != SampleKind::cpu().name => {
            format!("the weight of `{event}`")
        }
        Some(event) if view.unit == Unit::Duration && may_wait => format!("the time of `{event}`"),
        _ => "the CPU time".into(),
    };
    // Every stack of the scheduler's own events ends in the scheduler.
    let is_of_scheduler = stacks.events.first().is_some_and(|event| event.starts_with("sched:"));
    let hot_path =
        if is_in_ledger || is_of_scheduler { None } else { hot_path(scope, &view, &whole, may_wait) };
    let hot_path = hot_path.map(|finding| finding.note_unless(!is_thread_time));
    // Of a program that hardly runs, it matters little what the samples lack.
    let matters =
        !is_in_ledger || scope.is_substantial(view.tree.total.metric / 2.0) || view.unit != Unit::Duration;
    let doubts = [trust::broken_stacks(&stacks), trust::missing_symbols(&view, &whole)];
    Ok(hot_path
        .into_iter()
        .chain(doubts.into_iter().flatten().map(|doubt| doubt.note_unless(matters)))
        .collect())
}

fn hot_path(scope: &Scope<'_>, view: &StackView, whole: &str, may_wait: bool) -> Option<Finding> {
    let rows = view.tree.by_name();
    let is_function = |frame: &FrameName| {
        !frame.is_unnamed() && matches!(frame.kind(), FrameKind::Code | FrameKind::Marker)
    };
    let top = rows.iter().find(|row| row.exc.metric > 0.0 && is_function(view.tree.frame(row.name)))?;
    let name = view.tree.name(top.name);
    let share = top.exc.metric / view.tree.total.metric;
    if share < NOTED_SHARE {
        return None;
    }
    let busy = if view.unit == Unit::Duration { top.exc.metric / scope.span_ns() } else { share };

    let callers = view.tree.callers(top.name);
    let hottest = std::iter::successors(Some(NodeKey::ROOT), |&node| callers.children(node).next());
    let path: Vec<&FrameName> = hottest.skip(1).map(|node| callers.frame(callers.node(node).name)).collect();
    let code: Vec<&FrameName> = path
        .iter()
        .copied()
        .take_while(|frame| frame.kind() == FrameKind::Code || frame.is_broken())
        .collect();
    let is_own = |frame: &FrameName| !frame.is_unnamed() && crate::place::is_own_name(frame);
    let own = code.iter().position(|frame| is_own(frame)).filter(|_| !is_own(view.tree.frame(top.name)));
    let shown: Vec<&str> =
        code[own.unwrap_or(0)..].iter().take(CALLERS_SHOWN).map(|frame| frame.without_parameters()).collect();
    let processes = callers
        .by_name()
        .into_iter()
        .filter_map(|row| Some((callers.frame(row.name).program_and_pid()?, row.inc.metric)));
    let process = processes.max_by(|(_, a), (_, b)| a.total_cmp(b));
    let process = process.map_or(String::new(), |(name, cost)| {
        format!(", {} in {name}", if cost >= top.inc.metric / 2.0 { "mostly" } else { "most of all" })
    });
    let evidence = format!(
        "{} in the function itself{}{}.",
        human::number(top.exc.metric, view.unit),
        process,
        if shown.is_empty() { String::new() } else { format!(", called from {}", shown.join(" < ")) }
    );
    let under =
        own.map_or(String::new(), |own| format!(", most of all under {}", code[own].without_parameters()));
    let next_step = match may_wait {
        true => {
            "This time includes waiting. If the function works and does not wait, call it less often, or make it cheaper."
        }
        false => "Call it less often, or make it cheaper.",
    };
    let finding = Finding {
        title: format!("{name} takes {:.0}% of {whole}{under}", 100.0 * share),
        evidence,
        next_step: next_step.into(),
        ..Finding::new(
            "hot_path",
            Cost::Share(share),
            FollowUp::Around { frame: name.into(), direction: Direction::Callers },
        )
    };
    Some(finding.note_unless(share >= HOT_SHARE && busy >= HOT_SHARE))
}

//! Hot paths, and threads that could not get a CPU.

use tracewell_model::tables::{SampleKind, Slice, Wait};
use tracewell_model::{Row, ThreadId};
use tracewell_query::Unit;
use tracewell_stacks::{FrameKind, FrameName, NodeKey};

use super::finding::{Finding, FollowUp, Listing, Scope};
use super::trust;
use crate::stacks::{Arrangement, Direction, StackSource, StackView};
use crate::views::cpu::THREAD_TIME;
use crate::{Result, THREAD_ID, human};

/// A function is hot if it has this share of all CPU time, and kept a CPU busy for this share of the time.
const HOT_SHARE: f64 = 0.25;
/// Below this share, not even the top function is worth a note.
const NOTED_SHARE: f64 = 0.05;
const STARVED_SHARE: f64 = 0.25;
const MIN_STARVED_NS: f64 = 50e6;
const CALLERS_SHOWN: usize = 3;

pub(super) fn of_samples(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    // An overview's samples have no stacks.
    if scope.analysis.trace.names.frames.is_empty() {
        return Ok(Vec::new());
    }
    // Time outside the recording has no stack, and is no function's.
    let mut selection = scope.selection.clone();
    selection.conditions.push("stack != null".into());
    let stacks = scope.analysis.stacks(&StackSource { selection, ..StackSource::default() })?;
    let view = stacks.arranged(&Arrangement::default())?;
    let samples =
        if view.unit == Unit::Count { view.tree.total.metric.max(stacks.count) } else { stacks.count };
    if samples < trust::MIN_SAMPLES {
        return Ok(Vec::new());
    }
    // Such samples do not tell a thread that runs from one that waits.
    let is_thread_time = stacks.events.first().is_some_and(|event| event == SampleKind::THREAD_TIME);
    let whole = match stacks.events.first() {
        _ if is_thread_time => "thread time, running or waiting".into(),
        Some(event) if view.unit != Unit::Duration && *event != SampleKind::cpu().name => {
            format!("the weight of `{event}`")
        }
        _ => "the CPU time".into(),
    };
    let hot_path = hot_path(scope, &view, &whole).map(|finding| finding.note_unless(!is_thread_time));
    Ok([hot_path, trust::broken_stacks(&stacks), trust::missing_symbols(&view)]
        .into_iter()
        .flatten()
        .collect())
}

fn hot_path(scope: &Scope<'_>, view: &StackView, whole: &str) -> Option<Finding> {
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
    let code = path.iter().take_while(|frame| frame.kind() == FrameKind::Code || frame.is_broken());
    let code: Vec<&str> = code.take(CALLERS_SHOWN).map(|frame| frame.without_parameters()).collect();
    let process = path.iter().rev().find_map(|frame| frame.program_and_pid());
    let evidence = format!(
        "{} in the function itself{}{}.",
        human::number(top.exc.metric, view.unit),
        process.map_or(String::new(), |process| format!(", mostly in {process}")),
        if code.is_empty() { String::new() } else { format!(", called from {}", code.join(" < ")) }
    );
    let title = format!("{name} takes {:.0}% of {whole}", 100.0 * share);
    let follow_up = FollowUp::Around { frame: name.into(), direction: Direction::Callers };
    let finding = Finding::problem("hot_path", busy.min(1.0) * share.sqrt(), title, evidence, follow_up);
    Some(finding.note_unless(share >= HOT_SHARE && busy >= HOT_SHARE))
}

pub(super) fn starvation(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    // A starved thread gets a turn now and then. One that never does was more likely filtered out of the trace.
    let sums = scope.rows(Wait::TABLE).matching(&["clipped = false"])?.sum_up(&[THREAD_ID], &["ready_ns"])?;
    let is_starved = |&(thread, ready_ns): &(ThreadId, f64)| {
        scope.has(thread) && ready_ns >= MIN_STARVED_NS.max(STARVED_SHARE * scope.span_ns())
    };
    let threads = sums.iter().filter_map(|row| row.id(THREAD_ID).zip(row.number("ready_ns")));
    let starved: Vec<(ThreadId, f64)> = threads.filter(is_starved).collect();
    let Some(&(worst, worst_ns)) = starved.first() else { return Ok(Vec::new()) };
    // If all threads together ran for less time than this one seems to have waited, switches are missing.
    if scope.analysis.trace.manifest.capabilities.switches_every_thread {
        let running = scope.rows(Slice::TABLE).sum_up(&[], &["duration_ns"])?;
        if running.first().and_then(|row| row.number("duration_ns")) < Some(worst_ns) {
            return Ok(Vec::new());
        }
    }
    let total_ns: f64 = starved.iter().map(|(_, ready_ns)| ready_ns).sum();
    let title = format!(
        "{} waited {} for a CPU",
        human::counted(starved.len() as f64, "thread"),
        human::duration(total_ns)
    );
    let evidence = format!(
        "{} was ready to run, with no CPU free, for {}: {:.0}% of the time. More wanted to run than there were CPUs for.",
        scope.analysis.describe_thread(worst),
        human::duration(worst_ns),
        100.0 * worst_ns / scope.span_ns()
    );
    let weight = (1.5 * total_ns / scope.span_ns()).min(2.0);
    Ok(vec![Finding::problem(
        "cpu_starvation",
        weight,
        title,
        evidence,
        FollowUp::Table(Listing::of(&THREAD_TIME)),
    )])
}

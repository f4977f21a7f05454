//! Hot paths, and threads that could not get a CPU.

use tracewell_model::tables::{SampleKind, Slice, Wait};
use tracewell_model::{Id, Row, ThreadId};
use tracewell_stacks::NodeKey;

use super::{Finding, Link, Scope, Severity, trust};
use crate::relation::THREAD_ID;
use crate::stacks::{Arrangement, Direction, StackSource, StackView};
use crate::{Result, Unit, human};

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
    let hot_path = hot_path(scope, &view, &whole)?.map(|finding| {
        if is_thread_time { Finding { severity: Severity::Note, ..finding } } else { finding }
    });
    Ok([hot_path, trust::broken_stacks(&stacks), trust::missing_symbols(&view)]
        .into_iter()
        .flatten()
        .collect())
}

fn hot_path(scope: &Scope<'_>, view: &StackView, whole: &str) -> Result<Option<Finding>> {
    let rows = view.tree.by_name();
    let Some(top) = rows.iter().find(|row| row.exc.metric > 0.0 && !view.tree.name(row.name).ends_with("!?"))
    else {
        return Ok(None);
    };
    let (name, share) = (view.tree.name(top.name), top.exc.metric / view.tree.total.metric);
    if share < NOTED_SHARE {
        return Ok(None);
    }
    let busy = if view.unit == Unit::Duration { top.exc.metric / scope.span_ns() } else { share };

    let callers = view.around(name, Direction::Callers)?.tree;
    let path = std::iter::successors(Some(NodeKey::ROOT), |&node| callers.children(node).next());
    let path: Vec<&str> = path.skip(1).map(|node| callers.name(callers.node(node).name)).collect();
    let is_code = |name: &&&str| !name.starts_with("Thread (") && **name != tracewell_stacks::ROOT;
    let code: Vec<&str> = path
        .iter()
        .take_while(is_code)
        .take(CALLERS_SHOWN)
        .map(|name| name.split('(').next().unwrap_or(name))
        .collect();
    let process = path
        .iter()
        .rfind(|name| name.starts_with("Process"))
        .and_then(|label| label.split_once(' ')?.1.split(" Args:").next());
    let evidence = format!(
        "{} in the function itself{}{}.",
        human::number(top.exc.metric, view.unit),
        process.map_or(String::new(), |process| format!(", mostly in {process}")),
        if code.is_empty() { String::new() } else { format!(", called from {}", code.join(" < ")) }
    );
    let finding = Finding::problem(
        "hot_path",
        busy.min(1.0) * share.sqrt(),
        format!("{name} takes {:.0}% of {whole}", 100.0 * share),
        evidence,
    );
    let severity = if share >= HOT_SHARE && busy >= HOT_SHARE { Severity::Problem } else { Severity::Note };
    let link = Link { page: "stacks", focus: Some(name.into()), ..Link::default() };
    Ok(Some(
        Finding { severity, ..finding }.shown_by(&["stacks", "--view", "callers", "--focus", name], link),
    ))
}

pub(super) fn starvation(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    // A starved thread gets a turn now and then. One that never does was more likely filtered out of the trace.
    let sums = scope
        .analysis
        .sum_up(Wait::TABLE, scope.span, &["clipped = false"], &[THREAD_ID], &["ready_ns"])?
        .batch;
    let thread =
        |row| Some((ThreadId::new(sums.columns[0].int(row)? as usize), sums.columns[1].number(row)?));
    let is_starved = |&(thread, ready_ns): &(ThreadId, f64)| {
        scope.has(thread) && ready_ns >= MIN_STARVED_NS.max(STARVED_SHARE * scope.span_ns())
    };
    let starved: Vec<(ThreadId, f64)> = (0..sums.rows).filter_map(thread).filter(is_starved).collect();
    let Some(&(worst, worst_ns)) = starved.first() else { return Ok(Vec::new()) };
    // Windows records every thread. If they ran for less time than this one seems to have waited, switches are missing.
    if scope.analysis.trace.manifest.has_windows_events() {
        let running = scope.analysis.sum_up(Slice::TABLE, scope.span, &[], &[], &["duration_ns"])?;
        if running.batch.columns[0].number(0) < Some(worst_ns) {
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
    Ok(vec![
        Finding::problem("cpu_starvation", (1.5 * total_ns / scope.span_ns()).min(2.0), title, evidence)
            .shown_in("thread_time", &[]),
    ])
}

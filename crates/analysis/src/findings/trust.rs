//! Reasons to doubt the rest.

use tracewell_model::Severity;

use super::{Finding, Link, Scope};
use crate::stacks::{StackView, Stacks};
use crate::{Result, human};

/// Fewer samples than this say nothing about a share.
pub(super) const MIN_SAMPLES: f64 = 50.0;
const BROKEN_SHARE: f64 = 0.2;
const UNNAMED_SHARE: f64 = 0.3;

pub(super) fn lost_events(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let trace = &scope.analysis.trace;
    let losses: Vec<_> =
        trace.names.diagnostics.iter().filter(|problem| problem.level() == Severity::Loss).collect();
    let lost = trace.manifest.lost_events as f64;
    if losses.is_empty() && lost == 0.0 {
        return Ok(Vec::new());
    }
    let share = lost / (lost + trace.manifest.records as f64).max(1.0);
    let title = if lost > 0.0 {
        format!(
            "{} lost ({:.1}% of all), so totals are too low",
            human::counted(lost, "event"),
            100.0 * share
        )
    } else {
        "Part of the trace was lost, so totals may be too low".into()
    };
    let sentences = losses.iter().flat_map(|loss| [Some(&loss.message), loss.remedy.as_ref()]).flatten();
    let evidence = sentences
        .map(|sentence| format!("{}.", sentence.trim_end_matches('.')))
        .collect::<Vec<_>>()
        .join(" ");
    let finding = Finding::problem("lost_events", if share >= 0.01 { 100.0 } else { 0.1 }, title, evidence);
    Ok(vec![finding.shown_by(&["info"], Link { page: "overview", ..Link::default() })])
}

pub(super) fn broken_stacks(stacks: &Stacks) -> Option<Finding> {
    let share = stacks.broken_count / stacks.count;
    let evidence = "Their walks did not reach the start of the thread, so callers' totals are too low; the time in each \
                    function itself is right. Usual causes: no stack walking, code with no unwind tables or frame pointers, \
                    and JIT-compiled code.";
    let link = Link { page: "stacks", focus: Some(tracewell_model::BROKEN.into()), ..Link::default() };
    (share >= BROKEN_SHARE).then(|| {
        Finding::problem(
            "broken_stacks",
            1.5 * share,
            format!("{:.0}% of CPU stacks are broken", 100.0 * share),
            evidence.into(),
        )
        .shown_by(&["stacks", "--view", "callees", "--focus", tracewell_model::BROKEN], link)
    })
}

pub(super) fn missing_symbols(view: &StackView) -> Option<Finding> {
    let (tree, rows) = (&view.tree, view.tree.by_name());
    let unnamed: Vec<(&str, f64)> = rows
        .iter()
        .filter_map(|row| Some((tree.name(row.name).strip_suffix("!?")?, row.exc.metric / tree.total.metric)))
        .collect();
    let share: f64 = unnamed.iter().map(|(_, share)| share).sum();
    let most: Vec<String> = unnamed
        .iter()
        .take(3)
        .filter(|(_, share)| *share > 0.005)
        .map(|(module, share)| {
            format!("{} ({:.0}%)", if *module == "?" { "code in no module" } else { module }, 100.0 * share)
        })
        .collect();
    (share >= UNNAMED_SHARE).then(|| {
        let title = format!("{:.0}% of CPU time is in code with no symbols", 100.0 * share);
        let mut evidence = format!("Most is in {}.", most.join(", "));
        if unnamed.first().is_some_and(|(module, _)| *module == "?") {
            evidence += " That is as a rule JIT-compiled, and is named if its runtime writes a perf map, as \
                         `node --perf-basic-prof` and `python -X perf` do.";
        }
        Finding::problem("missing_symbols", 1.2 * share, title, evidence)
            .shown_by(&["symbols"], Link { page: "stacks", ..Link::default() })
    })
}

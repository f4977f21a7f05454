//! Reasons to doubt the rest.

use tracewell_model::{BROKEN, Severity};

use super::finding::{Finding, FollowUp, Scope};
use crate::stacks::{Direction, StackView, Stacks};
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
    let weight = if share >= 0.01 { 100.0 } else { 0.1 };
    Ok(vec![Finding::problem("lost_events", weight, title, evidence, FollowUp::Summary)])
}

pub(super) fn broken_stacks(stacks: &Stacks) -> Option<Finding> {
    let share = stacks.broken_count / stacks.count;
    let evidence = "Their walks did not reach the start of the thread, so callers' totals are too low; the time in each \
                    function itself is right. Usual causes: no stack walking, code with no unwind tables or frame pointers, \
                    and JIT-compiled code.";
    let title = format!("{:.0}% of CPU stacks are broken", 100.0 * share);
    let follow_up = FollowUp::Around { frame: BROKEN.into(), direction: Direction::Callees };
    (share >= BROKEN_SHARE)
        .then(|| Finding::problem("broken_stacks", 1.5 * share, title, evidence.into(), follow_up))
}

pub(super) fn missing_symbols(view: &StackView) -> Option<Finding> {
    let tree = &view.tree;
    let rows = tree.by_name().into_iter().filter(|row| tree.frame(row.name).is_unnamed());
    let unnamed: Vec<(Option<&str>, f64)> =
        rows.map(|row| (tree.frame(row.name).module(), row.exc.metric / tree.total.metric)).collect();
    let share: f64 = unnamed.iter().map(|(_, share)| share).sum();
    let most: Vec<String> = unnamed
        .iter()
        .take(3)
        .filter(|(_, share)| *share > 0.005)
        .map(|(module, share)| format!("{} ({:.0}%)", module.unwrap_or("code in no module"), 100.0 * share))
        .collect();
    (share >= UNNAMED_SHARE).then(|| {
        let title = format!("{:.0}% of CPU time is in code with no symbols", 100.0 * share);
        let mut evidence = format!("Most is in {}.", most.join(", "));
        if let Some((None, _)) = unnamed.first() {
            evidence += " That is as a rule JIT-compiled, and is named if its runtime writes a perf map, as \
                         `node --perf-basic-prof` and `python -X perf` do.";
        }
        Finding::problem("missing_symbols", 1.2 * share, title, evidence, FollowUp::Symbols)
    })
}

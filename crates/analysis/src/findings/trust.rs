//! Reasons to doubt the rest.

use tracewell_model::tables::{Allocation, Contention, FileIo, HeapObject, Sample, Wait};
use tracewell_model::{BROKEN, Row, Severity, flags};

use super::finding::{Cost, Finding, FollowUp};
use super::scope::Scope;
use crate::stacks::{Direction, StackView, Stacks};
use crate::{Result, human};

/// Fewer samples than this say nothing about a share.
pub(super) const MIN_SAMPLES: f64 = 50.0;
const LOST_SHARE: f64 = 0.01;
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
    let next_step = "Record again with a larger `--buffer`, or with fewer flags.".into();
    let finding =
        Finding { title, evidence, next_step, ..Finding::new("lost_events", Cost::None, FollowUp::Summary) };
    Ok(vec![finding.note_unless(lost == 0.0 || share >= LOST_SHARE)])
}

pub(super) fn broken_stacks(stacks: &Stacks) -> Option<Finding> {
    let share = stacks.broken_count / stacks.count;
    let evidence = "Their walks did not reach the start of the thread, so callers' totals are too low; the time in each \
                    function itself is right. Usual causes: no stack walking, code with no unwind tables or frame pointers, \
                    and JIT-compiled code.";
    let title = format!("{:.0}% of CPU stacks are broken", 100.0 * share);
    let follow_up = FollowUp::Around { frame: BROKEN.into(), direction: Direction::Callees };
    (share >= BROKEN_SHARE).then(|| Finding {
        title,
        evidence: evidence.into(),
        next_step: "Record with stacks, and build that code with unwind tables or frame pointers.".into(),
        ..Finding::new("broken_stacks", Cost::None, follow_up)
    })
}

/// `whole` is what the samples weigh, in words.
pub(super) fn missing_symbols(view: &StackView, whole: &str) -> Option<Finding> {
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
        let title = format!("{:.0}% of {whole} is in code with no symbols", 100.0 * share);
        let mut evidence = format!("Most is in {}.", most.join(", "));
        if let Some((None, _)) = unnamed.first() {
            evidence += " That is as a rule JIT-compiled, and is named if its runtime writes a perf map, as \
                         `node --perf-basic-prof` and `python -X perf` do.";
        }
        let next_step = "Get its debug symbols, or build it with them.".into();
        Finding {
            title,
            evidence,
            next_step,
            ..Finding::new("missing_symbols", Cost::None, FollowUp::Symbols)
        }
    })
}

/// What kinds of problem this trace could not have shown.
pub(super) fn not_recorded(scope: &Scope<'_>) -> Option<Finding> {
    let trace = &scope.analysis.trace;
    let has = |table, flag| trace.row_count(table) > 0 || trace.manifest.is_enabled(flag);
    let has_waits = has(Wait::TABLE, flags::CSWITCH);
    let has_event = |name: &str| trace.names.sample_kinds.iter().any(|kind| kind.name == name);
    let has_locks = trace.row_count(Contention::TABLE) > 0 || has_event("delay");
    let of_waits =
        if has_locks { "slow replies or waits for a CPU" } else { "locks, slow replies or waits for a CPU" };
    let has_heap = trace.row_count(HeapObject::TABLE) > 0 || has_event("inuse_space");
    let kinds = [
        (has(Sample::TABLE, flags::PROFILE) && !trace.names.frames.is_empty(), "hot functions", "cpu"),
        (has_waits, of_waits, "waits"),
        (has_waits || has(FileIo::TABLE, flags::FILE_IO), "slow files", "io"),
        (has(Allocation::TABLE, flags::HEAP) || has_heap, "leaks", "memory"),
    ];
    let unseen: Vec<_> = kinds.into_iter().filter(|(is_seen, ..)| !is_seen).collect();
    let problems: Vec<&str> = unseen.iter().map(|(_, problems, _)| *problems).collect();
    let presets: Vec<String> = unseen.iter().map(|(.., preset)| format!("`--preset {preset}`")).collect();
    let finding = Finding {
        title: format!("This trace could not show {}", problems.join("; ")),
        evidence: "It holds no such events, and nothing of other programs or of other times than its own."
            .into(),
        next_step: format!("If one of those is the trouble, record with {}.", presets.join(" or ")),
        ..Finding::new("not_recorded", Cost::None, FollowUp::Summary)
    };
    // A heap snapshot or a set is of no one time.
    (!unseen.is_empty() && (trace.manifest.duration_ns > 0 || trace.row_count(Sample::TABLE) > 0))
        .then(|| finding.note_unless(false))
}

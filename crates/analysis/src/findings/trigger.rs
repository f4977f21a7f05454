//! The moment that a recording was waiting for.

use tracewell_model::TimeRange;
use tracewell_model::tables::{Mark, Span};

use super::finding::{Cost, Finding, FollowUp};
use super::scope::Scope;
use crate::{Result, human};

/// How much of what led up to it the suggested command looks at.
const LEAD_NS: i64 = 2_000_000_000;

pub(super) fn cause_of_stop(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    if scope.selection.has_range() {
        return Ok(Vec::new());
    }
    let trace = &scope.analysis.trace;
    let mut last = None;
    trace.for_each(|mark: Mark| {
        if let Some(cause) = mark.text.strip_prefix(Mark::OF_TRIGGER) {
            last = Some((mark.time_ns, cause.to_owned()));
        }
    })?;
    let Some((to_ns, cause)) = last else { return Ok(Vec::new()) };
    let mut from_ns = to_ns.saturating_sub(LEAD_NS).max(0);
    // A pair that was too slow is a span that ends at the mark.
    trace.for_each(|span: Span| {
        if span.time_ns.saturating_add(span.duration_ns) == to_ns {
            from_ns = span.time_ns;
        }
    })?;
    let title = format!("A trigger fired at {}", human::duration(to_ns as f64));
    let follow_up = FollowUp::BeforeMark(TimeRange { from_ns, to_ns });
    let next_step = "Explain the time that led up to it.".into();
    Ok(vec![Finding {
        title,
        evidence: format!("It was {cause}."),
        next_step,
        ..Finding::new("trigger", Cost::None, follow_up)
    }])
}

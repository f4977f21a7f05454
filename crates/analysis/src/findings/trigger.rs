//! The moment that a recording was waiting for.

use tracewell_model::tables::{Mark, Span};

use super::{Finding, Link, Scope};
use crate::{Result, human};

/// How much of what led up to it the suggested command looks at.
const LEAD_NS: i64 = 2_000_000_000;

pub(super) fn cause_of_stop(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if scope.selection.from_ns.or(scope.selection.to_ns).is_some() {
        return Ok(findings);
    }
    let (trace, mut last) = (&scope.analysis.trace, None);
    trace.for_each(|mark: Mark| {
        last = Some(mark).filter(|mark| mark.text.starts_with(Mark::OF_TRIGGER)).or(last.take())
    })?;
    if let Some(mark) = last {
        let cause = &mark.text[Mark::OF_TRIGGER.len()..];
        let mut from_ns = mark.time_ns.saturating_sub(LEAD_NS).max(0);
        // A pair that was too slow is a span that ends at the mark.
        trace.for_each(|span: Span| {
            if span.time_ns.saturating_add(span.duration_ns) == mark.time_ns {
                from_ns = span.time_ns;
            }
        })?;
        let title = format!("A trigger fired at {}", human::duration(mark.time_ns as f64));
        let [from, to] = [from_ns, mark.time_ns].map(|ns| format!("{ns}ns"));
        let link = Link { page: "view", view: Some("marks"), ..Link::default() };
        let finding = Finding::problem("trigger", 0.2, title, format!("It was {cause}."));
        findings = vec![finding.shown_by(&["explain", "--from", &from, "--to", &to], link)];
    }
    Ok(findings)
}

//! The moment that a recording was waiting for.

use tracewell_model::tables::Mark;

use super::{Finding, Link, Scope};
use crate::{Result, human};

/// How much of what led up to it the suggested command looks at.
const LEAD_NS: i64 = 2_000_000_000;

pub(super) fn cause_of_stop(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if scope.selection.from_ns.or(scope.selection.to_ns).is_some() {
        return Ok(findings);
    }
    scope.analysis.trace.for_each(|mark: Mark| {
        let Some(cause) = mark.text.strip_prefix(Mark::OF_TRIGGER) else { return };
        let title = format!("A trigger fired at {}", human::duration(mark.time_ns as f64));
        let [from, to] =
            [mark.time_ns.saturating_sub(LEAD_NS).max(0), mark.time_ns].map(|ns| format!("{ns}ns"));
        let link = Link { page: "view", view: Some("marks"), ..Link::default() };
        let finding = Finding::problem("trigger", 0.2, title, format!("It was {cause}."));
        findings = vec![finding.shown_by(&["explain", "--from", &from, "--to", &to], link)];
    })?;
    Ok(findings)
}

//! Interrupts that take a CPU from work.

use tracewell_model::Row;
use tracewell_model::tables::Interrupt;

use super::finding::{Cost, Finding, FollowUp, Listing};
use super::scope::Scope;
use super::storage::largest_group;
use crate::views::scheduling::INTERRUPTS;
use crate::{Result, human};

const STORM_SHARE: f64 = 0.1;

pub(super) fn storms(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    const SOURCE: &[&str] = &["kind", "module", "name"];
    let interrupts = scope.rows(Interrupt::TABLE);
    let cpus = interrupts.sum_up(&["cpu"], &["duration_ns", "count", "max(duration_ns)"])?;
    let Some(busiest) = cpus.first() else { return Ok(Vec::new()) };
    let number = |name| busiest.number(name).unwrap_or(0.0);
    let ns = number("duration_ns");
    if ns < STORM_SHARE * scope.span_ns() {
        return Ok(Vec::new());
    }
    let listing = Listing { by: SOURCE, ..Listing::of(&INTERRUPTS) };
    Ok(vec![Finding {
        title: format!(
            "Interrupts took {:.0}% of CPU {}",
            100.0 * ns / scope.span_ns(),
            busiest.value("cpu")
        ),
        evidence: format!(
            "It served {} of them, the longest for {}. The most time went to: {}.",
            human::count(number("count")),
            human::duration(number("max_duration_ns")),
            largest_group(&interrupts, SOURCE, "duration_ns")?
        ),
        next_step: "Look at that device and its driver, and spread its interrupts over more CPUs.".into(),
        ..Finding::new("interrupt_storm", Cost::Time { ns }, FollowUp::Table(listing))
    }])
}

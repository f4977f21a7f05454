//! A parallel build that spends long doing one thing at a time.

use super::finding::{Finding, FollowUp, Scope};
use crate::views::builds::BUILD_SERIAL;
use crate::{Result, human};

/// Fewer processes than this are no build.
const MIN_PROCESSES: usize = 100;
const SERIAL_PERCENT: f64 = 10.0;
const MIN_SERIAL_NS: f64 = 5e9;

pub(super) fn serial_stretches(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let processes = scope.analysis.trace.names.processes.iter();
    if processes.filter(|process| process.start_ns.is_some() && process.end_ns.is_some()).count()
        < MIN_PROCESSES
    {
        return Ok(Vec::new());
    }
    let scan = BUILD_SERIAL.scan(scope.analysis, &scope.selection.without_conditions(), &[])?;
    let stretches = scan.to_rows(&scan.relation.offered())?;
    let Some(longest) = stretches.first() else { return Ok(Vec::new()) };
    let total = |name| stretches.iter().filter_map(|stretch| stretch.number(name)).sum::<f64>();
    let serial_ns = total("duration_ns");
    let percent = total("percent");
    // What is serial throughout never was a parallel build.
    if serial_ns < MIN_SERIAL_NS || !(SERIAL_PERCENT..100.0 - SERIAL_PERCENT).contains(&percent) {
        return Ok(Vec::new());
    }
    let title =
        format!("Only one process worked for {}, {percent:.0}% of the build", human::duration(serial_ns));
    let evidence = format!(
        "The longest stretch took {} from {} on: {}.",
        human::duration(longest.number("duration_ns").unwrap_or(0.0)),
        human::duration(longest.number("start_ns").unwrap_or(0.0)),
        longest.value("detail")
    );
    Ok(vec![Finding::problem("serial_build", percent / 100.0, title, evidence, FollowUp::SerialStretches)])
}

//! A parallel build that spends long doing one thing at a time.

use super::{Finding, Link, Scope};
use crate::{Relation, Result, human, views};

/// Fewer processes than this are no build.
const MIN_PROCESSES: usize = 100;
const SERIAL_PERCENT: f64 = 10.0;
const MIN_SERIAL_NS: f64 = 5e9;

pub(super) fn serial_stretches(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let analysis = scope.analysis;
    if analysis
        .trace
        .names
        .processes
        .iter()
        .filter(|process| process.start_ns.is_some() && process.end_ns.is_some())
        .count()
        < MIN_PROCESSES
    {
        return Ok(Vec::new());
    }
    let opened = views::find("build_serial")?.open(analysis, scope.selection, &[])?;
    let columns =
        ["duration_ns", "percent", "start_ns", "detail"].map(|name| Relation::find(&*opened.relation, name));
    let rows = opened.relation.read(0, &Result::<Vec<_>>::from_iter(columns)?)?;
    let number = |column: usize, row| rows.columns[column].number(row).unwrap_or(0.0);
    let [serial_ns, percent] =
        [0, 1].map(|column| (0..rows.rows).map(|row| number(column, row)).sum::<f64>());
    // What is serial throughout never was a parallel build.
    if serial_ns < MIN_SERIAL_NS || !(SERIAL_PERCENT..100.0 - SERIAL_PERCENT).contains(&percent) {
        return Ok(Vec::new());
    }
    let title =
        format!("Only one process worked for {}, {percent:.0}% of the build", human::duration(serial_ns));
    let evidence = format!(
        "The longest stretch took {} from {} on: {}.",
        human::duration(number(0, 0)),
        human::duration(number(2, 0)),
        rows.columns[3].text(0).unwrap_or_default()
    );
    let finding = Finding::problem("serial_build", percent / 100.0, title, evidence);
    Ok(vec![finding.shown_by(&["report", "build_serial"], Link { page: "build", ..Link::default() })])
}

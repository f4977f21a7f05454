//! Garbage collection that holds a .NET or Java program up.

use std::collections::BTreeMap;

use tracewell_model::tables::{Allocation, Gc, Span};
use tracewell_model::{Id, ProcessId, Row, Table};

use super::finding::{Cost, Finding, FollowUp, Listing};
use super::scope::Scope;
use super::tally::Tally;
use crate::views::events::SPANS;
use crate::views::managed::{GC_SUMMARY, MANAGED_ALLOCATIONS};
use crate::{PROCESS_ID, Result, human};

/// A process is under pressure if it was paused for this share of the time, and for this long in all.
const PAUSED_SHARE: f64 = 0.1;
const MIN_PAUSED_NS: f64 = 50e6;

/// Among a process's rows that meet a condition, the value of `by` that has most of `measure`, and how much.
fn largest(
    scope: &Scope<'_>,
    table: &'static Table,
    process: ProcessId,
    condition: &str,
    by: &str,
    measure: &str,
) -> Result<Option<(String, f64)>> {
    let mut scan = scope.rows(table).matching(&[condition])?;
    scan.keep_ints(scan.relation.find(PROCESS_ID)?, move |id| id == process.index() as i64);
    Ok(scan.sum_up(&[by], &[measure])?.first().and_then(|row| row.text(by).zip(row.number(measure))))
}

pub(super) fn gc_pressure(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let sums = scope.rows(Gc::TABLE).sum_up(&[PROCESS_ID], &["pause_ns", "count", "max(pause_ns)"])?;
    let mut processes = sums.iter().filter_map(|row| Some((row.id(PROCESS_ID)?, row)));
    let Some((id, pauses)) = processes.find(|&(id, _)| scope.has_process(id)) else { return Ok(Vec::new()) };
    let number = |name| pauses.number(name).unwrap_or(0.0);
    let paused_ns = number("pause_ns");
    let share = paused_ns / scope.span_ns();
    if share < PAUSED_SHARE || paused_ns < MIN_PAUSED_NS {
        return Ok(Vec::new());
    }

    let mut evidence = format!(
        "{} took {}, the longest {}.",
        human::counted(number("count"), "collection"),
        human::duration(paused_ns),
        human::duration(number("max_pause_ns"))
    );
    if let Some((reason, _)) = largest(scope, Gc::TABLE, id, "pause_ns > 0", "reason", "pause_ns")? {
        evidence += &format!(" The most time went to those with the reason {reason}.");
    }
    let allocated = largest(scope, Allocation::TABLE, id, "kind = managed", "type", "bytes")?;
    if let Some((name, bytes)) = &allocated {
        evidence += &format!(" The type allocated most is {name}: {}.", human::bytes(*bytes));
    }
    let mut by_stack = Tally::default();
    scope.analysis.trace.for_each(|row: Allocation| {
        if row.process == Some(id) && row.r#type.is_some() && scope.span.overlaps(row.time_ns, row.time_ns) {
            by_stack.add(row.stack, row.bytes.unwrap_or(0) as f64);
        }
    })?;
    if let Some((stack @ Some(_), _)) = by_stack.largest() {
        evidence += &format!(" Most is allocated{}.", scope.analysis.place(stack).in_full());
    }
    let process = &scope.analysis.trace.names.processes[id];
    let name = process.name.as_deref().unwrap_or("Process");
    let pid = process.pid.unwrap_or_default();
    let title = format!("{name} ({pid}) was paused for garbage collection {:.0}% of the time", 100.0 * share);
    let view = if allocated.is_some() { &MANAGED_ALLOCATIONS } else { &GC_SUMMARY };
    let listing = Listing { pid: process.pid, ..Listing::of(view) };
    let next_step = "Allocate less there, or keep and reuse the largest objects.".into();
    Ok(vec![Finding {
        title,
        evidence,
        next_step,
        ..Finding::new("gc_pressure", Cost::Time { ns: paused_ns }, FollowUp::Table(listing))
    }])
}

/// A concurrent collector that falls behind stops the threads that allocate, which is in none of its pauses.
pub(super) fn allocation_stalls(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    const STALL: &str = "jdk.ZAllocationStall";
    let trace = &scope.analysis.trace;
    if trace.row_count(Gc::TABLE) == 0 {
        return Ok(Vec::new());
    }
    // For each process, until when its stalls have been counted, and for how long any thread was in one.
    let mut stalled: BTreeMap<ProcessId, (i64, i64)> = BTreeMap::new();
    trace.for_each(|span: Span| {
        let process =
            span.thread.and_then(|thread| scope.process_of(thread)).filter(|&id| scope.has_process(id));
        if let Some(process) =
            process.filter(|_| span.name.is_some_and(|name| trace.names.text(name) == STALL))
        {
            let (until_ns, total_ns) = stalled.entry(process).or_default();
            let from_ns = span.time_ns.max(*until_ns);
            *until_ns = span.time_ns.saturating_add(span.duration_ns).max(from_ns);
            *total_ns += scope.span.overlap_ns(from_ns, *until_ns - from_ns);
        }
    })?;
    let tell = |(id, (_, total_ns)): (ProcessId, (i64, i64))| {
        let (ns, process) = (total_ns as f64, scope.analysis.describe_process(Some(id)));
        let share = ns / scope.span_ns();
        let listing =
            Listing { by: &["name", "thread"], pid: trace.names.processes[id].pid, ..Listing::of(&SPANS) };
        (share >= PAUSED_SHARE && ns >= MIN_PAUSED_NS).then(|| Finding {
            title: format!("{process} waited for the garbage collector {:.0}% of the time", 100.0 * share),
            evidence: format!(
                "For {}, some thread could not allocate until memory was freed.",
                human::duration(ns)
            ),
            next_step: "Give it a larger heap, or allocate less.".into(),
            ..Finding::new("gc_pressure", Cost::Time { ns }, FollowUp::Table(listing))
        })
    };
    Ok(stalled.into_iter().filter_map(tell).collect())
}

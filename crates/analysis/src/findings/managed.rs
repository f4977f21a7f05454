//! Garbage collection and locks that hold a .NET program up.

use tracewell_model::tables::{Allocation, Contention, Gc};
use tracewell_model::{Id, ProcessId, Row, ThreadId};

use super::{Finding, Scope};
use crate::relation::{PROCESS_ID, THREAD_ID};
use crate::{Result, Value, human};

/// A process is under pressure if it was paused for this share of the time, and for this long in all.
const PAUSED_SHARE: f64 = 0.1;
const MIN_PAUSED_NS: f64 = 50e6;

pub(super) fn gc_pressure(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let analysis = scope.analysis;
    let measures = ["pause_ns", "count", "max(pause_ns)"];
    let sums = analysis.sum_up(Gc::TABLE, scope.span, &[], &[PROCESS_ID], &measures)?.batch;
    let process = |row| Some((row, ProcessId::new(sums.columns[0].int(row)? as usize)));
    let is_chosen =
        |&(_, process): &(usize, ProcessId)| scope.chosen.as_ref().is_none_or(|chosen| chosen[process]);
    let Some((row, process)) = (0..sums.rows).filter_map(process).find(is_chosen) else {
        return Ok(Vec::new());
    };
    let [paused_ns, count, longest_ns] =
        [1, 2, 3].map(|column| sums.columns[column].number(row).unwrap_or(0.0));
    let share = paused_ns / scope.span_ns();
    if share < PAUSED_SHARE || paused_ns < MIN_PAUSED_NS {
        return Ok(Vec::new());
    }

    let process = &analysis.trace.names.processes[process];
    let pid = process.pid.unwrap_or_default().to_string();
    let own = format!("pid = {pid}");
    let most = |table, condition, by, measure| -> Result<Option<(String, f64)>> {
        let rows = analysis.sum_up(table, scope.span, &[&own, condition], &[by], &[measure])?;
        let name = (rows.batch.rows > 0).then(|| rows.fields[0].value(analysis, &rows.batch.columns[0], 0));
        Ok(name
            .filter(|name| *name != Value::Null)
            .map(|name| name.to_string())
            .zip(rows.batch.columns[1].number(0)))
    };
    let mut evidence = format!(
        "{} took {}, the longest {}.",
        human::counted(count, "collection"),
        human::duration(paused_ns),
        human::duration(longest_ns)
    );
    if let Some((reason, _)) = most(Gc::TABLE, "pause_ns > 0", "reason", "pause_ns")? {
        evidence += &format!(" The most time went to those with the reason {reason}.");
    }
    let allocated = most(Allocation::TABLE, "kind = managed", "type", "bytes")?;
    if let Some((name, bytes)) = &allocated {
        evidence += &format!(" The type allocated most is {name}: {}.", human::bytes(*bytes));
    }
    let name = process.name.as_deref().unwrap_or("Process");
    let title = format!("{name} ({pid}) was paused for garbage collection {:.0}% of the time", 100.0 * share);
    let view = if allocated.is_some() { "managed_allocations" } else { "gc_summary" };
    Ok(vec![
        Finding::problem("gc_pressure", (4.0 * share).min(2.0), title, evidence)
            .shown_in(view, &["--process", &pid]),
    ])
}

pub(super) fn contention(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let (analysis, measures) = (scope.analysis, ["duration_ns", "count"]);
    let sums = analysis.sum_up(Contention::TABLE, scope.span, &[], &[THREAD_ID], &measures)?.batch;
    let threads =
        (0..sums.rows).filter_map(|row| Some((row, ThreadId::new(sums.columns[0].int(row)? as usize))));
    let worst = threads.filter(|&(_, thread)| scope.has(thread)).take(1).filter_map(|(row, thread)| {
        let (waited_ns, count) = (sums.columns[1].number(row)?, sums.columns[2].number(row)?);
        let share = waited_ns / scope.span_ns();
        (share >= PAUSED_SHARE && waited_ns >= MIN_PAUSED_NS).then(|| {
            let title = format!(
                "{} waited {} for locks",
                analysis.describe_thread(thread),
                human::duration(waited_ns)
            );
            let evidence =
                format!("That is {:.0}% of the time, in {}.", 100.0 * share, human::counted(count, "wait"));
            Finding::problem("lock_contention", 2.0 * share, title, evidence)
                .shown_in("contentions", &["--sort=-duration_ns"])
        })
    });
    Ok(worst.collect())
}

//! The actions on CPU time and on scheduling.

use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::cpu::{CPU_SAMPLED, SAMPLES};
use tracewell_analysis::views::detailed::SAMPLED_FILES;
use tracewell_analysis::views::scheduling::{SLICES, WAITS};
use tracewell_query::Row;

use super::intervals::{CpuUse, IntervalTable};
use super::lines::{
    PROCESS, UNKNOWN, cell, header, idle_label, line, microseconds, microseconds_of, or_empty, percent,
    process_label, process_of,
};
use super::report::Report;

const WOKEN: [&str; 2] = ["ready_ns != null", "preempted = false"];
const WAKER_AND_WOKEN: [&str; 6] = ["waker_process", "waker_pid", "waker_tid", "process", "pid", "tid"];

fn write_functions(report: &Report<'_>, of_timer: &str, out: &mut dyn Write) -> Result<()> {
    let capacity_ns = report.analysis.cpu_capacity_ns(&report.selection);
    let share =
        |row: Row<'_>| or_empty(row.number("weight").zip(capacity_ns).map(|(own, all)| percent(own, all)));
    header(out, &[PROCESS, "Weight", "Usage %", "Module Name!Function Name"])?;
    let idle = report.rows_where(&SAMPLES, &[of_timer, "idle = true"])?.sum_up(&[], &["weight"])?;
    if let Some(row) = idle.first().filter(|row| row.number("weight") > Some(0.0)) {
        line(out, &[idle_label(), microseconds_of(row, "weight"), share(row), UNKNOWN.into()])?;
    }
    let busy = report.rows_where(&SAMPLED_FILES, &[of_timer])?;
    for row in busy.sum_up(&["process", "pid", "file", "function"], &["weight"])?.iter() {
        let mut code = row.text("file").unwrap_or(UNKNOWN.into());
        if let Some(function) = row.text("function") {
            code += &format!("!{function}");
        }
        line(out, &[process_of(row), microseconds_of(row, "weight"), share(row), code])?;
    }
    Ok(())
}

pub fn profile(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let of_timer = report.analysis.of_cpu_timer();
    if report.has("util") || !report.has("detail") {
        let samples = CpuUse { view: &CPU_SAMPLED, conditions: &[&of_timer], length: "weight" };
        IntervalTable::of_cpus(report, "util", &samples)?.write_busy_shares(out)?;
    }
    if report.has("detail") {
        write_functions(report, &of_timer, out)?;
    }
    Ok(())
}

fn write_process_times(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    header(out, &["CPU Time (us)", PROCESS])?;
    let sums = report.rows(&SLICES)?.sum_up(&["process", "pid"], &["duration_ns"])?;
    if !sums.is_empty() {
        let idle_ns = report.analysis.idle_ns(&report.selection)?;
        line(out, &[or_empty(idle_ns.map(microseconds)), idle_label()])?;
    }
    sums.iter().try_for_each(|row| line(out, &[microseconds_of(row, "duration_ns"), process_of(row)]))
}

fn write_thread_times(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    header(out, &["CPU Time (us)", PROCESS, "ThreadID"])?;
    for row in report.rows(&SLICES)?.sum_up(&["process", "pid", "tid"], &["duration_ns"])?.iter() {
        line(out, &[microseconds_of(row, "duration_ns"), process_of(row), cell(row, "tid")])?;
    }
    Ok(())
}

pub fn cswitch(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let slices = CpuUse { view: &SLICES, conditions: &[], length: "duration_ns" };
    if report.has("avail") || !report.has_any(&["util", "process", "thread"]) {
        IntervalTable::of_cpus(report, "avail", &slices)?.write_free_shares(out)?;
    }
    if report.has("util") {
        IntervalTable::of_cpus(report, "util", &slices)?.write_busy_shares(out)?;
    }
    if report.has("process") {
        write_process_times(report, out)?;
    }
    if report.has("thread") {
        write_thread_times(report, out)?;
    }
    Ok(())
}

/// When the thread of a wait was made ready.
fn readied_ns(wait: Row<'_>) -> Option<i64> {
    let end_ns = wait.int("time_ns")?.saturating_add(wait.int("duration_ns")?);
    Some(end_ns.saturating_sub(wait.int("ready_ns")?))
}

pub fn readythread(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let is_list = report.has("list");
    let with_stacks = report.has("stacks");
    let first_heading = if is_list { "TimeStamp" } else { "Count" };
    let mut headings = vec![first_heading, PROCESS, "ThreadID", "Rdy Process Name ( PID)", "Rdy TID"];
    let mut columns = WAKER_AND_WOKEN.to_vec();
    if with_stacks {
        headings.push("Stack");
        columns.push("waker_stack");
    }
    header(out, &headings)?;

    let mut write = |first: String, row: Row<'_>| {
        let waker = process_label(&cell(row, "waker_process"), &cell(row, "waker_pid"));
        let mut cells = vec![first, waker, cell(row, "waker_tid"), process_of(row), cell(row, "tid")];
        if with_stacks {
            cells.push(cell(row, "waker_stack"));
        }
        line(out, &cells)
    };
    let waits = report.rows_where(&WAITS, &WOKEN)?;
    if is_list {
        columns.extend(["time_ns", "duration_ns", "ready_ns"]);
        waits.for_each_row(&columns, |row| write(or_empty(readied_ns(row).map(microseconds)), row))
    } else {
        waits.sum_up(&columns, &["count"])?.iter().try_for_each(|row| write(cell(row, "count"), row))
    }
}

//! `-a drvdelay`, `-a minifilterdelay` and `-a focuschange`. The layouts are our own.

use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::View;
use tracewell_analysis::views::desktop::WINDOW_FOCUS;
use tracewell_analysis::views::drivers::{DRIVER_CALLS, MINIFILTERS};

use super::lines::{PROCESS, cell, header, line, microseconds_of, process_of, quoted};
use super::report::Report;

/// The calls that took at least `-min` microseconds.
fn calls(report: &Report<'_>, view: &View, out: &mut dyn Write) -> Result<()> {
    let least_us: u32 = report.number("min")?.unwrap_or(0);
    header(out, &["Start Time", "Duration", "Driver", "Call", "Operation", PROCESS, "ThreadID", "FileName"])?;
    let columns = ["time_ns", "duration_ns", "module", "kind", "operation", "process", "pid", "tid", "path"];
    report.rows_where(view, &[format!("duration_ns >= {least_us}us")])?.for_each_row(&columns, |row| {
        let times = ["time_ns", "duration_ns"].map(|column| microseconds_of(row, column));
        let what = ["module", "kind", "operation"].map(|column| cell(row, column));
        let whose = [process_of(row), cell(row, "tid"), quoted(&cell(row, "path"))];
        line(out, &[&times[..], &what, &whose].concat())
    })
}

pub fn drivers(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    calls(report, &DRIVER_CALLS, out)
}

pub fn minifilters(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    calls(report, &MINIFILTERS, out)
}

pub fn focus(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    header(out, &["Start Time", "Duration", PROCESS, "ThreadID"])?;
    report.rows(&WINDOW_FOCUS)?.for_each_row(&["time_ns", "duration_ns", "process", "pid", "tid"], |row| {
        let [start, duration] = ["time_ns", "duration_ns"].map(|column| microseconds_of(row, column));
        line(out, &[start, duration, process_of(row), cell(row, "tid")])
    })
}

//! The actions on files and the registry.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::memory::FAULTS;
use tracewell_analysis::views::storage::{DISK_IO, FILE_IO, REGISTRY};
use tracewell_query::Row;

use super::intervals::IntervalTable;
use super::lines::{PROCESS, cell, header, line, microseconds_of, process_of, quoted};
use super::report::Report;

pub fn filename(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let mut paths = BTreeSet::new();
    for view in [&DISK_IO, &FILE_IO, &FAULTS] {
        let files = report.rows_where(view, &["path != null"])?.sum_up(&["path"], &["count"])?;
        paths.extend(files.iter().map(|row| quoted(&cell(row, "path"))));
    }
    header(out, &["FileName"])?;
    paths.into_iter().try_for_each(|path| line(out, &[path]))
}

pub fn hardfault(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let faults = report.rows_where(&FAULTS, &["kind = hard"])?;
    let sums = faults.sum_up(&["process", "pid", "path"], &["count", "bytes", "duration_ns"])?;
    let mut rows: Vec<Row<'_>> = sums.iter().collect();
    if report.has("bytes") {
        rows.sort_by_cached_key(|row| Reverse(row.int("bytes")));
    }
    if report.has("file") {
        rows.sort_by_cached_key(|&row| cell(row, "path"));
    }
    header(out, &[PROCESS, "Count", "Bytes", "IOTime", "FileName"])?;
    for row in rows {
        let io_time = microseconds_of(row, "duration_ns");
        line(
            out,
            &[process_of(row), cell(row, "count"), cell(row, "bytes"), io_time, quoted(&cell(row, "path"))],
        )?;
    }
    Ok(())
}

pub fn registry(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    if report.has("counts") {
        return IntervalTable::of_operations(report, &REGISTRY)?.write_counts(out);
    }
    let sums =
        report.rows(&REGISTRY)?.sum_up(&["process", "pid", "operation", "key"], &["count", "duration_ns"])?;
    header(out, &[PROCESS, "Operation", "Count", "ElapsedTime", "Key"])?;
    for row in sums.iter() {
        let elapsed = microseconds_of(row, "duration_ns");
        let key = quoted(&cell(row, "key"));
        line(out, &[process_of(row), cell(row, "operation"), cell(row, "count"), elapsed, key])?;
    }
    Ok(())
}

//! The action `diskio`.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::detailed::DISK_ORDER;
use tracewell_analysis::views::storage::DISK_IO;
use tracewell_query::{Row, Rows};

use super::intervals::IntervalTable;
use super::lines::{
    PROCESS, capitalised, cell, header, hex, line, microseconds, microseconds_of, or_empty, process_of,
    quoted,
};
use super::report::Report;

const LEGEND: &str = "\
QD/I: other requests that the disk had when this one was issued
QD/C: other requests that the disk had when this one completed
IBCB: of those issued before this one, those that completed before it
IBCA: of those issued before this one, those that completed after it
IACB: of those issued after this one, those that completed before it
";

struct Column {
    heading: &'static str,
    cell: fn(Row<'_>) -> String,
}

const fn column(heading: &'static str, cell: fn(Row<'_>) -> String) -> Column {
    Column { heading, cell }
}

const REQUEST: [Column; 16] = [
    column("IO Type", |row| capitalised(&cell(row, "operation"))),
    column("Start Time", |row| microseconds_of(row, "time_ns")),
    column("End Time", |row| or_empty(end_ns(row).map(microseconds))),
    column("IO Time", |row| microseconds_of(row, "duration_ns")),
    column("Disk SrvT", |row| microseconds_of(row, "service_ns")),
    column("IO Size", |row| hex(row.int("bytes").map(i64::cast_unsigned), 8)),
    column("Byte Offset", |row| hex(row.int("offset").map(i64::cast_unsigned), 10)),
    column("Pri", |_| String::new()),
    column("QD/I", |row| or_empty(row.int("queue_depth").map(|with_itself| with_itself - 1))),
    column("QD/C", |row| cell(row, "left_pending")),
    column("IBCB", |row| cell(row, "waited_behind")),
    column("IBCA", |row| cell(row, "overtook")),
    column("IACB", |row| cell(row, "overtaken_by")),
    column(PROCESS, process_of),
    column("Disk", |row| cell(row, "disk")),
    column("Filename", |row| quoted(&cell(row, "path"))),
];

fn end_ns(request: Row<'_>) -> Option<i64> {
    Some(request.int("time_ns")?.saturating_add(request.int("duration_ns")?))
}

fn write_requests(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{LEGEND}")?;
    header(out, &REQUEST.map(|column| column.heading))?;
    let requests = report.rows(&DISK_ORDER)?;
    let columns: Vec<&str> = requests.relation.fields().iter().map(|field| &*field.name).collect();
    requests.for_each_row(&columns, |row| line(out, &REQUEST.map(|column| (column.cell)(row))))
}

/// A file's count, size and service time. It has no row for a kind of request that it had none of.
fn amounts(sums: Option<Row<'_>>) -> [String; 3] {
    match sums {
        Some(row) => [cell(row, "count"), cell(row, "bytes"), microseconds_of(row, "service_ns")],
        None => ["0"; 3].map(String::from),
    }
}

fn by_path(sums: &Rows) -> HashMap<Option<String>, Row<'_>> {
    sums.iter().map(|row| (row.text("path"), row)).collect()
}

fn write_files(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let sums_where = |conditions: &[&str]| -> Result<Rows> {
        let requests = report.rows_where(&DISK_IO, conditions)?;
        Ok(requests.sum_up(&["path"], &["count", "bytes", "service_ns", "duration_ns"])?)
    };
    let all = sums_where(&[])?;
    let reads = sums_where(&["operation = read"])?;
    let writes = sums_where(&["operation = write"])?;
    let reads = by_path(&reads);
    let writes = by_path(&writes);
    let mut files: Vec<Row<'_>> = all.iter().collect();
    files.sort_by_cached_key(|&row| {
        (Reverse(row.int("service_ns").map(microseconds)), quoted(&cell(row, "path")))
    });

    let headings = [
        "Count", "Size", "SrvT", "R-Count", "R-Size", "R-SrvT", "W-Count", "W-Size", "W-SrvT", "IOTime",
        "Filename",
    ];
    header(out, &headings)?;
    for row in files {
        let path = row.text("path");
        let mut cells =
            [Some(row), reads.get(&path).copied(), writes.get(&path).copied()].map(amounts).concat();
        cells.extend([microseconds_of(row, "duration_ns"), quoted(&path.unwrap_or_default())]);
        line(out, &cells)?;
    }
    Ok(())
}

pub fn run(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    if report.has("util") || !report.has_any(&["summary", "counts", "detail"]) {
        IntervalTable::of_disks(report, &DISK_IO)?.write_busy_shares(out)?;
    }
    if report.has("summary") {
        write_files(report, out)?;
    }
    if report.has("counts") {
        IntervalTable::of_operations(report, &DISK_IO)?.write_counts(out)?;
    }
    if report.has("detail") {
        write_requests(report, out)?;
    }
    Ok(())
}

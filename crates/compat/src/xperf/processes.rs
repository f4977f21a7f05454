//! The action `process`: the lives of processes, threads and images.

use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::lifetimes::{IMAGES, PROCESS_TREE, THREADS};
use tracewell_query::Row;

use super::lines::{
    PROCESS, cell, header, inert, line, microseconds, pointer, process_label, process_of, quoted,
};
use super::report::Report;

fn write_header(out: &mut dyn Write, kind: &str, own: &[&str]) -> Result<()> {
    header(out, &[&["Start Time", "End Time", kind, "DataPtr", PROCESS], own].concat())
}

fn write_life(out: &mut dyn Write, row: Row<'_>, kind: &str, process: String, own: &[String]) -> Result<()> {
    let time = |column, unseen: &str| {
        row.int(column).map_or(unseen.into(), |time_ns| microseconds(time_ns).to_string())
    };
    let data_pointer = String::new();
    let shared = [time("start_ns", "MIN"), time("end_ns", "MAX"), kind.into(), data_pointer, process];
    line(out, &[&shared, own].concat())
}

fn write_tree(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    report.rows(&PROCESS_TREE)?.for_each_row(&["depth", "name", "pid", "command_line"], |row| {
        let indent = "|   ".repeat(row.int("depth").unwrap_or(0) as usize);
        let mut text = format!("{indent}{} ({})", row.value("name"), row.value("pid"));
        if report.has("withcmdline") {
            text += &format!(", {}", row.value("command_line"));
        }
        Ok(writeln!(out, "{}", inert(&text))?)
    })
}

fn write_processes(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let columns = ["start_ns", "end_ns", "name", "pid", "parent_pid", "command_line"];
    report.rows(&PROCESS_TREE)?.for_each_row(&columns, |row| {
        let session_id = String::new();
        let unique_key = String::new();
        let mut own = vec![cell(row, "parent_pid"), session_id, unique_key];
        if report.has("withcmdline") {
            own.push(cell(row, "command_line"));
        }
        write_life(out, row, "Process", process_label(&cell(row, "name"), &cell(row, "pid")), &own)
    })
}

fn write_threads(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    report.rows(&THREADS)?.for_each_row(&["start_ns", "end_ns", "process", "pid", "tid"], |row| {
        write_life(out, row, "Thread", process_of(row), &[cell(row, "tid")])
    })
}

fn write_images(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let columns = ["start_ns", "end_ns", "process", "pid", "address", "bytes", "path"];
    report.rows(&IMAGES)?.for_each_row(&columns, |row| {
        let base = row.int("address").map(i64::cast_unsigned);
        let end = base.zip(row.int("bytes")).map(|(base, bytes)| base.wrapping_add_signed(bytes));
        write_life(
            out,
            row,
            "Image",
            process_of(row),
            &[pointer(base), pointer(end), quoted(&cell(row, "path"))],
        )
    })
}

pub fn run(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    if report.has("tree") {
        return write_tree(report, out);
    }
    let mut of_process = vec!["ParentPID", "SessionID", "UniqueKey"];
    if report.has("withcmdline") {
        of_process.push("Command Line");
    }
    write_header(out, "Process", &of_process)?;
    if report.has("thread") {
        write_header(out, "Thread", &["ThreadID"])?;
    }
    if report.has("image") {
        write_header(out, "Image", &["BaseAddr", "EndAddr", "FileName"])?;
    }
    writeln!(out)?;
    write_processes(report, out)?;
    if report.has("thread") {
        write_threads(report, out)?;
    }
    if report.has("image") {
        write_images(report, out)?;
    }
    Ok(())
}

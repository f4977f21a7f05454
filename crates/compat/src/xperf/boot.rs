//! `-a boot`, as the part of xperf's XML that scripts read, and `-a services`.

use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::boot::{BOOT, IDLE_TO_FINISH_NS, Phase};
use tracewell_analysis::views::services::SERVICE_STARTS;
use tracewell_query::Row;

use super::lines::{PROCESS, cell, header, line, microseconds_of, process_of};
use super::report::Report;

pub const XML_START: &str = "<results timeFormat=\"msec\">\n";
/// In the order of [`Phase::ALL`].
const INTERVALS: [&str; 5] = ["PreSMSS", "SMSSInit", "WinlogonInit", "ExplorerInit", "PostExplorerPeriod"];
const NS_PER_MS: i64 = 1_000_000;
const STEP_COLUMNS: [&str; 4] = ["time_ns", "duration_ns", "name", "unfinished"];

/// The start and the end, in milliseconds.
fn times(row: Row<'_>) -> (i64, i64) {
    let start_ns = row.int("time_ns").unwrap_or(0);
    (start_ns / NS_PER_MS, (start_ns + row.int("duration_ns").unwrap_or(0)) / NS_PER_MS)
}

fn attribute(row: Row<'_>, column: &str) -> String {
    quick_xml::escape::escape(tracewell_base::printable(&cell(row, column)).to_string()).into_owned()
}

pub fn boot(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let mut phases = [None; INTERVALS.len()];
    report.rows_where(&BOOT, &["kind = phase"])?.for_each_row(&STEP_COLUMNS, |row| {
        let place = Phase::ALL.iter().position(|phase| phase.name() == cell(row, "name"));
        if let Some(place) = place.filter(|_| row.int("unfinished") != Some(1)) {
            phases[place] = Some(times(row));
        }
        anyhow::Ok(())
    })?;
    // xperf counts in the idle time that ends a boot, and gives -1 for an end that it did not find.
    if let Some((_, end)) = &mut phases[Phase::PostBoot as usize] {
        *end += IDLE_TO_FINISH_NS / NS_PER_MS;
    }
    let end_of = |phase: Phase| phases[phase as usize].map_or(-1, |(_, end)| end);
    write!(out, "{XML_START}")?;
    writeln!(out, "\t<boot>")?;
    writeln!(
        out,
        "\t\t<timing bootDoneViaExplorer=\"{}\" bootDoneViaPostBoot=\"{}\" postBootRequiredIdleTime=\"{}\"/>",
        end_of(Phase::Explorer),
        end_of(Phase::PostBoot),
        IDLE_TO_FINISH_NS / NS_PER_MS
    )?;
    for (name, phase) in INTERVALS.into_iter().zip(phases) {
        if let Some((start, end)) = phase {
            let duration = end - start;
            writeln!(
                out,
                "\t\t<interval name=\"{name}\" startTime=\"{start}\" endTime=\"{end}\" duration=\"{duration}\"/>"
            )?;
        }
    }
    writeln!(out, "\t\t<services>")?;
    let columns = ["time_ns", "duration_ns", "service", "process", "pid"];
    report.rows_where(&SERVICE_STARTS, &["outcome = running"])?.for_each_row(&columns, |row| {
        let (start, end) = times(row);
        writeln!(
            out,
            "\t\t\t<serviceTransition name=\"{}\" transition=\"start\" totalTransitionTimeDelta=\"{}\" container=\"{} ({})\" startedAt=\"{start}\" endedAt=\"{end}\"/>",
            attribute(row, "service"),
            end - start,
            attribute(row, "process"),
            attribute(row, "pid"),
        )?;
        anyhow::Ok(())
    })?;
    writeln!(out, "\t\t</services>\n\t</boot>\n</results>")?;
    Ok(())
}

pub fn services(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    header(out, &["Service Name", "Start Time", "Duration", "Outcome", PROCESS])?;
    let columns = ["service", "time_ns", "duration_ns", "outcome", "process", "pid"];
    report.rows(&SERVICE_STARTS)?.for_each_row(&columns, |row| {
        let [start, duration] = ["time_ns", "duration_ns"].map(|column| microseconds_of(row, column));
        line(out, &[cell(row, "service"), start, duration, cell(row, "outcome"), process_of(row)])
    })
}

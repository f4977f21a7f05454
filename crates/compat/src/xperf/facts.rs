//! The actions on the trace as a whole: its statistics, its machine and its marks.

use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::all_events::ALL_EVENTS;
use tracewell_analysis::views::configuration::{CONFIGURATION, SERVICES};
use tracewell_analysis::views::events::MARKS;

use super::lines::{cell, header, inert, line, microseconds_of};
use super::report::Report;
use crate::tool::Tool;

const NS_PER_SECOND: i64 = 1_000_000_000;
const NS_PER_TICK: i64 = 100;

/// The options of `sysconfig`, each with words that the categories of its facts hold.
const CATEGORIES: [(&str, &[&str]); 10] = [
    ("cpu", &["machine", "processor", "cpu"]),
    ("memory", &["machine", "memory"]),
    ("build", &["machine", "build"]),
    ("disk", &["disk", "volume"]),
    ("nic", &["network"]),
    ("video", &["video"]),
    ("power", &["power"]),
    ("irq", &["irq", "interrupt"]),
    ("pnp", &["pnp", "device"]),
    ("services", &[]),
];

fn date(unix_ns: i64) -> String {
    let time = jiff::Timestamp::from_nanosecond(unix_ns.into()).unwrap_or_default();
    format!("{}.{:07}", time.strftime("%Y/%m/%d:%H:%M:%S"), unix_ns.rem_euclid(NS_PER_SECOND) / NS_PER_TICK)
}

fn length(length_ns: i64) -> String {
    let ticks = length_ns % NS_PER_SECOND / NS_PER_TICK;
    let seconds = length_ns / NS_PER_SECOND;
    let minutes = seconds / 60;
    let hours = minutes / 60;
    format!("{}:{:02}:{:02}:{:02}.{ticks:07}", hours / 24, hours % 24, minutes % 60, seconds % 60)
}

pub fn tracestats(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    if let Some(zone) = report.arguments("timezone").iter().find(|zone| !zone.eq_ignore_ascii_case("utc")) {
        return Err(Tool::Xperf.unsupported(format_args!("-timezone {zone}")));
    }
    let manifest = &report.analysis.trace.manifest;
    let files = &report.subject.files;
    let end = |start_ns: i64| {
        let length_ns = manifest.duration_ns;
        format!("{} (+ {})", date(start_ns.saturating_add(length_ns)), length(length_ns))
    };
    for (label, value) in [
        ("Number of Processors", manifest.machine.cpus.map(|cpus| cpus.to_string())),
        ("OS Version", manifest.machine.os.clone()),
        ("Start time (UTC)", manifest.origin_unix_ns.map(date)),
        ("End time (UTC)", manifest.origin_unix_ns.map(end)),
        ("Total # Lost Buffers", Some(report.lost_buffers().to_string())),
        ("Total # Lost Events", Some(manifest.lost_events.to_string())),
        ("Total # Events", Some(manifest.records.to_string())),
        ("Number of Traces", Some(files.len().to_string())),
    ] {
        if let Some(value) = value {
            writeln!(out, "{label:<20} : {}", inert(&value))?;
        }
    }
    for file in files {
        writeln!(out, "\nTrace name: {}", file.display())?;
    }
    if report.has("detail") {
        writeln!(out)?;
        header(out, &["TotalCount", "Provider", "Name"])?;
        for row in report.rows(&ALL_EVENTS)?.sum_up(&["provider", "event"], &["count"])?.iter() {
            line(out, &[cell(row, "count"), cell(row, "provider"), cell(row, "event")])?;
        }
    }
    Ok(())
}

fn write_settings(report: &Report<'_>, is_wanted: impl Fn(&str) -> bool, out: &mut dyn Write) -> Result<()> {
    let mut last_heading = String::new();
    report.rows(&CONFIGURATION)?.for_each_row(&["category", "item", "property", "value"], |row| {
        let category = cell(row, "category");
        if !is_wanted(&category) {
            return Ok(());
        }
        let heading = format!("{category} {}", row.value("item"));
        if heading != last_heading {
            writeln!(out, "\n{}", inert(heading.trim_end()))?;
            last_heading = heading;
        }
        Ok(writeln!(out, "    {:<24}: {}", inert(&cell(row, "property")), inert(&cell(row, "value")))?)
    })
}

fn write_services(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    const COLUMNS: [&str; 4] = ["name", "pid", "state", "display_name"];
    if SERVICES.is_empty(report.analysis)? {
        return Ok(());
    }
    writeln!(out)?;
    header(out, &["Service Name", "PID", "State", "Display Name"])?;
    report.rows(&SERVICES)?.for_each_row(&COLUMNS, |row| line(out, &COLUMNS.map(|column| cell(row, column))))
}

pub fn sysconfig(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let chosen: Vec<&[&str]> =
        CATEGORIES.iter().filter(|(option, _)| report.has(option)).map(|(_, words)| *words).collect();
    let wants_all = chosen.is_empty();
    let words = chosen.concat();
    write_settings(report, |category| wants_all || words.iter().any(|word| category.contains(word)), out)?;
    if wants_all || report.has("services") {
        write_services(report, out)?;
    }
    Ok(())
}

pub fn marks(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    header(out, &["Mark Type", "TimeStamp", "Label"])?;
    report.rows(&MARKS)?.for_each_row(&["time_ns", "text"], |row| {
        line(out, &["Mark".into(), microseconds_of(row, "time_ns"), cell(row, "text")])
    })
}

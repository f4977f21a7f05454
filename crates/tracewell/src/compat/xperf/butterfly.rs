//! The action `stack`: functions by their hits, with their callers and callees, as HTML.

use std::io::Write;

use anyhow::Result;
use regex::RegexBuilder;
use tracewell_analysis::stacks::{Arrangement, StackSource};
use tracewell_analysis::views;
use tracewell_query::{Relation, Rows};

use super::report::Report;
use crate::compat::{number, wrong};
use tracewell_base::printable;

const DEFAULT_LEAST_HITS: f64 = 10.0;
/// What xperf calls the events of each view that has stacks. The first is the default.
const EVENTS: [(&str, &str); 9] = [
    ("SampledProfile Sampled Profile", "samples"),
    ("CSwitch", "waits"),
    ("DiskReadInit DiskWriteInit", "disk_io"),
    ("FileIoCreate FileIoRead FileIoWrite", "file_io"),
    ("RegQueryValue RegSetValue Registry", "registry"),
    ("HardFault PageFault", "faults"),
    ("VirtualAlloc HeapAlloc", "allocations"),
    ("SysCallEnter", "syscalls"),
    ("TcpSend TcpRecv UdpSend UdpRecv", "network"),
];

struct Function {
    name: String,
    exclusive: f64,
    inclusive: f64,
    role: String,
}

fn functions(rows: &Rows) -> Vec<Function> {
    let function = |row: tracewell_query::Row<'_>| Function {
        name: row.value("name").to_string(),
        exclusive: number(&row.value("exc_count")),
        inclusive: number(&row.value("inc_count")),
        role: rows.position("role").and_then(|_| row.text("role")).unwrap_or_default(),
    };
    rows.iter().map(function).collect()
}

fn table(
    out: &mut dyn Write,
    id: &str,
    title: &str,
    names: &str,
    rows: impl Iterator<Item = Vec<String>>,
) -> Result<()> {
    writeln!(out, "<a id='{id}'><h2>{title}</h2></a>\n<table>")?;
    writeln!(out, "<thead><tr><th>{}</th></tr></thead>\n<tbody>", names.replace(", ", "</th><th>"))?;
    for row in rows {
        let escaped = row
            .iter()
            .map(|text| printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
        writeln!(
            out,
            "<tr><td>{}</td></tr>",
            escaped.collect::<Vec<_>>().join("</td><td>").replace("!?<", "!***unknown***<")
        )?;
    }
    Ok(writeln!(out, "</tbody></table>")?)
}

fn source(report: &Report<'_>) -> Result<StackSource> {
    let any_of = |option| report.arguments(option).join("|");
    let pattern = RegexBuilder::new(&any_of("event"))
        .case_insensitive(true)
        .build()
        .map_err(|fault| wrong(fault.to_string()))?;
    let found = EVENTS.iter().find(|(events, _)| pattern.is_match(events));
    let (_, view) = found
        .ok_or_else(|| wrong(format!("-event matches none of: {}", EVENTS.map(|known| known.0).join(" "))))?;
    let conditions = [
        ("process", format!("process ~ \"{}\"", any_of("process"))),
        ("symbol", format!("stack ~ \"{}\"", any_of("symbol"))),
        ("tid", format!("tid = {}", any_of("tid"))),
    ];
    let mut selection = report.with_conditions(&Vec::from_iter(
        conditions.iter().filter(|own| report.has(own.0)).map(|own| &*own.1),
    ));
    selection.processes = report.arguments("pid").to_vec();
    Ok(StackSource {
        view: views::find(view)?,
        weight: Some("count".into()),
        selection,
        event: None,
        by_line: false,
        with_when: false,
    })
}

pub fn run(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let least = report.option("butterfly").filter(|option| !option.arguments.is_empty());
    let least = least.map_or(Ok(DEFAULT_LEAST_HITS), |option| option.number())?;
    let stacks = report.analysis.stacks(&source(report)?)?;
    if stacks.count == 0.0 {
        crate::output::note("warning: no stack matches these options");
    }
    let (view, by_module) = (
        stacks.arranged(&Arrangement::default())?,
        Arrangement { by_module: true, ..Arrangement::default() },
    );
    let is_owner = |name: &str| {
        name == "ROOT"
            || name.starts_with("Thread (")
            || name.starts_with("Process") && name.contains(" Args:")
    };
    let (owners, mut code): (Vec<_>, Vec<_>) =
        functions(&view.by_name()).into_iter().partition(|row| is_owner(&row.name));
    code.retain(|row| row.inclusive >= least);
    let share = |hits: f64| format!("{:.2}%", 100.0 * hits / stacks.count.max(1.0));
    let exclusive = |row: &Function| {
        vec![row.name.clone(), row.exclusive.to_string(), share(row.exclusive), row.inclusive.to_string()]
    };
    let inclusive = |row: &Function| {
        vec![row.name.clone(), row.inclusive.to_string(), share(row.inclusive), row.exclusive.to_string()]
    };
    let (by_exclusive, by_inclusive) =
        ("exclusive hits, total percent, inclusive hits", "inclusive hits, total percent, exclusive hits");

    writeln!(out, "<!DOCTYPE html>\n<html><head><meta charset='utf-8'><title>Stacks</title></head><body>")?;
    let processes = owners.iter().filter(|row| row.name.starts_with("Process"));
    table(
        out,
        "TblP",
        "Processes and Root functions",
        &format!("process, {by_inclusive}"),
        processes.map(inclusive),
    )?;
    let modules = functions(&stacks.arranged(&by_module)?.by_name());
    let modules = modules.iter().filter(|row| !is_owner(&row.name));
    table(
        out,
        "TblME",
        "Modules by Exclusive Hits",
        &format!("module name, {by_exclusive}"),
        modules.map(exclusive),
    )?;
    table(
        out,
        "TblSE",
        "Functions by Exclusive Hits",
        &format!("function name, {by_exclusive}"),
        code.iter().map(exclusive),
    )?;
    code.sort_by(|one, other| other.inclusive.total_cmp(&one.inclusive));
    table(
        out,
        "TblSI",
        "Functions by UniInclusive Hits",
        &format!("function name, {by_inclusive}"),
        code.iter().map(inclusive),
    )?;
    let mut wings = Vec::new();
    for focus in &code {
        let around = functions(&view.caller_callee(&focus.name)?);
        for (role, arrow) in [("focus", ""), ("caller", "<-- "), ("callee", "--> ")] {
            let rows = around.iter().filter(|row| row.role == role).map(inclusive);
            wings.extend(rows.map(|mut row| (row[0].insert_str(0, arrow), row).1));
        }
    }
    let title = "Functions by Multi-Inclusive Hits with Callers and Callees";
    table(out, "TblSN", title, &format!("function name, {by_inclusive}"), wings.into_iter())?;
    Ok(writeln!(out, "</body></html>")?)
}

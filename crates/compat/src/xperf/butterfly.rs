//! The action `stack`: functions by their hits, with their callers and callees, as HTML.
//!
//! The page is made for sending, so it holds no program's arguments.

use std::io::Write;

use anyhow::Result;
use quick_xml::escape::partial_escape;
use regex::RegexBuilder;
use tracewell_analysis::Selection;
use tracewell_analysis::stacks::Arrangement;
use tracewell_analysis::views::{View, cpu, memory, network, scheduling, storage};
use tracewell_answers::stacks::{Shape, StackQuery};
use tracewell_base::printable;
use tracewell_stacks::{CallTree, FrameKind, NameRow, NodeKey};

use super::lines::percent;
use super::report::{Report, one_of};
use crate::tool::wrong;

pub const PAGE_START: &str =
    "<!DOCTYPE html>\n<html><head><meta charset='utf-8'><title>Stacks</title></head><body>\n";
const DEFAULT_LEAST_HITS: f64 = 10.0;
/// What xperf calls the events of each view that has stacks. The first is the default.
const EVENTS: [(&str, &View); 9] = [
    ("SampledProfile Sampled Profile", &cpu::SAMPLES),
    ("CSwitch", &scheduling::WAITS),
    ("DiskReadInit DiskWriteInit", &storage::DISK_IO),
    ("FileIoCreate FileIoRead FileIoWrite", &storage::FILE_IO),
    ("RegQueryValue RegSetValue Registry", &storage::REGISTRY),
    ("HardFault PageFault", &memory::FAULTS),
    ("VirtualAlloc HeapAlloc", &memory::ALLOCATIONS),
    ("SysCallEnter", &scheduling::SYSCALLS),
    ("TcpSend TcpRecv UdpSend UdpRecv", &network::NETWORK),
];

/// Which hits a table puts first, and gives the share of.
#[derive(Clone, Copy)]
enum Lead {
    Exclusive,
    Inclusive,
}

struct Table {
    id: &'static str,
    title: &'static str,
    subject: &'static str,
    lead: Lead,
}

const PROCESSES: Table =
    Table { id: "TblP", title: "Processes and Root functions", subject: "process", lead: Lead::Inclusive };
const MODULES: Table =
    Table { id: "TblME", title: "Modules by Exclusive Hits", subject: "module name", lead: Lead::Exclusive };
const BY_EXCLUSIVE: Table = Table {
    id: "TblSE",
    title: "Functions by Exclusive Hits",
    subject: "function name",
    lead: Lead::Exclusive,
};
const BY_INCLUSIVE: Table =
    Table { id: "TblSI", title: "Functions by UniInclusive Hits", lead: Lead::Inclusive, ..BY_EXCLUSIVE };
const WINGS: Table = Table {
    id: "TblSN",
    title: "Functions by Multi-Inclusive Hits with Callers and Callees",
    ..BY_INCLUSIVE
};

struct Entry {
    name: String,
    exclusive: f64,
    inclusive: f64,
}

impl Entry {
    fn new(tree: &CallTree, row: &NameRow, arrow: &str) -> Self {
        let frame = tree.frame(row.name);
        let name = if frame.is_unnamed() {
            format!("{arrow}{}!***unknown***", frame.module().unwrap_or("?"))
        } else {
            format!("{arrow}{}", frame.short())
        };
        Self { name, exclusive: row.exc.count, inclusive: row.inc.count }
    }
}

fn entries(tree: &CallTree, rows: &[NameRow]) -> Vec<Entry> {
    rows.iter().map(|row| Entry::new(tree, row, "")).collect()
}

impl Table {
    fn write(&self, out: &mut dyn Write, entries: &[Entry], all_hits: f64) -> Result<()> {
        let Self { id, title, subject, lead } = self;
        let [first, last] = match lead {
            Lead::Exclusive => ["exclusive", "inclusive"],
            Lead::Inclusive => ["inclusive", "exclusive"],
        };
        writeln!(out, "<a id='{id}'><h2>{title}</h2></a>\n<table>")?;
        writeln!(
            out,
            "<thead><tr><th>{subject}</th><th>{first} hits</th><th>total percent</th><th>{last} hits</th></tr></thead>\n<tbody>"
        )?;
        for entry in entries {
            let [first, last] = match lead {
                Lead::Exclusive => [entry.exclusive, entry.inclusive],
                Lead::Inclusive => [entry.inclusive, entry.exclusive],
            };
            let name = partial_escape(printable(&entry.name));
            let share = percent(first, all_hits);
            writeln!(out, "<tr><td>{name}</td><td>{first}</td><td>{share}%</td><td>{last}</td></tr>")?;
        }
        Ok(writeln!(out, "</tbody></table>")?)
    }
}

fn source(report: &Report<'_>) -> Result<&'static View> {
    let pattern = RegexBuilder::new(&report.arguments("event").join("|")).case_insensitive(true).build();
    let pattern = pattern.map_err(|fault| wrong(fault.to_string()))?;
    match EVENTS.iter().find(|(events, _)| pattern.is_match(events)) {
        Some((_, view)) => Ok(view),
        None => Err(wrong(format!("-event matches none of: {}", EVENTS.map(|(events, _)| events).join(" ")))),
    }
}

fn query(report: &Report<'_>) -> Result<StackQuery> {
    let mut conditions = Vec::new();
    for (option, column) in [("process", "process"), ("symbol", "stack")] {
        if report.has(option) {
            conditions.push(format!("{column} ~ \"{}\"", report.arguments(option).join("|")));
        }
    }
    if let Some(tids) = report.option("tid") {
        conditions.push(one_of("tid", tids.ids()?));
    }
    let processes = report.arguments("pid").to_vec();
    Ok(StackQuery {
        source: Some(source(report)?),
        weight: Some("count".into()),
        selection: Selection { processes, conditions, ..report.selection.clone() },
        arrangement: Arrangement { hide_arguments: true, ..Arrangement::default() },
        ..StackQuery::default()
    })
}

fn processes(tree: &CallTree) -> Vec<NameRow> {
    tree.by_name().into_iter().filter(|row| tree.frame(row.name).kind() == FrameKind::Process).collect()
}

/// All but the root, the processes and the threads.
fn code(tree: &CallTree) -> Vec<NameRow> {
    let is_code = |row: &NameRow| {
        matches!(tree.frame(row.name).kind(), FrameKind::Code | FrameKind::Marker)
            && row.name != tree.node(NodeKey::ROOT).name
    };
    tree.by_name().into_iter().filter(is_code).collect()
}

fn wings(tree: &CallTree, functions: &[NameRow]) -> Vec<Entry> {
    let mut wings = Vec::new();
    for function in functions {
        let around = tree.caller_callee(function.name);
        wings.push(Entry::new(tree, &around.focus, ""));
        wings.extend(around.callers.iter().map(|caller| Entry::new(tree, caller, "<-- ")));
        wings.extend(around.callees.iter().map(|callee| Entry::new(tree, callee, "--> ")));
    }
    wings
}

pub fn run(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let least_hits = report.number("butterfly")?.unwrap_or(DEFAULT_LEAST_HITS);
    let query = query(report)?;
    let by_function = report.subject.stacks(&query)?;
    let by_module = report.subject.stacks(&StackQuery { shape: Shape::Module, ..query })?;
    let all_hits = by_function.stacks.count;
    if all_hits == 0.0 {
        report.host.note("warning: no stack matches these options");
    }
    let tree = &by_function.view().tree;
    let modules = &by_module.view().tree;
    let mut functions = code(tree);
    functions.retain(|row| row.inc.count >= least_hits);

    write!(out, "{PAGE_START}")?;
    PROCESSES.write(out, &entries(tree, &processes(tree)), all_hits)?;
    MODULES.write(out, &entries(modules, &code(modules)), all_hits)?;
    BY_EXCLUSIVE.write(out, &entries(tree, &functions), all_hits)?;
    functions.sort_by(|one, other| other.inc.count.total_cmp(&one.inc.count));
    BY_INCLUSIVE.write(out, &entries(tree, &functions), all_hits)?;
    WINGS.write(out, &wings(tree, &functions), all_hits)?;
    Ok(writeln!(out, "</body></html>")?)
}

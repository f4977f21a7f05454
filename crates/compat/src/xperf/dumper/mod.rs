//! The action `dumper`: every row of every table as xperf's events, in time order.
//!
//! A row here is an interval, and xperf prints its start and its end. So lines wait in a queue until their time.

mod fields;
mod frames;
mod layouts;
mod line;
mod lives;
mod queue;
mod tables;

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::all_events::ALL_EVENTS;
use tracewell_analysis::views::storage::DISK_IO;
use tracewell_model::tables::EventType;
use tracewell_query::{Row, Scan};

use super::lines::{cell, inert, or_empty};
use super::report::{Report, one_of};
use fields::Fields;
use frames::Frames;
use line::{Line, write_heading};
use queue::Queue;
use tables::{Dump, Event, LAID_OUT};

/// The columns that every event has.
const SHARED: [&str; 7] = ["time_ns", "process", "pid", "tid", "cpu", "provider", "event"];

/// The fields of each kind of event that has no layout of xperf's own, by its name.
type Headings = BTreeMap<String, Vec<String>>;

fn generic_name(event: Row<'_>) -> String {
    format!("{}/{}", event.value("provider"), event.value("event"))
}

/// The events of the providers that `-provider` gives by name or GUID, or without it all.
fn chosen_events(report: &Report<'_>) -> Result<Scan> {
    let Some(wanted) = report.option("provider") else { return report.rows(&ALL_EVENTS) };
    let is_wanted = |kind: &&EventType| {
        let mut wanted = wanted.arguments.iter().map(|name| name.trim_matches(['{', '}']));
        wanted.any(|name| {
            kind.provider_guid.iter().chain([&kind.provider]).any(|own| own.eq_ignore_ascii_case(name))
        })
    };
    let kinds = report.analysis.trace.names.event_types.iter().filter(is_wanted);
    report.rows_where(&ALL_EVENTS, &[one_of("provider", kinds.map(|kind| &kind.provider))])
}

fn headings(events: &Scan) -> Result<Headings> {
    let is_laid_out = one_of("provider", LAID_OUT.iter().map(|known| known.table.name));
    let generic = events.clone().matching(&[format!("not {is_laid_out}")])?;
    let mut headings = Headings::new();
    generic.for_each_row(&["provider", "event", "fields"], |event| -> Result<()> {
        let known = headings.entry(generic_name(event)).or_default();
        for name in Fields::own_of(event).names() {
            if !known.contains(name) {
                known.push(name.clone());
            }
        }
        Ok(())
    })?;
    Ok(headings)
}

fn write_facts(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let manifest = &report.analysis.trace.manifest;
    let files = &report.subject.files;
    let bytes: u64 = files.iter().flat_map(std::fs::metadata).map(|about| about.len()).sum();
    let pointer_bytes =
        manifest.machine.arch.as_deref().map(|arch| if ["x86", "arm"].contains(&arch) { 4 } else { 8 });
    writeln!(
        out,
        "OS Version: {}, Trace Size: {}KB, Events Lost: {}, Buffers lost: {}, Trace Start: {}, Trace Length: {} sec, \
         PointerSize: {}, Trace Name: {}",
        inert(manifest.machine.os.as_deref().unwrap_or("unknown").trim_start_matches("Windows ")),
        bytes >> 10,
        manifest.lost_events,
        report.lost_buffers(),
        or_empty(manifest.origin_unix_ns.map(tracewell_etl::unix_ns_to_filetime)),
        manifest.duration_ns / 1_000_000_000,
        or_empty(pointer_bytes),
        files.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>().join(" "),
    )?;
    // A ring has overwritten what came before.
    let first_us = manifest.start_ns.max(0) / 1000;
    Ok(writeln!(
        out,
        "FirstReliableEventTimeStamp, {first_us}\nFirstReliableCSwitchEventTimeStamp, {first_us}"
    )?)
}

fn write_header(report: &Report<'_>, headings: &Headings, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "BeginHeader")?;
    for layout in layouts::ALL {
        write_heading(out, layout.name, layout, &[])?;
    }
    for (name, fields) in headings {
        write_heading(out, name, &layouts::GENERIC, fields)?;
    }
    writeln!(out, "EndHeader")?;
    write_facts(report, out)
}

fn service_times_ns(report: &Report<'_>) -> Result<VecDeque<Option<i64>>> {
    let requests = report.rows(&DISK_IO)?;
    let rows = requests.to_rows(&[requests.relation.find("service_ns")?])?;
    Ok(rows.iter().map(|request| request.int("service_ns")).collect())
}

fn add_event(dump: &mut Dump, headings: &Headings, frames: &Frames<'_>, time_ns: i64, row: Row<'_>) {
    let shared = Fields::of_columns(row, &SHARED);
    let own = Fields::own_of(row);
    let stack = frames.of(row.id("stack"), row.int("pid").map(|pid| pid as u32));
    let name = generic_name(row);
    let provider = cell(row, "provider");
    if let Some(heading) = headings.get(&name) {
        let more = heading.iter().map(|field| own.text(field)).collect();
        dump.queue.add_line(time_ns, Line::generic(name, shared, more, stack));
    } else if let Some(known) = LAID_OUT.iter().find(|known| known.table.name == provider) {
        (known.add)(dump, Event { time_ns, name: cell(row, "event"), fields: shared.with_all(own), stack });
    }
}

pub fn run(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let trace = &report.analysis.trace;
    let events = chosen_events(report)?;
    let headings = headings(&events)?;
    write_header(report, &headings, out)?;

    let mut dump = Dump { queue: Queue::default(), service_times_ns: service_times_ns(report)? };
    if !report.has("provider") {
        lives::add_all(&mut dump.queue, trace);
    }
    let frames = Frames::new(&trace.names);
    let range = report.selection.range();
    events.for_each_row(&[&SHARED[..], &["fields", "stack"]].concat(), |row| -> Result<()> {
        let time_ns = row.int("time_ns").unwrap_or(0);
        dump.queue.write_before(time_ns, range, out)?;
        add_event(&mut dump, &headings, &frames, time_ns, row);
        Ok(())
    })?;
    dump.queue.write_before(i64::MAX, range, out)
}

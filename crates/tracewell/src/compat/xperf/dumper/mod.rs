//! The action `dumper`: every row of every table as xperf's events, in time order.
//!
//! A row here is an interval, and xperf prints its start and its end. So lines wait in a queue until their time.

mod layouts;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::Write;
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::{Value, json};
use tracewell_analysis::views::all_events::ALL_EVENTS;
use tracewell_model::{Batch, FrameId, Id, ModuleId, Names, ProcessId, StackId};

use super::actions::lost_buffers;
use super::report::{Report, file_name, inert};
use crate::compat::number;
use layouts::{Fields, integer, text};

/// The columns of `all_events` that every row has, then its own as JSON, then its stack.
const COLUMNS: [&str; 9] =
    ["time_ns", "process", "pid", "tid", "cpu", "provider", "event", "fields", "stack"];
/// Lines that are only decided when their time comes. A switch to idle is void if a thread took the CPU.
const SWITCH: &str = "CSwitch";
const SLICE_END: &str = "";

struct Line {
    name: String,
    fields: Fields,
    /// The fields of a provider's event.
    more: Vec<String>,
    /// Innermost first.
    stack: Vec<(u64, String)>,
}

struct Dumper<'a> {
    report: &'a Report<'a>,
    names: &'a Names,
    /// By time, then slice ends last, then as they were queued.
    queue: BTreeMap<(i64, bool, usize), Line>,
    queued: usize,
    /// What to add to an address in a module, by the pid, which the kernel's modules lack.
    bases: HashMap<(Option<u32>, ModuleId), u64>,
    /// The fields of each provider's event, in the order of its heading.
    headings: BTreeMap<String, Vec<String>>,
    service_times_ns: VecDeque<i64>,
    /// The slice on each CPU, and the latest wait of each thread.
    running: HashMap<i64, Fields>,
    waits: HashMap<i64, Line>,
}

fn object(value: Value) -> Fields {
    if let Value::Object(fields) = value { fields } else { Fields::new() }
}

impl Dumper<'_> {
    fn push(&mut self, time_ns: i64, name: &str, fields: Fields, stack: Vec<(u64, String)>) {
        self.push_line(time_ns, Line { name: name.into(), fields, more: Vec::new(), stack });
    }

    fn push_line(&mut self, time_ns: i64, line: Line) {
        self.queued += 1;
        self.queue.insert((time_ns, line.name == SLICE_END, self.queued), line);
    }

    fn push_lifetimes(&mut self) {
        let names = self.names;
        let mut add =
            |kind, (start_ns, end_ns): (Option<i64>, Option<i64>), process: Option<ProcessId>, own: Value| {
                let (mut fields, process) = (object(own), process.map(|process| &names.processes[process]));
                fields.extend(object(process.map_or(
                    json!({"process": "Idle", "pid": 0}),
                    |row| json!({"process": row.name, "pid": row.pid}),
                )));
                let last_ns = self.report.analysis.trace.manifest.duration_ns;
                for (time_ns, unseen_ns, phase) in [(start_ns, 0, "Start"), (end_ns, last_ns, "End")] {
                    let name = format!("{kind}-{}{phase}", if time_ns.is_none() { "DC" } else { "" });
                    self.push(time_ns.unwrap_or(unseen_ns), &name, fields.clone(), Vec::new());
                }
                if kind == "T" && !text(fields.get("name")).is_empty() {
                    self.push(start_ns.unwrap_or(0), "ThreadName", fields, Vec::new());
                }
            };
        for (id, row) in names.processes.entries() {
            let own = json!({"parent_pid": row.parent_pid, "command_line": row.command_line, "exit_code": row.exit_code});
            add("P", (row.start_ns, row.end_ns), Some(id), own);
        }
        for row in names.threads.iter() {
            add("T", (row.start_ns, row.end_ns), row.process, json!({"tid": row.tid, "name": row.name}));
        }
        for row in names.mappings.iter() {
            let (module, end) = (&names.modules[row.module], row.address.0.wrapping_add(row.bytes as u64));
            let own = json!({"address": row.address.0, "end": end, "timestamp": module.link_timestamp, "path": module.path});
            add("I", (row.start_ns, row.end_ns), row.process, own);
        }
    }

    fn frames(&self, stack: Option<StackId>, pid: Option<u32>) -> Vec<(u64, String)> {
        let names = self.names;
        let describe = |(depth, id): (usize, FrameId)| {
            let frame = names.frames[id];
            let base = frame
                .module
                .and_then(|module| [pid, None].iter().find_map(|&pid| self.bases.get(&(pid, module))));
            // A caller is kept as one below its return address.
            let address = frame
                .address
                .map_or(0, |own| own.0.wrapping_add(*base.unwrap_or(&0)).wrapping_add((depth > 0).into()));
            let function = names.symbols(id).first().map(|symbol| symbol.name).or(frame.name);
            let module = frame.module.map_or("\"Unknown\"", |module| file_name(&names.modules[module]));
            (
                address,
                function.map_or_else(
                    || format!("{module}!{address:#018x}"),
                    |name| format!("{module}!{}", names.text(name)),
                ),
            )
        };
        stack.into_iter().flat_map(|stack| names.walk(stack)).enumerate().map(describe).collect()
    }

    /// Queues the lines of one row of `table`.
    fn add(&mut self, table: &str, mut fields: Fields, own: Fields, stack: Vec<(u64, String)>) {
        let (time_ns, event) = (integer(&fields, "time_ns"), text(fields.get("event")));
        if let Some(heading) = self.headings.get(&format!("{table}/{event}")) {
            let more = heading.iter().map(|field| text(own.get(field))).collect();
            return self.push_line(time_ns, Line { name: format!("{table}/{event}"), fields, more, stack });
        }
        fields.extend(own);
        let (end_ns, has_end) =
            (time_ns.saturating_add(integer(&fields, "duration_ns")), fields.contains_key("duration_ns"));
        let routine = ["function", "name"].iter().find_map(|name| fields.get(*name));
        let routine = format!(
            "{}!{}",
            Some(text(fields.get("module"))).filter(|name| !name.is_empty()).unwrap_or("\"Unknown\"".into()),
            text(routine)
        );
        let end = integer(&fields, "address").wrapping_add(integer(&fields, "bytes"));
        fields.extend(object(json!({"routine": routine, "end": end})));
        let word = match &*event {
            "open" => "Create".into(),
            "receive" => "Recv".into(),
            _ => event.get(..1).map_or(String::new(), |first| first.to_uppercase() + &event[1..]),
        };
        let known_or = |name: String, other: &str| if layouts::is_known(&name) { name } else { other.into() };
        let (first, last) = match table {
            "samples" => {
                let ((address, code), start) =
                    (stack.first().cloned().unwrap_or_default(), stack.last().map(|frame| &frame.1));
                fields.extend(object(
                    json!({"address": address, "code": code, "start": start, "type": "Unbatched"}),
                ));
                (
                    Some(
                        if ["cpu", "time"].contains(&&*event) { "SampledProfile" } else { "PmcInterrupt" }
                            .into(),
                    ),
                    None,
                )
            }
            "slices" => (Some(SWITCH.into()), Some(SLICE_END.into())),
            "waits" => return self.add_wait(end_ns, fields, stack),
            "disk_io" => {
                fields.insert("service_ns".into(), self.service_times_ns.pop_front().into());
                let name = known_or(format!("Disk{word}"), "DiskWrite");
                (Some(format!("{name}Init")), Some(name))
            }
            "file_io" => {
                let name = known_or(format!("FileIo{word}"), "FileIoOther");
                fields.insert("type".into(), name.clone().into());
                (Some(name), has_end.then(|| "FileIoOpEnd".into()))
            }
            "faults" if event == "hard" => (None, Some("HardFault".into())),
            "faults" => (Some("PageFault".into()), None),
            "interrupts" if event == "interrupt" => (None, Some("Interrupt".into())),
            "interrupts" => (
                None,
                Some(
                    if text(fields.get("name")).eq_ignore_ascii_case("timer") { "DPCTmr" } else { "DPC" }
                        .into(),
                ),
            ),
            "syscalls" => (Some("SysCallEnter".into()), has_end.then(|| "SysCallExit".into())),
            "network" => {
                let protocol = if text(fields.get("protocol")) == "udp" { "Udp" } else { "Tcp" };
                (Some(known_or(format!("{protocol}{word}"), "TcpOther")), None)
            }
            // The runtime's own event says the same.
            "allocations" if text(fields.get("kind")) == "managed" => return,
            "allocations" => {
                let kind = if text(fields.get("kind")) == "virtual" { "Virtual" } else { "Heap" };
                (
                    Some(format!(
                        "{kind}{}",
                        if ["free", "decommit"].contains(&&*event) { "Free" } else { "Alloc" }
                    )),
                    None,
                )
            }
            "registry" => (Some("Registry".into()), None),
            "marks" => (Some("Mark".to_owned()), None::<String>),
            _ => return,
        };
        let mut stack = Some(stack);
        for (time_ns, name) in [(time_ns, first), (end_ns, last)] {
            name.inspect(|name| self.push(time_ns, name, fields.clone(), stack.take().unwrap_or_default()));
        }
    }

    fn add_wait(&mut self, end_ns: i64, fields: Fields, stack: Vec<(u64, String)>) {
        if fields.contains_key("ready_ns") && fields.get("preempted") != Some(&true.into()) {
            let names = fields.get("waker_stack").and_then(Value::as_array).into_iter().flatten().rev();
            let ready_ns = end_ns.saturating_sub(integer(&fields, "ready_ns"));
            self.push(
                ready_ns,
                "ReadyThread",
                fields.clone(),
                names.map(|name| (0, text(Some(name)))).collect(),
            );
        }
        self.waits
            .insert(integer(&fields, "tid"), Line { name: String::new(), fields, more: Vec::new(), stack });
    }

    /// Makes a context switch of the start or the end of a slice.
    fn switch(&mut self, line: Line) -> Option<Line> {
        let (cpu, idle) = (integer(&line.fields, "cpu"), || {
            object(json!({"process": "Idle", "pid": 0, "tid": 0, "priority": 0}))
        });
        let (old, mut fields) = match &*line.name {
            SWITCH => (self.running.insert(cpu, line.fields.clone()).unwrap_or_else(idle), line.fields),
            _ if self.running.get(&cpu) == Some(&line.fields) => (self.running.remove(&cpu)?, idle()),
            _ => return None,
        };
        let (wait, next) =
            (self.waits.remove(&integer(&fields, "tid")), self.waits.get(&integer(&old, "tid")));
        let of = |wait: Option<&Line>, name: &str| wait.and_then(|wait| wait.fields.get(name).cloned());
        let state = of(next, "preempted")
            .map_or("Running", |preempted| if preempted == true { "Ready" } else { "Waiting" });
        fields
            .extend(object(json!({"cpu": cpu, "quantum": -1, "state": state, "reason": of(next, "reason")})));
        fields.extend(object(
            json!({"since_ns": of(wait.as_ref(), "duration_ns"), "ready_ns": of(wait.as_ref(), "ready_ns")}),
        ));
        fields.extend(old.into_iter().map(|(name, value)| (format!("old_{name}"), value)));
        Some(Line {
            name: SWITCH.into(),
            fields,
            more: Vec::new(),
            stack: wait.map_or(Vec::new(), |wait| wait.stack),
        })
    }

    fn write_before(&mut self, limit_ns: i64, out: &mut dyn Write) -> Result<()> {
        let range = self.report.selection.range();
        while let Some(first) = self.queue.first_entry().filter(|first| first.key().0 < limit_ns) {
            let ((time_ns, ..), line) = first.remove_entry();
            let line =
                if [SWITCH, SLICE_END].contains(&&*line.name) { self.switch(line) } else { Some(line) };
            let Some(line) = line.filter(|_| range.overlaps(time_ns, time_ns)) else { continue };
            layouts::write_row(out, &line.name, time_ns, &line.fields, &line.more)?;
            let tid = integer(&line.fields, if line.name == "ReadyThread" { "waker_tid" } else { "tid" });
            layouts::write_stack(out, time_ns, tid, &line.stack)?;
        }
        Ok(())
    }
}

/// The fields of each kind of event that has no layout of xperf's own.
fn headings(report: &Report<'_>, conditions: &[&str]) -> Result<BTreeMap<String, Vec<String>>> {
    // A span only repeats the events that start and stop it.
    const LAID_OUT: &str = "provider !~ ^(samples|slices|waits|disk_io|file_io|faults|interrupts|syscalls|network|allocations|registry|marks|spans)$";
    let mut headings = BTreeMap::<String, Vec<String>>::new();
    report.each(ALL_EVENTS.name, &[conditions, &[LAID_OUT]].concat(), "provider event fields", |row| {
        let known = headings.entry(format!("{}/{}", row[0], row[1])).or_default();
        for (name, _) in serde_json::from_str::<Fields>(&row[2].to_string()).unwrap_or_default() {
            if !known.contains(&name) {
                known.push(name);
            }
        }
        Ok(())
    })?;
    Ok(headings)
}

fn write_header(
    report: &Report<'_>,
    headings: &BTreeMap<String, Vec<String>>,
    out: &mut dyn Write,
) -> Result<()> {
    writeln!(out, "BeginHeader")?;
    layouts::write_known_headings(out)?;
    headings.iter().try_for_each(|(name, fields)| layouts::write_heading(out, name, fields.iter()))?;
    let (manifest, file) = (&report.analysis.trace.manifest, report.files.join(" "));
    let bytes: u64 = report.files.iter().flat_map(std::fs::metadata).map(|about| about.len()).sum();
    writeln!(
        out,
        "EndHeader\nOS Version: {}, Trace Size: {}KB, Events Lost: {}, Buffers lost: {}, Trace Start: {}, Trace Length: {} sec, \
         PointerSize: {}, Trace Name: {file}\nFirstReliableEventTimeStamp, 0\nFirstReliableCSwitchEventTimeStamp, 0",
        inert(manifest.machine.os.as_deref().unwrap_or("unknown").trim_start_matches("Windows ")),
        bytes >> 10,
        manifest.lost_events,
        lost_buffers(report),
        manifest.origin_unix_ns.map_or(0, tracewell_etl::unix_ns_to_filetime),
        manifest.duration_ns / 1_000_000_000,
        if matches!(manifest.machine.arch.as_deref(), Some("x86" | "arm")) { 4 } else { 8 },
    )?;
    Ok(())
}

pub fn run(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let (analysis, names) = (report.analysis, &report.analysis.trace.names);
    let is_wanted = |kind: &&tracewell_model::tables::EventType| {
        let is_it = |wanted: &String| {
            kind.provider_guid
                .iter()
                .chain([&kind.provider])
                .any(|own| own.eq_ignore_ascii_case(wanted.trim_matches(['{', '}'])))
        };
        report.arguments("provider").iter().any(is_it)
    };
    let providers =
        Vec::from_iter(names.event_types.iter().filter(is_wanted).map(|kind| regex::escape(&kind.provider)));
    let condition = format!("provider ~ ^({})$", providers.join("|"));
    let conditions = Vec::from_iter(report.has("provider").then_some(&*condition));
    let base = |row: &tracewell_model::tables::Mapping| {
        (
            (row.process.and_then(|process| names.processes[process].pid), row.module),
            row.address.0.wrapping_sub(row.module_address.0),
        )
    };
    let mut dumper = Dumper {
        report,
        names,
        queue: BTreeMap::new(),
        queued: 0,
        bases: names.mappings.iter().map(base).collect(),
        headings: headings(report, &conditions)?,
        service_times_ns: VecDeque::new(),
        running: HashMap::new(),
        waits: HashMap::new(),
    };
    report.each("disk_io", &[], "service_ns", |row| {
        dumper.service_times_ns.push_back(number(&row[0]) as i64);
        Ok(())
    })?;
    write_header(report, &dumper.headings, out)?;
    if conditions.is_empty() {
        dumper.push_lifetimes();
    }

    let opened = ALL_EVENTS.scan(analysis, &report.with_conditions(&conditions), &[])?;
    let positions = COLUMNS.iter().map(|name| opened.relation.find(name)).collect::<Result<Vec<_>, _>>()?;
    let read = |batch: Batch| {
        let row = |row| {
            let cell = |column: usize| {
                json!(opened.relation.fields()[positions[column]].value(&batch.columns[column], row))
            };
            let fields: Fields = (0..7).map(|column| (COLUMNS[column].into(), cell(column))).collect();
            (fields, object(cell(7)), batch.columns[8].int(row).map(|stack| StackId::new(stack as usize)))
        };
        (0..batch.rows).map(row).collect::<Vec<_>>()
    };
    let mut write_batch = |batch: Batch| {
        // A few at a time, since rows as JSON are large.
        for first in (0..batch.rows).step_by(4096) {
            for (fields, own, stack) in read(batch.take(&Vec::from_iter(first..batch.rows.min(first + 4096))))
            {
                dumper.write_before(integer(&fields, "time_ns"), out)?;
                let stack = dumper.frames(stack, Some(integer(&fields, "pid") as u32));
                dumper.add(&text(fields.get("provider")), fields, own, stack);
            }
        }
        anyhow::Ok(())
    };
    let visit = |batch| write_batch(batch).map_or_else(ControlFlow::Break, ControlFlow::Continue);
    opened.run(&positions, std::convert::identity, visit)?.map_or(Ok(()), Err)?;
    dumper.write_before(i64::MAX, out)
}

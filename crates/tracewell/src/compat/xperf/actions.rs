//! The actions on the trace as a whole, its processes, its marks and its heaps.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use tracewell_query::Value;

use super::report::{Report, header, inert, line, microseconds, process_label, quoted};
use crate::compat::{cells, number, unsupported, wrong};

fn date(unix_ns: i64) -> String {
    let time = jiff::Timestamp::from_nanosecond(unix_ns.into()).unwrap_or_default();
    format!("{}.{:07}", time.strftime("%Y/%m/%d:%H:%M:%S"), unix_ns.rem_euclid(1_000_000_000) / 100)
}

pub fn lost_buffers(report: &Report<'_>) -> i64 {
    report
        .analysis
        .trace
        .names
        .diagnostics
        .iter()
        .filter(|row| row.name == "lost_buffers")
        .map(|row| row.count)
        .sum()
}

pub fn tracestats(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    if let Some(zone) = report.arguments("timezone").iter().find(|zone| !zone.eq_ignore_ascii_case("utc")) {
        return Err(unsupported("xperf", &format!("-timezone {zone}")));
    }
    let manifest = &report.analysis.trace.manifest;
    let (start_ns, length_ns, seconds) =
        (manifest.origin_unix_ns, manifest.duration_ns, manifest.duration_ns / 1_000_000_000);
    let length = format!(
        "{}:{:02}:{:02}:{:02}.{:07}",
        seconds / 86_400,
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60,
        length_ns % 1_000_000_000 / 100
    );
    for (label, value) in [
        ("Number of Processors", manifest.machine.cpus.map(|cpus| cpus.to_string())),
        ("OS Version", manifest.machine.os.clone()),
        ("Start time (UTC)", start_ns.map(date)),
        (
            "End time (UTC)",
            start_ns.map(|start_ns| format!("{} (+ {length})", date(start_ns.saturating_add(length_ns)))),
        ),
        ("Total # Lost Buffers", Some(lost_buffers(report).to_string())),
        ("Total # Lost Events", Some(manifest.lost_events.to_string())),
        ("Total # Events", Some(manifest.records.to_string())),
        ("Number of Traces", Some(report.files.len().to_string())),
    ] {
        value.iter().try_for_each(|value| writeln!(out, "{label:<20} : {}", inert(value)))?;
    }
    report.files.iter().try_for_each(|file| writeln!(out, "\nTrace name: {file}"))?;
    if report.has("detail") {
        writeln!(out)?;
        header(out, "TotalCount, Provider, Name")?;
        for row in cells(&report.pivot("all_events", &[], "provider event", "count")?) {
            line(out, &[&row[2], &row[0], &row[1]])?;
        }
    }
    Ok(())
}

pub fn sysconfig(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    // Each option, and words that the categories of its facts hold.
    const PARTS: [(&str, &str); 10] = [
        ("cpu", "machine processor cpu"),
        ("memory", "machine memory"),
        ("build", "machine build"),
        ("disk", "disk volume"),
        ("nic", "network"),
        ("video", "video"),
        ("power", "power"),
        ("irq", "irq interrupt"),
        ("pnp", "pnp device"),
        ("services", ""),
    ];
    let chosen: Vec<_> = PARTS.iter().filter(|(option, _)| report.has(option)).collect();
    let mut heading = String::new();
    report.each("configuration", &[], "category item property value", |row| {
        let category = row[0].to_string();
        if chosen.is_empty()
            || chosen
                .iter()
                .flat_map(|(_, words)| words.split_whitespace())
                .any(|word| category.contains(word))
        {
            let own = format!("{category} {}", row[1]);
            if std::mem::replace(&mut heading, own) != heading {
                writeln!(out, "\n{}", inert(heading.trim_end()))?;
            }
            writeln!(out, "    {:<24}: {}", inert(&row[2].to_string()), inert(&row[3].to_string()))?;
        }
        Ok(())
    })?;
    if (chosen.is_empty() || report.has("services"))
        && !tracewell_analysis::views::find("services")?.is_empty(report.analysis)?
    {
        writeln!(out)?;
        header(out, "Service Name, PID, State, Display Name")?;
        report.each("services", &[], "name pid state display_name", |row| {
            line(out, &[&row[0], &row[1], &row[2], &row[3]])
        })?;
    }
    Ok(())
}

pub fn process(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let time = |value: &Value<'_>, unseen: &str| {
        if *value == Value::Null { unseen.into() } else { microseconds(number(value)).to_string() }
    };
    let no_pointer = "0x0000000000000000";
    let command_line = if report.has("withcmdline") { ", Command Line" } else { "" };
    if report.has("tree") {
        return report.each("process_tree", &[], "depth name pid command_line", |row| {
            let line = if command_line.is_empty() { String::new() } else { format!(", {}", row[3]) };
            let line = format!("{}{} ({}){line}", "|   ".repeat(number(&row[0]) as usize), row[1], row[2]);
            Ok(writeln!(out, "{}", inert(&line))?)
        });
    }
    header(
        out,
        &format!(
            "Start Time, End Time, Process, DataPtr, PROC, ParentPID, SessionID, UniqueKey{command_line}"
        ),
    )?;
    if report.has("thread") {
        header(out, "Start Time, End Time, Thread, DataPtr, PROC, ThreadID")?;
    }
    if report.has("image") {
        header(out, "Start Time, End Time, Image, DataPtr, PROC, BaseAddr, EndAddr, FileName")?;
    }
    writeln!(out)?;
    for (view, kind, columns, is_wanted) in [
        ("process_tree", "Process", "start_ns end_ns name pid parent_pid command_line", true),
        ("threads", "Thread", "start_ns end_ns process pid tid", report.has("thread")),
        ("images", "Image", "start_ns end_ns process pid address bytes path", report.has("image")),
    ] {
        let print = |row: &[Value<'_>]| {
            let mut fields = vec![
                time(&row[0], "MIN"),
                time(&row[1], "MAX"),
                kind.into(),
                no_pointer.into(),
                process_label(&row[2], &row[3]),
            ];
            match (kind, &row[4..]) {
                ("Process", [parent, command]) => {
                    fields.extend([number(parent).to_string(), "0".into(), no_pointer.into()]);
                    fields.extend(report.has("withcmdline").then(|| command.to_string()));
                }
                (_, [address, bytes, path]) => {
                    let base: u64 = tracewell_base::parse_whole(&address.to_string()).unwrap_or(0);
                    fields.extend(
                        [base, base.wrapping_add(number(bytes) as u64)]
                            .map(|address| format!("{address:#018x}")),
                    );
                    fields.push(quoted(path));
                }
                (_, rest) => fields.extend(rest.iter().map(Value::to_string)),
            }
            line(out, &Vec::from_iter(fields.iter().map(|field| field as _)))
        };
        if is_wanted {
            report.each(view, &[], columns, print)?;
        }
    }
    Ok(())
}

pub fn marks(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    header(out, "Mark Type, TimeStamp, Label")?;
    report.each("marks", &[], "time_ns text", |row| {
        line(out, &[&"Mark", &microseconds(number(&row[0])), &row[1]])
    })
}

/// For each stack: how many blocks it took and their bytes, then the same of those that were never freed.
pub fn heap(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let key = report.arguments("stacks").first().map_or("so".into(), |key| key.to_lowercase());
    let key = ["stc", "st", "soc", "so"].iter().position(|known| *known == key);
    let key = key.ok_or_else(|| wrong("-stacks sorts by so, soc, st or stc"))?;
    let top = report.option("top").map_or(Ok(usize::MAX), |top| top.number())?;
    let (mut sums, pids) = (BTreeMap::<String, [f64; 4]>::new(), report.arguments("pid"));
    for (first, condition) in [(0, "count = 1"), (2, "unmatched = 0")] {
        let rows = report.pivot("net_heap", &[condition], "pid stack", "sum(count) sum(bytes)")?;
        for row in cells(&rows).filter(|row| pids.is_empty() || pids.contains(&row[0].to_string())) {
            let own = &mut sums.entry(row[1].to_string()).or_default()[first..];
            own.iter_mut().zip(&row[2..]).for_each(|(sum, amount)| *sum += number(amount));
        }
    }
    let totals = (
        std::array::from_fn(|index| sums.values().fold(0.0, |all, sum| all + sum[index])),
        "TOTAL".to_owned(),
    );
    let mut stacks: Vec<_> = sums.into_iter().map(|(stack, sums)| (sums, stack)).collect();
    stacks.sort_by(|one, other| other.0[key].total_cmp(&one.0[key]));
    header(out, "Alloc #, Alloc KB, Out #, Out KB, Stack")?;
    for ([count, bytes, left, left_bytes], stack) in
        stacks.iter().take(if report.has("totals") { 0 } else { top }).chain([&totals])
    {
        line(
            out,
            &[count, &format!("{:.1}", bytes / 1024.0), left, &format!("{:.1}", left_bytes / 1024.0), stack],
        )?;
    }
    Ok(())
}

//! The action `dpcisr`: the time of deferred calls and of interrupts, by driver, length and interval.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::detailed::INTERRUPT_LENGTHS;
use tracewell_analysis::views::scheduling::INTERRUPTS;
use tracewell_query::{Rows, Scan};

use super::intervals::{CpuUse, IntervalTable};
use super::lines::{UNKNOWN, inert, microseconds, or_empty, percent};
use super::report::Report;

const RULE: &str = "--------------------------";

/// A measure by the values of one whole-numbered column.
type Amounts = BTreeMap<i64, i64>;

fn amounts(sums: &Rows, key: &str, measure: &str) -> Amounts {
    sums.iter().filter_map(|row| row.int(key).zip(row.int(measure))).collect()
}

/// In the order of their names.
fn by_driver(scan: &Scan, key: &str, measure: &str) -> Result<BTreeMap<String, Amounts>> {
    let mut drivers = BTreeMap::<String, Amounts>::new();
    for row in scan.sum_up(&["driver", key], &[measure])?.iter() {
        let own = drivers.entry(row.text("driver").unwrap_or(UNKNOWN.into())).or_default();
        own.extend(row.int(key).zip(row.int(measure)));
    }
    Ok(drivers)
}

fn write_usage(report: &Report<'_>, scan: &Scan, out: &mut dyn Write) -> Result<()> {
    let span = report.span();
    let cpus = 0..report.cpu_columns() as i64;
    writeln!(out, "CPU Usage from {} us to {} us:\n", microseconds(span.from_ns), microseconds(span.to_ns))?;
    let headings: Vec<String> =
        cpus.clone().map(|cpu| format!("{:>16},", format!("CPU {cpu} Usage"))).collect();
    writeln!(out, "{}", headings.join(" "))?;
    writeln!(out, "{}Module", "     usec      %, ".repeat(report.cpu_columns()))?;
    for (driver, times_ns) in by_driver(scan, "cpu", "duration_ns")? {
        for cpu in cpus.clone() {
            // Rows that name no CPU may have been on any.
            let time_ns = times_ns.get(&cpu).copied().or((!times_ns.is_empty()).then_some(0));
            let share = time_ns.map(|time_ns| percent(time_ns as f64, (span.to_ns - span.from_ns) as f64));
            write!(out, "{:>9} {:>6}, ", or_empty(time_ns.map(microseconds)), or_empty(share))?;
        }
        writeln!(out, "{}", inert(&driver))?;
    }
    Ok(())
}

/// `counts` are by the limits of their classes. They are `None` if such rows were not recorded.
fn write_histogram(out: &mut dyn Write, counts: Option<&Amounts>, title: &str) -> Result<()> {
    let total: Option<i64> = counts.map(|counts| counts.values().sum());
    writeln!(out, "\nTotal = {}{title}", or_empty(total))?;
    if let Some((counts, total)) = counts.zip(total) {
        let limits = std::iter::successors(counts.keys().next().copied(), |limit| limit.checked_mul(2));
        for limit in limits.take_while(|limit| Some(limit) <= counts.keys().next_back()) {
            let count = counts.get(&limit).copied().unwrap_or(0);
            let share = percent(count as f64, total as f64);
            let lower = limit / 2;
            writeln!(
                out,
                "Elapsed Time, > {lower:>8} usecs AND <= {limit:>8} usecs, {count:>6}, or {share:>6}%"
            )?;
        }
    }
    Ok(writeln!(out, "Total, {:>56}", or_empty(total))?)
}

fn write_section(report: &Report<'_>, title: &str, condition: &str, out: &mut dyn Write) -> Result<()> {
    let scan = report.rows_where(&INTERRUPT_LENGTHS, &[condition])?;
    writeln!(out, "{RULE}\n{title} Info\n{RULE}")?;
    write_usage(report, &scan, out)?;
    if report.has("summary") || !report.has("interval") {
        let all = amounts(&scan.sum_up(&["at_most_us"], &["count"])?, "at_most_us", "count");
        write_histogram(out, report.was_recorded(&INTERRUPTS, &[condition])?.then_some(&all), "")?;
        for (driver, counts) in by_driver(&scan, "at_most_us", "count")? {
            write_histogram(out, Some(&counts), &format!(" for module {}", inert(&driver)))?;
        }
    }
    if report.has("interval") || !report.has("summary") {
        let cpu_use = CpuUse { view: &INTERRUPTS, conditions: &[condition], length: "duration_ns" };
        let table = IntervalTable::of_cpus(report, "interval", &cpu_use)?;
        writeln!(out)?;
        table.write_busy_shares(out)?;
    }
    Ok(writeln!(out)?)
}

pub fn run(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    if report.has("dpc") || !report.has("isr") {
        write_section(report, "DPC", "kind != interrupt", out)?;
    }
    if report.has("isr") || !report.has("dpc") {
        write_section(report, "Interrupt", "kind = interrupt", out)?;
    }
    Ok(())
}

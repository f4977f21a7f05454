//! The actions on disks, files, the registry and interrupts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Write;

use anyhow::Result;
use tracewell_query::Value;

use super::report::{Report, header, inert, line, microseconds, process_label, quoted};
use super::usage::{Intervals, percent};
use crate::compat::{cells, number};

const LEGEND: &str = "\
QD/I: other requests that the disk had when this one was issued
QD/C: other requests that the disk had when this one completed
IBCB: of those issued before this one, those that completed before it
IBCA: of those issued before this one, those that completed after it
IACB: of those issued after this one, those that completed before it
";

fn capitalised(word: &Value<'_>) -> String {
    word.to_string()
        .chars()
        .enumerate()
        .map(|(index, letter)| if index == 0 { letter.to_ascii_uppercase() } else { letter })
        .collect()
}

fn disk_detail(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    // For each request: its end, then QD/C, IBCB, IBCA and IACB.
    let (mut requests, mut queues) = (Vec::<(f64, [u32; 4])>::new(), HashMap::<String, Vec<usize>>::new());
    report.each("disk_io", &[], "time_ns duration_ns disk", |row| {
        let (start_ns, queue, mut own) =
            (number(&row[0]), queues.entry(row[2].to_string()).or_default(), [0; 4]);
        let end_ns = start_ns + number(&row[1]);
        queue.retain(|&earlier| requests[earlier].0 > start_ns);
        for &earlier in &*queue {
            let (its_end_ns, its) = &mut requests[earlier];
            let (mine, theirs): (&[usize], _) = if *its_end_ns <= end_ns { (&[1], 0) } else { (&[0, 2], 3) };
            mine.iter().for_each(|&index| own[index] += 1);
            its[theirs] += 1;
        }
        queue.push(requests.len());
        requests.push((end_ns, own));
        Ok(())
    })?;
    writeln!(out, "{LEGEND}")?;
    header(
        out,
        "IO Type, Start Time, End Time, IO Time, Disk SrvT, IO Size, Byte Offset, Pri, QD/I, QD/C, IBCB, IBCA, IACB, PROC, Disk, Filename",
    )?;
    let mut requests = requests.into_iter();
    report.each(
        "disk_io",
        &[],
        "operation time_ns duration_ns service_ns bytes offset process pid disk path",
        |row| {
            let (end_ns, [at_end, before, around, within]) = requests.next().unwrap_or_default();
            let [start, length, service] = [1, 2, 3].map(|index| microseconds(number(&row[index])));
            let (size, offset) =
                (format!("{:#010x}", number(&row[4]) as u64), format!("{:#012x}", number(&row[5]) as u64));
            let (process, path) = (process_label(&row[6], &row[7]), quoted(&row[9]));
            let (kind, end, at_start) = (capitalised(&row[0]), microseconds(end_ns), before + around);
            line(
                out,
                &[
                    &kind, &start, &end, &length, &service, &size, &offset, &0, &at_start, &at_end, &before,
                    &around, &within, &process, &row[8], &path,
                ],
            )
        },
    )
}

fn disk_summary(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let mut files: BTreeMap<String, [f64; 10]> = BTreeMap::new();
    for row in cells(&report.pivot("disk_io", &[], "path operation", "count bytes service_ns duration_ns")?) {
        let (sums, amounts) = (
            files.entry(quoted(&row[0])).or_default(),
            [number(&row[2]), number(&row[3]), number(&row[4]) / 1e3],
        );
        let own =
            ["read", "write"].iter().position(|kind| *kind == row[1].to_string()).map(|kind| 3 + 3 * kind);
        for first in own.into_iter().chain([0]) {
            sums[first..].iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount);
        }
        sums[9] += number(&row[5]) / 1e3;
    }
    header(out, "Count, Size, SrvT, R-Count, R-Size, R-SrvT, W-Count, W-Size, W-SrvT, IOTime, Filename")?;
    let mut files: Vec<_> =
        files.into_iter().map(|(path, sums)| (sums.map(|sum| sum as i64), path)).collect();
    files.sort_by_key(|(sums, _)| std::cmp::Reverse(sums[2]));
    files.iter().try_for_each(|(sums, path)| {
        line(out, &Vec::from_iter(sums.iter().map(|sum| sum as _).chain([path as _])))
    })
}

fn counts(report: &Report<'_>, view: &str, out: &mut dyn Write) -> Result<()> {
    let mut intervals = Intervals::new(report, "counts")?;
    report.each(view, &[], "time_ns operation", |row| {
        intervals.count(capitalised(&row[1]), number(&row[0]) as i64)
    })?;
    intervals.print(out, |count, _| count.to_string())
}

pub fn diskio(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    if report.has("util") || !["summary", "counts", "detail"].iter().any(|option| report.has(option)) {
        let mut intervals = Intervals::new(report, "util")?;
        report.each("disk_io", &[], "time_ns duration_ns service_ns disk", |row| {
            let [start_ns, length_ns, service_ns] = [0, 1, 2].map(|index| number(&row[index]));
            intervals.add_time(
                format!("Disk {}", row[3]),
                (start_ns + length_ns - service_ns) as i64,
                service_ns as i64,
            )
        })?;
        intervals.print(out, percent)?;
    }
    report.has("summary").then(|| disk_summary(report, out)).transpose()?;
    report.has("counts").then(|| counts(report, "disk_io", out)).transpose()?;
    report.has("detail").then(|| disk_detail(report, out)).transpose().map(drop)
}

pub fn filename(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let mut paths = BTreeSet::new();
    for view in ["disk_io", "file_io", "faults"] {
        paths.extend(
            cells(&report.pivot(view, &["path != null"], "path", "count")?).map(|row| quoted(&row[0])),
        );
    }
    header(out, "FileName")?;
    paths.iter().try_for_each(|path| line(out, &[path]))
}

pub fn hardfault(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let sums = report.pivot("faults", &["kind = hard"], "process pid path", "count bytes duration_ns")?;
    let mut rows: Vec<_> = cells(&sums).collect();
    if report.has("bytes") {
        rows.sort_by(|one, other| number(&other[4]).total_cmp(&number(&one[4])));
    }
    if report.has("file") {
        rows.sort_by_cached_key(|row| row[2].to_string());
    }
    header(out, "PROC, Count, Bytes, IOTime, FileName")?;
    rows.iter().try_for_each(|row| {
        line(
            out,
            &[
                &process_label(&row[0], &row[1]),
                &row[3],
                &number(&row[4]),
                &microseconds(number(&row[5])),
                &quoted(&row[2]),
            ],
        )
    })
}

pub fn registry(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    if report.has("counts") {
        return counts(report, "registry", out);
    }
    header(out, "PROC, Operation, Count, ElapsedTime, Key")?;
    cells(&report.pivot("registry", &[], "process pid operation key", "count duration_ns")?).try_for_each(
        |row| {
            line(
                out,
                &[
                    &process_label(&row[0], &row[1]),
                    &row[2],
                    &row[4],
                    &microseconds(number(&row[5])),
                    &quoted(&row[3]),
                ],
            )
        },
    )
}

/// Counts of lengths, in steps that double from 1 µs.
type Histogram = BTreeMap<u32, u64>;

fn print_histogram(histogram: &Histogram, title: &str, out: &mut dyn Write) -> Result<()> {
    let total: u64 = histogram.values().sum();
    writeln!(out, "\nTotal = {total}{title}")?;
    for step in
        histogram.keys().next().copied().unwrap_or(1)..=histogram.keys().next_back().copied().unwrap_or(0)
    {
        let (count, limit) = (histogram.get(&step).copied().unwrap_or(0), 1u64 << step);
        let share = 100.0 * count as f64 / total as f64;
        writeln!(
            out,
            "Elapsed Time, > {:>8} usecs AND <= {limit:>8} usecs, {count:>6}, or {share:>6.2}%",
            limit / 2
        )?;
    }
    Ok(writeln!(out, "Total, {:>56}", total)?)
}

fn interrupt_section(report: &Report<'_>, title: &str, condition: &str, out: &mut dyn Write) -> Result<()> {
    let (mut modules, mut all) = (BTreeMap::<String, (Vec<f64>, Histogram)>::new(), Histogram::new());
    let mut files = HashMap::new();
    report.each("interrupts", &[condition], "duration_ns cpu module name", |row| {
        let known = files.entry(row[2].to_string()).or_insert_with(|| report.module_file(&row[2]));
        let name =
            if row[2] == Value::Null && row[3] != Value::Null { row[3].to_string() } else { known.clone() };
        let (times_ns, histogram) =
            modules.entry(name).or_insert_with(|| (vec![0.0; report.cpus()], Histogram::new()));
        times_ns
            .get_mut(number(&row[1]) as usize)
            .into_iter()
            .for_each(|time_ns| *time_ns += number(&row[0]));
        let step = ((number(&row[0]) / 1e3).ceil() as u64).clamp(1, 1 << 62).next_power_of_two().ilog2();
        [histogram, &mut all].into_iter().for_each(|histogram| *histogram.entry(step).or_default() += 1);
        Ok(())
    })?;
    let ([from_ns, to_ns], rule, cpus) = (report.span(), "-".repeat(26), 0..report.cpus());
    writeln!(out, "{rule}\n{title} Info\n{rule}")?;
    writeln!(out, "CPU Usage from {} us to {} us:\n", from_ns / 1000, to_ns / 1000)?;
    writeln!(
        out,
        "{}",
        cpus.clone()
            .map(|cpu| format!("{:>16}, ", format!("CPU {cpu} Usage")))
            .collect::<String>()
            .trim_end()
    )?;
    writeln!(out, "{}Module", "     usec      %, ".repeat(cpus.len()))?;
    for (module, (times_ns, _)) in &modules {
        let cell = |&time_ns: &f64| {
            format!("{:>9} {:>6}, ", microseconds(time_ns), percent(time_ns, (to_ns - from_ns).max(1) as f64))
        };
        writeln!(out, "{}{}", times_ns.iter().map(cell).collect::<String>(), inert(module))?;
    }
    if report.has("summary") || !report.has("interval") {
        print_histogram(&all, "", out)?;
        modules.iter().try_for_each(|(module, (_, histogram))| {
            print_histogram(histogram, &format!(" for module {}", inert(module)), out)
        })?;
    }
    if report.has("interval") || !report.has("summary") {
        let mut intervals = Intervals::new(report, "interval")?.with_cpus(report);
        intervals.add_cpu_time(report, "interrupts", &[condition], "duration_ns")?;
        writeln!(out)?;
        intervals.print(out, percent)?;
    }
    Ok(writeln!(out)?)
}

pub fn dpcisr(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    if report.has("dpc") || !report.has("isr") {
        interrupt_section(report, "DPC", "kind != interrupt", out)?;
    }
    if report.has("isr") || !report.has("dpc") {
        interrupt_section(report, "Interrupt", "kind = interrupt", out)?;
    }
    Ok(())
}

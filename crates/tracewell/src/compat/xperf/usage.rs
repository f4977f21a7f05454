//! The actions on CPU time and on scheduling.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use tracewell_query::Value;

use super::report::{Report, header, line, microseconds, process_label};
use crate::compat::{cells, number, wrong};

const MOST_CELLS: i64 = 20_000_000;

/// Amounts in equal intervals of the selected time, with a column for each key.
pub struct Intervals {
    option: String,
    span: [i64; 2],
    step_ns: i64,
    columns: BTreeMap<(usize, String), Vec<f64>>,
}

fn too_many_cells(option: &str) -> anyhow::Error {
    wrong(format!("the interval of -{option} is too short for this trace; lengthen it, or give -range"))
}

impl Intervals {
    /// `option` may give their length in seconds.
    pub fn new(report: &Report<'_>, option: &str) -> Result<Self> {
        let given = report.option(option).filter(|option| !option.arguments.is_empty());
        let (span, step_ns) =
            (report.span(), (given.map_or(Ok(1.0), |option| option.number::<f64>())? * 1e9) as i64);
        if step_ns < 1000 || (span[1] - span[0]) / step_ns > MOST_CELLS / report.cpus() as i64 {
            return Err(too_many_cells(option));
        }
        Ok(Self { option: option.into(), span, step_ns, columns: BTreeMap::new() })
    }

    fn len(&self) -> usize {
        ((self.span[1] - self.span[0]) as u64).div_ceil(self.step_ns as u64).max(1) as usize
    }

    fn ends(&self, index: usize) -> [i64; 2] {
        [index, index + 1].map(|index| {
            self.span[0].saturating_add(self.step_ns.saturating_mul(index as i64)).min(self.span[1])
        })
    }

    fn index(&self, time_ns: i64) -> usize {
        (((time_ns.max(self.span[0]) - self.span[0]) / self.step_ns) as usize).min(self.len() - 1)
    }

    /// Shorter names come first, which puts `Cpu 9` before `Cpu 10`.
    fn column(&mut self, name: String) -> Result<&mut Vec<f64>> {
        let (len, key) = (self.len(), (name.len(), name));
        if self.columns.len() * len > MOST_CELLS as usize && !self.columns.contains_key(&key) {
            return Err(too_many_cells(&self.option));
        }
        Ok(self.columns.entry(key).or_insert_with(|| vec![0.0; len]))
    }

    pub fn with_cpus(mut self, report: &Report<'_>) -> Self {
        // `new` has left room for these.
        (0..report.cpus()).for_each(|cpu| _ = self.column(format!("Cpu {cpu}")));
        self
    }

    pub fn add_time(&mut self, name: String, start_ns: i64, length_ns: i64) -> Result<()> {
        let end_ns = start_ns.saturating_add(length_ns);
        for index in self.index(start_ns)..=self.index(end_ns) {
            let [from_ns, to_ns] = self.ends(index);
            self.column(name.clone())?[index] +=
                tracewell_model::TimeRange { from_ns, to_ns }.overlap_ns(start_ns, length_ns) as f64;
        }
        Ok(())
    }

    pub fn count(&mut self, name: String, time_ns: i64) -> Result<()> {
        let index = self.index(time_ns);
        self.column(name).map(|counts| counts[index] += 1.0)
    }

    /// From rows of a time, a length and a CPU.
    pub fn add_cpu_time(
        &mut self,
        report: &Report<'_>,
        view: &str,
        conditions: &[&str],
        length: &str,
    ) -> Result<()> {
        report.each(view, conditions, &format!("time_ns {length} cpu"), |row| {
            let name = if row[2] == Value::Null { "Any Cpu".into() } else { format!("Cpu {}", row[2]) };
            self.add_time(name, number(&row[0]) as i64, number(&row[1]) as i64)
        })
    }

    /// `show` is given an amount, and the length of its interval.
    pub fn print(&self, out: &mut dyn Write, show: impl Fn(f64, f64) -> String) -> Result<()> {
        header(
            out,
            &self
                .columns
                .keys()
                .fold("StartTime, EndTime".into(), |names: String, (_, name)| names + ", " + name),
        )?;
        for index in 0..self.len() {
            let [from_ns, to_ns] = self.ends(index).map(|time_ns| time_ns as f64);
            let amounts = self.columns.values().map(|column| show(column[index], (to_ns - from_ns).max(1.0)));
            let fields: Vec<_> = [from_ns, to_ns]
                .map(|time_ns| microseconds(time_ns).to_string())
                .into_iter()
                .chain(amounts)
                .collect();
            line(out, &Vec::from_iter(fields.iter().map(|field| field as _)))?;
        }
        Ok(())
    }
}

pub fn percent(time_ns: f64, of_ns: f64) -> String {
    format!("{:.2}", 100.0 * time_ns / of_ns)
}

pub fn profile(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let timer = report.analysis.trace.names.sample_kinds.iter().find(|kind| kind.unit == "ns");
    let of_timer = &*format!("event = \"{}\"", timer.map_or("", |kind| &kind.name));
    if report.has("util") || !report.has("detail") {
        let mut intervals = Intervals::new(report, "util")?.with_cpus(report);
        intervals.add_cpu_time(report, "cpu_sampled", &[of_timer], "weight")?;
        intervals.print(out, percent)?;
    }
    if report.has("detail") {
        header(out, "PROC, Weight, Usage %, Module Name!Function Name")?;
        let idle = report.pivot("samples", &[of_timer, "idle = true"], "", "weight")?;
        for idle_ns in cells(&idle).map(|row| number(&row[0])).filter(|&idle_ns| idle_ns > 0.0) {
            line(
                out,
                &[
                    &process_label("Idle", 0),
                    &microseconds(idle_ns),
                    &report.percent(idle_ns),
                    &"\"Unknown\"",
                ],
            )?;
        }
        for row in
            cells(&report.pivot("cpu_sampled", &[of_timer], "process pid module function", "weight")?)
        {
            let function = if row[3] == Value::Null { String::new() } else { format!("!{}", row[3]) };
            let (weight_ns, name) = (number(&row[4]), report.module_file(&row[2]) + &function);
            line(
                out,
                &[
                    &process_label(&row[0], &row[1]),
                    &microseconds(weight_ns),
                    &report.percent(weight_ns),
                    &name,
                ],
            )?;
        }
    }
    Ok(())
}

pub fn cswitch(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let is_plain = !["util", "process", "thread"].iter().any(|option| report.has(option));
    for option in
        ["avail", "util"].into_iter().filter(|&option| report.has(option) || is_plain && option == "avail")
    {
        let mut intervals = Intervals::new(report, option)?.with_cpus(report);
        intervals.add_cpu_time(report, "slices", &[], "duration_ns")?;
        intervals.print(out, |busy_ns, all_ns| {
            percent(if option == "util" { busy_ns } else { all_ns - busy_ns }, all_ns)
        })?;
    }
    if report.has("process") {
        header(out, "CPU Time (us), PROC")?;
        let (sums, [from_ns, to_ns]) =
            (report.pivot("slices", &[], "process pid", "duration_ns")?, report.span());
        let busy_ns: f64 = cells(&sums).map(|row| number(&row[2])).sum();
        let idle_ns = ((to_ns - from_ns) as f64 * report.cpus() as f64 - busy_ns).max(0.0);
        if !sums.is_empty() {
            line(out, &[&microseconds(idle_ns), &process_label("Idle", 0)])?;
        }
        cells(&sums).try_for_each(|row| {
            line(out, &[&microseconds(number(&row[2])), &process_label(&row[0], &row[1])])
        })?;
    }
    if report.has("thread") {
        header(out, "CPU Time (us), PROC, ThreadID")?;
        for row in cells(&report.pivot("slices", &[], "process pid tid", "duration_ns")?) {
            line(out, &[&microseconds(number(&row[3])), &process_label(&row[0], &row[1]), &row[2]])?;
        }
    }
    Ok(())
}

pub fn readythread(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    const WOKEN: &[&str] = &["ready_ns != null", "preempted = false"];
    const THREADS: &str = "waker_process waker_pid waker_tid process pid tid";
    let print = |first: &dyn std::fmt::Display, row: &[Value<'_>], out: &mut dyn Write| {
        let (waker, woken) = (process_label(&row[0], &row[1]), process_label(&row[3], &row[4]));
        let fields: [&dyn std::fmt::Display; 6] = [first, &waker, &number(&row[2]), &woken, &row[5], &row[6]];
        line(out, &fields[..5 + usize::from(report.has("stacks"))])
    };
    let columns =
        format!("PROC, ThreadID, Rdy PROC, Rdy TID{}", if report.has("stacks") { ", Stack" } else { "" });
    if report.has("list") {
        header(out, &format!("TimeStamp, {columns}"))?;
        return report.each(
            "waits",
            WOKEN,
            &format!("{THREADS} waker_stack time_ns duration_ns ready_ns"),
            |row| print(&microseconds(number(&row[7]) + number(&row[8]) - number(&row[9])), row, out),
        );
    }
    header(out, &format!("Count, {columns}"))?;
    let counts = report.pivot(
        "waits",
        WOKEN,
        &format!("{THREADS}{}", if report.has("stacks") { " waker_stack" } else { "" }),
        "count",
    )?;
    cells(&counts).try_for_each(|row| print(&row[row.len() - 1], &row, out))
}

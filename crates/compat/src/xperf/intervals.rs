//! Tables with a row for each interval of time, and a column for each CPU, disk or operation.

use std::io::Write;

use anyhow::Result;
use tracewell_analysis::intervals::{Intervals, Series};
use tracewell_analysis::views::View;

use super::lines::{capitalised, header, line, microseconds, or_empty, percent};
use super::report::Report;

const DEFAULT_SECONDS: f64 = 1.0;

struct Column {
    heading: String,
    /// `None` if they are not known.
    amounts: Option<Vec<f64>>,
}

pub struct IntervalTable {
    intervals: Intervals,
    columns: Vec<Column>,
}

/// Rows that say when a CPU was in use.
pub struct CpuUse<'a> {
    pub view: &'a View,
    pub conditions: &'a [&'a str],
    /// The column that says for how long.
    pub length: &'a str,
}

/// `option` may give their length in seconds.
fn intervals(report: &Report<'_>, option: &str) -> Result<Intervals> {
    let seconds = report.number(option)?.unwrap_or(DEFAULT_SECONDS);
    Ok(Intervals::new(report.span(), (seconds * 1e9) as i64, report.cpu_columns())?)
}

impl IntervalTable {
    fn new(intervals: Intervals, all: Vec<Series>, heading_of: impl Fn(Option<&str>) -> String) -> Self {
        let column = |series: Series| Column {
            heading: heading_of(series.key.as_deref()),
            amounts: Some(series.amounts),
        };
        Self { intervals, columns: all.into_iter().map(column).collect() }
    }

    /// How many rows there are of each operation.
    pub fn of_operations(report: &Report<'_>, view: &View) -> Result<Self> {
        let intervals = intervals(report, "counts")?;
        let counts = intervals.counts(&report.rows(view)?, "operation")?;
        Ok(Self::new(intervals, counts, |operation| capitalised(operation.unwrap_or_default())))
    }

    /// How long each disk was serving requests.
    pub fn of_disks(report: &Report<'_>, view: &View) -> Result<Self> {
        let intervals = intervals(report, "util")?;
        let times = intervals.times(&report.rows(view)?, "disk", "service_ns")?;
        Ok(Self::new(intervals, times, |disk| format!("Disk {}", disk.unwrap_or_default())))
    }

    /// How long each CPU was in use.
    pub fn of_cpus(report: &Report<'_>, option: &str, cpu_use: &CpuUse<'_>) -> Result<Self> {
        let CpuUse { view, conditions, length } = *cpu_use;
        let intervals = intervals(report, option)?;
        let times = intervals.times(&report.rows_where(view, conditions)?, "cpu", length)?;
        // A CPU that has no row was unused only if such rows were recorded, and each says where it ran.
        let is_complete =
            times.iter().all(|series| series.key.is_some()) && report.was_recorded(view, conditions)?;
        let mut table =
            Self::new(intervals, times, |cpu| cpu.map_or("Any Cpu".into(), |cpu| format!("Cpu {cpu}")));
        for heading in (0..report.cpu_columns()).map(|cpu| format!("Cpu {cpu}")) {
            if table.columns.iter().all(|column| column.heading != heading) {
                let amounts = is_complete.then(|| vec![0.0; intervals.count()]);
                table.columns.push(Column { heading, amounts });
            }
        }
        Ok(table)
    }

    /// `show` is given an amount, and the length of its interval.
    fn write(mut self, out: &mut dyn Write, show: impl Fn(f64, f64) -> String) -> Result<()> {
        // Shorter names come first, which puts `Cpu 9` before `Cpu 10`.
        self.columns.sort_by_cached_key(|column| (column.heading.len(), column.heading.clone()));
        let mut headings = vec!["StartTime", "EndTime"];
        headings.extend(self.columns.iter().map(|column| &*column.heading));
        header(out, &headings)?;
        for index in 0..self.intervals.count() {
            let interval = self.intervals.get(index);
            let length_ns = (interval.to_ns - interval.from_ns).max(1) as f64;
            let mut cells =
                vec![microseconds(interval.from_ns).to_string(), microseconds(interval.to_ns).to_string()];
            for column in &self.columns {
                cells.push(or_empty(column.amounts.as_ref().map(|amounts| show(amounts[index], length_ns))));
            }
            line(out, &cells)?;
        }
        Ok(())
    }

    pub fn write_counts(self, out: &mut dyn Write) -> Result<()> {
        self.write(out, |count, _| count.to_string())
    }

    pub fn write_busy_shares(self, out: &mut dyn Write) -> Result<()> {
        self.write(out, percent)
    }

    pub fn write_free_shares(self, out: &mut dyn Write) -> Result<()> {
        self.write(out, |busy_ns, length_ns| percent(length_ns - busy_ns, length_ns))
    }
}

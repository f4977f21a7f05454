//! The sums that findings, chains and computed views start from.

use tracewell_model::tables::{Sample, SampleKind, Slice};
use tracewell_model::{Manifest, Row, Table, TimeRange};
use tracewell_query::{Condition, Relation, Scan, Value};

use crate::{Analysis, Result, Selection};

/// Rows that say who used a CPU.
pub(crate) struct CpuTime {
    pub scan: Scan,
    /// The column that says for how long.
    pub used: &'static str,
}

impl Analysis {
    /// The selected time that lies within the trace.
    pub fn span(&self, selection: &Selection) -> TimeRange {
        self.trace.manifest.covered(selection.range())
    }

    /// Only rows that last are in the parts on both sides of a cut. A plain sample is in one, and counts whole there.
    pub(crate) fn range_of_rows(&self, relation: &dyn Relation, selection: &Selection) -> TimeRange {
        match relation.length_field() {
            Some(_) => self.trace.within_cuts(selection.range()),
            None => selection.range(),
        }
    }

    /// `range` with an open end at the trace's own, and never empty.
    pub fn drawn(&self, range: TimeRange) -> TimeRange {
        drawn(&self.trace.manifest, range)
    }

    /// The rows of a stored table over a time, for every process.
    pub(crate) fn rows_in(&self, table: &'static Table, range: TimeRange) -> Scan {
        let mut scan = Scan::new(self.stored(table));
        scan.keep_within(range);
        scan
    }

    fn of_first_kind(&self, is_wanted: impl Fn(&SampleKind) -> bool) -> String {
        let kind = self.trace.names.sample_kinds.iter().find(|kind| is_wanted(kind));
        Condition::equal_to("event", &Value::Text(kind.map_or("", |kind| &kind.name).into()))
    }

    /// The condition that a sample weighs time, on a CPU or not.
    pub(crate) fn of_timer(&self) -> String {
        self.of_first_kind(SampleKind::is_time)
    }

    /// The condition that a sample weighs CPU time.
    pub fn of_cpu_timer(&self) -> String {
        self.of_first_kind(|kind| self.trace.is_cpu_time(kind))
    }

    /// The selected time of all CPUs together, if the trace says how many there were.
    pub fn cpu_capacity_ns(&self, selection: &Selection) -> Option<f64> {
        let span = self.span(selection);
        let cpus = self.trace.manifest.machine.cpus.filter(|&cpus| cpus > 0)?;
        Some((span.to_ns - span.from_ns).max(1) as f64 * f64::from(cpus))
    }

    /// The part of that in which no thread of the trace ran.
    pub fn idle_ns(&self, selection: &Selection) -> Result<Option<i64>> {
        let CpuTime { scan, used } = self.cpu_time(self.span(selection))?;
        let used_ns = scan.sum_up(&[], &[used])?.first().and_then(|sums| sums.number(used)).unwrap_or(0.0);
        Ok(self.cpu_capacity_ns(selection).map(|all_ns| (all_ns - used_ns).max(0.0) as i64))
    }

    /// From context switches if there are any, and else from samples.
    pub(crate) fn cpu_time(&self, range: TimeRange) -> Result<CpuTime> {
        if self.trace.row_count(Slice::TABLE) > 0 {
            return Ok(CpuTime { scan: self.rows_in(Slice::TABLE, range), used: "duration_ns" });
        }
        let conditions = ["idle = false".into(), self.of_cpu_timer()];
        Ok(CpuTime { scan: self.rows_in(Sample::TABLE, range).matching(&conditions)?, used: "weight" })
    }
}

pub(crate) fn drawn(manifest: &Manifest, range: TimeRange) -> TimeRange {
    let from_ns = if range.from_ns == i64::MIN { manifest.start_ns } else { range.from_ns };
    let to_ns = if range.to_ns == i64::MAX { manifest.duration_ns } else { range.to_ns };
    TimeRange { from_ns, to_ns: to_ns.max(from_ns.saturating_add(1)) }
}

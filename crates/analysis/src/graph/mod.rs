//! A view over time, at the resolution of a screen.

mod lanes;
mod summary;
mod timeline;

use tracewell_model::{Batch, TimeRange, Trace};

pub use lanes::Lanes;
pub use summary::{Summary, TILE_STEPS};
pub use timeline::{Series, Timeline};

use crate::relation::Scan;
use crate::{Analysis, Error, Result};

pub(crate) const MAX_STEPS: usize = 8192;

/// How a view is drawn, and the column that splits it into series or lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Graph {
    /// How many rows are in progress: what they are called in that state.
    Busy {
        label: &'static str,
        by: &'static str,
    },
    /// The sum of a column for each second, or with none the rows.
    Rate {
        column: Option<&'static str>,
        by: &'static str,
    },
    /// The sum of a column so far.
    Level {
        column: &'static str,
        by: &'static str,
    },
    /// The readings of counters.
    Line {
        by: &'static str,
    },
    Lanes {
        by: &'static str,
    },
    Marks,
}

/// `range` with an open end at the trace's own, and never empty.
pub(crate) fn drawn(trace: &Trace, range: TimeRange) -> TimeRange {
    let from_ns = if range.from_ns == i64::MIN { 0 } else { range.from_ns };
    let to_ns = if range.to_ns == i64::MAX { trace.manifest.duration_ns } else { range.to_ns };
    TimeRange { from_ns, to_ns: to_ns.max(from_ns.saturating_add(1)) }
}

/// A range of time, cut into equal steps.
#[derive(Clone, Copy)]
struct Steps {
    range: TimeRange,
    count: usize,
    step_ns: f64,
}

impl Steps {
    fn new(analysis: &Analysis, range: TimeRange, count: usize) -> Self {
        let (range, count) = (drawn(&analysis.trace, range), count.clamp(1, TILE_STEPS));
        Self { range, count, step_ns: range.to_ns.abs_diff(range.from_ns) as f64 / count as f64 }
    }

    /// In steps from the start, within the range.
    #[inline]
    fn place(&self, time_ns: i64) -> f64 {
        (time_ns.saturating_sub(self.range.from_ns) as f64 / self.step_ns).clamp(0.0, self.count as f64)
    }

    #[inline]
    fn index(&self, place: f64) -> usize {
        (place as usize).min(self.count - 1)
    }

    fn time_ns(&self, index: usize) -> i64 {
        self.range.from_ns.saturating_add((index as f64 * self.step_ns) as i64)
    }
}

/// The two columns that say when a row is.
#[derive(Clone, Copy)]
struct Extent {
    fields: [usize; 2],
    /// Whether the second is an end, and not a length.
    is_lifetime: bool,
    has_length: bool,
}

impl Extent {
    fn of(scan: &Scan<'_>) -> Result<Self> {
        let relation = scan.relation;
        let is_time = |&field: &usize| relation.fields()[field].unit() == Some(crate::Unit::Duration);
        let length = relation.position("duration_ns").or(relation.position("weight").filter(is_time));
        match (relation.position("time_ns"), relation.position("start_ns").zip(relation.position("end_ns"))) {
            (Some(time), _) => Ok(Self {
                fields: [time, length.unwrap_or(time)],
                is_lifetime: false,
                has_length: length.is_some(),
            }),
            (None, Some(ends)) => Ok(Self { fields: ends.into(), is_lifetime: true, has_length: true }),
            (None, None) => Err(Error::Request("these rows have no times to draw".into())),
        }
    }

    /// The start and end of a row of a batch that begins with `fields`.
    #[inline]
    fn get(&self, batch: &Batch, row: usize) -> (i64, i64) {
        let start_ns = batch.columns[0].int(row).unwrap_or(i64::MIN);
        if self.is_lifetime {
            return (start_ns, batch.columns[1].int(row).unwrap_or(i64::MAX));
        }
        let length_ns = if self.has_length { batch.columns[1].number(row).unwrap_or(0.0) } else { 0.0 };
        (start_ns, start_ns.saturating_add(length_ns.max(0.0) as i64))
    }
}

//! CPU time that was read from a clock now and then. When in between it was used is not known, so it is spread evenly.

use tracewell_model::{Column, TimeRange};

use crate::ColumnValue;

/// How long a row lasts, and how many CPUs it keeps busy meanwhile.
#[inline]
pub fn length_and_height(used_ns: f64, spread_ns: Option<f64>) -> (f64, f64) {
    match spread_ns {
        Some(spread_ns) if spread_ns > 0.0 => (spread_ns, used_ns / spread_ns),
        _ => (used_ns, 1.0),
    }
}

/// The part of each weight that falls in a range.
pub(crate) fn share(range: TimeRange, starts: &Column, spreads: &Column, weights: &Column) -> Column {
    f64::column((0..weights.len()).map(|row| {
        let weight = weights.number(row)?;
        let Some(spread_ns) = spreads.int(row).filter(|&spread_ns| spread_ns > 0) else {
            return Some(weight);
        };
        Some((weight * range.overlap_ns(starts.int(row)?, spread_ns) as f64 / spread_ns as f64).round())
    }))
}

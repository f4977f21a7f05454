//! CPU time that was read from a clock now and then. When in between it was used is not known, so it is spread evenly.

use tracewell_model::tables::SampleKind;
use tracewell_model::{Column, TimeRange};

use crate::relation::FieldValue;
use crate::{FieldKind, Relation};

/// The field `spread_ns`, if any row may have one.
pub(crate) fn field(relation: &dyn Relation) -> Option<usize> {
    let FieldKind::Label(events) = &relation.fields()[relation.position("event")?].kind else { return None };
    relation.position("spread_ns").filter(|_| events.iter().any(|event| event == SampleKind::MEASURED))
}

/// How long a row lasts, and how many CPUs it keeps busy meanwhile.
#[inline]
pub(crate) fn length_and_height(used_ns: f64, spread_ns: Option<f64>) -> (f64, f64) {
    spread_ns
        .filter(|&spread_ns| spread_ns > 0.0)
        .map_or((used_ns, 1.0), |spread_ns| (spread_ns, used_ns / spread_ns))
}

/// The part of each weight that falls in a range.
pub(crate) fn share(range: TimeRange, [time, spread]: [&Column; 2], weights: &Column) -> Column {
    f64::column((0..weights.len()).map(|row| {
        let (weight, start_ns) = (weights.number(row)?, time.int(row)?);
        let Some(spread_ns) = spread.int(row).filter(|&spread_ns| spread_ns > 0) else { return Some(weight) };
        Some((weight * range.overlap_ns(start_ns, spread_ns) as f64 / spread_ns as f64).round())
    }))
}

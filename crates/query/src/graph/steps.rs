//! Where a time, and a row, lie in a drawing.

use tracewell_model::{Batch, TimeRange};

use crate::{Error, Pick, Picks, Result, Role, Scan, Unit, Value, spread};

/// More than any screen has pixels.
pub const MAX_STEPS: usize = 8192;
pub const TILE_STEPS: usize = 1 << 15;

/// What a series or a lane is called.
pub(super) fn name_of(value: &Value<'_>) -> String {
    value.to_text().unwrap_or_else(|| "unknown".into())
}

/// A range of time, cut into equal steps.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    pub range: TimeRange,
    pub count: usize,
    pub step_ns: f64,
}

impl Steps {
    pub fn new(range: TimeRange, count: usize) -> Self {
        let count = count.clamp(1, TILE_STEPS);
        Self { range, count, step_ns: range.to_ns.abs_diff(range.from_ns).max(1) as f64 / count as f64 }
    }

    /// In steps from the start, within the range.
    #[inline]
    pub fn place(&self, time_ns: i64) -> f64 {
        (time_ns.saturating_sub(self.range.from_ns) as f64 / self.step_ns).clamp(0.0, self.count as f64)
    }

    #[inline]
    pub fn index(&self, place: f64) -> usize {
        (place as usize).min(self.count - 1)
    }

    /// The times of a step, but for a little at each end where rounding decides.
    pub fn within(&self, index: usize) -> TimeRange {
        let margin_ns = 2 + (self.step_ns * 1e-9) as i64;
        TimeRange {
            from_ns: self.time_ns(index).saturating_add(margin_ns),
            to_ns: self.time_ns(index + 1).saturating_sub(margin_ns),
        }
    }

    pub fn time_ns(&self, index: usize) -> i64 {
        self.range.from_ns.saturating_add((index as f64 * self.step_ns) as i64)
    }
}

/// What says how long a row is.
#[derive(Clone, Copy)]
enum Reach {
    Moment,
    End(Pick),
    Length(Pick),
    /// The time that it used, and the stretch within which that was.
    Spread {
        used: Pick,
        within: Pick,
    },
}

/// The columns that say when a row is.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    start: Pick,
    reach: Reach,
}

pub(super) struct Stretch {
    pub start_ns: i64,
    pub end_ns: i64,
    /// How much of one thing it keeps busy meanwhile.
    pub height: f64,
}

impl Stretch {
    /// The same area, over another length.
    pub fn spread_over(&self, length_ns: i64) -> Self {
        let area = self.end_ns.saturating_sub(self.start_ns) as f64 * self.height;
        let length_ns = length_ns.max(1);
        Self {
            start_ns: self.start_ns,
            end_ns: self.start_ns.saturating_add(length_ns),
            height: area / length_ns as f64,
        }
    }
}

impl Extent {
    pub fn pick(scan: &Scan, picks: &mut Picks) -> Result<Self> {
        let role = |role| scan.relation.role(role);
        let start =
            role(Role::Start).ok_or_else(|| Error::Request("these rows have no times to draw".into()))?;
        let weight_in_time = role(Role::Weight)
            .filter(|&field| scan.weighs_time || scan.field(field).unit() == Some(Unit::Duration));
        let reach = match (role(Role::Length).or(weight_in_time), role(Role::Spread), role(Role::End)) {
            (Some(used), Some(within), _) => {
                Reach::Spread { used: picks.add(used), within: picks.add(within) }
            }
            (Some(length), None, _) => Reach::Length(picks.add(length)),
            (None, _, Some(end)) => Reach::End(picks.add(end)),
            (None, _, None) => Reach::Moment,
        };
        Ok(Self { start: picks.add(start), reach })
    }

    pub fn has_length(&self) -> bool {
        !matches!(self.reach, Reach::Moment)
    }

    #[inline(always)]
    pub fn of_row(&self, batch: &Batch, row: usize) -> Stretch {
        let start_ns = batch[self.start].int(row).unwrap_or(i64::MIN);
        let length_in = |pick: Pick| batch[pick].number(row).unwrap_or(0.0).max(0.0);
        let (length_ns, height) = match self.reach {
            Reach::End(end) => {
                return Stretch { start_ns, end_ns: batch[end].int(row).unwrap_or(i64::MAX), height: 1.0 };
            }
            Reach::Moment => (0.0, 1.0),
            Reach::Length(length) => (length_in(length), 1.0),
            Reach::Spread { used, within } => {
                spread::length_and_height(length_in(used), batch[within].number(row))
            }
        };
        Stretch { start_ns, end_ns: start_ns.saturating_add(length_ns as i64), height }
    }
}

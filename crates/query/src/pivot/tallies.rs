//! What a pivot found in each row group, so that another range of time need read only the groups at its ends.

use std::sync::{Arc, Mutex, PoisonError};

use tracewell_base::FastMap;

use super::groups::Keys;
use super::totals::Totals;
use crate::Result;

/// About 12 MB with two measures. The groups that do not fit are read each time.
const MAX_CELLS: usize = 1 << 16;

/// What one row group gave.
pub(super) struct Tally {
    pub keys: Keys,
    pub measures: Vec<MeasureTally>,
}

pub(super) struct MeasureTally {
    /// One for each key.
    pub totals: Vec<Totals>,
    pub met_only_text: bool,
    /// Bounds every partial sum of its real numbers. It is infinite if one had a fraction.
    pub magnitude: f64,
}

/// Belongs to one question: the same rows, conditions, keys and measures, over any range of time.
#[derive(Default)]
pub struct Tallies(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    by_group: FastMap<usize, Arc<Tally>>,
    cells: usize,
}

impl Tallies {
    pub(super) fn of(&self, group: usize, sum_up: impl FnOnce() -> Result<Tally>) -> Result<Arc<Tally>> {
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = kept().by_group.get(&group) {
            return Ok(known.clone());
        }
        let tally = Arc::new(sum_up()?);
        let mut kept = kept();
        if kept.cells + tally.keys.len() <= MAX_CELLS {
            kept.cells += tally.keys.len();
            kept.by_group.insert(group, tally.clone());
        }
        Ok(tally)
    }
}

//! Groups rows by any columns and sums them up. Memory grows with the groups, and for a percentile with the rows.

pub(crate) mod aggregate;
pub(crate) mod groups;
pub(crate) mod key;
mod measure;
mod tallies;
pub(crate) mod totals;
mod tree;

pub use measure::Measure;
pub use tallies::Tallies;
pub use tree::{Branch, Branches, Node};

use crate::{Result, Rows, Scan};
use key::Key;

/// The depth at which no stack is cut.
pub const WHOLE_STACKS: usize = usize::MAX;

impl Scan {
    /// A row for each group, the largest by the first measure first. A stack is cut to `depth` frames. Sums of
    /// time are clipped to the scan's range.
    pub fn pivot(&self, by: &[impl AsRef<str>], measures: &[Measure], depth: usize) -> Result<Rows> {
        let keys: Vec<Key> =
            by.iter().map(|name| Key::new(self, name.as_ref(), depth)).collect::<Result<_>>()?;
        let rows = aggregate::aggregate(self, &aggregate::Question::new(&keys, measures), None)?.rows;
        if measures.is_empty() {
            return Ok(rows);
        }
        let first_measure = keys.len();
        Ok(rows.take(&rows.order_by(first_measure, true, usize::MAX)))
    }

    /// [`Self::pivot`] by whole stacks, with measures as they are written.
    pub fn sum_up(&self, by: &[&str], measures: &[&str]) -> Result<Rows> {
        self.pivot(by, &Measure::parse_all(measures)?, WHOLE_STACKS)
    }
}

//! What a scan reads at once: a group of rows, or one of totals that stand for many.

use tracewell_model::{Batch, TimeRange};

use crate::{Pick, Picks, Relation, Role};

/// A group to read, of rows or of totals.
#[derive(Clone, Copy)]
pub struct Portion {
    pub(crate) group: usize,
    pub(crate) content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Rows,
    /// Totals stand for the group's other rows.
    RowsStartingIn(TimeRange),
    Totals,
}

impl Portion {
    pub(crate) fn whole(group: usize) -> Self {
        Self { group, content: Content::Rows }
    }
}

/// The columns that say what each row of totals stands for.
#[derive(Clone, Copy)]
pub struct Summed {
    rows: Pick,
    period: Pick,
    tail: Pick,
}

/// Several rows as one. Their start is that of the first, and their weight and their count are sums.
#[derive(Clone, Copy)]
pub struct Several {
    pub rows: i64,
    /// From the first one's start to the last one's.
    pub period_ns: i64,
    /// From the first one's start until all have ended, if they weigh time.
    pub length_ns: i64,
}

impl Summed {
    /// `None` for a portion of plain rows.
    pub fn pick(relation: &dyn Relation, portion: Portion, picks: &mut Picks) -> Option<Self> {
        if portion.content != Content::Totals {
            return None;
        }
        let mut pick = |role| picks.add_optional(relation.role(role));
        Some(Self {
            rows: pick(Role::SummedRows)?,
            period: pick(Role::SummedPeriod)?,
            tail: pick(Role::SummedTail)?,
        })
    }

    #[inline]
    pub fn rows(&self, batch: &Batch, row: usize) -> i64 {
        batch[self.rows].int(row).unwrap_or(1)
    }

    /// `None` if it is one row, as that was.
    #[inline]
    pub fn several(&self, batch: &Batch, row: usize) -> Option<Several> {
        let rows = Some(self.rows(batch, row)).filter(|&rows| rows > 1)?;
        let period_ns = batch[self.period].int(row)?;
        Some(Several { rows, period_ns, length_ns: period_ns.saturating_add(batch[self.tail].int(row)?) })
    }
}

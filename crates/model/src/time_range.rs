//! A stretch of a trace's time.

use serde::{Deserialize, Serialize};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TimeRange {
    pub from_ns: i64,
    pub to_ns: i64,
}

impl TimeRange {
    pub const ALL: Self = Self { from_ns: i64::MIN, to_ns: i64::MAX };

    #[inline]
    pub fn overlaps(self, start_ns: i64, end_ns: i64) -> bool {
        start_ns <= self.to_ns && end_ns >= self.from_ns
    }

    pub fn holds(self, other: Self) -> bool {
        self.from_ns <= other.from_ns && other.to_ns <= self.to_ns
    }

    /// How much of a stretch lies within it.
    #[inline]
    pub fn overlap_ns(self, start_ns: i64, length_ns: i64) -> i64 {
        start_ns.saturating_add(length_ns).min(self.to_ns).saturating_sub(start_ns.max(self.from_ns)).max(0)
    }
}

//! Samples that are already summed, so that a question about a long trace need not read each one.
//!
//! Totals only save time. A trace may lack any of them, and gives the same answers without.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::schema::table;
use crate::{SampleKindId, StackId, ThreadId, TimeRange};

table! {
    /// Samples that are near in time and alike, as one row. A sample that joins no other is as it was.
    #[derive(Copy)]
    SampleTotal in "sample_totals" {
        /// When the first of them was taken.
        time_ns: i64 [Time] => Start,
        /// Their thread. Where only processes are kept apart, one that stands for its process's.
        thread: Option<ThreadId> => Thread,
        /// Their CPU, where CPUs are kept apart.
        cpu: Option<u16> [Identifier],
        /// What was sampled.
        kind: SampleKindId => SampleKind,
        /// The sum of their weights.
        weight: f64 [Count] => Weight,
        /// That of a lone sample.
        spread_ns: Option<i64> [Duration] => Spread,
        /// The sum of their counts.
        count: i64 [Count] => Count,
        /// Whether the CPU had nothing to do.
        idle: bool => Idle,
        /// Their stack, where stacks are kept apart.
        stack: Option<StackId> => Stack,
        /// How many rows of `samples` this stands for.
        rows: i64 [Count] => SummedRows,
        /// How long after the first of them the last was taken.
        period_ns: i64 [Duration] => SummedPeriod,
        /// How long after that they have all ended, if they weigh time.
        tail_ns: i64 [Duration] => SummedTail,
    }
}

/// Some row groups of totals, which stand for all the samples that start within a stretch of time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TotalsRun {
    /// The columns of `samples` that it keeps apart, with [`Self::PROCESS`] in place of `thread` if it keeps only those.
    pub by: Vec<String>,
    pub starts: TimeRange,
    /// Each total of several samples starts and ends within this.
    pub summed_within: TimeRange,
    /// And none is longer than this.
    pub step_ns: i64,
    pub samples: usize,
    pub rows: usize,
    pub groups: Range<usize>,
}

impl TotalsRun {
    pub const PROCESS: &str = "process";
    pub const THREAD: &str = "thread";

    pub fn keeps_apart(&self, column: &str) -> bool {
        self.by.iter().any(|kept| kept == column || (kept == Self::THREAD && column == Self::PROCESS))
    }
}

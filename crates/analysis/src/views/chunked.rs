//! Rows that are made a few thousand at a time from a compact list, when they are read.

use std::ops::Range;

use tracewell_model::{Batch, TimeRange};
use tracewell_query::{Field, Relation, Rows};

use crate::Result;

/// No more than one group of `Rows` holds.
const CHUNK_ROWS: usize = 4096;

type Make = Box<dyn Fn(Range<usize>) -> Rows + Send + Sync>;

pub(super) struct Chunked {
    empty: Rows,
    count: usize,
    /// From the first start to the last end of each chunk.
    times: Vec<TimeRange>,
    make: Make,
}

impl Chunked {
    /// `time_of` and `make` take positions in the list.
    pub fn new(count: usize, time_of: impl Fn(usize) -> TimeRange, make: Make) -> Self {
        let widest = |a: TimeRange, b: TimeRange| TimeRange {
            from_ns: a.from_ns.min(b.from_ns),
            to_ns: a.to_ns.max(b.to_ns),
        };
        let starts = (0..count).step_by(CHUNK_ROWS);
        let times = starts
            .filter_map(|start| (start..count.min(start + CHUNK_ROWS)).map(&time_of).reduce(widest))
            .collect();
        Self { empty: make(0..0), count, times, make }
    }
}

impl Relation for Chunked {
    fn fields(&self) -> &[Field] {
        self.empty.fields()
    }

    fn row_count(&self) -> usize {
        self.count
    }

    fn groups(&self, range: TimeRange) -> Vec<usize> {
        (0..self.times.len())
            .filter(|&chunk| range.overlaps(self.times[chunk].from_ns, self.times[chunk].to_ns))
            .collect()
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        (self.make)(group * CHUNK_ROWS..self.count.min((group + 1) * CHUNK_ROWS)).read(0, fields)
    }
}

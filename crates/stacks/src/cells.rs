//! Samples' costs by slot and by bucket of time, from which the When column is summed.

use crate::{Cost, TimeAxis};

pub const BUCKETS: usize = 32;

/// The cost of one slot in one bucket.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cell {
    slot: u32,
    pub bucket: u8,
    pub metric: f64,
}

impl Cell {
    const UNUSED: Self = Self { slot: 0, bucket: u8::MAX, metric: 0.0 };

    fn is_used(&self) -> bool {
        self.bucket != Self::UNUSED.bucket
    }
}

pub(crate) struct Cells {
    from_ns: i64,
    buckets_per_ns: f64,
    scenarios: usize,
    closed: Vec<Cell>,
    /// For each slot, its newest cell. Samples come in time order, so that is the one to add to.
    open: Vec<Cell>,
}

pub(crate) fn bucket_ns(axis: &TimeAxis) -> f64 {
    (axis.shown.1 as f64 - axis.shown.0 as f64).max(0.0) / BUCKETS as f64
}

impl Cells {
    pub fn new(axis: TimeAxis) -> Self {
        Self {
            from_ns: axis.shown.0,
            buckets_per_ns: 1.0 / bucket_ns(&axis),
            scenarios: axis.scenarios,
            closed: Vec::new(),
            open: Vec::new(),
        }
    }

    /// Spreads a sample over the buckets that it overlaps.
    #[inline]
    pub fn add(&mut self, slot: u32, sample: &Cost) {
        if self.scenarios > 0 {
            // Scenarios that share a bucket are averaged.
            let width = self.scenarios.min(BUCKETS);
            let bucket = sample.first_ns as usize * width / self.scenarios;
            let [first, next] = [bucket, bucket + 1].map(|bucket| (bucket * self.scenarios).div_ceil(width));
            return self.put(slot, bucket, sample.metric / (next - first) as f64);
        } else if self.buckets_per_ns.is_infinite() {
            return;
        }
        let place = |time_ns: i64| time_ns.saturating_sub(self.from_ns) as f64 * self.buckets_per_ns;
        let start = place(sample.first_ns);
        let end = place(sample.last_ns);
        let first = (start as usize).min(BUCKETS - 1);
        let last = (end as usize).min(BUCKETS - 1);
        if first == last {
            return self.put(slot, first, sample.metric);
        }
        for bucket in first..=last {
            let overlap = end.min(bucket as f64 + 1.0) - start.max(bucket as f64);
            self.put(slot, bucket, sample.metric * overlap / (end - start));
        }
    }

    /// Reads what [`Self::add`] will.
    #[inline]
    pub fn peek(&self, slot: u32) -> f64 {
        self.open.get(slot as usize).map_or(0.0, |open| open.metric)
    }

    #[inline]
    fn put(&mut self, slot: u32, bucket: usize, metric: f64) {
        if slot as usize >= self.open.len() {
            self.open.resize(slot as usize + 1, Cell::UNUSED);
        }
        match &mut self.open[slot as usize] {
            open if usize::from(open.bucket) == bucket => open.metric += metric,
            open => {
                let last = std::mem::replace(open, Cell { slot, bucket: bucket as u8, metric });
                self.closed.extend(Some(last).filter(Cell::is_used));
            }
        }
    }

    /// Sorted by slot.
    pub fn finish(mut self) -> Vec<Cell> {
        self.closed.extend(self.open.iter().copied().filter(Cell::is_used));
        let mut places = slot_starts(&self.closed, self.open.len());
        let mut sorted = vec![Cell::default(); self.closed.len()];
        for cell in self.closed {
            sorted[places[cell.slot as usize]] = cell;
            places[cell.slot as usize] += 1;
        }
        sorted
    }
}

/// Where each slot's cells start once they are sorted by slot, and then where the last ones end.
pub(crate) fn slot_starts(cells: &[Cell], slots: usize) -> Vec<usize> {
    let mut starts = vec![0; slots + 1];
    cells.iter().for_each(|cell| starts[cell.slot as usize + 1] += 1);
    (1..starts.len()).for_each(|slot| starts[slot] += starts[slot - 1]);
    starts
}

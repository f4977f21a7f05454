//! Samples' costs by slot and by bucket of time, from which the When column is summed.

use crate::time_axis::{BUCKETS, Buckets};
use crate::{Cost, TimeAxis};

const FEWEST_CELLS_MERGED: usize = 1 << 18;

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
    buckets: Option<Buckets>,
    scenarios: usize,
    closed: Vec<Cell>,
    /// For each slot, its newest cell. Samples come in time order, so that is the one to add to.
    open: Vec<Cell>,
    /// Scenarios come in any order, and so close many cells of one slot and bucket. When there are this many, those are merged.
    merge_at: usize,
}

impl Cells {
    pub fn new(axis: TimeAxis) -> Self {
        Self {
            buckets: axis.buckets(),
            scenarios: axis.scenarios,
            closed: Vec::new(),
            open: Vec::new(),
            merge_at: FEWEST_CELLS_MERGED,
        }
    }

    fn merge_closed(&mut self) {
        self.closed.sort_by_key(|cell| (cell.slot, cell.bucket));
        self.closed.dedup_by(|next, kept| {
            let is_same = (next.slot, next.bucket) == (kept.slot, kept.bucket);
            if is_same {
                kept.metric += next.metric;
            }
            is_same
        });
        self.merge_at = self.closed.len() + FEWEST_CELLS_MERGED.max(self.closed.len() / 2);
    }

    /// Spreads a sample over the buckets that it overlaps.
    #[inline]
    pub fn add(&mut self, slot: u32, sample: &Cost) {
        if self.scenarios > 0 {
            if self.closed.len() >= self.merge_at {
                self.merge_closed();
            }
            // Scenarios that share a bucket are averaged.
            let width = self.scenarios.min(BUCKETS);
            let bucket = sample.first_ns as usize * width / self.scenarios;
            let [first, next] = [bucket, bucket + 1].map(|bucket| (bucket * self.scenarios).div_ceil(width));
            return self.put(slot, bucket, sample.metric / (next - first) as f64);
        }
        let Some(buckets) = self.buckets else { return };
        let (start, first) = buckets.place(sample.first_ns);
        let (end, last) = buckets.place(sample.last_ns);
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

    pub fn finish(mut self) -> CellsBySlot {
        self.closed.extend(self.open.iter().copied().filter(Cell::is_used));
        let mut starts = vec![0; self.open.len() + 1];
        self.closed.iter().for_each(|cell| starts[cell.slot as usize + 1] += 1);
        (1..starts.len()).for_each(|slot| starts[slot] += starts[slot - 1]);
        let mut places = starts.clone();
        let mut cells = vec![Cell::default(); self.closed.len()];
        for cell in self.closed {
            cells[places[cell.slot as usize]] = cell;
            places[cell.slot as usize] += 1;
        }
        CellsBySlot { cells, starts }
    }
}

pub(crate) struct CellsBySlot {
    cells: Vec<Cell>,
    /// Where each slot's cells start, and then where the last ones end.
    starts: Vec<usize>,
}

impl CellsBySlot {
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    #[inline]
    pub fn of(&self, slot: u32) -> &[Cell] {
        match self.starts.get(slot as usize..slot as usize + 2) {
            Some(&[start, end]) => &self.cells[start..end],
            _ => &[],
        }
    }
}

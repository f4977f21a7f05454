//! The When column: a row's inclusive cost over time, in 32 buckets.

use std::ops::Range;

use crate::{CallTree, Cost, NameKey, Node, Profile, TimeAxis};

pub const BUCKETS: usize = 32;
/// A running total is kept at every so many cells, so that any range of them is summed in bounded time.
const CHECKPOINT_STEP: usize = 128;

pub type Histogram = [f64; BUCKETS];

/// The cost of one slot in one bucket.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cell {
    slot: u32,
    bucket: u8,
    metric: f64,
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

fn bucket_ns(axis: &TimeAxis) -> f64 {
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
        let (start, end) = (place(sample.first_ns), place(sample.last_ns));
        let (first, last) = ((start as usize).min(BUCKETS - 1), (end as usize).min(BUCKETS - 1));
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
fn slot_starts(cells: &[Cell], slots: usize) -> Vec<usize> {
    let mut starts = vec![0; slots + 1];
    cells.iter().for_each(|cell| starts[cell.slot as usize + 1] += 1);
    (1..starts.len()).for_each(|slot| starts[slot] += starts[slot - 1]);
    starts
}

/// The histograms of one tree, which its methods must be given again.
pub struct When {
    /// In the order of the tree's leaves.
    cells: Vec<Cell>,
    first_cell_of_leaf: Vec<usize>,
    checkpoints: Vec<Histogram>,
    /// The bucket that is drawn as `A`.
    scale: f64,
    width: usize,
}

impl When {
    /// `None` if the samples have no times.
    pub fn new(profile: &Profile, tree: &CallTree) -> Option<Self> {
        if profile.cells.is_empty() {
            return None;
        }
        let starts = slot_starts(&profile.cells, profile.slots.len());
        let (mut cells, mut first_cell_of_leaf) = (Vec::new(), vec![0]);
        for leaf in &tree.leaves {
            cells.extend(&profile.cells[starts[leaf.slot as usize]..starts[leaf.slot as usize + 1]]);
            first_cell_of_leaf.push(cells.len());
        }

        let (mut total, mut checkpoints) = ([0.0; BUCKETS], vec![[0.0; BUCKETS]]);
        for run in cells.chunks(CHECKPOINT_STEP) {
            add_cells(&mut total, run);
            checkpoints.push(total);
        }
        let tallest = total.iter().fold(0.0, |tallest: f64, bucket| tallest.max(bucket.abs()));
        let scale = if profile.axis.metric_is_time { bucket_ns(&profile.axis) } else { tallest / 2.0 };
        let width = if profile.axis.scenarios > 0 { profile.axis.scenarios.min(BUCKETS) } else { BUCKETS };
        Some(Self { cells, first_cell_of_leaf, checkpoints, scale, width })
    }

    fn add_leaves(&self, histogram: &mut Histogram, leaves: Range<usize>) {
        let (start, end) = (self.first_cell_of_leaf[leaves.start], self.first_cell_of_leaf[leaves.end]);
        let (first, last) = (start.div_ceil(CHECKPOINT_STEP), end / CHECKPOINT_STEP);
        if first >= last {
            return add_cells(histogram, &self.cells[start..end]);
        }
        add_cells(histogram, &self.cells[start..first * CHECKPOINT_STEP]);
        add_cells(histogram, &self.cells[last * CHECKPOINT_STEP..end]);
        (0..BUCKETS).for_each(|bucket| {
            histogram[bucket] += self.checkpoints[last][bucket] - self.checkpoints[first][bucket]
        });
    }

    pub fn of_node(&self, tree: &CallTree, node: &Node) -> Histogram {
        let mut histogram = [0.0; BUCKETS];
        self.add_leaves(&mut histogram, tree.all_leaves(node));
        histogram
    }

    pub fn of_names(&self, tree: &CallTree, names: &[NameKey]) -> Vec<Histogram> {
        let mut positions = vec![None; tree.names.len()];
        names.iter().enumerate().for_each(|(position, name)| positions[name.0 as usize] = Some(position));
        let mut histograms = vec![[0.0; BUCKETS]; names.len()];
        for node in tree.nodes.iter().filter(|node| node.is_outermost) {
            if let Some(position) = positions[node.name.0 as usize] {
                self.add_leaves(&mut histograms[position], tree.all_leaves(node));
            }
        }
        histograms
    }

    /// In PerfView's characters: `_` is nothing, digits are tenths of the scale, `A` is all of it.
    pub fn draw(&self, histogram: &Histogram) -> String {
        let character = |&bucket: &f64| {
            let ratio = bucket / self.scale;
            // A thread that is busy throughout must not come out as 0.9999 of one.
            let tenths = (ratio.abs() * 10.0 + 1e-6) as u8;
            char::from(match ratio {
                _ if bucket == 0.0 => b'_',
                ..=-2.5 => b'@',
                ..0.0 => b'a' + tenths.min(24),
                ..0.001 => b'.',
                ..0.01 => b'o',
                _ if tenths < 10 => b'0' + tenths,
                _ if tenths < 35 => b'A' + tenths - 10,
                _ => b'*',
            })
        };
        histogram[..self.width].iter().map(character).collect()
    }
}

fn add_cells(histogram: &mut Histogram, cells: &[Cell]) {
    cells.iter().for_each(|cell| histogram[usize::from(cell.bucket)] += cell.metric);
}

//! The When column: a row's inclusive cost over time, in 32 buckets.

use std::ops::Range;

use crate::cells::Cell;
use crate::{BUCKETS, CallTree, NameKey, Node, Profile, TimeAxis};

/// A running total is kept at every so many cells, so that any range of them is summed in bounded time.
const CHECKPOINT_STEP: usize = 128;

pub type Histogram = [f64; BUCKETS];

/// The histograms of one tree, which its methods must be given again.
pub struct When {
    /// In the order of the tree's leaves.
    cells: Vec<Cell>,
    first_cell_of_leaf: Vec<usize>,
    checkpoints: Vec<Histogram>,
    scale: Scale,
}

impl When {
    /// `None` if the samples have no times.
    pub fn new(profile: &Profile, tree: &CallTree) -> Option<Self> {
        if profile.cells.is_empty() {
            return None;
        }
        let mut cells = Vec::new();
        let mut first_cell_of_leaf = vec![0];
        for leaf in &tree.leaves {
            cells.extend(profile.cells.of(leaf.slot));
            first_cell_of_leaf.push(cells.len());
        }

        let (mut total, mut checkpoints) = ([0.0; BUCKETS], vec![[0.0; BUCKETS]]);
        for run in cells.chunks(CHECKPOINT_STEP) {
            add_cells(&mut total, run);
            checkpoints.push(total);
        }
        Some(Self { cells, first_cell_of_leaf, checkpoints, scale: Scale::new(&profile.axis, &total) })
    }

    fn add_leaves(&self, histogram: &mut Histogram, leaves: Range<usize>) {
        let start = self.first_cell_of_leaf[leaves.start];
        let end = self.first_cell_of_leaf[leaves.end];
        let first = start.div_ceil(CHECKPOINT_STEP);
        let last = end / CHECKPOINT_STEP;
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

    pub fn draw(&self, histogram: &Histogram) -> String {
        self.scale.draw(histogram)
    }
}

/// The column for some of a tree's names. `None` if the samples have no times.
pub fn when_of_names(profile: &Profile, tree: &CallTree, names: &[NameKey]) -> Option<Vec<String>> {
    if profile.cells.is_empty() {
        return None;
    }
    let mut positions = vec![None; tree.names.len()];
    names.iter().enumerate().for_each(|(position, name)| positions[name.0 as usize] = Some(position));
    let mut histograms = vec![[0.0; BUCKETS]; names.len()];
    // Backwards, a node comes just after its children. Most have one, whose sum they take over as it is.
    let mut sums: Vec<(u32, Histogram)> = Vec::new();
    for node in tree.nodes.iter().rev() {
        let children = sums.iter().rev().take_while(|(depth, _)| *depth > node.depth).count();
        let first = sums.len() - children;
        if children == 0 {
            sums.push((node.depth, [0.0; BUCKETS]));
        }
        let Some(((depth, inclusive), others)) = sums[first..].split_first_mut() else { continue };
        *depth = node.depth;
        others.iter().for_each(|(_, other)| add_histogram(inclusive, other));
        for leaf in &tree.leaves[tree.own_leaves(node)] {
            add_cells(inclusive, profile.cells.of(leaf.slot));
        }
        if let Some(position) = positions[node.name.0 as usize].filter(|_| node.is_outermost) {
            add_histogram(&mut histograms[position], inclusive);
        }
        sums.truncate(first + 1);
    }
    let scale = Scale::new(&profile.axis, &sums.first()?.1);
    Some(histograms.iter().map(|histogram| scale.draw(histogram)).collect())
}

struct Scale {
    /// The bucket that is drawn as `A`.
    full: f64,
    width: usize,
}

impl Scale {
    fn new(axis: &TimeAxis, total: &Histogram) -> Self {
        let tallest = total.iter().fold(0.0, |tallest: f64, bucket| tallest.max(bucket.abs()));
        Self {
            full: if axis.metric_is_time { axis.bucket_ns() } else { tallest / 2.0 },
            width: if axis.scenarios > 0 { axis.scenarios.min(BUCKETS) } else { BUCKETS },
        }
    }

    /// In PerfView's characters: `_` is nothing, digits are tenths of the scale, `A` is all of it.
    fn draw(&self, histogram: &Histogram) -> String {
        let character = |&bucket: &f64| {
            let ratio = bucket / self.full;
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

fn add_histogram(histogram: &mut Histogram, other: &Histogram) {
    histogram.iter_mut().zip(other).for_each(|(own, other)| *own += other);
}

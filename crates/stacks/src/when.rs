//! The When column: a row's inclusive cost over time, in 32 buckets.

use std::ops::Range;

use crate::cells::{BUCKETS, Cell, bucket_ns, slot_starts};
use crate::{CallTree, NameKey, Node, Profile};

/// A running total is kept at every so many cells, so that any range of them is summed in bounded time.
const CHECKPOINT_STEP: usize = 128;

pub type Histogram = [f64; BUCKETS];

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
        let mut cells = Vec::new();
        let mut first_cell_of_leaf = vec![0];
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

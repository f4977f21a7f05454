//! What lay at an address of one program at any time, so that samples need not be put in time order.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracewell_model::{ModuleId, NameId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub module: ModuleId,
    /// What to take from an address to get the one within the module.
    pub bias: u64,
    /// The name of a BPF program or other code that the kernel generated.
    pub name: Option<NameId>,
}

struct Layer {
    since: u64,
    target: Target,
    /// The layer that this one covered.
    below: Option<usize>,
}

/// The layers of all spaces, since a fork shares its parent's.
#[derive(Default)]
pub struct Layers(Vec<Layer>);

#[derive(Clone, Default)]
pub struct Space {
    /// Ranges that do not overlap: start to end and top layer.
    ranges: Arc<BTreeMap<u64, (u64, usize)>>,
    /// The times at which an address changed its meaning, in order.
    changes: Vec<u64>,
}

impl Space {
    pub fn forked(&self) -> Self {
        Self { ranges: self.ranges.clone(), changes: Vec::new() }
    }

    /// Calls come in time order.
    pub fn map(&mut self, start: u64, end: u64, target: Target, since: u64, layers: &mut Layers) {
        let ranges = Arc::make_mut(&mut self.ranges);
        for edge in [start, end] {
            if let Some((_, (old_end, layer))) = ranges.range_mut(..edge).next_back()
                && *old_end > edge
            {
                let above = (std::mem::replace(old_end, edge), *layer);
                ranges.insert(edge, above);
            }
        }
        let mut new_layer = |below: Option<usize>| match below {
            Some(same) if layers.0[same].target == target => same,
            _ => {
                self.changes.extend(below.map(|_| since));
                layers.0.push(Layer { since, target, below });
                layers.0.len() - 1
            }
        };
        let mut gaps = Vec::new();
        let mut reached = start;
        for (&old_start, (old_end, layer)) in ranges.range_mut(start..end) {
            gaps.push(std::mem::replace(&mut reached, *old_end)..old_start);
            *layer = new_layer(Some(*layer));
        }
        gaps.push(reached..end);
        ranges.extend(
            gaps.into_iter().filter(|gap| !gap.is_empty()).map(|gap| (gap.start, (gap.end, new_layer(None)))),
        );
    }

    /// Two times with the same epoch give the same answers.
    #[inline]
    pub fn epoch(&self, time: u64) -> usize {
        self.changes.partition_point(|&change| change <= time)
    }

    /// Before anything was mapped at an address, it means what was mapped there first.
    pub fn find(&self, address: u64, time: u64, layers: &Layers) -> Option<Target> {
        let (_, &(_, top)) =
            self.ranges.range(..=address).next_back().filter(|(_, (end, _))| address < *end)?;
        let mut layer = &layers.0[top];
        while let Some(below) = layer.below.filter(|_| layer.since > time) {
            layer = &layers.0[below];
        }
        Some(layer.target)
    }
}

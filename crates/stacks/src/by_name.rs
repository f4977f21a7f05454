//! One row for each name. A sample counts once for a name, however often that name is on its stack.

use std::cmp::Ordering;
use std::ops::Range;

use crate::{CallTree, Cost, NameKey, NodeKey};

#[derive(Clone, Copy, Debug)]
pub struct NameRow {
    pub name: NameKey,
    pub exc: Cost,
    pub inc: Cost,
    /// The part of `exc` that was folded into it.
    pub fold: Cost,
}

impl NameRow {
    /// By exclusive cost, then by inclusive cost, then by name.
    pub fn order((a, a_name): (&Self, &str), (b, b_name): (&Self, &str)) -> Ordering {
        let larger = |cost: fn(&Self) -> f64| cost(b).abs().total_cmp(&cost(a).abs());
        larger(|row| row.exc.metric)
            .then_with(|| larger(|row| row.inc.metric))
            .then_with(|| a_name.cmp(b_name))
    }

    pub(crate) fn empty(name: NameKey) -> Self {
        Self { name, exc: Cost::NONE, inc: Cost::NONE, fold: Cost::NONE }
    }
}

impl CallTree {
    /// A row for every name that the patterns gave, in the order of their keys.
    pub(crate) fn totals_by_name(&self) -> Vec<NameRow> {
        let mut rows: Vec<NameRow> = (0..self.names.len() as u32).map(NameKey).map(NameRow::empty).collect();
        for node in &self.nodes {
            let row = &mut rows[node.name.0 as usize];
            if !self.own_leaves(node).is_empty() || node.depth == 0 {
                let (exc, fold) = self.exc_and_fold(node);
                row.exc.add(&exc);
                row.fold.add(&fold);
            }
            if node.is_outermost {
                row.inc.add(&node.inc);
            }
        }
        rows
    }

    /// For each name, in the order of their keys, what some slots add to its exclusive and its inclusive cost.
    pub fn exc_and_inc_of_slots(&self, slots: Range<usize>) -> Vec<[f64; 2]> {
        let mut rows = vec![[0.0; 2]; self.names.len()];
        let mut of_subtrees = vec![0.0; self.nodes.len()];
        for (position, node) in self.nodes.iter().enumerate().rev() {
            let own = self.leaves[self.own_leaves(node)]
                .iter()
                .filter(|leaf| slots.contains(&(leaf.slot as usize)));
            let exc: f64 = own.map(|leaf| leaf.cost.metric).sum();
            let below: f64 =
                self.children(NodeKey(position as u32)).map(|child| of_subtrees[child.0 as usize]).sum();
            of_subtrees[position] = exc + below;
            let [own_exc, own_inc] = &mut rows[node.name.index()];
            *own_exc += exc;
            *own_inc += if node.is_outermost { exc + below } else { 0.0 };
        }
        rows
    }

    /// In [`NameRow::order`].
    pub fn by_name(&self) -> Vec<NameRow> {
        let mut rows = self.totals_by_name();
        rows.retain(|row| row.name == self.nodes[0].name || !row.inc.is_none());
        rows.sort_by(|a, b| NameRow::order((a, self.name(a.name)), (b, self.name(b.name))));
        rows
    }
}

//! The views around one name. They differ in what they do when it is on a stack more than once.

use tracewell_base::FastMap;

use crate::tree::Draft;
use crate::trie::Trie;
use crate::{CallTree, Cost, NameKey, NameRow};

/// One level each way. The callers add up to the focus's inclusive cost, and so do the callees with its own.
pub struct CallerCallee {
    pub callers: Vec<NameRow>,
    pub focus: NameRow,
    pub callees: Vec<NameRow>,
}

impl CallTree {
    /// What `focus` calls. A sample belongs to the occurrence nearest its leaf.
    pub fn callees(&self, focus: NameKey) -> Self {
        let mut draft = Draft::new(Trie::new(focus.0));
        let mut below_focus: Vec<Option<u32>> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let parent = below_focus.get(node.parent.0 as usize).copied().flatten();
            let mut place = parent.map(|parent| draft.trie.child(parent, node.name.0));
            if node.name == focus {
                place = Some(0);
            }
            if let Some(place) = place {
                draft.add_leaves(place, &self.leaves[self.own_leaves(node)], false);
            }
            below_focus.push(place);
        }
        draft.finish(self.names.clone(), Some(self.total), true)
    }

    /// The paths that lead to `focus`, upwards. A sample belongs to the occurrence nearest its leaf.
    pub fn callers(&self, focus: NameKey) -> Self {
        let mut draft = Draft::new(Trie::new(focus.0));
        // The nearest occurrence on each node's stack. Its path is walked only if it has samples, since a deep
        // recursion has as many paths as frames.
        let mut occurrences: Vec<Option<usize>> = Vec::with_capacity(self.nodes.len());
        let mut path_ends = FastMap::default();
        for (position, node) in self.nodes.iter().enumerate() {
            let above = occurrences.get(node.parent.0 as usize).copied().flatten();
            let occurrence = (node.name == focus).then_some(position).or(above);
            let leaves = self.own_leaves(node);
            if let Some(occurrence) = occurrence.filter(|_| !leaves.is_empty()) {
                let path_end = *path_ends.entry(occurrence).or_insert_with(|| {
                    let callers = std::iter::successors(Some(&self.nodes[occurrence]), |node| {
                        (node.depth > 0).then(|| self.node(node.parent))
                    });
                    callers.skip(1).fold(0, |callee, caller| draft.trie.child(callee, caller.name.0))
                });
                draft.add_leaves(path_end, &self.leaves[leaves], false);
            }
            occurrences.push(occurrence);
        }
        let own = self.totals_by_name()[focus.0 as usize];
        Self {
            top_exc: Some((own.exc, own.fold)),
            ..draft.finish(self.names.clone(), Some(self.total), true)
        }
    }

    /// The tree from the leaves: under the root, each name in which samples end, and under that its callers.
    pub fn inverted(&self) -> Self {
        let mut draft = Draft::new(Trie::new(0));
        for node in self.nodes.iter().filter(|node| !self.own_leaves(node).is_empty()) {
            let callers = std::iter::successors(Some(node), |node| Some(self.node(node.parent)))
                .take_while(|node| node.depth > 0);
            let path_end = callers.fold(0, |callee, caller| draft.trie.child(callee, caller.name.0));
            draft.add_leaves(path_end, &self.leaves[self.own_leaves(node)], false);
        }
        Self { top_exc: Some((Cost::NONE, Cost::NONE)), ..draft.finish(self.names.clone(), None, false) }
    }

    /// A sample that has `focus` on its stack k times gives each occurrence a k-th.
    pub fn caller_callee(&self, focus: NameKey) -> CallerCallee {
        let mut occurrences: Vec<u32> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            occurrences
                .push(occurrences.get(node.parent.0 as usize).unwrap_or(&0) + u32::from(node.name == focus));
        }
        let mut shares = vec![Cost::NONE; self.nodes.len()];
        let mut focus_row = NameRow::empty(focus);
        let mut callers = FastMap::default();
        let mut callees = FastMap::default();
        for (position, node) in
            self.nodes.iter().enumerate().rev().filter(|&(position, _)| occurrences[position] > 0)
        {
            let (exc, fold) = self.exc_and_fold(node);
            let part = 1.0 / f64::from(occurrences[position]);
            shares[position].add(&(exc * part));
            let share = shares[position];
            let count_in = |row: &mut NameRow| {
                row.inc.add(&share);
                row.exc.add(&(exc * part));
                row.fold.add(&(fold * part));
            };
            if node.name == focus {
                count_in(&mut focus_row);
            }
            if position > 0 {
                let caller = self.node(node.parent).name;
                if node.name == focus {
                    callers.entry(caller).or_insert(NameRow::empty(caller)).inc.add(&share);
                }
                if caller == focus {
                    count_in(callees.entry(node.name).or_insert(NameRow::empty(node.name)));
                }
                shares[node.parent.0 as usize].add(&share);
            }
        }
        let sorted = |rows: FastMap<NameKey, NameRow>| {
            let mut rows: Vec<NameRow> = rows.into_values().collect();
            rows.sort_by(|a, b| b.inc.metric.abs().total_cmp(&a.inc.metric.abs()).then(a.name.cmp(&b.name)));
            rows
        };
        CallerCallee { callers: sorted(callers), focus: focus_row, callees: sorted(callees) }
    }
}

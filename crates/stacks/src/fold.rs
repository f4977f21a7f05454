//! Fold%: what is small, and whose name is small everywhere, goes to its caller.

use crate::CallTree;
use crate::tree::Draft;
use crate::trie::Trie;

impl CallTree {
    pub(crate) fn fold_small(&self, percent: f64) -> Self {
        let least = self.total.metric.abs() * percent / 100.0;
        let by_name = self.totals_by_name();
        let mut draft = Draft::new(Trie::new(0));
        let (mut kept_as, mut position) = (vec![0; self.nodes.len()], 0);
        while let Some(node) = self.nodes.get(position) {
            let parent = kept_as[node.parent.0 as usize];
            let is_small =
                node.inc.metric.abs() < least && by_name[node.name.0 as usize].inc.metric.abs() < least;
            if position > 0 && is_small && !self.frame(node.name).is_broken() {
                draft.add_leaves(parent, &self.leaves[self.all_leaves(node)], true);
                position = node.end as usize;
            } else {
                kept_as[position] = if position == 0 { 0 } else { draft.trie.child(parent, node.name.0) };
                draft.add_leaves(kept_as[position], &self.leaves[self.own_leaves(node)], false);
                position += 1;
            }
        }
        draft.finish(self.names.clone(), None, false)
    }
}

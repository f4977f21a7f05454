//! The types above each object in a tree, as a stack.

use super::{NO_OBJECT, Tree};
use crate::trie::Trie;

/// Past this depth a type that is already in the chain adds no depth, which changes no type's inclusive cost.
const FOLDING_DEPTH: u32 = 64;
const MAX_DEPTH: u32 = 1024;

pub struct Chains {
    trie: Trie,
    /// For each chain, the one that longer chains go on from, and its depth.
    bases: Vec<(u32, u32)>,
    /// Each object's chain. Chain 0 is the empty one.
    pub of_objects: Vec<u32>,
}

impl Chains {
    /// `unreachable` is the type that stands above garbage. A run of one type, such as a list's nodes, counts once.
    pub fn new(tree: &Tree, types: &[u32], unreachable: u32) -> Self {
        let mut chains =
            Self { trie: Trie::new(u32::MAX), bases: vec![(0, 0)], of_objects: vec![0; types.len()] };
        for (position, &object) in tree.order.iter().enumerate() {
            let above = match tree.parents[object as usize] {
                NO_OBJECT if position < tree.reachable_count => 0,
                NO_OBJECT => chains.extend(0, unreachable),
                parent => chains.of_objects[parent as usize],
            };
            chains.of_objects[object as usize] = chains.extend(above, types[object as usize]);
        }
        chains
    }

    #[inline]
    fn extend(&mut self, chain: u32, label: u32) -> u32 {
        let (base, depth) = self.bases[chain as usize];
        if self.trie.nodes[base as usize].label == label {
            return base;
        }
        let longer = self.trie.child(base, label);
        if longer as usize == self.bases.len() {
            let nodes = &self.trie.nodes;
            let above = std::iter::successors(Some(base), |&chain| Some(nodes[chain as usize].parent));
            let is_repeat = || above.take(depth as usize).any(|chain| nodes[chain as usize].label == label);
            let is_folded = depth >= MAX_DEPTH || (depth >= FOLDING_DEPTH && is_repeat());
            self.bases.push(if is_folded { (base, depth) } else { (longer, depth + 1) });
        }
        longer
    }

    /// Gives each chain but the empty one to `make`, with what its shorter chain became and its last type.
    pub fn translate<T: Copy>(&self, mut make: impl FnMut(Option<T>, u32) -> T) -> Vec<Option<T>> {
        let mut made = vec![None];
        for node in &self.trie.nodes[1..] {
            made.push(Some(make(made[node.parent as usize], node.label)));
        }
        made
    }
}

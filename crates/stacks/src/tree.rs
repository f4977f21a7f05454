//! The call tree, from which every other view is derived.
//!
//! Nodes lie in the order in which they are shown, a parent before its subtrees and the most costly subtree
//! first. So a subtree is a range of nodes, and its samples a range of leaves.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::trie::Trie;
use crate::{Cost, FrameName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameKey(pub(crate) u32);

impl NameKey {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeKey(pub u32);

impl NodeKey {
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub parent: NodeKey,
    pub name: NameKey,
    pub depth: u32,
    /// Whether no node above it has its name.
    pub is_outermost: bool,
    pub inc: Cost,
    /// The first node after its subtree.
    pub(crate) end: u32,
    first_leaf: u32,
    own_leaves: u32,
}

/// The samples of one slot of the profile.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    node: u32,
    pub slot: u32,
    pub cost: Cost,
    /// Whether frames below its node were folded away.
    pub is_folded: bool,
}

pub struct CallTree {
    pub(crate) names: Arc<[FrameName]>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) leaves: Vec<Leaf>,
    /// What 100% is: the root's cost, or for callers and callees that of the tree that they come from.
    pub total: Cost,
    /// In a tree of callers a sample ends at the top, and not where its path does.
    pub(crate) top_exc: Option<(Cost, Cost)>,
}

/// A tree that is being grown, and is in no order yet.
pub(crate) struct Draft {
    pub trie: Trie,
    leaves: Vec<Leaf>,
}

/// What orders and places a node: its inclusive metric, the nodes in its subtree, and its children.
#[derive(Clone, Copy)]
struct Sums {
    metric: f64,
    size: u32,
    children: u32,
}

impl Draft {
    pub fn new(trie: Trie) -> Self {
        Self { trie, leaves: Vec::new() }
    }

    pub fn add(&mut self, node: u32, slot: u32, cost: Cost, is_folded: bool) {
        self.leaves.push(Leaf { node, slot, cost, is_folded });
    }

    pub fn add_leaves(&mut self, node: u32, leaves: &[Leaf], are_folded: bool) {
        leaves.iter().for_each(|leaf| self.add(node, leaf.slot, leaf.cost, leaf.is_folded || are_folded));
    }

    /// Puts each branch below its node, which has no children. Nothing can be grown afterwards.
    pub fn graft(&mut self, branches: Vec<(u32, Self)>) {
        self.trie.nodes.reserve(branches.iter().map(|(_, branch)| branch.trie.nodes.len()).sum());
        self.leaves.reserve(branches.iter().map(|(_, branch)| branch.leaves.len()).sum());
        for (node, branch) in branches {
            let renumber = self.trie.graft(node, &branch.trie);
            self.leaves.extend(branch.leaves.iter().map(|leaf| Leaf { node: renumber(leaf.node), ..*leaf }));
        }
    }

    /// Nodes that no sample passes through are dropped, unless `keep_empty`.
    pub fn finish(self, names: Arc<[FrameName]>, total: Option<Cost>, keep_empty: bool) -> CallTree {
        let grown = self.trie.nodes;
        let mut leaves = self.leaves;

        let mut sums = vec![Sums { metric: 0.0, size: u32::from(keep_empty), children: 0 }; grown.len()];
        sums[0].size = 1;
        for leaf in &leaves {
            let own = &mut sums[leaf.node as usize];
            (own.metric, own.size) = (own.metric + leaf.cost.metric, 1);
        }
        let mut first_ns = vec![i64::MAX; grown.len()];
        leaves.iter().for_each(|leaf| {
            first_ns[leaf.node as usize] = first_ns[leaf.node as usize].min(leaf.cost.first_ns)
        });
        for node in (1..grown.len()).rev() {
            let own = sums[node];
            let parent = grown[node].parent as usize;
            if own.size > 0 {
                let above = &mut sums[parent];
                *above = Sums {
                    metric: above.metric + own.metric,
                    size: above.size.max(1) + own.size,
                    children: above.children + 1,
                };
                first_ns[parent] = first_ns[parent].min(first_ns[node]);
            }
        }

        // How far after its parent each node lies. An only child follows at once; the others need sorting.
        let is_kept = |&node: &usize| sums[node].size > 0;
        let has_siblings = |&node: &usize| sums[grown[node].parent as usize].children > 1;
        let mut siblings: Vec<_> = (1..grown.len())
            .filter(is_kept)
            .filter(has_siblings)
            .map(|node| (grown[node].parent, !sums[node].metric.abs().to_bits(), first_ns[node], node as u32))
            .collect();
        drop(first_ns);
        siblings.par_sort_unstable();
        let mut places = vec![1u32; grown.len()];
        for family in siblings.chunk_by(|a, b| a.0 == b.0) {
            family.iter().fold(1, |step, &(.., node)| {
                places[node as usize] = step;
                step + sums[node as usize].size
            });
        }
        places[0] = 0;
        let mut in_order = vec![0u32; sums[0].size as usize];
        for node in (1..grown.len()).filter(is_kept) {
            places[node] += places[grown[node].parent as usize];
            in_order[places[node] as usize] = node as u32;
        }

        // Touching this much new memory is most of the work, so it is shared out.
        let nodes = in_order.par_iter().enumerate().with_min_len(1 << 14).map(|(place, &node)| Node {
            parent: NodeKey(places[grown[node as usize].parent as usize]),
            name: NameKey(grown[node as usize].label),
            depth: 0,
            is_outermost: true,
            inc: Cost::NONE,
            end: place as u32 + sums[node as usize].size,
            first_leaf: 0,
            own_leaves: 0,
        });
        let mut nodes: Vec<Node> = nodes.collect();
        leaves.iter_mut().for_each(|leaf| leaf.node = places[leaf.node as usize]);
        leaves.par_sort_unstable_by_key(|leaf| (leaf.node, leaf.slot));
        complete(&mut nodes, &leaves, names.len());
        CallTree { names, total: total.unwrap_or(nodes[0].inc), nodes, leaves, top_exc: None }
    }
}

/// Fills in what follows from the order of the nodes and their leaves.
fn complete(nodes: &mut [Node], leaves: &[Leaf], name_count: usize) {
    // For each name, where the subtree of its latest outermost node ends.
    let (mut covered_until, mut next_leaf) = (vec![0; name_count], 0);
    for position in 0..nodes.len() {
        let depth = if position == 0 { 0 } else { nodes[nodes[position].parent.0 as usize].depth + 1 };
        let node = &mut nodes[position];
        let covered_until = &mut covered_until[node.name.0 as usize];
        (node.depth, node.is_outermost, node.first_leaf) =
            (depth, position as u32 >= *covered_until, next_leaf);
        *covered_until = node.end.max(*covered_until);
        for leaf in leaves[next_leaf as usize..].iter().take_while(|leaf| leaf.node == position as u32) {
            node.inc.add(&leaf.cost);
            node.own_leaves += 1;
        }
        next_leaf += node.own_leaves;
    }
    for position in (1..nodes.len()).rev() {
        let Node { parent, inc, .. } = nodes[position];
        nodes[parent.0 as usize].inc.add(&inc);
    }
}

impl CallTree {
    pub fn node(&self, node: NodeKey) -> &Node {
        &self.nodes[node.0 as usize]
    }

    /// Every node, in the order shown.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (NodeKey, &Node)> + ExactSizeIterator {
        self.nodes.iter().enumerate().map(|(position, node)| (NodeKey(position as u32), node))
    }

    /// The most costly first.
    pub fn children(&self, parent: NodeKey) -> impl Iterator<Item = NodeKey> {
        let end = self.node(parent).end;
        let within = move |node: u32| (node < end).then_some(NodeKey(node));
        std::iter::successors(within(parent.0 + 1), move |&child| within(self.node(child).end))
    }

    pub fn name(&self, name: NameKey) -> &str {
        self.frame(name).short()
    }

    /// A group is a marker.
    pub fn frame(&self, name: NameKey) -> &FrameName {
        &self.names[name.0 as usize]
    }

    /// Asks `test` of each name once, and gives the answers by key.
    pub fn matching<F: Fn(&str) -> bool>(&self, test: F) -> impl Fn(NameKey) -> bool + use<F> {
        let answers: Vec<bool> = self.names.iter().map(|name| test(name.short())).collect();
        move |name| answers[name.0 as usize]
    }

    pub(crate) fn own_leaves(&self, node: &Node) -> Range<usize> {
        node.first_leaf as usize..(node.first_leaf + node.own_leaves) as usize
    }

    pub(crate) fn all_leaves(&self, node: &Node) -> Range<usize> {
        node.first_leaf as usize
            ..self.nodes.get(node.end as usize).map_or(self.leaves.len(), |next| next.first_leaf as usize)
    }

    /// The index of each slot that the patterns kept, the node in which it ends, and whether frames below that were folded away.
    pub fn ends(&self) -> impl Iterator<Item = (usize, NodeKey, bool)> {
        self.leaves.iter().map(|leaf| (leaf.slot as usize, NodeKey(leaf.node), leaf.is_folded))
    }

    /// A node's exclusive cost, and the part of that which was folded into it.
    pub fn exc_and_fold(&self, node: &Node) -> (Cost, Cost) {
        if let Some(top) = self.top_exc {
            return if node.depth == 0 { top } else { (Cost::NONE, Cost::NONE) };
        }
        let mut exc = Cost::NONE;
        let mut fold = Cost::NONE;
        for leaf in &self.leaves[self.own_leaves(node)] {
            exc.add(&leaf.cost);
            if leaf.is_folded {
                fold.add(&leaf.cost);
            }
        }
        (exc, fold)
    }

    /// Calls `visit` with each path at which samples end, without a leading `ROOT`, and with their cost.
    pub fn for_each_path<'a>(&'a self, mut visit: impl FnMut(&[&'a str], &Cost)) {
        let mut path = Vec::new();
        for node in &self.nodes {
            path.truncate(node.depth as usize);
            path.push(self.name(node.name));
            if node.own_leaves > 0 {
                let mut cost = Cost::NONE;
                self.leaves[self.own_leaves(node)].iter().for_each(|leaf| cost.add(&leaf.cost));
                visit(&path[usize::from(self.nodes[0].name.0 == 0)..], &cost);
            }
        }
    }
}

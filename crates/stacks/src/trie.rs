//! A tree that is grown by path. Most nodes of a call tree have one child, which is found without hashing.

use tracewell_base::FastMap;

#[derive(Clone, Copy)]
pub(crate) struct TrieNode {
    pub parent: u32,
    pub label: u32,
    first_child: u32,
}

/// Node 0 is the root, and a parent comes before its children.
pub(crate) struct Trie {
    pub nodes: Vec<TrieNode>,
    later_children: FastMap<(u32, u32), u32>,
}

impl Trie {
    pub fn new(root_label: u32) -> Self {
        Self {
            nodes: vec![TrieNode { parent: 0, label: root_label, first_child: 0 }],
            later_children: FastMap::default(),
        }
    }

    pub fn has_children(&self, node: u32) -> bool {
        self.nodes[node as usize].first_child != 0
    }

    /// Puts what lies below the root of `branch` below `node`, and gives the new number of each of its nodes.
    /// [`Self::child`] does not find them.
    pub fn graft(&mut self, node: u32, branch: &Self) -> impl Fn(u32) -> u32 + use<> {
        let offset = self.nodes.len() as u32 - 1;
        let renumber = move |own: u32| if own == 0 { node } else { own + offset };
        let moved =
            |own: &TrieNode| TrieNode { parent: renumber(own.parent), label: own.label, first_child: 0 };
        self.nodes.extend(branch.nodes[1..].iter().map(moved));
        renumber
    }

    #[inline]
    pub fn child(&mut self, parent: u32, label: u32) -> u32 {
        let new = self.nodes.len() as u32;
        let child = match self.nodes[parent as usize].first_child {
            0 => {
                self.nodes[parent as usize].first_child = new;
                new
            }
            first if self.nodes[first as usize].label == label => first,
            _ => *self.later_children.entry((parent, label)).or_insert(new),
        };
        if child == new {
            self.nodes.push(TrieNode { parent, label, first_child: 0 });
        }
        child
    }
}

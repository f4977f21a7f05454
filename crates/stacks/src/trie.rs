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

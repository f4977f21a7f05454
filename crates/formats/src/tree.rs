//! Stacks that a file gives as nodes with parents, in any order.

use std::hash::Hash;

use tracewell_base::FastMap;
use tracewell_model::{FrameId, StackId, TraceWriter};

/// Nodes by the file's own keys. One with no frame, such as a root, adds nothing to a stack.
pub struct Tree<K> {
    pending: FastMap<K, (Option<K>, Option<FrameId>)>,
    known: FastMap<K, Option<StackId>>,
}

impl<K> Default for Tree<K> {
    fn default() -> Self {
        Self { pending: FastMap::default(), known: FastMap::default() }
    }
}

impl<K: Clone + Eq + Hash> Tree<K> {
    pub fn has(&self, key: &K) -> bool {
        self.known.contains_key(key) || self.pending.contains_key(key)
    }

    pub fn add(&mut self, key: K, parent: Option<K>, frame: Option<FrameId>) {
        self.pending.insert(key, (parent, frame));
    }

    /// `None` if there is no such node. A missing parent or a cycle ends the stack as BROKEN.
    pub fn stack(&mut self, key: &K, writer: &mut TraceWriter) -> Option<Option<StackId>> {
        let mut unseen = Vec::new();
        let mut next = Some(key.clone());
        let mut stack = None;
        while let Some(key) = next.take() {
            if let Some(&known) = self.known.get(&key) {
                stack = known;
            } else if let Some((parent, frame)) = self.pending.remove(&key) {
                unseen.push((key, frame));
                next = parent;
            } else if unseen.is_empty() {
                return None;
            } else {
                stack = Some(writer.broken_root());
            }
        }
        for (key, frame) in unseen.into_iter().rev() {
            stack = writer.stack_of(stack, frame);
            self.known.insert(key, stack);
        }
        Some(stack)
    }
}

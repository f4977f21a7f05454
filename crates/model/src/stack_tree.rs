//! Interns stacks as a tree, and stands in for those that are not known yet.

use tracewell_base::FastMap;

use crate::tables::Stack;
use crate::{FrameId, Id, IdVec, StackId};

/// Ids from here on index `deferred`. They still fit the positive half of a stored INT32.
const FIRST_DEFERRED: usize = 1 << 30;

#[derive(Clone, Copy)]
enum Deferred {
    Undefined,
    Is(StackId),
    Joined { outer: StackId, inner: StackId },
}

#[derive(Default)]
pub(crate) struct StackTree {
    pub nodes: IdVec<StackId, Stack>,
    /// Leaves out the nodes that directly follow their parents, which most do: those are found by position.
    index: FastMap<Stack, StackId>,
    deferred: Vec<Deferred>,
    joins: FastMap<(StackId, StackId), StackId>,
    scratch: Vec<FrameId>,
}

fn deferred_index(stack: StackId) -> Option<usize> {
    stack.index().checked_sub(FIRST_DEFERRED)
}

impl StackTree {
    #[inline]
    pub fn intern(&mut self, parent: Option<StackId>, frame: FrameId) -> StackId {
        let node = Stack { parent, frame };
        let next = parent.map_or(0, |parent| parent.index() + 1);
        match self.nodes.get(next) {
            None => return self.nodes.push(node),
            Some(&first_child) if first_child == node => return StackId::new(next),
            Some(_) => {}
        }
        *self.index.entry(node).or_insert_with(|| self.nodes.push(node))
    }

    #[inline]
    pub fn find(&self, parent: Option<StackId>, frame: FrameId) -> Option<StackId> {
        let node = Stack { parent, frame };
        let next = parent.map_or(0, |parent| parent.index() + 1);
        if self.nodes.get(next) == Some(&node) {
            Some(StackId::new(next))
        } else {
            self.index.get(&node).copied()
        }
    }

    fn defer(&mut self, meaning: Deferred) -> StackId {
        self.deferred.push(meaning);
        StackId::new(FIRST_DEFERRED + self.deferred.len() - 1)
    }

    pub fn reserve(&mut self) -> StackId {
        self.defer(Deferred::Undefined)
    }

    pub fn define(&mut self, deferred: StackId, stack: StackId) {
        if let Some(index) = deferred_index(deferred) {
            self.deferred[index] = Deferred::Is(stack);
        }
    }

    pub fn join(&mut self, outer: StackId, inner: StackId) -> StackId {
        if let Some(&known) = self.joins.get(&(outer, inner)) {
            return known;
        }
        let joined = if deferred_index(outer).or(deferred_index(inner)).is_some() {
            self.defer(Deferred::Joined { outer, inner })
        } else {
            let mut frames = std::mem::take(&mut self.scratch);
            let callers = std::iter::successors(Some(inner), |&stack| self.nodes[stack].parent);
            frames.extend(callers.map(|stack| self.nodes[stack].frame));
            let joined = frames.drain(..).rev().fold(outer, |parent, frame| self.intern(Some(parent), frame));
            self.scratch = frames;
            joined
        };
        self.joins.insert((outer, inner), joined);
        joined
    }

    /// What each deferred stack turned out to be. No recursion, since a file chooses how deep they nest.
    fn resolve_deferred(&mut self) -> Vec<Option<StackId>> {
        let mut resolved = vec![None; self.deferred.len()];
        let mut visited = vec![false; self.deferred.len()];
        let mut pending: Vec<(usize, bool)> = Vec::new();
        for root in 0..self.deferred.len() {
            pending.push((root, false));
            while let Some((index, parts_done)) = pending.pop() {
                let parts = match self.deferred[index] {
                    Deferred::Undefined => [None, None],
                    Deferred::Is(stack) => [Some(stack), None],
                    Deferred::Joined { outer, inner } => [Some(outer), Some(inner)],
                };
                if parts_done {
                    let known =
                        |part: StackId| deferred_index(part).map_or(Some(part), |index| resolved[index]);
                    resolved[index] = match parts.map(|part| part.and_then(known)) {
                        [Some(outer), Some(inner)] => Some(self.join(outer, inner)),
                        [outer, inner] => outer.or(inner),
                    };
                } else if !std::mem::replace(&mut visited[index], true) {
                    pending.push((index, true));
                    pending.extend(
                        parts.into_iter().flatten().filter_map(deferred_index).map(|part| (part, false)),
                    );
                }
            }
        }
        resolved
    }

    /// Resolves deferred stacks, and merges those that `frames` makes equal by giving frames their final ids.
    pub fn seal(mut self, frames: &IdVec<FrameId, FrameId>) -> (IdVec<StackId, Stack>, StackMap) {
        let deferred = self.resolve_deferred();
        let Self { nodes, mut index, .. } = self;
        if frames.entries().all(|(old, &new)| old == new) {
            return (nodes, StackMap { nodes: None, deferred });
        }

        index.clear();
        let mut tree = Self { index, ..Self::default() };
        let mut final_ids: IdVec<StackId, StackId> = Vec::with_capacity(nodes.len()).into();
        for node in nodes.iter() {
            let stack = tree.intern(node.parent.map(|parent| final_ids[parent]), frames[node.frame]);
            final_ids.push(stack);
        }
        (tree.nodes, StackMap { nodes: Some(final_ids), deferred })
    }
}

/// From the ids that rows were written with to the final ones.
pub(crate) struct StackMap {
    nodes: Option<IdVec<StackId, StackId>>,
    deferred: Vec<Option<StackId>>,
}

impl StackMap {
    #[inline]
    pub fn get(&self, written: StackId) -> Option<StackId> {
        let stack = deferred_index(written).map_or(Some(written), |index| self.deferred[index])?;
        Some(self.nodes.as_ref().map_or(stack, |nodes| nodes[stack]))
    }
}

//! Samples summed by stack, before any grouping.

use std::sync::Arc;

use tracewell_base::{FastMap, FastSet};

use crate::cells::{Cells, CellsBySlot};
use crate::trie::{Trie, TrieNode};
use crate::{CallTree, Cost, FrameKind, FrameName, NameKey, NodeKey, TimeAxis};

/// Few enough for the first cache to hold what they touch.
const FETCHED_AT_ONCE: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameKey(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackKey(pub(crate) u32);

impl FrameKey {
    pub fn index(self) -> u32 {
        self.0
    }
}

impl StackKey {
    /// The stack with no frames.
    pub const EMPTY: Self = Self(0);

    pub fn index(self) -> u32 {
        self.0
    }
}

/// A whole stack in two parts, so that threads which run the same code share its frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackPath {
    /// The outer frames, such as those of a process and a thread.
    pub context: StackKey,
    pub stack: StackKey,
}

impl From<StackKey> for StackPath {
    fn from(stack: StackKey) -> Self {
        Self { context: StackKey::EMPTY, stack }
    }
}

/// Where samples are summed. It can be filled before its stack is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u32);

impl Slot {
    /// Slots are numbered from 0, as they are made.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone)]
pub struct Profile {
    pub axis: TimeAxis,
    pub(crate) frames: Arc<[FrameName]>,
    /// Labelled with frames. The empty stack comes first, and a caller before its callees.
    pub(crate) stacks: Arc<Vec<TrieNode>>,
    pub(crate) slots: Vec<(StackPath, Cost)>,
    pub(crate) cells: Arc<CellsBySlot>,
}

impl Profile {
    pub fn total(&self) -> f64 {
        self.slots.iter().map(|(_, cost)| cost.metric).sum()
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    /// Those of processes and threads.
    pub fn task_frames(&self) -> impl Iterator<Item = &FrameName> {
        self.frames.iter().filter(|frame| matches!(frame.kind(), FrameKind::Process | FrameKind::Thread))
    }

    /// The samples of some rows of a view, with their whole stacks, to be grouped afresh.
    pub fn drill_into(&self, tree: &CallTree, names: &[NameKey], only_exclusive: bool) -> Self {
        let mut slots: Vec<_> = self.slots.iter().map(|&(stack, _)| (stack, Cost::NONE)).collect();
        let names: FastSet<NameKey> = names.iter().copied().collect();
        for (_, node) in tree.entries().filter(|(_, node)| names.contains(&node.name)) {
            if only_exclusive || node.is_outermost {
                let leaves = if only_exclusive { tree.own_leaves(node) } else { tree.all_leaves(node) };
                tree.leaves[leaves].iter().for_each(|leaf| slots[leaf.slot as usize].1 = leaf.cost);
            }
        }
        Self { slots, ..self.clone() }
    }

    /// The samples of a view, each with only the name of the node in which it ends.
    pub fn flatten(&self, tree: &CallTree) -> Self {
        let mut builder = ProfileBuilder::new(self.axis);
        builder.slots = vec![(StackKey::EMPTY.into(), Cost::NONE); self.slots.len()];
        for (key, node) in tree.entries() {
            for leaf in &tree.leaves[tree.own_leaves(node)] {
                let frame = (key != NodeKey::ROOT).then(|| builder.frame(&tree.frame(node.name).shortened()));
                let stack = frame.map_or(StackKey::EMPTY, |frame| builder.stack(StackKey::EMPTY, frame));
                builder.slots[leaf.slot as usize] = (stack.into(), leaf.cost);
            }
        }
        Self { cells: self.cells.clone(), ..builder.finish() }
    }

    /// Calls `visit` with the frames of each stack that has samples, outermost first, and their cost.
    pub fn for_each_stack<'a>(&'a self, mut visit: impl FnMut(&[&'a FrameName], &Cost)) {
        let mut names = Vec::new();
        for (stack, cost) in self.slots.iter().filter(|(_, cost)| !cost.is_none()) {
            names.clear();
            names.extend(self.walk(*stack).map(|frame| &self.frames[frame]));
            names.reverse();
            visit(&names, cost);
        }
    }

    /// The frames of a stack, innermost first.
    pub(crate) fn walk(&self, path: StackPath) -> impl Iterator<Item = usize> {
        let callers = |stack: StackKey| {
            std::iter::successors(Some(stack.0), |&stack| Some(self.stacks[stack as usize].parent))
                .take_while(|&stack| stack != 0)
        };
        callers(path.stack)
            .chain(callers(path.context))
            .map(|stack| self.stacks[stack as usize].label as usize)
    }
}

pub struct ProfileBuilder {
    axis: TimeAxis,
    frames: Vec<FrameName>,
    frame_keys: FastMap<String, FrameKey>,
    stacks: Trie,
    pub(crate) slots: Vec<(StackPath, Cost)>,
    cells: Cells,
}

impl ProfileBuilder {
    pub fn new(axis: TimeAxis) -> Self {
        Self {
            axis,
            frames: Vec::new(),
            frame_keys: FastMap::default(),
            stacks: Trie::new(u32::MAX),
            slots: Vec::new(),
            cells: Cells::new(axis),
        }
    }

    /// Frames with one long name are one.
    pub fn frame(&mut self, name: &FrameName) -> FrameKey {
        self.intern_frame(name.long(), || name.clone())
    }

    pub fn marker(&mut self, text: &str) -> FrameKey {
        self.intern_frame(text, || FrameName::marker(text))
    }

    fn intern_frame(&mut self, long_name: &str, name: impl FnOnce() -> FrameName) -> FrameKey {
        *self.frame_keys.entry_ref(long_name).or_insert_with(|| {
            self.frames.push(name());
            FrameKey(self.frames.len() as u32 - 1)
        })
    }

    /// The frames so far, in the order of their keys.
    pub fn frames(&self) -> impl Iterator<Item = (FrameKey, &FrameName)> {
        (0..).map(FrameKey).zip(&self.frames)
    }

    /// The caller and the innermost frame of each stack after the empty one, in the order of their keys.
    pub fn stacks(&self) -> impl Iterator<Item = (StackKey, FrameKey)> {
        self.stacks.nodes[1..].iter().map(|node| (StackKey(node.parent), FrameKey(node.label)))
    }

    /// The stack in which `caller` calls `name`.
    pub fn call(&mut self, caller: StackKey, name: &FrameName) -> StackKey {
        let frame = self.frame(name);
        self.stack(caller, frame)
    }

    #[inline]
    pub fn stack(&mut self, caller: StackKey, frame: FrameKey) -> StackKey {
        StackKey(self.stacks.child(caller.0, frame.0))
    }

    pub fn slot(&mut self) -> Slot {
        self.slots.push((StackKey::EMPTY.into(), Cost::NONE));
        Slot(self.slots.len() as u32 - 1)
    }

    pub fn set_stack(&mut self, slot: Slot, stack: impl Into<StackPath>) {
        self.slots[slot.0 as usize].0 = stack.into();
    }

    /// Adds a sample as [`TimeAxis::clip`] gave it.
    #[inline]
    pub fn add(&mut self, slot: Slot, sample: &Cost) {
        let timeless = Cost { first_ns: 0, last_ns: 0, ..*sample };
        self.slots[slot.0 as usize].1.add(if self.axis.scenarios > 0 { &timeless } else { sample });
        self.cells.add(slot.0, sample);
    }

    /// [`Self::add`] for many samples, whose slots lie far apart.
    pub fn add_all(&mut self, samples: &[(Slot, Cost)]) {
        for run in samples.chunks(FETCHED_AT_ONCE) {
            // No read here waits for another, so the processor overlaps their cache misses.
            let fetch =
                |&(Slot(slot), _): &(Slot, Cost)| self.slots[slot as usize].1.count + self.cells.peek(slot);
            std::hint::black_box(run.iter().map(fetch).sum::<f64>());
            run.iter().for_each(|(slot, sample)| self.add(*slot, sample));
        }
    }

    pub fn cost(&self, slot: Slot) -> &Cost {
        &self.slots[slot.0 as usize].1
    }

    /// Adds one sample whose frames are given by their long names, outermost first.
    pub fn add_named<'a>(&mut self, frames: impl IntoIterator<Item = &'a str>, time_ns: i64, metric: f64) {
        let Some(sample) = self.axis.clip(time_ns, metric, 1.0) else { return };
        let stack = frames
            .into_iter()
            .fold(StackKey::EMPTY, |caller, name| self.call(caller, &FrameName::from_foreign(name)));
        let slot = self.slot();
        self.set_stack(slot, stack);
        self.add(slot, &sample);
    }

    /// Adds another profile's samples times `factor`, without their times, and with its frames renamed.
    pub fn add_profile(&mut self, other: &Profile, factor: f64, rename: impl Fn(&FrameName) -> FrameName) {
        let frames: Vec<FrameKey> = other.frames.iter().map(|frame| self.frame(&rename(frame))).collect();
        let mut stacks = vec![StackKey::EMPTY];
        for stack in &other.stacks[1..] {
            stacks.push(self.stack(stacks[stack.parent as usize], frames[stack.label as usize]));
        }
        let own = |StackPath { context, stack }| StackPath {
            context: stacks[context.0 as usize],
            stack: stacks[stack.0 as usize],
        };
        self.slots.extend(other.slots.iter().map(|&(path, cost)| (own(path), cost * factor)));
    }

    pub fn finish(self) -> Profile {
        Profile {
            axis: self.axis,
            frames: self.frames.into(),
            stacks: self.stacks.nodes.into(),
            slots: self.slots,
            cells: self.cells.finish().into(),
        }
    }
}

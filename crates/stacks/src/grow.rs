//! Grows the call tree of a profile under a filter.
//!
//! Each context, such as a thread, needs a copy of its stacks. Those below different nodes never meet, so all cores make them.

use rayon::prelude::*;
use tracewell_base::PatternError;

use crate::filter::Verdict;
use crate::tree::Draft;
use crate::trie::Trie;
use crate::{CallTree, Filter, Profile, StackKey};

/// Evens out the cores' shares. Each task needs a table as long as the profile's stacks.
const TASKS_PER_THREAD: usize = 2;

/// What the patterns make of one stack.
#[derive(Clone, Copy, Default, PartialEq)]
struct State {
    node: u32,
    /// Of the last frame that survived. 0 is the root's.
    identity: u32,
    /// A bit for each include item that has matched, and the two below.
    marks: u64,
}

const EXCLUDED: u64 = 1 << 63;
/// A frame below the last one that survived was folded.
const FOLDED: u64 = 1 << 62;

impl State {
    #[inline]
    fn after(mut self, frame: &Verdict, trie: &mut Trie) -> Self {
        self.marks |= if frame.is_excluded { EXCLUDED } else { 0 };
        if frame.is_folded && self.identity != 0 {
            self.marks |= FOLDED;
        } else if !(self.marks >= EXCLUDED || (frame.may_merge && frame.identity == self.identity)) {
            self.node = trie.child(self.node, frame.name);
            self.identity = frame.identity;
            self.marks = self.marks & !FOLDED | if frame.is_folded { 0 } else { frame.includes };
        }
        self
    }
}

/// The slots that have one context, and what the patterns made of that.
struct Context<'a> {
    state: State,
    slots: &'a [(StackKey, u32)],
}

/// Follows stacks from one state, and each of their shared callers only once.
struct Walker<'a> {
    profile: &'a Profile,
    verdicts: &'a [Verdict],
    /// The marks of a stack that is kept.
    wanted: u64,
    start: State,
    /// Counts the starts. A stack's state holds if it was found since the latest.
    round: u32,
    found_in: Vec<u32>,
    states: Vec<State>,
    unseen: Vec<u32>,
}

impl<'a> Walker<'a> {
    fn new(profile: &'a Profile, verdicts: &'a [Verdict], wanted: u64) -> Self {
        let count = profile.stacks.len();
        Self {
            profile,
            verdicts,
            wanted,
            start: State::default(),
            round: 1,
            found_in: vec![0; count],
            states: vec![State::default(); count],
            unseen: Vec::new(),
        }
    }

    fn start_from(&mut self, start: State) {
        self.start = start;
        self.round += 1;
    }

    #[inline]
    fn state_of(&mut self, StackKey(mut stack): StackKey, trie: &mut Trie) -> State {
        while stack != 0 && self.found_in[stack as usize] != self.round {
            self.unseen.push(stack);
            stack = self.profile.stacks[stack as usize].parent;
        }
        let mut state = if stack == 0 { self.start } else { self.states[stack as usize] };
        while let Some(stack) = self.unseen.pop() {
            let stack = stack as usize;
            state = state.after(&self.verdicts[self.profile.stacks[stack].label as usize], trie);
            self.states[stack] = state;
            self.found_in[stack] = self.round;
        }
        state
    }

    /// Adds the stacks of some contexts below `node` of `draft`.
    fn grow(&mut self, contexts: &[Context<'_>], node: u32, draft: &mut Draft) {
        for alike in contexts.chunk_by(|a, b| a.state == b.state) {
            self.start_from(State { node, ..alike[0].state });
            for &(_, slot) in alike.iter().flat_map(|context| context.slots) {
                let (path, cost) = self.profile.slots[slot as usize];
                let state = self.state_of(path.stack, &mut draft.trie);
                if state.marks & !FOLDED == self.wanted && !cost.is_none() {
                    draft.add(state.node, slot, cost, state.marks & FOLDED != 0);
                }
            }
        }
    }

    /// For contexts that end in one node, a tree of their own.
    fn branch(&mut self, contexts: &[Context<'_>]) -> (u32, Draft) {
        let mut draft = Draft::new(Trie::new(0));
        self.grow(contexts, 0, &mut draft);
        (contexts[0].state.node, draft)
    }
}

impl CallTree {
    pub fn new(profile: &Profile, filter: &Filter) -> Result<Self, PatternError> {
        let (names, verdicts) = filter.verdicts(&profile.frames)?;
        let new_walker = || Walker::new(profile, &verdicts, filter.marks_of_all_includes());
        let mut slots: Vec<(StackKey, u32)> =
            profile.slots.iter().map(|(path, _)| path.context).zip(0..).collect();
        slots.par_sort_unstable();

        let mut draft = Draft::new(Trie::new(0));
        let mut walker = new_walker();
        let mut contexts: Vec<Context<'_>> = slots
            .chunk_by(|a, b| a.0 == b.0)
            .map(|slots| Context { state: walker.state_of(slots[0].0, &mut draft.trie), slots })
            .collect();
        contexts.sort_by_key(|context| context.state.node);

        // Stacks below a node that has children may run into those. A parent's turn comes first.
        let mut apart = Vec::new();
        for family in contexts.chunk_by(|a, b| a.state.node == b.state.node) {
            let node = family[0].state.node;
            if family.len() == contexts.len() || draft.trie.has_children(node) {
                walker.grow(family, node, &mut draft);
            } else {
                apart.push(family);
            }
        }
        drop(walker);
        let task_size = apart.len().div_ceil(TASKS_PER_THREAD * rayon::current_num_threads()).max(1);
        let branches = apart.par_chunks(task_size).flat_map_iter(|families| {
            let mut walker = new_walker();
            families.iter().map(move |family| walker.branch(family))
        });
        draft.graft(branches.collect());

        let tree = draft.finish(names.into(), None, false);
        Ok(if filter.fold_percent > 0.0 { tree.fold_small(filter.fold_percent) } else { tree })
    }
}

//! The slot in which each owner's rows are summed. All cores look for known ones, and one adds the new.

use tracewell_base::FastMap;
use tracewell_model::{IdVec, StackId, ThreadId};
use tracewell_stacks::Slot;

use super::rows::Owner;

pub(super) struct Slots {
    /// Most stacks belong to one thread, whose slot is found without hashing.
    first_of_stack: IdVec<StackId, Option<(ThreadId, Slot)>>,
    /// Small entries, so that more of them stay in the processor's cache.
    of_later_threads: FastMap<(ThreadId, StackId), Slot>,
    others: FastMap<Owner, Slot>,
}

impl Slots {
    pub fn new(stack_count: usize) -> Self {
        Self {
            first_of_stack: vec![None; stack_count].into(),
            of_later_threads: FastMap::default(),
            others: FastMap::default(),
        }
    }

    #[inline]
    pub fn find(&self, owner: Owner) -> Option<Slot> {
        let Owner { thread: Some(thread), stack: Some(stack), object: None } = owner else {
            return self.others.get(&owner).copied();
        };
        let (first, slot) = self.first_of_stack[stack]?;
        if first == thread { Some(slot) } else { self.of_later_threads.get(&(thread, stack)).copied() }
    }

    #[inline]
    pub fn get(&mut self, owner: Owner, mut new: impl FnMut() -> Slot) -> Slot {
        let Owner { thread: Some(thread), stack: Some(stack), object: None } = owner else {
            return *self.others.entry(owner).or_insert_with(new);
        };
        let (first, slot) = *self.first_of_stack[stack].get_or_insert_with(|| (thread, new()));
        if first == thread { slot } else { *self.of_later_threads.entry((thread, stack)).or_insert_with(new) }
    }
}

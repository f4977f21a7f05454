//! Gives stacks their ids.

use crate::{FrameId, StackId, TraceWriter};

impl TraceWriter {
    /// The stack of `frame` called by `parent`, which must not be a deferred stack.
    #[inline]
    pub fn stack(&mut self, parent: Option<StackId>, frame: FrameId) -> StackId {
        self.stacks.intern(parent, frame)
    }

    /// The same, if it has its id already. Several threads can ask at once.
    #[inline]
    pub fn find_stack(&self, parent: Option<StackId>, frame: FrameId) -> Option<StackId> {
        self.stacks.find(parent, frame)
    }

    /// The stack of `frames`, outermost first, called by `parent`.
    pub fn stack_of(
        &mut self,
        parent: Option<StackId>,
        frames: impl IntoIterator<Item = FrameId>,
    ) -> Option<StackId> {
        frames.into_iter().fold(parent, |parent, frame| Some(self.stack(parent, frame)))
    }

    /// An id for a stack that [`Self::define_stack`] gives later. One that is never defined is empty.
    pub fn defer_stack(&mut self) -> StackId {
        self.stacks.reserve()
    }

    /// `stack` may be deferred too.
    pub fn define_stack(&mut self, deferred: StackId, stack: StackId) {
        self.stacks.define(deferred, stack);
    }

    /// The frames of `outer` followed by those of `inner`, as a user half and a kernel half are. Either may
    /// be deferred.
    pub fn join_stacks(&mut self, outer: StackId, inner: StackId) -> StackId {
        self.stacks.join(outer, inner)
    }
}

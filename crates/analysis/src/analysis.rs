//! A trace, and what has been worked out about it so far.

use std::sync::Arc;

use tracewell_base::Memo;
use tracewell_frames::FrameNames;
use tracewell_model::{Id, StackId, Trace};
use tracewell_query::{FieldKind, StackNames};

use crate::column_cache::{ColumnCache, SharedRows};
use crate::naming::{NamedStacks, Naming};

/// Enough for the row groups that one question reads more than once.
const DEFAULT_CACHE_BYTES: usize = 16 << 20;

/// Clones share everything.
#[derive(Clone)]
pub struct Analysis {
    pub trace: Arc<Trace>,
    naming: Arc<Naming>,
    pub(crate) known: Arc<Memo>,
}

impl Analysis {
    pub fn new(trace: Trace) -> Self {
        Self::with_cache(trace, DEFAULT_CACHE_BYTES)
    }

    /// Keeps up to `bytes` of decoded columns, for a front end that asks many questions.
    pub fn with_cache(trace: Trace, bytes: usize) -> Self {
        let store = Box::new(ColumnCache::new(trace.store, bytes));
        Self::of(Trace { store, ..trace })
    }

    fn of(trace: Trace) -> Self {
        let trace = Arc::new(trace);
        Self { naming: Arc::new(Naming::new(trace.clone())), trace, known: Arc::default() }
    }

    /// A trace that shares its rows, and has a manifest and names of its own.
    pub fn copy_of_trace(&self) -> Trace {
        let store = Box::new(SharedRows(self.trace.clone()));
        Trace { manifest: self.trace.manifest.clone(), names: self.trace.names.clone(), store }
    }

    /// The same rows under a manifest and names that `change` may add to, as finding symbols does.
    pub fn changed<T>(&self, change: impl FnOnce(&mut Trace) -> T) -> (Self, T) {
        let mut trace = self.copy_of_trace();
        let outcome = change(&mut trace);
        (Self::of(trace), outcome)
    }

    /// For something that this one keeps, and that could not keep this one in turn without never being dropped.
    pub(crate) fn unkept(&self) -> Self {
        Self { known: Arc::default(), ..self.clone() }
    }

    pub(crate) fn named_stacks(&self) -> &NamedStacks {
        self.naming.named_stacks()
    }

    pub(crate) fn frame_names(&self) -> &FrameNames {
        self.naming.frame_names()
    }

    /// The kind of a column that holds the ids of this trace's stacks.
    pub(crate) fn stack_kind(&self) -> FieldKind {
        FieldKind::Stack(self.naming.clone())
    }

    /// The kind of a column that holds the ids of its strings.
    pub(crate) fn string_kind(&self) -> FieldKind {
        FieldKind::Label(self.naming.clone())
    }

    /// The short names of a stack's frames, outermost first.
    pub fn stack_names(&self, stack: StackId) -> Vec<&str> {
        self.naming.frames(stack.index())
    }
}

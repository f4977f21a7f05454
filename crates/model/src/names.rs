//! The name tables of a trace, in memory.

use tracewell_base::FastMap;

use crate::tables::*;
use crate::{
    EventTypeId, FrameId, IdVec, ModuleId, NameId, ProcessId, SampleKindId, StackId, Target, ThreadId,
};

/// Once a trace is sealed or opened, every id in it is in range, and may index these without a check.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names {
    pub strings: IdVec<NameId, Name>,
    pub processes: IdVec<ProcessId, Process>,
    pub threads: IdVec<ThreadId, Thread>,
    pub modules: IdVec<ModuleId, Module>,
    pub mappings: Vec<Mapping>,
    pub frames: IdVec<FrameId, Frame>,
    /// Sorted by frame, then by inline depth.
    pub frame_symbols: Vec<FrameSymbol>,
    pub methods: Vec<Method>,
    pub stacks: IdVec<StackId, Stack>,
    pub event_types: IdVec<EventTypeId, EventType>,
    pub sample_kinds: IdVec<SampleKindId, SampleKind>,
    pub configuration: Vec<Setting>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Runs `$body` once for each name table, with `$rows` as its field of `$names`: the one list of them.
#[macro_export]
macro_rules! each_name_table {
    ($names:expr, |$rows:ident| $body:expr) => {
        $crate::each_name_table!(@fields $names, $rows, $body, strings processes threads modules mappings frames
            frame_symbols methods stacks event_types sample_kinds configuration diagnostics)
    };
    (@fields $names:expr, $rows:ident, $body:expr, $($field:ident)*) => {{
        let $crate::Names { $($field),* } = $names;
        $({ let $rows = $field; $body; })*
    }};
}

impl Names {
    #[inline]
    pub fn text(&self, name: NameId) -> &str {
        &self.strings[name].text
    }

    /// How many rows an id of this kind can choose from.
    pub fn count(&self, target: Target) -> usize {
        match target {
            Target::Name => self.strings.len(),
            Target::Process => self.processes.len(),
            Target::Thread => self.threads.len(),
            Target::Module => self.modules.len(),
            Target::Frame => self.frames.len(),
            Target::Stack => self.stacks.len(),
            Target::EventType => self.event_types.len(),
            Target::SampleKind => self.sample_kinds.len(),
        }
    }

    /// The functions at a frame, outermost first; none if it has no symbols.
    pub fn symbols(&self, frame: FrameId) -> &[FrameSymbol] {
        let rest = &self.frame_symbols[self.frame_symbols.partition_point(|symbol| symbol.frame < frame)..];
        &rest[..rest.iter().take_while(|symbol| symbol.frame == frame).count()]
    }

    /// Restores the order of `frame_symbols` after additions. Of two rows for one place, the first stays.
    pub fn sort_symbols(&mut self) {
        self.frame_symbols.sort_by_key(|symbol| (symbol.frame, symbol.inline_depth));
        self.frame_symbols.dedup_by_key(|symbol| (symbol.frame, symbol.inline_depth));
    }

    /// The frames of a stack, innermost first.
    pub fn walk(&self, stack: StackId) -> impl Iterator<Item = FrameId> {
        std::iter::successors(Some(stack), |&stack| self.stacks[stack].parent)
            .map(|stack| self.stacks[stack].frame)
    }

    /// For each thread, the first one that differs from it only in its own frame: one of the same process, which has a
    /// frame if it does.
    pub fn stand_in_threads(&self) -> IdVec<ThreadId, ThreadId> {
        let mut firsts = FastMap::default();
        let threads = self.threads.entries();
        threads
            .map(|(id, thread)| *firsts.entry((thread.process, thread.has_frame())).or_insert(id))
            .collect()
    }

    pub fn process_of(&self, thread: ThreadId) -> Option<&Process> {
        self.threads[thread].process.map(|process| &self.processes[process])
    }
}

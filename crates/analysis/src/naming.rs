//! The names of a trace's frames, stacks and strings, worked out once.

use std::sync::{Arc, OnceLock};

use tracewell_frames::{Detail, FrameNames, Translator};
use tracewell_model::{Id, NameId, StackId, Trace};
use tracewell_query::{Labels, StackNames, StackNode, StackTree};
use tracewell_stacks::{FrameName, ProfileBuilder, TimeAxis};

pub(crate) struct Naming {
    trace: Arc<Trace>,
    frames: OnceLock<FrameNames>,
    stacks: OnceLock<NamedStacks>,
}

pub(crate) struct NamedStacks {
    pub tree: StackTree,
    /// What each of the tree's names is. The first stands for the empty stack.
    pub frames: Vec<FrameName>,
}

impl Naming {
    pub fn new(trace: Arc<Trace>) -> Self {
        Self { trace, frames: OnceLock::new(), stacks: OnceLock::new() }
    }

    pub fn frame_names(&self) -> &FrameNames {
        self.frames.get_or_init(|| FrameNames::new(&self.trace.names))
    }

    pub fn named_stacks(&self) -> &NamedStacks {
        self.stacks.get_or_init(|| {
            let detail = Detail { drops_folders: true, ..Detail::default() };
            let mut translator = Translator::new(&self.trace, self.frame_names(), detail);
            let mut builder = ProfileBuilder::new(TimeAxis::NONE);
            let stacks = self.trace.names.stacks.entries();
            let node_of_stack = stacks
                .map(|(stack, _)| translator.translate(&mut builder, None, Some(stack)).stack.index())
                .collect();

            let mut frames = vec![FrameName::marker("")];
            frames.extend(builder.frames().map(|(_, name)| name.clone()));
            let mut nodes = vec![StackNode { parent: StackTree::EMPTY, name: 0 }];
            nodes.extend(
                builder
                    .stacks()
                    .map(|(caller, frame)| StackNode { parent: caller.index(), name: frame.index() + 1 }),
            );
            let names = frames.iter().map(|frame| frame.short().into()).collect();
            NamedStacks { tree: StackTree { nodes, names, node_of_stack }, frames }
        })
    }
}

impl StackNames for Naming {
    fn frames(&self, stack: usize) -> Vec<&str> {
        let (stacks, frame_names) = (&self.trace.names.stacks, self.frame_names());
        let callers = std::iter::successors(Some(StackId::new(stack)), |&stack| stacks[stack].parent);
        let shown = callers.filter(|&stack| !frame_names.is_plumbing(stack));
        let frames = shown.flat_map(|stack| frame_names.get(stacks[stack].frame).iter().rev());
        let mut names: Vec<&str> = frames.map(FrameName::short).collect();
        names.reverse();
        names
    }

    fn tree(&self) -> &StackTree {
        &self.named_stacks().tree
    }
}

impl Labels for Naming {
    fn count(&self) -> usize {
        self.trace.names.strings.len()
    }

    fn text(&self, position: usize) -> &str {
        self.trace.names.text(NameId::new(position))
    }
}

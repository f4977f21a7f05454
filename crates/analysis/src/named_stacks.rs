//! The names of a trace's frames and stacks, worked out once.

use tracewell_base::{FastMap, FastSet};
use tracewell_model::{FrameNames, IdVec, StackId};

use crate::Analysis;

/// Stacks as people see them. Those that differ only in addresses are one, and inlined functions are frames.
pub(crate) struct NamedStacks {
    /// Each node's parent and name. Node 0 is the empty stack, and a parent comes before its children.
    pub nodes: Vec<(u32, u32)>,
    pub names: Vec<Box<str>>,
    pub of_stack: IdVec<StackId, u32>,
}

impl NamedStacks {
    fn new(analysis: &Analysis) -> Self {
        let trace = &analysis.trace.names;
        let (mut names, mut name_ids) = (vec!["".into()], FastMap::default());
        let mut name_id = |long_name| {
            let name = tracewell_stacks::short_name(long_name);
            *name_ids.entry(name).or_insert_with(|| {
                names.push(name.into());
                names.len() as u32 - 1
            })
        };
        let frames: IdVec<_, Vec<u32>> = trace
            .frames
            .entries()
            .map(|(id, _)| analysis.frame_names().get(id).iter().map(|name| name_id(name)).collect())
            .collect();
        let (mut nodes, mut node_ids, mut of_stack) = (vec![(0, 0)], FastMap::default(), IdVec::default());
        for stack in trace.stacks.iter() {
            let node = frames[stack.frame].iter().fold(
                stack.parent.map_or(0, |parent| of_stack[parent]),
                |parent, &name| {
                    *node_ids.entry((parent, name)).or_insert_with(|| {
                        nodes.push((parent, name));
                        nodes.len() as u32 - 1
                    })
                },
            );
            of_stack.push(node);
        }
        Self { nodes, names, of_stack }
    }

    pub fn name(&self, node: u32) -> &str {
        &self.names[self.nodes[node as usize].1 as usize]
    }

    /// Outermost first.
    pub fn path(&self, node: u32) -> Vec<&str> {
        let callers = std::iter::successors(Some(node), |&node| Some(self.nodes[node as usize].0));
        let mut path: Vec<&str> = callers.take_while(|&node| node != 0).map(|node| self.name(node)).collect();
        path.reverse();
        path
    }

    /// A value for each stack, from that of its callers and its own node.
    pub fn fold<T: Copy>(&self, empty: T, step: impl Fn(T, u32) -> T) -> Vec<T> {
        let mut values = vec![empty];
        for (node, &(parent, _)) in self.nodes.iter().enumerate().skip(1) {
            values.push(step(values[parent as usize], node as u32));
        }
        self.of_stack.iter().map(|&node| values[node as usize]).collect()
    }
}

impl Analysis {
    pub(crate) fn named_stacks(&self) -> &NamedStacks {
        self.known.named_stacks.get_or_init(|| NamedStacks::new(self))
    }

    pub(crate) fn frame_names(&self) -> &FrameNames {
        self.known.frame_names.get_or_init(|| FrameNames::new(&self.trace.names))
    }

    /// How many of Windows' own modules have frames with no names, and an identity to find them by.
    pub fn unnamed_windows_modules(&self) -> usize {
        let names = &self.trace.names;
        let unnamed = names
            .frames
            .entries()
            .filter(|&(id, frame)| frame.name.is_none() && names.symbols(id).is_empty());
        let modules: FastSet<_> = unnamed.filter_map(|(_, frame)| frame.module).collect();
        let is_of_windows = |path: String| path.contains(r"\windows\") || path.starts_with(r"\systemroot");
        let modules = modules.into_iter().map(|module| &names.modules[module]);
        modules
            .filter(|module| module.pdb_guid.is_some() && is_of_windows(module.path.to_lowercase()))
            .count()
    }

    /// The short names of a stack's frames, outermost first.
    pub fn stack_names(&self, stack: StackId) -> Vec<&str> {
        let frames =
            self.trace.names.walk(stack).flat_map(|frame| self.frame_names().get(frame).iter().rev());
        let mut names: Vec<&str> = frames.map(|name| tracewell_stacks::short_name(name)).collect();
        names.reverse();
        names
    }
}

//! What frames are called: `folder/module!function`, with `?` for what is not known.

use tracewell_model::{FrameId, Id, Names, StackId};

use crate::Analysis;

/// The long names of every frame; one in inlined code has several, outermost first.
pub(crate) struct FrameNames {
    names: Vec<Box<str>>,
    starts: Vec<usize>,
}

impl FrameNames {
    fn new(names: &Names) -> Self {
        let mut all = Self { names: Vec::new(), starts: vec![0] };
        let mut symbols = names.frame_symbols.iter().peekable();
        for (id, frame) in names.frames.entries() {
            let module =
                frame.module.map(|module| names.modules[module].long_name()).filter(|name| !name.is_empty());
            let qualified = |function: &str| match module {
                Some(module) => format!("{module}!{function}"),
                None => function.to_owned(),
            };
            let first = all.names.len();
            while let Some(symbol) = symbols.next_if(|symbol| symbol.frame == id) {
                all.names.push(qualified(names.text(symbol.name)).into());
            }
            if all.names.len() == first {
                let unknown = || format!("{}!?", module.unwrap_or("?"));
                all.names.push(frame.name.map_or_else(unknown, |name| qualified(names.text(name))).into());
            }
            all.starts.push(all.names.len());
        }
        all
    }

    pub fn get(&self, frame: FrameId) -> &[Box<str>] {
        &self.names[self.starts[frame.index()]..self.starts[frame.index() + 1]]
    }
}

impl Analysis {
    pub(crate) fn frame_names(&self) -> &FrameNames {
        self.frame_names.get_or_init(|| FrameNames::new(&self.trace.names))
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

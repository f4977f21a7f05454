//! The names of a trace's frames, worked out once.

use tracewell_model::{FrameNames, StackId};

use crate::Analysis;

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

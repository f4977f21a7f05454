//! The names of a trace's frames, worked out once.

use tracewell_model::{FastSet, FrameNames, StackId};

use crate::Analysis;

impl Analysis {
    pub(crate) fn frame_names(&self) -> &FrameNames {
        self.frame_names.get_or_init(|| FrameNames::new(&self.trace.names))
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

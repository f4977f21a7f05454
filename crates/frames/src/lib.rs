//! Turns a trace's stacks into named, typed frames. Internal: use the `tracewell` crate.
//!
//! Stack views, the stacks in tables and every export come through the one [`Translator`], so they cannot differ.

mod folded;
mod names;
mod translator;

pub use folded::folded_stack;
pub use names::{FrameNames, process_frame, thread_frame};
pub use tracewell_stacks::{FrameKind, FrameName};
pub use translator::{Detail, Origin, Translated, Translator};

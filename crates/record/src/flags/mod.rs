//! What to record, in xperf's words.

mod sets;
mod typed;

pub use sets::{ALWAYS, DOTNET, Flags, GROUPS, ON_LINUX, OVERVIEW, PRESETS, Preset, names, source_of};
pub use tracewell_model::flags::*;
pub use typed::{FlagChange, choose};

//! What to record, in xperf's words.

mod sets;
mod typed;

pub use sets::{ALWAYS, DOTNET, Flags, GROUPS, ON_LINUX, OVERVIEW, PRESETS, Preset, names, source_of};
pub use tracewell_etl::kernel_flags::*;
pub use typed::{FlagChange, choose};

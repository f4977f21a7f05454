//! Feeds any view that has stacks to the stack engine, and turns the engine's answers into rows.

mod annotate;
mod browse;
mod compare;
mod feed;
mod gate;
mod presets;
mod source;
mod summed;
mod tables;
mod tasks;
mod translate;
mod view;

pub use annotate::FileCosts;
pub use browse::search_pattern;
pub use compare::{Comparison, Run};
pub use gate::{Judgement, Verdict};
pub use presets::{PRESETS, Preset};
pub use source::StackSource;
pub use summed::Stacks;
pub(crate) use summed::sampling_variance;
pub use tracewell_stacks::{CallTree, Entrypoint, Filter, Hint, NodeKey, PatternError, Patterns, StackTag};
pub use translate::SourceLine;
pub(crate) use view::choose_name;
pub use view::{Arrangement, Direction, Drill, StackView};

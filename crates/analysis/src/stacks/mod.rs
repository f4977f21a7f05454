//! Feeds any view that has stacks to the stack engine, and turns the engine's answers into rows.

mod annotate;
mod browse;
mod compare;
mod gate;
mod presets;
mod source;
mod tables;
mod tasks;
mod translate;
mod view;

pub use annotate::FileCosts;
pub use browse::search_pattern;
pub use compare::{Comparison, Run};
pub use gate::{Judgement, Verdict};
pub use presets::{PRESETS, Preset};
pub(crate) use source::sampling_variance;
pub use source::{StackSource, Stacks};
pub use tracewell_stacks::{CallTree, Entrypoint, Filter, Hint, NodeKey, PatternError, Patterns, StackTag};
pub use translate::SourceLine;
pub(crate) use view::choose_name;
pub use view::{Arrangement, Direction, Drill, StackView};

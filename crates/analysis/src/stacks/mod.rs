//! Feeds any view that has stacks to the stack engine, and turns the engine's answers into rows.

mod annotate;
mod browse;
mod chart;
mod common_names;
mod compare;
mod feed;
mod gate;
mod merged;
mod presets;
mod rows;
mod slots;
mod source;
mod summed;
mod summing;
mod tables;
mod tasks;
mod view;

pub use annotate::{AnnotatedLine, FileCosts};
pub use browse::{Flame, FlameFrame, search_pattern};
pub use chart::FlameChart;
pub use common_names::{CommonNames, Run};
pub use compare::Comparison;
pub use gate::{Judgement, Verdict};
pub use merged::MergedStacks;
pub use presets::{PRESETS, Preset, rules_for_both};
pub use source::StackSource;
pub(crate) use summed::sampling_variance;
pub use summed::{SourceLine, Stacks};
pub use tables::Lines;
pub use tracewell_stacks::{
    CallTree, Entrypoint, Filter, FrameKind, FrameName, Hint, NodeKey, Patterns, StackTag,
};
pub(crate) use view::choose_name;
pub use view::{Arrangement, Direction, Drill, StackView};

//! Call trees and the views of them, with PerfView's rules. Internal: use the `tracewell` crate.
//!
//! A [`Profile`] holds the cost of each distinct stack, so the work of a view grows with the stacks and not
//! with the samples. Nothing here knows a file or a table.
//!
//! ```text
//! Profile ─► Filter (group, exclude, fold, include) ─► CallTree ─► Fold% ─► by name, callers, callees
//! ```

mod budget;
mod by_name;
mod cells;
mod cost;
mod filter;
mod focus;
mod fold;
mod frame_name;
mod grow;
pub mod heap;
mod overweight;
mod pattern;
mod profile;
mod tags;
mod time_axis;
mod tree;
mod trie;
mod when;

pub use by_name::NameRow;
pub use cost::Cost;
pub use filter::{Filter, Misses, Patterns};
pub use focus::CallerCallee;
pub use frame_name::{FrameKind, FrameName, ROOT};
pub use overweight::{Overweight, overweight};
pub use profile::{FrameKey, Profile, ProfileBuilder, Slot, StackKey, StackPath};
pub use tags::{Entrypoint, Hint, StackTag};
pub use time_axis::{BUCKETS, TimeAxis};
pub use tree::{CallTree, NameKey, Node, NodeKey};
pub use when::{Histogram, When, when_of_names};

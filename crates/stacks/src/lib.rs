//! Call trees and the views of them, with PerfView's rules. Internal: use the `tracewell` crate.
//!
//! A [`Profile`] holds the cost of each distinct stack, so the work of a view grows with the stacks and not
//! with the samples. Nothing here knows a file or a table.

mod by_name;
mod cost;
mod profile;
mod tree;

pub use by_name::NameRow;
pub use cost::Cost;
pub use profile::{FrameKey, Profile, ProfileBuilder, Slot, StackKey, TimeAxis, short_name};
pub use tree::{CallTree, Filter, NameKey, Node, NodeKey};

type FastMap<K, V> = hashbrown::HashMap<K, V, foldhash::fast::RandomState>;

pub const ROOT: &str = "ROOT";

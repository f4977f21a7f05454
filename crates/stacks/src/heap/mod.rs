//! A heap's graph of objects as trees: by PerfView's priorities, and by dominators.
//!
//! Objects and types are numbers from 0. A heap has tens of millions of objects and lists as long as that, so
//! everything is an array and nothing recurses.

mod chains;
mod dominators;
mod graph;
mod owners;

pub use chains::Chains;
pub use graph::{Graph, NO_OBJECT, Tree, UNREACHABLE};
pub use owners::{DEFAULT_PRIORITIES, Priorities};

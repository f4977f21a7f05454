//! The views of a trace, and its chains, builds and findings. Internal: use the `tracewell` crate.
//!
//! Nothing here knows a file format, a command line's flags, a page, or how an answer is shown.

mod analysis;
pub mod build;
pub mod chain;
mod column_cache;
mod columns;
pub mod findings;
pub mod fleet;
pub mod heap;
pub mod human;
pub mod intervals;
mod naming;
mod place;
mod process_tree;
mod schedule;
mod selection;
mod share;
mod sql;
pub mod stacks;
mod statistics;
mod stored;
mod sums;
pub mod views;
mod wait_places;

pub use tracewell_query::{Error, Result};

pub use analysis::Analysis;
pub use selection::{Moment, Selection, require_times};
pub use stored::{PROCESS_ID, THREAD_ID};

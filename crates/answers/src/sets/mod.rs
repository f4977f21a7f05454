//! Imports many traces into one set. The engine knows the set's files, and analysis a trace's stacks.

mod import;
mod stack_rows;

pub use import::{Import, Outcome, expand};
pub use tracewell_engine::set::Labels;

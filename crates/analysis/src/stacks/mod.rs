//! Feeds any view that has stacks to the stack engine, and turns the engine's answers into rows.

mod source;
mod tables;
mod translate;

pub use source::{StackSource, Stacks};
pub use tables::{by_name, call_tree};
pub use tracewell_stacks::{CallTree, Filter};

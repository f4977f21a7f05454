//! Rows in time between being written and being read: taken in any order, kept on disk once they are
//! many, and given back sorted.
//!
//! ```text
//! push ─► blocks (the oldest spill to a file) ─► each block sorted ─► cut at shared times ─► row groups
//! ```

mod block;
mod buffer;
mod sorted;
mod spill;

pub use block::RowBlock;
pub(crate) use buffer::RowBuffer;
pub use buffer::RowRef;
pub(crate) use sorted::SortedRows;

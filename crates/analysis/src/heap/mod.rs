//! Questions about a heap snapshot that follow its references.

mod inspect;
mod objects;
mod priorities;
mod retainers;

pub use inspect::{INSPECTED_COLUMNS, Target};
pub(crate) use objects::Objects;
pub use retainers::TYPE_COLUMNS;
pub use tracewell_stacks::heap::{DEFAULT_PRIORITIES, Priorities};

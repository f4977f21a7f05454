//! Many traces as one data set.

mod folder;
mod repeats;

pub(crate) use folder::UNREADABLE;
pub use folder::{Labels, Set, files_under};
pub use repeats::{Added, NewTrace};

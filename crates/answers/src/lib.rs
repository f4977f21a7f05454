//! Opens a trace or a set, and answers typed questions about it. Internal: use the `tracewell` crate.
//!
//! The command line, the viewer, the library and the other tools' commands all ask here, so no default exists twice.
//! Nothing here knows which of them is asking. What a person should be told beside an answer comes back as notes.

mod command;
mod findings;
mod following;
mod groups;
mod landmarks;
pub mod listing;
mod opening;
mod pair;
mod questions;
mod recent;
pub mod sets;
mod source;
pub mod stacks;
mod subject;
mod summary;
mod symbols;
mod tables;

pub use command::Command;
pub use findings::{Link, LinkedPage, Reported};
pub use following::{Following, Stage};
pub use groups::{GroupPath, TimelineQuery};
pub use landmarks::{LANDMARKS, Landmarks};
pub use opening::{Loaded, Opening, title};
pub use pair::Pair;
pub use questions::Question;
pub use source::SourceFile;
pub use subject::Subject;
pub use summary::{Facts, Problem, ViewState};
pub use symbols::{Naming, symbol_rows};
pub use tables::{Grouping, Table, TableQuery};
pub use tracewell_query::{Error, Result};

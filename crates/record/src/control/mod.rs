//! Named recordings, and talking to them from other processes.
//!
//! Each has three files in a folder that only its user can enter: a lock that its recorder holds, so that a dead
//! one is known at once; a note of where its data is; and a socket that takes one line of JSON and answers one.

mod named;
mod protocol;
mod registry;
mod server;

pub use crate::news::Progressed;
pub(crate) use named::claimed_journals;
pub use named::{Named, State, unsaved_recording};
pub use registry::{DEFAULT_NAME, Note, Outcome, parse_name, remember_hz, remembered_hz};
pub(crate) use server::Server;

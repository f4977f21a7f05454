//! The local server, and the page that it serves. Internal, routes included: use the `tracewell` crate.
//!
//! The data stays here, and the page asks for what is on screen. Nothing here knows how an answer is computed.

mod assets;
mod notebook;
mod report;
mod routes;
mod server;
mod table;
mod viewer;

pub use report::report;
pub use server::Server;
pub use viewer::{Reading, Viewer};

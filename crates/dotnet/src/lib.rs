//! The .NET runtime's events, whether they came in an ETL or a nettrace file. Internal: use the `tracewell` crate.

mod code;
mod provider;

pub use code::{CodeEvent, CodeTracker};
pub use provider::Provider;

//! The .NET runtime's events, whether they came in an ETL or a nettrace file. Internal: use the `tracewell` crate.

mod code;
pub mod heap;
mod ids;
pub mod ipc;
pub mod nettrace;
mod provider;
pub mod runtime;

pub use provider::Provider;

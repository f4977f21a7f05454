//! The `.twl` file: an uncompressed ZIP of `manifest.json` and one Parquet file per table. Internal: use the
//! `tracewell` crate.
//!
//! This crate knows the shape of a table, never what a row means.

mod checksums;
mod decode;
mod encode;
mod error;
pub mod journal;
mod layout;
mod loose;
mod migrate;
mod processes;
mod read;
mod totals;
mod write;

pub use error::{Error, Result};
pub use layout::FORMAT_VERSION;
pub use loose::{load_table, save_table};
pub use read::{compared_in, manifest_of, open, recognises};
pub use write::{save, save_pair, save_trace, write_pair, write_trace};

//! The `.twl` file: an uncompressed ZIP of `manifest.json` and one Parquet file per table. Internal: use the
//! `tracewell` crate.
//!
//! This crate knows the shape of a table, never what a row means.

mod checksums;
mod decode;
mod encode;
pub mod journal;
mod loose;
mod migrate;
mod read;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracewell_model::{GroupInfo, Manifest};

pub use loose::{load_table, save_table};
pub use read::{manifest_of, open, recognises};
pub use write::{save, save_trace, write_trace};

/// Raised only by a change that older readers would misread. New tables and columns are not one.
pub const FORMAT_VERSION: u32 = 1;

/// The first entry of the archive, by which the format is recognised. It comes first because the manifest
/// cannot: that describes the row groups, so it is written last.
const MARKER: &str = "tracewell";
const MANIFEST: &str = "manifest.json";

#[derive(Serialize, Deserialize)]
struct StoredManifest {
    format_version: u32,
    #[serde(flatten)]
    trace: Manifest,
    /// For each table of rows in time, what each Parquet row group covers.
    #[serde(default)]
    row_groups: BTreeMap<String, Vec<GroupInfo>>,
}

fn entry_name(table: &str) -> String {
    format!("{table}.parquet")
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "it has format version {0}, and this Tracewell reads up to {FORMAT_VERSION}: install a newer one"
    )]
    TooNew(u64),
    #[error(transparent)]
    Model(#[from] tracewell_model::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

//! The entries of the archive, and the format's version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracewell_model::tables::TotalsRun;
use tracewell_model::{GroupInfo, Manifest};

/// Raised only by a change that older readers would misread. New tables and columns are not one.
pub const FORMAT_VERSION: u32 = 1;

/// The first entry of the archive, by which the format is recognised. It comes first because the manifest
/// cannot: that describes the row groups, so it is written last.
pub(crate) const MARKER: &str = "tracewell";
pub(crate) const MANIFEST: &str = "manifest.json";
/// The folder of an entry that is a whole `.twl`: the later trace of a comparison, under its title.
pub(crate) const COMPARED: &str = "compared/";

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredManifest {
    pub format_version: u32,
    #[serde(flatten)]
    pub trace: Manifest,
    /// For each table of rows in time, what each Parquet row group covers.
    #[serde(default)]
    pub row_groups: BTreeMap<String, Vec<GroupInfo>>,
    /// What the row groups of `sample_totals` stand for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub totals: Vec<TotalsRun>,
}

pub(crate) fn entry_name(table: &str) -> String {
    format!("{table}.parquet")
}

//! WPA's profiles: exported as CSV, as wpaexporter does, or opened in the viewer.

mod columns;
mod csv_file;
mod exporter;
mod filter;
mod panels;
mod profile;
mod query;
mod tables;

pub use exporter::export;
pub use panels::{ViewerLayout, layout_of_profile};

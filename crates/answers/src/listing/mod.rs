//! Rows to show, and their text for programs.

mod for_programs;
mod shown;

pub use for_programs::{csv_text, inert, write_csv, write_csv_rows, write_json, write_json_rows};
pub use shown::Listing;

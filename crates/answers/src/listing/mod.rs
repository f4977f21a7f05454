//! Rows to show, and their forms for programs.

mod for_programs;
mod shown;
mod typed;

pub use for_programs::{csv_text, inert, write_csv, write_csv_rows, write_json, write_json_rows};
pub use shown::Listing;
pub use typed::{is_our_arrow, is_our_parquet, write_arrow, write_parquet};

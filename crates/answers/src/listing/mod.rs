//! Rows to show, and their text for programs.

mod for_programs;
mod shown;

pub use for_programs::{csv_text, inert, write_csv, write_json};
pub use shown::Listing;

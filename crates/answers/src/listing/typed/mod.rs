//! Parquet and Arrow: every column of every row, each column with one type.

mod arrow;
mod arrow_messages;
mod columns;
mod marks;
mod parquet;

pub use arrow::write_arrow;
pub use marks::{is_our_arrow, is_our_parquet};
pub use parquet::write_parquet;

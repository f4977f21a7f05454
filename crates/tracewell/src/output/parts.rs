//! Rows of several kinds, as a table for each kind.

use anyhow::Result;
use tracewell_query::{Condition, Scan, Value};

use super::{Format, Listing, to_stdout_with_styles};

pub struct Part<'a> {
    /// What its rows share.
    pub value: &'a str,
    pub title: &'a str,
    pub columns: &'a [&'a str],
}

/// The rows are told apart by `column`.
pub fn print_parts(rows: &Scan, column: &str, parts: &[Part<'_>], top: Option<usize>) -> Result<()> {
    to_stdout_with_styles(|out| {
        for part in parts {
            let own =
                rows.clone().matching(&[Condition::equal_to(column, &Value::Text(part.value.into()))])?;
            if !own.is_empty()? {
                writeln!(out, "{}", console::style(part.title).bold())?;
                Format::Table.write(out, &Listing::new(own, part.columns), top)?;
                writeln!(out)?;
            }
        }
        Ok(())
    })
}

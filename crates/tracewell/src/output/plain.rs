//! Lists that come from no trace, and so are no relation.

use anyhow::Result;
use serde_json::Value;
use tracewell_base::printable;

use super::to_stdout;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum PlainFormat {
    /// For people
    #[default]
    Table,
    /// An array of objects
    Json,
}

#[derive(Default, clap::Args)]
pub struct PlainArgs {
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub format: PlainFormat,
}

impl PlainArgs {
    /// `rows` are objects, of which a table shows `columns`.
    pub fn print(&self, rows: &[Value], columns: &[&str]) -> Result<()> {
        const WIDEST: usize = 48;
        if self.format == PlainFormat::Json {
            return to_stdout(|out| Ok(writeln!(out, "{}", serde_json::to_string_pretty(rows)?)?));
        }
        let cell = |value: &Value| match value {
            Value::Bool(is_so) => if *is_so { "yes" } else { "no" }.into(),
            other => printable(other.as_str().unwrap_or("")).into_owned(),
        };
        let header = rows.first().map(|_| Vec::from_iter(columns.iter().map(|column| column.to_string())));
        let lines = rows.iter().map(|row| columns.iter().map(|column| cell(&row[column])).collect());
        let lines: Vec<Vec<String>> = header.into_iter().chain(lines).collect();
        let width = |column: usize| {
            lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0).min(WIDEST)
        };
        let widths: Vec<_> = (0..columns.len()).map(width).collect();
        to_stdout(|out| {
            for line in &lines {
                let padded: Vec<_> =
                    line.iter().zip(&widths).map(|(text, width)| format!("{text:width$}")).collect();
                writeln!(out, "{}", padded.join("  ").trim_end())?;
            }
            Ok(())
        })
    }
}

//! How answers are shown. Results go to standard output; progress and warnings to standard error.

pub mod chart;
pub mod destination;
mod flame_graph;
mod for_people;
pub mod parts;
pub mod plain;
mod progress;
pub mod shortening;
pub mod source;
pub mod stacks;
pub mod stream;
mod terminal;

use std::fmt::Display;
use std::io::{BufWriter, IsTerminal, Write};

use anyhow::{Result, ensure};
pub use tracewell_answers::listing::{Listing, csv_text, inert};
use tracewell_answers::listing::{write_arrow, write_csv, write_json, write_parquet};
use tracewell_base::printable;
use tracewell_query::Sort;

pub use for_people::{Layout, terminal_width};
pub use progress::with_progress;
pub use tracewell_analysis::human;

const DEFAULT_TOP: usize = 40;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people: the main columns of the top rows
    #[default]
    Table,
    /// Every column of every row
    Csv,
    /// The same, as an array of objects
    Json,
    /// The same, typed and compressed, for DuckDB, Spark, pandas and polars
    Parquet,
    /// The same, as an Arrow IPC file, which is larger and quicker
    Arrow,
}

#[derive(Default, clap::Args)]
pub struct FormatArgs {
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub format: Format,
    /// Print only the first rows; 0 is all. Without it, only a table is cut short
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
}

#[derive(Default, clap::Args)]
pub struct SortArgs {
    /// Sort by this column; a leading `-` puts the largest first
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    sort: Option<String>,
}

impl SortArgs {
    pub fn sort(&self) -> Option<Sort> {
        let parse = |text: &String| Sort {
            column: text.trim_start_matches('-').into(),
            descending: text.starts_with('-'),
        };
        self.sort.as_ref().map(parse)
    }
}

impl FormatArgs {
    pub fn print(&self, listing: &Listing) -> Result<()> {
        to_stdout(|out| self.format.write(out, listing, self.top))
    }
}

impl Format {
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }

    /// Call it before the work begins.
    pub fn check_stdout(self) -> Result<()> {
        ensure!(
            !self.is_binary() || !std::io::stdout().is_terminal(),
            "standard output is a terminal; send it to a file or a pipe"
        );
        Ok(())
    }

    /// A `top` of 0 is all rows.
    pub fn write(self, out: &mut dyn Write, listing: &Listing, top: Option<usize>) -> Result<()> {
        self.write_within(out, listing, top, terminal_width())
    }

    /// A table's lines are cut to `width`.
    pub fn write_within(
        self,
        out: &mut dyn Write,
        listing: &Listing,
        top: Option<usize>,
        width: Option<usize>,
    ) -> Result<()> {
        let top = top.or((self == Self::Table).then_some(DEFAULT_TOP));
        let top = top.filter(|&top| top > 0).unwrap_or(usize::MAX);
        match self {
            Self::Table => Layout::new(width).write(out, listing, top),
            Self::Csv => write_csv(out, listing, top),
            Self::Json => write_json(out, listing, top),
            Self::Parquet => write_parquet(out, listing, top),
            Self::Arrow => write_arrow(out, listing, top),
        }
    }
}

pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    to_stdout_with_styles(|out| {
        if std::io::stdout().is_terminal() { write(&mut terminal::Guarded::new(out)) } else { write(out) }
    })
}

/// Lets escape sequences through, so `write` must make a trace's text printable itself.
pub fn to_stdout_with_styles(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    write(&mut out)?;
    Ok(out.flush()?)
}

/// One line on standard error. It may hold text from a trace, and a closed stream does not stop us.
pub fn note(line: impl Display) {
    _ = writeln!(std::io::stderr(), "{}", printable(&line.to_string()));
}

pub fn notes(lines: &[String]) {
    lines.iter().for_each(note);
}

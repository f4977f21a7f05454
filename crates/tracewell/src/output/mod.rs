//! How answers are shown. Results go to standard output; progress and warnings to standard error.

mod for_people;
mod for_programs;
pub mod plain;
mod progress;
pub mod source;
pub mod stacks;
mod terminal;

use std::fmt::Display;
use std::io::{BufWriter, IsTerminal, Write};

use anyhow::Result;
use tracewell_analysis::Analysis;
use tracewell_analysis::relation::Scan;
use tracewell_analysis::views::View;
use tracewell_model::{Severity, Trace};

pub use for_programs::{csv_text, inert};
pub use progress::with_progress;
pub use tracewell_analysis::human;

const DEFAULT_TOP: usize = 40;
pub const NO_ROW_MATCHES: &str =
    "No row meets the conditions. `tracewell report VIEW FILE --by COLUMN` lists a column's values.";

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people: the main columns of the top rows
    #[default]
    Table,
    /// Every column of every row
    Csv,
    /// The same, as an array of objects
    Json,
}

#[derive(clap::Args)]
pub struct FormatArgs {
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub format: Format,
    /// Print only the first rows; 0 is all. Without it, only a table is cut short
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
}

impl FormatArgs {
    pub fn print(&self, listing: &Listing<'_>) -> Result<()> {
        to_stdout(|out| listing.write(out, self.format, self.top))
    }
}

/// Rows to show.
pub struct Listing<'a> {
    analysis: &'a Analysis,
    scan: Scan<'a>,
    main_columns: &'a [&'a str],
    only_columns: &'a [&'a str],
}

impl<'a> Listing<'a> {
    /// A table shows `main_columns`, in that order, or with none all columns.
    pub fn new(analysis: &'a Analysis, scan: Scan<'a>, main_columns: &'a [&'a str]) -> Self {
        Self { analysis, scan, main_columns, only_columns: &[] }
    }

    /// If there are any, every format shows just these.
    pub fn with_only(self, only_columns: &'a [&'a str]) -> Self {
        Self { only_columns, ..self }
    }

    /// The positions of the fields to show, where `default` names them unless the user did.
    fn shown(&self, default: &[&str]) -> Result<Vec<usize>> {
        let names = if self.only_columns.is_empty() { default } else { self.only_columns };
        let relation = self.scan.relation;
        Ok(if names.is_empty() {
            relation.offered()
        } else {
            names.iter().map(|name| relation.find(name)).collect::<Result<_, _>>()?
        })
    }

    pub fn write(&self, out: &mut dyn Write, format: Format, top: Option<usize>) -> Result<()> {
        let top = top.or((format == Format::Table).then_some(DEFAULT_TOP));
        let top = top.filter(|&top| top > 0).unwrap_or(usize::MAX);
        match format {
            Format::Table => for_people::write(out, self, top),
            Format::Csv => for_programs::write_csv(out, self, top),
            Format::Json => for_programs::write_json(out, self, top),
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
    _ = writeln!(std::io::stderr(), "{}", human::printable(&line.to_string()));
}

pub fn warn_of_problems(trace: &Trace) {
    for problem in trace.names.diagnostics.iter().filter(|problem| problem.level() > Severity::Info) {
        let times = if problem.count > 1 {
            format!(" [{} times]", human::count(problem.count as f64))
        } else {
            String::new()
        };
        let remedy = problem.remedy.as_ref().map_or(String::new(), |remedy| format!(". {remedy}"));
        note(format_args!("warning: {}{times}{remedy}", problem.message.trim_end_matches('.')));
    }
}

/// Says why a view is empty or, if its stacks were wanted, what they lack.
pub fn explain_gaps(view: &View, analysis: &Analysis, wants_stacks: bool) -> Result<()> {
    if view.is_empty(analysis)? {
        let advice = view.why_empty(analysis);
        note(format_args!("`{}` is empty. {} {}", view.name, advice.why, advice.remedy));
    } else {
        let caveats =
            if wants_stacks { view.caveats(analysis)? } else { Vec::from_iter(view.doubt(analysis)) };
        caveats.iter().for_each(|advice| note(format_args!("{} {}", advice.why, advice.remedy)));
    }
    Ok(())
}

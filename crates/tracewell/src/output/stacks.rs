//! Stack views as tables, folded stacks and flame graphs.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use tracewell_analysis::stacks::{Arrangement, Stacks};
use tracewell_answers::Subject;
use tracewell_answers::stacks::{StackAnswer, StackQuery, Trees, write_folded};
use tracewell_query::{Error, Unit};

use super::flame_graph::write_flame_graph;
use super::{Format, Listing, SortArgs, human, terminal_width};

/// A tree for people leaves out calls under this share, unless they ask for a number of rows.
const TREE_MIN_PERCENT: f64 = 1.0;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum StackFormat {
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
    /// A line for each stack, as flame graph tools read
    Folded,
    /// A flame graph
    Svg,
}

impl From<Format> for StackFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Table => Self::Table,
            Format::Csv => Self::Csv,
            Format::Json => Self::Json,
            Format::Parquet => Self::Parquet,
            Format::Arrow => Self::Arrow,
        }
    }
}

impl StackFormat {
    /// Unless it prints whole stacks.
    pub fn of_rows(self) -> Option<Format> {
        match self {
            Self::Table => Some(Format::Table),
            Self::Csv => Some(Format::Csv),
            Self::Json => Some(Format::Json),
            Self::Parquet => Some(Format::Parquet),
            Self::Arrow => Some(Format::Arrow),
            Self::Folded | Self::Svg => None,
        }
    }

    pub fn of_name(file: &Path) -> Option<Self> {
        Some(match file.extension()?.to_str()?.to_lowercase().as_str() {
            "csv" => Self::Csv,
            "json" => Self::Json,
            "parquet" => Self::Parquet,
            "arrow" | "feather" => Self::Arrow,
            "folded" | "collapsed" => Self::Folded,
            "svg" => Self::Svg,
            _ => return None,
        })
    }

    /// Whether a file that begins with `earlier` was written by the kind of command that now gives `text`.
    pub fn is_alike(self, earlier: &str, text: &str) -> bool {
        let heading = |text: &str| -> Option<Vec<String>> {
            let line = match self {
                Self::Table => text.lines().nth(2)?,
                Self::Json => text.lines().nth(1)?.split(':').next()?,
                Self::Csv | Self::Folded => text.lines().next()?,
                Self::Svg => text.split_once("<!--")?.1.split('.').next()?,
                Self::Parquet | Self::Arrow => return None,
            };
            Some(line.split_whitespace().map(String::from).collect())
        };
        heading(earlier).is_some_and(|earlier| Some(earlier) == heading(text))
    }
}

#[derive(Default, clap::Args)]
pub struct StackFormatArgs {
    /// How to print it [default: table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<StackFormat>,
    /// Print only the first rows; 0 is all. Without it, only a table is cut short
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Show only these columns, such as name,inc,when
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    columns: Vec<String>,
    #[command(flatten)]
    order: SortArgs,
    /// Show only the rows whose name holds this text, or matches it as a regular expression
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    find: Option<String>,
    /// Keep programs' arguments in folded stacks and flame graphs, which are made for sending
    #[arg(long)]
    command_lines: bool,
    #[arg(skip)]
    is_for_file: bool,
}

impl StackFormatArgs {
    pub fn format(&self) -> StackFormat {
        self.format.unwrap_or_default()
    }

    /// The file's name says what to write, unless that was given.
    pub fn aim_at(&mut self, file: &Path) {
        self.format = self.format.or_else(|| StackFormat::of_name(file));
        self.is_for_file = true;
    }

    fn write_rows(
        &self,
        out: &mut dyn Write,
        format: Format,
        listing: Listing,
        top: Option<usize>,
    ) -> Result<()> {
        let width = terminal_width().filter(|_| !self.is_for_file);
        format.write_within(out, &listing.sorted(self.order.sort())?.with_only(&self.columns), top, width)
    }

    /// Call it before anything is written.
    pub fn check(&self, answer: &StackAnswer) -> Result<(), Error> {
        if (self.order.sort().is_some() || self.find.is_some()) && (answer.is_tree() || self.is_of_stacks()) {
            return Err(Error::Request(
                "--sort and --find are for lists; to narrow a tree, use --include".into(),
            ));
        }
        if self.order.sort().is_some() {
            answer.listing(None)?.sorted(self.order.sort())?;
        }
        Ok(())
    }

    /// Whether it prints whole stacks and not rows.
    pub fn is_of_stacks(&self) -> bool {
        matches!(self.format(), StackFormat::Folded | StackFormat::Svg)
    }

    /// A query that gives what this format needs.
    pub fn fitted(&self, query: StackQuery) -> StackQuery {
        let is_for_programs = self.format().of_rows().is_some_and(|format| format != Format::Table);
        let asks_when = self.columns.iter().any(|name| name.trim().eq_ignore_ascii_case("when"));
        let arrangement = Arrangement {
            keep_recursion: self.is_of_stacks(),
            hide_arguments: self.is_of_stacks() && !self.command_lines,
            ..query.arrangement
        };
        StackQuery {
            with_when: asks_when || (is_for_programs && self.columns.is_empty()),
            only_rows: !self.is_of_stacks(),
            arrangement,
            ..query
        }
    }

    fn write_short_tree(&self, out: &mut dyn Write, answer: &StackAnswer) -> Result<()> {
        let rows = answer.view().call_tree(TREE_MIN_PERCENT);
        let is_cut = rows.len() < answer.view().tree.entries().len();
        self.write_rows(out, Format::Table, Listing::of(rows, answer.main_columns()), Some(0))?;
        if is_cut {
            writeln!(
                out,
                "Calls under {TREE_MIN_PERCENT}% of the top row are left out; `--top 0` shows all."
            )?;
        }
        Ok(())
    }

    /// A flame graph of one trace has this `title`.
    pub fn write(&self, out: &mut dyn Write, answer: &StackAnswer, title: &str) -> Result<()> {
        let format = match (self.format(), &answer.trees) {
            (StackFormat::Folded, _) => return Ok(write_folded(out, answer.view())?),
            (StackFormat::Svg, Trees::One(view)) => return write_flame_graph(out, title, None, view),
            (StackFormat::Svg, Trees::Two(both)) => {
                return write_flame_graph(out, "Red grew and blue shrank", Some(&both.base), &both.test);
            }
            (StackFormat::Table, _) if answer.is_tree() && self.top.is_none() => {
                return self.write_short_tree(out, answer);
            }
            (format, _) => format.of_rows().unwrap_or_default(),
        };
        self.write_rows(out, format, answer.listing(self.find.as_deref())?, self.top)
    }
}

pub fn headline(stacks: &Stacks) -> String {
    match stacks.unit {
        Unit::Bytes if stacks.broken_count == 0.0 => format!(
            "{} in {}",
            human::bytes(stacks.profile.total()),
            human::counted(stacks.count.round(), "item")
        ),
        unit if stacks.events.is_empty() && unit != Unit::Count => format!(
            "{} in {}; {}",
            human::number(stacks.profile.total(), unit),
            human::counted(stacks.count.round(), "row"),
            stacks.quality()
        ),
        _ => format!("{}; {}", human::counted(stacks.count, "sample"), stacks.quality()),
    }
}

/// The functions in which most CPU time was spent, for the end of a recording.
pub fn write_top_functions(out: &mut dyn Write, subject: &Subject, count: usize) -> Result<()> {
    let answer = subject.stacks(&StackQuery::default())?;
    writeln!(out, "{}", headline(&answer.stacks))?;
    let rows = answer.view().top_functions(count);
    if !rows.is_empty() {
        Format::Table.write(out, &Listing::of(rows, answer.main_columns()), Some(0))?;
    }
    Ok(())
}

//! Stack views as tables, folded stacks and flame graphs.

use std::io::Write;

use anyhow::Result;
use tracewell_analysis::stacks::{Arrangement, Stacks};
use tracewell_answers::Subject;
use tracewell_answers::stacks::{StackAnswer, StackQuery, Trees, write_folded};
use tracewell_query::Unit;

use super::flame_graph::write_flame_graph;
use super::{Format, Listing, human};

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
    /// A line for each stack, as flame graph tools read
    Folded,
    /// A flame graph
    Svg,
}

#[derive(Default, clap::Args)]
pub struct StackFormatArgs {
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub format: StackFormat,
    /// Print only the first rows; 0 is all. Without it, only a table is cut short
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Show only these columns, such as name,inc,when
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    columns: Vec<String>,
    /// Keep programs' arguments in folded stacks and flame graphs, which are made for sending
    #[arg(long)]
    command_lines: bool,
}

impl StackFormatArgs {
    /// Whether it prints whole stacks and not rows.
    pub fn is_of_stacks(&self) -> bool {
        matches!(self.format, StackFormat::Folded | StackFormat::Svg)
    }

    /// A query that gives what this format needs.
    pub fn fitted(&self, query: StackQuery) -> StackQuery {
        let is_for_programs = matches!(self.format, StackFormat::Csv | StackFormat::Json);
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
        Format::Table.write(
            out,
            &Listing::of(rows, answer.main_columns()).with_only(&self.columns),
            Some(0),
        )?;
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
        let format = match (self.format, &answer.trees) {
            (StackFormat::Folded, _) => return Ok(write_folded(out, answer.view())?),
            (StackFormat::Svg, Trees::One(view)) => return write_flame_graph(out, title, None, view),
            (StackFormat::Svg, Trees::Two(both)) => {
                return write_flame_graph(out, "Red grew and blue shrank", Some(&both.base), &both.test);
            }
            (StackFormat::Table, _) if answer.is_tree() && self.top.is_none() => {
                return self.write_short_tree(out, answer);
            }
            (StackFormat::Table, _) => Format::Table,
            (StackFormat::Csv, _) => Format::Csv,
            (StackFormat::Json, _) => Format::Json,
        };
        format.write(
            out,
            &Listing::of(answer.rows()?, answer.main_columns()).with_only(&self.columns),
            self.top,
        )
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

//! The arguments that `report` and `events` share.

use anyhow::Result;
use tracewell_analysis::Selection;
use tracewell_analysis::views::View;
use tracewell_answers::{Grouping, TableQuery};
use tracewell_query::pivot::Measure;

use crate::arguments::{OutputArgs, TraceArgs};
use crate::output::destination::Printer;
use crate::output::{self, FormatArgs, Listing, SortArgs};

/// Which rows, and how they are arranged.
#[derive(Default, clap::Args)]
pub struct RowArgs {
    /// Keep the rows for which COLUMN OP VALUE holds, with OP one of = != < <= > >= ~ !~ contains starts is; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    pub conditions: Vec<String>,
    /// Group by these columns
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    by: Vec<String>,
    /// What to say of each group: count, sum(COLUMN), min, max, mean, or a percentile such as p99(COLUMN)
    #[arg(long, value_name = "MEASURES", value_delimiter = ',')]
    measure: Vec<String>,
    /// Group stacks by only their outermost N frames
    #[arg(long, value_name = "N")]
    depth: Option<std::num::NonZeroUsize>,
    /// List the rows of a view that is otherwise grouped
    #[arg(long, conflicts_with_all = ["by", "measure", "depth"])]
    rows: bool,
    /// Show only these columns
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    columns: Vec<String>,
    #[command(flatten)]
    order: SortArgs,
    #[command(flatten)]
    pub format: FormatArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl RowArgs {
    pub fn printer(&self, trace: &TraceArgs) -> Result<Printer> {
        self.output.printer(trace, self.format.format, self.format.top)
    }

    /// Whether it is for people, with no rows, columns or order asked for.
    pub fn is_plain_table(&self, printer: &Printer) -> bool {
        let lists = [&self.conditions, &self.by, &self.measure, &self.columns];
        printer.is_for_people() && self.order.sort().is_none() && lists.iter().all(|list| list.is_empty())
    }

    /// Sorts the rows, and prints the chosen columns.
    pub fn print_rows(&self, printer: &Printer, listing: Listing) -> Result<()> {
        printer.print(&listing.sorted(self.order.sort())?.with_only(&self.columns))
    }

    /// The conditions of `--where` are in addition to those of `selection`.
    pub fn query(&self, view: &'static View, mut selection: Selection) -> TableQuery {
        selection.conditions.extend_from_slice(&self.conditions);
        let grouping = Grouping {
            by: self.by.clone(),
            measures: self.measure.clone(),
            depth: self.depth.map(Into::into),
        };
        let query = if self.rows {
            TableQuery::rows(view, selection)
        } else {
            TableQuery::usual(view, selection, grouping)
        };
        TableQuery { columns: self.columns.clone(), sort: self.order.sort(), ..query }
    }

    /// People are shown `also_shown` beside the main columns. `conditions` are in addition to those of `--where`.
    pub fn print(
        &self,
        view: &'static View,
        trace: &TraceArgs,
        also_shown: Option<&str>,
        conditions: Vec<String>,
    ) -> Result<()> {
        // A wrong measure is found before a long import.
        Measure::parse_all(&self.measure)?;
        let printer = self.printer(trace)?;
        let subject = if view.shows_frames() { trace.open() } else { trace.open_without_symbols() }?;
        let query = self.query(view, Selection { conditions, ..trace.selection(&subject)? });
        let mut table = subject.table(&query)?;
        if let (Some(column), None) = (also_shown, &query.grouping) {
            table.listing = table.listing.with_main(column);
        }
        printer.print(&table.listing)?;
        output::notes(&subject.notes_on_table(&query, &table)?);
        Ok(())
    }
}

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::pivot::Measure;
use tracewell_analysis::relation::{Page, Scan, Sort};
use tracewell_analysis::views::{self, View};
use tracewell_analysis::{Analysis, Error, Selection};
use tracewell_model::TimeRange;

use super::build;
use crate::arguments::TraceArgs;
use crate::output::{self, Format, FormatArgs, Listing};

#[derive(clap::Args)]
#[command(after_help = list_views())]
pub struct Args {
    /// One of the views listed below
    view: String,
    /// With `build`: say what changed from the first trace to this one
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

/// Which rows, and how they are arranged.
#[derive(clap::Args)]
pub struct RowArgs {
    /// Keep the rows for which COLUMN OP VALUE holds, with OP one of = != < <= > >= ~ !~ contains; may be repeated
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
    /// Sort by this column; a leading `-` puts the largest first
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    sort: Option<String>,
    #[command(flatten)]
    pub format: FormatArgs,
}

fn list_views() -> String {
    views::all().fold("Views:".into(), |text, view| format!("{text}\n  {:<21}{}", view.name, view.question))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let view = views::find(&args.view)?;
    match (view.name, &args.compare) {
        ("build", Some(other)) => build::compare(&args.trace, other, &args.rows)?,
        (_, Some(_)) => {
            return Err(Error::Request(
                "--compare goes with `report build`; for stacks, use `tracewell diff`".into(),
            )
            .into());
        }
        ("build", None) if args.rows.is_plain_table() => build::overview(view, &args.trace, &args.rows)?,
        _ => args.rows.print(view, &args.trace, view.main_columns, Vec::new())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn words(texts: &[String]) -> Vec<&str> {
    texts.iter().map(|text| text.trim()).collect()
}

impl RowArgs {
    /// Whether it is for people, with no rows, columns or order asked for.
    pub fn is_plain_table(&self) -> bool {
        let lists = [&self.conditions, &self.by, &self.measure, &self.columns];
        self.format.format == Format::Table && self.sort.is_none() && lists.iter().all(|list| list.is_empty())
    }

    fn sort(&self) -> Option<Sort> {
        self.sort.as_ref().map(|text| Sort {
            column: text.trim_start_matches('-').into(),
            descending: text.starts_with('-'),
        })
    }

    /// Sorts the rows, and prints the chosen columns.
    pub fn print_rows(&self, analysis: &Analysis, scan: Scan<'_>, main_columns: &[&str]) -> Result<()> {
        let page = Page { sort: self.sort(), ..Page::default() };
        let sorted =
            page.sort.is_some().then(|| scan.page(analysis, &scan.relation.offered(), &page)).transpose()?;
        let scan = sorted.as_ref().map_or(scan, |(rows, _)| Scan::all(rows));
        self.format.print(&Listing::new(analysis, scan, main_columns).with_only(&words(&self.columns)))
    }

    /// `conditions` are in addition to those of `--where`.
    pub fn print(
        &self,
        view: &View,
        trace: &TraceArgs,
        main_columns: &[&str],
        conditions: Vec<String>,
    ) -> Result<()> {
        let is_pivot = !self.by.is_empty() || !self.measure.is_empty() || (view.is_pivot && !self.rows);
        // Whole stacks would give a default grouping a row for nearly every sample.
        let default_by = view.default_by.iter().copied().filter(|&name| {
            view.is_pivot && self.measure.is_empty() && (name != "stack" || self.depth.is_some())
        });
        let mut by: Vec<&str> = if self.by.is_empty() { default_by.collect() } else { words(&self.by) };
        let measures = if self.measure.is_empty() {
            Measure::parse_all(view.default_measures)
        } else {
            Measure::parse_all(&self.measure)
        }?;
        let (sort, columns) = (self.sort(), words(&self.columns));

        let analysis = if view.shows_frames() { trace.open() } else { trace.open_without_symbols() }?;
        let selection = Selection {
            conditions: [conditions, self.conditions.clone()].concat(),
            ..trace.reading.selection(&analysis.trace)?
        };
        let measured = measures.iter().filter_map(|measure| measure.column.as_deref());
        let named: Vec<&str> = match is_pivot {
            true => by.iter().copied().chain(measured).collect(),
            false => columns.iter().copied().chain(sort.as_ref().map(|sort| &*sort.column)).collect(),
        };
        let opened = view.open(&analysis, &selection, &named)?;

        let (pivoted, main_of_pivot);
        let (mut scan, mut main_columns) = (opened.scan()?, main_columns);
        if is_pivot {
            if measures.iter().any(Measure::is_sum) {
                by.extend(opened.mixed(view, &by)?);
            }
            pivoted = analysis.pivot(&scan, &by, &measures, self.depth.map_or(usize::MAX, Into::into))?;
            // The keys are of any length, so they come last.
            let names = pivoted.fields.iter().map(|field| &*field.name);
            main_of_pivot = names.clone().skip(by.len()).chain(names.take(by.len())).collect::<Vec<_>>();
            (scan, main_columns) = (Scan::all(&pivoted), &main_of_pivot);
        }
        let is_filtered_out = !self.conditions.is_empty() && scan.is_empty()? && !view.is_empty(&analysis)?;
        self.print_rows(&analysis, scan, main_columns)?;
        if is_filtered_out {
            output::note(output::NO_ROW_MATCHES);
        }
        if view.name == "processes" && selection.range() != TimeRange::ALL {
            output::note(
                "These figures are of each process's whole life; `report utilization` gives the CPU time in a range.",
            );
        }
        output::explain_gaps(view, &analysis, by.iter().chain(&columns).any(|&name| name == "stack"))
    }
}

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::relation::Scan;
use tracewell_analysis::stacks::{self, CallTree, Filter, StackSource, Stacks};
use tracewell_analysis::{Analysis, Rows, Unit, views};

use crate::arguments::TraceArgs;
use crate::output::{self, Format, Listing, human};

const BY_NAME_COLUMNS: &[&str] = &["exc_percent", "exc", "inc_percent", "inc", "name"];
const TREE_COLUMNS: &[&str] = &["inc_percent", "inc", "exc_percent", "exc", "name"];
/// A tree for people leaves out nodes under this share, unless they ask for a number of rows.
const TREE_MIN_PERCENT: f64 = 1.0;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum View {
    /// A row for each function
    ByName,
    /// The call tree, from the top
    Tree,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum StackFormat {
    Table,
    Csv,
    Json,
    /// A line for each stack, as flame graph tools read
    Folded,
}

#[derive(clap::Args)]
pub struct Args {
    /// How to arrange the stacks
    #[arg(long, value_enum, ignore_case = true, default_value = "by-name")]
    view: View,
    /// The view whose rows have the stacks
    #[arg(long, value_name = "TABLE", default_value = "samples")]
    source: String,
    /// The numeric column that each row weighs
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// The sampling event, where a trace has several
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: StackFormat,
    /// How many rows a table shows; 0 shows all
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    trace: TraceArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let view = views::find(&args.source)?;
    let analysis = args.trace.open()?;
    let (weight, event, selection) =
        (args.weight.clone(), args.event.clone(), args.trace.reading.selection());
    let stacks = analysis.stacks(&StackSource { view: args.source.clone(), weight, event, selection })?;
    let tree = CallTree::new(&stacks.profile, &Filter { keep_recursion: args.format == StackFormat::Folded });

    output::to_stdout(|out| {
        let format = match args.format {
            StackFormat::Table => Format::Table,
            StackFormat::Csv => Format::Csv,
            StackFormat::Json => Format::Json,
            StackFormat::Folded => return write_folded(out, &tree),
        };
        if format == Format::Table {
            writeln!(out, "{}\n", headline(&stacks))?;
        }
        let is_pruned = args.view == View::Tree && format == Format::Table && args.top.is_none();
        let (rows, columns) = match args.view {
            View::ByName => (stacks::by_name(&tree, stacks.unit), BY_NAME_COLUMNS),
            View::Tree => (
                stacks::call_tree(&tree, stacks.unit, if is_pruned { TREE_MIN_PERCENT } else { 0.0 }),
                TREE_COLUMNS,
            ),
        };
        listing(&analysis, &rows, columns).write(out, format, if is_pruned { Some(0) } else { args.top })?;
        if is_pruned {
            writeln!(out, "Calls under {TREE_MIN_PERCENT}% are left out; `--top 0` shows all.")?;
        }
        Ok(())
    })?;

    if let [shown, others @ ..] = &stacks.events[..]
        && !others.is_empty()
    {
        output::note(format_args!("This shows {shown}; `--event` chooses another: {}", others.join(", ")));
    }
    if view.open(&analysis)?.row_count() == 0 {
        output::explain_empty(view, &analysis);
    }
    Ok(ExitCode::SUCCESS)
}

fn listing<'a>(analysis: &'a Analysis, rows: &'a Rows, main_columns: &'a [&'a str]) -> Listing<'a> {
    Listing { analysis, scan: Scan::all(rows), main_columns }
}

fn headline(stacks: &Stacks) -> String {
    format!("{}; {}", human::counted(stacks.count, "sample"), stacks.quality())
}

/// The functions in which most CPU time was spent, for the end of a recording.
pub fn write_top_functions(out: &mut dyn Write, analysis: &Analysis, count: usize) -> Result<()> {
    let stacks = analysis.stacks(&StackSource::default())?;
    writeln!(out, "{}", headline(&stacks))?;
    let mut rows = stacks::by_name(&CallTree::new(&stacks.profile, &Filter::default()), Unit::Duration);
    let exc_counts = &rows.batch.columns[tracewell_analysis::Relation::find(&rows, "exc_count")?];
    let busy: Vec<usize> =
        (0..rows.batch.rows).take_while(|&row| exc_counts.number(row) > Some(0.0)).take(count).collect();
    if !busy.is_empty() {
        rows.batch = rows.batch.take(&busy);
        listing(analysis, &rows, BY_NAME_COLUMNS).write(out, Format::Table, Some(0))?;
    }
    Ok(())
}

fn write_folded(out: &mut dyn Write, tree: &CallTree) -> Result<()> {
    let mut result = Ok(());
    tree.for_each_stack(|frames, node| {
        if result.is_ok() {
            // A semicolon in a name would split it in two.
            let names: Vec<String> =
                frames.iter().map(|name| human::printable(name).replace(';', ":")).collect();
            result = writeln!(out, "{} {}", names.join(";"), node.exc.metric);
        }
    });
    Ok(result?)
}

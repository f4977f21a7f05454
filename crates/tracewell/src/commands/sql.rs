use std::process::ExitCode;

use anyhow::Result;
use tracewell_answers::Question;

use crate::arguments::{OutputArgs, TraceArgs};
use crate::output::{FormatArgs, Listing, SortArgs};

#[derive(clap::Args)]
#[command(after_help = "\
Each view of `report` is a table, and `select * from columns` describes their columns. A stack is a JSON array of
names, outermost first. Besides SQLite's own functions there are stack_leaf(stack), stack_depth(stack),
stack_frame(stack, n), stack_has(stack, text), percentile(column, percent) and `regexp`.")]
pub struct Args {
    /// One query, in SQLite's dialect
    #[arg(allow_hyphen_values = true)]
    query: String,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    order: SortArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let printer = args.output.printer(&args.trace, args.format.format, args.format.top)?;
    let subject = args.trace.open()?;
    let selection = args.trace.selection(&subject)?;
    // A view that has no processes would not notice that there is no such one.
    selection.chosen_processes(&subject.analysis.trace.names)?;
    let rows = subject.rows(&Question::Sql { query: args.query.clone(), selection })?;
    printer.print(&Listing::of(rows, &[]).sorted(args.order.sort())?)?;
    Ok(ExitCode::SUCCESS)
}

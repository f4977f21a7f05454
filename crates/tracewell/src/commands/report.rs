use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::relation::Scan;
use tracewell_analysis::views::{self, VIEWS};

use crate::arguments::TraceArgs;
use crate::output::{self, FormatArgs, Listing};

#[derive(clap::Args)]
#[command(after_help = list_views())]
pub struct Args {
    /// One of the views listed below
    view: String,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

fn list_views() -> String {
    VIEWS.iter().fold("Views:".into(), |text, view| format!("{text}\n  {:<14}{}", view.name, view.question))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let view = views::find(&args.view)?;
    let analysis = if view.shows_frames() { args.trace.open() } else { args.trace.open_without_symbols() }?;
    let relation = view.open(&analysis)?;
    let scan = Scan::new(&analysis, &*relation, &args.trace.reading.selection())?;
    args.format.print(&Listing { analysis: &analysis, scan, main_columns: view.main_columns })?;
    if relation.row_count() == 0 {
        output::explain_empty(view, &analysis);
    }
    Ok(ExitCode::SUCCESS)
}

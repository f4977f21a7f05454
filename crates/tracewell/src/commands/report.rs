use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::Error;
use tracewell_analysis::views::{self, Source};

use super::build;
use crate::arguments::TraceArgs;
use crate::row_arguments::RowArgs;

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

fn list_views() -> String {
    views::all().fold("Views:".into(), |text, view| format!("{text}\n  {:<21}{}", view.name, view.question))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let view = views::find(&args.view)?;
    match (view.source, &args.compare) {
        (Source::BuildOverview, Some(other)) => build::compare(&args.trace, other, &args.rows)?,
        (_, Some(_)) => {
            let problem = "--compare goes with `report build`; for stacks, use `tracewell diff`";
            return Err(Error::Request(problem.into()).into());
        }
        (Source::BuildOverview, None) if args.rows.is_plain_table(&args.rows.printer(&args.trace)?) => {
            build::overview(view, &args.trace, &args.rows)?
        }
        _ => args.rows.print(view, &args.trace, None, Vec::new())?,
    }
    Ok(ExitCode::SUCCESS)
}

use std::process::ExitCode;

use anyhow::{Result, bail};
use tracewell_analysis::relation::Scan;
use tracewell_analysis::views;

use crate::arguments::TraceArgs;
use crate::output::{self, Format, Listing, human};

#[derive(clap::Args)]
pub struct Args {
    /// The thread to follow; by default the one that other threads held up most
    #[arg(long, visible_alias = "tid", value_name = "TID")]
    thread: Option<u32>,
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    #[command(flatten)]
    trace: TraceArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (analysis, waits) = (args.trace.open()?, views::find("waits")?);
    let selection = args.trace.reading.selection(&analysis.trace)?;
    if waits.is_empty(&analysis)? {
        let advice = waits.why_empty(&analysis);
        bail!("there are no waits to follow. {} {}", advice.why, advice.remedy);
    }
    let chain = analysis.chain(analysis.choose_thread(args.thread, &selection)?, selection.range())?;
    let rows = chain.rows(&analysis);
    let listing = Listing::new(&analysis, Scan::all(&rows), &["percent", "duration_ns", "what"]);
    output::to_stdout(|out| {
        if args.format != Format::Table {
            return listing.write(out, args.format, None);
        }
        writeln!(out, "{}\n", human::printable(&chain.verdict))?;
        listing.write(out, Format::Table, Some(0))?;
        // The steps that lead to the culprit are the latest of each depth before it.
        let mut path = Vec::new();
        for step in chain.culprit.map_or(&[][..], |culprit| &chain.steps[..=culprit]) {
            path.truncate(step.depth);
            path.push(step);
        }
        for (waiter, step, stack) in
            path.windows(2).filter_map(|pair| Some((pair[0].thread, pair[1], pair[1].stack?)))
        {
            writeln!(
                out,
                "\n{}",
                human::printable(&format!("{}, {}:", analysis.describe_thread(waiter), step.what))
            )?;
            human::brief_stack(&analysis.stack_names(stack))
                .iter()
                .try_for_each(|name| writeln!(out, "    {}", human::printable(name)))?;
        }
        Ok(())
    })?;
    output::explain_gaps(waits, &analysis, true)?;
    Ok(ExitCode::SUCCESS)
}

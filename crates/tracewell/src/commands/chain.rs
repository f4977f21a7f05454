use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, bail};
use tracewell_analysis::Analysis;
use tracewell_analysis::chain::Chain;
use tracewell_analysis::views::scheduling::WAITS;
use tracewell_base::printable;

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

/// The stack of each step that leads to the culprit.
fn write_stacks(out: &mut dyn Write, analysis: &Analysis, chain: &Chain) -> Result<()> {
    // Those steps are the latest of each depth before it.
    let mut path = Vec::new();
    for step in chain.culprit.map_or(&[][..], |culprit| &chain.steps[..=culprit]) {
        path.truncate(step.depth);
        path.push(step);
    }
    for (waiter, step) in path.iter().zip(path.iter().skip(1)) {
        let Some(stack) = step.stack else { continue };
        writeln!(
            out,
            "\n{}",
            printable(&format!("{}, {}:", analysis.describe_thread(waiter.thread), step.what))
        )?;
        for name in human::brief_stack(&analysis.stack_names(stack)) {
            writeln!(out, "    {}", printable(&name))?;
        }
    }
    Ok(())
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let subject = args.trace.open()?;
    let analysis = &subject.analysis;
    let selection = args.trace.selection(&subject)?;
    if WAITS.is_empty(analysis)? {
        bail!("there are no waits to follow. {}", WAITS.why_empty(analysis));
    }
    let chain = subject.chain(args.thread, &selection)?;
    let listing = Listing::of(chain.rows(analysis), &["percent", "duration_ns", "what"]);
    output::to_stdout(|out| {
        if args.format != Format::Table {
            return args.format.write(out, &listing, None);
        }
        writeln!(out, "{}\n", printable(&chain.verdict))?;
        Format::Table.write(out, &listing, Some(0))?;
        write_stacks(out, analysis, &chain)
    })?;
    output::notes(&subject.gaps(&WAITS, true)?);
    Ok(ExitCode::SUCCESS)
}

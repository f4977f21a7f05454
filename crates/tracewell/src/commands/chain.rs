use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, bail};
use tracewell_analysis::chain::{Chain, Start};
use tracewell_analysis::views::locks::LOCKS;
use tracewell_analysis::views::scheduling::WAITS;
use tracewell_analysis::{Analysis, Moment};
use tracewell_base::printable;

use crate::arguments::{OutputArgs, TraceArgs};
use crate::output::{self, Format, Listing, human};

#[derive(clap::Args)]
pub struct Args {
    /// The thread to follow, by its tid or its name; by default the one that others held up most
    #[arg(long, visible_alias = "tid", value_name = "TID")]
    thread: Option<String>,
    /// Walk only the one wait that was in progress at this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, conflicts_with = "span")]
    at: Option<Moment>,
    /// Walk only the longest span; with a text, the longest whose name or detail holds it
    #[arg(long, value_name = "TEXT", num_args = 0..=1, default_missing_value = "", require_equals = true)]
    span: Option<String>,
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    #[command(flatten)]
    output: OutputArgs,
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
    let printer = args.output.printer(&args.trace, args.format, None)?;
    let subject = args.trace.open()?;
    let analysis = &subject.analysis;
    let selection = args.trace.selection(&subject)?;
    if WAITS.is_empty(analysis)? && LOCKS.is_empty(analysis)? {
        bail!("there are no waits to follow. {}", WAITS.why_empty(analysis));
    }
    let at_ns = args.at.as_ref().map(|moment| moment.time_in(&analysis.trace)).transpose()?;
    let chain =
        analysis.chain(&Start { thread: args.thread.clone(), at_ns, span: args.span.clone() }, &selection)?;
    let listing = Listing::of(chain.rows(analysis), &["percent", "duration_ns", "what"]);
    if printer.is_for_people() {
        output::to_stdout(|out| {
            writeln!(out, "{}\n", printable(&chain.verdict))?;
            Format::Table.write(out, &listing, Some(0))?;
            write_stacks(out, analysis, &chain)
        })?;
    } else {
        printer.print(&listing)?;
    }
    output::notes(&subject.gaps(&WAITS, true)?);
    Ok(ExitCode::SUCCESS)
}

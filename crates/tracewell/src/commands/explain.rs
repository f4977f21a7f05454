use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::findings::Severity;
use tracewell_answers::Reported;
use tracewell_base::printable;
use tracewell_query::{Rows, Unit};

use crate::arguments::{OutputArgs, TraceArgs};
use crate::output::{self, Format, Listing};

#[derive(clap::Args)]
pub struct Args {
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

fn rows(findings: &[Reported]) -> Rows {
    let each = || findings.iter();
    let severity =
        |finding: &Reported| Some(if finding.severity == Severity::Problem { "problem" } else { "note" });
    Rows::default()
        .with("kind", "A fixed name for the kind of finding.", each().map(|finding| Some(finding.kind)))
        .with("severity", "`problem` or `note`.", each().map(severity))
        .with("title", "What was found.", each().map(|finding| Some(&*finding.title)))
        .with("evidence", "What shows it.", each().map(|finding| Some(&*finding.evidence)))
        .with("command", "What shows more.", each().map(|finding| Some(&*finding.command)))
        .with_numbers(
            "cost_ns",
            Unit::Duration,
            "The time that a fix would save.",
            each().map(|finding| finding.cost_ns),
        )
        .with_numbers(
            "percent",
            Unit::Percent,
            "That as a share of the time waited.",
            each().map(|finding| finding.percent),
        )
        .with("next_step", "What to try.", each().map(|finding| Some(&*finding.next_step)))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let printer = args.output.printer(&args.trace, args.format, None)?;
    let subject = args.trace.open()?;
    let findings = subject.findings(&args.trace.selection(&subject)?)?;
    if !printer.is_for_people() {
        printer.print(&Listing::of(rows(&findings), &[]))?;
        return Ok(ExitCode::SUCCESS);
    }
    output::to_stdout(|out| {
        if findings.iter().all(|finding| finding.severity == Severity::Note) {
            writeln!(
                out,
                "No problem stands out in what this trace holds; `tracewell info` says what that is.\n"
            )?;
        }
        for (finding, number) in findings.iter().zip(1..) {
            let lead = if finding.severity == Severity::Note { "Note: " } else { "" };
            writeln!(
                out,
                "{number}. {lead}{}\n   {}",
                printable(&finding.title),
                printable(&finding.evidence)
            )?;
            if let Some(cost) = &finding.cost {
                writeln!(out, "   Cost: {cost}")?;
            }
            writeln!(out, "   Next: {}\n   {}\n", finding.next_step, printable(&finding.command))?;
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}

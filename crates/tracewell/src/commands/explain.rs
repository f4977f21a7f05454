use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::Rows;
use tracewell_analysis::findings::{Finding, Severity};
use tracewell_analysis::relation::Scan;

use crate::arguments::TraceArgs;
use crate::output::{self, Format, Listing, human};

#[derive(clap::Args)]
pub struct Args {
    /// How to print it
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    #[command(flatten)]
    trace: TraceArgs,
}

fn severity(finding: &Finding) -> &'static str {
    if finding.severity == Severity::Problem { "problem" } else { "note" }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let analysis = args.trace.open()?;
    let findings = analysis.findings(&args.trace.reading.selection(&analysis.trace)?)?;
    let files: Vec<String> = args.trace.files.iter().map(|file| file.display().to_string()).collect();
    output::to_stdout(|out| {
        if args.format != Format::Table {
            let each = || findings.iter();
            let rows = Rows::default()
                .with(
                    "kind",
                    "A fixed name for the kind of finding.",
                    each().map(|finding| Some(finding.kind)),
                )
                .with("severity", "`problem` or `note`.", each().map(|finding| Some(severity(finding))))
                .with("title", "What was found.", each().map(|finding| Some(&*finding.title)))
                .with("evidence", "What shows it.", each().map(|finding| Some(&*finding.evidence)))
                .with(
                    "command",
                    "What shows more.",
                    each().map(|finding| Some(finding.command_line(&files))),
                );
            return Listing::new(&analysis, Scan::all(&rows), &[]).write(out, args.format, None);
        }
        if findings.iter().all(|finding| finding.severity == Severity::Note) {
            writeln!(
                out,
                "No problem stands out in what this trace holds; `tracewell info` says what that is.\n"
            )?;
        }
        for (finding, number) in findings.iter().zip(1..) {
            let lead = if finding.severity == Severity::Note { "Note: " } else { "" };
            let [title, evidence, command] =
                [&finding.title, &finding.evidence, &finding.command_line(&files)]
                    .map(|text| human::printable(text).into_owned());
            writeln!(out, "{number}. {lead}{title}\n   {evidence}\n   {command}\n")?;
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}

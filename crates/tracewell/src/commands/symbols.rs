use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_analysis::relation::Scan;
use tracewell_analysis::{Analysis, Rows};
use tracewell_engine::{ModuleReport, OutputKind, Overwriting, SymbolOptions, Symbolizer};
use tracewell_model::Names;

use crate::arguments::{ForceArgs, ReadingArgs};
use crate::output::{self, Format, Listing, human};

#[derive(clap::Args)]
pub struct Args {
    /// The trace. A .twl is replaced with one that holds the names; any other is left as it is
    file: PathBuf,
    /// Write the trace with its names to this .twl instead
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    force: ForceArgs,
    /// How to print the report
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    #[command(flatten)]
    reading: ReadingArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let files = std::slice::from_ref(&args.file);
    let is_twl =
        tracewell_engine::is_twl(&args.file) && tracewell_record::unsaved_recording(&args.file).is_none();
    if let Some(output) = &args.output {
        // Adding names to a .twl in place is this command's job, and loses nothing.
        let inputs = if is_twl { &[] } else { files };
        Overwriting::new(args.force.replacing(), inputs, &args.reading.open_options())
            .check(output, OutputKind::Trace)?;
    }
    let mut trace = args.reading.open_trace(files)?;
    let known = trace.names.frame_symbols.clone();
    let symbolizer = Symbolizer::new(
        &trace,
        files,
        &SymbolOptions { retries_missing: true, ..args.reading.symbols.options() },
    );
    let reports = output::with_progress(|progress| symbolizer.name_frames(&mut trace, progress))?;

    symbolizer.advice(&trace.names, &reports).into_iter().for_each(output::note);

    let has_news = trace.names.frame_symbols != known;
    match args.output.as_ref().or(Some(&args.file).filter(|_| is_twl && has_news)) {
        Some(path) => output::with_progress(|progress| tracewell_store::save_trace(&trace, path, progress))
            .with_context(|| path.display().to_string())?,
        None if has_news => output::note("To keep these names with the trace, add `-o FILE.twl`."),
        None => {}
    }

    let analysis = Analysis::new(trace);
    let names = &analysis.trace.names;
    output::to_stdout(|out| match args.format {
        Format::Table => write_for_people(out, names, &reports),
        format => Listing::new(&analysis, Scan::all(&rows(names, &reports)), &[]).write(out, format, None),
    })?;
    args.reading.symbols.offer_microsoft(&analysis);
    Ok(ExitCode::SUCCESS)
}

fn write_for_people(out: &mut dyn Write, names: &Names, reports: &[ModuleReport]) -> Result<()> {
    for report in reports {
        let name = human::printable(names.modules[report.module].short_name());
        let samples = human::counted(report.samples as f64, "sample");
        writeln!(
            out,
            "{name}: {} of {} named; {samples}",
            report.named_frames,
            human::counted(report.frames as f64, "frame")
        )?;
        report
            .attempts
            .iter()
            .try_for_each(|attempt| writeln!(out, "  {}", human::printable(&attempt.to_string())))?;
    }
    Ok(())
}

pub fn rows(names: &Names, reports: &[ModuleReport]) -> Rows {
    let modules = || reports.iter().map(|report| &names.modules[report.module]);
    let used = reports.iter().map(|report| report.attempts.iter().rfind(|attempt| attempt.problem.is_none()));
    let tried = reports
        .iter()
        .map(|report| report.attempts.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
    Rows::default()
        .with("module", "The name that its frames have.", modules().map(|module| Some(module.short_name())))
        .with("path", "Where it was on the recorded machine.", modules().map(|module| Some(&*module.path)))
        .with(
            "samples",
            "The samples that enter it.",
            reports.iter().map(|report| Some(report.samples as i64)),
        )
        .with("frames", "Its distinct frames.", reports.iter().map(|report| Some(report.frames)))
        .with(
            "named_frames",
            "Those that have names.",
            reports.iter().map(|report| Some(report.named_frames)),
        )
        .with("symbol_file", "Where its symbols were found.", used.map(|attempt| Some(&*attempt?.place)))
        .with("tried", "A line for each place that was tried, with what came of it.", tried.map(Some))
}

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_answers::{Naming, Opening, symbol_rows};
use tracewell_base::printable;
use tracewell_engine::{ModuleReport, OutputKind, Overwriting, SymbolOptions};
use tracewell_model::Names;

use crate::arguments::{ForceArgs, ReadingArgs, load};
use crate::output::{self, Format, Listing, human};

#[derive(Default, clap::Args)]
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

impl Args {
    pub fn of(file: PathBuf) -> Self {
        Self { file, ..Self::default() }
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    args.format.check_stdout()?;
    let files = std::slice::from_ref(&args.file);
    let is_twl =
        tracewell_engine::is_twl(&args.file) && tracewell_record::unsaved_recording(&args.file).is_none();
    // Adding names to a .twl in place is this command's job, and loses nothing.
    let is_in_place =
        |output: &PathBuf| is_twl && output.canonicalize().ok() == args.file.canonicalize().ok();
    let copy = args.output.as_ref().filter(|output| !is_in_place(output));
    if let Some(output) = copy {
        Overwriting::new(args.force.replacing(), files, &args.reading.open_options())
            .check(output, OutputKind::Trace)?;
    }
    let mut loaded = load(&Opening { symbols: None, ..args.reading.opening() }, files)?;
    let trace = &mut loaded.trace;
    if copy.is_some() {
        tracewell_engine::mark_as_copy(trace)?;
    }
    let known = trace.names.frame_symbols.clone();
    let options = SymbolOptions { retries_missing: true, ..args.reading.symbols.options() };
    let naming = output::with_progress(|progress| Naming::apply(trace, files, &options, progress))?;
    output::notes(&naming.notes);

    let has_news = trace.names.frame_symbols != known;
    match args.output.as_ref().or(Some(&args.file).filter(|_| is_twl && has_news)) {
        Some(path) => {
            let compared = tracewell_engine::compared_in(&args.file);
            output::with_progress(|progress| {
                tracewell_store::save_pair(trace, compared.as_ref(), path, progress)
            })
            .with_context(|| path.display().to_string())?
        }
        None if has_news => output::note("To keep these names with the trace, add `-o FILE.twl`."),
        None => {}
    }

    let subject = loaded.into_subject();
    let names = &subject.analysis.trace.names;
    output::to_stdout(|out| match args.format {
        Format::Table => write_for_people(out, names, &naming.modules),
        format => format.write(out, &Listing::of(symbol_rows(names, &naming.modules), &[]), None),
    })?;
    args.reading.symbols.offer_microsoft(&subject);
    Ok(ExitCode::SUCCESS)
}

fn write_for_people(out: &mut dyn Write, names: &Names, reports: &[ModuleReport]) -> Result<()> {
    for report in reports {
        let name = printable(names.modules[report.module].short_name());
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
            .try_for_each(|attempt| writeln!(out, "  {}", printable(&attempt.to_string())))?;
    }
    Ok(())
}

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tracewell_analysis::Selection;
use tracewell_engine::{CopyOptions, OpenOptions};

use crate::arguments::TraceArgs;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    trace: TraceArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let name = || args.output.display().to_string();
    let is_output =
        |file: &PathBuf| file.canonicalize().is_ok_and(|file| Some(file) == args.output.canonicalize().ok());
    ensure!(
        !args.trace.files.iter().any(is_output),
        "{}: it is also an input, and inputs are never changed",
        name()
    );

    let trace = output::with_progress(|progress| {
        // The output serves as the cached copy would.
        let mut trace =
            tracewell_engine::open(&args.trace.files, &OpenOptions { cache_folder: None }, progress)?;
        let selection = args.trace.reading.selection();
        if selection != Selection::default() {
            let keep = CopyOptions {
                range: selection.range(),
                processes: selection.chosen_processes(&trace.names)?,
            };
            trace = tracewell_engine::combine(&[trace], &keep, &std::env::temp_dir(), progress)?;
        }
        tracewell_store::save_trace(&trace, &args.output, progress).with_context(name)?;
        anyhow::Ok(trace)
    })?;
    output::warn_of_problems(&trace);
    Ok(ExitCode::SUCCESS)
}

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::Analysis;
use tracewell_model::Trace;
use tracewell_record::{DEFAULT_HZ, Ending, HZ_RANGE, Options, shell_words};

use crate::output::stacks::write_top_functions;
use crate::output::{self, human};

const TOP_FUNCTIONS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Where to save the trace
    #[arg(short, long, value_name = "FILE", default_value = "trace.twl")]
    output: PathBuf,
    /// Samples for each second of CPU time
    #[arg(
        long,
        value_name = "N",
        default_value_t = DEFAULT_HZ,
        value_parser = clap::value_parser!(u32).range(i64::from(*HZ_RANGE.start())..=i64::from(*HZ_RANGE.end())),
    )]
    hz: u32,
    /// The command to run, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> ExitCode {
    let options = Options { command: args.command, output: args.output, hz: args.hz };
    let status = record(&options).unwrap_or_else(|error| {
        format!("tracewell: {error}").lines().for_each(output::note);
        error.exit_code()
    });
    ExitCode::from(u8::try_from(status).unwrap_or(u8::MAX))
}

fn record(options: &Options) -> Result<i32, tracewell_record::Error> {
    let recording = tracewell_record::record(options)?;
    let ending = recording.ending;
    let trace = output::with_progress(|progress| recording.save(progress))?;
    output::warn_of_problems(&trace);
    if let Ending::LeftRunning { pid, .. } = ending {
        output::note(format_args!("warning: the command did not stop, and is still running as pid {pid}"));
    }
    // The trace is saved, so the command's status stands whatever happens to the summary.
    if let Err(error) = write_summary(&mut std::io::stderr(), trace, &options.output) {
        output::note(format_args!("tracewell: {error:#}"));
    }
    Ok(ending.exit_code())
}

fn write_summary(out: &mut dyn Write, trace: Trace, path: &Path) -> Result<()> {
    let file = shell_words([path.as_os_str().as_encoded_bytes()]);
    let file = human::printable(&file);
    writeln!(
        out,
        "\nRecorded {} to {file} ({})",
        human::duration(trace.manifest.duration_ns as f64),
        human::bytes(path.metadata()?.len() as f64),
    )?;
    write_top_functions(out, &Analysis::new(trace), TOP_FUNCTIONS)?;
    writeln!(out, "\nNext:")?;
    for command in
        [format!("stacks {file} --view tree"), format!("report processes {file}"), format!("info {file}")]
    {
        writeln!(out, "  tracewell {command}")?;
    }
    Ok(())
}

//! The `tracewell` program. Commands read their arguments and show answers; the other crates work them out.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod arguments;
mod commands;
mod extensions;
mod other_tools;
mod output;
mod record_arguments;
mod row_arguments;
mod self_test;
mod stack_arguments;
mod symbol_arguments;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracewell_analysis::Error;
use tracewell_base::printable;

const FAILURE: u8 = 1;
const WRONG_COMMAND_LINE: u8 = 2;

/// Records what a program or a machine is doing, and shows where the time and memory went.
#[derive(Parser)]
#[command(name = "tracewell", version, max_term_width = 110, after_help = other_tools::HELP)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// What is not a command may be a file to view, or a program of the user's.
fn run() -> anyhow::Result<ExitCode> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if let Some(first) =
        arguments.get(1).filter(|first| Cli::command().find_subcommand(first).is_none() && *first != "help")
    {
        if let Some(outcome) = extensions::run_program(first, &arguments[2..]) {
            return outcome;
        } else if cfg!(feature = "viewer")
            && (Path::new(first).exists() || Path::new(first).extension().is_some())
        {
            arguments.insert(1, "view".into());
        }
    }
    Cli::parse_from(arguments).command.run()
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    allocator::tune();
    tracewell_base::silence_contained_panics();
    extensions::declare_views();
    other_tools::run_if_named().unwrap_or_else(run).unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, is no failure.
        if error.downcast_ref::<std::io::Error>().is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        if let Some(Error::Pattern(fault)) = error.downcast_ref() {
            let before = printable(&fault.list[..fault.offset]);
            output::note(format_args!("tracewell: {}", fault.problem));
            output::note(format_args!("  {}", fault.list));
            output::note(format_args!("  {}^", " ".repeat(console::measure_text_width(&before))));
            return ExitCode::from(WRONG_COMMAND_LINE);
        }
        output::note(format_args!("tracewell: {error:#}"));
        #[cfg(windows)]
        if let Some(failure) = error.downcast_ref::<tracewell_compat::WprFailure>() {
            // An `ExitCode` has only eight bits.
            std::process::exit(failure.code as i32);
        }
        let is_usage = matches!(error.downcast_ref(), Some(Error::Request(_)));
        ExitCode::from(if is_usage { WRONG_COMMAND_LINE } else { FAILURE })
    })
}

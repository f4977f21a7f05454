//! The `tracewell` program. Commands read their arguments and show answers; the other crates work them out.

mod arguments;
mod commands;
mod compat;
mod output;
mod record_arguments;
mod stack_arguments;
mod symbol_arguments;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracewell_analysis::Error;

const FAILURE: u8 = 1;
const WRONG_COMMAND_LINE: u8 = 2;

/// Records what a program or a machine is doing, and shows where the time and memory went.
#[derive(Parser)]
#[command(name = "tracewell", version, max_term_width = 110, after_help = compat::HELP)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// The command line, with `view` put in if it begins with a file and not a command.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let is_file = |first: &OsString| {
        let path = Path::new(first);
        Cli::command().find_subcommand(first).is_none()
            && first != "help"
            && (path.is_file() || path.extension().is_some())
    };
    if cfg!(feature = "viewer") && arguments.get(1).is_some_and(is_file) {
        arguments.insert(1, "view".into());
    }
    arguments
}

fn main() -> ExitCode {
    compat::run_if_named().unwrap_or_else(|| Cli::parse_from(arguments()).command.run()).unwrap_or_else(
        |error| {
            // A reader that has seen enough, such as `head`, is no failure.
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
            {
                return ExitCode::SUCCESS;
            }
            if let Some(Error::Pattern(fault)) = error.downcast_ref() {
                let before = output::human::printable(&fault.list[..fault.offset]);
                output::note(format_args!("tracewell: {}", fault.problem));
                output::note(format_args!("  {}", fault.list));
                output::note(format_args!("  {}^", " ".repeat(console::measure_text_width(&before))));
                return ExitCode::from(WRONG_COMMAND_LINE);
            }
            output::note(format_args!("tracewell: {error:#}"));
            let is_usage = matches!(error.downcast_ref(), Some(Error::Request(_)));
            ExitCode::from(if is_usage { WRONG_COMMAND_LINE } else { FAILURE })
        },
    )
}

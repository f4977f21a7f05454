//! What users add: views of their own, and programs called `tracewell-NAME`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::output;

pub fn declare_views() {
    let warn = |problem: &dyn std::fmt::Display| output::note(format_args!("warning: {problem}"));
    let files = tracewell_engine::own_views()
        .into_iter()
        .filter_map(|file| file.inspect_err(|error| warn(error)).ok());
    tracewell_analysis::views::declare(files.collect()).iter().for_each(|problem| warn(problem));
}

/// `None` if the path has no such program. It finds this one in `TRACEWELL`.
pub fn run_program(name: &OsString, arguments: &[OsString]) -> Option<Result<ExitCode>> {
    let is_word = |name: &&str| {
        name.starts_with(char::is_alphanumeric)
            && name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
    };
    let program = format!("tracewell-{}", name.to_str().filter(is_word)?);
    let mut command = Command::new(&program);
    command.args(arguments).envs(std::env::current_exe().map(|path| ("TRACEWELL", path)));
    #[cfg(unix)]
    let status: std::io::Result<std::process::ExitStatus> =
        Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    let status = command.status();
    match status {
        // A folder of the path that may not be searched gives the second.
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => None,
        status => Some(
            status
                .map(|status| {
                    ExitCode::from(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
                })
                .context(program),
        ),
    }
}

//! The user's command that runs after each file is saved.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const STOP_COMMAND_LIMIT: Duration = Duration::from_secs(60);

#[cfg(not(windows))]
fn shell_with(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]);
    shell
}

/// cmd knows no `\"`. With `/S` it takes away the outer quotes, and runs what is between them as it is.
#[cfg(windows)]
fn shell_with(script: &str) -> Command {
    let mut shell = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(&mut shell, format!("/S /C \"{script}\""));
    shell
}

/// The file's name goes in a variable, where the shell cannot take it for a command.
pub fn run(script: &str, variables: &[(String, String)], file: &Path) -> io::Result<()> {
    let mut child = shell_with(script)
        .env("TRACEWELL_FILE", file)
        .envs(variables.iter().cloned())
        .stdin(Stdio::null())
        .spawn()?;
    let start = Instant::now();
    while start.elapsed() < STOP_COMMAND_LIMIT {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(io::Error::other(status.to_string())),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    child.kill()?;
    child.wait()?;
    Err(io::Error::other("it was ended after 60 s"))
}

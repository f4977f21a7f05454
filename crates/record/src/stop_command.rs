//! The user's command that runs after each file is saved.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const STOP_COMMAND_LIMIT: Duration = Duration::from_secs(60);

/// The file's name goes in a variable, where the shell cannot take it for a command.
pub fn run(script: &str, variables: &[(String, String)], file: &Path) -> io::Result<()> {
    let (shell, switch) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut child = Command::new(shell)
        .args([switch, script])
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

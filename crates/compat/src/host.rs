//! What the tools need from the program that runs them.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::views::View;
use tracewell_answers::{Loaded, Opening};
use tracewell_base::{Progress, Replacing};
use tracewell_record::Options;
use tracewell_record::control::Named;

/// One of the program's own commands, which speaks to the user as it always does.
pub enum Command<'a> {
    View(&'a [PathBuf]),
    Report {
        view: &'static View,
        file: &'a Path,
    },
    Size(&'a Path),
    Symbols(&'a Path),
    Providers,
    Status,
    HeapSnapshot {
        pid: u32,
        file: &'a Path,
        replacing: Replacing,
    },
    /// Records until the recording ends, and sums it up.
    Record(&'a Options),
    /// Leaves a recording running.
    Start {
        options: &'a Options,
        how_to_stop: &'a str,
    },
    Snapshot {
        recording: &'a Named,
        file: &'a Path,
        replacing: Replacing,
    },
    /// Says how long and how large a saved recording is.
    Describe(&'a Path),
    /// Says so if a file that is named as an ETL is not one.
    NoteFormat(&'a Path),
}

pub type Work<'a> = Box<dyn FnOnce(&Progress) -> Result<()> + 'a>;

pub trait Host {
    /// One line for a person, beside the output.
    fn note(&self, line: &str);

    fn to_stdout(&self, write: &mut dyn FnMut(&mut dyn Write) -> Result<()>) -> Result<()>;

    fn with_progress(&self, work: Work<'_>) -> Result<()>;

    /// Shows progress, and then what there is to say of the trace.
    fn load(&self, opening: &Opening, files: &[PathBuf]) -> Result<Loaded>;

    /// Ends a recording, and returns where its file is.
    fn stop(&self, recording: Named, file: Option<&Path>, replacing: Replacing) -> Result<PathBuf>;

    fn run(&self, command: Command<'_>) -> Result<ExitCode>;

    fn notes(&self, lines: &[String]) {
        lines.iter().for_each(|line| self.note(line));
    }

    /// Ends a command whose whole output is this text.
    fn print(&self, text: &str) -> Result<ExitCode> {
        self.to_stdout(&mut |out| Ok(out.write_all(text.as_bytes())?))?;
        Ok(ExitCode::SUCCESS)
    }

    /// Ends a command by naming the file that it wrote.
    fn print_path(&self, path: &Path) -> Result<ExitCode> {
        self.print(&format!("{}\n", path.display()))
    }
}

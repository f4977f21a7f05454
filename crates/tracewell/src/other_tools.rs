//! Runs other tools' command lines, and lends them the terminal and this program's own commands.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tracewell_answers::{Error, Loaded, Opening};
use tracewell_base::Replacing;
use tracewell_compat::{Command, Host, Tool, Work};
use tracewell_record::control::Named;

use crate::arguments::{TraceArgs, load};
use crate::commands::{background, heap, record, size, sources, symbols};
use crate::output;
use crate::row_arguments::RowArgs;

pub const HELP: &str = "\
Other tools' command lines work as typed, after their names: xperf, wpr, wpaexporter and perfview.
A link to this program under one of those names acts as that tool.";

struct Program;

impl Host for Program {
    fn note(&self, line: &str) {
        output::note(line);
    }

    fn to_stdout(&self, write: &mut dyn FnMut(&mut dyn Write) -> Result<()>) -> Result<()> {
        output::to_stdout(write)
    }

    fn with_progress(&self, work: Work<'_>) -> Result<()> {
        output::with_progress(work)
    }

    fn load(&self, opening: &Opening, files: &[PathBuf]) -> Result<Loaded> {
        load(opening, files)
    }

    fn stop(&self, recording: Named, file: Option<&Path>, replacing: Replacing) -> Result<PathBuf> {
        background::save(recording, file, replacing)
    }

    fn run(&self, command: Command<'_>) -> Result<ExitCode> {
        match command {
            Command::View(files) => view(files),
            Command::Report { view, file } => {
                RowArgs::default().print(view, &TraceArgs::of(&[file.into()]), None, Vec::new())?;
                Ok(ExitCode::SUCCESS)
            }
            Command::Size(path) => size::run(&size::Args::of(path.into())),
            Command::Symbols(file) => symbols::run(&symbols::Args::of(file.into())),
            Command::Providers => sources::providers(&sources::ProviderArgs::default()),
            Command::Status => background::status(&background::StatusArgs::default()),
            Command::HeapSnapshot { pid, file, replacing } => {
                heap::run(&heap::Args::of_process(pid, file.into(), replacing))
            }
            Command::Record(options) => Ok(record::run_with(options)),
            Command::Start { options, how_to_stop } => {
                background::launch(options, how_to_stop).map(record::exit_code)
            }
            Command::Snapshot { recording, file, replacing } => {
                background::save_snapshot(recording, file, replacing)
            }
            Command::Describe(file) => background::describe_file(file),
            Command::NoteFormat(file) => {
                record::note_format(file);
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

#[cfg(feature = "viewer")]
fn view(files: &[PathBuf]) -> Result<ExitCode> {
    use crate::commands::view;

    view::run(&view::Args::of(files))
}

#[cfg(not(feature = "viewer"))]
fn view(_: &[PathBuf]) -> Result<ExitCode> {
    Err(Error::Request("this program was built without the viewer".into()).into())
}

fn run(tool: Tool, arguments: &[OsString]) -> Result<ExitCode> {
    let text = |word: &OsString| {
        word.to_str().map(String::from).ok_or_else(|| Error::Request(format!("{word:?} is not Unicode")))
    };
    let words: Vec<String> = arguments.iter().map(text).collect::<Result<_, _>>()?;
    tracewell_compat::run(&Program, tool, &words)
}

/// Runs the tool that the program's own name or its first argument names, if either does.
pub fn run_if_named() -> Option<Result<ExitCode>> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let (program, arguments) = words.split_first()?;
    let by_link = Path::new(program).file_name().and_then(|name| Tool::called(name.to_str()?));
    // `start` runs this program again, perhaps through the same link.
    if let Some(tool) = by_link.filter(|_| arguments != ["recorder"]) {
        return Some(run(tool, arguments));
    }
    let (first, arguments) = arguments.split_first()?;
    Some(run(Tool::called(first.to_str()?)?, arguments))
}

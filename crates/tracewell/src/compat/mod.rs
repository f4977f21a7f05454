//! Other tools' command lines. Each is translated into this program's own operations, and its answer is laid out as
//! that tool lays it out.

mod clauses;
mod perfview;
mod recordings;
mod wpa;
mod wpr;
mod xperf;

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use tracewell_answers::{Error, Opening, Subject};
use tracewell_base::Replacing;
use tracewell_engine::{Overwriting, StagedFiles};
use tracewell_query::{Rows, Value};

use crate::arguments::{TraceArgs, load};
#[cfg(feature = "viewer")]
pub use wpa::layout_of_profile;
pub use wpr::add_profile;

pub const HELP: &str = "\
Other tools' command lines work as typed, after their names: xperf, wpr, wpaexporter and perfview.
A link to this program under one of those names acts as that tool.";

type Tool = fn(&[String]) -> Result<ExitCode>;

const TOOLS: [(&str, Tool); 4] =
    [("xperf", xperf::run), ("wpr", wpr::run), ("wpaexporter", wpa::export), ("perfview", perfview::run)];

fn tool_called(name: &str) -> Option<Tool> {
    let name = name.to_lowercase();
    TOOLS.iter().find(|(tool, _)| name.trim_end_matches(".exe") == *tool).map(|(_, run)| *run)
}

/// Runs the tool that the program's own name or its first argument names, if either does.
pub fn run_if_named() -> Option<Result<ExitCode>> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let by_link = || tool_called(Path::new(words.first()?).file_name()?.to_str()?);
    // `start` runs this program again, perhaps through the same link.
    let by_link = by_link().filter(|_| words[1..] != ["recorder"]).map(|tool| (tool, 1));
    let (tool, skipped) = by_link.or_else(|| Some((tool_called(words.get(1)?.to_str()?)?, 2)))?;
    let text = |word: &OsString| {
        word.to_str().map(String::from).ok_or_else(|| wrong(format!("{word:?} is not Unicode")))
    };
    Some(words[skipped..].iter().map(text).collect::<Result<Vec<_>>>().and_then(|words| tool(&words)))
}

/// A wrong command line.
fn wrong(problem: impl Into<String>) -> anyhow::Error {
    Error::Request(problem.into()).into()
}

fn unsupported(tool: &str, what: &str) -> anyhow::Error {
    wrong(format!("{what} is not supported; `tracewell {tool} -help` lists what is"))
}

/// Runs one of this program's own commands.
fn run_own<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<ExitCode> {
    crate::Cli::parse_from(["tracewell"].into_iter().chain(words)).command.run()
}

fn print(text: impl std::fmt::Display) -> Result<ExitCode> {
    crate::output::to_stdout(|out| Ok(write!(out, "{text}")?)).map(|()| ExitCode::SUCCESS)
}

/// Opens traces, with processes named as Windows' tools name them. `options` are those of `report`.
fn open(files: &[String], with_symbols: bool, options: &[&str]) -> Result<Subject> {
    #[derive(Parser)]
    struct Arguments {
        #[command(flatten)]
        trace: TraceArgs,
    }
    const NO_PROGRAMS: [&str; 6] =
        ["Idle", "System", "Registry", "MemCompression", "Memory Compression", "Secure System"];
    let words =
        ["tracewell"].iter().chain(options).chain(&["--"]).copied().chain(files.iter().map(String::as_str));
    let TraceArgs { files, reading } = Arguments::parse_from(words).trace;
    let symbols = with_symbols.then(|| reading.symbols.options());
    let mut loaded = load(&Opening { symbols, ..reading.opening() }, &files)?;
    let names = loaded
        .trace
        .names
        .processes
        .iter_mut()
        .filter(|process| process.is_windows)
        .flat_map(|process| &mut process.name);
    names.filter(|name| !NO_PROGRAMS.contains(&name.as_str())).for_each(|name| name.push_str(".exe"));
    Ok(loaded.into_subject())
}

fn cells(rows: &Rows) -> impl Iterator<Item = Vec<Value<'_>>> {
    rows.iter().map(|row| row.cells().map(|(_, value)| value).collect())
}

/// 0 for what is no number.
fn number(value: &Value<'_>) -> f64 {
    value.as_number().map_or(0.0, |number| number.as_f64())
}

/// A profile, or a list of options, in UTF-8 or UTF-16.
fn read_text(path: &Path) -> Result<String> {
    tracewell_base::read_text(path).with_context(|| path.display().to_string())
}

/// Writes a file, which gets its name when `staged` is committed. A device or a pipe is written as it goes.
fn save(
    staged: &mut StagedFiles,
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let write = |file: &mut File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out).and_then(|()| Ok(out.flush()?))
    };
    let saved = match is_device(path) {
        true => {
            File::options().append(true).open(path).map_err(Into::into).and_then(|mut file| write(&mut file))
        }
        false => staged.add(path, write),
    };
    saved.with_context(|| path.display().to_string())
}

/// Standard output may be an ordinary file, and is then added to, as its redirection asked.
fn is_device(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|own| path.starts_with(own))
        || cfg!(windows) && path.as_os_str().eq_ignore_ascii_case("NUL")
        || path.metadata().is_ok_and(|existing| !existing.is_file())
}

/// Refuses to write text of this `kind` over an input, or over a file that `is_of_kind` does not know by its start.
fn check_text(
    overwriting: &Overwriting,
    path: &Path,
    kind: &str,
    is_of_kind: impl FnOnce(&str) -> bool,
) -> Result<()> {
    if is_device(path) { Ok(()) } else { Ok(overwriting.check_text(path, kind, is_of_kind)?) }
}

/// The options that give one of this program's own commands the same right to replace files.
fn force_options(replacing: Replacing) -> &'static [&'static str] {
    match replacing {
        Replacing::Anything => &["--force"],
        Replacing::EarlierOutput => &[],
    }
}

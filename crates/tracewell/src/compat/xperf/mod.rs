//! xperf's command line.

mod actions;
mod butterfly;
mod devices;
mod dumper;
mod earlier_report;
mod lists;
mod report;
mod sessions;
mod usage;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_base::Replacing;
use tracewell_record::control;

use super::clauses::{self, Clause};
use super::{print, recordings, run_own, unsupported, wrong};

const TOOL: &str = "xperf";

pub fn run(words: &[String]) -> Result<ExitCode> {
    let clauses = clauses::parse(words);
    match &clauses[..] {
        [] => lists::help(None),
        _ if clauses.iter().any(|clause| clause.name == "i") => report::run(&clauses),
        [first, rest @ ..] if first.name == "merge" => merge(first, rest),
        [only] => match &*only.name {
            "" => run_own(["view", "--"].into_iter().chain(only.arguments.iter().map(String::as_str))),
            "help" | "?" => lists::help(only.optional()?),
            "providers" => lists::providers(&only.arguments),
            "loggers" => lists::loggers(&only.arguments),
            "pmcsources" => print(recordings::describe_counters()),
            "profint" => print(recordings::describe_rate()),
            "setprofint" => {
                control::remember_hz(sessions::rate(only)?)?;
                print(recordings::describe_rate())
            }
            _ => sessions::run(&clauses),
        },
        _ => sessions::run(&clauses),
    }
}

fn merge(files: &Clause, options: &[Clause]) -> Result<ExitCode> {
    // `-injectonly` leaves out merging, and a merge of one file is that.
    if let Some(other) =
        options.iter().find(|option| !["compress", "injectonly", "force"].contains(&&*option.name))
    {
        return Err(unsupported(TOOL, &format!("-{} after -merge", other.name)));
    }
    let all = [files].into_iter().chain(options).flat_map(|clause| &clause.arguments);
    match &all.map(PathBuf::from).collect::<Vec<_>>()[..] {
        [inputs @ .., output] if !inputs.is_empty() => {
            let has = |name| options.iter().any(|option| option.name == name);
            recordings::merge(inputs, output, has("compress"), Replacing::from_force(has("force")))
        }
        _ => Err(wrong("-merge takes the traces, and then the file to write")),
    }
}

//! xperf's command line.

mod actions;
mod boot;
mod butterfly;
mod delays;
mod disks;
mod dumper;
mod earlier_report;
mod facts;
mod files;
mod found;
mod heap;
mod images;
mod interrupts;
mod intervals;
mod lines;
pub mod lists;
mod processes;
mod reading;
mod report;
mod session_options;
mod sessions;
mod usage;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_base::Replacing;
use tracewell_record::control;

use crate::clauses::{self, Clause};
use crate::host::{Command, Host};
use crate::merging::Merge;
use crate::recordings;
use crate::tool::{Tool, wrong};

pub fn run(host: &dyn Host, words: &[String]) -> Result<ExitCode> {
    let clauses = clauses::parse(words);
    match &clauses[..] {
        [] => host.print(&lists::help(None)?),
        _ if clauses.iter().any(|clause| clause.name == "i") => reading::run(host, &clauses),
        [first, rest @ ..] if first.name == "merge" => merge(host, first, rest),
        [only] => match &*only.name {
            "" => host.run(Command::View(&only.paths())),
            "help" | "?" => host.print(&lists::help(only.optional()?)?),
            "providers" => host.print(&lists::providers(&only.arguments)?),
            "loggers" => host.print(&lists::loggers(&only.arguments)?),
            "pmcsources" => host.print(&recordings::describe_counters()),
            "profint" => host.print(&recordings::describe_rate()),
            "setprofint" => {
                control::remember_hz(session_options::rate(only)?)?;
                host.print(&recordings::describe_rate())
            }
            _ => sessions::run(host, &clauses),
        },
        _ => sessions::run(host, &clauses),
    }
}

pub fn merge(host: &dyn Host, files: &Clause, options: &[Clause]) -> Result<ExitCode> {
    // `-injectonly` leaves out merging, and a merge of one file is that.
    const OPTIONS: [&str; 3] = ["compress", "injectonly", "force"];
    if let Some(other) = options.iter().find(|option| !OPTIONS.contains(&&*option.name)) {
        return Err(Tool::Xperf.unsupported(format_args!("-{} after -merge", other.name)));
    }
    let has = |name| options.iter().any(|option| option.name == name);
    let paths: Vec<PathBuf> = [files].into_iter().chain(options).flat_map(Clause::paths).collect();
    match &paths[..] {
        [files @ .., output] if !files.is_empty() => {
            let replacing = Replacing::from_force(has("force"));
            Merge { files, compresses: has("compress"), replacing }.run(host, output)
        }
        _ => Err(wrong("-merge takes the traces, and then the file to write")),
    }
}

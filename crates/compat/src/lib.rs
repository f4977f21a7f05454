//! The command lines and report layouts of xperf, WPR, wpaexporter and PerfView. Internal: use the `tracewell` crate.
//!
//! A command line becomes typed requests, and their answers are laid out as that tool lays them out. Nothing here
//! knows how an answer is computed. The terminal and the program's own commands are reached only through a [`Host`].

mod boot;
mod clauses;
mod files;
mod host;
mod merging;
mod perfview;
mod recordings;
mod tool;
mod traces;
mod wpa;
mod wpr;
mod xperf;

use std::process::ExitCode;

use anyhow::Result;

pub use host::{Command, Host, Work};
pub use tool::Tool;
pub use wpa::{ViewerLayout, layout_of_profile};
pub use wpr::{WprFailure, add_profile};

/// Runs one command line of `tool`. `words` are those after its name.
pub fn run(host: &dyn Host, tool: Tool, words: &[String]) -> Result<ExitCode> {
    match tool {
        Tool::Xperf => xperf::run(host, words),
        Tool::Wpr => wpr::run(host, words),
        Tool::WpaExporter => wpa::export(host, words),
        Tool::PerfView => perfview::run(host, words),
    }
}

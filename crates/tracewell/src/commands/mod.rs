//! One module for each command.

mod convert;
mod diff;
mod info;
mod record;
mod report;
mod stacks;
pub mod symbols;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a command and record where its CPU time goes
    Record(record::Args),
    /// Say what a trace holds, what was lost, and which views are empty and why
    Info(info::Args),
    /// Show where the cost is, by function and by call path
    Stacks(stacks::Args),
    /// Compare the stacks of two traces, or of two sets of runs, and fail on a regression
    Diff(diff::Args),
    /// Show a view as rows
    Report(report::Args),
    /// Import, merge or trim traces into one file
    Convert(convert::Args),
    /// Find and embed symbols, and say why any were not found
    Symbols(symbols::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Record(args) => Ok(record::run(args)),
            Self::Info(args) => info::run(&args),
            Self::Stacks(args) => stacks::run(&args),
            Self::Diff(args) => diff::run(&args),
            Self::Report(args) => report::run(&args),
            Self::Symbols(args) => symbols::run(&args),
            Self::Convert(args) => convert::run(&args),
        }
    }
}

//! One module for each command.

mod chain;
mod convert;
mod diff;
mod events;
mod explain;
mod info;
mod record;
mod report;
mod sql;
mod stacks;
mod symbols;
#[cfg(feature = "viewer")]
mod view;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a command and record where its CPU time goes
    Record(record::Args),
    /// Look at traces in the browser; `tracewell FILE` does the same
    #[cfg(feature = "viewer")]
    View(view::Args),
    /// Say what a trace holds, what was lost, and which views are empty and why
    Info(info::Args),
    /// List the findings that matter most, each with its evidence
    Explain(explain::Args),
    /// Show where the cost is, by function and by call path
    Stacks(stacks::Args),
    /// Compare the stacks of two traces, or of two sets of runs, and fail on a regression
    Diff(diff::Args),
    /// Show a view as rows, or grouped and summed
    Report(report::Args),
    /// List records of every kind in time order, with their fields and stacks
    Events(events::Args),
    /// Follow a thread's waits from waker to waker, to whoever held it up
    Chain(chain::Args),
    /// Run a query over the views
    Sql(sql::Args),
    /// Import, merge or trim traces into one file
    Convert(convert::Args),
    /// Find and embed symbols, and say why any were not found
    Symbols(symbols::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Record(args) => Ok(record::run(args)),
            #[cfg(feature = "viewer")]
            Self::View(args) => view::run(&args),
            Self::Info(args) => info::run(&args),
            Self::Stacks(args) => stacks::run(&args),
            Self::Diff(args) => diff::run(&args),
            Self::Explain(args) => explain::run(&args),
            Self::Events(args) => events::run(&args),
            Self::Chain(args) => chain::run(&args),
            Self::Sql(args) => sql::run(&args),
            Self::Report(args) => report::run(&args),
            Self::Symbols(args) => symbols::run(&args),
            Self::Convert(args) => convert::run(&args),
        }
    }
}

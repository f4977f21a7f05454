//! One module for each command.

pub mod background;
mod build;
mod chain;
mod convert;
mod diff;
mod events;
mod explain;
mod fleet;
pub mod heap;
mod info;
pub mod record;
mod report;
mod setup;
pub mod size;
pub mod sources;
mod sql;
mod stacks;
pub mod symbols;
mod timeline;
mod top;
#[cfg(feature = "viewer")]
pub mod view;

use std::process::ExitCode;

use crate::record_arguments::RecordArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Look at traces in the browser; `tracewell FILE` does the same
    #[cfg(feature = "viewer")]
    View(view::Args),
    /// Record a command, running processes or the whole machine
    Record(record::Args),
    /// Show each second the hottest functions and waits of a command, a process or the machine
    Top(top::Args),
    /// Begin a recording that outlives the shell; with no command or scope, of the whole machine
    Start(RecordArgs),
    /// End a named recording and save its trace
    Stop(background::StopArgs),
    /// Save what a named recording holds, and let it go on
    Snapshot(background::SnapshotArgs),
    /// Put a mark in a named recording
    Mark(background::MarkArgs),
    /// List the named recordings
    Status(background::StatusArgs),
    /// End a named recording and delete it
    Cancel(background::NameArgs),
    /// Internal: the process that `start` leaves behind
    #[command(hide = true)]
    Recorder,
    /// Try each source of events, and say how to allow those that fail
    Doctor(sources::DoctorArgs),
    /// What `doctor --self-test` records
    #[command(hide = true)]
    DoctorWorkload { script: String },
    /// What `doctor` records
    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    #[command(hide = true)]
    DoctorExercise,
    /// List and search what can be recorded: presets, flags, counters, tracepoints and probes
    Providers(sources::ProviderArgs),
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
    /// Show a view's graph over time, as rows or as a drawing
    Timeline(timeline::Args),
    /// Follow a thread's waits from waker to waker, to whoever held it up
    Chain(chain::Args),
    /// Run a query over the views
    Sql(sql::Args),
    /// Show which types hold a heap's memory, or what keeps one object alive
    Heap(heap::Args),
    /// Show what the bytes of a folder or a program are spent on
    Size(size::Args),
    /// Import many traces into one set, and ask about them together
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Add the other tools' command names, shell completions or manual pages
    #[command(subcommand)]
    Setup(setup::Command),
    /// Import, merge or trim traces into one file
    Convert(convert::Args),
    /// Find and embed symbols, and say why any were not found
    Symbols(symbols::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            #[cfg(feature = "viewer")]
            Self::View(args) => view::run(&args),
            Self::Record(args) => record::run(args),
            Self::Top(args) => top::run(args),
            Self::Start(args) => background::start(args),
            Self::Stop(args) => background::stop(&args),
            Self::Snapshot(args) => background::snapshot(&args),
            Self::Mark(args) => background::mark(&args),
            Self::Status(args) => background::status(&args),
            Self::Cancel(args) => background::cancel(&args),
            Self::Recorder => background::serve(),
            Self::Doctor(args) => sources::doctor(&args),
            Self::DoctorWorkload { script } => crate::self_test::run_workload(&script),
            #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
            Self::DoctorExercise => {
                tracewell_record::exercise();
                Ok(ExitCode::SUCCESS)
            }
            Self::Providers(args) => sources::providers(&args),
            Self::Info(args) => info::run(&args),
            Self::Stacks(args) => stacks::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Explain(args) => explain::run(&args),
            Self::Events(args) => events::run(&args),
            Self::Timeline(args) => timeline::run(&args),
            Self::Chain(args) => chain::run(&args),
            Self::Fleet(command) => fleet::run(&command),
            Self::Setup(command) => setup::run(&command),
            Self::Heap(args) => heap::run(&args),
            Self::Size(args) => size::run(&args),
            Self::Sql(args) => sql::run(&args),
            Self::Report(args) => report::run(&args),
            Self::Symbols(args) => symbols::run(&args),
            Self::Convert(args) => convert::run(&args),
        }
    }
}

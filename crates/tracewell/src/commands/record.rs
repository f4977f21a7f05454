use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::views::{self, NextStep, View};
use tracewell_answers::{Loaded, Subject};
use tracewell_base::printable;
use tracewell_base::shell_words;
use tracewell_model::Row;
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_record::{Error, Notice, Options, Recording, Scope};

use crate::output::stacks::write_top_functions;
use crate::output::{self, human};
use crate::record_arguments::RecordArgs;

const TOP_FUNCTIONS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Open the saved trace in the viewer
    #[cfg(feature = "viewer")]
    #[arg(long)]
    open: bool,
    /// Open the viewer at once, and have it follow this much of the latest time [default: 30s]
    #[cfg(feature = "viewer")]
    #[arg(long, value_name = "TIME", conflicts_with = "open", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = super::view::WINDOW, value_parser = tracewell_record::units::parse_duration)]
    live: Option<i64>,
    /// With --live, only print the viewer's address, and start no browser
    #[cfg(feature = "viewer")]
    #[arg(long, requires = "live")]
    no_open: bool,
    #[command(flatten)]
    recording: RecordArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let options = args.recording.into_options(false)?;
    if options.scope == Scope::Command && options.command.is_empty() {
        let message = "say what to record: a command after `--`, or --pid, --cgroup or --all";
        return Err(tracewell_analysis::Error::Request(message.into()).into());
    }
    #[cfg(feature = "viewer")]
    if args.open || args.live.is_some() {
        let mut viewer = None;
        let outcome = record(&options, |journal| {
            let follow = |window_ns| super::view::follow(journal, &options.output, window_ns, args.no_open);
            viewer = args.live.map(follow);
        });
        let (status, saved) = outcome.unwrap_or_else(|error| (failure(error), None));
        if let Some(viewer) = viewer.or_else(|| saved.as_deref().map(super::view::open))
            && let Err(error) = viewer.and_then(super::view::wait_for)
        {
            output::note(format_args!("tracewell: {error:#}"));
        }
        return Ok(exit_code(status));
    }
    Ok(run_with(&options))
}

pub fn run_with(options: &Options) -> ExitCode {
    exit_code(record(options, |_| {}).map_or_else(failure, |(status, _)| status))
}

pub fn failure(error: Error) -> i32 {
    fail(&error.to_string(), error.exit_code())
}

/// Says so if a file that is named as an ETL is not one.
pub fn note_format(file: &Path) {
    if tracewell_record::names_a_log(file) && tracewell_engine::is_twl(file) {
        output::note(format_args!(
            "note: {} holds a .twl trace: `tracewell` opens it, and Windows' tools do not.",
            quoted(file)
        ));
    }
}

pub fn exit_code(status: i32) -> ExitCode {
    ExitCode::from(u8::try_from(status).unwrap_or(u8::MAX))
}

pub fn fail(message: &str, status: i32) -> i32 {
    format!("tracewell: {message}").lines().for_each(output::note);
    status
}

/// What a notice says, unless it is of the start.
pub fn in_words(notice: Notice) -> Option<String> {
    match notice {
        Notice::Started { .. } => None,
        Notice::Warning(text) => Some(format!("warning: {text}")),
        Notice::Triggered(cause) => Some(format!("Triggered by {cause}")),
        Notice::Saved(file) => Some(format!("Saved {}", file.display())),
    }
}

/// `started` gets the journal's folder.
fn record(options: &Options, mut started: impl FnMut(&Path)) -> Result<(i32, Option<PathBuf>), Error> {
    let mut show = |notice| {
        if let Notice::Started { journal, problems } = &notice {
            // A command's own output is left alone, and what is missing is told at the end.
            if options.scope != Scope::Command {
                problems.iter().for_each(|problem| output::note(format_args!("warning: {problem}")));
                output::note("Recording. Ctrl-C stops it and saves the trace.");
            }
            started(journal);
        }
        in_words(notice).into_iter().for_each(output::note);
    };
    conclude(tracewell_record::record(options, &mut show)?)
}

/// Saves a recording that has stopped, and tells of it. Returns the status to exit with, and the file.
pub fn conclude(mut recording: Recording<'_>) -> Result<(i32, Option<PathBuf>), Error> {
    let trace = output::with_progress(|progress| recording.save(progress))?;
    let saved = trace.is_some().then(|| recording.output.clone());
    if let Some(trace) = trace {
        let loaded = Loaded::new(trace, vec![recording.output.clone()]);
        output::notes(&loaded.notes);
        // The trace is saved, so the command's status stands whatever happens to the summary.
        if let Err(error) = write_summary(&mut std::io::stderr(), &loaded.into_subject(), &recording.output) {
            output::note(format_args!("tracewell: {error:#}"));
        }
        note_format(&recording.output);
    }
    if let Some(pid) = recording.running_command {
        output::note(format_args!("warning: the command is still running as pid {pid}"));
    }
    let status = recording.ending.exit_code();
    recording.close(&mut |notice| in_words(notice).into_iter().for_each(output::note));
    Ok((status, saved))
}

pub fn quoted(path: &Path) -> String {
    printable(&shell_words([path.as_os_str().as_encoded_bytes()])).into_owned()
}

/// The command that suits a view's rows, if it is worth suggesting.
fn command_for(view: &View, file: &str, has_stacks: bool) -> Option<String> {
    match view.next_step {
        NextStep::Table => Some(format!("report {} {file}", view.name)),
        NextStep::Stacks => Some(format!("stacks {file} --source {}", view.name)),
        NextStep::CallTree if has_stacks => Some(format!("stacks {file} --view tree")),
        NextStep::Chain => Some(format!("chain {file}")),
        NextStep::CallTree | NextStep::Nothing => None,
    }
}

fn write_summary(out: &mut dyn Write, subject: &Subject, path: &Path) -> Result<()> {
    let trace = &subject.analysis.trace;
    let file = quoted(path);
    writeln!(
        out,
        "\nRecorded {} to {file} ({})",
        human::duration(trace.manifest.duration_ns as f64),
        human::bytes(path.metadata()?.len() as f64),
    )?;
    let is_overview = trace.names.sample_kinds.iter().any(|kind| kind.name == SampleKind::MEASURED);
    let mut next = vec![format!("explain {file}"), format!("view {file}")];
    if is_overview {
        next.push(format!("report build {file}"));
    } else if trace.row_count(Sample::TABLE) > 0 {
        write_top_functions(out, subject, TOP_FUNCTIONS)?;
    }
    for view in views::main_ones() {
        let Some(command) = command_for(view, &file, !is_overview) else { continue };
        let count = view.row_count(&subject.analysis)?;
        if count.rows > 0 {
            let bound = if count.is_estimate { "up to " } else { "" };
            next.push(format!("{command}  # {bound}{}", human::counted(count.rows as f64, "row")));
        }
    }
    next.extend([format!("report processes {file}"), format!("info {file}")]);
    writeln!(out, "\nNext:")?;
    for command in next {
        writeln!(out, "  tracewell {command}")?;
    }
    Ok(())
}

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::views::{self, NextStep, View};
use tracewell_answers::{Loaded, Subject};
use tracewell_base::printable;
use tracewell_base::shell_words;
use tracewell_model::Row;
use tracewell_model::tables::{Sample, SampleKind};
use tracewell_record::{Error, Notice, Options, Scope};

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
    if args.open {
        return Ok(exit_code(record(&options, super::view::open).unwrap_or_else(failure)));
    }
    Ok(run_with(&options))
}

pub fn run_with(options: &Options) -> ExitCode {
    exit_code(record(options, |_| Ok(())).unwrap_or_else(failure))
}

fn failure(error: Error) -> i32 {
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

/// `then` gets the saved file, once the recording is over.
fn record(options: &Options, then: fn(&Path) -> Result<()>) -> Result<i32, Error> {
    let mut show = |notice| match notice {
        // A command's own output is left alone, and what is missing is told at the end.
        Notice::Started { problems, .. } if options.scope != Scope::Command => {
            problems.iter().for_each(|problem| output::note(format_args!("warning: {problem}")));
            output::note("Recording. Ctrl-C stops it and saves the trace.");
        }
        Notice::Started { .. } => {}
        Notice::Warning(text) => output::note(format_args!("warning: {text}")),
        Notice::Triggered(cause) => output::note(format_args!("Triggered by {cause}")),
        Notice::Saved(file) => output::note(format_args!("Saved {}", file.display())),
    };
    let mut recording = tracewell_record::record(options, &mut show)?;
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
        output::note(format_args!("warning: the command did not stop, and is still running as pid {pid}"));
    }
    let status = recording.ending.exit_code();
    recording.close(&mut show);
    if let Some(Err(error)) = saved.as_deref().map(then) {
        output::note(format_args!("tracewell: {error:#}"));
    }
    Ok(status)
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

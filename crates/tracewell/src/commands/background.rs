//! Recordings that outlive the shell: `start`, and the commands that talk to one.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use tracewell_base::{Progress, Replacing};
use tracewell_record::control::{self, Named, Outcome, State};
use tracewell_record::{Notice, Options, Scope};

use super::record::{exit_code, fail, note_format, quoted};
use crate::output::plain::PlainArgs;
use crate::output::{self, human};
use crate::record_arguments::RecordArgs;

/// The one line that the recorder sends to `start`: what is missing, or why it failed and the status for that.
type Report = Result<Vec<String>, (String, i32)>;

pub fn start(args: RecordArgs) -> Result<ExitCode> {
    let mut options = args.into_options(true)?;
    if options.scope == Scope::Command && options.command.is_empty() {
        options.scope = Scope::All;
    }
    let choice = options.name.as_ref().map_or(String::new(), |name| format!(" --name {name}"));
    options.name.get_or_insert_with(|| control::DEFAULT_NAME.into());
    Ok(exit_code(launch(&options, &format!("`tracewell stop{choice}` saves {}.", quoted(&options.output)))?))
}

/// Leaves a recorder behind, and returns the status for how that went. `how_to_stop` is told if it went well.
pub fn launch(options: &Options, how_to_stop: &str) -> Result<i32> {
    let request = serde_json::to_vec(&Options { in_background: true, ..options.clone() })?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("recorder").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut recorder = tracewell_record::spawn_to_outlive(&mut command)?;
    recorder.stdin.take().context("the recorder has no input")?.write_all(&request)?;
    let mut line = String::new();
    BufReader::new(recorder.stdout.take().context("the recorder has no output")?).read_line(&mut line)?;
    match serde_json::from_str::<Report>(&line)
        .unwrap_or_else(|_| Err(("the recorder ended at once".into(), 125)))
    {
        Ok(problems) => {
            problems.iter().for_each(|problem| output::note(format_args!("warning: {problem}")));
            output::note(format_args!("Recording. {how_to_stop}"));
            Ok(0)
        }
        Err((message, status)) => {
            recorder.wait()?;
            Ok(fail(&message, status))
        }
    }
}

/// The process that `start` leaves behind.
pub fn serve() -> Result<ExitCode> {
    let options: Options = serde_json::from_reader(std::io::stdin().lock())?;
    let report =
        |report: Report| _ = serde_json::to_string(&report).map(|line| writeln!(std::io::stdout(), "{line}"));
    let mut notify = |notice| {
        if let Notice::Started { problems, .. } = notice {
            report(Ok(problems));
        }
    };
    let recorded = tracewell_record::detach().and_then(|()| tracewell_record::record(&options, &mut notify));
    let mut recording = recorded.inspect_err(|error| report(Err((error.to_string(), error.exit_code()))))?;
    recording.save(&Progress::default())?;
    recording.close(&mut notify);
    Ok(ExitCode::SUCCESS)
}

#[derive(Default, clap::Args)]
pub struct NameArgs {
    /// Which recording, if there are several
    #[arg(long, value_parser = control::parse_name)]
    name: Option<String>,
}

impl NameArgs {
    fn find(&self) -> Result<Named> {
        Ok(Named::find(self.name.as_deref())?)
    }
}

#[derive(clap::Args)]
pub struct StopArgs {
    #[command(flatten)]
    which: NameArgs,
    /// Where to save the trace, instead of where `start` said
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace FILE even if it is not a recording
    #[arg(long, requires = "output")]
    force: bool,
}

pub fn describe_file(file: &Path) -> Result<ExitCode> {
    let trace = crate::arguments::load(&Default::default(), &[file.to_owned()])?.trace;
    let duration = human::duration(trace.manifest.duration_ns as f64);
    let size = human::bytes(file.metadata()?.len() as f64);
    output::note(format_args!("Recorded {duration} to {} ({size})", quoted(file)));
    note_format(file);
    Ok(ExitCode::SUCCESS)
}

pub fn stop(args: &StopArgs) -> Result<ExitCode> {
    describe_file(&save(args.which.find()?, args.output.as_deref(), Replacing::from_force(args.force))?)
}

/// Ends a recording, and returns where its file is.
pub fn save(recording: Named, output: Option<&Path>, replacing: Replacing) -> Result<PathBuf> {
    if matches!(recording.state(), State::Stale) {
        output::note("warning: the recorder had died, so this is what it had written until then");
    }
    let is_in_parts = recording.note.is_in_parts();
    let wanted = std::path::absolute(output.unwrap_or(&recording.note.output))?;
    let file = output::with_progress(|progress| recording.stop(output, replacing, progress))?;
    // A recording in parts may have gone on to its next one meanwhile, which is no news.
    if file != wanted && (output.is_some() || !is_in_parts) {
        note_other_name(&wanted);
    }
    Ok(file)
}

fn note_other_name(wanted: &Path) {
    output::note(format_args!(
        "warning: {} is in use or belongs to something else by now, and was left alone",
        quoted(wanted)
    ));
}

#[derive(clap::Args)]
pub struct SnapshotArgs {
    #[command(flatten)]
    which: NameArgs,
    /// Where to save it
    #[arg(short, long, value_name = "FILE", default_value = "snapshot.twl")]
    output: PathBuf,
    /// Replace FILE even if it is not a recording
    #[arg(long)]
    force: bool,
}

pub fn snapshot(args: &SnapshotArgs) -> Result<ExitCode> {
    save_snapshot(&args.which.find()?, &args.output, Replacing::from_force(args.force))
}

pub fn save_snapshot(recording: &Named, output: &Path, replacing: Replacing) -> Result<ExitCode> {
    let file = recording.snapshot(output, replacing)?;
    if file != output {
        note_other_name(output);
    }
    describe_file(&file)
}

#[derive(clap::Args)]
pub struct MarkArgs {
    #[command(flatten)]
    which: NameArgs,
    /// What the mark says
    #[arg(required = true)]
    text: Vec<String>,
}

pub fn mark(args: &MarkArgs) -> Result<ExitCode> {
    args.which.find()?.mark(&args.text.join(" "))?;
    Ok(ExitCode::SUCCESS)
}

pub fn cancel(which: &NameArgs) -> Result<ExitCode> {
    which.find()?.cancel()?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Default, clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    which: NameArgs,
    #[command(flatten)]
    format: PlainArgs,
}

pub fn status(args: &StatusArgs) -> Result<ExitCode> {
    let recordings = if args.which.name.is_some() { vec![args.which.find()?] } else { Named::all()? };
    let describe = |recording: &Named| {
        let Named { name, note, .. } = recording;
        let mut progressed = None;
        let (state, detail) = match recording.state() {
            State::Recording(so_far) => {
                let so_far = progressed.insert(so_far);
                let duration = human::duration(so_far.duration_ns as f64);
                let size = human::bytes(so_far.bytes as f64);
                (
                    "recording",
                    format!(
                        "{duration}, {size}, {} lost, for {}",
                        human::counted(so_far.lost_events as f64, "event"),
                        quoted(&note.output)
                    ),
                )
            }
            State::Busy => ("busy", "it is starting, or saving its file".into()),
            State::Ended(Outcome::Saved(file)) => ("saved", quoted(&file)),
            State::Ended(Outcome::Cancelled) => ("cancelled", String::new()),
            State::Ended(Outcome::Failed(error)) => ("failed", format!("{error}; {}", note.offer(name))),
            State::Stale => ("stale", note.offer(name)),
        };
        serde_json::json!({
            "name": name,
            "state": state,
            "pid": note.pid,
            "output": note.output.to_string_lossy(),
            "journal": note.journal.to_string_lossy(),
            "duration_ns": progressed.map(|so_far| so_far.duration_ns),
            "bytes": progressed.map(|so_far| so_far.bytes),
            "records": progressed.map(|so_far| so_far.records),
            "lost_events": progressed.map(|so_far| so_far.lost_events),
            "detail": detail,
        })
    };
    if recordings.is_empty() {
        output::note("This user has no recording. `tracewell start` begins one.");
    }
    args.format.print(&recordings.iter().map(describe).collect::<Vec<_>>(), &["name", "state", "detail"])?;
    Ok(ExitCode::SUCCESS)
}

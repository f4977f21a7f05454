//! Starting and stopping xperf's sessions, each of which is a named recording.

use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_base::Replacing;
use tracewell_record::Options;
use tracewell_record::control::Named;

use super::session_options::{KERNEL_FILE, KERNEL_SESSION, Session, USER_FILE, name_of};
use crate::clauses::Clause;
use crate::host::{Command, Host};
use crate::merging::Merge;
use crate::recordings;
use crate::tool::{Tool, wrong};

fn running(session: Option<&str>) -> Result<Named> {
    let name = session.unwrap_or(KERNEL_SESSION);
    recordings::find(&name_of(session))
        .with_context(|| format!("{name} is not running; `xperf -loggers` lists what is"))
}

fn all_running() -> Result<Vec<Named>> {
    let is_ours = |name: &str| name == name_of(None) || recordings::session_in(Tool::Xperf, name).is_some();
    Ok(Named::all()?.into_iter().filter(|recording| is_ours(&recording.name)).collect())
}

fn start_one(host: &dyn Host, options: &mut Options) -> Result<ExitCode> {
    let name = options.name.clone().unwrap_or_default();
    let output = path::absolute(&options.output)?;
    let is_taken = all_running()?.iter().any(|other| other.note.output == output && other.name != name);
    if is_taken && options.output == Path::new(USER_FILE) {
        options.output = format!("{name}.etl").into();
    }
    let stop =
        recordings::session_in(Tool::Xperf, &name).map_or(String::new(), |own| format!(" -stop {own}"));
    host.run(Command::Start { options, how_to_stop: &format!("`tracewell xperf{stop} -d FILE` saves it.") })
}

/// If one fails to start, those before it are withdrawn.
fn start(host: &dyn Host, clauses: &[Clause], replacing: Replacing) -> Result<ExitCode> {
    let groups = clauses.chunk_by(|_, next| next.name != "start");
    let sessions = groups.map(Session::parse).collect::<Result<Vec<_>>>()?;
    let mut started: Vec<String> = Vec::new();
    for session in sessions {
        host.notes(&session.warnings());
        let mut options = Options { is_forced: replacing == Replacing::Anything, ..session.options };
        let status = start_one(host, &mut options)?;
        if status != ExitCode::SUCCESS {
            started.iter().filter_map(|name| recordings::find(name)).try_for_each(Named::cancel)?;
            return Ok(status);
        }
        started.extend(options.name);
    }
    Ok(ExitCode::SUCCESS)
}

/// What `-stop`, `-stopall` and `-d` ask for.
struct Stopping {
    sessions: Vec<Named>,
    merged: Option<PathBuf>,
}

impl Stopping {
    fn parse(clauses: &[Clause]) -> Result<Self> {
        let mut sessions = Vec::new();
        let mut merged = None;
        for clause in clauses {
            match &*clause.name {
                "stop" if clause.arguments.is_empty() => sessions.push(running(None)?),
                "stop" => {
                    for name in &clause.arguments {
                        sessions.push(running(Some(name))?);
                    }
                }
                "stopall" => sessions.extend(all_running()?),
                "d" => merged = Some(PathBuf::from(clause.one()?)),
                other => return Err(Tool::Xperf.unsupported(format_args!("-{other} with -stop or -d"))),
            }
        }
        if clauses.iter().all(|clause| clause.name == "d") {
            sessions.push(running(None)?);
        }
        sessions.sort_by(|one, other| one.name.cmp(&other.name));
        sessions.dedup_by(|one, other| one.name == other.name);
        Ok(Self { sessions, merged })
    }
}

/// A lone session needs no merging, nor a second copy unless its own file was named.
fn can_be_saved_as(session: &Named, merged: &Path) -> Result<bool> {
    let own = &session.note.output;
    Ok(own.ends_with(KERNEL_FILE) || own.ends_with(USER_FILE) || *own == path::absolute(merged)?)
}

/// Saves each to `file`, or with none to its own.
fn save_all(
    host: &dyn Host,
    sessions: Vec<Named>,
    file: Option<&Path>,
    replacing: Replacing,
) -> Result<Vec<PathBuf>> {
    let files = sessions
        .into_iter()
        .map(|session| host.stop(session, file, replacing))
        .collect::<Result<Vec<_>>>()?;
    for file in &files {
        host.run(Command::Describe(file))?;
    }
    Ok(files)
}

fn stop(host: &dyn Host, clauses: &[Clause], replacing: Replacing) -> Result<ExitCode> {
    let Stopping { sessions, merged } = Stopping::parse(clauses)?;
    let Some(merged) = merged else {
        save_all(host, sessions, None, replacing)?;
        return Ok(ExitCode::SUCCESS);
    };
    tracewell_record::check_output(&merged, &[], replacing)?;
    let saved = if let [only] = &sessions[..]
        && can_be_saved_as(only, &merged)?
    {
        let wanted = path::absolute(&merged)?;
        // It gets another name if that one has been taken meanwhile.
        save_all(host, sessions, Some(&merged), replacing)?
            .pop()
            .filter(|file| *file != wanted)
            .unwrap_or(merged)
    } else {
        let merge =
            Merge { files: &save_all(host, sessions, None, replacing)?, compresses: false, replacing };
        let saved = tracewell_record::save_merged(&merged, replacing, |file| merge.write(host, file))?;
        host.run(Command::NoteFormat(&saved))?;
        saved
    };
    host.print(&format!("Merged Etl: {}\n", saved.display()))
}

fn flush(host: &dyn Host, clauses: &[Clause], replacing: Replacing) -> Result<ExitCode> {
    for (flush, options) in clauses.chunk_by(|_, next| next.name != "flush").filter_map(<[_]>::split_first) {
        let recording = running(flush.optional()?)?;
        let file = match options {
            [] => &recording.note.output,
            [file] if file.name == "f" => Path::new(file.one()?),
            [.., other] => return Err(Tool::Xperf.unsupported(format_args!("-{} with -flush", other.name))),
        };
        host.run(Command::Snapshot { recording: &recording, file, replacing })?;
    }
    Ok(ExitCode::SUCCESS)
}

/// xperf marks the kernel's session, whoever started it.
fn mark(text: &str) -> Result<ExitCode> {
    let session = running(None).or_else(|error| Named::all()?.into_iter().next().ok_or(error))?;
    session.mark(text)?;
    Ok(ExitCode::SUCCESS)
}

pub fn run(host: &dyn Host, clauses: &[Clause]) -> Result<ExitCode> {
    let (force, clauses): (Vec<_>, Vec<_>) =
        clauses.iter().cloned().partition(|clause| clause.name == "force");
    force.iter().try_for_each(Clause::none)?;
    let replacing = Replacing::from_force(!force.is_empty());
    match &clauses[..] {
        [first, ..] if first.name.is_empty() => {
            Err(wrong(format!("`{}` belongs to no option", first.arguments[0])))
        }
        [first, ..] if ["stop", "stopall", "d"].contains(&&*first.name) => stop(host, &clauses, replacing),
        [first, ..] if first.name == "flush" => flush(host, &clauses, replacing),
        [only] if ["m", "mf", "mark"].contains(&&*only.name) => mark(&only.arguments.join(" ")),
        _ => start(host, &clauses, replacing),
    }
}

//! Starting and stopping xperf's sessions, each of which is a named recording.

use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Error, Result, bail};
use tracewell_base::Replacing;
use tracewell_record::Options;
use tracewell_record::control::Named;

use super::found::Found;
use super::session_options::{self, Session, USER_FILE, name_of};
use crate::clauses::Clause;
use crate::host::{Command, Host};
use crate::merging::Merge;
use crate::tool::{Tool, wrong};
use crate::{boot, recordings};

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
    if clauses.iter().any(|clause| clause.name == "boottrace") {
        return Err(wrong("-boottrace comes first, and stands for -on"));
    }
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
    sessions: Vec<Found>,
    /// For the first name that is not running. As with xperf, the others are stopped all the same.
    missing: Option<Error>,
    merged: Option<PathBuf>,
}

impl Stopping {
    fn parse(clauses: &[Clause]) -> Result<Self> {
        let mut asked = Vec::new();
        let mut merged = None;
        for clause in clauses {
            match &*clause.name {
                "stop" if clause.arguments.is_empty() => asked.push(Found::named(None)),
                "stop" => asked.extend(clause.arguments.iter().map(|name| Found::named(Some(name)))),
                "stopall" => asked.extend(all_running()?.into_iter().map(|own| Ok(Found::Ours(own.into())))),
                "d" => merged = Some(PathBuf::from(clause.one()?)),
                other => return Err(Tool::Xperf.unsupported(format_args!("-{other} with -stop or -d"))),
            }
        }
        if clauses.iter().all(|clause| clause.name == "d") {
            asked.push(Found::named(None));
        }
        let mut missing = None;
        let found = asked
            .into_iter()
            .filter_map(|found| found.map_err(|error| _ = missing.get_or_insert(error)).ok());
        let mut sessions: Vec<_> = found.collect();
        sessions.sort_by_key(Found::key);
        sessions.dedup_by_key(|session| session.key());
        Ok(Self { sessions, missing, merged })
    }
}

/// Saves each to `file`, or with none to its own. All are stopped, even if one fails.
fn save_all(
    host: &dyn Host,
    sessions: Vec<Found>,
    file: Option<&Path>,
    replacing: Replacing,
) -> Result<Vec<PathBuf>> {
    let stop = |session: Found| (matches!(session, Found::Ours(_)), session.stop(host, file, replacing));
    let mut files = Vec::new();
    for (is_ours, saved) in Vec::from_iter(sessions.into_iter().map(stop)) {
        let Some(saved) = saved? else { continue };
        if is_ours {
            host.run(Command::Describe(&saved))?;
        }
        files.push(saved);
    }
    Ok(files)
}

fn save_merged(
    host: &dyn Host,
    sessions: Vec<Found>,
    merged: PathBuf,
    replacing: Replacing,
) -> Result<ExitCode> {
    tracewell_record::check_output(&merged, &[], replacing)?;
    let saved = if let [only] = &sessions[..]
        && only.can_be_saved_as(&merged)?
    {
        let wanted = path::absolute(&merged)?;
        // It gets another name if that one has been taken meanwhile.
        save_all(host, sessions, Some(&merged), replacing)?
            .pop()
            .filter(|file| *file != wanted)
            .unwrap_or(merged)
    } else {
        let files = save_all(host, sessions, None, replacing)?;
        if files.is_empty() {
            bail!("no session had a file to merge");
        }
        let merge = Merge { files: &files, compresses: false, replacing };
        let saved = tracewell_record::save_merged(&merged, replacing, |file| merge.write(host, file))?;
        host.run(Command::NoteFormat(&saved))?;
        saved
    };
    host.print(&format!("Merged Etl: {}\n", saved.display()))
}

/// As with xperf, only `-flush` or `-d` saves a ring in memory. Saving it again could displace what `-flush` saved.
fn discard(host: &dyn Host, rings: Vec<Found>) -> Result<()> {
    for ring in rings {
        if let Found::Ours(recording) = ring {
            let name = recording.name.clone();
            recording.cancel()?;
            host.note(&format!("Stopped {name} without saving it, as `-buffering` asks. `-flush` or `-d` saves such a session."));
        }
    }
    Ok(())
}

fn stop(host: &dyn Host, clauses: &[Clause], replacing: Replacing) -> Result<ExitCode> {
    let Stopping { sessions, missing, merged } = Stopping::parse(clauses)?;
    match merged {
        Some(merged) if missing.is_none() || !sessions.is_empty() => {
            save_merged(host, sessions, merged, replacing)?;
        }
        _ => {
            let (rings, others) = sessions.into_iter().partition(Found::is_in_memory);
            let saved = save_all(host, others, None, replacing);
            discard(host, rings)?;
            saved?;
        }
    }
    missing.map_or(Ok(ExitCode::SUCCESS), Err)
}

fn flush(host: &dyn Host, clauses: &[Clause], replacing: Replacing) -> Result<ExitCode> {
    for (flush, options) in clauses.chunk_by(|_, next| next.name != "flush").filter_map(<[_]>::split_first) {
        let session = Found::named(flush.optional()?)?;
        let file = match options {
            [] => None,
            [file] if file.name == "f" => Some(Path::new(file.one()?)),
            [.., other] => return Err(Tool::Xperf.unsupported(format_args!("-{} with -flush", other.name))),
        };
        session.flush(host, file, replacing)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// xperf marks the kernel's session, whoever started it.
fn mark(text: &str) -> Result<ExitCode> {
    let session = match recordings::find(&name_of(None)) {
        Some(kernel) => Some(kernel),
        None => Named::all()?.into_iter().next(),
    };
    let Some(session) = session else {
        bail!("no session of ours is running; `xperf -loggers` lists what is")
    };
    session.mark(text)?;
    Ok(ExitCode::SUCCESS)
}

fn capture_state(clause: &Clause) -> Result<ExitCode> {
    let [session, providers] = clause.exactly()?;
    Found::named(Some(session))?.capture_state(&session_options::providers(providers)?)?;
    Ok(ExitCode::SUCCESS)
}

fn trace_boot(host: &dyn Host, clauses: &[Clause]) -> Result<ExitCode> {
    const HOW_TO_STOP: &str = "`tracewell xperf -d FILE` saves it, and no later start is recorded.";
    let name = name_of(None);
    let etw = recordings::on_windows("boottrace")?;
    let word = clauses[0].optional()?.unwrap_or("query").to_lowercase();
    match (&*word, boot::has_begun(&name)) {
        ("off", Some(false)) => etw.cancel_boot(&name)?,
        ("off" | "query", Some(true)) => host.note(&format!("The boot recording has begun. {HOW_TO_STOP}")),
        ("off" | "query", None) => host.note("No boot recording is set up."),
        ("query", _) => host.note("Recording begins when Windows next starts."),
        _ => {
            let session = Session::parse(clauses)?;
            host.notes(&session.warnings());
            let folder = session.options.output.parent().filter(|folder| !folder.as_os_str().is_empty());
            return boot::add(host, &session.options, folder, HOW_TO_STOP);
        }
    }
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
        [first, ..] if first.name == "boottrace" => trace_boot(host, &clauses),
        [only] if only.name == "capturestate" => capture_state(only),
        [only] if ["m", "mf", "mark"].contains(&&*only.name) => mark(&only.arguments.join(" ")),
        _ => start(host, &clauses, replacing),
    }
}

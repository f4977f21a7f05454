//! Finds out what can be recorded on Windows, by recording for a moment.

use std::time::Duration;

use tracewell_base::{Input, Progress};
use tracewell_model::Row;
use tracewell_model::tables::Sample;

use super::logger::{Logger, PREFIX};
use super::plan::{self, Plan};
use super::structures::{self, Properties, at, mode};
use super::{Windows, saving};
use crate::flags::{self, Flags};
use crate::{Check, Error, Options, Problem};

const MOST_SYSTEM_LOGGERS: usize = 8;

fn problem(cause: impl Into<String>, remedy: impl Into<String>) -> Problem {
    Problem { cause: cause.into(), remedy: remedy.into() }
}

fn problem_of(error: Error) -> Problem {
    match error {
        Error::Refused { what, cause, remedy } => problem(format!("cannot {what}: {cause}"), remedy),
        other => problem(other.to_string(), "Check that the temporary folder can be written."),
    }
}

fn count_samples(windows: &dyn Windows, flag: &str) -> Result<usize, Error> {
    let folder = tempfile::tempdir()?;
    let log = folder.path().join("doctor.etl");
    let options = Options { flags: Flags::of([flag]), ..Options::new("") };
    let logger = Logger::start(windows, "doctor", &Plan::new(windows, &options)?, &log)?;
    windows.sleep(Duration::from_millis(300));
    drop(logger);
    let read = || Ok(saving::import(Input::open(&log)?, folder.path(), &Progress::default())?.seal()?);
    let trace = read().map_err(|cause| Error::Output { path: log.clone(), cause })?;
    Ok(trace.row_count(Sample::TABLE))
}

pub fn counter_names(windows: &dyn Windows) -> Vec<(u32, String)> {
    plan::counter_sources(windows).into_iter().map(|source| (source.id, source.name)).collect()
}

pub fn examine(windows: &dyn Windows) -> Vec<Check> {
    let sessions = windows.sessions(&Properties::blank());
    let processes = windows.processes();
    let is_left_over = |name: &String| {
        let pid =
            name.strip_prefix(PREFIX).and_then(|rest| rest.split_whitespace().next()?.parse::<u32>().ok());
        pid.is_some_and(|pid| pid == std::process::id() || processes.iter().all(|process| process.pid != pid))
    };
    let names = |only_system: bool| {
        let is_wanted = move |session: &&Vec<u8>| {
            !only_system || structures::word_at(session, at::MODE) & mode::SYSTEM_LOGGER != 0
        };
        sessions.iter().filter(is_wanted).map(|session| structures::session_name(session))
    };
    let (left_over, system): (Vec<_>, Vec<_>) =
        (names(false).filter(is_left_over).collect(), names(true).collect());
    let stop = "`logman stop NAME -ets` ends a session.";
    let samples = match count_samples(windows, flags::PROFILE) {
        Ok(0) => Some(problem(saving::NO_SAMPLES.message, saving::NO_SAMPLES.remedy.unwrap_or_default())),
        counted => counted.err().map(problem_of),
    };
    let counters = "Hyper-V and other hypervisors hide them, unless told to pass them on.";
    let checks = [
        ("kernel events", count_samples(windows, flags::PROC_THREAD).err().map(problem_of)),
        (flags::PROFILE, samples),
        (
            flags::PMC_PROFILE,
            (counter_names(windows).len() < 2).then(|| problem("Windows lists no counters", counters)),
        ),
        (
            "session names",
            (!left_over.is_empty()).then(|| {
                let remedy = format!("`tracewell status` shows those that have data to save. {stop}");
                problem(format!("left by recorders that are gone: {}", left_over.join(", ")), remedy)
            }),
        ),
        (
            "system loggers",
            (system.len() >= MOST_SYSTEM_LOGGERS)
                .then(|| problem(format!("all are taken, by {}", system.join(", ")), stop)),
        ),
    ];
    checks.into_iter().map(|(source, problem)| Check { source: source.into(), problem }).collect()
}

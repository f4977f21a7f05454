//! Finds out what can be recorded on Windows, by recording for a moment.

use tracewell_model::Row;
use tracewell_model::tables::Sample;

use super::probes::Trial;
use super::{Windows, logger, plan, saving};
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
    let trial =
        Trial::start(windows, "doctor", &Options { flags: Flags::of([flag]), ..Options::new("") }, |_| {})?;
    windows.sleep(std::time::Duration::from_millis(300));
    Ok(trial.finish()?.trace()?.row_count(Sample::TABLE))
}

pub fn counter_names(windows: &dyn Windows) -> Vec<(u32, String)> {
    plan::counter_sources(windows).into_iter().map(|source| (source.id, source.name)).collect()
}

pub fn examine(windows: &dyn Windows) -> Vec<Check> {
    let sessions = logger::all(windows);
    let processes = windows.processes();
    let is_gone = |pid: u32| pid == std::process::id() || processes.iter().all(|process| process.pid != pid);
    let names = sessions.iter().map(|session| &*session.name);
    let left_over: Vec<_> = names.filter(|name| logger::pid_in(name).is_some_and(is_gone)).collect();
    let system: Vec<_> = sessions
        .iter()
        .filter(|session| session.properties.is_system_logger())
        .map(|session| &*session.name)
        .collect();
    let stop = "`tracewell xperf -stop NAME` ends a session.";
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

//! The record of each place that was tried, and why it did not serve.

use std::fs::File;
use std::path::Path;

/// How the problem begins of a place that has no such file.
pub(crate) const NOT_FOUND: &str = "not found";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub place: String,
    /// Why it did not serve; `None` if it did.
    pub problem: Option<String>,
}

impl std::fmt::Display for Attempt {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}: {}", self.place, self.problem.as_deref().unwrap_or("used"))
    }
}

pub(crate) fn note<T>(log: &mut Vec<Attempt>, place: impl ToString, outcome: Result<T, String>) -> Option<T> {
    log.push(Attempt { place: place.to_string(), problem: outcome.as_ref().err().cloned() });
    outcome.ok()
}

pub(crate) fn try_file<T>(
    path: &Path,
    log: &mut Vec<Attempt>,
    read: impl FnOnce(File) -> Result<T, String>,
) -> Option<T> {
    let place = path.display().to_string();
    if log.iter().any(|attempt| attempt.place == place) {
        return None;
    }
    // Opening anything but a regular file could block for ever.
    let file = if path.is_file() {
        File::open(path).map_err(|cause| cause.to_string())
    } else {
        Err(NOT_FOUND.into())
    };
    note(log, place, file.and_then(read))
}

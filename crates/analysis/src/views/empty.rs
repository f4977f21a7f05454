//! Why a view has no rows, from the trace's own record of what was enabled.

use tracewell_model::Manifest;

/// What must be recorded for a view to have rows.
pub enum Needs {
    /// One of xperf's kernel flags.
    Flag(&'static str),
    Provider,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Emptiness {
    pub why: String,
    pub remedy: String,
}

impl Needs {
    pub fn explain(&self, manifest: &Manifest) -> Emptiness {
        let Self::Flag(flag) = *self else {
            let remedy = "On Windows, record a provider with `xperf -start NAME -on PROVIDER`.".into();
            return Emptiness { why: "No provider wrote an event.".into(), remedy };
        };
        let why = match manifest.enabled.as_ref().map(|enabled| enabled.iter().any(|name| name == flag)) {
            Some(true) => format!("{flag} was enabled, but none of its events arrived."),
            Some(false) => format!("{flag} was not enabled when this trace was recorded."),
            None => format!("This trace holds no {flag} events, and does not say what was enabled."),
        };
        let remedy = "Record with `tracewell record -- CMD`, or on Windows with \
                      `xperf -on PROC_THREAD+LOADER+PROFILE -stackwalk Profile`.";
        Emptiness { why, remedy: remedy.into() }
    }
}

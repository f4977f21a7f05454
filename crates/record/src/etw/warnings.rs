//! What a recording on Windows goes without, and says so.

use tracewell_model::{DiagnosticKind, Severity, TraceWriter};

const fn warning(name: &'static str, message: &'static str, remedy: Option<&'static str>) -> DiagnosticKind {
    DiagnosticKind { name, severity: Severity::Warning, message, remedy }
}

pub const NO_STACKS: DiagnosticKind = warning(
    "unavailable_stacks",
    "Windows walks no stacks for the events of some flags.",
    Some("For network calls, use --provider 'etw:Microsoft-Windows-TCPIP;stacks'."),
);
pub const NO_SOURCE: DiagnosticKind =
    warning("unavailable_flag", "A flag has no source on this Windows, and was not recorded.", None);
pub const NO_PROVIDER: DiagnosticKind = warning(
    "unavailable_provider",
    "Some providers of the profile could not be turned on, and the rest was recorded.",
    Some("`tracewell providers` lists those that are installed."),
);
pub const NO_ARGUMENTS: DiagnosticKind = warning(
    "unavailable_arguments",
    "A provider's arguments could not be left in the registry, so only running processes got them.",
    Some("Record from an elevated prompt."),
);
pub const NO_HEAP: DiagnosticKind = warning(
    "unavailable_heap",
    "No heap was traced.",
    Some(
        "Record a command or --pid, or run `tracewell wpr -heaptracingconfig NAME.exe enable` before it starts.",
    ),
);
pub const NO_SETTING: DiagnosticKind =
    warning("unavailable_setting", "Windows refused a setting, and the rest was recorded.", None);
pub const NO_RUNDOWN: DiagnosticKind = warning(
    "no_rundown",
    "What was running at the end could not be listed, so older processes, images and methods may lack names.",
    Some("`tracewell xperf -loggers` lists the sessions, of which Windows allows only so many."),
);
pub const STOPPED_BY_OTHERS: DiagnosticKind = warning(
    "session_stopped",
    "Windows or another program stopped the ETW session, which ended the recording.",
    None,
);

/// Each with its detail.
#[derive(Clone, Default)]
pub struct Warnings(Vec<(&'static DiagnosticKind, String)>);

impl Warnings {
    pub fn add(&mut self, kind: &'static DiagnosticKind, detail: impl ToString) {
        match self.0.iter_mut().find(|(known, _)| known.name == kind.name) {
            Some((_, details)) => *details += &format!(", {}", detail.to_string()),
            None => self.0.push((kind, detail.to_string())),
        }
    }

    pub fn give_to(&self, writer: &mut TraceWriter) {
        self.0.iter().for_each(|(kind, detail)| writer.diagnose_with(kind, None, || detail.clone()));
    }

    pub fn details(&self) -> Vec<String> {
        self.0
            .iter()
            .map(|(kind, detail)| format!("{} ({detail})", kind.message.trim_end_matches('.')))
            .collect()
    }
}

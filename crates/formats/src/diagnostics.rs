//! What can be wrong with another profiler's file.

use tracewell_model::{DiagnosticKind, Severity};

pub const UNREAD_LINES: DiagnosticKind = DiagnosticKind {
    name: "unread_lines",
    severity: Severity::Loss,
    message: "Lines that do not fit the file's format were left out",
    remedy: None,
};

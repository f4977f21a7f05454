//! What can be wrong with another profiler's file.

use tracewell_model::{DiagnosticKind, Severity};

pub const UNREAD_LINES: DiagnosticKind = DiagnosticKind {
    name: "unread_lines",
    severity: Severity::Loss,
    message: "Lines that do not fit the file's format were left out",
    remedy: None,
};

pub const CUT_SHORT: DiagnosticKind = DiagnosticKind {
    name: "file_cut_short",
    severity: Severity::Loss,
    message: "The file is cut short or damaged, and only the part before that was read",
    remedy: Some("Copy the file again, or let the profiler finish writing it"),
};

pub const BAD_RECORDS: DiagnosticKind = DiagnosticKind {
    name: "bad_records",
    severity: Severity::Loss,
    message: "Records that are malformed or refer to something that the file lacks were left out",
    remedy: None,
};

pub const LOST_RECORDS: DiagnosticKind = DiagnosticKind {
    name: "perf_lost_records",
    severity: Severity::Loss,
    message: "The kernel dropped records while perf was recording",
    remedy: Some("Record with a larger buffer (perf record -m) or a lower rate (-F)"),
};

pub const THROTTLED: DiagnosticKind = DiagnosticKind {
    name: "perf_throttled",
    severity: Severity::Warning,
    message: "The kernel paused sampling because it took too long, so some time has no samples",
    remedy: Some("Record at a lower rate (perf record -F)"),
};

pub const SKIPPED_RECORDS: DiagnosticKind = DiagnosticKind {
    name: "skipped_records",
    severity: Severity::Info,
    message: "Records of kinds that hold no stack or cost were skipped",
    remedy: None,
};

pub const NOT_UNWOUND: DiagnosticKind = DiagnosticKind {
    name: "perf_not_unwound",
    severity: Severity::Warning,
    message: "Copies of stacks could not be walked, so those stacks are BROKEN",
    remedy: Some("Convert the file on the machine that recorded it, while its binaries are unchanged"),
};

pub const UNMATCHED_SPANS: DiagnosticKind = DiagnosticKind {
    name: "unmatched_spans",
    severity: Severity::Warning,
    message: "Ends with no beginning were ignored, and beginnings with no end last until their thread's last event",
    remedy: None,
};

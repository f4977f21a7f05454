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

pub const UNREAD_VALUES: DiagnosticKind = DiagnosticKind {
    name: "unread_values",
    severity: Severity::Loss,
    message: "Readings that are not numbers were left out",
    remedy: None,
};

pub const UNKNOWN_TIME_ZONE: DiagnosticKind = DiagnosticKind {
    name: "unknown_time_zone",
    severity: Severity::Warning,
    message: "The counter log does not give its time zone, so it starts at zero, and not in step with other files",
    remedy: Some("Give the zone with --time-zone, as +09:00 or Asia/Tokyo"),
};

pub const UNKNOWN_ENCODING: DiagnosticKind = DiagnosticKind {
    name: "unknown_encoding",
    severity: Severity::Warning,
    message: "The counter log is not in UTF-8 and does not say what it is in, so some names are garbled",
    remedy: Some("Give the code page of the machine that wrote it with --encoding, as 1252, 1251 or 932"),
};

pub const TIMES_WITHOUT_SECONDS: DiagnosticKind = DiagnosticKind {
    name: "times_without_seconds",
    severity: Severity::Warning,
    message: "The counter log's times have no seconds, so each reading is put at the start of its minute",
    remedy: Some("If a spreadsheet saved it, give its first column a format with seconds, and save it again"),
};

pub const CLOCK_CHANGED: DiagnosticKind = DiagnosticKind {
    name: "clock_changed",
    severity: Severity::Warning,
    message: "The counter log's times jump by an hour, as when summer time begins or ends, and were corrected",
    remedy: None,
};

pub const REPEATED_ROWS: DiagnosticKind = DiagnosticKind {
    name: "repeated_rows",
    severity: Severity::Info,
    message: "Rows with the same time and readings as an earlier one count once",
    remedy: None,
};

pub const ONLY_IDLE: DiagnosticKind = DiagnosticKind {
    name: "only_idle_samples",
    severity: Severity::Warning,
    message: "Every sample is of an idle CPU, and stack views leave those out",
    remedy: Some("`tracewell report samples` lists them. Record again while the program is running"),
};

pub const NO_USER_STACK: DiagnosticKind = DiagnosticKind {
    name: "perf_no_user_stack",
    severity: Severity::Warning,
    message: "The kernel put off walking the program's part of some stacks, and the file does not hold it",
    remedy: None,
};

pub const LOST_PACKETS: DiagnosticKind = DiagnosticKind {
    name: "perfetto_lost_data",
    severity: Severity::Loss,
    message: "Perfetto dropped packets, samples or kernel events while it was recording",
    remedy: Some("Record with larger buffers, or with fewer sources"),
};

pub const EARLIER_SPANS: DiagnosticKind = DiagnosticKind {
    name: "earlier_spans",
    severity: Severity::Info,
    message: "Slices that began before the trace have only their ends, and were left out",
    remedy: None,
};

pub const UNREAD_KINDS: DiagnosticKind = DiagnosticKind {
    name: "unread_kinds",
    severity: Severity::Warning,
    message: "The trace also holds kinds of data that Tracewell does not read",
    remedy: Some("Perfetto's own viewer shows those"),
};

pub const ESTIMATED_STACKS: DiagnosticKind = DiagnosticKind {
    name: "estimated_stacks",
    severity: Severity::Warning,
    message: "The file has only totals for each caller and callee, so deeper stacks are estimates. Each function's own cost is the file's, and its inclusive cost adds the calls that the file lists",
    remedy: None,
};

pub const TANGLED_CALLS: DiagnosticKind = DiagnosticKind {
    name: "tangled_calls",
    severity: Severity::Warning,
    message: "So many functions call each other in circles that some of their inclusive costs are too low",
    remedy: None,
};

pub const EARLIER_BUILDS: DiagnosticKind = DiagnosticKind {
    name: "earlier_builds",
    severity: Severity::Info,
    message: "The log also has steps of earlier builds, which were left out",
    remedy: None,
};

pub const MOSTLY_NATIVE: DiagnosticKind = DiagnosticKind {
    name: "mostly_native",
    severity: Severity::Warning,
    message: "Most samples are in native code. Java does not say whether that ran or waited, so they are not in the CPU time",
    remedy: Some("See them with `stacks --event native`"),
};

//! Everything that can be lost or doubtful in an ETL, with its remedy.

use tracewell_model::{DiagnosticKind, Severity, TraceWriter};

use crate::container::buffer::{FLAG_BUFFER_LOST, FLAG_EVENTS_LOST};
use crate::container::index::Index;
use crate::container::logfile::LogfileHeader;
use crate::container::merge::Totals;

const MORE_BUFFERS: &str = "Record with more or larger buffers, with fewer events, or to a faster disk.";
const COPY_AGAIN: &str = "Copy the file again from where it was recorded.";
const STOP_FIRST: &str = "Stop the session before copying its file.";

pub const TRUNCATED: DiagnosticKind = DiagnosticKind {
    name: "truncated_file",
    severity: Severity::Loss,
    message: "The file is cut short; the records before the cut were read",
    remedy: Some(COPY_AGAIN),
};

pub const DAMAGED_BUFFERS: DiagnosticKind = DiagnosticKind {
    name: "damaged_buffers",
    severity: Severity::Loss,
    message: "Buffers are damaged; each was read as far as it made sense",
    remedy: Some(COPY_AGAIN),
};

const NEVER_STOPPED: DiagnosticKind = DiagnosticKind {
    name: "session_not_stopped",
    severity: Severity::Warning,
    message: "The session was still running, so its last events and its closing rundown are missing",
    remedy: Some(STOP_FIRST),
};

const LOST_EVENTS: DiagnosticKind = DiagnosticKind {
    name: "lost_events",
    severity: Severity::Loss,
    message: "Windows dropped events while recording",
    remedy: Some(MORE_BUFFERS),
};

const LOST_BUFFERS: DiagnosticKind = DiagnosticKind {
    name: "lost_buffers",
    severity: Severity::Loss,
    message: "Windows dropped whole buffers of events while recording",
    remedy: Some(MORE_BUFFERS),
};

pub const UNCOUNTED_LOSS: DiagnosticKind = DiagnosticKind {
    name: "uncounted_loss",
    severity: Severity::Loss,
    message: "Buffers are marked as following a loss of events, whose size the file does not give",
    remedy: Some(MORE_BUFFERS),
};

const WRAPPED: DiagnosticKind = DiagnosticKind {
    name: "circular_file_wrapped",
    severity: Severity::Warning,
    message: "The circular file wrapped, and its oldest events were overwritten",
    remedy: Some("Use --from to leave out the incomplete part, or record with a larger maximum file size."),
};

const UNKNOWN_CLOCK: DiagnosticKind = DiagnosticKind {
    name: "unknown_clock_rate",
    severity: Severity::Warning,
    message: "The header gives no clock rate; times assume 10 MHz",
    remedy: None,
};

pub const SHORT_PAYLOADS: DiagnosticKind = DiagnosticKind {
    name: "short_payloads",
    severity: Severity::Warning,
    message: "Records are too short for their kind, and were kept only as raw events",
    remedy: None,
};

pub const ASSUMED_INTERVAL: DiagnosticKind = DiagnosticKind {
    name: "assumed_sample_interval",
    severity: Severity::Warning,
    message: "The trace does not give its sampling interval; CPU times assume Windows' default of 1 ms",
    remedy: None,
};

pub const UNDEFINED_STACK_KEYS: DiagnosticKind = DiagnosticKind {
    name: "undefined_stack_keys",
    severity: Severity::Warning,
    message: "Cached stacks are used but never defined, so some stacks lack their kernel or user half",
    remedy: Some("Stop the session before copying its file, and keep stack records when filtering a trace."),
};

pub const ORPHAN_STACKS: DiagnosticKind = DiagnosticKind {
    name: "stacks_without_event",
    severity: Severity::Info,
    message: "Stacks belong to events that are not in the trace",
    remedy: Some("If the events were recorded by another session, open its file together with this one."),
};

pub const NO_MANIFEST: DiagnosticKind = DiagnosticKind {
    name: "no_manifest",
    severity: Severity::Info,
    message: "Events have no schema in the trace, and are kept as bytes",
    remedy: Some(
        "Give their manifest with --manifest, or merge the trace with xperf -merge on the machine that recorded it.",
    ),
};

pub const NO_TMF: DiagnosticKind = DiagnosticKind {
    name: "no_tmf",
    severity: Severity::Info,
    message: "WPP messages have no format, and are kept as bytes",
    remedy: Some("Give their TMF files, or the private PDB of the program that wrote them, with --tmf."),
};

pub const UNLIKE_SCHEMA: DiagnosticKind = DiagnosticKind {
    name: "unlike_schema",
    severity: Severity::Warning,
    message: "Events do not fit their schema, or nest structs past the limit of 16; each keeps its bytes beside \
              the fields that could be read",
    remedy: Some("Give the manifest or TMF files of the version that was recorded."),
};

pub const ENDS_WITHOUT_START: DiagnosticKind = DiagnosticKind {
    name: "ends_without_start",
    severity: Severity::Info,
    message: "File operations or system calls end whose start is not in the trace",
    remedy: Some(
        "System calls can be paired only in a trace that has CSWITCH, and file operations need FILE_IO_INIT.",
    ),
};

pub const UNFINISHED_REQUESTS: DiagnosticKind = DiagnosticKind {
    name: "unfinished_disk_requests",
    severity: Severity::Info,
    message: "Disk requests were issued and not seen to complete",
    remedy: None,
};

pub const UNSUPPORTED_REGIONS: DiagnosticKind = DiagnosticKind {
    name: "unsupported_regions",
    severity: Severity::Warning,
    message: "A regions file asks for something that is not done",
    remedy: None,
};

pub const UNREAD_COUNTERS: DiagnosticKind = DiagnosticKind {
    name: "unread_counters",
    severity: Severity::Loss,
    message: "Counter readings are damaged or of an unknown type",
    remedy: Some("Convert the log on Windows with relog -f csv."),
};

pub const MISSING_SWITCHES: DiagnosticKind = DiagnosticKind {
    name: "missing_switches",
    severity: Severity::Warning,
    message: "Context switches seem to be missing at the start or the end: threads that they leave running have no samples there, so that time counts as unknown",
    remedy: Some("Keep every context switch when filtering a trace."),
};

/// Counts a problem, unless it never happened.
pub fn count(writer: &mut TraceWriter, kind: &DiagnosticKind, count: u64) {
    if count > 0 {
        writer.diagnose(kind, count, None);
    }
}

pub fn of_container(writer: &mut TraceWriter, index: &Index, totals: &Totals) {
    let sum = |of: fn(&LogfileHeader) -> u64| index.files.iter().map(|file| of(&file.header)).sum();
    let lost_events = sum(|header| header.events_lost.into());
    let lost_buffers = sum(|header| header.buffers_lost.into());
    writer.manifest.lost_events += lost_events;
    for length in &index.cut_files {
        writer.diagnose_with(&TRUNCATED, None, || format!("it ends at offset {length}"));
    }
    let mut damage = index.damaged_buffers;
    damage.add(totals.damaged_buffers.count, totals.damaged_buffers.first_offset);
    if damage.count > 0 {
        writer.diagnose_with(&DAMAGED_BUFFERS, None, || format!("first at offset {}", damage.first_offset));
        count(writer, &DAMAGED_BUFFERS, damage.count - 1);
    }
    count(writer, &LOST_EVENTS, lost_events);
    count(writer, &LOST_BUFFERS, lost_buffers);
    count(writer, &NEVER_STOPPED, sum(|header| (header.end_filetime == 0).into()));
    count(writer, &UNKNOWN_CLOCK, sum(|header| header.ticks_per_second.is_none().into()));
    count(writer, &UNCOUNTED_LOSS, uncounted_losses(index));
    if let Some(time_ns) = index.complete_from_ns {
        wrapped(writer, time_ns);
    }
}

/// The buffers that are marked as following a loss, if no header counts any.
pub fn uncounted_losses(index: &Index) -> u64 {
    let is_counted =
        index.files.iter().any(|file| file.header.events_lost > 0 || file.header.buffers_lost > 0);
    let flags = index.buffers.iter().map(|buffer| buffer.header.flags);
    flags.filter(|flags| !is_counted && flags & (FLAG_EVENTS_LOST | FLAG_BUFFER_LOST) != 0).count() as u64
}

pub fn wrapped(writer: &mut TraceWriter, complete_from_ns: i64) {
    let detail = || format!("it holds every CPU from {:.3} s", complete_from_ns as f64 / 1e9);
    writer.diagnose_with(&WRAPPED, Some(complete_from_ns), detail);
}

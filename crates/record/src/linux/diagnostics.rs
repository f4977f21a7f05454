//! What a Linux recording can lack, and what to do about it.

use tracewell_model::Severity::{Info, Loss, Warning};
use tracewell_model::tables::Diagnostic;
use tracewell_model::{DiagnosticKind, TraceWriter};

use super::remedy;
use crate::Problem;

pub const LOST_SAMPLES: DiagnosticKind = DiagnosticKind {
    name: "lost_samples",
    severity: Loss,
    message: "The kernel dropped samples because the recorder fell behind.",
    remedy: Some("Lower --hz, or record with sudo, which gives larger buffers and a higher priority."),
};

pub const LOST_TASK_RECORDS: DiagnosticKind = DiagnosticKind {
    name: "lost_task_records",
    severity: Loss,
    message: "The kernel dropped records of processes, threads or loaded code, so some may be missing or unnamed.",
    remedy: Some("Record with sudo, which gives larger buffers and a higher priority."),
};

pub const THROTTLED: DiagnosticKind = DiagnosticKind {
    name: "sampling_throttled",
    severity: Loss,
    message: "The kernel paused sampling because the rate was above its limit.",
    remedy: Some("Lower --hz, or raise kernel.perf_event_max_sample_rate."),
};

pub const UNREADABLE_RECORDS: DiagnosticKind = DiagnosticKind {
    name: "unreadable_records",
    severity: Loss,
    message: "The kernel sent records that could not be decoded.",
    remedy: None,
};

pub const RUNTIME_NOT_READ: DiagnosticKind = DiagnosticKind {
    name: "runtime_not_read",
    severity: Warning,
    message: "Stacks lack the functions of a language's own code.",
    remedy: Some("Record as root. For a version that is not read, have the runtime write a perf map."),
};

pub const STOPPED_FOR_FRAMES: DiagnosticKind = DiagnosticKind {
    name: "stopped_for_frames",
    severity: Info,
    message: "Python's frames were read by stopping its running threads for moments.",
    remedy: Some("As root they are read in each sample, with no stop."),
};

pub const USER_MODE_ONLY: DiagnosticKind = DiagnosticKind {
    name: "user_mode_only",
    severity: Warning,
    message: "Only user mode could be sampled: time in the kernel has no samples.",
    remedy: Some(remedy::ALLOW_KERNEL_SAMPLES),
};

pub const SHORT_WAITS_SAMPLED: DiagnosticKind = DiagnosticKind {
    name: "short_waits_sampled",
    severity: Info,
    message: "Some waits ended before their stack was read, and have that of another short wait of their thread.",
    remedy: Some("As root, each wait has its own."),
};

pub const WAITS_HIDDEN: DiagnosticKind = DiagnosticKind {
    name: "waits_without_stacks",
    severity: Warning,
    message: "Some waits have no stack, since their process may not be read.",
    remedy: Some("Record with sudo, or give the program as the command."),
};

pub const UNKNOWN_PATHS: DiagnosticKind = DiagnosticKind {
    name: "paths_missed",
    severity: Warning,
    message: "Some file operations have no path, since without BPF that can be read only while the file is open.",
    remedy: Some("`tracewell doctor` says how to allow BPF."),
};

pub const UNKNOWN_DESCRIPTORS: DiagnosticKind = DiagnosticKind {
    name: "descriptors_missed",
    severity: Warning,
    message: "Some reads and writes are left out, since their descriptor was closed before it could be told from a pipe's.",
    remedy: Some("`tracewell doctor` says how to allow BPF."),
};

pub const UNSAMPLED_TIME: DiagnosticKind = DiagnosticKind {
    name: "unsampled_cpu_time",
    severity: Warning,
    message: "Much CPU time has no samples, as happens when threads end before their first sampling interval",
    remedy: Some("Raise --hz. `report processes` counts all CPU time at any rate."),
};

pub const KERNEL_NAMES_HIDDEN: DiagnosticKind = DiagnosticKind {
    name: "kernel_names_hidden",
    severity: Warning,
    message: "Kernel frames have no names, because /proc/kallsyms hides its addresses.",
    remedy: Some(remedy::ALLOW_KERNEL_NAMES),
};

pub const SHORT_STACK_COPIES: DiagnosticKind = DiagnosticKind {
    name: "short_stack_copies",
    severity: Warning,
    message: "Little memory could be locked, so each sample copied less of the stack and deep stacks may be broken",
    remedy: Some(remedy::ALLOW_LOCKED_MEMORY),
};

pub const BROKEN_STACKS: DiagnosticKind = DiagnosticKind {
    name: "broken_stacks",
    severity: Info,
    message: "Some stacks could not be followed to the start of their thread, and are shown under BROKEN.",
    remedy: None,
};

pub const BINARY_GONE: DiagnosticKind = DiagnosticKind {
    name: "binary_unreadable",
    severity: Warning,
    message: "A binary was gone, changed or unreadable before it could be read, so its frames have no names",
    remedy: None,
};

pub const COMMAND_LINES_MISSED: DiagnosticKind = DiagnosticKind {
    name: "command_lines_missed",
    severity: Info,
    message: "Some programs ended before their command line could be read.",
    remedy: None,
};

pub const LOST_EVENTS: DiagnosticKind = DiagnosticKind {
    name: "lost_events",
    severity: Loss,
    message: "Events were dropped because the recorder fell behind.",
    remedy: Some("Raise --buffer, or record fewer flags or stacks. The counter `lost_events` says when."),
};

pub const SKIPPED_EVENTS: DiagnosticKind = DiagnosticKind {
    name: "skipped_events",
    severity: Info,
    message: "The kernel skipped events, of any process, that came while the same kind was being handled on that CPU.",
    remedy: None,
};

pub const UNSEEN_SWITCHES: DiagnosticKind = DiagnosticKind {
    name: "unseen_switches",
    severity: Loss,
    message: "The kernel switched recorded threads without reporting it. The time around those switches is in no slice or wait.",
    remedy: None,
};

pub const UNSEEN_WAKEUPS: DiagnosticKind = DiagnosticKind {
    name: "unseen_wakeups",
    severity: Info,
    message: "The kernel woke recorded threads without reporting it. Those waits have no time ready, and no waker unless only a timer can have ended them.",
    remedy: None,
};

pub const UNFINISHED_DISK_REQUESTS: DiagnosticKind = DiagnosticKind {
    name: "unfinished_disk_requests",
    severity: Info,
    message: "Some disk requests have no row, since they outlasted the recording or the kernel did not report their end.",
    remedy: None,
};

pub const LOST_FREES: DiagnosticKind = DiagnosticKind {
    name: "lost_frees",
    severity: Loss,
    message: "Some frees were dropped. All memory that was held then counts as given back, so leaks from before are not shown.",
    remedy: Some("Raise --buffer, or record fewer flags or stacks."),
};

pub const UNSEEN_HEAP: DiagnosticKind = DiagnosticKind {
    name: "heap_not_seen",
    severity: Warning,
    message: "Some heap blocks could not be sampled, so a leak there is not shown",
    remedy: Some(
        "`net_virtual` has the pages of every allocator. To sample a program's own malloc, attach with --pid.",
    ),
};

pub const UNPROVEN_TASKS: DiagnosticKind = DiagnosticKind {
    name: "events_of_unknown_tasks",
    severity: Loss,
    message: "Some events were left out, since their process could not be shown to descend from a recorded one.",
    remedy: None,
};

pub const FIELDS_LEFT_OUT: DiagnosticKind = DiagnosticKind {
    name: "fields_left_out",
    severity: Warning,
    message: "An event has more fields than can be recorded, and its last ones are left out",
    remedy: None,
};

pub const NEW_CPUS: DiagnosticKind = DiagnosticKind {
    name: "cpus_not_recorded",
    severity: Loss,
    message: "A CPU was added to the machine during the recording. What ran on it is missing.",
    remedy: Some("Start the recording once all CPUs have been added."),
};

pub const CPU_CAME_ONLINE: DiagnosticKind = DiagnosticKind {
    name: "cpu_came_online",
    severity: Info,
    message: "A CPU came online during the recording. It has no samples until the recorder noticed that.",
    remedy: None,
};

pub const LOST_STACKS: DiagnosticKind = DiagnosticKind {
    name: "lost_stacks",
    severity: Loss,
    message: "Some events lack their user stack, and are shown under BROKEN, because the buffer was nearly full.",
    remedy: Some("Raise --buffer, or ask for fewer --stacks."),
};

pub const NO_THREAD_STACKS: DiagnosticKind = DiagnosticKind {
    name: "blocked_threads_unknown",
    severity: Warning,
    message: "Threads that were already blocked have their state but no stack, for want of BPF",
    remedy: Some("Add `--preset waits`, or allow BPF: `tracewell doctor` says how."),
};

pub const NOT_FOLLOWED: DiagnosticKind = DiagnosticKind {
    name: "threads_not_followed",
    severity: Loss,
    message: "Some threads could not be followed, so their children and new libraries may be missing",
    remedy: Some("Record with sudo, and raise `ulimit -Hn`."),
};

pub const UNSEEN_TIME: DiagnosticKind = DiagnosticKind {
    name: "unseen_cpu_time",
    severity: Loss,
    message: "Some of the command's CPU time was used between polls, by processes that are missing or cut short",
    remedy: Some("Allow ptrace or BPF: `tracewell doctor` says how."),
};

/// A warning that holds for the whole recording.
pub fn warn(name: &str, message: String, remedy: &str, writer: &mut TraceWriter) {
    writer.names.diagnostics.push(Diagnostic {
        name: name.into(),
        severity: Warning.as_str().into(),
        count: 1,
        message,
        remedy: Some(remedy.into()),
        start_ns: None,
        end_ns: None,
    });
}

/// Notes that something that was asked for is not in the trace.
pub fn unavailable(what: &str, problem: &Problem, writer: &mut TraceWriter) {
    let name = format!("unavailable_{}", what.split(", ").next().unwrap_or(what).to_lowercase());
    warn(&name, format!("{what} could not be recorded: {}.", problem.cause), &problem.remedy, writer);
}

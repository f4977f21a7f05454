//! Keeps a recording to its command or its pids. ETW cannot filter the kernel's events, so the log holds every
//! process, and the others are left out as it is saved.
//!
//! A pid is reused, and a process goes on naming a parent that is long gone. So a pid alone never decides.

use std::path::Path;

use tracewell_base::Progress;
use tracewell_engine::CopyOptions;
use tracewell_model::tables::{EventType, Process};
use tracewell_model::{Followed, IdVec, PidHolder, ProcessId, Trace};

use super::Reading;
use crate::Scope;

/// How far the recorder's clock may be from the log's.
const CLOCK_SLACK_NS: i64 = 100_000_000;

/// What is to be followed among the processes that run as the recording begins.
pub fn followed(scope: &Scope, running: &[Reading]) -> Followed {
    let holder = |reading: &Reading| PidHolder {
        pid: reading.pid,
        is_followed: matches!(scope, Scope::Processes(pids) if pids.contains(&reading.pid)),
        created: reading.created,
        ended_unix_ns: None,
    };
    Followed { command: None, at_start: running.iter().map(holder).collect() }
}

/// Notes the ends of those that ran at the start.
pub fn note_ends(followed: &mut Followed, readings: &[Reading], now_unix_ns: i64) {
    for ended in readings.iter().filter(|reading| reading.has_ended) {
        if let Some(holder) = followed.at_start.iter_mut().find(|holder| holder.pid == ended.pid) {
            holder.ended_unix_ns.get_or_insert(now_unix_ns);
        }
    }
}

/// For each process of the trace, whether it is one that is followed or descends from one.
fn members(trace: &Trace, followed: &Followed) -> IdVec<ProcessId, bool> {
    let processes = &trace.names.processes;
    let origin_ns = trace.manifest.origin_unix_ns.unwrap_or(0);
    let at_start = |process: &Process| {
        let holder = followed.at_start.iter().find(|holder| Some(holder.pid) == process.pid)?;
        let is_same = holder.ended_unix_ns.is_none_or(|seen_ns| {
            process.end_ns.is_some_and(|end_ns| origin_ns + end_ns <= seen_ns + CLOCK_SLACK_NS)
        });
        (is_same && process.start_ns.is_none()).then_some(holder)
    };
    let holders: IdVec<ProcessId, Option<&PidHolder>> = processes.iter().map(at_start).collect();
    let is_root = |id: ProcessId| match holders[id] {
        Some(holder) => holder.is_followed,
        None => {
            followed.command.is_some() && processes[id].pid.zip(processes[id].parent_pid) == followed.command
        }
    };
    // One that is younger than its child only has the pid that the real parent had.
    let parent_of = |&child: &ProcessId| {
        let parent = processes[child].parent?;
        let is_older = match (holders[parent], holders[child]) {
            (Some(parent), Some(child)) => parent.created <= child.created,
            (None, Some(_)) => false,
            (_, None) => processes[parent].start_ns <= processes[child].start_ns,
        };
        is_older.then_some(parent)
    };
    let is_member = |id| std::iter::successors(Some(id), parent_of).take(processes.len()).any(is_root);
    processes.entries().map(|(id, _)| is_member(id)).collect()
}

/// Whether such an event can be about another process than the one in whose thread it was written. What these say of
/// the processes that stay is in the tables of processes, threads and mappings.
fn may_describe_others(kind: &EventType) -> bool {
    const FAMILIES: [&str; 4] = ["Process/", "Thread/", "Image/", "SystemConfig/"];
    const RUNDOWN_WORDS: [&str; 3] = ["DCStart", "DCStop", "Rundown"];
    match kind.provider.as_str() {
        // Merging gives its records the ids of their neighbours.
        "KernelTraceControl" => true,
        "Windows Kernel" => {
            FAMILIES.iter().any(|family| kind.name.starts_with(family))
                || RUNDOWN_WORDS.iter().any(|word| kind.name.contains(word))
        }
        _ => false,
    }
}

/// A copy with nothing of any other process. What is of the machine itself, such as its counters, stays.
pub fn narrowed(
    trace: Trace,
    followed: &Followed,
    scratch: &Path,
    progress: &Progress,
) -> tracewell_model::Result<Trace> {
    let keep = CopyOptions {
        processes: Some(members(&trace, followed)),
        keeps_machine_counters: true,
        event_types: Some(trace.names.event_types.iter().map(|kind| !may_describe_others(kind)).collect()),
        ..CopyOptions::default()
    };
    let mut trace = tracewell_engine::combine(&[trace], &keep, scratch, progress)?;
    // No file holds what it was made from.
    trace.manifest.made_from.clear();
    trace.manifest.capabilities.samples_idle_cpus = false;
    trace.manifest.capabilities.switches_every_thread = false;
    Ok(trace)
}

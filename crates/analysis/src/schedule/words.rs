//! Threads, locks and waits in words.

use tracewell_model::tables::awaited;
use tracewell_model::{NameId, ProcessId, ThreadId};

use super::tracks::{Ending, Lock, MannerId, Need, Schedule};
use crate::Analysis;

impl Lock {
    /// `the mutex m`, or `the monitor in app!save`.
    pub fn described(&self) -> String {
        let kind = match self.kind {
            "mutex" if self.name.starts_with("GIL") => return format!("the {}", self.name),
            "flock" | "fcntl" => "lock on",
            "rwlock" => "reader-writer lock",
            "condition" => "condition variable",
            "futex" => "lock",
            "once" => "one-time initialisation",
            kind => kind,
        };
        format!("the {kind} {}", self.name)
    }
}

impl Analysis {
    /// `name (pid)`.
    pub(crate) fn describe_process(&self, process: Option<ProcessId>) -> String {
        let process = process.map(|process| &self.trace.names.processes[process]);
        let name = process.and_then(|process| process.name.as_deref()).unwrap_or("an unknown process");
        let pid = process.and_then(|process| process.pid).map_or(String::new(), |pid| format!(" ({pid})"));
        format!("{name}{pid}")
    }

    /// `name (pid) thread tid`, and then the thread's own name if it has one.
    pub fn describe_thread(&self, thread: ThreadId) -> String {
        let names = &self.trace.names;
        let row = &names.threads[thread];
        let program =
            names.process_of(thread).and_then(|process| process.name.as_deref()).unwrap_or_default();
        let tid = row.tid.map(|tid| format!(" thread {tid}"));
        let name =
            row.name.as_deref().filter(|name| !program.starts_with(name)).map(|name| format!(" \"{name}\""));
        [Some(self.describe_process(row.process)), tid, name].into_iter().flatten().collect()
    }

    /// What a blocked thread was doing, as in `waiting for a timer`.
    pub(crate) fn describe_wait(&self, schedule: &Schedule, id: MannerId) -> String {
        let (manner, facts) = (schedule.manner(id), schedule.facts(id));
        let text = |name: Option<NameId>| name.map(|name| self.trace.names.text(name));
        let (object, call) = (text(facts.object), text(facts.call));
        let is_output = call.is_some_and(|call| call.starts_with("write") || call.starts_with("send"));
        let wanted = match (manner.need, text(facts.awaited)) {
            (Need::Lock(lock), _) => format!(" for {}", schedule.lock(lock).described()),
            (Need::Storage, _) => match (call, object) {
                (Some(call), Some(path)) => format!(" for {call} of {path}"),
                (Some(call), None) => format!(" for the disk, in {call},"),
                (None, _) => " for the disk".into(),
            },
            (Need::End, Some(awaited::THREAD)) => " for a thread to end".into(),
            (Need::End, _) => " for a child or a thread to end".into(),
            (Need::Reply, Some(kind)) if is_output => format!(
                " for room in a {}",
                if kind == awaited::PIPE || kind == awaited::TERMINAL { kind } else { "socket" }
            ),
            (Need::Reply, Some(awaited::REPLY)) => {
                object.map_or(" for a reply".into(), |peer| format!(" for a reply from {peer}"))
            }
            (Need::Reply, Some(kind @ (awaited::PIPE | awaited::SOCKET))) => {
                format!(" for a reply on a {kind}")
            }
            (Need::Work, Some(awaited::REQUEST)) => " for a request".into(),
            (Need::Work, Some(kind @ (awaited::PIPE | awaited::SOCKET | awaited::TERMINAL))) => {
                format!(" for input on a {kind}")
            }
            (Need::Sleep, _) => " for a timer".into(),
            (Need::Work, _) if manner.ending == Ending::Timer => " for work".into(),
            _ => match text(facts.woken_by) {
                _ if manner.ending == Ending::Timer => " until a time-out".into(),
                Some("network") => " for the network".into(),
                Some(_) => " for an interrupt".into(),
                // Windows gives a reason where Linux gives a call.
                None => text(facts.reason)
                    .filter(|reason| reason.starts_with(char::is_uppercase))
                    .map_or(String::new(), |reason| format!(" ({reason})")),
            },
        };
        format!("waiting{}", wanted.trim_end_matches(','))
    }
}

//! What one wait shows by itself: by what the kernel said of it, or failing that by the names on its stack.

use rayon::prelude::*;
use tracewell_model::tables::{Module, Wait, awaited};
use tracewell_model::{FrameId, NameId, StackId};

use super::tracks::{Ending, Facts, MannerId, Need, Schedule};
use crate::Analysis;
use crate::place::{Call, Origin};

/// Parts of the names of the system's functions, in lower case, and the kind of lock that each takes.
const LOCKS: &[(&str, &str)] = &[
    ("rwlock", "rwlock"),
    ("acquiresrwlock", "rwlock"),
    ("rwsem_down", "rwlock"),
    ("mutex_lock", "mutex"),
    ("mutex_timedlock", "mutex"),
    ("mutex_clocklock", "mutex"),
    ("lll_lock_wait", "mutex"),
    ("lock_contended", "mutex"),
    ("pthread_once", "once"),
    ("criticalsection", "mutex"),
    ("awarelock", "monitor"),
    ("monitor.enter", "monitor"),
    ("objectmonitor::enter", "monitor"),
    ("reentrantlock.lock", "lock"),
    ("sys_flock", "flock"),
    ("fcntl_setlk", "fcntl"),
];
const CONDITIONS: &[&str] = &["pthread_cond_", "condvar", "condition_variable", "sleepconditionvariable"];
const JOINS: &[&str] =
    &["do_wait", "wait4", "waitpid", "waitid", "pthread_join", "pthread_clockjoin", "vfork", "thread::join"];
const SLEEPS: &[&str] = &["nanosleep", "delayexecution", "lang.thread.sleep"];
const STORAGE: &[&str] = &["io_schedule", "jbd2_", "folio_wait", "fsync", "flushbuffersfile"];
const ARRIVALS: &[&str] = &[
    "inet_csk_accept",
    "worker_thread",
    "smpboot_thread_fn",
    "waitforworkviaworkerfactory",
    "removeiocompletion",
    "getmessage",
    "waitmessage",
];
const WAYS_TO_WAIT: &[&str] = &["wait", "sleep", "park"];
const KILLS: &[&str] = &["zap_other_threads", "pspterminateallthreads"];

const ARRIVAL_REASONS: &[&str] =
    &["WrQueue", "WrUserRequest", "WrLpcReceive", "WrFreePage", "Suspended", "WrSuspended", "idle"];
const REPLY_REASONS: &[&str] = &["WrLpcReply"];
const STORAGE_REASONS: &[&str] = &["PageIn", "WrPageIn"];
const ENDING_CALLS: &[&str] = &["wait4", "waitid", "vfork", "clone", "clone3"];
pub(crate) const FLUSHING_CALLS: &[&str] =
    &["fsync", "fdatasync", "sync", "syncfs", "msync", "sync_file_range"];
const SIGCHLD: i32 = 17;

/// How a lock is told from others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Identity {
    /// By its address or its name.
    Object,
    /// Only by where it is waited for, as when each waiter has a futex of its own.
    Site,
}

pub(super) struct Signs<'a> {
    pub need: Need,
    pub ending: Ending,
    /// The lock that it is, if that shows.
    pub lock: Option<(&'static str, Identity)>,
    /// It is no lock if the same futex is also waited on with other values.
    pub is_only_likely: bool,
    /// What it is called if it turns out to be a lock.
    pub kind: &'static str,
    /// Its stack without the kernel's part.
    pub site: Option<StackId>,
    /// The program's own code that waits, named or not.
    pub own_frame: Option<FrameId>,
    /// The innermost named function that is not just a way to wait.
    pub asker: Option<(FrameId, &'a str)>,
    /// Work arrives here, as at a listening socket.
    pub is_for_arrival: bool,
    pub is_on_stream: bool,
    pub is_on_futex: bool,
}

/// The names of the functions below the program's own, in lower case.
struct SystemCalls(Vec<String>);

impl SystemCalls {
    fn of(calls: &[Call<'_>]) -> Self {
        let below = calls.iter().take_while(|call| call.origin != Origin::Own);
        Self(
            below
                .filter_map(|call| call.name.function())
                .map(str::to_lowercase)
                // Python also waits for queues and events on its mutexes.
                .filter(|name| !name.contains("pymutex"))
                .collect(),
        )
    }

    fn has(&self, part: &str) -> bool {
        self.0.iter().any(|name| name.contains(part))
    }

    fn has_any(&self, parts: &[&str]) -> bool {
        parts.iter().any(|part| self.has(part))
    }
}

/// A wait's facts, in words.
struct Evidence<'a> {
    facts: &'a Facts,
    awaited: &'a str,
    call: &'a str,
    reason: &'a str,
    woken_by: &'a str,
    names: SystemCalls,
}

impl Evidence<'_> {
    fn lock(&self) -> Option<(&'static str, Identity)> {
        let has_object = self.facts.address.is_some() || self.facts.object.is_some();
        let identity = if has_object { Identity::Object } else { Identity::Site };
        let sure = [awaited::MUTEX, awaited::RWLOCK, awaited::FLOCK, awaited::FCNTL];
        if self.facts.is_preempted {
            None
        } else if let Some(kind) = self.facts.runtime_lock {
            Some((kind, identity))
        } else if let Some(kind) = sure.into_iter().find(|kind| *kind == self.awaited) {
            Some((kind, identity))
        } else if let Some(&(_, kind)) = LOCKS.iter().find(|(part, _)| self.names.has(part)) {
            let is_its_futex = self.call == "futex" && kind != "monitor" && !self.names.has_any(CONDITIONS);
            Some((kind, if is_its_futex { identity } else { Identity::Site }))
        } else {
            (self.awaited == awaited::LOCK_WORD && !self.names.has_any(CONDITIONS))
                .then_some(("mutex", identity))
        }
    }

    fn is_for_arrival(&self) -> bool {
        self.awaited == awaited::REQUEST
            || ARRIVAL_REASONS.contains(&self.reason)
            || self.names.has_any(ARRIVALS)
    }

    fn need(&self) -> Need {
        let is_output = ["write", "send", "connect"].iter().any(|start| self.call.starts_with(start));
        if self.facts.is_preempted {
            Need::Cpu
        } else if self.awaited == awaited::THREAD
            || ENDING_CALLS.contains(&self.call)
            || self.call == "rt_sigsuspend" && self.facts.signal == Some(SIGCHLD)
            || self.call.is_empty() && self.names.has_any(JOINS)
        {
            Need::End
        } else if self.awaited == awaited::FILE && self.reason != "sleeping"
            || self.woken_by == "disk"
            || FLUSHING_CALLS.contains(&self.call)
            || STORAGE_REASONS.contains(&self.reason)
            || self.names.has_any(STORAGE)
        {
            Need::Storage
        } else if self.awaited == awaited::REPLY
            || is_output
            || self.reason == "uninterruptible"
            || REPLY_REASONS.contains(&self.reason)
        {
            Need::Reply
        } else if self.is_for_arrival() || self.awaited == awaited::TERMINAL {
            Need::Work
        } else if self.call.ends_with("nanosleep")
            || self.reason == "DelayExecution"
            || self.names.has_any(SLEEPS)
        {
            Need::Sleep
        } else {
            Need::Open
        }
    }

    /// Some programs wake each other by signals, but none hands a lock or data over by one.
    fn ending(&self, waker_names: &SystemCalls, is_lock: bool) -> Ending {
        let awaits_one_thing =
            is_lock || ["futex", "read", "recvfrom", "recvmsg", "write"].contains(&self.call);
        let is_by_signal = self.facts.signal.is_some() || waker_names.has("send_signal");
        let is_interrupted_parent =
            ENDING_CALLS.contains(&self.call) && self.facts.signal.is_some_and(|signal| signal != SIGCHLD);
        if self.facts.signal == Some(Wait::FATAL_SIGNAL) || waker_names.has_any(KILLS) {
            Ending::Killed
        } else if self.woken_by == "timer" {
            Ending::Timer
        } else if is_interrupted_parent
            || is_by_signal && (awaits_one_thing || self.names.has("pthread_join"))
        {
            Ending::Signal
        } else if self.facts.was_woken {
            Ending::Woken
        } else {
            Ending::Unseen
        }
    }
}

/// Python's own code waits on a semaphore directly only for a `threading.Lock`. Queues and events go through its library.
fn script_lock(
    analysis: &Analysis,
    calls: &[Call<'_>],
    names: &SystemCalls,
) -> Option<(&'static str, Identity)> {
    (names.has("sem_") && !names.has("queue")).then_some(())?;
    let is_passage = |call: &&Call<'_>| {
        let is_c_library = call
            .name
            .module()
            .is_some_and(|module| module.starts_with("libc.") || module.starts_with("libpthread"));
        call.origin == Origin::Kernel || is_c_library || analysis.frame_names().is_plumbing(call.stack)
    };
    let caller = calls.iter().find(|call| !is_passage(call))?;
    let is_python = analysis.has_role(caller.stack, Module::SCRIPT) && caller.name.module()?.ends_with(".py");
    // From 3.13 on, each waiter has a semaphore of its own.
    let identity = if names.has("parkinglot") { Identity::Site } else { Identity::Object };
    (is_python && caller.origin == Origin::Own).then_some(("lock", identity))
}

fn signs_of<'a>(analysis: &'a Analysis, facts: &Facts) -> Signs<'a> {
    let text = |name: Option<NameId>| name.map_or("", |name| analysis.trace.names.text(name));
    let calls_of = |stack: Option<StackId>| stack.map(|stack| analysis.calls(stack)).unwrap_or_default();
    let calls = calls_of(facts.stack.filter(|_| !facts.is_preempted));
    let evidence = Evidence {
        facts,
        awaited: text(facts.awaited),
        call: text(facts.call),
        reason: text(facts.reason),
        woken_by: text(facts.woken_by),
        names: SystemCalls::of(&calls),
    };
    let lock = evidence.lock().or_else(|| script_lock(analysis, &calls, &evidence.names));
    let kind = match evidence.awaited {
        _ if evidence.names.has_any(CONDITIONS) => "condition",
        _ if evidence.names.has("barrier") => "barrier",
        _ if evidence.names.has("sem_") => "semaphore",
        awaited::SEMAPHORE => "semaphore",
        awaited::FUTEX | awaited::LOCK_WORD => "futex",
        _ => "lock",
    };
    let own = calls.iter().find(|call| call.origin == Origin::Own);
    let only_waits = |name: &str| {
        let name = name.to_lowercase();
        WAYS_TO_WAIT.iter().chain(LOCKS.iter().map(|(part, _)| part)).any(|part| name.contains(part))
    };
    let asker = calls.iter().find(|call| {
        call.origin >= Origin::Library && call.name.function().is_some() && !only_waits(call.name.bare())
    });
    Signs {
        asker: asker
            .map(|call| (analysis.trace.names.stacks[call.stack].frame, call.name.without_parameters())),
        need: evidence.need(),
        ending: evidence.ending(&SystemCalls::of(&calls_of(facts.waker_stack)), lock.is_some()),
        lock,
        is_only_likely: evidence.awaited == awaited::LOCK_WORD && facts.runtime_lock.is_none(),
        kind,
        site: calls
            .iter()
            .find(|call| call.origin != Origin::Kernel)
            .or(calls.first())
            .map(|call| call.stack),
        own_frame: own.map(|call| analysis.trace.names.stacks[call.stack].frame),
        is_for_arrival: evidence.is_for_arrival(),
        is_on_stream: [awaited::PIPE, awaited::SOCKET].contains(&evidence.awaited),
        is_on_futex: [awaited::FUTEX, awaited::SEMAPHORE].contains(&evidence.awaited),
    }
}

/// In the order of the schedule's facts.
pub(super) fn of_all<'a>(analysis: &'a Analysis, schedule: &Schedule) -> Vec<Signs<'a>> {
    schedule.facts.par_iter().map(|facts| signs_of(analysis, facts)).collect()
}

impl Schedule {
    pub(super) fn signs<'a>(&self, all: &'a [Signs<'a>], manner: MannerId) -> &'a Signs<'a> {
        &all[self.manner(manner).facts as usize]
    }
}

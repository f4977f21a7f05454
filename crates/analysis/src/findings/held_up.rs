//! Most threads of a healthy system wait nearly always. This tells one that is held up from one that has nothing to do.

use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::Wait;
use tracewell_model::{Id, Row as _, StackId, ThreadId, TimeRange};
use tracewell_query::{Row, Value};

use crate::chain::is_killing;
use crate::{Analysis, Result, THREAD_ID};

const MIN_WAIT_NS: f64 = 50e6;
const MIN_SHARE: f64 = 0.2;
/// This many threads of one process that wait in the same place, and not for a lock, are a pool.
const POOL_SIZE: usize = 3;

/// Parts of the names of functions, in lower case.
const LOCKS: &[&str] = &[
    "mutex_lock",
    "lll_lock_wait",
    "rwlock_rdlock",
    "rwlock_wrlock",
    "lock_contended",
    "criticalsection",
    "acquiresrwlock",
    "awarelock",
    "monitor.enter",
    "flock",
    "fcntl_setlk",
];
/// Waiting for work to arrive.
const IDLING: &[&str] = &[
    "epoll_wait",
    "epoll_pwait",
    "do_sys_poll",
    "do_select",
    "inet_csk_accept",
    "sigtimedwait",
    "sigsuspend",
    "sys_pause",
    "worker_thread",
    "smpboot_thread_fn",
    "kthreadd",
    "rcu_gp_kthread",
    "waitforworkviaworkerfactory",
    "removeiocompletion",
    "getmessage",
    "waitmessage",
];
/// Waiting for a child or a thread to end.
const JOINING: &[&str] =
    &["do_wait", "wait4", "waitpid", "waitid", "pthread_join", "pthread_clockjoin", "vfork", "thread::join"];
const IDLE_REASONS: &[&str] =
    &["WrQueue", "WrUserRequest", "WrLpcReceive", "WrFreePage", "Suspended", "WrSuspended", "idle"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hold {
    /// For a child's end, a timer or the like: long, but asked for.
    Expected,
    ByThread,
    /// For a lock, until the trace or the process ended.
    Stuck,
}

/// A thread's waits in one place.
pub(crate) struct HeldUp {
    pub thread: ThreadId,
    waker: Option<ThreadId>,
    pub(super) hold: Hold,
    pub(super) is_for_lock: bool,
    pub(super) blocked_ns: f64,
    pub(super) place: String,
    /// Whether the place is in code that is not the system's.
    pub(super) is_users: bool,
}

/// The waits of one thread under one node of the tree of stacks.
struct Place<'a> {
    thread: ThreadId,
    node: Option<u32>,
    blocked_ns: f64,
    /// The longest group of them that ended alike.
    longest: Row<'a>,
}

impl Analysis {
    /// `None` if the thread only had nothing to do.
    fn held_up_at(&self, place: &Place<'_>, is_pool: bool) -> Option<HeldUp> {
        let &Place { thread, node, blocked_ns, longest } = place;
        let tree = &self.named_stacks().tree;
        let frames: Vec<String> =
            node.iter().flat_map(|&node| tree.path(node)).map(str::to_lowercase).collect();
        let has_any =
            |parts: &[&str]| frames.iter().any(|frame| parts.iter().any(|part| frame.contains(part)));
        let is_for_lock = has_any(LOCKS);
        let is_idle = has_any(IDLING)
            || longest.text("reason").is_some_and(|reason| IDLE_REASONS.contains(&reason.as_str()));
        let is_killed =
            longest.int("waker_stack").is_some_and(|node| is_killing(&tree.path(node as u32), is_for_lock));
        let waker = longest.id("waker_thread_id").filter(|_| !is_killed);
        let is_clipped = is_killed || longest.value("clipped") == Value::Bool(true);
        let hold = match waker {
            None if is_for_lock && is_clipped => Hold::Stuck,
            Some(_) if is_for_lock => Hold::ByThread,
            _ if is_pool || is_idle || is_clipped => return None,
            Some(_) if !has_any(JOINING) => Hold::ByThread,
            _ => Hold::Expected,
        };
        let stack = tree.node_of_stack.iter().position(|&own| Some(own) == node).map(StackId::new);
        let is_users = stack.is_some_and(|stack| {
            self.users_frame(thread, stack).is_some() || self.trace.names.modules.is_empty()
        });
        let place = stack.map_or(String::new(), |stack| format!(" in {}", self.telling_frame(thread, stack)));
        Some(HeldUp { thread, waker, hold, is_for_lock, blocked_ns, place, is_users })
    }

    /// For each thread that was not just idle, the place in which it waited longest. The worst come first.
    pub(crate) fn held_up_threads(&self, span: TimeRange) -> Result<Vec<HeldUp>> {
        let by = [THREAD_ID, "stack", "reason", "waker_thread_id", "clipped", "waker_stack"];
        let groups = self
            .rows_in(Wait::TABLE, span)
            .matching(&["preempted = false"])?
            .sum_up(&by, &["duration_ns", "ready_ns"])?;
        let mut places: FastMap<_, Place<'_>> = FastMap::default();
        for row in groups.iter() {
            let Some(thread) = row.id(THREAD_ID) else { continue };
            let node = row.int("stack").map(|node| node as u32);
            let place =
                places.entry((thread, node)).or_insert(Place { thread, node, blocked_ns: 0.0, longest: row });
            place.blocked_ns +=
                row.number("duration_ns").unwrap_or(0.0) - row.number("ready_ns").unwrap_or(0.0);
        }
        let least_ns = MIN_WAIT_NS.max(MIN_SHARE * (span.to_ns - span.from_ns) as f64);
        places.retain(|_, place| place.blocked_ns >= least_ns);

        let pool_of = |place: &Place<'_>| (self.trace.names.threads[place.thread].process, place.node);
        let mut pools: FastMap<_, usize> = FastMap::default();
        places.values().for_each(|place| *pools.entry(pool_of(place)).or_default() += 1);
        let mut held: Vec<HeldUp> = places
            .values()
            .filter_map(|place| self.held_up_at(place, pools[&pool_of(place)] >= POOL_SIZE))
            .collect();

        // The head of a chain tells more than a thread in its middle.
        let awaited: FastSet<_> =
            held.iter().filter(|wait| wait.hold == Hold::ByThread).filter_map(|wait| wait.waker).collect();
        let rank = |wait: &HeldUp| (wait.hold, !awaited.contains(&wait.thread));
        held.sort_by(|a, b| {
            rank(b).cmp(&rank(a)).then(b.blocked_ns.total_cmp(&a.blocked_ns)).then(a.thread.cmp(&b.thread))
        });
        let mut listed = FastSet::default();
        held.retain(|wait| listed.insert(wait.thread));
        Ok(held)
    }
}

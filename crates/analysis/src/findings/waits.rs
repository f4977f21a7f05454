//! Long waits and their causes. Most threads of a healthy system wait nearly always, so the work here is in
//! telling a thread that is held up from one that has nothing to do.

use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::Wait;
use tracewell_model::{Id, Row, StackId, ThreadId, TimeRange};

use super::{Finding, Link, Scope, Severity};
use crate::chain::{StepKind, is_killing};
use crate::relation::THREAD_ID;
use crate::{Analysis, Result, Value, human};

const MIN_WAIT_NS: f64 = 50e6;
const MIN_SHARE: f64 = 0.2;
const CHAINS_WALKED: usize = 4;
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
enum Hold {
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
    hold: Hold,
    is_for_lock: bool,
    blocked_ns: f64,
    place: String,
    /// Whether the place is in code that is not the system's.
    is_users: bool,
}

impl Analysis {
    /// For each thread that was not just idle, the place in which it waited longest. The worst come first.
    pub(crate) fn held_up_threads(&self, span: TimeRange) -> Result<Vec<HeldUp>> {
        let names = &self.trace.names;
        let by = [THREAD_ID, "stack", "reason", "waker_thread_id", "clipped", "waker_stack"];
        let rows =
            self.sum_up(Wait::TABLE, span, &["preempted = false"], &by, &["duration_ns", "ready_ns"])?;
        let columns = &rows.batch.columns;
        let thread_in = |column: usize, row| Some(ThreadId::new(columns[column].int(row)? as usize));
        let blocked_ns = |row| columns[6].number(row).unwrap_or(0.0) - columns[7].number(row).unwrap_or(0.0);
        let least_ns = MIN_WAIT_NS.max(MIN_SHARE * (span.to_ns - span.from_ns) as f64);

        let mut places: FastMap<_, (f64, usize)> = FastMap::default();
        for (row, thread) in (0..rows.batch.rows).filter_map(|row| Some((row, thread_in(0, row)?))) {
            places.entry((thread, columns[1].int(row))).or_insert((0.0, row)).0 += blocked_ns(row);
        }
        places.retain(|_, (total_ns, _)| *total_ns >= least_ns);
        let mut pools: FastMap<_, usize> = FastMap::default();
        places.keys().for_each(|&(thread, place)| {
            *pools.entry((names.threads[thread].process, place)).or_default() += 1
        });

        let mut held = Vec::new();
        for (&(thread, place), &(blocked_ns, row)) in &places {
            let frames = place
                .map_or(String::new(), |node| self.named_stacks().path(node as u32).join(";").to_lowercase());
            let has_any = |parts: &[&str]| parts.iter().any(|part| frames.contains(part));
            let is_idle_reason = matches!(rows.fields[2].value(self, &columns[2], row), Value::Text(reason) if IDLE_REASONS.contains(&&*reason));
            let waking = columns[5].int(row).map(|node| self.named_stacks().path(node as u32));
            let is_killed = waking.is_some_and(|frames| is_killing(&frames, has_any(LOCKS)));
            let waker = thread_in(3, row).filter(|_| !is_killed);
            let is_clipped = is_killed || columns[4].int(row) == Some(1);
            let is_pool = pools[&(names.threads[thread].process, place)] >= POOL_SIZE;
            let hold = match waker {
                None if has_any(LOCKS) && is_clipped => Hold::Stuck,
                Some(_) if has_any(LOCKS) => Hold::ByThread,
                _ if is_pool || is_idle_reason || has_any(IDLING) || is_clipped => continue,
                Some(_) if !has_any(JOINING) => Hold::ByThread,
                _ => Hold::Expected,
            };
            let stack = place.and_then(|node| {
                self.named_stacks().of_stack.iter().position(|&named| i64::from(named) == node)
            });
            let is_users = stack.is_some_and(|stack| {
                self.users_frame(thread, StackId::new(stack)).is_some() || self.trace.names.modules.is_empty()
            });
            let place = stack.map_or(String::new(), |stack| {
                format!(" in {}", self.telling_frame(thread, StackId::new(stack)))
            });
            held.push(HeldUp {
                thread,
                waker,
                hold,
                is_for_lock: has_any(LOCKS),
                blocked_ns,
                place,
                is_users,
            });
        }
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

fn shown_by_chain(finding: Finding, analysis: &Analysis, thread: ThreadId) -> Finding {
    let tid = analysis.trace.names.threads[thread].tid;
    finding.shown_by(
        &["chain", "--thread", &tid.unwrap_or(0).to_string()],
        Link { page: "chain", tid, ..Link::default() },
    )
}

pub(super) fn long_waits(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let analysis = scope.analysis;
    let mut held = analysis.held_up_threads(scope.span)?;
    held.retain(|wait| scope.has(wait.thread));
    let (stuck, others) = held.split_at(held.partition_point(|wait| wait.hold == Hold::Stuck));

    let mut findings = Vec::new();
    if let Some(first) = stuck.first() {
        let sites = stuck
            .iter()
            .take(CHAINS_WALKED)
            .map(|wait| format!("{}{}", analysis.describe_thread(wait.thread), wait.place));
        let title = format!("{} waited for a lock to the end", human::counted(stuck.len() as f64, "thread"));
        let evidence = format!(
            "For up to {}, which may be a deadlock: {}.",
            human::duration(first.blocked_ns),
            sites.collect::<Vec<_>>().join("; ")
        );
        let finding =
            Finding::problem("long_wait", 2.0 * first.blocked_ns / scope.span_ns(), title, evidence);
        findings.push(finding.shown_by(
            &["stacks", "--source", "waits", "--view", "tree"],
            Link { page: "stacks", view: Some("waits"), ..Link::default() },
        ));
    }

    // Threads along one chain all wait for the same culprit; the longest chain tells it best.
    let mut told: Vec<(ThreadId, usize, Finding)> = Vec::new();
    for wait in others.iter().take(CHAINS_WALKED) {
        let chain = analysis.chain(wait.thread, scope.span)?;
        let Some(culprit) = chain.culprit.map(|step| &chain.steps[step]) else { continue };
        // With neither a waker nor a place in the user's code, there is nothing to tell.
        if wait.hold == Hold::Expected && culprit.depth == 1 && !wait.is_users {
            continue;
        }
        let title = format!(
            "{} waited {}{}",
            analysis.describe_thread(wait.thread),
            human::duration(wait.blocked_ns),
            wait.place
        );
        let finding = Finding::problem(
            "long_wait",
            1.3 * culprit.duration_ns as f64 / scope.span_ns(),
            title,
            chain.verdict.clone(),
        );
        // A thread that waits for one that sleeps, or is idle, has as a rule just nothing to do.
        let is_busy = matches!(culprit.kind, StepKind::Running | StepKind::Ready)
            || culprit.what.contains("for the disk");
        let is_substantial = culprit.duration_ns as f64 >= wait.blocked_ns / 2.0;
        let is_problem = wait.hold == Hold::ByThread && is_substantial && (is_busy || wait.is_for_lock);
        let finding =
            Finding { severity: if is_problem { Severity::Problem } else { Severity::Note }, ..finding };
        let (rank, finding) =
            (culprit.depth + 100 * usize::from(is_problem), shown_by_chain(finding, analysis, wait.thread));
        match told.iter_mut().find(|(thread, ..)| *thread == culprit.thread) {
            Some(earlier) if earlier.1 < rank => *earlier = (culprit.thread, rank, finding),
            Some(_) => {}
            None => told.push((culprit.thread, rank, finding)),
        }
    }
    findings.extend(told.into_iter().map(|(.., finding)| finding));
    Ok(findings)
}

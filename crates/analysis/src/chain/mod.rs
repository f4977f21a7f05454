//! Who held a thread up.
//!
//! The time that a thread spent blocked is charged to whichever thread then woke it, and that thread's time is
//! divided in the same way, until what is left is CPU, I/O, a timer, or something that was not recorded.
//! The tables are read once for each level of the chain, and only the rows of its threads are kept.

mod telling;
mod times;

use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::{Sample, Slice, Wait};
use tracewell_model::{Id, NameId, Row, StackId, ThreadId, TimeRange, TimedRow};

pub use telling::{Chain, Step, StepKind};
use times::Times;

use crate::{Analysis, Error, Result, Selection};

const MAX_DEPTH: usize = 32;
/// A waker or a cause that accounts for less of the whole than this is left out.
const MIN_SHARE: f64 = 0.01;
/// A thread that is killed may wait a few more times on its way out.
const LAST_WAITS: usize = 16;

/// Whether a waker with these frames only ended the thread, and gave it nothing that it waited for. No lock is
/// handed over by a signal.
pub(crate) fn is_killing(frames: &[&str], is_for_lock: bool) -> bool {
    let has = |part| frames.iter().any(|frame| frame.contains(part));
    has("zap_other_threads") || has("PspTerminateAllThreads") || (is_for_lock && has("send_signal"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Cause {
    Running,
    Ready,
    Thread(ThreadId),
    /// Woken by an interrupt, or by nothing that was recorded.
    Blocked {
        woken_by: Option<NameId>,
        reason: Option<NameId>,
        /// The number of the function that waited, so that one long wait is not lost among many others.
        site: Option<usize>,
    },
    /// The trace or the process ended first.
    NeverWoken,
    Unknown,
}

struct Node {
    parent: usize,
    thread: ThreadId,
    cause: Cause,
    times: Times,
    stacks: FastMap<StackId, i64>,
    is_circular: bool,
}

impl Analysis {
    /// The rows of some threads that overlap a range, by thread.
    fn rows_of<R: TimedRow>(
        &self,
        threads: &FastSet<ThreadId>,
        range: TimeRange,
    ) -> Result<FastMap<ThreadId, Vec<R>>> {
        let (table, mut rows) = (R::TABLE, FastMap::<_, Vec<R>>::default());
        let columns = table.position("thread");
        for group in self.trace.groups_in(table, range) {
            crate::cancel::check()?;
            let owners = self.trace.store.read(table, group, columns.as_slice())?;
            let owner = |row| Some((row, ThreadId::new(owners.columns[0].int(row)? as usize)));
            let wanted: Vec<_> =
                (0..owners.rows).filter_map(owner).filter(|(_, thread)| threads.contains(thread)).collect();
            if !wanted.is_empty() {
                let batch = self.trace.store.read(table, group, &table.all_columns())?;
                wanted.into_iter().for_each(|(row, thread)| {
                    rows.entry(thread).or_default().push(R::decode(&batch.columns, row))
                });
            }
        }
        Ok(rows)
    }

    /// A wait that only the end of its process ended is one that never did.
    fn end_at_death(&self, waits: &mut Vec<Wait>, slices: &mut Vec<Slice>) {
        let is_fatal =
            |wait: &Wait| wait.waker_stack.is_some_and(|stack| is_killing(&self.stack_names(stack), false));
        if let Some(last) =
            (waits.len().saturating_sub(LAST_WAITS)..waits.len()).find(|&at| is_fatal(&waits[at]))
        {
            waits.truncate(last + 1);
            waits[last] = Wait { waker: None, woken_by: None, ready_ns: None, clipped: true, ..waits[last] };
            slices.retain(|slice| slice.time_ns < waits[last].time_ns);
        }
    }

    /// The thread with this tid; or with none, the one whose waits for other threads matter most.
    pub fn choose_thread(&self, tid: Option<u32>, selection: &Selection) -> Result<ThreadId> {
        let (names, span) = (&self.trace.names, self.span(selection));
        let chosen = selection.chosen_processes(names)?;
        let is_wanted = |&id: &ThreadId| {
            let thread = &names.threads[id];
            tid.is_none_or(|tid| thread.tid == Some(tid))
                && chosen.as_ref().is_none_or(|chosen| thread.process.is_some_and(|process| chosen[process]))
        };
        if let Some(thread) = self.held_up_threads(span)?.into_iter().map(|wait| wait.thread).find(is_wanted)
        {
            return Ok(thread);
        }
        let waits =
            self.sum_up(Wait::TABLE, span, &[], &[crate::relation::THREAD_ID], &["duration_ns"])?.batch;
        let mut waited =
            (0..waits.rows).filter_map(|row| Some(ThreadId::new(waits.columns[0].int(row)? as usize)));
        let found = waited
            .find(is_wanted)
            .or_else(|| tid.and_then(|_| names.threads.entries().map(|(id, _)| id).find(is_wanted)));
        found.ok_or_else(|| {
            Error::NoMatch(
                "no such thread waited in this time; `tracewell report thread_time` lists those that did"
                    .into(),
            )
        })
    }

    pub fn chain(&self, thread: ThreadId, range: TimeRange) -> Result<Chain> {
        let life = &self.trace.names.threads[thread];
        let from_ns = range.from_ns.max(life.start_ns.unwrap_or(0));
        let to_ns = range.to_ns.min(life.end_ns.unwrap_or(self.trace.manifest.duration_ns)).max(from_ns);
        let (range, least_ns) =
            (TimeRange { from_ns, to_ns }, (to_ns.saturating_sub(from_ns) as f64 * MIN_SHARE) as i64);
        let times = Times::of(from_ns, to_ns);
        let mut nodes = vec![Node {
            parent: 0,
            thread,
            cause: Cause::Thread(thread),
            times,
            stacks: FastMap::default(),
            is_circular: false,
        }];

        let (mut sites, mut site_of_stack) = (FastMap::<&str, usize>::default(), FastMap::default());
        let mut site = |thread, stack| {
            *site_of_stack.entry((thread, stack)).or_insert_with(|| {
                let next = sites.len();
                *sites.entry(self.telling_frame(thread, stack)).or_insert(next)
            })
        };
        let mut level = 0..1;
        for _ in 0..MAX_DEPTH {
            let open: Vec<usize> = level
                .filter(|&node| matches!(nodes[node].cause, Cause::Thread(_)) && !nodes[node].is_circular)
                .collect();
            if open.is_empty() {
                break;
            }
            let threads = open.iter().map(|&node| nodes[node].thread).collect();
            let (mut waits, mut slices) = (self.rows_of(&threads, range)?, self.rows_of(&threads, range)?);
            for (&thread, waits) in &mut waits {
                self.end_at_death(waits, slices.entry(thread).or_default());
            }
            let first = nodes.len();
            for node in open {
                let own = nodes[node].thread;
                let mut children = divide(
                    &nodes,
                    node,
                    waits.get(&own).map_or(&[], Vec::as_slice),
                    slices.get(&own).map_or(&[], Vec::as_slice),
                    &mut site,
                );
                children.retain(|child| child.times.total_ns() > least_ns);
                nodes.append(&mut children);
            }
            level = first..nodes.len();
        }

        let running =
            nodes.iter().filter(|node| node.cause == Cause::Running).map(|node| node.thread).collect();
        let samples: FastMap<ThreadId, Vec<Sample>> = self.rows_of(&running, range)?;
        for node in nodes.iter_mut().filter(|node| node.cause == Cause::Running) {
            let within = samples
                .get(&node.thread)
                .into_iter()
                .flatten()
                .filter(|sample| node.times.holds(sample.time_ns));
            within
                .filter_map(|sample| sample.stack)
                .for_each(|stack| *node.stacks.entry(stack).or_default() += 1);
        }
        Ok(self.tell(&nodes))
    }
}

/// Divides a node's time by what its thread was doing.
fn divide(
    nodes: &[Node],
    parent: usize,
    waits: &[Wait],
    slices: &[Slice],
    mut site: impl FnMut(ThreadId, StackId) -> usize,
) -> Vec<Node> {
    let (node, mut children) = (&nodes[parent], FastMap::<Cause, Node>::default());
    let above: Vec<ThreadId> =
        std::iter::successors(Some(parent), |&node| (node > 0).then(|| nodes[node].parent))
            .map(|node| nodes[node].thread)
            .collect();
    let mut add = |cause, times: Times, stack: Option<StackId>| {
        let (thread, is_circular) = if let Cause::Thread(waker) = cause {
            (waker, above.contains(&waker))
        } else {
            (node.thread, false)
        };
        let child = children.entry(cause).or_insert_with(|| Node {
            parent,
            thread,
            cause,
            times: Times::default(),
            stacks: FastMap::default(),
            is_circular,
        });
        stack
            .into_iter()
            .filter(|_| times.total_ns() > 0)
            .for_each(|stack| *child.stacks.entry(stack).or_default() += times.total_ns());
        child.times.append(times);
    };
    for slice in slices {
        add(
            Cause::Running,
            node.times.within(slice.time_ns, slice.time_ns.saturating_add(slice.duration_ns)),
            None,
        );
    }
    let end_of_trace = waits.last().filter(|wait| wait.clipped && wait.ready_ns.is_none());
    for wait in waits {
        let end_ns = wait.time_ns.saturating_add(wait.duration_ns);
        let woken_ns = end_ns.saturating_sub(wait.ready_ns.unwrap_or(0));
        let cause = match wait.waker.filter(|&waker| waker != node.thread) {
            Some(waker) => Cause::Thread(waker),
            None if end_of_trace == Some(wait)
                && slices.last().is_none_or(|slice| slice.time_ns < end_ns) =>
            {
                Cause::NeverWoken
            }
            None => Cause::Blocked {
                woken_by: wait.woken_by,
                reason: wait.reason,
                site: wait.stack.map(|stack| site(node.thread, stack)),
            },
        };
        add(cause, node.times.within(wait.time_ns, woken_ns), wait.stack);
        add(Cause::Ready, node.times.within(woken_ns, end_ns), wait.stack);
    }
    let known_ns: i64 = children.values().map(|child| child.times.total_ns()).sum();
    let times = Times::of(0, node.times.total_ns().saturating_sub(known_ns));
    let unknown = Node {
        parent,
        thread: node.thread,
        cause: Cause::Unknown,
        times,
        stacks: FastMap::default(),
        is_circular: false,
    };
    children.into_values().chain([unknown]).collect()
}

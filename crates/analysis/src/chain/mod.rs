//! Who held a thread up.
//!
//! The time that a thread spent blocked is charged to whichever thread then woke it, and that thread's time is
//! divided in the same way, until what is left is CPU, I/O, a timer, or something that was not recorded.
//! The tables are read once for each level of the chain, and only the rows of its threads are kept.

mod node;
mod telling;
mod times;

use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::{Sample, Slice, Wait};
use tracewell_model::{Id, Row, ThreadId, TimeRange, TimedRow};
use tracewell_query::{Role, check_cancelled};

use node::{Cause, Node, divide};
pub use telling::{Chain, Step, StepKind};
use times::Times;

use crate::{Analysis, Error, Result, Selection, THREAD_ID};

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

impl Analysis {
    /// The rows of some threads that overlap a range, by thread.
    fn rows_of<R: TimedRow>(
        &self,
        threads: &FastSet<ThreadId>,
        range: TimeRange,
    ) -> Result<FastMap<ThreadId, Vec<R>>> {
        let table = R::TABLE;
        let mut rows: FastMap<ThreadId, Vec<R>> = FastMap::default();
        let columns = table.role(Role::Thread);
        for group in self.trace.groups_in(table, range) {
            check_cancelled()?;
            let owners = self.trace.store.read(table, group, columns.as_slice())?;
            let owner = |row| Some((row, ThreadId::new(owners.columns.first()?.int(row)? as usize)));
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
        let names = &self.trace.names;
        let span = self.span(selection);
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
        let waits = self.rows_in(Wait::TABLE, span).sum_up(&[THREAD_ID], &["duration_ns"])?;
        let mut waited = waits.iter().filter_map(|row| row.id(THREAD_ID));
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
        let range = TimeRange { from_ns, to_ns };
        let least_ns = (to_ns.saturating_sub(from_ns) as f64 * MIN_SHARE) as i64;
        let mut nodes = vec![Node::new(0, thread, Cause::Thread(thread), Times::of(from_ns, to_ns))];

        let mut sites: FastMap<&str, usize> = FastMap::default();
        let mut site_of_stack = FastMap::default();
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
            let mut waits = self.rows_of(&threads, range)?;
            let mut slices = self.rows_of(&threads, range)?;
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

//! Who held a thread up.
//!
//! The time that a thread spent blocked is charged to whichever thread then woke it, and that thread's time is
//! divided in the same way, until what is left is CPU, I/O, a timer, or something that was not recorded.
//! The tables are read once for each level of the chain, and only the rows of its threads are kept.

mod times;

use std::cmp::Reverse;

use serde::Serialize;
use tracewell_model::tables::{Sample, Slice, Wait};
use tracewell_model::{FastMap, FastSet, Id, NameId, Row, StackId, ThreadId, TimeRange, TimedRow};

use times::Times;

use crate::{Analysis, Error, Result, Rows, Selection, human};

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
    },
    /// The trace or the process ended first.
    NeverWoken,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// The thread at the top, or one that its parent waited for.
    Thread,
    Running,
    Ready,
    Blocked,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub depth: usize,
    pub kind: StepKind,
    pub what: String,
    pub thread: ThreadId,
    pub duration_ns: i64,
    /// Where most of that time was spent; for a thread that was waited for, where its parent waited.
    pub stack: Option<StackId>,
}

pub struct Chain {
    /// A parent comes first, then its children, the longest first.
    pub steps: Vec<Step>,
    /// The step, other than a thread, that accounts for most of the waiting.
    pub culprit: Option<usize>,
    pub verdict: String,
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

    /// `name (pid) thread tid`.
    pub fn describe_thread(&self, thread: ThreadId) -> String {
        let (names, row) = (&self.trace.names, &self.trace.names.threads[thread]);
        let process = names.process_of(thread);
        let name = process.and_then(|process| process.name.as_deref()).unwrap_or("an unknown process");
        let pid = process.and_then(|process| process.pid).map_or(String::new(), |pid| format!(" ({pid})"));
        format!("{name}{pid}{}", row.tid.map_or(String::new(), |tid| format!(" thread {tid}")))
    }

    /// The innermost frame that tells a user most: the program's own if there is one, else any outside the kernel.
    pub(crate) fn telling_frame(&self, thread: ThreadId, stack: StackId) -> &str {
        let names = &self.trace.names;
        let module = |&frame: &_| names.frames[frame].module.map(|module| &names.modules[module]);
        let program = names.process_of(thread).and_then(|process| process.name.as_deref());
        let is_own = |frame: &_| {
            module(frame).zip(program).is_some_and(|(module, name)| module.short_name().starts_with(name))
        };
        let in_user_mode =
            || names.walk(stack).find(|frame| module(frame).is_none_or(|module| !module.is_kernel));
        let frame = names.walk(stack).find(is_own).or_else(in_user_mode).unwrap_or(names.stacks[stack].frame);
        self.frame_names().get(frame).last().map_or("?", |name| tracewell_stacks::short_name(name))
    }

    fn step(&self, node: &Node, depth: usize) -> Step {
        let names = &self.trace.names;
        // Stacks that differ only in addresses are one.
        let mut by_names: FastMap<Vec<&str>, (i64, StackId)> = FastMap::default();
        for (&stack, &weight) in &node.stacks {
            let entry = by_names.entry(self.stack_names(stack)).or_insert((0, stack));
            *entry = (entry.0 + weight, entry.1.min(stack));
        }
        let stack = by_names.into_values().max().map(|(_, stack)| stack);
        let place =
            stack.map_or(String::new(), |stack| format!(" in {}", self.telling_frame(node.thread, stack)));
        let (kind, what) = match node.cause {
            Cause::Thread(thread) if depth == 0 => (StepKind::Thread, self.describe_thread(thread)),
            Cause::Thread(thread) => {
                let circle = if node.is_circular { ", which closes a circle" } else { "" };
                (StepKind::Thread, format!("waiting for {}{circle}", self.describe_thread(thread)))
            }
            Cause::Running => (StepKind::Running, format!("running{place}")),
            Cause::Ready => (StepKind::Ready, "ready, with no CPU free".into()),
            Cause::NeverWoken => (StepKind::Blocked, format!("blocked{place} to the end")),
            Cause::Unknown => (StepKind::Unknown, "not recorded".into()),
            Cause::Blocked { woken_by, reason } => {
                let source = match woken_by.map(|name| names.text(name)) {
                    Some("timer") => " for a timer".into(),
                    Some(device @ ("disk" | "network")) => format!(" for the {device}"),
                    Some(_) => " for an interrupt".into(),
                    None => String::new(),
                };
                (
                    StepKind::Blocked,
                    format!(
                        "waiting{source}{place}{}",
                        reason.map_or(String::new(), |name| format!(" ({})", names.text(name)))
                    ),
                )
            }
        };
        Step { depth, kind, what, thread: node.thread, duration_ns: node.times.total_ns(), stack }
    }

    fn tell(&self, nodes: &[Node]) -> Chain {
        let (mut steps, mut pending) = (Vec::new(), vec![(0, 0)]);
        while let Some((node, depth)) = pending.pop() {
            steps.push(self.step(&nodes[node], depth));
            let mut children: Vec<usize> =
                (node + 1..nodes.len()).filter(|&child| nodes[child].parent == node).collect();
            children.sort_by_key(|&child| (nodes[child].times.total_ns(), Reverse(nodes[child].cause)));
            pending.extend(children.into_iter().map(|child| (child, depth + 1)));
        }
        let causes = steps.iter().enumerate().filter(|(_, step)| step.kind != StepKind::Thread);
        let culprit = causes
            .filter(|(_, step)| step.depth > 1 || step.kind != StepKind::Running)
            .min_by_key(|(_, step)| Reverse(step.duration_ns));
        let verdict = match culprit {
            None => format!("{} did not wait in this time.", steps[0].what),
            Some((_, step)) => {
                let share = format!(
                    "{} of {}",
                    human::duration(step.duration_ns as f64),
                    human::duration(steps[0].duration_ns as f64)
                );
                match step.depth {
                    1 => format!("{} was {} for {share}.", steps[0].what, step.what),
                    _ => format!(
                        "{} was held up for {share} by {}, which was {}.",
                        steps[0].what,
                        self.describe_thread(step.thread),
                        step.what
                    ),
                }
            }
        };
        Chain { culprit: culprit.map(|(position, _)| position), steps, verdict }
    }
}

/// Divides a node's time by what its thread was doing.
fn divide(nodes: &[Node], parent: usize, waits: &[Wait], slices: &[Slice]) -> Vec<Node> {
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
            None => Cause::Blocked { woken_by: wait.woken_by, reason: wait.reason },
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

impl Chain {
    pub fn rows(&self, analysis: &Analysis) -> Rows {
        let (names, steps) = (&analysis.trace.names, || self.steps.iter());
        let whole_ns = self.steps[0].duration_ns.max(1) as f64;
        let kind = |step: &Step| serde_json::to_value(step.kind).ok()?.as_str().map(str::to_owned);
        Rows::of_processes(names, steps().map(|step| names.threads[step.thread].process))
            .with("tid", "The id of the thread.", steps().map(|step| names.threads[step.thread].tid))
            .with("depth", "How many rows lie above it in the tree.", steps().map(|step| Some(step.depth)))
            .with(
                "kind",
                "`thread` for one that was waited for; else `running`, `ready`, `blocked` or `unknown`.",
                steps().map(kind),
            )
            .with("what", "The same in words.", steps().map(|step| Some(&*step.what)))
            .with(
                "duration_ns",
                "How much of the top thread's time it accounts for.",
                steps().map(|step| Some(step.duration_ns)),
            )
            .with(
                "percent",
                "That as a share.",
                steps().map(|step| Some((1e4 * step.duration_ns as f64 / whole_ns).round() / 1e2)),
            )
            .with(
                "stack",
                "Where most of it was spent; for a thread, where it was waited for.",
                steps().map(|step| step.stack),
            )
    }
}

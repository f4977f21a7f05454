//! The tree of a chain. Each node's time is exactly that of its children together.

use std::mem::{Discriminant, discriminant};

use tracewell_base::FastMap;
use tracewell_model::{StackId, ThreadId};

use crate::Analysis;
use crate::schedule::{LockId, MannerId, Need, Part, Samples, Schedule, State, Stretch};

/// A sample stands for no more running time than this many times its weight.
const MOST_STRETCHED: i64 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Cause<'a> {
    /// Another thread, which was waited for in this function.
    Thread {
        function: Option<&'a str>,
        lock: Option<LockId>,
        is_circular: bool,
    },
    Running {
        function: Option<&'a str>,
    },
    Ready,
    /// With nobody to blame.
    Blocked {
        words: String,
        function: Option<&'a str>,
        is_to_the_end: bool,
        is_idle: bool,
        is_for_outsider: bool,
    },
    NotRecorded,
    NotStarted,
    Ended,
}

pub(super) struct Node<'a> {
    pub thread: ThreadId,
    pub cause: Cause<'a>,
    pub total_ns: i64,
    /// Under a thread, where it was waited for.
    pub stacks: FastMap<StackId, i64>,
    pub children: Vec<usize>,
}

/// The running time under one node, and the samples that fell within it.
#[derive(Default)]
struct Run {
    total_ns: i64,
    sampled_ns: FastMap<StackId, i64>,
}

/// What tells a part from others, before any name is looked up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PartKey<'a> {
    parent: usize,
    thread: ThreadId,
    state: Discriminant<State<'a>>,
    manner: Option<MannerId>,
    blamed: Option<ThreadId>,
    is_to_the_end: bool,
}

struct Builder<'a> {
    analysis: &'a Analysis,
    schedule: &'a Schedule,
    nodes: Vec<Node<'a>>,
    by_cause: FastMap<(usize, ThreadId, Cause<'a>), usize>,
    runs: FastMap<(usize, ThreadId), Run>,
}

impl<'a> Builder<'a> {
    fn child(&mut self, parent: usize, thread: ThreadId, cause: Cause<'a>) -> usize {
        *self.by_cause.entry((parent, thread, cause.clone())).or_insert_with(|| {
            let position = self.nodes.len();
            self.nodes.push(Node {
                thread,
                cause,
                total_ns: 0,
                stacks: FastMap::default(),
                children: Vec::new(),
            });
            self.nodes[parent].children.push(position);
            position
        })
    }

    fn charge(&mut self, node: usize, stack: Option<StackId>, time_ns: i64) {
        let node = &mut self.nodes[node];
        node.total_ns += time_ns;
        stack.into_iter().for_each(|stack| *node.stacks.entry(stack).or_default() += time_ns);
    }

    fn node_for(&mut self, parent: usize, part: &Part<'_>) -> usize {
        let pause = if let State::Blocked(pause) = part.state { Some(pause) } else { None };
        let function =
            pause.and_then(|pause| self.analysis.place(self.schedule.facts(pause.manner).stack).name());
        let need = pause.map(|pause| self.schedule.need(pause));
        let blamed = part.blamed.filter(|&blamed| !self.schedule.tracks[blamed].is_outside);
        let cause = match part.state {
            _ if blamed.is_some() => {
                let lock = if let Some(Need::Lock(lock)) = need { Some(lock) } else { None };
                Cause::Thread { function, lock, is_circular: part.closes_circle }
            }
            State::Blocked(pause) => Cause::Blocked {
                words: self.analysis.describe_wait(self.schedule, pause.manner),
                function,
                is_to_the_end: self.schedule.never_ends(part.thread, pause),
                is_idle: need == Some(Need::Work),
                is_for_outsider: part.blamed.is_some(),
            },
            State::Ready(_) => Cause::Ready,
            State::NotStarted => Cause::NotStarted,
            State::Ended => Cause::Ended,
            State::Running | State::NotRecorded => Cause::NotRecorded,
        };
        self.child(parent, blamed.unwrap_or(part.thread), cause)
    }

    /// Running time goes to the stacks that were sampled within it, by their weights.
    fn divide(&mut self, parent: usize, thread: ThreadId, run: Run) {
        let mut stacks: Vec<(StackId, i64)> = run.sampled_ns.into_iter().collect();
        stacks.sort_unstable();
        let mut weights_ns: i64 = stacks.iter().map(|(_, ns)| ns).sum();
        let mut left_ns = run.total_ns.min(weights_ns.saturating_mul(MOST_STRETCHED));
        let unsampled_ns = run.total_ns - left_ns;
        for (stack, weight_ns) in stacks.into_iter().filter(|&(_, weight_ns)| weight_ns > 0) {
            let share_ns = (i128::from(left_ns) * i128::from(weight_ns) / i128::from(weights_ns)) as i64;
            left_ns -= share_ns;
            weights_ns -= weight_ns;
            let node = self.child(
                parent,
                thread,
                Cause::Running { function: self.analysis.place(Some(stack)).name() },
            );
            self.charge(node, Some(stack), share_ns);
        }
        if unsampled_ns > 0 {
            let node = self.child(parent, thread, Cause::Running { function: None });
            self.charge(node, None, unsampled_ns);
        }
    }
}

/// The first node is the thread itself.
pub(super) fn grow<'a>(
    analysis: &'a Analysis,
    schedule: &'a Schedule,
    samples: &Samples,
    thread: ThreadId,
    time: Stretch,
) -> Vec<Node<'a>> {
    let cause = Cause::Thread { function: None, lock: None, is_circular: false };
    let top =
        Node { thread, cause, total_ns: time.length_ns(), stacks: FastMap::default(), children: Vec::new() };
    let mut builder = Builder {
        analysis,
        schedule,
        nodes: vec![top],
        by_cause: FastMap::default(),
        runs: FastMap::default(),
    };
    let mut known: FastMap<PartKey<'_>, usize> = FastMap::default();
    schedule.descend(thread, time, 0, |parent, part| {
        let pause = match part.state {
            State::Running => {
                let run = builder.runs.entry((parent, part.thread)).or_default();
                run.total_ns += part.time.length_ns();
                for taken in samples.of(part.thread, part.time) {
                    taken.stack.inspect(|&stack| {
                        *run.sampled_ns.entry(stack).or_default() += i64::from(taken.weight_ns)
                    });
                }
                return None;
            }
            State::Ready(pause) | State::Blocked(pause) => Some(pause),
            State::NotRecorded | State::NotStarted | State::Ended => None,
        };
        let state = discriminant(&part.state);
        let manner = pause.map(|pause| pause.manner);
        let is_to_the_end = pause.is_some_and(|pause| schedule.never_ends(part.thread, pause));
        let key = PartKey { parent, thread: part.thread, state, manner, blamed: part.blamed, is_to_the_end };
        let node = *known.entry(key).or_insert_with(|| builder.node_for(parent, part));
        builder.charge(node, manner.and_then(|manner| schedule.facts(manner).stack), part.time.length_ns());
        matches!(builder.nodes[node].cause, Cause::Thread { .. }).then_some(node)
    });
    let mut runs: Vec<_> = std::mem::take(&mut builder.runs).into_iter().collect();
    runs.sort_unstable_by_key(|(key, _)| *key);
    runs.into_iter().for_each(|((parent, thread), run)| builder.divide(parent, thread, run));
    builder.nodes
}

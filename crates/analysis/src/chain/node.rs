//! One step of a chain, and how its time divides.

use tracewell_base::FastMap;
use tracewell_model::tables::{Slice, Wait};
use tracewell_model::{NameId, StackId, ThreadId};

use super::times::Times;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Cause {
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

pub(super) struct Node {
    pub parent: usize,
    pub thread: ThreadId,
    pub cause: Cause,
    pub times: Times,
    pub stacks: FastMap<StackId, i64>,
    pub is_circular: bool,
}

impl Node {
    pub fn new(parent: usize, thread: ThreadId, cause: Cause, times: Times) -> Self {
        Self { parent, thread, cause, times, stacks: FastMap::default(), is_circular: false }
    }
}

/// Divides a node's time by what its thread was doing.
pub(super) fn divide(
    nodes: &[Node],
    parent: usize,
    waits: &[Wait],
    slices: &[Slice],
    mut site: impl FnMut(ThreadId, StackId) -> usize,
) -> Vec<Node> {
    let node = &nodes[parent];
    let mut children: FastMap<Cause, Node> = FastMap::default();
    let above: Vec<ThreadId> =
        std::iter::successors(Some(parent), |&node| (node > 0).then(|| nodes[node].parent))
            .map(|node| nodes[node].thread)
            .collect();
    let mut add = |cause, times: Times, stack: Option<StackId>| {
        let child = children.entry(cause).or_insert_with(|| match cause {
            Cause::Thread(waker) => Node {
                is_circular: above.contains(&waker),
                ..Node::new(parent, waker, cause, Times::default())
            },
            _ => Node::new(parent, node.thread, cause, Times::default()),
        });
        if let Some(stack) = stack.filter(|_| times.total_ns() > 0) {
            *child.stacks.entry(stack).or_default() += times.total_ns();
        }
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
    let unknown = Node::new(parent, node.thread, Cause::Unknown, times);
    children.into_values().chain([unknown]).collect()
}

//! A chain's tree in words.

use std::cmp::Reverse;

use tracewell_base::FastMap;
use tracewell_model::{StackId, ThreadId, TimeRange};

use super::node::{Cause, Node};
use super::steps::{Chain, Step, StepKind};
use crate::schedule::Schedule;
use crate::{Analysis, human};

/// Parts under one hundredth of the whole are shown together.
const PARTS_OF_WHOLE: i64 = 100;
/// A thread's own running is the verdict only if its worst hold-up is under this part of that.
const PARTS_OF_RUNNING: i64 = 4;

fn within(function: Option<&str>) -> String {
    function.map_or(String::new(), |name| format!(" in {name}"))
}

/// The ends of a chain that tell the same, in whichever thread.
#[derive(Default)]
struct Tally {
    total_ns: i64,
    threads: Vec<ThreadId>,
    /// The longest of them, and its node.
    longest: (i64, Reverse<usize>),
}

struct Teller<'a> {
    analysis: &'a Analysis,
    schedule: &'a Schedule,
    nodes: &'a [Node<'a>],
    parents: Vec<usize>,
}

impl Teller<'_> {
    fn words(&self, position: usize) -> (StepKind, String) {
        let node = &self.nodes[position];
        match &node.cause {
            Cause::Thread { .. } if position == 0 => {
                (StepKind::Thread, self.analysis.describe_thread(node.thread))
            }
            Cause::Thread { lock, is_circular, .. } => {
                let thread = self.analysis.describe_thread(node.thread);
                let held = lock.map(|lock| format!(", which held {}", self.schedule.lock(lock).described()));
                let circle = if *is_circular { ", which closes a circle" } else { "" };
                (StepKind::Thread, format!("waiting for {thread}{}{circle}", held.unwrap_or_default()))
            }
            Cause::Running { function } => (StepKind::Running, format!("running{}", within(*function))),
            Cause::Ready => (StepKind::Ready, "ready, waiting for a CPU".into()),
            Cause::Blocked { words, function, is_to_the_end, is_for_outsider, .. } => {
                let place = within(*function);
                let place = if words.ends_with(&place) { "" } else { &place };
                let until = match (is_to_the_end, is_for_outsider) {
                    (true, _) => " to the end",
                    (false, true) => " (ended from outside the recording)",
                    (false, false) => "",
                };
                (StepKind::Blocked, format!("{words}{place}{until}"))
            }
            Cause::NotRecorded => (StepKind::Unknown, "not recorded".into()),
            Cause::NotStarted => (StepKind::Unknown, "not yet started".into()),
            Cause::Ended => (StepKind::Unknown, "ending, or gone".into()),
        }
    }

    /// Stacks that differ only in addresses are one.
    fn main_stack(&self, node: &Node<'_>) -> Option<StackId> {
        let mut by_names: FastMap<Vec<&str>, (i64, StackId)> = FastMap::default();
        for (&stack, &weight) in &node.stacks {
            let (total, first) = by_names.entry(self.analysis.stack_names(stack)).or_insert((0, stack));
            *total += weight;
            *first = stack.min(*first);
        }
        by_names.into_values().max().map(|(_, stack)| stack)
    }

    /// From the top's child down to this node.
    fn path_to(&self, node: usize) -> Vec<usize> {
        let mut path: Vec<usize> = std::iter::successors(Some(node), |&node| Some(self.parents[node]))
            .take_while(|&node| node > 0)
            .collect();
        path.reverse();
        path
    }

    /// What most of the time came down to.
    fn main_end(&self) -> Option<Tally> {
        // A thread's own running counts as one, in whichever function.
        let running = Cause::Running { function: None };
        let mut tallies: FastMap<(bool, &Cause<'_>), Tally> = FastMap::default();
        for (position, node) in
            self.nodes.iter().enumerate().skip(1).filter(|(_, node)| node.children.is_empty())
        {
            let is_own = self.parents[position] == 0;
            let cause =
                if is_own && matches!(node.cause, Cause::Running { .. }) { &running } else { &node.cause };
            let tally = tallies.entry((is_own, cause)).or_default();
            tally.total_ns += node.total_ns;
            tally.threads.push(node.thread);
            tally.longest = tally.longest.max((node.total_ns, Reverse(position)));
        }
        let rank = |((is_own, cause), tally): &((bool, &Cause<'_>), Tally)| {
            let is_no_hold_up =
                *is_own && matches!(cause, Cause::Running { .. } | Cause::Blocked { is_idle: true, .. });
            (tally.total_ns / if is_no_hold_up { PARTS_OF_RUNNING } else { 1 }, tally.longest)
        };
        tallies.into_iter().max_by_key(rank).map(|(_, tally)| tally)
    }

    fn deadlock(&self, top: &str, path: &[usize]) -> String {
        let nodes = || path.iter().map(|&node| &self.nodes[node]);
        let waiters = std::iter::once(self.nodes[0].thread).chain(nodes().map(|node| node.thread));
        let closer = nodes().next_back().map(|node| node.thread);
        let circle = waiters.zip(nodes()).skip_while(|(waiter, _)| Some(*waiter) != closer);
        let links = circle.filter_map(|(waiter, node)| {
            let Cause::Thread { function, lock, .. } = node.cause else { return None };
            let held = lock.map(|lock| format!("{}, held by ", self.schedule.lock(lock).described()));
            let [waiter, holder] = [waiter, node.thread].map(|thread| self.analysis.describe_thread(thread));
            Some(format!("{waiter} waited{} for {}{holder}", within(function), held.unwrap_or_default()))
        });
        format!("{top} by a deadlock: {}.", links.collect::<Vec<_>>().join("; "))
    }

    fn verdict(&self, mut end: Tally) -> String {
        let (_, Reverse(last)) = end.longest;
        let [(_, top), (kind, what)] = [0, last].map(|node| self.words(node));
        let [part, whole] = [end.total_ns, self.nodes[0].total_ns].map(|ns| human::duration(ns as f64));
        let path = self.path_to(last);
        let held_up = format!("{top} was held up for {part} of {whole}");
        if kind == StepKind::Thread {
            return self.deadlock(&held_up, &path);
        } else if let (Cause::Running { function }, 1) = (&self.nodes[last].cause, path.len()) {
            let most = function.map_or(String::new(), |name| format!(", most of all in {name}"));
            return format!("{top} was running for {part} of {whole}{most}.");
        } else if path.len() == 1 {
            return format!("{top} was {what} for {part} of {whole}.");
        }
        end.threads.sort_unstable();
        end.threads.dedup();
        let others = match end.threads.len() - 1 {
            0 => ", which was".into(),
            count => format!(" and {}, which were", human::counted(count as f64, "other thread")),
        };
        let lock = path.iter().rev().find_map(|&node| match self.nodes[node].cause {
            Cause::Thread { lock, .. } => Some((lock?, self.nodes[node].thread)),
            _ => None,
        });
        let over = lock.map(|(lock, holder)| {
            let other = (holder != self.nodes[last].thread)
                .then(|| format!(", held by {}", self.analysis.describe_thread(holder)));
            format!(
                " The wait was for {}{}.",
                self.schedule.lock(lock).described(),
                other.unwrap_or_default()
            )
        });
        let culprit = self.analysis.describe_thread(self.nodes[last].thread);
        format!("{held_up} by {culprit}{others} {what}.{}", over.unwrap_or_default())
    }
}

pub(super) fn tell(analysis: &Analysis, schedule: &Schedule, nodes: &[Node<'_>], time: TimeRange) -> Chain {
    let mut parents = vec![0; nodes.len()];
    for (position, node) in nodes.iter().enumerate() {
        node.children.iter().for_each(|&child| parents[child] = position);
    }
    let teller = Teller { analysis, schedule, nodes, parents };
    let end = teller.main_end();
    let path = end.as_ref().map(|end| teller.path_to(end.longest.1.0)).unwrap_or_default();
    let mut is_on_path = vec![false; nodes.len()];
    path.iter().for_each(|&node| is_on_path[node] = true);

    /// What is still to be listed.
    enum Pending {
        Node(usize),
        Other(Step),
    }
    let mut steps = Vec::new();
    let mut culprit = None;
    let mut pending = vec![(Pending::Node(0), 0)];
    while let Some((next, depth)) = pending.pop() {
        let position = match next {
            Pending::Node(position) => position,
            Pending::Other(step) => {
                steps.push(step);
                continue;
            }
        };
        let node = &nodes[position];
        let (kind, what) = teller.words(position);
        culprit = culprit.or((path.last() == Some(&position)).then_some(steps.len()));
        let step = Step {
            depth,
            kind,
            what,
            thread: node.thread,
            duration_ns: node.total_ns,
            stack: teller.main_stack(node),
        };

        let is_shown =
            |&child: &usize| is_on_path[child] || nodes[child].total_ns >= nodes[0].total_ns / PARTS_OF_WHOLE;
        let (mut shown, small): (Vec<usize>, Vec<usize>) = node.children.iter().copied().partition(is_shown);
        if let duration_ns @ 1.. = small.iter().map(|&child| nodes[child].total_ns).sum::<i64>() {
            let what = human::counted(small.len() as f64, "smaller part");
            let other =
                Step { depth: depth + 1, kind: StepKind::Other, what, duration_ns, stack: None, ..step };
            pending.push((Pending::Other(other), depth + 1));
        }
        shown.sort_by_key(|&child| (nodes[child].total_ns, Reverse(child)));
        pending.extend(shown.into_iter().map(|child| (Pending::Node(child), depth + 1)));
        steps.push(step);
    }
    let verdict = end
        .map_or_else(|| format!("{} did not live in this time.", steps[0].what), |end| teller.verdict(end));
    Chain { steps, culprit, verdict, time }
}

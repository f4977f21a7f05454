//! A chain in words and in rows.

use std::cmp::Reverse;

use tracewell_base::FastMap;
use tracewell_model::tables::Module;
use tracewell_model::{FrameId, StackId, ThreadId};
use tracewell_query::{Field, Role, Rows, Unit};
use tracewell_stacks::FrameName;

use super::node::{Cause, Node};
use crate::columns::of_processes;
use crate::{Analysis, human};

/// The `woken_by` of a wait that a disk ended.
const DISK: &str = "disk";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// The thread at the top, or one that its parent waited for.
    Thread,
    Running,
    Ready,
    Blocked,
    Unknown,
}

impl StepKind {
    fn word(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Running => "running",
            Self::Ready => "ready",
            Self::Blocked => "blocked",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    pub depth: usize,
    pub kind: StepKind,
    pub what: String,
    pub is_for_disk: bool,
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

fn is_of_the_system(module: &Module) -> bool {
    const STARTS: [&str; 5] = ["lib", "ld-", "[", "System.", "Microsoft."];
    module.is_kernel
        || STARTS.iter().any(|start| module.short_name().starts_with(start))
        || module.path.to_lowercase().contains(r"\windows\")
}

impl Analysis {
    /// `name (pid) thread tid`.
    pub fn describe_thread(&self, thread: ThreadId) -> String {
        let names = &self.trace.names;
        let row = &names.threads[thread];
        let process = names.process_of(thread);
        let name = process.and_then(|process| process.name.as_deref()).unwrap_or("an unknown process");
        let pid = process.and_then(|process| process.pid).map_or(String::new(), |pid| format!(" ({pid})"));
        format!("{name}{pid}{}", row.tid.map_or(String::new(), |tid| format!(" thread {tid}")))
    }

    fn name_of(&self, frame: FrameId) -> &FrameName {
        self.frame_names().innermost(frame)
    }

    /// The innermost named frame of the program itself, or else of other code that is not the system's.
    pub(crate) fn users_frame(&self, thread: ThreadId, stack: StackId) -> Option<&str> {
        let names = &self.trace.names;
        let named = || {
            let frames = names.walk(stack).filter(|&frame| !self.name_of(frame).is_unnamed());
            frames.filter_map(|frame| Some((frame, &names.modules[names.frames[frame].module?])))
        };
        let own = named().find(|(_, module)| self.is_program_of(thread, module));
        let (frame, _) = own.or_else(|| named().find(|(_, module)| !is_of_the_system(module)))?;
        Some(self.name_of(frame).short())
    }

    fn is_program_of(&self, thread: ThreadId, module: &Module) -> bool {
        let program = self.trace.names.process_of(thread).and_then(|process| process.name.as_deref());
        program.is_some_and(|name| module.short_name().starts_with(name))
    }

    /// The frame that tells a user most: one of theirs if there is one, else any outside the kernel.
    pub(crate) fn telling_frame(&self, thread: ThreadId, stack: StackId) -> &str {
        let names = &self.trace.names;
        let module = |&frame: &_| names.frames[frame].module.map(|module| &names.modules[module]);
        self.users_frame(thread, stack).unwrap_or_else(|| {
            let is_own = |frame: &_| module(frame).is_some_and(|module| self.is_program_of(thread, module));
            let in_user_mode =
                || names.walk(stack).find(|frame| module(frame).is_none_or(|module| !module.is_kernel));
            self.name_of(
                names.walk(stack).find(is_own).or_else(in_user_mode).unwrap_or(names.stacks[stack].frame),
            )
            .short()
        })
    }

    fn step(&self, node: &Node, depth: usize) -> Step {
        let names = &self.trace.names;
        // Stacks that differ only in addresses are one.
        let mut by_names: FastMap<Vec<&str>, (i64, StackId)> = FastMap::default();
        for (&stack, &weight) in &node.stacks {
            let (total, first) = by_names.entry(self.stack_names(stack)).or_insert((0, stack));
            *total += weight;
            *first = stack.min(*first);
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
            Cause::Blocked { woken_by, reason, .. } => {
                let source = match woken_by.map(|name| names.text(name)) {
                    Some("timer") => " for a timer".into(),
                    Some(device @ (DISK | "network")) => format!(" for the {device}"),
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
        let is_for_disk =
            matches!(node.cause, Cause::Blocked { woken_by: Some(name), .. } if names.text(name) == DISK);
        Step {
            depth,
            kind,
            what,
            is_for_disk,
            thread: node.thread,
            duration_ns: node.times.total_ns(),
            stack,
        }
    }

    pub(super) fn tell(&self, nodes: &[Node]) -> Chain {
        let mut steps = Vec::new();
        let mut pending = vec![(0, 0)];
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

impl Chain {
    pub fn rows(&self, analysis: &Analysis) -> Rows {
        let names = &analysis.trace.names;
        let steps = || self.steps.iter();
        let whole_ns = self.steps[0].duration_ns.max(1) as f64;
        let stack = Field::new(
            "stack",
            "Where most of it was spent; for a thread, where it was waited for.",
            analysis.stack_kind(),
        );
        of_processes(names, steps().map(|step| names.threads[step.thread].process))
            .with_numbers(
                "tid",
                Unit::Identifier,
                "The id of the thread.",
                steps().map(|step| names.threads[step.thread].tid),
            )
            .with_numbers(
                "depth",
                Unit::Identifier,
                "How many rows lie above it in the tree.",
                steps().map(|step| Some(step.depth)),
            )
            .in_role(Role::Depth)
            .with(
                "kind",
                "`thread` for one that was waited for; else `running`, `ready`, `blocked` or `unknown`.",
                steps().map(|step| Some(step.kind.word())),
            )
            .with("what", "The same in words.", steps().map(|step| Some(&*step.what)))
            .with_numbers(
                "duration_ns",
                Unit::Duration,
                "How much of the top thread's time it accounts for.",
                steps().map(|step| Some(step.duration_ns)),
            )
            .with_numbers(
                "percent",
                Unit::Percent,
                "That as a share.",
                steps().map(|step| Some((1e4 * step.duration_ns as f64 / whole_ns).round() / 1e2)),
            )
            .with_ids(stack, steps().map(|step| step.stack))
    }
}

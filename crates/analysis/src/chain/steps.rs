//! A chain as it is handed on, and in rows.

use tracewell_model::{StackId, ThreadId, TimeRange};
use tracewell_query::{Field, Role, Rows, Unit};

use crate::Analysis;
use crate::columns::of_processes;
use crate::share::rounded_percent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// The thread at the top, or one that its parent waited for.
    Thread,
    Running,
    Ready,
    Blocked,
    Unknown,
    /// Several parts that are each too small to show.
    Other,
}

impl StepKind {
    fn word(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Running => "running",
            Self::Ready => "ready",
            Self::Blocked => "blocked",
            Self::Unknown => "unknown",
            Self::Other => "other",
        }
    }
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
    /// A parent comes first, then its children, the longest first. Their times add up to its own.
    pub steps: Vec<Step>,
    /// The step that the verdict tells of.
    pub culprit: Option<usize>,
    pub verdict: String,
    pub time: TimeRange,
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
            .with("thread", "Its name.", steps().map(|step| names.threads[step.thread].name.as_deref()))
            .with_numbers(
                "depth",
                Unit::Identifier,
                "How many rows lie above it in the tree.",
                steps().map(|step| Some(step.depth)),
            )
            .in_role(Role::Depth)
            .with(
                "kind",
                "`thread` for one that was waited for; else `running`, `ready`, `blocked`, `unknown`, or `other` for small parts.",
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
                steps().map(|step| Some(rounded_percent(step.duration_ns as f64, whole_ns))),
            )
            .with_ids(stack, steps().map(|step| step.stack))
    }
}

//! Stacks that go on from the place where their task was made.

use tracewell_base::FastMap;
use tracewell_frames::FrameNames;
use tracewell_model::{FrameId, Names, StackId};

const DISPATCHERS: [&str; 5] = [
    "ExecutionContext.Run",
    "Tasks.Task.Execute",
    "AwaitTaskContinuation.Run",
    "Task.RunContinuations",
    "ThreadPoolWorkQueue.Dispatch",
];
const PLUMBING: [&str; 2] = ["System.Threading.", "System.Runtime.CompilerServices."];
const TRACING: [&str; 3] = ["System.Diagnostics.Tracing.", "Tasks.TplEventSource", "Tasks.TplEtwProvider"];
/// Bounds the stacks of a chain of tasks that never repeats itself.
pub(super) const MAX_FRAMES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct PathId(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Call(FrameId),
    StartOfTask,
}

/// What took a stack.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum TakenBy {
    /// Its innermost frames only write that event.
    Event,
    SampleOrWait,
}

pub(super) struct Paths<'a> {
    names: &'a Names,
    frame_names: &'a FrameNames,
    /// Each has its outermost step first.
    paths: Vec<Vec<Step>>,
    known: FastMap<(Option<PathId>, Option<StackId>, TakenBy), PathId>,
    distinct: FastMap<Vec<Step>, PathId>,
}

impl<'a> Paths<'a> {
    pub fn new(names: &'a Names, frame_names: &'a FrameNames) -> Self {
        Self {
            names,
            frame_names,
            paths: Vec::new(),
            known: FastMap::default(),
            distinct: FastMap::default(),
        }
    }

    pub fn steps(&self, path: PathId) -> &[Step] {
        &self.paths[path.0]
    }

    fn function(&self, frame: FrameId) -> Option<&'a str> {
        self.frame_names.outermost(frame).function()
    }

    fn is(&self, frame: FrameId, kinds: &[&str]) -> bool {
        self.function(frame).is_some_and(|function| kinds.iter().any(|kind| function.contains(kind)))
    }

    fn is_plumbing(&self, frame: FrameId) -> bool {
        self.function(frame).is_some_and(|function| PLUMBING.iter().any(|start| function.starts_with(start)))
    }

    /// The frames of a task's own code, without those that ran the task.
    fn own_frames<'f>(&self, frames: &'f [FrameId]) -> &'f [FrameId] {
        // A dispatcher with only plumbing below it is on its way to other work.
        let own_end =
            frames.iter().rposition(|&frame| !self.is_plumbing(frame)).map_or(frames.len(), |own| own + 1);
        let dispatcher = frames[..own_end].iter().rposition(|&frame| self.is(frame, &DISPATCHERS));
        let dispatched = &frames[dispatcher.map_or(0, |dispatcher| dispatcher + 1)..];
        &dispatched[dispatched.iter().position(|&frame| !self.is_plumbing(frame)).unwrap_or(0)..]
    }

    /// The steps that lead from `origin` to a task whose outermost frame is `first`.
    fn leading_to(&self, origin: PathId, first: Option<FrameId>) -> Vec<Step> {
        let mut path = self.steps(origin).to_vec();
        // The code after an await goes on in the method that awaited.
        let method = first.and_then(|frame| self.function(frame));
        let is_method = |step: &Step| matches!(*step, Step::Call(frame) if method.is_some() && self.function(frame) == method);
        match path.iter().rposition(is_method) {
            Some(same) => path.truncate(same),
            None => path.push(Step::StartOfTask),
        }
        path.drain(..path.len().saturating_sub(MAX_FRAMES));
        path
    }

    /// A stack within the task that was made at `origin`.
    pub fn within(&mut self, origin: Option<PathId>, stack: Option<StackId>, taken_by: TakenBy) -> PathId {
        if let Some(&known) = self.known.get(&(origin, stack, taken_by)) {
            return known;
        }
        let mut frames: Vec<FrameId> = stack.into_iter().flat_map(|stack| self.names.walk(stack)).collect();
        frames.reverse();
        if taken_by == TakenBy::Event {
            frames
                .truncate(frames.iter().position(|&frame| self.is(frame, &TRACING)).unwrap_or(frames.len()));
            while frames.pop_if(|frame| self.is_plumbing(*frame)).is_some() {}
        }
        let own = if origin.is_some() { self.own_frames(&frames) } else { &frames };
        let mut path = origin.map_or(Vec::new(), |origin| self.leading_to(origin, own.first().copied()));
        path.extend(own.iter().copied().map(Step::Call));
        let id = *self.distinct.entry(path).or_insert_with_key(|path| {
            self.paths.push(path.clone());
            PathId(self.paths.len() - 1)
        });
        self.known.insert((origin, stack, taken_by), id);
        id
    }
}

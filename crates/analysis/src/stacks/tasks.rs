//! Thread time in which a stack follows its work from thread to thread, under the activity that it serves.
//!
//! A task's stack goes on from the one that made it. Whenever no thread works for an activity, the time goes to
//! the await that holds it up. So an activity's total is its length, unless it runs on several threads at once.

use tracewell_base::FastMap;
use tracewell_model::tables::{Sample, SampleKind, Task, Wait};
use tracewell_model::{FrameId, IdVec, Names, ProcessId, StackId, ThreadId};
use tracewell_stacks::{ProfileBuilder, Slot, StackKey, TimeAxis};

use super::{StackSource, Stacks};
use crate::{Analysis, Result, Unit};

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
const MAX_FRAMES: usize = 1000;

/// A task or an activity.
type Key = (Option<ProcessId>, i64);
/// A place in [`Paths::paths`].
type PathId = usize;
/// Where an activity waits, and the kind of wait.
type Delay = (PathId, &'static str);

/// Stacks, outermost first, in which `None` is where a task starts.
struct Paths<'a> {
    names: &'a Names,
    /// Without their modules.
    functions: IdVec<FrameId, &'a str>,
    paths: Vec<Vec<Option<FrameId>>>,
    known: FastMap<(Option<PathId>, Option<StackId>, bool), PathId>,
    distinct: FastMap<Vec<Option<FrameId>>, PathId>,
}

impl Paths<'_> {
    fn is(&self, frame: FrameId, kinds: &[&str]) -> bool {
        kinds.iter().any(|kind| self.functions[frame].contains(kind))
    }

    fn is_plumbing(&self, frame: FrameId) -> bool {
        PLUMBING.iter().any(|start| self.functions[frame].starts_with(start))
    }

    /// A stack within the task that was made at `origin`. An event's stack loses the frames that wrote the event.
    fn within(&mut self, origin: Option<PathId>, stack: Option<StackId>, is_events: bool) -> PathId {
        if let Some(&known) = self.known.get(&(origin, stack, is_events)) {
            return known;
        }
        let mut frames: Vec<FrameId> = stack.into_iter().flat_map(|stack| self.names.walk(stack)).collect();
        frames.reverse();
        if is_events {
            frames
                .truncate(frames.iter().position(|&frame| self.is(frame, &TRACING)).unwrap_or(frames.len()));
            while frames.pop_if(|frame| self.is_plumbing(*frame)).is_some() {}
        }
        let mut path = Vec::new();
        if let Some(origin) = origin {
            // A dispatcher with only plumbing below it is on its way to other work.
            let last_own = frames
                .iter()
                .rposition(|&frame| !self.is_plumbing(frame))
                .map_or(frames.len(), |own| own + 1);
            let dispatcher = frames[..last_own].iter().rposition(|&frame| self.is(frame, &DISPATCHERS));
            frames.drain(..dispatcher.map_or(0, |dispatcher| dispatcher + 1));
            frames.drain(..frames.iter().position(|&frame| !self.is_plumbing(frame)).unwrap_or(0));
            path.clone_from(&self.paths[origin]);
            // The code after an await goes on in the method that awaited.
            let first = frames.first().map(|&frame| self.functions[frame]).filter(|name| *name != "?");
            match path
                .iter()
                .rposition(|frame| first.is_some() && frame.map(|frame| self.functions[frame]) == first)
            {
                Some(same) => path.truncate(same),
                None => path.push(None),
            }
            path.drain(..path.len().saturating_sub(MAX_FRAMES));
        }
        path.extend(frames.into_iter().map(Some));
        let id = *self.distinct.entry(path).or_insert_with_key(|path| {
            self.paths.push(path.clone());
            self.paths.len() - 1
        });
        self.known.insert((origin, stack, is_events), id);
        id
    }
}

/// What an activity's time is made of.
#[derive(Default)]
struct Story {
    whole: Option<Task>,
    /// The start, end and stack of each wait; and with no stack, of each stretch of work on it or on a part of it.
    stretches: Vec<(i64, i64, Option<Delay>)>,
}

impl Story {
    /// Calls `found` with each stretch of no work. Of nested awaits the innermost, which ends first, is the cause.
    fn gaps(&mut self, mut found: impl FnMut(i64, i64, Option<Delay>)) {
        let Some(whole) = self.whole else { return };
        let (mut now_ns, end_ns) = (whole.time_ns, whole.time_ns.saturating_add(whole.duration_ns));
        self.stretches.sort_by_key(|stretch| std::cmp::Reverse(stretch.0));
        let mut open = std::collections::BTreeSet::new();
        while now_ns < end_ns {
            while let Some((_, until_ns, wait)) = self.stretches.pop_if(|stretch| stretch.0 <= now_ns) {
                open.insert((wait.is_some(), until_ns, wait));
            }
            while open.first().is_some_and(|first| first.1 <= now_ns) {
                open.pop_first();
            }
            let ends = [open.first().map(|first| first.1), self.stretches.last().map(|next| next.0)];
            let next_ns = ends.into_iter().flatten().fold(end_ns, i64::min);
            if open.first().is_none_or(|first| first.0) {
                found(now_ns, next_ns, open.first().and_then(|first| first.2));
            }
            now_ns = next_ns;
        }
    }
}

/// A thread, an activity, a stack and the kind of time.
type Owner = (ThreadId, Option<i64>, Option<PathId>, Option<&'static str>);

impl Analysis {
    pub(super) fn task_stacks(&self, source: &StackSource) -> Result<Stacks> {
        let (names, frame_names) = (&self.trace.names, self.frame_names());
        let function = |(frame, _)| {
            frame_names
                .get(frame)
                .first()
                .map_or("?", |name| name.split_once('!').map_or(&**name, |parts| parts.1))
        };
        let functions = names.frames.entries().map(function).collect();
        let mut paths = Paths {
            names,
            functions,
            paths: Vec::new(),
            known: FastMap::default(),
            distinct: FastMap::default(),
        };
        let (range, chosen) = (source.selection.range(), source.selection.chosen_processes(names)?);
        let process_of = |thread: ThreadId| names.threads[thread].process;
        let is_chosen = |&thread: &ThreadId| {
            chosen.as_ref().is_none_or(|chosen| process_of(thread).is_some_and(|process| chosen[process]))
        };

        let (mut origins, mut stories) =
            (FastMap::<Key, PathId>::default(), FastMap::<Key, Story>::default());
        // With how much of each stretch no sample or wait has accounted for.
        let mut running = FastMap::<ThreadId, Vec<(Task, f64)>>::default();
        self.trace.for_each(|task: Task| {
            let Some(thread) = task.thread.filter(is_chosen) else { return };
            let (process, state) = (process_of(thread), task.state.map_or("", |state| names.text(state)));
            let (mut served, mut wait) = (task.activity_id, None);
            match state {
                "running" => running.entry(thread).or_default().push((task, task.duration_ns as f64)),
                "activity" => {
                    stories.entry((process, served.unwrap_or(0))).or_default().whole = Some(task);
                    served = task.creator_id;
                }
                _ => {
                    let origin =
                        task.creator_id.and_then(|creator| origins.get(&(process, creator)).copied());
                    let path = paths.within(origin, task.stack, true);
                    origins.extend(task.task_id.map(|id| ((process, id), path)));
                    wait = Some((path, if state == "queued" { "QUEUED_TIME" } else { "AWAIT_TIME" }));
                }
            }
            if let Some(activity) = served {
                let stretch = (task.time_ns, task.time_ns.saturating_add(task.duration_ns), wait);
                stories.entry((process, activity)).or_default().stretches.push(stretch);
            }
        })?;

        let axis = TimeAxis::new((range.from_ns, range.to_ns), (0, self.trace.manifest.duration_ns), true);
        let (mut builder, mut slots) = (ProfileBuilder::new(axis), FastMap::<Owner, Slot>::default());
        let mut add = |owner: Owner, time_ns, length_ns| {
            if let Some(cost) = axis.clip(time_ns, length_ns, 1.0) {
                let slot = *slots.entry(owner).or_insert_with(|| builder.slot());
                builder.add(slot, &cost);
            }
        };
        let mut add_own = |thread: Option<ThreadId>, time_ns: i64, length_ns, stack, leaf| {
            let Some(thread) = thread.filter(is_chosen) else { return };
            let stretches = running.get_mut(&thread).map_or(&mut [][..], Vec::as_mut_slice);
            let begun = stretches.partition_point(|(task, _)| task.time_ns <= time_ns);
            let stretch =
                stretches[..begun].last_mut().filter(|(task, _)| time_ns - task.time_ns < task.duration_ns);
            let task = stretch.map(|(task, unsampled_ns)| {
                *unsampled_ns -= length_ns;
                *task
            });
            let origin = task.and_then(|task| origins.get(&(process_of(thread), task.task_id?)).copied());
            add(
                (
                    thread,
                    task.and_then(|task| task.activity_id),
                    Some(paths.within(origin, stack, false)),
                    leaf,
                ),
                time_ns,
                length_ns,
            );
        };
        let timer = names.sample_kinds.entries().find(|(_, kind)| kind.unit == "ns");
        // Samples of thread time are of waiting threads too.
        let is_cpu = timer.is_none_or(|(_, kind)| kind.name != SampleKind::THREAD_TIME);
        self.trace.for_each(|sample: Sample| {
            if !sample.idle && timer.is_some_and(|(timer, _)| timer == sample.kind) {
                add_own(
                    sample.thread,
                    sample.time_ns,
                    sample.weight,
                    sample.stack,
                    is_cpu.then_some("CPU_TIME"),
                );
            }
        })?;
        if is_cpu {
            self.trace.for_each(|wait: Wait| {
                let ready_ns = if wait.preempted { wait.duration_ns } else { wait.ready_ns.unwrap_or(0) };
                let blocked_ns = wait.duration_ns.saturating_sub(ready_ns);
                let parts = [(0, blocked_ns, "BLOCKED_TIME"), (blocked_ns, ready_ns, "READY_TIME")];
                for (after_ns, length_ns, leaf) in parts.into_iter().filter(|part| part.1 > 0) {
                    add_own(
                        wait.thread,
                        wait.time_ns.saturating_add(after_ns),
                        length_ns as f64,
                        wait.stack,
                        Some(leaf),
                    );
                }
            })?;
        }
        for (&thread, stretches) in &running {
            for (task, unsampled_ns) in
                stretches.iter().filter(|(task, ns)| task.activity_id.is_some() && *ns > 0.0)
            {
                let origin = task.task_id.and_then(|id| origins.get(&(process_of(thread), id)).copied());
                add((thread, task.activity_id, origin, Some("UNSAMPLED_TIME")), task.time_ns, *unsampled_ns);
            }
        }
        for ((_, activity), story) in &mut stories {
            let Some(thread) = story.whole.and_then(|whole| whole.thread) else { continue };
            story.gaps(|from_ns, to_ns, wait| {
                let (path, leaf) = wait.unzip();
                add(
                    (thread, Some(*activity), path, leaf.or(Some("UNKNOWN_ASYNC"))),
                    from_ns,
                    (to_ns - from_ns) as f64,
                );
            });
        }

        let (mut owners, mut count) = (Vec::from_iter(slots), 0.0);
        owners.sort_unstable_by_key(|(owner, _)| *owner);
        for ((thread, activity, path, leaf), slot) in owners {
            let whole = |activity: Option<i64>| stories.get(&(process_of(thread), activity?))?.whole;
            let nested =
                std::iter::successors(whole(activity), |inner| whole(inner.creator_id)).take(MAX_FRAMES);
            let mut labels: Vec<_> =
                nested.filter_map(|task| Some(format!("Activity {}", names.text(task.activity?)))).collect();
            match labels.is_empty() {
                true => labels.extend([names.threads[thread].label(0.0), "(Non-Activities)".into()]),
                false => labels.push("(Activities)".into()),
            }
            labels.extend(names.process_of(thread).map(|process| process.label()));
            let mut frames: Vec<_> = labels.iter().rev().map(|label| builder.label(label)).collect();
            for frame in path.iter().flat_map(|&path| &paths.paths[path]) {
                match frame {
                    Some(frame) => {
                        frames.extend(frame_names.get(*frame).iter().map(|name| builder.frame(name)))
                    }
                    None => frames.push(builder.label("STARTING TASK")),
                }
            }
            frames.extend(leaf.map(|leaf| builder.label(leaf)));
            let stack =
                frames.into_iter().fold(StackKey::EMPTY, |caller, frame| builder.stack(caller, frame));
            builder.set_stack(slot, stack);
            count += builder.cost(slot).count;
        }
        Ok(self.finish_stacks(builder, Unit::Duration, count))
    }
}

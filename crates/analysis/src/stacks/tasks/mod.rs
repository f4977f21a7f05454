//! Thread time in which a stack follows its work from thread to thread, under the activity that it serves.
//!
//! A task's stack goes on from the one that made it. Whenever no thread works for an activity, the time goes to
//! the await that holds it up. So an activity's total is its length, unless it runs on several threads at once.

mod paths;
mod story;

use tracewell_base::FastMap;
use tracewell_frames::{Translator, thread_frame};
use tracewell_model::tables::{Sample, SampleKind, Task, Wait};
use tracewell_model::{IdVec, Names, ProcessId, StackId, ThreadId, TimeRange, Trace};
use tracewell_query::Unit;
use tracewell_stacks::{FrameName, ProfileBuilder, Slot, StackKey, TimeAxis};

use super::{StackSource, Stacks};
use crate::{Analysis, Result};
use paths::{MAX_FRAMES, PathId, Paths, Step, TakenBy};
use story::{Delay, Story, Stretch};

/// The id of a task or an activity, in its process.
type Key = (Option<ProcessId>, i64);

/// What stretches of time must share to be summed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Owner {
    thread: ThreadId,
    activity: Option<i64>,
    path: Option<PathId>,
    /// The kind of time.
    leaf: Option<&'static str>,
}

struct Totals {
    axis: TimeAxis,
    builder: ProfileBuilder,
    slots: FastMap<Owner, Slot>,
}

impl Totals {
    fn add(&mut self, owner: Owner, time_ns: i64, length_ns: f64) {
        if let Some(cost) = self.axis.clip(time_ns, length_ns, 1.0) {
            let slot = *self.slots.entry(owner).or_insert_with(|| self.builder.slot());
            self.builder.add(slot, &cost);
        }
    }
}

/// A task's turn on a thread.
struct Turn {
    task: Task,
    /// What no sample or wait has accounted for.
    unsampled_ns: f64,
}

struct Tasks<'a> {
    names: &'a Names,
    chosen: Option<IdVec<ProcessId, bool>>,
    paths: Paths<'a>,
    /// Where each task was made.
    origins: FastMap<Key, PathId>,
    stories: FastMap<Key, Story>,
    turns: FastMap<ThreadId, Vec<Turn>>,
    totals: Totals,
}

impl Tasks<'_> {
    fn process_of(&self, thread: ThreadId) -> Option<ProcessId> {
        self.names.threads[thread].process
    }

    fn is_chosen(&self, thread: ThreadId) -> bool {
        self.chosen
            .as_ref()
            .is_none_or(|chosen| self.process_of(thread).is_some_and(|process| chosen[process]))
    }

    fn origin_of(&self, thread: ThreadId, task: Option<i64>) -> Option<PathId> {
        self.origins.get(&(self.process_of(thread), task?)).copied()
    }

    fn add_task(&mut self, task: Task) {
        let Some(thread) = task.thread.filter(|&thread| self.is_chosen(thread)) else { return };
        let process = self.process_of(thread);
        let (served, delay) = match task.state.map_or("", |state| self.names.text(state)) {
            "running" => {
                self.turns
                    .entry(thread)
                    .or_default()
                    .push(Turn { task, unsampled_ns: task.duration_ns as f64 });
                (task.activity_id, None)
            }
            "activity" => {
                self.stories.entry((process, task.activity_id.unwrap_or(0))).or_default().whole = Some(task);
                (task.creator_id, None)
            }
            state => {
                let path =
                    self.paths.within(self.origin_of(thread, task.creator_id), task.stack, TakenBy::Event);
                self.origins.extend(task.task_id.map(|id| ((process, id), path)));
                let leaf = if state == "queued" { "QUEUED_TIME" } else { "AWAIT_TIME" };
                (task.activity_id, Some(Delay { path, leaf }))
            }
        };
        if let Some(activity) = served {
            let time =
                TimeRange { from_ns: task.time_ns, to_ns: task.time_ns.saturating_add(task.duration_ns) };
            self.stories.entry((process, activity)).or_default().stretches.push(Stretch { time, delay });
        }
    }

    /// Adds a sample or a part of a wait, under the task that its thread was running.
    fn add_own_time(
        &mut self,
        thread: Option<ThreadId>,
        time_ns: i64,
        length_ns: f64,
        stack: Option<StackId>,
        leaf: Option<&'static str>,
    ) {
        let Some(thread) = thread.filter(|&thread| self.is_chosen(thread)) else { return };
        let turns = self.turns.get_mut(&thread).map_or(&mut [][..], Vec::as_mut_slice);
        let begun = turns.partition_point(|turn| turn.task.time_ns <= time_ns);
        let turn = turns[..begun]
            .last_mut()
            .filter(|turn| time_ns.saturating_sub(turn.task.time_ns) < turn.task.duration_ns);
        let task = turn.map(|turn| {
            turn.unsampled_ns -= length_ns;
            turn.task
        });
        let origin = self.origin_of(thread, task.and_then(|task| task.task_id));
        let path = Some(self.paths.within(origin, stack, TakenBy::SampleOrWait));
        self.totals.add(
            Owner { thread, activity: task.and_then(|task| task.activity_id), path, leaf },
            time_ns,
            length_ns,
        );
    }

    fn add_samples_and_waits(&mut self, trace: &Trace) -> Result<()> {
        let timer = self.names.sample_kinds.entries().find(|(_, kind)| kind.is_time());
        // Samples of thread time are of waiting threads too.
        let is_cpu = timer.is_none_or(|(_, kind)| kind.name != SampleKind::THREAD_TIME);
        trace.for_each(|sample: Sample| {
            if !sample.idle && timer.is_some_and(|(timer, _)| timer == sample.kind) {
                self.add_own_time(
                    sample.thread,
                    sample.time_ns,
                    sample.weight,
                    sample.stack,
                    is_cpu.then_some("CPU_TIME"),
                );
            }
        })?;
        if !is_cpu {
            return Ok(());
        }
        Ok(trace.for_each(|wait: Wait| {
            let ready_ns = if wait.preempted { wait.duration_ns } else { wait.ready_ns.unwrap_or(0) };
            let blocked_ns = wait.duration_ns.saturating_sub(ready_ns);
            if blocked_ns > 0 {
                self.add_own_time(
                    wait.thread,
                    wait.time_ns,
                    blocked_ns as f64,
                    wait.stack,
                    Some("BLOCKED_TIME"),
                );
            }
            if ready_ns > 0 {
                let woken_ns = wait.time_ns.saturating_add(blocked_ns);
                self.add_own_time(wait.thread, woken_ns, ready_ns as f64, wait.stack, Some("READY_TIME"));
            }
        })?)
    }

    /// Adds the time of activities that no sample or wait has accounted for.
    fn add_the_rest(&mut self) {
        for (thread, turns) in std::mem::take(&mut self.turns) {
            for Turn { task, unsampled_ns } in turns {
                if task.activity_id.is_some() && unsampled_ns > 0.0 {
                    let path = self.origin_of(thread, task.task_id);
                    let owner =
                        Owner { thread, activity: task.activity_id, path, leaf: Some("UNSAMPLED_TIME") };
                    self.totals.add(owner, task.time_ns, unsampled_ns);
                }
            }
        }
        for (&(_, activity), story) in &mut self.stories {
            let Some(thread) = story.whole.and_then(|whole| whole.thread) else { continue };
            story.gaps(|Stretch { time, delay }| {
                let path = delay.map(|delay| delay.path);
                let leaf = Some(delay.map_or("UNKNOWN_ASYNC", |delay| delay.leaf));
                let owner = Owner { thread, activity: Some(activity), path, leaf };
                self.totals.add(owner, time.from_ns, time.to_ns.abs_diff(time.from_ns) as f64);
            });
        }
    }

    /// The frames between an owner's process and its code, outermost first.
    fn headings(&self, owner: Owner) -> Vec<FrameName> {
        let whole =
            |activity: Option<i64>| self.stories.get(&(self.process_of(owner.thread), activity?))?.whole;
        let nested =
            std::iter::successors(whole(owner.activity), |inner| whole(inner.creator_id)).take(MAX_FRAMES);
        let named =
            |task: Task| Some(FrameName::marker(&format!("Activity {}", self.names.text(task.activity?))));
        let mut frames: Vec<FrameName> = nested.filter_map(named).collect();
        if frames.is_empty() {
            return vec![
                FrameName::marker("(Non-Activities)"),
                thread_frame(&self.names.threads[owner.thread], 0.0),
            ];
        }
        frames.push(FrameName::marker("(Activities)"));
        frames.reverse();
        frames
    }

    fn stack_of(&mut self, owner: Owner, translator: &mut Translator<'_>) -> StackKey {
        let headings = self.headings(owner);
        let builder = &mut self.totals.builder;
        let process = translator.process_root(builder, owner.thread);
        let mut stack = headings.iter().fold(process, |caller, heading| builder.call(caller, heading));
        for step in owner.path.iter().flat_map(|&path| self.paths.steps(path)) {
            stack = match *step {
                Step::Call(frame) => translator.call(builder, stack, frame),
                Step::StartOfTask => builder.call(stack, &FrameName::marker("STARTING TASK")),
            };
        }
        owner.leaf.map_or(stack, |leaf| builder.call(stack, &FrameName::marker(leaf)))
    }
}

pub(super) fn task_stacks(analysis: &Analysis, source: &StackSource) -> Result<Stacks> {
    let trace = &*analysis.trace;
    let range = source.selection.range();
    let axis = TimeAxis::new((range.from_ns, range.to_ns), (0, trace.manifest.duration_ns), true);
    let mut tasks = Tasks {
        names: &trace.names,
        chosen: source.selection.chosen_processes(&trace.names)?,
        paths: Paths::new(&trace.names, analysis.frame_names()),
        origins: FastMap::default(),
        stories: FastMap::default(),
        turns: FastMap::default(),
        totals: Totals { axis, builder: ProfileBuilder::new(axis), slots: FastMap::default() },
    };
    trace.for_each(|task: Task| tasks.add_task(task))?;
    tasks.add_samples_and_waits(trace)?;
    tasks.add_the_rest();

    let mut slots = Vec::from_iter(std::mem::take(&mut tasks.totals.slots));
    slots.sort_unstable_by_key(|&(owner, _)| owner);
    let mut translator = analysis.translator(source);
    let mut count = 0.0;
    for (owner, slot) in slots {
        let stack = tasks.stack_of(owner, &mut translator);
        tasks.totals.builder.set_stack(slot, stack);
        count += tasks.totals.builder.cost(slot).count;
    }
    let lines = analysis.source_lines(&tasks.totals.builder, &translator);
    Ok(Stacks { lines, ..analysis.finish_stacks(tasks.totals.builder, Unit::Duration, count) })
}

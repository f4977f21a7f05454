//! Follows work from thread to thread: tasks, the continuations of awaits, and the activities that they serve.

use std::collections::VecDeque;

use tracewell_base::{FastMap, FastSet, Guid};
use tracewell_fields::{Activity, Decoded, Occurrence, RowSink};
use tracewell_model::tables::Task;
use tracewell_model::{NameId, ProcessId, ThreadId, TraceWriter};

/// The task library's events.
const SCHEDULED: u16 = 7;
const STARTED: u16 = 8;
const COMPLETED: u16 = 9;
const WAIT_BEGAN: u16 = 10;
const WAIT_ENDED: u16 = 11;
const CONTINUATION_COMPLETED: u16 = 13;
const SYNCHRONOUS: u64 = 1;
/// A trace may lack the events that end things. Past these, what is open is given up.
const MAX_NESTING: usize = 64;
const MAX_OPEN: usize = 1 << 19;

/// Whether it continues a wait, and the library's id for the task.
type Key = (bool, u64);

/// Something that happened to a task.
struct Step {
    key: Key,
    process: ProcessId,
    thread: ThreadId,
    time_ns: i64,
}
/// An activity's number and name.
type Served = Option<(i64, NameId)>;

/// What a thread is working on.
#[derive(Clone, Copy, Default)]
struct Work {
    key: Key,
    task_id: Option<i64>,
    activity: Served,
    /// The activity that it began with.
    inherited: Served,
}

#[derive(Default)]
struct Worker {
    current: Work,
    interrupted: Vec<Work>,
    since_ns: i64,
}

pub(super) struct Tasks<S> {
    workers: FastMap<ThreadId, Worker>,
    waiting: FastMap<(ProcessId, Key), VecDeque<(Task, S)>>,
    /// The waits in which a thread blocks.
    blocked: FastSet<(ThreadId, u64)>,
    /// With the activity that each is a part of.
    activities: FastMap<(ProcessId, Guid), (Task, S, Served)>,
    last_id: i64,
}

impl<S> Default for Tasks<S> {
    fn default() -> Self {
        let (workers, waiting, blocked, activities) = Default::default();
        Self { workers, waiting, blocked, activities, last_id: 0 }
    }
}

fn row(writer: &mut TraceWriter, state: &str, time_ns: i64, thread: ThreadId, served: Served) -> Task {
    let (activity_id, activity) = served.unzip();
    Task {
        time_ns,
        thread: Some(thread),
        state: Some(writer.name(state)),
        activity_id,
        activity,
        ..Task::default()
    }
}

fn until(row: Task, time_ns: i64) -> Task {
    Task { duration_ns: (time_ns - row.time_ns).max(0), ..row }
}

fn served(row: &Task) -> Served {
    row.activity_id.zip(row.activity)
}

impl<S: Copy> Tasks<S> {
    /// Ends a thread's present stretch, since its work is about to change.
    fn worker(&mut self, writer: &mut TraceWriter, thread: ThreadId, time_ns: i64) -> &mut Worker {
        let worker = self.workers.entry(thread).or_default();
        let Work { task_id, activity, .. } = worker.current;
        let since_ns = std::mem::replace(&mut worker.since_ns, time_ns);
        if time_ns > since_ns && (task_id.is_some() || activity.is_some()) {
            let row = Task { task_id, ..row(writer, "running", since_ns, thread, activity) };
            writer.push(&until(row, time_ns));
        }
        worker
    }

    /// A pool thread that waits for work has none.
    pub fn park(&mut self, writer: &mut TraceWriter, thread: ThreadId, time_ns: i64) {
        *self.worker(writer, thread, time_ns) = Worker::default();
    }

    fn find(&self, process: ProcessId, activity: Option<Guid>) -> Served {
        served(&self.activities.get(&(process, activity?))?.0)
    }

    pub fn add(
        &mut self,
        sink: &mut impl RowSink<Stack = S>,
        id: u16,
        (process, thread): (ProcessId, ThreadId),
        event: &Occurrence,
        fields: &Decoded,
    ) -> Option<()> {
        let task = fields.int("TaskID")?;
        let step = Step { key: (id >= WAIT_BEGAN, task), process, thread, time_ns: event.time_ns };
        match id {
            WAIT_BEGAN if fields.int("Behavior") == Some(SYNCHRONOUS) => {
                _ = self.blocked.insert((thread, task))
            }
            WAIT_ENDED if self.blocked.remove(&(thread, task)) => {}
            SCHEDULED | WAIT_BEGAN => self.begin_waiting(sink, step, event.activity),
            STARTED | WAIT_ENDED => self.begin_running(sink, step),
            COMPLETED | CONTINUATION_COMPLETED => self.complete(sink.writer(), step)?,
            _ => {}
        }
        Some(())
    }

    fn begin_waiting(&mut self, sink: &mut impl RowSink<Stack = S>, step: Step, activity: Option<Guid>) {
        let Step { key, process, thread, time_ns } = step;
        let (is_await, _) = key;
        let state = if is_await { "awaiting" } else { "queued" };
        let row = row(sink.writer(), state, time_ns, thread, self.find(process, activity));
        let work = self.workers.get(&thread).map(|worker| worker.current).unwrap_or_default();
        // A method that awaits returns to its caller, and takes along any activity that it started.
        if is_await && work.activity != work.inherited {
            self.worker(sink.writer(), thread, time_ns).current.activity = work.inherited;
        }
        self.last_id += 1;
        let row = Task { task_id: Some(self.last_id), creator_id: work.task_id, ..row };
        self.waiting.entry((process, key)).or_default().push_back((row, sink.stack()));
        if self.waiting.len() > MAX_OPEN {
            self.give_up(sink, time_ns);
        }
    }

    fn begin_running(&mut self, sink: &mut impl RowSink<Stack = S>, step: Step) {
        let Step { key, process, thread, time_ns } = step;
        let waiting = self.waiting.get_mut(&(process, key));
        let row = waiting.and_then(VecDeque::pop_front).map(|(row, stack)| {
            sink.push_with(&until(row, time_ns), stack);
            row
        });
        if self.waiting.get(&(process, key)).is_some_and(VecDeque::is_empty) {
            self.waiting.remove(&(process, key));
        }
        let activity = row.as_ref().and_then(served);
        let work = Work { key, task_id: row.and_then(|row| row.task_id), activity, inherited: activity };
        let worker = self.worker(sink.writer(), thread, time_ns);
        if worker.interrupted.len() == MAX_NESTING {
            worker.interrupted.remove(1);
        }
        worker.interrupted.push(std::mem::replace(&mut worker.current, work));
    }

    /// The thread goes back to what the task interrupted.
    fn complete(&mut self, writer: &mut TraceWriter, step: Step) -> Option<()> {
        let worker = self.workers.get(&step.thread)?;
        let is_done = |work: &Work| work.key == step.key;
        let depth = worker.interrupted.iter().chain([&worker.current]).skip(1).position(is_done)?;
        let worker = self.worker(writer, step.thread, step.time_ns);
        worker.current = worker.interrupted.drain(depth..).next()?;
        Some(())
    }

    pub fn add_activity(
        &mut self,
        sink: &mut impl RowSink<Stack = S>,
        activity: Activity,
        event: &Occurrence,
        related: Option<Guid>,
    ) -> Option<()> {
        let guid = event.activity?;
        let thread = event.thread?;
        let time_ns = event.time_ns;
        let path = path(guid)?;
        let writer = sink.writer();
        let process = writer.names.threads[thread].process?;
        if !activity.is_start {
            let (row, stack, outer) = self.activities.remove(&(process, guid))?;
            let work = &mut self.worker(writer, thread, time_ns).current;
            for own in
                [&mut work.activity, &mut work.inherited].into_iter().filter(|own| **own == served(&row))
            {
                *own = outer;
            }
            sink.push_with(&until(row, time_ns), stack);
            return Some(());
        }
        let detail = event.detail().map_or(String::new(), |detail| format!(", {detail}"));
        let name = format!("{}({path}{detail})", writer.names.text(activity.name));
        self.last_id += 1;
        let own = Some((self.last_id, writer.name(&name)));
        let outer = self.find(process, related);
        self.worker(writer, thread, time_ns).current.activity = own;
        let row =
            Task { creator_id: outer.map(|outer| outer.0), ..row(writer, "activity", time_ns, thread, own) };
        self.activities.insert((process, guid), (row, sink.stack(), outer));
        if self.activities.len() > MAX_OPEN {
            self.give_up(sink, time_ns);
        }
        Some(())
    }

    fn give_up(&mut self, sink: &mut impl RowSink<Stack = S>, time_ns: i64) {
        let activities = self.activities.drain().map(|(_, (row, stack, _))| (row, stack));
        let mut open: Vec<_> = self.waiting.drain().flat_map(|(_, rows)| rows).chain(activities).collect();
        open.sort_unstable_by_key(|(row, _)| row.task_id.or(row.activity_id));
        open.into_iter()
            .for_each(|(row, stack)| sink.push_with(&Task { clipped: true, ..until(row, time_ns) }, stack));
    }

    pub fn finish(mut self, sink: &mut impl RowSink<Stack = S>, end_ns: i64) {
        let mut threads: Vec<_> = self.workers.keys().copied().collect();
        threads.sort_unstable();
        for thread in threads {
            let end_ns = sink.writer().names.threads[thread].end_ns.unwrap_or(end_ns);
            self.park(sink.writer(), thread, end_ns);
        }
        self.give_up(sink, end_ns);
    }
}

/// The path, such as `//1/2`, that an EventSource packs into an activity's id. `None` for any other GUID.
fn path(Guid(bytes): Guid) -> Option<String> {
    const OVERFLOW: u8 = 0xB;
    let word = |place: usize| u32::from_le_bytes(bytes.as_chunks().0[place]);
    let sum = (0..3).map(word).fold(0x599D_99AD, u32::wrapping_add);
    // The rest of the checksum holds the pid, which on Linux has up to 22 bits.
    ((sum ^ word(3)) >> 22 == 0).then_some(())?;
    let mut path = String::from("/");
    let mut separator = '/';
    let mut at = 0;
    while at < 24 {
        let is_high = at % 2 == 0;
        let byte = bytes[at / 2];
        let nibble = if is_high { byte >> 4 } else { byte & 15 };
        let next = at / 2 + 1;
        at += 1;
        let number = match nibble {
            0 => break,
            OVERFLOW => {
                separator = '$';
                continue;
            }
            1..OVERFLOW => nibble.into(),
            _ => {
                let digits = bytes[..12].get(next..next + usize::from(nibble - OVERFLOW))?;
                at = 2 * (next + digits.len());
                digits.iter().rev().fold(if is_high { u64::from(byte & 15) } else { 0 }, |high, &low| {
                    high << 8 | u64::from(low)
                })
            }
        };
        path = format!("{path}{}{number}", std::mem::replace(&mut separator, '/'));
    }
    Some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_activitys_id_holds_its_path() {
        for (guid, expected) in [
            (0x00000011_0000_0000_0000_0000be999d59, Some("//1/1")),
            (0x00000011_0000_0000_0000_00006c9d9d59, Some("//1/1")),
            (0x00000b1c_0000_0000_0000_0000c9a49d59, Some("//1/11")),
            (0x00202cc1_0000_0000_0000_00006ec6bd59, Some("//300/2")),
            (0x01020304_0506_0708_090a_0b0c0d0e0f10, None),
        ] {
            assert_eq!(path(Guid::from_u128(guid)).as_deref(), expected);
        }
    }
}

//! Turns context switches and wake-ups, given in time order, into slices and waits.
//!
//! A thread's slices and waits never overlap and lie within its life. Where records are missing, as in a
//! filtered or lossy trace, the time is in neither: it is unknown.

use crate::tables::{Slice, Wait};
use crate::{Address, Id, IdTranslator, NameId, RowRef, StackId, ThreadId, TraceWriter};

/// What a thread waits on, as the columns of [`Wait`] have it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Awaited {
    pub kind: Option<NameId>,
    pub address: Option<Address>,
    pub name: Option<NameId>,
    pub holder: Option<ThreadId>,
}

impl Awaited {
    fn carry(&mut self, translator: &mut IdTranslator<'_>, writer: &mut TraceWriter) {
        self.kind = self.kind.map(|id| translator.name(id, writer));
        self.name = self.name.map(|id| translator.name(id, writer));
        self.holder = self.holder.and_then(|id| translator.threads[id]);
    }
}

/// Why and where a thread left its CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Departure {
    pub preempted: bool,
    pub reason: Option<NameId>,
    pub stack: Option<StackId>,
    pub call: Option<NameId>,
    pub awaited: Awaited,
    pub serving: Option<bool>,
    /// What must have woken it, if it runs again and no wake-up was reported.
    pub unseen_waker: Option<NameId>,
}

/// What made a thread ready to run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wake {
    pub waker: Option<ThreadId>,
    pub woken_by: Option<NameId>,
    pub stack: Option<StackId>,
    pub signal: Option<i32>,
    /// Which it was, of several things that the thread waited on.
    pub awaited: Option<Awaited>,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    NotYetSeen,
    Running {
        since_ns: i64,
        cpu: Option<u16>,
        priority: Option<i32>,
    },
    Off {
        since_ns: i64,
        departure: Departure,
    },
    /// Records were missing, or it has ended.
    Unknown,
}

#[derive(Clone, Copy, Default)]
struct Tracked {
    state: State,
    wake: Option<(i64, Wake)>,
    /// Where its latest row ends.
    accounted_ns: Option<i64>,
}

#[derive(Clone, Default)]
pub struct Scheduler {
    /// When switches began to be recorded. What a thread did before its first switch is counted from here.
    pub start_ns: i64,
    threads: Vec<Tracked>,
    running: Vec<Option<ThreadId>>,
    /// For each CPU, its latest switch: no thread that it runs can have been on it since before that.
    switched_ns: Vec<Option<i64>>,
}

/// Windows boosts a thread that has been ready for this long, and Linux serves it sooner. One that seems to wait
/// longer, to the end of a trace, has records missing.
const LONGEST_READY_NS: i64 = 4_000_000_000;

fn grown<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if index >= items.len() {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

impl Scheduler {
    /// The thread on a CPU; `None` if it is idle or unknown.
    pub fn running_on(&self, cpu: u16) -> Option<ThreadId> {
        self.running.get(usize::from(cpu)).copied().flatten()
    }

    /// Whether the next switch of a CPU is its first.
    pub fn is_first_switch(&self, cpu: u16) -> bool {
        self.switched_ns.get(usize::from(cpu)).is_none_or(Option::is_none)
    }

    /// The part of `from_ns..to_ns` that lies in the thread's life and after its earlier rows.
    fn claim(
        &mut self,
        writer: &TraceWriter,
        thread: ThreadId,
        from_ns: i64,
        to_ns: i64,
    ) -> Option<(i64, i64)> {
        let life = &writer.names.threads[thread];
        let tracked = grown(&mut self.threads, thread.index());
        let from_ns = from_ns.max(life.start_ns.max(tracked.accounted_ns).unwrap_or(i64::MIN));
        let to_ns = to_ns.min(life.end_ns.unwrap_or(i64::MAX));
        (from_ns <= to_ns).then(|| (from_ns, tracked.accounted_ns.insert(to_ns).saturating_sub(from_ns)))
    }

    fn vacate(&mut self, cpu: Option<u16>, thread: ThreadId) {
        if let Some(cpu) = cpu {
            grown(&mut self.running, cpu.into()).take_if(|running| *running == thread);
        }
    }

    /// Ends the thread's present state at `time_ns` with a row.
    fn close(
        &mut self,
        writer: &mut TraceWriter,
        thread: ThreadId,
        time_ns: i64,
        clipped: bool,
    ) -> Option<RowRef> {
        let tracked = grown(&mut self.threads, thread.index());
        match std::mem::replace(&mut tracked.state, State::Unknown) {
            State::Running { since_ns, cpu, priority } => {
                self.vacate(cpu, thread);
                let (time_ns, duration_ns) = self.claim(writer, thread, since_ns, time_ns)?;
                Some(writer.push(&Slice {
                    time_ns,
                    duration_ns,
                    thread: Some(thread),
                    cpu,
                    priority,
                    clipped,
                }))
            }
            State::Off { since_ns, departure } => {
                let (woken_ns, wake) = tracked.wake.take().unzip();
                let (time_ns, duration_ns) = self.claim(writer, thread, since_ns, time_ns)?;
                let ready_from_ns = if departure.preempted { Some(time_ns) } else { woken_ns };
                let wake = wake.filter(|_| !departure.preempted).unwrap_or_default();
                let is_woken_unseen = ready_from_ns.is_none() && !clipped;
                let awaited = wake.awaited.unwrap_or(departure.awaited);
                Some(writer.push(&Wait {
                    time_ns,
                    duration_ns,
                    thread: Some(thread),
                    ready_ns:
                        ready_from_ns.map(|from_ns| {
                            duration_ns - from_ns.saturating_sub(time_ns).clamp(0, duration_ns)
                        }),
                    preempted: departure.preempted,
                    reason: departure.reason,
                    waker: wake.waker,
                    woken_by: if is_woken_unseen { departure.unseen_waker } else { wake.woken_by },
                    clipped,
                    stack: departure.stack,
                    waker_stack: wake.stack,
                    call: departure.call,
                    awaited: awaited.kind,
                    address: awaited.address,
                    object: awaited.name,
                    holder: awaited.holder,
                    serving: departure.serving,
                    signal: wake.signal,
                }))
            }
            State::NotYetSeen | State::Unknown => None,
        }
    }

    /// `thread` leaves `cpu`. Idle threads are never given.
    pub fn switch_out(
        &mut self,
        writer: &mut TraceWriter,
        time_ns: i64,
        cpu: u16,
        thread: ThreadId,
        departure: Departure,
    ) {
        let is_first_switch = grown(&mut self.switched_ns, cpu.into()).replace(time_ns).is_none();
        let tracked = grown(&mut self.threads, thread.index());
        match tracked.state {
            State::Running { cpu: known, .. } if known.is_none_or(|known| known == cpu) => {
                _ = self.close(writer, thread, time_ns, false)
            }
            State::NotYetSeen if is_first_switch => {
                tracked.state = State::Running { since_ns: self.start_ns, cpu: Some(cpu), priority: None };
                self.close(writer, thread, time_ns, true);
            }
            _ => self.forget(thread),
        }
        self.block(time_ns, thread, departure);
    }

    /// `thread` gets `cpu`. Returns the wait that this ends, whose stack ETW gives only now.
    pub fn switch_in(
        &mut self,
        writer: &mut TraceWriter,
        time_ns: i64,
        cpu: u16,
        thread: ThreadId,
        priority: Option<i32>,
    ) -> Option<RowRef> {
        *grown(&mut self.switched_ns, cpu.into()) = Some(time_ns);
        if let Some(unseen_leaver) = self.running_on(cpu) {
            self.forget(unseen_leaver);
        }
        let born_ns = writer.names.threads[thread].start_ns;
        let tracked = grown(&mut self.threads, thread.index());
        let clipped = matches!(tracked.state, State::NotYetSeen) && born_ns.is_none();
        match tracked.state {
            State::NotYetSeen => {
                tracked.state = State::Off { since_ns: self.start_ns, departure: Departure::default() }
            }
            State::Running { .. } => self.forget(thread),
            State::Off { .. } | State::Unknown => {}
        }
        let wait = self.close(writer, thread, time_ns, clipped);
        let tracked = &mut self.threads[thread.index()];
        (tracked.state, tracked.wake) =
            (State::Running { since_ns: time_ns, cpu: Some(cpu), priority }, None);
        *grown(&mut self.running, cpu.into()) = Some(thread);
        wait
    }

    /// Notes that a thread runs from `time_ns`, on a CPU that is not known.
    pub fn run(&mut self, writer: &mut TraceWriter, time_ns: i64, thread: ThreadId) {
        self.close(writer, thread, time_ns, false);
        self.threads[thread.index()].state = State::Running { since_ns: time_ns, cpu: None, priority: None };
    }

    /// Notes that a thread is off the CPU from `time_ns`, as a snapshot at the start of a recording shows.
    pub fn block(&mut self, time_ns: i64, thread: ThreadId, departure: Departure) {
        grown(&mut self.threads, thread.index()).state = State::Off { since_ns: time_ns, departure };
    }

    /// A wake-up may come just before the switch-out that it answers, when another CPU is quicker.
    pub fn wake(&mut self, time_ns: i64, thread: ThreadId, wake: Wake) {
        let tracked = grown(&mut self.threads, thread.index());
        let is_early = |since_ns| tracked.wake.is_none_or(|(woken_ns, _)| woken_ns < since_ns);
        if !matches!(tracked.state, State::Off { since_ns, .. } if !is_early(since_ns)) {
            tracked.wake = Some((time_ns, wake));
        }
    }

    /// Whether `thread` has blocked, and nothing was seen to wake it.
    pub fn is_blocked(&self, thread: ThreadId) -> bool {
        self.threads.get(thread.index()).is_some_and(|tracked| {
            tracked.wake.is_none()
                && matches!(tracked.state, State::Off { departure, .. } if !departure.preempted)
        })
    }

    /// The wake-up that `thread`'s next wait will hold, so that its stack can be filled in.
    pub fn pending_wake(&mut self, thread: ThreadId) -> Option<&mut (i64, Wake)> {
        self.threads.get_mut(thread.index())?.wake.as_mut()
    }

    /// Ends a thread's rows at its exit or its exec.
    pub fn end_thread(&mut self, writer: &mut TraceWriter, time_ns: i64, thread: ThreadId) {
        self.close(writer, thread, time_ns, false);
    }

    /// Drops what is known of a thread, since records about it are missing.
    pub fn forget(&mut self, thread: ThreadId) {
        let tracked = std::mem::replace(&mut grown(&mut self.threads, thread.index()).state, State::Unknown);
        self.threads[thread.index()].wake = None;
        if let State::Running { cpu, .. } = tracked {
            self.vacate(cpu, thread);
        }
    }

    /// Drops what is known of every thread.
    pub fn forget_all(&mut self) {
        (0..self.threads.len()).for_each(|thread| self.forget(ThreadId::new(thread)));
    }

    /// Goes on in another writer, with the threads that `translator` knows there.
    pub fn carry(&mut self, translator: &mut IdTranslator<'_>, writer: &mut TraceWriter) {
        self.running.iter_mut().for_each(|thread| *thread = thread.and_then(|id| translator.threads[id]));
        for (index, mut tracked) in std::mem::take(&mut self.threads).into_iter().enumerate() {
            let Some(thread) = translator.threads[ThreadId::new(index)] else { continue };
            if let State::Off { departure, .. } = &mut tracked.state {
                departure.reason = departure.reason.map(|id| translator.name(id, writer));
                departure.stack = departure.stack.and_then(|id| translator.stack(id, writer));
                departure.call = departure.call.map(|id| translator.name(id, writer));
                departure.unseen_waker = departure.unseen_waker.map(|id| translator.name(id, writer));
                departure.awaited.carry(translator, writer);
            }
            if let Some((_, wake)) = &mut tracked.wake {
                wake.waker = wake.waker.and_then(|id| translator.threads[id]);
                wake.woken_by = wake.woken_by.map(|id| translator.name(id, writer));
                wake.stack = wake.stack.and_then(|id| translator.stack(id, writer));
                wake.awaited.iter_mut().for_each(|awaited| awaited.carry(translator, writer));
            }
            *grown(&mut self.threads, thread.index()) = tracked;
        }
    }

    /// Writes the slices and waits that are still open at the end of the trace.
    pub fn finish(&mut self, writer: &mut TraceWriter, end_ns: i64) {
        for thread in (0..self.threads.len()).map(ThreadId::new) {
            match (writer.names.threads[thread].end_ns, self.threads[thread.index()].state) {
                // A thread's last switch-out starts no wait.
                (Some(_), State::Off { .. }) => {}
                (None, State::Off { since_ns, departure })
                    if departure.preempted && end_ns.saturating_sub(since_ns) > LONGEST_READY_NS => {}
                (ended_ns, _) => _ = self.close(writer, thread, end_ns, ended_ns.is_none()),
            }
        }
    }
}

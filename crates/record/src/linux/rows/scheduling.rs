//! Switches and wake-ups, and the states of threads at the ends of a recording.

use tracewell_model::tables::{self, EventType};
use tracewell_model::{Departure, StackId, ThreadId, Wake};

use super::Rows;
use crate::linux::bpf::{Event, Task, UserHalf};
use crate::linux::ring_bytes::RecordBytes;
use crate::linux::stack_copy::UserStack;
use crate::linux::{diagnostics, os, procfs};

const DEAD: u32 = 0x80;
/// How much of a blocked thread's stack is read if its end is not known.
const USUAL_STACK_BYTES: u64 = 64 << 10;
/// In the order of `enum waker` in `bpf/scheduling.h`.
const WAKERS: [Option<&str>; 6] =
    [None, Some("timer"), Some("disk"), Some("network"), Some("dpc"), Some("interrupt")];

/// A task's state as the kernel's `sched.h` numbers it.
pub(super) fn state_name(state: u32) -> &'static str {
    const NAMES: [(u32, &str); 6] = [
        (0x8000, "frozen"),
        (0x400, "idle"),
        (0x40, "parked"),
        (0xc, "stopped"),
        (2, "uninterruptible"),
        (1, "sleeping"),
    ];
    NAMES.iter().find(|(bits, _)| state & bits != 0).map_or("running", |(_, name)| name)
}

/// The same for a state as /proc spells it.
pub(super) fn state_of_letter(letter: char) -> &'static str {
    const BITS: [(char, u32); 6] = [('S', 1), ('D', 2), ('T', 4), ('t', 8), ('P', 0x40), ('I', 0x400)];
    state_name(BITS.iter().find(|(known, _)| *known == letter).map_or(0, |(_, bit)| *bit))
}

/// Of signals given as bits, the one that takes effect. The kernel adds SIGKILL to any that ends the process.
fn first_signal(signals: u64) -> Option<i32> {
    let is_fatal = signals >> (libc::SIGKILL - 1) & 1 != 0;
    (signals != 0).then(|| if is_fatal { libc::SIGKILL } else { signals.trailing_zeros() as i32 + 1 })
}

impl Rows {
    pub(super) fn add_switch(&mut self, event: &Event<'_>) {
        let [next, priority, was_preempted, unseen] = event.values;
        let time_ns = self.tasks.now_ns;
        let cpu = event.cpu;
        match self.switched_thread(event.task, cpu, unseen as u32) {
            Some(thread) if event.task == Task::Anonymous || event.detail == DEAD => {
                self.scheduler.end_thread(&mut self.writer, time_ns, thread)
            }
            Some(thread) => {
                let preempted = was_preempted != 0 || event.detail == 0;
                let reason =
                    Some(self.writer.name(if preempted { "preempted" } else { state_name(event.detail) }));
                let departure =
                    Departure { preempted, reason, stack: self.stack(event), ..self.blocking(event) };
                self.scheduler.switch_out(&mut self.writer, time_ns, cpu, thread, departure);
            }
            None => {}
        }
        let next = Task::from(next);
        if let Some(thread) = self.switched_thread(next, cpu, (unseen >> 32) as u32) {
            let priority = (next != Task::Anonymous).then_some(priority as i32);
            if priority.is_none() {
                self.scheduler.forget(thread);
            } else if self.meanings.has_wakes && self.scheduler.is_blocked(thread) {
                self.writer.diagnose(&diagnostics::UNSEEN_WAKEUPS, 1, Some(time_ns));
            }
            self.scheduler.switch_in(&mut self.writer, time_ns, cpu, thread, priority);
        }
    }

    /// `unseen` is how many of its switches since the last one were never reported.
    fn switched_thread(&mut self, task: Task, cpu: u16, unseen: u32) -> Option<ThreadId> {
        let task = self.checked(task);
        let thread = self.thread(task, cpu)?;
        if unseen > 0 {
            self.count_more_lost(&diagnostics::UNSEEN_SWITCHES, unseen.into(), self.tasks.now_ns);
            self.scheduler.forget(thread);
        }
        Some(thread)
    }

    /// An exec can give a running thread a new row, or bring it into the scope, with no switch.
    pub(super) fn note_running(&mut self, event: &Event<'_>) {
        let Some(thread) = self.thread(event.task, event.cpu).filter(|_| self.meanings.has_switches) else {
            return;
        };
        let time_ns = self.tasks.now_ns;
        let running = self.scheduler.running_on(event.cpu);
        if running != Some(thread) {
            running
                .into_iter()
                .for_each(|earlier| self.scheduler.end_thread(&mut self.writer, time_ns, earlier));
            self.scheduler.forget(thread);
            self.scheduler.switch_in(&mut self.writer, time_ns, event.cpu, thread, None);
        }
    }

    pub(super) fn add_wake(&mut self, event: &Event<'_>) {
        let [woken, outside_waker, signals, _] = event.values;
        let waker = match (event.task, outside_waker.into()) {
            (Task::None, Task::Anonymous) => Some(self.outsider(0, 0)),
            (Task::None, Task::Known { pid, tid }) => Some(self.outsider(pid, tid)),
            (task, _) => self.thread(task, event.cpu),
        };
        let woken_by =
            WAKERS.get(event.detail as usize).copied().flatten().map(|name| self.writer.name(name));
        let stack = self.stack(event);
        let wake =
            Wake { waker, woken_by, stack, signal: first_signal(signals), awaited: self.readied(event) };
        let woken = self.checked(woken.into());
        if let Some(woken) = self.thread(woken, event.cpu) {
            self.scheduler.wake(self.tasks.now_ns, woken, wake);
        }
    }

    fn add_state(&mut self, time_ns: i64, thread: Option<ThreadId>, state: &str, stack: Option<StackId>) {
        let kind =
            EventType { provider: "tracewell".into(), name: "thread_state".into(), ..Default::default() };
        let event = self.writer.event_type(&kind);
        let fields = Some(serde_json::json!({"state": state}).to_string());
        self.writer.push(&tables::Event { time_ns, thread, cpu: None, event, fields, payload: None, stack });
    }

    /// Notes the threads that BPF listed at the start, which is time 0, or at an end.
    pub fn add_thread_states<'a>(
        &mut self,
        events: impl Iterator<Item = Event<'a>>,
        time_ns: i64,
        with_stacks: bool,
    ) {
        self.has_fresh_states = true;
        for event in events {
            let Task::Known { pid, tid } = event.task else { continue };
            // One that has started since the last round is not yet in the trace, and need not be.
            if self.meanings.checks_descent
                && self.tasks.get(pid).is_none()
                && !self.tasks.has_known_ancestor(pid)
            {
                continue;
            }
            // Its stack needs its mappings.
            if time_ns == 0 && self.tasks.get(pid).is_none() {
                self.describe(pid, os::monotonic_ns());
            }
            let UserHalf::Copied(user) = event.user else {
                self.add_thread_state(&event, time_ns, with_stacks);
                continue;
            };
            let [_, _, stack_end, _] = event.values;
            let sp = user.registers.sp();
            let bytes = if with_stacks { stack_end.checked_sub(sp).unwrap_or(USUAL_STACK_BYTES) } else { 0 };
            let copy = os::copy_memory(tid, sp, bytes as usize);
            let user = UserHalf::Copied(UserStack { bytes: RecordBytes::new(&copy, &[]), ..user });
            self.add_thread_state(&Event { user, ..event }, time_ns, with_stacks);
        }
    }

    fn add_thread_state(&mut self, event: &Event<'_>, time_ns: i64, with_stack: bool) {
        let (Task::Known { tid, .. }, Some(thread)) = (event.task, self.thread(event.task, event.cpu)) else {
            return;
        };
        let state = state_name(event.detail);
        let [switches, has_unseen_switches, ..] = event.values;
        let stack = if with_stack { self.stack(event) } else { None };
        self.add_state(time_ns, Some(thread), state, stack);
        if time_ns == 0 && event.detail != 0 {
            let reason = Some(self.writer.name(state));
            let departure = Departure { reason, stack, ..self.blocking(event) };
            self.scheduler.block(0, thread, departure);
            self.blocked_at_start.insert(tid, switches);
        } else if has_unseen_switches != 0
            || !self.meanings.has_switches
                && (event.detail == 0 || self.blocked_at_start.get(&tid) != Some(&switches))
        {
            self.scheduler.forget(thread);
        }
    }

    /// The same without BPF.
    pub fn add_thread_states_from_proc(&mut self, time_ns: i64) {
        for (pid, _) in self.tasks.running() {
            let threads =
                procfs::tids(pid).into_iter().filter_map(|tid| Some((tid, procfs::stat(pid, tid)?)));
            let threads: Vec<_> = threads.collect();
            if !self.tasks.is_current(pid) {
                continue;
            }
            for (tid, stat) in threads {
                let thread = self.thread(Task::Known { pid, tid }, 0);
                self.add_state(time_ns, thread, state_of_letter(stat.state), None);
                if let Some(thread) = thread.filter(|_| time_ns == 0 && self.watch.is_some()) {
                    if stat.state == 'R' {
                        self.scheduler.run(&mut self.writer, 0, thread);
                    } else {
                        let departure = self.begin_wait(pid, tid, 0).unwrap_or_default();
                        self.scheduler.block(0, thread, departure);
                    }
                }
            }
        }
    }
}

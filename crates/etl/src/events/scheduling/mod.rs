//! Context switches and wake-ups, as `slices` and `waits`.
//!
//! A switch's stack is that of the thread that gets the CPU, so it shows where the wait that now ends took
//! place. A wake-up's stack is the waker's.

mod backlog;
pub mod records;
mod step;
mod witness;

use tracewell_model::{Departure, Id, NameId, RowRef, Scheduler, ThreadId, TraceWriter, Wake};

use super::event::Event;
use super::sink::Sink;
use crate::dense::grown;
use crate::ids::{IDLE, Phase};
use crate::stacks::{Owner, Target, Ticket};
use records::{Leaving, ReadyRecord, SwitchRecord, WAIT_REASONS, state};
use step::{Cause, Step};

/// A wake-up this soon after a disk completed the thread's request is taken to be for that request.
const DISK_WAKE_NS: u64 = 1_000_000;

#[derive(Clone, Copy, Default)]
struct Tracked {
    /// The time of its pending wake-up, and the ticket for the waker's stack.
    wake: Option<(i64, Ticket)>,
    is_sleeping: bool,
    is_preempted: bool,
    disk_completed_ns: Option<i64>,
    switched_in_ns: i64,
    running_ns: i64,
}

#[derive(Default)]
pub struct Scheduling {
    pub(super) witness: witness::Witness,
    scheduler: Scheduler,
    has_begun: bool,
    threads: Vec<Tracked>,
    reasons: Vec<Option<NameId>>,
    causes: [Option<NameId>; 5],
    backlog: backlog::Backlog,
    /// For each CPU, the time of its latest compact switch.
    compact_ns: Vec<Option<i64>>,
    /// The time of the latest switch that had a record of its own, and of the latest of any kind.
    whole_ns: Option<i64>,
    latest_ns: Option<i64>,
    /// Switches are recorded between the opening rundown and the closing one.
    opened_ns: Option<i64>,
    closed_ns: Option<i64>,
}

impl Scheduling {
    /// The thread on a CPU, for records that name none. Compact switches come too late to tell.
    #[inline]
    pub fn running_on(&self, cpu: u16) -> Option<ThreadId> {
        self.whole_ns.and_then(|_| self.scheduler.running_on(cpu))
    }

    pub fn note_disk_completion(&mut self, thread: ThreadId, time_ns: i64) {
        grown(&mut self.threads, thread.index()).disk_completed_ns = Some(time_ns);
    }

    pub fn note_rundown(&mut self, phase: Phase, time_ns: i64) {
        match phase {
            Phase::AtStart if self.latest_ns.is_none() => self.opened_ns = Some(time_ns),
            Phase::AtEnd if self.closed_ns < self.latest_ns.max(Some(i64::MIN)) => {
                self.closed_ns = Some(time_ns)
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn switch(&mut self, sink: &mut Sink, switch: &SwitchRecord, time_ns: i64, cpu: u16) {
        self.release(sink, i64::MAX);
        self.whole_ns = Some(time_ns);
        let old = (switch.old_tid != IDLE).then(|| sink.writer.thread(switch.old_tid));
        self.switch_out(sink.writer, time_ns, cpu, old, switch.leaving);
        let new = sink.writer.thread(switch.new_tid);
        let wait = match switch.new_tid {
            IDLE => None,
            _ => self.switch_in(sink, time_ns, cpu, new, Some(switch.new_priority.into())),
        };
        sink.stacks
            .expect(sink.writer, Owner::new(wait.map_or(Target::Nothing, Target::Row), time_ns, Some(new)));
    }

    #[inline]
    pub(super) fn ready(&mut self, sink: &mut Sink, ready: &ReadyRecord, time_ns: i64, cpu: u16) {
        let named = ready.writer.and_then(|(pid, tid)| sink.tasks.thread(sink.writer, pid, tid));
        let running = named.or_else(|| self.running_on(cpu));
        let ticket = sink.stacks.reserve(sink.writer, time_ns, named);
        let thread = sink.writer.thread(ready.tid);
        let is_idle = running.is_some_and(|running| sink.writer.names.threads[running].tid == Some(IDLE));
        let completed_ns = grown(&mut self.threads, thread.index()).disk_completed_ns.take();
        // A DPC or an interrupt borrows whichever thread is running, which is then not the cause.
        let cause = match (ready.is_from_dpc, is_idle) {
            (false, false) => Cause::Thread,
            _ if completed_ns.is_some_and(|at_ns| at_ns.abs_diff(time_ns) < DISK_WAKE_NS) => Cause::Disk,
            (true, _) => Cause::Dpc,
            (false, true) => Cause::Interrupt,
        };
        let step = Step::Wake { thread, waker: running.filter(|_| cause == Cause::Thread), cause, ticket };
        if self.whole_ns.is_some() && self.compact_ns.is_empty() {
            self.take(sink, time_ns, step);
        } else {
            self.backlog.push(time_ns, step);
            self.release(sink, i64::MIN);
        }
    }

    pub(super) fn compact_batch(&mut self, sink: &mut Sink, event: &Event) -> Option<()> {
        let cpu = event.cpu;
        for entry in records::compact_entries(event.record.fields(), event.timebase)? {
            let previous_ns = grown(&mut self.compact_ns, cpu.into()).replace(entry.time_ns);
            // Another session may have recorded the same switches whole.
            if Some(entry.time_ns) <= self.whole_ns {
                continue;
            }
            let thread = (entry.old_tid != IDLE)
                .then(|| sink.tasks.thread_at(sink.writer, entry.old_tid, entry.time_ns));
            if let (Some(thread), Some(since_ns)) = (thread, previous_ns) {
                self.backlog.push(since_ns, Step::In { cpu, thread, priority: entry.old_priority });
            }
            self.backlog.push(entry.time_ns, Step::Out { cpu, thread, leaving: entry.leaving });
            self.latest_ns = self.latest_ns.max(Some(entry.time_ns));
        }
        let has_every_cpu = self.compact_ns.len() as u32 >= sink.writer.manifest.machine.cpus.unwrap_or(0);
        let reported_ns = self.compact_ns.iter().copied().min().flatten().filter(|_| has_every_cpu);
        self.release(sink, reported_ns.unwrap_or(i64::MIN));
        Some(())
    }

    #[inline]
    fn release(&mut self, sink: &mut Sink, limit_ns: i64) {
        while let Some((time_ns, step)) = self.backlog.pop_before(limit_ns) {
            self.take(sink, time_ns, step);
        }
    }

    fn take(&mut self, sink: &mut Sink, time_ns: i64, step: Step) {
        match step {
            Step::Out { cpu, thread, leaving } => self.switch_out(sink.writer, time_ns, cpu, thread, leaving),
            Step::In { cpu, thread, priority } => _ = self.switch_in(sink, time_ns, cpu, thread, priority),
            Step::Wake { thread, waker, cause, ticket } => {
                let tracked = grown(&mut self.threads, thread.index());
                let cause = if cause != Cause::Thread && tracked.is_sleeping { Cause::Timer } else { cause };
                let name =
                    [None, Some("interrupt"), Some("dpc"), Some("disk"), Some("timer")][cause as usize];
                let known = &mut self.causes[cause as usize];
                let woken_by = name.map(|name| *known.get_or_insert_with(|| sink.writer.name(name)));
                self.scheduler.wake(time_ns, thread, Wake { waker, woken_by, ..Wake::default() });
                if self.scheduler.pending_wake(thread).is_some_and(|wake| wake.0 == time_ns) {
                    tracked.wake = Some((time_ns, ticket));
                }
            }
        }
    }

    #[inline]
    fn switch_out(
        &mut self,
        writer: &mut TraceWriter,
        time_ns: i64,
        cpu: u16,
        thread: Option<ThreadId>,
        leaving: Leaving,
    ) {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.scheduler.start_ns = self.opened_ns.map_or(time_ns, |opened_ns| opened_ns.min(time_ns));
        }
        self.latest_ns = self.latest_ns.max(Some(time_ns));
        let running = self.scheduler.running_on(cpu);
        // A filtered or lossy trace lacks the switch that took this one off.
        if let Some(unseen_leaver) = running.filter(|_| running != thread) {
            self.scheduler.forget(unseen_leaver);
        }
        let Some(thread) = thread else { return };
        let preempted =
            matches!(leaving.state, state::READY | state::RUNNING | state::STANDBY | state::DEFERRED_READY);
        let reason = leaving.reason.map(|reason| {
            *grown(&mut self.reasons, reason.into()).get_or_insert_with(|| {
                match WAIT_REASONS.get(usize::from(reason)) {
                    Some(name) => writer.name(name),
                    None => writer.name(&format!("WaitReason({reason})")),
                }
            })
        });
        let tracked = grown(&mut self.threads, thread.index());
        // DelayExecution and WrDelayExecution.
        tracked.is_sleeping = matches!(leaving.reason, Some(4 | 11));
        tracked.is_preempted = preempted;
        if running == Some(thread) {
            tracked.running_ns = tracked.running_ns.saturating_add(time_ns - tracked.switched_in_ns);
        }
        if running.is_none()
            && self.scheduler.is_first_switch(cpu)
            && self.witness.refutes(cpu, self.scheduler.start_ns, time_ns)
        {
            self.forget_unsampled(writer, thread);
        }
        self.scheduler.switch_out(
            writer,
            time_ns,
            cpu,
            thread,
            Departure { preempted, reason, ..Departure::default() },
        );
        if leaving.state == state::TERMINATED {
            self.scheduler.forget(thread);
        }
    }

    /// Returns the wait that this ends.
    #[inline]
    fn switch_in(
        &mut self,
        sink: &mut Sink,
        time_ns: i64,
        cpu: u16,
        thread: ThreadId,
        priority: Option<i32>,
    ) -> Option<RowRef> {
        let woken_ns = self.scheduler.pending_wake(thread).map(|wake| wake.0);
        let tracked = grown(&mut self.threads, thread.index());
        tracked.switched_in_ns = time_ns;
        let wake = tracked.wake.take().filter(|wake| Some(wake.0) == woken_ns && !tracked.is_preempted);
        let wait = self.scheduler.switch_in(sink.writer, time_ns, cpu, thread, priority)?;
        if let Some((_, ticket)) = wake {
            sink.stacks.redeem(sink.writer, ticket, wait.stack_column("waker_stack"));
        }
        Some(wait)
    }

    fn forget_unsampled(&mut self, writer: &mut TraceWriter, thread: ThreadId) {
        self.scheduler.forget(thread);
        writer.diagnose(&crate::diagnostics::MISSING_SWITCHES, 1, None);
    }

    pub(super) fn finish(mut self, sink: &mut Sink, trace_end_ns: i64) {
        self.release(sink, i64::MAX);
        let Some(latest_ns) = self.latest_ns else { return };
        let end_ns = self.closed_ns.filter(|&closed_ns| closed_ns >= latest_ns).unwrap_or(trace_end_ns);
        let end_ns = end_ns.max(latest_ns);
        for cpu in 0..=u16::MAX {
            let Some(thread) = self.scheduler.running_on(cpu) else { continue };
            let until_ns = sink.writer.names.threads[thread].end_ns.unwrap_or(end_ns);
            if self.witness.refutes(cpu, self.threads[thread.index()].switched_in_ns, until_ns) {
                self.forget_unsampled(sink.writer, thread);
            }
        }
        let names = &mut sink.writer.names;
        // Samples, where there are any, have given each process its CPU time.
        if names.processes.iter().all(|process| process.cpu_ns.is_none()) {
            for thread in (0..=u16::MAX).filter_map(|cpu| self.scheduler.running_on(cpu)) {
                let tracked = &mut self.threads[thread.index()];
                let until_ns = names.threads[thread].end_ns.unwrap_or(end_ns).max(tracked.switched_in_ns);
                tracked.running_ns = tracked.running_ns.saturating_add(until_ns - tracked.switched_in_ns);
            }
            names.processes.iter_mut().for_each(|process| process.cpu_ns = Some(0));
            for (thread, tracked) in names.threads.iter().zip(&self.threads) {
                if let Some(cpu_ns) = thread.process.and_then(|id| names.processes[id].cpu_ns.as_mut()) {
                    *cpu_ns = cpu_ns.saturating_add(tracked.running_ns);
                }
            }
        }
        self.scheduler.finish(sink.writer, end_ns);
    }
}

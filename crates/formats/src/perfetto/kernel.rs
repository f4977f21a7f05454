//! Turns the kernel's events, in time order, into slices, waits, interrupts and readings.

use tracewell_base::FastMap;
use tracewell_model::tables::{Interrupt, awaited};
use tracewell_model::{Awaited, Departure, Id, NameId, Scheduler, ThreadId, Wake};

use super::atrace;
use super::ftrace::{Comm, Device, KernelEvent, What};
use super::output::Output;
use super::samples::Samples;
use crate::diagnostics;

/// Bits of an event's `common_flags`.
const IN_HARD_IRQ: u8 = 0x08;
const IN_SOFT_IRQ: u8 = 0x10;
/// Each kind of deferred work, and what a thread that it wakes was waiting for.
const SOFTIRQS: [(&str, &str); 10] = [
    ("HI", "dpc"),
    ("TIMER", "timer"),
    ("NET_TX", "network"),
    ("NET_RX", "network"),
    ("BLOCK", "disk"),
    ("IRQ_POLL", "dpc"),
    ("TASKLET", "dpc"),
    ("SCHED", "dpc"),
    ("HRTIMER", "timer"),
    ("RCU", "dpc"),
];
/// A hard interrupt may come during a soft one, and no more: others have lost their ends.
const MOST_NESTED: usize = 2;
const PREEMPTED: &str = "preempted";

/// What `prev_state` says; `None` if the thread has ended. Linux 4.14 renumbered the higher bits.
fn reason_of(state: u32, is_old_kernel: bool) -> Option<&'static str> {
    Some(match state {
        _ if state & 0x30 != 0 || (is_old_kernel && state & 0x40 != 0) => return None,
        0x80 | 0x402 => "idle",
        _ if state & 2 != 0 => "uninterruptible",
        _ if state & 1 != 0 => "sleeping",
        _ if state & 0xC != 0 => "stopped",
        0x40 | 0x200 => "parked",
        _ => PREEMPTED,
    })
}

#[derive(Default)]
struct Cpu {
    tid: Option<u32>,
    /// The interrupts that it is serving, and what each would be to a thread that it woke.
    serving: Vec<(Interrupt, &'static str)>,
}

pub struct Kernel<'a, 'w> {
    output: &'a mut Output<'w>,
    samples: &'a Samples,
    scheduler: Scheduler,
    /// Before this, some CPU's switches are missing.
    whole_from_ns: i64,
    last_ns: Option<i64>,
    has_switched: bool,
    is_old_kernel: bool,
    cpus: Vec<Cpu>,
    /// The latest name of each thread.
    comms: Vec<Comm>,
    reasons: FastMap<u32, Option<(NameId, bool)>>,
    counters: FastMap<(Device, u32), NameId>,
    exits: Vec<(ThreadId, i64)>,
    unread: u64,
}

impl<'a, 'w> Kernel<'a, 'w> {
    pub fn new(output: &'a mut Output<'w>, samples: &'a Samples, whole_from_ns: Option<i64>) -> Self {
        let system = output.writer.manifest.machine.os.as_deref().unwrap_or_default();
        let version: Vec<u32> =
            system.split([' ', '.']).skip(1).map_while(|part| part.parse().ok()).collect();
        Self {
            is_old_kernel: !version.is_empty() && version[..] < [4, 14][..],
            output,
            samples,
            scheduler: Scheduler::default(),
            whole_from_ns: whole_from_ns.unwrap_or(i64::MIN),
            last_ns: None,
            has_switched: false,
            cpus: Vec::new(),
            comms: Vec::new(),
            reasons: FastMap::default(),
            counters: FastMap::default(),
            exits: Vec::new(),
            unread: 0,
        }
    }

    /// A thread that is about to run, which one that has ended is not.
    #[inline]
    fn living(&mut self, tid: u32, comm: Comm, time_ns: i64) -> ThreadId {
        let mut thread = self.output.thread(tid, time_ns);
        if self.output.writer.names.threads[thread].end_ns.is_some() {
            thread = self.output.tasks.restart(tid, time_ns, self.output.writer);
        }
        self.set_name(thread, comm);
        thread
    }

    #[inline]
    fn set_name(&mut self, thread: ThreadId, comm: Comm) {
        if thread.index() >= self.comms.len() {
            self.comms.resize(thread.index() + 1, Comm::default());
        }
        self.comms[thread.index()] = comm;
    }

    fn switch_out(&mut self, thread: ThreadId, state: u32, cpu: u16, time_ns: i64) {
        let Output { writer, slices, .. } = &mut *self.output;
        let reason = *self.reasons.entry(state).or_insert_with(|| {
            reason_of(state, self.is_old_kernel).map(|reason| (writer.name(reason), reason == PREEMPTED))
        });
        slices.switch(thread, None, time_ns, writer);
        let Some((reason, preempted)) = reason else {
            self.scheduler.end_thread(writer, time_ns, thread);
            writer.names.threads[thread].end_ns = Some(time_ns);
            return;
        };
        let stack = self
            .samples
            .at_switches
            .near(thread, time_ns)
            .or_else(|| slices.stack_at(thread, time_ns, writer));
        let departure = Departure { preempted, reason: Some(reason), stack, ..Departure::default() };
        self.scheduler.switch_out(writer, time_ns, cpu, thread, departure);
    }

    fn wake(&mut self, woken: ThreadId, running: Option<u32>, flags: u8, cpu: u16, time_ns: i64) {
        let serving = self.cpus[usize::from(cpu)].serving.last().map(|&(_, cause)| cause);
        let cause = serving.or(match running {
            _ if flags & IN_HARD_IRQ != 0 => Some("interrupt"),
            _ if flags & IN_SOFT_IRQ != 0 => Some("dpc"),
            Some(0) => Some("interrupt"),
            _ => None,
        });
        let mut wake =
            Wake { woken_by: cause.map(|cause| self.output.writer.name(cause)), ..Wake::default() };
        if let (None, Some(tid)) = (cause, running) {
            let waker = self.output.thread(tid, time_ns);
            let sampled = self.samples.at_wakes.near(waker, time_ns);
            wake.stack = sampled.or_else(|| self.output.slices.stack_at(waker, time_ns, self.output.writer));
            wake.waker = Some(waker);
        }
        self.scheduler.wake(time_ns, woken, wake);
    }

    fn enter_interrupt(&mut self, row: Interrupt, [kind, name]: [&str; 2], cause: &'static str) {
        let [kind, name] = [kind, name].map(|text| Some(self.output.writer.name(text)));
        let serving = &mut self.cpus[usize::from(row.cpu.unwrap_or(0))].serving;
        if serving.len() >= MOST_NESTED {
            serving.clear();
        }
        serving.push((Interrupt { kind, name, ..row }, cause));
    }

    fn lose_events(&mut self, cpu: u16) {
        if let Some(thread) = self.scheduler.running_on(cpu) {
            self.output.slices.forget(thread);
        }
        // Any thread may have run there meanwhile.
        self.scheduler.forget_all();
        self.cpus[usize::from(cpu)] = Cpu::default();
        self.output.writer.diagnose(&diagnostics::LOST_PACKETS, 1, None);
    }

    #[inline]
    pub fn add(&mut self, KernelEvent { time_ns, cpu, tid, what }: KernelEvent) {
        self.output.writer.manifest.records += 1;
        self.output.include(time_ns);
        self.last_ns = Some(time_ns);
        let position = usize::from(cpu);
        if position >= self.cpus.len() {
            self.cpus.resize_with(position + 1, Cpu::default);
        }
        let running = tid.or(self.cpus[position].tid);
        let interrupt = |vector_id| Interrupt { time_ns, cpu: Some(cpu), vector_id, ..Interrupt::default() };
        match what {
            What::Switch { next, .. } if time_ns < self.whole_from_ns => self.cpus[position].tid = Some(next),
            What::Switch { state, next, priority, comm } => {
                if !std::mem::replace(&mut self.has_switched, true) {
                    self.scheduler.start_ns = time_ns;
                }
                if let Some(tid) = running.filter(|&tid| tid != 0) {
                    let thread = self.output.thread(tid, time_ns);
                    self.switch_out(thread, state, cpu, time_ns);
                }
                self.cpus[position].tid = Some(next);
                self.cpus[position].serving.clear();
                if next != 0 {
                    let thread = self.living(next, comm, time_ns);
                    self.scheduler.switch_in(self.output.writer, time_ns, cpu, thread, Some(priority));
                    self.output.slices.switch(thread, Some(cpu), time_ns, self.output.writer);
                }
            }
            What::Wake { tid, .. } if tid == 0 || time_ns < self.whole_from_ns => {}
            What::Wake { tid, flags, comm } => {
                let woken = self.living(tid, comm, time_ns);
                self.wake(woken, running, flags, cpu, time_ns);
            }
            What::BlockedOnStorage { tid } => {
                let kind = Some(self.output.writer.name(awaited::FILE));
                if let Some((_, wake)) = self.scheduler.pending_wake(self.output.thread(tid, time_ns)) {
                    wake.awaited = Some(Awaited { kind, ..Awaited::default() });
                }
            }
            What::Rename { tid, comm } => {
                let thread = self.output.thread(tid, time_ns);
                self.set_name(thread, comm);
            }
            What::Exit { tid } => self.exits.push((self.output.thread(tid, time_ns), time_ns)),
            What::Print(text) => {
                let thread = self.output.thread(running.unwrap_or(0), time_ns);
                atrace::add(&text, thread, time_ns, self.output);
            }
            What::IrqEntry { line, name } => {
                let cause = if name.contains("timer") { "timer" } else { "interrupt" };
                self.enter_interrupt(interrupt(Some(line)), ["interrupt", &name], cause);
            }
            What::SoftirqEntry { vector } => {
                let (name, cause) = SOFTIRQS.get(vector as usize).copied().unwrap_or(("", "dpc"));
                self.enter_interrupt(interrupt(Some(vector as i32)), ["softirq", name], cause);
            }
            What::InterruptExit => {
                if let Some((row, _)) = self.cpus[position].serving.pop() {
                    self.output
                        .writer
                        .push(&Interrupt { duration_ns: (time_ns - row.time_ns).max(0), ..row });
                }
            }
            What::Reading { device, number, value } => {
                let name = *self.counters.entry((device, number)).or_insert_with(|| {
                    self.output.writer.name(&match device {
                        Device::CpuFrequency => format!("cpu{number}_frequency_khz"),
                        Device::CpuIdle => format!("cpu{number}_idle_state"),
                        Device::GpuFrequency => format!("gpu{number}_frequency_khz"),
                    })
                });
                self.output.reading(time_ns, None, name, value as f64);
            }
            What::Lost => self.lose_events(cpu),
            What::Unread => self.unread += 1,
        }
    }

    pub fn finish(mut self) {
        let Some(last_ns) = self.last_ns else { return };
        let Output { writer, slices, .. } = &mut *self.output;
        for thread in (0..=u16::MAX).take(self.cpus.len()).filter_map(|cpu| self.scheduler.running_on(cpu)) {
            slices.switch(thread, None, last_ns, writer);
        }
        self.scheduler.finish(writer, last_ns);
        for (thread, time_ns) in self.exits.into_iter().filter(|_| !self.has_switched) {
            writer.names.threads[thread].end_ns = Some(time_ns);
        }
        for (thread, comm) in writer.names.threads.iter_mut().zip(self.comms) {
            // A descriptor's name is not cut short.
            let is_better = |name: &String| thread.name.as_ref().is_none_or(|own| !own.starts_with(name));
            thread.name = comm.name().filter(is_better).or(thread.name.take());
        }
        if self.unread > 0 {
            writer.diagnose(&diagnostics::SKIPPED_RECORDS, self.unread, None);
        }
    }
}

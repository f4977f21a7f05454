//! Switches and wake-ups.

use tracewell_model::{Departure, Wake};

use crate::flags;
use crate::linux::bpf::Task;
use crate::linux::perf::{LEAST_STACK_BYTES, Sample};
use crate::linux::rows::Rows;
use crate::linux::rows::awaited::Waiter;
use crate::linux::rows::scheduling::state_name;

/// `prev_state` has the kernel's own bits, but for this one.
const REPORTED_IDLE: u32 = 0x80;
const IDLE: u32 = 0x400;
const MOST_TIDS: usize = 1 << 16;

/// What an interrupt was serving, by a function on its stack. The innermost that is listed decides.
const WAKING_FUNCTIONS: [(&str, &str); 6] = [
    ("__hrtimer_run_queues", "timer"),
    ("call_timer_fn", "timer"),
    ("blk_update_request", "disk"),
    ("blk_mq_end_request", "disk"),
    ("bio_endio", "disk"),
    ("net_rx_action", "network"),
];

impl Rows {
    pub(super) fn announce_switch(&mut self, hit: &Sample<'_>, outer_tid: u32, state: u32) -> Option<()> {
        let Sample { pid, tid, .. } = *hit;
        let inner_ids = &mut self.hits.as_mut()?.inner_ids;
        if inner_ids.len() >= MOST_TIDS {
            let tasks = &self.tasks;
            inner_ids.retain(|_, (pid, tid)| {
                tasks.get(*pid).is_some_and(|process| process.threads.contains_key(tid))
            });
        }
        inner_ids.insert(outer_tid, (pid, tid));
        let waiter =
            Waiter { task: Task::Known { pid, tid }, is_interruptible: state == 1, is_standing: false };
        let entered = self.hits.as_ref()?.calls.current(tid).cloned();
        let blocking =
            entered.map(|entered| self.blocking_in(waiter, entered.call, entered.arguments, entered.opened));
        let departure = Departure {
            reason: Some(self.writer.name(state_name(if state == REPORTED_IDLE { IDLE } else { state }))),
            stack: self.stack_of_hit(hit, flags::CSWITCH),
            ..blocking.unwrap_or_default()
        };
        self.watch.as_mut().map(|watch| watch.announce(pid, tid, departure))
    }

    /// `None` if it is the running thread's own doing.
    fn interrupt_of(&mut self, hit: &Sample<'_>, [is_hard, is_soft]: [bool; 2]) -> Option<&'static str> {
        (is_hard || is_soft).then_some(())?;
        let kernel = &mut self.stacks.kernel_names;
        let names: Vec<String> =
            hit.kernel_addresses().filter_map(|address| kernel.name_at(address).map(String::from)).collect();
        let kind_of =
            |name: &String| WAKING_FUNCTIONS.iter().find(|(function, _)| name.starts_with(function));
        let kind = names.iter().find_map(kind_of).map(|(_, kind)| *kind);
        // A packet to this machine is delivered before its send returns.
        let has_looped_back = kind == Some("network") && names.iter().any(|name| name == "__dev_queue_xmit");
        (is_hard || !has_looped_back).then(|| kind.unwrap_or(if is_hard { "interrupt" } else { "dpc" }))
    }

    pub(super) fn add_traced_wake(
        &mut self,
        hit: &Sample<'_>,
        outer_tid: u32,
        is_recorded: bool,
        interrupts: [bool; 2],
    ) -> Option<()> {
        let (pid, tid) = *self.hits.as_ref()?.inner_ids.get(&outer_tid)?;
        let woken = self.tasks.get(pid)?.threads.get(&tid)?.row;
        let mut wake = Wake::default();
        match self.interrupt_of(hit, interrupts) {
            Some(kind) => wake.woken_by = Some(self.writer.name(kind)),
            None if is_recorded => {
                let has_twin_with_stack = self.hits.as_ref()?.with_stacks.has(flags::DISPATCHER)
                    && hit.user.is_some_and(|user| user.bytes.len() <= LEAST_STACK_BYTES as usize);
                (!has_twin_with_stack).then_some(())?;
                wake.waker = self.writer.find_thread(hit.tid);
                wake.stack = self.stack_of_hit(hit, flags::DISPATCHER);
            }
            // A thread wakes those who wait for its end only after that has been reported.
            None if self.tasks.get(hit.pid).is_some() => wake.waker = self.writer.find_thread(hit.tid),
            None => wake.waker = Some(self.outsider(0, 0)),
        }
        self.scheduler.wake(self.tasks.now_ns, woken, wake);
        Some(())
    }
}

//! Which programs serve each flag, and where they attach.

use std::os::fd::OwnedFd;

use super::event::KINDS;
use super::programs::Programs;
use crate::Problem;
use crate::flags::{self, Flags};
use crate::linux::perf::{Counter, Event, Target};
use crate::linux::{cpus, remedy};

/// The interrupts that x86 serves without a handler's tracepoints.
const VECTORS: [&str; 5] = ["local_timer", "reschedule", "call_function", "call_function_single", "irq_work"];

impl Programs {
    /// Starts the sources of those `flags` that need programs, and returns the ones that failed.
    pub fn start(&mut self, flags: &Flags, counters: &[Counter]) -> Vec<(&'static str, Problem)> {
        let wanted = KINDS.iter().map(|(flag, _)| *flag).filter(|flag| flags.has(flag));
        wanted.filter_map(|flag| Some((flag, self.start_one(flag, counters).err()?))).collect()
    }

    fn start_one(&mut self, flag: &str, counters: &[Counter]) -> Result<(), Problem> {
        match flag {
            flags::CSWITCH => self.attach("on_switch", "sched_switch"),
            flags::DISPATCHER => self.follow_wakes(),
            flags::SYSCALL | flags::VIRT_ALLOC => self.follow_calls(),
            flags::FILE_IO => self.follow_calls().and_then(|()| self.follow_rings()),
            flags::INTERRUPT => self.follow_interrupts(),
            flags::DPC => self.follow_softirqs(),
            flags::NETWORKTRACE => {
                self.follow_calls()?;
                self.follow_transfers()?;
                self.follow_rings()?;
                self.attach("on_socket_state", "inet_sock_set_state")?;
                self.attach("on_retransmit", "tcp_retransmit_skb")
            }
            flags::DISK_IO => self.follow_disks(),
            flags::HARD_FAULTS => {
                let program =
                    if self.can_load("on_hard_fault") { "on_hard_fault" } else { "on_hard_fault_in_tree" };
                self.count(program, Counter::MAJOR_FAULTS, 0)?;
                self.count("on_fault_start", Counter::FAULTS, 0)
            }
            flags::ALL_FAULTS => self.count("on_soft_fault", Counter::MINOR_FAULTS, 0),
            flags::PMC_PROFILE => (0..)
                .zip(counters)
                .try_for_each(|(number, counter)| self.count("on_counter_sample", *counter, number)),
            _ => Ok(()),
        }
    }

    // Each end is attached before its start, so that no start is left open.

    fn follow_calls(&mut self) -> Result<(), Problem> {
        self.attach("on_return", "sys_exit")?;
        self.attach("on_call", "sys_enter")
    }

    fn follow_transfers(&mut self) -> Result<(), Problem> {
        if !self.attach_if_there("on_receive", "sock_recv_length")? {
            return self.follow_calls();
        }
        self.attach("on_send", "sock_send_length")
    }

    /// A kernel may be built without io_uring.
    fn follow_rings(&mut self) -> Result<(), Problem> {
        if self.attach_if_there("on_completion", "io_uring_complete")?
            && !self.attach_if_there("on_submission", "io_uring_submit_req")?
        {
            self.attach("on_submission", "io_uring_submit_sqe")?;
        }
        Ok(())
    }

    fn follow_interrupts(&mut self) -> Result<(), Problem> {
        self.attach("on_handler_end", "irq_handler_exit")?;
        self.attach("on_interrupt", "irq_handler_entry")?;
        for vector in VECTORS {
            if self.attach("on_vector_end", &format!("{vector}_exit")).is_ok() {
                _ = self.attach("on_interrupt", &format!("{vector}_entry"));
            }
        }
        Ok(())
    }

    fn follow_softirqs(&mut self) -> Result<(), Problem> {
        self.attach("on_softirq_end", "softirq_exit")?;
        self.attach("on_softirq", "softirq_entry")
    }

    fn follow_wakes(&mut self) -> Result<(), Problem> {
        self.follow_interrupts()?;
        self.follow_softirqs()?;
        self.attach("on_timer_end", "hrtimer_expire_exit")?;
        self.attach("on_timer", "hrtimer_expire_entry")?;
        // These two only refine what woke a thread.
        _ = self.attach("on_packet_queued", "netif_rx");
        _ = self.attach("on_disk_interrupt", "block_rq_complete");
        // These tell replies from requests.
        _ = self.follow_transfers();
        _ = self.attach("on_data_ready", "sk_data_ready");
        self.attach("on_wake", "sched_wakeup_new")?;
        self.attach("on_wake", "sched_waking")
    }

    /// A start is attached first here, since it shows which pair the kernel has. One left open gives no row.
    fn follow_disks(&mut self) -> Result<(), Problem> {
        if self.attach("on_disk_start", "block_io_start").is_ok() {
            self.attach("on_disk_merge", "block_rq_merge")?;
            return self.attach("on_disk_end", "block_rq_complete");
        }
        self.attach("on_bio_end", "block_rq_complete")?;
        self.attach("on_bio_start", "block_getrq")
    }

    fn count(&mut self, program: &'static str, counter: Counter, number: u32) -> Result<(), Problem> {
        cpus::online().into_iter().try_for_each(|cpu| self.count_on(cpu, program, counter, number))?;
        self.counted.push((program, counter, number));
        Ok(())
    }

    fn count_on(&mut self, cpu: u16, program: &str, counter: Counter, number: u32) -> Result<(), Problem> {
        let event = Event::for_program(counter).open(Target::Everything, Some(cpu));
        self.attach_to_event(
            program,
            event.map_err(|cause| remedy::counter_refused(counter.name, &cause))?,
            number,
        )
    }

    /// Has a CPU's timer sample only the recorded threads, and tells whether it could.
    pub fn filter_samples(&mut self, timer: OwnedFd) -> bool {
        self.attach_to_event("filter_samples", timer, 0).is_ok()
    }

    /// For one that has come online.
    pub fn add_cpu(&mut self, cpu: u16) -> Result<(), Problem> {
        let mut counted = self.counted.clone().into_iter();
        counted.try_for_each(|(program, counter, number)| self.count_on(cpu, program, counter, number))
    }
}

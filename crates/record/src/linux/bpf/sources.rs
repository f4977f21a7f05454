//! Which programs serve each flag, and where they attach.

use super::{Kind, Programs};
use crate::Problem;
use crate::flags::{self, Flags};
use crate::linux::perf::{Counter, Event, Target};
use crate::linux::remedy;

const KINDS: [(&str, Kind); 13] = [
    (flags::CSWITCH, Kind::Switch),
    (flags::DISPATCHER, Kind::Wake),
    (flags::SYSCALL, Kind::Syscall),
    (flags::FILE_IO, Kind::FileIo),
    (flags::VIRT_ALLOC, Kind::Memory),
    (flags::HEAP, Kind::Heap),
    (flags::NETWORKTRACE, Kind::Network),
    (flags::DISK_IO, Kind::DiskStart),
    (flags::HARD_FAULTS, Kind::HardFault),
    (flags::ALL_FAULTS, Kind::SoftFault),
    (flags::INTERRUPT, Kind::Interrupt),
    (flags::DPC, Kind::Softirq),
    (flags::PMC_PROFILE, Kind::CounterSample),
];

/// The interrupts that x86 serves without a handler's tracepoints.
const VECTORS: [&str; 5] = ["local_timer", "reschedule", "call_function", "call_function_single", "irq_work"];

pub fn kinds(flags: &Flags) -> u32 {
    KINDS.iter().filter(|(flag, _)| flags.has(flag)).fold(0, |bits, (_, kind)| bits | 1 << *kind as u32)
}

pub fn needs_programs(flag: &str) -> bool {
    KINDS.iter().any(|(known, _)| *known == flags::source_of(flag))
}

impl Programs {
    /// Starts the sources of those `flags` that need programs, and returns the ones that failed.
    pub fn start(&mut self, flags: &Flags, counters: &[Counter]) -> Vec<(&'static str, Problem)> {
        let mut attached = Vec::new();
        let wanted = KINDS.iter().map(|(flag, _)| *flag).filter(|flag| flags.has(flag));
        wanted.filter_map(|flag| Some((flag, self.start_one(flag, counters, &mut attached).err()?))).collect()
    }

    /// `attached` lists what other flags have started.
    fn start_one(
        &mut self,
        flag: &str,
        counters: &[Counter],
        attached: &mut Vec<String>,
    ) -> Result<(), Problem> {
        let mut attach = |program: &str, tracepoint: &str| -> Result<(), Problem> {
            let pair = format!("{program} {tracepoint}");
            if !attached.contains(&pair) {
                self.attach(program, tracepoint)?;
                attached.push(pair);
            }
            Ok(())
        };
        // Each end comes before its start, so that no start is left open.
        if [flags::SYSCALL, flags::FILE_IO, flags::VIRT_ALLOC, flags::NETWORKTRACE].contains(&flag) {
            attach("on_return", "sys_exit")?;
            attach("on_call", "sys_enter")?;
        }
        if [flags::INTERRUPT, flags::DISPATCHER].contains(&flag) {
            attach("on_handler_end", "irq_handler_exit")?;
            attach("on_interrupt", "irq_handler_entry")?;
            for vector in VECTORS {
                _ = attach("on_vector_end", &format!("{vector}_exit"))
                    .and_then(|()| attach("on_interrupt", &format!("{vector}_entry")));
            }
        }
        if [flags::DPC, flags::DISPATCHER].contains(&flag) {
            attach("on_softirq_end", "softirq_exit")?;
            attach("on_softirq", "softirq_entry")?;
        }
        match flag {
            flags::CSWITCH => attach("on_switch", "sched_switch"),
            flags::DISPATCHER => {
                attach("on_timer_end", "hrtimer_expire_exit")?;
                attach("on_timer", "hrtimer_expire_entry")?;
                // These two only refine what woke a thread.
                _ = attach("on_packet_queued", "netif_rx");
                _ = attach("on_disk_interrupt", "block_rq_complete");
                attach("on_wake", "sched_wakeup_new")?;
                attach("on_wake", "sched_waking")
            }
            flags::NETWORKTRACE => {
                attach("on_send", "sock_send_length")?;
                attach("on_receive", "sock_recv_length")?;
                attach("on_socket_state", "inet_sock_set_state")?;
                attach("on_retransmit", "tcp_retransmit_skb")
            }
            flags::DISK_IO => {
                attach("on_disk_end", "block_rq_complete")?;
                // Before Linux 6.5 there is only the later point, which a worker may reach for the issuer.
                attach("on_disk_start", "block_io_start")
                    .or_else(|_| attach("on_disk_start", "block_rq_issue"))
            }
            flags::HARD_FAULTS => {
                self.count("on_hard_fault", Counter::MAJOR_FAULTS, 0)?;
                self.count("on_fault_start", Counter::FAULTS, 0)
            }
            flags::ALL_FAULTS => self.count("on_soft_fault", Counter::MINOR_FAULTS, 0),
            flags::PMC_PROFILE => (0..)
                .zip(counters)
                .try_for_each(|(number, counter)| self.count("on_counter_sample", *counter, number)),
            _ => Ok(()),
        }
    }

    fn count(&mut self, program: &str, counter: Counter, number: u64) -> Result<(), Problem> {
        for cpu in self.cpus.clone() {
            let event = Event::for_program(counter).open(Target::Everything, Some(cpu));
            self.attach_to_event(
                program,
                event.map_err(|cause| remedy::counter_refused(counter.name, &cause))?,
                number,
            )?;
        }
        Ok(())
    }
}

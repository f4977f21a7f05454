//! Describes and opens perf events, as perf_event_open(2) documents them.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use perf_event_open_sys::bindings::{self as abi, perf_event_attr};

use crate::linux::unwind::SAMPLED_REGISTERS;

#[derive(Clone, Copy)]
pub struct Event(perf_event_attr);

impl Event {
    /// An event that is off and reports nothing.
    pub fn inert() -> Self {
        let mut attr = perf_event_attr {
            size: size_of::<perf_event_attr>() as u32,
            type_: abi::PERF_TYPE_SOFTWARE,
            config: abi::PERF_COUNT_SW_DUMMY.into(),
            ..Default::default()
        };
        attr.set_disabled(1);
        attr.set_exclude_kernel(1);
        attr.set_exclude_hv(1);
        Self(attr)
    }

    /// An event that each child of the opening thread inherits, and that starts when the child calls exec.
    fn of_children(counter: u32, wake_after_bytes: u32) -> perf_event_attr {
        let mut attr = Self::inert().0;
        attr.config = counter.into();
        attr.sample_type = (abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_CPU) as u64;
        attr.read_format = abi::PERF_FORMAT_LOST.into();
        attr.set_sample_id_all(1);
        attr.set_inherit(1);
        attr.set_enable_on_exec(1);
        attr.set_use_clockid(1);
        attr.clockid = libc::CLOCK_MONOTONIC;
        attr.set_watermark(1);
        attr.__bindgen_anon_2.wakeup_watermark = wake_after_bytes;
        attr
    }

    /// Forks, execs, renames, code mappings and exits, with each thread's CPU time. The reader is woken for
    /// every record, since command lines and binaries can be had only while they last.
    pub fn task_changes() -> Self {
        let mut attr = Self::of_children(abi::PERF_COUNT_SW_TASK_CLOCK, 1);
        attr.set_task(1);
        attr.set_comm(1);
        attr.set_comm_exec(1);
        attr.set_mmap(1);
        attr.set_mmap2(1);
        attr.set_inherit_stat(1);
        Self(attr)
    }

    /// CPU samples, with the kernel's own frames and a copy of the user stack to unwind.
    pub fn samples(period_ns: u64, with_kernel: bool, stack_bytes: u32, wake_after_bytes: u32) -> Self {
        let mut attr = Self::of_children(abi::PERF_COUNT_SW_CPU_CLOCK, wake_after_bytes);
        attr.__bindgen_anon_1.sample_period = period_ns;
        attr.sample_type |=
            (abi::PERF_SAMPLE_CALLCHAIN | abi::PERF_SAMPLE_REGS_USER | abi::PERF_SAMPLE_STACK_USER) as u64;
        attr.sample_regs_user = SAMPLED_REGISTERS;
        attr.sample_stack_user = stack_bytes;
        attr.set_exclude_kernel((!with_kernel).into());
        attr.set_exclude_callchain_user(1);
        Self(attr)
    }

    /// Opens the event on the calling thread, for the time it spends on `cpu`, or on any CPU.
    pub fn open(mut self, cpu: Option<u16>) -> io::Result<OwnedFd> {
        self.open_exactly(cpu).or_else(|error| {
            if error.kind() != io::ErrorKind::InvalidInput {
                return Err(error);
            }
            // Kernels before 6.0 keep no total of lost records.
            self.0.read_format = 0;
            self.open_exactly(cpu)
        })
    }

    fn open_exactly(mut self, cpu: Option<u16>) -> io::Result<OwnedFd> {
        let (cpu, flags) = (cpu.map_or(-1, i32::from), abi::PERF_FLAG_FD_CLOEXEC.into());
        // SAFETY: the attributes are a live value whose `size` field is its own size.
        let fd = unsafe { perf_event_open_sys::perf_event_open(&mut self.0, 0, cpu, -1, flags) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(fd) })
    }
}

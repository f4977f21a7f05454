//! Describes and opens perf events, as perf_event_open(2) documents them.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;
use std::marker::PhantomData;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use perf_event_open_sys::bindings::{self as abi, perf_event_attr};
use perf_event_open_sys::ioctls;

use tracewell_unwind::SAMPLED_REGISTERS;

use super::counter::Counter;
use crate::linux::stack_copy::SPARE_REGISTERS;

/// Asked for a copy of no bytes, some kernels write a word past the end of the record.
pub const LEAST_STACK_BYTES: u32 = 8;

/// Whose doings an event reports.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    OwnThread,
    /// What the opening thread launches, from its exec on, and all its descendants.
    Children,
    /// A thread, and the threads and processes that it starts.
    Thread(u32),
    /// For a probe: all threads of a process, and nothing that it starts.
    Process(u32),
    Cgroup(BorrowedFd<'a>),
    Everything,
}

/// It may point to the path of a binary.
#[derive(Clone, Copy)]
pub struct Event<'a>(perf_event_attr, PhantomData<&'a CStr>);

impl<'a> Event<'a> {
    /// An event that is off.
    fn of(kind: u32, config: u64) -> Self {
        let mut attr = perf_event_attr {
            size: size_of::<perf_event_attr>() as u32,
            type_: kind,
            config,
            ..Default::default()
        };
        attr.set_disabled(1);
        Self(attr, PhantomData)
    }

    /// One whose records can share a ring with ours.
    fn with_records(counter: u32) -> Self {
        let mut event = Self::of(abi::PERF_TYPE_SOFTWARE, counter.into());
        let attr = &mut event.0;
        attr.sample_type = (abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_CPU) as u64;
        attr.read_format = abi::PERF_FORMAT_LOST.into();
        attr.set_sample_id_all(1);
        attr.set_exclude_kernel(1);
        attr.set_exclude_hv(1);
        attr.set_use_clockid(1);
        attr.clockid = libc::CLOCK_MONOTONIC;
        event
    }

    /// An event that reports nothing, and owns a ring for others.
    pub fn inert(wake_after_bytes: u32) -> Self {
        let mut event = Self::with_records(abi::PERF_COUNT_SW_DUMMY);
        event.0.set_watermark(1);
        event.0.__bindgen_anon_2.wakeup_watermark = wake_after_bytes;
        event
    }

    /// Forks, execs, renames and exits, and if asked, code mappings and each thread's CPU time.
    pub fn task_changes(with_mappings: bool, with_cpu_time: bool) -> Self {
        let counter = if with_cpu_time { abi::PERF_COUNT_SW_TASK_CLOCK } else { abi::PERF_COUNT_SW_DUMMY };
        let mut event = Self::with_records(counter);
        let attr = &mut event.0;
        attr.set_task(1);
        attr.set_comm(1);
        attr.set_comm_exec(1);
        attr.set_mmap(with_mappings.into());
        attr.set_mmap2(with_mappings.into());
        attr.set_inherit_stat(with_cpu_time.into());
        event
    }

    /// CPU samples, with the kernel's own frames and a copy of the user stack to unwind.
    pub fn samples(period_ns: u64, with_kernel: bool, stack_bytes: u32) -> Self {
        let mut event = Self::with_records(abi::PERF_COUNT_SW_CPU_CLOCK);
        let attr = &mut event.0;
        attr.__bindgen_anon_1.sample_period = period_ns;
        attr.sample_type |= (abi::PERF_SAMPLE_CALLCHAIN
            | abi::PERF_SAMPLE_RAW
            | abi::PERF_SAMPLE_REGS_USER
            | abi::PERF_SAMPLE_STACK_USER) as u64;
        attr.sample_regs_user = SAMPLED_REGISTERS | SPARE_REGISTERS;
        attr.sample_stack_user = stack_bytes;
        attr.set_exclude_kernel((!with_kernel).into());
        // Some kernels refuse an ordinary user a call chain unless its kernel half is left out by name.
        attr.set_exclude_callchain_kernel((!with_kernel).into());
        attr.set_exclude_idle(1);
        attr.set_exclude_callchain_user(1);
        event
    }

    /// When threads get a CPU and leave it. That needs no more permission than their samples do.
    pub fn switches() -> Self {
        let mut event = Self::with_records(abi::PERF_COUNT_SW_DUMMY);
        event.0.set_context_switch(1);
        event
    }

    /// Each hit of a tracepoint, laid out as a sample is.
    pub fn hits(id: u64, with_kernel_frames: bool, stack_bytes: u32) -> Self {
        let mut event = Self::samples(1, true, stack_bytes.max(LEAST_STACK_BYTES));
        let attr = &mut event.0;
        (attr.type_, attr.config) = (abi::PERF_TYPE_TRACEPOINT, id);
        attr.set_exclude_callchain_kernel((!with_kernel_frames).into());
        attr.set_exclude_idle(0);
        event
    }

    /// One that only runs a BPF program, each time that the counter passes its period.
    pub fn for_program(counter: Counter) -> Self {
        let mut event = Self::of(counter.kind, counter.config);
        event.0.__bindgen_anon_1.sample_period = counter.period;
        event
    }

    pub fn tracepoint(id: u64) -> Self {
        Self::of(abi::PERF_TYPE_TRACEPOINT, id)
    }

    /// `kind` and `config` are as /sys/bus/event_source/devices/uprobe describes them.
    pub fn probe(kind: u32, config: u64, binary: &'a CStr, file_offset: u64) -> Self {
        let mut event = Self::of(kind, config);
        event.0.__bindgen_anon_3.config1 = binary.as_ptr().expose_provenance() as u64;
        event.0.__bindgen_anon_4.config2 = file_offset;
        event
    }

    /// Opens the event for the time that `target` spends on `cpu`, or on any CPU.
    pub fn open(mut self, target: Target<'_>, cpu: Option<u16>) -> io::Result<OwnedFd> {
        self.0.set_inherit(matches!(target, Target::Children | Target::Thread(_)).into());
        self.0.set_enable_on_exec(matches!(target, Target::Children).into());
        self.open_exactly(target, cpu).or_else(|error| {
            if error.kind() != io::ErrorKind::InvalidInput {
                return Err(error);
            }
            // Kernels before 6.0 keep no total of lost records.
            self.0.read_format = 0;
            self.open_exactly(target, cpu)
        })
    }

    fn open_exactly(mut self, target: Target<'_>, cpu: Option<u16>) -> io::Result<OwnedFd> {
        let (pid, flags) = match target {
            Target::OwnThread | Target::Children => (0, 0),
            Target::Thread(tid) | Target::Process(tid) => (tid.cast_signed(), 0),
            Target::Cgroup(folder) => (folder.as_raw_fd(), abi::PERF_FLAG_PID_CGROUP),
            Target::Everything => (-1, 0),
        };
        let cpu = cpu.map_or(-1, i32::from);
        let flags = (flags | abi::PERF_FLAG_FD_CLOEXEC).into();
        // SAFETY: the attributes are a live value whose `size` field is its own size, and any path that they point
        // to outlives `self`.
        let fd = checked(unsafe { perf_event_open_sys::perf_event_open(&mut self.0, pid, cpu, -1, flags) })?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(fd) })
    }
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub fn enable(event: &OwnedFd) -> io::Result<()> {
    // SAFETY: the request takes a number, and touches no memory of ours.
    checked(unsafe { ioctls::ENABLE(event.as_raw_fd(), 0) }).map(drop)
}

/// Has a tracepoint's event keep only the hits for which a condition holds, in the syntax of tracefs.
pub fn set_filter(event: &OwnedFd, condition: &CStr) -> io::Result<()> {
    // SAFETY: the kernel only reads the text, up to its NUL.
    checked(unsafe { ioctls::SET_FILTER(event.as_raw_fd(), condition.as_ptr().cast_mut()) }).map(drop)
}

/// Sends an event's records to the ring of another on the same CPU.
pub fn redirect(event: &OwnedFd, owner: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: the request takes a descriptor, and touches no memory of ours.
    checked(unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd()) }).map(drop)
}

//! What threads and CPUs were doing between samples. [`crate::Scheduler`] fills the first two.

use crate::schema::table;
use crate::{FrameId, NameId, StackId, ThreadId};

table! {
    /// A row for each stretch that a thread ran on a CPU. Idle time has none.
    #[derive(Copy)]
    Slice in "slices" {
        /// When it was switched in.
        time_ns: i64 [Time] => Start,
        /// How long it ran.
        duration_ns: i64 [Duration] => Length,
        /// The thread that ran.
        thread: Option<ThreadId> => Thread,
        /// The CPU that it ran on.
        cpu: Option<u16> [Identifier],
        /// Its priority, in its system's own numbers.
        priority: Option<i32> [Identifier],
        /// Whether it runs past an end of the trace, and was cut there.
        clipped: bool,
    }
}

table! {
    /// A row for each stretch that a thread was off the CPU, blocked or preempted.
    #[derive(Copy)]
    Wait in "waits" {
        /// When it was switched out.
        time_ns: i64 [Time] => Start,
        /// How long it was until it ran again.
        duration_ns: i64 [Duration] => Length,
        /// The thread that waited.
        thread: Option<ThreadId> => Thread,
        /// The last part of the duration, in which it could have run but had no CPU; null if no wake-up was seen.
        ready_ns: Option<i64> [Duration] => EndOfInterval,
        /// Whether it lost the CPU without blocking.
        preempted: bool,
        /// Why it stopped, in its system's own words.
        reason: Option<NameId>,
        /// The thread that woke it; null if an interrupt did.
        waker: Option<ThreadId>,
        /// What woke it if not a thread: `timer`, `disk`, `network`, `dpc` or `interrupt`.
        woken_by: Option<NameId>,
        /// Whether it runs past an end of the trace, and was cut there.
        clipped: bool,
        /// Where it waited.
        stack: Option<StackId> => Stack,
        /// Where its waker was.
        waker_stack: Option<StackId>,
    }
}

table! {
    /// A row for each interrupt or deferred call that a CPU served.
    #[derive(Copy, Default)]
    Interrupt in "interrupts" {
        /// When it began.
        time_ns: i64 [Time] => Start,
        /// How long it took.
        duration_ns: i64 [Duration] => Length,
        /// The CPU that served it.
        cpu: Option<u16> [Identifier],
        /// `interrupt`, or for deferred work `dpc` or `softirq`.
        kind: Option<NameId> => Action,
        /// The device or the kind of work, where the system names it.
        name: Option<NameId>,
        /// The routine that served it.
        routine: Option<FrameId>,
        /// Its vector or line.
        vector_id: Option<i32> [Identifier],
        /// What it interrupted.
        stack: Option<StackId> => Stack,
    }
}

table! {
    /// A row for each system call.
    #[derive(Copy, Default)]
    Syscall in "syscalls" {
        /// When it was entered.
        time_ns: i64 [Time] => Start,
        /// How long it took; null if its return was not seen.
        duration_ns: Option<i64> [Duration] => Length,
        /// The thread that made it.
        thread: Option<ThreadId> => Thread,
        /// Its name, where the system gives one.
        name: Option<NameId> => Action,
        /// The kernel routine that served it, where the system gives that instead.
        routine: Option<FrameId>,
        /// What it returned: an NTSTATUS on Windows; on Linux an error is negative.
        result: Option<i64> [Identifier],
        /// The calls that led to it.
        stack: Option<StackId> => Stack,
    }
}

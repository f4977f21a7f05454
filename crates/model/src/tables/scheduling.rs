//! What threads and CPUs were doing between samples. [`crate::Scheduler`] fills the first two.

use crate::schema::table;
use crate::{Address, FrameId, NameId, StackId, ThreadId};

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
    #[derive(Copy, Default)]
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
        /// The system call that it blocked in.
        call: Option<NameId>,
        /// What it waited on: `mutex`, `rwlock`, `lock_word`, `futex`, `semaphore`, `flock`, `fcntl`, `thread`, `file`,
        /// `pipe`, `terminal` or `socket`; or on a socket, a client's `request` or the `reply` to its own.
        awaited: Option<NameId>,
        /// Where that lies, if it is in the memory of this process alone.
        address: Option<Address>,
        /// Its variable, its file or the other end of its socket.
        object: Option<NameId>,
        /// The thread that held the lock when the wait began, where the lock says; or the thread whose end it awaited.
        holder: Option<ThreadId>,
        /// Whether it had read a request from a socket, and had not yet answered.
        serving: Option<bool>,
        /// The signal that ended the wait. It is 9 for any that ended the process.
        signal: Option<i32> [Identifier],
    }
}

/// The words of `Wait::awaited`.
pub mod awaited {
    pub const MUTEX: &str = "mutex";
    pub const RWLOCK: &str = "rwlock";
    /// A futex that had the value which most mutexes have while they are contended.
    pub const LOCK_WORD: &str = "lock_word";
    pub const FUTEX: &str = "futex";
    pub const SEMAPHORE: &str = "semaphore";
    pub const FLOCK: &str = "flock";
    pub const FCNTL: &str = "fcntl";
    pub const THREAD: &str = "thread";
    pub const FILE: &str = "file";
    pub const PIPE: &str = "pipe";
    pub const TERMINAL: &str = "terminal";
    pub const SOCKET: &str = "socket";
    pub const REQUEST: &str = "request";
    pub const REPLY: &str = "reply";
}

impl Wait {
    pub const FATAL_SIGNAL: i32 = 9;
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

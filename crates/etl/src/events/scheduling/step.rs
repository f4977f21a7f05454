//! What a switch or a wake-up does to one thread.

use tracewell_model::ThreadId;

use super::records::Leaving;
use crate::stacks::Ticket;

#[derive(Clone, Copy)]
pub enum Step {
    /// With no thread, the CPU stops being idle.
    Out {
        cpu: u16,
        thread: Option<ThreadId>,
        leaving: Leaving,
    },
    In {
        cpu: u16,
        thread: ThreadId,
        priority: Option<i32>,
    },
    Wake {
        thread: ThreadId,
        waker: Option<ThreadId>,
        cause: Cause,
        ticket: Ticket,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Thread,
    Interrupt,
    Dpc,
    Disk,
    Timer,
}

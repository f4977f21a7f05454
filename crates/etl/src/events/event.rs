//! A record as the families of events see it, and what they make of it.

use tracewell_model::ThreadId;

use crate::container::clock::Timebase;
use crate::container::record::{Record, Source};

/// A record, with when and where it was written.
pub struct Event<'a> {
    pub record: Record<'a>,
    /// The record's source, with classic kernel records under their hook ids.
    pub source: Source,
    pub time_ns: i64,
    pub cpu: u16,
    pub timebase: Timebase,
    /// The thread that its header names.
    pub thread: Option<ThreadId>,
    /// The thread that switches show on its CPU.
    pub running: Option<ThreadId>,
}

impl Event<'_> {
    pub fn actor(&self) -> Option<ThreadId> {
        self.thread.or(self.running)
    }

    /// The start and length of something that began at a raw time and ends with this record, within the trace.
    pub fn since(&self, ticks: u64) -> (i64, i64) {
        let start_ns = self.timebase.to_ns(ticks as i64).max(0).min(self.time_ns);
        (start_ns, self.time_ns - start_ns)
    }
}

/// What became of a record.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// It is in a table of its own, or will be.
    Row,
    /// Whatever it taught, it still needs a row of `events`.
    Noted,
    EndWithoutStart,
}

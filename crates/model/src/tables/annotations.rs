//! What puts the other rows in context: spans, counters, marks and the machine's configuration.

use crate::schema::table;
use crate::{NameId, ProcessId, StackId, ThreadId};

table! {
    /// A row for anything with a start and a stop that has no table of its own.
    #[derive(Copy, Default)]
    Span in "spans" {
        /// When it started.
        time_ns: i64 [Time] => Start,
        /// How long it lasted.
        duration_ns: i64 [Duration] => Length,
        /// The thread that started it.
        thread: Option<ThreadId> => Thread,
        /// What it was.
        name: Option<NameId> => Action,
        /// What tells it from others of its name.
        detail: Option<NameId>,
        /// Whether it runs past an end of the trace, and was cut there.
        clipped: bool,
        /// The calls that started it.
        stack: Option<StackId> => Stack,
    }
}

table! {
    /// A row for each reading of a counter.
    #[derive(Copy)]
    Counter in "counters" {
        /// When it was read.
        time_ns: i64 [Time] => Start,
        /// The process that it describes; null for the machine.
        process: Option<ProcessId> => Process,
        /// What it counts. Our own names end in their unit, such as `_bytes`.
        name: NameId => Action,
        /// The reading.
        value: f64 [Count] => Reading,
    }
}

table! {
    /// A row for each mark that a user or a trigger set.
    Mark in "marks" {
        /// When it was set.
        time_ns: i64 [Time] => Start,
        /// What it says.
        text: String,
    }
}

table! {
    /// A row for each fact about the machine: its disks, network cards, services and so on.
    Setting in "configuration" {
        /// The kind of thing, such as `disk` or `service`.
        category: String,
        /// Which one.
        item: String,
        /// What is said of it.
        property: String,
        /// The fact.
        value: String,
    }
}

impl Counter {
    /// The CPU time that a process's cgroup may use; 100 is one CPU.
    pub const CPU_LIMIT: &str = "cpu_limit_percent";
    /// For how much of the time since the reading before that cgroup was stopped, having used up its limit.
    pub const CPU_THROTTLED: &str = "cpu_throttled_percent";
}

impl Mark {
    /// How the text begins of one that a trigger set.
    pub const OF_TRIGGER: &str = "Trigger: ";
}

//! Samples, and events that have no table of their own.

use crate::schema::table;
use crate::{EventTypeId, NameId, SampleKindId, StackId, ThreadId};

table! {
    /// A row for each sample of each sampling event.
    #[derive(Copy)]
    Sample in "samples" {
        /// When it was taken.
        time_ns: i64 [Time] => Start,
        /// The thread that was running.
        thread: Option<ThreadId> => Thread,
        /// The CPU that it ran on.
        cpu: Option<u16> [Identifier],
        /// What was sampled.
        kind: SampleKindId => SampleKind,
        /// What the sample stands for, in the unit of its kind: nanoseconds for a CPU timer.
        weight: f64 [Count] => Weight,
        /// For time that was measured and not sampled, the stretch from `time_ns` within which it was used.
        spread_ns: Option<i64> [Duration] => Spread,
        /// How many samples this row holds.
        count: i32 [Count] => Count,
        /// Whether the CPU had nothing to do.
        idle: bool => Idle,
        /// `dpc` or `interrupt` if the CPU was serving one, and not the thread's own code.
        context: Option<NameId>,
        /// The calls that led here.
        stack: Option<StackId> => Stack,
    }
}

impl Sample {
    /// The weight to write while the interval is not known yet. Sealing makes it `count` times the manifest's.
    pub const WEIGH_AT_SEALING: f64 = f64::NAN;

    /// A measured stretch of time, of which a range takes only its own part.
    pub fn lasting(time_ns: i64, kind: SampleKindId, length_ns: i64) -> Self {
        Self { spread_ns: Some(length_ns), ..Self::new(time_ns, kind, length_ns as f64) }
    }

    /// One sample with nothing else known, to complete with `..`.
    pub fn new(time_ns: i64, kind: SampleKindId, weight: f64) -> Self {
        Self {
            time_ns,
            thread: None,
            cpu: None,
            kind,
            weight,
            spread_ns: None,
            count: 1,
            idle: false,
            context: None,
            stack: None,
        }
    }
}

table! {
    /// Every record that has no table of its own.
    Event in "events" {
        /// When it happened.
        time_ns: i64 [Time] => Start,
        /// The thread that wrote it, which need not be the one that its fields speak of.
        thread: Option<ThreadId> => Thread,
        /// The CPU that it was written on.
        cpu: Option<u16> [Identifier],
        /// Its provider and name.
        event: EventTypeId,
        /// Its fields as a JSON object, if its layout is known.
        fields: Option<String> => EventFields,
        /// Its bytes, if its layout is not known.
        payload: Option<Vec<u8>>,
        /// The calls that led to it.
        stack: Option<StackId> => Stack,
    }
}

//! The state of one writer's packets, on which its later ones build.

use tracewell_base::FastMap;
use tracewell_model::SampleKindId;

use super::clocks::{self, Clocks, SequenceClocks};
use super::interned::Interned;
use super::wire::Value;

/// What its writer may clear, and what is of no use once a packet is lost.
#[derive(Default)]
pub struct State {
    pub is_valid: bool,
    pub interned: Interned,
    pub default_clock: Option<u32>,
    pub default_track: Option<u64>,
    defaults: Box<[u8]>,
    /// The kind and the weight of its samples, once one has come.
    pub sampling: Option<(SampleKindId, f64)>,
    /// The totals of counters that are given as changes, by their tracks.
    pub totals: FastMap<u64, f64>,
    /// Whether its defaults name a counter other than the built-in ones, once that was asked.
    pub has_own_counters: Option<bool>,
    /// Older writers count microseconds from one event to the next.
    pub legacy_time_ns: i64,
}

impl State {
    /// Takes a `TracePacketDefaults`.
    pub fn set_defaults(&mut self, defaults: Value<'_>) {
        self.default_clock = defaults.find(58).map(Value::id);
        self.default_track = defaults.get(11).find(11).map(|uuid| uuid.number);
        self.defaults = defaults.bytes.into();
        (self.sampling, self.has_own_counters) = (None, None);
    }

    pub fn defaults(&self) -> Value<'_> {
        Value { number: 0, bytes: &self.defaults }
    }

    pub fn legacy_time_after(&mut self, microseconds: i64, clocks: &Clocks) -> i64 {
        self.legacy_time_ns = clocks::shifted(self.legacy_time_ns, microseconds.saturating_mul(1000));
        clocks.convert(clocks::MONOTONIC, self.legacy_time_ns)
    }
}

#[derive(Default)]
pub struct Sequence {
    pub has_packets: bool,
    pub clocks: SequenceClocks,
    /// The pid and the tid of its writer, where a descriptor of its own gives them.
    pub writer: Option<(u32, u32)>,
    pub state: State,
}

impl Sequence {
    /// Takes a `ThreadDescriptor`.
    pub fn set_writer(&mut self, thread: Value<'_>) {
        let [_, pid, tid, _, _, _, reference_us] = thread.first_fields();
        self.writer = Some((pid.id(), tid.id()));
        self.state.legacy_time_ns = clocks::bounded(reference_us.number.saturating_mul(1000));
    }
}

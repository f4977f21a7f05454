//! The views that a front end's own pages are built on. It asks for them by the part that they play.

use serde::Serialize;
use tracewell_analysis::views::{
    all_events, builds, counters, cpu, events, heap, lifetimes, locks, scheduling, sets,
};
use ts_rs::TS;

/// Each is the name of a view.
#[derive(Clone, Copy, Serialize, TS)]
pub struct Landmarks {
    pub processes: &'static str,
    pub marks: &'static str,
    pub counters: &'static str,
    /// Records of every kind.
    pub records: &'static str,
    pub samples: &'static str,
    pub sampled_cpu: &'static str,
    pub scheduled_cpu: &'static str,
    pub waits: &'static str,
    pub thread_states: &'static str,
    pub locks: &'static str,
    pub lock_holders: &'static str,
    pub heap_by_owner: &'static str,
    pub heap_by_dominator: &'static str,
    pub set_costs: &'static str,
    pub build_overview: &'static str,
    pub build_serial: &'static str,
    pub build_steps: &'static str,
}

pub const LANDMARKS: Landmarks = Landmarks {
    processes: lifetimes::PROCESSES.name,
    marks: events::MARKS.name,
    counters: counters::COUNTERS.name,
    records: all_events::ALL_EVENTS.name,
    samples: cpu::SAMPLES.name,
    sampled_cpu: cpu::CPU_SAMPLED.name,
    scheduled_cpu: scheduling::SLICES.name,
    waits: scheduling::WAITS.name,
    thread_states: cpu::CPU_PRECISE.name,
    locks: locks::LOCKS.name,
    lock_holders: locks::LOCK_HOLDERS.name,
    heap_by_owner: heap::HEAP_OBJECTS.name,
    heap_by_dominator: heap::HEAP_RETAINED.name,
    set_costs: sets::COSTS.name,
    build_overview: builds::BUILD.name,
    build_serial: builds::BUILD_SERIAL.name,
    build_steps: builds::BUILD_STEPS.name,
};

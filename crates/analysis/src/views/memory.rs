//! How much memory was held, page faults and allocations.

use tracewell_model::Row;
use tracewell_model::flags;
use tracewell_model::tables::{Allocation, Fault};
use tracewell_query::graph::Graph;

use super::counters::{self, COUNTERS};
use super::needs::Needs;
use super::view::{NextStep, Source, View, group};

pub const VIEWS: &[View] = &[MEMORY, FAULTS, ALLOCATIONS];

const MEMORY: View = View {
    name: "memory",
    title: "Memory use",
    group: group::MEMORY,
    question: "How much memory did the machine and each process hold?",
    source: Source::Derived(counters::in_bytes_of_memory),
    conditions: &["value != null"],
    default_measures: &["max(value)", "mean(value)", "min(value)"],
    is_pivot: true,
    next_step: NextStep::Nothing,
    ..COUNTERS
};

pub const FAULTS: View = View {
    name: "faults",
    title: "Page faults",
    group: group::MEMORY,
    question: "Where did page faults hold programs up?",
    source: Source::Table(Fault::TABLE),
    main_columns: &["time_ns", "duration_ns", "process", "pid", "kind", "address", "bytes", "path"],
    default_by: &["process", "kind", "path"],
    default_measures: &["count", "sum(duration_ns)", "sum(bytes)"],
    graph: Some(Graph::rows_per_second("process")),
    needs: Needs::kernel(&[flags::HARD_FAULTS], &["HardFault"], "--on HARD_FAULTS --stacks HARD_FAULTS"),
    ..View::PLAIN
};

pub const ALLOCATIONS: View = View {
    name: "allocations",
    title: "Allocations",
    group: group::MEMORY,
    question: "Who took memory, and who gave it back?",
    source: Source::Table(Allocation::TABLE),
    main_columns: &["time_ns", "process", "pid", "kind", "operation", "address", "bytes", "stack"],
    default_by: &["process", "kind", "operation"],
    default_measures: &["sum(bytes)", "count"],
    unlike: &["kind", "operation"],
    preferred: &["kind = managed", "kind = heap", "operation = allocate"],
    graph: Some(Graph::rate("bytes", "operation")),
    needs: Needs::kernel(&[flags::VIRT_ALLOC], &["VirtualAlloc"], "--preset memory"),
    ..View::PLAIN
};

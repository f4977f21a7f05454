//! The views of a managed runtime.

use tracewell_model::Row;
use tracewell_model::tables::{Allocation, Compilation, Contention, Exception, Gc, GcGeneration, Task};
use tracewell_query::graph::{Graph, LaneStyle};

use super::needs::Needs;
use super::view::{NextStep, Source, StackFeed, View};

pub const VIEWS: &[View] =
    &[GCS, GC_SUMMARY, GC_GENERATIONS, MANAGED_ALLOCATIONS, JIT, EXCEPTIONS, CONTENTIONS, TASKS];

const MANAGED: View = View {
    group: ".NET",
    needs: Needs::other(
        "No .NET or Java runtime reported any.",
        &[
            "tracewell record --preset dotnet -- CMD",
            "xperf -start User -on Microsoft-Windows-DotNETRuntime:0xC019:5:'stack'",
        ],
    ),
    ..View::PLAIN
};

pub const GCS: View = View {
    name: "gcs",
    title: "Garbage collections",
    question: "When did each collection pause its program, why, and what did it leave?",
    source: Source::Table(Gc::TABLE),
    main_columns: &[
        "time_ns",
        "process",
        "pid",
        "number",
        "generation",
        "reason",
        "kind",
        "pause_ns",
        "heap_before_bytes",
        "heap_after_bytes",
        "promoted_bytes",
    ],
    default_by: &["process", "generation", "reason"],
    default_measures: &["sum(pause_ns)", "count", "max(pause_ns)", "max(heap_after_bytes)"],
    graph: Some(Graph::Lanes(LaneStyle {
        label: "process",
        largest_by: Some("duration_ns"),
        ..LaneStyle::by("generation")
    })),
    ..MANAGED
};

pub const GC_SUMMARY: View = View {
    name: "gc_summary",
    title: "GC statistics",
    question: "What did each generation's collections cost?",
    source: Source::Table(Gc::TABLE),
    main_columns: &["time_ns", "process", "pid", "generation", "reason", "pause_ns"],
    default_by: &["process", "pid", "generation", "reason"],
    default_measures: &[
        "sum(pause_ns)",
        "count",
        "mean(pause_ns)",
        "max(pause_ns)",
        "sum(allocated_bytes)",
        "max(heap_after_bytes)",
    ],
    is_pivot: true,
    ..MANAGED
};

pub const GC_GENERATIONS: View = View {
    name: "gc_generations",
    title: "GC generations",
    question: "How large and how fragmented was each generation of each heap, and what survived?",
    source: Source::Table(GcGeneration::TABLE),
    main_columns: &[
        "time_ns",
        "process",
        "number",
        "heap",
        "generation",
        "before_bytes",
        "after_bytes",
        "fragmentation_percent",
        "survived_percent",
        "pinned_bytes",
    ],
    default_by: &["process", "generation", "heap"],
    default_measures: &[
        "max(before_bytes)",
        "max(after_bytes)",
        "max(fragmentation_bytes)",
        "sum(survived_bytes)",
    ],
    graph: Some(Graph::rate("survived_bytes", "generation")),
    next_step: NextStep::Nothing,
    ..MANAGED
};

pub const MANAGED_ALLOCATIONS: View = View {
    name: "managed_allocations",
    title: "Managed allocations",
    question: "Which types were allocated, and where?",
    source: Source::Table(Allocation::TABLE),
    conditions: &["kind = managed"],
    main_columns: &["time_ns", "process", "pid", "bytes", "large", "type", "stack"],
    default_by: &["process", "type", "large", "stack"],
    default_measures: &["sum(bytes)", "count"],
    graph: Some(Graph::rate("bytes", "process")),
    next_step: NextStep::Nothing,
    is_pivot: true,
    ..MANAGED
};

pub const JIT: View = View {
    name: "jit",
    title: "JIT compilation",
    question: "Which methods were compiled, and how long did that take?",
    source: Source::Table(Compilation::TABLE),
    main_columns: &[
        "time_ns",
        "duration_ns",
        "process",
        "tid",
        "tier",
        "il_bytes",
        "native_bytes",
        "module",
        "method",
    ],
    default_by: &["process", "module", "tier"],
    default_measures: &["sum(duration_ns)", "count", "sum(il_bytes)", "sum(native_bytes)"],
    graph: Some(Graph::busy("threads compiling", "process")),
    ..MANAGED
};

pub const EXCEPTIONS: View = View {
    name: "exceptions",
    title: "Exceptions",
    question: "Which exceptions were thrown, and where?",
    source: Source::Table(Exception::TABLE),
    main_columns: &["time_ns", "process", "tid", "type", "message", "stack"],
    default_by: &["process", "type", "stack"],
    graph: Some(Graph::rows_per_second("process")),
    ..MANAGED
};

pub const CONTENTIONS: View = View {
    name: "contentions",
    title: "Lock contention",
    question: "Where did threads wait for managed locks?",
    source: Source::Table(Contention::TABLE),
    main_columns: &["time_ns", "duration_ns", "process", "tid", "lock", "owner_tid", "stack"],
    default_by: &["process", "stack"],
    default_measures: &["sum(duration_ns)", "count", "max(duration_ns)"],
    graph: Some(Graph::busy("threads waiting", "process")),
    ..MANAGED
};

pub const TASKS: View = View {
    name: "tasks",
    title: "Tasks and activities",
    question: "Where did each asynchronous request spend its time?",
    source: Source::Table(Task::TABLE),
    main_columns: &["time_ns", "duration_ns", "process", "tid", "state", "task_id", "activity", "stack"],
    default_by: &["process", "activity", "state"],
    default_measures: &["sum(duration_ns)", "count"],
    unlike: &["state"],
    graph: Some(Graph::Lanes(LaneStyle { largest_by: Some("duration_ns"), ..LaneStyle::by("state") })),
    preferred: &["state = awaiting"],
    stacks: StackFeed::Tasks,
    ..MANAGED
};

//! What threads and CPUs were doing between samples.

use tracewell_model::Row;
use tracewell_model::flags;
use tracewell_model::tables::{Interrupt, Slice, Syscall, Wait};
use tracewell_query::graph::{Graph, LaneStyle, LaneTitle};

use super::needs::Needs;
use super::view::{NextStep, Source, View, group};

pub const VIEWS: &[View] = &[SLICES, WAITS, INTERRUPTS, SYSCALLS];

pub const SLICES: View = View {
    name: "slices",
    title: "CPU scheduling",
    group: group::COMPUTATION,
    question: "Which thread had each CPU, and for how long?",
    source: Source::Table(Slice::TABLE),
    main_columns: &["time_ns", "duration_ns", "process", "pid", "tid", "cpu", "priority"],
    default_by: &["process", "tid"],
    default_measures: &["sum(duration_ns)", "count"],
    graph: Some(Graph::Lanes(LaneStyle {
        title: LaneTitle::After("CPU"),
        label: "process",
        ..LaneStyle::by("cpu")
    })),
    needs: Needs::kernel(&[flags::CSWITCH], &[], "--preset waits"),
    ..View::PLAIN
};

pub const WAITS: View = View {
    name: "waits",
    title: "Waits",
    group: group::COMPUTATION,
    question: "What did threads wait for, and who woke them?",
    source: Source::Table(Wait::TABLE),
    main_columns: &[
        "time_ns",
        "duration_ns",
        "ready_ns",
        "process",
        "tid",
        "reason",
        "object",
        "waker_process",
        "waker_tid",
        "woken_by",
        "stack",
    ],
    default_by: &["process", "tid", "stack"],
    default_measures: &["sum(duration_ns)", "count", "max(duration_ns)", "sum(ready_ns)"],
    graph: Some(Graph::busy("threads waiting", "process")),
    needs: Needs::kernel(&[flags::CSWITCH, flags::DISPATCHER], &["CSwitch", "ReadyThread"], "--preset waits"),
    next_step: NextStep::Chain,
    ..View::PLAIN
};

pub const INTERRUPTS: View = View {
    name: "interrupts",
    title: "Interrupts",
    group: group::COMPUTATION,
    question: "Which drivers kept CPUs from running threads?",
    source: Source::Table(Interrupt::TABLE),
    main_columns: &["time_ns", "duration_ns", "cpu", "kind", "name", "module", "function"],
    default_by: &["kind", "module", "name"],
    default_measures: &["sum(duration_ns)", "count", "max(duration_ns)"],
    graph: Some(Graph::busy("CPUs busy", "kind")),
    needs: Needs::kernel(&[flags::INTERRUPT, flags::DPC], &[], "--on INTERRUPT+DPC"),
    ..View::PLAIN
};

pub const SYSCALLS: View = View {
    name: "syscalls",
    title: "System calls",
    group: group::COMPUTATION,
    question: "Which system calls were made, and how long did they take?",
    source: Source::Table(Syscall::TABLE),
    main_columns: &["time_ns", "duration_ns", "process", "tid", "name", "function", "result", "stack"],
    default_by: &["process", "name", "function"],
    default_measures: &["count", "sum(duration_ns)"],
    graph: Some(Graph::rows_per_second("process")),
    needs: Needs::kernel(&[flags::SYSCALL], &["SyscallEnter"], "--on SYSCALL --stacks SYSCALL"),
    ..View::PLAIN
};

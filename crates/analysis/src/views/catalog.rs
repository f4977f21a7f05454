//! Every view.

use std::sync::Arc;

use tracewell_model::Row;
use tracewell_model::tables::*;

use super::{Needs, Source, View, all_events, configuration, cpu, disk, lifetimes, managed, net_memory};
use crate::graph::Graph;
use crate::heap;
use crate::relation::Extended;
use crate::{Analysis, Relation, Result, Unit};

const ACTIVITY: &str = "System activity";
const COMPUTATION: &str = "Computation";
const STORAGE: &str = "Storage";
const NETWORK: &str = "Network";
const MEMORY: &str = "Memory";
const CONFIGURATION: &str = "Configuration";

/// What a view has unless it says otherwise.
pub(super) const PLAIN: View = View {
    name: "",
    title: "",
    group: ACTIVITY,
    question: "",
    source: Source::Table(Event::TABLE),
    conditions: &[],
    main_columns: &[],
    default_by: &[],
    default_measures: &["count"],
    unlike: &[],
    is_pivot: false,
    graph: None,
    needs: Needs::PROVIDER,
};

const NET_HEAP: View = View {
    name: "net_heap",
    title: "Outstanding heap blocks",
    group: MEMORY,
    question: "Which calls took heap memory that was not given back?",
    source: Source::Derived(net_memory::of_heaps),
    main_columns: &["time_ns", "process", "pid", "address", "bytes", "unmatched", "stack"],
    default_by: &["process", "stack"],
    default_measures: &["sum(bytes)", "sum(count)", "sum(unmatched)"],
    graph: Some(Graph::Level { column: "bytes", by: "process" }),
    needs: Needs::HEAP_BLOCKS,
    is_pivot: true,
    ..PLAIN
};

const HEAP_OBJECTS: View = View {
    name: "heap_objects",
    title: "Heap objects",
    group: MEMORY,
    question: "Which objects does a heap snapshot hold, and which types own them?",
    source: Source::Derived(heap::views::by_owners),
    main_columns: &["object", "address", "bytes", "retained_bytes", "reachable", "type"],
    default_by: &["type"],
    default_measures: &["sum(weight)", "sum(count)", "max(retained_bytes)"],
    needs: Needs::SNAPSHOT,
    ..PLAIN
};

pub const VIEWS: &[View] = &[
    View {
        name: "processes",
        title: "Processes",
        group: ACTIVITY,
        question: "Which programs ran, with what command line, and for how long?",
        source: Source::Processes(lifetimes::processes),
        main_columns: &[
            "pid",
            "parent_pid",
            "name",
            "cpu_ns",
            "start_ns",
            "end_ns",
            "exit_code",
            "command_line",
        ],
        default_measures: &["sum(cpu_ns)", "count"],
        graph: Some(Graph::Lanes { by: "pid" }),
        needs: Needs::PROCESSES,
        ..PLAIN
    },
    View {
        name: "process_tree",
        title: "Process tree",
        group: ACTIVITY,
        question: "Which process started which?",
        source: Source::Processes(lifetimes::process_tree),
        main_columns: &["pid", "cpu_ns", "start_ns", "end_ns", "exit_code", "name"],
        default_measures: &["sum(cpu_ns)", "count"],
        needs: Needs::PROCESSES,
        ..PLAIN
    },
    View {
        name: "threads",
        title: "Threads",
        group: ACTIVITY,
        question: "Which threads did each process have?",
        source: Source::Names(lifetimes::threads),
        main_columns: &["process", "pid", "tid", "start_ns", "end_ns", "name"],
        default_by: &["process"],
        graph: Some(Graph::Lanes { by: "tid" }),
        needs: Needs::PROCESSES,
        ..PLAIN
    },
    View {
        name: "images",
        title: "Images",
        group: ACTIVITY,
        question: "Which binaries were loaded, and where?",
        source: Source::Names(lifetimes::images),
        main_columns: &["process", "pid", "address", "bytes", "start_ns", "end_ns", "path"],
        default_by: &["process"],
        default_measures: &["count", "sum(bytes)"],
        needs: Needs::IMAGES,
        ..PLAIN
    },
    View {
        name: "events",
        title: "Generic events",
        group: ACTIVITY,
        question: "What did providers report?",
        source: Source::Table(Event::TABLE),
        main_columns: &["time_ns", "process", "pid", "tid", "provider", "event", "fields"],
        default_by: &["provider", "event"],
        graph: Some(Graph::Rate { column: None, by: "provider" }),
        ..PLAIN
    },
    View {
        name: "spans",
        title: "Spans",
        group: ACTIVITY,
        question: "How long did things with a start and a stop take?",
        source: Source::Table(Span::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "tid", "name", "detail"],
        default_by: &["name"],
        default_measures: &["sum(duration_ns)", "count", "max(duration_ns)"],
        graph: Some(Graph::Lanes { by: "name" }),
        needs: Needs::SPANS,
        ..PLAIN
    },
    View {
        name: "marks",
        title: "Marks",
        group: ACTIVITY,
        question: "Which moments were marked?",
        source: Source::Table(Mark::TABLE),
        main_columns: &["time_ns", "text"],
        graph: Some(Graph::Marks),
        needs: Needs::MARKS,
        ..PLAIN
    },
    View {
        name: "counters",
        title: "Counters",
        group: ACTIVITY,
        question: "How did each counter change?",
        source: Source::Table(Counter::TABLE),
        main_columns: &["time_ns", "process", "pid", "value", "name"],
        default_by: &["name", "process"],
        default_measures: &["count", "mean(value)", "min(value)", "max(value)"],
        unlike: &["name"],
        graph: Some(Graph::Line { by: "name" }),
        needs: Needs::MEMORY_COUNTERS,
        ..PLAIN
    },
    View {
        name: "cpu_sampled",
        title: "CPU usage (sampled)",
        group: COMPUTATION,
        question: "Which processes and functions used the CPU?",
        source: Source::Derived(cpu::sampled),
        main_columns: &["time_ns", "process", "pid", "tid", "cpu", "module", "function", "stack"],
        default_by: &["process", "stack", "module", "function"],
        default_measures: &["sum(weight)", "count"],
        unlike: &["event"],
        graph: Some(Graph::Busy { label: "CPUs busy", by: "process" }),
        needs: Needs::SAMPLES,
        conditions: &["idle = false"],
        is_pivot: true,
    },
    View {
        name: "cpu_precise",
        title: "CPU usage (precise)",
        group: COMPUTATION,
        question: "When was each thread running, ready and waiting, and who woke it?",
        source: Source::Derived(cpu::precise),
        main_columns: &[
            "time_ns",
            "duration_ns",
            "state",
            "process",
            "tid",
            "ready_ns",
            "reason",
            "waker_process",
            "waker_tid",
            "woken_by",
            "stack",
        ],
        default_by: &["process", "tid", "stack"],
        default_measures: &["sum(running_ns)", "sum(ready_ns)", "sum(waiting_ns)", "count"],
        graph: Some(Graph::Lanes { by: "tid" }),
        needs: Needs::SWITCHES,
        is_pivot: true,
        ..PLAIN
    },
    View {
        name: "thread_time",
        title: "Thread time",
        group: COMPUTATION,
        question: "How does each thread's life divide into running, ready and waiting?",
        source: Source::Totals(cpu::thread_time, &[Slice::TABLE, Wait::TABLE]),
        main_columns: &[
            "process",
            "pid",
            "tid",
            "life_ns",
            "running_ns",
            "ready_ns",
            "waiting_ns",
            "unknown_ns",
            "thread",
        ],
        default_measures: &["sum(running_ns)", "sum(ready_ns)", "sum(waiting_ns)"],
        needs: Needs::SWITCHES,
        ..PLAIN
    },
    View {
        name: "utilization",
        title: "Utilization",
        group: COMPUTATION,
        question: "How busy was each CPU, and with which process?",
        source: Source::Totals(cpu::utilization, &[Slice::TABLE, Sample::TABLE]),
        main_columns: &["cpu", "process", "pid", "cpu_ns", "percent"],
        default_by: &["cpu", "process"],
        default_measures: &["sum(cpu_ns)", "sum(percent)"],
        needs: Needs::SAMPLES,
        ..PLAIN
    },
    View {
        name: "samples",
        title: "Samples",
        group: COMPUTATION,
        question: "What was each CPU running, sample by sample?",
        source: Source::Table(Sample::TABLE),
        main_columns: &["time_ns", "process", "pid", "tid", "cpu", "stack"],
        default_by: &["event", "process"],
        default_measures: &["sum(weight)", "count"],
        unlike: &["event"],
        graph: Some(Graph::Rate { column: None, by: "process" }),
        needs: Needs::SAMPLES,
        ..PLAIN
    },
    View {
        name: "costs",
        title: "Costs across traces",
        group: COMPUTATION,
        question: "What did each stack cost in each trace of a set?",
        source: Source::Table(Cost::TABLE),
        main_columns: &["scenario", "host", "build", "date", "weight", "count", "stack"],
        default_by: &["scenario", "date", "build", "host", "trace"],
        default_measures: &["sum(weight)", "sum(count)"],
        needs: Needs::SET,
        is_pivot: true,
        ..PLAIN
    },
    View {
        name: "slices",
        title: "CPU scheduling",
        group: COMPUTATION,
        question: "Which thread had each CPU, and for how long?",
        source: Source::Table(Slice::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "pid", "tid", "cpu", "priority"],
        default_by: &["process", "tid"],
        default_measures: &["sum(duration_ns)", "count"],
        graph: Some(Graph::Lanes { by: "cpu" }),
        needs: Needs::SLICES,
        ..PLAIN
    },
    View {
        name: "waits",
        title: "Waits",
        group: COMPUTATION,
        question: "What did threads wait for, and who woke them?",
        source: Source::Table(Wait::TABLE),
        main_columns: &[
            "time_ns",
            "duration_ns",
            "ready_ns",
            "process",
            "tid",
            "reason",
            "waker_process",
            "waker_tid",
            "woken_by",
            "stack",
        ],
        default_by: &["process", "tid", "stack"],
        default_measures: &["sum(duration_ns)", "count", "max(duration_ns)", "sum(ready_ns)"],
        graph: Some(Graph::Busy { label: "threads waiting", by: "process" }),
        needs: Needs::SWITCHES,
        ..PLAIN
    },
    View {
        name: "interrupts",
        title: "Interrupts",
        group: COMPUTATION,
        question: "Which drivers kept CPUs from running threads?",
        source: Source::Table(Interrupt::TABLE),
        main_columns: &["time_ns", "duration_ns", "cpu", "kind", "name", "module", "function"],
        default_by: &["kind", "module", "name"],
        default_measures: &["sum(duration_ns)", "count", "max(duration_ns)"],
        graph: Some(Graph::Busy { label: "CPUs busy", by: "kind" }),
        needs: Needs::INTERRUPTS,
        ..PLAIN
    },
    View {
        name: "syscalls",
        title: "System calls",
        group: COMPUTATION,
        question: "Which system calls were made, and how long did they take?",
        source: Source::Table(Syscall::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "tid", "name", "function", "result", "stack"],
        default_by: &["process", "name", "function"],
        default_measures: &["count", "sum(duration_ns)"],
        graph: Some(Graph::Rate { column: None, by: "process" }),
        needs: Needs::SYSCALLS,
        ..PLAIN
    },
    View {
        name: "disk_io",
        title: "Disk I/O",
        group: STORAGE,
        question: "What did the disks read and write, and how fast?",
        source: Source::Derived(disk::with_queues),
        main_columns: &[
            "time_ns",
            "duration_ns",
            "service_ns",
            "queue_depth",
            "process",
            "operation",
            "disk",
            "bytes",
            "path",
        ],
        default_by: &["process", "operation", "path"],
        default_measures: &["sum(bytes)", "count", "sum(duration_ns)", "sum(service_ns)", "max(queue_depth)"],
        graph: Some(Graph::Rate { column: Some("bytes"), by: "process" }),
        needs: Needs::DISK,
        ..PLAIN
    },
    View {
        name: "file_io",
        title: "File I/O",
        group: STORAGE,
        question: "What was done to which files?",
        source: Source::Table(FileIo::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "pid", "operation", "bytes", "result", "path"],
        default_by: &["process", "operation", "path"],
        default_measures: &["count", "sum(bytes)", "sum(duration_ns)"],
        graph: Some(Graph::Rate { column: None, by: "process" }),
        needs: Needs::FILES,
        ..PLAIN
    },
    View {
        name: "registry",
        title: "Registry",
        group: STORAGE,
        question: "Which registry keys were read and written?",
        source: Source::Table(Registry::TABLE),
        main_columns: &["time_ns", "process", "pid", "operation", "result", "value", "key"],
        default_by: &["process", "operation", "key"],
        default_measures: &["count", "sum(duration_ns)"],
        graph: Some(Graph::Rate { column: None, by: "process" }),
        needs: Needs::REGISTRY,
        ..PLAIN
    },
    View {
        name: "network",
        title: "Network",
        group: NETWORK,
        question: "Who sent and received what, and with whom?",
        source: Source::Table(Network::TABLE),
        main_columns: &[
            "time_ns",
            "process",
            "pid",
            "operation",
            "protocol",
            "local_port",
            "remote_address",
            "remote_port",
            "bytes",
            "stack",
        ],
        default_by: &["process", "operation", "remote_address"],
        default_measures: &["sum(bytes)", "count"],
        graph: Some(Graph::Rate { column: Some("bytes"), by: "process" }),
        needs: Needs::NETWORK_TRAFFIC,
        ..PLAIN
    },
    View {
        name: "memory",
        title: "Memory use",
        group: MEMORY,
        question: "How much memory did the machine and each process hold?",
        source: Source::Derived(counters_in_bytes),
        main_columns: &["time_ns", "process", "pid", "value", "name"],
        default_by: &["name", "process"],
        default_measures: &["max(value)", "mean(value)", "min(value)"],
        unlike: &["name"],
        graph: Some(Graph::Line { by: "name" }),
        needs: Needs::MEMORY_COUNTERS,
        conditions: &["name ~ bytes$"],
        is_pivot: true,
    },
    View {
        name: "faults",
        title: "Page faults",
        group: MEMORY,
        question: "Where did page faults hold programs up?",
        source: Source::Table(Fault::TABLE),
        main_columns: &["time_ns", "duration_ns", "process", "pid", "kind", "address", "bytes", "path"],
        default_by: &["process", "kind", "path"],
        default_measures: &["count", "sum(duration_ns)", "sum(bytes)"],
        graph: Some(Graph::Rate { column: None, by: "process" }),
        needs: Needs::FAULTS,
        ..PLAIN
    },
    View {
        name: "allocations",
        title: "Allocations",
        group: MEMORY,
        question: "Who took memory, and who gave it back?",
        source: Source::Table(Allocation::TABLE),
        main_columns: &["time_ns", "process", "pid", "kind", "operation", "address", "bytes", "stack"],
        default_by: &["process", "kind", "operation"],
        default_measures: &["sum(bytes)", "count"],
        unlike: &["kind", "operation"],
        graph: Some(Graph::Rate { column: Some("bytes"), by: "operation" }),
        needs: Needs::ALLOCATIONS,
        ..PLAIN
    },
    NET_HEAP,
    View {
        name: "net_virtual",
        title: "Outstanding pages",
        question: "Which calls committed or mapped memory that was not given back?",
        source: Source::Derived(net_memory::of_pages),
        needs: Needs::ALLOCATIONS,
        ..NET_HEAP
    },
    HEAP_OBJECTS,
    View {
        name: "heap_retained",
        title: "Retained size",
        question: "What would be freed with the objects of each type?",
        source: Source::Derived(heap::views::by_dominators),
        default_by: &["stack"],
        default_measures: &["sum(weight)", "sum(count)"],
        ..HEAP_OBJECTS
    },
    View {
        name: "heap_references",
        title: "Heap references",
        question: "Which types refer to which, as owners or not?",
        source: Source::Derived(heap::views::references),
        main_columns: &["source", "target", "primary", "field", "source_type", "target_type"],
        default_by: &["target_type", "primary", "source_type"],
        default_measures: &["count", "min(source_depth)"],
        ..HEAP_OBJECTS
    },
    managed::GCS,
    managed::GC_SUMMARY,
    managed::MANAGED_ALLOCATIONS,
    managed::JIT,
    managed::EXCEPTIONS,
    managed::CONTENTIONS,
    managed::TASKS,
    View {
        name: "services",
        title: "Services",
        group: CONFIGURATION,
        question: "Which Windows services were there, and in which process?",
        source: Source::Names(configuration::services),
        main_columns: &["pid", "state", "name", "display_name"],
        needs: Needs::CONFIGURATION_RUNDOWN,
        ..PLAIN
    },
    View {
        name: "configuration",
        title: "System configuration",
        group: CONFIGURATION,
        question: "What machine was this?",
        source: Source::Names(configuration::settings),
        main_columns: &["category", "item", "property", "value"],
        default_by: &["category", "item"],
        needs: Needs::CONFIGURATION_RUNDOWN,
        ..PLAIN
    },
];

/// What the `events` command lists. It repeats the other views, so it is not among them.
pub const ALL_EVENTS: View = View {
    name: "all_events",
    title: "All events",
    group: ACTIVITY,
    question: "What happened, in order?",
    source: Source::Derived(all_events::merged),
    main_columns: &["time_ns", "process", "pid", "tid", "provider", "event", "fields"],
    default_by: &["provider", "event"],
    graph: Some(Graph::Rate { column: None, by: "provider" }),
    ..PLAIN
};

fn counters_in_bytes(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let mut counters = Extended::new(analysis.stored(Counter::TABLE));
    counters.set_unit(counters.find("value")?, Unit::Bytes);
    Ok(Arc::new(counters))
}

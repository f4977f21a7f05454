//! WPA's tables and columns, as this program's views and their columns.

use tracewell_analysis::views::{
    View, counters, cpu, desktop, drivers, events, gpu, handles, lifetimes, memory, storage,
};

use super::columns::Form::{Bytes, Count, Duration, InView, Share, Stack, Time, Value};
use super::columns::Source::{
    EachRow, EventField, Field, Formula, Lifetime, OfWait, ReadyTime, Waker, WasBlocked,
};
use super::columns::{Column, Form, Source, Word};

/// What a table's rows are, which says what other columns it has.
#[derive(Clone, Copy, PartialEq)]
pub enum RowKind {
    OfProcesses,
    OfThreads,
    /// Each has fields of its own.
    Events,
    /// Each is a time that a thread ran, and also tells of the wait before it.
    Runs,
}

pub struct Table {
    /// How the GUID of its graph begins.
    guid: &'static str,
    /// WPA 6.3 names some tables by an element of their own, where later versions have a GUID.
    element: Option<&'static str>,
    pub title: &'static str,
    pub view: &'static View,
    /// What the view's rows must meet, as `--where` takes it.
    pub conditions: &'static [&'static str],
    pub rows: RowKind,
    columns: &'static [Column],
}

const fn column(names: &'static [&'static str], form: Form, source: Source) -> Column {
    Column::new(names, form, source)
}

const OWN_PROCESS: Source = Source::Process { name: "process", pid: "pid" };
const START: Source = Field("time_ns");
const END: Source = Formula("time_ns + duration_ns");
const LENGTH: Source = Field("duration_ns");
const DURATION: Column = column(&["Duration"], Duration, LENGTH);
const START_TIME: Column = column(&["Start Time"], Time, START);
const END_TIME: Column = column(&["End Time"], Time, END);
const SIZE: Column = column(&["Size"], Bytes, Field("bytes"));
const CPU: Column = column(&["CPU"], Value, Field("cpu"));
const MODULE: Column = column(&["Module"], Value, Field("module"));
const FUNCTION: Column = column(&["Function"], Value, Field("function"));
const ADDRESS: Column = column(&["Address"], Value, Field("address"));
const LIFE_START: Column = column(&["Start Time"], Time, Field("start_ns"));
const LIFE_END: Column = column(&["End Time"], Time, Field("end_ns"));
const PERMANENCE: Column = column(
    &["Lifetime"],
    Value,
    Formula("iif(start_ns is null and end_ns is null, 'Permanent', 'Transient')"),
);

const OF_ALL: &[Column] = &[
    column(&["Process"], Value, OWN_PROCESS),
    column(&["Process Name"], Value, Field("process")),
    column(&["Process Id", "PID"], Value, Field("pid")),
    column(&["Count"], Count, EachRow),
];
const OF_THREADS: &[Column] = &[
    column(&["Thread ID", "Thread"], Value, Field("tid")),
    column(&["Thread Name"], Value, Field("thread")),
    column(&["Stack"], Stack, Field("stack")),
];

const TABLES: &[Table] = &[
    Table {
        guid: "b855361e",
        element: Some("CpuSamplingGraphTreeItem"),
        title: "CPU Usage (Sampled)",
        view: &cpu::CPU_SAMPLED,
        conditions: &[],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["Weight"], Duration, Field("weight")),
            column(&["Weight (in view)"], InView, Field("weight")),
            column(&["% Weight"], Share, Field("weight")),
            column(&["TimeStamp"], Time, START),
            MODULE,
            FUNCTION,
            CPU,
            column(&["DPC/ISR"], Value, Field("context")).with_words(&[
                Word { theirs: "ISR", ours: "interrupt" },
                Word { theirs: "Regular CPU Usage", ours: "" },
            ]),
            column(&["All Count"], Count, EachRow),
        ],
    },
    Table {
        guid: "2adccbce",
        element: None,
        title: "PMC Rollover",
        view: &cpu::CPU_SAMPLED,
        conditions: &["event != cpu"],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["Counter"], Value, Field("event")),
            column(&["Weight"], Value, Field("weight")),
            column(&["TimeStamp"], Time, START),
            MODULE,
            FUNCTION,
            CPU,
        ],
    },
    Table {
        guid: "c58f5fea",
        element: Some("CpuSchedulingWithReadyThreadGraphTreeItem"),
        title: "CPU Usage (Precise)",
        view: &cpu::CPU_PRECISE,
        conditions: &[],
        rows: RowKind::Runs,
        columns: &[
            column(&["New Process"], Value, OWN_PROCESS),
            column(&["New Process Name"], Value, Field("process")),
            column(&["New Thread Id"], Value, Field("tid")),
            column(&["New Thread Stack"], Stack, OfWait("stack")),
            column(&["Readying Process"], Value, Waker),
            column(&["Readying Process Name"], Value, OfWait("waker_process")),
            column(&["Readying Thread Id"], Value, OfWait("waker_tid")),
            column(&["Ready Thread Stack"], Stack, OfWait("waker_stack")),
            CPU,
            column(&["CPU Usage", "New Switch-In Time"], Duration, Field("running_ns")),
            column(&["CPU Usage (in view)"], InView, Field("running_ns")),
            column(&["% CPU Usage"], Share, Field("running_ns")),
            column(&["Time Since Last"], Duration, OfWait("duration_ns")),
            column(&["Waits"], Duration, OfWait("waiting_ns")),
            column(&["Ready"], Duration, OfWait("ready_ns")),
            column(&["Count:Waits"], Count, WasBlocked),
            column(&["Switch-In Time"], Time, START),
            column(&["Last Switch-Out Time"], Time, OfWait("time_ns")),
            column(&["Ready Time"], Time, ReadyTime),
            column(&["Next Switch-Out Time"], Time, Formula("time_ns + running_ns")),
            column(&["New In Pri"], Value, Field("priority")),
            column(&["New Prev Wait Reason"], Value, OfWait("reason")),
            column(&["Ready Thread In DPC"], Value, OfWait("woken_by")),
        ],
    },
    Table {
        guid: "12c5387c",
        element: Some("DiskIOGraphTreeItem"),
        title: "Disk Usage",
        view: &storage::DISK_IO,
        conditions: &[],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["Path Name", "Path Tree"], Value, Field("path")),
            column(&["IO Type"], Value, Field("operation")),
            column(&["IO Init Stack"], Stack, Field("stack")),
            SIZE,
            column(&["IO Time"], Duration, LENGTH),
            column(&["Disk Service Time"], Duration, Field("service_ns")),
            column(&["Init Time"], Time, START),
            column(&["Complete Time"], Time, END),
            column(&["Disk"], Value, Field("disk")),
            column(&["Min Offset", "Offset"], Value, Field("offset")),
            column(&["QD/I - Queue Depth at Init Time"], Value, Formula("queue_depth - 1")),
        ],
    },
    Table {
        guid: "e2a7d340",
        element: None,
        title: "File I/O",
        view: &storage::FILE_IO,
        conditions: &[],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["File Name", "File Path"], Value, Field("path")),
            column(&["Event Type"], Value, Field("operation"))
                .with_words(&[Word { theirs: "Create", ours: "open" }]),
            SIZE,
            column(&["Offset"], Value, Field("offset")),
            column(&["Result"], Value, Field("result")),
            column(&["Duration"], Duration, LENGTH),
            column(&["Start"], Time, START),
            column(&["End"], Time, END),
        ],
    },
    Table {
        guid: "7c60aeff",
        element: None,
        title: "Hard Faults",
        view: &memory::FAULTS,
        conditions: &["kind = hard"],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["File Name", "File Path", "Path Tree"], Value, Field("path")),
            column(&["ByteCount"], Bytes, Field("bytes")),
            column(&["IO Time", "Max IO Time", "Avg IO Time"], Duration, LENGTH),
            column(&["Log Time"], Time, END),
            column(&["Virtual Address"], Value, Field("address")),
        ],
    },
    Table {
        guid: "e97b189d",
        element: None,
        title: "Registry",
        view: &storage::REGISTRY,
        conditions: &[],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["Entire Key (Base+Remainder)", "Entire Key (Base+Remainder) Tree"], Value, Field("key")),
            column(&["Operation"], Value, Field("operation")),
            column(&["Status"], Value, Field("result")),
            column(&["Operation Time"], Time, START),
            column(&["Elapsed Time"], Duration, LENGTH),
        ],
    },
    Table {
        guid: "04f69f98",
        element: Some("GenericEventsGraphTreeItem"),
        title: "Generic Events",
        view: &events::EVENTS,
        conditions: &[],
        rows: RowKind::Events,
        columns: &[
            column(&["Provider Name"], Value, Field("provider")),
            column(&["Provider Id"], Value, Source::ProviderId),
            column(&["Event Name"], Value, Field("event")),
            column(&["Task Name"], Value, Formula("substr(event, 1, instr(event || '/', '/') - 1)")),
            column(&["Opcode Name"], Value, Formula("substr(event, instr(event || '/', '/') + 1)")),
            CPU,
            column(&["Time"], Time, START),
        ],
    },
    Table {
        guid: "1ce7fd53",
        element: None,
        title: "Regions of Interest",
        view: &events::SPANS,
        conditions: &[],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["Region", "Region Friendly Name"], Value, Field("name")),
            column(&["Instance Name"], Value, Field("detail")),
            column(&["Start Process"], Value, OWN_PROCESS),
            column(&["Start Thread"], Value, Field("tid")),
            column(&["Start Process Name", "Start Process (Name)"], Value, Field("process")),
            column(&["Duration"], Duration, LENGTH),
            column(&["Start Time"], Time, START),
            column(&["Stop Time"], Time, END),
        ],
    },
    Table {
        guid: "b186f02d",
        element: None,
        title: "Processes",
        view: &lifetimes::PROCESSES,
        conditions: &[],
        rows: RowKind::OfProcesses,
        columns: &[
            column(&["Process", "Process Tree"], Value, Source::Process { name: "name", pid: "pid" }),
            column(&["Process Name"], Value, Field("name")),
            column(&["Command Line"], Value, Field("command_line")),
            column(&["Parent PID", "Parent Process ID"], Value, Field("parent_pid")),
            column(&["Exit Code"], Value, Field("exit_code")),
            LIFE_START,
            LIFE_END,
            column(&["Duration", "Avg Duration"], Duration, Lifetime),
            PERMANENCE,
        ],
    },
    Table {
        guid: "a20f1ccd",
        element: None,
        title: "Thread Lifetimes",
        view: &lifetimes::THREADS,
        conditions: &[],
        rows: RowKind::OfProcesses,
        columns: &[
            column(&["Thread ID"], Value, Field("tid")),
            column(&["Thread Name"], Value, Field("name")),
            LIFE_START,
            LIFE_END,
            column(&["Duration"], Duration, Lifetime),
            PERMANENCE,
        ],
    },
    Table {
        guid: "a1df89f9",
        element: None,
        title: "Images",
        view: &lifetimes::IMAGES,
        conditions: &[],
        rows: RowKind::OfProcesses,
        columns: &[
            column(&["Image Name"], Value, Field("module")),
            column(&["Image Path"], Value, Field("path")),
            column(&["ImageSize"], Bytes, Field("bytes")),
            LIFE_START,
            LIFE_END,
        ],
    },
    Table {
        guid: "3dd69094",
        element: Some("MemInfoWsGraphTreeItem"),
        title: "Virtual Memory Snapshots",
        view: &counters::COUNTERS,
        conditions: &["pid != null", "name ~ ^((private_)?working_set|commit|virtual)_bytes$"],
        rows: RowKind::OfProcesses,
        columns: &[
            column(&["Time"], Time, START),
            column(&["Working Set"], Bytes, Formula("iif(name = 'working_set_bytes', value, null)")),
            column(
                &["Private Working Set"],
                Bytes,
                Formula("iif(name = 'private_working_set_bytes', value, null)"),
            ),
            column(&["Commit"], Bytes, Formula("iif(name = 'commit_bytes', value, null)")),
            column(&["Virtual Size"], Bytes, Formula("iif(name = 'virtual_bytes', value, null)")),
        ],
    },
    Table {
        guid: "e6a4a964",
        element: Some("CommitLifetimeGraphTreeItem"),
        title: "VirtualAlloc Commit LifeTimes",
        view: &memory::ALLOCATIONS,
        conditions: &["kind = virtual", "operation = allocate"],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["Commit Stack"], Stack, Field("stack")),
            SIZE,
            column(&["Commit Time"], Time, START),
            ADDRESS,
        ],
    },
    Table {
        guid: "1a64d983",
        element: Some("FullHeapGraphTreeItem"),
        title: "Heap Allocations",
        view: &memory::ALLOCATIONS,
        conditions: &["kind = heap", "operation = allocate"],
        rows: RowKind::OfThreads,
        columns: &[SIZE, column(&["AllocTime"], Time, START), ADDRESS],
    },
    Table {
        guid: "920e6241",
        element: None,
        title: "UI Delays",
        view: &desktop::UI_DELAYS,
        conditions: &[],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["Delay Type"], Value, Field("kind")).with_words(&[
                Word { theirs: "MsgCheck Delay", ours: "messages" },
                Word { theirs: "Input Delay", ours: "input" },
            ]),
            column(&["Top Level Class Name"], Value, Field("window_class")),
            DURATION,
            START_TIME,
            END_TIME,
        ],
    },
    Table {
        guid: "3c18eb9c",
        element: None,
        title: "Window in Focus",
        view: &desktop::WINDOW_FOCUS,
        conditions: &[],
        rows: RowKind::OfProcesses,
        columns: &[column(&["Thread Id"], Value, Field("tid")), DURATION, START_TIME, END_TIME],
    },
    Table {
        guid: "b859d131",
        element: None,
        title: "GPU Utilization (FM)",
        view: &gpu::GPU,
        conditions: &[],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["GPU Time"], Duration, LENGTH),
            column(&["Submitted To HW"], Time, Formula("time_ns - queued_ns")),
            column(&["Start Execution"], Time, START),
            column(&["Finished"], Time, END),
            column(&["A/N/E"], Value, Formula("adapter || '/' || engine")),
        ],
    },
    Table {
        guid: "1fe3bbaa",
        element: None,
        title: "Mini-Filter Delays",
        view: &drivers::MINIFILTERS,
        conditions: &[],
        rows: RowKind::OfThreads,
        columns: &[
            column(&["Mini-Filter Driver"], Value, Field("module")),
            column(&["Major Function Name", "Major Function Name (Count)"], Value, Field("operation")),
            column(&["EventType"], Value, Field("kind")),
            column(&["File Name"], Value, Field("path")),
            DURATION,
            column(&["Start"], Time, START),
            column(&["End"], Time, END),
        ],
    },
    Table {
        guid: "7b47975b",
        element: Some("HandleGraphTreeItem"),
        title: "Handles",
        view: &handles::HANDLES,
        conditions: &["outstanding = 1"],
        rows: RowKind::OfProcesses,
        columns: &[
            column(&["Handle Type"], Value, Field("type")),
            column(&["Owning Process"], Value, OWN_PROCESS),
            column(&["Owning Process Name"], Value, Field("process")),
            column(&["Creating Process Name"], Value, Field("opened_by")),
            column(&["Object Name"], Value, Field("object")),
            column(&["Handle"], Value, Field("handle")),
            column(&["Create Stack"], Stack, Field("stack")),
            column(&["Create Time"], Time, START),
            column(&["Close Time"], Time, Field("closed_ns")),
        ],
    },
];

/// By the GUID of its graph, or by its element.
pub fn find(id: &str) -> Option<&'static Table> {
    let guid = id.trim_start_matches('{').to_lowercase();
    TABLES.iter().find(|table| guid.starts_with(table.guid) || table.element == Some(id))
}

/// WPA 6.3 ends a column's name with its unit, as in `Waits (us)`: the name without it, and its cell format.
pub fn split_unit(name: &str) -> (&str, Option<&'static str>) {
    let units = [(" (s)", "sN"), (" (ms)", "mN"), (" (us)", "uN"), (" (MB)", "MB")];
    units
        .iter()
        .find_map(|&(unit, format)| Some((name.strip_suffix(unit)?, Some(format))))
        .unwrap_or((name, None))
}

fn event_field(name: &str) -> Option<Column> {
    let number: u32 = name.strip_prefix("Field ")?.parse().ok()?;
    Some(column(&[], Value, EventField(number.checked_sub(1)?)))
}

impl Table {
    /// Letter case, spaces and a unit do not matter, as they differ between WPA's versions.
    pub fn column(&self, name: &str) -> Option<Column> {
        let plain = |name: &str| split_unit(name).0.replace(' ', "").to_lowercase();
        let wanted = plain(name);
        let of_threads = if self.rows == RowKind::OfProcesses { &[] } else { OF_THREADS };
        let mut all = self.columns.iter().chain(OF_ALL).chain(of_threads);
        match all.find(|column| column.names.iter().any(|known| plain(known) == wanted)) {
            None if self.rows == RowKind::Events => event_field(name),
            found => found.copied(),
        }
    }
}

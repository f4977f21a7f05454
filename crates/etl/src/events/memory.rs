//! Page faults, allocations and memory counters.

use tracewell_fields::Decoded;
use tracewell_model::tables::{Allocation, Counter, Fault};
use tracewell_model::{Address, ProcessId};

use super::event::{Event, Outcome};
use super::io::paths::Paths;
use super::sink::Sink;
use crate::ids::hook;

const PAGE_BYTES: f64 = 4096.0;
/// By opcode, from 10.
const FAULTS: [&str; 6] =
    ["transition", "demand_zero", "copy_on_write", "guard_page", "hard", "access_violation"];
const MEM_COMMIT: u64 = 0x1000;
const MEM_RESERVE: u64 = 0x2000;
const MEM_DECOMMIT: u64 = 0x4000;

pub(super) fn fault(sink: &mut Sink, id: u16, event: &Event, fields: &Decoded) -> Option<Outcome> {
    let kind = sink.word(FAULTS[usize::from(id - hook::FAULT_FIRST)]);
    let address = fields.int("VirtualAddress")?;
    let time_ns = event.time_ns;
    let thread = event.actor();
    sink.push(&Fault { time_ns, thread, kind, address: Some(Address(address)), ..Fault::default() });
    Some(Outcome::Row)
}

pub(super) fn hard_fault(
    sink: &mut Sink,
    paths: &mut Paths,
    event: &Event,
    fields: &Decoded,
) -> Option<Outcome> {
    let bytes = fields.int("ByteCount")?;
    let (time_ns, duration_ns) = event.since(fields.int("InitialTime")?);
    let path = paths.of_handle(fields.int("FileObject")?);
    let row = Fault {
        time_ns,
        duration_ns: Some(duration_ns),
        thread: sink.thread(fields.int("ThreadID")),
        kind: sink.word("hard"),
        address: fields.int("VirtualAddress").map(Address),
        path: paths.name(sink.writer, path),
        bytes: Some(bytes as i64),
        stack: None,
    };
    sink.push(&row);
    Some(Outcome::Row)
}

pub(super) fn allocation(sink: &mut Sink, id: u16, event: &Event, fields: &Decoded) -> Option<Outcome> {
    let (kind, process) = match id {
        hook::VIRTUAL_ALLOC | hook::VIRTUAL_FREE => ("virtual", sink.process(fields.int("ProcessID"))),
        _ => ("heap", sink.process_of(event.actor())),
    };
    let mut push = |operation, address, size| {
        let row = Allocation {
            time_ns: event.time_ns,
            process,
            thread: event.actor(),
            kind: sink.word(kind),
            operation: sink.word(operation),
            address: Some(Address(fields.int(address)?)),
            bytes: fields.int(size).and_then(|bytes| bytes.try_into().ok()),
            ..Allocation::default()
        };
        sink.push(&row);
        Some(Outcome::Row)
    };
    match id {
        hook::HEAP_ALLOC => push("allocate", "AllocAddress", "AllocSize"),
        hook::HEAP_FREE => push("free", "FreeAddress", "FreeSize"),
        // A block that moves is also reported as an allocation and a free.
        hook::HEAP_REALLOC if fields.int("NewAllocAddress")? != fields.int("OldAllocAddress")? => {
            Some(Outcome::Noted)
        }
        hook::HEAP_REALLOC => {
            push("free", "OldAllocAddress", "OldAllocSize")?;
            push("allocate", "NewAllocAddress", "NewAllocSize")
        }
        _ => {
            let operation = match (id, fields.int("Flags")?) {
                (hook::VIRTUAL_FREE, flags) if flags & MEM_DECOMMIT != 0 => "decommit",
                (hook::VIRTUAL_FREE, _) => "free",
                (_, flags) if flags & MEM_COMMIT != 0 => "allocate",
                (_, flags) if flags & MEM_RESERVE != 0 => "reserve",
                // `MEM_RESET` and its like take no memory.
                _ => return Some(Outcome::Noted),
            };
            push(operation, "BaseAddress", "RegionSize")
        }
    }
}

fn push_counters<const N: usize>(
    sink: &mut Sink,
    time_ns: i64,
    process: Option<ProcessId>,
    readings: [(&'static str, Option<f64>); N],
) {
    for (name, value) in readings {
        if let Some((value, name)) = value.and_then(|value| Some((value, sink.word(name)?))) {
            sink.writer.push(&Counter { time_ns, process, name, value });
        }
    }
}

fn in_bytes(pages: Option<u64>) -> Option<f64> {
    Some(pages? as f64 * PAGE_BYTES)
}

pub(super) fn system_counters(sink: &mut Sink, event: &Event, fields: &Decoded) -> Option<Outcome> {
    let bytes = |name| in_bytes(fields.int(name));
    let standby: f64 =
        fields.get("StandbyPageCounts")?.1.numbers().filter_map(|pages| in_bytes(Some(pages))).sum();
    let free = bytes("ZeroPageCount")? + bytes("FreePageCount")?;
    let readings = [
        ("memory_available_bytes", Some(free + standby)),
        ("memory_free_bytes", Some(free)),
        ("memory_cached_bytes", Some(standby)),
        ("memory_dirty_bytes", bytes("ModifiedPageCount")),
        ("memory_committed_bytes", bytes("CommitPageCount")),
        ("paged_pool_bytes", bytes("PagedPoolPageCount")),
        ("nonpaged_pool_bytes", bytes("NonPagedPoolPageCount")),
    ];
    push_counters(sink, event.time_ns, None, readings);
    Some(Outcome::Noted)
}

pub(super) fn working_sets(sink: &mut Sink, event: &Event, fields: &Decoded) -> Option<Outcome> {
    // Entries of another size than the layout's would be misread from the second on.
    for member in Some(fields).filter(|fields| fields.is_exhaustive())?.members("WSCommitInfo") {
        let readings = [
            ("working_set_bytes", "WorkingSetPageCount"),
            ("private_working_set_bytes", "PrivateWorkingSetPageCount"),
            ("commit_bytes", "CommitPageCount"),
            ("virtual_bytes", "VirtualSizeInPages"),
        ];
        if let process @ Some(_) = sink.process(member("ProcessID")) {
            push_counters(
                sink,
                event.time_ns,
                process,
                readings.map(|(name, field)| (name, in_bytes(member(field)))),
            );
        }
    }
    Some(Outcome::Noted)
}

/// What a process reports as it ends, and in the closing rundown.
pub(super) fn process_counters(sink: &mut Sink, event: &Event, fields: &Decoded) -> Option<Outcome> {
    let readings = [
        ("working_set_bytes", "WorkingSetSize"),
        ("peak_working_set_bytes", "PeakWorkingSetSize"),
        ("commit_bytes", "PagefileUsage"),
        ("peak_commit_bytes", "PeakPagefileUsage"),
        ("virtual_bytes", "VirtualSize"),
        ("handles", "HandleCount"),
    ];
    // One that is ending gives only its peaks, and zeros.
    let readings = readings
        .map(|(name, field)| (name, fields.int(field).filter(|&value| value > 0).map(|value| value as f64)));
    let process = sink.process(fields.int("ProcessID"))?;
    push_counters(sink, event.time_ns, Some(process), readings);
    Some(Outcome::Noted)
}

/// The kernel's own memory. Its process is the one that happened to be running.
pub(super) fn pool(sink: &mut Sink, id: u16, event: &Event, fields: &Decoded) -> Option<Outcome> {
    // A tag's top bit is a flag.
    let tag: String = fields.bytes("Tag")?.iter().map(|byte| char::from(byte & 0x7F)).collect();
    let row = Allocation {
        time_ns: event.time_ns,
        process: sink.process_of(event.actor()),
        thread: event.actor(),
        kind: sink.word("pool"),
        operation: sink.word(if id == hook::POOL_ALLOC { "allocate" } else { "free" }),
        address: Some(Address(fields.int("Entry")?)),
        bytes: fields.int("NumberOfBytes")?.try_into().ok(),
        r#type: Some(sink.writer.name(tag.trim_end())),
        ..Allocation::default()
    };
    sink.push(&row);
    Some(Outcome::Row)
}

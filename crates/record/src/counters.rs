//! The counters that a recording can poll, and the flag that each belongs to.

use std::ops::Range;

use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{ProcessId, TraceWriter};

use crate::flags::{MEMINFO, MEMINFO_WS, PERF_COUNTER};

pub const COUNTERS: [(&str, &str, &str); 13] = [
    ("cpu_percent", PERF_COUNTER, "How busy the machine's CPUs are; 100 is all of them"),
    ("disk_read_bytes_per_second", PERF_COUNTER, "Read from all disks"),
    ("disk_written_bytes_per_second", PERF_COUNTER, "Written to all disks"),
    ("network_received_bytes_per_second", PERF_COUNTER, "Received by all interfaces but loopback"),
    ("network_sent_bytes_per_second", PERF_COUNTER, "Sent by all interfaces but loopback"),
    ("process_cpu_percent", PERF_COUNTER, "A process's CPU use; 100 is one CPU"),
    ("memory_available_bytes", MEMINFO, "What programs could have without swapping"),
    ("memory_used_bytes", MEMINFO, "The rest of the machine's memory"),
    ("memory_cached_bytes", MEMINFO, "Files held in memory"),
    ("memory_dirty_bytes", MEMINFO, "Changes that wait to be written"),
    ("swap_used_bytes", MEMINFO, "Swap space in use"),
    ("working_set_bytes", MEMINFO_WS, "A process's resident memory"),
    ("private_working_set_bytes", MEMINFO_WS, "The part of that which is not files or shared memory"),
];

pub fn flag_of(counter: &str) -> Option<&'static str> {
    COUNTERS.iter().find(|(name, ..)| *name == counter).map(|(_, flag, _)| *flag)
}

/// Writes CPU time that was used within `period` as measured samples, one for each CPU that it must have taken.
pub(crate) fn place_cpu_time(writer: &mut TraceWriter, process: ProcessId, period: Range<i64>, used_ns: i64) {
    if used_ns == 0 {
        return;
    }
    // A kernel adds to a running thread's time only at each tick, which can take 16 ms.
    let rows = 1 + used_ns / (period.end - period.start + 20_000_000);
    let kind = writer.sample_kind(&SampleKind::new(SampleKind::MEASURED, "ns"));
    let thread = Some(writer.thread_in(process, writer.names.processes[process].pid.unwrap_or(0)));
    let spread_ns = Some((period.end - period.start).max(used_ns / rows));
    for _ in 0..rows {
        writer.push(&Sample {
            thread,
            spread_ns,
            ..Sample::new(period.start, kind, used_ns as f64 / rows as f64)
        });
    }
}

//! Reads the counters of the machine and of each process, for triggers and for the journal.

use std::collections::HashMap;

use tracewell_model::tables::{Counter, Process};
use tracewell_model::{IdTranslator, ProcessId, TraceWriter};

use super::{Reading, Windows};
use crate::flags::{self, Flags};
use crate::trigger::watch::Triggers;
use crate::{Options, counters};

const MACHINE: [(&str, &str); 8] = [
    ("cpu_percent", r"\Processor(_Total)\% Processor Time"),
    ("disk_read_bytes_per_second", r"\PhysicalDisk(_Total)\Disk Read Bytes/sec"),
    ("disk_written_bytes_per_second", r"\PhysicalDisk(_Total)\Disk Write Bytes/sec"),
    ("network_received_bytes_per_second", r"\Network Interface(*)\Bytes Received/sec"),
    ("network_sent_bytes_per_second", r"\Network Interface(*)\Bytes Sent/sec"),
    ("memory_available_bytes", r"\Memory\Available Bytes"),
    ("memory_cached_bytes", r"\Memory\Cache Bytes"),
    ("memory_dirty_bytes", r"\Memory\Modified Page List Bytes"),
];

struct Known {
    row: ProcessId,
    cpu_ns: i64,
    /// What was last written of each of its counters.
    written: [f64; 3],
}

pub struct Polling {
    flags: Flags,
    /// The flags whose counters the log does not have.
    written: Flags,
    places_cpu_time: bool,
    read_ns: Option<i64>,
    known: HashMap<u32, Known>,
}

impl Polling {
    pub fn new(options: &Options) -> Self {
        let flags = options.all_flags();
        let shows_cpu_time =
            [flags::PROFILE, flags::PMC_PROFILE, flags::CSWITCH].iter().any(|flag| flags.has(flag));
        Self {
            written: flags.filtered(|flag| options.is_overview || flag == flags::PERF_COUNTER),
            places_cpu_time: flags.has(flags::PERF_COUNTER) && !shows_cpu_time,
            flags,
            read_ns: None,
            known: HashMap::new(),
        }
    }

    pub fn is_running(&self, pid: u32) -> bool {
        self.known.contains_key(&pid)
    }

    pub fn read(
        &mut self,
        windows: &dyn Windows,
        readings: &[Reading],
        now_ns: i64,
        writer: &mut TraceWriter,
        triggers: &mut Triggers,
    ) {
        let is_of = |flags: &Flags, name| counters::flag_of(name).is_some_and(|flag| flags.has(flag));
        let mut add =
            |name, process: Option<ProcessId>, value: f64, is_new: bool, writer: &mut TraceWriter| {
                triggers.counter(now_ns, name, process.map(|row| &writer.names.processes[row]), value);
                if is_new && is_of(&self.written, name) {
                    let name = writer.name(name);
                    writer.push(&Counter { time_ns: now_ns, process, name, value });
                }
            };
        let (names, paths): (Vec<_>, Vec<_>) =
            MACHINE.into_iter().filter(|(name, _)| is_of(&self.flags, name)).unzip();
        for (name, value) in names.into_iter().zip(windows.read_counters(&paths)) {
            let Some(value) = value else { continue };
            add(name, None, (value * 10.0).round() / 10.0, true, writer);
            if let Some(all) = windows.memory_bytes().filter(|_| name == "memory_available_bytes") {
                add("memory_used_bytes", None, all as f64 - value, true, writer);
            }
        }

        let since_ns = self.read_ns.replace(now_ns);
        for reading in readings {
            let known = self.known.entry(reading.pid).or_insert_with(|| {
                let process = Process {
                    pid: Some(reading.pid),
                    name: Some(reading.name.clone()),
                    ..Process::default()
                };
                // What was used before the recording is no part of it.
                let cpu_ns = since_ns.map_or(reading.cpu_ns, |_| 0);
                Known { row: writer.add_process(process), cpu_ns, written: [0.0; 3] }
            });
            let row = known.row;
            let from_ns = since_ns.unwrap_or(now_ns);
            let used_ns = (reading.cpu_ns - std::mem::replace(&mut known.cpu_ns, reading.cpu_ns)).max(0);
            if self.places_cpu_time {
                counters::place_cpu_time(writer, row, from_ns..now_ns, used_ns);
            }
            if reading.has_ended {
                self.known.remove(&reading.pid);
                continue;
            }
            let values = [
                (
                    "process_cpu_percent",
                    (used_ns as f64 * 1000.0 / (now_ns - from_ns).max(1) as f64).round() / 10.0,
                ),
                ("working_set_bytes", reading.working_set_bytes as f64),
            ];
            let private = reading.private_bytes.map(|bytes| ("private_working_set_bytes", bytes as f64));
            for ((name, value), written) in values.into_iter().chain(private).zip(&mut known.written) {
                add(name, Some(row), value, std::mem::replace(written, value) != value, writer);
            }
        }
    }

    pub fn rows(&self) -> Vec<ProcessId> {
        self.known.values().map(|known| known.row).collect()
    }

    pub fn carry(&mut self, ids: &IdTranslator<'_>) {
        self.known.retain(|_, known| ids.processes[known.row].map(|row| known.row = row).is_some());
    }
}

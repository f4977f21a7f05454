//! Reads the counters of the machine and of the recorded processes from /proc.

use std::path::Path;

use foldhash::HashMap;
use tracewell_model::ProcessId;

use super::{os, procfs, resident};
use crate::flags::{self, Flags};

const SECTOR_BYTES: u64 = 512;
const FIRST_INTERVAL_NS: i64 = 50_000_000;
const INTERVAL_NS: i64 = 1_000_000_000;

pub struct Counters {
    flags: Flags,
    due_ns: i64,
    read_ns: i64,
    /// What rates are worked out from, by name and pid.
    totals: HashMap<(&'static str, u32), u64>,
}

pub type Reading = (&'static str, Option<ProcessId>, f64);

fn numbers(line: &str) -> Vec<u64> {
    line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

/// Sums two columns of numbers over the lines whose name `is_counted`.
fn sums(
    path: &str,
    name_position: usize,
    is_counted: impl Fn(&str) -> bool,
    columns: [usize; 2],
) -> [u64; 2] {
    let text = procfs::text(path).unwrap_or_default().replace(':', " ");
    let lines =
        text.lines().filter(|line| line.split_whitespace().nth(name_position).is_some_and(&is_counted));
    let rows: Vec<_> = lines.map(numbers).collect();
    columns.map(|column| rows.iter().filter_map(|row| row.get(column)).sum())
}

fn read_memory(readings: &mut Vec<Reading>) {
    let text = procfs::text("/proc/meminfo").unwrap_or_default();
    let bytes = |name| procfs::field(&text, name).map(|kilobytes| kilobytes as f64 * 1024.0);
    let between = |all, free| Some(bytes(all)? - bytes(free)?);
    let values = [
        ("memory_available_bytes", bytes("MemAvailable")),
        ("memory_used_bytes", between("MemTotal", "MemAvailable")),
        ("memory_cached_bytes", bytes("Cached")),
        ("memory_dirty_bytes", bytes("Dirty")),
        ("swap_used_bytes", between("SwapTotal", "SwapFree")),
    ];
    readings.extend(values.into_iter().filter_map(|(name, value)| Some((name, None, value?))));
}

impl Counters {
    pub fn new(flags: &Flags) -> Self {
        let is_any_on =
            [flags::MEMINFO, flags::MEMINFO_WS, flags::PERF_COUNTER].iter().any(|flag| flags.has(flag));
        Self {
            flags: flags.clone(),
            due_ns: if is_any_on { 0 } else { i64::MAX },
            read_ns: 0,
            totals: HashMap::default(),
        }
    }

    pub fn due_ns(&self) -> i64 {
        self.due_ns
    }

    /// The first readings come sooner, so that a short run has some.
    pub fn read(&mut self, now_ns: i64, processes: &[(u32, ProcessId)]) -> Vec<Reading> {
        self.due_ns = now_ns + now_ns.clamp(FIRST_INTERVAL_NS, INTERVAL_NS);
        let mut readings = Vec::new();
        if self.flags.has(flags::MEMINFO) {
            read_memory(&mut readings);
        }
        if self.flags.has(flags::MEMINFO_WS) {
            for &(pid, row) in processes {
                self.read_process_memory(pid, row, &mut readings);
            }
        }
        if self.flags.has(flags::PERF_COUNTER) {
            self.read_rates(now_ns, processes, &mut readings);
        }
        readings
    }

    fn read_process_memory(&self, pid: u32, row: ProcessId, readings: &mut Vec<Reading>) {
        let text = |name| procfs::text(procfs::folder_of(pid)?.join(name));
        if let [_, resident @ (1..), shared, ..] = numbers(&text("statm").unwrap_or_default())[..] {
            let bytes = |pages: u64| pages as f64 * rustix::param::page_size() as f64;
            readings.push(("working_set_bytes", Some(row), bytes(resident)));
            readings.push(("private_working_set_bytes", Some(row), bytes(resident.saturating_sub(shared))));
        }
        // Reading this walks the page tables, so it is for recordings that are about memory.
        if self.flags.has(flags::VIRT_ALLOC)
            && let Some(smaps) = text("smaps").filter(|smaps| !smaps.is_empty())
        {
            readings.extend(resident::divide(&smaps).map(|(name, bytes)| (name, Some(row), bytes as f64)));
        }
    }

    fn read_rates(&mut self, now_ns: i64, processes: &[(u32, ProcessId)], readings: &mut Vec<Reading>) {
        let seconds = (now_ns - std::mem::replace(&mut self.read_ns, now_ns)) as f64 / 1e9;
        let earlier = std::mem::take(&mut self.totals);
        let mut growth = |name, pid, total: u64| {
            self.totals.insert((name, pid), total);
            Some(total.checked_sub(*earlier.get(&(name, pid))?)? as f64)
        };
        // The columns are user, nice, system, idle, iowait, irq, softirq and steal.
        let ticks =
            numbers(procfs::text("/proc/stat").unwrap_or_default().lines().next().unwrap_or_default());
        let all = ticks.iter().take(8).sum();
        let idle = ticks.iter().skip(3).take(2).sum();
        if let (Some(all @ 1.0..), Some(idle)) = (growth("all", 0, all), growth("idle", 0, idle)) {
            readings.push(("cpu_percent", None, (100.0 * (1.0 - idle / all)).max(0.0)));
        }
        // Partitions and mapped devices would count the same transfers again.
        let is_disk = |name: &str| Path::new("/sys/block").join(name).join("device").exists();
        let [read, written] = sums("/proc/diskstats", 2, is_disk, [4, 8]);
        let [received, sent] = sums("/proc/net/dev", 0, |name| name != "lo", [0, 8]);
        for (name, total) in [
            ("disk_read_bytes_per_second", read * SECTOR_BYTES),
            ("disk_written_bytes_per_second", written * SECTOR_BYTES),
            ("network_received_bytes_per_second", received),
            ("network_sent_bytes_per_second", sent),
        ] {
            readings.extend(growth(name, 0, total).map(|bytes| (name, None, (bytes / seconds).round())));
        }
        for &(pid, row) in processes {
            let used_ns = os::cpu_time_ns(pid).and_then(|total_ns| growth("cpu", pid, total_ns));
            readings.extend(
                used_ns.map(|used_ns| {
                    ("process_cpu_percent", Some(row), (used_ns / seconds / 1e6).round() / 10.0)
                }),
            );
        }
    }
}

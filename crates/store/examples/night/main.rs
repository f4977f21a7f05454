//! Simulates what `record --preset overview` writes of a nightly build: the same rows, flushed to a journal each
//! second, and sealed from it. Usage: `night OUTPUT [HOURS]`; 8 hours have 300,000 processes on 16 CPUs.

mod plan;

use std::error::Error;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use tracewell_base::Progress;
use tracewell_model::tables::{Counter, Process, Sample, SampleKind, Thread};
use tracewell_model::{Machine, Manifest, ProcessId, ThreadId, TraceWriter};
use tracewell_store::journal::Journal;

use plan::{CPUS, Step};

const SECOND_NS: i64 = 1_000_000_000;
const MEMORY_BYTES: i64 = 64 << 30;
const PAGE_BYTES: i64 = 4096;

struct Running {
    step: Step,
    row: ProcessId,
    thread: ThreadId,
    read_ns: i64,
    resident_bytes: i64,
}

struct Night {
    writer: TraceWriter,
    random: Rng,
    running: Vec<Running>,
}

fn pid_of(step: usize) -> u32 {
    4000 + step as u32
}

impl Night {
    fn start(&mut self, number: usize, step: Step) {
        let pid = Some(pid_of(number));
        let name = Some(step.name().to_owned());
        let start_ns = Some(step.start_ns);
        let row = self.writer.add_process(Process {
            pid,
            parent_pid: Some(step.parent.map_or(1, pid_of)),
            name: name.clone(),
            command_line: Some(step.command_line().into()),
            working_folder: Some(step.folder().into()),
            start_ns,
            ..Process::default()
        });
        let thread =
            self.writer.add_thread(Thread { tid: pid, process: Some(row), name, start_ns, end_ns: None });
        self.running.push(Running { step, row, thread, read_ns: step.start_ns, resident_bytes: 0 });
    }

    fn count(&mut self, time_ns: i64, process: Option<ProcessId>, name: &str, value: f64) {
        let name = self.writer.name(name);
        self.writer.push(&Counter { time_ns, process, name, value });
    }

    /// Brings a process up to `now_ns`, and returns the CPU time that it used.
    fn advance(&mut self, process: &mut Running, now_ns: i64) -> i64 {
        let Running { step, row, thread, read_ns, .. } = &*process;
        let random = &mut self.random;
        let has_ended = step.end_ns <= now_ns;
        let passed_ns = step.end_ns.min(now_ns) - read_ns;
        let worked_ns = (passed_ns as f64 * step.busy * (0.97 + 0.03 * random.f64())) as i64;
        let used_ns = if has_ended {
            worked_ns + random.i64(500_000..1_500_000)
        } else {
            worked_ns / 1_000_000 * 1_000_000
        };
        let grown = random.i64(0..=worked_ns / 50_000)
            + if process.resident_bytes == 0 { random.i64(400..900) } else { 0 };
        let resident_bytes =
            process.resident_bytes + grown * PAGE_BYTES * i64::from(process.resident_bytes < 3 << 30);
        let row = *row;
        let thread = *thread;
        let time_ns = *read_ns;

        let described = &mut self.writer.names.processes[row];
        let cpu_ns = described.cpu_ns.unwrap_or(0) + used_ns;
        (described.cpu_ns, described.peak_memory_bytes) = (Some(cpu_ns), Some(resident_bytes));
        if has_ended {
            (described.end_ns, described.exit_code) = (Some(step.end_ns), Some(0));
            described.read_bytes = Some(random.i64(2000..6000 + cpu_ns / 300));
            described.written_bytes = Some(if step.busy > 0.0 { random.i64(0..=cpu_ns / 1000) } else { 0 });
            self.writer.names.threads[thread].end_ns = Some(step.end_ns);
        } else if resident_bytes != process.resident_bytes {
            let percent = (used_ns as f64 * 1000.0 / passed_ns.max(1) as f64).round() / 10.0;
            self.count(now_ns, Some(row), "working_set_bytes", resident_bytes as f64);
            self.count(
                now_ns,
                Some(row),
                "private_working_set_bytes",
                (resident_bytes - 300 * PAGE_BYTES) as f64,
            );
            self.count(now_ns, Some(row), "process_cpu_percent", percent);
        }
        if used_ns > 0 {
            let kind = self.writer.sample_kind(&SampleKind::new(SampleKind::MEASURED, "ns"));
            let spread_ns = Some(now_ns - time_ns);
            self.writer.push(&Sample {
                thread: Some(thread),
                spread_ns,
                ..Sample::new(time_ns, kind, used_ns as f64)
            });
        }
        (process.read_ns, process.resident_bytes) = (now_ns, resident_bytes);
        used_ns
    }

    fn read_counters(&mut self, now_ns: i64) {
        let mut running = std::mem::take(&mut self.running);
        let used_ns: i64 = running.iter_mut().map(|process| self.advance(process, now_ns)).sum();
        running.retain(|process| process.step.end_ns > now_ns);
        let used_bytes = (2 << 30) + running.iter().map(|process| process.resident_bytes).sum::<i64>();
        self.running = running;
        let mut pages = |most| self.random.i64(0..most) * PAGE_BYTES;
        for (name, value) in [
            ("memory_available_bytes", MEMORY_BYTES - used_bytes),
            ("memory_used_bytes", used_bytes),
            ("memory_cached_bytes", (20 << 30) + pages(100_000)),
            ("memory_dirty_bytes", pages(50_000)),
            ("swap_used_bytes", 0),
            ("disk_read_bytes_per_second", pages(500)),
            ("disk_written_bytes_per_second", pages(10_000)),
            ("network_received_bytes_per_second", pages(5000) / 1000),
            ("network_sent_bytes_per_second", pages(2000) / 1000),
        ] {
            self.count(now_ns, None, name, value as f64);
        }
        self.count(now_ns, None, "cpu_percent", 100.0 * used_ns as f64 / (CPUS as i64 * SECOND_NS) as f64);
        self.writer.manifest.duration_ns = now_ns;
    }

    fn flush(&mut self, journal: &mut Journal) {
        journal.flush(&mut self.writer, |_| {});
        if journal.wants_generation(&self.writer) {
            let (processes, threads): (Vec<_>, Vec<_>) =
                self.running.iter().map(|process| (process.row, process.thread)).unzip();
            journal.next_generation(&mut self.writer, (&processes, &threads), |ids, _| {
                for process in &mut self.running {
                    process.row = ids.processes[process.row].expect("it was carried");
                    process.thread = ids.threads[process.thread].expect("it was carried");
                }
            });
        }
    }
}

fn manifest() -> Manifest {
    let flags = ["MEMINFO", "MEMINFO_WS", "PERF_COUNTER", "PROC_THREAD"].map(String::from).to_vec();
    Manifest {
        source: "recording".into(),
        machine: Machine {
            name: Some("simulated".into()),
            cpus: CPUS.try_into().ok(),
            memory_bytes: Some(MEMORY_BYTES as u64),
            ..Machine::default()
        },
        command: Some("sh ./nightly.sh".into()),
        requested: flags.clone(),
        enabled: Some(flags),
        ..Manifest::default()
    }
}

/// Linux's line on this program's memory so far.
fn peak_memory() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().into())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let output = PathBuf::from(arguments.next().ok_or("usage: night OUTPUT [HOURS]")?);
    let hours: f64 = arguments.next().map_or(Ok(8.0), |hours| hours.parse())?;
    let duration_ns = (hours * 3600.0) as i64 * SECOND_NS;
    let steps = plan::plan((hours * 37_500.0) as usize, duration_ns);

    let mut journal = Journal::create(output.with_added_extension("journal"), None, None)?;
    let mut night =
        Night { writer: TraceWriter::for_journal(), random: Rng::with_seed(2), running: Vec::new() };
    night.writer.manifest = manifest();
    let mut waiting = steps.into_iter().enumerate().peekable();
    let mut now_ns = 0;
    while now_ns < duration_ns {
        now_ns = (now_ns + SECOND_NS + night.random.i64(0..1_000_000)).min(duration_ns);
        while let Some((number, step)) = waiting.next_if(|(_, step)| step.start_ns < now_ns) {
            night.start(number, step);
        }
        night.read_counters(now_ns);
        night.flush(&mut journal);
    }
    let parts = journal.snapshot()?;
    let progress = Progress::default();
    println!("journal: {} bytes", journal.sizes().on_disk());
    peak_memory().inspect(|peak| println!("peak memory before sealing: {peak}"));

    let trace = parts.read(output.parent().unwrap_or(Path::new(".")), &progress)?;
    tracewell_store::save_trace(&trace, &output, &progress)?;
    parts.remove_with_folder();
    let lines = trace.names.processes.iter().flat_map(|process| process.command_line.as_deref());
    println!("processes: {}", trace.names.processes.len());
    println!("command lines: {} bytes", lines.map(str::len).sum::<usize>());
    Ok(())
}

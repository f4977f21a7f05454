//! What is polled or reported of the machine: memory, the battery, the GPU's counters and Android's log.

use serde_json::json;
use tracewell_base::FastMap;
use tracewell_model::{Machine, NameId, TraceWriter};

use super::clocks::{self, bounded};
use super::interned::{Interned, table};
use super::output::Output;
use super::wire::Value;

const KB: f64 = 1024.0;
/// Fields of `ProcessStats.Process`, with what turns each into its name's unit.
const OF_PROCESSES: [(u32, &str, f64); 8] = [
    (2, "virtual_bytes", KB),
    (3, "working_set_bytes", KB),
    (4, "private_working_set_bytes", KB),
    (5, "resident_file_bytes", KB),
    (6, "resident_shared_bytes", KB),
    (7, "swapped_bytes", KB),
    (10, "oom_score_adj", 1.0),
    (13, "private_footprint_bytes", KB),
];
/// `MeminfoCounters`, by number.
const MEMINFO: [(u64, &str); 8] = [
    (1, "memory_total_bytes"),
    (2, "memory_free_bytes"),
    (3, "memory_available_bytes"),
    (4, "memory_buffers_bytes"),
    (5, "memory_cached_bytes"),
    (15, "swap_total_bytes"),
    (16, "swap_free_bytes"),
    (17, "memory_dirty_bytes"),
];
const PRIORITIES: [&str; 8] = ["", "", "verbose", "debug", "info", "warning", "error", "fatal"];

/// Takes a `SystemInfo`.
pub fn describe_machine(info: Value<'_>, machine: &mut Machine) {
    let [_, system, _, release, architecture] = info.get(1).first_fields();
    if let Some(system) = system.name() {
        machine.os = Some(format!("{system} {}", release.text()));
        machine.arch = architecture.name();
    }
    machine.cpus = info.find(8).map(Value::id).or(machine.cpus);
    machine.memory_bytes = info.find(16).map(|bytes| bytes.number).or(machine.memory_bytes);
}

pub fn add_process_stats(stats: Value<'_>, time_ns: i64, output: &mut Output<'_>) {
    for listed in stats.all(1) {
        let process = Some(output.process(listed.get(1).id(), time_ns));
        for (number, value) in listed.fields() {
            if let Some(&(_, name, scale)) = OF_PROCESSES.iter().find(|(known, ..)| *known == number) {
                output.named_reading(time_ns, process, name, value.signed() as f64 * scale);
            }
        }
    }
}

pub fn add_system_stats(stats: Value<'_>, time_ns: i64, output: &mut Output<'_>) {
    for [_, key, value] in stats.all(1).map(Value::first_fields) {
        if let Some((_, name)) = MEMINFO.iter().find(|(known, _)| *known == key.number) {
            output.named_reading(time_ns, None, name, value.number as f64 * KB);
        }
    }
    for times in stats.all(3) {
        let [_, cpu, user, nice, system, idle] = times.first_fields().map(|value| value.number as f64);
        for (name, value) in [("user", user + nice), ("system", system), ("idle", idle)] {
            output.named_reading(time_ns, None, &format!("cpu{cpu}_{name}_ns"), value);
        }
    }
    for (cpu, khz) in stats.all_numbers(11).enumerate() {
        output.named_reading(time_ns, None, &format!("cpu{cpu}_frequency_khz"), khz as f64);
    }
}

pub fn add_battery(battery: Value<'_>, time_ns: i64, output: &mut Output<'_>) {
    for (number, value) in battery.fields() {
        let (name, value) = match number {
            1 => ("battery_charge_uah", value.signed() as f64),
            2 => ("battery_percent", f32::from_bits(value.id()).into()),
            3 => ("battery_current_ua", value.signed() as f64),
            _ => continue,
        };
        output.named_reading(time_ns, None, name, value);
    }
}

/// The log also holds what was written before `started_ns`, which is no part of the trace.
pub fn add_log(log: Value<'_>, started_ns: i64, output: &mut Output<'_>) {
    for [_, _, pid, tid, _, time, tag, priority, message] in log.all(1).map(Value::first_fields) {
        let time_ns = output.clocks.convert(clocks::REALTIME, bounded(time.number));
        if time_ns < started_ns {
            continue;
        }
        let thread = (tid.id() != 0).then(|| output.thread_in(pid.id(), Some(tid.id()), time_ns));
        let event = output.event_type("android_log", &tag.text());
        let fields = json!({"priority": PRIORITIES.get(priority.number as usize), "message": message.text()});
        output.event(time_ns, thread, event, Some(fields.to_string()), None);
    }
}

/// The names of the GPU's counters, by their ids.
#[derive(Default)]
pub struct GpuCounters(FastMap<u32, NameId>);

impl GpuCounters {
    fn describe(&mut self, descriptor: Value<'_>, writer: &mut TraceWriter) {
        for [_, id, name] in descriptor.all(1).map(Value::first_fields) {
            self.0.insert(id.id(), writer.name(&name.text()));
        }
    }

    pub fn add(&mut self, event: Value<'_>, time_ns: i64, interned: &Interned, output: &mut Output<'_>) {
        let listed = || Some(interned.entry(table::GPU_COUNTERS, event.find(4)?.number)?.get(2));
        self.describe(event.find(1).or_else(listed).unwrap_or_default(), output.writer);
        for counter in event.all(2) {
            let id = counter.get(1).id();
            let name = *self.0.entry(id).or_insert_with(|| output.writer.name(&format!("gpu_counter_{id}")));
            let value = counter.find(3).map_or_else(|| counter.get(2).signed() as f64, Value::float);
            output.reading(time_ns, None, name, value);
        }
    }
}

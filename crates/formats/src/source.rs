//! What readers of finished profiles share: frames with names and no addresses, and units of time.

use tracewell_model::tables::{Frame, FrameSymbol, Sample};
use tracewell_model::{Address, FrameId, ModuleId, TraceWriter};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// `file` is empty if it is not known.
pub fn frame(
    writer: &mut TraceWriter,
    module: Option<ModuleId>,
    name: &str,
    file: &str,
    line: Option<u32>,
) -> FrameId {
    let name = writer.name(name);
    if file.is_empty() {
        return writer.frame(Frame { module, address: None, name: Some(name) });
    }
    // The place in the source stands in for an address, and is the same in every file that names it.
    let address = Some(Address(xxh3_64_with_seed(file.as_bytes(), line.unwrap_or(0).into())));
    let frame = writer.frame(Frame { module, address, name: Some(name) });
    let file = Some(writer.name(file));
    writer.names.frame_symbols.push(FrameSymbol {
        frame,
        inline_depth: 0,
        name,
        file,
        line,
        file_checksum: None,
    });
    frame
}

/// The nanoseconds in a unit of time, by any of its usual names.
pub fn ns_in(unit: &str) -> Option<f64> {
    match unit.to_lowercase().as_str() {
        "nanoseconds" | "nanosecond" | "ns" => Some(1.0),
        "microseconds" | "microsecond" | "us" => Some(1e3),
        "milliseconds" | "millisecond" | "ms" => Some(1e6),
        "seconds" | "second" | "s" => Some(1e9),
        _ => None,
    }
}

/// Two such times can be added.
pub const MOST_NS: i64 = 4_000_000_000_000_000_000;

/// A time as the model keeps it.
pub fn whole_ns(time_ns: f64) -> i64 {
    (time_ns.round() as i64).clamp(-MOST_NS, MOST_NS)
}

/// A time in another unit. Its whole part is scaled apart, since a float has too few digits for a date in nanoseconds.
pub fn scaled_ns(time: f64, ns_per_unit: f64) -> i64 {
    let of_whole_units = (time.trunc() as i64).saturating_mul(ns_per_unit as i64);
    of_whole_units.clamp(-MOST_NS, MOST_NS) + (time.fract() * ns_per_unit).round() as i64
}

/// Adds a sample that, if its weight is a time, stands for that much from its start: the trace lasts as long.
pub fn push_lasting(sample: &Sample, writer: &mut TraceWriter) {
    if writer.names.sample_kinds[sample.kind].unit == "ns" {
        let end_ns = sample.time_ns.saturating_add(whole_ns(sample.weight));
        writer.manifest.duration_ns = writer.manifest.duration_ns.max(end_ns);
    }
    writer.push(sample);
}

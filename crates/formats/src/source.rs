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
    let known = writer.names.frames.len();
    let frame = writer.frame(Frame { module, address, name: Some(name) });
    if writer.names.frames.len() == known {
        return frame;
    }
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

/// The times that rows cover on their file's own clock, where the first is known only at the end.
#[derive(Default)]
pub struct Extent {
    first_ns: Option<i64>,
    end_ns: Option<i64>,
}

impl Extent {
    pub fn include(&mut self, time_ns: i64) {
        self.first_ns = Some(self.first_ns.map_or(time_ns, |first_ns| first_ns.min(time_ns)));
    }

    pub fn first_ns(&self) -> i64 {
        self.first_ns.unwrap_or(0)
    }

    pub fn end_ns(&self) -> i64 {
        self.end_ns.unwrap_or(self.first_ns())
    }

    /// Adds a sample that, if its weight is a time, stands for that much from its start: the trace lasts as long.
    pub fn push_lasting(&mut self, sample: &Sample, writer: &mut TraceWriter) {
        self.include(sample.time_ns);
        if writer.names.sample_kinds[sample.kind].unit == "ns" {
            self.end_ns = self.end_ns.max(Some(sample.time_ns.saturating_add(whole_ns(sample.weight))));
        }
        writer.push(sample);
    }

    /// Has the trace begin at that time of the file's clock.
    pub fn begin_at(&self, origin_ns: i64, writer: &mut TraceWriter) {
        writer.manifest.duration_ns = self.end_ns.map_or(0, |end_ns| end_ns.saturating_sub(origin_ns).max(0));
        writer.count_times_from(origin_ns);
    }
}

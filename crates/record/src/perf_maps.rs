//! Names for generated code, from the `/tmp/perf-PID.map` that Node.js, Java and Python write when asked to.

use std::fs::{DirEntry, File};
use std::time::UNIX_EPOCH;

use tracewell_model::tables::{Frame, Module};
use tracewell_model::{FrameId, TraceWriter};

/// A map that is older than the process was written by an earlier one with its pid.
fn open_if_recorded(entry: &DirEntry, writer: &TraceWriter) -> Option<File> {
    // Files are stamped by a clock that moves in ticks.
    const TICK_NS: i64 = 20_000_000;
    let pid = entry.file_name().to_str()?.strip_prefix("perf-")?.strip_suffix(".map")?.parse().ok()?;
    let process = writer.names.processes.iter().rfind(|process| process.pid == Some(pid))?;
    let about = entry.metadata().ok().filter(|about| about.is_file())?;
    let written_ns = about.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() as i64;
    let since_origin_ns = written_ns - writer.manifest.origin_unix_ns?;
    process.start_ns.is_none_or(|start_ns| start_ns <= since_origin_ns + TICK_NS).then_some(())?;
    File::open(entry.path()).ok()
}

/// Names the frames that are bare addresses.
pub fn add(writer: &mut TraceWriter) {
    let frames = writer.names.frames.entries();
    let bare = frames.filter(|(_, frame)| frame.module.is_none() && frame.name.is_none());
    let (ids, addresses): (Vec<FrameId>, Vec<u64>) =
        bare.filter_map(|(id, frame)| Some((id, frame.address?.0))).unzip();
    if ids.is_empty() {
        return;
    }
    for entry in std::fs::read_dir("/tmp").into_iter().flatten().flatten() {
        let Some(map) = open_if_recorded(&entry, writer) else { continue };
        let found = tracewell_symbols::read_perf_map(map, &addresses).unwrap_or_default();
        for (&id, symbol) in ids.iter().zip(&found).filter_map(|(id, symbols)| Some((id, symbols.first()?))) {
            let (module, name) = (Some(writer.module(&Module::at("[jit]"))), Some(writer.name(&symbol.name)));
            writer.names.frames[id] = Frame { module, name, ..writer.names.frames[id] };
        }
    }
}

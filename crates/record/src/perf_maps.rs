//! Names for generated code, from the `/tmp/perf-PID.map` that Node.js, Java and Python write when asked to.
//!
//! A map names the code of one process, and of forks that still run its program. A process in a container has
//! another /tmp and knows itself by another pid, so the recorder copies its map into the journal's folder.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use tracewell_base::FastMap;
use tracewell_model::tables::{Frame, Module};
use tracewell_model::{ProcessId, TraceWriter};
use tracewell_store::journal::no_links;

use crate::generated_code::{GeneratedFrames, JIT_MODULE, Owner, Processes};

/// `number` sets a copy apart from earlier ones of the same map.
pub fn name_of_copy(owner: Owner, number: u32) -> String {
    format!("perf_{owner}.{number}.map")
}

fn owner_and_number(copy: &Path) -> Option<(Owner, u32)> {
    let name = copy.file_name()?.to_str()?.strip_prefix("perf_")?.strip_suffix(".map")?;
    let (owner, number) = name.split_once('.')?;
    Some((Owner::parse(owner)?, number.parse().ok()?))
}

pub fn copies_in(folder: &Path) -> Vec<PathBuf> {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|file| file.path());
    files.filter(|file| owner_and_number(file).is_some()).collect()
}

/// Whether a file was last written while a process lived. If not, another with its pid wrote it.
pub fn was_written_within(map: &File, from_unix_ns: Option<i64>, to_unix_ns: Option<i64>) -> bool {
    // Files are stamped by a clock that moves in ticks, and the wall clock is adjusted as a recording goes on.
    const EARLY_NS: i64 = 20_000_000;
    const LATE_NS: i64 = 1_000_000_000;
    let about = map.metadata().ok().filter(|about| about.is_file());
    let written = about.and_then(|about| about.modified().ok()?.duration_since(UNIX_EPOCH).ok());
    written.map(|written| written.as_nanos() as i64).is_some_and(|written_ns| {
        from_unix_ns.is_none_or(|from_ns| from_ns <= written_ns + EARLY_NS)
            && to_unix_ns.is_none_or(|to_ns| written_ns <= to_ns + LATE_NS)
    })
}

struct Maps<'a> {
    copies: FastMap<ProcessId, &'a Path>,
}

impl<'a> Maps<'a> {
    fn new(logs: &'a [PathBuf], writer: &TraceWriter) -> Self {
        let processes = Processes::of(writer);
        let mut copies: Vec<_> =
            logs.iter().filter_map(|log| Some((owner_and_number(log)?, &**log))).collect();
        copies.sort_by_key(|&((_, number), _)| number);
        let by_process =
            copies.into_iter().filter_map(|((owner, _), copy)| Some((processes.find(owner)?, copy)));
        Self { copies: by_process.collect() }
    }

    fn open(&self, process: ProcessId, writer: &TraceWriter) -> Option<File> {
        if let Some(copy) = self.copies.get(&process) {
            return no_links::open(copy).ok();
        }
        let row = &writer.names.processes[process];
        let map =
            no_links::open(&Path::new("/tmp").canonicalize().ok()?.join(format!("perf-{}.map", row.pid?)))
                .ok()?;
        let on_the_wall = |time_ns: Option<i64>| Some(writer.manifest.origin_unix_ns? + time_ns?);
        was_written_within(&map, on_the_wall(row.start_ns), on_the_wall(row.end_ns)).then_some(map)
    }
}

/// The process, and those that it is a fork of.
fn with_originals(process: ProcessId, writer: &TraceWriter) -> Vec<ProcessId> {
    let rows = &writer.names.processes;
    let original = |&fork: &ProcessId| {
        let parent = rows[fork].parent.filter(|&parent| parent < fork)?;
        let is_same_program =
            rows[fork].command_line.is_some() && rows[fork].command_line == rows[parent].command_line;
        is_same_program.then_some(parent)
    };
    std::iter::successors(Some(process), original).collect()
}

/// Names the frames that are still bare addresses.
pub fn add(writer: &mut TraceWriter, logs: &[PathBuf], generated: &GeneratedFrames) {
    if generated.is_empty() {
        return;
    }
    let maps = Maps::new(logs, writer);
    // Each map is read once, however many forks its process has. A process's own comes before its original's.
    let mut wanted = GeneratedFrames::new();
    for (&process, frames) in generated {
        for writer_of_map in with_originals(process, writer) {
            wanted.entry(writer_of_map).or_default().extend(frames);
        }
    }
    for (process, mut frames) in wanted.into_iter().rev() {
        frames.retain(|&(id, _)| writer.names.frames[id].name.is_none());
        let Some(map) = maps.open(process, writer).filter(|_| !frames.is_empty()) else { continue };
        let addresses: Vec<u64> = frames.iter().map(|&(_, address)| address).collect();
        let found = tracewell_symbols::read_perf_map(map, &addresses).unwrap_or_default();
        for (&(id, _), symbols) in frames.iter().zip(&found) {
            if let Some(symbol) = symbols.first() {
                let module = Some(writer.module(&Module::at(JIT_MODULE)));
                let name = Some(writer.name(&symbol.name));
                writer.names.frames[id] = Frame { module, name, ..writer.names.frames[id] };
            }
        }
    }
}

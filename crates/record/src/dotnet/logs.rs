//! The files that runtimes streamed, and how they join the recording's trace.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use tracewell_base::{FastMap, FastSet, Input, Progress};
use tracewell_dotnet::nettrace::{self, Placement, Reader};
use tracewell_model::tables::Frame;
use tracewell_model::{Address, Code, DiagnosticKind, ProcessId, Region, Severity, TraceWriter};

use crate::generated_code::GeneratedFrames;

const UNREADABLE: DiagnosticKind = DiagnosticKind {
    name: "unreadable_dotnet_events",
    severity: Severity::Loss,
    message: "A .NET process's events could not be read.",
    remedy: None,
};

/// What a stream is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Events,
    /// It begins late, so its events would give a part of the truth.
    NamesOnly,
}

const ENDINGS: [(Purpose, &str); 2] =
    [(Purpose::NamesOnly, ".names.nettrace"), (Purpose::Events, ".nettrace")];

/// `clock_ns` is the wall-clock time at which the monotonic clock, which runtimes use, read zero.
pub fn name(purpose: Purpose, pid: u32, number: u32, clock_ns: i64) -> String {
    let ending = ENDINGS.iter().find(|(own, _)| *own == purpose).map_or("", |(_, ending)| ending);
    format!("dotnet_{pid}_{number}_{clock_ns}{ending}")
}

/// Its purpose, pid and clock.
fn parse_name(log: &Path) -> Option<(Purpose, u32, i64)> {
    let name = log.file_name()?.to_str()?.strip_prefix("dotnet_")?;
    let (purpose, name) =
        ENDINGS.iter().find_map(|&(purpose, ending)| Some((purpose, name.strip_suffix(ending)?)))?;
    Some((purpose, name.split_once('_')?.0.parse().ok()?, name.rsplit_once('_')?.1.parse().ok()?))
}

pub fn in_folder(folder: &Path) -> Vec<PathBuf> {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|file| file.path());
    files.filter(|file| parse_name(file).is_some()).collect()
}

/// A process that died at once has written no header.
fn open(log: &Path, writer: &TraceWriter) -> Option<(Input, Placement)> {
    let (purpose, pid, clock_ns) = parse_name(log)?;
    let file = tracewell_store::journal::no_links::open(log).ok()?;
    let input = Input::from_file(log.display().to_string(), file).ok()?;
    let start_ticks = Reader::new(BufReader::new(input.reader())).ok()?.header.start_ticks;
    let start_ns = start_ticks.checked_add(clock_ns)?.checked_sub(writer.manifest.origin_unix_ns?)?;
    let mut processes = writer.names.processes.entries();
    let (process, _) = processes
        .rfind(|(_, row)| row.pid == Some(pid) && row.start_ns.is_none_or(|own_ns| own_ns <= start_ns))?;
    let end_ns = if purpose == Purpose::Events { writer.manifest.duration_ns } else { -1 };
    Some((input, Placement { start_ns, end_ns, process }))
}

/// Adds their events, and gives their methods' names to the frames that the kernel sampled.
pub fn add(writer: &mut TraceWriter, logs: &[PathBuf], generated: &GeneratedFrames, progress: &Progress) {
    let mut opened: Vec<_> = logs.iter().filter_map(|log| open(log, writer)).collect();
    opened.sort_by_key(|(_, placement)| (placement.process, placement.start_ns));
    let native_frames = writer.names.frames.len();
    let mut methods = Methods::default();
    for (place, (input, placement)) in opened.iter().enumerate() {
        // A stream starts before the one that it replaces has stopped.
        let next = opened.get(place + 1).map(|next| next.1).filter(|next| next.process == placement.process);
        let end_ns = next.map_or(placement.end_ns, |next| next.start_ns.min(placement.end_ns));
        match nettrace::import_into(input, writer, Some(Placement { end_ns, ..*placement }), progress) {
            Ok(regions) => methods
                .0
                .entry(placement.process)
                .or_default()
                .extend(regions.iter().map(|region| (region.start, *region))),
            Err(cause) => writer.diagnose_with(&UNREADABLE, None, || cause.to_string()),
        }
    }
    if !opened.is_empty() {
        methods.name_generated_frames(writer, generated);
        methods.name_precompiled_frames(writer, native_frames);
    }
}

#[derive(Default)]
struct Methods(BTreeMap<ProcessId, BTreeMap<u64, Region>>);

impl Methods {
    fn frame(&self, process: ProcessId, address: u64) -> Option<Frame> {
        let (_, region) = self.0.get(&process)?.range(..=address).next_back()?;
        let Code::Method { module, name } = region.code else { return None };
        let offset = address - region.start;
        (offset < region.size).then_some(Frame { module, address: Some(Address(offset)), name: Some(name) })
    }

    fn name_generated_frames(&self, writer: &mut TraceWriter, generated: &GeneratedFrames) {
        for (&process, frames) in generated {
            for &(id, address) in frames {
                if let Some(frame) = self.frame(process, address) {
                    writer.names.frames[id] = frame;
                }
            }
        }
    }

    /// Such a frame is an offset in its file, which means the same in every process.
    fn name_precompiled_frames(&self, writer: &mut TraceWriter, count: usize) {
        let names = &mut writer.names;
        let mut mappings = FastMap::<_, Vec<_>>::default();
        for mapping in names
            .mappings
            .iter()
            .filter(|mapping| mapping.process.is_some_and(|process| self.0.contains_key(&process)))
        {
            mappings.entry(mapping.module).or_default().push(mapping);
        }
        let with_symbols: FastSet<_> = names.frame_symbols.iter().map(|symbol| symbol.frame).collect();
        let unnamed = names
            .frames
            .entries()
            .take(count)
            .filter(|(id, frame)| frame.name.is_none() && !with_symbols.contains(id));
        let named = unnamed.filter_map(|(id, frame)| {
            let Address(address) = frame.address?;
            let named = mappings.get(&frame.module?)?.iter().find_map(|mapping| {
                let offset = address
                    .checked_sub(mapping.module_address.0)
                    .filter(|&offset| offset < mapping.bytes as u64)?;
                self.frame(mapping.process?, mapping.address.0.wrapping_add(offset))
            });
            Some((id, named?))
        });
        for (id, frame) in named.collect::<Vec<_>>() {
            names.frames[id] = frame;
        }
    }
}

//! A small program to trace, and ways to see what an import gave.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use tracewell_base::{Input, Progress};
use tracewell_etl::write::{EtlWriter, Options, Phase};
use tracewell_model::tables::{Event, Sample};
use tracewell_model::{NameId, Names, StackId, Trace, TraceWriter};

pub type Etl = EtlWriter<Cursor<Vec<u8>>>;

pub const MS: i64 = 1_000_000;
pub const PID: u32 = 100;
pub const TID: u32 = 104;
pub const APP: u64 = 0x40_0000;
/// Cut to 32 bits, it is still a kernel address.
pub const KERNEL: u64 = 0xFFFF_F800_8100_0000;
pub const IMAGE_SIZE: u64 = 0x10_0000;

pub fn rundown(etl: &mut Etl, phase: Phase) {
    etl.process(phase, PID, 4, "app.exe", "app.exe --fast").thread(phase, PID, TID, "main");
    etl.image(phase, PID, APP..APP + IMAGE_SIZE, r"\Device\HarddiskVolume2\app.exe");
    etl.image(phase, 0, KERNEL..KERNEL + IMAGE_SIZE, r"\SystemRoot\system32\ntoskrnl.exe");
}

/// A trace in which `app.exe` is running, sampled each millisecond.
pub fn app(options: Options) -> Etl {
    let mut etl = EtlWriter::in_memory(options);
    rundown(etl.by(PID, TID).sample_interval(MS as u32), Phase::AtStart);
    etl
}

pub fn try_import(inputs: &[Input]) -> Result<Trace, tracewell_etl::Error> {
    let mut writer = TraceWriter::default();
    tracewell_etl::import(inputs, &Default::default(), &mut writer, &Progress::default())?;
    Ok(writer.seal().unwrap())
}

pub fn input(bytes: Vec<u8>) -> Input {
    Input::from_bytes("test.etl", bytes)
}

pub fn import(etl: Etl) -> Trace {
    try_import(&[input(etl.into_bytes())]).unwrap()
}

/// Frames as `module+offset` or `module!method`, outermost first.
pub fn describe(names: &Names, stack: Option<StackId>) -> String {
    let frames = stack.into_iter().flat_map(|stack| names.walk(stack)).map(|frame| {
        let frame = names.frames[frame];
        let module = frame.module.map_or("?", |module| names.modules[module].short_name());
        match frame.name {
            Some(name) => format!("{module}!{}", names.text(name)),
            None => format!("{module}+{:x}", frame.address.unwrap().0),
        }
    });
    frames.collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join(" ")
}

pub fn samples(trace: &Trace) -> Vec<Sample> {
    trace.rows().unwrap()
}

pub fn sample_stacks(trace: &Trace) -> Vec<String> {
    samples(trace).iter().map(|sample| describe(&trace.names, sample.stack)).collect()
}

pub fn events_named(trace: &Trace, name: &str) -> Vec<Event> {
    let events = trace.rows::<Event>().unwrap().into_iter();
    events.filter(|event| trace.names.event_types[event.event].name == name).collect()
}

pub fn diagnostics(trace: &Trace) -> Vec<(&str, i64)> {
    trace.names.diagnostics.iter().map(|row| (row.name.as_str(), row.count)).collect()
}

pub fn assert_same(one: &Trace, other: &Trace) {
    assert_eq!(one.manifest, other.manifest);
    assert!(one.names == other.names);
    assert!(samples(one) == samples(other));
    assert!(one.rows::<Event>().unwrap() == other.rows::<Event>().unwrap());
}

pub fn with_threads<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(work)
}

pub fn folder(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set")).into()
}

pub fn expected(path: &str) -> String {
    std::fs::read_to_string(folder("TRACEWELL_EXPECTED").join(path)).unwrap()
}

pub fn inputs(path: &Path) -> Vec<Input> {
    let input = Input::open(&folder("TRACEWELL_CORPUS").join(path)).unwrap();
    if path.extension().is_none_or(|extension| extension != "zip") {
        return vec![input];
    }
    let mut archive = zip::ZipArchive::new(input.reader()).unwrap();
    let members = (0..archive.len()).map(|index| {
        let mut bytes = Vec::new();
        archive.by_index(index).unwrap().read_to_end(&mut bytes).unwrap();
        bytes
    });
    members.filter(|bytes| tracewell_etl::recognises(bytes)).map(self::input).collect()
}

/// Imports with the user's files and choices.
pub fn import_with(inputs: &[Input], options: &tracewell_etl::Options) -> Trace {
    let mut writer = TraceWriter::default();
    tracewell_etl::import(inputs, &options.load().unwrap(), &mut writer, &Progress::default()).unwrap();
    writer.seal().unwrap()
}

pub fn all_records() -> tracewell_etl::Options {
    tracewell_etl::Options { keeps_all_records: true, ..Default::default() }
}

pub fn fields(event: &Event) -> serde_json::Value {
    serde_json::from_str(event.fields.as_deref().unwrap_or("null")).unwrap()
}

pub fn text(trace: &Trace, name: Option<NameId>) -> &str {
    name.map_or("-", |name| trace.names.text(name))
}

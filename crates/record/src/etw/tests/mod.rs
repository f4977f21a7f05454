//! Recordings against a stand-in for Windows.

mod endings;
mod logs;
mod providers;
mod recording;
mod rings;
mod stand_in;
mod tools;

use std::path::Path;
use std::sync::mpsc;

use tempfile::TempDir;
use tracewell_base::{Guid, Progress};
use tracewell_model::Trace;
use tracewell_model::tables::{Event, Sample};

use super::collected::Collected;
use super::plan::Plan;
use super::running::Running;
use super::structures::{Properties, mode};
use super::warnings::Warnings;
use super::{Windows, logger, saving, session};
use crate::flags::Preset;
use crate::life::Life;
use crate::part_size::PartSize;
use crate::{Error, Options, journals};
use stand_in::StandIn;

fn options(preset: &str) -> Options {
    let preset = Preset::named(preset).unwrap();
    Options {
        flags: preset.flags(),
        stacks: preset.stacks(),
        duration_ns: Some(0),
        ..Options::new("trace.twl")
    }
}

fn with_providers(providers: &[&str], options: Options) -> Options {
    Options { providers: providers.iter().map(|text| text.parse().unwrap()).collect(), ..options }
}

/// On disk and in memory, at 8 kHz.
fn both_rings() -> [Options; 2] {
    [false, true].map(|hold_the_ring| {
        let buffers = crate::Buffers { hold_the_ring, ..Default::default() };
        Options { hz: 8000, ring_bytes: Some(64 << 20), buffers, ..options("cpu") }
    })
}

/// Records, and returns the trace and its file. `meanwhile` runs once the recording has begun.
fn record_while(windows: &StandIn, mut options: Options, meanwhile: impl FnOnce()) -> (Trace, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    options.output = folder.path().join(&options.output);
    let (journal, place) = journals::create(&options, &[]).unwrap();
    let sessions_before = windows.state().sessions.len();
    let capture = session::start(windows, &options, &place).unwrap();
    meanwhile();
    let part_size = PartSize::new(None);
    let life = Life::new(&options, capture, journal, &part_size, mpsc::channel().0);
    let recorded = life.run(mpsc::channel().1).unwrap().recorded;
    let progress = Progress::default();
    let mut sealed = saving::seal(windows, &recorded.parts, &recorded.etw, folder.path(), &progress).unwrap();
    sealed.write(&options.output, &options.output, &[], &progress).unwrap();
    recorded.remove();
    assert_eq!(
        (windows.state().sessions.len(), super::collected::logs_in(&place)),
        (sessions_before, Vec::new())
    );
    (sealed.trace, std::fs::read(&options.output).unwrap())
}

fn record(windows: &StandIn, options: Options) -> (Trace, Vec<u8>) {
    record_while(windows, options, || windows.work(1))
}

/// The sessions alone, with no recorder to watch them.
fn begin(windows: &StandIn, options: &Options) -> Result<(TempDir, Running), Error> {
    let folder = tempfile::tempdir()?;
    let plan = Plan::new(windows, options, windows.free_bytes(folder.path()), &mut Warnings::default())?;
    let mut running = Running::new(logger::name_of(std::process::id(), ""), plan, folder.path())?;
    running.start(windows, &mut Warnings::default())?;
    Ok((folder, running))
}

fn read(windows: &StandIn, collected: &Collected, scratch: impl AsRef<Path>) -> Trace {
    let merged = saving::merged(windows, collected, Vec::new(), scratch.as_ref(), &Progress::default());
    merged.unwrap().1.seal().unwrap()
}

fn start_others(windows: &StandIn, name: &str, file: Option<&Path>) {
    let place = if file.is_some() { mode::SEQUENTIAL } else { mode::IN_MEMORY };
    let properties = Properties { mode: place | mode::SYSTEM_LOGGER, flags: 7, ..Properties::default() };
    let guid = Guid::from_u128(windows.state().sessions.len() as u128 + 1);
    windows.start_trace(name, &properties.bytes(guid, file)).unwrap();
}

fn weights(trace: &Trace) -> Vec<f64> {
    trace.rows::<Sample>().unwrap().iter().map(|sample| sample.weight).collect()
}

fn has_diagnostic(trace: &Trace, name: &str) -> bool {
    trace.names.diagnostics.iter().any(|row| row.name == name)
}

fn has_price(trace: &Trace) -> bool {
    trace.rows::<Event>().unwrap().iter().any(|event| event.fields.as_deref() == Some(r#"{"Price":42}"#))
}

/// Whether the samples are those of `app`, in its image.
fn names_the_app(trace: &Trace) -> bool {
    let sample = trace.rows::<Sample>().unwrap()[0];
    let process = sample.thread.and_then(|thread| trace.names.process_of(thread));
    let mut frames =
        trace.names.walk(sample.stack.unwrap()).filter_map(|frame| trace.names.frames[frame].module);
    process.is_some_and(|process| process.name.as_deref() == Some("app"))
        && frames.any(|module| trace.names.modules[module].pdb_age == Some(3))
}

fn names_the_method(trace: &Trace) -> bool {
    let stack = trace.rows::<Sample>().unwrap()[0].stack.unwrap();
    let mut names = trace.names.walk(stack).filter_map(|frame| trace.names.frames[frame].name);
    names.any(|name| trace.names.text(name).contains("Checkout"))
}

//! The Firefox Profiler's processed format: for each thread, tables stored as columns.

use std::io::Write;

use fxprof_processed_profile::{
    CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, Profile, ReferenceTimestamp, SamplingInterval,
    StackHandle, Timestamp, WeightType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tracewell_base::FastMap;
use tracewell_model::tables::{Frame as FrameRow, Module, Sample, SampleKind};
use tracewell_model::{ThreadId, TraceWriter};

use super::unread::{Fields, Json};
use super::values::key;
use crate::diagnostics;
use crate::error::{Error, Result};
use crate::outline::{Note, Outline};
use crate::source::{Extent, scaled_ns};
use crate::tree::Tree;

const NS_PER_MS: f64 = 1e6;

fn position(value: &Value) -> Option<usize> {
    usize::try_from(value.as_u64()?).ok()
}

/// A cell that names a row of a table. Null and -1 name none.
#[derive(Clone, Copy)]
struct Position(Option<u32>);

impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Ok(Self(Value::deserialize(deserializer)?.as_u64().map(|row| row.try_into().unwrap_or(u32::MAX))))
    }
}

/// The columns that we use, of any table.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Table {
    frame: Option<Vec<Position>>,
    prefix: Option<Vec<Position>>,
    prefix_offset: Option<Vec<Position>>,
    func: Option<Vec<Position>>,
    name: Option<Vec<Position>>,
    resource: Option<Vec<Position>>,
    lib: Option<Vec<Position>>,
}

fn cell(column: &Option<Vec<Position>>, row: u32) -> Option<u32> {
    column.as_ref()?.get(row as usize)?.0
}

const TABLES: [&str; 5] = ["stackTable", "frameTable", "funcTable", "resourceTable", "stringArray"];

/// Later versions moved the tables from each thread to `shared`.
fn table<T: DeserializeOwned>(name: &str, thread: &Fields, shared: &Fields) -> Option<T> {
    thread.unread(name).or(shared.unread(name))?.parse().ok()
}

fn stacks(
    thread: &Fields,
    shared: &Fields,
    libraries: &Value,
    writer: &mut TraceWriter,
) -> Option<Tree<u32>> {
    let stacks: Table = table("stackTable", thread, shared)?;
    let frames: Table = table("frameTable", thread, shared)?;
    let functions: Table = table("funcTable", thread, shared)?;
    let resources: Table = table("resourceTable", thread, shared).unwrap_or_default();
    let strings: Vec<Option<String>> = table("stringArray", thread, shared)?;
    let library = |function: u32| {
        let library = &libraries[cell(&resources.lib, cell(&functions.resource, function)?)? as usize];
        library["path"].as_str().or(library["name"].as_str())
    };
    let mut tree = Tree::default();
    for (row, frame) in (0_u32..).zip(stacks.frame.as_ref()?) {
        // Later versions give a stack's caller as a distance back.
        let caller = match &stacks.prefix_offset {
            None => stacks.prefix.as_ref()?.get(row as usize)?.0,
            offsets => row.checked_sub(cell(offsets, row)?).filter(|&caller| caller != row),
        };
        let function = cell(&frames.func, frame.0?)?;
        let name = strings.get(cell(&functions.name, function)? as usize)?.as_deref()?;
        // Without symbols a function is called by its address, which means nothing without its library.
        let module =
            library(function).filter(|_| name.starts_with("0x")).map(|path| writer.module(&Module::at(path)));
        let name = Some(writer.name(name));
        tree.add(row, caller, Some(writer.frame(FrameRow { module, address: None, name })));
    }
    Some(tree)
}

fn thread_of(thread: &Fields, writer: &mut TraceWriter) -> Option<ThreadId> {
    // An id that was reused has `.1` added.
    let id = |name: &str| key(&thread.get(name).ok()?).split('.').next()?.parse().ok();
    let process = writer.process(id("pid")?);
    let tid = id("tid")?;
    let row = writer.thread_in(process, tid);
    writer.names.processes[process].name = thread.get("processName").unwrap_or_default();
    writer.names.threads[row].name = thread.get("name").unwrap_or_default();
    Some(row)
}

fn unknown_version() -> Error {
    Error::Invalid("this version of the Firefox Profiler's format is not one that Tracewell reads".into())
}

fn add_samples(
    thread: &Fields,
    tree: &mut Tree<u32>,
    note: Option<&Note>,
    extent: &mut Extent,
    writer: &mut TraceWriter,
) -> Result<()> {
    let samples = thread.unread("samples").ok_or_else(unknown_version)?.fields()?;
    let kind = match (note, samples.get::<Value>("weightType")?.as_str()) {
        (Some(note), _) => note.kind(),
        (_, Some("tracing-ms")) => SampleKind::new(SampleKind::MEASURED, "ns"),
        (_, Some("bytes")) => SampleKind::new("bytes", "bytes"),
        _ => SampleKind::new(SampleKind::COUNTED, "count"),
    };
    let is_time = kind.unit == "ns";
    let kind = writer.sample_kind(&kind);
    let thread = thread_of(thread, writer);
    let mut times = samples.items::<Option<f64>>("time")?;
    let mut deltas = samples.items::<Option<f64>>("timeDeltas")?;
    let mut weights = samples.items::<Option<f64>>("weight")?;
    let mut time = 0.0;
    for stack in samples.unread("stack").ok_or_else(unknown_version)?.items::<Position>()? {
        writer.manifest.records += 1;
        let delta = deltas.next().transpose()?.flatten().unwrap_or(0.0);
        time = times.next().transpose()?.flatten().unwrap_or(time + delta);
        let weight = weights.next().transpose()?.flatten().unwrap_or(1.0);
        let weight = if is_time { (weight * NS_PER_MS).round() } else { weight };
        let time_ns = scaled_ns(time, NS_PER_MS);
        let sample = Sample::new(if note.is_some() { time_ns.max(0) } else { time_ns }, kind, weight);
        match stack?.0.map_or(Some(None), |stack| tree.stack(&stack, writer)) {
            Some(stack) => extent.push_lasting(&Sample { thread, stack, ..sample }, writer),
            None => writer.diagnose(&diagnostics::BAD_RECORDS, 1, None),
        }
    }
    Ok(())
}

pub(super) fn read(file: &Fields, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "firefox".into();
    let meta: Value = file.get("meta")?;
    let shared = file.unread("shared").map(Json::fields).and_then(Result::ok).unwrap_or_default();
    let libraries: Value = file.get("libs")?;
    let note = Note::deserialize(&meta["tracewell"]).ok();
    let mut extent = Extent::default();
    let mut shared_tree = None;
    for thread in file.required("threads")?.unread_items()? {
        let thread = thread.fields()?;
        let shares_all = TABLES.iter().all(|name| thread.unread(name).is_none());
        let known = shared_tree.take_if(|_| shares_all);
        let mut tree =
            known.or_else(|| stacks(&thread, &shared, &libraries, writer)).ok_or_else(unknown_version)?;
        add_samples(&thread, &mut tree, note.as_ref(), &mut extent, writer)?;
        if shares_all {
            shared_tree = Some(tree);
        }
    }
    // Times may count from when the machine started, as samply's do. Our own exports keep their trace's.
    extent.begin_at(if note.is_some() { 0 } else { extent.first_ns() }, writer);
    Ok(())
}

pub fn write(outline: &Outline<'_>, out: &mut dyn Write) -> Result<()> {
    let manifest = &outline.trace.manifest;
    let origin = ReferenceTimestamp::from_millis_since_unix_epoch(
        manifest.origin_unix_ns.unwrap_or(0) as f64 / NS_PER_MS,
    );
    let interval =
        SamplingInterval::from_nanos(manifest.sample_interval_ns.unwrap_or(1_000_000).max(1) as u64);
    let mut profile = Profile::new(&outline.kind.name, origin, interval);
    profile.set_symbolicated(true);
    let at = |time_ns: i64| Timestamp::from_nanos_since_reference(time_ns.max(0) as u64);
    let mut processes = FastMap::default();
    let mut weights = Vec::new();
    for (task, leaves) in outline.threads() {
        let pid = task.pid.unwrap_or(0);
        let name = task.process.unwrap_or("unknown");
        let process =
            *processes.entry(task.process_row).or_insert_with(|| profile.add_process(name, pid, at(0)));
        let thread = profile.add_thread(process, task.tid.unwrap_or(0), at(0), task.tid == task.pid);
        task.thread.into_iter().for_each(|name| profile.set_thread_name(thread, name));
        match &*outline.kind.unit {
            "ns" => profile.set_thread_samples_weight_type(thread, WeightType::TracingMs),
            "bytes" => profile.set_thread_samples_weight_type(thread, WeightType::Bytes),
            _ => {}
        }
        let mut stacks = FastMap::<usize, StackHandle>::default();
        for &(sample, call) in leaves {
            let stack = call.and_then(|call| stacks.get(&call).copied()).or_else(|| {
                outline.path(call).into_iter().fold(None, |caller, function| {
                    let frame =
                        Frame::Label(profile.intern_string(outline.functions[function].function.short()));
                    let info = FrameInfo {
                        frame,
                        category_pair: CategoryHandle::OTHER.into(),
                        flags: FrameFlags::empty(),
                    };
                    let frame = profile.intern_frame(thread, info);
                    Some(profile.intern_stack(thread, caller, frame))
                })
            });
            stacks.extend(call.zip(stack));
            // The format allows any number as a weight and the crate only an i32, so it gets the real one's position.
            profile.add_sample(thread, at(sample.time_ns), stack, CpuDelta::ZERO, weights.len() as i32);
            weights.push(if outline.is_time() { sample.weight / NS_PER_MS } else { sample.weight });
        }
    }
    let mut json = serde_json::to_value(&profile)?;
    json["meta"]["tracewell"] = serde_json::to_value(outline.note(1.0))?;
    for samples in json["threads"].as_array_mut().into_iter().flatten().map(|thread| &mut thread["samples"]) {
        for weight in samples["weight"].as_array_mut().into_iter().flatten() {
            *weight = position(weight).and_then(|position| weights.get(position).copied()).into();
        }
        // With a column of zeros, the profiler would draw every thread as idle.
        samples.as_object_mut().and_then(|samples| samples.remove("threadCPUDelta"));
    }
    Ok(serde_json::to_writer(out, &json)?)
}

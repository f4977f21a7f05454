//! The Firefox Profiler's processed format: for each thread, tables stored as columns.

use std::io::Write;

use fxprof_processed_profile::{
    CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, Profile, ReferenceTimestamp, SamplingInterval,
    StackHandle, Timestamp, WeightType,
};
use serde::Deserialize;
use serde_json::Value;
use tracewell_base::FastMap;
use tracewell_model::tables::{Frame as FrameRow, Module, Sample, SampleKind};
use tracewell_model::{ThreadId, TraceWriter};

use super::values::{Fields, key};
use crate::diagnostics;
use crate::error::{Error, Result};
use crate::outline::{Note, Outline};
use crate::source::{push_lasting, scaled_ns};
use crate::tree::Tree;

const NS_PER_MS: f64 = 1e6;

fn position(value: &Value) -> Option<usize> {
    usize::try_from(value.as_u64()?).ok()
}

/// Later versions moved the tables from each thread to `shared`, and give a stack's caller as a distance back.
fn stacks(
    thread: &Value,
    shared: &Value,
    libraries: &Value,
    writer: &mut TraceWriter,
) -> Option<Tree<usize>> {
    let table = |name: &str| thread.get(name).or(shared.get(name));
    let stacks = table("stackTable")?;
    let frames = table("frameTable")?;
    let functions = table("funcTable")?;
    let strings = table("stringArray")?;
    let library = |function: usize| {
        let resource = position(&functions["resource"][function])?;
        let library = &libraries[position(&table("resourceTable")?["lib"][resource])?];
        library["path"].as_str().or(library["name"].as_str())
    };
    let mut tree = Tree::default();
    for (row, frame) in stacks["frame"].as_array()?.iter().enumerate() {
        let caller = match stacks.get("prefixOffset") {
            Some(offsets) => row.checked_sub(position(&offsets[row])?).filter(|&caller| caller != row),
            None => position(stacks["prefix"].get(row)?),
        };
        let function = position(&frames["func"][position(frame)?])?;
        let name = strings[position(&functions["name"][function])?].as_str()?;
        // Without symbols a function is called by its address, which means nothing without its library.
        let module =
            library(function).filter(|_| name.starts_with("0x")).map(|path| writer.module(&Module::at(path)));
        let name = Some(writer.name(name));
        tree.add(row, caller, Some(writer.frame(FrameRow { module, address: None, name })));
    }
    Some(tree)
}

fn thread_of(thread: &Value, writer: &mut TraceWriter) -> Option<ThreadId> {
    // An id that was reused has `.1` added.
    let id = |name: &str| key(&thread[name]).split('.').next()?.parse().ok();
    let process = writer.process(id("pid")?);
    let tid = id("tid")?;
    let row = writer.thread_in(process, tid);
    writer.names.processes[process].name = thread["processName"].as_str().map(Into::into);
    writer.names.threads[row].name = thread["name"].as_str().map(Into::into);
    Some(row)
}

pub(super) fn read(file: &Fields<'_>, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "firefox".into();
    let meta: Value = file.get("meta")?;
    let shared: Value = file.get("shared")?;
    let libraries: Value = file.get("libs")?;
    let threads: Vec<Value> = file.get("threads")?;
    let mut rows = Vec::new();
    let note = Note::deserialize(&meta["tracewell"]).ok();
    for thread in &threads {
        let unknown = || {
            Error::Invalid(
                "this version of the Firefox Profiler's format is not one that Tracewell reads".into(),
            )
        };
        let mut tree = stacks(thread, &shared, &libraries, writer).ok_or_else(unknown)?;
        let samples = &thread["samples"];
        let kind = match (&note, samples["weightType"].as_str()) {
            (Some(note), _) => note.kind(),
            (_, Some("tracing-ms")) => SampleKind::new(SampleKind::MEASURED, "ns"),
            (_, Some("bytes")) => SampleKind::new("bytes", "bytes"),
            _ => SampleKind::new(SampleKind::COUNTED, "count"),
        };
        let is_time = kind.unit == "ns";
        let kind = writer.sample_kind(&kind);
        let thread = thread_of(thread, writer);
        let mut time = 0.0;
        for (row, stack) in samples["stack"].as_array().ok_or_else(unknown)?.iter().enumerate() {
            writer.manifest.records += 1;
            time = samples["time"][row]
                .as_f64()
                .unwrap_or(time + samples["timeDeltas"][row].as_f64().unwrap_or(0.0));
            let weight = samples["weight"][row].as_f64().unwrap_or(1.0);
            let weight = if is_time { (weight * NS_PER_MS).round() } else { weight };
            let sample = Sample::new(scaled_ns(time, NS_PER_MS), kind, weight);
            match position(stack).map_or(Some(None), |stack| tree.stack(&stack, writer)) {
                Some(stack) => rows.push(Sample { thread, stack, ..sample }),
                None => writer.diagnose(&diagnostics::BAD_RECORDS, 1, None),
            }
        }
    }
    // Times may count from when the machine started, as samply's do. Our own exports keep their trace's.
    let origin_ns = rows.iter().map(|row| row.time_ns).min().filter(|_| note.is_none()).unwrap_or(0);
    for row in rows {
        push_lasting(&Sample { time_ns: (row.time_ns - origin_ns).max(0), ..row }, writer);
    }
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

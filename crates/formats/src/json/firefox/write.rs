//! Writes the processed format.

use std::io::Write;

use fxprof_processed_profile::{
    CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, Profile, ReferenceTimestamp, SamplingInterval,
    StackHandle, Timestamp, WeightType,
};
use tracewell_base::FastMap;

use super::table::NS_PER_MS;
use crate::error::Result;
use crate::outline::Outline;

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
            *weight = weight.as_u64().and_then(|position| weights.get(position as usize).copied()).into();
        }
        // With a column of zeros, the profiler would draw every thread as idle.
        samples.as_object_mut().and_then(|samples| samples.remove("threadCPUDelta"));
    }
    Ok(serde_json::to_writer(out, &json)?)
}

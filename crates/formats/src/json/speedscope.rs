//! speedscope's own format: frames that all profiles share, and for each profile its samples or its events.

use std::io::Write;

use serde::Deserialize;
use serde_json::{Value, json};
use tracewell_model::tables::{Sample, SampleKind, Thread};
use tracewell_model::{FrameId, StackId, TraceWriter};

use super::unread::{Fields, Items, Json};
use super::values::Time;
use crate::diagnostics;
use crate::error::Result;
use crate::outline::{Note, Outline};
use crate::source::{self, Extent, scaled_ns, whole_ns};

#[derive(Default, Deserialize)]
struct Shared {
    frames: Vec<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    name: String,
    file: Option<String>,
    line: Option<i64>,
}

struct Profile {
    name: Option<String>,
    unit: String,
    start_value: Time,
    end_value: Time,
    /// For its events, or its samples and their weights.
    fields: Fields,
}

#[derive(Deserialize)]
struct Event {
    /// `O` opens the frame and `C` closes it.
    r#type: char,
    at: Time,
    frame: usize,
}

impl Profile {
    fn of(profile: &Json) -> Result<Self> {
        let fields = profile.fields()?;
        Ok(Self {
            name: fields.get("name")?,
            unit: fields.get("unit")?,
            start_value: fields.get("startValue")?,
            end_value: fields.get("endValue")?,
            fields,
        })
    }

    fn kind(&self, has_events: bool) -> SampleKind {
        match (source::ns_in(&self.unit), has_events) {
            (Some(_), false) => SampleKind::cpu(),
            (Some(_), true) => SampleKind::new(SampleKind::MEASURED, "ns"),
            _ if self.unit == "bytes" => SampleKind::new("bytes", "bytes"),
            _ => SampleKind::new(SampleKind::COUNTED, "count"),
        }
    }

    /// Visits the start, the length and the stack of each stretch, in the profile's unit.
    fn each_stretch(
        &self,
        events: Items<Event>,
        frames: &[FrameId],
        writer: &mut TraceWriter,
        mut visit: impl FnMut(f64, f64, Option<StackId>, &mut TraceWriter),
    ) -> Result<()> {
        // Counted from the profile's start, since sums would be rounded if that is a date.
        let mut now = 0.0;
        let mut weights = self.fields.items("weights")?;
        for sample in self.fields.items("samples")? {
            let sample: Vec<usize> = sample?;
            let weight: f64 = weights.next().transpose()?.unwrap_or(1.0);
            writer.manifest.records += 1;
            if sample.iter().all(|&frame| frame < frames.len()) {
                let stack = writer.stack_of(None, sample.iter().map(|&frame| frames[frame]));
                visit(now, weight, stack, writer);
            } else {
                writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
            }
            now += weight;
        }
        let mut open: Vec<(usize, StackId)> = Vec::new();
        let mut pass = |until: f64, open: &[(usize, StackId)], writer: &mut TraceWriter| {
            if let Some(&(_, stack)) = open.last().filter(|_| until > now) {
                visit(now, until - now, Some(stack), writer);
            }
            now = if open.is_empty() { until } else { until.max(now) };
        };
        for event in events {
            let event = event?;
            writer.manifest.records += 1;
            pass(event.at.since(self.start_value), &open, writer);
            match (event.r#type, frames.get(event.frame)) {
                ('O', Some(&frame)) => {
                    open.push((event.frame, writer.stack(open.last().map(|top| top.1), frame)))
                }
                ('C', Some(_)) => close(&mut open, event.frame, frames, writer),
                _ => writer.diagnose(&diagnostics::BAD_RECORDS, 1, None),
            }
        }
        pass(self.end_value.since(self.start_value), &open, writer);
        Ok(())
    }
}

/// Producers write the closes of one moment in any order, so a frame may close below others. Those go on without it.
fn close(open: &mut Vec<(usize, StackId)>, frame: usize, frames: &[FrameId], writer: &mut TraceWriter) {
    /// Each such close costs time in proportion to this.
    const DEEPEST: usize = 256;
    let Some(depth) = open.iter().rev().take(DEEPEST).position(|(own, _)| *own == frame) else {
        return writer.diagnose(&diagnostics::UNMATCHED_SPANS, 1, None);
    };
    let inner = open.split_off(open.len() - depth);
    open.pop();
    for (frame, _) in inner {
        let caller = open.last().map(|(_, stack)| *stack);
        open.push((frame, writer.stack(caller, frames[frame])));
    }
}

pub(super) fn read(file: &Fields, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "speedscope".into();
    let shared: Shared = file.get("shared")?;
    let profiles = file.required("profiles")?.unread_items()?;
    let profiles = profiles.iter().map(Profile::of).collect::<Result<Vec<_>>>()?;
    let note: Option<Note> = file.get("tracewell").unwrap_or_default();
    // PerfView's exports have frames for their threads already.
    let needs_threads =
        profiles.len() > 1 && !shared.frames.iter().any(|frame| frame.name.starts_with("Thread ("));
    let frame = |frame: &Frame| {
        let line = frame.line.and_then(|line| u32::try_from(line).ok());
        source::frame(writer, None, &frame.name, frame.file.as_deref().unwrap_or(""), line)
    };
    let frames: Vec<FrameId> = shared.frames.iter().map(frame).collect();
    let start_ns = |profile: &Profile| Some(profile.start_value.in_ns(source::ns_in(&profile.unit)?));
    let origin_ns = profiles.iter().filter_map(start_ns).min().unwrap_or(0);
    let mut extent = Extent::default();
    for profile in &profiles {
        let events = profile.fields.items("events")?;
        let own_kind = || profile.kind(!events.is_empty());
        let kind = writer.sample_kind(&note.as_ref().map_or_else(own_kind, Note::kind));
        let thread = needs_threads
            .then(|| writer.add_thread(Thread { name: profile.name.clone(), ..Thread::default() }));
        let is_measured = note.is_none() && writer.names.sample_kinds[kind].name == SampleKind::MEASURED;
        let scale = source::ns_in(&profile.unit);
        let offset_ns = start_ns(profile).map_or(0, |start_ns| start_ns - origin_ns);
        profile.each_stretch(events, &frames, writer, |start, length, stack, writer| {
            let (time_ns, weight) = scale.map_or((0, length), |scale| {
                // Rounding both ends keeps the sum of many stretches exact.
                let [from_ns, to_ns] = [start, start + length].map(|time| scaled_ns(time, scale));
                (whole_ns(from_ns.saturating_add(offset_ns) as f64).max(0), (to_ns - from_ns) as f64)
            });
            let spread_ns = is_measured.then(|| whole_ns(weight));
            extent.push_lasting(
                &Sample { thread, stack, spread_ns, ..Sample::new(time_ns, kind, weight) },
                writer,
            );
        })?;
    }
    extent.begin_at(0, writer);
    Ok(())
}

/// A profile for each thread, with its samples in time order.
pub fn write(outline: &Outline<'_>, out: &mut dyn Write) -> Result<()> {
    outline.refuse_negative_weights("speedscope")?;
    let frames: Vec<Value> = outline.short_names().map(|name| json!({ "name": name })).collect();
    let head = json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": concat!("tracewell@", env!("CARGO_PKG_VERSION")),
        "tracewell": outline.note(1.0),
        "shared": { "frames": frames },
    });
    write!(out, "{},\"profiles\":[", unclosed(&head))?;
    let unit = match &*outline.kind.unit {
        "ns" => "nanoseconds",
        "bytes" => "bytes",
        _ => "none",
    };
    for (position, (task, leaves)) in outline.threads().into_iter().enumerate() {
        let ids = task.pid.zip(task.tid).map(|(pid, tid)| format!("{pid}/{tid}"));
        let name = [task.process, task.thread.filter(|_| task.thread != task.process), ids.as_deref()];
        let name = name.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let weights: Vec<f64> = leaves.iter().map(|(sample, _)| sample.weight).collect();
        let profile = json!({
            "type": "sampled", "name": if name.is_empty() { &outline.kind.name } else { &name }, "unit": unit,
            "startValue": 0, "endValue": weights.iter().sum::<f64>(), "weights": weights,
        });
        write!(out, "{}\n{},\"samples\":[", if position == 0 { "" } else { "," }, unclosed(&profile))?;
        for (position, (_, call)) in leaves.into_iter().enumerate() {
            out.write_all(if position == 0 { b"" } else { b"," })?;
            serde_json::to_writer(&mut *out, &outline.path(*call))?;
        }
        out.write_all(b"]}")?;
    }
    Ok(writeln!(out, "]}}")?)
}

/// An object without its last brace, so that a field too large for memory can follow.
fn unclosed(object: &Value) -> String {
    let mut text = object.to_string();
    text.pop();
    text
}

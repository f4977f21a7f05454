//! Chrome's trace events. Durations (`B`, `E`, `X`) nest into stacks, and sampled profiles can lie among them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tracewell_base::FastMap;
use tracewell_model::tables::{Event, EventType, Process, Sample, SampleKind, Thread};
use tracewell_model::{ProcessId, ThreadId, TraceWriter};

use super::spans::{self, Edge, Span};
use super::{Fields, Number, key, v8};
use crate::outline::Note;
use crate::source::{push_lasting, whole_ns};
use crate::tree::Tree;
use crate::{Error, Result, diagnostics};

#[derive(Default, Deserialize)]
#[serde(default)]
struct TraceEvent<'a> {
    #[serde(borrow)]
    ph: Cow<'a, str>,
    name: Option<String>,
    cat: Option<String>,
    pid: Value,
    tid: Value,
    id: Value,
    /// A key of `stackFrames`.
    sf: Value,
    /// In microseconds, as the next two are.
    ts: Number,
    dur: Option<Number>,
    tdur: Option<Number>,
    args: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments<'a> {
    #[serde(borrow)]
    data: ProfileData<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProfileData<'a> {
    #[serde(borrow)]
    cpu_profile: v8::Profile<'a>,
    time_deltas: Vec<f64>,
    start_time: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StackFrame {
    name: String,
    parent: Value,
}

/// Visits the items of an array as they are read, so that those before any damage count.
struct EachItem<F>(F);

impl<'de, F: FnMut(&'de RawValue)> Visitor<'de> for EachItem<F> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("an array of trace events")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> std::result::Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            self.0(item);
        }
        Ok(())
    }
}

#[derive(Default)]
struct Track {
    edges: Vec<(i64, Edge)>,
    spans: Vec<Span>,
    /// Keys of `stackFrames`.
    samples: Vec<(i64, String)>,
    last_ns: Option<i64>,
}

#[derive(Default)]
struct Reader<'a> {
    processes: FastMap<String, ProcessId>,
    threads: FastMap<(String, String), ThreadId>,
    tracks: BTreeMap<ThreadId, Track>,
    /// By pid and id.
    profiles: BTreeMap<(String, String), (ThreadId, v8::Profile<'a>)>,
    others: Vec<Event>,
}

impl<'a> Reader<'a> {
    fn thread(&mut self, event: &TraceEvent<'_>, writer: &mut TraceWriter) -> ThreadId {
        // Some producers give a name in place of a number.
        let identity = |id: &Value| {
            let number = key(id).parse().ok();
            (number, id.as_str().filter(|_| number.is_none()).map(Into::into))
        };
        *self.threads.entry((key(&event.pid), key(&event.tid))).or_insert_with(|| {
            let process = *self.processes.entry(key(&event.pid)).or_insert_with(|| {
                let (pid, name) = identity(&event.pid);
                writer.add_process(Process { pid, name, ..Process::default() })
            });
            let (tid, name) = identity(&event.tid);
            writer.add_thread(Thread { tid, name, process: Some(process), ..Thread::default() })
        })
    }

    fn add(&mut self, item: &'a RawValue, is_sample: bool, writer: &mut TraceWriter) -> Result<()> {
        let event: TraceEvent<'a> = serde_json::from_str(item.get())?;
        if event.ph.is_empty() && !is_sample {
            // An empty object is how some producers end a list whose items all end in a comma.
            return if event.name.is_none() { Ok(()) } else { Err(Error::Invalid("it has no `ph`".into())) };
        }
        writer.manifest.records += 1;
        let (thread, time_ns) = (self.thread(&event, writer), whole_ns(event.ts.0 * 1e3));
        let (name, arguments) =
            (event.name.as_deref().filter(|name| !name.is_empty()), event.args.map_or("{}", RawValue::get));
        let track = self.tracks.entry(thread).or_default();
        let mut frame = || writer.named_frame(name.unwrap_or("(unnamed)"));
        match (&*event.ph, name) {
            _ if is_sample || (event.ph == "P" && !event.sf.is_null()) => {
                track.samples.push((time_ns, key(&event.sf)))
            }
            ("B" | "E", _) => {
                let edge =
                    if event.ph == "B" { Edge::Begin(frame()) } else { Edge::End(name.map(|_| frame())) };
                track.edges.push((time_ns, edge));
                track.last_ns = track.last_ns.max(Some(time_ns));
            }
            ("X", _) => {
                let end_ns = time_ns + whole_ns(event.dur.or(event.tdur).unwrap_or_default().0 * 1e3);
                track.spans.push(Span { start_ns: time_ns, end_ns, frame: frame() });
                track.last_ns = track.last_ns.max(Some(end_ns));
            }
            ("M", _) => {
                let text = serde_json::from_str::<Value>(arguments)?["name"].as_str().map(Into::into);
                match name {
                    Some("process_name") => {
                        writer.names.processes[self.processes[&key(&event.pid)]].name = text
                    }
                    Some("thread_name") => writer.names.threads[thread].name = text,
                    _ => {}
                }
            }
            ("P", Some("Profile" | "ProfileChunk")) | (_, Some("CpuProfile")) => {
                let data = serde_json::from_str::<Arguments<'a>>(arguments)?.data;
                let id = if name == Some("CpuProfile") {
                    format!("#{}", writer.manifest.records)
                } else {
                    key(&event.id)
                };
                let (owner, profile) =
                    self.profiles.entry((key(&event.pid), id)).or_insert((thread, v8::Profile::default()));
                // Chunks come from the profiler's thread, and only the first event from the one that is sampled.
                if name != Some("ProfileChunk") {
                    *owner = thread;
                    profile.start_time = data.start_time.unwrap_or(data.cpu_profile.start_time);
                }
                profile.extend(data.cpu_profile);
                profile.time_deltas.extend(data.time_deltas);
            }
            _ => {
                let (provider, name) = (event.cat.unwrap_or_default(), name.unwrap_or(&event.ph).into());
                let event = writer.event_type(&EventType { provider, name, ..EventType::default() });
                let fields = Some(arguments).filter(|text| text.starts_with('{')).map(Into::into);
                self.others.push(Event {
                    time_ns,
                    thread: Some(thread),
                    cpu: None,
                    event,
                    fields,
                    payload: None,
                    stack: None,
                });
            }
        }
        Ok(())
    }

    /// The samples of profilers, which come first so that they are the trace's main event.
    fn sampled(
        &mut self,
        frames: BTreeMap<String, StackFrame>,
        writer: &mut TraceWriter,
    ) -> Result<Vec<Sample>> {
        let (mut samples, mut tree) = (Vec::new(), Tree::default());
        for (thread, profile) in std::mem::take(&mut self.profiles).into_values() {
            samples.extend(profile.into_samples(Some(thread), writer)?);
        }
        for (id, frame) in frames {
            tree.add(
                id,
                (!frame.parent.is_null()).then(|| key(&frame.parent)),
                Some(writer.named_frame(&frame.name)),
            );
        }
        for (&thread, track) in &mut self.tracks {
            for (time_ns, id, weight) in v8::with_intervals(&mut track.samples, None) {
                let sample = Sample::new(time_ns, writer.sample_kind(&SampleKind::cpu()), weight);
                match tree.stack(id, writer) {
                    Some(stack) => samples.push(Sample { thread: Some(thread), stack, ..sample }),
                    None => writer.diagnose(&diagnostics::BAD_RECORDS, 1, None),
                }
            }
        }
        Ok(samples)
    }
}

/// `events` is the array, whose closing bracket is optional; `file` is the object around it, if there is one.
pub(super) fn read<'a>(events: &'a str, file: Option<&Fields<'a>>, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "chrome".into();
    let mut reader = Reader::default();
    for (array, is_sample) in
        [(events, false), (file.and_then(|file| file.raw("samples")).unwrap_or("[]"), true)]
    {
        let outcome = serde_json::Deserializer::from_str(array).deserialize_seq(EachItem(|item| {
            if let Err(cause) = reader.add(item, is_sample, writer) {
                writer.diagnose_with(&diagnostics::BAD_RECORDS, None, || cause.to_string());
            }
        }));
        let is_between_events = array.trim_end().trim_end_matches([']', ',', ' ', '\r', '\n']).ends_with('}');
        match outcome {
            Err(cause) if writer.manifest.records == 0 => return Err(cause.into()),
            Err(cause)
                if is_between_events
                    && (cause.is_eof() || cause.to_string().starts_with("trailing comma")) => {}
            Err(cause) => writer.diagnose_with(&diagnostics::CUT_SHORT, None, || cause.to_string()),
            Ok(()) => {}
        }
    }
    if writer.manifest.records == 0 && file.is_none() {
        return Err(Error::Invalid("this JSON is not a trace that Tracewell reads".into()));
    }

    let mut samples =
        reader.sampled(file.map_or(Ok(BTreeMap::new()), |file| file.get("stackFrames"))?, writer)?;
    let other_data: Value = file.and_then(|file| file.get("otherData").ok()).unwrap_or_default();
    let note = Note::deserialize(&other_data["tracewell"]).ok().filter(|note| note.ns_per_unit >= 1.0);
    let (kind, ns_per_unit) = note
        .map_or((SampleKind::new(SampleKind::MEASURED, "ns"), 1.0), |note| (note.kind(), note.ns_per_unit));
    for (thread, mut track) in reader.tracks {
        let mut all = spans::pair(&mut track.edges, track.last_ns.unwrap_or(0), writer);
        all.append(&mut track.spans);
        let stretches = spans::flatten(all, writer);
        let Some(kind) = (!stretches.is_empty()).then(|| writer.sample_kind(&kind)) else { continue };
        samples.extend(stretches.into_iter().map(|(time_ns, length_ns, stack)| Sample {
            thread: Some(thread),
            stack: Some(stack),
            ..Sample::new(time_ns, kind, length_ns as f64 / ns_per_unit)
        }));
    }

    // Events about the whole trace have the time 0, long before the others.
    let times = reader.others.iter().map(|event| event.time_ns).filter(|&time_ns| time_ns != 0);
    let origin_ns = times.chain(samples.iter().map(|sample| sample.time_ns)).min().unwrap_or(0);
    for sample in samples {
        push_lasting(&Sample { time_ns: sample.time_ns.saturating_sub(origin_ns), ..sample }, writer);
    }
    for event in reader.others {
        writer.push(&Event { time_ns: event.time_ns.saturating_sub(origin_ns).max(0), ..event });
    }
    Ok(())
}

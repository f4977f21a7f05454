//! Chrome's trace events. Durations (`B`, `E`, `X`) nest into stacks, and sampled profiles can lie among them.
//! Durations and asynchronous operations are also spans, and counters' readings go to `counters`.

use std::collections::BTreeMap;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tracewell_base::FastMap;
use tracewell_model::tables::{self, Counter, Event, EventType, Process, Sample, SampleKind, Thread};
use tracewell_model::{ProcessId, StackId, ThreadId, TraceWriter};

use super::chrome_event::TraceEvent;
use super::spans::{self, Edge, Span};
use super::v8;
use super::values::{Fields, key};
use crate::diagnostics;
use crate::error::{Error, Result};
use crate::outline::Note;
use crate::source::{MOST_NS, push_lasting};
use crate::tree::Tree;

/// A clock that began with its machine reads more than this.
const MIN_UPTIME_NS: i64 = 5_000_000_000;
/// No machine has been up for 30 years, so such a clock began in 1970.
const MIN_DATE_NS: i64 = 1_000_000_000_000_000_000;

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
    samples: Vec<(i64, Option<StackId>)>,
    last_ns: Option<i64>,
}

/// Rows wait here until the end, when the first time is known.
#[derive(Default)]
struct Reader<'a> {
    frames: Tree<String>,
    processes: FastMap<String, ProcessId>,
    threads: FastMap<(String, String), ThreadId>,
    tracks: BTreeMap<ThreadId, Track>,
    /// By pid and id.
    profiles: BTreeMap<(String, String), (ThreadId, v8::Profile<'a>)>,
    /// The times of each asynchronous operation's beginnings, with their spans, and of its ends.
    operations: BTreeMap<[String; 5], Vec<(i64, Option<tables::Span>)>>,
    spans: Vec<tables::Span>,
    counters: Vec<Counter>,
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

    /// `None` if the event names a stack that the file lacks.
    fn stack(&mut self, event: &TraceEvent<'_>, writer: &mut TraceWriter) -> Option<Option<StackId>> {
        if !event.sf.is_null() {
            return self.frames.stack(&key(&event.sf), writer);
        }
        let names = event.stack.as_array().into_iter().flatten();
        let frames: Vec<_> = names.map(|name| writer.named_frame(&key(name))).collect();
        Some(writer.stack_of(None, frames))
    }

    fn add(&mut self, item: &'a RawValue, is_sample: bool, writer: &mut TraceWriter) -> Result<()> {
        let event: TraceEvent<'a> = serde_json::from_str(item.get())?;
        if event.ph.is_empty() && !is_sample {
            // An empty object is how some producers end a list whose items all end in a comma.
            return if event.name().is_none() {
                Ok(())
            } else {
                Err(Error::Invalid("it has no `ph`".into()))
            };
        }
        writer.manifest.records += 1;
        if event.is_clangs_total() {
            self.add_other(&event, None, writer);
            return Ok(());
        }
        let thread = self.thread(&event, writer);
        match (&*event.ph, event.name()) {
            (phase, _) if is_sample || (phase == "P" && (!event.sf.is_null() || event.stack.is_array())) => {
                match self.stack(&event, writer) {
                    Some(stack) => {
                        self.tracks.entry(thread).or_default().samples.push((event.time_ns(), stack))
                    }
                    None => writer.diagnose(&diagnostics::BAD_RECORDS, 1, None),
                }
            }
            ("B" | "E" | "X", _) => self.add_duration(&event, thread, writer),
            ("M", name) => {
                let text = serde_json::from_str::<Value>(event.arguments())?["name"].as_str().map(Into::into);
                match name {
                    Some("process_name") => {
                        writer.names.processes[self.processes[&key(&event.pid)]].name = text
                    }
                    Some("thread_name") => writer.names.threads[thread].name = text,
                    _ => {}
                }
            }
            ("P", Some("Profile" | "ProfileChunk")) | (_, Some("CpuProfile")) => {
                self.add_profile(&event, thread, writer)?
            }
            (phase, _) => {
                match phase {
                    // The capitals are the older spelling.
                    "b" | "S" => self.begin_operation(&event, thread, writer),
                    "e" | "F" => self.end_operation(&event),
                    "C" => self.add_readings(&event, thread, writer),
                    _ => {}
                }
                self.add_other(&event, Some(thread), writer);
            }
        }
        Ok(())
    }

    fn add_duration(&mut self, event: &TraceEvent<'_>, thread: ThreadId, writer: &mut TraceWriter) {
        let start_ns = event.time_ns();
        let end_ns = if event.ph == "X" { start_ns + event.length_ns() } else { start_ns };
        let edge = if event.ph == "E" {
            Edge::End(event.name().map(|name| writer.named_frame(name)))
        } else {
            Edge::Begin(Span {
                start_ns,
                end_ns,
                frame: writer.named_frame(event.name().unwrap_or("(unnamed)")),
                detail: event.detail().map(|detail| writer.name(&detail)),
                stack: self.stack(event, writer).flatten(),
                is_clipped: false,
            })
        };
        let track = self.tracks.entry(thread).or_default();
        track.last_ns = track.last_ns.max(Some(end_ns));
        match edge {
            Edge::Begin(span) if event.ph == "X" => track.spans.push(span),
            _ => track.edges.push((start_ns, edge)),
        }
    }

    fn add_profile(&mut self, event: &TraceEvent<'a>, thread: ThreadId, writer: &TraceWriter) -> Result<()> {
        let data = serde_json::from_str::<Arguments<'a>>(event.arguments())?.data;
        let is_whole = event.name() == Some("CpuProfile");
        let id = if is_whole { format!("#{}", writer.manifest.records) } else { key(&event.id) };
        let (owner, profile) =
            self.profiles.entry((key(&event.pid), id)).or_insert((thread, v8::Profile::default()));
        // Chunks come from the profiler's thread, and only the first event from the one that is sampled.
        if event.name() != Some("ProfileChunk") {
            *owner = thread;
            profile.start_time = data.start_time.unwrap_or(data.cpu_profile.start_time);
        }
        profile.extend(data.cpu_profile);
        profile.time_deltas.extend(data.time_deltas);
        Ok(())
    }

    fn add_readings(&mut self, event: &TraceEvent<'_>, thread: ThreadId, writer: &mut TraceWriter) {
        let process = writer.names.threads[thread].process;
        for (name, value) in event.readings() {
            self.counters.push(Counter {
                time_ns: event.time_ns(),
                process,
                name: writer.name(&name),
                value,
            });
        }
    }

    fn add_other(&mut self, event: &TraceEvent<'_>, thread: Option<ThreadId>, writer: &mut TraceWriter) {
        let provider = event.cat.clone().unwrap_or_default();
        let name = event.name().unwrap_or(&event.ph).into();
        let row = Event {
            time_ns: event.time_ns(),
            thread,
            cpu: None,
            event: writer.event_type(&EventType { provider, name, ..EventType::default() }),
            fields: Some(event.arguments()).filter(|text| text.starts_with('{')).map(Into::into),
            payload: None,
            stack: self.stack(event, writer).flatten(),
        };
        self.others.push(row);
    }

    fn begin_operation(&mut self, event: &TraceEvent<'_>, thread: ThreadId, writer: &mut TraceWriter) {
        let span = tables::Span {
            time_ns: event.time_ns(),
            thread: Some(thread),
            name: event.name().map(|name| writer.name(name)),
            detail: event.detail().map(|detail| writer.name(&detail)),
            stack: self.stack(event, writer).flatten(),
            ..tables::Span::default()
        };
        self.operations.entry(event.operation()).or_default().push((span.time_ns, Some(span)));
    }

    fn end_operation(&mut self, event: &TraceEvent<'_>) {
        self.operations.entry(event.operation()).or_default().push((event.time_ns(), None));
    }

    /// An operation's ends may be on two threads, and a file may list each thread's events apart. One that lacks
    /// either end has no span, and stays in `events`.
    fn pair_operations(&mut self) {
        for mut ends in std::mem::take(&mut self.operations).into_values() {
            ends.sort_by_key(|(time_ns, _)| *time_ns);
            let mut open = Vec::new();
            for (time_ns, begun) in ends {
                if let Some(span) = begun {
                    open.push(span);
                } else if let Some(span) = open.pop() {
                    self.spans.push(tables::Span { duration_ns: time_ns - span.time_ns, ..span });
                }
            }
        }
    }

    /// The samples of profilers, which come first so that they are the trace's main event.
    fn sampled(&mut self, writer: &mut TraceWriter) -> Result<Vec<Sample>> {
        let mut samples = Vec::new();
        for (thread, profile) in std::mem::take(&mut self.profiles).into_values() {
            samples.extend(profile.into_samples(Some(thread), writer)?);
        }
        for (&thread, track) in &mut self.tracks {
            for (time_ns, &stack, weight) in v8::with_intervals(&mut track.samples, None) {
                let sample = Sample::new(time_ns, writer.sample_kind(&SampleKind::cpu()), weight);
                samples.push(Sample { thread: Some(thread), stack, ..sample });
            }
        }
        Ok(samples)
    }

    /// The time in each stack of durations. Those of our own exports stand for samples, and are no spans.
    fn measured(&mut self, note: Option<Note>, writer: &mut TraceWriter) -> Vec<Sample> {
        let is_export = note.is_some();
        let (kind, ns_per_unit) = note.map_or((SampleKind::new(SampleKind::MEASURED, "ns"), 1.0), |note| {
            (note.kind(), note.ns_per_unit)
        });
        let mut samples = Vec::new();
        for (thread, mut track) in std::mem::take(&mut self.tracks) {
            let mut all = spans::pair(&mut track.edges, track.last_ns.unwrap_or(0), writer);
            all.append(&mut track.spans);
            if !is_export {
                self.spans.extend(all.iter().map(|span| span.row(thread, &writer.names)));
            }
            for (time_ns, length_ns, stack) in spans::flatten(all, writer) {
                let sample = Sample::new(time_ns, writer.sample_kind(&kind), length_ns as f64 / ns_per_unit);
                samples.push(Sample { thread: Some(thread), stack: Some(stack), ..sample });
            }
        }
        samples
    }

    fn add_all(&mut self, array: &'a str, are_samples: bool, writer: &mut TraceWriter) -> Result<()> {
        // The closing bracket is optional, and a comma may come before it.
        let unclosed = array.trim_end().strip_suffix(']').filter(|items| items.trim_end().ends_with(','));
        let array = unclosed.unwrap_or(array);
        let outcome = serde_json::Deserializer::from_str(array).deserialize_seq(EachItem(|item| {
            if let Err(cause) = self.add(item, are_samples, writer) {
                writer.diagnose_with(&diagnostics::BAD_RECORDS, None, || cause.to_string());
            }
        }));
        let is_between_events = array.trim_end().trim_end_matches([']', ',', ' ', '\r', '\n']).ends_with('}');
        match outcome {
            Err(cause) if writer.manifest.records == 0 => return Err(cause.into()),
            Err(cause) if is_between_events && cause.is_eof() => {}
            Err(cause) => writer.diagnose_with(&diagnostics::CUT_SHORT, None, || cause.to_string()),
            Ok(()) => {}
        }
        Ok(())
    }

    fn write(self, samples: Vec<Sample>, writer: &mut TraceWriter) {
        let of_events = self.others.iter().map(|event| event.time_ns).filter(|&time_ns| time_ns != 0);
        let of_spans = self.spans.iter().filter(|span| span.duration_ns > 0).map(|span| span.time_ns);
        let of_counters = self.counters.iter().map(|reading| reading.time_ns);
        let of_samples = samples.iter().map(|sample| sample.time_ns);
        let first_ns = of_events.chain(of_spans).chain(of_counters).chain(of_samples).min().unwrap_or(0);
        // Events about the whole trace have the time 0, long before the others. Otherwise 0 is a time like any other.
        let begins_at_zero = first_ns < MIN_UPTIME_NS && self.others.iter().any(|event| event.time_ns == 0);
        let origin_ns = if begins_at_zero { first_ns.min(0) } else { first_ns };
        if (MIN_DATE_NS..MOST_NS).contains(&origin_ns) {
            writer.manifest.origin_unix_ns = Some(origin_ns);
        } else if (MIN_UPTIME_NS..MIN_DATE_NS).contains(&origin_ns) {
            writer.manifest.origin_on_own_clock_ns = Some(origin_ns);
        }
        let since_origin = |time_ns: i64| time_ns.saturating_sub(origin_ns).max(0);
        for sample in samples {
            push_lasting(&Sample { time_ns: since_origin(sample.time_ns), ..sample }, writer);
        }
        for span in self.spans {
            writer.push(&tables::Span { time_ns: since_origin(span.time_ns), ..span });
        }
        for reading in self.counters {
            writer.push(&Counter { time_ns: since_origin(reading.time_ns), ..reading });
        }
        for event in self.others {
            writer.push(&Event { time_ns: since_origin(event.time_ns), ..event });
        }
    }
}

/// `events` is the array; `file` is the object around it, if there is one.
pub(super) fn read<'a>(events: &'a str, file: Option<&Fields<'a>>, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "chrome".into();
    let mut reader = Reader::default();
    let frames: BTreeMap<String, StackFrame> =
        file.map_or(Ok(BTreeMap::new()), |file| file.get("stackFrames"))?;
    for (id, frame) in frames {
        let parent = (!frame.parent.is_null()).then(|| key(&frame.parent));
        reader.frames.add(id, parent, Some(writer.named_frame(&frame.name)));
    }
    reader.add_all(events, false, writer)?;
    reader.add_all(file.and_then(|file| file.raw("samples")).unwrap_or("[]"), true, writer)?;
    if writer.manifest.records == 0 && file.is_none() {
        return Err(Error::Invalid("this JSON is not a trace that Tracewell reads".into()));
    }

    let other_data: Value = file.and_then(|file| file.get("otherData").ok()).unwrap_or_default();
    let note = Note::deserialize(&other_data["tracewell"]).ok().filter(|note| note.ns_per_unit >= 1.0);
    let mut samples = reader.sampled(writer)?;
    samples.extend(reader.measured(note, writer));
    reader.pair_operations();
    reader.write(samples, writer);
    Ok(())
}

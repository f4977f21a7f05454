//! Chrome's trace events. Durations (`B`, `E`, `X`) nest into stacks, and sampled profiles can lie among them.
//! Durations and asynchronous operations are also spans, and counters' readings go to `counters`.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;
use tracewell_base::FastMap;
use tracewell_model::tables::{self, Counter, Event, EventType, Process, Sample, SampleKind, Thread};
use tracewell_model::{ProcessId, StackId, ThreadId, TraceWriter};

use super::chrome_event::{Events, TraceEvent};
use super::intervals::each_with_interval;
use super::spans::{self, Edge, Span};
use super::unread::{Fields, Json, runs_at_once};
use super::v8;
use super::values::key;
use crate::diagnostics;
use crate::error::{Error, Result};
use crate::outline::Note;
use crate::source::{Extent, MOST_NS};
use crate::tree::Tree;

/// A clock that began with its machine reads more than this.
const MIN_UPTIME_NS: i64 = 5_000_000_000;
/// No machine has been up for 30 years, so such a clock began in 1970.
const MIN_DATE_NS: i64 = 1_000_000_000_000_000_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct StackFrame {
    name: String,
    parent: Value,
}

#[derive(Default)]
struct Track {
    edges: Vec<(i64, Edge)>,
    spans: Vec<Span>,
    samples: Vec<(i64, Option<StackId>)>,
    last_ns: Option<i64>,
}

/// Durations and samples wait here until the end, since they may come in any order.
#[derive(Default)]
struct Reader {
    frames: Tree<String>,
    processes: FastMap<String, ProcessId>,
    threads: FastMap<(String, String), ThreadId>,
    tracks: BTreeMap<ThreadId, Track>,
    /// By pid and id.
    profiles: BTreeMap<(String, String), (ThreadId, v8::Profile)>,
    /// The beginnings of asynchronous operations, with their spans, and the ends: what each is of, and its time.
    operations: Vec<(Box<str>, i64, Option<tables::Span>)>,
    extent: Extent,
    has_event_at_zero: bool,
    shift_ns: i64,
}

impl Reader {
    fn thread(&mut self, event: &TraceEvent<'_>, writer: &mut TraceWriter) -> ThreadId {
        // Some producers give a name in place of a number.
        let identity = |id: &Value| {
            let number = key(id).parse().ok();
            (number, id.as_str().filter(|_| number.is_none()).map(Into::into))
        };
        if let Some(&known) = self.threads.get(&event.task) {
            return known;
        }
        *self.threads.entry(event.task.clone()).or_insert_with(|| {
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

    fn add(&mut self, event: &TraceEvent<'_>, is_sample: bool, writer: &mut TraceWriter) -> Result<()> {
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
            self.add_other(event, None, writer);
            return Ok(());
        }
        let thread = self.thread(event, writer);
        match (&*event.ph, event.name()) {
            (phase, _) if is_sample || (phase == "P" && (!event.sf.is_null() || event.stack.is_array())) => {
                match self.stack(event, writer) {
                    Some(stack) => {
                        self.tracks.entry(thread).or_default().samples.push((event.time_ns(), stack))
                    }
                    None => writer.diagnose(&diagnostics::BAD_RECORDS, 1, None),
                }
            }
            ("B" | "E" | "X", _) => self.add_duration(event, thread, writer),
            ("b" | "e", _) if event.is_clangs_source() => self.add_source(event, thread, writer),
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
                self.add_profile(event, thread, writer)?
            }
            (phase, _) => {
                match phase {
                    // The capitals are the older spelling.
                    "b" | "S" => self.begin_operation(event, thread, writer),
                    "e" | "F" => self.end_operation(event),
                    "C" => self.add_readings(event, thread, writer),
                    _ => {}
                }
                self.add_other(event, Some(thread), writer);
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
                detail: event.detail.as_ref().map(|detail| writer.name(detail)),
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

    fn add_source(&mut self, event: &TraceEvent<'_>, thread: ThreadId, writer: &mut TraceWriter) {
        let (time_ns, frame) = (event.time_ns(), writer.named_frame("Source"));
        let spans = &mut self.tracks.entry(thread).or_default().spans;
        if event.ph == "b" {
            let detail = event.detail.as_ref().map(|detail| writer.name(detail));
            spans.push(Span {
                start_ns: time_ns,
                end_ns: time_ns,
                frame,
                detail,
                stack: None,
                is_clipped: true,
            });
        } else if let Some(begun) = spans.last_mut().filter(|span| span.is_clipped) {
            (begun.end_ns, begun.is_clipped) = (time_ns, false);
        }
    }

    fn add_profile(&mut self, event: &TraceEvent<'_>, thread: ThreadId, writer: &TraceWriter) -> Result<()> {
        let chunk = v8::Chunk::parse(event.arguments())?;
        let is_whole = event.name() == Some("CpuProfile");
        let id = if is_whole { format!("#{}", writer.manifest.records) } else { key(&event.id) };
        let (owner, profile) =
            self.profiles.entry((key(&event.pid), id)).or_insert((thread, v8::Profile::default()));
        // Chunks come from the profiler's thread, and only the first event from the one that is sampled.
        if event.name() != Some("ProfileChunk") {
            *owner = thread;
            profile.start_time = chunk.start_time();
        }
        profile.extend(chunk);
        Ok(())
    }

    fn add_readings(&mut self, event: &TraceEvent<'_>, thread: ThreadId, writer: &mut TraceWriter) {
        let process = writer.names.threads[thread].process;
        for (name, value) in event.readings() {
            let row = Counter { time_ns: event.time_ns(), process, name: writer.name(&name), value };
            self.extent.include(row.time_ns);
            writer.push(&row);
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
        match row.time_ns {
            0 => self.has_event_at_zero = true,
            time_ns => self.extent.include(time_ns),
        }
        writer.push(&row);
    }

    fn begin_operation(&mut self, event: &TraceEvent<'_>, thread: ThreadId, writer: &mut TraceWriter) {
        let span = tables::Span {
            time_ns: event.time_ns(),
            thread: Some(thread),
            name: event.name().map(|name| writer.name(name)),
            detail: event.detail.as_ref().map(|detail| writer.name(detail)),
            stack: self.stack(event, writer).flatten(),
            ..tables::Span::default()
        };
        self.operations.push((event.operation(), span.time_ns, Some(span)));
    }

    fn end_operation(&mut self, event: &TraceEvent<'_>) {
        self.operations.push((event.operation(), event.time_ns(), None));
    }

    fn push_span(&mut self, span: &tables::Span, writer: &mut TraceWriter) {
        if span.duration_ns > 0 {
            self.extent.include(span.time_ns);
        }
        writer.push(span);
    }

    /// An operation's ends may be on two threads, and a file may list each thread's events apart. One that lacks
    /// either end has no span, and stays in `events`.
    fn write_operations(&mut self, writer: &mut TraceWriter) {
        let mut operations = std::mem::take(&mut self.operations);
        operations.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        for ends in operations.chunk_by(|a, b| a.0 == b.0) {
            let mut open = Vec::new();
            for (_, time_ns, begun) in ends {
                if let Some(span) = begun {
                    open.push(span);
                } else if let Some(span) = open.pop() {
                    self.push_span(&tables::Span { duration_ns: time_ns - span.time_ns, ..*span }, writer);
                }
            }
        }
    }

    /// The samples of profilers, which come first so that they are the trace's main event.
    fn write_sampled(&mut self, writer: &mut TraceWriter) -> Result<()> {
        for (thread, profile) in std::mem::take(&mut self.profiles).into_values() {
            profile.write(Some(thread), &mut self.extent, writer)?;
        }
        for (&thread, track) in self.tracks.iter().filter(|(_, track)| !track.samples.is_empty()) {
            let kind = writer.sample_kind(&SampleKind::cpu());
            let push = |time_ns, stack, weight| {
                let sample = Sample { thread: Some(thread), stack, ..Sample::new(time_ns, kind, weight) };
                self.extent.push_lasting(&sample, writer);
            };
            each_with_interval(|| track.samples.iter().copied().map(Ok), None, push)?;
        }
        Ok(())
    }

    /// The time in each stack of durations. Those of our own exports stand for samples, and are no spans.
    fn write_measured(&mut self, note: Option<Note>, writer: &mut TraceWriter) {
        let is_export = note.is_some();
        let (kind, ns_per_unit) = note.map_or((SampleKind::new(SampleKind::MEASURED, "ns"), 1.0), |note| {
            (note.kind(), note.ns_per_unit)
        });
        let mut declared = None;
        for (thread, Track { mut edges, spans: whole, last_ns, .. }) in std::mem::take(&mut self.tracks) {
            let mut all = spans::pair(&mut edges, last_ns.unwrap_or(0), writer);
            drop(edges);
            all.extend(whole);
            for span in all.iter().filter(|_| !is_export) {
                self.push_span(&span.row(thread, &writer.names), writer);
            }
            spans::flatten(all, writer, |time_ns, length_ns, stack, writer| {
                let kind = *declared.get_or_insert_with(|| writer.sample_kind(&kind));
                let sample = match is_export {
                    true => Sample::new(time_ns, kind, length_ns as f64 / ns_per_unit),
                    false => Sample::lasting(time_ns, kind, length_ns),
                };
                self.extent
                    .push_lasting(&Sample { thread: Some(thread), stack: Some(stack), ..sample }, writer);
            });
        }
    }

    /// Returns the damage at which the array stopped making sense.
    fn add_all(
        &mut self,
        array: &Json,
        are_samples: bool,
        writer: &mut TraceWriter,
    ) -> Result<Option<serde_json::Error>> {
        for runs in array.runs()?.chunks(runs_at_once()) {
            // The closing bracket is optional, and a comma may come before it.
            let closed = |run: &Json| Ok(format!("[{}]", run.text()?.trim_end().trim_end_matches(',')));
            let texts = runs.par_iter().map(closed).collect::<Result<Vec<_>>>()?;
            for Events { all, damage } in texts.par_iter().map(|text| Events::parse(text)).collect::<Vec<_>>()
            {
                for event in all {
                    let added = event.map_err(Error::from).and_then(|mut event| {
                        event.shift_ns = self.shift_ns;
                        self.add(&event, are_samples, writer)
                    });
                    if let Err(cause) = added {
                        writer.diagnose_with(&diagnostics::BAD_RECORDS, None, || cause.to_string());
                    }
                }
                if damage.is_some() {
                    return Ok(array.damage().or(damage));
                }
            }
        }
        Ok(None)
    }

    fn set_origin(&self, writer: &mut TraceWriter) {
        let first_ns = self.extent.first_ns();
        // Events about the whole trace have the time 0, long before the others. Otherwise 0 is a time like any other.
        let begins_at_zero = first_ns < MIN_UPTIME_NS && self.has_event_at_zero;
        let origin_ns = if begins_at_zero { first_ns.min(0) } else { first_ns };
        if (MIN_DATE_NS..MOST_NS).contains(&origin_ns) {
            writer.manifest.origin_unix_ns = Some(origin_ns);
        } else if (MIN_UPTIME_NS..MIN_DATE_NS).contains(&origin_ns) {
            writer.manifest.origin_on_own_clock_ns = Some(origin_ns);
        }
        self.extent.begin_at(origin_ns, writer);
    }
}

/// Adds the durations of one of several files, whose processes are its own. Returns the time that they cover.
pub(super) fn add_to_others(events: &Json, shift_ns: i64, writer: &mut TraceWriter) -> Result<Range<i64>> {
    let mut reader = Reader { shift_ns, ..Reader::default() };
    if let Some(damage) = reader.add_all(events, false, writer)? {
        return Err(damage.into());
    }
    reader.write_measured(None, writer);
    reader.write_operations(writer);
    Ok(reader.extent.first_ns().max(0)..reader.extent.end_ns().max(0))
}

/// The object around the array of events.
pub(super) enum Surroundings<'a> {
    None,
    Whole(&'a Fields),
    Damaged(serde_json::Error),
}

pub(super) fn read(events: Option<&Json>, around: Surroundings<'_>, writer: &mut TraceWriter) -> Result<()> {
    let (file, mut damage) = match around {
        Surroundings::None => (None, None),
        Surroundings::Whole(file) => (Some(file), None),
        Surroundings::Damaged(cause) => (None, Some(cause)),
    };
    writer.manifest.source = "chrome".into();
    let mut reader = Reader::default();
    let frames: BTreeMap<String, StackFrame> =
        file.map_or(Ok(BTreeMap::new()), |file| file.get("stackFrames"))?;
    for (id, frame) in frames {
        let parent = (!frame.parent.is_null()).then(|| key(&frame.parent));
        reader.frames.add(id, parent, Some(writer.named_frame(&frame.name)));
    }
    for (array, are_samples) in [(events, false), (file.and_then(|file| file.unread("samples")), true)] {
        let Some(array) = array else { continue };
        damage = damage.or(reader.add_all(array, are_samples, writer)?);
    }
    match damage {
        Some(cause) if writer.manifest.records == 0 => return Err(cause.into()),
        Some(cause) => writer.diagnose_with(&diagnostics::CUT_SHORT, None, || cause.to_string()),
        None => {}
    }
    if writer.manifest.records == 0 && file.is_none() {
        return Err(Error::Invalid("this JSON is not a trace that Tracewell reads".into()));
    }

    let other_data: Value = file.and_then(|file| file.get("otherData").ok()).unwrap_or_default();
    let note = Note::deserialize(&other_data["tracewell"]).ok().filter(|note| note.ns_per_unit >= 1.0);
    reader.write_sampled(writer)?;
    reader.write_measured(note, writer);
    reader.write_operations(writer);
    reader.set_origin(writer);
    Ok(())
}

//! The Firefox Profiler's formats: Gecko's own, as Firefox and `perf script report gecko` write it, and the processed one,
//! as samply and the profiler itself do. Versions are told by the columns that they have, and not by their numbers.

mod libraries;
mod stacks;
mod table;
mod write;

use serde::Deserialize;
use serde_json::Value;
use tracewell_base::FastMap;
use tracewell_model::tables::{Counter, Event, EventType, Sample, SampleKind, Span};
use tracewell_model::{ThreadId, TraceWriter};

use super::unread::{Fields, Json};
use super::values::key;
use crate::diagnostics;
use crate::error::{Error, Result};
use crate::outline::Note;
use crate::source::{Extent, MOST_NS, ns_in, scaled_ns};
use libraries::Library;
use stacks::{Stacks, TABLES, unknown_version};
use table::{Cell, NS_PER_MS, Table};
pub use write::write;

/// A Gecko profile holds those of its child processes, and they hold none.
const MAX_NESTING: usize = 4;
/// A marker's `phase`.
const INSTANT: usize = 0;
const BEGINNING: usize = 2;
const END: usize = 3;

/// An id that was reused has `.1` added.
fn id_in(object: &Fields, name: &str) -> Option<u32> {
    key(&object.get(name).ok()?).split('.').next()?.parse().ok()
}

fn thread_of(thread: &Fields, writer: &mut TraceWriter) -> Option<ThreadId> {
    let tid = id_in(thread, "tid")?;
    let process = id_in(thread, "pid").map(|pid| writer.process(pid));
    let row = match process {
        Some(process) => writer.thread_in(process, tid),
        None => writer.thread(tid),
    };
    let text = |name| thread.get::<Option<String>>(name).ok().flatten();
    if let Some(process) = process {
        let name = &mut writer.names.processes[process].name;
        *name = text("processName").or(name.take()).or(text("processType").filter(|kind| kind != "default"));
    }
    writer.names.threads[row].name = text("name");
    Some(row)
}

/// Early versions hold some of their parts as JSON in a string.
fn unquoted(json: Json) -> Result<Json> {
    if json.is_object()? || json.is_array()? {
        Ok(json)
    } else {
        Json::of_text(json.parse::<Option<String>>()?.unwrap_or("[]".into()))
    }
}

fn items_of(object: &Fields, name: &str) -> Result<Vec<Json>> {
    let Some(array) = object.unread(name) else { return Ok(Vec::new()) };
    unquoted(array.clone())?.unread_items()?.into_iter().map(unquoted).collect()
}

fn libraries_of(object: &Fields) -> Result<Option<Vec<Library>>> {
    object.unread("libs").map(|list| unquoted(list.clone())?.parse()).transpose()
}

#[derive(Default)]
struct Reader {
    /// Our own exports have one.
    note: Option<Note>,
    /// The outermost profile's `startTime`, in milliseconds since 1970.
    start_ms: Option<f64>,
    /// How much later the profile that is being read started.
    shift_ms: f64,
    interval_ns: i64,
    ns_per_cpu_unit: Option<f64>,
    /// The old developer tools put markers on another clock than samples.
    skips_markers: bool,
    extent: Extent,
    end_ns: Option<i64>,
}

impl Reader {
    fn time_ns(&self, time_ms: f64) -> i64 {
        scaled_ns(time_ms + self.shift_ms, NS_PER_MS).clamp(-MOST_NS, MOST_NS)
    }

    fn add_samples(
        &mut self,
        samples: &Table,
        thread: Option<ThreadId>,
        stacks: &mut Stacks,
        writer: &mut TraceWriter,
    ) -> Result<()> {
        let kind = match (&self.note, samples.fields.get::<Value>("weightType")?.as_str()) {
            (Some(note), _) => note.kind(),
            (_, Some("tracing-ms")) => SampleKind::new(SampleKind::MEASURED, "ns"),
            (_, Some("bytes")) => SampleKind::new("bytes", "bytes"),
            _ => SampleKind::new(SampleKind::COUNTED, "count"),
        };
        let is_time = kind.unit == "ns";
        let kind = writer.sample_kind(&kind);
        let (mut time, mut cpu_kind) = (0.0, None);
        samples.each(
            ["stack", "time", "timeDeltas", "weight", "threadCPUDelta"],
            |[stack, at, step, weight, cpu]| {
                writer.manifest.records += 1;
                time = at.0.unwrap_or(time + step.0.unwrap_or(0.0));
                let Some(stack) = stacks.get(stack, writer) else {
                    return writer.diagnose(&diagnostics::BAD_RECORDS, 1, None);
                };
                let weight = weight.0.unwrap_or(1.0);
                let weight = if is_time { (weight * NS_PER_MS).round() } else { weight };
                let time_ns =
                    if self.note.is_some() { self.time_ns(time).max(0) } else { self.time_ns(time) };
                self.extent
                    .push_lasting(&Sample { thread, stack, ..Sample::new(time_ns, kind, weight) }, writer);
                self.end_ns = self.end_ns.max(Some(time_ns + self.interval_ns));
                if let Some((used, unit_ns)) = cpu.0.filter(|&used| used > 0.0).zip(self.ns_per_cpu_unit) {
                    let kind = *cpu_kind.get_or_insert_with(|| writer.sample_kind(&SampleKind::cpu()));
                    writer.manifest.sample_interval_ns = Some(self.interval_ns).filter(|&ns| ns > 0);
                    writer.push(&Sample { thread, stack, ..Sample::new(time_ns, kind, used * unit_ns) });
                }
            },
        )
    }

    fn add_markers(
        &mut self,
        markers: &Table,
        thread: Option<ThreadId>,
        stacks: &Stacks,
        writer: &mut TraceWriter,
    ) -> Result<()> {
        let mut open = FastMap::<_, Vec<i64>>::default();
        markers.each(["name", "startTime", "endTime", "phase", "time"], |[name, start, end, phase, time]| {
            let Some(text) = stacks.text(name) else { return };
            let [start_ns, end_ns] = [start.0.or(time.0), end.0].map(|time| Some(self.time_ns(time?)));
            let name = Some(writer.name(text));
            let (time_ns, end_ns) = match (phase.position(), start_ns, end_ns) {
                (Some(BEGINNING), Some(start_ns), _) => return open.entry(name).or_default().push(start_ns),
                (Some(END), _, Some(end_ns)) if let Some(start_ns) = open.entry(name).or_default().pop() => {
                    (start_ns, end_ns)
                }
                (Some(END), ..) | (_, None, _) => return,
                (Some(INSTANT), Some(time_ns), _) | (_, Some(time_ns), None) => {
                    let event = writer.event_type(&EventType {
                        provider: "marker".into(),
                        name: text.into(),
                        ..EventType::default()
                    });
                    writer.push(&Event {
                        time_ns,
                        thread,
                        cpu: None,
                        event,
                        fields: None,
                        payload: None,
                        stack: None,
                    });
                    return self.extent.include(time_ns);
                }
                (_, Some(start_ns), Some(end_ns)) => (start_ns, end_ns),
            };
            self.extent.include(time_ns);
            writer.push(&Span {
                time_ns,
                duration_ns: (end_ns - time_ns).max(0),
                thread,
                name,
                ..Span::default()
            });
        })
    }

    /// Each reading is the change since the one before.
    fn add_counter(&mut self, counter: &Fields, pid: Option<u32>, writer: &mut TraceWriter) -> Result<()> {
        let process = id_in(counter, "pid").or(pid).map(|pid| writer.process(pid));
        let unit = if counter.get::<Value>("category")? == "Memory" { "_bytes" } else { "" };
        let name = writer.name(&(key(&counter.get("name")?) + unit));
        // Earlier versions have one group of samples, or a list of one.
        let group = match counter.unread("sampleGroups").or(counter.unread("sample_groups")) {
            Some(list) if list.is_array()? => list.unread_items()?.first().map(Json::fields).transpose()?,
            group => group.map(Json::fields).transpose()?,
        };
        let (mut time, mut value) = (0.0, 0.0);
        Table::of(group.as_ref().unwrap_or(counter).unread("samples"))?.each(
            ["count", "time", "timeDeltas"],
            |[change, at, step]| {
                time = at.0.unwrap_or(time + step.0.unwrap_or(0.0));
                value += change.0.unwrap_or(0.0);
                self.extent.include(self.time_ns(time));
                writer.push(&Counter { time_ns: self.time_ns(time), process, name, value });
            },
        )
    }

    fn use_meta(&mut self, meta: &Value) {
        let start_ms = meta["startTime"].as_f64();
        self.start_ms = self.start_ms.or(start_ms);
        self.shift_ms = start_ms.zip(self.start_ms).map_or(0.0, |(own, first)| own - first);
        if self.note.is_some() {
            return;
        }
        self.interval_ns =
            scaled_ns(meta["interval"].as_f64().unwrap_or(0.0), NS_PER_MS).clamp(0, MOST_NS / 4);
        let unit = meta["sampleUnits"]["threadCPUDelta"].as_str();
        self.ns_per_cpu_unit = unit.and_then(|unit| ns_in(&unit.replace(['µ', 'μ'], "u")));
        if let Some((start, end)) = meta["profilingStartTime"].as_f64().zip(meta["profilingEndTime"].as_f64())
        {
            self.extent.include(self.time_ns(start));
            self.end_ns = self.end_ns.max(Some(self.time_ns(end)));
        }
    }

    fn add_profile(&mut self, profile: &Fields, depth: usize, writer: &mut TraceWriter) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Error::Invalid(format!("its profiles nest past the limit of {MAX_NESTING}")));
        }
        self.use_meta(&profile.get("meta")?);
        let shared = profile.unread("shared").map(Json::fields).and_then(Result::ok).unwrap_or_default();
        let libraries = libraries_of(profile)?.unwrap_or_default();
        let mut children = items_of(profile, "processes")?;
        let (mut shared_stacks, mut pid) = (None, None);
        for json in items_of(profile, "threads")? {
            let fields = json.fields()?;
            if fields.unread("threads").is_some() {
                children.push(json);
                continue;
            }
            let shares_all = TABLES.iter().all(|name| fields.unread(name).is_none());
            let mut stacks = match shared_stacks.take_if(|_| shares_all) {
                Some(known) => known,
                None => Stacks::read(
                    &fields,
                    &shared,
                    libraries_of(&fields)?.as_ref().unwrap_or(&libraries),
                    writer,
                )?,
            };
            let thread = thread_of(&fields, writer);
            pid = pid.or(id_in(&fields, "pid"));
            let samples = Some(Table::of(fields.unread("samples"))?).filter(|samples| samples.has("stack"));
            self.add_samples(&samples.ok_or_else(unknown_version)?, thread, &mut stacks, writer)?;
            if !self.skips_markers {
                self.add_markers(&Table::of(fields.unread("markers"))?, thread, &stacks, writer)?;
            }
            // A thread that sleeps until it ends has no samples for that time.
            let ended_ms = fields
                .get::<Cell>("unregisterTime")?
                .0
                .filter(|_| self.note.is_none() && !self.skips_markers);
            self.end_ns = self.end_ns.max(ended_ms.map(|time| self.time_ns(time)));
            if shares_all {
                shared_stacks = Some(stacks);
            }
        }
        for counter in items_of(profile, "counters")? {
            self.add_counter(&counter.fields()?, pid, writer)?;
        }
        children.iter().try_for_each(|child| self.add_profile(&child.fields()?, depth + 1, writer))
    }
}

pub(super) fn read(file: &Fields, writer: &mut TraceWriter) -> Result<()> {
    writer.manifest.source = "firefox".into();
    let wrapped =
        file.unread("profile").filter(|_| file.unread("threads").is_none()).map(Json::fields).transpose()?;
    let profile = wrapped.as_ref().unwrap_or(file);
    profile.required("threads")?;
    let note = Note::deserialize(&profile.get::<Value>("meta")?["tracewell"]).ok();
    let mut reader = Reader { note, skips_markers: wrapped.is_some(), ..Reader::default() };
    reader.add_profile(profile, 0, writer)?;
    // Times may count from when the machine started, as samply's do. Our own exports keep their trace's.
    let origin_ns = if reader.note.is_some() { 0 } else { reader.extent.first_ns() };
    reader.extent.begin_at(origin_ns, writer);
    let length_ns = reader.end_ns.map_or(0, |end_ns| end_ns.saturating_sub(origin_ns));
    writer.manifest.duration_ns = writer.manifest.duration_ns.max(length_ns);
    Ok(())
}

//! `TrackEvent`s: the slices, instants and counters of Chrome and of programs that use Perfetto's SDK.

use std::hash::BuildHasher;

use serde_json::Value as Json;
use tracewell_model::{FrameId, StackId, ThreadId};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::annotations;
use super::clocks::{self, shifted};
use super::interned::{AddedSymbols, inline_stack, table};
use super::output::Output;
use super::scripts::{self, ScriptProfiles};
use super::sequence::Sequence;
use super::slices::{Edge, Lane};
use super::tracks::Tracks;
use super::wire::Value;

const BEGIN: u64 = 1;
const END: u64 = 2;
const COUNTER: u64 = 4;

#[derive(Default)]
struct TrackEvent<'a> {
    whole: Value<'a>,
    kind: u64,
    name: Option<Value<'a>>,
    name_id: Option<u64>,
    track: Option<u64>,
    reading: f64,
    has_more_readings: bool,
    names_counters: bool,
    has_arguments: bool,
    stack: Option<Value<'a>>,
    stack_id: Option<u64>,
    microseconds_later: Option<i64>,
    at_microseconds: Option<u64>,
    /// What Chrome's JSON would have had.
    legacy: Option<Value<'a>>,
}

impl<'a> TrackEvent<'a> {
    #[inline(always)]
    fn parse(whole: Value<'a>) -> Self {
        let mut event = Self { whole, ..Self::default() };
        for (number, value) in whole.fields() {
            match number {
                1 => event.microseconds_later = Some(value.signed()),
                4 | 5 | 21 => event.has_arguments = true,
                6 => event.legacy = Some(value),
                9 => event.kind = value.number,
                10 => event.name_id = Some(value.number),
                11 => event.track = Some(value.number),
                12 | 46 => event.has_more_readings = true,
                16 => event.at_microseconds = Some(value.number),
                23 => event.name = Some(value),
                30 => event.reading = value.signed() as f64,
                31 | 45 => event.names_counters = true,
                44 => event.reading = value.float(),
                55 => event.stack = Some(value),
                56 => event.stack_id = Some(value.number),
                _ => {}
            }
        }
        event
    }
}

/// What reading one event takes.
pub struct EventReader<'a, 'w> {
    pub sequence: &'a mut Sequence,
    pub tracks: &'a mut Tracks,
    pub scripts: &'a mut ScriptProfiles,
    pub symbols: &'a AddedSymbols,
    pub output: &'a mut Output<'w>,
}

impl EventReader<'_, '_> {
    pub fn add(&mut self, content: Value<'_>, time_ns: Option<i64>) {
        let event = TrackEvent::parse(content);
        let clocks = &self.output.clocks;
        let time_ns = match (event.microseconds_later, event.at_microseconds, time_ns) {
            (Some(step), ..) => self.sequence.state.legacy_time_after(step, clocks),
            (_, Some(at), _) => clocks.convert(clocks::MONOTONIC, clocks::bounded(at.saturating_mul(1000))),
            (.., Some(time_ns)) => time_ns,
            _ => return self.output.bad_record(),
        };
        if event.has_more_readings && (event.names_counters || self.has_own_counters()) {
            self.add_more_readings(content, time_ns);
        }
        let track = event.track.or(self.sequence.state.default_track);
        match (event.kind, event.legacy) {
            (COUNTER, _) => self.add_reading(track.unwrap_or(0), time_ns, event.reading),
            (0, Some(legacy)) => self.add_legacy(&event, legacy, track, time_ns),
            (BEGIN | END, _) => {
                let (lane, thread) = self.place(track, time_ns);
                self.add_edge(&event, event.kind == BEGIN, lane, thread, time_ns);
            }
            _ => {
                let (_, thread) = self.place(track, time_ns);
                self.add_instant(&event, thread, time_ns);
            }
        }
    }

    /// The pid and the tid of the thread that wrote the sequence.
    fn writer(&self) -> Option<(u32, u32)> {
        let track = self.sequence.state.default_track.and_then(|uuid| self.tracks.get(uuid));
        track.and_then(|track| track.pid.zip(track.tid)).or(self.sequence.writer)
    }

    #[inline]
    fn place(&mut self, uuid: Option<u64>, time_ns: i64) -> (Lane, ThreadId) {
        let track = uuid.and_then(|uuid| self.tracks.get(uuid));
        let is_thread = uuid.is_none() || track.is_some_and(|track| track.is_thread);
        let own_pid = track.and_then(|track| track.pid);
        let owner = own_pid.zip(track.and_then(|track| track.tid)).or_else(|| self.writer());
        let uuid = uuid.unwrap_or(0);
        let thread = match (owner, own_pid) {
            (Some((pid, _)), Some(own)) if own != pid => self.output.thread_in(own, None, time_ns),
            (Some((pid, tid)), _) => self.output.thread_in(pid, Some(tid), time_ns),
            // A converter's tracks have only names, and are all the threads that it has.
            (None, _) => {
                let thread = self.tracks.stand_in(uuid, time_ns, self.output);
                return (Lane::Thread(thread), thread);
            }
        };
        (if is_thread { Lane::Thread(thread) } else { Lane::Other(uuid) }, thread)
    }

    fn frame(&mut self, event: &TrackEvent<'_>) -> FrameId {
        let writer = &mut *self.output.writer;
        let id = event.name_id.or_else(|| Some(event.legacy?.find(1)?.number));
        let listed = id.and_then(|id| self.sequence.state.interned.event_name(id, writer));
        listed.unwrap_or_else(|| writer.named_frame(&event.name.map_or("(unnamed)".into(), Value::text)))
    }

    fn name(&mut self, event: &TrackEvent<'_>) -> String {
        let frame = self.frame(event);
        let names = &self.output.writer.names;
        names.frames[frame].name.map_or("", |name| names.text(name)).into()
    }

    fn category(&self, event: &TrackEvent<'_>) -> String {
        let listed =
            event.whole.all_numbers(3).map(|id| self.sequence.state.interned.string(table::CATEGORIES, id));
        listed.chain(event.whole.all(22)).map(Value::text).collect::<Vec<_>>().join(",")
    }

    fn stack(&mut self, event: &TrackEvent<'_>) -> Option<StackId> {
        match event.stack_id {
            Some(id) => self.sequence.state.interned.stack(id, false, self.symbols, self.output.writer)?,
            None => inline_stack(event.stack?, self.output.writer),
        }
    }

    fn beginning(&mut self, event: &TrackEvent<'_>, thread: ThreadId, time_ns: i64) -> Edge {
        let (frame, stack) = (Some(self.frame(event)), self.stack(event));
        let detail =
            event.has_arguments.then(|| annotations::detail(event.whole, &self.sequence.state.interned));
        let detail = detail.flatten().map(|detail| self.output.writer.name(&detail.text()));
        self.output.include(time_ns);
        Edge { time_ns, frame, detail, thread: Some(thread), stack }
    }

    fn add_edge(&mut self, event: &TrackEvent<'_>, begins: bool, lane: Lane, thread: ThreadId, time_ns: i64) {
        let edge = if begins { self.beginning(event, thread, time_ns) } else { Edge::end(time_ns) };
        self.output.last_ns = self.output.last_ns.max(time_ns);
        self.output.slices.add(lane, edge);
    }

    fn add_instant(&mut self, event: &TrackEvent<'_>, thread: ThreadId, time_ns: i64) {
        let (category, name, stack) = (self.category(event), self.name(event), self.stack(event));
        let arguments =
            || Json::Object(annotations::all(event.whole, &self.sequence.state.interned)).to_string();
        let fields = event.has_arguments.then(arguments);
        if let Some(arguments) = fields.as_ref().filter(|_| category.contains("v8.cpu_profiler")) {
            let of_legacy =
                event.legacy.and_then(|legacy| legacy.find(6).or(legacy.find(10)).or(legacy.find(11)));
            let id = of_legacy.or(event.whole.find(47)).map_or(0, |id| id.number);
            match &*name {
                scripts::START => self.scripts.start(id, thread, time_ns, self.output.writer),
                scripts::CHUNK => self.scripts.add(id, thread, arguments, self.output.writer),
                _ => {}
            }
        }
        let event = self.output.event_type(&category, &name);
        self.output.event(time_ns, Some(thread), event, fields, stack);
    }

    fn add_reading(&mut self, uuid: u64, time_ns: i64, mut value: f64) {
        let Some((track, counting)) = self.tracks.get(uuid).and_then(|track| Some((track, track.counting?)))
        else {
            return self.output.bad_record();
        };
        if counting.is_built_in {
            return;
        }
        if counting.is_incremental {
            let total = self.sequence.state.totals.entry(uuid).or_default();
            *total += value;
            value = *total;
        }
        let name = track.name.as_deref().unwrap_or("(unnamed)");
        let name = match name.ends_with(counting.ending) {
            true => self.output.writer.name(name),
            false => self.output.writer.name(&format!("{name}{}", counting.ending)),
        };
        let process = track.pid.map(|pid| self.output.process(pid, time_ns));
        self.output.reading(time_ns, process, name, value * counting.multiplier);
    }

    fn is_own_counter(&self, uuid: u64) -> bool {
        self.tracks.get(uuid).and_then(|track| track.counting).is_some_and(|counting| !counting.is_built_in)
    }

    fn has_own_counters(&mut self) -> bool {
        let found = self.sequence.state.has_own_counters.unwrap_or_else(|| {
            let defaults = self.sequence.state.defaults().get(11);
            defaults.all_numbers(31).chain(defaults.all_numbers(45)).any(|uuid| self.is_own_counter(uuid))
        });
        *self.sequence.state.has_own_counters.insert(found)
    }

    /// Any event may carry readings, of its own tracks or of those in its sequence's defaults.
    fn add_more_readings(&mut self, event: Value<'_>, time_ns: i64) {
        let defaults = self.sequence.state.defaults().get(11);
        let is_wanted = |&(uuid, _): &(u64, f64)| self.is_own_counter(uuid);
        let mut readings = Vec::new();
        let (mut wholes, mut floats) = (event.all_numbers(12), event.all(46));
        for (number, tracks) in event.fields().chain(defaults.fields()) {
            match number {
                31 => {
                    let values = wholes.by_ref().map(|value| value as i64 as f64);
                    readings.extend(tracks.numbers().zip(values).filter(is_wanted));
                }
                45 => {
                    readings.extend(tracks.numbers().zip(floats.by_ref().map(Value::float)).filter(is_wanted))
                }
                _ => {}
            }
        }
        readings.into_iter().for_each(|(uuid, value)| self.add_reading(uuid, time_ns, value));
    }

    fn add_legacy(&mut self, event: &TrackEvent<'_>, legacy: Value<'_>, track: Option<u64>, time_ns: i64) {
        let track = track.filter(|&uuid| uuid != 0);
        let own_pid = || Some(self.writer()?.0);
        let thread = match (legacy.find(18).map(Value::id), legacy.find(19).map(Value::id)) {
            (Some(pid), tid) => self.output.thread_in(pid, tid.filter(|&tid| tid as i32 > 0), time_ns),
            (None, Some(tid)) if let Some(pid) = own_pid() => self.output.thread_in(pid, Some(tid), time_ns),
            _ => self.place(track, time_ns).1,
        };
        let process = self.output.writer.names.threads[thread].process;
        match legacy.get(2).number as u8 {
            phase @ (b'B' | b'E') => {
                self.add_edge(event, phase == b'B', Lane::Thread(thread), thread, time_ns)
            }
            b'X' => {
                let end_ns = shifted(time_ns, legacy.get(3).signed().max(0).saturating_mul(1000));
                let begin = self.beginning(event, thread, time_ns);
                self.output.include(end_ns);
                self.output.slices.add_whole(thread, begin, end_ns);
            }
            phase @ (b'b' | b'e' | b'S' | b'F') => {
                let shared_id = legacy.find(11).or(legacy.find(6)).map(|id| id.number);
                let local_id = legacy.find(10).map(|id| (process, id.number));
                let operation =
                    (self.category(event), self.frame(event), legacy.get(7).bytes, shared_id, local_id);
                let lane = Lane::Other(Xxh3DefaultBuilder.hash_one(operation));
                self.add_edge(event, matches!(phase, b'b' | b'S'), lane, thread, time_ns);
            }
            b'C' => {
                let counter = self.name(event);
                for (series, value) in annotations::all(event.whole, &self.sequence.state.interned) {
                    let name =
                        if series == "value" { counter.clone() } else { format!("{counter}.{series}") };
                    self.output.named_reading(time_ns, process, &name, value.as_f64().unwrap_or(f64::NAN));
                }
            }
            b'M' => {
                let arguments = annotations::all(event.whole, &self.sequence.state.interned);
                let Some(text) = arguments.get("name").and_then(Json::as_str) else { return };
                match (&*self.name(event), process) {
                    ("thread_name", _) => self.output.writer.names.threads[thread].name = Some(text.into()),
                    ("process_name", Some(id)) => {
                        self.output.writer.names.processes[id].name = Some(text.into())
                    }
                    _ => {}
                }
            }
            _ => self.add_instant(event, thread, time_ns),
        }
    }
}

//! Pairs starts with stops: events with those opcodes, and those that a regions file names.

use std::hash::BuildHasher;

use tracewell_fields::{Decoded, Type};
use tracewell_model::tables::{EventType, Span};
use tracewell_model::{FastMap, FastSet, NameId, ThreadId, TraceWriter};

use super::{Event, Sink};
use crate::container::record::{Source, item};
use crate::diagnostics;
use crate::regions::{Endpoint, Region};
use crate::stacks::Ticket;

const START: u8 = 1;
const STOP: u8 = 2;
/// Many providers mark events as starts and never stop them. Past this, the older half is forgotten.
const MAX_OPEN: usize = 1 << 19;
/// How many of the latest starts a stop is compared with.
const MAX_CANDIDATES: usize = 256;

/// What one kind of event may start or stop.
#[derive(Default)]
pub struct Triggers {
    /// The activity, its name, and whether this starts it.
    activity: Option<(usize, NameId, bool)>,
    /// Regions, by their place.
    starts: Vec<usize>,
    stops: Vec<usize>,
}

struct Open {
    span: Span,
    ticket: Ticket,
    /// The hash of its first field, which often says what was started.
    subject: Option<u64>,
    /// Its rank among starts.
    number: usize,
}

pub struct Spans<'a> {
    regions: &'a [Region],
    /// Numbers for activities, by provider and name. They follow the regions' places.
    activities: FastMap<(Option<String>, String), usize>,
    /// By the activity or region, and a hash of what a start shares with its stop.
    open: FastMap<(usize, u64), Vec<Open>>,
    open_count: usize,
    started: usize,
    ever_stopped: FastSet<usize>,
}

fn hash(value: impl std::hash::Hash) -> u64 {
    xxhash_rust::xxh3::Xxh3DefaultBuilder.hash_one(value)
}

/// `GC/Start` and `RequestStop` are of the activities `GC` and `Request`.
fn activity_name(event: &str, task: u16) -> String {
    let stem = || ["Start", "Stop", "Begin", "End"].into_iter().find_map(|end| event.strip_suffix(end));
    match event.rsplit_once('/').map(|(task, _)| task).or_else(stem) {
        _ if event.starts_with("EventID(") || event.starts_with("Opcode(") => format!("Task({task})"),
        Some("") => format!("Task({task})"),
        stem => stem.unwrap_or(event).trim_end_matches(['_', '.']).into(),
    }
}

impl<'a> Spans<'a> {
    pub fn new(regions: &'a [Region]) -> Self {
        let (activities, open, ever_stopped) = Default::default();
        Self { regions, activities, open, open_count: 0, started: 0, ever_stopped }
    }

    pub(super) fn triggers(&mut self, writer: &mut TraceWriter, event: &Event, kind: &EventType) -> Triggers {
        let (Source::Event { opcode, .. } | Source::Classic { opcode, .. }) = event.source else {
            return self.region_triggers(event, kind);
        };
        let activity = matches!(opcode, START | STOP).then(|| {
            let name = activity_name(&kind.name, event.record.task());
            let (shown, next) = (
                writer.name(&format!("{}/{name}", kind.provider)),
                self.regions.len() + self.activities.len(),
            );
            (
                *self.activities.entry((kind.provider_guid.clone(), name)).or_insert(next),
                shown,
                opcode == START,
            )
        });
        Triggers { activity, ..self.region_triggers(event, kind) }
    }

    fn region_triggers(&self, event: &Event, kind: &EventType) -> Triggers {
        let describes_itself = event.record.item(item::TRACELOGGING_SCHEMA).is_some();
        let places = |end: fn(&Region) -> &Endpoint| {
            (0..self.regions.len())
                .filter(|&place| end(&self.regions[place]).is_for(kind, describes_itself))
                .collect()
        };
        Triggers {
            activity: None,
            starts: places(|region| &region.start),
            stops: places(|region| &region.stop),
        }
    }

    #[inline]
    pub(super) fn add(
        &mut self,
        sink: &mut Sink,
        triggers: &Triggers,
        event: &Event,
        fields: Option<&Decoded>,
    ) {
        if let Some((activity, name, is_start)) = triggers.activity {
            let key = (activity, hash((sink.process_of(event.thread), event.record.activity())));
            let first = fields.and_then(|fields| fields.iter().next());
            let subject = first.map(|(field, value)| hash((&field.name, field.text(value))));
            if is_start {
                let text = fields.and_then(|fields| {
                    fields.iter().find(|(field, _)| matches!(field.stored, Type::Utf16 | Type::Text))
                });
                self.start(sink, key, event, name, text.map(|(field, value)| field.text(value)), subject);
            } else {
                self.stop(sink, key, event, None, subject);
            }
        }
        // One event may both stop a region and start its next instance.
        for &place in &triggers.stops {
            self.region_end(sink, place, true, event, fields);
        }
        for &place in &triggers.starts {
            self.region_end(sink, place, false, event, fields);
        }
    }

    fn region_end(
        &mut self,
        sink: &mut Sink,
        place: usize,
        is_stop: bool,
        event: &Event,
        fields: Option<&Decoded>,
    ) -> Option<()> {
        let region = &self.regions[place];
        let (own, other) =
            if is_stop { (&region.stop, &region.start) } else { (&region.start, &region.stop) };
        let is_whole = own.duration.is_some();
        (own.accepts(fields) && other.duration.is_none() && (!is_whole || other.accepts(fields)))
            .then_some(())?;
        let naming = region.naming.iter().filter(|naming| naming.1 == is_stop || is_whole);
        let detail = Some(naming.filter_map(|naming| fields?.text(&naming.0)).collect::<Vec<_>>().join(", "));
        let name = sink.writer.name(&region.name);
        if let Some((field, unit_ns)) = &own.duration {
            let duration_ns =
                (fields?.text(field)?.parse::<f64>().ok()? * unit_ns).round().clamp(0.0, 1e18) as i64;
            let time_ns = if is_stop { event.time_ns } else { event.time_ns - duration_ns };
            let span = new_span(sink, time_ns.max(0), event.actor(), name, detail);
            sink.push(&Span {
                duration_ns: (duration_ns + time_ns.min(0)).max(0),
                clipped: time_ns < 0,
                ..span
            });
            return Some(());
        }
        let values = region.same_fields.iter().map(|parts| parts[usize::from(is_stop)].of(fields));
        let shared = (
            event.actor().filter(|_| region.same_thread),
            sink.process_of(event.actor()).filter(|_| region.same_process),
            event.record.activity().filter(|_| region.same_activity),
            values.collect::<Option<Vec<_>>>()?,
        );
        if is_stop {
            self.stop(sink, (place, hash(shared)), event, detail, None)
        } else {
            self.start(sink, (place, hash(shared)), event, name, detail, None);
            Some(())
        }
    }

    fn start(
        &mut self,
        sink: &mut Sink,
        key: (usize, u64),
        event: &Event,
        name: NameId,
        detail: Option<String>,
        subject: Option<u64>,
    ) {
        let span = new_span(sink, event.time_ns, event.actor(), name, detail);
        self.open.entry(key).or_default().push(Open {
            span,
            ticket: sink.ticket(),
            subject,
            number: self.started,
        });
        (self.started, self.open_count) = (self.started + 1, self.open_count + 1);
        if self.open_count > MAX_OPEN {
            let first_kept = self.started - MAX_OPEN / 2;
            self.open.values_mut().for_each(|open| open.retain(|open| open.number >= first_kept));
            self.open.retain(|_, open| !open.is_empty());
            let kept = self.open.values().map(Vec::len).sum();
            diagnostics::count(sink.writer, &diagnostics::FORGOTTEN_STARTS, (self.open_count - kept) as u64);
            self.open_count = kept;
        }
    }

    /// Ends the latest start of the same thread and subject; failing that, of the same thread, or else subject.
    fn stop(
        &mut self,
        sink: &mut Sink,
        key: (usize, u64),
        event: &Event,
        detail: Option<String>,
        subject: Option<u64>,
    ) -> Option<()> {
        let is_region = key.0 < self.regions.len();
        let open = self.open.get_mut(&key)?;
        let fit = |open: &Open| (!is_region && open.span.thread == event.actor(), open.subject == subject);
        let place =
            (open.len().saturating_sub(MAX_CANDIDATES)..open.len()).max_by_key(|&place| fit(&open[place]))?;
        let Open { span, ticket, .. } = open.remove(place);
        if open.is_empty() {
            self.open.remove(&key);
        }
        self.open_count -= 1;
        self.ever_stopped.insert(key.0);
        let detail =
            detail.filter(|text| !text.is_empty()).map(|text| sink.writer.name(&text)).or(span.detail);
        sink.push_with(&Span { duration_ns: (event.time_ns - span.time_ns).max(0), detail, ..span }, ticket);
        Some(())
    }

    /// What was started and not stopped runs to the end, if the trace shows that such things do stop.
    pub(super) fn finish(self, sink: &mut Sink, trace_end_ns: i64) {
        let unended = self.open.into_iter().filter(|(key, _)| self.ever_stopped.contains(&key.0));
        let mut unended: Vec<Open> = unended.flat_map(|(_, open)| open).collect();
        unended.sort_unstable_by_key(|open| open.number);
        for Open { span, ticket, .. } in unended {
            let process = sink.process_of(span.thread).map(|process| &sink.writer.names.processes[process]);
            let end_ns = process.and_then(|process| process.end_ns).unwrap_or(trace_end_ns);
            sink.push_with(
                &Span { duration_ns: (end_ns - span.time_ns).max(0), clipped: true, ..span },
                ticket,
            );
        }
    }
}

fn new_span(
    sink: &mut Sink,
    time_ns: i64,
    thread: Option<ThreadId>,
    name: NameId,
    detail: Option<String>,
) -> Span {
    let detail = detail.filter(|text| !text.is_empty()).map(|text| sink.writer.name(&text));
    Span { time_ns, thread, name: Some(name), detail, ..Span::default() }
}

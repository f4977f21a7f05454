//! Spans from events with the start and stop opcodes, and from those that a regions file names.

use tracewell_fields::{Activity, Occurrence, Pairing};
use tracewell_model::TraceWriter;
use tracewell_model::tables::{EventType, Span};

use super::{Event, Sink};
use crate::container::record::{Source, item};
use crate::regions::{Endpoint, Region};
use crate::stacks::Ticket;

/// What one kind of event may start or stop.
pub struct Triggers {
    pub activity: Option<Activity>,
    /// Regions, by their place.
    starts: Vec<usize>,
    stops: Vec<usize>,
}

pub struct Spans<'a> {
    regions: &'a [Region],
    open: tracewell_fields::Spans<Ticket>,
}

impl<'a> Spans<'a> {
    pub fn new(regions: &'a [Region]) -> Self {
        Self { regions, open: Default::default() }
    }

    pub(super) fn triggers(
        &mut self,
        writer: &mut TraceWriter,
        event: &Event,
        kind: &EventType,
        by_opcode: bool,
    ) -> Triggers {
        let by_opcode = by_opcode && !matches!(event.source, Source::Kernel(_));
        let activity = by_opcode.then(|| self.open.activity(writer, kind, event.record.task())).flatten();
        let describes_itself = event.record.item(item::TRACELOGGING_SCHEMA).is_some();
        let places = |end: fn(&Region) -> &Endpoint| {
            (0..self.regions.len())
                .filter(|&place| end(&self.regions[place]).is_for(kind, describes_itself))
                .collect()
        };
        Triggers { activity, starts: places(|region| &region.start), stops: places(|region| &region.stop) }
    }

    #[inline]
    pub(super) fn add(&mut self, sink: &mut Sink, triggers: &Triggers, event: &Occurrence) {
        if let Some(activity) = triggers.activity {
            self.open.add(sink, activity, event);
        }
        // One event may both stop a region and start its next instance.
        for &place in &triggers.stops {
            self.region_end(sink, place, true, event);
        }
        for &place in &triggers.starts {
            self.region_end(sink, place, false, event);
        }
    }

    fn region_end(&mut self, sink: &mut Sink, place: usize, is_stop: bool, event: &Occurrence) -> Option<()> {
        let (region, fields) = (&self.regions[place], event.fields);
        let (own, other) =
            if is_stop { (&region.stop, &region.start) } else { (&region.start, &region.stop) };
        let is_whole = own.duration.is_some();
        (own.accepts(fields) && other.duration.is_none() && (!is_whole || other.accepts(fields)))
            .then_some(())?;
        let naming = region.naming.iter().filter(|naming| naming.1 == is_stop || is_whole);
        let detail = naming.filter_map(|naming| fields?.text(&naming.0)).collect::<Vec<_>>().join(", ");
        let (name, detail) =
            (Some(sink.writer.name(&region.name)), (!detail.is_empty()).then(|| sink.writer.name(&detail)));
        let span = Span { time_ns: event.time_ns, thread: event.thread, name, detail, ..Span::default() };
        if let Some((field, unit_ns)) = &own.duration {
            let duration_ns =
                (fields?.text(field)?.parse::<f64>().ok()? * unit_ns).round().clamp(0.0, 1e18) as i64;
            let time_ns = if is_stop { event.time_ns } else { event.time_ns - duration_ns };
            let duration_ns = (duration_ns + time_ns.min(0)).max(0);
            sink.push(&Span { time_ns: time_ns.max(0), duration_ns, clipped: time_ns < 0, ..span });
            return Some(());
        }
        let values = region.same_fields.iter().map(|parts| parts[usize::from(is_stop)].of(fields));
        let shared = (
            event.thread.filter(|_| region.same_thread),
            sink.process_of(event.thread).filter(|_| region.same_process),
            event.activity.filter(|_| region.same_activity),
            values.collect::<Option<Vec<_>>>()?,
        );
        match is_stop {
            true => _ = self.open.stop(sink, Pairing::chosen(place, shared), event, detail, None),
            false => self.open.start(sink, Pairing::chosen(place, shared), span, None),
        }
        Some(())
    }

    pub(super) fn finish(self, sink: &mut Sink, trace_end_ns: i64) {
        self.open.finish(sink, trace_end_ns);
    }
}

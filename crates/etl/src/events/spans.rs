//! Spans from events with the start and stop opcodes, and from those that a regions file names.

use tracewell_base::FastMap;
use tracewell_fields::{Activity, Occurrence};
use tracewell_model::tables::{EventType, Span};
use tracewell_model::{ThreadId, TraceWriter};

use super::event::Event;
use super::linked_regions::{self, Held, LinkedRegions, Point};
use super::sink::Sink;
use crate::container::record::{Source, item};
use crate::regions::{Endpoint, Region, Trigger};
use crate::stacks::Ticket;

/// A region's start or stop, as one kind of event is it.
#[derive(Clone, Copy)]
struct Edge<'a> {
    /// The region's place among all.
    place: usize,
    is_stop: bool,
    endpoint: &'a Endpoint,
    event_id: Option<u32>,
    version: Option<u16>,
}

/// What one kind of event may start or stop.
pub struct Triggers<'a> {
    pub activity: Option<Activity>,
    /// Stops come first, since one event may both stop a region and start its next instance.
    edges: Vec<Edge<'a>>,
    /// The filters that it triggers: the place of each one's region, and its own among that one's.
    filters: Vec<((usize, usize), &'a Endpoint)>,
}

pub struct Spans<'a> {
    regions: &'a [Region],
    open: tracewell_fields::Spans<Ticket>,
    linked: LinkedRegions<'a>,
    /// The latest edge of each region on each thread.
    latest: FastMap<(usize, Option<ThreadId>), Edge<'a>>,
}

impl<'a> Spans<'a> {
    pub fn new(regions: &'a [Region]) -> Self {
        Self {
            regions,
            open: Default::default(),
            linked: LinkedRegions::new(regions),
            latest: FastMap::default(),
        }
    }

    pub(super) fn triggers(
        &mut self,
        writer: &mut TraceWriter,
        event: &Event,
        kind: &EventType,
        by_opcode: bool,
    ) -> Triggers<'a> {
        let by_opcode = by_opcode && !matches!(event.source, Source::Kernel(_));
        let activity = by_opcode.then(|| self.open.activity(writer, kind, event.record.task())).flatten();
        let describes_itself = event.record.item(item::TRACELOGGING_SCHEMA).is_some();
        let mut edges = Vec::new();
        for is_stop in [true, false] {
            for (place, region) in self.regions.iter().enumerate() {
                let ends = if is_stop { &region.stops } else { &region.starts };
                for endpoint in ends.iter().filter(|endpoint| endpoint.is_for(kind, describes_itself)) {
                    edges.push(Edge {
                        place,
                        is_stop,
                        endpoint,
                        event_id: kind.event_id,
                        version: kind.version,
                    });
                }
            }
        }
        let mut filters = Vec::new();
        for (place, region) in self.regions.iter().enumerate() {
            for (number, filter) in region.filters.iter().enumerate() {
                if let Trigger::Event(endpoint) = &filter.trigger
                    && endpoint.is_for(kind, describes_itself)
                {
                    filters.push(((place, number), endpoint));
                }
            }
        }
        Triggers { activity, edges, filters }
    }

    #[inline]
    pub(super) fn add(&mut self, sink: &mut Sink, triggers: &Triggers<'a>, event: &Occurrence) {
        if let Some(activity) = triggers.activity {
            self.open.add(sink, activity, event);
        }
        for &(filter, endpoint) in &triggers.filters {
            if endpoint.accepts(event.fields) {
                self.linked.trigger(filter, event.time_ns);
            }
        }
        for alternatives in
            triggers.edges.chunk_by(|one, other| (one.place, one.is_stop) == (other.place, other.is_stop))
        {
            if let Some(&edge) = alternatives.iter().find(|edge| edge.endpoint.accepts(event.fields))
                && !self.is_repeat(edge, event)
            {
                self.add_edge(sink, edge, event);
            }
        }
    }

    /// Some providers write each event twice, in an old version and a new one, and a region may name both.
    fn is_repeat(&mut self, edge: Edge<'a>, event: &Occurrence) -> bool {
        self.latest.insert((edge.place, event.thread), edge).is_some_and(|before| {
            (before.is_stop, before.event_id) == (edge.is_stop, edge.event_id)
                && before.version < edge.version
        })
    }

    fn add_edge(&mut self, sink: &mut Sink, edge: Edge<'a>, event: &Occurrence) -> Option<()> {
        let Edge { place, is_stop, endpoint, .. } = edge;
        let region = &self.regions[place];
        let fields = event.fields;
        let others = if is_stop { &region.starts } else { &region.stops };
        // An end that is a duration makes the whole span from one event, and the other end adds only its tests.
        let is_whole = endpoint.duration.is_some();
        let has_link = !if is_stop { &region.start_links } else { &region.stop_links }.is_empty();
        if !has_link
            && !others.iter().any(|other| other.duration.is_none() && (!is_whole || other.accepts(fields)))
        {
            return None;
        }
        let naming = region.naming.iter().filter(|(_, is_of_stop)| *is_of_stop == is_stop || is_whole);
        let detail = naming.filter_map(|(field, _)| fields?.text(field)).collect::<Vec<_>>().join(", ");
        let name = Some(sink.writer.name(&region.name));
        let detail = (!detail.is_empty()).then(|| sink.writer.name(&detail));
        let span = Span { time_ns: event.time_ns, thread: event.thread, name, detail, ..Span::default() };
        if let Some((field, unit_ns)) = &endpoint.duration {
            let duration_ns =
                (fields?.text(field)?.parse::<f64>().ok()? * unit_ns).round().clamp(0.0, 1e18) as i64;
            if has_link {
                let length = Held { span: Span { duration_ns, ..span }, ticket: Some(sink.ticket()) };
                self.linked.add_length(place, is_stop, length);
                return Some(());
            }
            let span = linked_regions::lasting(span, duration_ns, !is_stop);
            if self.linked.holds(place) {
                self.linked.add_whole(place, Held { span, ticket: Some(sink.ticket()) });
            } else {
                sink.push(&span);
            }
            return Some(());
        }
        let values = region.same_fields.iter().map(|parts| parts[usize::from(is_stop)].of(fields));
        let activity = event.activity.filter(|_| region.same_activity);
        let values = values.collect::<Option<Vec<_>>>()?;
        let pairing = linked_regions::pairing(sink, (place, region), event.thread, activity, &values);
        if self.linked.holds(place) {
            let held = Held { span, ticket: (!is_stop).then(|| sink.ticket()) };
            self.linked.add_point(place, Point { held, pairing, is_stop, link: None });
        } else if is_stop {
            self.open.stop(sink, pairing, event, detail, None);
        } else {
            self.open.start(sink, pairing, span, None);
        }
        Some(())
    }

    pub(super) fn finish(self, sink: &mut Sink, trace_end_ns: i64) {
        self.open.finish(sink, trace_end_ns);
        self.linked.finish(sink, trace_end_ns);
    }
}

//! Regions that start or stop with others, that have filters, or that such regions name.
//!
//! None of them is known before the trace ends. So their ends are held, and paired at last, each region after those
//! that it names.

use tracewell_base::{FastMap, FastSet, Guid};
use tracewell_fields::{Occurrence, Pairing};
use tracewell_model::ThreadId;
use tracewell_model::tables::Span;

use super::sink::Sink;
use crate::diagnostics;
use crate::regions::{Finds, Link, Region, Trigger};
use crate::stacks::Ticket;

#[derive(Clone, Copy)]
pub struct Held {
    pub span: Span,
    pub ticket: Option<Ticket>,
}

/// A start or a stop.
pub struct Point {
    pub held: Held,
    pub pairing: Pairing,
    pub is_stop: bool,
    /// What it came from, if not from an event.
    pub link: Option<Link>,
}

#[derive(Default)]
struct Ends {
    points: Vec<Point>,
    /// Instances that one event told of.
    whole: Vec<Held>,
    /// Events that say how long an instance lasts before its linked stop, and after its linked start.
    lengths: [Vec<Held>; 2],
}

/// The first and the last time that something began.
type Occurred = (i64, i64);

pub struct LinkedRegions<'a> {
    regions: &'a [Region],
    /// By the region's place; `None` for one that needs no holding.
    ends: Vec<Option<Ends>>,
    triggers: FastMap<(usize, usize), Occurred>,
}

/// What a region's start shares with its stop.
pub fn pairing(
    sink: &Sink,
    (place, region): (usize, &Region),
    thread: Option<ThreadId>,
    activity: Option<Guid>,
    values: &[String],
) -> Pairing {
    let process = sink.process_of(thread).filter(|_| region.same_process);
    Pairing::chosen(place, (thread.filter(|_| region.same_thread), process, activity, values))
}

/// A span that starts at its time, or that ends there.
pub fn lasting(span: Span, duration_ns: i64, ends_there: bool) -> Span {
    let time_ns = if ends_there { span.time_ns - duration_ns } else { span.time_ns };
    let duration_ns = (duration_ns + time_ns.min(0)).max(0);
    Span { time_ns: time_ns.max(0), duration_ns, clipped: time_ns < 0, ..span }
}

fn guids_of(region: &Region) -> impl Iterator<Item = &Guid> {
    region.guid.iter().chain(&region.containers)
}

impl<'a> LinkedRegions<'a> {
    pub fn new(regions: &'a [Region]) -> Self {
        let needed: FastSet<Guid> = regions.iter().flat_map(Region::needs).collect();
        let is_linked = |region: &Region| {
            region.has_links()
                || !region.filters.is_empty()
                || guids_of(region).any(|guid| needed.contains(guid))
        };
        let ends = regions.iter().map(|region| is_linked(region).then(Ends::default)).collect();
        Self { regions, ends, triggers: FastMap::default() }
    }

    pub fn holds(&self, place: usize) -> bool {
        self.ends[place].is_some()
    }

    pub fn add_point(&mut self, place: usize, point: Point) {
        self.ends[place].get_or_insert_default().points.push(point);
    }

    pub fn add_whole(&mut self, place: usize, instance: Held) {
        self.ends[place].get_or_insert_default().whole.push(instance);
    }

    pub fn add_length(&mut self, place: usize, is_stop: bool, length: Held) {
        self.ends[place].get_or_insert_default().lengths[usize::from(is_stop)].push(length);
    }

    pub fn trigger(&mut self, filter: (usize, usize), time_ns: i64) {
        self.triggers.entry(filter).or_insert((time_ns, time_ns)).1 = time_ns;
    }

    pub fn finish(mut self, sink: &mut Sink, trace_end_ns: i64) {
        // How many regions each GUID still waits for, and the instances that it has.
        let mut waiting: FastMap<Guid, usize> = FastMap::default();
        self.regions.iter().flat_map(guids_of).for_each(|&guid| *waiting.entry(guid).or_default() += 1);
        let mut instances: FastMap<Guid, Vec<Span>> = FastMap::default();
        let mut has_progressed = true;
        while std::mem::take(&mut has_progressed) {
            for (place, region) in self.regions.iter().enumerate() {
                let is_ready = |_: &mut Ends| region.needs().all(|guid| waiting.get(&guid) == Some(&0));
                let Some(ends) = self.ends[place].take_if(is_ready) else { continue };
                let mut own = pair(sink, (place, region), ends, &instances, trace_end_ns);
                self.filter(&mut own, place, &instances);
                for Held { span, ticket } in &own {
                    match *ticket {
                        Some(ticket) => sink.push_with(span, ticket),
                        None => _ = sink.writer.push(span),
                    }
                }
                note(&mut instances, region, &own);
                guids_of(region).for_each(|guid| *waiting.entry(*guid).or_insert(1) -= 1);
                has_progressed = true;
            }
        }
        for (region, _) in self.regions.iter().zip(&self.ends).filter(|(_, ends)| ends.is_some()) {
            sink.writer.diagnose_with(&diagnostics::UNSUPPORTED_REGIONS, None, || {
                format!(
                    "\"{}\" needs a region that is missing or that needs it, and is left out",
                    region.name
                )
            });
        }
    }

    fn filter(&self, own: &mut Vec<Held>, place: usize, instances: &FastMap<Guid, Vec<Span>>) {
        for (number, filter) in self.regions[place].filters.iter().enumerate() {
            let occurred = match &filter.trigger {
                Trigger::Event(_) => self.triggers.get(&(place, number)).copied(),
                Trigger::Region(guid) => {
                    let starts = instances.get(guid).into_iter().flatten().map(|span| span.time_ns);
                    starts.clone().min().zip(starts.max())
                }
            };
            own.retain(|Held { span, .. }| {
                let is_found = occurred.is_some_and(|(first_ns, last_ns)| match filter.finds {
                    Finds::All => true,
                    Finds::BeforeFirst => span.time_ns < first_ns,
                    Finds::AfterLast => span.time_ns > last_ns,
                });
                is_found == filter.keeps
            });
        }
    }
}

/// A container has one instance, from the first start of what it holds to the last stop.
fn note(instances: &mut FastMap<Guid, Vec<Span>>, region: &Region, own: &[Held]) {
    let spans = || own.iter().map(|held| held.span);
    if let Some(guid) = region.guid {
        instances.entry(guid).or_default().extend(spans());
    }
    let around = |one: Span, other: Span| {
        let time_ns = one.time_ns.min(other.time_ns);
        let last = if end_of(&one) < end_of(&other) { other } else { one };
        Span { time_ns, duration_ns: end_of(&last) - time_ns, ..last }
    };
    for &container in &region.containers {
        let known = instances.entry(container).or_default();
        *known = Vec::from_iter(known.iter().copied().chain(spans()).reduce(around));
    }
}

fn end_of(span: &Span) -> i64 {
    span.time_ns.saturating_add(span.duration_ns)
}

fn linked_points(
    sink: &mut Sink,
    (place, region): (usize, &Region),
    instances: &FastMap<Guid, Vec<Span>>,
) -> Vec<Point> {
    let name = Some(sink.writer.name(&region.name));
    let mut points = Vec::new();
    for (is_stop, links) in [(true, &region.stop_links), (false, &region.start_links)] {
        for &link in links {
            for other in instances.get(&link.region).into_iter().flatten() {
                // An instance that was cut short has no such end.
                let is_cut_at_start = other.clipped && other.time_ns == 0;
                if other.clipped && link.is_its_stop != is_cut_at_start {
                    continue;
                }
                let time_ns = if link.is_its_stop { end_of(other) } else { other.time_ns };
                let span = Span { time_ns, thread: other.thread, name, ..Span::default() };
                let pairing = pairing(sink, (place, region), other.thread, None, &[]);
                points.push(Point { held: Held { span, ticket: None }, pairing, is_stop, link: Some(link) });
            }
        }
    }
    points
}

/// An instance for a point whose other end is a duration, by the nearest event that gives one.
fn with_length(point: &Point, lengths: &[Held]) -> Option<Held> {
    let time_ns = point.held.span.time_ns;
    let after = lengths.partition_point(|length| length.span.time_ns < time_ns);
    let around = &lengths[after.saturating_sub(1)..lengths.len().min(after + 1)];
    let Held { span, .. } = around.iter().min_by_key(|length| length.span.time_ns.abs_diff(time_ns))?;
    Some(Held { span: lasting(Span { time_ns, ..*span }, span.duration_ns, point.is_stop), ticket: None })
}

fn pair(
    sink: &mut Sink,
    region: (usize, &Region),
    Ends { mut points, whole: mut found, lengths }: Ends,
    instances: &FastMap<Guid, Vec<Span>>,
    trace_end_ns: i64,
) -> Vec<Held> {
    for point in linked_points(sink, region, instances) {
        match with_length(&point, &lengths[usize::from(!point.is_stop)]) {
            Some(instance) => found.push(instance),
            None => points.push(point),
        }
    }
    points.sort_by_key(|point| point.held.span.time_ns);

    let mut open = tracewell_fields::Spans::default();
    let mut end = |open: &mut tracewell_fields::Spans<Option<Ticket>>, stop: &Point| {
        let Span { time_ns, thread, detail, .. } = stop.held.span;
        let event = Occurrence { time_ns, thread, activity: None, fields: None };
        let ended = open.end(stop.pairing, &event, detail, None);
        found.extend(ended.map(|(span, ticket)| Held { span, ticket }));
        ended.is_some()
    };
    for together in points.chunk_by(|one, other| one.held.span.time_ns == other.held.span.time_ns) {
        let mut early_stops = Vec::new();
        for point in together {
            if !point.is_stop {
                open.begin(sink.writer, point.pairing, (point.held.span, point.held.ticket), None);
            } else if !end(&mut open, point) {
                early_stops.push(point);
            }
        }
        // The gap between two regions that touch takes no time. An end that both stops and starts it makes no gap.
        for stop in early_stops {
            if stop.link.is_some_and(|link| !region.1.start_links.contains(&link)) {
                end(&mut open, stop);
            }
        }
    }
    found.extend(
        open.unended(sink.writer, trace_end_ns).into_iter().map(|(span, ticket)| Held { span, ticket }),
    );
    found
}

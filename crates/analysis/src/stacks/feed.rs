//! Sums a view's rows by thread and stack.

use tracewell_base::FastMap;
use tracewell_model::{Batch, Id, IdVec, NameId, StackId, ThreadId, TimeRange};
use tracewell_stacks::{Cost, ProfileBuilder, Slot, TimeAxis};

use super::StackSource;
use crate::relation::{Scan, THREAD_ID};
use crate::views::View;
use crate::{Analysis, Error, FieldKind, Relation, Result, Selection, Unit, spread, views};

/// With the type that was allocated or thrown, and whether it is a large object.
pub(super) type Owner = (Option<ThreadId>, Option<StackId>, Option<(NameId, bool)>);

/// The fields that are read, by their positions in a batch.
struct Layout {
    fields: Vec<usize>,
    time: Option<usize>,
    thread: Option<usize>,
    stack: Option<usize>,
    weight: Option<usize>,
    count: Option<usize>,
    r#type: Option<usize>,
    large: Option<usize>,
    spread: Option<usize>,
    ready: Option<(usize, Part)>,
}

/// A wait that a wake-up ended is blocked until then, and ready for the rest.
#[derive(Clone, Copy)]
enum Part {
    Blocked,
    Ready,
}

impl Layout {
    fn new(relation: &dyn Relation, stack: usize, weight: Option<usize>, part: Option<Part>) -> Self {
        let mut fields = Vec::new();
        let mut read = |field: Option<usize>| field.map(|field| (fields.push(field), fields.len() - 1).1);
        let time = read(relation.position("scenario").or(relation.position("time_ns")));
        let [thread, count] = [THREAD_ID, "count"].map(|name| read(relation.position(name)));
        let spread = read(spread::field(relation).filter(|_| weight == relation.position("weight")));
        let (stack, weight) = (read(Some(stack)), read(weight));
        // A heap object's stack ends in its type already.
        let [r#type, large] = ["type", "large"].map(|name| read(thread.and(relation.position(name))));
        let ready = read(part.and(relation.position("ready_ns"))).zip(part);
        Self { fields, time, thread, stack, weight, count, r#type, large, spread, ready }
    }

    fn samples(&self, batch: &Batch, axis: &TimeAxis) -> Vec<(Owner, Cost)> {
        let column = |position: Option<usize>| position.map(|position| &batch.columns[position]);
        let [time, thread, stack, weight, count, r#type, large] =
            [self.time, self.thread, self.stack, self.weight, self.count, self.r#type, self.large]
                .map(column);
        let sample = |row| {
            let index = |column: Option<&tracewell_model::Column>| Some(column?.int(row)? as usize);
            let count = count.and_then(|column| column.number(row)).unwrap_or(1.0);
            let metric = weight.map_or(count, |column| column.number(row).unwrap_or(0.0));
            let time_ns = time.and_then(|column| column.int(row)).unwrap_or(0);
            let ready = self
                .ready
                .map(|(ready, part)| (batch.columns[ready].number(row).unwrap_or(0.0).min(metric), part));
            let cost = match ready {
                None if let Some(spread_ns @ Some(_)) =
                    column(self.spread).map(|spread| spread.number(row)) =>
                {
                    let (length_ns, height) = spread::length_and_height(metric, spread_ns);
                    axis.clip(time_ns, length_ns, count)
                        .map(|cost| Cost { metric: (cost.metric * height).round(), ..cost })
                }
                None => axis.clip(time_ns, metric, count),
                Some((ready_ns, Part::Blocked)) => axis.clip(time_ns, metric - ready_ns, count),
                Some((0.0, Part::Ready)) => None,
                Some((ready_ns, Part::Ready)) => {
                    axis.clip(time_ns.saturating_add((metric - ready_ns) as i64), ready_ns, count)
                }
            }?;
            let object = index(r#type).map(|name| (NameId::new(name), index(large) == Some(1)));
            Some(((index(thread).map(ThreadId::new), index(stack).map(StackId::new), object), cost))
        };
        (0..batch.rows).filter_map(sample).collect()
    }
}

/// A view whose rows go into a profile, under an innermost frame of their own if there is one.
pub(super) struct Feed<'a> {
    view: &'static View,
    weight: Option<&'a str>,
    condition: Option<&'static str>,
    part: Option<Part>,
    leaf: Option<&'static str>,
}

/// As in PerfView, thread time is CPU samples and time off the CPU together.
pub(super) fn feeds(source: &StackSource) -> Result<Vec<Feed<'_>>> {
    let view = views::find(&source.view)?;
    let feed = |name, condition, part, leaf| {
        Ok(Feed { view: views::find(name)?, weight: None, condition, part, leaf: Some(leaf) })
    };
    match view.name {
        "thread_time" => Result::from_iter([
            feed("samples", None, None, "CPU_TIME"),
            feed("waits", Some("preempted = false"), Some(Part::Blocked), "BLOCKED_TIME"),
            feed("waits", Some("preempted = false"), Some(Part::Ready), "READY_TIME"),
            feed("waits", Some("preempted = true"), None, "READY_TIME"),
        ]),
        _ => {
            Ok(vec![Feed { view, weight: source.weight.as_deref(), condition: None, part: None, leaf: None }])
        }
    }
}

/// The slot of each owner. Most stacks belong to one thread, whose slot is found without hashing.
struct Slots {
    first_of_stack: IdVec<StackId, Option<(ThreadId, Slot)>>,
    others: FastMap<Owner, Slot>,
}

impl Slots {
    fn new(analysis: &Analysis) -> Self {
        Self {
            first_of_stack: vec![None; analysis.trace.names.stacks.len()].into(),
            others: FastMap::default(),
        }
    }

    #[inline]
    fn get(&mut self, owner: Owner, mut new: impl FnMut() -> Slot) -> Slot {
        if let (Some(thread), Some(stack), None) = owner
            && let (first, slot) = *self.first_of_stack[stack].get_or_insert_with(|| (thread, new()))
            && first == thread
        {
            return slot;
        }
        *self.others.entry(owner).or_insert_with(new)
    }
}

/// The sums so far.
#[derive(Default)]
pub(super) struct Sums {
    pub builder: Option<ProfileBuilder>,
    pub unit: Option<Unit>,
    pub owners: Vec<(Owner, Slot, Option<&'static str>)>,
    /// How many of the first owners have CPU time, which goes into their threads' names.
    pub timed_slots: usize,
    pub events: Vec<String>,
}

impl Analysis {
    pub(super) fn add_feed(&self, sums: &mut Sums, source: &StackSource, feed: &Feed<'_>) -> Result<()> {
        // Rows are selected by time on the axis, which clips one that lies partly in the range.
        let mut selection = Selection { from_ns: None, to_ns: None, ..source.selection.clone() };
        selection.conditions.extend(feed.condition.map(Into::into));
        let opened = feed.view.open(self, &selection, feed.weight.as_slice())?;
        let (relation, mut scan) = (&*opened.relation, opened.scan()?);
        let stack = relation
            .position("stack")
            .ok_or_else(|| Error::Request(format!("`{}` has no stacks", feed.view.name)))?;
        let weight = match feed.weight {
            Some(name) if name.eq_ignore_ascii_case("count") => None,
            Some(name) => Some(relation.find(name)?),
            None => ["weight", "duration_ns", "bytes"].into_iter().find_map(|name| relation.position(name)),
        };
        let mut unit = match weight.map(|field| &relation.fields()[field]) {
            Some(field) => {
                field.unit().ok_or_else(|| Error::Request(format!("`{}` is not a number", field.name)))?
            }
            None => Unit::Count,
        };
        let is_sampled = relation.position("idle").is_some();
        if is_sampled {
            sums.events = choose_samples(&mut scan, source.event.as_deref())?;
            let kind =
                self.trace.names.sample_kinds.iter().find(|kind| Some(&kind.name) == sums.events.first());
            if weight == relation.position("weight") {
                unit = kind.map_or(Unit::Duration, |kind| Unit::of_samples(&kind.unit));
            }
        }
        let range = source.selection.range();
        let mut axis = TimeAxis::new(
            (range.from_ns, range.to_ns),
            (0, self.trace.manifest.duration_ns),
            unit == Unit::Duration,
        );
        let covered = self.trace.manifest.covered(range);
        axis.shown = if source.with_when { (covered.from_ns, covered.to_ns) } else { (0, 0) };
        let scenarios = chosen_scenarios(&scan)?;
        if !scenarios.is_empty() {
            axis = TimeAxis { scenarios: scenarios.len(), ..TimeAxis::NONE };
            sums.events.extend(self.trace.names.sample_kinds.first().map(|kind| kind.name.clone()));
        }
        // A row group's end covers its intervals, but not the time that its last samples stand for.
        let reach_ns = match self.trace.manifest.sample_interval_ns {
            _ if !is_sampled => 0,
            Some(interval_ns) => interval_ns.saturating_mul(1000),
            None => i64::MAX,
        };
        scan.range = TimeRange { from_ns: axis.selected.0.saturating_sub(reach_ns), to_ns: axis.selected.1 };

        sums.unit.get_or_insert(unit);
        let builder = sums.builder.get_or_insert_with(|| ProfileBuilder::new(axis));
        let (mut slots, layout) = (Slots::new(self), Layout::new(relation, stack, weight, feed.part));
        scan.map_each(
            &layout.fields,
            |batch| layout.samples(&batch, &axis),
            |samples| {
                // Both steps miss the cache. In loops of their own, the processor overlaps the misses.
                let found = samples.into_iter().map(|(owner, mut sample)| {
                    let slot = slots.get(owner, || {
                        let slot = builder.slot();
                        sums.owners.push((owner, slot, feed.leaf));
                        slot
                    });
                    if let Ok(place) = scenarios.binary_search(&sample.first_ns) {
                        sample.first_ns = place as i64;
                    }
                    (slot, sample)
                });
                let found: Vec<_> = found.collect();
                builder.add_all(&found);
            },
        )?;
        if is_sampled && axis.metric_is_time {
            sums.timed_slots = sums.owners.len();
        }
        Ok(())
    }
}

/// The numbers of a set's selected traces, in order.
fn chosen_scenarios(scan: &Scan<'_>) -> Result<Vec<i64>> {
    let mut all = Vec::new();
    if let Some(field) = scan.relation.position("scenario") {
        let distinct =
            |batch: Batch| batch.columns[0].ints().chunk_by(i64::eq).map(|run| run[0]).collect::<Vec<_>>();
        scan.map_each(&[field], distinct, |some| all.extend(some))?;
    }
    all.sort_unstable();
    all.dedup();
    Ok(all)
}

/// Leaves out idle samples, and those of other events, whose weights do not add up with the chosen one's.
fn choose_samples(scan: &mut Scan<'_>, event: Option<&str>) -> Result<Vec<String>> {
    let relation = scan.relation;
    scan.keep_ints(relation.find("idle")?, |idle| idle != 1);
    let field = relation.find("event")?;
    let FieldKind::Label(labels) = &relation.fields()[field].kind else { return Ok(Vec::new()) };
    let chosen = match event {
        Some(name) => {
            let found = labels.iter().position(|label| label.eq_ignore_ascii_case(name));
            found.ok_or_else(|| Error::unknown("sampling event", name, labels.iter().map(String::as_str)))?
        }
        None => 0,
    };
    let mut events = labels.to_vec();
    if events.len() > 1 {
        scan.keep_ints(field, move |label| label == chosen as i64);
        events[..=chosen].rotate_right(1);
    }
    Ok(events)
}

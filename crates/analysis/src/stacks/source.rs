//! Sums a view's rows by thread and stack.

use tracewell_model::tables::{self, HeapObject, Sample, SampleKind};
use tracewell_model::{
    BROKEN, Batch, FastMap, Id, IdVec, NameId, Row, Severity, StackId, ThreadId, TimeRange,
};
use tracewell_stacks::{Cost, Profile, ProfileBuilder, Slot, TimeAxis};

use super::translate::{SourceLine, Translator};
use super::{Arrangement, StackView};
use crate::relation::{Scan, THREAD_ID};
use crate::views::View;
use crate::{Analysis, Error, FieldKind, Relation, Result, Selection, Unit, spread, views};

/// Which stacks, and what each weighs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StackSource {
    pub view: String,
    /// A numeric column. By default a sample's weight, an interval's length or a transfer's bytes; `count` is 1 for each row.
    pub weight: Option<String>,
    /// Which of several sampling events. By default the first.
    pub event: Option<String>,
    pub selection: Selection,
    /// Whether each source line is a frame of its own.
    pub by_line: bool,
    /// Whether to keep what the When column needs, which about doubles the work.
    pub with_when: bool,
}

impl Default for StackSource {
    fn default() -> Self {
        Self {
            view: "samples".into(),
            weight: None,
            event: None,
            selection: Selection::default(),
            by_line: false,
            with_when: false,
        }
    }
}

#[derive(Clone)]
pub struct Stacks {
    pub profile: Profile,
    pub unit: Unit,
    /// How many rows went in.
    pub count: f64,
    /// Those whose stack does not reach the start of its thread.
    pub broken_count: f64,
    /// The sampling event that was used, then any others that the trace has.
    pub events: Vec<String>,
    /// What the trace lost, if anything.
    pub loss: Option<String>,
    /// With `by_line`, what each frame that has a line stands for, by its short name.
    pub lines: FastMap<String, SourceLine>,
}

pub(crate) fn sampling_variance(event: Option<&str>, metric: f64, count: f64) -> f64 {
    match event {
        None | Some(SampleKind::MEASURED) => 0.0,
        Some(SampleKind::COUNTED) => metric.abs(),
        Some(_) => metric.powi(2) / count.abs().max(1.0),
    }
}

impl Stacks {
    pub fn arranged(&self, arrangement: &Arrangement) -> Result<StackView> {
        StackView::new(&self.profile, self.unit, arrangement)
    }

    /// How much a cost would vary from one recording of the same work to the next, through sampling alone.
    pub(super) fn sampling_variance(&self, cost: &Cost) -> f64 {
        sampling_variance(self.events.first().map(String::as_str), cost.metric, cost.count)
    }

    /// Each stack's short names, cost and count, without what differs from run to run.
    pub fn for_each_without_ids(&self, mut visit: impl FnMut(&[&str], f64, f64)) {
        let mut builder = ProfileBuilder::new(TimeAxis::NONE);
        builder.add_profile(&self.profile, 1.0, super::compare::without_ids);
        builder.finish().for_each_stack(|frames, cost| {
            visit(
                &frames.iter().map(|name| tracewell_stacks::short_name(name)).collect::<Vec<_>>(),
                cost.metric,
                cost.count,
            )
        });
    }

    /// How whole the stacks are, in words.
    pub fn quality(&self) -> String {
        let share = if self.count == 0.0 { 0.0 } else { 100.0 * self.broken_count / self.count };
        format!("{share:.1}% of stacks are {BROKEN}")
    }
}

/// With the type that was allocated or thrown, and whether it is a large object.
type Owner = (Option<ThreadId>, Option<StackId>, Option<(NameId, bool)>);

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
struct Feed<'a> {
    view: &'static View,
    weight: Option<&'a str>,
    condition: Option<&'static str>,
    part: Option<Part>,
    leaf: Option<&'static str>,
}

/// As in PerfView, thread time is CPU samples and time off the CPU together.
fn feeds(source: &StackSource) -> Result<Vec<Feed<'_>>> {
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
struct Sums {
    builder: Option<ProfileBuilder>,
    unit: Option<Unit>,
    owners: Vec<(Owner, Slot, Option<&'static str>)>,
    /// How many of the first owners have CPU time, which goes into their threads' names.
    timed_slots: usize,
    events: Vec<String>,
}

impl Analysis {
    /// The view whose stacks are shown unless another is asked for.
    pub fn main_stack_source(&self) -> &'static str {
        let tables = [Sample::TABLE, HeapObject::TABLE, tables::Cost::TABLE];
        tables.into_iter().find(|table| self.trace.row_count(table) > 0).unwrap_or(Sample::TABLE).name
    }

    pub fn stacks(&self, source: &StackSource) -> Result<Stacks> {
        if views::find(&source.view)?.name == "tasks"
            && source.weight.is_none()
            && source.selection.conditions.is_empty()
        {
            return self.task_stacks(source);
        }
        let mut sums = Sums::default();
        for feed in feeds(source)? {
            self.add_feed(&mut sums, source, &feed)?;
        }
        let mut builder = sums.builder.unwrap_or_else(|| ProfileBuilder::new(TimeAxis::NONE));
        let mut translator = Translator::new(self, source.by_line);
        for &((thread, ..), slot, _) in &sums.owners[..sums.timed_slots] {
            translator.add_cpu(thread, builder.cost(slot).metric);
        }
        sums.owners.sort_by_key(|&((thread, ..), ..)| thread);
        let (mut count, mut broken_count) = (0.0, 0.0);
        for ((thread, stack, object), slot, leaf) in sums.owners {
            let (mut stack, is_broken) = translator.translate(&mut builder, thread, stack);
            let r#type = object.map(|(name, _)| format!("Type {}", self.trace.names.text(name)));
            let large = object.filter(|object| object.1).map(|_| "LargeObject");
            for leaf in [r#type.as_deref(), large, leaf].into_iter().flatten() {
                let leaf = builder.label(leaf);
                stack = builder.stack(stack, leaf);
            }
            builder.set_stack(slot, stack);
            count += builder.cost(slot).count;
            broken_count += if is_broken { builder.cost(slot).count } else { 0.0 };
        }
        let stacks = self.finish_stacks(builder, sums.unit.unwrap_or(Unit::Count), count);
        Ok(Stacks { broken_count, events: sums.events, lines: translator.lines, ..stacks })
    }

    pub(super) fn finish_stacks(&self, builder: ProfileBuilder, unit: Unit, count: f64) -> Stacks {
        let lost = self.trace.names.diagnostics.iter().find(|problem| problem.level() == Severity::Loss);
        let lost_events = Some(self.trace.manifest.lost_events).filter(|&count| count > 0);
        let loss = lost
            .map(|problem| problem.message.clone())
            .or(lost_events.map(|count| format!("{count} events")));
        Stacks {
            profile: builder.finish(),
            unit,
            count,
            broken_count: 0.0,
            events: Vec::new(),
            loss,
            lines: FastMap::default(),
        }
    }

    fn add_feed(&self, sums: &mut Sums, source: &StackSource, feed: &Feed<'_>) -> Result<()> {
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
        let within_trace = (axis.shown.0.max(0), axis.shown.1.min(self.trace.manifest.duration_ns));
        axis.shown = if source.with_when { within_trace } else { (0, 0) };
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

//! Sums a view's rows by thread and stack.

use tracewell_base::FastMap;
use tracewell_model::{Batch, Id, IdVec, NameId, StackId, ThreadId, TimeRange};
use tracewell_query::{FieldKind, Number, Pick, Picks, Relation, Role, Scan, Unit, mixed, spread};
use tracewell_stacks::{Cost, ProfileBuilder, Slot, TimeAxis};

use super::StackSource;
use crate::views::{Feed, WaitPart};
use crate::{Analysis, Error, Result};

/// A sample stands for no more than this many intervals, even where its CPU was stopped for a while.
const LONGEST_SAMPLE_INTERVALS: i64 = 1000;

/// What was allocated or thrown.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Object {
    pub type_name: NameId,
    pub is_large: bool,
}

/// What rows must share to be summed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Owner {
    pub thread: Option<ThreadId>,
    pub stack: Option<StackId>,
    pub object: Option<Object>,
}

/// The columns that are read.
struct Layout {
    picks: Picks,
    time: Option<Pick>,
    thread: Option<Pick>,
    stack: Pick,
    weight: Option<Pick>,
    weight_is_mixed: bool,
    count: Option<Pick>,
    object_type: Option<Pick>,
    is_large: Option<Pick>,
    spread: Option<Pick>,
    ready: Option<(Pick, WaitPart)>,
}

impl Layout {
    fn new(relation: &dyn Relation, stack: usize, weight: Option<usize>, part: Option<WaitPart>) -> Self {
        let mut picks = Picks::default();
        let weighs_as_declared = weight == relation.role(Role::Weight);
        Self {
            time: picks.add_optional(relation.role(Role::Scenario).or(relation.role(Role::Start))),
            thread: picks.add_optional(relation.role(Role::Thread)),
            stack: picks.add(stack),
            weight: picks.add_optional(weight),
            weight_is_mixed: weight
                .is_some_and(|field| matches!(relation.fields()[field].kind, FieldKind::Mixed(_))),
            count: picks.add_optional(relation.role(Role::Count)),
            object_type: picks.add_optional(relation.role(Role::ObjectType)),
            is_large: picks.add_optional(relation.role(Role::LargeObject)),
            spread: picks.add_optional(relation.role(Role::Spread).filter(|_| weighs_as_declared)),
            ready: picks.add_optional(part.and(relation.role(Role::EndOfInterval))).zip(part),
            picks,
        }
    }

    /// The part of a row's cost that the axis selects.
    #[inline]
    fn cost(&self, batch: &Batch, row: usize, axis: &TimeAxis) -> Option<Cost> {
        let number = |pick: Pick| batch[pick].number(row);
        let count = self.count.and_then(number).unwrap_or(1.0);
        let metric = match self.weight {
            Some(pick) if self.weight_is_mixed => {
                mixed::number(&batch[pick], row).map_or(0.0, Number::as_f64)
            }
            Some(pick) => number(pick).unwrap_or(0.0),
            None => count,
        };
        let time_ns = self.time.and_then(|pick| batch[pick].int(row)).unwrap_or(0);
        if let Some((ready, part)) = self.ready {
            let ready_ns = number(ready).unwrap_or(0.0).min(metric);
            let blocked_ns = metric - ready_ns;
            return match part {
                WaitPart::Blocked => axis.clip(time_ns, blocked_ns, count),
                WaitPart::Ready if ready_ns == 0.0 => None,
                WaitPart::Ready => axis.clip(time_ns.saturating_add(blocked_ns as i64), ready_ns, count),
            };
        }
        let Some(spread_ns) = self.spread.and_then(number) else { return axis.clip(time_ns, metric, count) };
        let (length_ns, height) = spread::length_and_height(metric, Some(spread_ns));
        axis.clip(time_ns, length_ns, count)
            .map(|cost| Cost { metric: (cost.metric * height).round(), ..cost })
    }

    #[inline]
    fn owner(&self, batch: &Batch, row: usize) -> Owner {
        let int = |pick: Option<Pick>| batch[pick?].int(row);
        let object =
            |name| Object { type_name: NameId::new(name as usize), is_large: int(self.is_large) == Some(1) };
        Owner {
            thread: int(self.thread).map(|id| ThreadId::new(id as usize)),
            stack: int(Some(self.stack)).map(|id| StackId::new(id as usize)),
            object: int(self.object_type).map(object),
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
        if let Owner { thread: Some(thread), stack: Some(stack), object: None } = owner
            && let (first, slot) = *self.first_of_stack[stack].get_or_insert_with(|| (thread, new()))
            && first == thread
        {
            return slot;
        }
        *self.others.entry(owner).or_insert_with(new)
    }
}

pub(super) struct Sum {
    pub owner: Owner,
    pub slot: Slot,
    pub leaf: Option<&'static str>,
    /// Whether it goes into its thread's name.
    pub is_cpu_time: bool,
}

/// The sums so far.
#[derive(Default)]
pub(super) struct Sums {
    pub builder: Option<ProfileBuilder>,
    pub unit: Option<Unit>,
    pub all: Vec<Sum>,
    /// The sampling event that was used, then the others.
    pub events: Vec<String>,
    pub narrowed_to: Vec<String>,
}

/// The column that a row weighs, unless it is only counted.
fn weight_field(relation: &dyn Relation, asked: Option<&str>) -> Result<Option<usize>> {
    match asked {
        Some(name) if name.eq_ignore_ascii_case("count") => Ok(None),
        Some(name) => relation.find(name).map(Some),
        None => Ok(relation.role(Role::Weight).or(relation.role(Role::Length))),
    }
}

/// The numbers of a set's selected traces, in order.
fn chosen_scenarios(scan: &Scan) -> Result<Vec<i64>> {
    let mut all = Vec::new();
    if let Some(field) = scan.relation.role(Role::Scenario) {
        let distinct = |batch: Batch| -> Vec<i64> {
            batch
                .columns
                .iter()
                .flat_map(|column| column.ints().chunk_by(i64::eq))
                .map(|run| run[0])
                .collect()
        };
        scan.map_each(&[field], distinct, |some| all.extend(some))?;
    }
    all.sort_unstable();
    all.dedup();
    Ok(all)
}

/// Leaves out idle samples, and those of other events, whose weights do not add up with the chosen one's. Returns
/// the events, the chosen one first.
fn choose_samples(scan: &mut Scan, kind: usize, event: Option<&str>) -> Result<Vec<String>> {
    if let Some(idle) = scan.relation.role(Role::Idle) {
        scan.keep_ints(idle, |is_idle| is_idle != 1);
    }
    let FieldKind::Label(labels) = &scan.field(kind).kind else { return Ok(Vec::new()) };
    let mut events: Vec<String> = labels.texts().map(String::from).collect();
    let chosen = match event {
        Some(name) => {
            let found = events.iter().position(|label| label.eq_ignore_ascii_case(name));
            found.ok_or_else(|| Error::unknown("sampling event", name, labels.texts()))?
        }
        None => 0,
    };
    if events.len() > 1 {
        scan.keep_ints(kind, move |label| label == chosen as i64);
        events[..=chosen].rotate_right(1);
    }
    Ok(events)
}

impl Analysis {
    fn scan_of_feed(&self, feed: &Feed, source: &StackSource, weight: Option<&str>) -> Result<Scan> {
        let mut selection = source.selection.clone();
        selection.conditions.extend(feed.condition.map(Into::into));
        let mut opened = feed.view.open(self, &selection, weight.as_slice())?;
        // The axis selects by time, since it clips a row that lies partly in the range.
        opened.selection.from_ns = None;
        opened.selection.to_ns = None;
        opened.scan(self)
    }

    fn axis(&self, source: &StackSource, relation: &dyn Relation, unit: Unit) -> TimeAxis {
        if relation.role(Role::Start).is_none() {
            return TimeAxis::NONE;
        }
        let range = source.selection.range();
        let whole = (0, self.trace.manifest.duration_ns);
        let covered = self.trace.manifest.covered(range);
        TimeAxis {
            shown: if source.with_when { (covered.from_ns, covered.to_ns) } else { (0, 0) },
            ..TimeAxis::new((range.from_ns, range.to_ns), whole, unit == Unit::Duration)
        }
    }

    /// How long before a range a sample may lie that reaches into it. A row group's end does not cover that.
    fn reach_of_samples_ns(&self) -> i64 {
        let interval_ns = self.trace.manifest.sample_interval_ns;
        interval_ns.map_or(i64::MAX, |interval_ns| interval_ns.saturating_mul(LONGEST_SAMPLE_INTERVALS))
    }

    pub(super) fn add_feed(
        &self,
        sums: &mut Sums,
        source: &StackSource,
        feed: &Feed,
        weight: Option<&str>,
    ) -> Result<()> {
        let kinds = &self.trace.names.sample_kinds;
        let mut scan = self.scan_of_feed(feed, source, weight)?;
        let relation = scan.relation.clone();
        let stack = relation.role(Role::Stack);
        let stack = stack.ok_or_else(|| Error::Request(format!("`{}` has no stacks", feed.view.name)))?;
        let weight = weight_field(&*relation, weight)?;
        let mut unit = match weight.map(|field| scan.field(field)) {
            Some(field) if field.may_hold_numbers() => field.unit().unwrap_or(Unit::Count),
            Some(field) => return Err(Error::Request(format!("`{}` is not a number", field.name))),
            None => Unit::Count,
        };
        let sample_kind = relation.role(Role::SampleKind);
        if let Some(field) = sample_kind {
            sums.events = choose_samples(&mut scan, field, source.event.as_deref())?;
            if weight == relation.role(Role::Weight) {
                let kind = kinds.iter().find(|kind| Some(&kind.name) == sums.events.first());
                unit = kind.map_or(Unit::Duration, |kind| kind.weight_unit());
            }
        }
        sums.narrowed_to.extend(feed.view.narrow_to_like_rows(&mut scan)?);

        let mut axis = self.axis(source, &*relation, unit);
        let scenarios = chosen_scenarios(&scan)?;
        if !scenarios.is_empty() {
            axis = TimeAxis { scenarios: scenarios.len(), ..TimeAxis::NONE };
            sums.events.extend(kinds.first().map(|kind| kind.name.clone()));
        }
        let reach_ns = if sample_kind.is_some() { self.reach_of_samples_ns() } else { 0 };
        let (from_ns, to_ns) = axis.selected;
        scan.skip_groups_outside(TimeRange { from_ns: from_ns.saturating_sub(reach_ns), to_ns });

        sums.unit.get_or_insert(unit);
        let is_cpu_time = sample_kind.is_some() && axis.metric_is_time;
        let builder = sums.builder.get_or_insert_with(|| ProfileBuilder::new(axis));
        let mut slots = Slots::new(self);
        let layout = Layout::new(&*relation, stack, weight, feed.part);
        let costs_of = |batch: Batch| -> Vec<(Owner, Cost)> {
            let of_row = |row| layout.cost(&batch, row, &axis).map(|cost| (layout.owner(&batch, row), cost));
            (0..batch.rows).filter_map(of_row).collect()
        };
        scan.map_each(layout.picks.fields(), costs_of, |costs| {
            // Both steps miss the cache. In loops of their own, the processor overlaps the misses.
            let found = costs.into_iter().map(|(owner, mut cost)| {
                let slot = slots.get(owner, || {
                    let slot = builder.slot();
                    sums.all.push(Sum { owner, slot, leaf: feed.leaf, is_cpu_time });
                    slot
                });
                if let Ok(place) = scenarios.binary_search(&cost.first_ns) {
                    cost.first_ns = place as i64;
                }
                (slot, cost)
            });
            let found: Vec<_> = found.collect();
            builder.add_all(&found);
        })
    }
}

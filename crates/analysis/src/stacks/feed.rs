//! Sums a view's rows by thread and stack.

use rayon::prelude::*;
use tracewell_base::FastMap;
use tracewell_model::tables::SampleKind;
use tracewell_model::{Batch, IdVec, ThreadId, TimeRange};
use tracewell_query::{FieldKind, Portion, Relation, Role, Scan, Summed, Unit, all_in_order};
use tracewell_stacks::{Cost, ProfileBuilder, Slot, TimeAxis};

use super::StackSource;
use super::rows::{Layout, Owner};
use super::slots::Slots;
use crate::selection::is_thread_called;
use crate::views::Feed;
use crate::{Analysis, Error, Result};

/// A sample stands for no more than this many intervals, even where its CPU was stopped for a while.
const LONGEST_SAMPLE_INTERVALS: i64 = 1000;

const LOOKED_UP_IN_A_TASK: usize = 4096;

/// A frame that ends each stack of a feed.
pub(super) type Leaf = Option<&'static str>;

/// For each stand-in thread's rows, an owner whose stack will do in place of theirs.
#[derive(Default, PartialEq)]
pub(super) struct Examples {
    pub usual: FastMap<(Option<ThreadId>, Leaf), Owner>,
    pub others: FastMap<(Owner, Leaf), Owner>,
}

/// Which rows are summed together. The lists give each thread's stand-in.
#[derive(Clone, Copy)]
pub(super) enum Keying<'a> {
    Apart,
    ThreadsMerged(&'a IdVec<ThreadId, ThreadId>),
    Examples(&'a IdVec<ThreadId, ThreadId>, &'a Examples),
}

impl Keying<'_> {
    fn needs_stacks(self) -> bool {
        !matches!(self, Self::Examples(_, examples) if examples.others.is_empty())
    }

    /// The fields by which rows must be told apart.
    fn fields(self, relation: &dyn Relation) -> Vec<usize> {
        let process = relation.role(Role::Process).filter(|_| matches!(self, Self::ThreadsMerged(_)));
        let of_stack = [Role::Stack, Role::ObjectType, Role::LargeObject].map(|role| relation.role(role));
        let of_stack = of_stack.into_iter().filter(|_| self.needs_stacks());
        of_stack.chain([process.or(relation.role(Role::Thread))]).flatten().collect()
    }

    #[inline]
    fn key_of(self, owner: Owner, leaf: Leaf) -> Owner {
        let merged =
            |stand_ins: &IdVec<_, _>| Owner { thread: owner.thread.map(|thread| stand_ins[thread]), ..owner };
        match self {
            Self::Apart => owner,
            Self::ThreadsMerged(stand_ins) => merged(stand_ins),
            Self::Examples(stand_ins, Examples { usual, others }) => {
                let merged = merged(stand_ins);
                let example = others.get(&(merged, leaf)).or_else(|| usual.get(&(merged.thread, leaf)));
                Owner { thread: owner.thread, ..*example.unwrap_or(&owner) }
            }
        }
    }
}

pub(super) struct Sum {
    pub owner: Owner,
    pub slot: Slot,
    pub leaf: Leaf,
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
        let mut scan = opened.scan(self)?;
        if !source.threads.is_empty() {
            let lacking = || Error::Request(format!("the rows of `{}` belong to no thread", feed.view.name));
            scan.keep_marked(
                scan.relation.role(Role::Thread).ok_or_else(lacking)?,
                self.chosen_threads(&source.threads)?,
            );
        }
        Ok(scan)
    }

    fn chosen_threads(&self, wanted: &[String]) -> Result<Vec<bool>> {
        let threads = || self.trace.names.threads.iter();
        if let Some(name) = wanted.iter().find(|name| !threads().any(|thread| is_thread_called(thread, name)))
        {
            return Err(Error::NoMatch(format!(
                "no thread has the tid or name `{name}`; `tracewell report threads` lists them"
            )));
        }
        Ok(threads().map(|thread| wanted.iter().any(|name| is_thread_called(thread, name))).collect())
    }

    fn axis(&self, source: &StackSource, relation: &dyn Relation, unit: Unit) -> TimeAxis {
        if relation.role(Role::Start).is_none() {
            return TimeAxis::NONE;
        }
        let range = self.range_of_rows(relation, &source.selection);
        let whole = (0, self.trace.manifest.duration_ns);
        let covered = self.trace.manifest.covered(range);
        TimeAxis {
            shown: if source.with_when && !self.trace.has_only_totals() {
                (covered.from_ns, covered.to_ns)
            } else {
                (0, 0)
            },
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
        keying: Keying<'_>,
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
        let mut shown_kind = None;
        if let Some(field) = sample_kind {
            sums.events = choose_samples(&mut scan, field, source.event.as_deref())?;
            shown_kind = kinds.iter().find(|kind| Some(&kind.name) == sums.events.first());
            if weight == relation.role(Role::Weight) {
                unit = shown_kind.map_or(Unit::Duration, SampleKind::weight_unit);
            }
        }
        // Counts of cycles or of switches do not add up with the waits beside them.
        if feed.leaf.is_some() && unit != Unit::Duration && source.event.is_none() {
            sums.events.clear();
            return Ok(());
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
        let is_cpu_time = axis.metric_is_time && shown_kind.is_some_and(|kind| self.trace.is_cpu_time(kind));
        let builder = sums.builder.get_or_insert_with(|| ProfileBuilder::new(axis));
        let mut slots = Slots::new(self.trace.names.stacks.len());
        let layout = Layout::new(&*relation, keying.needs_stacks().then_some(stack), weight, feed.part);
        let costs_of = |portion: Portion| -> Result<Vec<(Owner, Cost)>> {
            let mut picks = layout.picks.clone();
            let summed = Summed::pick(&*relation, portion, &mut picks);
            let batch = scan.read_portion(portion, picks.fields())?;
            let mut costs = Vec::with_capacity(batch.rows);
            for row in 0..batch.rows {
                let cost = match summed.and_then(|summed| summed.several(&batch, row)) {
                    Some(several) => layout.summed_cost(&batch, row, several, &axis),
                    None => layout.cost(&batch, row, &axis),
                };
                costs.extend(cost.map(|cost| (keying.key_of(layout.owner(&batch, row), feed.leaf), cost)));
            }
            Ok(costs)
        };
        let is_summed = weight.is_none_or(|field| scan.field(field).is_summed_in_totals());
        let portions = scan.portions(&keying.fields(&*relation), |run| {
            is_summed && axis.takes_as_one(run.summed_within.from_ns, run.summed_within.to_ns)
        });
        all_in_order(&portions, costs_of, |costs| {
            // Both steps miss the cache. In loops of their own, the processor overlaps the misses.
            let known: Vec<Option<Slot>> = costs
                .par_iter()
                .with_min_len(LOOKED_UP_IN_A_TASK)
                .map(|&(owner, _)| slots.find(owner))
                .collect();
            let found = costs.into_iter().zip(known).map(|((owner, mut cost), known)| {
                let slot = known.unwrap_or_else(|| {
                    slots.get(owner, || {
                        let slot = builder.slot();
                        sums.all.push(Sum { owner, slot, leaf: feed.leaf, is_cpu_time });
                        slot
                    })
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

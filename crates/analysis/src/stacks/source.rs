//! Sums a view's rows by thread and stack.

use tracewell_model::tables::SampleKind;
use tracewell_model::{BROKEN, Batch, FastMap, Id, Severity, StackId, ThreadId};
use tracewell_stacks::{Cost, Profile, ProfileBuilder, Slot, TimeAxis};

use super::translate::{SourceLine, Translator};
use super::{Arrangement, StackView};
use crate::relation::{Scan, THREAD_ID};
use crate::{Analysis, Error, FieldKind, Relation, Result, Selection, Unit, views};

/// Which stacks, and what each weighs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StackSource {
    pub view: String,
    /// A numeric column. By default a sample's weight, an interval's length, else 1 for each row.
    pub weight: Option<String>,
    /// Which of several sampling events. By default the first.
    pub event: Option<String>,
    pub selection: Selection,
    /// Whether each source line is a frame of its own.
    pub by_line: bool,
}

impl Default for StackSource {
    fn default() -> Self {
        Self {
            view: "samples".into(),
            weight: None,
            event: None,
            selection: Selection::default(),
            by_line: false,
        }
    }
}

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

impl Stacks {
    pub fn arranged(&self, arrangement: &Arrangement) -> Result<StackView> {
        StackView::new(&self.profile, self.unit, arrangement)
    }

    /// How much a cost would vary from one recording of the same work to the next, through sampling alone.
    pub(super) fn sampling_variance(&self, cost: &Cost) -> f64 {
        match self.events.first().map(String::as_str) {
            None | Some(SampleKind::MEASURED) => 0.0,
            Some(SampleKind::COUNTED) => cost.metric.abs(),
            Some(_) => cost.metric.powi(2) / cost.count.abs().max(1.0),
        }
    }

    /// How whole the stacks are, in words.
    pub fn quality(&self) -> String {
        let share = if self.count == 0.0 { 0.0 } else { 100.0 * self.broken_count / self.count };
        format!("{share:.1}% of stacks are {BROKEN}")
    }
}

type Owner = (Option<ThreadId>, Option<StackId>);

/// The fields that are read, by their positions in a batch.
struct Layout {
    fields: Vec<usize>,
    time: Option<usize>,
    thread: Option<usize>,
    stack: Option<usize>,
    weight: Option<usize>,
    count: Option<usize>,
}

impl Layout {
    fn new(relation: &dyn Relation, stack: usize, weight: Option<usize>) -> Self {
        let mut fields = Vec::new();
        let mut read = |field: Option<usize>| field.map(|field| (fields.push(field), fields.len() - 1).1);
        let [time, thread, count] = ["time_ns", THREAD_ID, "count"].map(|name| read(relation.position(name)));
        let (stack, weight) = (read(Some(stack)), read(weight));
        Self { fields, time, thread, stack, weight, count }
    }

    fn samples(&self, batch: &Batch, axis: &TimeAxis) -> Vec<(Owner, Cost)> {
        let column = |position: Option<usize>| position.map(|position| &batch.columns[position]);
        let [time, thread, stack, weight, count] =
            [self.time, self.thread, self.stack, self.weight, self.count].map(column);
        let sample = |row| {
            let index = |column: Option<&tracewell_model::Column>| Some(column?.int(row)? as usize);
            let count = count.and_then(|column| column.number(row)).unwrap_or(1.0);
            let metric = weight.map_or(count, |column| column.number(row).unwrap_or(0.0));
            let cost = axis.clip(time.and_then(|column| column.int(row)).unwrap_or(0), metric, count)?;
            Some(((index(thread).map(ThreadId::new), index(stack).map(StackId::new)), cost))
        };
        (0..batch.rows).filter_map(sample).collect()
    }
}

impl Analysis {
    pub fn stacks(&self, source: &StackSource) -> Result<Stacks> {
        let view = views::find(&source.view)?;
        let relation = &*view.open(self)?;
        let stack = relation
            .position("stack")
            .ok_or_else(|| Error::Request(format!("`{}` has no stacks", view.name)))?;
        let weight = match &source.weight {
            Some(name) => Some(relation.find(name)?),
            None => ["weight", "duration_ns"].into_iter().find_map(|name| relation.position(name)),
        };
        let mut unit = match weight.map(|field| &relation.fields()[field]) {
            Some(field) => {
                field.unit().ok_or_else(|| Error::Request(format!("`{}` is not a number", field.name)))?
            }
            None => Unit::Count,
        };

        // Time is left to the axis, which clips a sample that lies partly in the range.
        let whole_time = Selection { processes: source.selection.processes.clone(), ..Selection::default() };
        let mut scan = Scan::new(self, relation, &whole_time)?;
        let mut events = Vec::new();
        if view.name == "samples" {
            events = choose_samples(&mut scan, source.event.as_deref())?;
            let kind = self.trace.names.sample_kinds.iter().find(|kind| Some(&kind.name) == events.first());
            if weight == relation.position("weight") {
                unit = kind.map_or(Unit::Count, |kind| Unit::of_samples(&kind.unit));
            }
        }
        let range = source.selection.range();
        let whole = (0, self.trace.manifest.duration_ns);
        let axis = TimeAxis::new((range.from_ns, range.to_ns), whole, unit == Unit::Duration);

        let mut builder = ProfileBuilder::new(axis);
        let mut slots: FastMap<Owner, Slot> = FastMap::default();
        let mut owners = Vec::new();
        let layout = Layout::new(relation, stack, weight);
        scan.map_each(
            &layout.fields,
            |batch| layout.samples(&batch, &axis),
            |samples| {
                for (owner, sample) in samples {
                    let slot = *slots.entry(owner).or_insert_with(|| {
                        let slot = builder.slot();
                        owners.push((owner, slot));
                        slot
                    });
                    builder.add(slot, &sample);
                }
            },
        )?;
        drop(slots);

        owners.sort_by_key(|&((thread, _), _)| thread);
        let mut translator = Translator::new(self, source.by_line);
        if view.name == "samples" && axis.metric_is_time {
            owners
                .iter()
                .for_each(|&((thread, _), slot)| translator.add_cpu(thread, builder.cost(slot).metric));
        }
        let (mut count, mut broken_count) = (0.0, 0.0);
        for ((thread, stack), slot) in owners {
            let (stack, is_broken) = translator.translate(&mut builder, thread, stack);
            builder.set_stack(slot, stack);
            count += builder.cost(slot).count;
            broken_count += if is_broken { builder.cost(slot).count } else { 0.0 };
        }
        let lost = self.trace.names.diagnostics.iter().find(|problem| problem.level() == Severity::Loss);
        let lost_events = Some(self.trace.manifest.lost_events).filter(|&count| count > 0);
        let loss = lost
            .map(|problem| problem.message.clone())
            .or(lost_events.map(|count| format!("{count} events")));
        Ok(Stacks {
            profile: builder.finish(),
            unit,
            count,
            broken_count,
            events,
            loss,
            lines: translator.lines,
        })
    }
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

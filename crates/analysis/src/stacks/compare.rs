//! Two sets of runs, side by side. Each side is the mean of its runs.

use tracewell_base::{FastMap, FastSet};
use tracewell_model::tables::SampleKind;
use tracewell_query::{Rows, Unit};
use tracewell_stacks::{FrameName, ProfileBuilder, TimeAxis, overweight};

use super::{Arrangement, CommonNames, Direction, NodeKey, Run, StackView, Stacks};
use crate::{Error, Result};

pub struct Comparison {
    pub base: StackView,
    pub test: StackView,
    /// The test less the base.
    pub change: StackView,
    /// The change has the test's slots, and then the base's.
    test_slots: usize,
}

fn meaning_of(stacks: &Stacks) -> Option<String> {
    let event = stacks.events.first()?;
    let is_elapsed = event == SampleKind::MEASURED && stacks.includes_waits;
    SampleKind::meaning_of(event).or(is_elapsed.then(|| event.clone()))
}

/// Page faults and context switches are both counts, but no difference of them means anything.
fn refuse_unlike_events<'a>(runs: impl Iterator<Item = &'a Run>) -> Result<()> {
    let mut named = runs.filter_map(|run| Some((run, meaning_of(&run.stacks)?)));
    let Some((first, meaning)) = named.next() else { return Ok(()) };
    let Some((other, _)) = named.find(|(_, own)| *own != meaning) else { return Ok(()) };
    let (its_events, other_events) = (&first.stacks.events, &other.stacks.events);
    let shared: Vec<&str> =
        its_events.iter().filter(|event| other_events.contains(event)).map(String::as_str).collect();
    let remedy = if shared.is_empty() {
        String::new()
    } else {
        format!(". `--event` chooses one that both have: {}", shared.join(", "))
    };
    Err(Error::NoMatch(format!(
        "{} measures {} and {} measures {}, so they cannot be compared{remedy}",
        first.name, its_events[0], other.name, other_events[0]
    )))
}

impl Comparison {
    pub fn new(base: &[Run], test: &[Run], arrangement: &Arrangement, keep_ids: bool) -> Result<Self> {
        let mut measured = base.iter().chain(test).filter(|run| run.stacks.count > 0.0);
        let first = measured.next();
        let unit = first.map_or(Unit::Count, |run| run.stacks.unit);
        if let Some((first, other)) = first.zip(measured.find(|run| run.stacks.unit != unit)) {
            return Err(Error::NoMatch(format!(
                "{} and {} measure in different units, so they cannot be compared",
                first.name, other.name
            )));
        }
        refuse_unlike_events(base.iter().chain(test))?;
        let arrangement = &arrangement.with_drills_unfolded();
        let common =
            (!keep_ids).then(|| CommonNames::new(base.iter().chain(test), arrangement)).transpose()?;
        let rename =
            |frame: &FrameName| common.as_ref().map_or_else(|| frame.clone(), |names| names.of(frame));
        let sum = |sides: &[(&[Run], f64)]| {
            let mut builder = ProfileBuilder::new(TimeAxis::NONE);
            for &(runs, sign) in sides {
                for run in runs {
                    builder.add_profile(&run.stacks.profile, sign / runs.len() as f64, rename);
                }
            }
            builder.finish()
        };
        let change = sum(&[(test, 1.0), (base, -1.0)]);
        // A typed name means the same on both sides, of which one may lack it.
        let mut unfolded = arrangement.clone();
        unfolded.drill(&change)?;
        // Fold% would fold the two sides differently.
        unfolded.patterns.fold_percent = 0.0;
        Ok(Self {
            base: StackView::new(&sum(&[(base, 1.0)]), unit, &unfolded)?,
            test: StackView::new(&sum(&[(test, 1.0)]), unit, &unfolded)?,
            change: StackView::new(&change, unit, arrangement)?,
            test_slots: test.iter().map(|run| run.stacks.profile.slot_count()).sum(),
        })
    }

    /// With no samples.
    pub fn emptied(&self) -> Result<Self> {
        Ok(Self {
            base: self.base.emptied()?,
            test: self.test.emptied()?,
            change: self.change.emptied()?,
            ..*self
        })
    }

    /// Of what calls `focus`, or of what it calls. One side may lack it.
    pub fn around(&self, focus: &str, direction: Direction) -> Result<Self> {
        let change = self.change.around(focus, direction)?;
        let name = change.tree.name(change.tree.node(NodeKey::ROOT).name);
        let side = |view: &StackView| {
            if view.tree.by_name().iter().any(|row| view.tree.name(row.name) == name) {
                view.around(name, direction)
            } else {
                view.emptied()
            }
        };
        Ok(Self { base: side(&self.base)?, test: side(&self.test)?, change, ..*self })
    }

    /// From the leaves.
    pub fn inverted(&self) -> Self {
        Self {
            base: self.base.inverted(),
            test: self.test.inverted(),
            change: self.change.inverted(),
            ..*self
        }
    }

    /// The change by name, with each side's own figures.
    pub fn by_name(&self) -> Rows {
        let lines = self.change.tree.by_name();
        // From the change's own tree, so that both are folded as it is.
        let side = |slots, sign: f64| -> Vec<[f64; 2]> {
            let costs = self.change.tree.exc_and_inc_of_slots(slots);
            // Adding zero leaves no negative one.
            lines.iter().map(|line| costs[line.name.index()].map(|cost| sign * cost + 0.0)).collect()
        };
        let test = side(0..self.test_slots, 1.0);
        let base = side(self.test_slots..usize::MAX, -1.0);
        let exc = |&[exc, _]: &[f64; 2]| Some(exc);
        let inc = |&[_, inc]: &[f64; 2]| Some(inc);
        let unit = self.change.unit;
        self.change
            .table(&lines)
            .with_numbers("base_exc", unit, "Exc in the base.", base.iter().map(exc))
            .with_numbers("test_exc", unit, "Exc in the test.", test.iter().map(exc))
            .with_numbers("base_inc", unit, "Inc in the base.", base.iter().map(inc))
            .with_numbers("test_inc", unit, "Inc in the test.", test.iter().map(inc))
    }

    pub fn overweight(&self) -> Rows {
        let lines = overweight(&self.base.tree, &self.test.tree);
        let rows = || lines.iter();
        let unit = self.change.unit;
        Rows::default()
            .with("name", "The function or group.", rows().map(|line| Some(line.name)))
            .with_numbers("base", unit, "Its inclusive cost in the base.", rows().map(|line| Some(line.base)))
            .with_numbers("test", unit, "Its inclusive cost in the test.", rows().map(|line| Some(line.test)))
            .with_numbers(
                "delta",
                unit,
                "The test less the base.",
                rows().map(|line| Some(line.test - line.base)),
            )
            .with_numbers(
                "responsibility_percent",
                Unit::Percent,
                "Its share of the whole change.",
                rows().map(|line| Some(line.responsibility_percent)),
            )
            .with_numbers(
                "overweight_percent",
                Unit::Percent,
                "Its change over what an even change would give it; null if it is on one side only.",
                rows().map(|line| line.overweight_percent),
            )
            .with_numbers(
                "interest",
                Unit::Count,
                "How many signs of a culprit it shows, from 0 to 6.",
                rows().map(|line| Some(line.interest)),
            )
    }

    /// The function whose own cost grew most, and by how much. A module that only one side has is ignored, as a rebuilt
    /// binary often has another name.
    pub fn culprit(&self) -> Option<(&str, f64)> {
        let sides = [(&self.test, 1.0), (&self.base, -1.0)].map(|(view, sign)| {
            let rows = view.tree.by_name().into_iter();
            Vec::from_iter(rows.map(|row| (view.tree.frame(row.name), sign * row.exc.metric)))
        });
        let modules: [FastSet<&str>; 2] =
            sides.each_ref().map(|side| side.iter().filter_map(|(frame, _)| frame.module()).collect());
        let mut growth: FastMap<(Option<&str>, &str), (&str, f64)> = FastMap::default();
        for &(frame, cost) in sides.iter().flatten() {
            let module = frame.module().filter(|module| modules.iter().all(|side| side.contains(module)));
            growth.entry((module, frame.bare())).or_insert((frame.short(), 0.0)).1 += cost;
        }
        let grown = growth.into_values().filter(|&(_, change)| change > 0.0);
        grown.max_by(|(a_name, a), (b_name, b)| a.total_cmp(b).then(b_name.cmp(a_name)))
    }
}

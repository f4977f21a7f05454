//! Two sets of runs, side by side. Each side is the mean of its runs.

use tracewell_base::FastMap;
use tracewell_model::tables::SampleKind;
use tracewell_query::{Rows, Unit};
use tracewell_stacks::{FrameName, NameRow, ProfileBuilder, TimeAxis, overweight};

use super::{Arrangement, CommonNames, Direction, NodeKey, Run, StackView};
use crate::{Error, Result};

pub struct Comparison {
    pub base: StackView,
    pub test: StackView,
    /// The test less the base.
    pub change: StackView,
}

/// One name for what several tools measure. `None` for an event that does not say what it is of, as after an export.
fn meaning_of(event: &str) -> Option<String> {
    const PERFS_MODIFIERS: &str = "ukhIGHpPSDWeb";
    let is_modifiers = |text: &str| text.chars().all(|letter| PERFS_MODIFIERS.contains(letter));
    let event = event.rsplit_once(':').filter(|(_, end)| is_modifiers(end)).map_or(event, |(name, _)| name);
    match event.to_lowercase().as_str() {
        SampleKind::COUNTED | SampleKind::MEASURED | "bytes" => None,
        "cpu-cycles" => Some("cycles".into()),
        "cpu-clock" | "task-clock" | "cpu_time" => Some(SampleKind::cpu().name),
        other => Some(other.into()),
    }
}

/// Page faults and context switches are both counts, but no difference of them means anything.
fn refuse_unlike_events<'a>(runs: impl Iterator<Item = &'a Run>) -> Result<()> {
    let mut named = runs.filter_map(|run| Some((run, meaning_of(run.stacks.events.first()?)?)));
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
        })
    }

    /// With no samples.
    pub fn emptied(&self) -> Result<Self> {
        Ok(Self { base: self.base.emptied()?, test: self.test.emptied()?, change: self.change.emptied()? })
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
        Ok(Self { base: side(&self.base)?, test: side(&self.test)?, change })
    }

    /// From the leaves.
    pub fn inverted(&self) -> Self {
        Self { base: self.base.inverted(), test: self.test.inverted(), change: self.change.inverted() }
    }

    /// The change by name, with each side's own figures.
    pub fn by_name(&self) -> Rows {
        let lines = self.change.tree.by_name();
        let side = |view: &StackView| -> Vec<Option<NameRow>> {
            let rows: FastMap<_, _> =
                view.tree.by_name().into_iter().map(|row| (view.tree.name(row.name), row)).collect();
            lines.iter().map(|line| rows.get(self.change.tree.name(line.name)).copied()).collect()
        };
        let base = side(&self.base);
        let test = side(&self.test);
        let exc = |row: &Option<NameRow>| Some(row.map_or(0.0, |row| row.exc.metric));
        let inc = |row: &Option<NameRow>| Some(row.map_or(0.0, |row| row.inc.metric));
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

    /// The function whose own cost grew most, and by how much. Modules are ignored, as a rebuilt binary
    /// often has another name.
    pub fn culprit(&self) -> Option<(&str, f64)> {
        let mut growth: FastMap<&str, (&str, f64)> = FastMap::default();
        for (view, sign) in [(&self.test, 1.0), (&self.base, -1.0)] {
            for row in view.tree.by_name() {
                let frame = view.tree.frame(row.name);
                let (_, change) = growth.entry(frame.bare()).or_insert((frame.short(), 0.0));
                *change += sign * row.exc.metric;
            }
        }
        let grown = growth.into_values().filter(|&(_, change)| change > 0.0);
        grown.max_by(|(a_name, a), (b_name, b)| a.total_cmp(b).then(b_name.cmp(a_name)))
    }
}

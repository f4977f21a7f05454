//! Two sets of runs, side by side. Each side is the mean of its runs.

use tracewell_base::FastMap;
use tracewell_stacks::{Profile, ProfileBuilder, TimeAxis, overweight};

use super::view::function_of;
use super::{Arrangement, Direction, NodeKey, StackView, Stacks};
use crate::{Error, Result, Rows, Unit};

/// The stacks of one trace, once the trace itself is closed.
pub struct Run {
    /// What to call it in messages.
    pub name: String,
    pub stacks: Stacks,
}

pub struct Comparison {
    pub base: StackView,
    pub test: StackView,
    /// The test less the base.
    pub change: StackView,
}

/// A process's or a thread's frame without what differs from run to run. Folders need no such care, since
/// views join frames by their short names.
pub(super) fn without_ids(name: &str) -> Option<String> {
    let (kind, rest) = name.split_once(' ')?;
    let has_id =
        |(_, after): &(&str, &str)| after.split_once(')').is_some_and(|(id, _)| id.parse::<u32>().is_ok());
    match kind {
        "Thread" => (rest.split_once('(').filter(has_id).is_some() || rest.starts_with("CPU="))
            .then(|| "Thread".into()),
        "Process" | "Process32" | "Process64" => {
            let splits = rest.match_indices(" (").map(|(at, _)| (&rest[..at], &rest[at + 2..]));
            splits.into_iter().find(has_id).map(|(program, _)| format!("Process {program}"))
        }
        _ => None,
    }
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
        let view = |sides: &[(&[Run], f64)], arrangement: &Arrangement| {
            let mut builder = ProfileBuilder::new(TimeAxis::NONE);
            for (runs, sign) in sides {
                for run in *runs {
                    let rename = |name: &str| if keep_ids { None } else { without_ids(name) };
                    builder.add_profile(&run.stacks.profile, sign / runs.len() as f64, rename);
                }
            }
            let profile: Profile = builder.finish();
            StackView::new(&profile, unit, arrangement)
        };
        // Fold% would fold the two sides differently.
        let mut unfolded = arrangement.clone();
        unfolded.patterns.fold_percent = 0.0;
        Ok(Self {
            base: view(&[(base, 1.0)], &unfolded)?,
            test: view(&[(test, 1.0)], &unfolded)?,
            change: view(&[(test, 1.0), (base, -1.0)], arrangement)?,
        })
    }

    /// Of what `focus` calls. One side may lack it.
    pub fn under(&self, focus: &str) -> Result<Self> {
        let change = self.change.around(focus, Direction::Callees)?;
        let name = change.tree.name(change.tree.node(NodeKey::ROOT).name);
        let side = |view: &StackView| {
            let nothing = || {
                StackView::new(
                    &ProfileBuilder::new(TimeAxis::NONE).finish(),
                    view.unit,
                    &Arrangement::default(),
                )
            };
            let has_it = view.tree.by_name().iter().any(|row| view.tree.name(row.name) == name);
            if has_it { view.around(name, Direction::Callees) } else { nothing() }
        };
        Ok(Self { base: side(&self.base)?, test: side(&self.test)?, change })
    }

    /// The change by name, with each side's own figures.
    pub fn by_name(&self) -> Rows {
        let lines = self.change.tree.by_name();
        let side = |view: &StackView| -> Vec<_> {
            let rows: FastMap<_, _> =
                view.tree.by_name().into_iter().map(|row| (view.tree.name(row.name), row)).collect();
            let costs = lines.iter().map(|line| rows.get(self.change.tree.name(line.name)));
            costs.map(|row| row.map_or((0.0, 0.0), |row| (row.exc.metric, row.inc.metric))).collect()
        };
        let (base, test, unit) = (side(&self.base), side(&self.test), self.change.unit);
        self.change
            .table(&lines)
            .with("base_exc", "Exc in the base.", base.iter().map(|costs| Some(costs.0)))
            .in_unit(unit)
            .with("test_exc", "Exc in the test.", test.iter().map(|costs| Some(costs.0)))
            .in_unit(unit)
            .with("base_inc", "Inc in the base.", base.iter().map(|costs| Some(costs.1)))
            .in_unit(unit)
            .with("test_inc", "Inc in the test.", test.iter().map(|costs| Some(costs.1)))
            .in_unit(unit)
    }

    pub fn overweight(&self) -> Rows {
        let lines = overweight(&self.base.tree, &self.test.tree);
        let (rows, unit) = (|| lines.iter(), self.change.unit);
        Rows::default()
            .with("name", "The function or group.", rows().map(|line| Some(line.name)))
            .with("base", "Its inclusive cost in the base.", rows().map(|line| Some(line.base)))
            .in_unit(unit)
            .with("test", "Its inclusive cost in the test.", rows().map(|line| Some(line.test)))
            .in_unit(unit)
            .with("delta", "The test less the base.", rows().map(|line| Some(line.test - line.base)))
            .in_unit(unit)
            .with(
                "responsibility_percent",
                "Its share of the whole change.",
                rows().map(|line| Some(line.responsibility_percent)),
            )
            .with(
                "overweight_percent",
                "Its change over what an even change would give it; null if it is on one side only.",
                rows().map(|line| line.overweight_percent),
            )
            .with(
                "interest",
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
                let name = view.tree.name(row.name);
                let key = Some(function_of(name)).filter(|&function| function != "?").unwrap_or(name);
                growth.entry(key).or_insert((name, 0.0)).1 += sign * row.exc.metric;
            }
        }
        growth
            .into_values()
            .filter(|(_, change)| *change > 0.0)
            .max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(a.0)))
    }
}

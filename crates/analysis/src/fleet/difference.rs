//! Two groups of traces, function by function: does the change exceed the noise from run to run?

use std::cmp::Reverse;

use tracewell_query::{Rows, Unit};

use super::members::WHOLE;
use crate::statistics::{Moments, Noise, Spread};
use crate::{Analysis, Error, Result, Selection};

pub const DIFFERENCE_COLUMNS: &[&str] = &["change", "change_percent", "base", "test", "noise", "name"];
/// The chance that any function at all is named when nothing changed.
const FALSE_ALARMS: f64 = 0.01;

#[derive(Clone, Copy, Default)]
struct Tally {
    cost: Moments,
    sampling_variance: f64,
}

struct Group {
    runs: f64,
    functions: Vec<Tally>,
}

impl Group {
    fn mean(&self, function: usize) -> f64 {
        self.functions[function].cost.mean(self.runs)
    }

    fn between_runs(&self, function: usize) -> Spread {
        Spread { variance: self.functions[function].cost.variance(self.runs).unwrap_or(0.0), runs: self.runs }
    }

    fn by_sampling(&self, function: usize) -> Spread {
        Spread { variance: self.functions[function].sampling_variance / self.runs, runs: self.runs }
    }
}

struct Change {
    function: usize,
    base: f64,
    test: f64,
    standard_error: f64,
    /// Of so large a change through noise alone.
    chance: f64,
}

impl Change {
    fn new(function: usize, base: &Group, test: &Group) -> Self {
        let of_runs = Noise::estimated([base.between_runs(function), test.between_runs(function)]);
        let of_sampling = Noise::known([base.by_sampling(function), test.by_sampling(function)]);
        let size = test.mean(function) - base.mean(function);
        Self {
            function,
            base: base.mean(function),
            test: test.mean(function),
            standard_error: of_runs.standard_error.max(of_sampling.standard_error),
            // A few runs can agree by luck, so a change must stand out from sampling too.
            chance: of_runs.chance_of(size).max(of_sampling.chance_of(size)),
        }
    }

    fn size(&self) -> f64 {
        self.test - self.base
    }
}

impl Analysis {
    fn group(&self, selection: &Selection, conditions: &[String]) -> Result<Group> {
        let mut group = Group { runs: 0.0, functions: vec![Tally::default(); self.function_count()] };
        let selection =
            Selection { conditions: [&selection.conditions, conditions].concat(), ..selection.clone() };
        self.each_member(&selection, |member| {
            group.runs += 1.0;
            for &function in &member.functions {
                let variance = member.shares[function].sampling_variance;
                group.functions[function].cost.add(member.cost(function));
                group.functions[function].sampling_variance += variance;
                if function != WHOLE {
                    group.functions[WHOLE].sampling_variance += variance;
                }
            }
        })?;
        if group.runs < 2.0 {
            let chosen = conditions.join(" and ");
            let runs = group.runs;
            return Err(Error::NoMatch(format!(
                "`{chosen}` chooses {runs} of the traces, and noise shows only in two or more"
            )));
        }
        Ok(group)
    }

    /// The whole comes first, then the functions whose change exceeds the noise, then the rest; the largest first.
    pub fn compare_groups(&self, selection: &Selection, base: &[String], test: &[String]) -> Result<Rows> {
        let base = self.group(selection, base)?;
        let test = self.group(selection, test)?;
        let functions = (0..self.function_count())
            .filter(|&function| base.mean(function) != 0.0 || test.mean(function) != 0.0);
        let mut changes: Vec<Change> =
            functions.map(|function| Change::new(function, &base, &test)).collect();
        // Every function is one more chance of a false alarm.
        let threshold = FALSE_ALARMS / changes.len() as f64;
        let is_real = |change: &Change| change.chance < threshold;
        changes.sort_by_key(|change| {
            Reverse((change.function == WHOLE, is_real(change), change.size().abs().to_bits()))
        });

        let each = || changes.iter();
        let unit = self.cost_unit();
        Ok(Rows::default()
            .with(
                "name",
                "The function; ROOT is the whole.",
                each().map(|change| Some(self.function_name(change.function))),
            )
            .with_numbers(
                "base",
                unit,
                "Its own cost in a trace of the base, on average.",
                each().map(|change| Some(change.base)),
            )
            .with_numbers("test", unit, "The same in the test.", each().map(|change| Some(change.test)))
            .with_numbers("change", unit, "The test less the base.", each().map(|change| Some(change.size())))
            .with_numbers(
                "change_percent",
                Unit::Percent,
                "That as a share of the base.",
                each().map(|change| Some(100.0 * change.size() / change.base)),
            )
            .with_numbers(
                "noise",
                unit,
                "The standard error of the change.",
                each().map(|change| Some(change.standard_error)),
            )
            .with_numbers(
                "chance_percent",
                Unit::Percent,
                "How likely so large a change is through noise alone.",
                each().map(|change| Some(100.0 * change.chance)),
            )
            .with(
                "significant",
                "Whether that is under 1%, divided by the number of functions.",
                each().map(|change| Some(is_real(change))),
            ))
    }
}

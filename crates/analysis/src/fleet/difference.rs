//! Two groups of traces, function by function: does the change exceed the noise from run to run?

use std::cmp::Reverse;

use tracewell_base::{FastMap, FastSet};
use tracewell_query::{Rows, Unit};

use super::members::{Measure, NEARLY_ALL, WHOLE};
use crate::statistics::{Moments, Noise, Spread};
use crate::{Analysis, Error, Result, Selection};

pub const DIFFERENCE_COLUMNS: &[&str] =
    &["change", "change_percent", "base", "test", "noise", "measure", "name"];
/// The chance that any function at all is named when nothing changed.
const FALSE_ALARMS: f64 = 0.01;
/// An inclusive change is no news if others that are named make up this share of it.
const EXPLAINED: f64 = 0.5;

#[derive(Clone, Copy, Default)]
struct Tally {
    cost: Moments,
    sampling_variance: f64,
}

struct Group {
    runs: f64,
    functions: Vec<[Tally; 2]>,
}

/// One cost of one function in the runs of a group.
struct Side {
    mean: f64,
    between_runs: Spread,
    by_sampling: Spread,
}

impl Group {
    fn side(&self, function: usize, measure: Measure) -> Side {
        let (Tally { cost, sampling_variance }, runs) =
            (self.functions[function][measure as usize], self.runs);
        Side {
            mean: cost.mean(runs),
            between_runs: Spread { variance: cost.variance(runs).unwrap_or(0.0), runs },
            by_sampling: Spread { variance: sampling_variance / runs, runs },
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Noise,
    /// It would be certain if so few runs could be trusted to show the noise.
    NeedsMoreRuns,
    Certain,
}

struct Change {
    function: usize,
    measure: Measure,
    base: f64,
    test: f64,
    standard_error: f64,
    /// Of so large a change through noise alone.
    chance: f64,
    verdict: Verdict,
}

impl Change {
    /// `threshold` is the chance under which it is certain.
    fn new(function: usize, measure: Measure, groups: [&Group; 2], threshold: f64) -> Self {
        let [base, test] = groups.map(|group| group.side(function, measure));
        let between_runs = [base.between_runs, test.between_runs];
        let of_runs = Noise::estimated(between_runs);
        let of_sampling = Noise::known([base.by_sampling, test.by_sampling]);
        let size = test.mean - base.mean;
        // A few runs can agree by luck, so a change must stand out from sampling too.
        let chance_by = |of_runs: &Noise| of_runs.chance_of(size).max(of_sampling.chance_of(size));
        let chance = chance_by(&of_runs);
        let verdict = if chance < threshold {
            Verdict::Certain
        } else if chance_by(&Noise::known(between_runs)) < threshold {
            Verdict::NeedsMoreRuns
        } else {
            Verdict::Noise
        };
        let standard_error = of_runs.standard_error.max(of_sampling.standard_error);
        Self { function, measure, base: base.mean, test: test.mean, standard_error, chance, verdict }
    }

    fn size(&self) -> f64 {
        self.test - self.base
    }
}

impl Analysis {
    /// Of each function that has a cost of its own, and of those whose change with their callees says something more.
    fn changes(&self, groups: [&Group; 2]) -> Vec<Change> {
        let means = |function, measure| groups.map(|group| group.side(function, measure).mean);
        let functions = || (0..self.function_count()).filter(|&function| function != WHOLE);
        let has_own = |&function: &usize| means(function, Measure::Exc) != [0.0; 2];
        let has_callees = |&function: &usize| means(function, Measure::Inc) != means(function, Measure::Exc);
        // Every test is one more chance of a false alarm.
        let tests = 1 + functions().filter(has_own).count() + functions().filter(has_callees).count();
        let change = |function, measure| Change::new(function, measure, groups, FALSE_ALARMS / tests as f64);
        let whole = change(WHOLE, Measure::Inc);
        let own: Vec<Change> =
            functions().filter(has_own).map(|function| change(function, Measure::Exc)).collect();
        let inclusive: FastMap<usize, Change> = functions()
            .map(|function| (function, change(function, Measure::Inc)))
            .filter(|(_, change)| change.verdict != Verdict::Noise)
            .collect();

        let mut explained: FastMap<usize, f64> = own
            .iter()
            .filter(|own| own.verdict != Verdict::Noise)
            .map(|own| (own.function, own.size()))
            .collect();
        let nodes = &self.named_stacks().tree.nodes;
        let calls = nodes.iter().map(|node| (nodes[node.parent as usize].name as usize, node.name as usize));
        let calls: FastSet<_> =
            calls.filter(|(caller, callee)| caller != callee && inclusive.contains_key(caller)).collect();
        for (caller, callee) in calls {
            // A helper that costs more than its caller has other callers, and does not say which of them changed.
            if let Some(callee) =
                inclusive.get(&callee).filter(|callee| callee.base <= inclusive[&caller].base)
            {
                *explained.entry(caller).or_default() += callee.size();
            }
        }
        let is_news = |change: &Change| {
            let share = explained.get(&change.function).map_or(0.0, |size| size / change.size());
            has_callees(&change.function) && share < EXPLAINED && change.base < NEARLY_ALL * whole.base
        };
        let news: Vec<Change> = inclusive.into_values().filter(is_news).collect();
        [whole].into_iter().chain(own).chain(news).collect()
    }

    fn group(&self, selection: &Selection, conditions: &[String]) -> Result<Group> {
        let mut group = Group { runs: 0.0, functions: vec![Default::default(); self.function_count()] };
        let selection =
            Selection { conditions: [&selection.conditions, conditions].concat(), ..selection.clone() };
        self.each_member(&selection, |member| {
            group.runs += 1.0;
            for &function in &member.functions {
                for (tally, measure) in group.functions[function].iter_mut().zip(Measure::BOTH) {
                    let share = member.share(function, measure);
                    tally.cost.add(share.cost);
                    tally.sampling_variance += share.sampling_variance;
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
        let mut changes = self.changes([&self.group(selection, base)?, &self.group(selection, test)?]);
        changes.sort_by_key(|change| {
            (
                Reverse((change.function == WHOLE, change.verdict, change.size().abs().to_bits())),
                change.function,
            )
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
                "Its cost in a trace of the base, on average.",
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
                "Whether that is under 1%, divided by the number of costs that were compared.",
                each().map(|change| Some(change.verdict == Verdict::Certain)),
            )
            .with(
                "needs_more_runs",
                "Whether it is far above the noise that these runs show, and they are too few to be sure of that.",
                each().map(|change| Some(change.verdict == Verdict::NeedsMoreRuns)),
            )
            .with("measure", Measure::DESCRIPTION, each().map(|change| Some(change.measure.word()))))
    }
}

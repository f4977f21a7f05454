//! Two groups of traces, function by function: does the change exceed the noise from run to run?

use super::moments::{Moments, chance, normal_chance};
use crate::{Analysis, Error, Result, Rows, Selection};

pub const DIFFERENCE_COLUMNS: &[&str] = &["change", "change_percent", "base", "test", "noise", "name"];
/// The chance that any function at all is named when nothing changed.
const FALSE_ALARMS: f64 = 0.01;

#[derive(Clone, Copy, Default)]
struct Tally {
    cost: Moments,
    sampling_variance: f64,
}

struct Group {
    count: f64,
    /// A function's own cost; for function 0, the whole.
    functions: Vec<Tally>,
}

impl Group {
    /// How much one run varies: as the runs show, and as sampling alone would make it.
    fn variances(&self, function: usize) -> [f64; 2] {
        let Tally { cost, sampling_variance } = self.functions[function];
        [cost.variance(self.count).unwrap_or(0.0), sampling_variance / self.count]
    }
}

impl Analysis {
    fn group(&self, selection: &Selection, conditions: &[String]) -> Result<Group> {
        let mut group =
            Group { count: 0.0, functions: vec![Tally::default(); self.named_stacks().names.len()] };
        let selection =
            Selection { conditions: [&selection.conditions, conditions].concat(), ..selection.clone() };
        self.each_member(&selection, |member| {
            group.count += 1.0;
            for (function, share) in member.each() {
                group.functions[function as usize].cost.add(if function == 0 {
                    share.inc
                } else {
                    share.exc
                });
                group.functions[0].sampling_variance += share.sampling_variance;
                group.functions[function as usize].sampling_variance +=
                    if function == 0 { 0.0 } else { share.sampling_variance };
            }
        })?;
        if group.count < 2.0 {
            let chosen = conditions.join(" and ");
            return Err(Error::NoMatch(format!(
                "`{chosen}` chooses {} of the traces, and noise shows only in two or more",
                group.count
            )));
        }
        Ok(group)
    }

    /// The whole comes first, then the functions whose change exceeds the noise, then the rest; the largest first.
    pub fn compare_groups(&self, selection: &Selection, base: &[String], test: &[String]) -> Result<Rows> {
        let groups = [self.group(selection, base)?, self.group(selection, test)?];
        let means =
            |function: usize| groups.each_ref().map(|group| group.functions[function].cost.mean(group.count));
        let spreads = |function: usize, kind: usize| {
            groups.each_ref().map(|group| (group.variances(function)[kind], group.count))
        };
        let error = |function, kind| {
            spreads(function, kind).iter().map(|(variance, count)| variance / count).sum::<f64>().sqrt()
        };
        let change = |function: usize| means(function)[1] - means(function)[0];
        let mut functions: Vec<usize> =
            (0..groups[0].functions.len()).filter(|&function| means(function) != [0.0; 2]).collect();
        // Every function is one more chance of a false alarm.
        let threshold = FALSE_ALARMS / functions.len() as f64;
        // A few runs can agree by luck, so a change must stand out from sampling too. That variance is known, not estimated.
        let luck = |function: usize| {
            chance(change(function), spreads(function, 0))
                .max(normal_chance(change(function) / error(function, 1)))
        };
        let is_real = |function: usize| luck(function) < threshold;
        functions.sort_by_cached_key(|&function| {
            std::cmp::Reverse((function == 0, is_real(function), change(function).abs().to_bits()))
        });

        let (each, unit) = (|| functions.iter().copied(), self.cost_unit());
        let noise = |function| error(function, 0).max(error(function, 1));
        Ok(Rows::default()
            .with(
                "name",
                "The function; ROOT is the whole.",
                each().map(|function| Some(self.function_name(function as u32))),
            )
            .with(
                "base",
                "Its own cost in a trace of the base, on average.",
                each().map(|function| Some(means(function)[0])),
            )
            .in_unit(unit)
            .with("test", "The same in the test.", each().map(|function| Some(means(function)[1])))
            .in_unit(unit)
            .with("change", "The test less the base.", each().map(|function| Some(change(function))))
            .in_unit(unit)
            .with(
                "change_percent",
                "That as a share of the base.",
                each().map(|function| Some(100.0 * change(function) / means(function)[0])),
            )
            .with("noise", "The standard error of the change.", each().map(|function| Some(noise(function))))
            .in_unit(unit)
            .with(
                "chance_percent",
                "How likely so large a change is through noise alone.",
                each().map(|function| Some(100.0 * luck(function))),
            )
            .with(
                "significant",
                "Whether that is under 1%, divided by the number of functions.",
                each().map(|function| Some(is_real(function))),
            ))
    }
}

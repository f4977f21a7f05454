//! Traces in which one function costs far more or less than it usually does.

use tracewell_base::FastMap;

use super::LABELS;
use crate::{Analysis, Result, Rows, Selection};

/// How many standard deviations from the median, and what share of the median trace, a cost must be off by.
const MIN_DEVIATIONS: f64 = 6.0;
const MIN_SHARE: f64 = 0.05;
/// The standard deviation of a normal distribution over its median absolute deviation.
const DEVIATIONS_PER_MAD: f64 = 1.4826;

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

#[derive(Clone, Copy)]
struct Oddity {
    function: u32,
    cost: f64,
    usual: f64,
}

impl Oddity {
    fn size(&self) -> f64 {
        (self.cost - self.usual).abs()
    }
}

impl Analysis {
    /// The oddest first, each with the function that is furthest off. Medians keep outliers from hiding each other.
    pub fn outliers(&self, selection: &Selection) -> Result<Rows> {
        let (mut members, mut largest) = (Vec::new(), vec![0f64; self.named_stacks().names.len()]);
        self.each_member(selection, |member| {
            members.push((member.labels, member.shares[0].inc));
            member.each().for_each(|(function, share)| {
                largest[function as usize] = largest[function as usize].max(share.exc)
            });
        })?;
        let least = MIN_SHARE * median(members.iter().map(|&(_, total)| total).collect());
        let candidates = (0..largest.len() as u32)
            .filter(|&function| function == 0 || largest[function as usize] >= least);
        let mut costs: FastMap<u32, (Vec<f64>, Vec<f64>)> =
            candidates.map(|function| (function, Default::default())).collect();
        self.each_member(selection, |member| {
            for (&function, (costs, variances)) in &mut costs {
                let share = member.shares[function as usize];
                costs.push(if function == 0 { share.inc } else { share.exc });
                variances.push(share.sampling_variance);
            }
        })?;

        let mut oddities: Vec<Option<Oddity>> = vec![None; members.len()];
        // The whole is named only where no function is.
        let rank = |oddity: &Oddity| (oddity.function != 0, oddity.size());
        for (function, (costs, variances)) in costs {
            let usual = median(costs.clone());
            let spread = DEVIATIONS_PER_MAD * median(costs.iter().map(|cost| (cost - usual).abs()).collect());
            for ((worst, cost), variance) in oddities.iter_mut().zip(costs).zip(variances) {
                let oddity = Oddity { function, cost, usual };
                if oddity.size() > least.max(MIN_DEVIATIONS * spread.max(variance.sqrt()))
                    && worst.is_none_or(|worst| rank(&oddity) > rank(&worst))
                {
                    *worst = Some(oddity);
                }
            }
        }
        let mut found: Vec<_> = members
            .into_iter()
            .zip(oddities)
            .filter_map(|((labels, _), oddity)| Some((labels, oddity?)))
            .collect();
        found.sort_by(|a, b| b.1.size().total_cmp(&a.1.size()));

        let rows = Rows::default()
            .with(
                "cost",
                "The function's own cost in this trace.",
                found.iter().map(|(_, oddity)| Some(oddity.cost)),
            )
            .in_unit(self.cost_unit())
            .with("usual", "Its median over the traces.", found.iter().map(|(_, oddity)| Some(oddity.usual)))
            .in_unit(self.cost_unit())
            .with(
                "name",
                "The function; ROOT is the whole.",
                found.iter().map(|(_, oddity)| Some(self.function_name(oddity.function))),
            );
        Ok(LABELS.into_iter().enumerate().rev().fold(rows, |rows, (at, label)| {
            rows.with(
                label,
                "The trace's name or label.",
                found.iter().map(|(labels, _)| Some(self.trace.names.text(labels[at]?))),
            )
        }))
    }
}

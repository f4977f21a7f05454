//! Traces in which one function costs far more or less than it usually does.

use tracewell_query::Rows;

use super::members::{LABELS, WHOLE};
use crate::{Analysis, Result, Selection};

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
    function: usize,
    cost: f64,
    usual: f64,
}

impl Oddity {
    fn size(&self) -> f64 {
        (self.cost - self.usual).abs()
    }
}

/// A function that may be off in some trace, with its cost and that cost's sampling variance in each.
struct Candidate {
    function: usize,
    costs: Vec<f64>,
    variances: Vec<f64>,
}

impl Candidate {
    /// For each trace, unless it is off by less than `least` or than the noise.
    fn oddities(&self, least: f64) -> impl Iterator<Item = Option<Oddity>> {
        let usual = median(self.costs.clone());
        let spread =
            DEVIATIONS_PER_MAD * median(self.costs.iter().map(|cost| (cost - usual).abs()).collect());
        self.costs.iter().zip(&self.variances).map(move |(&cost, variance)| {
            let oddity = Oddity { function: self.function, cost, usual };
            (oddity.size() > least.max(MIN_DEVIATIONS * spread.max(variance.sqrt()))).then_some(oddity)
        })
    }
}

impl Analysis {
    /// The oddest first, each with the function that is furthest off. Medians keep outliers from hiding each other.
    pub fn outliers(&self, selection: &Selection) -> Result<Rows> {
        let mut labels = Vec::new();
        let mut totals = Vec::new();
        let mut largest = vec![0f64; self.function_count()];
        self.each_member(selection, |member| {
            labels.push(member.labels);
            totals.push(member.cost(WHOLE));
            for &function in &member.functions {
                largest[function] = largest[function].max(member.cost(function));
            }
        })?;
        let least = MIN_SHARE * median(totals);
        let functions =
            (0..largest.len()).filter(|&function| function == WHOLE || largest[function] >= least);
        let mut candidates: Vec<_> = functions
            .map(|function| Candidate { function, costs: Vec::new(), variances: Vec::new() })
            .collect();
        self.each_member(selection, |member| {
            for candidate in &mut candidates {
                candidate.costs.push(member.cost(candidate.function));
                candidate.variances.push(member.shares[candidate.function].sampling_variance);
            }
        })?;

        let mut worst: Vec<Option<Oddity>> = vec![None; labels.len()];
        // The whole is named only where no function is.
        let rank = |oddity: Option<Oddity>| oddity.map(|oddity| (oddity.function != WHOLE, oddity.size()));
        for candidate in &candidates {
            for (worst, oddity) in worst.iter_mut().zip(candidate.oddities(least)) {
                if rank(oddity) > rank(*worst) {
                    *worst = oddity;
                }
            }
        }
        let mut found: Vec<_> =
            labels.into_iter().zip(worst).filter_map(|(labels, oddity)| Some((labels, oddity?))).collect();
        found.sort_by(|(_, a), (_, b)| b.size().total_cmp(&a.size()));

        let oddities = || found.iter().map(|(_, oddity)| oddity);
        let mut rows = Rows::default()
            .with_numbers(
                "cost",
                self.cost_unit(),
                "The function's own cost in this trace.",
                oddities().map(|oddity| Some(oddity.cost)),
            )
            .with_numbers(
                "usual",
                self.cost_unit(),
                "Its median over the traces.",
                oddities().map(|oddity| Some(oddity.usual)),
            )
            .with(
                "name",
                "The function; ROOT is the whole.",
                oddities().map(|oddity| Some(self.function_name(oddity.function))),
            );
        for (label, name) in LABELS.into_iter().enumerate().rev() {
            let texts = found.iter().map(|(labels, _)| Some(self.trace.names.text(labels[label]?)));
            rows = rows.with(name, "The trace's name or label.", texts);
        }
        Ok(rows)
    }
}

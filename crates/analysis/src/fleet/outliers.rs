//! Traces in which one function costs far more or less than it usually does.

use tracewell_query::Rows;

use super::members::{LABELS, Measure, NEARLY_ALL, Share, WHOLE};
use crate::{Analysis, Result, Selection};

/// How many standard deviations from the median, and what share of the median trace, a cost must be off by.
const MIN_DEVIATIONS: f64 = 6.0;
const MIN_SHARE: f64 = 0.05;
/// The standard deviation of a normal distribution over its median absolute deviation.
const DEVIATIONS_PER_MAD: f64 = 1.4826;
/// What is off by this share of the most that anything is, tells of the same thing.
const MUCH_THE_SAME: f64 = 0.75;

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

#[derive(Clone, Copy)]
struct Oddity {
    function: usize,
    measure: Measure,
    cost: f64,
    usual: f64,
}

impl Oddity {
    fn size(&self) -> f64 {
        (self.cost - self.usual).abs()
    }
}

/// A cost that may be off in some trace, as it is in each.
struct Candidate {
    function: usize,
    measure: Measure,
    shares: Vec<Share>,
}

impl Candidate {
    /// For each trace, unless it is off by less than `least` or than the noise.
    fn oddities(&self, least: f64) -> impl Iterator<Item = Option<Oddity>> {
        let costs = || self.shares.iter().map(|share| share.cost);
        let usual = median(costs().collect());
        let spread = DEVIATIONS_PER_MAD * median(costs().map(|cost| (cost - usual).abs()).collect());
        self.shares.iter().map(move |&Share { cost, sampling_variance }| {
            let oddity = Oddity { function: self.function, measure: self.measure, cost, usual };
            (oddity.size() > least.max(MIN_DEVIATIONS * spread.max(sampling_variance.sqrt())))
                .then_some(oddity)
        })
    }
}

/// Callers, and a helper that they share, are off by as much as the culprit, which is the one that usually costs least.
/// The whole is named only where no function is.
fn most_telling(mut oddities: Vec<Oddity>, usual_whole: f64) -> Option<Oddity> {
    let whole = oddities.iter().copied().find(|oddity| oddity.function == WHOLE);
    oddities.retain(|oddity| {
        oddity.function != WHOLE
            && (oddity.measure == Measure::Exc || oddity.usual < NEARLY_ALL * usual_whole)
    });
    let most = oddities.iter().map(Oddity::size).fold(0.0, f64::max);
    // A function is numbered after its callers.
    let tie = |oddity: &Oddity| (oddity.measure == Measure::Inc, std::cmp::Reverse(oddity.function));
    let large = oddities.into_iter().filter(|oddity| oddity.size() >= MUCH_THE_SAME * most);
    large.min_by(|a, b| a.usual.total_cmp(&b.usual).then(tie(a).cmp(&tie(b)))).or(whole)
}

impl Analysis {
    /// The oddest first, each with the function that tells most. Medians keep outliers from hiding each other.
    pub fn outliers(&self, selection: &Selection) -> Result<Rows> {
        let mut labels = Vec::new();
        let mut totals = Vec::new();
        let mut largest = vec![[0f64; 2]; self.function_count()];
        self.each_member(selection, |member| {
            labels.push(member.labels);
            totals.push(member.whole());
            for &function in &member.functions {
                for (largest, measure) in largest[function].iter_mut().zip(Measure::BOTH) {
                    *largest = largest.max(member.share(function, measure).cost);
                }
            }
        })?;
        let usual_whole = median(totals);
        let least = MIN_SHARE * usual_whole;
        let costs = (0..largest.len()).flat_map(|function| Measure::BOTH.map(|measure| (function, measure)));
        let mut candidates: Vec<_> = costs
            .filter(|&(function, measure)| match function {
                WHOLE => measure == Measure::Inc,
                _ => largest[function][measure as usize] >= least,
            })
            .map(|(function, measure)| Candidate { function, measure, shares: Vec::new() })
            .collect();
        self.each_member(selection, |member| {
            for candidate in &mut candidates {
                candidate.shares.push(member.share(candidate.function, candidate.measure));
            }
        })?;

        let mut by_trace: Vec<Vec<Oddity>> = vec![Vec::new(); labels.len()];
        for candidate in &candidates {
            by_trace.iter_mut().zip(candidate.oddities(least)).for_each(|(all, oddity)| all.extend(oddity));
        }
        let worst = by_trace.into_iter().map(|oddities| most_telling(oddities, usual_whole));
        let mut found: Vec<_> =
            labels.into_iter().zip(worst).filter_map(|(labels, oddity)| Some((labels, oddity?))).collect();
        found.sort_by(|(_, a), (_, b)| b.size().total_cmp(&a.size()));

        let oddities = || found.iter().map(|(_, oddity)| oddity);
        let mut rows = Rows::default()
            .with_numbers(
                "cost",
                self.cost_unit(),
                "The function's cost in this trace.",
                oddities().map(|oddity| Some(oddity.cost)),
            )
            .with_numbers(
                "usual",
                self.cost_unit(),
                "Its median over the traces.",
                oddities().map(|oddity| Some(oddity.usual)),
            )
            .with("measure", Measure::DESCRIPTION, oddities().map(|oddity| Some(oddity.measure.word())))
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

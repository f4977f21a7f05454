//! Decides whether a test costs more than its base, for CI.
//!
//! A rise counts only if it is over the threshold and over the noise. The noise is the larger of what
//! sampling alone would give, taking sample counts as Poisson, and what the runs of each side show between
//! themselves, by Welch's test. Both are one-sided at 95%.

use super::view::find_name;
use super::{Arrangement, Run, StackView};
use crate::statistics::{Moments, Noise, Spread};
use crate::{Error, Result};

const CONFIDENCE: f64 = 0.95;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Passed,
    /// Over the threshold, and within the noise.
    Unclear,
    Regressed,
    /// Nothing was found, but this reason keeps it from being a pass.
    Untrustworthy(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub base: f64,
    pub test: f64,
    /// The rise that chance would explain.
    pub noise: f64,
}

/// The mean cost of some runs, and how much one of them varies.
struct Side {
    mean: f64,
    by_sampling: Spread,
    between_runs: Spread,
    /// A run of which the patterns left nothing.
    empty_run: Option<String>,
}

impl Side {
    fn new(runs: &[Run], arrangement: &Arrangement, focus: Option<&str>) -> Result<Self> {
        let mut costs = Moments::default();
        let mut sampling_variance = 0.0;
        let mut empty_run = None;
        for run in runs {
            let tree = StackView::new(&run.stacks.profile, run.stacks.unit, arrangement)?.tree;
            let cost = match focus.map(|focus| find_name(&tree, focus)) {
                None => Some(tree.total),
                Some(Ok(name)) => tree.by_name().iter().find(|row| row.name == name).map(|row| row.inc),
                Some(Err(Error::NoMatch(_))) => None,
                Some(Err(error)) => return Err(error),
            };
            match cost.filter(|cost| cost.metric != 0.0) {
                Some(cost) => {
                    sampling_variance += run.stacks.sampling_variance(&cost);
                    costs.add(cost.metric);
                }
                None => _ = empty_run.get_or_insert_with(|| run.name.clone()),
            }
        }
        let runs = runs.len() as f64;
        Ok(Self {
            mean: costs.mean(runs),
            by_sampling: Spread { variance: sampling_variance / runs, runs },
            between_runs: Spread { variance: costs.variance(runs).unwrap_or(0.0), runs },
            empty_run,
        })
    }
}

fn noise(base: &Side, test: &Side) -> f64 {
    let of_sampling = Noise::known([base.by_sampling, test.by_sampling]);
    let of_runs = Noise::estimated([base.between_runs, test.between_runs]);
    of_sampling.bound(CONFIDENCE).max(of_runs.bound(CONFIDENCE))
}

impl Judgement {
    /// Compares the whole cost, or with `focus` that name's inclusive cost.
    pub fn new(
        base: &[Run],
        test: &[Run],
        arrangement: &Arrangement,
        focus: Option<&str>,
        percent: f64,
    ) -> Result<Self> {
        let lossy = base.iter().chain(test).find_map(|run| Some((&run.name, run.stacks.loss.as_ref()?)));
        let mut endings = base.iter().chain(test).filter_map(|run| Some((&run.name, run.stacks.exit_code?)));
        let first_ending = endings.next();
        let other_ending =
            endings.find(|(_, code)| first_ending.is_some_and(|(_, first_code)| first_code != *code));
        let unlike_endings = first_ending.zip(other_ending);
        let arrangement = &arrangement.with_drills_unfolded();
        let base = Side::new(base, arrangement, focus)?;
        let test = Side::new(test, arrangement, focus)?;
        let rise = test.mean - base.mean;
        let noise = noise(&base, &test);
        let is_over = rise > base.mean.abs() * percent / 100.0;
        let verdict = if let Some(name) = base.empty_run.as_ref().or(test.empty_run.as_ref()) {
            Verdict::Untrustworthy(match focus {
                Some(focus) => format!("{name} has no cost in a function called `{focus}`"),
                None => format!("{name} has nothing to measure"),
            })
        } else if is_over && rise > noise {
            Verdict::Regressed
        } else if let Some((name, loss)) = lossy {
            Verdict::Untrustworthy(format!("{name} lost data ({loss})"))
        } else if let Some(((one, code), (other, other_code))) = unlike_endings {
            Verdict::Untrustworthy(format!(
                "the command exited with {code} in {one}, and with {other_code} in {other}"
            ))
        } else if is_over {
            Verdict::Unclear
        } else {
            Verdict::Passed
        };
        Ok(Self { verdict, base: base.mean, test: test.mean, noise })
    }
}

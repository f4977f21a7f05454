//! Decides whether a test costs more than its base, for CI.
//!
//! A rise counts only if it is over the threshold and over the noise. The noise is the larger of what
//! sampling alone would give, taking sample counts as Poisson, and what the runs of each side show between
//! themselves, by Welch's test. Both are one-sided at 95%.

use super::view::find_name;
use super::{Arrangement, Run, StackView};
use crate::{Error, Result};

const NORMAL_95: f64 = 1.645;
/// Student's t, one-sided at 95%, from one degree of freedom.
const STUDENT_95: [f64; 10] = [6.314, 2.920, 2.353, 2.132, 2.015, 1.943, 1.895, 1.860, 1.833, 1.812];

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

/// The mean cost of some runs, and two estimates of that mean's variance.
struct Side {
    mean: f64,
    sampling_variance: f64,
    run_variance: f64,
    runs: f64,
    /// A run of which the patterns left nothing.
    empty_run: Option<String>,
}

impl Side {
    fn new(runs: &[Run], arrangement: &Arrangement, focus: Option<&str>) -> Result<Self> {
        let (mut costs, mut sampling_variance, mut empty_run) = (Vec::new(), 0.0, None);
        for run in runs {
            let tree = StackView::new(&run.stacks.profile, run.stacks.unit, arrangement)?.tree;
            let cost = match focus.map(|focus| find_name(&tree, focus)) {
                None => Some(tree.total),
                Some(Ok(name)) => tree.by_name().iter().find(|row| row.name == name).map(|row| row.inc),
                Some(Err(Error::NoMatch(_))) => None,
                Some(Err(error)) => return Err(error),
            };
            let cost = cost.filter(|cost| cost.metric != 0.0);
            if cost.is_none() {
                empty_run.get_or_insert_with(|| run.name.clone());
            }
            sampling_variance += cost.map_or(0.0, |cost| run.stacks.sampling_variance(&cost));
            costs.push(cost.map_or(0.0, |cost| cost.metric));
        }
        let count = costs.len() as f64;
        let mean = costs.iter().sum::<f64>() / count;
        let spread = costs.iter().map(|cost| (cost - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
        Ok(Self {
            mean,
            sampling_variance: sampling_variance / count.powi(2),
            run_variance: spread / count,
            runs: count,
            empty_run,
        })
    }
}

fn noise(base: &Side, test: &Side) -> f64 {
    let of_sampling = NORMAL_95 * (base.sampling_variance + test.sampling_variance).sqrt();
    let variance = base.run_variance + test.run_variance;
    if variance == 0.0 {
        return of_sampling;
    }
    let weight = |side: &Side| side.run_variance.powi(2) / (side.runs - 1.0).max(1.0);
    let freedom = (variance.powi(2) / (weight(base) + weight(test))).max(1.0);
    let student = STUDENT_95.get(freedom as usize - 1).copied().unwrap_or(NORMAL_95 + 1.67 / freedom);
    of_sampling.max(student * variance.sqrt())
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
        let unlike_endings =
            endings.next().and_then(|first| Some((first, endings.find(|other| other.1 != first.1)?)));
        let (base, test) = (Side::new(base, arrangement, focus)?, Side::new(test, arrangement, focus)?);
        let (rise, noise) = (test.mean - base.mean, noise(&base, &test));
        let is_over = rise > base.mean.abs() * percent / 100.0;
        let verdict = if let Some(name) = base.empty_run.as_ref().or(test.empty_run.as_ref()) {
            Verdict::Untrustworthy(format!("{name} has nothing to measure"))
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

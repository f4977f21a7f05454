//! Whether a difference between two groups of runs is more than noise.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Of the values that were added. Any others are zeros, which need not be.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moments {
    sum: f64,
    squares: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        self.sum += value;
        self.squares += value * value;
    }

    pub fn mean(&self, count: f64) -> f64 {
        self.sum / count
    }

    /// Of one measurement; `None` for fewer than two.
    pub fn variance(&self, count: f64) -> Option<f64> {
        (count > 1.0).then(|| ((self.squares - self.sum * self.sum / count) / (count - 1.0)).max(0.0))
    }
}

/// One group of runs.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    /// Of one run.
    pub variance: f64,
    pub runs: f64,
}

/// How the difference between two means varies, by Welch's test.
pub(crate) struct Noise {
    pub standard_error: f64,
    /// `None` if the variances are known and not estimated, or are zero.
    student: Option<StudentsT>,
}

impl Noise {
    /// From variances that the runs themselves show.
    pub fn estimated(sides: [Spread; 2]) -> Self {
        let known = Self::known(sides);
        let weight = |side: &Spread| (side.variance / side.runs).powi(2) / (side.runs - 1.0).max(1.0);
        let freedom = known.standard_error.powi(4) / sides.iter().map(weight).sum::<f64>();
        Self { student: StudentsT::new(0.0, 1.0, freedom.max(1.0)).ok(), ..known }
    }

    /// From variances that follow from sampling.
    pub fn known(sides: [Spread; 2]) -> Self {
        let variance: f64 = sides.iter().map(|side| side.variance / side.runs).sum();
        Self { standard_error: variance.sqrt(), student: None }
    }

    /// The chance of so large a difference, in either direction.
    pub fn chance_of(&self, difference: f64) -> f64 {
        let deviate = (difference / self.standard_error).abs();
        if deviate.is_nan() {
            return 1.0;
        }
        2.0 * self.student.map_or_else(|| Normal::standard().sf(deviate), |student| student.sf(deviate))
    }

    /// The rise that noise stays under with this chance.
    pub fn bound(&self, confidence: f64) -> f64 {
        let normal = || Normal::standard().inverse_cdf(confidence);
        self.standard_error * self.student.map_or_else(normal, |student| student.inverse_cdf(confidence))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chances_and_bounds_agree_with_students_table() {
        // With six runs a side, ten degrees of freedom; and a variance that makes the difference t itself.
        let noise = Noise::estimated([Spread { variance: 3.0, runs: 6.0 }; 2]);
        for (t, tabled) in [(2.228, 0.05), (3.169, 0.01), (4.587, 0.001)] {
            assert!((noise.chance_of(t) / tabled - 1.0).abs() < 0.001, "{t}");
        }
        assert!((noise.bound(0.95) - 1.812).abs() < 0.001);
    }

    #[test]
    fn runs_that_agree_exactly_make_any_difference_certain() {
        let noise = Noise::estimated([Spread { variance: 0.0, runs: 3.0 }; 2]);
        assert_eq!([noise.chance_of(0.0), noise.chance_of(1.0), noise.bound(0.95)], [1.0, 0.0, 0.0]);
    }
}

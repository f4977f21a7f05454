//! The mean and the spread of some measurements.

/// Of the values that were added. Any others are zeros, which need not be.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    sum: f64,
    squares: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        (self.sum, self.squares) = (self.sum + value, self.squares + value * value);
    }

    pub fn mean(&self, count: f64) -> f64 {
        self.sum / count
    }

    /// Of one measurement; `None` for fewer than two.
    pub fn variance(&self, count: f64) -> Option<f64> {
        (count > 1.0).then(|| ((self.squares - self.sum * self.sum / count) / (count - 1.0)).max(0.0))
    }
}

/// The chance of so large a difference in either direction, by Welch's test. Each side is the variance of one
/// measurement, and how many there were.
pub(super) fn chance(difference: f64, sides: [(f64, f64); 2]) -> f64 {
    let variance: f64 = sides.iter().map(|(variance, count)| variance / count).sum();
    if variance == 0.0 {
        return if difference == 0.0 { 1.0 } else { 0.0 };
    }
    let freedom = variance.powi(2)
        / sides.iter().map(|(variance, count)| (variance / count).powi(2) / (count - 1.0)).sum::<f64>();
    // Wallace's transformation of Student's t to a normal deviate.
    let deviate = (8.0 * freedom + 1.0) / (8.0 * freedom + 3.0)
        * (freedom * (difference.powi(2) / variance / freedom).ln_1p()).sqrt();
    normal_chance(deviate)
}

/// The chance of being so many standard deviations out, in either direction.
pub(super) fn normal_chance(deviate: f64) -> f64 {
    libm::erfc(deviate.abs() / std::f64::consts::SQRT_2)
}

#[cfg(test)]
mod tests {
    #[test]
    fn chances_agree_with_students_table() {
        // With six runs a side, ten degrees of freedom; and a variance that makes the difference t itself.
        for (t, tabled) in [(2.228, 0.05), (3.169, 0.01), (4.587, 0.001)] {
            assert!((super::chance(t, [(3.0, 6.0); 2]) / tabled - 1.0).abs() < 0.03, "{t}");
        }
    }
}

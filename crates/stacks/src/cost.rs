/// The sum of some samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    pub metric: f64,
    pub count: f64,
    pub first_ns: i64,
    pub last_ns: i64,
}

impl Cost {
    pub const NONE: Self = Self { metric: 0.0, count: 0.0, first_ns: i64::MAX, last_ns: i64::MIN };

    /// Whether no sample was added. Samples that cancel, as in a diff, still count as added.
    pub fn is_none(&self) -> bool {
        self.first_ns > self.last_ns
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.metric += other.metric;
        self.count += other.count;
        self.first_ns = self.first_ns.min(other.first_ns);
        self.last_ns = self.last_ns.max(other.last_ns);
    }
}

impl std::ops::Mul<f64> for Cost {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { metric: self.metric * factor, count: self.count * factor, ..self }
    }
}

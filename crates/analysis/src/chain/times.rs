/// Stretches of time, in order and not overlapping. Each includes its start and not its end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Times {
    stretches: Vec<(i64, i64)>,
    total_ns: i64,
}

impl Times {
    pub fn of(from_ns: i64, to_ns: i64) -> Self {
        let mut times = Self::default();
        times.push(from_ns, to_ns);
        times
    }

    fn push(&mut self, from_ns: i64, to_ns: i64) {
        if from_ns < to_ns {
            self.stretches.push((from_ns, to_ns));
            self.total_ns = self.total_ns.saturating_add(to_ns.saturating_sub(from_ns));
        }
    }

    pub fn append(&mut self, later: Self) {
        later.stretches.into_iter().for_each(|(from_ns, to_ns)| self.push(from_ns, to_ns));
    }

    pub fn total_ns(&self) -> i64 {
        self.total_ns
    }

    pub fn within(&self, from_ns: i64, to_ns: i64) -> Self {
        let mut part = Self::default();
        let later = &self.stretches[self.stretches.partition_point(|stretch| stretch.1 <= from_ns)..];
        later
            .iter()
            .take_while(|stretch| stretch.0 < to_ns)
            .for_each(|stretch| part.push(stretch.0.max(from_ns), stretch.1.min(to_ns)));
        part
    }

    pub fn holds(&self, time_ns: i64) -> bool {
        self.within(time_ns, time_ns.saturating_add(1)).total_ns > 0
    }
}

//! The times that a profile covers, and the part of a sample that lies within them.

use crate::Cost;

/// How many steps the When column has.
pub const BUCKETS: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Buckets {
    from_ns: i64,
    per_ns: f64,
}

impl Buckets {
    /// How many buckets lie before a time, and the one that it counts in.
    #[inline]
    pub fn place(self, time_ns: i64) -> (f64, usize) {
        let place = time_ns.saturating_sub(self.from_ns) as f64 * self.per_ns;
        (place, (place as usize).min(BUCKETS - 1))
    }
}

/// The times that a profile covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeAxis {
    /// Samples outside this are left out.
    pub selected: (i64, i64),
    /// What the When column spans.
    pub shown: (i64, i64),
    /// Whether the metric is nanoseconds, so that a sample lasts as long as its metric and is clipped.
    pub metric_is_time: bool,
    /// If there are any, a sample's time is its scenario's place among them, and the When column is Which.
    pub scenarios: usize,
}

impl TimeAxis {
    /// For samples that have no times.
    pub const NONE: Self =
        Self { selected: (i64::MIN, i64::MAX), shown: (0, 0), metric_is_time: false, scenarios: 0 };
    /// Times that were copied with three decimals of a millisecond still select their samples.
    const SLACK_NS: i64 = 600;

    /// `selected` is what the user chose, and `whole` what the trace spans.
    pub fn new(selected: (i64, i64), whole: (i64, i64), metric_is_time: bool) -> Self {
        let selected = (selected.0.saturating_sub(Self::SLACK_NS), selected.1.saturating_add(Self::SLACK_NS));
        let shown = (
            if selected.0 == i64::MIN { whole.0 } else { selected.0 },
            if selected.1 == i64::MAX { whole.1 } else { selected.1 },
        );
        Self { selected, shown, metric_is_time, scenarios: 0 }
    }

    pub(crate) fn bucket_ns(&self) -> f64 {
        (self.shown.1 as f64 - self.shown.0 as f64).max(0.0) / BUCKETS as f64
    }

    /// `None` if nothing is shown over time.
    pub(crate) fn buckets(&self) -> Option<Buckets> {
        let per_ns = 1.0 / self.bucket_ns();
        per_ns.is_finite().then_some(Buckets { from_ns: self.shown.0, per_ns })
    }

    /// Whether samples that lie between these times may be added as one: all are selected, and in one bucket.
    pub fn takes_as_one(&self, from_ns: i64, to_ns: i64) -> bool {
        let is_selected = self.selected.0 <= from_ns && to_ns <= self.selected.1;
        is_selected && self.buckets().is_none_or(|buckets| buckets.place(from_ns).1 == buckets.place(to_ns).1)
    }

    /// The part of a sample that is selected.
    #[inline]
    pub fn clip(&self, time_ns: i64, metric: f64, count: f64) -> Option<Cost> {
        let end_ns = if self.metric_is_time { time_ns.saturating_add(metric.abs() as i64) } else { time_ns };
        let first_ns = time_ns.max(self.selected.0);
        let last_ns = end_ns.min(self.selected.1);
        let is_whole = (first_ns, last_ns) == (time_ns, end_ns);
        let metric = if is_whole { metric } else { (last_ns.abs_diff(first_ns) as f64).copysign(metric) };
        (is_whole || first_ns < last_ns).then_some(Cost { metric, count, first_ns, last_ns })
    }
}

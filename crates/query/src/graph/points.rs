//! What each series has in each step of time, where it has anything.

use std::ops::AddAssign;

/// The height of one series in one step. `carry` counts for this step and every later one, so that a long interval
/// costs no more than a short one.
#[derive(Clone, Copy, Default)]
pub(super) struct Height {
    pub own: f64,
    pub carry: f64,
}

impl AddAssign for Height {
    fn add_assign(&mut self, other: Self) {
        self.own += other.own;
        self.carry += other.carry;
    }
}

impl Height {
    /// A rise by `height`, at a place within `step`.
    #[inline]
    pub fn rise(step: usize, place: f64, height: f64) -> Self {
        Self { own: (step as f64 - place) * height, carry: height }
    }
}

/// Readings of one series, added in the order of their times.
#[derive(Clone, Copy)]
pub(super) struct Readings {
    pub count: u32,
    pub sum: f64,
    pub low: f64,
    pub high: f64,
    pub last: f64,
    /// Until when the last is known to hold.
    pub until_ns: i64,
}

impl Readings {
    pub fn one(value: f64, until_ns: i64) -> Self {
        Self { count: 1, sum: value, low: value, high: value, last: value, until_ns }
    }
}

impl AddAssign for Readings {
    fn add_assign(&mut self, later: Self) {
        *self = Self {
            count: self.count.saturating_add(later.count),
            sum: self.sum + later.sum,
            low: self.low.min(later.low),
            high: self.high.max(later.high),
            ..later
        };
    }
}

#[derive(Clone, Copy)]
pub(super) struct Point<T> {
    pub series: u32,
    pub step: u32,
    pub value: T,
}

/// One point for each series and step, by step.
pub(super) fn merged<T: AddAssign + Copy>(mut points: Vec<Point<T>>) -> Vec<Point<T>> {
    points.sort_by_key(|point| (point.step, point.series));
    points.dedup_by(|next, kept| {
        let is_same = next.series == kept.series && next.step == kept.step;
        if is_same {
            kept.value += next.value;
        }
        is_same
    });
    points
}

/// With each series' number replaced by the one at that place of `positions`.
pub(super) fn renumbered<T>(points: Vec<Point<T>>, positions: &[u32]) -> impl Iterator<Item = Point<T>> {
    points.into_iter().map(|point| Point { series: positions[point.series as usize], ..point })
}

/// Rows come in time order, and so mostly add to their series' newest point.
pub(super) struct Points<T> {
    pub all: Vec<Point<T>>,
    newest: Vec<usize>,
}

impl<T: AddAssign> Points<T> {
    pub fn new(series_count: usize) -> Self {
        Self { all: Vec::new(), newest: vec![usize::MAX; series_count] }
    }

    #[inline]
    pub fn add(&mut self, series: u32, step: usize, value: T) {
        let step = step as u32;
        match self.all.get_mut(self.newest[series as usize]).filter(|point| point.step == step) {
            Some(point) => point.value += value,
            None => {
                self.newest[series as usize] = self.all.len();
                self.all.push(Point { series, step, value });
            }
        }
    }
}

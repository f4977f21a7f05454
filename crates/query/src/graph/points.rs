//! What each series has in each step of time, where it has anything.

use std::ops::AddAssign;

const LONGEST_SEAM: usize = 1 << 16;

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

/// Leaves one point for each series and step, by step. Those of a step may be in any order.
fn merge<T: AddAssign + Copy>(points: &mut Vec<Point<T>>, from: usize, series_count: usize) {
    points[from..].sort_by_key(|point| point.step);
    let mut newest = vec![usize::MAX; series_count];
    let mut kept = from;
    for position in from..points.len() {
        let point = points[position];
        let newest = &mut newest[point.series as usize];
        match points.get_mut(*newest).filter(|known| known.step == point.step) {
            Some(known) => known.value += point.value,
            None => {
                (points[kept], *newest) = (point, kept);
                kept += 1;
            }
        }
    }
    points.truncate(kept);
}

pub(super) fn merged<T: AddAssign + Copy>(mut points: Vec<Point<T>>, series_count: usize) -> Vec<Point<T>> {
    merge(&mut points, 0, series_count);
    points
}

/// Joins the merged points of batches. Those mostly follow one another, so that only their seams need merging.
pub(super) struct Joined<T> {
    all: Vec<Point<T>>,
    is_merged: bool,
}

impl<T: AddAssign + Copy> Joined<T> {
    pub fn new() -> Self {
        Self { all: Vec::new(), is_merged: true }
    }

    /// `positions` has the number of each of the batch's series among all `series_count`.
    pub fn add(&mut self, batch: Vec<Point<T>>, positions: &[u32], series_count: usize) {
        let Some(first_step) = batch.first().map(|point| point.step) else { return };
        let last_step = self.all.last().map_or(0, |point| point.step);
        let seam_start = self.all.partition_point(|point| point.step < first_step);
        let (on_seam, after) = batch.split_at(batch.partition_point(|point| point.step <= last_step));
        let renumbered = |point: &Point<T>| Point { series: positions[point.series as usize], ..*point };
        // Or the work would grow with the square of the batches.
        self.is_merged &= self.all.len() - seam_start + series_count <= LONGEST_SEAM.max(batch.len());
        self.all.extend(on_seam.iter().map(renumbered));
        if self.is_merged {
            merge(&mut self.all, seam_start, series_count);
        }
        self.all.extend(after.iter().map(renumbered));
    }

    pub fn finish(self, series_count: usize) -> Vec<Point<T>> {
        if self.is_merged { self.all } else { merged(self.all, series_count) }
    }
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn batches_are_joined_in_whichever_order_they_come() {
        for first_steps in [[0, 50_000, 99_990], [60_000, 10, 0]] {
            let mut joined = Joined::new();
            let mut expected = BTreeMap::new();
            for first in first_steps {
                let steps = (first..first + 50_001).chain([first + 7]);
                let batch: Vec<_> = steps.map(|step| Point { series: step % 2, step, value: 1 }).collect();
                batch
                    .iter()
                    .for_each(|point| *expected.entry((point.step, 1 - point.series)).or_insert(0) += 1);
                joined.add(merged(batch, 2), &[1, 0], 2);
            }
            let found = joined.finish(2).into_iter().map(|point| ((point.step, point.series), point.value));
            assert!(found.eq(expected));
        }
    }
}

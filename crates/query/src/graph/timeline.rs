//! Area and line charts.

use serde::Serialize;
use tracewell_model::TimeRange;
use ts_rs::TS;

use super::points::{Height, Readings};
use super::steps::{MAX_STEPS, Steps, name_of};
use super::summary::GraphSummary;
use crate::{Condition, Unit};

/// What ended before the range leaves rounding errors, which are smaller than this.
const NOTHING: f64 = 1e-9;
/// A rise and its fall leave less than this share of their size.
const ROUNDING_SHARE: f64 = 1e-12;
/// Heights keep this many decimals, and small ones this many digits, which keeps the answer short.
const DIGITS: i32 = 4;

#[derive(Debug, Serialize, TS)]
pub struct Timeline {
    pub from_ns: i64,
    pub to_ns: i64,
    /// What the values are, such as "CPUs busy".
    pub label: String,
    pub unit: Unit,
    pub series: Vec<Series>,
    /// For an area whose steps are so long that their means could hide something.
    pub peaks: Option<Peaks>,
}

impl Timeline {
    /// A series that is not split is called by the label.
    pub fn relabel(&mut self, label: String) {
        for whole in
            self.series.iter_mut().filter(|series| series.condition.is_none() && series.name == self.label)
        {
            whole.name.clone_from(&label);
        }
        self.label = label;
    }
}

/// In each step, the greatest mean of all series together over a part of it.
#[derive(Debug, Serialize, TS)]
pub struct Peaks {
    /// The length of those parts.
    pub over_ns: f64,
    pub values: Vec<f64>,
}

#[derive(Debug, Default, Serialize, TS)]
pub struct Series {
    pub name: String,
    /// For filtering to its rows; none for the rest together.
    pub condition: Option<String>,
    /// The mean in each step. A line has none where no reading was taken and none is known to hold.
    pub values: Vec<Option<f64>>,
    /// For a line, in each step that has readings: how many, the lowest and the highest.
    pub readings: Vec<Option<(u32, f64, f64)>>,
}

fn levels(heights: Vec<Height>) -> impl Iterator<Item = f64> {
    let largest = heights.iter().map(|height| height.own.abs().max(height.carry.abs())).fold(0.0, f64::max);
    let mut carried = 0.0;
    heights.into_iter().map(move |height| {
        carried += height.carry;
        Some(height.own + carried).filter(|level| level.abs() > largest * ROUNDING_SHARE).unwrap_or(0.0)
    })
}

fn rounded(height: f64) -> f64 {
    if height.abs() < NOTHING {
        return 0.0;
    }
    let precision = 10_f64.powi(DIGITS + (-height.abs().log10()).max(0.0) as i32);
    (height * precision).round() / precision
}

fn line(steps: &Steps, by_step: Vec<Option<Readings>>) -> Series {
    let mut latest: Option<Readings> = None;
    let value = |(step, own): (usize, &Option<Readings>)| {
        let held = latest.filter(|latest| latest.until_ns > steps.time_ns(step)).map(|latest| latest.last);
        latest = own.or(latest);
        own.map(|own| own.sum / f64::from(own.count)).or(held)
    };
    Series {
        values: by_step.iter().enumerate().map(value).collect(),
        readings: by_step.iter().map(|own| own.map(|own| (own.count, own.low, own.high))).collect(),
        ..Series::default()
    }
}

impl GraphSummary {
    /// The series that show in `steps`, the largest first.
    fn largest_series(&self, steps: &Steps) -> Vec<usize> {
        let mut sizes: Vec<Option<f64>> = vec![None; self.series_count];
        self.resample(steps, |series, step, height| {
            *sizes[series].get_or_insert(0.0) += height.own + height.carry * (steps.count - step) as f64;
        });
        self.resample_readings(steps, |series, _, readings| {
            *sizes[series].get_or_insert(0.0) += readings.sum
        });
        let sized = sizes.into_iter().enumerate().filter_map(|(series, size)| Some((series, size?.abs())));
        let mut shown: Vec<(usize, f64)> =
            sized.filter(|&(_, size)| self.chart.is_line() || size > NOTHING).collect();
        shown.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        shown.into_iter().map(|(series, _)| series).collect()
    }

    fn areas(&self, steps: &Steps, rank_of: &[usize], count: usize) -> Vec<Series> {
        let mut all = vec![vec![Height::default(); steps.count]; count];
        self.resample(steps, |series, step, height| {
            if let Some(heights) = all.get_mut(rank_of[series]) {
                heights[step] += height;
            }
        });
        let area = |heights| Series {
            values: levels(heights).map(rounded).map(Some).collect(),
            ..Series::default()
        };
        all.into_iter().map(area).collect()
    }

    fn lines(&self, steps: &Steps, rank_of: &[usize], count: usize) -> Vec<Series> {
        let mut all: Vec<Vec<Option<Readings>>> = vec![vec![None; steps.count]; count];
        self.resample_readings(steps, |series, step, readings| {
            match all.get_mut(rank_of[series]).map(|by_step| &mut by_step[step]) {
                Some(Some(earlier)) => *earlier += readings,
                Some(empty) => *empty = Some(readings),
                None => {}
            }
        });
        all.into_iter().map(|by_step| line(steps, by_step)).collect()
    }

    fn peaks(&self, steps: &Steps) -> Option<Peaks> {
        let own_steps_in_one = (steps.step_ns / self.steps.step_ns + NOTHING) as usize;
        let parts = Some(self.chart.parts_of_step(steps).min(own_steps_in_one)).filter(|&parts| parts > 1)?;
        let fine = Steps::new(steps.range, steps.count * parts);
        let mut heights = vec![Height::default(); fine.count];
        self.resample(&fine, |_, step, height| heights[step] += height);
        let levels: Vec<f64> = levels(heights).collect();
        let highest = |levels: &[f64]| rounded(levels.iter().copied().fold(f64::MIN, f64::max));
        Some(Peaks { over_ns: fine.step_ns, values: levels.chunks(parts).map(highest).collect() })
    }

    /// The `top` largest series over `range`, which it covers, then the rest as one.
    pub fn timeline(&self, range: TimeRange, step_count: usize, top: usize) -> Timeline {
        let steps = Steps::new(range, step_count.min(MAX_STEPS));
        let order = self.largest_series(&steps);
        let mut rank_of = vec![usize::MAX; self.series_count];
        for (rank, &series) in order.iter().enumerate() {
            rank_of[series] = rank.min(top);
        }
        // Readings of different counters do not add up to anything.
        let drawn = match self.chart.is_line() {
            true => self.lines(&steps, &rank_of, order.len().min(top)),
            false => self.areas(&steps, &rank_of, order.len().min(top.saturating_add(1))),
        };

        let label = self.chart.label();
        let series =
            drawn.into_iter().zip(order).enumerate().map(|(rank, (drawn, series))| match &self.split {
                _ if rank == top => Series { name: "other".into(), ..drawn },
                None => Series { name: label.clone(), ..drawn },
                Some((field, column)) => {
                    let value = field.value(column, series);
                    Series {
                        name: name_of(&value),
                        condition: Some(Condition::equal_to(&field.name, &value)),
                        ..drawn
                    }
                }
            });
        Timeline {
            from_ns: range.from_ns,
            to_ns: range.to_ns,
            series: series.collect(),
            label,
            unit: self.unit,
            peaks: self.peaks(&steps),
        }
    }
}

//! Area and line charts.

use serde::Serialize;
use tracewell_model::TimeRange;
use ts_rs::TS;

use super::steps::{MAX_STEPS, Steps, name_of};
use super::summary::{GraphSummary, Height};
use crate::{Condition, Unit};

/// What ended before the range leaves rounding errors, which are smaller than this.
const NOTHING: f64 = 1e-9;
/// Heights are rounded to one part in this many, which keeps the answer short.
const PRECISION: f64 = 1e4;

#[derive(Debug, Serialize, TS)]
pub struct Timeline {
    pub from_ns: i64,
    pub to_ns: i64,
    /// What the values are, such as "CPUs busy".
    pub label: String,
    pub unit: Unit,
    pub series: Vec<Series>,
}

#[derive(Debug, Serialize, TS)]
pub struct Series {
    pub name: String,
    /// For filtering to its rows; none for the rest together.
    pub condition: Option<String>,
    /// A line has none where there is no reading.
    pub values: Vec<Option<f64>>,
}

impl GraphSummary {
    /// The series that show in `steps`, the largest first.
    fn largest_series(&self, steps: &Steps) -> Vec<usize> {
        let is_line = self.chart.is_line();
        let mut sizes: Vec<Option<f64>> = vec![None; self.series_count];
        self.resample(steps, |series, step, height| {
            let later_steps = if is_line { 0 } else { steps.count - step };
            *sizes[series].get_or_insert(0.0) += height.own + height.carry * later_steps as f64;
        });
        let sized = sizes.into_iter().enumerate().filter_map(|(series, size)| Some((series, size?.abs())));
        let mut shown: Vec<(usize, f64)> = sized.filter(|&(_, size)| is_line || size > NOTHING).collect();
        shown.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        shown.into_iter().map(|(series, _)| series).collect()
    }

    fn values(&self, heights: Vec<Height>) -> Vec<Option<f64>> {
        if self.chart.is_line() {
            let mean = |Height { own, carry }| (carry > 0.0).then(|| own / carry);
            return heights.into_iter().map(mean).collect();
        }
        let mut carried = 0.0;
        let level = |height: Height| {
            carried += height.carry;
            // Adding zero takes the sign off a zero.
            Some(((height.own + carried) * PRECISION).round() / PRECISION + 0.0)
        };
        heights.into_iter().map(level).collect()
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
        let has_rest = !self.chart.is_line();
        let shown = order.len().min(top.saturating_add(usize::from(has_rest)));
        let mut heights = vec![vec![Height::default(); steps.count]; shown];
        self.resample(&steps, |series, step, height| {
            if let Some(heights) = heights.get_mut(rank_of[series]) {
                heights[step] += height;
            }
        });

        let label = self.chart.label();
        let series = heights.into_iter().zip(order).enumerate().map(|(rank, (heights, series))| {
            let values = self.values(heights);
            match &self.split {
                _ if rank == top => Series { name: "other".into(), condition: None, values },
                None => Series { name: label.clone(), condition: None, values },
                Some((field, column)) => {
                    let value = field.value(column, series);
                    Series {
                        name: name_of(&value),
                        condition: Some(Condition::equal_to(&field.name, &value)),
                        values,
                    }
                }
            }
        });
        Timeline {
            from_ns: range.from_ns,
            to_ns: range.to_ns,
            series: series.collect(),
            label,
            unit: self.unit,
        }
    }
}

//! Area and line charts.

use serde::Serialize;
use tracewell_model::TimeRange;

use super::summary::{Cell, Shape, Summary};
use super::{MAX_STEPS, Steps};
use crate::relation::Condition;
use crate::{Analysis, Unit, Value};

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub from_ns: i64,
    pub to_ns: i64,
    /// What the values are.
    pub label: String,
    pub unit: Unit,
    pub series: Vec<Series>,
}

#[derive(Debug, Serialize)]
pub struct Series {
    pub name: String,
    /// For filtering to its rows; none for the rest together.
    pub condition: Option<String>,
    pub values: Vec<Option<f64>>,
}

impl Analysis {
    /// The `top` largest series of a summary that covers `range`, then the rest as one.
    pub fn timeline(&self, summary: &Summary, range: TimeRange, step_count: usize, top: usize) -> Timeline {
        let (steps, shape) = (Steps::new(self, range, step_count.min(MAX_STEPS)), summary.shape);
        let mut sizes: Vec<Option<f64>> = vec![None; summary.series_count];
        summary.resample(&steps, |series, step, cell| {
            let later_steps = if shape == Shape::Line { 0 } else { steps.count - step };
            *sizes[series].get_or_insert(0.0) += cell.own + cell.carry * later_steps as f64;
        });
        // What ended before the range leaves only rounding errors.
        let sizes = sizes.into_iter().enumerate().filter_map(|(series, size)| Some((series, size?.abs())));
        let mut order: Vec<(usize, f64)> =
            sizes.filter(|&(_, size)| shape == Shape::Line || size > 1e-9).collect();
        order.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut rank_of = vec![usize::MAX; summary.series_count];
        order.iter().enumerate().for_each(|(rank, &(series, _))| rank_of[series] = rank.min(top));
        // Readings of different counters do not add up to anything.
        let shown = order.len().min(top.saturating_add(usize::from(shape != Shape::Line)));
        let mut dense = vec![vec![Cell::default(); steps.count]; shown];
        summary.resample(&steps, |series, step, part| {
            dense.get_mut(rank_of[series]).into_iter().for_each(|cells| cells[step] += part);
        });

        let series = dense.into_iter().zip(order).enumerate().map(|(rank, (cells, (series, _)))| {
            let (name, condition) = match &summary.split {
                _ if rank == top => ("other".into(), None),
                None => (summary.label.clone(), None),
                Some((field, column)) => {
                    let value = field.value(self, column, series);
                    (
                        if value == Value::Null { "unknown".into() } else { value.to_string() },
                        Some(Condition::equal_to(&field.name, &value)),
                    )
                }
            };
            let mut carried = 0.0;
            let values = cells.into_iter().map(|cell| {
                carried += cell.carry;
                if shape == Shape::Line {
                    (cell.carry > 0.0).then(|| cell.own / cell.carry)
                } else {
                    Some(((cell.own + carried) * 1e4).round() / 1e4 + 0.0)
                }
            });
            Series { name, condition, values: values.collect() }
        });
        let series: Vec<Series> = series.collect();
        let is_memory = shape == Shape::Line && series.iter().all(|series| series.name.ends_with("bytes"));
        let (unit, label) = (if is_memory { Unit::Bytes } else { summary.unit }, summary.label.clone());
        Timeline { from_ns: steps.range.from_ns, to_ns: steps.range.to_ns, label, unit, series }
    }
}

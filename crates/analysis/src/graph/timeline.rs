//! Area and line charts.

use serde::Serialize;
use tracewell_model::{Batch, FastMap};

use super::{Extent, Graph, Steps};
use crate::pivot::{Groups, Key, split};
use crate::relation::{Condition, Scan};
use crate::{Analysis, Result, Unit, Value};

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

/// One step of one series. `carry` counts for this step and every later one, so that a long interval costs no
/// more than a short one. For a line it counts the readings instead.
#[derive(Clone, Copy, Default)]
struct Cell {
    own: f64,
    carry: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Busy,
    Rate,
    Line,
}

/// The cells of one batch, whose rows are in time order and so mostly add to each series' newest cell.
struct Cells {
    cells: Vec<(u32, u32, Cell)>,
    newest: Vec<usize>,
}

impl Cells {
    #[inline]
    fn add(&mut self, series: u32, step: usize, own: f64, carry: f64) {
        match self.cells.get_mut(self.newest[series as usize]).filter(|cell| cell.1 == step as u32) {
            Some((.., cell)) => *cell = Cell { own: cell.own + own, carry: cell.carry + carry },
            None => {
                self.newest[series as usize] = self.cells.len();
                self.cells.push((series, step as u32, Cell { own, carry }));
            }
        }
    }
}

impl Analysis {
    /// The `top` largest series by the column `by`, then the rest as one.
    pub fn timeline(
        &self,
        scan: &Scan<'_>,
        graph: Graph,
        by: Option<&str>,
        step_count: usize,
        top: usize,
    ) -> Result<Timeline> {
        let (steps, extent) = (Steps::new(self, scan, step_count), Extent::of(scan)?);
        let (shape, column, label) = match graph {
            Graph::Busy { label, .. } if extent.has_length => (Shape::Busy, None, label.to_owned()),
            Graph::Lanes { .. } if extent.has_length => (Shape::Busy, None, "at once".into()),
            Graph::Line { .. } => (Shape::Line, Some("value"), "value".into()),
            Graph::Rate { column: Some(column), .. } => {
                (Shape::Rate, Some(column), format!("{column} per second"))
            }
            _ => (Shape::Rate, None, "per second".into()),
        };
        let value = column.map(|name| scan.relation.find(name)).transpose()?;
        let key = by.map(|name| Key::new(self, scan, name, 1)).transpose()?;
        let fields: Vec<usize> =
            extent.fields.into_iter().chain(value).chain(key.as_ref().map(|key| key.field)).collect();

        let sum_up = |mut batch: Batch| {
            let keys = &mut batch.columns[fields.len() - key.iter().len()..];
            key.iter().zip(&mut *keys).for_each(|(key, column)| key.apply(column));
            let (names, series_of_row) = split(keys, batch.rows);
            let mut cells = Cells { cells: Vec::new(), newest: vec![usize::MAX; names.len()] };
            for (row, series) in series_of_row.into_iter().enumerate() {
                let (start_ns, end_ns) = extent.get(&batch, row);
                let (start, end) = (steps.place(start_ns), steps.place(end_ns));
                let (first, last) = (steps.index(start), steps.index(end));
                match (shape, value.map_or(Some(1.0), |_| batch.columns[2].number(row))) {
                    (Shape::Busy, _) if first == last => cells.add(series, first, end - start, 0.0),
                    (Shape::Busy, _) => {
                        cells.add(series, first, first as f64 - start, 1.0);
                        cells.add(series, last, end - last as f64, -1.0);
                    }
                    (Shape::Rate, Some(value)) => cells.add(series, first, value * 1e9 / steps.step_ns, 0.0),
                    (Shape::Line, Some(value)) => cells.add(series, first, value, 1.0),
                    (_, None) => {}
                }
            }
            (names, cells.cells)
        };
        let (mut groups, mut all) = (Groups::default(), FastMap::<(usize, u32), Cell>::default());
        scan.map_each(&fields, sum_up, |(names, cells)| {
            let positions: Vec<usize> = names.into_iter().map(|name| groups.position(name)).collect();
            for (series, step, part) in cells {
                let cell = all.entry((positions[series as usize], step)).or_default();
                *cell = Cell { own: cell.own + part.own, carry: cell.carry + part.carry };
            }
        })?;

        let mut sizes = vec![0.0; groups.len()];
        for (&(series, step), cell) in &all {
            sizes[series] += cell.own
                + if shape == Shape::Busy { cell.carry * (steps.count - step as usize) as f64 } else { 0.0 };
        }
        let mut order: Vec<usize> = (0..groups.len()).collect();
        order.sort_by(|&a, &b| sizes[b].abs().total_cmp(&sizes[a].abs()));
        let mut rank_of = vec![top; groups.len()];
        order.iter().take(top).enumerate().for_each(|(rank, &series)| rank_of[series] = rank);
        // Readings of different counters do not add up to anything.
        let shown = groups.len().min(top.saturating_add(usize::from(shape != Shape::Line)));
        let mut dense = vec![vec![Cell::default(); steps.count]; shown];
        for ((series, step), part) in all {
            if let Some(cell) = dense.get_mut(rank_of[series]).map(|cells| &mut cells[step as usize]) {
                *cell = Cell { own: cell.own + part.own, carry: cell.carry + part.carry };
            }
        }

        let named =
            key.as_ref().map(|key| key.describe(scan)).map(|field| (groups.column(0, &field.kind), field));
        let series = dense.into_iter().zip(order).enumerate().map(|(rank, (cells, series))| {
            let (name, condition) = match &named {
                _ if rank == top => ("other".into(), None),
                None => (label.clone(), None),
                Some((column, field)) => {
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
                    Some(((cell.own + carried) * 1e4).round() / 1e4)
                }
            });
            Series { name, condition, values: values.collect() }
        });
        let series: Vec<Series> = series.collect();
        let unit = match shape {
            Shape::Line if series.iter().all(|series| series.name.ends_with("bytes")) => Unit::Bytes,
            _ => value.and_then(|field| scan.relation.fields()[field].unit()).unwrap_or(Unit::Count),
        };
        Ok(Timeline { from_ns: steps.range.from_ns, to_ns: steps.range.to_ns, label, unit, series })
    }
}

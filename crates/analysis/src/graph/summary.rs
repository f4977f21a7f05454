//! A graph's rows summed by series and step of time.
//!
//! A summary with many more steps than a screen can stand in for the rows at every zoom within it. So time is cut
//! into tiles, at resolutions that are sixteen times apart, and a front end keeps the summaries of those that it draws.

use tracewell_model::{Batch, Column, TimeRange};

use super::{Extent, Graph, Steps, drawn};
use crate::pivot::{Groups, Key, split};
use crate::relation::Scan;
use crate::{Analysis, Field, Result, Unit, spread};

pub const TILE_STEPS: usize = 1 << 15;
const TILE_SCALE: i64 = 16;
/// A drawing covers at least a thirty-second of its tile, and takes at least two of its steps for each of its own.
const MAX_STEPS_FROM_A_TILE: usize = TILE_STEPS / (4 * TILE_SCALE as usize);
/// Fewer row groups than this are read as quickly as a summary is.
const MIN_GROUPS_FOR_A_TILE: usize = 16;

/// One step of one series. `carry` counts for this step and every later one, so that a long interval costs no
/// more than a short one. For a line it counts the readings instead.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub own: f64,
    pub carry: f64,
}

impl std::ops::AddAssign for Cell {
    fn add_assign(&mut self, other: Self) {
        (self.own, self.carry) = (self.own + other.own, self.carry + other.carry);
    }
}

impl Cell {
    /// A rise by `height`, at a place within `step`.
    #[inline]
    fn rise(step: usize, place: f64, height: f64) -> Self {
        Self { own: (step as f64 - place) * height, carry: height }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Busy,
    Rate,
    Level,
    Line,
}

/// Each with its series and its step. Rows come in time order, and so mostly add to their series' newest cell.
#[derive(Default)]
struct Cells {
    cells: Vec<(u32, u32, Cell)>,
    newest: Vec<usize>,
}

impl Cells {
    #[inline]
    fn add(&mut self, series: u32, step: usize, part: Cell) {
        match self.cells.get_mut(self.newest[series as usize]).filter(|cell| cell.1 == step as u32) {
            Some((.., cell)) => *cell += part,
            None => {
                self.newest[series as usize] = self.cells.len();
                self.cells.push((series, step as u32, part));
            }
        }
    }

    /// One cell for each series and step, by step.
    fn merged(mut self) -> Vec<(u32, u32, Cell)> {
        self.cells.sort_by_key(|&(series, step, _)| (step, series));
        self.cells.dedup_by(|next, kept| {
            let is_same = (next.0, next.1) == (kept.0, kept.1);
            kept.2 += if is_same { next.2 } else { Cell::default() };
            is_same
        });
        self.cells
    }
}

pub struct Summary {
    steps: Steps,
    cells: Vec<(u32, u32, Cell)>,
    pub(super) shape: Shape,
    pub(super) label: String,
    pub(super) unit: Unit,
    pub(super) series_count: usize,
    /// The column that splits it, with each series' value.
    pub(super) split: Option<(Field, Column)>,
}

impl Summary {
    /// Calls `visit` with the parts of each series' cells for `steps`, which lie within its own and are no finer.
    pub(super) fn resample(&self, steps: &Steps, mut visit: impl FnMut(usize, usize, Cell)) {
        let scale = self.steps.step_ns / steps.step_ns;
        let shift = (self.steps.range.from_ns as f64 - steps.range.from_ns as f64) / steps.step_ns;
        for &(series, step, cell) in &self.cells {
            let start = f64::from(step) * scale + shift;
            if start >= steps.count as f64 {
                break;
            } else if self.shape == Shape::Line {
                let middle = start + scale / 2.0;
                (0.0..steps.count as f64)
                    .contains(&middle)
                    .then(|| visit(series as usize, middle as usize, cell));
            } else if start + scale > 0.0 || cell.carry != 0.0 {
                for (place, height) in [(start, cell.own + cell.carry), (start + scale, -cell.own)] {
                    let place = place.clamp(0.0, steps.count as f64);
                    visit(series as usize, steps.index(place), Cell::rise(steps.index(place), place, height));
                }
            }
        }
    }
}

impl Analysis {
    /// The tile whose summary can stand in for the rows of `scan`, if they are many.
    pub fn tile_for(&self, scan: &Scan<'_>, graph: Graph, step_count: usize) -> Option<TimeRange> {
        let (range, mut width_ns) = (drawn(&self.trace, scan.range), self.trace.manifest.duration_ns);
        let whole = TimeRange { from_ns: 0, to_ns: width_ns };
        if let Graph::Level { .. } = graph {
            // A level follows from every earlier row.
            return Some(whole);
        }
        let is_worth_it =
            step_count <= MAX_STEPS_FROM_A_TILE && scan.relation.groups(range).len() >= MIN_GROUPS_FOR_A_TILE;
        if !is_worth_it || range.from_ns < 0 || range.to_ns > width_ns {
            return None;
        }

        // Tiles overlap by half, so any range up to half their width lies within one.
        while width_ns / TILE_SCALE / 2 >= range.to_ns - range.from_ns {
            width_ns /= TILE_SCALE;
        }
        let from_ns = range.from_ns - range.from_ns % (width_ns / 2).max(1);
        Some(if width_ns == whole.to_ns {
            whole
        } else {
            TimeRange { from_ns, to_ns: from_ns.saturating_add(width_ns) }
        })
    }

    /// Splits the rows into series by the column `by`.
    pub fn summarize(
        &self,
        scan: &Scan<'_>,
        graph: Graph,
        by: Option<&str>,
        step_count: usize,
    ) -> Result<Summary> {
        let (steps, extent) = (Steps::new(self, scan.range, step_count), Extent::of(scan)?);
        let (shape, column, label) = match graph {
            Graph::Busy { label, .. } if extent.has_length => (Shape::Busy, None, label.to_owned()),
            Graph::Lanes { .. } if extent.has_length => (Shape::Busy, None, "at once".into()),
            Graph::Level { column, .. } => (Shape::Level, Some(column), "outstanding".into()),
            Graph::Line { .. } => (Shape::Line, Some("value"), "value".into()),
            Graph::Rate { column: Some(column), .. } => {
                (Shape::Rate, Some(column), format!("{column} per second"))
            }
            _ => (Shape::Rate, None, "per second".into()),
        };
        let value = column.map(|name| scan.relation.find(name)).transpose()?;
        let spread = spread::field(scan.relation).filter(|_| shape == Shape::Busy);
        let key = by.map(|name| Key::new(self, scan, name, 1)).transpose()?;
        let fields: Vec<usize> = extent
            .fields
            .into_iter()
            .chain(value.or(spread))
            .chain(key.as_ref().map(|key| key.field))
            .collect();

        let sum_up = |mut batch: Batch| {
            let keys = &mut batch.columns[fields.len() - key.iter().len()..];
            key.iter().zip(&mut *keys).for_each(|(key, column)| key.apply(column));
            let (names, series_of_row) = split(keys, batch.rows);
            // Starts and ends each keep to their own order.
            let [mut starts, mut ends] =
                [(); 2].map(|()| Cells { cells: Vec::new(), newest: vec![usize::MAX; names.len()] });
            for (row, series) in series_of_row.into_iter().enumerate() {
                let ((start_ns, mut end_ns), mut height) = (extent.get(&batch, row), 1.0);
                if spread.is_some() {
                    let length_ns;
                    (length_ns, height) = spread::length_and_height(
                        end_ns.abs_diff(start_ns) as f64,
                        batch.columns[2].number(row),
                    );
                    end_ns = start_ns.saturating_add(length_ns as i64);
                }
                let (start, end) = (steps.place(start_ns), steps.place(end_ns));
                let (first, last) = (steps.index(start), steps.index(end));
                match (shape, value.map_or(Some(1.0), |_| batch.columns[2].number(row))) {
                    (Shape::Busy, _) if first == last => {
                        starts.add(series, first, Cell { own: (end - start) * height, carry: 0.0 })
                    }
                    (Shape::Busy, _) => {
                        starts.add(series, first, Cell::rise(first, start, height));
                        ends.add(series, last, Cell::rise(last, end, -height));
                    }
                    (Shape::Rate, Some(value)) => {
                        starts.add(series, first, Cell { own: value * 1e9 / steps.step_ns, carry: 0.0 })
                    }
                    (Shape::Level, Some(value)) => starts.add(series, first, Cell::rise(first, start, value)),
                    (Shape::Line, Some(value)) => starts.add(series, first, Cell { own: value, carry: 1.0 }),
                    (_, None) => {}
                }
            }
            starts.cells.append(&mut ends.cells);
            (names, starts.merged())
        };
        let (mut groups, mut all) = (Groups::default(), Cells::default());
        scan.map_each(&fields, sum_up, |(names, cells)| {
            let positions: Vec<u32> = names.into_iter().map(|name| groups.position(&name) as u32).collect();
            all.cells.extend(
                cells.into_iter().map(|(series, step, cell)| (positions[series as usize], step, cell)),
            );
        })?;

        let split = key.map(|key| key.describe(scan)).map(|field| {
            let values = groups.column(0, &field.kind);
            (field, values)
        });
        let unit = value.and_then(|field| scan.relation.fields()[field].unit()).unwrap_or(Unit::Count);
        Ok(Summary { steps, cells: all.merged(), shape, label, unit, series_count: groups.len(), split })
    }
}

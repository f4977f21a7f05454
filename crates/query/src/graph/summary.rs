//! A chart's rows summed by series and step of time.
//!
//! A summary with many more steps than a screen can stand in for the rows at every zoom within it. So time is cut
//! into tiles, at resolutions that are sixteen times apart, and the summaries of those that are drawn can be kept.

use tracewell_model::{Column, TimeRange};

use super::points::{Height, Joined, Point, Points, Readings, merged};
use super::steps::{Extent, MAX_STEPS, Steps, Stretch, TILE_STEPS};
use crate::pivot::groups::{Groups, Split};
use crate::pivot::key::Key;
use crate::{Field, Number, Picks, Result, Scan, Summed, Unit, all_in_order};

const TILE_SCALE: i64 = 16;
/// A drawing covers at least a thirty-second of its tile, and takes at least two of its steps for each of its own.
const MAX_STEPS_FROM_A_TILE: usize = TILE_STEPS / (4 * TILE_SCALE as usize);
/// Fewer row groups than this are read as quickly as a summary is.
const MIN_GROUPS_FOR_A_TILE: usize = 16;
/// Over less time than this, any one row is a peak.
const SHORTEST_PEAK_NS: f64 = 100e6;

/// What the height of a series is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chart {
    /// How many rows are in progress, and what they are called in that state.
    Busy { label: &'static str },
    /// The sum of a column for each second, or with none the rows.
    Rate { column: Option<&'static str> },
    /// The sum of a column so far.
    Level { column: &'static str },
    /// Readings, which do not add up.
    Line { column: &'static str },
}

impl Chart {
    pub(super) fn column(self) -> Option<&'static str> {
        match self {
            Self::Busy { .. } => None,
            Self::Rate { column } => column,
            Self::Level { column } | Self::Line { column } => Some(column),
        }
    }

    pub(super) fn is_line(self) -> bool {
        matches!(self, Self::Line { .. })
    }

    pub(super) fn label(self) -> String {
        match self {
            Self::Busy { label } => label.into(),
            Self::Rate { column: Some(column) } => format!("{column} per second"),
            Self::Rate { column: None } => "per second".into(),
            Self::Level { .. } => "outstanding".into(),
            Self::Line { column } => column.into(),
        }
    }

    /// Into how many parts each of `steps` is cut, so as to find its peak.
    pub(super) fn parts_of_step(self, steps: &Steps) -> usize {
        let most = TILE_STEPS / steps.count;
        match self {
            Self::Line { .. } => 1,
            Self::Level { .. } => most,
            Self::Busy { .. } | Self::Rate { .. } => {
                ((steps.step_ns / SHORTEST_PEAK_NS) as usize).clamp(1, most)
            }
        }
    }

    /// How many steps a summary needs for a drawing of `step_count`, with its peaks.
    pub fn steps_for(self, range: TimeRange, step_count: usize) -> usize {
        let steps = Steps::new(range, step_count.min(MAX_STEPS));
        steps.count * self.parts_of_step(&steps)
    }

    /// The tile whose summary can stand in for the rows of `scan` in `range`, if they are many.
    pub fn tile_for(
        self,
        scan: &Scan,
        range: TimeRange,
        duration_ns: i64,
        step_count: usize,
    ) -> Option<TimeRange> {
        let whole = TimeRange { from_ns: 0, to_ns: duration_ns };
        if let Self::Level { .. } = self {
            // A level follows from every earlier row.
            return Some(whole);
        }
        let is_worth_it =
            step_count <= MAX_STEPS_FROM_A_TILE && scan.relation.groups(range).len() >= MIN_GROUPS_FOR_A_TILE;
        if !is_worth_it || range.from_ns < 0 || range.to_ns > duration_ns {
            return None;
        }

        // Tiles overlap by half, so any range up to half their width lies within one.
        let mut width_ns = duration_ns;
        while width_ns / TILE_SCALE / 2 >= (range.to_ns - range.from_ns).max(1) {
            width_ns /= TILE_SCALE;
        }
        if width_ns == duration_ns {
            return Some(whole);
        }
        let from_ns = range.from_ns - range.from_ns % (width_ns / 2).max(1);
        Some(TimeRange { from_ns, to_ns: from_ns.saturating_add(width_ns) })
    }
}

/// The points of one batch. Starts and ends each keep to their own order.
struct Plot {
    chart: Chart,
    steps: Steps,
    series_count: usize,
    /// The step of the latest row, and times that surely lie in it.
    latest: (usize, TimeRange),
    starts: Points<Height>,
    ends: Points<Height>,
    readings: Points<Readings>,
}

impl Plot {
    fn new(chart: Chart, steps: Steps, series_count: usize) -> Self {
        let [starts, ends] = [series_count; 2].map(Points::new);
        let latest = (0, steps.within(0));
        Self { chart, steps, series_count, latest, starts, ends, readings: Points::new(series_count) }
    }

    /// Most rows of a large table lie in the same step as the one before, which spares finding their places.
    #[inline(always)]
    fn add(&mut self, series: u32, stretch: &Stretch, value: f64) {
        let (step, within) = self.latest;
        let Stretch { start_ns, end_ns, height } = *stretch;
        let is_within = within.from_ns <= start_ns && start_ns <= end_ns && end_ns <= within.to_ns;
        let amount = match self.chart {
            Chart::Busy { .. } if is_within => (end_ns - start_ns) as f64 * height,
            Chart::Rate { .. } if is_within => value * 1e9,
            _ => return self.add_anywhere(series, stretch, value),
        };
        self.starts.add(series, step, Height { own: amount / self.steps.step_ns, carry: 0.0 });
    }

    fn add_anywhere(&mut self, series: u32, stretch: &Stretch, value: f64) {
        let start = self.steps.place(stretch.start_ns);
        let first = self.steps.index(start);
        if first != self.latest.0 {
            self.latest = (first, self.steps.within(first));
        }
        let height = match self.chart {
            Chart::Busy { .. } => {
                let end = self.steps.place(stretch.end_ns);
                let last = self.steps.index(end);
                if first == last {
                    Height { own: (end - start) * stretch.height, carry: 0.0 }
                } else {
                    self.ends.add(series, last, Height::rise(last, end, -stretch.height));
                    Height::rise(first, start, stretch.height)
                }
            }
            Chart::Rate { .. } => Height { own: value * 1e9 / self.steps.step_ns, carry: 0.0 },
            Chart::Level { .. } => Height::rise(first, start, value),
            Chart::Line { .. } => {
                return self.readings.add(series, first, Readings::one(value, stretch.end_ns));
            }
        };
        self.starts.add(series, first, height);
    }

    fn finish(mut self) -> (Vec<Point<Height>>, Vec<Point<Readings>>) {
        self.starts.all.append(&mut self.ends.all);
        (merged(self.starts.all, self.series_count), merged(self.readings.all, self.series_count))
    }
}

pub struct GraphSummary {
    pub(super) steps: Steps,
    heights: Vec<Point<Height>>,
    /// A line has these instead.
    readings: Vec<Point<Readings>>,
    pub(super) chart: Chart,
    pub(super) unit: Unit,
    pub(super) series_count: usize,
    /// The column that splits it, with each series' value.
    pub(super) split: Option<(Field, Column)>,
}

impl GraphSummary {
    /// Sums the rows over `range`, in a series for each value of the column `by`.
    pub fn new(
        scan: &Scan,
        chart: Chart,
        by: Option<&str>,
        range: TimeRange,
        step_count: usize,
    ) -> Result<Self> {
        let steps = Steps::new(range, step_count);
        let mut picks = Picks::default();
        let extent = Extent::pick(scan, &mut picks)?;
        let chart = match chart {
            Chart::Busy { .. } if !extent.has_length() => Chart::Rate { column: None },
            other => other,
        };
        let measured = chart.column().map(|name| scan.relation.find(name)).transpose()?;
        let values = measured.map(|field| (scan.field(field), picks.add(field)));
        let key = by.map(|name| Key::new(scan, name, 1)).transpose()?;
        let keys = key.as_ref().map(|key| (key, picks.add(key.position)));

        let is_tile = step_count == TILE_STEPS;
        let portions = if is_tile && matches!(chart, Chart::Busy { .. } | Chart::Rate { column: None }) {
            // A tile's width is rounded to whole nanoseconds, and so are the steps of totals.
            let longest_ns = steps.step_ns as i64 + 2;
            scan.portions(key.as_ref().map(|key| key.position).as_slice(), |run| run.step_ns <= longest_ns)
        } else {
            scan.plain_portions()
        };

        let plot_portion = |portion| {
            let mut picks = picks.clone();
            let summed = Summed::pick(&*scan.relation, portion, &mut picks);
            let batch = scan.read_portion(portion, picks.fields())?;
            let key_values = keys.map(|(key, pick)| key.values(&batch[pick]));
            let split = Split::new(key_values.as_slice(), batch.rows);
            let mut plot = Plot::new(chart, steps, split.keys.len());
            for (row, &series) in split.group_of_row.iter().enumerate() {
                let value = match values {
                    Some((field, pick)) => field.number(&batch[pick], row).map(Number::as_f64),
                    None => Some(1.0),
                };
                let stretch = extent.of_row(&batch, row);
                if let Some(several) = summed.and_then(|summed| summed.several(&batch, row)) {
                    plot.add(series, &stretch.spread_over(several.length_ns), several.rows as f64);
                } else if let Some(value) = value {
                    plot.add(series, &stretch, value);
                }
            }
            Ok((split.keys, plot.finish()))
        };
        let mut groups = Groups::default();
        let (mut heights, mut readings) = (Joined::new(), Joined::new());
        all_in_order(&portions, plot_portion, |(names, (its_heights, its_readings))| {
            let positions: Vec<u32> = names.iter().map(|name| groups.position(name) as u32).collect();
            heights.add(its_heights, &positions, groups.len());
            readings.add(its_readings, &positions, groups.len());
        })?;

        let split = key.map(|Key { field, .. }| {
            let values = groups.column(0, &field.kind);
            (field, values)
        });
        let unit = values.and_then(|(field, _)| field.unit()).unwrap_or(Unit::Count);
        let (heights, readings) = (heights.finish(groups.len()), readings.finish(groups.len()));
        Ok(Self { steps, heights, readings, chart, unit, series_count: groups.len(), split })
    }

    /// The width of one of its own steps in `steps`, and the points before their end, each with its start in them.
    fn placed<'a, T>(
        &self,
        points: &'a [Point<T>],
        steps: &Steps,
    ) -> (f64, impl Iterator<Item = (f64, &'a Point<T>)> + use<'a, T>) {
        let scale = self.steps.step_ns / steps.step_ns;
        let shift = (self.steps.range.from_ns as f64 - steps.range.from_ns as f64) / steps.step_ns;
        let end = steps.count as f64;
        let placed = points.iter().map(move |point| (f64::from(point.step) * scale + shift, point));
        (scale, placed.take_while(move |&(start, _)| start < end))
    }

    /// Calls `visit` with a series, a step and a part of its height, for `steps` that lie within its own and are no finer.
    pub(super) fn resample(&self, steps: &Steps, mut visit: impl FnMut(usize, usize, Height)) {
        let (scale, points) = self.placed(&self.heights, steps);
        for (start, &Point { series, value: height, .. }) in points {
            if start + scale > 0.0 || height.carry != 0.0 {
                for (place, rise) in [(start, height.own + height.carry), (start + scale, -height.own)] {
                    let place = place.clamp(0.0, steps.count as f64);
                    visit(series as usize, steps.index(place), Height::rise(steps.index(place), place, rise));
                }
            }
        }
    }

    /// The same for a line. A reading from before `steps` that still holds is in the first of them.
    pub(super) fn resample_readings(&self, steps: &Steps, mut visit: impl FnMut(usize, usize, Readings)) {
        let (scale, points) = self.placed(&self.readings, steps);
        for (start, &Point { series, value, .. }) in points {
            if start + scale > 0.0 {
                visit(series as usize, steps.index(start + scale / 2.0), value);
            } else if value.until_ns >= steps.range.from_ns {
                visit(series as usize, 0, Readings::one(value.last, value.until_ns));
            }
        }
    }
}

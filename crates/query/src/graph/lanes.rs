//! Lanes of intervals: who had each CPU, what state each thread was in, when each process lived.

use serde::Serialize;
use tracewell_base::FastMap;
use tracewell_model::{Batch, TimeRange};
use ts_rs::TS;

use super::steps::{Extent, MAX_STEPS, Steps, Stretch, name_of};
use crate::pivot::Measure;
use crate::pivot::aggregate::{Question, aggregate};
use crate::pivot::groups::{Groups, KeyCell, Split};
use crate::pivot::key::Key;
use crate::{Condition, Number, Page, Pick, Picks, Result, Role, Rows, Scan, Value};

const MAX_LANES: usize = 512;
/// The label of the end of an interval, where that is drawn apart.
const TAIL: u32 = u32::MAX - 1;
const EMPTY: u32 = u32::MAX;
/// An interval of this many pixels can be drawn apart from the one before it.
const NARROWEST_APART: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneTitle {
    Value,
    /// A word, then the value.
    After(&'static str),
    /// Another column, then the value in brackets.
    With(&'static str),
    /// A column, a word and the value, and then in quotes a second column if that says more than the first.
    Between {
        first: &'static str,
        word: &'static str,
        second: &'static str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneStyle {
    /// There is a lane for each value of this column.
    pub by: &'static str,
    pub title: LaneTitle,
    /// The column that labels an interval.
    pub label: &'static str,
    /// The measure by which the largest lane comes first. With none, lanes are in the order of their values.
    pub largest_by: Option<&'static str>,
    /// Draws the [`Role::EndOfInterval`] part of each row apart, with this label.
    pub tail: Option<&'static str>,
    /// Whether intervals of one label that follow one another with no gap stay apart.
    pub keeps_apart: bool,
}

impl LaneStyle {
    pub const fn by(column: &'static str) -> Self {
        Self {
            by: column,
            title: LaneTitle::Value,
            label: column,
            largest_by: None,
            tail: None,
            keeps_apart: false,
        }
    }
}

#[derive(Debug, Serialize, TS)]
pub struct Lanes {
    /// The column whose values the lanes stand for.
    pub by: String,
    pub total: usize,
    pub labels: Vec<String>,
    pub lanes: Vec<Lane>,
}

#[derive(Debug, Serialize, TS)]
pub struct Lane {
    pub name: String,
    /// Its value, if that is a number.
    pub id: Option<u32>,
    pub condition: String,
    /// Each with its start, its end and its position in `labels`.
    pub segments: Vec<(i64, i64, usize)>,
}

/// What the rows say of a part of a lane. They count whole, also where they reach beyond it.
#[derive(Debug, Default, Serialize, TS)]
pub struct LaneRows {
    pub count: usize,
    pub total_ns: i64,
    /// The start and the end of the longest.
    pub longest: Option<(i64, i64)>,
}

impl LaneRows {
    fn add(&mut self, other: Self) {
        let length = |row: Option<(i64, i64)>| row.map(|(start_ns, end_ns)| end_ns - start_ns);
        self.count += other.count;
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        if length(other.longest) > length(self.longest) {
            self.longest = other.longest;
        }
    }
}

/// Where the part of a row begins that is drawn apart.
#[inline]
fn tail_start_ns(batch: &Batch, row: usize, tail: Option<Pick>, stretch: &Stretch) -> i64 {
    stretch.end_ns.saturating_sub(tail.and_then(|tail| batch[tail].int(row)).unwrap_or(0).max(0))
}

/// The label that covers most of a pixel, if any has a majority: Boyer and Moore's vote, with weights.
#[derive(Clone, Copy)]
struct Pixel {
    label: u32,
    lead: f32,
    begins_interval: bool,
}

#[derive(Clone)]
struct Canvas {
    steps: Steps,
    pixels: Vec<Pixel>,
}

impl Canvas {
    fn new(steps: Steps) -> Self {
        Self { steps, pixels: vec![Pixel { label: EMPTY, lead: 0.0, begins_interval: false }; steps.count] }
    }

    #[inline]
    fn paint(&mut self, start_ns: i64, end_ns: i64, label: u32) {
        if !self.steps.range.overlaps(start_ns, end_ns) {
            return;
        }
        let start = self.steps.place(start_ns);
        let end = self.steps.place(end_ns);
        let first = self.steps.index(start);
        for (place, pixel) in (first..).zip(&mut self.pixels[first..=self.steps.index(end).max(first)]) {
            let weight = (end.min(place as f64 + 1.0) - start.max(place as f64)) as f32;
            pixel.lead += if pixel.label == label { weight } else { -weight };
            if pixel.lead < 0.0 || (pixel.label == EMPTY && place == first) {
                pixel.label = label;
                pixel.lead = pixel.lead.abs();
            }
        }
    }

    fn keep_apart(&mut self, stretch: &Stretch) {
        let start = self.steps.place(stretch.start_ns);
        if self.steps.place(stretch.end_ns) - start >= NARROWEST_APART {
            self.pixels[self.steps.index(start)].begins_interval = true;
        }
    }

    fn segments(&self, tail_label: usize) -> Vec<(i64, i64, usize)> {
        let mut segments = Vec::new();
        let mut first = 0;
        for run in self.pixels.chunk_by(|pixel, next| next.label == pixel.label && !next.begins_interval) {
            let end = first + run.len();
            let label = match run[0].label {
                EMPTY => None,
                TAIL => Some(tail_label),
                label => Some(label as usize),
            };
            if let Some(label) = label {
                segments.push((self.steps.time_ns(first), self.steps.time_ns(end), label));
            }
            first = end;
        }
        segments
    }
}

/// The lanes of one page.
struct Shown {
    keys: Vec<Key>,
    rows: Rows,
    total: usize,
}

impl Shown {
    fn choose(scan: &Scan, style: &LaneStyle, page: &Page) -> Result<Self> {
        let mut keys = vec![Key::new(scan, style.by, 1)?];
        match style.title {
            LaneTitle::With(column) => keys.push(Key::new(scan, column, 1)?),
            LaneTitle::Between { first, second, .. } => {
                keys.extend([Key::new(scan, first, 1)?, Key::new(scan, second, 1)?])
            }
            LaneTitle::Value | LaneTitle::After(_) => {}
        }
        let all =
            aggregate(scan, &Question::new(&keys, &Measure::parse_all(style.largest_by.as_slice())?), None)?
                .rows;
        let end = page.offset.saturating_add(page.limit.min(MAX_LANES));
        let order = match style.largest_by {
            Some(_) => all.order_by(keys.len(), true, end),
            None => all.order_by(0, false, end),
        };
        Ok(Self { keys, rows: all.take(order.get(page.offset..).unwrap_or_default()), total: all.len() })
    }

    fn lane_of_key(&self) -> FastMap<Vec<KeyCell>, usize> {
        let columns = &self.rows.batch.columns[..self.keys.len()];
        let key_of = |lane| columns.iter().map(|column| KeyCell::of(column, lane)).collect();
        (0..self.rows.len()).map(|lane| (key_of(lane), lane)).collect()
    }
}

impl Scan {
    /// Of the intervals that are drawn with `label`. One with no start or end is cut to `whole`.
    pub fn lane_rows(&self, style: &LaneStyle, label: &str, whole: TimeRange) -> Result<LaneRows> {
        let mut picks = Picks::default();
        let extent = Extent::pick(self, &mut picks)?;
        let label_key = Key::new(self, style.label, 1)?;
        let label_pick = picks.add(label_key.position);
        let tail = picks.add_optional(style.tail.and(self.relation.role(Role::EndOfInterval)));
        let is_tail = style.tail == Some(label);
        let sum_up = |batch: Batch| {
            let labels = label_key.values(&batch[label_pick]);
            let by_label = Split::new(std::slice::from_ref(&labels), batch.rows);
            let mut is_wanted = vec![None; by_label.keys.len()];
            let mut sums = LaneRows::default();
            for (row, &group) in by_label.group_of_row.iter().enumerate() {
                let stretch = extent.of_row(&batch, row);
                let tail_start_ns = tail_start_ns(&batch, row, tail, &stretch);
                let has_label = || name_of(&label_key.field.value(&labels, row)) == label;
                let part = match is_tail {
                    true if tail_start_ns < stretch.end_ns => [tail_start_ns, stretch.end_ns],
                    false if *is_wanted[group as usize].get_or_insert_with(has_label) => {
                        [stretch.start_ns, tail_start_ns]
                    }
                    _ => continue,
                };
                let [start_ns, end_ns] = part.map(|time_ns| time_ns.clamp(whole.from_ns, whole.to_ns));
                if self.range.overlaps(start_ns, end_ns) {
                    sums.add(LaneRows {
                        count: 1,
                        total_ns: end_ns - start_ns,
                        longest: Some((start_ns, end_ns)),
                    });
                }
            }
            sums
        };
        let mut all = LaneRows::default();
        self.map_each(picks.fields(), sum_up, |some| all.add(some))?;
        Ok(all)
    }

    pub fn lanes(&self, style: &LaneStyle, range: TimeRange, width: usize, page: &Page) -> Result<Lanes> {
        let mut picks = Picks::default();
        let extent = Extent::pick(self, &mut picks)?;
        let shown = Shown::choose(self, style, page)?;
        let key_picks: Vec<Pick> = shown.keys.iter().map(|key| picks.add(key.position)).collect();
        let label_key = Key::new(self, style.label, 1)?;
        let label_pick = picks.add(label_key.position);
        let tail = picks.add_optional(style.tail.and(self.relation.role(Role::EndOfInterval)));

        let sort_out = |batch: Batch| {
            let keys: Vec<_> =
                shown.keys.iter().zip(&key_picks).map(|(key, &pick)| key.values(&batch[pick])).collect();
            let by_lane = Split::new(&keys, batch.rows);
            let by_label = Split::new(&[label_key.values(&batch[label_pick])], batch.rows);
            (by_lane, by_label, batch)
        };
        let lane_of_key = shown.lane_of_key();
        let mut canvases = vec![Canvas::new(Steps::new(range, width.min(MAX_STEPS))); shown.rows.len()];
        let mut labels = Groups::default();
        self.map_each(picks.fields(), sort_out, |(by_lane, by_label, batch)| {
            let lanes: Vec<Option<usize>> =
                by_lane.keys.iter().map(|key| lane_of_key.get(key).copied()).collect();
            let positions: Vec<u32> = by_label.keys.iter().map(|key| labels.position(key) as u32).collect();
            for row in 0..batch.rows {
                let Some(lane) = lanes[by_lane.group_of_row[row] as usize] else { continue };
                let canvas = &mut canvases[lane];
                let stretch = extent.of_row(&batch, row);
                if style.keeps_apart {
                    canvas.keep_apart(&stretch);
                }
                let tail_start_ns = tail_start_ns(&batch, row, tail, &stretch);
                if tail_start_ns < stretch.end_ns {
                    canvas.paint(tail_start_ns, stretch.end_ns, TAIL);
                }
                canvas.paint(stretch.start_ns, tail_start_ns, positions[by_label.group_of_row[row] as usize]);
            }
        })?;

        let label_values = labels.column(0, &label_key.field.kind);
        let mut labels: Vec<String> =
            (0..labels.len()).map(|row| name_of(&label_key.field.value(&label_values, row))).collect();
        let tail_label = labels.len();
        labels.extend(style.tail.map(String::from));
        let by = &self.field(self.relation.find(style.by)?).name;
        let lanes = shown.rows.iter().zip(canvases).map(|(row, canvas)| {
            let value = row.value(by);
            let name = match style.title {
                LaneTitle::Value => name_of(&value),
                LaneTitle::After(word) => format!("{word} {}", name_of(&value)),
                LaneTitle::With(column) => format!("{} ({})", name_of(&row.value(column)), name_of(&value)),
                LaneTitle::Between { first, word, second } => {
                    let first = name_of(&row.value(first));
                    let second = row.text(second).filter(|second| !first.starts_with(second));
                    let second = second.map_or(String::new(), |second| format!(" \"{second}\""));
                    format!("{first} {word} {}{second}", name_of(&value))
                }
            };
            let id = match value {
                Value::Number(Number::Whole(id)) => id.try_into().ok(),
                _ => None,
            };
            Lane {
                name,
                id,
                condition: Condition::equal_to(by, &value),
                segments: canvas.segments(tail_label),
            }
        });
        Ok(Lanes { by: by.to_string(), total: shown.total, labels, lanes: lanes.collect() })
    }
}

//! Lanes of intervals: who had each CPU, what state each thread was in, when each process lived.

use serde::Serialize;
use tracewell_base::{FastMap, FastSet};
use tracewell_model::Batch;

use super::{Extent, MAX_STEPS, Steps};
use crate::pivot::{Groups, Key, KeyCell, Measure, aggregate, split};
use crate::relation::{Condition, Page, Scan, first_rows};
use crate::{Analysis, Result, Value};

const MAX_LANES: usize = 512;
/// Stands for the end of a wait, in which its thread was ready.
const READY: u32 = u32::MAX - 1;
const EMPTY: u32 = u32::MAX;
/// A span of this many pixels is drawn apart from the one before it.
const NARROWEST_APART: f64 = 4.0;

#[derive(Debug, Serialize)]
pub struct Lanes {
    pub total: usize,
    pub labels: Vec<String>,
    pub lanes: Vec<Lane>,
}

#[derive(Debug, Serialize)]
pub struct Lane {
    pub name: String,
    pub condition: String,
    /// Each with its start, its end and its position in `labels`.
    pub segments: Vec<(i64, i64, usize)>,
}

/// The label that covers most of a pixel, if any has a majority: Boyer and Moore's vote, with weights.
#[derive(Clone, Copy)]
struct Vote {
    label: u32,
    lead: f32,
}

#[inline]
fn paint(pixels: &mut [Vote], steps: &Steps, (start_ns, end_ns): (i64, i64), label: u32) {
    if !steps.range.overlaps(start_ns, end_ns) {
        return;
    }
    let (start, end) = (steps.place(start_ns), steps.place(end_ns));
    let first = steps.index(start);
    for (pixel, vote) in (first..).zip(&mut pixels[first..=steps.index(end).max(first)]) {
        let weight = (end.min(pixel as f64 + 1.0) - start.max(pixel as f64)) as f32;
        vote.lead += if vote.label == label { weight } else { -weight };
        if vote.lead < 0.0 || (vote.label == EMPTY && pixel == first) {
            *vote = Vote { label, lead: vote.lead.abs() };
        }
    }
}

impl Analysis {
    /// A lane for each value of the column `by`: CPUs in order, anything else the busiest first.
    pub fn lanes(&self, scan: &Scan<'_>, by: &str, width: usize, page: &Page) -> Result<Lanes> {
        let (relation, steps, extent) =
            (scan.relation, Steps::new(self, scan.range, width.min(MAX_STEPS)), Extent::of(scan)?);
        let first_of =
            |names: &[&'static str]| names.iter().copied().find(|name| relation.position(name).is_some());
        let measure = Measure::parse(first_of(&["running_ns", "duration_ns", "cpu_ns"]).unwrap_or("count"))?;
        // A thread's or a process's lane is called after the process too.
        let owner = first_of(&["process", "name"]).filter(|_| matches!(by, "tid" | "pid"));
        let keys = || {
            [by].into_iter()
                .chain(owner)
                .map(|name| Key::new(self, scan, name, 1))
                .collect::<Result<Vec<_>>>()
        };
        let keys = keys()?;
        let all = aggregate(scan, &keys, &[measure])?;
        let sorted_by = if by == "cpu" { 0 } else { keys.len() };
        let end = page.offset.saturating_add(page.limit.min(MAX_LANES));
        let order =
            first_rows(self, &all.fields[sorted_by], &all.batch.columns[sorted_by], sorted_by > 0, end);
        let shown = order.get(page.offset..).unwrap_or_default();
        let cells_of = |row| {
            all.batch.columns[..keys.len()].iter().map(|column| KeyCell::of(column, row)).collect::<Vec<_>>()
        };
        let lane_of: FastMap<Vec<KeyCell>, usize> = shown.iter().map(|&row| cells_of(row)).zip(0..).collect();

        let label = relation.find(first_of(&["state", "name", "process"]).unwrap_or(by))?;
        let ready = relation.position("state").and(relation.position("ready_ns"));
        let fields: Vec<usize> = extent
            .fields
            .into_iter()
            .chain([label])
            .chain(keys.iter().map(|key| key.field))
            .chain(ready)
            .collect();
        let (mut pixels, mut labels) =
            (vec![vec![Vote { label: EMPTY, lead: 0.0 }; steps.count]; shown.len()], Groups::default());
        // Spans of one name often follow one another with no gap.
        let (is_of_spans, mut span_starts) = (by == "name", FastSet::<(usize, usize)>::default());
        let sort_out = |mut batch: Batch| {
            keys.iter().zip(&mut batch.columns[3..]).for_each(|(key, column)| key.apply(column));
            (
                split(&batch.columns[3..][..keys.len()], batch.rows),
                split(&batch.columns[2..3], batch.rows),
                batch,
            )
        };
        scan.map_each(&fields, sort_out, |((lane_keys, lane_of_row), (label_keys, label_of_row), batch)| {
            let lanes: Vec<Option<usize>> =
                lane_keys.iter().map(|cells| lane_of.get(cells).copied()).collect();
            let positions: Vec<u32> =
                label_keys.into_iter().map(|cells| labels.position(&cells) as u32).collect();
            for row in 0..batch.rows {
                let Some(lane) = lanes[lane_of_row[row] as usize] else { continue };
                let (start_ns, end_ns) = extent.get(&batch, row);
                if is_of_spans && steps.place(end_ns) - steps.place(start_ns) >= NARROWEST_APART {
                    span_starts.insert((lane, steps.index(steps.place(start_ns))));
                }
                let ready_ns = ready
                    .and_then(|_| batch.columns[fields.len() - 1].int(row))
                    .filter(|&ready_ns| ready_ns > 0);
                let ready_from_ns = end_ns.saturating_sub(ready_ns.unwrap_or(0));
                if ready_ns.is_some() {
                    paint(&mut pixels[lane], &steps, (ready_from_ns, end_ns), READY);
                }
                paint(
                    &mut pixels[lane],
                    &steps,
                    (start_ns, ready_from_ns),
                    positions[label_of_row[row] as usize],
                );
            }
        })?;

        let text = |value: Value<'_>| if value == Value::Null { "unknown".into() } else { value.to_string() };
        let (label, label_column) =
            (&relation.fields()[label], labels.column(0, &relation.fields()[label].kind));
        let mut labels: Vec<String> =
            (0..labels.len()).map(|row| text(label.value(self, &label_column, row))).collect();
        let ready_position = labels.len();
        labels.extend(ready.map(|_| "ready".into()));
        let lanes = shown.iter().zip(pixels).enumerate().map(|(lane, (&row, pixels))| {
            let value = |key: usize| all.fields[key].value(self, &all.batch.columns[key], row);
            let name = match owner {
                Some(_) => format!("{} ({})", text(value(1)), text(value(0))),
                None if by == "cpu" => format!("CPU {}", text(value(0))),
                None => text(value(0)),
            };
            let (mut segments, mut first) = (Vec::new(), 0);
            for end in 1..=pixels.len() {
                let label = pixels[first].label;
                if pixels.get(end).is_some_and(|next| next.label == label)
                    && !span_starts.contains(&(lane, end))
                {
                    continue;
                }
                let position = if label == READY { ready_position } else { label as usize };
                segments
                    .extend((label != EMPTY).then(|| (steps.time_ns(first), steps.time_ns(end), position)));
                first = end;
            }
            Lane { name, condition: Condition::equal_to(by, &value(0)), segments }
        });
        Ok(Lanes { total: all.batch.rows, labels, lanes: lanes.collect() })
    }
}

//! The process tree as a timeline: each process is a bar, with its descendants packed into the rows below it.

use serde::Serialize;
use tracewell_model::TimeRange;
use tracewell_query::Page;
use tracewell_query::graph::MAX_STEPS;
use ts_rs::TS;

use super::steps::{Build, Layout, length_ns};
use crate::sums::drawn;

/// Shorter bars are merged into one of about this width.
const MIN_BAR_PIXELS: f64 = 3.0;
/// A bar that is wider has room for its arguments.
const DETAILED_BAR_PIXELS: f64 = 40.0;
const DETAIL_CHARS: usize = 160;
/// Past this many rows under one parent, a child gets new rows and no search for free ones.
const MAX_ROWS_SEARCHED: usize = 4096;
const MAX_ROWS_ASKED: usize = 256;

#[derive(Debug, Serialize, TS)]
pub struct Bars {
    pub total_rows: usize,
    pub rows: Vec<Vec<Bar>>,
}

/// A process, or the longest of several that are too short to draw apart.
#[derive(Debug, Serialize, TS)]
pub struct Bar {
    pub from_ns: i64,
    pub to_ns: i64,
    pub name: String,
    pub pid: Option<u32>,
    pub count: usize,
    pub on_chain: bool,
    /// The end of its arguments, which is where compilers have their files.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub detail: Option<String>,
}

impl Layout {
    fn new(build: &Build) -> Self {
        let steps = &build.steps;
        // A step's block holds it and its descendants, which may outlive it.
        let mut extent: Vec<TimeRange> = steps.iter().map(|step| step.life).collect();
        let mut height = vec![1; steps.len()];
        let mut row = vec![0; steps.len()];
        let mut busy_until: Vec<i64> = Vec::new();
        for parent in (0..steps.len()).rev() {
            busy_until.clear();
            for &child in &steps[parent].children {
                let mut first = if busy_until.len() > MAX_ROWS_SEARCHED { busy_until.len() } else { 0 };
                for (place, &until_ns) in busy_until.iter().enumerate().skip(first) {
                    if place >= first + height[child] {
                        break;
                    }
                    first = if until_ns > extent[child].from_ns { place + 1 } else { first };
                }
                busy_until.resize(busy_until.len().max(first + height[child]), i64::MIN);
                busy_until[first..][..height[child]].fill(extent[child].to_ns);
                row[child] = first;
                extent[parent].from_ns = extent[parent].from_ns.min(extent[child].from_ns);
                extent[parent].to_ns = extent[parent].to_ns.max(extent[child].to_ns);
            }
            height[parent] += busy_until.len();
        }

        let mut rows = vec![Vec::new(); height[0] - 1];
        for (position, step) in steps.iter().enumerate().skip(1) {
            row[position] += if step.parent == 0 { 0 } else { row[step.parent] + 1 };
            rows[row[position]].push(position);
        }
        rows.iter_mut()
            .for_each(|row| row.sort_by_key(|&step| (steps[step].life.from_ns, steps[step].life.to_ns)));
        let mut is_on_chain = vec![false; steps.len()];
        build.chain.iter().for_each(|link| is_on_chain[link.step] = true);
        Self { rows, is_on_chain }
    }
}

impl Build {
    /// The bars of some rows, for a drawing of `range` that is `width` pixels wide.
    pub fn bars(&self, range: TimeRange, width: usize, page: &Page) -> Bars {
        let layout = self.layout.get_or_init(|| Layout::new(self));
        let range = drawn(&self.trace.manifest, range);
        let pixel_ns = range.to_ns.abs_diff(range.from_ns) as f64 / width.clamp(1, MAX_STEPS) as f64;
        let life = |step: usize| self.steps[step].life;
        let bars_of = |row: &Vec<usize>| {
            let end = row.partition_point(|&step| life(step).from_ns <= range.to_ns);
            let mut rest = &row[row[..end].partition_point(|&step| life(step).to_ns < range.from_ns)..end];
            let mut bars = Vec::new();
            while let Some(&first) = rest.first() {
                let until_ns = life(first).from_ns.saturating_add((MIN_BAR_PIXELS * pixel_ns) as i64);
                let (merged, later) =
                    rest.split_at(rest.partition_point(|&step| life(step).to_ns <= until_ns).max(1));
                rest = later;
                let longest =
                    merged.iter().copied().max_by_key(|&step| length_ns(life(step))).unwrap_or(first);
                let process = self.process(longest);
                let is_wide = length_ns(life(longest)) as f64 > DETAILED_BAR_PIXELS * pixel_ns;
                let arguments = process.filter(|_| is_wide).map(|process| process.program_and_arguments().1);
                bars.push(Bar {
                    from_ns: life(first).from_ns,
                    to_ns: life(merged[merged.len() - 1]).to_ns,
                    name: self.name(longest).into(),
                    pid: process.and_then(|process| process.pid),
                    count: merged.len(),
                    on_chain: merged.iter().any(|&step| layout.is_on_chain[step]),
                    detail: arguments.map(|text| {
                        text[text.ceil_char_boundary(text.len().saturating_sub(DETAIL_CHARS))..].into()
                    }),
                });
            }
            bars
        };
        let shown = layout.rows.iter().skip(page.offset).take(page.limit.min(MAX_ROWS_ASKED));
        Bars { total_rows: layout.rows.len(), rows: shown.map(bars_of).collect() }
    }
}

//! A flame chart: one thread's stacks in the order of time, with its waits and its spans.

use serde::Serialize;
use tracewell_base::FastMap;
use tracewell_model::{Batch, Id, NameId, ThreadId, TimeRange};
use tracewell_query::{Picks, Scan, StackTree};
use ts_rs::TS;

use crate::selection::is_thread_called;
use crate::views::cpu::CPU_SAMPLED;
use crate::views::events::SPANS;
use crate::views::scheduling::WAITS;
use crate::{Analysis, Error, Result, Selection, THREAD_ID};

const MOST_THREADS: usize = 200;
const MOST_DEPTH: usize = 256;
const MOST_SPAN_DEPTH: usize = 16;
/// Of the boxes of a row that are narrower than this many pixels, one in each such width is kept.
const NARROW_PIXELS: i64 = 2;

#[derive(Default, Serialize, TS)]
pub struct FlameChart {
    /// The busiest first.
    pub threads: Vec<ChartThread>,
    /// The one that is drawn.
    pub thread: Option<ChartThread>,
    pub names: Vec<String>,
    pub frames: Vec<ChartBox>,
    pub spans: Vec<ChartBox>,
}

#[derive(Clone, Serialize, TS)]
pub struct ChartThread {
    /// What asks for it: its tid, or else its name.
    pub key: String,
    pub title: String,
    pub cpu_ns: f64,
}

#[derive(Clone, Copy, Default, Serialize, TS)]
pub struct ChartBox {
    pub depth: usize,
    pub from_ns: i64,
    pub to_ns: i64,
    /// A position in `names`. A wait has none.
    pub name: Option<usize>,
    /// What its rows hold within the selected time.
    pub samples: i64,
    pub running_ns: i64,
    pub waiting_ns: i64,
}

/// A sample, a wait or a span.
#[derive(Clone, Copy)]
struct Row {
    from_ns: i64,
    to_ns: i64,
    /// Its stack, or a span's name.
    id: Option<usize>,
    is_wait: bool,
}

/// Keeps the boxes that a screen can show.
struct Boxes {
    narrow_ns: i64,
    /// For each depth, the time from which another narrow box is kept.
    free_ns: Vec<i64>,
    kept: Vec<ChartBox>,
}

impl Boxes {
    fn new(pixel_ns: i64) -> Self {
        Self {
            narrow_ns: NARROW_PIXELS * pixel_ns,
            free_ns: vec![i64::MIN; MOST_DEPTH + 1],
            kept: Vec::new(),
        }
    }

    fn add(&mut self, new: ChartBox) {
        if new.to_ns.saturating_sub(new.from_ns) < self.narrow_ns {
            if new.from_ns < self.free_ns[new.depth] {
                return;
            }
            self.free_ns[new.depth] = new.from_ns.saturating_add(self.narrow_ns);
        }
        self.kept.push(new);
    }
}

/// Goes through a thread's rows in order. A frame lasts for as long as the stacks that follow one another have it.
struct Sweep {
    boxes: Boxes,
    /// The frames of the latest stack, each with its node and with the sums as they were when it began.
    open: Vec<(u32, ChartBox)>,
    /// Of all rows so far. It ends where the latest does.
    sums: ChartBox,
}

impl Sweep {
    fn close_from(&mut self, depth: usize, at_ns: i64) {
        for (_, began) in self.open.drain(depth..) {
            self.boxes.add(ChartBox {
                to_ns: self.sums.to_ns.min(at_ns),
                samples: self.sums.samples - began.samples,
                running_ns: self.sums.running_ns - began.running_ns,
                waiting_ns: self.sums.waiting_ns - began.waiting_ns,
                ..began
            });
        }
    }

    fn add(&mut self, tree: &StackTree, row: Row, range: TimeRange) {
        let length_ns = row.to_ns - row.from_ns;
        // Samples come a little early or late, so a small gap does not say that a function ended.
        let slack_ns = if row.is_wait { 0 } else { length_ns }.max(self.boxes.narrow_ns);
        if row.from_ns.saturating_sub(self.sums.to_ns) > slack_ns {
            self.close_from(0, row.from_ns);
        }
        let leaf = row.id.map_or(StackTree::EMPTY, |stack| tree.node_of_stack[stack]);
        if self.open.last().map(|&(node, _)| node) != Some(leaf) {
            let path: Vec<u32> = tree.walk(leaf).collect();
            let path = || path.iter().rev().take(MOST_DEPTH);
            let shared = path().zip(&self.open).take_while(|&(node, (open, _))| node == open).count();
            self.close_from(shared, row.from_ns);
            for (depth, &node) in path().enumerate().skip(shared) {
                let name = Some(tree.nodes[node as usize].name as usize);
                self.open.push((node, ChartBox { depth, from_ns: row.from_ns, name, ..self.sums }));
            }
        }
        let within_ns = range.overlap_ns(row.from_ns, length_ns);
        self.sums.to_ns = row.to_ns;
        if row.is_wait {
            self.sums.waiting_ns = self.sums.waiting_ns.saturating_add(within_ns);
            self.boxes.add(ChartBox { depth: self.open.len(), waiting_ns: within_ns, ..row.as_box() });
        } else {
            self.sums.samples += 1;
            self.sums.running_ns = self.sums.running_ns.saturating_add(within_ns);
        }
    }
}

impl Row {
    fn as_box(self) -> ChartBox {
        ChartBox { from_ns: self.from_ns, to_ns: self.to_ns, ..ChartBox::default() }
    }
}

/// The rows of one thread. Their length and their id come from the columns that are named.
fn rows_of(mut scan: Scan, thread: ThreadId, [length, id]: [&str; 2], is_wait: bool) -> Result<Vec<Row>> {
    scan.keep_ints(scan.relation.find(THREAD_ID)?, move |own| own == thread.index() as i64);
    let mut picks = Picks::default();
    let mut pick = |name| scan.relation.find(name).map(|field| picks.add(field));
    let (start, length, id) = (pick("time_ns")?, pick(length)?, pick(id)?);
    let read = |batch: Batch| -> Vec<Row> {
        let row = |row| {
            let from_ns = batch[start].int(row)?;
            let to_ns = from_ns.saturating_add(batch[length].number(row)?.max(0.0) as i64);
            Some(Row { from_ns, to_ns, id: batch[id].int(row).map(|id| id as usize), is_wait })
        };
        (0..batch.rows).filter_map(row).collect()
    };
    let mut all = Vec::new();
    scan.map_each(picks.fields(), read, |some| all.extend(some))?;
    Ok(all)
}

/// Each goes in the first row that is free.
fn nested(mut spans: Vec<Row>, pixel_ns: i64) -> Vec<ChartBox> {
    spans.sort_by_key(|span| (span.from_ns, std::cmp::Reverse(span.to_ns)));
    let mut boxes = Boxes::new(pixel_ns);
    let mut ends_ns = [i64::MIN; MOST_SPAN_DEPTH];
    for span in spans {
        if let Some(depth) = ends_ns.iter().position(|&end_ns| end_ns <= span.from_ns) {
            ends_ns[depth] = span.to_ns;
            boxes.add(ChartBox { depth, name: span.id, ..span.as_box() });
        }
    }
    boxes.kept
}

/// Puts the boxes' names in `names`, each once, and has the boxes refer to those.
fn list_names<'a>(boxes: &mut [ChartBox], names: &mut Vec<String>, text: impl Fn(usize) -> &'a str) {
    let mut positions = FastMap::default();
    for name in boxes.iter_mut().filter_map(|own| own.name.as_mut()) {
        *name = *positions.entry(*name).or_insert_with(|| {
            names.push(text(*name).into());
            names.len() - 1
        });
    }
}

impl Analysis {
    /// Those that have any such rows, with the time in their samples, which come first; the busiest first.
    fn threads_in(&self, scans: [&Scan; 3]) -> Result<Vec<(ThreadId, f64)>> {
        let mut all: FastMap<ThreadId, f64> = FastMap::default();
        for (scan, measure) in scans.into_iter().zip([Some("weight"), None, None]) {
            for row in scan.sum_up(&[THREAD_ID], measure.as_slice())?.iter() {
                let cpu_ns = measure.and_then(|measure| row.number(measure)).unwrap_or(0.0);
                row.id(THREAD_ID).into_iter().for_each(|thread| *all.entry(thread).or_default() += cpu_ns);
            }
        }
        let mut all: Vec<_> = all.into_iter().collect();
        all.sort_by(|(a, a_ns), (b, b_ns)| b_ns.total_cmp(a_ns).then(a.cmp(b)));
        Ok(all)
    }

    fn chart_thread(&self, thread: ThreadId, cpu_ns: f64) -> ChartThread {
        let row = &self.trace.names.threads[thread];
        let key = row.tid.map(|tid| tid.to_string()).or_else(|| row.name.clone()).unwrap_or_default();
        ChartThread { key, title: self.describe_thread(thread), cpu_ns }
    }

    /// Of the thread with this tid or name, or else of the busiest. The selection's conditions play no part.
    pub fn flame_chart(
        &self,
        wanted: Option<&str>,
        selection: &Selection,
        pixels: usize,
    ) -> Result<FlameChart> {
        let names = &self.trace.names;
        let selection = selection.without_conditions();
        let samples = CPU_SAMPLED.scan(self, &selection, &[])?.matching(&[self.of_timer()])?;
        let (waits, spans) = (WAITS.scan(self, &selection, &[])?, SPANS.scan(self, &selection, &[])?);
        let active = self.threads_in([&samples, &waits, &spans])?;
        let chosen = match wanted {
            None => active.first().copied(),
            Some(wanted) => {
                let mut all =
                    active.iter().copied().chain(names.threads.entries().map(|(thread, _)| (thread, 0.0)));
                let found = all.find(|&(thread, _)| is_thread_called(&names.threads[thread], wanted));
                Some(
                    found
                        .ok_or_else(|| Error::NoMatch(format!("no thread has the tid or name `{wanted}`")))?,
                )
            }
        };
        let Some((thread, cpu_ns)) = chosen else { return Ok(FlameChart::default()) };

        let range = self.drawn(selection.range());
        let pixel_ns = range.to_ns.saturating_sub(range.from_ns) / pixels.max(2) as i64;
        let mut rows = rows_of(samples, thread, ["weight", "stack"], false)?;
        rows.extend(rows_of(waits, thread, ["duration_ns", "stack"], true)?);
        rows.sort_by_key(|row| row.from_ns);
        let tree = &self.named_stacks().tree;
        let mut sweep = Sweep { boxes: Boxes::new(pixel_ns), open: Vec::new(), sums: ChartBox::default() };
        rows.into_iter().for_each(|row| sweep.add(tree, row, range));
        sweep.close_from(0, i64::MAX);

        let mut chart = FlameChart {
            threads: active
                .iter()
                .take(MOST_THREADS)
                .map(|&(thread, cpu_ns)| self.chart_thread(thread, cpu_ns))
                .collect(),
            thread: Some(self.chart_thread(thread, cpu_ns)),
            names: Vec::new(),
            frames: sweep.boxes.kept,
            spans: nested(rows_of(spans, thread, ["duration_ns", "name"], false)?, pixel_ns),
        };
        list_names(&mut chart.frames, &mut chart.names, |name| &tree.names[name]);
        list_names(&mut chart.spans, &mut chart.names, |name| names.text(NameId::new(name)));
        Ok(chart)
    }
}

//! Sums a trace's samples in the few ways that most questions ask, for storing beside them.
//!
//! Time is cut into runs at several scales. A scale is summed from the next finer one, and a run is stored only if it is
//! far smaller than what would be read without it.

use rayon::prelude::*;
use tracewell_base::FastMap;
use tracewell_model::tables::{Sample, SampleKind, SampleTotal, TotalsRun};
use tracewell_model::{GroupInfo, Id, IdVec, Role, Row, StackId, ThreadId, TimeRange, Trace};

use crate::Result;

/// Fewer samples than this are read in no time.
const FEWEST_SAMPLES: usize = 1 << 18;
/// A scale is left out if its runs would be shorter than a row group, which is read whole anyway.
const FEWEST_SAMPLES_IN_A_RUN: usize = 1 << 13;
const LEAST_SAVING: usize = 8;
/// Bounds the memory. A run that would have more is not stored.
const MOST_ROWS_IN_A_RUN: usize = 1 << 19;
const ROWS_PASSED_ON_AT_ONCE: usize = 1 << 9;
const FETCHED_AT_ONCE: usize = 64;
const MOST_ROWS_IN_THE_CACHE: usize = 1 << 12;
/// Up to this size, sums of whole numbers in an `f64` are the same in any order.
const LARGEST_WEIGHT: f64 = (1_u64 << 40) as f64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum By {
    ThreadAndStack,
    ProcessAndStack,
    ThreadAndCpu,
    Process,
}

impl By {
    fn columns(self) -> Vec<String> {
        let own: &[&str] = match self {
            Self::ThreadAndStack => &[TotalsRun::THREAD, "stack"],
            Self::ProcessAndStack => &[TotalsRun::PROCESS, "stack"],
            Self::ThreadAndCpu => &[TotalsRun::THREAD, "cpu"],
            Self::Process => &[TotalsRun::PROCESS],
        };
        own.iter().chain(&["kind", "idle"]).map(|&name| name.into()).collect()
    }
}

struct Scale {
    by: By,
    runs: i64,
    /// Samples are summed only within one step of a run.
    steps: i64,
    coarser: &'static [Scale],
}

impl Scale {
    const fn new(by: By, runs: i64, coarser: &'static [Scale]) -> Self {
        Self { by, runs, steps: 1, coarser }
    }
}

/// Thirty-two runs are the steps of the When column.
const OF_STACKS: Scale = Scale::new(
    By::ThreadAndStack,
    512,
    &[Scale::new(
        By::ThreadAndStack,
        32,
        &[Scale::new(By::ProcessAndStack, 32, &[Scale::new(By::ProcessAndStack, 1, &[])])],
    )],
);
const OF_THREADS: Scale = Scale::new(By::ThreadAndCpu, 512, &[Scale::new(By::ThreadAndCpu, 32, &[])]);
/// These steps are those of a timeline's two upper sizes of tiles.
const OF_TILES: Scale = Scale {
    by: By::Process,
    runs: 512,
    steps: 1024,
    coarser: &[Scale { by: By::Process, runs: 32, steps: 1024, coarser: &[] }],
};

/// A run that is worth storing. Its groups are yet to be numbered.
pub(crate) struct Finished {
    pub run: TotalsRun,
    pub rows: Vec<SampleTotal>,
}

/// What a scale keeps of a total, beside its kind and whether it is idle.
#[derive(Clone, Copy)]
struct Kept {
    thread: Option<ThreadId>,
    stack: Option<StackId>,
    cpu: Option<u16>,
}

/// All that in three numbers: no scale keeps both a stack and a CPU.
type Key = (u32, u32, u32);

#[inline]
fn key_of(kept: Kept, total: &SampleTotal) -> Key {
    let number = |index: Option<usize>| index.map_or(u32::MAX, |index| index as u32);
    let detail = kept.stack.map(Id::index).or(kept.cpu.map(usize::from));
    (
        number(kept.thread.map(Id::index)),
        number(detail),
        2 * total.kind.index() as u32 + u32::from(total.idle),
    )
}

/// What is known of the samples before they are read.
struct Source<'a> {
    stand_ins: IdVec<ThreadId, ThreadId>,
    groups: &'a [GroupInfo],
}

impl Source<'_> {
    /// No fewer than start in a stretch of time.
    fn samples_in(&self, starts: TimeRange) -> usize {
        let first = self.groups.partition_point(|group| group.first_ns < starts.from_ns).saturating_sub(1);
        self.groups[first..]
            .iter()
            .take_while(|group| group.first_ns <= starts.to_ns)
            .map(|group| group.rows)
            .sum()
    }
}

/// Makes the runs of one scale from totals that come in the order of their starts.
struct Summer<'a> {
    scale: &'static Scale,
    span: TimeRange,
    source: &'a Source<'a>,
    step: i64,
    /// The bounds of `step`. What lies strictly between them may be summed.
    bounds: TimeRange,
    rows: Vec<SampleTotal>,
    /// Of this step's rows that take more samples.
    positions: FastMap<Key, u32>,
    summed_within: Option<TimeRange>,
    samples: usize,
    /// The rows that would be read without this run.
    rows_otherwise: usize,
    /// With more rows than this, the run is given up, and its samples are only passed on.
    most_rows: usize,
    is_given_up: bool,
    coarser: Vec<Self>,
    finished: Vec<Finished>,
}

fn end_ns(total: &SampleTotal) -> i64 {
    total.time_ns.saturating_add(total.period_ns).saturating_add(total.tail_ns)
}

fn absorb(total: &mut SampleTotal, later: &SampleTotal) {
    let last_ns = (total.time_ns + total.period_ns).max(later.time_ns + later.period_ns);
    total.tail_ns = end_ns(total).max(end_ns(later)) - last_ns;
    total.period_ns = last_ns - total.time_ns;
    total.weight += later.weight;
    total.count += later.count;
    total.rows += later.rows;
}

fn can_be_summed(total: &SampleTotal) -> bool {
    let is_whole = total.weight as i64 as f64 == total.weight;
    total.rows > 1
        || (total.spread_ns.is_none() && is_whole && (0.0..=LARGEST_WEIGHT).contains(&total.weight))
}

impl<'a> Summer<'a> {
    /// That of `scale`, or if it is too fine for so few samples, those of the next ones.
    fn all(scale: &'static Scale, span: TimeRange, source: &'a Source<'a>) -> Vec<Self> {
        let coarser = scale.coarser.iter().flat_map(|scale| Self::all(scale, span, source)).collect();
        if source.samples_in(TimeRange::ALL) / (scale.runs as usize) < FEWEST_SAMPLES_IN_A_RUN {
            return coarser;
        }
        let mut summer = Self {
            scale,
            span,
            source,
            step: 0,
            bounds: span,
            rows: Vec::new(),
            positions: FastMap::default(),
            summed_within: None,
            samples: 0,
            rows_otherwise: 0,
            most_rows: 0,
            is_given_up: false,
            coarser,
            finished: Vec::new(),
        };
        summer.enter(0);
        vec![summer]
    }

    fn step_count(&self) -> i64 {
        self.scale.runs * self.scale.steps
    }

    fn length_ns(&self) -> i128 {
        i128::from(self.span.to_ns - self.span.from_ns).max(1)
    }

    /// A step holds the starts after its own boundary, up to that of the next.
    fn boundary_ns(&self, step: i64) -> i64 {
        let offset_ns = self.length_ns() * i128::from(step) / i128::from(self.step_count());
        self.span.from_ns.saturating_add(offset_ns as i64)
    }

    fn step_at(&self, time_ns: i64) -> i64 {
        let offset_ns = i128::from(time_ns) - i128::from(self.span.from_ns);
        let step = (offset_ns * i128::from(self.step_count()) - 1) / self.length_ns();
        step.clamp(0, (self.step_count() - 1).into()) as i64
    }

    fn enter(&mut self, step: i64) {
        let is_new_run = step / self.scale.steps != self.step / self.scale.steps;
        if is_new_run {
            self.close_run();
        }
        self.step = step;
        if is_new_run || step == 0 {
            self.most_rows =
                MOST_ROWS_IN_A_RUN.min(self.source.samples_in(self.starts_of_run()) / LEAST_SAVING);
        }
        self.bounds = TimeRange { from_ns: self.boundary_ns(step), to_ns: self.boundary_ns(step + 1) };
        self.positions.clear();
    }

    #[inline]
    fn kept(&self, &SampleTotal { thread, stack, cpu, .. }: &SampleTotal) -> Kept {
        let stand_in = || thread.map(|thread| self.source.stand_ins[thread]);
        match self.scale.by {
            By::ThreadAndStack => Kept { thread, stack, cpu: None },
            By::ProcessAndStack => Kept { thread: stand_in(), stack, cpu: None },
            By::ThreadAndCpu => Kept { thread, stack: None, cpu },
            By::Process => Kept { thread: stand_in(), stack: None, cpu: None },
        }
    }

    /// `is_stored` says whether `total` can be read in place of its samples.
    fn add(&mut self, total: &SampleTotal, is_stored: bool) {
        if total.time_ns > self.bounds.to_ns && self.step + 1 < self.step_count() {
            self.enter(self.step_at(total.time_ns));
        }
        self.is_given_up |= self.rows.len() > self.most_rows;
        if self.is_given_up {
            if self.rows.len() >= ROWS_PASSED_ON_AT_ONCE {
                self.pass_on(false);
            }
            return self.rows.push(*total);
        }
        let kept = self.kept(total);
        self.samples += total.rows as usize;
        self.rows_otherwise += if is_stored { 1 } else { total.rows as usize };
        let is_within = total.time_ns > self.bounds.from_ns && end_ns(total) < self.bounds.to_ns;
        if is_within && can_be_summed(total) {
            let within = self.summed_within.get_or_insert(TimeRange { from_ns: total.time_ns, to_ns: 0 });
            within.to_ns = within.to_ns.max(end_ns(total));
            let position = *self.positions.entry(key_of(kept, total)).or_insert(self.rows.len() as u32);
            if let Some(known) = self.rows.get_mut(position as usize) {
                return absorb(known, total);
            }
        }
        self.rows.push(SampleTotal { thread: kept.thread, stack: kept.stack, cpu: kept.cpu, ..*total });
    }

    /// Reads what adding these will. No read here waits for another, so the processor overlaps their cache misses.
    fn fetch(&self, totals: &[SampleTotal]) {
        let mut positions = [u32::MAX; FETCHED_AT_ONCE];
        for (position, total) in positions.iter_mut().zip(totals) {
            *position = self.positions.get(&key_of(self.kept(total), total)).copied().unwrap_or(u32::MAX);
        }
        let known = positions.iter().filter_map(|&position| self.rows.get(position as usize));
        std::hint::black_box(known.fold(0, |bits, row| bits ^ row.time_ns ^ row.count ^ row.tail_ns));
    }

    fn add_all(&mut self, totals: &[SampleTotal], is_stored: bool) {
        for some in totals.chunks(FETCHED_AT_ONCE) {
            if !self.is_given_up && self.positions.len() > MOST_ROWS_IN_THE_CACHE {
                self.fetch(some);
            }
            some.iter().for_each(|total| self.add(total, is_stored));
        }
    }

    fn pass_on(&mut self, is_stored: bool) {
        for coarser in &mut self.coarser {
            coarser.add_all(&self.rows, is_stored);
        }
        self.rows.clear();
    }

    fn starts_of_run(&self) -> TimeRange {
        let first = self.step - self.step % self.scale.steps;
        let end = first + self.scale.steps;
        TimeRange {
            from_ns: if first == 0 { i64::MIN } else { self.boundary_ns(first).saturating_add(1) },
            to_ns: if end == self.step_count() { i64::MAX } else { self.boundary_ns(end) },
        }
    }

    fn close_run(&mut self) {
        let is_worth_it = !self.is_given_up && self.rows.len() * LEAST_SAVING <= self.rows_otherwise;
        let summed_within = self.summed_within.take().filter(|_| is_worth_it);
        if let Some(summed_within) = summed_within {
            let run = TotalsRun {
                by: self.scale.by.columns(),
                starts: self.starts_of_run(),
                summed_within,
                step_ns: self.boundary_ns(1) - self.span.from_ns,
                samples: self.samples,
                rows: self.rows.len(),
                groups: 0..0,
            };
            self.finished.push(Finished { run, rows: self.rows.clone() });
        }
        self.pass_on(summed_within.is_some());
        (self.samples, self.rows_otherwise, self.is_given_up) = (0, 0, false);
    }

    fn close_all(&mut self) {
        self.close_run();
        self.coarser.iter_mut().for_each(Self::close_all);
    }

    fn take_finished(&mut self, all: &mut Vec<Finished>) {
        all.append(&mut self.finished);
        self.coarser.iter_mut().for_each(|coarser| coarser.take_finished(all));
    }
}

/// Each sample of a group as a total of its own.
fn lone_totals(trace: &Trace, group: usize) -> Result<Vec<SampleTotal>> {
    let batch = trace.store.read_once(Sample::TABLE, group, &Sample::TABLE.all_columns())?;
    let weights = Sample::TABLE.role(Role::Weight).map(|column| &batch.columns[column]);
    let weighs_time: Vec<bool> = trace.names.sample_kinds.iter().map(SampleKind::is_time).collect();
    let total = |row| {
        let Sample { time_ns, thread, cpu, kind, spread_ns, count, idle, stack, .. } =
            Sample::decode(&batch.columns, row);
        // Decoding would make zero of a weight that is not known.
        let weight = weights.and_then(|weights| weights.number(row)).unwrap_or(f64::NAN);
        let tail_ns = if weighs_time.get(kind.index()) == Some(&true) { weight as i64 } else { 0 };
        let count = count.into();
        SampleTotal {
            time_ns,
            thread,
            cpu,
            kind,
            weight,
            spread_ns,
            count,
            idle,
            stack,
            rows: 1,
            period_ns: 0,
            tail_ns,
        }
    };
    Ok((0..batch.rows).map(total).collect())
}

pub(crate) fn is_worth_summing(trace: &Trace) -> bool {
    trace.row_count(Sample::TABLE) >= FEWEST_SAMPLES
}

/// Calls `store` with the runs that are worth it, some at a time.
pub(crate) fn sum_samples(trace: &Trace, mut store: impl FnMut(Vec<Finished>) -> Result<()>) -> Result<()> {
    let source =
        Source { stand_ins: trace.names.stand_in_threads(), groups: trace.store.groups(Sample::TABLE) };
    let covered = trace.manifest.covered(TimeRange::ALL);
    let scales =
        [(&OF_STACKS, covered), (&OF_THREADS, covered), (&OF_TILES, TimeRange { from_ns: 0, ..covered })];
    let mut summers: Vec<Summer<'_>> =
        scales.into_iter().flat_map(|(scale, span)| Summer::all(scale, span, &source)).collect();
    let mut store_finished = |summers: &mut [Summer<'_>]| {
        let mut finished = Vec::new();
        summers.iter_mut().for_each(|summer| summer.take_finished(&mut finished));
        store(finished)
    };

    let groups: Vec<usize> = (0..source.groups.len()).collect();
    for window in groups.chunks(rayon::current_num_threads().min(4)) {
        let totals = window.par_iter().map(|&group| lone_totals(trace, group)).collect::<Result<Vec<_>>>()?;
        summers.par_iter_mut().with_max_len(1).for_each(|summer| {
            totals.iter().for_each(|group| summer.add_all(group, false));
        });
        store_finished(&mut summers)?;
    }
    summers.iter_mut().for_each(Summer::close_all);
    store_finished(&mut summers)
}

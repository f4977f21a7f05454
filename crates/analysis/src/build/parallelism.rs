//! How much went on at once, and the stretches in which that was one thing or none.

use tracewell_base::{FastMap, FastSet};
use tracewell_model::{ProcessId, TimeRange};
use tracewell_query::Unit;
use tracewell_query::graph::{MAX_STEPS, Series, Timeline};

use super::steps::{Build, Link, Load, length_ns, overlap_ns};
use super::work::each_use_of_cpu;
use crate::sums::drawn;
use crate::{Analysis, Result};

/// Below this, on average over a tick, the build is serial.
const PARALLEL: f64 = 1.5;
/// A serial stretch goes on through a burst of up to this many ticks.
const BURST_TICKS: usize = 2;
const LONGEST_TICK_NS: i64 = 100_000_000;
const MIN_TICKS: i64 = 1000;
const MAX_TICKS: i64 = 1 << 20;
/// A serial stretch is reported if it lasts this long, or this part of the build.
const NOTABLE_NS: i64 = 5_000_000_000;
const NOTABLE_PART: i64 = 50;
const TOOLS_NAMED: usize = 4;

/// Sums heights over ranges, in time that does not depend on their lengths.
struct Heights<'a> {
    load: &'a Load,
    /// How much each tick differs from the one before it.
    changes: Vec<f64>,
}

impl<'a> Heights<'a> {
    fn new(load: &'a Load, ticks: usize) -> Self {
        Self { load, changes: vec![0.0; ticks + 2] }
    }

    fn add(&mut self, range: TimeRange, height: f64) {
        for (time_ns, change) in [(range.from_ns, height), (range.to_ns, -height)] {
            let place = self.load.place(time_ns).clamp(0.0, (self.changes.len() - 2) as f64);
            self.changes[place as usize] += change * (1.0 - place.fract());
            self.changes[place as usize + 1] += change * place.fract();
        }
    }

    fn finish(mut self) -> Vec<f64> {
        self.changes.truncate(self.changes.len() - 2);
        let mut height = 0.0;
        for change in &mut self.changes {
            height += *change;
            *change = height.max(0.0);
        }
        self.changes
    }
}

/// From context switches or samples if there are any, and else with each process's total spread over its life.
fn add_cpus(build: &Build, analysis: &Analysis, heights: &mut Heights<'_>) -> Result<()> {
    if !each_use_of_cpu(&build.steps, analysis, |_, time, height| heights.add(time, height))? {
        for step in build.steps.iter().filter(|step| length_ns(step.life) > 0) {
            heights.add(step.life, step.cpu_ns.unwrap_or(0) as f64 / length_ns(step.life) as f64);
        }
    }
    Ok(())
}

impl Load {
    pub fn of(build: &Build, analysis: &Analysis) -> Result<Self> {
        let life_ns = length_ns(build.steps[0].life);
        let tick_ns = (life_ns / MIN_TICKS).min(LONGEST_TICK_NS).max(life_ns / MAX_TICKS).max(1);
        let grid = Self { from_ns: build.steps[0].life.from_ns, tick_ns, ..Self::default() };
        let ticks = life_ns.unsigned_abs().div_ceil(tick_ns.unsigned_abs()) as usize;

        let mut working = Heights::new(&grid, ticks);
        let mut cpus = Heights::new(&grid, ticks);
        build.work_times.iter().for_each(|&work| working.add(work, 1.0));
        add_cpus(build, analysis, &mut cpus)?;
        let working = working.finish();
        let cpus = cpus.finish();
        Ok(Self { working, cpus: cpus.iter().any(|&cpus| cpus > 0.0).then_some(cpus), ..grid })
    }

    fn place(&self, time_ns: i64) -> f64 {
        time_ns.saturating_sub(self.from_ns) as f64 / self.tick_ns as f64
    }

    fn time_ns(&self, tick: usize) -> i64 {
        self.from_ns.saturating_add((tick as i64).saturating_mul(self.tick_ns))
    }

    fn mean(&self, heights: &[f64], range: TimeRange) -> f64 {
        let from = self.place(range.from_ns);
        let to = self.place(range.to_ns);
        let ticks = from as usize..(to.ceil() as usize).min(heights.len());
        let sum: f64 =
            ticks.map(|tick| heights[tick] * (to.min(tick as f64 + 1.0) - from.max(tick as f64))).sum();
        if to > from { (sum / (to - from) * 100.0).round() / 100.0 + 0.0 } else { 0.0 }
    }

    pub fn working(&self, range: TimeRange) -> f64 {
        self.mean(&self.working, range)
    }

    pub fn cpus(&self, range: TimeRange) -> Option<f64> {
        self.cpus.as_ref().map(|cpus| self.mean(cpus, range))
    }
}

pub(super) struct Stretch {
    pub time: TimeRange,
    /// The step that it is best put down to.
    pub leader: usize,
    /// The steps that worked in it, or were waited for, and for how long.
    pub members: FastMap<usize, i64>,
    /// Each tool's own time in it, the largest first.
    pub tools: Vec<(String, i64)>,
}

impl Stretch {
    /// `ld 80%, ar 20%`.
    pub fn tools_in_words(&self) -> String {
        let shares = self
            .tools
            .iter()
            .map(|(name, own_ns)| (name, 100.0 * *own_ns as f64 / length_ns(self.time).max(1) as f64));
        let named = shares.take(TOOLS_NAMED).filter(|&(_, share)| share >= 1.0);
        named.map(|(name, share)| format!("{name} {:.0}%", share.min(100.0))).collect::<Vec<_>>().join(", ")
    }
}

/// What a finding says of the serial stretches.
pub(crate) struct Serial {
    pub total_ns: i64,
    pub share: f64,
    pub longest: TimeRange,
    /// These four are of the longest stretch.
    pub tool: String,
    pub tools: String,
    pub target: Option<String>,
    pub leader: Option<ProcessId>,
    /// The share of the build's time that that process took.
    pub largest_step_share: f64,
    /// Those that did most of their work in any such stretch.
    pub processes: FastSet<ProcessId>,
    /// Whether something worked in it, and at other times several processes did.
    pub is_work: bool,
}

/// `span` in equal parts.
pub(super) fn parts(span: TimeRange, count: usize) -> impl Iterator<Item = TimeRange> {
    let edge = move |part: usize| {
        span.from_ns
            .saturating_add((span.to_ns.abs_diff(span.from_ns) as f64 * part as f64 / count as f64) as i64)
    };
    (0..count).map(move |part| TimeRange { from_ns: edge(part), to_ns: edge(part + 1) })
}

impl Build {
    fn serial_times(&self, span: TimeRange) -> Vec<TimeRange> {
        let load = &self.load;
        let is_serial = |&tick: &usize| {
            load.working[tick] < PARALLEL && load.cpus.as_ref().is_none_or(|cpus| cpus[tick] < PARALLEL)
        };
        let serial: Vec<usize> = (0..load.working.len()).filter(is_serial).collect();
        let notable_ns = (length_ns(self.steps[0].life) / NOTABLE_PART).clamp(1, NOTABLE_NS);
        let runs = serial.chunk_by(|a, b| b - a <= BURST_TICKS + 1).map(|run| TimeRange {
            from_ns: load.time_ns(run[0]),
            to_ns: load.time_ns(run[run.len() - 1] + 1),
        });
        runs.filter(|&run| length_ns(run) >= notable_ns && overlap_ns(run, span) > 0)
            .map(|run| TimeRange { from_ns: run.from_ns.max(span.from_ns), to_ns: run.to_ns.min(span.to_ns) })
            .collect()
    }

    pub(super) fn serial_ns(&self, range: TimeRange) -> i64 {
        self.serial_times(self.span(range)).into_iter().map(length_ns).sum()
    }

    /// The longest first.
    pub(super) fn serial_stretches(&self, range: TimeRange) -> Vec<Stretch> {
        let times = self.serial_times(self.span(range));
        let tick_ns = self.load.time_ns(1) - self.load.time_ns(0);
        let mut members: Vec<FastMap<usize, i64>> = vec![FastMap::default(); times.len()];
        let work = (1..self.steps.len())
            .flat_map(|step| self.work_times(step).iter().map(move |&time| Link { step, time }));
        for Link { step, time: own } in work.chain(self.waits_on_chain.iter().copied()) {
            let first = times.partition_point(|time| time.to_ns <= own.from_ns);
            let overlapped = times[first..].iter().take_while(|time| time.from_ns < own.to_ns);
            for (&time, members) in overlapped.zip(&mut members[first..]) {
                // A stretch is in whole ticks, so the steps before and after it may reach a little into it.
                let inside_ns = overlap_ns(own, time);
                if inside_ns >= tick_ns.min(length_ns(own)).min(length_ns(time)) {
                    *members.entry(step).or_default() += inside_ns;
                }
            }
        }
        let mut stretches: Vec<Stretch> =
            times.into_iter().zip(members).map(|(time, members)| self.describe(time, members)).collect();
        stretches.sort_by_key(|stretch| -length_ns(stretch.time));
        stretches
    }

    fn describe(&self, time: TimeRange, mut members: FastMap<usize, i64>) -> Stretch {
        members.remove(&0);
        let mut tools = FastMap::<&str, i64>::default();
        members.iter().for_each(|(&step, own_ns)| *tools.entry(self.name(step)).or_default() += own_ns);
        let mut tools: Vec<(String, i64)> =
            tools.into_iter().map(|(name, own_ns)| (name.into(), own_ns)).collect();
        tools.sort_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
        let of_first_tool = members.iter().filter(|&(&step, _)| self.name(step) == tools[0].0);
        let leader = of_first_tool.max_by_key(|&(step, own_ns)| (own_ns, step)).map_or(0, |(&step, _)| step);
        Stretch { time, leader, members, tools }
    }

    /// `None` if nothing was serial.
    pub(crate) fn serial_summary(&self, range: TimeRange) -> Option<Serial> {
        let stretches = self.serial_stretches(range);
        let longest = stretches.first().filter(|longest| longest.leader > 0)?;
        let total_ns = stretches.iter().map(|stretch| length_ns(stretch.time)).sum();
        let span = self.span(range);
        let steps = stretches.iter().flat_map(|stretch| &stretch.members);
        let parallel_ticks = self.load.working.iter().filter(|&&working| working >= PARALLEL).count();
        Some(Serial {
            total_ns,
            share: total_ns as f64 / length_ns(span).max(1) as f64,
            longest: longest.time,
            tool: self.name(longest.leader).into(),
            tools: longest.tools_in_words(),
            target: self.target(longest.leader).map(Into::into),
            leader: self.steps[longest.leader].process,
            largest_step_share: self.taken_ns(longest.leader, range) as f64 / length_ns(span).max(1) as f64,
            processes: steps
                .filter(|&(&step, &ns)| 2 * ns > self.taken_ns(step, range))
                .filter_map(|(&step, _)| self.steps[step].process)
                .collect(),
            is_work: self.load.working(longest.time) >= 0.5 && parallel_ticks >= self.load.working.len() / 10,
        })
    }

    /// Working processes and busy CPUs over `range`.
    pub fn parallelism(&self, range: TimeRange, step_count: usize) -> Timeline {
        let range = drawn(&self.trace.manifest, range);
        let series =
            [("processes working", Some(&self.load.working)), ("CPUs busy", self.load.cpus.as_ref())];
        let series = series.into_iter().filter_map(|(name, heights)| {
            let heights = heights?;
            let values = parts(range, step_count.clamp(1, MAX_STEPS))
                .map(|part| Some(self.load.mean(heights, part)))
                .collect();
            Some(Series { name: name.into(), values, ..Series::default() })
        });
        Timeline {
            from_ns: range.from_ns,
            to_ns: range.to_ns,
            label: "at once".into(),
            unit: Unit::Count,
            series: series.collect(),
            peaks: None,
        }
    }
}

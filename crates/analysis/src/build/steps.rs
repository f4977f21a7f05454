//! What a build is made of. The other modules each work out a part of it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tracewell_base::FastMap;
use tracewell_model::tables::Process;
use tracewell_model::{ProcessId, TimeRange, Trace};

/// A process that is on a CPU for less of its time than this is only waiting, as `tee` and `sleep` are.
pub(super) const WORKING_SHARE: f64 = 0.02;

/// One process. The first step stands for the whole build, and is the parent of its outermost processes.
pub(super) struct Step {
    pub(super) process: Option<ProcessId>,
    pub(super) parent: usize,
    pub(super) life: TimeRange,
    pub(super) cpu_ns: Option<i64>,
    /// With its descendants.
    pub(super) total_cpu_ns: Option<i64>,
    /// It outlives its parent, as a compiler server does, so nothing waited for it.
    pub(super) is_background: bool,
    /// In the order in which they started.
    pub(super) children: Vec<usize>,
    /// Its part of `Build::own_times`.
    pub(super) own: Range<usize>,
    /// Its part of `Build::work_times`.
    pub(super) work: Range<usize>,
}

/// A stretch of time that is put down to one step. The links of a chain cover the build exactly.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub step: usize,
    pub time: TimeRange,
}

/// How many things were in progress, on average, in each equal tick of the build.
#[derive(Default)]
pub(super) struct Load {
    pub(super) from_ns: i64,
    pub(super) tick_ns: i64,
    pub(super) working: Vec<f64>,
    /// `None` if the trace holds no CPU time.
    pub(super) cpus: Option<Vec<f64>>,
}

pub(super) struct Layout {
    /// The steps of each row, in the order of time. They do not overlap.
    pub(super) rows: Vec<Vec<usize>>,
    pub(super) is_on_chain: Vec<bool>,
}

pub struct Build {
    pub(super) trace: Arc<Trace>,
    /// A parent comes before its children.
    pub(super) steps: Vec<Step>,
    pub(super) own_times: Vec<TimeRange>,
    pub(super) work_times: Vec<TimeRange>,
    /// How exactly it is known when a long-lived process worked.
    pub(super) bin_ns: i64,
    /// For long-lived steps, if the trace tells: stretches of their lives, in order, with the CPU time used in each.
    pub(super) uses: FastMap<usize, Vec<(TimeRange, f64)>>,
    pub(super) load: Load,
    pub(super) chain: Vec<Link>,
    /// The parts of the chain in which its step did not work, by step.
    pub(super) waits_on_chain: Vec<Link>,
    pub(super) commands: OnceLock<Vec<u64>>,
    pub(super) layout: OnceLock<Layout>,
}

pub(super) fn length_ns(range: TimeRange) -> i64 {
    range.to_ns - range.from_ns
}

pub(super) fn overlap_ns(a: TimeRange, b: TimeRange) -> i64 {
    a.to_ns.min(b.to_ns).saturating_sub(a.from_ns.max(b.from_ns)).max(0)
}

pub(super) fn add(sum: Option<i64>, part: Option<i64>) -> Option<i64> {
    sum.zip(part).map(|(sum, part)| sum.saturating_add(part)).or(sum).or(part)
}

pub(super) fn is_idle(cpu_ns: Option<i64>, over_ns: i64) -> bool {
    cpu_ns.is_some_and(|cpu_ns| (cpu_ns as f64) < WORKING_SHARE * over_ns as f64)
}

impl Build {
    pub(super) fn process(&self, step: usize) -> Option<&Process> {
        self.steps[step].process.map(|process| &self.trace.names.processes[process])
    }

    pub(super) fn name(&self, step: usize) -> &str {
        self.process(step).map_or("(nothing ran)", |process| process.name.as_deref().unwrap_or("(unknown)"))
    }

    pub(super) fn own_times(&self, step: usize) -> &[TimeRange] {
        &self.own_times[self.steps[step].own.clone()]
    }

    pub(super) fn own_ns(&self, step: usize, range: TimeRange) -> i64 {
        self.own_times(step).iter().map(|&own| overlap_ns(own, range)).sum()
    }

    pub(super) fn work_times(&self, step: usize) -> &[TimeRange] {
        &self.work_times[self.steps[step].work.clone()]
    }

    pub(super) fn work_ns(&self, step: usize, range: TimeRange) -> i64 {
        self.work_times(step).iter().map(|&work| overlap_ns(work, range)).sum()
    }

    /// How long it took: while it worked, and while it waited for something other than the build's own work.
    pub(super) fn taken_ns(&self, step: usize, range: TimeRange) -> i64 {
        let first = self.waits_on_chain.partition_point(|link| link.step < step);
        let waits = self.waits_on_chain[first..].iter().take_while(|link| link.step == step);
        self.work_ns(step, range) + waits.map(|link| overlap_ns(link.time, range)).sum::<i64>()
    }

    /// The processes that lived in `range`.
    pub(super) fn steps_in(&self, range: TimeRange) -> impl Iterator<Item = usize> {
        (1..self.steps.len())
            .filter(move |&step| range.overlaps(self.steps[step].life.from_ns, self.steps[step].life.to_ns))
    }

    /// The part of a step's CPU time that falls in `range`. Where nothing tells when it was used, it is spread evenly.
    pub(super) fn cpu_in(&self, step: usize, range: TimeRange) -> Option<i64> {
        let (life, cpu_ns) = (self.steps[step].life, self.steps[step].cpu_ns?);
        if overlap_ns(life, range) == length_ns(life) {
            return Some(cpu_ns);
        }
        let evenly = [(life, 1.0)];
        let uses = self.uses.get(&step).map_or(&evenly[..], Vec::as_slice);
        let used_in = |range| -> f64 {
            let part = |&(time, used): &(TimeRange, f64)| {
                used * overlap_ns(time, range) as f64 / length_ns(time) as f64
            };
            uses.iter().map(part).sum()
        };
        Some((cpu_ns as f64 * used_in(range) / used_in(life)).round() as i64)
    }

    /// The part of the build's time that lies in `range`.
    pub(super) fn span(&self, range: TimeRange) -> TimeRange {
        let life = self.steps[0].life;
        let from_ns = range.from_ns.clamp(life.from_ns, life.to_ns);
        TimeRange { from_ns, to_ns: range.to_ns.clamp(from_ns, life.to_ns) }
    }
}

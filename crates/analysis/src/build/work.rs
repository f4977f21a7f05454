//! When each process really worked. One that only waits, polls or copies output does not, and a pool's worker does only
//! while it is busy.

use tracewell_base::FastMap;
use tracewell_model::{Batch, Id, TimeRange};
use tracewell_query::{Picks, Role, spread};

use super::steps::{Build, Step, WORKING_SHARE, length_ns, overlap_ns};
use crate::sums::CpuTime;
use crate::{Analysis, PROCESS_ID, Result};

const BINS: i64 = 100;
const SHORTEST_BIN_NS: i64 = 50_000_000;
const LONGEST_BIN_NS: i64 = 1_000_000_000;
/// A process that lives for fewer bins than this is taken to work evenly.
const FEWEST_BINS: i64 = 3;
/// Under this share of what the busiest process uses at the time, one only keeps an eye on the work. With more processes
/// than CPUs, all get little.
const SHARE_OF_BUSIEST: f64 = 0.25;
/// A parent that uses this share of a CPU while its children live is not waiting for them.
const BESIDE_CHILDREN_SHARE: f64 = 0.25;
/// The members of a pipeline start and end within this of each other.
pub(super) const TOGETHER_NS: i64 = 50_000_000;

/// A stretch of one step's life, and the share of a CPU that it used then.
struct Effort {
    step: usize,
    time: TimeRange,
    rate: f64,
}

struct Bins {
    from_ns: i64,
    bin_ns: i64,
}

impl Bins {
    fn of(&self, time: TimeRange) -> std::ops::RangeInclusive<usize> {
        let bin = |time_ns: i64| (time_ns.saturating_sub(self.from_ns).max(0) / self.bin_ns) as usize;
        bin(time.from_ns)..=bin(time.to_ns.saturating_sub(1).max(time.from_ns))
    }

    fn time(&self, bin: usize) -> TimeRange {
        let from_ns = self.from_ns.saturating_add((bin as i64).saturating_mul(self.bin_ns));
        TimeRange { from_ns, to_ns: from_ns.saturating_add(self.bin_ns) }
    }
}

pub(super) fn common(a: TimeRange, b: TimeRange) -> TimeRange {
    let from_ns = a.from_ns.max(b.from_ns);
    TimeRange { from_ns, to_ns: a.to_ns.min(b.to_ns).max(from_ns) }
}

/// Calls `visit` with each stretch in which a step used CPU time, and with how many CPUs. It comes from context switches
/// or samples. Tells whether there were any.
pub(super) fn each_use_of_cpu(
    steps: &[Step],
    analysis: &Analysis,
    mut visit: impl FnMut(usize, TimeRange, f64),
) -> Result<bool> {
    let CpuTime { scan, used } = analysis.cpu_time(TimeRange::ALL)?;
    let mut step_of = vec![None; analysis.trace.names.processes.len()];
    steps
        .iter()
        .enumerate()
        .for_each(|(position, step)| _ = step.process.map(|id| step_of[id.index()] = Some(position)));
    let mut picks = Picks::default();
    let process = picks.add(scan.relation.find(PROCESS_ID)?);
    let start = picks.add(scan.relation.find("time_ns")?);
    let used = picks.add(scan.relation.find(used)?);
    let spread = picks.add_optional(scan.relation.role(Role::Spread));
    scan.map_each(picks.fields(), std::convert::identity, |batch: Batch| {
        for row in 0..batch.rows {
            let Some(step) = batch[process].int(row).and_then(|id| step_of[id as usize]) else { continue };
            let from_ns = batch[start].int(row).unwrap_or(0);
            let used_ns = batch[used].number(row).unwrap_or(0.0).max(0.0);
            let spread_ns = spread.and_then(|spread| batch[spread].number(row));
            let (length_ns, height) = spread::length_and_height(used_ns, spread_ns);
            visit(step, TimeRange { from_ns, to_ns: from_ns.saturating_add(length_ns as i64) }, height);
        }
    })?;
    Ok(scan.relation.row_count() > 0 && !scan.is_empty()?)
}

impl Build {
    /// As `tee` does: in a pipeline, it writes what it reads, once or twice, and is not what the others wait for.
    pub(super) fn only_copies(&self, position: usize) -> bool {
        let step = &self.steps[position];
        let Some((read, written)) =
            self.process(position).and_then(|row| row.read_bytes.zip(row.written_bytes))
        else {
            return false;
        };
        let copies = read > 0 && (0.8..2.2).contains(&(written as f64 / read as f64));
        let is_light = step.cpu_ns.is_some_and(|cpu_ns| cpu_ns < length_ns(step.life) / 2);
        let siblings = &self.steps[step.parent].children;
        let first = siblings
            .partition_point(|&other| self.steps[other].life.from_ns < step.life.from_ns - TOGETHER_NS);
        let mut earlier = siblings[first..].iter().take_while(|&&other| other != position);
        copies
            && is_light
            && earlier.any(|&other| (self.steps[other].life.to_ns - step.life.to_ns).abs() < TOGETHER_NS)
    }

    /// Also fills `uses`.
    fn efforts(&mut self, analysis: &Analysis, bins: &Bins) -> Result<Vec<Effort>> {
        let is_long = |step: usize| length_ns(self.steps[step].life) >= FEWEST_BINS * bins.bin_ns;
        let mut used: FastMap<(usize, usize), f64> = FastMap::default();
        let has_times = each_use_of_cpu(&self.steps, analysis, |step, time, height| {
            let time = common(time, self.steps[step].life);
            for bin in bins.of(time).filter(|_| is_long(step)) {
                *used.entry((step, bin)).or_default() += height * overlap_ns(time, bins.time(bin)) as f64;
            }
        })?;
        let mut efforts = Vec::new();
        let mut uses: FastMap<usize, Vec<(TimeRange, f64)>> = FastMap::default();
        for ((step, bin), used_ns) in used {
            let time = common(bins.time(bin), self.steps[step].life);
            if used_ns > 0.0 {
                uses.entry(step).or_default().push((time, used_ns));
            }
            let own = self.own_times(step);
            let own = &own[own.partition_point(|own| own.to_ns <= time.from_ns)..];
            let own = || own.iter().take_while(|own| own.from_ns < time.to_ns).map(|&own| common(own, time));
            let own_ns = own().map(length_ns).sum::<i64>() as f64;
            if used_ns - own_ns >= BESIDE_CHILDREN_SHARE * length_ns(time) as f64 {
                efforts.push(Effort { step, time, rate: used_ns / length_ns(time).max(1) as f64 });
            } else {
                efforts.extend(own().map(|time| Effort { step, time, rate: used_ns / own_ns.max(1.0) }));
            }
        }
        for step in (1..self.steps.len()).filter(|&step| !has_times || !is_long(step)) {
            let rate = match self.steps[step].cpu_ns {
                Some(cpu_ns) => cpu_ns as f64 / self.own_ns(step, TimeRange::ALL).max(1) as f64,
                None => f64::from(!self.steps[step].is_background),
            };
            efforts.extend(self.own_times(step).iter().map(|&time| Effort { step, time, rate }));
        }
        uses.values_mut().for_each(|own| own.sort_unstable_by_key(|(time, _)| time.from_ns));
        self.uses = uses;
        efforts.retain(|effort| effort.rate >= WORKING_SHARE && length_ns(effort.time) > 0);
        Ok(efforts)
    }

    /// Fills `work_times`, and each step's part of them.
    pub(super) fn find_work(&mut self, analysis: &Analysis) -> Result<()> {
        let life = self.steps[0].life;
        let bin_ns =
            (length_ns(life) / BINS).clamp(SHORTEST_BIN_NS, LONGEST_BIN_NS).max(length_ns(life) >> 20);
        let bins = Bins { from_ns: life.from_ns, bin_ns };
        let copies: Vec<bool> = (0..self.steps.len()).map(|step| self.only_copies(step)).collect();
        let mut efforts = self.efforts(analysis, &bins)?;
        efforts.retain(|effort| !copies[effort.step]);

        let mut busiest = vec![0.0_f64; bins.of(life).end() + 1];
        for effort in &efforts {
            for bin in bins.of(effort.time) {
                let share_of_bin = overlap_ns(effort.time, bins.time(bin)) as f64 / bin_ns as f64;
                busiest[bin] = busiest[bin].max(effort.rate.min(1.0) * share_of_bin);
            }
        }
        efforts
            .retain(|effort| bins.of(effort.time).any(|bin| effort.rate >= SHARE_OF_BUSIEST * busiest[bin]));
        efforts.sort_unstable_by_key(|effort| (effort.step, effort.time.from_ns));
        for own in efforts.chunk_by(|a, b| a.step == b.step) {
            let first = self.work_times.len();
            for run in own.chunk_by(|a, b| a.time.to_ns == b.time.from_ns) {
                self.work_times
                    .push(TimeRange { from_ns: run[0].time.from_ns, to_ns: run[run.len() - 1].time.to_ns });
            }
            self.steps[own[0].step].work = first..self.work_times.len();
        }
        self.bin_ns = bin_ns;
        Ok(())
    }
}

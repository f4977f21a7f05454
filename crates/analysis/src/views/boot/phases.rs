//! A boot's phases, as Microsoft's guide to on/off transitions bounds them.

use tracewell_model::tables::{DiskIo, Sample, Slice};
use tracewell_model::{Row, Trace};

use super::step::{Kind, Step};
use super::steps::EXPLORER_START;
use crate::{Analysis, Result};

/// A boot is over when the machine has been idle this long in all. That time is not part of it.
pub const IDLE_TO_FINISH_NS: i64 = 10_000_000_000;
const TICK_NS: i64 = 100_000_000;
/// A tick is idle if the CPUs and the disks were each at most this busy.
const BUSY_SHARE: f64 = 0.2;
/// Two hours.
const MOST_TICKS: i64 = 72_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Until smss.exe starts.
    PreSession,
    /// Until winlogon.exe starts.
    Session,
    /// Until explorer.exe starts.
    Winlogon,
    /// Until the desktop is ready.
    Explorer,
    /// Until the machine is idle.
    PostBoot,
}

impl Phase {
    pub const ALL: [Self; 5] =
        [Self::PreSession, Self::Session, Self::Winlogon, Self::Explorer, Self::PostBoot];

    /// As in WPA.
    pub fn name(self) -> &'static str {
        ["Pre Session Init", "Session Init", "Winlogon Init", "Explorer Init", "Post Boot"][self as usize]
    }
}

fn first_start(trace: &Trace, program: &str, after_ns: i64) -> Option<i64> {
    let is_it = |name: &Option<String>| name.as_deref().is_some_and(|name| is_program(name, program));
    let processes = trace.names.processes.iter().filter(|process| is_it(&process.name));
    processes.filter_map(|process| process.start_ns).filter(|&start_ns| start_ns >= after_ns).min()
}

fn is_program(name: &str, program: &str) -> bool {
    name.split('.').next().is_some_and(|stem| stem.eq_ignore_ascii_case(program))
}

/// Each later session has an smss.exe too, beside the first one, which never ends.
fn is_from_boot(trace: &Trace) -> bool {
    let mut processes = trace.names.processes.iter();
    !processes.any(|process| {
        process.start_ns.is_none() && process.name.as_deref().is_some_and(|name| is_program(name, "smss"))
    })
}

pub(super) fn find(analysis: &Analysis, steps: &[Step]) -> Result<Vec<Step>> {
    let trace = &*analysis.trace;
    if !is_from_boot(trace) || first_start(trace, "smss", 0).is_none() {
        return Ok(Vec::new());
    }
    let mut phases = Vec::new();
    let mut from_ns = 0;
    for phase in Phase::ALL {
        let end_ns = match phase {
            Phase::PreSession => first_start(trace, "smss", from_ns),
            Phase::Session => first_start(trace, "winlogon", from_ns),
            Phase::Winlogon => first_start(trace, "explorer", from_ns),
            Phase::Explorer => {
                let ends = steps.iter().filter(|step| step.name == EXPLORER_START).map(Step::end_ns);
                // Without Shell-Core's events, nothing says that the desktop was not ready.
                let Some(end_ns) = ends.filter(|&end_ns| end_ns >= from_ns).min() else { break };
                Some(end_ns)
            }
            Phase::PostBoot if trace.row_count(Slice::TABLE) + trace.row_count(Sample::TABLE) == 0 => break,
            Phase::PostBoot => idle_from(trace, from_ns)?,
        };
        let duration_ns = (end_ns.unwrap_or(trace.manifest.duration_ns) - from_ns).max(0);
        let step = Step::new(Kind::Phase, phase.name().into(), from_ns, duration_ns);
        phases.push(Step { is_unfinished: end_ns.is_none(), ..step });
        let Some(end_ns) = end_ns else { break };
        from_ns = end_ns;
    }
    Ok(phases)
}

/// The busy time in each tick.
struct Ticks {
    from_ns: i64,
    busy_ns: Vec<i64>,
}

impl Ticks {
    fn add(&mut self, time_ns: i64, duration_ns: i64) {
        let mut now_ns = time_ns.saturating_sub(self.from_ns).max(0);
        let end_ns = time_ns.saturating_add(duration_ns).saturating_sub(self.from_ns);
        while now_ns < end_ns
            && let Some(busy_ns) = self.busy_ns.get_mut((now_ns / TICK_NS) as usize)
        {
            let next_ns = end_ns.min((now_ns / TICK_NS + 1) * TICK_NS);
            *busy_ns += next_ns - now_ns;
            now_ns = next_ns;
        }
    }
}

/// When the boot ended; `None` if the trace ends before the machine has been idle for long enough.
fn idle_from(trace: &Trace, from_ns: i64) -> Result<Option<i64>> {
    let count = ((trace.manifest.duration_ns - from_ns) / TICK_NS).clamp(0, MOST_TICKS) as usize;
    let [mut cpus, mut disks] = [(); 2].map(|()| Ticks { from_ns, busy_ns: vec![0; count] });
    let names = &trace.names;
    if trace.row_count(Slice::TABLE) > 0 {
        trace.for_each(|row: Slice| {
            if row.thread.is_some_and(|thread| names.threads[thread].tid != Some(0)) {
                cpus.add(row.time_ns, row.duration_ns);
            }
        })?;
    } else {
        trace.for_each(|row: Sample| {
            if !row.idle && names.sample_kinds[row.kind].is_time() {
                cpus.add(row.time_ns, row.weight as i64);
            }
        })?;
    }
    // Requests that overlap keep the disks busy once.
    let mut busy_until_ns = 0;
    trace.for_each(|row: DiskIo| {
        let start_ns = row.time_ns.max(busy_until_ns);
        busy_until_ns = start_ns.max(row.time_ns.saturating_add(row.duration_ns));
        disks.add(start_ns, busy_until_ns - start_ns);
    })?;

    let most_ns = BUSY_SHARE * TICK_NS as f64;
    let cpu_count = f64::from(trace.manifest.machine.cpus.map_or(1, u32::from).max(1));
    let is_idle = |&tick: &usize| {
        cpus.busy_ns[tick] as f64 <= most_ns * cpu_count && disks.busy_ns[tick] as f64 <= most_ns
    };
    let last = (0..count).filter(is_idle).nth((IDLE_TO_FINISH_NS / TICK_NS) as usize - 1);
    Ok(last.map(|tick| from_ns + (tick as i64 + 1) * TICK_NS - IDLE_TO_FINISH_NS))
}

//! Opens a recording's events on every CPU, settling for less where the kernel refuses more.
//!
//! What is allowed is found by trying: it depends on capabilities, sysctls, seccomp, security modules and the
//! kernel's configuration, and no one setting tells.

use std::io;
use std::os::fd::OwnedFd;

use super::Ring;
use super::event::Event;
use crate::Error;
use crate::linux::remedy;

/// A record's length has 16 bits, and the kernel shortens the copy to fit.
const LARGEST_STACK_COPY: usize = 65_528;
/// Holds 256 samples, each of which takes its full room however little stack there is.
const LARGEST_SAMPLE_RING: usize = 16 << 20;
/// With its task ring, this fits the 516 KiB for each CPU that any user may lock by default.
const SMALLEST_USEFUL_RING: usize = 256 << 10;
const ALL_SAMPLE_RINGS: usize = 256 << 20;
const FEWEST_SAMPLES_IN_RING: usize = 16;

/// Events that record whatever the opening thread launches next, and all its descendants.
pub struct Sources {
    /// Rings apart from the samples', so that a flood of those cannot cost a mapping or an exec.
    pub task_rings: Vec<Ring>,
    pub sample_rings: Vec<Ring>,
    pub with_kernel: bool,
    pub stack_bytes: usize,
    /// The kernel swaps the events of a parent and a child that inherited all of them. The child would then
    /// hold the originals, which report no CPU time at exit. One event that is not inherited prevents that.
    _not_inherited: OwnedFd,
}

enum Failure {
    Open(io::Error),
    Map(io::Error),
}

impl Sources {
    pub fn open(period_ns: u64) -> Result<Self, Error> {
        let cpus = online_cpus();
        let share = (ALL_SAMPLE_RINGS / cpus.len().max(1)).clamp(2 << 20, LARGEST_SAMPLE_RING);
        let mut ring_bytes = 1 << share.ilog2();
        let mut with_kernel = true;
        loop {
            match Self::open_exactly(&cpus, period_ns, with_kernel, ring_bytes) {
                Ok(sources) => return Ok(sources),
                Err(Failure::Open(error))
                    if with_kernel && error.kind() == io::ErrorKind::PermissionDenied =>
                {
                    with_kernel = false;
                }
                Err(Failure::Open(error)) => return Err(remedy::events_refused(error)),
                Err(Failure::Map(_)) if ring_bytes > SMALLEST_USEFUL_RING => ring_bytes /= 2,
                Err(Failure::Map(error)) => return Err(remedy::rings_refused(error)),
            }
        }
    }

    fn open_exactly(
        cpus: &[u16],
        period_ns: u64,
        with_kernel: bool,
        ring_bytes: usize,
    ) -> Result<Self, Failure> {
        let rings = |event: Event, size| -> Result<Vec<_>, _> {
            let ring =
                |&cpu| Ring::map(event.open(Some(cpu)).map_err(Failure::Open)?, size).map_err(Failure::Map);
            cpus.iter().map(ring).collect()
        };
        let stack_bytes = (ring_bytes / FEWEST_SAMPLES_IN_RING).min(LARGEST_STACK_COPY);
        let samples = Event::samples(period_ns, with_kernel, stack_bytes as u32, (ring_bytes / 4) as u32);
        Ok(Self {
            sample_rings: rings(samples, ring_bytes)?,
            task_rings: rings(Event::task_changes(), (ring_bytes / 16).max(SMALLEST_USEFUL_RING / 2))?,
            with_kernel,
            stack_bytes,
            _not_inherited: Event::inert().open(None).map_err(Failure::Open)?,
        })
    }

    pub fn rings(&self) -> impl Iterator<Item = &Ring> {
        self.task_rings.iter().chain(&self.sample_rings)
    }

    /// Whether a limit on locked memory made the copies of the stack shorter than they can be.
    pub fn has_short_stack_copies(&self) -> bool {
        self.stack_bytes < LARGEST_STACK_COPY
    }
}

/// All of them, not only ours: the command may widen its affinity.
fn online_cpus() -> Vec<u16> {
    let list = std::fs::read_to_string("/sys/devices/system/cpu/online").ok();
    list.as_deref().and_then(parse_cpu_list).unwrap_or_else(|| {
        let allowed = rustix::thread::sched_getaffinity(None).unwrap_or_default();
        (0..rustix::thread::CpuSet::MAX_CPU)
            .filter(|&cpu| allowed.is_set(cpu))
            .map(|cpu| cpu as u16)
            .collect()
    })
}

/// Reads a list such as `0-3,8`.
fn parse_cpu_list(list: &str) -> Option<Vec<u16>> {
    let mut cpus = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<u16>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    #[test]
    fn cpu_lists_may_have_gaps() {
        assert_eq!(super::parse_cpu_list("0-2,5,8-9\n"), Some(vec![0, 1, 2, 5, 8, 9]));
        assert_eq!(super::parse_cpu_list(""), None);
    }
}

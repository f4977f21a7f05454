//! Opens a recording's events on every CPU, settling for less where the kernel refuses more.
//!
//! What is allowed is found by trying: it depends on capabilities, sysctls, seccomp, security modules and the
//! kernel's configuration, and no one setting tells.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use super::event::{Event, Target, enable, redirect, set_filter};
use super::ring::Ring;
use crate::Error;
use crate::linux::ring_bytes::RecordBytes;
use crate::linux::{cpus, remedy};

/// A record's length has 16 bits, and the kernel shortens the copy to fit.
const LARGEST_STACK_COPY: usize = 65_528;
/// Holds 256 samples, each of which takes its full room however little stack there is.
const LARGEST_SAMPLE_RING: usize = 16 << 20;
/// With its task ring, this fits the 516 KiB for each CPU that any user may lock by default.
const SMALLEST_USEFUL_RING: usize = 256 << 10;
const ALL_SAMPLE_RINGS: usize = 128 << 20;
const ROOM_FOR_TRACEPOINTS: usize = 4;
const FEWEST_SAMPLES_IN_RING: usize = 16;

/// An event that stands in for a BPF program. It writes among the samples.
pub struct Extra {
    pub event: Event<'static>,
    pub filter: Option<CString>,
    /// It happens in interrupts, so it is taken whichever task is running.
    pub is_of_any_task: bool,
}

fn map_rings(cpus: &[u16], size: usize, wake_after_bytes: u32) -> Result<Vec<Ring>, Error> {
    let ring = |&cpu| {
        let owner = Event::inert(wake_after_bytes).open(Target::OwnThread, Some(cpu));
        Ring::map(owner.map_err(remedy::events_refused)?, size).map_err(remedy::rings_refused)
    };
    cpus.iter().map(ring).collect()
}

/// Halves `ring_bytes` until the limit on locked memory allows what `map` asks for.
fn within_limit<T>(ring_bytes: &mut usize, map: impl Fn(usize) -> Result<T, Error>) -> Result<T, Error> {
    loop {
        match map(*ring_bytes) {
            Err(_) if *ring_bytes > SMALLEST_USEFUL_RING => *ring_bytes /= 2,
            mapped => return mapped,
        }
    }
}

/// Rings, and the events that write to them.
///
/// Each ring belongs to an event of the opening thread that is not inherited. That also keeps the kernel from
/// swapping this thread's events with a child's, which would then report no CPU time at its exit.
pub struct Sources {
    /// Rings apart from the samples', so that a flood of those cannot cost a mapping or an exec. The reader is woken
    /// for every record if it wants mappings, since binaries can be had only while they last.
    pub task_rings: Vec<Ring>,
    pub sample_rings: Vec<Ring>,
    pub task_events: Vec<OwnedFd>,
    pub sample_events: Vec<OwnedFd>,
    /// Also those that are offline. A task's events can be opened there, but not a whole CPU's.
    pub cpus: Vec<u16>,
    pub with_kernel: bool,
    with_mappings: bool,
    pub stack_bytes: usize,
    period_ns: Option<u64>,
    /// Otherwise each target gets a timer of its own.
    samples_each_cpu: bool,
    ring_bytes: usize,
    extras: Vec<Extra>,
}

impl Sources {
    /// With no period there are no samples. `buffer_bytes` is shared among the CPUs.
    pub fn open(
        period_ns: Option<u64>,
        buffer_bytes: Option<u64>,
        with_mappings: bool,
    ) -> Result<Self, Error> {
        let cpus = cpus::present();
        let usual = (ALL_SAMPLE_RINGS / cpus.len().max(1)).clamp(2 << 20, LARGEST_SAMPLE_RING);
        let share = buffer_bytes
            .map_or(usual, |bytes| (bytes as usize / cpus.len().max(1)).max(SMALLEST_USEFUL_RING));
        let mut ring_bytes = 1 << share.ilog2();
        let (sample_rings, task_rings) = within_limit(&mut ring_bytes, |ring_bytes| {
            let sampled = if period_ns.is_some() { &cpus[..] } else { &[] };
            let samples = map_rings(sampled, ring_bytes, (ring_bytes / 4) as u32)?;
            let bytes = (ring_bytes / 16).max(SMALLEST_USEFUL_RING / 2);
            Ok((samples, map_rings(&cpus, bytes, if with_mappings { 1 } else { bytes as u32 / 4 })?))
        })?;
        let stack_bytes = (ring_bytes / FEWEST_SAMPLES_IN_RING).min(LARGEST_STACK_COPY);
        let try_sampling =
            |with_kernel| Event::samples(1 << 20, with_kernel, 8).open(Target::OwnThread, None);
        let with_kernel = try_sampling(true).is_ok();
        if !with_kernel && period_ns.is_some() {
            try_sampling(false).map_err(remedy::events_refused)?;
        }
        Ok(Self {
            task_rings,
            sample_rings,
            task_events: Vec::new(),
            sample_events: Vec::new(),
            cpus,
            with_kernel,
            with_mappings,
            stack_bytes,
            period_ns,
            samples_each_cpu: false,
            ring_bytes,
            extras: Vec::new(),
        })
    }

    /// Before anything is followed. `needs_room` is for events that copy stacks far more often than a timer does.
    pub fn add_extras(&mut self, extras: Vec<Extra>, needs_room: bool) -> Result<(), Error> {
        if needs_room {
            self.sample_rings.clear();
            self.ring_bytes *= ROOM_FOR_TRACEPOINTS;
        }
        if self.sample_rings.is_empty() && !extras.is_empty() {
            let map = |bytes| map_rings(&self.cpus, bytes, (bytes / 16) as u32);
            self.sample_rings = within_limit(&mut self.ring_bytes, map)?;
        }
        self.extras = extras;
        Ok(())
    }

    fn open_extras(&self, only_cpu: Option<u16>, target: Option<Target<'_>>) -> io::Result<Vec<OwnedFd>> {
        let mut all = Vec::new();
        for extra in self.extras.iter().filter(|extra| extra.is_of_any_task == target.is_none()) {
            let events = self.open_on(
                only_cpu,
                extra.event,
                target.unwrap_or(Target::Everything),
                &self.sample_rings,
            )?;
            if let Some(filter) = &extra.filter {
                events.iter().try_for_each(|event| set_filter(event, filter))?;
            }
            all.extend(events);
        }
        Ok(all)
    }

    /// Starts the extra events that are of any task.
    pub fn follow_interrupts(&mut self, only_cpu: Option<u16>) -> io::Result<()> {
        let events = self.open_extras(only_cpu, None)?;
        events.iter().try_for_each(enable)?;
        self.sample_events.extend(events);
        Ok(())
    }

    /// On one CPU, or else on all that have room for it.
    fn open_on(
        &self,
        only_cpu: Option<u16>,
        event: Event<'_>,
        target: Target<'_>,
        rings: &[Ring],
    ) -> io::Result<Vec<OwnedFd>> {
        let mut events = Vec::new();
        for (&cpu, ring) in
            self.cpus.iter().zip(rings).filter(|(cpu, _)| only_cpu.is_none_or(|only| only == **cpu))
        {
            match event.open(target, Some(cpu)) {
                Ok(event) => {
                    redirect(&event, ring.as_fd())?;
                    events.push(event);
                }
                Err(cause)
                    if cause.raw_os_error() == Some(libc::ENODEV) && !cpus::online().contains(&cpu) => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(events)
    }

    fn open_timers(&self, only_cpu: Option<u16>, target: Target<'_>) -> io::Result<Vec<OwnedFd>> {
        let Some(period_ns) = self.period_ns else { return Ok(Vec::new()) };
        // A CPU's timer that kept step with the scheduler's tick would favour some threads, by a tenth or more.
        let drift_ns = if matches!(target, Target::Everything) { period_ns * 3 / 1000 } else { 0 };
        let timer = Event::samples(period_ns + drift_ns, self.with_kernel, self.stack_bytes as u32);
        self.open_on(only_cpu, timer, target, &self.sample_rings)
    }

    /// Samples with one timer for each CPU, where that is allowed; or goes on to do so on a CPU that has come online.
    /// `filter` must give a timer what chooses the threads, and tell whether it could.
    pub fn sample_each_cpu(&mut self, only_cpu: Option<u16>, mut filter: impl FnMut(OwnedFd) -> bool) {
        if only_cpu.is_some() && !self.samples_each_cpu {
            return;
        }
        for timer in self.open_timers(only_cpu, Target::Everything).unwrap_or_default() {
            if !timer.try_clone().is_ok_and(&mut filter) {
                return;
            }
            self.samples_each_cpu = true;
            self.sample_events.push(timer);
        }
    }

    pub fn follow(
        &mut self,
        only_cpu: Option<u16>,
        target: Target<'_>,
        with_cpu_time: bool,
    ) -> io::Result<()> {
        let changes = Event::task_changes(self.with_mappings, with_cpu_time);
        let changes = self.open_on(only_cpu, changes, target, &self.task_rings)?;
        let mut sampled =
            if self.samples_each_cpu { Vec::new() } else { self.open_timers(only_cpu, target)? };
        sampled.extend(self.open_extras(only_cpu, Some(target))?);
        if !matches!(target, Target::Children) {
            changes.iter().chain(&sampled).try_for_each(enable)?;
        }
        self.task_events.extend(changes);
        self.sample_events.extend(sampled);
        Ok(())
    }

    /// Those of tasks, and those of samples.
    pub fn count_events(&self) -> (usize, usize) {
        (self.task_events.len(), self.sample_events.len())
    }

    pub fn close_events_since(&mut self, (task_events, sample_events): (usize, usize)) {
        self.task_events.truncate(task_events);
        self.sample_events.truncate(sample_events);
    }

    /// How many records the kernel has dropped of these events in all, where it says.
    pub fn lost_in_all(events: &[OwnedFd]) -> u64 {
        let lost = |event| {
            let mut count_and_lost = [0; 16];
            let length = rustix::io::read(event, &mut count_and_lost).ok()?;
            RecordBytes::new(&count_and_lost[..length], &[]).word(8)
        };
        events.iter().filter_map(lost).sum()
    }

    pub fn rings(&self) -> impl Iterator<Item = &Ring> {
        self.task_rings.iter().chain(&self.sample_rings)
    }

    pub fn has_timers_of_threads(&self) -> bool {
        self.period_ns.is_some() && !self.samples_each_cpu
    }

    /// Whether a limit on locked memory made the copies of the stack shorter than they can be.
    pub fn has_short_stack_copies(&self) -> bool {
        !self.sample_rings.is_empty() && self.stack_bytes < LARGEST_STACK_COPY
    }
}

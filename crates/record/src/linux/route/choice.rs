//! Takes the most complete route that the kernel allows, and notes what a lesser one costs.

use aya::maps::{MapData, RingBuf};
use tracewell_model::TraceWriter;

use super::Route;
use super::bpf::BpfRoute;
use super::perf::PerfRoute;
use super::polling::PollingRoute;
use super::ptrace::PtraceRoute;
use crate::flags::{self, Flags};
use crate::linux::bpf::{self, Programs, Settings};
use crate::linux::follow::{Duties, Requests, Stopper};
use crate::linux::heap::{self, Preload};
use crate::linux::hits::{self, Hits, Offer};
use crate::linux::kernel_names::KernelNames;
use crate::linux::known_stacks::KnownStacks;
use crate::linux::perf::{Counter, Event, Extra, Sources};
use crate::linux::providers::Point;
use crate::linux::runtimes::Runtimes;
use crate::linux::scope::{Bounds, Kind};
use crate::linux::stacks::Stacks;
use crate::linux::unseen_heaps::Sampling;
use crate::linux::unwind::deep::DeepStacks;
use crate::linux::watch::{Evidence, Watch};
use crate::linux::{cpus, diagnostics, follow, procfs, remedy};
use crate::{Error, Options, Problem, Scope};

/// For command lines and exits alone, and for flags and providers.
const QUIET_RING_BYTES: u64 = 8 << 20;
const BUSY_RING_BYTES: u64 = 32 << 20;
/// Samples of Python, of Go's runtime and of deep stacks come through that ring too. This is for each CPU, at 1 kHz.
const ROOM_FOR_SAMPLES: u64 = 4 << 20;
const MOST_ROOM_FOR_SAMPLES: u64 = 128 << 20;
const RING_BYTES: std::ops::RangeInclusive<u64> = 1 << 20..=1 << 30;

const ROOT_ADDS: &str = "Root would add each wait's own stack, the kernel's frames, and who woke whom.";

fn usual_ring_bytes(is_busy: bool, cpus: usize, hz: u32) -> u64 {
    let for_events = if is_busy { BUSY_RING_BYTES } else { QUIET_RING_BYTES };
    let for_samples = ROOM_FOR_SAMPLES * cpus as u64 * u64::from(hz) / 1000;
    for_events.max(for_samples.min(MOST_ROOM_FOR_SAMPLES))
}

/// What is to be recorded.
pub struct Wanted<'a> {
    pub options: &'a Options,
    pub bounds: &'a Bounds,
    pub flags: &'a Flags,
    pub stacks: &'a Flags,
    pub counters: &'a [Counter],
    pub points: &'a [Point],
}

/// A route, and what it gives.
pub struct Chosen<'a> {
    pub route: Box<dyn Route>,
    pub stacks: Stacks,
    /// The flags that it cannot serve.
    pub failed: Vec<(&'a str, Problem)>,
    /// Of its timer samples.
    pub period_ns: Option<i64>,
    pub follows_mappings: bool,
    pub has_programs: bool,
    pub heap_sampling: Option<Sampling>,
    pub watch: Option<Watch>,
    pub hits: Option<Hits>,
}

impl<'a> Wanted<'a> {
    pub fn choose(&self, writer: &mut TraceWriter) -> Result<Chosen<'a>, Error> {
        let options = self.options;
        let period_ns = self.period_ns(options.hz).map(i64::cast_unsigned);
        let sources = match Sources::open(period_ns, options.buffer_bytes, options.needs_mappings()) {
            Ok(sources) => sources,
            Err(error) if !self.is_useful_without_events() => return Err(error),
            Err(error) => {
                let refusal = remedy::problem_of(error);
                return Ok(self.traced(&refusal, writer).unwrap_or_else(|| self.polled(&refusal, writer)));
            }
        };
        let refusal = match Programs::load(&self.settings()) {
            Ok((programs, ring)) => return self.with_programs(sources, programs, ring, writer),
            Err(refusal) => refusal,
        };
        if let Some(point) = self.points.first() {
            return Err(unavailable(point, refusal));
        }
        // Perf events alone miss the command lines of short processes, and know no memory or I/O.
        if options.is_overview
            && let Some(traced) = self.traced(&refusal, writer)
        {
            return Ok(traced);
        }
        note_limits(&sources, writer);
        Ok(self.with_perf_alone(sources, &refusal, writer))
    }

    /// Tracepoints stand in for the programs where they are allowed. Records of switches need no permission.
    fn with_perf_alone(
        &self,
        mut sources: Sources,
        refusal: &Problem,
        writer: &mut TraceWriter,
    ) -> Chosen<'a> {
        let kernel_names = if self.has_kernel_frames(&sources) {
            KernelNames::start_reading()
        } else {
            KernelNames::default()
        };
        let Offer { flags: mut served, mut extras, decoder } =
            hits::offer(self.flags, self.stacks, self.bounds.kind == Kind::Machine);
        let has_tracepoints = !served.is_empty();
        if self.flags.has(flags::CSWITCH) {
            extras.push(Extra { event: Event::switches(), filter: None, is_of_any_task: false });
            served.push(flags::CSWITCH);
        }
        if sources.add_extras(extras, has_tracepoints && self.options.buffer_bytes.is_none()).is_err() {
            served.clear();
        }
        let route = Box::new(PerfRoute::new(sources, false));
        let mut chosen = self.without_programs(route, self.period_ns(self.options.hz), refusal);
        chosen.stacks = Stacks::new(kernel_names, None, None);
        // Only processes that were named are ours to stop.
        if self.bounds.kind.is_tree() && !self.options.avoids_ptrace {
            chosen.stacks.stopper = Stopper::Recorder;
        }
        chosen.failed.retain(|(flag, _)| !served.contains(&flags::source_of(flag)));
        if served.contains(&flags::CSWITCH) {
            chosen.watch = Some(Watch::new(Evidence::Switches, self.stacks.has(flags::CSWITCH)));
        }
        if has_tracepoints && !served.is_empty() {
            chosen.stacks.kernel_names.wait();
            let message = format!(
                "Tracepoints stood in for BPF ({}). Stacks are shallower, lock holders are only inferred, and files that are \
                 open only for a moment may have no path.",
                refusal.cause
            );
            diagnostics::warn("tracepoints_in_place_of_bpf", message, &refusal.remedy, writer);
            chosen.hits = Some(Hits::new(decoder, self.flags.clone(), self.stacks.clone()));
        } else if chosen.watch.is_some() {
            let message = format!("The stacks of waits were sampled every few milliseconds. {ROOT_ADDS}");
            diagnostics::warn("waits_sampled", message, &refusal.remedy, writer);
        }
        chosen
    }

    fn has_kernel_frames(&self, sources: &Sources) -> bool {
        sources.with_kernel && self.options.needs_mappings()
    }

    fn period_ns(&self, hz: u32) -> Option<i64> {
        self.flags.has(flags::PROFILE).then_some(1_000_000_000 / i64::from(hz))
    }

    /// A command is worth running in any case.
    fn is_useful_without_events(&self) -> bool {
        let has_something = self.options.scope == Scope::Command || !self.flags.has(flags::PROFILE);
        has_something && self.points.is_empty() && procfs::is_our_own()
    }

    fn is_busy(&self) -> bool {
        !self.points.is_empty() || self.flags.iter().any(bpf::needs_programs)
    }

    fn settings(&self) -> Settings<'_> {
        let hz = if self.flags.has(flags::PROFILE) { self.options.hz } else { 0 };
        let usual_bytes = usual_ring_bytes(self.is_busy(), cpus::online().len(), hz);
        let bytes =
            self.options.buffer_bytes.unwrap_or(usual_bytes).clamp(*RING_BYTES.start(), *RING_BYTES.end());
        let Self { bounds, flags, stacks, .. } = *self;
        Settings { bounds, flags, stacks, providers: self.points.len(), ring_bytes: 1 << bytes.ilog2() }
    }

    fn with_programs(
        &self,
        mut sources: Sources,
        mut programs: Programs,
        ring: RingBuf<MapData>,
        writer: &mut TraceWriter,
    ) -> Result<Chosen<'a>, Error> {
        let mut kernel_names = match self.has_kernel_frames(&sources) {
            true => KernelNames::with_programs(&mut programs),
            false => KernelNames::default(),
        };
        if self.is_busy() {
            kernel_names.wait();
        }
        let mut failed: Vec<(&str, Problem)> = programs.start(self.flags, self.counters);
        let first_cpu = cpus::online().first().copied();
        let mut preload = None;
        let mut heap_sampling = None;
        if self.flags.has(flags::HEAP) {
            match self.sample_heaps(first_cpu, &mut programs, writer) {
                Ok(library) => {
                    heap_sampling =
                        Some(if library.is_some() { Sampling::Preloaded } else { Sampling::Probed });
                    preload = library;
                }
                Err(problem) => failed.push((flags::HEAP, problem)),
            }
        }
        for (number, point) in (0..).zip(self.points) {
            point.attach(number, first_cpu, &mut programs).map_err(|problem| unavailable(point, problem))?;
        }
        sources.sample_each_cpu(None, |timer| programs.filter_samples(timer));
        note_limits(&sources, writer);
        let known = programs.take_map("known_stacks").map(KnownStacks::new);
        let deep = programs.take_map("outer_slots").map(DeepStacks::new);
        let mut stacks = Stacks::new(kernel_names, known, deep);
        stacks.runtimes = Runtimes::with_programs(&mut programs);
        Ok(Chosen {
            route: Box::new(BpfRoute::new(PerfRoute::new(sources, true), programs, ring, preload)),
            stacks,
            failed,
            period_ns: self.period_ns(self.options.hz),
            follows_mappings: true,
            has_programs: true,
            heap_sampling,
            watch: None,
            hits: None,
        })
    }

    /// Fails only if no heap at all can be sampled.
    fn sample_heaps(
        &self,
        cpu: Option<u16>,
        programs: &mut Programs,
        writer: &mut TraceWriter,
    ) -> Result<Option<Preload>, Problem> {
        if self.bounds.kind != Kind::Processes && !self.options.command.is_empty() {
            return Preload::new(cpu, programs).map(Some);
        }
        let members = &self.bounds.members;
        let problems: Vec<Problem> =
            members.iter().filter_map(|&pid| heap::attach(pid, programs).err()).collect();
        if problems.len() == members.len() {
            return Err(problems.into_iter().next().unwrap_or_else(|| Problem {
                cause: "probing every process's allocator would slow the machine".into(),
                remedy: "Give a command, or --pid.".into(),
            }));
        }
        for problem in problems {
            writer.diagnose_with(&diagnostics::UNSEEN_HEAP, None, || problem.cause);
        }
        Ok(None)
    }

    fn without_programs(
        &self,
        route: Box<dyn Route>,
        period_ns: Option<i64>,
        refusal: &Problem,
    ) -> Chosen<'a> {
        let unserved = self.flags.iter().filter(|flag| bpf::needs_programs(flag));
        Chosen {
            route,
            stacks: Stacks::new(KernelNames::default(), None, None),
            failed: unserved.map(|flag| (flag, refusal.clone())).collect(),
            period_ns,
            follows_mappings: true,
            has_programs: false,
            heap_sampling: None,
            watch: None,
            hits: None,
        }
    }

    fn traced(&self, refusal: &Problem, writer: &mut TraceWriter) -> Option<Chosen<'a>> {
        const LIMITS: &str =
            "Set-user-id programs and debuggers cannot work under ptrace; --no-ptrace avoids it.";
        let options = self.options;
        let is_allowed = options.scope == Scope::Command && !options.avoids_ptrace && procfs::is_our_own();
        if !is_allowed || follow::try_tracing().is_err() {
            return None;
        }
        let Problem { cause, remedy } = refusal;
        let hz = options.hz.min(follow::HIGHEST_HZ);
        let period_ns = self.period_ns(hz);
        if period_ns.is_some() {
            let message = format!(
                "Running threads were sampled through ptrace, at {hz} Hz and with no kernel frames ({cause}). {LIMITS}"
            );
            diagnostics::warn("sampled_by_ptrace", message, remedy, writer);
        } else {
            let message = format!("Processes were followed through ptrace ({cause}). {LIMITS}");
            diagnostics::warn("followed_by_ptrace", message, remedy, writer);
        }
        let requests = Requests::default();
        let duties = Duties { period_ns, polls_states: self.flags.has(flags::CSWITCH) };
        let route = Box::new(PtraceRoute::new(duties, requests.clone()));
        let mut chosen = self.without_programs(route, period_ns, refusal);
        chosen.stacks.stopper = Stopper::Tracer(requests);
        if duties.polls_states {
            let message =
                format!("When threads ran and waited was sampled every few milliseconds. {ROOT_ADDS}");
            diagnostics::warn("waits_sampled", message, "Record with sudo.", writer);
            chosen.failed.retain(|(flag, _)| flags::source_of(flag) != flags::CSWITCH);
            chosen.watch = Some(Watch::new(Evidence::Polls, self.stacks.has(flags::CSWITCH)));
        }
        Some(chosen)
    }

    fn polled(&self, refusal: &Problem, writer: &mut TraceWriter) -> Chosen<'a> {
        let message = format!(
            "Processes were found by polling ({}). Those that lived under about 20 ms may be missing, as may the \
             last moments and the exit code of others.",
            refusal.cause
        );
        diagnostics::warn("followed_by_polling", message, &refusal.remedy, writer);
        let mut chosen = self.without_programs(Box::<PollingRoute>::default(), None, refusal);
        chosen.failed.extend([flags::PROFILE, flags::LOADER].map(|flag| (flag, refusal.clone())));
        Chosen { follows_mappings: false, ..chosen }
    }
}

fn unavailable(point: &Point, Problem { cause, remedy }: Problem) -> Error {
    Error::Unavailable {
        what: format!("{}:{}", point.provider, point.name),
        problem: format!("{cause}. {remedy}"),
    }
}

fn note_limits(sources: &Sources, writer: &mut TraceWriter) {
    if !sources.sample_rings.is_empty() && !sources.with_kernel {
        writer.diagnose(&diagnostics::USER_MODE_ONLY, 1, None);
    }
    if sources.has_short_stack_copies() {
        writer.diagnose_with(&diagnostics::SHORT_STACK_COPIES, None, || {
            format!("{} KiB", sources.stack_bytes >> 10)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ring_grows_with_the_samples_that_may_come_through_it() {
        let megabytes = |is_busy, cpus, hz| usual_ring_bytes(is_busy, cpus, hz) >> 20;
        assert_eq!(
            [megabytes(false, 2, 1000), megabytes(false, 64, 0), megabytes(true, 2, 1000)],
            [8, 8, 32]
        );
        assert_eq!([megabytes(false, 16, 1000), megabytes(false, 2, 8000)], [64, 64]);
        assert_eq!(megabytes(true, 256, 10_000), 128);
    }
}

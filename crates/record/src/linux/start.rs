//! Opens what a recording asks for, as far as this machine allows, and notes what it does not.

use std::io;
use std::os::fd::AsFd;
use std::time::SystemTime;

use rustix::event::epoll;
use tracewell_base::shell_words;
use tracewell_model::tables::SampleKind;
use tracewell_model::{Machine, Manifest, TraceWriter};

use super::bpf::{self, Programs, Settings};
use super::command::Command;
use super::counters::Counters;
use super::follow::Poller;
use super::frames::KernelNames;
use super::heap::{self, Preload};
use super::known_stacks::KnownStacks;
use super::observer::Observer;
use super::perf::{Counter, Sources, Target, online_cpus};
use super::route::Route;
use super::rows::{Meanings, Rows};
use super::scope::{Bounds, Kind};
use super::session::Session;
use super::stacks::Stacks;
use super::tasks::Tasks;
use super::{diagnostics, os, procfs, providers, remedy};
use crate::capture::Capture;
use crate::dotnet::runtimes::Runtimes;
use crate::flags::{self, Flags};
use crate::trigger::Triggers;
use crate::{Error, Options, Problem};

/// For command lines and exits alone, and for flags and providers.
const QUIET_RING_BYTES: u64 = 8 << 20;
const BUSY_RING_BYTES: u64 = 32 << 20;

pub fn start<'a>(options: &'a Options, journal: &std::path::Path) -> Result<Box<dyn Capture + 'a>, Error> {
    if let Some(log) = options.triggers.iter().find_map(|trigger| trigger.event_log()) {
        let problem = "only Windows has event logs; for a file, write log:FILE~REGEX".into();
        return Err(Error::Unavailable { what: format!("the event log {log}"), problem });
    }
    let files = os::allow_many_files();
    let mut session = open(options)?;
    let Session { sources, programs, .. } = &session;
    sources
        .rings()
        .map(AsFd::as_fd)
        .chain(programs.iter().map(|(_, ring)| ring.as_fd()))
        .try_for_each(|ring| session.wake_for(ring))?;

    let (kind, route) = (session.bounds.kind, session.route);
    let running = session.bounds.running_processes();
    if route == Route::Events {
        follow_scope(&mut session, &running).map_err(remedy::events_refused)?;
    }
    running.iter().for_each(|&pid| session.describe(pid));
    session.note_threads_at(0);

    let now_ns = os::monotonic_ns();
    let zero_ns = now_ns as i64 - session.rows.tasks.trace_time(now_ns);
    session.runtimes = Runtimes::start(options, journal, &running, &session.rows.writer, zero_ns)?;
    let variable = session.runtimes.as_ref().and_then(Runtimes::variable);
    let command = Command::start(options, variable, files, route, session.preload.as_ref())?;
    os::favour_this_thread();
    session.wake_for(command.as_fd())?;
    command.tracer.iter().try_for_each(|tracer| session.wake_for(tracer.as_fd()))?;
    let launched = command.pid().filter(|_| matches!(kind, Kind::Command | Kind::Namespace));
    let rows = &mut session.rows;
    if let Some((pid, line)) = launched.zip(rows.writer.manifest.command.clone()) {
        rows.tasks.launched(pid, line, &mut rows.writer);
    }
    session.command = Some(command);
    session.poller = (route == Route::Polled).then(|| Poller::new(&running, launched));
    session.take_news();
    Ok(Box::new(session))
}

fn follow_scope(session: &mut Session<'_>, running: &[u32]) -> io::Result<()> {
    let kind = session.bounds.kind;
    match (kind, &session.bounds.cgroup) {
        (_, Some((_, folder))) => session.sources.follow(Target::Cgroup(folder.as_fd()), false)?,
        (Kind::Machine, _) => session.sources.follow(Target::Everything, false)?,
        (Kind::Command | Kind::Namespace, _) => {
            session.sources.follow(Target::Children, session.programs.is_none())?
        }
        _ => {}
    }
    if matches!(kind, Kind::Processes | Kind::Namespace) {
        let refusals: Vec<_> = running.iter().filter_map(|&pid| session.follow(pid)).collect();
        if let (true, Some(cause)) = (session.sources.task_events.is_empty(), refusals.into_iter().next()) {
            return Err(cause);
        }
    }
    Ok(())
}

pub fn counters(options: &Options) -> Result<Vec<Counter>, Error> {
    let parse = |text: &String| {
        text.parse().map_err(|problem| Error::Unavailable { what: format!("the counter {text}"), problem })
    };
    if options.pmc.is_empty() { Ok(vec![Counter::ALL[0]]) } else { options.pmc.iter().map(parse).collect() }
}

fn open(options: &Options) -> Result<Session<'_>, Error> {
    let (flags, counters) = (options.all_flags(), counters(options)?);
    let (stacks, bounds) = (flags.with_stacks(&options.stacks), Bounds::of(&options.scope)?);
    let points = providers::resolve(options, bounds.kind == Kind::Machine)?;
    let period_ns = flags.has(flags::PROFILE).then_some(1_000_000_000 / u64::from(options.hz));
    let (mut sources, mut route, refusal) =
        match Sources::open(period_ns, options.buffer_bytes, options.needs_mappings()) {
            Ok(sources) => (sources, Route::Events, None),
            Err(error) => match Route::without_events(options).filter(|_| points.is_empty()) {
                Some(route) => (Sources::default(), route, Some(remedy::problem_of(error))),
                None => return Err(error),
            },
        };
    let mut kernel_names = if sources.with_kernel && options.needs_mappings() {
        KernelNames::start_reading()
    } else {
        KernelNames::default()
    };

    let is_busy = !points.is_empty() || flags.iter().any(bpf::needs_programs);
    let ring_bytes = options.buffer_bytes.unwrap_or(if is_busy { BUSY_RING_BYTES } else { QUIET_RING_BYTES });
    let ring_bytes = 1 << ring_bytes.clamp(1 << 20, 1 << 30).ilog2();
    let cpus = online_cpus();
    let settings = Settings {
        bounds: &bounds,
        flags: &flags,
        stacks: &stacks,
        providers: points.len(),
        cpus: &cpus,
        ring_bytes,
    };
    let mut programs = refusal.map_or_else(|| Programs::load(&settings), Err);
    if is_busy {
        kernel_names.wait();
    }
    let mut failed = match &mut programs {
        Ok((programs, _)) => programs.start(&flags, &counters),
        Err(problem) => flags
            .iter()
            .filter(|flag| bpf::needs_programs(flag))
            .map(|flag| (flag, problem.clone()))
            .collect(),
    };
    let mut preload = None;
    if let (Ok((programs, _)), true) = (&mut programs, flags.has(flags::HEAP)) {
        match sample_heaps(&bounds, options, cpus.first().copied(), programs) {
            Ok(library) => preload = library,
            Err(problem) => failed.push((flags::HEAP, problem)),
        }
    }
    for (number, point) in (0..).zip(&points) {
        let attached = programs
            .as_mut()
            .map_err(|problem| problem.clone())
            .and_then(|(programs, _)| point.attach(number, cpus.first().copied(), programs));
        attached.map_err(|Problem { cause, remedy }| Error::Unavailable {
            what: format!("{}:{}", point.provider, point.name),
            problem: format!("{cause}. {remedy}"),
        })?;
    }
    let mut writer = TraceWriter::for_journal();
    match &mut programs {
        Ok((programs, _)) => sources.sample_through(programs),
        Err(problem) => {
            if route == Route::Events {
                route = Route::without_programs(options);
            }
            route.explain(problem, &mut writer);
            let needing_more = [flags::PROFILE, flags::LOADER].into_iter().filter(|_| route == Route::Polled);
            failed.extend(needing_more.map(|flag| (flag, problem.clone())));
        }
    }
    let mut programs = programs.ok();
    let period_ns = match route {
        Route::Events => period_ns.map(u64::cast_signed),
        Route::Traced { period_ns } => period_ns,
        Route::Polled => None,
    };
    if route != Route::Events {
        sources = Sources::default();
    }
    let enabled = note_what_is_missing(&flags, &failed, &sources, &mut writer);
    let with_stacks = stacks.filtered(|flag| enabled.has(flag));
    writer.manifest = Manifest {
        requested: flags.to_vec(),
        enabled: Some(enabled.to_vec()),
        with_stacks: Some(with_stacks.to_vec()),
        sample_interval_ns: period_ns,
        ..manifest(options, cpus.len())
    };
    // The first kind is the one that views show.
    period_ns.inspect(|_| _ = writer.sample_kind(&SampleKind::cpu()));

    let meanings = Meanings {
        period_ns: period_ns.unwrap_or(0),
        has_switches: enabled.has(flags::CSWITCH),
        calls: bpf::calls::table(&flags),
        counters,
        points,
        mounts: procfs::mounts(),
    };
    let known =
        programs.as_mut().and_then(|(programs, _)| programs.take_known_stacks()).map(KnownStacks::new);
    let (stacks, triggers) =
        (Stacks::new(kernel_names, known), Triggers::new(&options.triggers, options.decay_ns));
    writer.manifest.origin_unix_ns =
        SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_nanos() as i64);
    let mut tasks = Tasks::new(os::monotonic_ns());
    let shows_cpu_time =
        [flags::PROFILE, flags::PMC_PROFILE, flags::CSWITCH].iter().any(|flag| enabled.has(flag));
    tasks.places_cpu_time = !shows_cpu_time && enabled.has(flags::PERF_COUNTER);
    tasks.lists_mappings = enabled.has(flags::LOADER);
    Ok(Session {
        rows: Rows::new(writer, tasks, stacks, triggers, meanings),
        observer: Observer::new(programs.is_some()),
        counters: Counters::new(&flags),
        wakers: epoll::create(epoll::CreateFlags::CLOEXEC).map_err(io::Error::from)?,
        options,
        bounds,
        sources,
        programs,
        route,
        preload,
        poller: None,
        command: None,
        runtimes: None,
        early_event: Vec::new(),
        is_behind: false,
    })
}

/// Fails only if no heap at all can be sampled.
fn sample_heaps(
    bounds: &Bounds,
    options: &Options,
    cpu: Option<u16>,
    programs: &mut Programs,
) -> Result<Option<Preload>, Problem> {
    if bounds.kind != Kind::Processes && !options.command.is_empty() {
        return Preload::new(cpu, programs).map(Some);
    }
    let outcomes = bounds.members.iter().map(|&pid| heap::attach(pid, programs));
    let outcome = outcomes.reduce(|first, next| next.or(first)).unwrap_or_else(|| {
        Err(Problem {
            cause: "probing every process's allocator would slow the machine".into(),
            remedy: "Give a command, or --pid.".into(),
        })
    });
    outcome.map(|()| None)
}

/// Returns the flags that are really on.
fn note_what_is_missing(
    flags: &Flags,
    failed: &[(&str, Problem)],
    sources: &Sources,
    writer: &mut TraceWriter,
) -> Flags {
    let foreign = Problem {
        cause: "Linux has no such source".into(),
        remedy: "`tracewell providers` lists what it has.".into(),
    };
    let problem_of = |flag: &str| match failed.iter().find(|(failed, _)| *failed == flags::source_of(flag)) {
        None if !flags::ON_LINUX.iter().any(|(known, _)| *known == flag) => Some(&foreign),
        found => found.map(|(_, problem)| problem),
    };
    let mut noted = Vec::new();
    for problem in flags.iter().filter_map(problem_of) {
        if !noted.contains(&problem) {
            noted.push(problem);
            diagnostics::unavailable(
                &flags.filtered(|flag| problem_of(flag) == Some(problem)).to_vec().join(", "),
                problem,
                writer,
            );
        }
    }
    if !sources.sample_rings.is_empty() && !sources.with_kernel {
        writer.diagnose(&diagnostics::USER_MODE_ONLY, 1, None);
    }
    if sources.has_short_stack_copies() {
        writer.diagnose_with(&diagnostics::SHORT_STACK_COPIES, None, || {
            format!("{} KiB", sources.stack_bytes >> 10)
        });
    }
    flags.filtered(|flag| problem_of(flag).is_none())
}

fn manifest(options: &Options, cpus: usize) -> Manifest {
    let (system, memory) = (rustix::system::uname(), rustix::system::sysinfo());
    let words = options.command.iter().map(|word| word.as_encoded_bytes());
    Manifest {
        source: "recording".into(),
        machine: Machine {
            name: Some(system.nodename().to_string_lossy().into()),
            os: Some(format!("Linux {}", system.release().to_string_lossy())),
            arch: Some(std::env::consts::ARCH.into()),
            cpus: cpus.try_into().ok(),
            memory_bytes: memory.totalram.checked_mul(memory.mem_unit.into()),
        },
        command: Some(shell_words(words)).filter(|line| !line.is_empty()),
        ..Manifest::default()
    }
}

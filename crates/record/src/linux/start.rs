//! Opens what a recording asks for, as far as this machine allows, and notes what it does not.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::SystemTime;

use rustix::event::epoll;
use tracewell_base::shell_words;
use tracewell_model::tables::SampleKind;
use tracewell_model::{Machine, Manifest, TraceWriter};

use super::command::Command;
use super::counters::Counters;
use super::pace::Pace;
use super::perf::Counter;
use super::route::choice::{Chosen, Wanted};
use super::route::{Route, Running};
use super::rows::{Meanings, Rows};
use super::scope::{Bounds, Kind};
use super::session::{Session, note_threads};
use super::side_files::SideFiles;
use super::tasks::Tasks;
use super::throttling::Throttling;
use super::unseen_heaps::UnseenHeaps;
use super::{bpf, cpus, diagnostics, os, procfs, providers, remedy};
use crate::capture::Capture;
use crate::flags::{self, Flags};
use crate::trigger::watch::Triggers;
use crate::{Error, Options, Problem};

pub fn start<'a>(options: &'a Options, journal: &Path) -> Result<Box<dyn Capture + 'a>, Error> {
    Ok(Box::new(start_session(options, journal)?))
}

pub fn start_session<'a>(options: &'a Options, journal: &Path) -> Result<Session<'a>, Error> {
    if let Some(log) = options.triggers.iter().find_map(|trigger| trigger.event_log()) {
        let problem = "only Windows has event logs; for a file, write log:FILE~REGEX".into();
        return Err(Error::Unavailable { what: format!("the event log {log}"), problem });
    }
    let limits = os::raise_limits();
    os::open_own_process();
    let bounds = Bounds::of(&options.scope)?;
    let Opened { mut route, mut rows, failed } = open(options, &bounds)?;

    let (pids, listed_ns) = bounds.running_processes();
    let running = Running { pids, listed_ns };
    route.follow(&bounds, &running, &mut rows).map_err(remedy::events_refused)?;
    running.pids.iter().for_each(|&pid| rows.describe(pid, listed_ns));
    note_threads(0, options, &mut *route, &mut rows);

    let side_files = SideFiles::start(options, journal, &running.pids, &rows)?;
    let command = Command::start(options, side_files.variables(), limits, &mut *route)?;
    os::favour_this_thread();
    let launched = command.pid().filter(|_| matches!(bounds.kind, Kind::Command | Kind::Namespace));
    if let Some((pid, program)) = launched.zip(options.command.first()) {
        rows.add_launch(pid, program.as_ref());
    }
    route.begin(&running, launched);
    let wakers = gather_wakers(&*route, &command)?;
    let counters = Counters::new(&options.all_flags());
    let throttling = Throttling::new(&rows.meanings.mounts);
    let placing_due_ns = if rows.tasks.places_cpu_time { 0 } else { i64::MAX };
    let mut session = Session {
        options,
        bounds,
        route,
        counters,
        throttling,
        placing_due_ns,
        rows,
        command,
        ending_pace: Pace::default(),
        side_files,
        wakers,
        failed,
    };
    // Polling can see a brief command only until it has been waited for.
    session.drain();
    Ok(session)
}

fn gather_wakers(route: &dyn Route, command: &Command) -> io::Result<OwnedFd> {
    let wakers = epoll::create(epoll::CreateFlags::CLOEXEC)?;
    // Only on an edge: BPF's ring counts as readable whenever it holds anything.
    let flags = epoll::EventFlags::IN | epoll::EventFlags::ET;
    for waker in route.wakers().into_iter().chain([command.as_fd()]) {
        epoll::add(&wakers, waker, epoll::EventData::new_u64(0), flags)?;
    }
    Ok(wakers)
}

fn counters(options: &Options) -> Result<Vec<Counter>, Error> {
    let parse = |text: &String| {
        text.parse().map_err(|problem| Error::Unavailable { what: format!("the counter {text}"), problem })
    };
    if options.pmc.is_empty() { Ok(vec![Counter::ALL[0]]) } else { options.pmc.iter().map(parse).collect() }
}

struct Opened {
    route: Box<dyn Route>,
    rows: Rows,
    failed: Vec<(String, Problem)>,
}

/// The trace's time begins as this returns.
fn open(options: &Options, bounds: &Bounds) -> Result<Opened, Error> {
    let flags = options.all_flags();
    let stacks = flags.with_stacks(&options.stacks);
    let counters = counters(options)?;
    let points = providers::resolve(options, bounds.kind == Kind::Machine)?;
    let mut writer = TraceWriter::for_journal();
    for point in points.iter().filter(|point| point.fields_left_out > 0) {
        writer.diagnose_with(&diagnostics::FIELDS_LEFT_OUT, None, || {
            format!("{}:{}", point.provider, point.name)
        });
    }
    let wanted =
        Wanted { options, bounds, flags: &flags, stacks: &stacks, counters: &counters, points: &points };
    let Chosen {
        route,
        stacks: walker,
        failed,
        period_ns,
        follows_mappings,
        has_programs,
        heap_sampling,
        watch,
        hits,
    } = wanted.choose(&mut writer)?;
    let enabled = note_what_is_missing(&flags, &failed, &mut writer);
    let failed = failed.into_iter().map(|(flag, problem)| (flag.into(), problem)).collect();
    if period_ns.is_some() {
        // The first kind is the one that views show.
        writer.sample_kind(&SampleKind::cpu());
    }
    let meanings = Meanings {
        period_ns: period_ns.unwrap_or(0),
        has_switches: enabled.has(flags::CSWITCH),
        has_wakes: enabled.has(flags::DISPATCHER),
        checks_descent: has_programs && bounds.kind.is_tree(),
        with_mappings: follows_mappings && options.needs_mappings(),
        calls: bpf::calls::table(&flags),
        mounts: procfs::mounts(),
        counters,
        points,
    };
    writer.manifest = Manifest {
        requested: flags.to_vec(),
        enabled: Some(enabled.to_vec()),
        with_stacks: Some(stacks.filtered(|flag| enabled.has(flag)).to_vec()),
        sample_interval_ns: period_ns,
        ..manifest(options)
    };
    let triggers = Triggers::new(&options.triggers, options.decay_ns);
    let mut rows = Rows::new(writer, tasks(&enabled), walker, triggers, meanings);
    rows.unseen_heaps = heap_sampling.map(UnseenHeaps::new);
    (rows.watch, rows.hits) = (watch, hits);
    Ok(Opened { route, rows, failed })
}

fn tasks(enabled: &Flags) -> Tasks {
    let mut tasks = Tasks::new(os::monotonic_ns());
    let shows_cpu_time =
        [flags::PROFILE, flags::PMC_PROFILE, flags::CSWITCH].iter().any(|flag| enabled.has(flag));
    tasks.places_cpu_time = !shows_cpu_time && enabled.has(flags::PERF_COUNTER);
    tasks.lists_mappings = enabled.has(flags::LOADER);
    tasks
}

/// Returns the flags that are really on.
fn note_what_is_missing(flags: &Flags, failed: &[(&str, Problem)], writer: &mut TraceWriter) -> Flags {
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
    flags.filtered(|flag| problem_of(flag).is_none())
}

fn manifest(options: &Options) -> Manifest {
    let system = rustix::system::uname();
    let memory = rustix::system::sysinfo();
    let words = options.command.iter().map(|word| word.as_encoded_bytes());
    Manifest {
        source: "recording".into(),
        machine: Machine {
            name: Some(system.nodename().to_string_lossy().into()),
            os: Some(format!("Linux {}", system.release().to_string_lossy())),
            arch: Some(std::env::consts::ARCH.into()),
            cpus: cpus::online().len().try_into().ok(),
            memory_bytes: memory.totalram.checked_mul(memory.mem_unit.into()),
        },
        command: Some(shell_words(words)).filter(|line| !line.is_empty()),
        origin_unix_ns: SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_nanos() as i64),
        ..Manifest::default()
    }
}

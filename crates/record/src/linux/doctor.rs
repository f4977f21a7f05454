//! Finds out what can be recorded by trying it, with a scope that holds nothing.

use super::bpf::{self, Programs, Settings};
use super::frames::KernelNames;
use super::perf::{Counter, Sources};
use super::remedy::{self, problem_of};
use super::scope::{Bounds, Kind};
use super::{follow, procfs, providers};
use crate::flags::{self, Flags};
use crate::provider::Source;
use crate::{Check, Error, Options, Problem, Scope};

fn problem(cause: impl Into<String>, remedy: &str) -> Option<Problem> {
    Some(Problem { cause: cause.into(), remedy: remedy.into() })
}

fn is_read_from_proc(flag: &str) -> bool {
    [flags::PROC_THREAD, flags::MEMINFO, flags::MEMINFO_WS, flags::PERF_COUNTER].contains(&flag)
}

fn check(source: &str, problem: Option<Problem>) -> Check {
    Check { source: source.into(), problem }
}

pub fn examine() -> Result<Vec<Check>, Error> {
    let sources = Sources::open(Some(1_000_000), None, true).map_err(problem_of);
    let flags = Flags::of(flags::ON_LINUX.map(|(flag, _)| flag));
    let cpus = super::cpus::online();
    let bounds = Bounds::of(&Scope::Processes(Vec::new())).or_else(|_| Bounds::of(&Scope::Command))?;
    let settings =
        Settings { bounds: &bounds, flags: &flags, stacks: &flags, providers: 1, ring_bytes: 1 << 20 };
    // Programs can be loaded only while their ring is open.
    let mut loaded = Programs::load(&settings);
    let mut programs = loaded.as_mut().map(|(programs, _ring)| programs).map_err(|problem| problem.clone());

    let mut checks = check_flags(&flags, &sources, &mut programs);
    checks.extend(check_samples(&sources));
    checks.push(check("exact command lines", programs.as_ref().err().cloned()));
    let listed =
        programs.as_mut().map_err(|problem| problem.clone()).and_then(|programs| programs.list_threads());
    checks.push(check("stacks of blocked threads", listed.err()));
    checks.extend(check_surroundings());
    checks.extend(check_providers(cpus.first().copied(), &mut programs)?);
    Ok(checks)
}

fn check_flags(
    flags: &Flags,
    sources: &Result<Sources, Problem>,
    programs: &mut Result<&mut Programs, Problem>,
) -> Vec<Check> {
    let failed = programs.as_mut().map(|programs| programs.start(flags, &Counter::ALL[..1]));
    let problem_with = |flag: &str| {
        let of_programs = match &failed {
            Ok(failed) => failed
                .iter()
                .find(|(failed, _)| *failed == flags::source_of(flag))
                .map(|(_, problem)| problem),
            Err(problem) => Some(&**problem).filter(|_| bpf::needs_programs(flag)),
        };
        let of_events = sources.as_ref().err().filter(|_| !is_read_from_proc(flag));
        of_programs.or(of_events).cloned()
    };
    flags::ON_LINUX.iter().map(|(flag, _)| check(flag, problem_with(flag))).collect()
}

fn check_samples(sources: &Result<Sources, Problem>) -> [Check; 3] {
    let if_limited = |is_limited: fn(&Sources) -> bool, cause, remedy| match sources {
        Ok(sources) => problem(cause, remedy).filter(|_| is_limited(sources)),
        Err(problem) => Some(problem.clone()),
    };
    let in_kernel = if_limited(
        |sources| !sources.with_kernel,
        "only user mode may be sampled",
        remedy::for_kernel_samples(),
    );
    let deep = if_limited(
        Sources::has_short_stack_copies,
        "little memory may be locked",
        remedy::ALLOW_LOCKED_MEMORY,
    );
    let are_names_hidden = KernelNames::start_reading().wait().is_empty();
    let names = problem("/proc/kallsyms hides its addresses", remedy::ALLOW_KERNEL_NAMES)
        .filter(|_| are_names_hidden);
    [check("kernel frames", in_kernel), check("deep stacks", deep), check("kernel names", names)]
}

fn check_surroundings() -> [Check; 3] {
    let refusal = follow::try_tracing().err();
    let ptrace =
        refusal.and_then(|cause| problem(format!("cannot trace a child: {cause}"), remedy::ALLOW_PTRACE));
    let foreign_proc = problem(
        "/proc is that of another pid namespace",
        "Mount this one's, as `unshare --mount-proc` does.",
    );
    let in_container = problem(
        "this is a pid namespace of its own",
        "--all records this container only; start it with `--pid host` to record the machine.",
    );
    let is_machine = Bounds::of(&Scope::All).is_ok_and(|bounds| bounds.kind == Kind::Machine);
    [
        check("ptrace", ptrace),
        check("running processes", foreign_proc.filter(|_| !procfs::is_our_own())),
        check("the whole machine", in_container.filter(|_| !is_machine)),
    ]
}

fn check_providers(
    cpu: Option<u16>,
    programs: &mut Result<&mut Programs, Problem>,
) -> Result<[Check; 2], Error> {
    let mut attach = |source: Source| -> Result<(), Problem> {
        let programs = programs.as_mut().map_err(|problem| problem.clone())?;
        let options = Options { providers: vec![source.into()], ..Options::default() };
        let points = providers::resolve(&options, false).map_err(problem_of)?;
        points.iter().try_for_each(|point| point.attach(0, cpu, programs))
    };
    let tracepoint = Source::Tracepoint { group: "sched".into(), name: "sched_process_exit".into() };
    // The probe is in a function of this program that is not entered again.
    let binary = std::env::current_exe()?.to_string_lossy().into_owned();
    let function = Source::Function { binary, name: "main".into(), at_return: false };
    Ok([
        check("tracepoints", attach(tracepoint).err()),
        check("USDT and function probes", attach(function).err()),
    ])
}

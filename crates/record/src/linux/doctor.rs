//! Finds out what can be recorded by trying it, with a scope that holds nothing.

use super::bpf::{self, Programs, Settings};
use super::frames::KernelNames;
use super::perf::{Counter, Sources};
use super::remedy::{self, problem_of};
use super::scope::Bounds;
use super::{follow, procfs, providers};
use crate::flags::{self, Flags};
use crate::provider::Source;
use crate::{Check, Error, Options, Problem, Scope};

fn problem(cause: impl Into<String>, remedy: &str) -> Option<Problem> {
    Some(Problem { cause: cause.into(), remedy: remedy.into() })
}

fn is_read_from_proc(flag: &str) -> bool {
    ["PROC_THREAD", flags::MEMINFO, flags::MEMINFO_WS, flags::PERF_COUNTER].contains(&flag)
}

pub fn examine() -> Result<Vec<Check>, Error> {
    let mut checks = Vec::new();
    let mut check = |source: &str, problem| checks.push(Check { source: source.into(), problem });
    let sources = Sources::open(Some(1_000_000), None, true).map_err(problem_of);
    let (flags, cpus) = (Flags::of(flags::ON_LINUX.map(|(flag, _)| flag)), super::perf::online_cpus());
    let bounds = Bounds::of(&Scope::Processes(Vec::new())).or_else(|_| Bounds::of(&Scope::Command))?;
    let settings = Settings {
        bounds: &bounds,
        flags: &flags,
        stacks: &flags,
        providers: 1,
        cpus: &cpus,
        ring_bytes: 1 << 20,
    };
    // Programs can be loaded only while their ring is open.
    let mut _ring = None;
    let mut programs = Programs::load(&settings).map(|(programs, ring)| {
        _ring = Some(ring);
        programs
    });
    let failed = programs
        .as_mut()
        .map(|programs| programs.start(&flags, &Counter::ALL[..1]))
        .map_err(|problem| problem.clone());

    for (flag, _) in flags::ON_LINUX {
        let of_programs = match &failed {
            Ok(failed) => failed
                .iter()
                .find(|(failed, _)| *failed == flags::source_of(flag))
                .map(|(_, problem)| problem),
            Err(problem) => Some(problem).filter(|_| bpf::needs_programs(flag)),
        };
        let of_events = sources.as_ref().err().filter(|_| !is_read_from_proc(flag));
        check(flag, of_programs.or(of_events).cloned());
    }
    let or_no_events = |test: &dyn Fn(&Sources) -> Option<Problem>| {
        sources.as_ref().map_or_else(|problem| Some(problem.clone()), test)
    };
    check(
        "kernel frames",
        or_no_events(&|sources| {
            problem("only user mode may be sampled", remedy::ALLOW_KERNEL_SAMPLES)
                .filter(|_| !sources.with_kernel)
        }),
    );
    check(
        "deep stacks",
        or_no_events(&|sources| {
            problem("little memory may be locked", remedy::ALLOW_LOCKED_MEMORY)
                .filter(|_| sources.has_short_stack_copies())
        }),
    );
    let are_names_hidden = KernelNames::start_reading().wait().is_empty();
    check(
        "kernel names",
        problem("/proc/kallsyms hides its addresses", remedy::ALLOW_KERNEL_NAMES)
            .filter(|_| are_names_hidden),
    );
    check("exact command lines", failed.err());
    check(
        "stacks of blocked threads",
        programs.as_mut().map_err(|problem| problem.clone()).and_then(Programs::list_threads).err(),
    );
    let refusal = follow::try_tracing().err();
    check(
        "ptrace",
        refusal.and_then(|cause| problem(format!("cannot trace a child: {cause}"), remedy::ALLOW_PTRACE)),
    );
    let foreign_proc = problem(
        "/proc is that of another pid namespace",
        "Mount this one's, as `unshare --mount-proc` does.",
    );
    check("running processes", foreign_proc.filter(|_| !procfs::is_our_own()));
    let in_container = "--all records this container only; start it with `--pid host` to record the machine.";
    let is_machine = Bounds::of(&Scope::All).is_ok_and(|bounds| bounds.kind == super::scope::Kind::Machine);
    check(
        "the whole machine",
        problem("this is a pid namespace of its own", in_container).filter(|_| !is_machine),
    );

    // The probe is in a function of this program that is not entered again.
    let own_binary = std::env::current_exe()?.to_string_lossy().into_owned();
    let tracepoint = Source::Tracepoint { group: "sched".into(), name: "sched_process_exit".into() };
    for (name, source) in [
        ("tracepoints", tracepoint),
        (
            "USDT and function probes",
            Source::Function { binary: own_binary, name: "main".into(), at_return: false },
        ),
    ] {
        let provider = crate::provider::Provider::from(source);
        let attached = programs.as_mut().map_err(|problem| problem.clone()).and_then(|programs| {
            let points =
                providers::resolve(&Options { providers: vec![provider], ..Options::default() }, false)
                    .map_err(problem_of)?;
            points.iter().try_for_each(|point| point.attach(0, cpus.first().copied(), programs))
        });
        check(name, attached.err());
    }
    Ok(checks)
}

//! Finds out what can be recorded, by recording a process of our own. A source works only if it gave an event.

mod exercise;
mod trial;

use std::process::{Command, Stdio};

pub use exercise::exercise;
use trial::{EXERCISE, Trial};

use super::bpf::{Programs, Settings};
use super::kernel_names::KernelNames;
use super::perf::Sources;
use super::remedy::{self, problem_of};
use super::scope::{Bounds, Kind};
use super::{follow, os, procfs};
use crate::flags::{self, Flags};
use crate::provider::Source;
use crate::{Check, Error, Options, Problem, Scope};

fn problem(cause: impl Into<String>, remedy: &str) -> Option<Problem> {
    Some(Problem { cause: cause.into(), remedy: remedy.into() })
}

fn check(source: &str, problem: Option<Problem>) -> Check {
    Check { source: source.into(), problem }
}

fn silence(source: &str) -> Option<Problem> {
    let remedy = match flags::source_of(source) {
        flags::DISK_IO | flags::HARD_FAULTS => {
            "The test needs a local disk. Run it in a folder on one that you may write to."
        }
        flags::NETWORKTRACE => "The test needs the loopback interface to be up.",
        _ => {
            "The kernel accepts this source and does not serve it. A sandbox or a virtual machine may be the cause."
        }
    };
    problem("it started, but gave no event in a test", remedy)
}

pub fn examine() -> Result<Vec<Check>, Error> {
    os::open_own_process();
    let mut checks = check_flags()?;
    let sources = Sources::open(Some(1_000_000), None, true).map_err(problem_of);
    // Ptrace, which takes the place of perf events, also does what BPF adds to them.
    let is_traced = sources.is_err() && follow::try_tracing().is_ok();
    let lack_of_programs = refusal_of_programs()?.filter(|_| !is_traced);
    checks.extend(check_samples(&sources, lack_of_programs.as_ref()));
    drop(sources);
    checks.extend([check("exact command lines", lack_of_programs), check_blocked_threads()?]);
    checks.extend(check_surroundings());
    checks.extend(check_providers()?);
    Ok(checks)
}

/// Anyone can tell that, and no privilege would help.
fn has_hardware_counters() -> bool {
    let Ok(devices) = std::fs::read_dir("/sys/bus/event_source/devices") else { return true };
    let is_of_cpus = |name: &str| name.starts_with("cpu") || name.contains("arm") || name.contains("apple");
    devices.flatten().any(|device| is_of_cpus(&device.file_name().to_string_lossy()))
}

fn check_flags() -> Result<Vec<Check>, Error> {
    let all = flags::ON_LINUX.map(|(flag, _)| flag);
    let trial = Trial::run(Options {
        flags: Flags::of(all),
        stacks: Flags::of([flags::PROFILE]),
        ..Options::new("")
    })?;
    let refusal = |flag: &str| {
        trial.failed.iter().find(|(failed, _)| failed == flag).map(|(_, problem)| problem.clone())
    };
    let problem_with = |flag: &str| {
        if flag == flags::PMC_PROFILE && !has_hardware_counters() {
            return Some(remedy::counter_refused("cycles", &std::io::Error::from_raw_os_error(libc::ENOENT)));
        }
        let source = if flag == flags::FILENAME { flags::FILE_IO } else { flags::source_of(flag) };
        refusal(source).or_else(|| silence(flag).filter(|_| !trial.has_delivered(flag)))
    };
    Ok(all.map(|flag| check(flag, problem_with(flag))).into())
}

fn refusal_of_programs() -> Result<Option<Problem>, Error> {
    let (bounds, none) = (Bounds::of(&Scope::Command)?, Flags::default());
    let settings =
        Settings { bounds: &bounds, flags: &none, stacks: &none, providers: 0, ring_bytes: 1 << 20 };
    Ok(Programs::load(&settings).err())
}

fn check_blocked_threads() -> Result<Check, Error> {
    // Those of a process that is running already.
    const SOURCE: &str = "stacks of blocked threads";
    let mut command = Command::new(std::env::current_exe()?);
    let mut waiting = command.arg(EXERCISE).stdin(Stdio::piped()).spawn()?;
    let is_starting =
        || procfs::stat(waiting.id(), waiting.id()).is_some_and(|stat| "RD".contains(stat.state));
    while is_starting() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let switches = Flags::of([flags::CSWITCH]);
    let scope = Scope::Processes(vec![waiting.id()]);
    let trial = Trial::run(Options { flags: switches.clone(), stacks: switches, scope, ..Options::new("") });
    waiting.kill().and_then(|()| waiting.wait())?;
    let problem = match trial {
        Ok(trial) if trial.has_stack_of_wait() => None,
        Ok(trial) => trial
            .failed
            .into_iter()
            .next()
            .map(|(_, problem)| problem)
            .or_else(|| problem("their memory may not be read", "Record with sudo.")),
        Err(error) => Some(problem_of(error)),
    };
    Ok(check(SOURCE, problem))
}

fn check_samples(sources: &Result<Sources, Problem>, lack_of_programs: Option<&Problem>) -> [Check; 3] {
    let in_kernel = match sources {
        Ok(sources) => problem("only user mode may be sampled", remedy::ALLOW_KERNEL_SAMPLES)
            .filter(|_| !sources.with_kernel),
        Err(problem) => Some(problem.clone()),
    };
    let deep = match sources {
        Ok(sources) if sources.has_short_stack_copies() => {
            problem("little memory may be locked", remedy::ALLOW_LOCKED_MEMORY)
        }
        _ => lack_of_programs.cloned(),
    };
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

fn check_providers() -> Result<[Check; 2], Error> {
    let try_out = |name: &str, source: Source| {
        let problem = match Trial::run(Options { providers: vec![source.into()], ..Options::new("") }) {
            Ok(trial) => silence(name).filter(|_| !trial.has_provided_event()),
            Err(error) => Some(problem_of(error)),
        };
        check(name, problem)
    };
    let tracepoint = Source::Tracepoint { group: "sched".into(), name: "sched_process_exit".into() };
    let binary = std::env::current_exe()?.to_string_lossy().into_owned();
    let probe = Source::Usdt { binary, provider: "tracewell".into(), name: "exercise".into() };
    Ok([try_out("tracepoints", tracepoint), try_out("USDT and function probes", probe)])
}

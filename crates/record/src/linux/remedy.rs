//! Says what to do about a refusal. Settings are read only to explain one, and are never changed.

use std::io;

use rustix::thread::CapabilitySet;

use crate::{Error, Problem};

pub const ALLOW_KERNEL_SAMPLES: &str =
    "Record with sudo, or allow kernel samples with `sudo sysctl kernel.perf_event_paranoid=1`.";
pub const ALLOW_KERNEL_NAMES: &str =
    "Record with sudo, or run `sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`.";
pub const ALLOW_LOCKED_MEMORY: &str = "Raise the limit on locked memory with `ulimit -l`, or with \
    `sudo sysctl kernel.perf_event_mlock_kb=20480`; give a container `--cap-add IPC_LOCK`.";

pub const ALLOW_PTRACE: &str = "It is needed only without perf events or BPF. Start a container with \
    `--cap-add SYS_PTRACE`, set kernel.yama.ptrace_scope to 1 or less, and do not run under another tracer.";

const CAPABILITIES: &str = "cap_bpf,cap_perfmon,cap_ipc_lock,cap_syslog+ep";

/// Debian and Ubuntu add levels above this, at which no capability short of root's own allows perf events.
const HIGHEST_USUAL_LEVEL: i32 = 2;
const ALLOW_EVENTS: &str = "sudo sysctl kernel.perf_event_paranoid=2";
const LOCKED_DOWN: &str =
    "The kernel is locked down, which hides it even from root. Boot with `lockdown=integrity`.";

/// What bears on whether perf events and BPF may be used.
#[derive(Default)]
struct Circumstances {
    paranoid: Option<i32>,
    has_seccomp_filter: bool,
    is_locked_down: bool,
    is_root: bool,
    /// Whether it has those that BPF asks for.
    has_capabilities: bool,
    program: String,
}

/// At the level that keeps the kernel's memory from being read.
pub fn is_locked_down() -> bool {
    std::fs::read_to_string("/sys/kernel/security/lockdown")
        .is_ok_and(|levels| levels.contains("[confidentiality]"))
}

pub fn has_capabilities() -> bool {
    let allowed = rustix::thread::capabilities(None).map_or(CapabilitySet::empty(), |sets| sets.effective);
    allowed.contains(CapabilitySet::SYS_ADMIN)
        || allowed.contains(CapabilitySet::BPF | CapabilitySet::PERFMON)
}

fn circumstances() -> Circumstances {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let program = std::env::current_exe().unwrap_or_else(|_| "tracewell".into());
    Circumstances {
        paranoid: read("/proc/sys/kernel/perf_event_paranoid").trim().parse().ok(),
        has_seccomp_filter: read("/proc/self/status").contains("Seccomp:\t2"),
        is_locked_down: is_locked_down(),
        is_root: rustix::process::geteuid().is_root(),
        has_capabilities: has_capabilities(),
        program: tracewell_base::shell_words([program.as_os_str().as_encoded_bytes()]),
    }
}

pub fn events_refused(cause: io::Error) -> Error {
    let remedy = for_events(cause.raw_os_error().unwrap_or(0), &circumstances());
    Error::Refused { what: "open perf events", cause, remedy }
}

pub fn rings_refused(cause: io::Error) -> Error {
    let remedy =
        format!("Stop other profilers of this user, which share the allowance. {ALLOW_LOCKED_MEMORY}");
    Error::Refused { what: "lock memory for samples", cause, remedy }
}

pub fn problem_of(error: Error) -> Problem {
    match error {
        Error::Refused { what, cause, remedy } => {
            Problem { cause: format!("cannot {what}: {cause}"), remedy }
        }
        Error::Unavailable { problem, .. } => {
            let (cause, remedy) =
                problem.split_once(". ").or(problem.split_once("; ")).unwrap_or((&problem, ""));
            Problem { cause: cause.into(), remedy: remedy.into() }
        }
        other => Problem { cause: other.to_string(), remedy: String::new() },
    }
}

/// For a failure to load or attach a BPF program.
pub fn for_programs(errno: Option<i32>) -> String {
    for_programs_in(errno, &circumstances())
}

fn for_programs_in(errno: Option<i32>, circumstances: &Circumstances) -> String {
    let Circumstances { paranoid, has_seccomp_filter, is_locked_down, is_root, has_capabilities, program } =
        circumstances;
    let container = "Start a container with `--cap-add BPF --cap-add PERFMON --cap-add IPC_LOCK`";
    let grant = format!("sudo setcap {CAPABILITIES} {program}");
    match errno {
        Some(libc::EPERM) if *is_locked_down => LOCKED_DOWN.into(),
        Some(libc::EPERM) if *is_root && !has_capabilities => format!("This root user lacks CAP_BPF or CAP_PERFMON. {container}."),
        Some(libc::EPERM | libc::ENOSYS) if *has_seccomp_filter && *has_capabilities => {
            "A seccomp filter is in force. Allow the call `bpf` in its profile.".into()
        }
        Some(libc::EPERM) if *is_root => {
            "Record as the host's own root, outside any user namespace. Before Linux 5.11, a container also needs \
             `--ulimit memlock=-1`."
                .into()
        }
        Some(libc::EPERM) if *has_capabilities => format!(
            "Before Linux 5.11, BPF's memory counts as locked. Record with sudo, raise `ulimit -l`, or run \
             `sudo setcap cap_sys_resource,{CAPABILITIES} {program}`."
        ),
        Some(libc::EPERM) if *has_seccomp_filter => format!("Record as root. {container}."),
        Some(libc::EPERM) if *paranoid > Some(HIGHEST_USUAL_LEVEL) => {
            format!("Record with sudo, or run both `{ALLOW_EVENTS}` and `{grant}`.")
        }
        Some(libc::EPERM) => format!("Record with sudo, or run `{grant}`."),
        Some(libc::ENOMEM) => "Lower --buffer, or raise the memory limit of this cgroup.".into(),
        _ => "Use Linux 5.10 or later, built with CONFIG_BPF_EVENTS and CONFIG_DEBUG_INFO_BTF.".into(),
    }
}

pub fn counter_refused(name: &str, cause: &io::Error) -> Problem {
    match cause.raw_os_error().unwrap_or(0) {
        libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV => Problem {
            cause: format!("this machine has no counter for {name}"),
            remedy: "Virtual machines often have no PMU: turn on the virtual one, as `-cpu host` does in QEMU, or use PROFILE.".into(),
        },
        errno => Problem { cause: format!("cannot count {name}: {cause}"), remedy: for_events(errno, &circumstances()) },
    }
}

pub fn probe_refused(cause: &io::Error) -> Problem {
    let remedy = match cause.raw_os_error() {
        Some(libc::EPERM | libc::EACCES) => NEEDS_ADMIN,
        Some(libc::ENOSYS) => "Use a kernel built with CONFIG_UPROBE_EVENTS.",
        _ => "The kernel cannot probe this place; choose another.",
    };
    Problem { cause: format!("cannot set the probe: {cause}"), remedy: remedy.into() }
}

const NEEDS_ADMIN: &str = "Record with sudo; give a container `--cap-add SYS_ADMIN`.";

pub fn tracefs_refused(cause: &io::Error) -> Problem {
    let remedy = if cause.raw_os_error() == Some(libc::ENODEV) {
        "Use a kernel built with CONFIG_FTRACE."
    } else if is_locked_down() {
        LOCKED_DOWN
    } else {
        NEEDS_ADMIN
    };
    Problem {
        cause: format!("tracefs is not readable and cannot be mounted: {cause}"),
        remedy: remedy.into(),
    }
}

fn for_events(errno: i32, circumstances: &Circumstances) -> String {
    let Circumstances { paranoid, has_seccomp_filter, is_root, has_capabilities, program, .. } =
        circumstances;
    let is_above_usual = *paranoid > Some(HIGHEST_USUAL_LEVEL);
    let needed = if is_above_usual { "SYS_ADMIN" } else { "PERFMON" };
    let container = format!("Start the container with `--cap-add {needed} --cap-add IPC_LOCK`");
    match (errno, *paranoid) {
        (libc::EPERM | libc::ENOSYS, _) if *has_seccomp_filter => {
            format!(
                "A seccomp filter is in force. {container}, or allow perf_event_open in its seccomp profile."
            )
        }
        (libc::EPERM | libc::EACCES, _) if *is_root => {
            format!("This root user lacks CAP_{needed}, or a security module forbids it. {container}.")
        }
        (libc::EPERM | libc::EACCES, Some(level)) if is_above_usual => {
            format!("kernel.perf_event_paranoid is {level}. Run `{ALLOW_EVENTS}`, or record with sudo.")
        }
        (libc::EPERM | libc::EACCES, _) if *has_capabilities => {
            "A security module forbids them. Record with sudo.".into()
        }
        (libc::EPERM | libc::EACCES, _) => format!(
            "This system allows them only with CAP_PERFMON. Record with sudo, or run `sudo setcap {CAPABILITIES} {program}`."
        ),
        (libc::EMFILE, _) => {
            "Each CPU needs descriptors, and with --pid some for each thread: raise `ulimit -Hn`.".into()
        }
        _ => "Use Linux 4.1 or later, built with CONFIG_PERF_EVENTS; emulators and gVisor have none.".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_has_its_own_remedy() {
        for (errno, paranoid, has_seccomp_filter, is_root, expected) in [
            (libc::EACCES, Some(4), false, false, "is 4. Run `sudo sysctl kernel.perf_event_paranoid=2`"),
            (libc::EACCES, Some(2), false, false, "cap_syslog+ep /bin/tracewell`"),
            (libc::EPERM, Some(2), true, true, "seccomp profile"),
            (libc::EACCES, Some(4), false, true, "--cap-add SYS_ADMIN"),
            (libc::EACCES, Some(2), false, true, "--cap-add PERFMON"),
            (libc::ENOSYS, None, false, false, "CONFIG_PERF_EVENTS"),
            (libc::EMFILE, Some(2), false, true, "ulimit -Hn"),
        ] {
            let program = "/bin/tracewell".into();
            let circumstances =
                Circumstances { paranoid, has_seccomp_filter, is_root, program, ..Default::default() };
            let remedy = for_events(errno, &circumstances);
            assert!(remedy.contains(expected), "{remedy}");
        }
    }

    #[test]
    fn no_remedy_is_one_that_was_followed_or_cannot_work() {
        let user = |paranoid| Circumstances { paranoid: Some(paranoid), ..Default::default() };
        assert!(!for_events(libc::EACCES, &user(3)).contains("setcap"));
        assert!(
            !for_events(libc::EACCES, &Circumstances { has_capabilities: true, ..user(2) })
                .contains("setcap")
        );
        for (circumstances, expected) in [
            (user(2), "or run `sudo setcap cap_bpf"),
            (user(3), "both `sudo sysctl"),
            (Circumstances { has_capabilities: true, ..user(2) }, "cap_sys_resource"),
            (Circumstances { has_seccomp_filter: true, ..user(2) }, "--cap-add BPF"),
            (Circumstances { is_locked_down: true, is_root: true, ..user(2) }, "lockdown=integrity"),
        ] {
            let remedy = for_programs_in(Some(libc::EPERM), &circumstances);
            assert!(remedy.contains(expected), "{remedy}");
        }
    }
}

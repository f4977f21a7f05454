//! The system calls that the recorder needs besides perf events, behind safe functions.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use rustix::process::{
    Pid, PidfdFlags, PidfdGetfdFlags, Resource, Rlimit, getrlimit, pidfd_getfd, pidfd_open, setrlimit,
};
use rustix::time::{ClockId, clock_gettime};

/// The clock of every record.
pub fn monotonic_ns() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// How long the machine has been suspended in all, which /proc's start times include.
pub fn suspended_ns() -> u64 {
    let awake_ns = monotonic_ns();
    let up = clock_gettime(ClockId::Boottime);
    (up.tv_sec as u64 * 1_000_000_000 + up.tv_nsec as u64).saturating_sub(awake_ns)
}

/// As a shell reports it: 128 plus the signal for a process that was killed.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

pub fn own_cpu_time_ns() -> u64 {
    let used = clock_gettime(ClockId::ThreadCPUTime);
    used.tv_sec as u64 * 1_000_000_000 + used.tv_nsec as u64
}

/// The CPU time of the children that we have collected, and of those that they collected.
pub fn children_cpu_time_ns() -> u64 {
    // SAFETY: the structure holds only integers, and the call writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000)
        .sum()
}

/// The CPU time so far of a running process, without its children.
pub fn cpu_time_ns(pid: u32) -> Option<u64> {
    let mut clock = 0;
    let mut time = libc::timespec::default();
    // SAFETY: both calls write only to the local that they are given.
    let found = unsafe {
        libc::clock_getcpuclockid(pid.cast_signed(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    found.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// The limits that the recorder raises for itself, as they were.
#[derive(Clone, Copy)]
pub struct Limits([(Resource, Rlimit); 2]);

/// Makes room for many open files, and for rings. Before Linux 5.11, BPF's maps count as locked memory too.
pub fn raise_limits() -> Limits {
    let limits = [Resource::Nofile, Resource::Memlock].map(|resource| (resource, getrlimit(resource)));
    for (resource, limit) in limits {
        _ = setrlimit(resource, Rlimit { current: limit.maximum, ..limit });
    }
    _ = setrlimit(Resource::Memlock, Rlimit { current: None, maximum: None });
    Limits(limits)
}

/// A program with capabilities of its own starts with its files in /proc closed to it, and cannot trace its forks. Others
/// still cannot read it, since they lack those capabilities.
pub fn open_own_process() {
    use rustix::process::{DumpableBehavior, getegid, geteuid, getgid, getuid, set_dumpable_behavior};
    if getuid() == geteuid() && getgid() == getegid() {
        _ = set_dumpable_behavior(DumpableBehavior::Dumpable);
    }
}

/// Has a command start with those limits, and as `user` with all of that user's groups.
pub fn prepare(command: &mut Command, limits: Limits, user: Option<(u32, u32)>) {
    let groups = user.map(groups_of).unwrap_or_default();
    // SAFETY: between fork and exec the closure only makes system calls, on memory that it owns.
    unsafe {
        command.pre_exec(move || {
            limits.0.into_iter().try_for_each(|(resource, limit)| setrlimit(resource, limit))?;
            let Some((user, group)) = user else { return Ok(()) };
            let changed = libc::setgroups(groups.len(), groups.as_ptr()) == 0
                && libc::setgid(group) == 0
                && libc::setuid(user) == 0;
            if changed { Ok(()) } else { Err(io::Error::last_os_error()) }
        });
    }
}

/// The command then leads a group of its own, and has no terminal.
pub fn start_in_own_session(command: &mut Command) {
    // SAFETY: between fork and exec the closure only makes a system call.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

fn groups_of((user, group): (u32, u32)) -> Vec<u32> {
    /// `NGROUPS_MAX`, and more bytes than a user's entry has.
    const ROOM: usize = 65_536;
    let mut groups = vec![group; ROOM];
    let mut count = ROOM as i32;
    let mut texts = vec![0; ROOM];
    // SAFETY: each buffer is passed with its own length, and the name is used only if it was found, while `texts` lives.
    let is_known = unsafe {
        let mut entry = std::mem::zeroed();
        let mut found = std::ptr::null_mut();
        libc::getpwuid_r(user, &mut entry, texts.as_mut_ptr(), texts.len(), &mut found);
        !found.is_null() && libc::getgrouplist(entry.pw_name, group, groups.as_mut_ptr(), &mut count) >= 0
    };
    groups.truncate(if is_known { count as usize } else { 1 });
    groups
}

/// Asks to run as soon as woken, even on a busy machine. Call it once the command has started, which would
/// otherwise inherit that.
pub fn favour_this_thread() {
    // The highest priority needs privilege. The shortest time slice needs none, and from Linux 6.12 it lets
    // a waking thread go first.
    for nice in [-20, rustix::process::getpriority_process(None).unwrap_or(0)] {
        // SAFETY: the structure holds only integers, and zero means the normal policy.
        let mut attributes: libc::sched_attr = unsafe { std::mem::zeroed() };
        attributes.size = size_of::<libc::sched_attr>() as u32;
        attributes.sched_nice = nice;
        attributes.sched_runtime = 500_000;
        // SAFETY: the kernel reads `size` bytes of a live value.
        if unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) } == 0 {
            break;
        }
    }
}

/// Whether we were started with `signal` ignored, as `nohup` does.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: zero is valid for each field; with no new action the call only fills in the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Reads another process's memory without stopping it, as far as it can be had.
pub fn copy_memory(pid: u32, address: u64, bytes: usize) -> Vec<u8> {
    let mut buffer = vec![0u8; bytes];
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes only into `buffer`, and checks the remote range itself.
    let count = unsafe { libc::process_vm_readv(pid.cast_signed(), &local, 1, &remote, 1, 0) };
    buffer.truncate(count.try_into().unwrap_or(0));
    buffer
}

/// `SO_RCVLOWAT` of another process's socket.
pub fn least_bytes_received(pid: u32, descriptor: i32) -> Option<i32> {
    let process = pidfd_open(Pid::from_raw(pid.cast_signed())?, PidfdFlags::empty()).ok()?;
    let socket = pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty()).ok()?;
    let mut bytes = 0;
    let mut length = size_of_val(&bytes) as libc::socklen_t;
    // SAFETY: the kernel writes no more than `length` bytes to `bytes`.
    let result = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_RCVLOWAT,
            (&raw mut bytes).cast(),
            &mut length,
        )
    };
    (result == 0).then_some(bytes)
}

/// The image of the code that the kernel maps into every 64-bit process, ours included.
pub fn vdso() -> Option<&'static [u8]> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let (start, end) =
        maps.lines().find(|line| line.ends_with(" [vdso]"))?.split(' ').next()?.split_once('-')?;
    let start = usize::from_str_radix(start, 16).ok()?;
    let end = usize::from_str_radix(end, 16).ok()?;
    // SAFETY: reading the auxiliary vector has no preconditions. It confirms that the range is the vDSO, which
    // stays mapped, readable and unchanged for the life of the process.
    unsafe {
        (libc::getauxval(libc::AT_SYSINFO_EHDR) as usize == start)
            .then(|| std::slice::from_raw_parts(start as *const u8, end - start))
    }
}

/// A hold on a process that is not our child, to learn how it ended.
pub struct ProcessHandle(OwnedFd);

pub enum Fate {
    /// The kernel tells only once the parent has collected the process.
    NotYetKnown,
    Ended {
        wait_status: i32,
    },
    /// Kernels before 6.15 do not tell.
    Unknowable,
}

impl ProcessHandle {
    pub fn open(pid: u32) -> Option<Self> {
        let handle = pidfd_open(Pid::from_raw(pid.cast_signed())?, PidfdFlags::empty()).ok()?;
        // Descriptors are handed out lowest first. Half of them stay free for binaries, which matter more.
        let allowed = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        ((handle.as_raw_fd() as u64) < allowed / 2).then_some(Self(handle))
    }

    pub fn fate(&self) -> Fate {
        // SAFETY: the structure holds only integers.
        let mut info: libc::pidfd_info = unsafe { std::mem::zeroed() };
        info.mask = libc::PIDFD_INFO_EXIT.into();
        // SAFETY: the request encodes the size of `info`, and the kernel writes no more than that.
        if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::PIDFD_GET_INFO, &raw mut info) } != 0 {
            Fate::Unknowable
        } else if info.mask & u64::from(libc::PIDFD_INFO_EXIT) == 0 {
            Fate::NotYetKnown
        } else {
            Fate::Ended { wait_status: info.exit_code }
        }
    }
}

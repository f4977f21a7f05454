//! What /proc says of running processes. Any of them may end at any moment, so every answer is optional.
//!
//! And its pid may then go to another. What is read by pid counts only if [`was_born_by`] holds afterwards.

mod files;
mod maps;
mod waits;

use std::fs;
use std::path::Path;

use files::{bytes, file_of};
pub use files::{field, folder_of, inner_pid, is_our_own, text};
pub use maps::{Maps, shared_file_at};
pub use waits::{Blocked, Opened, blocked, opened};

use super::changes::Usage;
use super::os;

/// Whether the process that has this pid now had it at that time too, on the clock of the records.
pub fn was_born_by(pid: u32, time_ns: u64) -> bool {
    stat(pid, pid).is_some_and(|stat| stat.born_ns() <= time_ns)
}

fn tick_ns() -> u64 {
    1_000_000_000 / rustix::param::clock_ticks_per_second()
}

fn numbers_in(folder: impl AsRef<Path>) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// All but our own.
pub fn pids() -> Vec<u32> {
    numbers_in("/proc").into_iter().filter(|pid| *pid != std::process::id()).collect()
}

pub fn tids(pid: u32) -> Vec<u32> {
    folder_of(pid).map(|folder| numbers_in(folder.join("task"))).unwrap_or_default()
}

pub struct Stat {
    pub name: String,
    pub state: char,
    pub parent_pid: u32,
    /// Whether it has called exec since its fork.
    pub has_executed: bool,
    pub is_mostly_in_kernel: bool,
    pub threads: u64,
    pub virtual_bytes: u64,
    /// 0 if we may not know.
    pub stack_start: u64,
    pub cpu: u32,
    ticks: u64,
    /// When it started, since the machine did.
    pub start_ticks: u64,
}

impl Stat {
    /// On the clock of the records, and up to a tick early.
    pub fn born_ns(&self) -> u64 {
        (self.start_ticks * tick_ns()).saturating_sub(os::suspended_ns())
    }
}

pub fn stat(pid: u32, tid: u32) -> Option<Stat> {
    const PF_FORKNOEXEC: u64 = 0x40;
    let line = text(file_of(pid, tid, "stat")?)?;
    let (name, rest) = line.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = rest.split_whitespace().collect();
    // As proc_pid_stat(5) numbers them.
    let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
    let user_ticks = number(14)?;
    let kernel_ticks = number(15)?;
    Some(Stat {
        name: name.into(),
        state: fields.first()?.chars().next()?,
        parent_pid: number(4)? as u32,
        has_executed: number(9)? & PF_FORKNOEXEC == 0,
        is_mostly_in_kernel: kernel_ticks >= user_ticks,
        threads: number(20)?,
        virtual_bytes: number(23)?,
        stack_start: number(28)?,
        cpu: number(39)? as u32,
        ticks: user_ticks + kernel_ticks,
        start_ticks: number(22)?,
    })
}

pub fn cpu_ns(pid: u32, tid: u32) -> Option<i64> {
    schedule(pid, tid).map(|exact| exact.cpu_ns).or_else(|| Some((stat(pid, tid)?.ticks * tick_ns()) as i64))
}

/// The scheduler's totals for a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Schedule {
    pub cpu_ns: i64,
    pub ready_ns: i64,
    /// How often it got a CPU.
    pub turns: i64,
}

pub fn schedule(pid: u32, tid: u32) -> Option<Schedule> {
    let line = text(file_of(pid, tid, "schedstat")?)?;
    let mut numbers = line.split_whitespace().map_while(|word| word.parse().ok());
    Some(Schedule { cpu_ns: numbers.next()?, ready_ns: numbers.next()?, turns: numbers.next()? })
}

/// A thread's own file: the process's counts its children too.
fn io_fields<const N: usize>(pid: u32, tid: u32, names: [&str; N]) -> Option<[i64; N]> {
    let io = text(file_of(pid, tid, "io")?)?;
    Some(names.map(|name| field(&io, name).unwrap_or(0) as i64))
}

/// Whether its reads or its writes have been of more than a page, on average.
pub fn makes_long_transfers(pid: u32, tid: u32) -> bool {
    io_fields(pid, tid, ["rchar", "syscr", "wchar", "syscw"])
        .is_some_and(|[read, reads, written, writes]| read > 4096 * reads || written > 4096 * writes)
}

/// Without the peak, which is dearer to read.
pub fn usage(pid: u32, tid: u32) -> Usage {
    let io = io_fields(pid, tid, ["rchar", "wchar"]);
    Usage { cpu_ns: cpu_ns(pid, tid).unwrap_or(0), io, peak_memory_bytes: None }
}

pub fn name_and_usage(pid: u32, tid: u32) -> (Option<String>, Usage) {
    let status = file_of(pid, tid, "status").and_then(text).unwrap_or_default();
    let name = status.lines().next().and_then(|line| line.strip_prefix("Name:\t")).map(String::from);
    let peak_memory_bytes = field(&status, "VmHWM").map(|kilobytes| kilobytes as i64 * 1024);
    (name, Usage { peak_memory_bytes, ..usage(pid, tid) })
}

/// The words each end with a NUL.
pub fn command_line(pid: u32, tid: u32) -> Vec<u8> {
    file_of(pid, tid, "cmdline").and_then(bytes).unwrap_or_default()
}

pub fn working_folder(pid: u32) -> Option<String> {
    Some(fs::read_link(folder_of(pid)?.join("cwd")).ok()?.to_string_lossy().into_owned())
}

pub struct Mount {
    /// As the kernel numbers devices inside.
    pub device: u64,
    /// The folder of the file system that appears at `place`.
    pub root: String,
    pub place: String,
    pub kind: String,
}

pub fn mounts() -> Vec<Mount> {
    let mount = |line: &str| {
        let mut words = line.split(' ').skip(2).map(|word| word.replace("\\040", " "));
        let device = words.next()?;
        let root = words.next()?;
        let place = words.next()?;
        let (major, minor) = device.split_once(':')?;
        let kind = words.skip_while(|word| word != "-").nth(1)?;
        Some(Mount {
            device: major.parse::<u64>().ok()? << 20 | minor.parse::<u64>().ok()?,
            root,
            place,
            kind,
        })
    };
    text("/proc/self/mountinfo").unwrap_or_default().lines().filter_map(mount).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_not_taken_for_an_earlier_one_with_its_pid() {
        let before_ns = os::monotonic_ns() - 2 * tick_ns();
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let answers = [before_ns, os::monotonic_ns()].map(|time_ns| was_born_by(child.id(), time_ns));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(answers, [false, true]);
    }
}

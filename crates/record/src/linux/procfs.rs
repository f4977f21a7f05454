//! What /proc says of running processes. Any of them may end at any moment, so every answer is optional.
//!
//! And its pid may then go to another. What is read by pid counts only if [`was_born_by`] holds afterwards.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::changes::{Mmap, Usage};
use super::os;

/// In a pid namespace that has not mounted its own /proc, our pids name other processes there.
pub fn is_our_own() -> bool {
    static IS_OUR_OWN: LazyLock<bool> = LazyLock::new(|| {
        // It lists our pid in each namespace from that of /proc down to our own.
        let status = text("/proc/self/status").unwrap_or_default();
        field(&status, "Pid") == Some(std::process::id().into()) && nested_pids(&status).len() <= 1
    });
    *IS_OUR_OWN
}

fn nested_pids(status: &str) -> Vec<u32> {
    let line = status.lines().find_map(|line| line.strip_prefix("NStgid:")).unwrap_or_default();
    line.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

/// `None` where our pids would name other processes.
pub fn folder_of(pid: u32) -> Option<PathBuf> {
    is_our_own().then(|| format!("/proc/{pid}").into())
}

fn file_of(pid: u32, tid: u32, name: &str) -> Option<PathBuf> {
    Some(folder_of(pid)?.join(format!("task/{tid}/{name}")))
}

/// The pid by which a process knows itself.
pub fn inner_pid(pid: u32) -> Option<u32> {
    nested_pids(&text(folder_of(pid)?.join("status"))?).last().copied()
}

/// Whether the process that has this pid now had it at that time too, on the clock of the records.
pub fn was_born_by(pid: u32, time_ns: u64) -> bool {
    stat(pid, pid).is_some_and(|stat| stat.born_ns() <= time_ns)
}

fn tick_ns() -> u64 {
    1_000_000_000 / rustix::param::clock_ticks_per_second()
}

/// These files have no size, so with no room to start with they would be read in many small parts.
fn bytes(path: impl AsRef<Path>) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    fs::File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub fn text(path: impl AsRef<Path>) -> Option<String> {
    bytes(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The number on the line `name: 123`.
pub fn field(text: &str, name: &str) -> Option<u64> {
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok())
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
    let exact = text(file_of(pid, tid, "schedstat")?);
    exact
        .and_then(|line| line.split(' ').next()?.parse().ok())
        .or_else(|| Some((stat(pid, tid)?.ticks * tick_ns()) as i64))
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

/// What a process has mapped, as one of its living threads sees it.
#[derive(Default)]
pub struct Maps {
    pub code: Vec<Mmap>,
    pub without_access: Vec<Range<u64>>,
}

impl Maps {
    pub fn read(pid: u32, tid: u32) -> Self {
        let mut maps = Self::default();
        let text = file_of(pid, tid, "maps").and_then(bytes).unwrap_or_default();
        for line in text.split(|&byte| byte == b'\n') {
            maps.add(pid, line);
        }
        maps
    }

    fn add(&mut self, pid: u32, line: &[u8]) -> Option<()> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut parts = line.splitn(6, |&byte| byte == b' ');
        let mut word = || str::from_utf8(parts.next()?).ok();
        let (start, end) = word()?.split_once('-')?;
        let access = word()?;
        let offset = word()?;
        let _device = word()?;
        let inode = word()?;
        if access.starts_with("---") {
            self.without_access.push(hex(start)?..hex(end)?);
        } else if access.contains('x') {
            self.code.push(Mmap {
                pid,
                start: hex(start)?,
                end: hex(end)?,
                file_offset: hex(offset)?,
                device: 0,
                inode: inode.parse().ok()?,
                inode_generation: 0,
                path: OsStr::from_bytes(parts.next().unwrap_or_default().trim_ascii_start()).into(),
            });
        }
        Some(())
    }
}

/// The file that a process shares at an address, and the offset in it.
pub fn shared_file_at(pid: u32, address: u64) -> Option<(String, u64)> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    text(file_of(pid, pid, "maps")?)?.lines().find_map(|line| {
        let [range, access, offset, _, _, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (start, end) = range.split_once('-')?;
        let is_there = (hex(start)?..hex(end)?).contains(&address) && access.ends_with('s');
        is_there.then_some((path.trim().into(), hex(offset)?.wrapping_add(address.wrapping_sub(hex(start)?))))
    })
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

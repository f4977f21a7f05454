//! What /proc says of running processes. Any of them may end at any moment, so every answer is optional.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::perf::Mmap;

/// In a pid namespace that has not mounted its own /proc, our pids name other processes there.
pub fn is_our_own() -> bool {
    fs::read_link("/proc/self").is_ok_and(|pid| pid.as_os_str() == std::process::id().to_string().as_str())
}

pub fn text(path: impl AsRef<Path>) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The number on the line `name: 123`.
pub fn field(text: &str, name: &str) -> Option<u64> {
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok())
}

fn numbers_in(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// All but our own.
pub fn pids() -> Vec<u32> {
    numbers_in("/proc").into_iter().filter(|pid| *pid != std::process::id()).collect()
}

pub fn tids(pid: u32) -> Vec<u32> {
    numbers_in(&format!("/proc/{pid}/task"))
}

pub struct Stat {
    pub name: String,
    pub state: char,
    pub parent_pid: u32,
    pub cpu_ns: i64,
}

pub fn stat(pid: u32, tid: u32) -> Option<Stat> {
    let line = text(format!("/proc/{pid}/task/{tid}/stat"))?;
    let (name, rest) = line.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = rest.split_whitespace().collect();
    let exact = text(format!("/proc/{pid}/task/{tid}/schedstat"))
        .and_then(|line| line.split(' ').next()?.parse().ok());
    let ticks = |index: usize| fields.get(index)?.parse::<i64>().ok();
    let tick_ns = 1_000_000_000 / rustix::param::clock_ticks_per_second() as i64;
    Some(Stat {
        name: name.into(),
        state: fields.first()?.chars().next()?,
        parent_pid: fields.get(1)?.parse().ok()?,
        cpu_ns: exact.unwrap_or((ticks(11)? + ticks(12)?) * tick_ns),
    })
}

/// The code that a process has mapped, as one of its living threads sees it.
pub fn code_mappings(pid: u32, tid: u32) -> Vec<Mmap> {
    let mapping = |line: &[u8]| {
        let mut parts = line.splitn(6, |&byte| byte == b' ');
        let mut word = || str::from_utf8(parts.next()?).ok();
        let ((start, end), access, offset, _device, inode) =
            (word()?.split_once('-')?, word()?, word()?, word()?, word()?);
        let hex = |text| u64::from_str_radix(text, 16).ok();
        access.contains('x').then_some(())?;
        let (inode, path) = (
            inode.parse().ok()?,
            OsStr::from_bytes(parts.next().unwrap_or_default().trim_ascii_start()).into(),
        );
        Some(Mmap {
            pid,
            start: hex(start)?,
            end: hex(end)?,
            file_offset: hex(offset)?,
            device: 0,
            inode,
            inode_generation: 0,
            path,
        })
    };
    let maps = fs::read(format!("/proc/{pid}/task/{tid}/maps")).unwrap_or_default();
    maps.split(|&byte| byte == b'\n').filter_map(mapping).collect()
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
        let (device, root, place) = (words.next()?, words.next()?, words.next()?);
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

//! Finds and reads the files of /proc.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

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

pub(super) fn file_of(pid: u32, tid: u32, name: &str) -> Option<PathBuf> {
    Some(folder_of(pid)?.join(format!("task/{tid}/{name}")))
}

/// The pid by which a process knows itself.
pub fn inner_pid(pid: u32) -> Option<u32> {
    nested_pids(&text(folder_of(pid)?.join("status"))?).last().copied()
}

/// These files have no size, so with no room to start with they would be read in many small parts.
pub(super) fn bytes(path: impl AsRef<Path>) -> Option<Vec<u8>> {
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

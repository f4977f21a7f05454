//! What each process's descriptors stand for.
//!
//! /proc says so only of the present, and a hit is from a moment ago. So an answer from there counts only if no later hit, read
//! after that answer, has closed or replaced the descriptor.

use foldhash::{HashMap, HashSet};

use crate::linux::bpf::calls::Call;
use crate::linux::procfs::{self, Opened};

/// The calls that change what a descriptor stands for.
pub(super) const CHANGING: &str =
    "close close_range dup dup2 dup3 fcntl chdir fchdir execve execveat unshare";
const EVERY: i32 = -1;
const STANDARD_STREAMS: std::ops::Range<i32> = 0..3;

#[derive(Default)]
pub(super) struct Descriptors {
    /// By pid. The working folder counts as a descriptor.
    known: HashMap<u32, HashMap<i32, Opened>>,
    /// Processes whose threads no longer share their descriptors or their folder.
    divided: HashSet<u32>,
    /// The rest is of this round, by pid and descriptor. Times are on the clock of the records.
    wanted: HashSet<(u32, i32)>,
    answers: HashMap<(u32, i32), Opened>,
    last_change_ns: HashMap<(u32, i32), u64>,
}

/// The descriptor that a call does away with.
fn replaced(call: Call, arguments: [u64; 6]) -> Option<i32> {
    match call.name? {
        "close" => Some(arguments[0] as i32),
        "dup2" | "dup3" => Some(arguments[1] as i32),
        "chdir" | "fchdir" => Some(libc::AT_FDCWD),
        "close_range" | "execve" | "execveat" => Some(EVERY),
        _ => None,
    }
}

impl Descriptors {
    pub fn begin_round(&mut self) {
        self.answers.clear();
        self.last_change_ns.clear();
    }

    /// For a hit that is yet to be added.
    pub fn want(&mut self, pid: u32, descriptor: i32) {
        let is_known = self.known.get(&pid).is_some_and(|known| known.contains_key(&descriptor));
        if !is_known || self.last_change_ns(pid, descriptor).is_some() {
            self.wanted.insert((pid, descriptor));
        }
    }

    /// For a hit that is yet to be added.
    pub fn foresee(&mut self, pid: u32, record_ns: u64, call: Call, arguments: [u64; 6]) {
        if let Some(descriptor) = replaced(call, arguments) {
            let last_ns = self.last_change_ns.entry((pid, descriptor)).or_default();
            *last_ns = record_ns.max(*last_ns);
        }
    }

    /// Tells whether there was anything to ask.
    pub fn ask_proc(&mut self) -> bool {
        let answer = |(pid, descriptor)| Some(((pid, descriptor), procfs::opened(pid, descriptor)?));
        self.answers.extend(self.wanted.drain().filter_map(answer));
        !self.answers.is_empty()
    }

    fn last_change_ns(&self, pid: u32, descriptor: i32) -> Option<u64> {
        let of = |descriptor| self.last_change_ns.get(&(pid, descriptor)).copied();
        of(descriptor).max(of(EVERY).filter(|_| descriptor != libc::AT_FDCWD))
    }

    pub fn get(&mut self, pid: u32, descriptor: i32, record_ns: u64) -> Option<Opened> {
        if self.divided.contains(&pid) {
            return None;
        }
        if let Some(known) = self.known.get(&pid).and_then(|known| known.get(&descriptor)) {
            return Some(known.clone());
        }
        (self.last_change_ns(pid, descriptor) < Some(record_ns)).then_some(())?;
        let answer = self.answers.get(&(pid, descriptor))?.clone();
        self.set(pid, descriptor, Some(answer.clone()));
        Some(answer)
    }

    pub fn set(&mut self, pid: u32, descriptor: i32, opened: Option<Opened>) {
        let known = self.known.entry(pid).or_default();
        match opened {
            Some(opened) => known.insert(descriptor, opened),
            None => known.remove(&descriptor),
        };
    }

    /// As a call begins.
    pub fn apply(&mut self, pid: u32, call: Call, arguments: [u64; 6]) {
        if call.is_among("unshare") && arguments[0] & (libc::CLONE_FILES | libc::CLONE_FS) as u64 != 0 {
            self.divided.insert(pid);
        }
        match replaced(call, arguments) {
            Some(EVERY) => {
                // Which others an exec closes is not known, but these are made to outlast it.
                let is_exec = !call.is_among("close_range");
                let first_closed = if is_exec { STANDARD_STREAMS.end } else { arguments[0] as i32 };
                self.known.entry(pid).or_default().retain(|&descriptor, _| descriptor < first_closed);
            }
            Some(descriptor) => self.set(pid, descriptor, None),
            None => {}
        }
    }

    pub fn fork(&mut self, parent_pid: u32, pid: u32) {
        let inherited = self.known.get(&parent_pid).filter(|_| !self.divided.contains(&parent_pid));
        self.known.insert(pid, inherited.cloned().unwrap_or_default());
    }

    pub fn forget(&mut self, pid: u32) {
        self.known.remove(&pid);
        self.divided.remove(&pid);
    }
}

//! Collects what the kernel's records leave out and what will not wait: binaries, command lines, and a hold
//! on each process for its exit code. It acts on a record as soon as it is read, ahead of any unwinding.

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::binaries::{Binaries, Binary};
use super::changes::{Mmap, TaskChange};
use super::os::{self, ProcessHandle};
use super::procfs;

/// An exec is reported before its arguments are in place, and until then the command line reads as empty.
const COMMAND_LINE_PATIENCE_NS: u64 = 2_000_000_000;

pub enum Observation {
    /// Anything but a mapping.
    Change(TaskChange),
    Mapped(Mmap, Rc<Binary>),
    Handle {
        pid: u32,
        handle: ProcessHandle,
    },
    /// The words, each ended by a NUL, as they were at some moment from `since_ns` to this observation.
    CommandLine {
        pid: u32,
        since_ns: u64,
        words: Vec<u8>,
    },
}

pub struct Observer {
    /// When each process whose command line is still wanted called exec.
    wanted: HashMap<u32, u64>,
    /// BPF programs give the command lines and the exit codes.
    has_programs: bool,
    /// By time on the clock of the records, the oldest last.
    queue: Vec<(u64, Observation)>,
}

impl Observer {
    pub fn new(has_programs: bool) -> Self {
        Self { wanted: HashMap::default(), has_programs, queue: Vec::new() }
    }

    pub fn wants_command_lines(&self) -> bool {
        !self.wanted.is_empty()
    }

    pub fn observe(&mut self, mut changes: Vec<(u64, TaskChange)>, binaries: &mut Binaries) {
        self.queue.reverse();
        changes.sort_by_key(|&(time_ns, _)| time_ns);
        // Opening a binary can take long, so those come last.
        let mut mappings = Vec::new();
        // The recorder, a task of another pid namespace, and one whose pid has been released.
        let outside = [std::process::id(), 0, u32::MAX];
        for (time_ns, change) in changes {
            let mut handle = None;
            match change {
                _ if outside.contains(&change.pid()) => continue,
                TaskChange::Mmap(mmap) => {
                    mappings.push((time_ns, mmap));
                    continue;
                }
                _ if self.has_programs => {}
                TaskChange::Fork { pid, tid, .. } if pid == tid => {
                    let opened = ProcessHandle::open(pid)
                        .filter(|_| !procfs::is_our_own() || procfs::was_born_by(pid, time_ns));
                    handle = opened.map(|handle| (time_ns, Observation::Handle { pid, handle }));
                }
                TaskChange::Exec { pid, .. } => _ = self.wanted.insert(pid, time_ns),
                TaskChange::Exit { pid, tid } if pid == tid => _ = self.wanted.remove(&pid),
                _ => {}
            }
            self.queue.push((time_ns, Observation::Change(change)));
            self.queue.extend(handle);
        }
        self.read_command_lines();
        for (time_ns, mmap) in mappings {
            let when = SystemTime::now() - Duration::from_nanos(os::monotonic_ns().saturating_sub(time_ns));
            let binary = binaries.get(&mmap, when);
            self.queue.push((time_ns, Observation::Mapped(mmap, binary)));
        }
        self.queue.sort_by_key(|&(time_ns, _)| time_ns);
        self.queue.reverse();
    }

    /// The time of the oldest observation.
    pub fn next_ns(&self) -> Option<u64> {
        self.queue.last().map(|&(time_ns, _)| time_ns)
    }

    pub fn pop(&mut self) -> Option<(u64, Observation)> {
        self.queue.pop()
    }

    fn read_command_lines(&mut self) {
        for (pid, exec_ns) in std::mem::take(&mut self.wanted) {
            let since_ns = os::monotonic_ns();
            let words = procfs::command_line(pid, pid);
            let until_ns = os::monotonic_ns();
            if !procfs::was_born_by(pid, exec_ns) {
                continue;
            }
            if !words.is_empty() {
                self.queue.push((until_ns, Observation::CommandLine { pid, since_ns, words }));
            } else if since_ns.saturating_sub(exec_ns) < COMMAND_LINE_PATIENCE_NS {
                self.wanted.insert(pid, exec_ns);
            }
        }
    }
}

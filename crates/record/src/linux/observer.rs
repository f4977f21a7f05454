//! Collects what the kernel's records leave out and what will not wait: binaries, command lines, and a hold
//! on each process for its exit code. It acts on a record as soon as it is read, ahead of any unwinding.

use std::io::Read;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::binaries::{Binaries, Binary};
use super::os::{self, ProcessHandle};
use super::perf::{Mmap, TaskChange};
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
    pub binaries: Binaries,
    /// When each process whose command line is still wanted called exec.
    wanted: HashMap<u32, u64>,
    has_own_proc: bool,
    /// BPF programs give the command lines and the exit codes.
    has_programs: bool,
    /// By time on the clock of the records, the oldest last.
    queue: Vec<(u64, Observation)>,
}

impl Observer {
    pub fn new(has_programs: bool) -> Self {
        let (binaries, wanted, queue) = Default::default();
        Self { binaries, wanted, has_own_proc: procfs::is_our_own(), has_programs, queue }
    }

    pub fn wants_command_lines(&self) -> bool {
        !self.wanted.is_empty()
    }

    pub fn observe(&mut self, mut changes: Vec<(u64, TaskChange)>) {
        self.queue.reverse();
        changes.sort_by_key(|&(time_ns, _)| time_ns);
        // Opening a binary can take long, so those come last.
        let (mut mappings, own_pid) = (Vec::new(), std::process::id());
        for (time_ns, change) in changes {
            let mut handle = None;
            match change {
                // The scope has neither the recorder nor the tasks of other pid namespaces.
                _ if [0, own_pid].contains(&change.pid()) => continue,
                TaskChange::Mmap(mmap) => {
                    mappings.push((time_ns, mmap));
                    continue;
                }
                _ if self.has_programs => {}
                TaskChange::Fork { pid, tid, .. } if pid == tid => {
                    handle =
                        ProcessHandle::open(pid).map(|handle| (time_ns, Observation::Handle { pid, handle }));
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
            let binary = self.binary(&mmap, when);
            self.queue.push((time_ns, Observation::Mapped(mmap, binary)));
        }
        self.queue.sort_by_key(|&(time_ns, _)| time_ns);
        self.queue.reverse();
    }

    pub fn binary(&mut self, mmap: &Mmap, when: SystemTime) -> Rc<Binary> {
        self.binaries.get(mmap, when, self.folder_of(mmap.pid).as_deref())
    }

    /// The time of the oldest observation.
    pub fn next_ns(&self) -> Option<u64> {
        self.queue.last().map(|&(time_ns, _)| time_ns)
    }

    pub fn pop(&mut self) -> Option<(u64, Observation)> {
        self.queue.pop()
    }

    fn folder_of(&self, pid: u32) -> Option<PathBuf> {
        self.has_own_proc.then(|| format!("/proc/{pid}").into())
    }

    fn read_command_lines(&mut self) {
        for (pid, exec_ns) in std::mem::take(&mut self.wanted) {
            let Some(folder) = self.folder_of(pid) else { continue };
            let since_ns = os::monotonic_ns();
            let mut words = Vec::with_capacity(4096);
            match std::fs::File::open(folder.join("cmdline"))
                .and_then(|mut file| file.read_to_end(&mut words))
            {
                Ok(0) if since_ns.saturating_sub(exec_ns) < COMMAND_LINE_PATIENCE_NS => {
                    _ = self.wanted.insert(pid, exec_ns)
                }
                Ok(0) | Err(_) => {}
                Ok(_) => {
                    self.queue.push((os::monotonic_ns(), Observation::CommandLine { pid, since_ns, words }))
                }
            }
        }
    }
}

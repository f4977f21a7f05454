//! What ptrace and polling tell.

use crate::linux::changes::{TaskChange, Usage};
use crate::linux::os::ProcessHandle;
use crate::linux::procfs;

/// Each is given after its time on the clock of the records, and in order.
pub enum News {
    Change(TaskChange),
    /// After an exec. The words each end with a NUL.
    CommandLine {
        pid: u32,
        words: Vec<u8>,
    },
    Folder {
        pid: u32,
        folder: String,
    },
    Used {
        pid: u32,
        tid: u32,
        usage: Usage,
        is_last: bool,
    },
    /// The CPU time of all its threads.
    Clock {
        pid: u32,
        cpu_ns: i64,
    },
    Handle {
        pid: u32,
        handle: ProcessHandle,
    },
    Ended {
        pid: u32,
        wait_status: Option<i32>,
    },
    Sample(Snapshot),
    LostSample,
    State(State),
}

/// What a poll found of a thread that had run since the one before.
#[derive(Clone, Copy)]
pub struct State {
    pub pid: u32,
    pub tid: u32,
    /// When that one was.
    pub earlier_ns: u64,
    pub is_running: bool,
    /// How long it has waited for a CPU in all.
    pub ready_ns: i64,
}

/// What /proc says of a program that has just started.
pub fn describe_program(pid: u32, name: String, words: Vec<u8>) -> impl Iterator<Item = News> {
    let words = (!words.is_empty()).then_some(News::CommandLine { pid, words });
    std::iter::once(News::Change(TaskChange::Exec { pid, name })).chain(words).chain(describe_folder(pid))
}

pub fn describe_folder(pid: u32) -> Option<News> {
    procfs::working_folder(pid).map(|folder| News::Folder { pid, folder })
}

pub struct Snapshot {
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
    pub weight_ns: i64,
    /// The program counter, the stack and frame pointers and the spare register; and the stack from there up.
    pub position: Option<[u64; 4]>,
    pub stack: Vec<u8>,
}

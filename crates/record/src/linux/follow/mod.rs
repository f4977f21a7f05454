//! Follows processes where perf events or BPF are refused: through ptrace, or failing that by polling /proc.

mod poller;
mod ptrace;
mod sampler;
mod tracer;

use super::os::ProcessHandle;
use super::perf::TaskChange;
use super::tasks::Usage;
pub use poller::Poller;
pub use ptrace::try_tracing;
pub use sampler::{HIGHEST_HZ, Snapshot};
pub use tracer::Tracer;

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
}

/// What /proc says of a program that has just started.
fn describe_program(pid: u32, name: String, words: Vec<u8>) -> impl Iterator<Item = News> {
    let words = (!words.is_empty()).then_some(News::CommandLine { pid, words });
    std::iter::once(News::Change(TaskChange::Exec { pid, name })).chain(words).chain(describe_folder(pid))
}

fn describe_folder(pid: u32) -> Option<News> {
    super::procfs::working_folder(pid).map(|folder| News::Folder { pid, folder })
}

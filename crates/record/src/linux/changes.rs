//! What happens to tasks, in the same terms whichever route tells of it.

use std::path::PathBuf;

pub enum TaskChange {
    Fork {
        pid: u32,
        tid: u32,
        parent_pid: u32,
        parent_tid: u32,
    },
    Exec {
        pid: u32,
        name: String,
    },
    Rename {
        pid: u32,
        tid: u32,
        name: String,
    },
    Mmap(Mmap),
    Exit {
        pid: u32,
        tid: u32,
    },
    /// The time that a thread spent on one CPU. It follows the thread's `Exit`, once for each CPU.
    CpuTime {
        pid: u32,
        cpu_ns: u64,
    },
}

impl TaskChange {
    pub fn pid(&self) -> u32 {
        match *self {
            Self::Fork { pid, .. }
            | Self::Exec { pid, .. }
            | Self::Rename { pid, .. }
            | Self::Mmap(Mmap { pid, .. })
            | Self::Exit { pid, .. }
            | Self::CpuTime { pid, .. } => pid,
        }
    }
}

/// A new executable mapping.
pub struct Mmap {
    pub pid: u32,
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    pub device: u64,
    pub inode: u64,
    pub inode_generation: u64,
    pub path: PathBuf,
}

/// What one thread has used since it started, and the peak of its program.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub cpu_ns: i64,
    /// Bytes read, and written.
    pub io: Option<[i64; 2]>,
    pub peak_memory_bytes: Option<i64>,
}

impl Mmap {
    /// .NET keeps the code that it compiles in a file in memory.
    pub fn is_dotnet_code(&self) -> bool {
        self.path.as_os_str().as_encoded_bytes().starts_with(b"/memfd:doublemapper")
    }

    pub fn is_of_dotnet(&self) -> bool {
        self.is_dotnet_code() || self.path.ends_with("libcoreclr.so")
    }
}

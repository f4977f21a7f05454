//! What a recording tells of itself.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Why a recording stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The command ended, with this status as a shell would give it.
    Exited {
        code: i32,
    },
    /// We were told to stop, and the command did not.
    LeftRunning {
        signal: i32,
    },
    /// By a request, a limit or a trigger, or since the processes that it was attached to ended.
    Stopped,
    Cancelled,
}

impl Ending {
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Exited { code } => code,
            Self::LeftRunning { signal } => 128 + signal,
            Self::Stopped | Self::Cancelled => 0,
        }
    }
}

/// News of a running recording.
#[derive(Debug)]
pub enum Notice {
    /// Events are being recorded. `problems` says what was asked for and is not.
    Started {
        journal: PathBuf,
        problems: Vec<String>,
    },
    Warning(String),
    Triggered(String),
    /// A file that is not the last.
    Saved(PathBuf),
}

/// How far a recording has come.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progressed {
    pub duration_ns: i64,
    pub records: u64,
    pub lost_events: u64,
    /// Of the journal.
    pub bytes: u64,
}

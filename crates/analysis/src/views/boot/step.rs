//! A part of a boot.

use tracewell_model::{StackId, ThreadId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Phase,
    Kernel,
    Driver,
    Device,
    Session,
    Service,
    Logon,
    /// Waiting for a person.
    User,
    Policy,
    Extension,
    Script,
    Shell,
}

impl Kind {
    #[rustfmt::skip]
    pub const WORDS: [&str; 12] = [
        "phase", "kernel", "driver", "device", "session", "service", "logon", "user", "policy", "extension", "script",
        "shell",
    ];

    pub fn word(self) -> &'static str {
        Self::WORDS[self as usize]
    }

    /// Whether a step of this kind waits for those of another that lie within it.
    pub fn waits_for(self, inner: Self) -> bool {
        match self {
            Self::Kernel => matches!(inner, Self::Driver | Self::Device),
            Self::Logon => matches!(inner, Self::Logon | Self::Policy | Self::Extension | Self::Script),
            Self::Policy => inner == Self::Extension,
            Self::Driver | Self::Session | Self::Script | Self::Shell => inner == self,
            _ => false,
        }
    }
}

pub(crate) struct Step {
    pub kind: Kind,
    pub name: String,
    pub time_ns: i64,
    pub duration_ns: i64,
    pub is_unfinished: bool,
    /// The thread that began it.
    pub thread: Option<ThreadId>,
    /// Whether that thread also ended it, so that its time is the step's.
    pub is_on_one_thread: bool,
    pub stack: Option<StackId>,
}

impl Step {
    pub fn new(kind: Kind, name: String, time_ns: i64, duration_ns: i64) -> Self {
        Self {
            kind,
            name,
            time_ns,
            duration_ns,
            is_unfinished: false,
            thread: None,
            is_on_one_thread: false,
            stack: None,
        }
    }

    pub fn end_ns(&self) -> i64 {
        self.time_ns + self.duration_ns
    }
}

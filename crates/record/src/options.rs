//! Everything that says what a recording is, and when it ends.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::flags::{self, Flags};
use crate::provider::{ProcessFilter, Provider};
use crate::trigger::Trigger;

pub const DEFAULT_HZ: u32 = 1000;
/// Above this, taking the samples would be most of what the samples show.
pub const HZ_RANGE: RangeInclusive<u32> = 1..=25_000;

/// Whose events are recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// The command and its descendants.
    #[default]
    Command,
    /// Running processes and their descendants.
    Processes(Vec<u32>),
    /// A cgroup and those below it.
    Cgroup(PathBuf),
    /// The recorder's pid namespace, which on a host is the machine.
    All,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// The program and its arguments. In any scope, the recording ends when it does.
    pub command: Vec<OsString>,
    /// Under sudo, run the command as the user who called sudo.
    pub as_caller: bool,
    pub scope: Scope,
    pub output: PathBuf,
    /// What `stop` and the like call it.
    pub name: Option<String>,
    /// No terminal is waiting for it, so how it ended is kept for `stop` to tell.
    pub in_background: bool,

    /// Every process matters and the file must stay small: `LOADER` is on only if asked for, and without BPF
    /// the command is followed through ptrace.
    pub is_overview: bool,
    /// Poll where ptrace would be used.
    pub avoids_ptrace: bool,
    pub flags: Flags,
    pub stacks: Flags,
    pub providers: Vec<Provider>,
    /// For PMC_PROFILE, each as `NAME` or `NAME:PERIOD`.
    pub pmc: Vec<String>,
    /// Samples for each second of CPU time.
    pub hz: u32,
    /// The size of the kernel's buffers.
    pub buffer_bytes: Option<u64>,

    pub ring_bytes: Option<u64>,
    pub rotate_bytes: Option<u64>,
    pub duration_ns: Option<i64>,
    pub triggers: Vec<Trigger>,
    pub trigger_delay_ns: i64,
    pub decay_ns: Option<i64>,
    /// How many times a trigger saves a file before the recording ends.
    pub captures: u32,
    /// Run by the shell after each file is saved.
    pub stop_command: Option<String>,
}

impl Options {
    /// With what the triggers and counters need.
    pub fn all_flags(&self) -> Flags {
        let pmc = (!self.pmc.is_empty()).then_some(flags::PMC_PROFILE);
        Flags::of(
            self.flags.iter().chain(self.triggers.iter().filter_map(|trigger| trigger.flag())).chain(pmc),
        )
        .completed()
        .filtered(|flag| flag != flags::LOADER || !self.is_overview || self.flags.has(flag))
    }

    /// Whether the code that processes map must be followed, for its own rows or for stacks.
    pub fn needs_mappings(&self) -> bool {
        let flags = self.all_flags();
        flags.has(flags::LOADER)
            || flags.with_stacks(&self.stacks) != Flags::default()
            || !self.providers.is_empty()
    }

    /// With those that the triggers need.
    pub fn all_providers(&self) -> Vec<Provider> {
        let needed = self.triggers.iter().flat_map(Trigger::sources);
        let needed = needed.map(|source| Provider {
            source: source.clone(),
            has_stacks: false,
            processes: ProcessFilter::default(),
        });
        self.providers.iter().cloned().chain(needed).collect()
    }
}

//! Everything that says what a recording is, and when it ends.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::flags::{self, Flags};
use crate::provider::{Provider, Source};
use crate::stack_events::StackEvent;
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

/// Which of our standard streams the command gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Streams {
    #[default]
    All,
    /// Its output goes to standard error, since standard output is ours.
    AllButOutput,
    /// The terminal is ours.
    None,
}

/// An ETW session's buffers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffers {
    pub each_kb: Option<u32>,
    pub fewest: Option<u32>,
    pub most: Option<u32>,
    /// A ring stays in memory until it is saved.
    pub hold_the_ring: bool,
}

/// ETW's cache of stacks, with which a stack that repeats is written once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackCache {
    pub buckets: u32,
    pub kilobytes: u32,
}

/// What only ETW does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EtwOptions {
    /// It may be merged with sessions that record the kernel or .NET, so it records neither unasked.
    pub is_one_of_several: bool,
    /// Nothing is done to name .NET's methods.
    pub skips_methods: bool,
    /// In a recording of the machine, the running processes whose heaps are traced.
    pub heap_pids: Vec<u32>,
    pub stack_cache: Option<StackCache>,
    /// The counters that are read at each kernel event with one of `counter_hooks`.
    pub read_counters: Vec<String>,
    pub counter_hooks: Vec<u16>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// The program and its arguments. In any scope, the recording ends when it does.
    pub command: Vec<OsString>,
    /// Under sudo, run the command as the user who called sudo.
    pub as_caller: bool,
    /// A command that outlasts the recording is killed.
    pub ends_command: bool,
    pub streams: Streams,
    pub scope: Scope,
    pub output: PathBuf,
    /// The output may replace a file that is not a recording.
    pub is_forced: bool,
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
    /// On Windows, the very events that get stacks, in place of those of `stacks`.
    pub stack_hooks: Option<Vec<u16>>,
    pub providers: Vec<Provider>,
    /// What was asked for and is left out, for the trace to say so.
    pub left_out: Vec<String>,
    /// For PMC_PROFILE, each as `NAME` or `NAME:PERIOD`.
    pub pmc: Vec<String>,
    /// Samples for each second of CPU time.
    pub hz: u32,
    /// The size of the kernel's buffers.
    pub buffer_bytes: Option<u64>,
    pub buffers: Buffers,
    pub etw: EtwOptions,

    pub ring_bytes: Option<u64>,
    pub rotate_bytes: Option<u64>,
    /// Stop once this much has been recorded.
    pub limit_bytes: Option<u64>,
    pub duration_ns: Option<i64>,
    pub triggers: Vec<Trigger>,
    pub trigger_delay_ns: i64,
    pub decay_ns: Option<i64>,
    /// How many times a trigger saves a file before the recording ends.
    pub captures: u32,
    /// On Windows, whether the file keeps every process whatever the scope, as those of PerfView do.
    pub keeps_whole_log: bool,
    /// Run by the shell after each file is saved.
    pub stop_command: Option<String>,
    /// More variables for its environment.
    pub stop_variables: Vec<(String, String)>,
}

impl Options {
    /// What a preset means beyond its flags.
    pub fn use_preset(&mut self, preset: Option<&flags::Preset>) {
        self.is_overview = preset.is_some_and(|preset| preset.name == flags::OVERVIEW);
        if preset.is_some_and(|preset| preset.name == flags::DOTNET) {
            crate::dotnet::preset_providers().into_iter().for_each(|provider| self.add_provider(provider));
        }
    }

    /// Of the whole machine, with no flags yet.
    pub fn new(output: impl Into<PathBuf>) -> Self {
        Self {
            output: output.into(),
            scope: Scope::All,
            hz: DEFAULT_HZ,
            captures: 1,
            trigger_delay_ns: 5_000_000_000,
            ..Self::default()
        }
    }

    /// Away from Windows, an ETW provider that is not .NET's becomes the flag that gives the same facts, or is left out.
    pub fn add_provider(&mut self, provider: Provider) {
        match (&provider.source, provider.source.equivalent_flag()) {
            _ if cfg!(windows) => self.providers.push(provider),
            // Nothing here has a state to tell, and its keywords are not meant for the whole recording.
            _ if provider.etw.tells_only_state => {}
            (_, Some(flag)) => {
                self.flags.add(flag);
                if provider.has_stacks {
                    self.stacks.extend(&Flags::of([flag]));
                }
            }
            _ if provider.source.dotnet_name().is_some() => {
                if provider.etw.events.is_some() {
                    self.leave_out(format!("the choice of events for {}", provider.source));
                }
                self.providers.push(provider)
            }
            (Source::Etw { provider, .. }, None) => {
                self.leave_out(format!("the Windows provider {provider}"))
            }
            _ => self.providers.push(provider),
        }
    }

    /// Gives an event its stack. Its flag is not turned on.
    pub fn add_stack_event(&mut self, event: StackEvent) {
        self.stack_hooks.get_or_insert_default().push(event.hook);
        let flag = Flags::of(event.flag);
        self.stacks.extend(&flag);
        let has_no_source = event.flag.is_none_or(|flag| flags::ALWAYS.contains(&flag));
        if has_no_source && !cfg!(windows) {
            self.leave_out(format!("the stacks of {}", event.name));
        }
    }

    pub fn leave_out(&mut self, what: String) {
        if !self.left_out.contains(&what) {
            self.left_out.push(what);
        }
    }

    pub(crate) fn give_streams_to(&self, command: &mut Command) {
        if self.in_background || self.streams == Streams::None {
            command.stdin(Stdio::null()).stdout(Stdio::null());
        }
        match self.streams {
            Streams::All => {}
            Streams::AllButOutput => _ = command.stdout(std::io::stderr()),
            Streams::None => _ = command.stderr(Stdio::null()),
        }
    }

    /// Whether the file is to hold less than ETW's log, which has every process.
    pub(crate) fn is_narrowed_on_windows(&self) -> bool {
        self.scope != Scope::All && !self.keeps_whole_log
    }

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
        let tasks =
            self.triggers.iter().any(Trigger::follows_activities).then(|| crate::dotnet::task_source(0));
        self.providers.iter().cloned().chain(needed.cloned().chain(tasks).map(Provider::from)).collect()
    }
}

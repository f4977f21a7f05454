//! What the source of a trace promises about its rows, so that nothing later need ask which source it was.

use serde::{Deserialize, Serialize};

use crate::tables::{Module, Process};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    /// Idle CPUs are sampled too, so samples never stop while sampling is on.
    pub samples_idle_cpus: bool,
    /// The switches of every thread are recorded, and not only those of some processes.
    pub switches_every_thread: bool,
    /// A sample with no stack has its own address as a stack of one frame.
    pub gives_lone_frames: bool,
    /// Its CPU samples are also taken while a thread waits within a call, as V8's are.
    pub samples_waiting_threads: bool,
    /// Samples that were not measured may be spread too: one stands for all those of a thread that slept.
    pub has_lasting_samples: bool,
    /// Set if the source does not mark the stacks whose walks stopped short.
    pub stack_starts: Option<StackStarts>,
}

/// The modules in which a whole stack begins, by their short names. A process's own program is always one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StackStarts {
    pub modules: Vec<String>,
    /// The processes that stand for the kernel, and the further modules in which their stacks begin.
    pub kernel_pids: Vec<u32>,
    pub kernel_modules: Vec<String>,
}

impl Capabilities {
    /// For the trace that holds the rows of both.
    pub fn merge(&mut self, other: &Self) {
        self.samples_idle_cpus |= other.samples_idle_cpus;
        self.switches_every_thread |= other.switches_every_thread;
        self.gives_lone_frames |= other.gives_lone_frames;
        self.samples_waiting_threads |= other.samples_waiting_threads;
        self.has_lasting_samples |= other.has_lasting_samples;
        if self.stack_starts.is_none() {
            self.stack_starts.clone_from(&other.stack_starts);
        }
    }
}

impl StackStarts {
    /// Whether a whole stack of this process may begin in this module. In a merged trace, the processes of other
    /// systems have their broken stacks marked already.
    pub fn allows(&self, process: &Process, module: Option<&Module>) -> bool {
        let is_it =
            |name: &String| module.is_some_and(|module| module.short_name().eq_ignore_ascii_case(name));
        let is_kernel = process.pid.is_some_and(|pid| self.kernel_pids.contains(&pid));
        !process.is_windows
            || self.modules.iter().chain(&process.name).any(is_it)
            || (is_kernel && self.kernel_modules.iter().any(is_it))
    }
}

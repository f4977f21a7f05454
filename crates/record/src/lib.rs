//! Records what a command or a machine is doing into a trace. Internal: use the `tracewell` crate.
//!
//! What to record and when to stop is the same on every system. A module for each system gives a `Capture`,
//! which fills a trace writer. Nothing here knows how a trace is analysed.
//!
//! ```text
//! recording thread   Capture ─► Life ─► journal thread ─► OUTPUT.journal/
//! control threads    mark, status, snapshot, stop ─► Life
//! calling thread     notices, and sealing each file
//! ```
#![cfg_attr(
    not(any(windows, all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))),
    allow(dead_code)
)]

pub mod control;
pub mod counters;
pub mod dotnet;
mod error;
#[cfg(any(windows, test))]
mod etw;
pub mod flags;
mod life;
mod logs;
mod options;
#[cfg(not(windows))]
mod perf_maps;
pub mod provider;
mod recording;
mod saving;
pub mod stack_events;
pub mod trigger;
pub mod units;
pub mod wildcard;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;
#[cfg(windows)]
#[path = "windows/mod.rs"]
mod system;
#[cfg(not(any(windows, all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))))]
#[path = "unsupported.rs"]
mod system;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
use linux as system;

pub use error::Error;
pub use logs::{merge_logs, names_a_log};
pub use options::{Buffers, DEFAULT_HZ, HZ_RANGE, Options, Scope};
pub use recording::{Ending, Notice, Recording, record};
pub use saving::unsaved_recording;
pub use system::{
    detach, examine, keep_streams_private, list_counters, list_probes, list_processes, list_providers,
};

/// Whether one source of events works here.
pub struct Check {
    pub source: String,
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub cause: String,
    pub remedy: String,
}

/// Something that can be given to `--provider`.
pub struct Listed {
    pub source: provider::Source,
    pub fields: Vec<String>,
}

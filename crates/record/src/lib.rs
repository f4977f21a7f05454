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

mod availability;
mod capture;
pub mod control;
pub mod counters;
mod destination;
pub mod dotnet;
mod error;
#[cfg_attr(not(windows), allow(dead_code, reason = "only reading its journals is done elsewhere"))]
mod etw;
pub mod flags;
mod follower;
#[cfg(not(windows))]
mod generated_code;
mod journals;
mod life;
mod logs;
mod merging;
mod news;
mod numbering;
mod occupant;
mod options;
mod part_size;
#[cfg(not(windows))]
mod perf_maps;
pub mod provider;
mod recorded;
mod recording;
mod remote;
mod saving;
mod sealed;
pub mod stack_events;
mod stop_command;
mod sudo;
mod this_machine;
pub mod trigger;
pub mod units;
mod unsaved;
pub mod verdict;
pub mod workload;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;
#[cfg(not(any(windows, all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))))]
mod unsupported;
#[cfg(windows)]
mod windows;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
use linux as system;
#[cfg(not(any(
    windows,
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))
)))]
use unsupported as system;
#[cfg(windows)]
use windows as system;

pub use availability::{Check, Listed, Problem};
pub use control::unsaved_recording;
pub use destination::{check_output, save_merged};
pub use error::Error;
pub use etw::tools::{Etw, Session as EtwSession};
pub use follower::{Follower, Growth, Wanted};
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use linux::exercise;
pub use logs::names_a_log;
pub use merging::merge_logs;
pub use news::{Ending, Notice};
pub use options::{Buffers, DEFAULT_HZ, EtwOptions, HZ_RANGE, Options, Scope, StackCache, Streams};
pub use recording::{Recording, record, record_with};
pub use remote::{Remote, Requests};
pub use system::{
    detach, examine, list_counters, list_probes, list_processes, list_providers, spawn_to_outlive,
};
pub use this_machine::{FOR_READERS, etw};

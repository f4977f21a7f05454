//! Recording through Event Tracing for Windows. Every decision is made here, in code that runs and is tested on any
//! system; `windows` only passes what it is given to Win32.
//!
//! ```text
//! Options ─► plan ─► running ─► OUTPUT.journal/N.etl ─┐
//!                    rundown ─► N.*.etl ──────────────┤
//!            polling ─────────► the journal ──────────┴─► saving ─► .twl, .etl or .etl.zip
//!            live: a session of its own, for triggers
//! ```

mod boot;
pub mod changes;
pub mod collected;
pub mod doctor;
mod heap;
pub mod images;
pub mod live;
pub mod logger;
mod narrowing;
mod plan;
pub mod polling;
mod probes;
mod providers;
pub mod registry;
mod ring_copy;
mod rundown;
pub mod running;
pub mod saving;
pub mod session;
mod starting;
pub mod structures;
#[cfg(test)]
mod tests;
pub mod tools;
mod warnings;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use tracewell_base::Guid;
use tracewell_etl::Census;
use tracewell_etl::write::Annotator;

/// What the console has asked of this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// Ctrl-C or Ctrl-Break.
    Key,
    /// The window is closing, or the user or the machine is leaving. Windows ends the process in about 5 s.
    Closing,
}

/// An `EVENT_RECORD`.
#[derive(Clone, Default)]
pub struct Event {
    pub unix_ns: i64,
    pub provider: Guid,
    pub id: u16,
    pub version: u8,
    pub opcode: u8,
    pub pid: u32,
    pub tid: u32,
    pub is_64_bit: bool,
    pub items: Vec<(u16, Vec<u8>)>,
    pub payload: Vec<u8>,
}

/// What a process has used so far.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub pid: u32,
    pub name: String,
    /// When it started, as a `FILETIME`.
    pub created: u64,
    pub cpu_ns: i64,
    pub working_set_bytes: u64,
    /// Known from Windows 10 22H2 on.
    pub private_bytes: Option<u64>,
    pub has_ended: bool,
}

/// The calls that recording makes. Structures are passed as the bytes that `structures` lays out.
pub trait Windows: Annotator + registry::Registry {
    fn enable_privilege(&self, name: &str) -> io::Result<()>;
    /// `StartTraceW`; it returns the session's handle.
    fn start_trace(&self, name: &str, properties: &[u8]) -> io::Result<u64>;
    /// `ControlTraceW`, which fills in `properties`.
    fn control_trace(&self, name: &str, properties: &mut [u8], control: u32) -> io::Result<()>;
    /// `TraceSetInformation`; with the handle 0, for the machine.
    fn set_information(&self, session: u64, class: i32, data: &[u8]) -> io::Result<()>;
    /// `TraceQueryInformation`, of the machine.
    fn query_information(&self, class: i32, data: &mut [u8]) -> io::Result<()>;
    /// `EnableTraceEx2`.
    fn enable_provider(&self, session: u64, control: u32, request: &structures::Enable) -> io::Result<()>;
    /// `QueryAllTracesW`, into copies of `blank`.
    fn sessions(&self, blank: &[u8]) -> Vec<Vec<u8>>;
    /// The providers that are registered by name.
    fn providers(&self) -> Vec<(String, Guid)>;
    /// Sends the events of a real-time session until it stops. Those that do not fit are dropped.
    fn listen(&self, session: &str, events: SyncSender<Event>) -> io::Result<()>;
    /// The messages that an event log has got since the last call for it.
    fn read_event_log(&self, log: &str) -> io::Result<Vec<String>>;
    /// For each performance counter's path, the sum of its instances.
    fn read_counters(&self, paths: &[&'static str]) -> Vec<Option<f64>>;
    /// The processes that can be opened, and once more each that has ended since the last call.
    fn processes(&self) -> Vec<Reading>;
    /// From the first call on, Ctrl-C no longer ends this process.
    fn interruption(&self) -> Option<Interruption>;
    /// The file that a shell would run for this name, which may be a script.
    fn find_program(&self, name: &OsStr) -> Option<PathBuf>;
    /// What `ProcessTrace` reads in a file.
    fn census(&self, log: &Path) -> io::Result<Census>;
    fn memory_bytes(&self) -> Option<u64>;
    fn free_bytes(&self, folder: &Path) -> Option<u64>;
    fn sleep(&self, time: Duration);
}

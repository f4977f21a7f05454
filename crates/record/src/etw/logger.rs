//! The calls on one ETW session. Windows keeps a session after its program has gone.

use std::io;
use std::path::Path;

use tracewell_base::Guid;

use super::Windows;
use super::providers::guid_of_name;
use super::structures::{Properties, Status, code, control};
use crate::Error;

/// Every session of ours is called this, then a space, the recorder's pid, and perhaps its purpose.
pub const PREFIX: &str = "Tracewell";

pub fn name_of(pid: u32, purpose: &str) -> String {
    format!("{PREFIX} {pid} {purpose}").trim_end().into()
}

/// The pid in a name that [`name_of`] made.
pub fn pid_in(name: &str) -> Option<u32> {
    name.strip_prefix(PREFIX)?.split_whitespace().next()?.parse().ok()
}

pub fn refusal(what: &'static str, name: &str, cause: io::Error) -> Error {
    let remedy = match cause.raw_os_error() {
        Some(code::ACCESS_DENIED | code::NOT_ALL_ASSIGNED | code::PRIVILEGE_NOT_HELD) => {
            "Run it from an elevated prompt (Run as administrator).".into()
        }
        Some(code::ALREADY_EXISTS) => {
            format!("Such a session is running: `tracewell xperf -stop \"{name}\"` ends it.")
        }
        Some(code::NO_SYSTEM_RESOURCES) => {
            "Windows allows 8 system loggers and about 64 sessions; `tracewell xperf -loggers` lists them."
                .into()
        }
        Some(code::DISK_FULL) => {
            "The disk has less room than the log's size; record to another with -o.".into()
        }
        _ => "`tracewell doctor` says what works here.".into(),
    };
    Error::Refused { what, cause, remedy }
}

fn control(windows: &dyn Windows, name: &str, mut properties: Vec<u8>, control: u32) -> io::Result<Status> {
    windows.control_trace(name, &mut properties, control).map(|()| Status::of(&properties))
}

pub fn query(windows: &dyn Windows, name: &str) -> io::Result<Status> {
    let status = control(windows, name, Properties::blank(), control::QUERY)?;
    // Wine succeeds for any name, and fills in nothing.
    if status.name.is_empty() && status.handle == 0 {
        Err(io::ErrorKind::NotFound.into())
    } else {
        Ok(status)
    }
}

/// Those of every program.
pub fn all(windows: &dyn Windows) -> Vec<Status> {
    windows.sessions(&Properties::blank()).iter().map(|properties| Status::of(properties)).collect()
}

pub fn stop(windows: &dyn Windows, name: &str) -> io::Result<Status> {
    control(windows, name, Properties::blank(), control::STOP)
}

/// Writes out the session's buffers: to its own file, or for a ring in memory to `file`.
pub fn flush(windows: &dyn Windows, name: &str, file: Option<&Path>) -> io::Result<()> {
    control(windows, name, Properties::default().bytes(Guid::default(), file), control::FLUSH).map(drop)
}

/// Has the session close its file and go on in another. Its kernel flags become `flags`.
pub fn switch_file(windows: &dyn Windows, name: &str, flags: u32, file: &Path) -> io::Result<()> {
    let properties = Properties { flags, ..Properties::default() };
    control(windows, name, properties.bytes(Guid::default(), Some(file)), control::UPDATE).map(drop)
}

/// A session that stops when this is dropped.
pub struct Logger<'a> {
    windows: &'a dyn Windows,
    pub name: String,
    pub handle: u64,
}

impl<'a> Logger<'a> {
    pub fn open(
        windows: &'a dyn Windows,
        purpose: &str,
        properties: &Properties,
        file: Option<&Path>,
    ) -> Result<Self, Error> {
        let name = name_of(std::process::id(), purpose);
        let started = windows.start_trace(&name, &properties.bytes(guid_of_name(&name), file));
        let handle = started.map_err(|cause| refusal("start an ETW session", &name, cause))?;
        Ok(Self { windows, name, handle })
    }
}

impl Drop for Logger<'_> {
    fn drop(&mut self) {
        _ = stop(self.windows, &self.name);
    }
}

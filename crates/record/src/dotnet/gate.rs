//! Holds each launched runtime, before it runs any managed code, until its stream has begun.
//!
//! The runtime loads `preload/gate.c`, which connects to our port and waits for that connection to close. So nothing
//! that happens to the recorder can leave a program suspended.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libtracewell-gate.so"));
const LIBRARY_NAME: &str = "libtracewell-gate.so";

/// What the library sends where a runtime sends its greeting's mark.
pub const KNOCK: &[u8; 8] = b"TWL_GATE";
const PORT_VARIABLE: &str = "TRACEWELL_DOTNET_PORT";

/// Unlike the main profiler's, this list has room for others.
const PROFILERS: &str = "CORECLR_NOTIFICATION_PROFILERS";
const PROFILERS_ARE_ON: &str = "CORECLR_ENABLE_NOTIFICATION_PROFILERS";
/// The list wants one, and the library never looks at it.
const CLASS_ID: &str = "{5d0c3a57-7e1b-4f0e-9a64-1c2f8b6de301}";

pub fn install(folder: &Path) -> io::Result<()> {
    let library = folder.join(LIBRARY_NAME);
    std::fs::write(&library, LIBRARY)?;
    // Whatever the umask: the command may run as another user.
    std::fs::set_permissions(library, std::os::unix::fs::PermissionsExt::from_mode(0o644))
}

/// For the environment of the command. The user's own profilers stay, unless they were turned off.
pub fn variables(folder: &Path, port: &Path) -> [(&'static str, OsString); 3] {
    let mut profilers = folder.join(LIBRARY_NAME).into_os_string();
    profilers.push(format!("={CLASS_ID};"));
    if std::env::var_os(PROFILERS_ARE_ON).is_some_and(|value| value == "1") {
        profilers.push(std::env::var_os(PROFILERS).unwrap_or_default());
    }
    [(PROFILERS, profilers), (PROFILERS_ARE_ON, "1".into()), (PORT_VARIABLE, port.into())]
}

/// Which of a runtime's two connections came first.
enum Arrival {
    Knocked { _held: UnixStream },
    Followed,
}

/// The runtimes, by pid, that have made one of their two connections.
#[derive(Default)]
pub struct Gate(HashMap<u32, Arrival>);

impl Gate {
    pub fn knock(&mut self, pid: u32, channel: UnixStream) {
        if !matches!(self.0.remove(&pid), Some(Arrival::Followed)) {
            self.0.insert(pid, Arrival::Knocked { _held: channel });
        }
    }

    /// Lets the runtime go on, now or when it knocks.
    pub fn open_for(&mut self, pid: u32) {
        if !matches!(self.0.remove(&pid), Some(Arrival::Knocked { .. })) {
            self.0.insert(pid, Arrival::Followed);
        }
    }

    /// Lets all go on. Returns those that were followed and never waited.
    pub fn into_unheld(self) -> impl Iterator<Item = u32> {
        self.0.into_iter().filter(|(_, arrival)| matches!(arrival, Arrival::Followed)).map(|(pid, _)| pid)
    }
}

//! The runtime's diagnostics channel: a socket, or on Windows a named pipe. Each command takes a connection.

use std::io::{self, Read, Write};
use std::time::Duration;

use tracewell_base::{Cursor, Guid};

const MAGIC: &[u8] = b"DOTNET_IPC_V1\0";
/// What a runtime sends first when it connects to a port.
pub const GREETING_MARK: &[u8; 8] = b"ADVR_V1\0";
const HEADER_BYTES: usize = 20;
const STOP_TRACING: [u8; 2] = [2, 1];
const COLLECT_TRACING: [u8; 2] = [2, 3];
const OK: [u8; 2] = [0xFF, 0];
/// How long a process has to answer a command.
pub const PATIENCE: Duration = Duration::from_secs(5);

#[cfg(unix)]
pub type Channel = std::os::unix::net::UnixStream;
#[cfg(not(unix))]
pub type Channel = std::fs::File;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no process {0}; it may have exited")]
    NoProcess(u32),
    #[error(
        "process {0} has no diagnostics channel: it is not .NET Core 3 or later, or runs with DOTNET_EnableDiagnostics=0"
    )]
    NotDotnet(u32),
    #[error("process {0} did not answer within {seconds} s; it may be stopped or hung", seconds = PATIENCE.as_secs())]
    Silent(u32),
    #[error("process {0} closed its diagnostics channel; it may have exited")]
    Closed(u32),
    #[error("process {pid} refused the command, with error {code:#x}")]
    Refused { pid: u32, code: u32 },
    #[error("cannot talk to process {pid}: {cause}")]
    Io { pid: u32, cause: io::Error },
}

impl Error {
    fn of(pid: u32, cause: io::Error) -> Self {
        use io::ErrorKind::*;
        match cause.kind() {
            WouldBlock | TimedOut => Self::Silent(pid),
            UnexpectedEof | BrokenPipe | ConnectionReset => Self::Closed(pid),
            _ => Self::Io { pid, cause },
        }
    }
}

/// A provider to turn on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub provider: String,
    pub keywords: u64,
    pub level: u8,
    /// As `key=value;key=value`.
    pub arguments: String,
}

impl Subscription {
    pub fn new(provider: &str, keywords: u64, level: u8) -> Self {
        Self { provider: provider.into(), keywords, level, arguments: String::new() }
    }
}

/// A connection on which one command can be given.
pub struct Connection {
    pid: u32,
    channel: Channel,
}

/// A running session. Its events must be read all the time, or stopping it never completes.
pub struct Session {
    pub id: u64,
    /// A nettrace stream, which ends when the session does. On Unix, a read that waits for [`PATIENCE`] fails.
    pub events: Channel,
}

fn put_text(bytes: &mut Vec<u8>, text: &str) {
    let units: Vec<u16> = text.encode_utf16().chain((!text.is_empty()).then_some(0)).collect();
    bytes.extend((units.len() as u32).to_le_bytes());
    bytes.extend(units.iter().flat_map(|unit| unit.to_le_bytes()));
}

impl Connection {
    pub fn open(pid: u32) -> Result<Self, Error> {
        Self::over(pid, connect(pid)?)
    }

    /// Takes a connection that the runtime `pid` made to the port in its `DOTNET_DiagnosticPorts`, from which
    /// [`GREETING_MARK`] has been read. It makes another after each command, with the same GUID.
    pub fn accept(pid: u32, channel: Channel) -> Option<(Guid, Self)> {
        let mut connection = Self::over(pid, channel).ok()?;
        // After the GUID comes the pid that it knows itself by, which may be of another namespace.
        let mut greeting = [0; 26];
        connection.channel.read_exact(&mut greeting).ok()?;
        Some((Cursor::new(&greeting).guid()?, connection))
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    fn over(pid: u32, channel: Channel) -> Result<Self, Error> {
        #[cfg(unix)]
        (channel.set_read_timeout(Some(PATIENCE)).and(channel.set_write_timeout(Some(PATIENCE))))
            .map_err(|cause| Error::of(pid, cause))?;
        Ok(Self { pid, channel })
    }

    fn call(&mut self, command: [u8; 2], payload: &[u8]) -> Result<Vec<u8>, Error> {
        let mut exchange = || {
            let size = u16::try_from(HEADER_BYTES + payload.len())
                .map_err(|_| io::Error::other("the list of providers is too long"))?;
            self.channel.write_all(&[MAGIC, &size.to_le_bytes(), &command, &[0; 2], payload].concat())?;
            let mut header = [0; HEADER_BYTES];
            self.channel.read_exact(&mut header)?;
            let size = usize::from(u16::from_le_bytes([header[14], header[15]])).checked_sub(HEADER_BYTES);
            let mut reply =
                vec![0; size.filter(|_| header.starts_with(MAGIC)).ok_or(io::ErrorKind::InvalidData)?];
            self.channel.read_exact(&mut reply)?;
            Ok((header[16..18] == OK, reply))
        };
        match exchange().map_err(|cause| Error::of(self.pid, cause))? {
            (true, reply) => Ok(reply),
            (false, reply) => {
                Err(Error::Refused { pid: self.pid, code: Cursor::new(&reply).u32().unwrap_or_default() })
            }
        }
    }

    /// With `rundown`, the session ends by listing the methods and modules that are loaded.
    pub fn start(
        mut self,
        subscriptions: &[Subscription],
        buffer_mb: u32,
        rundown: bool,
    ) -> Result<Session, Error> {
        const NETTRACE: u32 = 1;
        let mut payload = [buffer_mb, NETTRACE].map(u32::to_le_bytes).concat();
        payload.push(rundown.into());
        payload.extend((subscriptions.len() as u32).to_le_bytes());
        for subscription in subscriptions {
            payload.extend(subscription.keywords.to_le_bytes());
            payload.extend(u32::from(subscription.level).to_le_bytes());
            put_text(&mut payload, &subscription.provider);
            put_text(&mut payload, &subscription.arguments);
        }
        let id = Cursor::new(&self.call(COLLECT_TRACING, &payload)?).u64().ok_or(Error::Closed(self.pid))?;
        Ok(Session { id, events: self.channel })
    }

    /// The answer comes after the rundown, so a large process may be [`Error::Silent`] and still stop.
    pub fn stop(mut self, session: u64) -> Result<(), Error> {
        self.call(STOP_TRACING, &session.to_le_bytes()).map(drop)
    }
}

/// The socket is in the process's temporary folder, and named by the pid that it knows itself by.
#[cfg(unix)]
fn connect(pid: u32) -> Result<Channel, Error> {
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    let about = PathBuf::from(format!("/proc/{pid}"));
    let status = std::fs::read_to_string(about.join("status")).unwrap_or_default();
    let last_word =
        |key| status.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next_back();
    if cfg!(target_os = "linux") && last_word("State:").is_none_or(|state| state == "(zombie)") {
        return Err(Error::NoProcess(pid));
    }
    let folder = match std::fs::read(about.join("environ")) {
        Ok(variables) => {
            let own =
                variables.split(|&byte| byte == 0).find_map(|variable| variable.strip_prefix(b"TMPDIR=/"));
            about
                .join("root")
                .join(own.map_or(Path::new("tmp"), |path| std::ffi::OsStr::from_bytes(path).as_ref()))
        }
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            return Err(Error::Io { pid, cause });
        }
        Err(_) => std::env::temp_dir(),
    };
    let prefix = format!("dotnet-diagnostic-{}-", last_word("NSpid:").map_or(pid.to_string(), String::from));
    let is_its = |file: &std::fs::DirEntry| file.file_name().as_bytes().starts_with(prefix.as_bytes());
    // Earlier holders of the pid may have left their sockets, at which nothing listens.
    let mut sockets = folder.read_dir().into_iter().flatten().flatten().filter(is_its);
    sockets.find_map(|file| Channel::connect(file.path()).ok()).ok_or(Error::NotDotnet(pid))
}

#[cfg(not(unix))]
fn connect(pid: u32) -> Result<Channel, Error> {
    let pipe = Channel::options().read(true).write(true).open(format!(r"\\.\pipe\dotnet-diagnostic-{pid}"));
    pipe.map_err(|cause| {
        if cause.kind() == io::ErrorKind::NotFound { Error::NotDotnet(pid) } else { Error::of(pid, cause) }
    })
}

//! The files by which named recordings are found.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::protocol::send;
use crate::destination::Destination;

pub const DEFAULT_NAME: &str = "default";
const LONGEST_NAME: usize = 40;
const NOTE: &str = "json";
const RATE: &str = ".rate";

pub fn parse_name(name: &str) -> Result<String, String> {
    let is_plain = name.bytes().all(|letter| letter.is_ascii_alphanumeric() || b"-_.".contains(&letter));
    if is_plain && (1..=LONGEST_NAME).contains(&name.len()) && !name.starts_with(['.', '-']) {
        Ok(name.into())
    } else {
        Err(format!(
            "a name is 1 to {LONGEST_NAME} letters, digits, `-`, `_` and `.`, and starts with no `-` or `.`"
        ))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Saved(PathBuf),
    Cancelled,
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub pid: u32,
    /// Where its next file goes.
    pub output: PathBuf,
    pub journal: PathBuf,
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub providers: Vec<String>,
    pub ring_bytes: Option<u64>,
    /// Whether its ring was asked for as one in memory.
    #[serde(default)]
    pub is_in_memory: bool,
    pub outcome: Option<Outcome>,
    /// `output`, with what may be replaced there.
    pub(super) destination: Option<Destination>,
    /// The time on the saved file, by which it is told from a later one of that name.
    pub(super) saved_at: Option<SystemTime>,
}

pub fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|about| about.modified()).ok()
}

impl Note {
    pub fn is_in_parts(&self) -> bool {
        self.destination.as_ref().is_some_and(|destination| destination.part.is_some())
    }

    pub(super) fn is_unsaved(&self) -> bool {
        matches!(self.outcome, None | Some(Outcome::Failed(_)))
    }

    /// What to say of a recording whose data is only in its journal.
    pub fn offer(&self, name: &str) -> String {
        format!(
            "the recorder of `{name}` is gone, and its data is in {}: `tracewell stop --name {name}` saves it, and \
             `tracewell cancel --name {name}` deletes it",
            self.journal.display()
        )
    }
}

#[cfg(unix)]
pub mod socket {
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    pub use std::os::unix::net::{UnixListener as Listener, UnixStream as Stream};
    use std::path::{Path, PathBuf};

    pub fn connect(path: &Path) -> io::Result<Stream> {
        Stream::connect(path)
    }

    /// Not the login session's own folder, which goes when the user logs out, and which sudo does not pass on.
    pub fn private_folder() -> io::Result<PathBuf> {
        let user = rustix::process::geteuid().as_raw();
        let folder = std::env::var_os("TRACEWELL_RUNTIME")
            .map_or_else(|| format!("/tmp/tracewell-{user}").into(), PathBuf::from);
        _ = std::fs::DirBuilder::new().mode(0o700).create(&folder);
        let problem = match folder.symlink_metadata() {
            Ok(about) if about.is_dir() && about.uid() == user && about.mode() & 0o077 == 0 => {
                return Ok(folder);
            }
            Ok(_) => "it is not a folder that only this user can enter".into(),
            Err(cause) => cause.to_string(),
        };
        Err(io::Error::other(format!(
            "cannot use {}: {problem}; TRACEWELL_RUNTIME can name another",
            folder.display()
        )))
    }
}

#[cfg(windows)]
pub mod socket {
    use std::io;
    use std::path::{Path, PathBuf};

    pub use uds_windows::{UnixListener as Listener, UnixStream as Stream};

    pub fn connect(path: &Path) -> io::Result<Stream> {
        Stream::connect(path)
    }

    /// What is under a user's profile is closed to other users.
    pub fn private_folder() -> io::Result<PathBuf> {
        let usual = || Some(PathBuf::from(std::env::var_os("LOCALAPPDATA")?).join(r"tracewell\run"));
        let folder = std::env::var_os("TRACEWELL_RUNTIME").map(PathBuf::from).or_else(usual);
        let folder =
            folder.ok_or_else(|| io::Error::other("neither LOCALAPPDATA nor TRACEWELL_RUNTIME is set"))?;
        std::fs::create_dir_all(&folder).map(|()| folder)
    }
}

/// The rate that xperf and wpr set for the machine is kept here, for this user's later recordings through them.
pub fn remember_hz(hz: u32) -> io::Result<()> {
    fs::write(socket::private_folder()?.join(RATE), hz.to_string())
}

pub fn remembered_hz() -> u32 {
    let read = || fs::read_to_string(socket::private_folder().ok()?.join(RATE)).ok()?.parse().ok();
    read().unwrap_or(crate::DEFAULT_HZ)
}

pub fn names() -> io::Result<Vec<String>> {
    let name = |entry: fs::DirEntry| {
        Some(entry.file_name().to_str()?.strip_suffix(NOTE)?.strip_suffix('.')?.to_owned())
    };
    let mut names: Vec<_> = fs::read_dir(socket::private_folder()?)?.flatten().filter_map(name).collect();
    names.sort();
    Ok(names)
}

/// The files of one name. Its empty lock file is never deleted, or two recorders could each lock their own.
pub struct Entry(PathBuf);

impl Entry {
    pub fn named(name: &str) -> io::Result<Self> {
        Ok(Self(socket::private_folder()?.join(parse_name(name).map_err(io::Error::other)?)))
    }

    pub fn socket(&self) -> PathBuf {
        self.0.with_added_extension("socket")
    }

    pub fn read_note(&self) -> Option<Note> {
        serde_json::from_slice(&fs::read(self.0.with_added_extension(NOTE)).ok()?).ok()
    }

    pub fn write_note(&self, note: &Note) -> io::Result<()> {
        tracewell_base::write_atomically(&self.0.with_added_extension(NOTE), |file| send(file, note))
    }

    fn lock_file(&self) -> io::Result<File> {
        File::options().create(true).read(true).append(true).open(self.0.with_added_extension("lock"))
    }

    pub fn try_lock(&self) -> io::Result<Option<File>> {
        let file = self.lock_file()?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    pub fn wait_for_lock(&self) -> io::Result<File> {
        let file = self.lock_file()?;
        file.lock()?;
        Ok(file)
    }

    pub fn is_locked(&self) -> bool {
        matches!(self.try_lock(), Ok(None))
    }

    pub fn forget(&self) {
        _ = fs::remove_file(self.0.with_added_extension(NOTE));
        _ = fs::remove_file(self.socket());
    }
}

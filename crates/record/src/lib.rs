//! Records what a command is doing into a trace. Internal: use the `tracewell` crate.
//!
//! This file holds what every system shares: the options, the errors and the life of a recording. A module
//! for each system fills the [`TraceWriter`]. Nothing here knows how a trace is analysed.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;

use std::ffi::OsString;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use tracewell_model::{Progress, Trace, TraceWriter};

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
use linux::record as record_here;

pub const DEFAULT_HZ: u32 = 1000;
/// Above this, taking the samples would be most of what the samples show.
pub const HZ_RANGE: RangeInclusive<u32> = 1..=25_000;

pub struct Options {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub output: PathBuf,
    /// Samples for each second of CPU time.
    pub hz: u32,
}

/// Why a recording stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The command ended, with this status as a shell would give it.
    Exited { code: i32 },
    /// We were told to stop, and the command did not.
    LeftRunning { pid: u32, signal: i32 },
}

impl Ending {
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Exited { code } => code,
            Self::LeftRunning { signal, .. } => 128 + signal,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "recording is not supported on {} {}; traces from other machines open here",
        std::env::consts::OS,
        std::env::consts::ARCH
    )]
    Unsupported,
    #[error("there is no command to record")]
    NoCommand,
    #[error("the sampling rate must be from {} to {} Hz", HZ_RANGE.start(), HZ_RANGE.end())]
    Rate,
    #[error("cannot write {}: {cause}", path.display())]
    Output { path: PathBuf, cause: tracewell_store::Error },
    #[error("cannot run {}: {cause}", program.display())]
    Launch { program: PathBuf, cause: io::Error },
    #[error("cannot {what}: {cause}\n{remedy}")]
    Refused { what: &'static str, cause: io::Error, remedy: String },
    #[error("recording failed: {0}")]
    Io(#[from] io::Error),
}

impl Error {
    /// The statuses of `env` and `timeout`, which commands themselves avoid.
    pub fn exit_code(&self) -> i32 {
        match self {
            Self::Launch { cause, .. } if cause.kind() == io::ErrorKind::NotFound => 127,
            Self::Launch { .. } => 126,
            _ => 125,
        }
    }
}

/// A recording that has stopped, and is yet to be saved.
pub struct Recording {
    pub ending: Ending,
    writer: TraceWriter,
    output: PathBuf,
}

/// Runs the command and records it and its descendants until it ends. From then on the process survives the
/// signals that stop a recording, so that a second Ctrl-C cannot cost the file.
pub fn record(options: &Options) -> Result<Recording, Error> {
    if !HZ_RANGE.contains(&options.hz) {
        return Err(Error::Rate);
    }
    let output = options.output.clone();
    let folder = writable_folder(&output)
        .map_err(|cause| Error::Output { path: output.clone(), cause: cause.into() })?;
    let mut writer = TraceWriter::new(folder.to_owned());
    let ending = record_here(options, &mut writer)?;
    Ok(Recording { ending, writer, output })
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn record_here(_: &Options, _: &mut TraceWriter) -> Result<Ending, Error> {
    Err(Error::Unsupported)
}

impl Recording {
    pub fn save(self, progress: &Progress) -> Result<Trace, Error> {
        tracewell_store::save(self.writer, &self.output, progress)
            .map_err(|cause| Error::Output { path: self.output, cause })
    }
}

/// Finds out before a long run, and without touching an earlier trace, that its result can be saved.
fn writable_folder(output: &Path) -> io::Result<&Path> {
    let text = output.as_os_str().as_encoded_bytes();
    if !output.file_name().is_some_and(|name| text.ends_with(name.as_encoded_bytes())) {
        return Err(io::Error::other("it names a folder, not a file"));
    }
    match output.metadata() {
        Ok(existing) if !existing.is_file() => {
            return Err(io::Error::other("it exists and is not an ordinary file"));
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // A byte, to find a full disk too.
    io::Write::write_all(&mut tempfile::tempfile_in(folder)?, &[0])?;
    Ok(folder)
}

/// A command line that a shell would split into the same words. Only words that need quotes get them.
pub fn shell_words<'a>(words: impl IntoIterator<Item = &'a [u8]>) -> String {
    let quoted = words.into_iter().map(String::from_utf8_lossy).map(|word| {
        let is_plain = |letter: char| letter.is_alphanumeric() || "_-+=/.,:@%".contains(letter);
        if !word.is_empty() && word.chars().all(is_plain) {
            word.into_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    });
    quoted.collect::<Vec<_>>().join(" ")
}

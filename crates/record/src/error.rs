//! Why a recording could not be made or controlled.

use std::io;
use std::path::{Path, PathBuf};

use crate::HZ_RANGE;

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
    #[error(transparent)]
    Occupied(#[from] tracewell_base::Refusal),
    #[error("cannot run {}: {cause}", program.display())]
    Launch { program: PathBuf, cause: io::Error },
    #[error("cannot {what}: {cause}\n{remedy}")]
    Refused { what: &'static str, cause: io::Error, remedy: String },
    #[error("cannot record {what}: {problem}")]
    Unavailable { what: String, problem: String },
    #[error("{0}")]
    Control(String),
    #[error("{error}\nThe recording is kept in {}, which opens like any trace.", journal.display())]
    Unsaved { error: Box<Error>, journal: PathBuf },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn cannot_write(path: &Path, cause: impl Into<tracewell_store::Error>) -> Self {
        Self::Output { path: path.into(), cause: cause.into() }
    }

    /// The statuses of `env` and `timeout`, which commands themselves avoid.
    pub fn exit_code(&self) -> i32 {
        match self {
            Self::Launch { cause, .. } if cause.kind() == io::ErrorKind::NotFound => 127,
            Self::Launch { .. } => 126,
            _ => 125,
        }
    }
}

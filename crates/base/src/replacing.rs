//! Which existing files a command may write over.

use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::Input;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replacing {
    /// Only a file of the kind that is being written, and that is not being read.
    #[default]
    EarlierOutput,
    /// The user gave `--force`.
    Anything,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{} is also an input. Choose another output, or replace it with --force", .0.display())]
    IsInput(PathBuf),
    #[error("{} exists and is not {kind}. Choose another output, or replace it with --force", .path.display())]
    OtherKind { path: PathBuf, kind: String },
    #[error("{} is read-only. Choose another output, or replace it with --force", .0.display())]
    ReadOnly(PathBuf),
    #[error("{} holds other files and is not a set. Choose another folder, or use it with --force", .0.display())]
    FolderInUse(PathBuf),
}

impl Replacing {
    pub fn from_force(force: bool) -> Self {
        if force { Self::Anything } else { Self::EarlierOutput }
    }

    /// `kind` says what is being written, such as "a Tracewell trace", and `is_of_kind` knows one by its content.
    /// An empty file, as `mktemp` makes, holds nothing to lose.
    pub fn check(
        self,
        output: &Path,
        inputs: &[PathBuf],
        kind: &str,
        is_of_kind: impl FnOnce(&Input) -> bool,
    ) -> Result<(), Refusal> {
        let holds_data = output.metadata().is_ok_and(|existing| existing.is_file() && existing.len() > 0);
        if self == Self::Anything || !holds_data {
            return Ok(());
        }
        if inputs.iter().any(|input| is_same_file(input, output).unwrap_or(false)) {
            return Err(Refusal::IsInput(output.into()));
        }
        if output.metadata().is_ok_and(|existing| existing.permissions().readonly()) {
            return Err(Refusal::ReadOnly(output.into()));
        }
        if Input::open(output).is_ok_and(|existing| is_of_kind(&existing)) {
            return Ok(());
        }
        Err(Refusal::OtherKind { path: output.into(), kind: kind.into() })
    }
}

/// An `input` of `-` is whatever standard input was redirected from.
fn is_same_file(input: &Path, output: &Path) -> io::Result<bool> {
    if input == Path::new("-") {
        return Ok(Handle::stdin()? == Handle::from_path(output)?);
    }
    // Opening a pipe to compare it would wait for a writer.
    Ok(input.is_file() && same_file::is_same_file(input, output)?)
}

//! The text files that the tools read and write.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use tracewell_engine::{Overwriting, StagedFiles};

const BUFFER_BYTES: usize = 64 << 10;

/// A profile, or a list of options, in UTF-8 or UTF-16.
pub fn read_text(path: &Path) -> Result<String> {
    tracewell_base::read_text(path).with_context(|| path.display().to_string())
}

/// Standard output may be an ordinary file, and is then added to, as its redirection asked.
pub fn is_device(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|own| path.starts_with(own))
        || cfg!(windows) && path.as_os_str().eq_ignore_ascii_case("NUL")
        || path.metadata().is_ok_and(|existing| !existing.is_file())
}

/// A place for text, where writing loses nothing of the user's.
pub struct TextFile<'a>(&'a Path);

impl<'a> TextFile<'a> {
    /// Refuses an input, and a file that `is_of_kind` does not know by its start as text of this `kind`.
    pub fn check(
        overwriting: &Overwriting,
        path: &'a Path,
        kind: &str,
        is_of_kind: impl FnOnce(&str) -> bool,
    ) -> Result<Self> {
        if !is_device(path) {
            overwriting.check_text(path, kind, is_of_kind)?;
        }
        Ok(Self(path))
    }

    /// The file gets its name when `staged` is committed. A device or a pipe is written as it goes.
    pub fn save(
        &self,
        staged: &mut StagedFiles,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let Self(path) = self;
        let write_buffered = |file: &mut File| -> Result<()> {
            let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
            write(&mut out)?;
            Ok(out.flush()?)
        };
        let name = || path.display().to_string();
        if is_device(path) {
            write_buffered(&mut File::options().append(true).open(path).with_context(name)?)
                .with_context(name)
        } else {
            staged.add(path, write_buffered).with_context(name)
        }
    }

    pub fn append(&self, text: &str) -> Result<()> {
        let Self(path) = self;
        let file = File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(text.as_bytes())).with_context(|| path.display().to_string())
    }
}

//! Makes paths and URLs from names that a trace or a debug file gave.

use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

pub(crate) const URL_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// The last part of a path from any system, if it is safe to put under a folder of ours.
pub(crate) fn file_name(path: &str) -> Option<&str> {
    path.rsplit(['/', '\\'])
        .next()
        .filter(|name| !matches!(*name, "" | "." | "..") && !name.contains([':', '\0']))
}

/// A path from a trace, if it is on this machine. Opening a share would send credentials to whoever it names.
pub(crate) fn local_path(path: &str) -> Option<&Path> {
    Some(Path::new(path)).filter(|local| local.is_absolute() && !path.replace('\\', "/").starts_with("//"))
}

/// Joins parts that were written on Windows, whose letter case need not be that of the files here.
pub(crate) fn join_ignoring_case<'a>(folder: &Path, parts: impl IntoIterator<Item = &'a str>) -> PathBuf {
    parts.into_iter().fold(folder.to_owned(), |folder, part| {
        let exact = folder.join(part);
        if exact.exists() {
            return exact;
        }
        let mut entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let part = part.to_lowercase();
        entries
            .find(|entry| entry.file_name().to_string_lossy().to_lowercase() == part)
            .map_or(exact, |entry| entry.path())
    })
}

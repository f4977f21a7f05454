//! Finds the separate debug file of a stripped binary, in the places that GDB's manual lists under
//! "Debugging Information in Separate Files". A file from another build is never used.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};

/// Where distributions install debug files.
pub const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";

/// The content of `.gnu_debuglink`.
pub(super) struct DebugLink {
    file_name: String,
    crc: u32,
}

impl DebugLink {
    pub fn new(file_name: &[u8], crc: u32) -> Self {
        Self { file_name: String::from_utf8_lossy(file_name).into_owned(), crc }
    }

    /// Whether the file has the checksum that the link gives.
    pub fn names(&self, file: &File) -> bool {
        checksum(file).is_ok_and(|sum| sum == self.crc)
    }
}

pub(super) fn candidates(
    build_id: Option<&[u8]>,
    link: Option<&DebugLink>,
    path: &Path,
    debug_folders: &[&Path],
) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Some(name) = build_id.and_then(name_by_build_id) {
        paths.extend(debug_folders.iter().map(|folder| folder.join(&name)));
    }
    if let (Some(link), Some(beside)) = (link, path.parent()) {
        let mirrored = beside.strip_prefix("/").unwrap_or(beside);
        let folders = [beside.to_owned(), beside.join(".debug")].into_iter();
        let folders =
            folders.chain(debug_folders.iter().flat_map(|folder| [folder.join(mirrored), folder.into()]));
        paths.extend(folders.map(|folder| folder.join(&link.file_name)));
    }
    paths
}

pub(super) fn name_by_build_id(build_id: &[u8]) -> Option<String> {
    let (first, rest) = build_id.split_first()?;
    Some(format!(".build-id/{first:02x}/{}.debug", tracewell_base::hex(rest)))
}

fn checksum(file: &File) -> std::io::Result<u32> {
    let mut reader = BufReader::with_capacity(1 << 16, file);
    reader.rewind()?;
    let mut hasher = crc32fast::Hasher::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(hasher.finalize())
}

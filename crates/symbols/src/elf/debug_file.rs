//! Finds the separate debug file of a stripped binary, in the places that GDB's manual lists under
//! "Debugging Information in Separate Files". A file from another build is never used.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};

use super::Elf;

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
}

pub(super) fn find(binary: &Elf, path: &Path, debug_folders: &[&Path]) -> Option<Elf> {
    // Opening anything but a regular file could block for ever.
    candidates(binary, path, debug_folders).iter().filter(|path| path.is_file()).find_map(|candidate| {
        let file = File::open(candidate).ok()?;
        let debug = Elf::from_file(&file).ok().filter(|debug| debug.has_all_names)?;
        let is_same_build = match &binary.build_id {
            Some(_) => binary.build_id == debug.build_id,
            None => binary.debug_link.as_ref()?.crc == checksum(&file).ok()?,
        };
        is_same_build.then_some(debug)
    })
}

fn candidates(binary: &Elf, path: &Path, debug_folders: &[&Path]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Some([first, rest @ ..]) = binary.build_id.as_deref() {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        let name = format!(".build-id/{first:02x}/{rest}.debug");
        paths.extend(debug_folders.iter().map(|folder| folder.join(&name)));
    }
    if let (Some(link), Some(beside)) = (&binary.debug_link, path.parent()) {
        let mirrored = beside.strip_prefix("/").unwrap_or(beside);
        let folders = [beside.to_owned(), beside.join(".debug")].into_iter();
        let folders = folders.chain(debug_folders.iter().map(|folder| folder.join(mirrored)));
        paths.extend(folders.map(|folder| folder.join(&link.file_name)));
    }
    paths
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

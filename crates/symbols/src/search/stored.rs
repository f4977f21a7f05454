//! The other forms in which a symbol store keeps a file: packed in a cabinet, or as a pointer to where it lies.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;

use tracewell_base::{Allowance, contained};

/// What stands beside the file's name in place of the file.
pub const POINTER: &str = "file.ptr";
const LONGEST_POINTER: u64 = 64 << 10;

/// `app.pd_` for `app.pdb`.
pub fn packed_name(name: &str) -> String {
    let mut letters = name.chars();
    letters.next_back();
    format!("{}_", letters.as_str())
}

/// Writes the one file of a cabinet to `plain`, which is then at its start.
pub fn unpack(packed: File, plain: &mut File) -> Result<(), String> {
    let copy = || -> io::Result<()> {
        let mut allowance = Allowance::new(packed.metadata()?.len());
        let mut cabinet = cab::Cabinet::new(io::BufReader::new(packed))?;
        let first = cabinet.folder_entries().flat_map(|folder| folder.file_entries()).next();
        let name = first.ok_or_else(|| io::Error::other("it holds no file"))?.name().to_owned();
        io::copy(&mut allowance.watch(cabinet.read_file(&name)?), plain)?;
        plain.rewind()
    };
    let outcome = contained(copy).unwrap_or_else(|| Err(io::Error::other("it is damaged")));
    outcome.map_err(|cause| format!("it cannot be unpacked: {cause}"))
}

/// Where a pointer leads. It holds `PATH:` and a path, or `MSG:` and why there is no file.
pub fn read_pointer(pointer: File) -> Result<PathBuf, String> {
    let mut text = String::new();
    pointer.take(LONGEST_POINTER).read_to_string(&mut text).map_err(|cause| cause.to_string())?;
    let line = text.trim_start_matches('\u{feff}').lines().next().unwrap_or_default().trim();
    match line.strip_prefix("MSG:") {
        Some(message) => Err(format!("the store says: {}", message.trim())),
        None => Ok(line.strip_prefix("PATH:").unwrap_or(line).trim().into()),
    }
}

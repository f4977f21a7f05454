//! The journals beside an output: `OUTPUT.journal`, and where that name is taken, `OUTPUT.1.journal` and so on.

use std::io;
use std::path::{Path, PathBuf};

use tracewell_store::journal::{self, Journal};

use crate::numbering::numbered;
use crate::{Error, Options, sudo};

fn first_of(output: &Path) -> PathBuf {
    output.with_added_extension("journal")
}

/// Takes no name that exists, nor one of those that are `claimed` by recordings which `stop` may yet save.
pub fn create(options: &Options, claimed: &[PathBuf]) -> Result<(Journal, PathBuf), Error> {
    let mut number = 0;
    loop {
        let folder = numbered(&first_of(&options.output), number);
        number += 1;
        if claimed.contains(&std::path::absolute(&folder)?) {
            continue;
        }
        match Journal::create(folder.clone(), options.ring_bytes, sudo::caller()) {
            Ok(journal) => return Ok((journal, folder)),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            Err(cause) => return Err(Error::cannot_write(&options.output, cause)),
        }
    }
}

/// In the order of their numbers. The folder is not listed, since this is asked for each of a command's many files.
pub fn of_output(output: &Path) -> Vec<PathBuf> {
    /// Recordings that have been saved leave gaps among the numbers.
    const WIDEST_GAP: u32 = 16;
    // `.` and `/` have no name to put a number on.
    if output.file_name().is_none() {
        return Vec::new();
    }
    let first = first_of(output);
    let mut journals = Vec::new();
    let mut number = 0;
    let mut last_taken = 0;
    while number <= last_taken + WIDEST_GAP {
        let folder = numbered(&first, number);
        if folder.exists() {
            last_taken = number;
        }
        if journal::recognises(&folder) {
            journals.push(folder);
        }
        number += 1;
    }
    journals
}

/// Whether a recording other than the one with the journal `own` is running, and saves to `output`.
pub fn is_being_recorded(output: &Path, own: Option<&Path>) -> bool {
    let is_own = |folder: &Path| own.is_some_and(|own| own.file_name() == folder.file_name());
    of_output(output).iter().any(|folder| !is_own(folder) && journal::is_growing(folder))
}

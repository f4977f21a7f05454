//! The folder that `perf record --threads` writes: `data` has the header, and `data.0`, `data.1`… the records of each
//! of perf's threads. See perf's `perf.data-directory-format.txt`.

use tracewell_base::Input;

use crate::error::{Error, Result};

pub const PERF_HEADER_FILE: &str = "data";

fn number_of(path: &str) -> Option<usize> {
    let (whole, number) = path.rsplit_once('.')?;
    let folder = whole.strip_suffix(PERF_HEADER_FILE)?;
    // An archive's name and a space come before an entry's.
    number.parse().ok().filter(|_| folder.is_empty() || folder.ends_with(['/', '\\', ' ']))
}

pub fn is_perf_part(path: &str) -> bool {
    number_of(path).is_some()
}

/// The parts among some files.
pub fn in_order(files: &[Input]) -> Result<Vec<Input>> {
    let mut parts: Vec<(usize, &Input)> =
        files.iter().filter_map(|file| Some((number_of(file.name())?, file))).collect();
    parts.sort_by_key(|&(number, _)| number);
    match (0..parts.len()).find(|&expected| parts[expected].0 != expected) {
        Some(missing) => {
            Err(Error::Invalid(format!("this `--threads` recording lacks its file data.{missing}")))
        }
        None => Ok(parts.into_iter().map(|(_, part)| part.clone()).collect()),
    }
}

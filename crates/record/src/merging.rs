//! Merges ETL files that were recorded apart.

use std::io;
use std::path::Path;

use tracewell_base::{Input, Progress, folder_of};
use tracewell_etl::write::{Additions, NoAnnotations, merge};

use crate::logs::save;

/// Merges ETL files of one machine. On Windows it adds what they need to be read elsewhere.
pub fn merge_logs(inputs: &[Input], output: &Path, compresses: bool, progress: &Progress) -> io::Result<()> {
    let annotator = crate::this_machine::annotator().unwrap_or(&NoAnnotations);
    let mut merged = tempfile::tempfile_in(folder_of(output))?;
    merge(inputs, annotator, &Additions::default(), compresses, &mut merged, progress)?;
    save(&mut merged, output, output)
}

//! Merged ETL files, plain or in PerfView's archive.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

/// Why a recording of a command or of some pids is not saved as a log.
pub const HOLDS_EVERY_PROCESS: &str = "an ETL file would hold every process of the machine. \
    Name a .twl file to keep only the processes that are recorded, or record with --all";

fn ends_with(output: &Path, ending: &str) -> bool {
    output.to_string_lossy().to_lowercase().ends_with(ending)
}

/// Whether the name asks for an ETL file, or for an archive of one.
pub fn names_a_log(output: &Path) -> bool {
    ends_with(output, ".etl") || ends_with(output, ".etl.zip")
}

/// Copies a merged log to `output`, in an archive if `name` asks for one.
pub fn save(merged: &mut File, name: &Path, output: &Path) -> io::Result<()> {
    merged.rewind()?;
    tracewell_base::write_atomically(output, |file| {
        if !ends_with(name, ".zip") {
            return io::copy(merged, file).map(drop);
        }
        let is_large = merged.metadata()?.len() > u64::from(u32::MAX / 2);
        let mut archive = zip::ZipWriter::new(file);
        archive.start_file(
            name.file_stem().unwrap_or_default().to_string_lossy(),
            zip::write::SimpleFileOptions::default().large_file(is_large),
        )?;
        io::copy(merged, &mut archive)?;
        archive.finish()?;
        Ok(())
    })
}

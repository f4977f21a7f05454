//! Recordings that begin as Windows starts.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tracewell_base::Replacing;
use tracewell_record::Options;

use crate::host::{Command, Host};
use crate::recordings::on_windows;

/// `None` if none is set up under this name, and else whether it has begun.
pub fn has_begun(name: &str) -> Option<bool> {
    tracewell_record::etw()?.boot_has_begun(name)
}

/// Its logs go below `folder`, or with none below the temporary folder.
pub fn add(host: &dyn Host, options: &Options, folder: Option<&Path>, how_to_stop: &str) -> Result<ExitCode> {
    let name = options.name.as_deref().unwrap_or_default();
    let folder = folder.map_or_else(std::env::temp_dir, PathBuf::from);
    let warnings = on_windows("boottrace")?.add_boot(name, options, &folder)?;
    let left_out = options.left_out.iter().map(|what| format!("left out: {what}"));
    warnings.into_iter().chain(left_out).for_each(|warning| host.note(&format!("warning: {warning}")));
    host.note(&format!("Recording begins when Windows next starts. {how_to_stop}"));
    Ok(ExitCode::SUCCESS)
}

/// Saves it and removes it, and returns where its file is.
pub fn save(
    host: &dyn Host,
    name: &str,
    file: &Path,
    mark: Option<String>,
    replacing: Replacing,
) -> Result<PathBuf> {
    let etw = on_windows("boottrace")?;
    let mut saved = PathBuf::new();
    host.with_progress(Box::new(|progress| {
        saved = etw.save_boot(name, file, mark, replacing, progress)?;
        Ok(())
    }))?;
    host.run(Command::Describe(&saved))?;
    Ok(saved)
}

//! A build's folder as one trace: the files of clang's `-ftime-trace` anywhere in it, or failing those its `.ninja_log`.

use std::path::{Path, PathBuf};

use tracewell_base::{Input, Progress};
use tracewell_formats::clang::{Build, Compilation};
use tracewell_model::{Trace, TraceWriter};

use crate::error::{InFile, Result};

pub const NINJA_LOG: &str = ".ninja_log";

/// In the order of their paths. Links are not followed, and hidden or unreadable folders are passed over.
fn compilations_in(folder: &Path) -> Result<Vec<(PathBuf, Compilation, u64)>> {
    let mut found = Vec::new();
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            let (path, kind) = (entry.path(), entry.file_type().in_file(folder.display())?);
            if kind.is_dir() && !entry.file_name().as_encoded_bytes().starts_with(b".") {
                folders.push(path);
            } else if kind.is_file() && path.extension().is_some_and(|ending| ending == "json") {
                let input = Input::open(&path).in_file(path.display())?;
                let compilation = Compilation::of(&input).in_file(input.name())?;
                found.extend(compilation.map(|compilation| (path, compilation, input.len())));
            }
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// `None` if it holds no such files.
pub fn open_compilations(folder: &Path, progress: &Progress) -> Result<Option<Trace>> {
    let compilations = compilations_in(folder)?;
    if compilations.is_empty() {
        return Ok(None);
    }
    progress.begin("Reading", compilations.iter().map(|&(.., bytes)| bytes).sum());
    let mut writer = TraceWriter::default();
    let build = Build::new(compilations.iter().map(|(_, compilation, _)| compilation), &mut writer);
    for (path, compilation, _) in &compilations {
        let source = path.strip_prefix(folder).unwrap_or(path).with_extension("");
        let input = Input::open(path).in_file(path.display())?;
        build
            .add(&source.to_string_lossy(), compilation, &input, &mut writer, progress)
            .in_file(input.name())?;
    }
    writer.seal().in_file(folder.display()).map(Some)
}

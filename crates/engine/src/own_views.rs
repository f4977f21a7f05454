//! Finds the files in which users declare views.

use std::path::{Path, PathBuf};

use crate::error::{InFile, Result};

fn read(path: &Path) -> Result<(String, String)> {
    let text = tracewell_base::read_text(path).in_file(path.display())?;
    Ok((path.file_stem().unwrap_or_default().to_string_lossy().into(), text))
}

/// The name and the text of each `.sql` file in the folders of `TRACEWELL_VIEWS`, or else in the user's own.
pub fn own_views() -> Vec<Result<(String, String)>> {
    let folders: Vec<PathBuf> = match std::env::var_os("TRACEWELL_VIEWS") {
        Some(list) => std::env::split_paths(&list).collect(),
        None => dirs::config_dir().map(|folder| folder.join("tracewell/views")).into_iter().collect(),
    };
    let files = folders.iter().flat_map(|folder| crate::set::files_under(folder).unwrap_or_default());
    files
        .filter(|file| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql")))
        .map(|file| read(&file))
        .collect()
}

//! Gives a file the name of another, which on Windows may be open.

use std::io;
use std::path::Path;

/// Renames `from` over `to`. Whoever is reading the old file goes on reading it.
#[cfg(not(windows))]
pub fn replace_file(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::rename(from, to)
}

/// Renames `from` over `to`. Whoever is reading the old file goes on reading it.
///
/// `rename` replaces an open file only on a local NTFS volume. Elsewhere that file is first moved aside. Neither
/// works while a program has it open without leave to delete it, as WPA has, or a virus scanner for a moment.
#[cfg(windows)]
pub fn replace_file(from: &Path, to: &Path) -> io::Result<()> {
    use std::fs::rename;

    use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};

    const PAUSES_MS: [u64; 6] = [5, 10, 20, 40, 80, 160];
    let is_in_use = |error: &io::Error| {
        matches!(
            error.raw_os_error().map(i32::cast_unsigned),
            Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION)
        )
    };
    for pause_ms in PAUSES_MS {
        match rename(from, to) {
            Err(error) if is_in_use(&error) => std::thread::sleep(std::time::Duration::from_millis(pause_ms)),
            outcome => return outcome,
        }
    }
    if !to.is_file() {
        return rename(from, to);
    }
    let mut names = tempfile::Builder::new();
    let aside = names.prefix(".tracewell-").suffix(".partial").make_in(crate::folder_of(to), |_| Ok(()))?;
    let mut aside = aside.into_temp_path();
    rename(to, &aside)?;
    rename(from, to).inspect_err(|_| aside.disable_cleanup(rename(&aside, to).is_err()))
}

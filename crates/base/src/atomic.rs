//! Files that appear whole or not at all.

use std::fs::File;
use std::io;
use std::path::Path;

/// Gives `path` its content all at once or not at all. Only its owner can read the file, since traces hold
/// command lines. A link at `path` is replaced, not followed.
pub fn write_atomically<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut File) -> Result<(), E>,
) -> Result<(), E> {
    // Renaming over a device such as /dev/null would destroy it, and so with /dev/stdout, which may lead to a file.
    let is_system_link = path.is_symlink() && path.parent() == Some(Path::new("/dev"));
    if is_system_link || path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it exists and is not an ordinary file").into());
    }
    let folder = crate::folder_of(path);
    let mut partial = tempfile::Builder::new();
    partial.prefix(".tracewell-").suffix(".partial");
    #[cfg(target_os = "linux")]
    if let Some((mut file, handle)) = unnamed_file(folder) {
        use rustix::fs::{AtFlags, CWD, linkat};
        write(&mut file)?;
        let named =
            partial.make_in(folder, |name| Ok(linkat(CWD, &handle, CWD, name, AtFlags::SYMLINK_FOLLOW)?))?;
        return Ok(named.persist(path).map_err(|failure| failure.error)?);
    }
    let mut partial = partial.tempfile_in(folder)?;
    write(partial.as_file_mut())?;
    partial.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

/// A file that leaves nothing behind if we are killed, and the path by which it can be given a name.
#[cfg(target_os = "linux")]
fn unnamed_file(folder: &Path) -> Option<(File, String)> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(folder, flags, Mode::RUSR | Mode::WUSR).ok()?);
    let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
    Path::new(&handle).exists().then_some((file, handle))
}

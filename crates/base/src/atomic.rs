//! Files that appear whole or not at all.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Gives `path` its content all at once or not at all. Only its owner can read the file, since traces hold
/// command lines. A link at `path` is replaced, not followed.
pub fn write_atomically<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut File) -> Result<(), E>,
) -> Result<(), E> {
    Ok(StagedFile::write(path, write)?.commit()?)
}

/// A file that is written in full and does not have its name yet. If it is dropped, it never does.
pub struct StagedFile {
    content: Content,
    path: PathBuf,
}

enum Content {
    /// With the path by which it can be given a name.
    #[cfg(target_os = "linux")]
    Unnamed(File, String),
    Partial(NamedTempFile),
}

impl StagedFile {
    pub fn write<E: From<io::Error>>(
        path: &Path,
        write: impl FnOnce(&mut File) -> Result<(), E>,
    ) -> Result<Self, E> {
        // Renaming over a device such as /dev/null would destroy it, and so with /dev/stdout, which may lead to a file.
        let is_system_link = path.is_symlink() && path.parent() == Some(Path::new("/dev"));
        if is_system_link || path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it exists and is not an ordinary file").into());
        }
        let folder = crate::folder_of(path);
        if !folder.exists() {
            return Err(io::Error::new(io::ErrorKind::NotFound, "its folder does not exist").into());
        }
        #[cfg(target_os = "linux")]
        if let Some((mut file, handle)) = unnamed_file(folder) {
            write(&mut file)?;
            return Ok(Self { content: Content::Unnamed(file, handle), path: path.into() });
        }
        let mut partial = partial_files().tempfile_in(folder)?;
        write(partial.as_file_mut())?;
        Ok(Self { content: Content::Partial(partial), path: path.into() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn commit(self) -> io::Result<()> {
        let partial = match self.content {
            #[cfg(target_os = "linux")]
            Content::Unnamed(_open, handle) => {
                use rustix::fs::{AtFlags, CWD, linkat};
                let link = |name: &Path| Ok(linkat(CWD, &handle, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
                partial_files().make_in(crate::folder_of(&self.path), link)?.into_temp_path()
            }
            Content::Partial(partial) => partial.into_temp_path(),
        };
        // Keeping it also takes away the mark that Windows puts on a temporary file.
        let partial = partial.keep().map_err(|failure| failure.error)?;
        crate::replace_file(&partial, &self.path).inspect_err(|_| _ = std::fs::remove_file(&partial))
    }
}

fn partial_files() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".tracewell-").suffix(".partial");
    builder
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

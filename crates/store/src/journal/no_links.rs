//! Reaches a journal's files through no link, whether in place of the folder or of a file in it.
//!
//! A recorder may be root, while its journal lies where another user can rename things.

pub use system::{create, open, open_folder, remove};

#[cfg(unix)]
mod system {
    use std::ffi::OsStr;
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use rustix::fs::{AtFlags, Mode, OFlags};

    const ALWAYS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

    pub fn open_folder(folder: &Path) -> io::Result<File> {
        Ok(rustix::fs::open(folder, ALWAYS | OFlags::DIRECTORY, Mode::empty())?.into())
    }

    fn place(path: &Path) -> io::Result<(File, &OsStr)> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        Ok((open_folder(folder)?, name))
    }

    fn open_with(path: &Path, flags: OFlags) -> io::Result<File> {
        let (folder, name) = place(path)?;
        Ok(rustix::fs::openat(folder, name, ALWAYS | flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// A new file that only its owner can read.
    pub fn create(path: &Path) -> io::Result<File> {
        open_with(path, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)
    }

    /// A pipe in the file's place does not make it wait.
    pub fn open(path: &Path) -> io::Result<File> {
        open_with(path, OFlags::RDONLY | OFlags::NONBLOCK)
    }

    pub fn remove(path: &Path) -> io::Result<()> {
        let (folder, name) = place(path)?;
        Ok(rustix::fs::unlinkat(folder, name, AtFlags::empty())?)
    }
}

/// Windows' own calls, which do follow links.
#[cfg(not(unix))]
mod system {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub use self::open as open_folder;

    pub fn create(path: &Path) -> io::Result<File> {
        File::create_new(path)
    }

    pub fn open(path: &Path) -> io::Result<File> {
        File::open(path)
    }

    pub fn remove(path: &Path) -> io::Result<()> {
        std::fs::remove_file(path)
    }
}

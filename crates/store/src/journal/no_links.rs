//! Reaches a journal's files through no link, whether in place of the folder or of a file in it.
//!
//! A recorder may be root, while its journal lies where another user can rename things.

pub use system::{create, hold_folder, is_held, open, open_folder, remove};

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

    /// Until the result is closed, or this process dies, [`is_held`] says so.
    pub fn hold_folder(folder: &Path) -> Option<File> {
        open_folder(folder).ok().filter(|folder| folder.try_lock().is_ok())
    }

    pub fn is_held(folder: &Path) -> bool {
        File::open(folder)
            .is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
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
#[cfg(windows)]
mod system {
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::os::windows::fs::OpenOptionsExt;
    use std::path::Path;

    use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
    use windows_sys::Win32::Storage::FileSystem::{
        FILE_ADD_FILE, FILE_FLAG_BACKUP_SEMANTICS, FILE_LIST_DIRECTORY, FILE_SHARE_DELETE, FILE_SHARE_READ,
    };

    fn folder_with(access: u32) -> OpenOptions {
        let mut options = File::options();
        options.access_mode(access).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
        options
    }

    pub fn open_folder(folder: &Path) -> io::Result<File> {
        folder_with(FILE_LIST_DIRECTORY).open(folder)
    }

    /// Windows locks no folder, but tells whether one is open for writing.
    pub fn hold_folder(folder: &Path) -> Option<File> {
        folder_with(FILE_ADD_FILE).open(folder).ok()
    }

    pub fn is_held(folder: &Path) -> bool {
        let opened =
            folder_with(FILE_LIST_DIRECTORY).share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE).open(folder);
        opened.is_err_and(|error| error.raw_os_error() == Some(ERROR_SHARING_VIOLATION.cast_signed()))
    }

    /// It is written only at its end, since reading through a clone of it moves its position.
    pub fn create(path: &Path) -> io::Result<File> {
        File::options().read(true).append(true).create_new(true).open(path)
    }

    pub fn open(path: &Path) -> io::Result<File> {
        File::open(path)
    }

    pub fn remove(path: &Path) -> io::Result<()> {
        std::fs::remove_file(path)
    }
}

//! Tells whether a file has changed, without reading all of it.
//!
//! A program that copies or edits a file can put its size and modification time back. It cannot do so with the time
//! of the last change to the file's record, which Unix calls `ctime` and Windows `ChangeTime`.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use xxhash_rust::xxh3::Xxh3;

use crate::Input;

/// How much is read of each end.
const END_BYTES: u64 = 256 << 10;

/// A value that is another whenever the file's content is. It is the same in every release.
pub fn file_stamp(path: &Path) -> io::Result<u128> {
    // Opening a pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    let file = File::open(path)?;
    let modified = file.metadata()?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let change = last_change(&file)?;
    let input = Input::from_file("", file)?;

    let mut stamp = Xxh3::new();
    stamp.update(&input.len().to_le_bytes());
    stamp.update(&modified.as_nanos().to_le_bytes());
    match change.filter(|_| input.len() > 2 * END_BYTES) {
        Some(change) => {
            change.iter().for_each(|number| stamp.update(&number.to_le_bytes()));
            for offset in [0, input.len() - END_BYTES] {
                stamp.update(&input.read_at_most(offset, END_BYTES as usize)?);
            }
        }
        None => {
            for offset in (0..input.len()).step_by(END_BYTES as usize) {
                stamp.update(&input.read_at_most(offset, END_BYTES as usize)?);
            }
        }
    }
    Ok(stamp.digest128())
}

/// Numbers that every change alters, if the file system keeps any.
#[cfg(unix)]
fn last_change(file: &File) -> io::Result<Option<Vec<i64>>> {
    use std::os::unix::fs::MetadataExt;

    let about = file.metadata()?;
    Ok(Some(vec![about.ctime(), about.ctime_nsec(), about.ino() as i64]))
}

/// FAT has no time of change, and gives zero.
#[cfg(windows)]
#[allow(unsafe_code)]
fn last_change(file: &File) -> io::Result<Option<Vec<i64>>> {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Storage::FileSystem::{
        FILE_BASIC_INFO, FileBasicInfo, GetFileInformationByHandleEx,
    };

    let mut about = FILE_BASIC_INFO::default();
    let size = size_of::<FILE_BASIC_INFO>() as u32;
    // SAFETY: the handle is open, and the buffer is of the type and the size that this class of information has.
    let is_known = unsafe {
        GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, (&raw mut about).cast(), size)
    };
    Ok((is_known != 0 && about.ChangeTime != 0).then(|| vec![about.ChangeTime, about.CreationTime]))
}

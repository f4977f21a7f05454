//! Bytes to read, wherever they are, for several threads at once.

use std::borrow::Borrow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use positioned_io::ReadAt;

/// A file, a part of one, or bytes in memory. Cheap to clone.
///
/// Files are read and not mapped, so that one cut short under us is an error and not a crash, and so that
/// a large one does not count as our memory.
#[derive(Clone)]
pub struct Input {
    name: String,
    source: Arc<dyn ReadAt + Send + Sync>,
    start: u64,
    len: u64,
}

/// On Windows, `positioned_io` would map and unmap a plain `File` for each read.
struct Unmapped<F>(F);

impl<F: Borrow<File>> ReadAt for Unmapped<F> {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_read(self.0.borrow(), buffer, offset);
        #[cfg(not(windows))]
        self.0.borrow().read_at(offset, buffer)
    }
}

/// Fills `buffer` from `offset`. On Windows that moves the position which the file shares with its clones.
pub fn read_file_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    Unmapped(file).read_exact_at(offset, buffer)
}

impl Input {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::from_file(path.display().to_string(), File::open(path)?)
    }

    /// On Windows, reading moves the position which `file` shares with its clones.
    pub fn from_file(name: impl Into<String>, file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self::from_source(name, Unmapped(file), len))
    }

    pub fn from_bytes(name: impl Into<String>, bytes: Vec<u8>) -> Self {
        let len = bytes.len() as u64;
        Self::from_source(name, bytes, len)
    }

    pub fn from_source(
        name: impl Into<String>,
        source: impl ReadAt + Send + Sync + 'static,
        len: u64,
    ) -> Self {
        Self { name: name.into(), start: 0, len, source: Arc::new(source) }
    }

    /// What to call it in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The part that begins at `offset`, cut at the end of the input.
    pub fn slice(&self, name: impl Into<String>, offset: u64, len: u64) -> Self {
        let offset = offset.min(self.len);
        let start = self.start + offset;
        let len = len.min(self.len - offset);
        Self { name: name.into(), source: self.source.clone(), start, len }
    }

    pub fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.source.read_exact_at(self.start + offset, buffer)
    }

    /// Up to `len` bytes; fewer at the end of the input.
    pub fn read_at_most(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let offset = offset.min(self.len);
        let mut bytes = vec![0; (self.len - offset).min(len as u64) as usize];
        self.read_exact_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// An unbuffered reader with a position of its own.
    pub fn reader(&self) -> InputReader {
        InputReader { input: self.clone(), position: 0 }
    }
}

#[derive(Clone)]
pub struct InputReader {
    input: Input,
    position: u64,
}

impl Read for InputReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.len.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if count > 0 {
            self.input.read_exact_at(self.position, &mut buffer[..count])?;
            self.position += count as u64;
        }
        Ok(count)
    }
}

impl Seek for InputReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.input.len.checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// The folder that a file is in, which for a bare name is the current one.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

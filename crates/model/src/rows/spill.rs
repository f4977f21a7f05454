//! Where a finished block lives: in memory, or in an unnamed temporary file.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use positioned_io::WriteAt;

use super::RowBlock;
use crate::Error;

pub(super) struct Stored {
    /// Holds no rows once they are on disk.
    pub block: RowBlock,
    pub on_disk: Option<Place>,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    cells: u64,
    heap: u64,
}

pub(super) struct Spill {
    pub folder: PathBuf,
    file: Option<File>,
    len: u64,
    /// Held while writing through a second handle, which on Windows shares its position.
    writing: Mutex<()>,
}

impl Spill {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, file: None, len: 0, writing: Mutex::new(()) }
    }

    pub fn error(&self, cause: io::Error) -> Error {
        Error::Spill { folder: self.folder.display().to_string(), cause }
    }

    fn file(&self) -> io::Result<&File> {
        self.file.as_ref().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let _turn = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        self.file()?.try_clone()?.write_all_at(offset, bytes)
    }

    fn read(&self, offset: u64, range: Range<usize>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; range.len()];
        tracewell_base::read_file_at(self.file()?, offset + range.start as u64, &mut bytes)?;
        Ok(bytes)
    }

    /// Moves a block to the file, and returns its emptied buffers for reuse.
    pub fn evict(&mut self, stored: &mut Stored) -> io::Result<RowBlock> {
        if self.file.is_none() {
            self.file = Some(tempfile::tempfile_in(&self.folder)?);
        }
        let place = Place { cells: self.len, heap: self.len + stored.block.cells.len() as u64 };
        self.write(place.cells, &stored.block.cells)?;
        self.write(place.heap, &stored.block.heap)?;
        self.len += stored.block.size_bytes() as u64;
        stored.on_disk = Some(place);
        let empty = RowBlock::new(stored.block.table);
        let mut freed = std::mem::replace(&mut stored.block, empty);
        freed.cells.clear();
        freed.heap.clear();
        Ok(freed)
    }

    /// Overwrites cells, starting at a byte offset in the block.
    #[inline]
    pub fn patch(&self, stored: &mut Stored, offset: usize, bytes: &[u8]) -> io::Result<()> {
        match stored.on_disk {
            Some(place) => self.write(place.cells + offset as u64, bytes)?,
            None => stored.block.cells[offset..offset + bytes.len()].copy_from_slice(bytes),
        }
        Ok(())
    }

    /// Replaces a block with the same rows in another order.
    pub fn replace(&self, stored: &mut Stored, block: RowBlock) -> io::Result<()> {
        match stored.on_disk {
            Some(place) => {
                self.write(place.cells, &block.cells).and_then(|()| self.write(place.heap, &block.heap))?
            }
            None => stored.block = block,
        }
        Ok(())
    }

    pub fn load<'a>(&self, stored: &'a Stored, rows: Range<usize>) -> io::Result<Cow<'a, RowBlock>> {
        let mut part = RowBlock::new(stored.block.table);
        match stored.on_disk {
            None if rows == (0..stored.block.len()) => return Ok(Cow::Borrowed(&stored.block)),
            None => part.extend(&stored.block, rows),
            Some(place) => {
                part.cells = self.read(place.cells, rows.start * part.width..rows.end * part.width)?;
                let heap = part.heap_range();
                part.heap_start = heap.start;
                part.heap = self.read(place.heap, heap)?;
            }
        }
        Ok(Cow::Owned(part))
    }
}

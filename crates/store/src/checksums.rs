//! A CRC-32 for each block of a table. ZIP's own covers a whole entry, of which a question reads only a part.

use std::io::{self, Write};

use positioned_io::ReadAt;
use tracewell_base::Input;

const BLOCK_BYTES: usize = 16 << 10;

pub fn entry_name(table: &str) -> String {
    format!("checksums/{table}")
}

pub struct Summing<W> {
    out: W,
    sums: Vec<u8>,
    block: crc32fast::Hasher,
    filled: usize,
}

impl<W> Summing<W> {
    pub fn new(out: W) -> Self {
        Self { out, sums: Vec::new(), block: crc32fast::Hasher::new(), filled: 0 }
    }

    fn end_block(&mut self) {
        self.sums.extend(std::mem::take(&mut self.block).finalize().to_le_bytes());
        self.filled = 0;
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.end_block();
        self.sums
    }
}

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.filled == BLOCK_BYTES {
            self.end_block();
        }
        let count = self.out.write(&bytes[..bytes.len().min(BLOCK_BYTES - self.filled)])?;
        self.block.update(&bytes[..count]);
        self.filled += count;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

struct Checked {
    table: Input,
    sums: Vec<u8>,
}

impl ReadAt for Checked {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let first = (offset / BLOCK_BYTES as u64) as usize;
        let skipped = (offset % BLOCK_BYTES as u64) as usize;
        let blocks = self
            .table
            .read_at_most(offset - skipped as u64, (skipped + buffer.len()).next_multiple_of(BLOCK_BYTES))?;
        for (block, bytes) in (first..).zip(blocks.chunks(BLOCK_BYTES)) {
            if self.sums.as_chunks().0.get(block) != Some(&crc32fast::hash(bytes).to_le_bytes()) {
                return Err(io::Error::other(format!(
                    "its checksum fails at offset {}",
                    block * BLOCK_BYTES
                )));
            }
        }
        blocks.read_at(skipped as u64, buffer)
    }
}

/// The same bytes, where a read of any that have changed fails.
pub fn checked(table: Input, sums: &Input) -> io::Result<Input> {
    let name = table.name().to_owned();
    let len = table.len();
    Ok(Input::from_source(name, Checked { table, sums: sums.read_at_most(0, usize::MAX)? }, len))
}

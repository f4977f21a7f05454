//! A stream of Visual Studio's `.diagsession`, where that is a compound file. Numbers are little-endian `u32`s.
//!
//! ```text
//! stream: chunk…     chunk: size, packed size, block…     block: CRC-32, size, packed CRC-32, packed size, bytes
//! ```

use std::io::{self, Read};

use tracewell_base::Cursor;

use crate::container::xpress_huffman;

const CHUNK_HEADER_BYTES: usize = 8;
const BLOCK_HEADER_BYTES: u32 = 16;
/// How much of a stream [`is_packed`] needs.
pub const HEAD_BYTES: usize = CHUNK_HEADER_BYTES + BLOCK_HEADER_BYTES as usize;
const MOST_BLOCK_BYTES: u32 = 64 << 20;

struct BlockHeader {
    checksum: u32,
    size: u32,
    packed_size: u32,
}

impl BlockHeader {
    fn parse(fields: &mut Cursor<'_>) -> Option<Self> {
        // The checksum of the packed bytes would tell nothing that the other does not.
        let header =
            Self { checksum: fields.u32()?, size: fields.u32()?, packed_size: fields.skip(4)?.u32()? };
        [header.size, header.packed_size]
            .iter()
            .all(|size| (1..=MOST_BLOCK_BYTES).contains(size))
            .then_some(header)
    }
}

/// Whether a stream that begins so is made of chunks.
pub fn is_packed(head: &[u8]) -> bool {
    let fits = |fields: &mut Cursor<'_>| {
        let (size, packed_size) = fields.u32().zip(fields.u32())?;
        let block = BlockHeader::parse(fields)?;
        Some(block.size <= size && block.packed_size + BLOCK_HEADER_BYTES <= packed_size)
    };
    fits(&mut Cursor::new(head)) == Some(true)
}

/// What a packed stream holds.
pub struct Unpacked<R> {
    source: R,
    /// Of the current chunk's packed bytes.
    left_in_chunk: u32,
    block: io::Cursor<Vec<u8>>,
}

fn damaged(problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

impl<R: Read> Unpacked<R> {
    pub fn new(source: R) -> Self {
        Self { source, left_in_chunk: 0, block: io::Cursor::default() }
    }

    fn up_to(&mut self, count: u32) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.source.by_ref().take(count.into()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Empty at the end of the stream.
    fn next_block(&mut self) -> io::Result<Vec<u8>> {
        let cut = || damaged("a block's header is cut or damaged");
        while self.left_in_chunk == 0 {
            let header = self.up_to(CHUNK_HEADER_BYTES as u32)?;
            if header.is_empty() {
                return Ok(Vec::new());
            }
            self.left_in_chunk = Cursor::new(&header).skip(4).and_then(Cursor::u32).ok_or_else(cut)?;
        }
        let header =
            BlockHeader::parse(&mut Cursor::new(&self.up_to(BLOCK_HEADER_BYTES)?)).ok_or_else(cut)?;
        self.left_in_chunk =
            self.left_in_chunk.checked_sub(BLOCK_HEADER_BYTES + header.packed_size).ok_or_else(cut)?;
        let packed = self.up_to(header.packed_size)?;
        let block = match header.packed_size == header.size {
            true => Some(packed),
            false => xpress_huffman::decompress(&packed, header.size as usize),
        };
        let is_right = |block: &Vec<u8>| {
            block.len() == header.size as usize && crc32fast::hash(block) == header.checksum
        };
        block.filter(is_right).ok_or_else(|| damaged("a block does not match its checksum"))
    }
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            self.block = io::Cursor::new(self.next_block()?);
        }
        self.block.read(buffer)
    }
}

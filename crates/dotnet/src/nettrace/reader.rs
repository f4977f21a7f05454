//! Splits a stream into its blocks. It never seeks, so it reads a socket as well as a file.

use std::io::{self, Read};

use tracewell_base::Cursor;

use super::blocks::Contents;
use super::format::{Error, MAGIC, SERIALIZATION};
use super::header::Header;
use super::window::Event;

/// The runtime writes blocks of 100 KB, and a sequence point every 10 MB. Past these, memory counts for more.
const MAX_BLOCK_BYTES: usize = 64 << 20;
const MAX_WINDOW_BYTES: usize = 64 << 20;
const END_OF_FILE: u8 = 1;

#[derive(Clone, Copy, PartialEq)]
enum Block {
    End,
    Trace,
    Records,
    Definitions,
    Stacks,
    SequencePoint,
    Threads,
    RemovedThreads,
    Labels,
    Unknown,
}

pub struct Reader<R> {
    pub header: Header,
    /// Gives each block's events as soon as it has come, so that only those of one thread are in time order.
    pub is_prompt: bool,
    /// Whether the stream ended without saying so.
    pub is_cut_short: bool,
    /// Blocks that were read only as far as they made sense.
    pub damaged_blocks: u64,
    /// The offset of the first block that was damaged, or held an event that nothing defines.
    pub first_damage: Option<u64>,
    /// How many bytes have been read.
    pub position: u64,
    source: R,
    pub(super) contents: Contents,
}

impl<R: Read> Reader<R> {
    /// Reads the header. The source should be buffered.
    pub fn new(source: R) -> Result<Self, Error> {
        let mut reader = Self {
            header: Header::default(),
            is_prompt: false,
            is_cut_short: false,
            damaged_blocks: 0,
            first_damage: None,
            position: 0,
            source,
            contents: Contents::default(),
        };
        match reader.read_header() {
            Err(Error::Io(cause)) if is_damage(&cause) => Err(Error::NoHeader),
            result => result.map(|()| reader),
        }
    }

    /// Events that the writer numbered and dropped.
    pub fn lost_events(&self) -> u64 {
        self.contents.lost_events
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes)?;
        self.position += N as u64;
        Ok(bytes)
    }

    fn u32(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// Adds up to `count` bytes, and returns whether they were all there.
    fn append(&mut self, count: usize, bytes: &mut Vec<u8>) -> io::Result<bool> {
        if count > MAX_BLOCK_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let read = self.source.by_ref().take(count as u64).read_to_end(bytes)?;
        self.position += read as u64;
        Ok(read == count)
    }

    fn bytes(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.append(count, &mut bytes)? { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn read_header(&mut self) -> Result<(), Error> {
        let is_nettrace = self.array::<8>()? == MAGIC;
        let (version, body) = if is_nettrace && self.u32()? == 0 {
            let major = self.u32()?;
            let _minor = self.u32()?;
            self.contents.version = Some(major).filter(|&major| major == 6).ok_or(Error::Version(major))?;
            let (Block::Trace, size) = self.next_block()? else { return Err(Error::NoHeader) };
            (major, self.bytes(size)?)
        } else {
            self.bytes(SERIALIZATION.len() - if is_nettrace { 4 } else { 8 })?;
            let version = self.object()?.ok_or(Error::NoHeader)?.0;
            (
                Some(version).filter(|version| (3..6).contains(version)).ok_or(Error::Version(version))?,
                self.bytes(48)?,
            )
        };
        self.header = Header::parse(&mut Cursor::new(&body), version).ok_or(Error::NoHeader)?;
        (self.contents.version, self.contents.pid) = (version, self.header.pid);
        Ok(())
    }

    /// The version and name of the next object, before version 6.
    fn object(&mut self) -> io::Result<Option<(u32, Vec<u8>)>> {
        if self.array()? == [END_OF_FILE] {
            return Ok(None);
        }
        let _tags = self.array::<2>()?;
        let version = self.u32()?;
        let _oldest_reader = self.u32()?;
        let length = self.u32()?;
        let name = self.bytes(length as usize)?;
        self.array::<1>()?;
        Ok(Some((version, name)))
    }

    /// The kind and size of the block that follows.
    fn next_block(&mut self) -> io::Result<(Block, usize)> {
        use Block::*;
        if self.contents.version >= 6 {
            let word = self.u32()? as usize;
            let kinds =
                [End, Trace, Records, Definitions, SequencePoint, Stacks, Threads, RemovedThreads, Labels];
            return Ok((kinds.get(word >> 24).copied().unwrap_or(Unknown), word & 0xFF_FFFF));
        }
        let _end_of_previous = self.array::<1>()?;
        let Some((_, name)) = self.object()? else { return Ok((End, 0)) };
        let size = self.u32()? as usize;
        self.bytes((self.position.next_multiple_of(4) - self.position) as usize)?;
        match &name[..] {
            b"EventBlock" | b"MetadataBlock" => Ok((Records, size)),
            b"StackBlock" => Ok((Stacks, size)),
            b"SPBlock" => Ok((SequencePoint, size)),
            _ if name.ends_with(b"Block") => Ok((Unknown, size)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Reads a block, and gives `visit` the events that are now known to come next in time. Returns `false` at
    /// the end. A damaged stream ends where it stops making sense.
    pub fn advance(&mut self, visit: &mut impl FnMut(Event)) -> io::Result<bool> {
        let has_more = match self.read_block(visit) {
            Err(cause) if is_damage(&cause) => {
                self.is_cut_short = true;
                Ok(false)
            }
            result => result,
        };
        let contents = &mut self.contents;
        let is_due = contents.window.is_settled || contents.window.bytes.len() > MAX_WINDOW_BYTES;
        if is_due || self.is_prompt || !matches!(has_more, Ok(true)) {
            contents.window.deliver(&self.header, &contents.kinds, visit);
            if contents.version == 3 {
                contents.window.forget_ids();
            }
        }
        has_more
    }

    fn read_block(&mut self, visit: &mut impl FnMut(Event)) -> io::Result<bool> {
        let offset = self.position;
        let (block, size) = self.next_block()?;
        if block == Block::SequencePoint {
            self.contents.window.deliver(&self.header, &self.contents.kinds, visit);
        }
        let mut bytes = std::mem::take(&mut self.contents.window.bytes);
        let start = bytes.len();
        let is_whole = self.append(size, &mut bytes);
        let contents = &mut self.contents;
        let fields = Cursor::new(&bytes[start..]);
        let read = match block {
            Block::Records => contents.records(fields.rest(), start),
            Block::Definitions => contents.definitions(fields),
            Block::Stacks => contents.stacks(fields),
            Block::SequencePoint => contents.sequence_point(fields),
            Block::Threads => contents.threads(fields),
            Block::RemovedThreads => contents.removed_threads(fields),
            Block::Labels => contents.labels(fields),
            Block::End | Block::Trace | Block::Unknown => Some(()),
        };
        if block != Block::Records {
            bytes.truncate(start);
        }
        contents.window.bytes = bytes;
        if !is_whole? {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if read.is_none() || self.contents.undefined_events > 0 {
            self.first_damage.get_or_insert(offset);
        }
        self.damaged_blocks += u64::from(read.is_none());
        Ok(block != Block::End)
    }
}

fn is_damage(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData | io::ErrorKind::ConnectionReset
    )
}

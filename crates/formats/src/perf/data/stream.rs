//! The records of a perf.data file in the order in which they lie, unpacked if they are compressed.

use tracewell_base::{Allowance, Cursor, Input, Progress};
use zstd::stream::raw::{Decoder, Operation};

use crate::error::Result;

const BLOCK_BYTES: usize = 1 << 20;
/// Copies of one stack, padded to 64 KiB, pack some thousands to one.
const MOST_PACKING: u64 = 10_000;
const HEADER_BYTES: usize = 8;
const MOST_TRACING_DATA_BYTES: u64 = 256 << 20;

/// Record types, from the kernel's `perf_event.h` and, from 64 on, perf's own.
pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const UNTHROTTLE: u32 = 6;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const LOST_SAMPLES: u32 = 13;
    pub const KSYMBOL: u32 = 17;
    pub const CALLCHAIN_DEFERRED: u32 = 22;
    pub const ATTR: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const ID_INDEX: u32 = 69;
    pub const AUXTRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub kind: u32,
    pub misc: u16,
    pub body: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes a record off the front of `bytes`, if a whole one is there.
    #[inline]
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let mut cursor = Cursor::new(bytes);
        let kind = cursor.u32()?;
        let misc = cursor.u16()?;
        let size = cursor.u16()?;
        let body = cursor.bytes(usize::from(size).checked_sub(HEADER_BYTES)?)?;
        *bytes = cursor.rest();
        Some(Self { kind, misc, body })
    }
}

/// All compressed records are one zstd stream, and a record within it can span two of them.
struct Unpacker {
    decoder: Decoder<'static>,
    bytes: Vec<u8>,
    filled: usize,
    allowance: Allowance,
}

impl Unpacker {
    /// Returns whether it made sense.
    fn feed(&mut self, mut packed: &[u8], visit: &mut impl FnMut(&[Record<'_>])) -> Result<bool> {
        loop {
            let Ok(step) = self.decoder.run_on_buffers(packed, &mut self.bytes[self.filled..]) else {
                return Ok(false);
            };
            self.allowance.spend(step.bytes_written as u64)?;
            packed = &packed[step.bytes_read..];
            let end = self.filled + step.bytes_written;
            let mut rest = &self.bytes[..end];
            visit(&std::iter::from_fn(|| Record::take(&mut rest)).collect::<Vec<_>>());
            self.filled = rest.len();
            self.bytes.copy_within(end - self.filled..end, 0);
            if self.filled > usize::from(u16::MAX) {
                return Ok(false);
            } else if packed.is_empty() && end < BLOCK_BYTES {
                return Ok(true);
            }
        }
    }
}

/// Visits every record, a run at a time, and gives the offset of any damage that ended the walk.
pub fn each_run(
    data: &Input,
    progress: &Progress,
    mut visit: impl FnMut(&[Record<'_>]),
) -> Result<Option<u64>> {
    let allowance = Allowance::with_ratio(data.len(), MOST_PACKING);
    let mut unpacker =
        Unpacker { decoder: Decoder::new()?, bytes: vec![0; BLOCK_BYTES], filled: 0, allowance };
    let mut block = vec![0; BLOCK_BYTES];
    let mut start = 0;
    while start < data.len() {
        let length = (data.len() - start).min(BLOCK_BYTES as u64) as usize;
        data.read_exact_at(start, &mut block[..length])?;
        let mut rest = &block[..length];
        // Two kinds of record are followed by bytes that their size leaves out.
        let mut trailing = 0;
        let mut run = Vec::new();
        while trailing == 0
            && let Some(record) = Record::take(&mut rest)
        {
            let mut body = Cursor::new(record.body);
            let end = start + (length - rest.len()) as u64;
            match record.kind {
                kind::COMPRESSED | kind::COMPRESSED2 => {
                    let packed = match record.kind {
                        kind::COMPRESSED => Some(record.body),
                        _ => body.u64().and_then(|size| body.bytes(usize::try_from(size).ok()?)),
                    };
                    visit(&std::mem::take(&mut run));
                    if !packed.map_or(Ok(false), |packed| unpacker.feed(packed, &mut visit))? {
                        return Ok(Some(end));
                    }
                }
                kind::TRACING_DATA => {
                    trailing = body.u32().unwrap_or(0).into();
                    let body = &data.read_at_most(end, trailing.min(MOST_TRACING_DATA_BYTES) as usize)?;
                    visit(&std::mem::take(&mut run));
                    visit(&[Record { body, ..record }]);
                }
                kind::AUXTRACE => {
                    trailing = body.u64().unwrap_or(0);
                    run.push(record);
                }
                _ => run.push(record),
            }
        }
        visit(&run);
        let used = ((length - rest.len()) as u64).saturating_add(trailing);
        if used == 0 || used > data.len() - start {
            return Ok(Some(start));
        }
        start += used;
        progress.advance(used);
    }
    Ok((unpacker.filled > 0).then_some(start))
}

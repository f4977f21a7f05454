//! Walks each file's chain of buffers and lists them in the order in which their records begin.
//!
//! File order is not time order: CPUs flush when they fill, and a circular file wraps. Sorting buffers by
//! their first record deals with both, and with several files, while reading only a few bytes of each.

use tracewell_base::{Allowance, FastMap, Input};

use super::buffer::{BufferHeader, HEADER_SIZE, other_compression};
use super::clock::Timebase;
use super::logfile::{LogfileHeader, MODE_CIRCULAR};
use super::record::{Record, Source};
use super::xpress;
use crate::error::Error;
use crate::ids::class;

/// Enough for the logfile header.
const HEAD_SIZE: usize = 1024;
/// Enough for a buffer header and the start of its first record, compressed or not.
const PEEK_SIZE: usize = 256;
/// Enough for the time of any kind of record.
const TIMED_PREFIX: usize = 96;

/// A count of damaged places, and the lowest offset among them.
#[derive(Clone, Copy, Default)]
pub struct Damage {
    pub count: u64,
    pub first_offset: u64,
}

impl Damage {
    pub fn add(&mut self, count: u64, offset: u64) {
        if count > 0 && (self.count == 0 || offset < self.first_offset) {
            self.first_offset = offset;
        }
        self.count += count;
    }
}

/// One file of the trace.
pub struct File<'a> {
    pub input: &'a Input,
    pub header: LogfileHeader,
    pub timebase: Timebase,
}

#[derive(Clone, Copy, Debug)]
pub struct BufferEntry {
    pub file: usize,
    pub offset: u64,
    pub header: BufferHeader,
    pub first_ns: i64,
}

#[derive(Default)]
pub struct Index<'a> {
    pub files: Vec<File<'a>>,
    pub buffers: Vec<BufferEntry>,
    /// The lengths of the files that end inside a buffer, or before the last buffer that their header counts.
    pub cut_files: Vec<u64>,
    /// Stretches that were skipped because no buffer header opens them.
    pub damaged_buffers: Damage,
    /// If a circular file wrapped: the time from which it holds the records of every CPU.
    pub complete_from_ns: Option<i64>,
}

impl File<'_> {
    /// Whether the buffer at `offset` is on the file's clock, which a counter log's header is not.
    pub fn is_timed(&self, offset: u64) -> bool {
        offset > 0 || !self.header.is_counter_log
    }

    /// Fills as much of `bytes` as the file holds from `offset`, and returns that part.
    pub fn read<'b>(&self, offset: u64, bytes: &'b mut [u8]) -> Result<&'b [u8], Error> {
        read(self.input, offset, bytes)
    }
}

fn read<'b>(input: &Input, offset: u64, bytes: &'b mut [u8]) -> Result<&'b [u8], Error> {
    let len = input.len().saturating_sub(offset).min(bytes.len() as u64) as usize;
    match input.read_exact_at(offset.min(input.len()), &mut bytes[..len]) {
        Ok(()) => Ok(&bytes[..len]),
        Err(cause) => Err(Error::Read { file: input.name().to_owned(), offset, cause }),
    }
}

impl<'a> Index<'a> {
    pub fn build(inputs: &'a [Input]) -> Result<Self, Error> {
        let mut headers = Vec::new();
        for input in inputs {
            let mut head = [0; HEAD_SIZE];
            let head = read(input, 0, &mut head)?;
            let mut header = LogfileHeader::parse(head)
                .ok_or_else(|| Error::NoHeader { file: input.name().to_owned() })?;
            if let Some(format) = other_compression(head).filter(|_| header.is_compressed()) {
                return Err(Error::Compression { file: input.name().to_owned(), format });
            }
            let mut peek = [0; PEEK_SIZE];
            let first = Record::parse_prefix(read(
                input,
                u64::from(header.buffer_size) + HEADER_SIZE as u64,
                &mut peek,
            )?);
            if let Some(Record {
                source: Source::Classic { class: class::COUNTER_LOG, .. },
                ticks: Some(ticks),
                ..
            }) = first
            {
                header.start_counter_log(ticks);
            }
            headers.push((input, header));
        }
        // The order in which files are named must not change the answer.
        headers.sort_by_key(|(input, header)| (header.start_filetime, header.start_ticks, input.len()));
        let mut index = Self::default();
        for (input, header) in &headers {
            index.add(File { input, header: header.clone(), timebase: header.timebase(&headers[0].1) })?;
        }
        index.buffers.sort_by_key(|buffer| buffer.first_ns);
        Ok(index)
    }

    fn add(&mut self, file: File<'a>) -> Result<(), Error> {
        let mut offset = 0;
        let mut count = 0u64;
        let mut first_ns = file.timebase.to_ns(file.header.start_ticks);
        let first_buffer = self.buffers.len();
        let mut is_cut = false;
        let mut allowance = Allowance::new(file.input.len());
        let mut peek = [0; PEEK_SIZE];
        while offset < file.input.len() {
            let bytes = file.read(offset, &mut peek)?;
            let Some(header) = BufferHeader::parse(bytes).filter(|header| file.header.allows(header)) else {
                // Preallocated files, and those never stopped, end in zeros.
                let is_unused = bytes.iter().all(|&byte| byte == 0);
                is_cut |= bytes.len() < HEADER_SIZE && !is_unused;
                self.damaged_buffers.add((bytes.len() >= HEADER_SIZE && !is_unused).into(), offset);
                count += u64::from(!is_unused);
                offset = next_buffer(&file, offset)?;
                continue;
            };
            let too_large = |cause| Error::Read { file: file.input.name().to_owned(), offset, cause };
            allowance.spend(header.filled.into()).map_err(too_large)?;
            let ticks = first_ticks(&header, &bytes[HEADER_SIZE..]).filter(|_| file.is_timed(offset));
            first_ns = ticks.map_or(first_ns, |ticks| file.timebase.to_ns(ticks));
            self.buffers.push(BufferEntry { file: self.files.len(), offset, header, first_ns });
            offset += u64::from(header.size);
            count += 1;
        }
        let lacks_buffers = file.header.buffers_in_file().is_some_and(|expected| count < expected);
        if is_cut || offset > file.input.len() || lacks_buffers {
            self.cut_files.push(file.input.len());
        }
        if file.header.mode & MODE_CIRCULAR != 0 {
            let data_buffers = self.buffers.get(first_buffer + 1..).unwrap_or_default();
            let has_overwritten = u64::from(file.header.buffers_written) > count;
            self.complete_from_ns = self.complete_from_ns.max(wrap_time(data_buffers, has_overwritten));
        }
        self.files.push(file);
        Ok(())
    }
}

/// The latest of the CPUs' earliest times, if the file has wrapped: some CPU's buffers then go back in time.
pub fn wrap_time(buffers: &[BufferEntry], mut has_wrapped: bool) -> Option<i64> {
    let mut earliest_ns = FastMap::default();
    for buffer in buffers {
        let earliest_ns = earliest_ns.entry(buffer.header.cpu).or_insert(buffer.first_ns);
        has_wrapped |= buffer.first_ns < *earliest_ns;
        *earliest_ns = buffer.first_ns.min(*earliest_ns);
    }
    earliest_ns.into_values().max().filter(|_| has_wrapped)
}

fn first_ticks(header: &BufferHeader, body: &[u8]) -> Option<i64> {
    let mut plain = [0; TIMED_PREFIX];
    let start = if header.is_compressed() {
        let len = xpress::decompress(body, &mut plain);
        &plain[..len]
    } else {
        body
    };
    Record::ticks_of(&start[..start.len().min(header.data_len())])
}

/// Where the chain resumes after something at `offset` that is no buffer: at most the file's length.
fn next_buffer(file: &File, offset: u64) -> Result<u64, Error> {
    let end = file.input.len();
    if !file.header.is_compressed() {
        return Ok((offset + u64::from(file.header.buffer_size).max(HEAD_SIZE as u64)).min(end));
    }
    // Compressed buffers have any size and start anywhere, so look for one whose records make sense.
    let mut window = vec![0; 64 << 10];
    let mut start = offset + 1;
    while start < end {
        let bytes = file.read(start, &mut window)?;
        let steps = if bytes.len() > PEEK_SIZE { bytes.len() - PEEK_SIZE } else { bytes.len() };
        let opens_buffer = |&at: &usize| {
            BufferHeader::parse(&bytes[at..]).is_some_and(|header| {
                header.is_compressed()
                    && file.header.allows(&header)
                    && bytes[at + 4..at + 8] == header.filled.to_le_bytes()
                    && first_ticks(&header, &bytes[at + HEADER_SIZE..]).is_some()
            })
        };
        if let Some(at) = (0..steps).find(opens_buffer) {
            return Ok(start + at as u64);
        }
        start += steps as u64;
    }
    Ok(end)
}

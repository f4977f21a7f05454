//! The writer's buffers, its clock and the logfile header.

use std::io::{self, Seek, SeekFrom, Write};

use super::payload::Payload;
use crate::container::buffer::{self, HEADER_SIZE};
use crate::container::clock::unix_ns_to_filetime;
use crate::container::record::{ALIGNMENT, MARKER, kind};
use crate::container::{logfile, xpress};

/// The clock that timestamps are written in.
#[derive(Clone, Copy, Debug)]
pub enum Clock {
    PerformanceCounter { hz: u64 },
    SystemTime,
    CpuCycles { mhz: u32 },
}

/// How buffers are laid out in the file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Sequential,
    /// As `xperf -merge -compress` writes.
    Compressed,
    /// After this many data buffers, writing wraps and overwrites the oldest.
    Circular {
        buffers: u32,
    },
}

#[derive(Clone, Debug)]
pub struct Options {
    pub cpus: u16,
    pub buffer_size: usize,
    pub clock: Clock,
    pub layout: Layout,
    pub is_64_bit: bool,
    pub start_unix_ns: i64,
    /// How long the machine had been running at the start, which sets the raw clock.
    pub uptime_ns: i64,
    pub events_lost: u32,
    /// If false, the header is left as a session that is still running leaves it.
    pub stopped: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            cpus: 2,
            buffer_size: 64 << 10,
            clock: Clock::PerformanceCounter { hz: 10_000_000 },
            layout: Layout::Sequential,
            is_64_bit: true,
            start_unix_ns: 1_700_000_000_000_000_000,
            uptime_ns: 3_600_000_000_000,
            events_lost: 0,
            stopped: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KernelHeader {
    System,
    Compact,
    /// Has no pid or tid.
    Perfinfo,
}

/// Writes one file. Calls chain; the first error is kept, and [`finish`](Self::finish) returns it.
pub struct EtlWriter<W> {
    pub(super) output: W,
    pub(super) options: Options,
    pub(super) error: Option<io::Error>,
    /// The records of each CPU's open buffer.
    pub(super) open: Vec<Vec<u8>>,
    pub(super) data_buffers: u32,
    pub(super) records: u64,
    pub(super) end_ns: i64,
    pub(super) time_ns: i64,
    pub(super) cpu: u16,
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) is_64_bit: bool,
}

impl EtlWriter<io::Cursor<Vec<u8>>> {
    pub fn in_memory(options: Options) -> Self {
        Self::new(io::Cursor::default(), options)
    }

    /// Finishes the file.
    ///
    /// # Panics
    /// If a record was too large for a buffer.
    pub fn into_bytes(self) -> Vec<u8> {
        self.finish().expect("every record fits a buffer").into_inner()
    }
}

impl<W: Write + Seek> EtlWriter<W> {
    pub fn new(output: W, options: Options) -> Self {
        let mut writer = Self::without_header(output, options);
        writer.error = writer.write_header_buffer().err();
        writer
    }

    pub(super) fn without_header(output: W, options: Options) -> Self {
        Self {
            output,
            error: None,
            open: Vec::new(),
            data_buffers: 0,
            records: 1,
            end_ns: 0,
            time_ns: 0,
            cpu: 0,
            pid: 0,
            tid: 0,
            is_64_bit: options.is_64_bit,
            options,
        }
    }

    /// Sets the time, in nanoseconds from the start.
    pub fn at(&mut self, time_ns: i64) -> &mut Self {
        self.time_ns = time_ns;
        self.end_ns = self.end_ns.max(time_ns);
        self
    }

    pub fn on_cpu(&mut self, cpu: u16) -> &mut Self {
        self.cpu = cpu;
        self
    }

    /// Sets the thread that writes the following records, and that samples and stacks are of.
    pub fn by(&mut self, pid: u32, tid: u32) -> &mut Self {
        (self.pid, self.tid) = (pid, tid);
        self
    }

    /// Sets the pointer width of the following records.
    pub fn with_64_bit_pointers(&mut self, is_64_bit: bool) -> &mut Self {
        self.is_64_bit = is_64_bit;
        self
    }

    /// An empty payload of the current pointer width.
    pub fn payload(&self) -> Payload {
        Payload::new(self.is_64_bit)
    }

    /// How many records have been written, the logfile header included.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The raw clock at a time, for payloads that hold one.
    pub fn ticks(&self, time_ns: i64) -> u64 {
        let (origin_ns, hz) = match self.options.clock {
            Clock::PerformanceCounter { hz } => (self.options.uptime_ns, hz),
            Clock::CpuCycles { mhz } => (self.options.uptime_ns, u64::from(mhz) * 1_000_000),
            Clock::SystemTime => return unix_ns_to_filetime(self.options.start_unix_ns + time_ns) as u64,
        };
        (i128::from(origin_ns + time_ns) * i128::from(hz) / 1_000_000_000) as u64
    }

    /// Appends a record, header and all, exactly as given.
    pub fn raw_record(&mut self, header: &[u8], payload: &[u8]) -> &mut Self {
        let cpu = usize::from(self.cpu);
        self.open.resize_with(self.open.len().max(cpu + 1), Vec::new);
        let size = (header.len() + payload.len()).next_multiple_of(ALIGNMENT);
        let room = self.options.buffer_size.saturating_sub(HEADER_SIZE);
        if size > room.min(u16::MAX.into()) {
            self.error.get_or_insert(io::Error::other(format!("a record of {size} bytes is too large")));
            return self;
        }
        if self.open[cpu].len() + size > room {
            self.flush_cpu(cpu);
        }
        let open = &mut self.open[cpu];
        let end = open.len() + size;
        open.extend_from_slice(header);
        open.extend_from_slice(payload);
        open.resize(end, 0);
        self.records += 1;
        self
    }

    /// Writes out every CPU's open buffer, as a session's flush timer does.
    pub fn flush(&mut self) -> &mut Self {
        (0..self.open.len()).for_each(|cpu| self.flush_cpu(cpu));
        self
    }

    pub fn finish(mut self) -> io::Result<W> {
        if let Some(error) = self.flush().error.take() {
            return Err(error);
        }
        self.output.rewind()?;
        self.write_header_buffer()?;
        self.output.flush()?;
        Ok(self.output)
    }

    fn flush_cpu(&mut self, cpu: usize) {
        let mut records = std::mem::take(&mut self.open[cpu]);
        if !records.is_empty() && self.error.is_none() {
            self.error = self.write_data_buffer(cpu as u16, &records).err();
        }
        records.clear();
        self.open[cpu] = records;
    }

    pub(super) fn write_data_buffer(&mut self, cpu: u16, records: &[u8]) -> io::Result<()> {
        if let Layout::Circular { buffers } = self.options.layout
            && self.data_buffers.is_multiple_of(buffers)
        {
            self.output.seek(SeekFrom::Start(self.options.buffer_size as u64))?;
        }
        self.data_buffers += 1;
        let size = (self.options.layout != Layout::Compressed).then_some(self.options.buffer_size);
        self.write_buffer(cpu, records, size, 0)
    }

    /// Writes a buffer padded to `size`, or compressed if it has none.
    pub(super) fn write_buffer(
        &mut self,
        cpu: u16,
        records: &[u8],
        size: Option<usize>,
        kind: u16,
    ) -> io::Result<()> {
        let mut body = Vec::with_capacity(self.options.buffer_size);
        let mut flags = buffer::FLAG_PROCESSOR_INDEX;
        if let Some(size) = size {
            body.extend_from_slice(records);
            body.resize(size.saturating_sub(HEADER_SIZE), 0xFF);
        } else {
            flags |= buffer::FLAG_COMPRESSED;
            xpress::compress(records, &mut body);
        }
        let filled = (HEADER_SIZE + records.len()) as u32;
        let header = self.payload().u32((HEADER_SIZE + body.len()) as u32).u32(filled).u32(filled).u32(0);
        let header = header.u64(self.ticks(self.end_ns)).u64(self.data_buffers.into()).u64(0);
        let header = header.u16(cpu).u16(1).u32(3).u32(filled).u16(flags).u16(kind).zeros(16);
        self.output.write_all(&header)?;
        self.output.write_all(&body)
    }

    /// Writes the first buffer, which a compressed file cuts short.
    pub(super) fn write_header_record(&mut self, record: &[u8]) -> io::Result<()> {
        const HEADER_BUFFER: u16 = 4;
        let record = self.payload().bytes(record).aligned();
        let size = match self.options.layout {
            Layout::Compressed => (HEADER_SIZE + record.len()).next_multiple_of(512),
            _ => self.options.buffer_size,
        };
        self.write_buffer(0, &record, Some(size), HEADER_BUFFER)
    }

    fn write_header_buffer(&mut self) -> io::Result<()> {
        let options = self.options.clone();
        let (mode, format, data_buffers) = match options.layout {
            Layout::Sequential => (logfile::MODE_SEQUENTIAL, [1, 5], u32::MAX),
            Layout::Circular { buffers } => (logfile::MODE_CIRCULAR, [1, 5], buffers),
            Layout::Compressed => (logfile::MODE_SEQUENTIAL | logfile::MODE_COMPRESSED, [2, 0], u32::MAX),
        };
        let (clock, hz, mhz) = match options.clock {
            Clock::PerformanceCounter { hz } => (logfile::CLOCK_PERFORMANCE_COUNTER, hz, 3000),
            Clock::SystemTime => (logfile::CLOCK_SYSTEM_TIME, 3_579_545, 3000),
            Clock::CpuCycles { mhz } => (logfile::CLOCK_CPU_CYCLES, 3_579_545, mhz),
        };
        let filetime = |time_ns| unix_ns_to_filetime(options.start_unix_ns + time_ns) as u64;
        let (end, buffers) = match options.stopped {
            true => (filetime(self.end_ns), self.data_buffers.min(data_buffers) + 1),
            false => (0, 0),
        };
        self.at(0).by(4, 8).with_64_bit_pointers(options.is_64_bit);
        let fields =
            self.payload().u32(options.buffer_size as u32).bytes(&[10, 0]).bytes(&format).u32(22_621);
        let fields = fields.u32(options.cpus.into()).u64(end).u32(156_250).u32(0).u32(mode).u32(buffers);
        let fields = fields.u32(1).u32(if options.is_64_bit { 8 } else { 4 }).u32(options.events_lost);
        let fields = fields.u32(mhz).pointer(0).pointer(0).zeros(logfile::TIME_ZONE_SIZE);
        let fields = fields.u64(filetime(-options.uptime_ns)).u64(hz).u64(filetime(0)).u32(clock).u32(0);
        let fields = fields.utf16("Tracewell").utf16("trace.etl");
        let record = self.kernel_header(KernelHeader::System, 0, 2, fields.len()).bytes(&fields);
        self.write_header_record(&record)
    }

    pub(super) fn kernel_header(&self, header: KernelHeader, hook: u16, version: u16, len: usize) -> Payload {
        let (size, kinds) = match header {
            KernelHeader::System => (32, [kind::SYSTEM_32, kind::SYSTEM_64]),
            KernelHeader::Compact => (24, [kind::COMPACT_32, kind::COMPACT_64]),
            KernelHeader::Perfinfo => (16, [kind::PERFINFO_32, kind::PERFINFO_64]),
        };
        let fields = self.opening(version.into(), kinds).u16((size + len) as u16).u16(hook);
        match header {
            KernelHeader::Perfinfo => fields.u64(self.ticks(self.time_ns)),
            _ => self.writer_and_time(fields).zeros(size - 24),
        }
    }

    pub(super) fn opening(&self, first_word: usize, kinds: [u8; 2]) -> Payload {
        self.payload().u16(first_word as u16).u8(kinds[usize::from(self.is_64_bit)]).u8(MARKER)
    }

    pub(super) fn writer_and_time(&self, header: Payload) -> Payload {
        header.u32(self.tid).u32(self.pid).u64(self.ticks(self.time_ns))
    }
}

//! The logfile header: the first record of every file, which gives its clock, its machine and its losses.

use tracewell_base::Cursor;

use super::buffer::{self, BufferHeader};
use super::clock::{Timebase, filetime_to_unix_ns};
use super::record::{Record, Source};
use super::zone::Zone;

pub const MODE_SEQUENTIAL: u32 = 0x1;
pub const MODE_CIRCULAR: u32 = 0x2;
const MODE_NEW_FILE: u32 = 0x8;
const MODE_MEMORY_RING: u32 = 0x400;
pub const MODE_COMPRESSED: u32 = 0x0400_0000;

pub const CLOCK_PERFORMANCE_COUNTER: u32 = 1;
pub const CLOCK_SYSTEM_TIME: u32 = 2;
pub const CLOCK_CPU_CYCLES: u32 = 3;
pub const FILETIME_TICKS_PER_SECOND: u64 = 10_000_000;
pub const TIME_ZONE_SIZE: usize = 176;

#[derive(Clone, Debug)]
pub struct LogfileHeader {
    pub buffer_size: u32,
    pub os_version: (u8, u8, u32),
    pub cpus: u32,
    pub mode: u32,
    pub buffers_written: u32,
    pub events_lost: u32,
    pub buffers_lost: u32,
    pub boot_filetime: i64,
    pub start_filetime: i64,
    /// Zero if the session was never stopped.
    pub end_filetime: i64,
    /// The raw clock at `start_filetime`.
    pub start_ticks: i64,
    pub clock: u32,
    /// `None` if the header gives no usable rate.
    pub ticks_per_second: Option<u64>,
    zone: Zone,
    pub is_counter_log: bool,
    pub is_64_bit: bool,
}

impl LogfileHeader {
    /// The header's record, perhaps cut short, if `head` is the start of an ETL.
    pub fn record(head: &[u8]) -> Option<Record<'_>> {
        BufferHeader::parse(head)?;
        let record = Record::parse_prefix(head.get(buffer::HEADER_SIZE..)?)?;
        (record.source == Source::Kernel(0) && record.writer.is_some()).then_some(record)
    }

    /// Whether both files come from one run of one machine. Setting the clock moves the boot time a little.
    pub fn shares_machine_with(&self, other: &Self) -> bool {
        let is_same_boot = self.boot_filetime.abs_diff(other.boot_filetime) < 10 * FILETIME_TICKS_PER_SECOND;
        is_same_boot && (self.os_version, self.cpus) == (other.os_version, other.cpus)
    }

    /// Reads the header from the first bytes of a file.
    pub fn parse(head: &[u8]) -> Option<Self> {
        let record = Self::record(head)?;
        let mut fields = record.fields();
        let buffer_size = fields.u32()?;
        let os_version = (fields.u8()?, fields.u8()?, fields.skip(2)?.u32()?);
        let cpus = fields.u32()?;
        let end_filetime = fields.i64()?;
        let mode = fields.skip(8)?.u32()?;
        let buffers_written = fields.u32()?;
        let events_lost = fields.skip(8)?.u32()?;
        let cpu_mhz = fields.u32()?;
        let zone = Zone::parse(Cursor::new(fields.skip(2 * fields.pointer_size())?.bytes(TIME_ZONE_SIZE)?))?;
        let boot_filetime = fields.i64()?;
        let counter_hz = fields.u64()?;
        let start_filetime = fields.i64()?;
        let clock = fields.u32()?;
        let buffers_lost = fields.u32()?;
        let rate = match clock {
            CLOCK_SYSTEM_TIME => FILETIME_TICKS_PER_SECOND,
            CLOCK_CPU_CYCLES => u64::from(cpu_mhz) * 1_000_000,
            _ => counter_hz,
        };
        Some(Self {
            buffer_size,
            os_version,
            cpus,
            mode,
            buffers_written,
            events_lost,
            buffers_lost,
            boot_filetime,
            start_filetime,
            end_filetime,
            start_ticks: record.ticks?,
            clock,
            ticks_per_second: (rate > 0).then_some(rate),
            zone,
            is_counter_log: false,
            is_64_bit: record.is_64_bit,
        })
    }

    /// Starts the clock at a counter log's first record, which is in local time. The header's own start says when the
    /// file was written, and for an exported log that is later.
    pub fn start_counter_log(&mut self, local_filetime: i64) {
        const MINUTE: i64 = 60 * FILETIME_TICKS_PER_SECOND as i64;
        const DAY_MINUTES: i64 = 24 * 60;
        let bias_minutes = self.zone.bias_minutes_at(filetime_to_unix_ns(local_filetime).unwrap_or(0));
        self.start_ticks = local_filetime;
        self.start_filetime =
            local_filetime.saturating_add(bias_minutes.clamp(-DAY_MINUTES, DAY_MINUTES) * MINUTE);
        self.end_filetime = self.start_filetime;
        self.is_counter_log = true;
    }

    pub fn is_compressed(&self) -> bool {
        self.mode & MODE_COMPRESSED != 0
    }

    /// Whether a buffer is small enough to belong to this file.
    pub fn allows(&self, buffer: &BufferHeader) -> bool {
        // XPRESS adds a bit to every byte that it cannot shorten.
        let limit =
            if buffer.is_compressed() { self.buffer_size.saturating_mul(2) } else { self.buffer_size };
        self.buffer_size < 1024 || buffer.size.max(buffer.filled) <= limit
    }

    /// How many buffers the file should hold, if the header says.
    pub fn buffers_in_file(&self) -> Option<u64> {
        let counts_others = self.mode & (MODE_CIRCULAR | MODE_NEW_FILE | MODE_MEMORY_RING) != 0;
        (!counts_others).then_some(self.buffers_written.into())
    }

    /// This file's clock in a trace that starts with `first`.
    ///
    /// Sessions of one boot share their raw clock, which is far finer than the wall times in their headers.
    /// So the raw clock is used whenever the wall times bear it out.
    pub fn timebase(&self, first: &Self) -> Timebase {
        const TOLERANCE_NS: u64 = 2_000_000_000;
        let rate = self.ticks_per_second.unwrap_or(FILETIME_TICKS_PER_SECOND);
        let later_by_ns = self.start_filetime.saturating_sub(first.start_filetime).saturating_mul(100);
        let shared = Timebase::new(first.start_ticks, 0, rate);
        let same_clock = (self.clock, self.ticks_per_second) == (first.clock, first.ticks_per_second);
        if same_clock && shared.to_ns(self.start_ticks).abs_diff(later_by_ns) < TOLERANCE_NS {
            shared
        } else {
            Timebase::new(self.start_ticks, later_by_ns, rate)
        }
    }
}

//! What a stream says of its process and its clock.

use tracewell_base::Cursor;

use super::format::text;

const NS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Clone, Debug, Default)]
pub struct Header {
    pub start_unix_ns: Option<i64>,
    /// The writer's monotonic clock at the start.
    pub start_ticks: i64,
    pub ticks_per_second: i64,
    pub is_64_bit: bool,
    pub pid: Option<u32>,
    pub cpus: Option<u32>,
    pub sample_interval_ns: Option<i64>,
}

impl Header {
    pub(super) fn parse(fields: &mut Cursor, version: u32) -> Option<Self> {
        let parts: [[u8; 2]; 8] = fields.bytes(16)?.as_chunks().0.try_into().ok()?;
        let [year, month, _, day, hour, minute, second, millisecond] = parts.map(i16::from_le_bytes);
        let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(|part| part as i8);
        let time = jiff::civil::DateTime::new(
            year,
            month,
            day,
            hour,
            minute,
            second,
            i32::from(millisecond % 1000) * 1_000_000,
        );
        let time = time.and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time));
        let mut header = Self {
            start_unix_ns: time.ok().and_then(|time| time.as_nanosecond().try_into().ok()),
            start_ticks: fields.i64()?,
            ticks_per_second: fields.i64().filter(|&rate| rate > 0)?,
            is_64_bit: fields.u32()? != 4,
            ..Self::default()
        };
        if version < 6 {
            header.pid = fields.u32();
            header.cpus = fields.u32();
            header.sample_interval_ns = fields.u32().map(i64::from);
            return Some(header);
        }
        for _ in 0..fields.u32()? {
            match (&*text(fields)?, text(fields)?.parse::<u32>().ok()) {
                ("ProcessId", pid) => header.pid = pid,
                ("HardwareThreadCount", cpus) => header.cpus = cpus,
                ("ExpectedCPUSamplingRate", interval_ns) => {
                    header.sample_interval_ns = interval_ns.map(i64::from)
                }
                _ => {}
            }
        }
        Some(header)
    }

    /// Held within 73 years of the start, so that sums and differences of damaged times cannot overflow.
    #[inline]
    pub(super) fn time_ns(&self, ticks: i64) -> i64 {
        const LIMIT_NS: i128 = 1 << 61;
        let elapsed = i128::from(ticks) - i128::from(self.start_ticks);
        let time_ns = match self.ticks_per_second {
            NS_PER_SECOND => elapsed,
            10_000_000 => elapsed * 100,
            rate => elapsed * i128::from(NS_PER_SECOND) / i128::from(rate),
        };
        time_ns.clamp(0, LIMIT_NS) as i64
    }
}

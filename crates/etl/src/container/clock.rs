//! Raw timestamps, in whichever of the three clocks a session used, as nanoseconds of the trace.

const NS_PER_SECOND: u64 = 1_000_000_000;
/// Times are held within 73 years of the start, so that sums and differences of damaged ones cannot overflow.
const LIMIT_NS: i64 = 1 << 61;
/// 1970 as a FILETIME: 100 ns units since 1601.
const UNIX_EPOCH_FILETIME: i64 = 116_444_736_000_000_000;

pub fn filetime_to_unix_ns(filetime: i64) -> Option<i64> {
    filetime.checked_sub(UNIX_EPOCH_FILETIME)?.checked_mul(100)
}

pub fn unix_ns_to_filetime(unix_ns: i64) -> i64 {
    unix_ns / 100 + UNIX_EPOCH_FILETIME
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timebase {
    origin_ticks: i64,
    origin_ns: i64,
    ticks_per_second: u64,
    /// Set when a tick is a whole number of nanoseconds, as at the usual 10 MHz: no division is needed.
    ns_per_tick: Option<i64>,
}

impl Timebase {
    /// A clock that reads `origin_ticks` at the trace's time `origin_ns`.
    pub fn new(origin_ticks: i64, origin_ns: i64, ticks_per_second: u64) -> Self {
        let ticks_per_second = ticks_per_second.max(1);
        let whole = NS_PER_SECOND.is_multiple_of(ticks_per_second);
        let ns_per_tick = whole.then_some((NS_PER_SECOND / ticks_per_second) as i64);
        Self { origin_ticks, origin_ns, ticks_per_second, ns_per_tick }
    }

    #[inline]
    pub fn to_ns(self, ticks: i64) -> i64 {
        let elapsed = ticks.saturating_sub(self.origin_ticks);
        let ns = match self.ns_per_tick {
            Some(ns_per_tick) => elapsed.saturating_mul(ns_per_tick),
            None => {
                let ns = i128::from(elapsed) * i128::from(NS_PER_SECOND) / i128::from(self.ticks_per_second);
                ns.clamp(i64::MIN.into(), i64::MAX.into()) as i64
            }
        };
        ns.saturating_add(self.origin_ns).clamp(-LIMIT_NS, LIMIT_NS)
    }
}

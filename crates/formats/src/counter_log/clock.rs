//! A log's rows are in local time, and its header has only the offset from UTC at its start. So when summer time begins
//! or ends, its times jump by an hour.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

const HOUR_NS: i64 = 3_600_000_000_000;

/// Gives the rows under one header their true times, in the order of the file.
pub struct Clock {
    zone: Option<TimeZone>,
    correction_ns: i64,
    previous: Option<(DateTime, i64)>,
    /// The latest interval between two rows.
    step_ns: Option<i64>,
    /// How often it has been set forward or back.
    pub changes: u64,
}

impl Clock {
    /// With no zone, local time is taken for UTC.
    pub fn new(zone: Option<TimeZone>) -> Self {
        Self { zone, correction_ns: 0, previous: None, step_ns: None, changes: 0 }
    }

    pub fn unix_ns(&mut self, local: DateTime) -> Option<i64> {
        let shown = self.zone.as_ref().unwrap_or(&TimeZone::UTC).to_timestamp(local).ok()?;
        let shown_ns: i64 = shown.as_nanosecond().try_into().ok()?;
        if let Some((before, before_ns)) = self.previous.replace((local, shown_ns)) {
            let step_ns = shown_ns.saturating_sub(before_ns);
            match self.jump_ns(before, step_ns) {
                Some(jump_ns) => {
                    self.correction_ns -= jump_ns;
                    self.changes += 1;
                }
                None if step_ns > 0 => self.step_ns = Some(step_ns),
                None => {}
            }
        }
        Some(shown_ns.saturating_add(self.correction_ns))
    }

    /// Clocks change at night. A jump forward needs more evidence, since a logger may also pause for just an hour.
    fn jump_ns(&self, before: DateTime, step_ns: i64) -> Option<i64> {
        let is_night = !(4..23).contains(&before.hour());
        let usual_ns = self.step_ns.filter(|&usual_ns| is_night && usual_ns < HOUR_NS)?;
        let is_off_by = |jump_ns: i64| step_ns.abs_diff(usual_ns + jump_ns) <= usual_ns.unsigned_abs() / 2;
        if is_off_by(-HOUR_NS) {
            return Some(-HOUR_NS);
        }
        let due = before.saturating_add(SignedDuration::from_nanos(step_ns.saturating_sub(HOUR_NS)));
        (is_off_by(HOUR_NS) && (self.correction_ns > 0 || self.is_skipped_somewhere(due))).then_some(HOUR_NS)
    }

    /// Whether summer time skips this local time in any place that has the log's offset.
    fn is_skipped_somewhere(&self, local: DateTime) -> bool {
        let database = jiff::tz::db();
        let mut places = database.available().filter_map(|name| database.get(name.as_str()).ok());
        places.any(|place| match place.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Gap { before, after }
                if after.duration_since(before) == SignedDuration::from_hours(1) =>
            {
                self.zone
                    .as_ref()
                    .is_none_or(|zone| zone.to_timestamp(local).ok() == before.to_timestamp(local).ok())
            }
            _ => false,
        })
    }
}

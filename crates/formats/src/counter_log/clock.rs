//! A log's rows are in local time, and its header has only the offset from UTC at its start. So when summer time begins
//! or ends, its times jump by an hour.

use jiff::civil::{DateTime, Weekday};
use jiff::tz::TimeZone;

const HOUR_NS: i64 = 3_600_000_000_000;

/// Gives the rows under one header their true times, in the order of the file.
pub struct Clock {
    zone: TimeZone,
    correction_ns: i64,
    previous: Option<(DateTime, i64)>,
    /// The latest interval between two rows.
    step_ns: Option<i64>,
    /// How often it has been set forward or back.
    pub changes: u64,
}

impl Clock {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, correction_ns: 0, previous: None, step_ns: None, changes: 0 }
    }

    pub fn unix_ns(&mut self, local: DateTime) -> Option<i64> {
        let shown_ns: i64 = self.zone.to_timestamp(local).ok()?.as_nanosecond().try_into().ok()?;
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

    /// A logger may also pause for just an hour. Clocks change at night, and most go forward on a Sunday.
    fn jump_ns(&self, before: DateTime, step_ns: i64) -> Option<i64> {
        let usual_ns = self.step_ns.filter(|&usual_ns| usual_ns < HOUR_NS)?;
        let is_off_by = |jump_ns: i64| step_ns.abs_diff(usual_ns + jump_ns) <= usual_ns.unsigned_abs() / 2;
        let is_night = !(4..23).contains(&before.hour());
        let may_go_forward = self.correction_ns > 0
            || before.weekday() == Weekday::Sunday
                && before.hour() < 3
                && [3, 4, 9, 10].contains(&before.month());
        if is_night && is_off_by(-HOUR_NS) {
            Some(-HOUR_NS)
        } else if is_night && may_go_forward && is_off_by(HOUR_NS) {
            Some(HOUR_NS)
        } else {
            None
        }
    }
}

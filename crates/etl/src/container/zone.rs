//! The time zone in a logfile header: Win32's `TIME_ZONE_INFORMATION`.

use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::tz::Offset;
use tracewell_base::Cursor;

const NAME_BYTES: usize = 64;
/// The week that stands for a month's last.
const LAST_WEEK: u16 = 5;

/// When in each year the clocks change, in local time, and the bias that they then add to the zone's own.
#[derive(Clone, Copy, Debug)]
struct Change {
    month: u16,
    weekday: u16,
    week: u16,
    hour: u16,
    minute: u16,
    bias_minutes: i32,
}

impl Change {
    fn parse(fields: &mut Cursor) -> Option<Self> {
        let _year = fields.skip(NAME_BYTES)?.u16()?;
        Some(Self {
            month: fields.u16()?,
            weekday: fields.u16()?,
            week: fields.u16()?,
            hour: fields.u16()?,
            minute: fields.u16()?,
            bias_minutes: fields.skip(4)?.i32()?,
        })
    }

    /// `None` in a zone with no daylight time, whose month is zero.
    fn in_year(self, year: i16) -> Option<DateTime> {
        let week = if self.week == LAST_WEEK { -1 } else { self.week.try_into().ok()? };
        let weekday = Weekday::from_sunday_zero_offset(self.weekday.try_into().ok()?).ok()?;
        let day =
            Date::new(year, self.month.try_into().ok()?, 1).ok()?.nth_weekday_of_month(week, weekday).ok()?;
        Some(day.to_datetime(Time::new(self.hour.try_into().ok()?, self.minute.try_into().ok()?, 0, 0).ok()?))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Zone {
    bias_minutes: i32,
    to_standard: Change,
    to_daylight: Change,
}

impl Zone {
    pub fn parse(mut fields: Cursor) -> Option<Self> {
        Some(Self {
            bias_minutes: fields.i32()?,
            to_standard: Change::parse(&mut fields)?,
            to_daylight: Change::parse(&mut fields)?,
        })
    }

    /// What to add to a local time to get UTC. The time is given as if it were UTC's.
    pub fn bias_minutes_at(&self, local_unix_ns: i64) -> i64 {
        let in_force = || {
            let time = Offset::UTC.to_datetime(jiff::Timestamp::from_nanosecond(local_unix_ns.into()).ok()?);
            let begins = self.to_daylight.in_year(time.year())?;
            let ends = self.to_standard.in_year(time.year())?;
            // South of the equator, daylight time spans the new year.
            let is_daylight =
                if begins < ends { (begins..ends).contains(&time) } else { !(ends..begins).contains(&time) };
            Some(if is_daylight { self.to_daylight } else { self.to_standard })
        };
        i64::from(self.bias_minutes) + in_force().map_or(0, |change| change.bias_minutes.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn daylight_time_follows_the_zones_own_rules() {
        let change =
            |month, week, bias_minutes| Change { month, weekday: 0, week, hour: 2, minute: 0, bias_minutes };
        let pacific =
            Zone { bias_minutes: 480, to_standard: change(11, 1, 0), to_daylight: change(3, 2, -60) };
        let sydney =
            Zone { bias_minutes: -600, to_standard: change(4, 1, 0), to_daylight: change(10, 1, -60) };
        let tokyo = Zone { bias_minutes: -540, to_standard: change(0, 0, 0), to_daylight: change(0, 0, -60) };
        for (time, expected) in [
            ("2024-03-10T01:59Z", [480, -660, -540]),
            ("2024-03-10T03:00Z", [420, -660, -540]),
            ("2024-07-01T12:00Z", [420, -600, -540]),
        ] {
            let time_ns = time.parse::<jiff::Timestamp>().unwrap().as_nanosecond() as i64;
            assert_eq!([pacific, sydney, tokyo].map(|zone| zone.bias_minutes_at(time_ns)), expected);
        }
    }
}

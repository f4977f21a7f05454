//! Dates and times, in perfmon's spelling or a spreadsheet's.

use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, Span};

use crate::error::{Error, Result};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// A spreadsheet's bare number counts days from this one; these bounds are 1990 and 2100.
const DAY_ZERO: Date = jiff::civil::date(1899, 12, 30);
const PLAUSIBLE_DAYS: std::ops::Range<f64> = 32_874.0..73_051.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    MonthFirst,
    DayFirst,
    YearFirst,
}

impl DateOrder {
    pub fn name(self) -> &'static str {
        match self {
            Self::MonthFirst => "mdy",
            Self::DayFirst => "dmy",
            Self::YearFirst => "ymd",
        }
    }
}

impl std::str::FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let mut all = [Self::MonthFirst, Self::DayFirst, Self::YearFirst].into_iter();
        all.find(|order| order.name().eq_ignore_ascii_case(text)).ok_or("give mdy, dmy or ymd")
    }
}

/// A date whose three numbers may not yet have their meaning, and a time of day.
pub struct Stamp {
    date: [i16; 3],
    /// The order, if this spelling has only one.
    order: Option<DateOrder>,
    time: Time,
    has_seconds: bool,
}

impl Stamp {
    pub fn parse(text: &str) -> Option<Self> {
        let Some(colon) = text.find(':') else { return Self::of_days(text.replace(',', ".").parse().ok()?) };
        let (date, time) = text.split_at(text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let (date, order) = parse_date(date.trim_end_matches([' ', 'T', ',']))?;
        let time = time.replace(',', ".").replace('\u{202F}', " ");
        let layouts = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
        let (time, layout) =
            layouts.iter().find_map(|layout| Some((Time::strptime(layout, &time).ok()?, layout)))?;
        Some(Self { date, order, time, has_seconds: layout.contains("%S") })
    }

    fn of_days(days: f64) -> Option<Self> {
        let date = DAY_ZERO
            .checked_add(Span::new().days(PLAUSIBLE_DAYS.contains(&days).then_some(days as i32)?))
            .ok()?;
        let time = Time::midnight()
            .saturating_add(SignedDuration::from_millis((days.fract() * 864e5).round() as i64));
        let date = [date.year(), date.month().into(), date.day().into()];
        Some(Self { date, order: Some(DateOrder::YearFirst), time, has_seconds: true })
    }

    pub fn local_time(&self, order: DateOrder) -> Option<DateTime> {
        let [year, month, day] = match order {
            DateOrder::MonthFirst => [2, 0, 1],
            DateOrder::DayFirst => [2, 1, 0],
            DateOrder::YearFirst => [0, 1, 2],
        }
        .map(|part| self.date[part]);
        let year = if year < 100 { year + 2000 } else { year };
        let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        Some(date.to_datetime(self.time))
    }
}

fn parse_date(text: &str) -> Option<([i16; 3], Option<DateOrder>)> {
    let words: Vec<&str> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let words: [&str; 3] = words.try_into().ok()?;
    let month_of = |word: &str| MONTHS.iter().position(|month| word.to_lowercase().starts_with(month));
    let [first, second, third] =
        words.map(|word| word.parse().ok().or_else(|| Some(month_of(word)? as i16 + 1)));
    let date = [first?, second?, third?];
    let order = match date {
        [(32..), ..] => Some(DateOrder::YearFirst),
        _ if month_of(words[0]).is_some() => Some(DateOrder::MonthFirst),
        _ if month_of(words[1]).is_some() => Some(DateOrder::DayFirst),
        [(13..), ..] => Some(DateOrder::DayFirst),
        [_, (13..), _] => Some(DateOrder::MonthFirst),
        _ => text.contains('.').then_some(DateOrder::DayFirst),
    };
    Some((date, order))
}

/// perfmon writes `04/27/2024 17:15:26.789` in every country.
fn is_perfmons_own(text: &str) -> bool {
    text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).eq("00/00/0000 00:00:00.000".chars())
}

/// What a log's times show of how they are to be read.
#[derive(Default)]
pub struct DateEvidence {
    order: Option<DateOrder>,
    /// The first that could be two different days, and the first that is no time at all, with their lines.
    ambiguous: Option<(u64, String)>,
    unread: Option<(u64, String)>,
    has_times: bool,
    has_seconds: bool,
}

impl DateEvidence {
    pub fn read(&mut self, line: u64, text: &str) -> Option<Stamp> {
        let Some(stamp) = Stamp::parse(text) else {
            self.unread.get_or_insert_with(|| (line, text.into()));
            return None;
        };
        self.has_times = true;
        self.order = self.order.or(stamp.order);
        self.has_seconds |= stamp.has_seconds;
        if stamp.date[0] != stamp.date[1] && !is_perfmons_own(text) {
            self.ambiguous.get_or_insert_with(|| (line, text.into()));
        }
        Some(stamp)
    }

    pub fn order(&self, chosen: Option<DateOrder>) -> Result<DateOrder> {
        if let Some((line, text)) = self.unread.as_ref().filter(|_| !self.has_times) {
            return Err(Error::Invalid(format!(
                "`{text}` on line {line} is not a date and time; if a spreadsheet saved this, give its first column \
                 a format that shows both, and save it again"
            )));
        }
        match (chosen.or(self.order), &self.ambiguous) {
            (None, Some((line, text))) => Err(Error::Invalid(format!(
                "`{text}` on line {line} may have the month or the day first; say which with --date-order mdy or dmy"
            ))),
            (order, _) => Ok(order.unwrap_or(DateOrder::MonthFirst)),
        }
    }

    pub fn lack_seconds(&self) -> bool {
        !self.has_seconds && self.has_times
    }
}

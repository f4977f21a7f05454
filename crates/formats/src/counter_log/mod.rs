//! Counter logs as text, as perfmon, relog and typeperf write them, or as a spreadsheet saves them again.
//!
//! A spreadsheet changes how dates and numbers are spelled, and one row may not show how. So the file is read
//! twice: once to settle that, and once for the values.

mod clock;
mod lines;
mod numbers;
mod times;

use std::io::BufRead;

use tracewell_base::{FastSet, Input, Progress};
use tracewell_model::tables::Counter;
use tracewell_model::{Id, TraceWriter};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use encoding_rs::Encoding;
pub use jiff::tz::TimeZone;
pub use lines::recognises;
pub use times::DateOrder;

use crate::error::{Error, Result};
use crate::{diagnostics, text};
use clock::Clock;
use lines::{Header, Line, each_line};
use numbers::DecimalMark;
use times::{DateEvidence, Stamp};

/// What a log may leave unsaid.
#[derive(Clone, Debug, Default)]
pub struct LogOptions {
    pub time_zone: Option<TimeZone>,
    pub encoding: Option<&'static Encoding>,
    pub date_order: Option<DateOrder>,
}

impl LogOptions {
    /// Text that differs whenever the options do.
    pub fn key(&self) -> String {
        let Self { time_zone, encoding, date_order } = self;
        let printer = jiff::fmt::temporal::DateTimePrinter::new();
        let zone = time_zone.as_ref().and_then(|zone| printer.time_zone_to_string(zone).ok());
        let order = date_order.map_or("", DateOrder::name);
        format!("{} {} {order}", zone.unwrap_or_default(), encoding.map_or("", Encoding::name))
    }
}

/// An offset from UTC, or a name in the IANA database.
pub fn parse_time_zone(text: &str) -> std::result::Result<TimeZone, String> {
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text.trim());
    zone.map_err(|_| "give an offset such as +09:00, or a name such as UTC or Europe/Berlin".into())
}

/// A Windows code page, by its number or its usual name.
pub fn parse_encoding(text: &str) -> std::result::Result<&'static Encoding, String> {
    let by_number = text.to_lowercase().trim_start_matches("cp").parse().ok().and_then(codepage::to_encoding);
    by_number
        .or_else(|| Encoding::for_label(text.as_bytes()))
        .ok_or_else(|| "give a code page such as 932 or 1251, or a name such as shift_jis".into())
}

/// The rows under one header.
struct Log {
    header: Header,
    stamps: Vec<Option<Stamp>>,
    marks: numbers::Evidence,
}

/// What the first reading of a file shows.
#[derive(Default)]
struct Survey {
    logs: Vec<Log>,
    dates: DateEvidence,
}

impl Survey {
    fn of(text: impl BufRead) -> Result<Self> {
        let mut survey = Self::default();
        let mut too_wide = None;
        each_line(text, |line| match (line, survey.logs.last_mut()) {
            (Line::Header(header), _) => survey.logs.push(Log {
                header: header.clone(),
                stamps: Vec::new(),
                marks: Default::default(),
            }),
            (Line::Row(row), Some(log)) => {
                log.stamps.push(survey.dates.read(row.line, row.time));
                row.readings().for_each(|cell| log.marks.note(row.line, cell));
                if row.is_too_wide() {
                    too_wide.get_or_insert(row.line);
                }
            }
            (Line::Row(_), None) => {}
        })?;
        match too_wide {
            Some(line) => Err(Error::Invalid(format!(
                "line {line} has more numbers than its header has columns; if they have commas within them, put \
                 them in quotes, or save it with semicolons between its columns"
            ))),
            None => Ok(survey),
        }
    }

    /// The time of each row since 1970. A log whose zone is not known is taken to be in `usual_zone`.
    fn times_ns(
        &self,
        options: &LogOptions,
        usual_zone: Option<&TimeZone>,
        writer: &mut TraceWriter,
    ) -> Result<Vec<Option<i64>>> {
        let order = self.dates.order(options.date_order)?;
        let mut times_ns = Vec::new();
        for Log { header, stamps, .. } in &self.logs {
            let zone = options.time_zone.clone().or_else(|| header.time_zone());
            let mut clock = Clock::new(zone.or_else(|| usual_zone.cloned()));
            times_ns.extend(stamps.iter().map(|stamp| clock.unix_ns(stamp.as_ref()?.local_time(order)?)));
            if clock.changes > 0 {
                writer.diagnose(&diagnostics::CLOCK_CHANGED, clock.changes, None);
            }
        }
        Ok(times_ns)
    }

    fn describe(&self, has_zone: bool, writer: &mut TraceWriter) {
        let headers = || self.logs.iter().map(|log| &log.header);
        writer.manifest.machine.name = headers().find_map(Header::machine).map(Into::into);
        writer.manifest.source = "counter log".into();
        let mut paths = headers().flat_map(|header| &header.counters).map(|(_, path)| path);
        for (holds, doubt) in [
            (paths.any(|path| path.contains(char::REPLACEMENT_CHARACTER)), &diagnostics::UNKNOWN_ENCODING),
            (!has_zone, &diagnostics::UNKNOWN_TIME_ZONE),
            (self.dates.lack_seconds(), &diagnostics::TIMES_WITHOUT_SECONDS),
        ] {
            if holds {
                writer.diagnose(doubt, 1, None);
            }
        }
    }
}

/// It does not depend on the order of the columns.
fn hash_of(readings: &[Counter]) -> u64 {
    let of_one = |row: &Counter| xxh3_64_with_seed(&row.value.to_le_bytes(), row.name.index() as u64);
    readings.iter().map(of_one).fold(0, u64::wrapping_add)
}

pub fn read(
    input: &Input,
    options: &LogOptions,
    writer: &mut TraceWriter,
    progress: &Progress,
) -> Result<()> {
    progress.begin("Reading", 2 * input.len());
    let open = || text::open_as(input, options.encoding, progress);
    let survey = Survey::of(open())?;
    if survey.logs.is_empty() {
        return Err(Error::Invalid("it has no header with the paths of counters".into()));
    }
    let zone =
        options.time_zone.clone().or_else(|| survey.logs.iter().find_map(|log| log.header.time_zone()));
    let times_ns = survey.times_ns(options, zone.as_ref(), writer)?;
    let marks = survey.logs.iter().map(|log| log.marks.mark(log.header.separator));
    let mut marks = marks.collect::<Result<Vec<_>>>()?.into_iter();
    survey.describe(zone.is_some(), writer);
    let origin_ns = times_ns.iter().flatten().min().copied();
    writer.manifest.origin_unix_ns = zone.and(origin_ns);

    let mut times_ns = times_ns.into_iter().map(|time_ns| Some(time_ns?.saturating_sub(origin_ns?)));
    let mut names = Vec::new();
    let mut mark = DecimalMark::Point;
    let mut seen = FastSet::default();
    each_line(open(), |line| {
        let row = match line {
            Line::Header(header) => {
                names = header.counters.iter().map(|(_, path)| writer.name(path)).collect();
                mark = marks.next().unwrap_or(mark);
                return;
            }
            Line::Row(row) => row,
        };
        let Some(time_ns) = times_ns.next().flatten() else {
            return writer.diagnose_with(&diagnostics::UNREAD_LINES, None, || {
                format!("`{}` on line {} is not a date and time", row.time, row.line)
            });
        };
        let mut readings = Vec::new();
        for (cell, &name) in row.readings().zip(&names) {
            match mark.parse(cell) {
                Some(value) => readings.push(Counter { time_ns, process: None, name, value }),
                None if cell.is_empty() => {}
                None => writer.diagnose_with(&diagnostics::UNREAD_VALUES, Some(time_ns), || {
                    format!("`{cell}` on line {}", row.line)
                }),
            }
        }
        // Without seconds, equal rows of one minute are separate readings.
        if !seen.insert((time_ns, hash_of(&readings))) && !survey.dates.lack_seconds() {
            return writer.diagnose(&diagnostics::REPEATED_ROWS, 1, Some(time_ns));
        }
        writer.manifest.records += 1;
        for reading in &readings {
            writer.push(reading);
        }
    })
}

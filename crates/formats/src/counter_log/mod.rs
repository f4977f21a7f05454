//! Counter logs as text, as perfmon, relog and typeperf write them, or as a spreadsheet saves them again.
//!
//! A spreadsheet changes how dates and numbers are spelled, and one row may not show how. So the file is read
//! twice: once to settle that, and once for the values.

mod numbers;
mod times;

use std::io::BufRead;

use jiff::tz::Offset;
use tracewell_base::{Input, Progress};
use tracewell_model::TraceWriter;
use tracewell_model::tables::Counter;

pub use encoding_rs::Encoding;
pub use jiff::tz::TimeZone;
pub use times::DateOrder;

use crate::error::{Error, Result};
use crate::{diagnostics, text};
use times::{DateEvidence, Stamp};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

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

struct Header {
    separator: char,
    time_column: usize,
    /// The heading of that column.
    marker: String,
    /// Each counter's column and path.
    counters: Vec<(usize, String)>,
}

fn is_path(cell: &str) -> bool {
    cell.strip_prefix('\\').is_some_and(|rest| rest.trim_start_matches('\\').contains('\\'))
}

fn is_marker(cell: &str) -> bool {
    cell.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("(PDH-"))
}

/// perfmon does not escape the quotes in a description, so no quote reaches past its own line.
fn cells(line: &str, separator: char) -> Vec<&str> {
    let mut is_quoted = false;
    let ends_cell = |c| {
        is_quoted ^= c == '"';
        c == separator && !is_quoted
    };
    line.split(ends_cell).map(|cell| cell.trim().trim_matches('"').trim()).collect()
}

impl Header {
    /// The header is the line with a counter's path after its first cell.
    fn parse(line: &str) -> Option<Self> {
        let separator = line[..line.find('\\')?].trim_end_matches(['"', ' ']).chars().next_back();
        let separator = separator.filter(|separator| SEPARATORS.contains(separator))?;
        let cells = cells(line, separator);
        let paths = cells.iter().enumerate().filter(|(_, cell)| is_path(cell));
        let counters: Vec<_> = paths.map(|(column, &path)| (column, path.to_owned())).collect();
        let time_column =
            cells.iter().position(|cell| is_marker(cell)).or(counters.first()?.0.checked_sub(1))?;
        Some(Self { separator, time_column, marker: cells[time_column].into(), counters })
    }

    /// The marker ends in the minutes that take local time to UTC, as in `(Tokyo Standard Time)(-540)`.
    fn time_zone(&self) -> Option<TimeZone> {
        let (_, bias) = self.marker.strip_suffix(')')?.rsplit_once('(')?;
        Some(Offset::from_seconds(bias.parse::<i32>().ok()?.checked_mul(-60)?).ok()?.to_time_zone())
    }

    fn machine(&self) -> Option<&str> {
        self.counters.iter().find_map(|(_, path)| path.strip_prefix(r"\\")?.split('\\').next())
    }
}

pub fn recognises(head: &str) -> bool {
    const TITLE_LINES: usize = 20;
    let is_own = |header: Header| is_marker(&header.marker) || header.machine().is_some();
    // A semicolon before a Windows path is also how folded stacks look.
    let is_stack = |line: &str| {
        !line.contains("(PDH-") && line.rsplit_once(' ').is_some_and(|(_, end)| text::finite(end).is_some())
    };
    head.lines().take(TITLE_LINES).filter(|line| !is_stack(line)).filter_map(Header::parse).any(is_own)
}

/// Calls `visit` with the line number, the time and the cells of each row that has readings, which typeperf's closing
/// remarks have not.
fn each_row(text: impl BufRead, mut visit: impl FnMut(&Header, u64, &str, &[&str])) -> Result<Header> {
    let mut found: Option<Header> = None;
    text::each_line(text, |number, line| {
        let Some(header) = &found else {
            found = Header::parse(line);
            return;
        };
        let row = cells(line, header.separator);
        let time = row.get(header.time_column).copied().unwrap_or("");
        let mut readings = header.counters.iter().filter_map(|(column, _)| row.get(*column));
        let has_digits = readings.clone().any(|cell| cell.contains(|c: char| c.is_ascii_digit()));
        let mut has_words = || readings.any(|cell| !cell.is_empty()) && Stamp::parse(time).is_some();
        if !is_marker(time) && (has_digits || has_words()) {
            visit(header, number, time, &row);
        }
    })?;
    found.ok_or_else(|| Error::Invalid("it has no header with the paths of counters".into()))
}

pub fn read(
    input: &Input,
    options: &LogOptions,
    writer: &mut TraceWriter,
    progress: &Progress,
) -> Result<()> {
    progress.begin("Reading", 2 * input.len());
    let open = || text::open_as(input, options.encoding, progress);
    let mut dates = DateEvidence::default();
    let mut marks = numbers::Evidence::default();
    let header = each_row(open(), |header, line, time, row| {
        dates.note(line, time);
        header
            .counters
            .iter()
            .filter_map(|&(column, _)| row.get(column))
            .for_each(|cell| marks.note(line, cell));
    })?;
    let columns: Vec<_> = header.counters.iter().map(|(column, path)| (*column, writer.name(path))).collect();
    let order = dates.order(options.date_order)?;
    let mark = marks.mark(header.separator)?;
    let zone = options.time_zone.clone().or_else(|| header.time_zone());
    describe(&header, zone.is_some(), &dates, writer);

    let local_zone = zone.clone().unwrap_or(TimeZone::UTC);
    let unix_ns = |time: &str| Stamp::parse(time)?.unix_ns(order, &local_zone);
    let origin_ns = dates.day_starts().filter_map(unix_ns).min();
    each_row(open(), |_, line, time, row| {
        let Some(time_ns) = unix_ns(time).zip(origin_ns).map(|(own, origin)| own.saturating_sub(origin))
        else {
            return writer.diagnose_with(&diagnostics::UNREAD_LINES, None, || {
                format!("`{time}` on line {line} is not a date and time")
            });
        };
        writer.manifest.records += 1;
        for &(column, name) in &columns {
            let cell = row.get(column).copied().unwrap_or("");
            match mark.parse(cell) {
                Some(value) => _ = writer.push(&Counter { time_ns, process: None, name, value }),
                None if cell.is_empty() => {}
                None => writer.diagnose_with(&diagnostics::UNREAD_VALUES, Some(time_ns), || {
                    format!("`{cell}` on line {line}")
                }),
            }
        }
    })?;
    writer.manifest.origin_unix_ns = zone.and(origin_ns);
    Ok(())
}

fn describe(header: &Header, has_zone: bool, dates: &DateEvidence, writer: &mut TraceWriter) {
    writer.manifest.machine.name = header.machine().map(Into::into);
    writer.manifest.source = "counter log".into();
    let is_garbled = header.counters.iter().any(|(_, path)| path.contains(char::REPLACEMENT_CHARACTER));
    for (holds, doubt) in [
        (is_garbled, &diagnostics::UNKNOWN_ENCODING),
        (!has_zone, &diagnostics::UNKNOWN_TIME_ZONE),
        (dates.lack_seconds(), &diagnostics::TIMES_WITHOUT_SECONDS),
    ] {
        if holds {
            writer.diagnose(doubt, 1, None);
        }
    }
}

//! A log's headers and rows. Logs that were joined have a header each.

use std::io::BufRead;

use jiff::tz::{Offset, TimeZone};

use super::times::Stamp;
use crate::error::Result;
use crate::text;

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

#[derive(Clone)]
pub struct Header {
    pub separator: char,
    width: usize,
    time_column: usize,
    /// The heading of that column.
    marker: String,
    /// Each counter's column and path.
    pub counters: Vec<(usize, String)>,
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
    /// The header is the line with a counter's path or the marker after its first cell.
    fn parse(line: &str) -> Option<Self> {
        let separator_before = |start: usize| {
            let last = line[..start].trim_end_matches(['"', ' ']).chars().next_back();
            last.filter(|separator| SEPARATORS.contains(separator))
        };
        let separator =
            separator_before(line.find('\\')?).or_else(|| separator_before(line.find("(PDH-")?))?;
        let cells = cells(line, separator);
        let paths = cells.iter().enumerate().filter(|(_, cell)| is_path(cell));
        let counters: Vec<_> = paths.map(|(column, &path)| (column, path.to_owned())).collect();
        let time_column =
            cells.iter().position(|cell| is_marker(cell)).or(counters.first()?.0.checked_sub(1))?;
        Some(Self { separator, width: cells.len(), time_column, marker: cells[time_column].into(), counters })
    }

    /// The marker ends in the minutes that take local time to UTC, as in `(Tokyo Standard Time)(-540)`.
    pub fn time_zone(&self) -> Option<TimeZone> {
        let (_, bias) = self.marker.strip_suffix(')')?.rsplit_once('(')?;
        Some(Offset::from_seconds(bias.parse::<i32>().ok()?.checked_mul(-60)?).ok()?.to_time_zone())
    }

    fn is_of_a_log(&self) -> bool {
        is_marker(&self.marker) || self.machine().is_some()
    }

    pub fn machine(&self) -> Option<&str> {
        self.counters.iter().find_map(|(_, path)| path.strip_prefix(r"\\")?.split('\\').next())
    }
}

pub fn recognises(head: &str) -> bool {
    const TITLE_LINES: usize = 20;
    // A semicolon before a Windows path is also how folded stacks look.
    let is_stack = |line: &str| {
        !line.contains("(PDH-") && line.rsplit_once(' ').is_some_and(|(_, end)| text::finite(end).is_some())
    };
    head.lines()
        .take(TITLE_LINES)
        .filter(|line| !is_stack(line))
        .filter_map(Header::parse)
        .any(|header| header.is_of_a_log())
}

pub struct Row<'a> {
    pub line: u64,
    pub time: &'a str,
    header: &'a Header,
    cells: Vec<&'a str>,
}

impl Row<'_> {
    /// One for each of its header's counters.
    pub fn readings(&self) -> impl Iterator<Item = &str> + Clone {
        self.header.counters.iter().map(|(column, _)| self.cells.get(*column).copied().unwrap_or(""))
    }

    /// typeperf's closing remarks have none.
    fn has_readings(&self) -> bool {
        let has_digits = self.readings().any(|cell| cell.contains(|c: char| c.is_ascii_digit()));
        let has_words = || self.readings().any(|cell| !cell.is_empty()) && Stamp::parse(self.time).is_some();
        !is_marker(self.time) && (has_digits || has_words())
    }

    /// Whether it has numbers past its header's last column, as when commas within them are not quoted.
    pub fn is_too_wide(&self) -> bool {
        let mut extra = self.cells.iter().skip(self.header.width);
        self.header.separator == ',' && extra.any(|cell| text::finite(cell).is_some())
    }
}

pub enum Line<'a> {
    Header(&'a Header),
    Row(Row<'a>),
}

/// Each row comes after its header.
pub fn each_line(text: impl BufRead, mut visit: impl FnMut(Line<'_>)) -> Result<()> {
    let mut current: Option<Header> = None;
    Ok(text::each_line(text, |line, text| {
        let is_header = |header: &Header| {
            current.is_none() || header.is_of_a_log() && Stamp::parse(&header.marker).is_none()
        };
        if let Some(header) = Header::parse(text).filter(is_header) {
            visit(Line::Header(current.insert(header)));
        } else if let Some(header) = &current {
            let cells = cells(text, header.separator);
            let row = Row { line, time: cells.get(header.time_column).copied().unwrap_or(""), header, cells };
            if row.has_readings() {
                visit(Line::Row(row));
            }
        }
    })?)
}

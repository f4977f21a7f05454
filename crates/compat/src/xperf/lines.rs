//! xperf's way of printing: right-aligned cells, with a comma and a space between them.
//!
//! A number that the trace does not hold is an empty cell. It keeps its place, and is never a 0.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
use tracewell_answers::listing;
use tracewell_base::printable;
use tracewell_query::Row;

pub const PROCESS: &str = "Process Name ( PID)";
/// xperf's word for a name that it does not know.
pub const UNKNOWN: &str = "\"Unknown\"";
pub const CELL_WIDTH: usize = 10;
pub const PROCESS_WIDTH: usize = 23;

pub fn or_empty(value: Option<impl Display>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

pub fn cell(row: Row<'_>, column: &str) -> String {
    row.value(column).to_string()
}

pub fn process_label(name: &str, pid: &str) -> String {
    let name = if name.is_empty() { UNKNOWN } else { name };
    let pid = if pid.is_empty() { "-1" } else { pid };
    format!("{name:>16} ({pid:>4})")
}

pub fn idle_label() -> String {
    process_label("Idle", "0")
}

pub fn process_of(row: Row<'_>) -> String {
    process_label(&cell(row, "process"), &cell(row, "pid"))
}

pub fn microseconds(time_ns: i64) -> i64 {
    time_ns.div_euclid(1000)
}

/// A column of nanoseconds.
pub fn microseconds_of(row: Row<'_>, column: &str) -> String {
    or_empty(row.int(column).map(microseconds))
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.2}", 100.0 * part / whole.max(1.0))
}

/// With `0x` and at least so many digits.
pub fn hex(bits: Option<u64>, digits: usize) -> String {
    or_empty(bits.map(|bits| format!("0x{bits:0digits$x}")))
}

pub fn pointer(bits: Option<u64>) -> String {
    hex(bits, 16)
}

pub fn quoted(path: &str) -> String {
    if path.is_empty() { UNKNOWN.into() } else { format!("\"{path}\"") }
}

pub fn capitalised(word: &str) -> String {
    let mut word = word.to_owned();
    if let Some(first) = word.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    word
}

/// Text from a trace, made safe for a terminal and a spreadsheet. xperf quotes nothing, so each comma starts a cell.
pub fn inert(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"=+-@".contains(&byte)) {
        return text.into();
    }
    let inert_cell = |cell: &str| {
        let content = cell.trim_start_matches([' ', '"']);
        let padding = &cell[..cell.len() - content.len()];
        let is_number = content.trim_end().parse::<f64>().is_ok();
        let marked = if is_number { content.into() } else { listing::inert(content) };
        format!("{padding}{}", printable(&marked))
    };
    text.replace(['\n', '\r', '\t'], " ").split(',').map(inert_cell).collect::<Vec<_>>().join(",").into()
}

fn write_padded(out: &mut dyn Write, cells: &[impl AsRef<str>], width_of: fn(&str) -> usize) -> Result<()> {
    for (position, cell) in cells.iter().map(AsRef::as_ref).enumerate() {
        let separator = if position == 0 { "" } else { ", " };
        write!(out, "{separator}{:>width$}", inert(cell), width = width_of(cell))?;
    }
    Ok(writeln!(out)?)
}

pub fn line(out: &mut dyn Write, cells: &[String]) -> Result<()> {
    write_padded(out, cells, |_| CELL_WIDTH)
}

pub fn header(out: &mut dyn Write, names: &[impl AsRef<str>]) -> Result<()> {
    write_padded(out, names, |name| if name.ends_with(PROCESS) { PROCESS_WIDTH } else { CELL_WIDTH })
}

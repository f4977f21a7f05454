//! Numbers as a spreadsheet saves them, with a decimal point or comma, and perhaps with thousands grouped.

use crate::error::{Error, Result};
use crate::text;

const SPACES: [char; 5] = [' ', '\u{A0}', '\u{202F}', '\'', '\u{2019}'];

#[derive(Clone, Copy, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Default)]
pub struct Evidence {
    /// That of the first value that can be read only one way.
    mark: Option<DecimalMark>,
    /// The first value that can be read in two, such as `1,234`, and its line.
    doubtful: Option<(u64, String)>,
}

impl Evidence {
    pub fn note(&mut self, line: u64, cell: &str) {
        if self.mark.is_some() {
            return;
        }
        let Some(at) = cell.rfind(['.', ',']) else { return };
        let whole = cell[..at].trim().trim_start_matches('-');
        let mark = &cell[at..=at];
        let digits_after = cell[at + 1..].bytes().take_while(u8::is_ascii_digit).count();
        let is_decimal = match whole.contains(mark) {
            true if digits_after == 3 => false,
            true => return,
            false if digits_after == 0 => return,
            false if digits_after != 3 || whole.len() > 3 || whole.starts_with('0') => true,
            false => {
                self.doubtful.get_or_insert_with(|| (line, cell.into()));
                return;
            }
        };
        self.mark = Some(if (mark == ".") == is_decimal { DecimalMark::Point } else { DecimalMark::Comma });
    }

    /// Spreadsheets separate cells with semicolons where the comma is taken, and perfmon always writes a point.
    pub fn mark(&self, separator: char) -> Result<DecimalMark> {
        let usual = if separator == ';' { DecimalMark::Comma } else { DecimalMark::Point };
        let usual_letter = if usual == DecimalMark::Comma { ',' } else { '.' };
        match (self.mark, &self.doubtful) {
            (None, Some((line, cell))) if separator != ',' && !cell.contains(usual_letter) => {
                Err(Error::Invalid(format!(
                    "`{cell}` on line {line} may have three decimals or be in thousands, and no other value shows which. \
                 Save the file again with commas between its cells, or without grouping thousands"
                )))
            }
            (mark, _) => Ok(mark.unwrap_or(usual)),
        }
    }
}

impl DecimalMark {
    pub fn parse(self, cell: &str) -> Option<f64> {
        let (decimal, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        if self == Self::Point
            && let Some(plain) = text::finite(cell)
        {
            return Some(plain);
        }
        let whole = cell.split(decimal).next()?;
        let is_grouped_well = whole.split(grouping).skip(1).all(|group| group.len() == 3);
        let plain =
            cell.replace(grouping, "").replace(SPACES, "").replace(decimal, ".").replace('\u{2212}', "-");
        text::finite(&plain).filter(|_| is_grouped_well)
    }
}

//! The terms of a `where` that a scan can test exactly as SQLite would.

use std::cmp::Ordering;
use std::ops::Range;

use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use tracewell_model::TimeRange;

use super::select::{Select, column_of};
use super::tokens::{Token, place_of};
use crate::sql::functions::STACK_HAS;
use crate::sql::stacks::keep_holding;
use crate::{FieldKind, Number, Role, Scan};

/// The places among `tokens` of the terms that `and` joins. There are none if anything else joins them.
fn terms(tokens: &[Token<'_>]) -> Vec<Range<usize>> {
    let outermost = || tokens.iter().enumerate().filter(|(_, token)| token.depth == 0);
    if outermost().any(|(_, token)| token.is_any(&["or", "case"])) {
        return Vec::new();
    }
    let mut terms = Vec::new();
    let mut start = 0;
    let mut open_betweens = 0_usize;
    for (position, token) in outermost() {
        if token.is("between") {
            open_betweens += 1;
        } else if token.is("and") && open_betweens > 0 {
            open_betweens -= 1;
        } else if token.is("and") {
            terms.push(start..position);
            start = position + 1;
        }
    }
    terms.push(start..tokens.len());
    terms
}

/// How a cell may compare with the value after this sign.
fn orderings(sign: &Token<'_>) -> Option<&'static [Ordering]> {
    use Ordering::{Equal, Greater, Less};
    Some(match sign.text {
        "=" | "==" => &[Equal],
        "!=" | "<>" => &[Less, Greater],
        "<" => &[Less],
        "<=" => &[Less, Equal],
        ">" => &[Greater],
        ">=" => &[Greater, Equal],
        _ => return None,
    })
}

/// The whole numbers that compare with `bound` in one of these ways, if they are a range.
fn whole_range(allowed: &[Ordering], bound: Number) -> Option<TimeRange> {
    let (floor, ceiling) = match bound {
        Number::Whole(value) => (value, value),
        Number::Real(value) => (value.floor() as i128, value.ceil() as i128),
    };
    let (from, to) = match allowed {
        [Ordering::Equal] => (ceiling, floor),
        [Ordering::Less] => (i64::MIN.into(), ceiling.checked_sub(1)?),
        [Ordering::Less, Ordering::Equal] => (i64::MIN.into(), floor),
        [Ordering::Greater] => (floor.checked_add(1)?, i64::MAX.into()),
        [Ordering::Greater, Ordering::Equal] => (ceiling, i64::MAX.into()),
        _ => return None,
    };
    Some(TimeRange { from_ns: from.try_into().ok()?, to_ns: to.try_into().ok()? })
}

fn keep_numbers(scan: &mut Scan, position: usize, allowed: &'static [Ordering], bound: Number) {
    let field = scan.field(position).clone();
    match whole_range(allowed, bound) {
        Some(range) if scan.relation.role(Role::Start) == Some(position) => {
            scan.keep_starting_in(position, range)
        }
        _ => scan.keep(position, move |column, row| {
            field.number(column, row).is_some_and(|number| allowed.contains(&number.compare(&bound)))
        }),
    }
}

struct Filters<'a> {
    query: &'a str,
    database: &'a Connection,
    scan: &'a mut Scan,
}

impl Filters<'_> {
    /// The value of some arithmetic on numbers alone.
    fn number(&self, tokens: &[Token<'_>]) -> Option<Number> {
        let is_arithmetic =
            |token: &Token<'_>| token.is_number() || token.is_any(&["+", "-", "*", "/", "(", ")"]);
        if !tokens.iter().all(is_arithmetic) {
            return None;
        }
        let select = format!("select {}", &self.query[place_of(tokens)]);
        match self.database.query_row(&select, [], |row| row.get(0)).ok()? {
            Cell::Integer(value) => Some(Number::Whole(value.into())),
            Cell::Real(value) => Number::of_real(value),
            _ => None,
        }
    }

    fn compare(&mut self, position: usize, allowed: &'static [Ordering], value: &[Token<'_>]) -> Option<()> {
        match (&self.scan.field(position).kind, value) {
            (FieldKind::Number(_) | FieldKind::Bool, _) => {
                let bound = self.number(value)?;
                keep_numbers(self.scan, position, allowed, bound);
            }
            (FieldKind::Label(labels), [value]) => {
                let text = value.string()?;
                let is_kept = labels.texts().map(|label| allowed.contains(&label.cmp(&text))).collect();
                self.scan.keep_marked(position, is_kept);
            }
            _ => return None,
        }
        Some(())
    }

    /// `None` if the term is left to SQLite.
    fn apply(&mut self, term: &[Token<'_>]) -> Option<()> {
        match term {
            [name, open, column, comma, part, close]
                if name.is(STACK_HAS) && open.is("(") && comma.is(",") && close.is(")") =>
            {
                let position = column_of(self.scan, column)?;
                let part = part
                    .string()
                    .filter(|_| matches!(self.scan.field(position).kind, FieldKind::Stack(_)))?;
                keep_holding(self.scan, position, &part);
                Some(())
            }
            [column, between, bounds @ ..] if between.is("between") => {
                let position = column_of(self.scan, column)?;
                let (low, high) = bounds.split_at(bounds.iter().position(|token| token.is("and"))?);
                let (low, high) = (self.number(low)?, self.number(&high[1..])?);
                if !matches!(self.scan.field(position).kind, FieldKind::Number(_)) {
                    return None;
                }
                keep_numbers(self.scan, position, &[Ordering::Greater, Ordering::Equal], low);
                keep_numbers(self.scan, position, &[Ordering::Less, Ordering::Equal], high);
                Some(())
            }
            [column, sign, value @ ..] => {
                self.compare(column_of(self.scan, column)?, orderings(sign)?, value)
            }
            _ => None,
        }
    }
}

/// Narrows `scan`, and returns the places among the query's tokens of the terms that it has taken over.
pub(super) fn take_over(select: &Select<'_>, database: &Connection, scan: &mut Scan) -> Vec<Range<usize>> {
    let mut filters = Filters { query: select.query, database, scan };
    let first = select.condition.start;
    let terms = terms(&select.tokens[select.condition.clone()]).into_iter();
    terms
        .map(|term| first + term.start..first + term.end)
        .filter(|term| filters.apply(&select.tokens[term.clone()]).is_some())
        .collect()
}

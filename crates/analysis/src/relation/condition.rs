//! `COLUMN OP VALUE`, as in `bytes >= 4kB`, `path ~ \.dll$` or `not stack contains malloc`.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use tracewell_base::{natural_order, parse_amount, parse_whole};
use tracewell_model::NULL;

use super::{FieldKind, Scan, Unit, Value};
use crate::{Analysis, Error, Result, parse_time};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    /// Holds if a value is less, equal or greater, as these say.
    Compare([bool; 3]),
    Matches,
    Contains,
}

const EQUAL: Operator = Operator::Compare([false, true, false]);

/// Each spelling, before any that it begins with, and whether it is negated.
const OPERATORS: [(&str, Operator, bool); 11] = [
    ("==", EQUAL, false),
    ("!=", EQUAL, true),
    ("<>", EQUAL, true),
    ("<=", Operator::Compare([true, true, false]), false),
    (">=", Operator::Compare([false, true, true]), false),
    ("!~", Operator::Matches, true),
    ("=", EQUAL, false),
    ("<", Operator::Compare([true, false, false]), false),
    (">", Operator::Compare([false, false, true]), false),
    ("~", Operator::Matches, false),
    ("contains ", Operator::Contains, false),
];

/// A value that goes on as if another condition followed.
static JOINED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\s(and|or|&&)\s+(not\s+)?\w+\s*([=!<>~]|contains\s)").expect("a fixed pattern")
});

#[derive(Clone, Debug)]
pub struct Condition<'a> {
    pub column: &'a str,
    operator: Operator,
    is_negated: bool,
    /// `None` for an unquoted `null`.
    value: Option<&'a str>,
}

fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.split_at_checked(word.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(word))
        .map(|(_, rest)| rest)
}

/// Tests text, ignoring case.
enum TextTest {
    Compare([bool; 3], String),
    Pattern(Regex),
}

impl TextTest {
    fn holds(&self, text: &str) -> bool {
        match self {
            Self::Compare(accepts @ [less, _, greater], wanted) if less != greater => {
                accept(*accepts, natural_order(&text.to_lowercase()).cmp(&natural_order(wanted)))
            }
            Self::Compare(accepts, wanted) => {
                accept(*accepts, text.chars().flat_map(char::to_lowercase).cmp(wanted.chars()))
            }
            Self::Pattern(pattern) => pattern.is_match(text),
        }
    }
}

#[inline]
fn accept(accepts: [bool; 3], order: Ordering) -> bool {
    accepts[(order as i8 + 1) as usize]
}

/// A plain number is in the column's own unit: nanoseconds for a time.
fn parse_number(text: &str, unit: Option<Unit>) -> Option<(f64, Option<i64>)> {
    if let Some(whole) = parse_whole(text).or_else(|| parse_whole::<u64>(text).map(|bits| bits as i64)) {
        return Some((whole as f64, Some(whole)));
    }
    let plain = if unit == Some(Unit::Percent) { text.trim_end_matches('%') } else { text };
    match (plain.trim().parse::<f64>().ok().filter(|number| number.is_finite()), unit) {
        (Some(number), _) => Some((number, None)),
        (_, Some(Unit::Time | Unit::Duration)) => {
            parse_time(text).ok().map(|time_ns| (time_ns as f64, Some(time_ns)))
        }
        (_, Some(Unit::Bytes)) => parse_amount(text).ok().map(|bytes| (bytes, None)),
        _ => None,
    }
}

impl<'a> Condition<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (is_negated, rest) =
            strip_word(text.trim(), "not ").map_or((false, text.trim()), |rest| (true, rest.trim_start()));
        let (column, rest) = rest.split_at(rest.find([' ', '=', '!', '<', '>', '~']).unwrap_or(rest.len()));
        let found = OPERATORS.iter().find_map(|&(spelling, operator, negates)| {
            Some((operator, negates, strip_word(rest.trim_start(), spelling)?.trim()))
        });
        let Some((operator, negates, value)) = found.filter(|_| !column.is_empty()) else {
            return Err(Error::Request(format!(
                "`{text}` is not COLUMN OP VALUE, with OP one of = != < <= > >= ~ !~ contains"
            )));
        };
        let unquoted = ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
        if unquoted.is_none() && JOINED.is_match(value) {
            return Err(Error::Request(format!(
                "`{text}` holds several conditions. Give each apart, as all must hold; for either value, write `COLUMN ~ a|b`; for this very text, quote it"
            )));
        }
        let value = unquoted.or((!value.eq_ignore_ascii_case("null")).then_some(value));
        Ok(Self { column, operator, is_negated: is_negated != negates, value })
    }

    /// The text of a condition that holds for just this value.
    pub fn equal_to(column: &str, value: &Value<'_>) -> String {
        match value {
            Value::Null => format!("{column} = null"),
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => format!("{column} = {value}"),
            _ => format!("{column} = \"{value}\""),
        }
    }

    fn text_test(&self, value: &str) -> Result<TextTest> {
        let pattern = match self.operator {
            Operator::Compare(accepts) => {
                return Ok(TextTest::Compare(accepts, value.chars().flat_map(char::to_lowercase).collect()));
            }
            Operator::Matches => value.to_owned(),
            Operator::Contains => regex::escape(value),
        };
        let built = RegexBuilder::new(&pattern).case_insensitive(true).build().map(TextTest::Pattern);
        built.map_err(|error| {
            let problem = error.to_string();
            Error::Request(format!(
                "`{value}` is not a regular expression: {}",
                problem.lines().next_back().unwrap_or_default()
            ))
        })
    }

    /// A null meets no condition but `= null`, and so meets the negation of any other. A stack meets one if
    /// any of its frames does.
    pub(super) fn restrict<'s>(&self, analysis: &'s Analysis, scan: &mut Scan<'s>) -> Result<()> {
        let (relation, is_negated) = (scan.relation, self.is_negated);
        let position = relation.find(self.column)?;
        let field = &relation.fields()[position];
        let Some(value) = self.value else {
            scan.keep(vec![position], move |columns, row| {
                (columns[0].number(row).is_none() && columns[0].bytes(row).is_none()) != is_negated
            });
            return Ok(());
        };
        let mut keep_ids = |holds: Vec<bool>| {
            scan.keep_ints(position, move |id| {
                holds.get(id as usize).is_some_and(|&holds| holds) != is_negated
            })
        };
        match (&field.kind, self.operator) {
            (
                FieldKind::Number(_) | FieldKind::Address | FieldKind::Bool | FieldKind::Internal,
                Operator::Compare(accepts),
            ) => {
                let truth = match value.to_lowercase().as_str() {
                    "true" | "yes" => "1",
                    "false" | "no" => "0",
                    _ => value,
                };
                let not_a_number =
                    || Error::Request(format!("`{}` holds numbers, and `{value}` is not one", field.name));
                let lacks_unit = field.name.ends_with("_ns") && !self.column.to_lowercase().ends_with("_ns");
                if lacks_unit && value.parse::<f64>().is_ok_and(|number| number != 0.0) {
                    return Err(Error::Request(format!(
                        "give `{}` a unit, as in {value}ms or {value}s",
                        self.column
                    )));
                }
                let (number, whole) = parse_number(truth, field.unit()).ok_or_else(not_a_number)?;
                if let (FieldKind::Bool | FieldKind::Internal, Some(whole)) = (&field.kind, whole) {
                    let holds = [Ordering::Less, Ordering::Equal, Ordering::Greater]
                        .map(|order| accept(accepts, order));
                    scan.keep_ints(position, move |cell| {
                        (cell != NULL && holds[(cell.cmp(&whole) as i8 + 1) as usize]) != is_negated
                    });
                    return Ok(());
                }
                // Addresses have no sign.
                let bias = if matches!(field.kind, FieldKind::Address) { NULL } else { 0 };
                scan.keep(vec![position], move |columns, row| {
                    let order = match columns[0].int(row).zip(whole) {
                        Some((cell, whole)) => Some((cell ^ bias).cmp(&(whole ^ bias))),
                        None => columns[0].number(row).and_then(|cell| cell.partial_cmp(&number)),
                    };
                    order.is_some_and(|order| accept(accepts, order)) != is_negated
                });
            }
            (FieldKind::Label(labels), _) => {
                let test = self.text_test(value)?;
                keep_ids(labels.iter().map(|label| test.holds(label)).collect());
            }
            (FieldKind::Name, _) => {
                let test = self.text_test(value)?;
                keep_ids(analysis.trace.names.strings.iter().map(|name| test.holds(&name.text)).collect());
            }
            (FieldKind::Stack, _) => {
                let (test, stacks) = (self.text_test(value)?, analysis.named_stacks());
                let names: Vec<bool> = stacks.names.iter().map(|name| test.holds(name)).collect();
                keep_ids(
                    stacks.fold(false, |above, node| above || names[stacks.nodes[node as usize].1 as usize]),
                );
            }
            _ => {
                let test = self.text_test(value)?;
                scan.keep(vec![position], move |columns, row| {
                    let holds = match field.value(analysis, &columns[0], row) {
                        Value::Null => false,
                        Value::Text(text) | Value::Json(text) => test.holds(&text),
                        other => test.holds(&other.to_string()),
                    };
                    holds != is_negated
                });
            }
        }
        Ok(())
    }
}

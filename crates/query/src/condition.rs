//! `COLUMN OP VALUE`, as in `size >= 4kB`, `file ~ \.dll$` or `not calls contains malloc`.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use tracewell_base::{natural_order, parse_amount, parse_time, parse_whole};
use tracewell_model::NULL;

use crate::{Error, Field, FieldKind, Number, Result, Scan, Unit, Value};

/// Each may hold a regular expression, which takes far more memory than its text.
const MAX_CONDITIONS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Comparison {
    Equal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    #[inline]
    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Compare(Comparison),
    Matches,
    Contains,
}

struct Spelling {
    text: &'static str,
    operator: Operator,
    negates: bool,
}

const fn spelling(text: &'static str, operator: Operator) -> Spelling {
    Spelling { text, operator, negates: false }
}

const fn negated(text: &'static str, operator: Operator) -> Spelling {
    Spelling { text, operator, negates: true }
}

/// Each comes before any that it begins with.
const SPELLINGS: [Spelling; 11] = [
    spelling("==", Operator::Compare(Comparison::Equal)),
    negated("!=", Operator::Compare(Comparison::Equal)),
    negated("<>", Operator::Compare(Comparison::Equal)),
    spelling("<=", Operator::Compare(Comparison::AtMost)),
    spelling(">=", Operator::Compare(Comparison::AtLeast)),
    negated("!~", Operator::Matches),
    spelling("=", Operator::Compare(Comparison::Equal)),
    spelling("<", Operator::Compare(Comparison::Less)),
    spelling(">", Operator::Compare(Comparison::Greater)),
    spelling("~", Operator::Matches),
    spelling("contains ", Operator::Contains),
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
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}

/// Tests text, ignoring case.
enum TextTest {
    /// With the wanted text in lower case.
    Compare(Comparison, String),
    Pattern(Regex),
}

impl TextTest {
    fn holds(&self, text: &str) -> bool {
        match self {
            Self::Compare(Comparison::Equal, wanted) => {
                text.chars().flat_map(char::to_lowercase).eq(wanted.chars())
            }
            Self::Compare(comparison, wanted) => {
                comparison.accepts(natural_order(&text.to_lowercase()).cmp(&natural_order(wanted)))
            }
            Self::Pattern(pattern) => pattern.is_match(text),
        }
    }

    fn holds_of(&self, value: Value<'_>) -> bool {
        match value {
            Value::Null => false,
            Value::Text(text) | Value::Json(text) => self.holds(&text),
            other => self.holds(&other.to_string()),
        }
    }
}

/// A plain number is in the column's own unit: nanoseconds for a time. `yes` and `no` are 1 and 0.
fn parse_number(text: &str, unit: Option<Unit>) -> Option<Number> {
    let plain = match text.to_lowercase().as_str() {
        "true" | "yes" => "1",
        "false" | "no" => "0",
        _ if unit == Some(Unit::Percent) => text.trim_end_matches('%'),
        _ => text,
    };
    if let Some(whole) = parse_whole(plain) {
        return Some(Number::Whole(whole));
    }
    if let Ok(real) = plain.trim().parse() {
        return Number::of_real(real);
    }
    match unit {
        Some(Unit::Time | Unit::Duration) => {
            parse_time(text).ok().map(|time_ns| Number::Whole(time_ns.into()))
        }
        Some(Unit::Bytes) | None => Number::of_real(parse_amount(text).ok()?),
        Some(Unit::Identifier | Unit::Count | Unit::Percent) => None,
    }
}

impl<'a> Condition<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let after_not = strip_word(text.trim(), "not ");
        let rest = after_not.unwrap_or(text).trim();
        let (column, rest) = rest.split_at(rest.find([' ', '=', '!', '<', '>', '~']).unwrap_or(rest.len()));
        let found = SPELLINGS
            .iter()
            .find_map(|spelling| Some((spelling, strip_word(rest.trim_start(), spelling.text)?.trim())));
        let Some((spelling, value)) = found.filter(|_| !column.is_empty()) else {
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
        let value = match unquoted {
            None if value.eq_ignore_ascii_case("null") => None,
            None => Some(value),
            quoted => quoted,
        };
        Ok(Self {
            column,
            operator: spelling.operator,
            is_negated: after_not.is_some() != spelling.negates,
            value,
        })
    }

    /// The text of a condition that holds for just this value.
    pub fn equal_to(column: &str, value: &Value<'_>) -> String {
        match value {
            Value::Null => format!("{column} = null"),
            Value::Bool(_) | Value::Number(_) => format!("{column} = {value}"),
            _ => format!("{column} = \"{value}\""),
        }
    }

    fn text_test(&self, value: &str) -> Result<TextTest> {
        let pattern = match self.operator {
            Operator::Compare(comparison) => {
                return Ok(TextTest::Compare(
                    comparison,
                    value.chars().flat_map(char::to_lowercase).collect(),
                ));
            }
            Operator::Matches => value.to_owned(),
            Operator::Contains => regex::escape(value),
        };
        let built = RegexBuilder::new(&pattern).case_insensitive(true).build();
        built.map(TextTest::Pattern).map_err(|error| {
            let problem = error.to_string();
            let cause = problem.lines().next_back().unwrap_or_default();
            Error::Request(format!("`{value}` is not a regular expression: {cause}"))
        })
    }

    /// A heading such as `duration` does not show that a plain number would be nanoseconds.
    fn require_unit(&self, field: &Field, value: &str) -> Result<()> {
        let is_time = matches!(field.unit(), Some(Unit::Time | Unit::Duration));
        let is_heading = !field.name.eq_ignore_ascii_case(self.column);
        if is_time && is_heading && value.parse::<f64>().is_ok_and(|number| number != 0.0) {
            return Err(Error::Request(format!(
                "give `{}` a unit, as in {value}ms or {value}s",
                self.column
            )));
        }
        Ok(())
    }

    fn compare_numbers(
        &self,
        scan: &mut Scan,
        position: usize,
        comparison: Comparison,
        value: &str,
    ) -> Result<()> {
        let field = scan.field(position);
        self.require_unit(field, value)?;
        let wanted =
            parse_number(value, Some(field.unit().unwrap_or(Unit::Identifier))).ok_or_else(|| {
                Error::Request(format!("`{}` holds numbers, and `{value}` is not one", field.name))
            })?;
        // A column's 64 bits may be written with or without a sign. Addresses are ordered without one.
        let bits = match wanted {
            Number::Whole(whole) => {
                i64::try_from(whole).or(u64::try_from(whole).map(|bits| bits as i64)).ok()
            }
            Number::Real(_) => None,
        };
        let bias = if matches!(field.kind, FieldKind::Address) { i64::MIN } else { 0 };
        let is_negated = self.is_negated;
        if let (FieldKind::Bool | FieldKind::Internal, Some(bits)) = (&field.kind, bits) {
            scan.keep_ints(position, move |cell| {
                (cell != NULL && comparison.accepts(cell.cmp(&bits))) != is_negated
            });
            return Ok(());
        }
        let real = wanted.as_f64();
        scan.keep(position, move |column, row| {
            let order = match column.int(row).zip(bits) {
                Some((cell, bits)) => Some((cell ^ bias).cmp(&(bits ^ bias))),
                None => column.number(row).and_then(|cell| cell.partial_cmp(&real)),
            };
            order.is_some_and(|order| comparison.accepts(order)) != is_negated
        });
        Ok(())
    }

    /// Each cell is compared as what it is: a number with a number, and a text with a text.
    fn compare_mixed(
        &self,
        scan: &mut Scan,
        position: usize,
        comparison: Comparison,
        value: &str,
    ) -> Result<()> {
        let field = scan.field(position).clone();
        let wanted = parse_number(value, field.unit());
        if wanted.is_none()
            && field.unit().is_none()
            && comparison != Comparison::Equal
            && parse_time(value).is_ok()
        {
            let name = &field.name;
            return Err(Error::Request(format!(
                "the trace does not say what unit `{name}` is in, so it cannot be compared with {value}; give a plain number"
            )));
        }
        let test = self.text_test(value)?;
        let is_negated = self.is_negated;
        scan.keep(position, move |column, row| {
            let holds = match field.number(column, row) {
                Some(cell) => wanted.is_some_and(|wanted| comparison.accepts(cell.compare(&wanted))),
                None => match (field.value(column, row), wanted) {
                    // Layouts write flags and pointers in hex.
                    (Value::Text(text), Some(wanted)) if let Some(cell) = parse_whole(&text) => {
                        comparison.accepts(Number::Whole(cell).compare(&wanted))
                    }
                    // Among numbers, a word is neither larger nor smaller.
                    (_, Some(_)) if comparison != Comparison::Equal => false,
                    (cell, _) => test.holds_of(cell),
                },
            };
            holds != is_negated
        });
        Ok(())
    }

    fn test_texts(&self, scan: &mut Scan, position: usize, value: &str) -> Result<()> {
        let test = self.text_test(value)?;
        let field = scan.field(position).clone();
        let is_negated = self.is_negated;
        let holds_by_id: Vec<bool> = match &field.kind {
            FieldKind::Label(labels) => labels.texts().map(|label| test.holds(label)).collect(),
            FieldKind::Stack(stacks) => {
                stacks.tree().by_stack(&stacks.tree().nodes_with(|name| test.holds(name)))
            }
            FieldKind::StackNode(stacks) => stacks.tree().nodes_with(|name| test.holds(name)),
            _ => {
                scan.keep(position, move |column, row| test.holds_of(field.value(column, row)) != is_negated);
                return Ok(());
            }
        };
        scan.keep_ints(position, move |id| (holds_by_id.get(id as usize) == Some(&true)) != is_negated);
        Ok(())
    }

    /// A null meets no condition but `= null`, and so meets the negation of any other. A stack meets one if
    /// any of its frames does.
    fn restrict(&self, scan: &mut Scan) -> Result<()> {
        let position = scan.relation.find(self.column)?;
        let Some(value) = self.value else {
            let is_negated = self.is_negated;
            scan.keep(position, move |column, row| {
                (column.number(row).is_none() && column.bytes(row).is_none()) != is_negated
            });
            return Ok(());
        };
        match (&scan.field(position).kind, self.operator) {
            (
                FieldKind::Number(_) | FieldKind::Address | FieldKind::Bool | FieldKind::Internal,
                Operator::Compare(comparison),
            ) => self.compare_numbers(scan, position, comparison, value),
            (FieldKind::Mixed(_), Operator::Compare(comparison)) => {
                self.compare_mixed(scan, position, comparison, value)
            }
            _ => self.test_texts(scan, position, value),
        }
    }
}

impl Scan {
    /// Keeps the rows for which all of these conditions hold.
    pub fn matching(mut self, conditions: &[impl AsRef<str>]) -> Result<Self> {
        if conditions.len() > MAX_CONDITIONS {
            return Err(Error::Request(format!(
                "there are more than the limit of {MAX_CONDITIONS} conditions; `COLUMN ~ a|b` joins alternatives"
            )));
        }
        for condition in conditions {
            Condition::parse(condition.as_ref())?.restrict(&mut self)?;
        }
        Ok(self)
    }
}

//! `COLUMN OP VALUE`, as in `size >= 4kB`, `file ~ \.dll$` or `not calls contains malloc`.

mod syntax;

use std::cmp::Ordering;
use std::ops::ControlFlow;

use regex::{Regex, RegexBuilder};
use tracewell_base::{natural_order, parse_amount, parse_time, parse_whole};
use tracewell_model::{Batch, NULL};

use crate::{Error, Field, FieldKind, Number, Result, Scan, Unit, Value};
pub use syntax::Condition;
use syntax::{Comparison, Joint, Operator, list_in};

/// Each may hold a regular expression, which takes far more memory than its text.
const MAX_CONDITIONS: usize = 100;

/// `build 9` comes before `build 10`, and digits before letters.
fn order_of_texts(text: &str, other: &str) -> Ordering {
    let begins_with_digit = |text: &str| text.starts_with(|letter: char| letter.is_ascii_digit());
    if begins_with_digit(text) == begins_with_digit(other) {
        natural_order(text).cmp(&natural_order(other))
    } else {
        text.cmp(other)
    }
}

/// Whether any row of a relation, selected or not, has such a value in a field.
fn has_value(scan: &Scan, position: usize, is_it: impl Fn(Value<'_>) -> bool + Sync) -> Result<bool> {
    let field = scan.field(position);
    let has_one = |batch: Batch| {
        batch.columns.iter().any(|column| (0..batch.rows).any(|row| is_it(field.value(column, row))))
    };
    let stop_if = |is_found| if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    Ok(Scan::new(scan.relation.clone()).run(&[position], has_one, stop_if)?.is_some())
}

fn not_a_number(field: &Field, value: &str) -> Error {
    Error::Request(format!("`{}` holds numbers, and `{value}` is not one", field.name))
}

/// Only the first minds letter case.
enum TextTest {
    Is(String),
    /// With the wanted text in lower case.
    Compare(Comparison, String),
    Pattern(Regex),
}

impl TextTest {
    fn holds(&self, text: &str) -> bool {
        match self {
            Self::Is(wanted) => text == wanted,
            Self::Compare(Comparison::Equal, wanted) => {
                text.chars().flat_map(char::to_lowercase).eq(wanted.chars())
            }
            Self::Compare(comparison, wanted) => {
                comparison.accepts(order_of_texts(&text.to_lowercase(), wanted))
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
    let (sign, digits) = plain.strip_prefix('-').map_or((1, plain), |digits| (-1, digits));
    if let Some(whole) = parse_whole::<u64>(digits) {
        return Some(Number::Whole(sign * i128::from(whole)));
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

impl Condition<'_> {
    fn text_test(&self, value: &str) -> Result<TextTest> {
        let pattern = match self.operator {
            _ if self.keeps_case => return Ok(TextTest::Is(value.into())),
            Operator::Compare(comparison) => {
                return Ok(TextTest::Compare(
                    comparison,
                    value.chars().flat_map(char::to_lowercase).collect(),
                ));
            }
            Operator::Matches => value.to_owned(),
            Operator::Contains => regex::escape(value),
            Operator::Starts => format!("^{}", regex::escape(value)),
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
        let wanted = parse_number(value, Some(field.unit().unwrap_or(Unit::Identifier)))
            .ok_or_else(|| not_a_number(field, value))?;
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

    /// Each cell is compared as what it is: a number with a number, and a text with a text. Where there are texts,
    /// a value in quotes means only those.
    fn compare_mixed(
        &self,
        scan: &mut Scan,
        position: usize,
        comparison: Comparison,
        value: &str,
    ) -> Result<()> {
        let field = scan.field(position).clone();
        let wanted = parse_number(value, field.unit());
        let is_text = |cell: Value<'_>| matches!(cell, Value::Text(_) | Value::Json(_));
        if self.is_quoted && has_value(scan, position, is_text)? {
            let test = self.text_test(value)?;
            let is_negated = self.is_negated;
            scan.keep(position, move |column, row| {
                (field.number(column, row).is_none() && test.holds_of(field.value(column, row))) != is_negated
            });
            return Ok(());
        }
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
        if wanted.is_none() && !has_value(scan, position, is_text)? {
            return Err(not_a_number(&field, value));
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

    /// For each stack, whether it is, or starts with, the frames that `value` lists.
    fn test_paths(&self, field: &Field, value: &str) -> Option<Vec<bool>> {
        let FieldKind::Stack(stacks) = &field.kind else { return None };
        let is_whole = self.operator == Operator::Compare(Comparison::Equal);
        let path =
            list_in(value).filter(|_| !self.is_quoted && (is_whole || self.operator == Operator::Starts))?;
        let tree = stacks.tree();
        let follow = |matched: Option<usize>, node| match path.get(matched?) {
            Some(name) => matched.filter(|_| name == tree.name(node)).map(|matched| matched + 1),
            None => matched.filter(|_| !is_whole),
        };
        Some(tree.fold(Some(0), follow).into_iter().map(|matched| matched == Some(path.len())).collect())
    }

    fn test_texts(&self, scan: &mut Scan, position: usize, value: &str) -> Result<()> {
        let test = self.text_test(value)?;
        let field = scan.field(position).clone();
        let is_negated = self.is_negated;
        let holds_by_id: Vec<bool> = match &field.kind {
            _ if let Some(by_stack) = self.test_paths(&field, value) => by_stack,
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
        let parts_of = |text: &str| Joint::parse(text).map_or(1, |joint| joint.parts.len().max(1));
        if conditions.iter().map(|text| parts_of(text.as_ref())).sum::<usize>() > MAX_CONDITIONS {
            return Err(Error::Request(format!(
                "there are more than the limit of {MAX_CONDITIONS} conditions; `COLUMN ~ a|b` joins alternatives"
            )));
        }
        for condition in conditions {
            let Some(Joint { is_negated, parts }) = Joint::parse(condition.as_ref()) else {
                Condition::parse(condition.as_ref())?.restrict(&mut self)?;
                continue;
            };
            let mut left_out = Self::new(self.relation.clone());
            let restricted = if is_negated { &mut left_out } else { &mut self };
            parts.iter().try_for_each(|part| Condition::parse(part)?.restrict(restricted))?;
            if is_negated {
                self.drop_rows_of(left_out);
            }
        }
        Ok(self)
    }
}

//! How a condition is written.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::Regex;

use crate::{Error, Result, Value};

const QUOTES: [char; 2] = ['"', '\''];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Comparison {
    Equal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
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
pub(super) enum Operator {
    Compare(Comparison),
    Matches,
    Contains,
    Starts,
}

struct Spelling {
    text: &'static str,
    operator: Operator,
    negates: bool,
}

/// Equality in which letter case counts.
const IS: &str = "is ";

const fn spelling(text: &'static str, operator: Operator) -> Spelling {
    Spelling { text, operator, negates: false }
}

const fn negated(text: &'static str, operator: Operator) -> Spelling {
    Spelling { text, operator, negates: true }
}

/// Each comes before any that it begins with.
const SPELLINGS: [Spelling; 13] = [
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
    spelling(IS, Operator::Compare(Comparison::Equal)),
    spelling("contains ", Operator::Contains),
    spelling("starts ", Operator::Starts),
];

/// A value that goes on as if another condition followed.
static JOINED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\s(and|or|&&)\s+(not\s+)?\w+\s*([=!<>~]|contains\s)").expect("a fixed pattern")
});

#[derive(Clone, Debug)]
pub struct Condition<'a> {
    pub column: &'a str,
    pub(super) operator: Operator,
    pub(super) is_negated: bool,
    pub(super) is_quoted: bool,
    pub(super) keeps_case: bool,
    /// `None` for an unquoted `null`.
    pub(super) value: Option<&'a str>,
}

fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}

/// The column that a condition begins with, and the rest. It needs quotes only if it holds an operator.
fn split_column(text: &str) -> (&str, &str) {
    let quoted = QUOTES.iter().find_map(|&quote| text.strip_prefix(quote)?.split_once(quote));
    quoted.unwrap_or_else(|| {
        let lower = text.to_ascii_lowercase();
        let ends = [text.find(['=', '!', '<', '>', '~']), lower.find(" contains "), lower.find(" starts ")];
        let end = ends.into_iter().flatten().min();
        // A column may be called `file is open`, so `is` counts only before a quote or with no other operator.
        let is = lower.find(" is ").filter(|&at| {
            end.is_none_or(|end| at < end && text[at + " is ".len()..].trim_start().starts_with(QUOTES))
        });
        let (column, rest) = text.split_at(is.or(end).unwrap_or(text.len()));
        (column.trim_end(), rest)
    })
}

/// A list of texts in JSON.
pub(super) fn list_in(text: &str) -> Option<Vec<String>> {
    text.starts_with('[').then(|| serde_json::from_str(text).ok())?
}

/// `["a", "b"]` holds where both conditions do, and `not ["a", "b"]` everywhere else.
pub(super) struct Joint {
    pub is_negated: bool,
    pub parts: Vec<String>,
}

impl Joint {
    pub fn parse(text: &str) -> Option<Self> {
        let after_not = strip_word(text.trim(), "not ");
        Some(Self { is_negated: after_not.is_some(), parts: list_in(after_not.unwrap_or(text).trim())? })
    }
}

impl<'a> Condition<'a> {
    /// The columns that one condition, or a list of them, looks at.
    pub fn columns_in(text: &str) -> Result<Vec<String>> {
        let parts = Joint::parse(text).map_or_else(|| vec![text.into()], |joint| joint.parts);
        parts.iter().map(|part| Ok(Condition::parse(part)?.column.into())).collect()
    }

    /// Whether a row that has no value in its column meets it.
    pub fn holds_of_null(&self) -> bool {
        self.value.is_none() != self.is_negated
    }

    pub fn parse(text: &'a str) -> Result<Self> {
        let after_not = strip_word(text.trim(), "not ");
        let rest = after_not.unwrap_or(text).trim();
        let (column, rest) = split_column(rest);
        let found = SPELLINGS
            .iter()
            .find_map(|spelling| Some((spelling, strip_word(rest.trim_start(), spelling.text)?.trim())));
        let Some((spelling, value)) = found.filter(|_| !column.is_empty()) else {
            return Err(Error::Request(format!(
                "`{text}` is not COLUMN OP VALUE, with OP one of = != < <= > >= ~ !~ contains starts is"
            )));
        };
        let unquoted = QUOTES.iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
        if unquoted.is_none() && JOINED.is_match(value) && list_in(value).is_none() {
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
            is_quoted: unquoted.is_some(),
            keeps_case: spelling.text == IS,
            value,
        })
    }

    fn spelled(column: &str) -> String {
        let is_plain = split_column(column) == (column, "") && strip_word(column, "not ").is_none();
        if is_plain { column.into() } else { format!("'{column}'") }
    }

    /// The text of one that holds for the stacks whose outermost frames are these; if `is_whole`, with no others.
    pub(crate) fn of_path(column: &str, frames: &[&str], is_whole: bool) -> String {
        let operator = if is_whole { "=" } else { "starts" };
        format!("{} {operator} {}", Self::spelled(column), serde_json::Value::from(frames))
    }

    /// The text of a condition that holds for just this value.
    pub fn equal_to(column: &str, value: &Value<'_>) -> String {
        let column = Self::spelled(column);
        match value {
            Value::Null => format!("{column} = null"),
            Value::Bool(_) | Value::Number(_) => format!("{column} = {value}"),
            Value::Text(_) | Value::Json(_) => format!("{column} is \"{value}\""),
            _ => format!("{column} = \"{value}\""),
        }
    }
}

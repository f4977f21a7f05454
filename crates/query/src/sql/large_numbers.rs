//! Whole numbers of 2^63 or more, such as handles and hashes, which SQLite would round.
//!
//! Within SQLite they are texts of one length, and so compare and sort as the numbers do, above all others. They begin
//! with a zero, by which they are known again in a result.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::Value;

const FEWEST_DIGITS: usize = 19;
const TEXT_DIGITS: usize = 21;

static IN_JSON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[-0-9][-+.0-9eE]*"#).expect("it is a constant"));
static IN_QUERY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"'[^']*'|"[^"]*"|--[^\n]*|(?s:/\*.*?\*/)|-?[\w.]+"#).expect("it is a constant")
});

pub fn as_text(number: i128) -> String {
    format!("{number:0TEXT_DIGITS$}")
}

fn parse(digits: &str) -> Option<i128> {
    digits.parse::<u64>().ok().filter(|&number| i64::try_from(number).is_err()).map(i128::from)
}

fn from_text(text: &str) -> Option<i128> {
    if text.len() == TEXT_DIGITS && text.starts_with('0') { parse(text) } else { None }
}

fn replace<'a>(text: &'a str, tokens: &Regex, new: impl Fn(&str) -> Option<String>) -> Cow<'a, str> {
    if !text.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= FEWEST_DIGITS) {
        return text.into();
    }
    tokens.replace_all(text, |token: &Captures<'_>| new(&token[0]).unwrap_or_else(|| token[0].to_owned()))
}

pub fn quoted_in_json(json: &str) -> Cow<'_, str> {
    replace(json, &IN_JSON, |token| Some(format!("\"{}\"", as_text(parse(token)?))))
}

pub fn quoted_in_query(query: &str) -> Cow<'_, str> {
    replace(query, &IN_QUERY, |token| Some(format!("'{}'", as_text(parse(token)?))))
}

/// A text of a result, which may be such a number, or JSON that holds some.
pub fn restored(text: Cow<'_, str>) -> Value<'_> {
    if let Some(number) = from_text(&text) {
        return Value::whole(number);
    }
    let unquoted = |token: &str| Some(from_text(token.strip_prefix('"')?.strip_suffix('"')?)?.to_string());
    if text.starts_with(['{', '['])
        && let Cow::Owned(json) = replace(&text, &IN_JSON, unquoted)
    {
        return Value::Text(json.into());
    }
    Value::Text(text)
}

//! Values that JSON's producers write in more than one way.

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::source::{MOST_NS, scaled_ns};
use crate::text;

/// A number, bare or in quotes.
#[derive(Clone, Copy, Default)]
pub struct Number(pub f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let number = value.as_f64().or_else(|| text::finite(value.as_str()?));
        number.map(Self).ok_or_else(|| serde::de::Error::custom(format!("{value} is not a number")))
    }
}

/// A time, bare or in quotes. It may count from 1970, and then a float would lose its last digits.
#[derive(Clone, Copy, Default)]
pub struct Time {
    whole: i64,
    /// All of it, if it has an exponent or a sign.
    rest: f64,
}

impl Time {
    fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
        match whole.parse() {
            Ok(whole) if !text.contains(['e', 'E', '-']) => {
                Some(Self { whole, rest: text::finite(fraction).unwrap_or(0.0) })
            }
            _ => Some(Self { whole: 0, rest: text::finite(text)? }),
        }
    }

    pub fn since(self, earlier: Self) -> f64 {
        self.whole.saturating_sub(earlier.whole) as f64 + (self.rest - earlier.rest)
    }

    pub fn in_ns(self, ns_per_unit: f64) -> i64 {
        let of_whole = self.whole.saturating_mul(ns_per_unit as i64);
        of_whole.saturating_add(scaled_ns(self.rest, ns_per_unit)).min(MOST_NS)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        Self::parse(text.trim_matches('"'))
            .ok_or_else(|| serde::de::Error::custom(format!("{text} is not a number")))
    }
}

/// An id, which one producer writes as a number and another as text.
pub fn key(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.as_f64().filter(|_| value.is_f64()).map_or_else(|| value.to_string(), |id| id.to_string()),
    }
}

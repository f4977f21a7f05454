//! The safe part of an event's fields.

use serde_json::{Map, Value};

use super::safe_list::{ACTIVITY_FIELDS, NAME_FIELDS};
use super::text;

pub fn scrub(json: &[u8]) -> Option<String> {
    Some(object(serde_json::from_slice(json).ok()?).to_string())
}

/// A key may be a user's data too, so one that is more than a word goes with its value.
fn object(fields: Map<String, Value>) -> Value {
    let is_word = |key: &str| key.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    let kept = fields.into_iter().filter(|(key, _)| is_word(key)).filter_map(|(key, whole)| {
        let kept = value(&key, whole)?;
        Some((key, kept))
    });
    Value::Object(kept.collect())
}

fn value(key: &str, whole: Value) -> Option<Value> {
    match whole {
        Value::String(text) if text::is_hex_number(&text) => Some(text.into()),
        Value::String(text) if NAME_FIELDS.contains(&key) => text::name(&text).map(Value::from),
        Value::String(text) if ACTIVITY_FIELDS.contains(&key) => text::hex(&text).map(Value::from),
        Value::String(_) => None,
        Value::Object(fields) => Some(object(fields)),
        // An array of numbers may be a text's bytes.
        Value::Array(items) => {
            let objects: Vec<Value> =
                items.into_iter().filter(Value::is_object).filter_map(|item| value(key, item)).collect();
            (!objects.is_empty()).then_some(Value::Array(objects))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => Some(whole),
    }
}

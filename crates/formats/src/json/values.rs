//! Values that JSON's producers write in more than one way.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::Result;
use crate::text;

/// A number, bare or in quotes.
#[derive(Clone, Copy, Default)]
pub struct Number(pub f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let number = value.as_f64().or_else(|| text::finite(value.as_str()?));
        number.map(Self).ok_or_else(|| serde::de::Error::custom(format!("{value} is not a number")))
    }
}

/// An id, which one producer writes as a number and another as text.
pub fn key(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.as_f64().filter(|_| value.is_f64()).map_or_else(|| value.to_string(), |id| id.to_string()),
    }
}

/// The keys of an object, with their values not yet read.
pub struct Fields<'a>(pub HashMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    pub fn raw(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).map(|value| value.get())
    }

    pub fn get<T: Deserialize<'a> + Default>(&self, name: &str) -> Result<T> {
        Ok(self.raw(name).map(serde_json::from_str).transpose()?.unwrap_or_default())
    }
}

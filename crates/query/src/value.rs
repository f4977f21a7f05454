//! One cell, with its ids turned into names.

use std::borrow::Cow;
use std::fmt;

use crate::Number;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    Json(Cow<'a, str>),
    /// Outermost frame first.
    Stack(Vec<&'a str>),
}

impl Value<'_> {
    pub fn whole(value: impl Into<i128>) -> Self {
        Self::Number(Number::Whole(value.into()))
    }

    pub fn real(value: f64) -> Self {
        Number::of_real(value).map_or(Self::Null, Self::Number)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Bool(value) => Some(Number::Whole((*value).into())),
            _ => None,
        }
    }

    /// A stack becomes its text.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Number(number) => Value::Number(number),
            Self::Json(text) => Value::Json(text.into_owned().into()),
            Self::Text(_) | Self::Stack(_) => Value::Text(self.to_string().into()),
        }
    }

    /// As it is displayed; `None` for a null.
    pub fn to_text(&self) -> Option<String> {
        if self.is_null() { None } else { Some(self.to_string()) }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Bool(value) => value.fmt(out),
            Self::Number(Number::Whole(value)) => value.fmt(out),
            Self::Number(Number::Real(value)) => value.fmt(out),
            Self::Text(text) | Self::Json(text) => text.fmt(out),
            Self::Stack(frames) => frames.join(";").fmt(out),
        }
    }
}

impl serde::Serialize for Value<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_none(),
            Self::Bool(value) => value.serialize(out),
            Self::Number(Number::Whole(value)) => match i64::try_from(*value) {
                Ok(narrow) => narrow.serialize(out),
                Err(_) => value.serialize(out),
            },
            Self::Number(Number::Real(value)) => value.serialize(out),
            Self::Text(text) => text.serialize(out),
            Self::Json(text) => match serde_json::from_str::<serde_json::Value>(text) {
                Ok(object) => object.serialize(out),
                Err(_) => text.serialize(out),
            },
            Self::Stack(frames) => frames.serialize(out),
        }
    }
}

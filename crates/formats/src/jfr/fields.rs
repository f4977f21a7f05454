//! The fields of any event, as JSON.

use serde_json::{Map, Value as Json};

use super::chunk::{Chunk, Record, Value};
use super::metadata::{Field, Shape};
use super::names::{class_name, method_name, thread_name};

/// These have columns of their own.
const COMMON: [&str; 3] = ["startTime", "eventThread", "stackTrace"];
/// Constants refer to each other, in circles too.
const MAX_DEPTH: usize = 3;
const MAX_VALUES: usize = 4096;

struct Speller<'c, 'a> {
    chunk: &'c Chunk<'a>,
    values_left: usize,
}

impl<'a> Speller<'_, 'a> {
    fn value(&mut self, field: &'a Field, value: Value<'a>, depth: usize) -> Option<Json> {
        let chunk = self.chunk;
        self.values_left = self.values_left.checked_sub(1)?;
        Some(match chunk.resolved(value) {
            Value::Number(number) if field.shape == Shape::Boolean => (number != 0).into(),
            // Java's words for no time, and for ever.
            Value::Number(i64::MIN | i64::MAX) if field.timespan.is_some() => return None,
            Value::Number(number) => match field.timespan {
                Some(unit) => chunk.header.length_ns(number, unit).into(),
                None if field.is_unsigned => (number as u64).into(),
                None => number.into(),
            },
            Value::Float(number) => number.into(),
            Value::Text(_) => chunk.text(value)?.into(),
            Value::Array(_) => {
                chunk.items(field, value).map_while(|item| self.value(field, item, depth)).collect()
            }
            Value::Record { class, .. } => match &*chunk.metadata.classes[class].name {
                "java.lang.Class" => class_name(chunk, value)?.into(),
                "java.lang.Thread" => thread_name(chunk, value)?.into(),
                "jdk.types.Method" => method_name(chunk, value)?.into(),
                _ if depth >= MAX_DEPTH => return None,
                _ => match chunk.record(value)? {
                    Record { class, values } if values.len() == 1 => {
                        self.value(&class.fields[0], values[0], depth + 1)?
                    }
                    record => self.record(&record, depth + 1).into(),
                },
            },
            Value::Null | Value::Constant { .. } => return None,
        })
    }

    fn record(&mut self, record: &Record<'a>, depth: usize) -> Map<String, Json> {
        let own = record
            .class
            .fields
            .iter()
            .zip(&record.values)
            .filter(|(field, _)| !COMMON.contains(&&*field.name));
        own.map(|(field, &value)| (field.name.clone(), self.value(field, value, depth).unwrap_or_default()))
            .collect()
    }
}

/// Lengths of time are in nanoseconds.
pub fn of<'a>(chunk: &Chunk<'a>, event: &Record<'a>) -> Map<String, Json> {
    Speller { chunk, values_left: MAX_VALUES }.record(event, 0)
}

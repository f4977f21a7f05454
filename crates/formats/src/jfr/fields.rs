//! The fields of any event, as JSON. Lengths of time are in nanoseconds.

use std::ops::Range;

use serde::Serialize;
use tracewell_base::FastMap;

use super::chunk::{Chunk, Record, Value};
use super::metadata::{Field, Shape};
use super::names::{class_name, method_name, thread_name};

/// These have columns of their own.
const COMMON: [&str; 3] = ["startTime", "eventThread", "stackTrace"];
/// Constants refer to each other, in circles too.
const MAX_DEPTH: usize = 3;
/// What comes after this much of an event is null.
const MAX_BYTES: usize = 1 << 20;

/// Spells the events of one chunk.
pub struct Speller<'c, 'a> {
    chunk: &'c Chunk<'a>,
    json: Vec<u8>,
    /// Where in that the event's first text is.
    first_text: Option<Range<usize>>,
    /// The constants that events' own fields have named, by class and key.
    constants: FastMap<(usize, u64), Box<[u8]>>,
}

impl<'c, 'a> Speller<'c, 'a> {
    pub fn new(chunk: &'c Chunk<'a>) -> Self {
        Self { chunk, json: Vec::new(), first_text: None, constants: FastMap::default() }
    }

    fn put(&mut self, value: impl Serialize) {
        // Writing to memory cannot fail.
        _ = serde_json::to_writer(&mut self.json, &value);
    }

    fn put_value(&mut self, field: &'a Field, value: Value<'a>, depth: usize) {
        let chunk = self.chunk;
        match chunk.resolved(value) {
            _ if self.json.len() > MAX_BYTES => self.put(()),
            Value::Number(number) if field.shape == Shape::Boolean => self.put(number != 0),
            // Java's words for no time, and for ever.
            Value::Number(i64::MIN | i64::MAX) if field.timespan.is_some() => self.put(()),
            Value::Number(number) => match field.timespan {
                Some(unit) => self.put(chunk.header.length_ns(number, unit)),
                None if field.is_unsigned => self.put(number as u64),
                None => self.put(number),
            },
            Value::Float(number) => self.put(number),
            Value::Text(text) => self.put(text.spelled()),
            Value::Array(_) => {
                self.json.push(b'[');
                for item in chunk.items(field, value) {
                    self.separate(b'[');
                    self.put_value(field, item, depth);
                }
                self.json.push(b']');
            }
            Value::Record { class, .. } => match &*chunk.metadata.classes[class].name {
                "java.lang.Class" => self.put(class_name(chunk, value)),
                "java.lang.Thread" => self.put(thread_name(chunk, value)),
                "jdk.types.Method" => self.put(method_name(chunk, value)),
                _ => match chunk.record(value).filter(|_| depth < MAX_DEPTH) {
                    Some(Record { class, values }) if values.len() == 1 => {
                        self.put_value(&class.fields[0], values[0], depth + 1)
                    }
                    Some(record) => self.put_record(&record, depth + 1),
                    None => self.put(()),
                },
            },
            Value::Null | Value::Constant { .. } => self.put(()),
        }
    }

    fn separate(&mut self, opening: u8) {
        if self.json.last() != Some(&opening) {
            self.json.push(b',');
        }
    }

    fn put_own_field(&mut self, field: &'a Field, value: Value<'a>) {
        let start = self.json.len();
        match value {
            Value::Constant { class, key } if let Some(known) = self.constants.get(&(class, key)) => {
                self.json.extend_from_slice(known)
            }
            Value::Constant { class, key } if start < MAX_BYTES / 2 => {
                self.put_value(field, value, 0);
                self.constants.insert((class, key), self.json[start..].into());
            }
            _ => self.put_value(field, value, 0),
        }
        if self.first_text.is_none() && self.json.get(start) == Some(&b'"') {
            self.first_text = Some(start..self.json.len());
        }
    }

    fn put_record(&mut self, record: &Record<'a>, depth: usize) {
        self.json.push(b'{');
        let fields = record.class.fields.iter().zip(&record.values);
        for (field, &value) in fields.filter(|(field, _)| !COMMON.contains(&&*field.name)) {
            self.separate(b'{');
            self.put(&field.name);
            self.json.push(b':');
            match depth {
                0 => self.put_own_field(field, value),
                _ => self.put_value(field, value, depth),
            }
        }
        self.json.push(b'}');
    }

    pub fn fields(&mut self, event: &Record<'a>) -> String {
        self.json.clear();
        self.first_text = None;
        self.put_record(event, 0);
        str::from_utf8(&self.json).unwrap_or_default().into()
    }

    /// Of the latest event.
    pub fn first_text(&self) -> Option<String> {
        serde_json::from_slice(&self.json[self.first_text.clone()?]).ok()
    }
}

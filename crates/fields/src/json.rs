//! Values as JSON, and as plain text.

use std::fmt::Write;

use tracewell_base::Guid;

use crate::decode::{Decoded, Value};
use crate::layout::{Field, Shown, Type};
use crate::text::{file_time, push_bytes, push_hex};

/// An event's activity and the one that led to it, as extra fields.
pub fn activity_fields(own: Option<Guid>, related: Option<Guid>) -> Vec<(&'static str, String)> {
    let activities = [("ActivityID", own), ("RelatedActivityID", related)];
    activities.into_iter().filter_map(|(name, guid)| Some((name, guid?.to_string()))).collect()
}

impl Decoded<'_> {
    /// Writes a JSON object: the visible fields, then `extra`. Addresses and bytes are hex strings.
    pub fn write_json(&self, json: &mut String, extra: &[(&str, String)]) {
        json.push('{');
        let fields =
            self.iter().zip(&self.layout.keys).filter(|((field, _), _)| field.shown != Shown::Hidden);
        for ((field, value), key) in fields {
            json.push_str(key);
            write_field(json, field, value, true);
            json.push(',');
        }
        for (name, text) in extra.iter().filter(|(name, _)| self.get(name).is_none()) {
            _ = write!(json, "\"{name}\":");
            write_text(json, true, |json| json.push_str(text));
            json.push(',');
        }
        close(json, '}');
    }

    /// A field as JSON shows it, but with no quotes.
    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|(field, value)| field.text(value))
    }

    /// The same for a member of a struct.
    pub fn member_text(&self, name: &str, member: &str) -> Option<String> {
        let (Field { stored: Type::Struct(members), count: None, .. }, Value::List(values)) =
            self.get(name)?
        else {
            return None;
        };
        members
            .iter()
            .zip(values)
            .find(|(field, _)| field.name == member)
            .map(|(field, value)| field.text(value))
    }
}

impl Field {
    /// One of its values as JSON shows it, but with no quotes.
    pub fn text(&self, value: &Value) -> String {
        let mut text = String::new();
        write_field(&mut text, self, value, false);
        text
    }
}

fn close(json: &mut String, bracket: char) {
    if json.ends_with(',') {
        json.pop();
    }
    json.push(bracket);
}

/// Writes what `push` adds, as a JSON string if `is_quoted`.
#[inline]
fn write_text(out: &mut String, is_quoted: bool, push: impl FnOnce(&mut String)) {
    if !is_quoted {
        return push(out);
    }
    let quote = out.len();
    out.push('"');
    push(out);
    // Without an early exit, this is done many bytes at a time.
    let is_special = |byte| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if out.as_bytes()[quote + 1..].iter().fold(false, |found, &byte| found | is_special(byte)) {
        let escaped = serde_json::to_string(&out[quote + 1..]).unwrap_or_default();
        out.truncate(quote);
        out.push_str(&escaped);
    } else {
        out.push('"');
    }
}

fn write_field(out: &mut String, field: &Field, value: &Value, is_quoted: bool) {
    match value {
        _ if field.count.is_some() && field.shown == Shown::Characters => {
            let units = value.numbers().map(|unit| unit as u16);
            let text = String::from_utf16_lossy(&units.take_while(|&unit| unit != 0).collect::<Vec<_>>());
            write_text(out, is_quoted, |out| out.push_str(&text));
        }
        Value::Numbers(..) => {
            out.push('[');
            for number in value.numbers() {
                write_integer(out, field, &Value::Unsigned(number), true);
                out.push(',');
            }
            close(out, ']');
        }
        Value::List(items) if field.count.is_some() => {
            out.push('[');
            for item in items {
                write_item(out, field, item, true);
                out.push(',');
            }
            close(out, ']');
        }
        _ => write_item(out, field, value, is_quoted),
    }
}

fn write_item(out: &mut String, field: &Field, value: &Value, is_quoted: bool) {
    match (value, &field.stored) {
        (Value::List(values), Type::Struct(members)) => {
            out.push('{');
            for (member, value) in members.iter().zip(values).filter(|pair| pair.0.shown != Shown::Hidden) {
                write_text(out, true, |out| out.push_str(&member.name));
                out.push(':');
                write_field(out, member, value, true);
                out.push(',');
            }
            close(out, '}');
        }
        (Value::Bytes(bytes), _) => write_text(out, is_quoted, |out| push_bytes(out, field, bytes)),
        (Value::Float(number), _) if !number.is_finite() => {
            write_text(out, is_quoted, |out| _ = write!(out, "{number}"))
        }
        (&Value::Float(number), Type::Float) => _ = write!(out, "{:?}", number as f32),
        (Value::Float(number), _) => _ = write!(out, "{number:?}"),
        (&Value::Signed(ticks), Type::FileTime) if let Some(time) = file_time(ticks) => {
            write_text(out, is_quoted, |out| out.push_str(&time))
        }
        _ => write_integer(out, field, value, is_quoted),
    }
}

fn write_integer(out: &mut String, field: &Field, value: &Value, is_quoted: bool) {
    let bits = value.bits().unwrap_or_default();
    let mut name = String::new();
    match (&field.shown, &field.stored) {
        (Shown::Hex, &Type::Signed(size @ 1..8)) => {
            write_text(out, is_quoted, |out| push_hex(out, bits & ((1 << (8 * size)) - 1)))
        }
        (Shown::Hex, _) => write_text(out, is_quoted, |out| push_hex(out, bits)),
        (Shown::Bool, _) => out.push_str(if bits == 0 { "false" } else { "true" }),
        (Shown::Characters, _) => write_text(out, is_quoted, |out| out.extend(char::from_u32(bits as u32))),
        (Shown::Named(names), _) if names.push_name(&mut name, bits) => {
            write_text(out, is_quoted, |out| out.push_str(&name))
        }
        (_, Type::Signed(_) | Type::ZigzagVarint | Type::FileTime) => {
            out.push_str(itoa::Buffer::new().format(bits as i64))
        }
        _ => out.push_str(itoa::Buffer::new().format(bits)),
    }
}

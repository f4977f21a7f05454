//! The text of an event, with inserts such as `%1` or `%10!08x!` that stand for its fields.

use std::fmt::Write;

use tracewell_fields::{Decoded, Field, Type, Value};

/// Far more than any format asks for.
const MAX_WIDTH: usize = 256;

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Text(String),
    /// A field's position, and a `printf` format with no `%`.
    Insert(usize, String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message(Vec<Part>);

impl Message {
    /// `first` is the number of the insert that stands for the first field.
    pub fn parse(mut rest: &str, first: usize) -> Self {
        let mut parts = Vec::new();
        while let Some((text, after)) = rest.split_once('%') {
            parts.push(Part::Text(text.into()));
            let (digits, after) =
                after.split_at(after.bytes().take(2).take_while(u8::is_ascii_digit).count());
            rest = after;
            if let Ok(number) = digits.parse::<usize>() {
                let format;
                (format, rest) =
                    rest.strip_prefix('!').and_then(|rest| rest.split_once('!')).unwrap_or(("", rest));
                parts.extend(number.checked_sub(first).map(|position| Part::Insert(position, format.into())));
                continue;
            }
            let (escaped, len) = match rest.as_bytes().first() {
                Some(b'n') => ("\n", 1),
                Some(b't') => ("\t", 1),
                Some(b'b') => (" ", 1),
                Some(b'r') => ("", 1),
                Some(b'%') => ("%", 1),
                Some(b'.' | b'!') => ("", 0),
                _ => ("%", 0),
            };
            parts.push(Part::Text(escaped.into()));
            rest = &rest[len..];
        }
        parts.push(Part::Text(rest.into()));
        Self(parts)
    }

    /// The letter that ends the format of a field's first insert.
    pub fn conversion(&self, field: usize) -> Option<char> {
        self.0.iter().find_map(|part| match part {
            Part::Insert(position, format) if *position == field => format.chars().next_back(),
            _ => None,
        })
    }

    pub fn format(&self, fields: &Decoded) -> String {
        /// Bounds a message that repeats a long field.
        const MAX_BYTES: usize = 1 << 18;
        let mut text = String::new();
        for part in &self.0 {
            match part {
                _ if text.len() > MAX_BYTES => break,
                Part::Text(part) => text.push_str(part),
                Part::Insert(position, format) => match fields.iter().nth(*position) {
                    Some((field, value)) => insert(&mut text, field, value, format),
                    None => text.push('?'),
                },
            }
        }
        text.trim().into()
    }
}

fn insert(text: &mut String, field: &Field, value: &Value, format: &str) {
    let bits = value.bits().map(|bits| match field.stored {
        Type::Signed(size @ 1..8) => bits & ((1 << (8 * size)) - 1),
        _ => bits,
    });
    let (flags, rest) = format.split_at(format.bytes().take_while(|byte| b"-+ #0".contains(byte)).count());
    let leading_number = |text: &str| text.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
    let precision = rest.split_once('.').and_then(|(_, rest)| leading_number(rest));
    let prefix = if flags.contains('#') { "0x" } else { "" };
    let shown = match (format.chars().next_back(), bits, value) {
        (Some('x'), Some(bits), _) => format!("{prefix}{bits:x}"),
        (Some('X'), Some(bits), _) => format!("{prefix}{bits:X}"),
        (Some('o'), Some(bits), _) => format!("{bits:o}"),
        (Some('p'), Some(bits), _) => format!("{bits:016X}"),
        (Some('u'), Some(bits), _) => bits.to_string(),
        (Some('f'), _, Value::Float(number)) => format!("{number:.*}", precision.unwrap_or(6).min(MAX_WIDTH)),
        _ => field.text(value),
    };
    let width = leading_number(rest).unwrap_or(0).min(MAX_WIDTH);
    _ = match shown.strip_prefix('-') {
        _ if flags.contains('-') => write!(text, "{shown:<width$}"),
        Some(digits) if flags.contains('0') => write!(text, "-{digits:0>0$}", width.saturating_sub(1)),
        None if flags.contains('0') => write!(text, "{shown:0>width$}"),
        _ => write!(text, "{shown:>width$}"),
    };
}

//! The arguments of a track event.

use serde_json::{Map, Value as Json};

use super::interned::{Interned, table};
use super::wire::Value;

const DEBUG_ANNOTATIONS: u32 = 4;
const TASK_EXECUTION: u32 = 5;
const LOG_MESSAGE: u32 = 21;
const MAX_DEPTH: usize = 32;

fn name_of(annotation: Value<'_>, interned: &Interned) -> String {
    let listed = || interned.string(table::ANNOTATION_NAMES, annotation.get(1).number);
    annotation.find(10).unwrap_or_else(listed).text().into()
}

/// Takes a `DebugAnnotation.NestedValue`, as older writers have them.
fn nested(value: Value<'_>, depth: usize) -> Json {
    let inner = |number| value.all(number).filter(|_| depth < MAX_DEPTH).map(|item| nested(item, depth + 1));
    let plain = |(number, value): (u32, Value<'_>)| match number {
        5 => Some(value.signed().into()),
        6 => Some(value.float().into()),
        7 => Some((value.number != 0).into()),
        8 => Some(value.text().into()),
        _ => None,
    };
    match value.get(1).number {
        1 => value.all(2).map(|key| key.text().into_owned()).zip(inner(3)).collect(),
        2 => inner(4).collect(),
        _ => value.fields().find_map(plain).unwrap_or_default(),
    }
}

fn value_of(annotation: Value<'_>, interned: &Interned, depth: usize) -> Json {
    let inner = |item| value_of(item, interned, depth + 1);
    let of_field = |(number, value): (u32, Value<'_>)| match number {
        2 => Some((value.number != 0).into()),
        3 => Some(value.number.into()),
        4 => Some(value.signed().into()),
        5 => Some(value.float().into()),
        6 => Some(value.text().into()),
        7 => Some(format!("{:#x}", value.number).into()),
        8 => Some(nested(value, depth)),
        9 => Some(serde_json::from_slice(value.bytes).unwrap_or_else(|_| value.text().into())),
        11 => Some(annotation.all(11).map(|entry| (name_of(entry, interned), inner(entry))).collect()),
        12 => Some(annotation.all(12).map(inner).collect()),
        17 => Some(interned.string(table::ANNOTATION_TEXTS, value.number).text().into()),
        _ => None,
    };
    annotation.fields().filter(|_| depth < MAX_DEPTH).find_map(of_field).unwrap_or_default()
}

pub fn all(event: Value<'_>, interned: &Interned) -> Map<String, Json> {
    let argument = |(number, value): (u32, Value<'_>)| match number {
        DEBUG_ANNOTATIONS => Some((name_of(value, interned), value_of(value, interned, 0))),
        LOG_MESSAGE => {
            Some(("message".into(), interned.string(table::LOG_BODIES, value.get(2).number).text().into()))
        }
        _ => None,
    };
    event.fields().filter_map(argument).collect()
}

/// What tells a slice from others of its name: the function that posted its task, or its first text.
pub fn detail<'a>(event: Value<'a>, interned: &'a Interned) -> Option<Value<'a>> {
    let text = |(number, value): (u32, Value<'a>)| match number {
        6 => Some(value),
        17 => Some(interned.string(table::ANNOTATION_TEXTS, value.number)),
        _ => None,
    };
    event.fields().find_map(|(number, value)| match number {
        DEBUG_ANNOTATIONS => value.fields().find_map(text),
        TASK_EXECUTION => interned.entry(table::SOURCE_LOCATIONS, value.get(1).number)?.find(3),
        _ => None,
    })
}

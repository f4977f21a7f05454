//! The fields of events as columns.
//!
//! A trace stores an event's fields as a JSON object. Each object is read once, for all the fields that a question
//! names. A cell keeps the type that its own event gave it, and a 64-bit integer keeps every digit.

use std::borrow::Cow;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use tracewell_model::{Batch, Column, TimeRange};

use crate::extended::read_with_added;
use crate::{Error, Field, FieldKind, Relation, Result, Role, Scan, Unit, Value, mixed};

/// Which member of an event's object is meant.
#[derive(Clone, Debug)]
pub struct Key {
    /// `a.b` also reaches `b` inside `a`.
    path: String,
    ignores_case: bool,
}

/// How well a member's name fits a key. Of two members that fit, the better one is taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    None,
    /// The key goes on inside it.
    Parent,
    OtherCase,
    Exact,
}

impl Key {
    /// Matches in any letter case.
    pub fn new(path: &str) -> Self {
        Self { path: path.into(), ignores_case: true }
    }

    /// What a user means by `name` in a relation that has these `columns`; `None` if it is just one of those.
    ///
    /// A name that differs from a column's only in its case is a field's if an event spells one so. The name of
    /// the column that holds the fields, and a dot, make any name a field's.
    pub fn of_name(name: &str, columns: &[Field]) -> Option<Self> {
        let offered = || columns.iter().filter(|column| column.is_offered());
        if offered().any(|column| column.name == name) {
            return None;
        }
        let holder = offered().find(|column| column.role == Some(Role::EventFields))?;
        Some(match name.split_once('.') {
            Some((first, path)) if first.eq_ignore_ascii_case(&holder.name) => Self::new(path),
            _ => Self {
                path: name.into(),
                ignores_case: !offered().any(|column| column.name.eq_ignore_ascii_case(name)),
            },
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether it means a member with this name, and not something inside one.
    pub fn names(&self, member: &str) -> bool {
        self.fit(member) >= Fit::OtherCase
    }

    #[inline]
    fn fit(&self, member: &str) -> Fit {
        let Some((start, rest)) = self.path.as_bytes().split_at_checked(member.len()) else {
            return Fit::None;
        };
        match rest.first() {
            None if start == member.as_bytes() => Fit::Exact,
            None if self.ignores_case && start.eq_ignore_ascii_case(member.as_bytes()) => Fit::OtherCase,
            Some(b'.') if start.eq_ignore_ascii_case(member.as_bytes()) => Fit::Parent,
            _ => Fit::None,
        }
    }

    /// What the rest of the key reaches inside a member that is its parent.
    fn inside(&self, member: &str, value: &Member<'_>) -> Value<'static> {
        let Member::Nested(json) = value else { return Value::Null };
        let found = self.path[member.len() + 1..].split('.').try_fold(json, |json, step| {
            let members = json.as_object()?;
            let in_other_case = || members.iter().find(|(name, _)| name.eq_ignore_ascii_case(step));
            members.get(step).or_else(|| in_other_case().map(|(_, value)| value))
        });
        match found {
            None | Some(Json::Null) => Value::Null,
            Some(Json::Bool(value)) => Value::Bool(*value),
            Some(Json::Number(number)) => match number.as_i128() {
                Some(whole) => Value::whole(whole),
                None => number.as_f64().map_or(Value::Null, Value::real),
            },
            Some(Json::String(text)) => Value::Text(text.clone().into()),
            Some(nested) => Value::Json(nested.to_string().into()),
        }
    }
}

/// A JSON value that borrows its text where it can.
enum Member<'a> {
    Plain(Value<'a>),
    Nested(Json),
}

impl<'a> Member<'a> {
    fn to_value(&self) -> Value<'a> {
        match self {
            Self::Plain(value) => value.clone(),
            Self::Nested(json) => Value::Json(json.to_string().into()),
        }
    }
}

impl<'de> Deserialize<'de> for Member<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> std::result::Result<Self, D::Error> {
        json.deserialize_any(MemberVisitor)
    }
}

struct MemberVisitor;

impl<'de> Visitor<'de> for MemberVisitor {
    type Value = Member<'de>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> std::result::Result<Self::Value, E> {
        Ok(Member::Plain(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> std::result::Result<Self::Value, E> {
        Ok(Member::Plain(Value::Bool(value)))
    }

    fn visit_i64<E>(self, value: i64) -> std::result::Result<Self::Value, E> {
        Ok(Member::Plain(Value::whole(value)))
    }

    fn visit_u64<E>(self, value: u64) -> std::result::Result<Self::Value, E> {
        Ok(Member::Plain(Value::whole(value)))
    }

    fn visit_f64<E>(self, value: f64) -> std::result::Result<Self::Value, E> {
        Ok(Member::Plain(Value::real(value)))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> std::result::Result<Self::Value, E> {
        Ok(Member::Plain(Value::Text(Cow::Borrowed(text))))
    }

    fn visit_str<E>(self, text: &str) -> std::result::Result<Self::Value, E> {
        Ok(Member::Plain(Value::Text(Cow::Owned(text.into()))))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> std::result::Result<Self::Value, A::Error> {
        Json::deserialize(SeqAccessDeserializer::new(items)).map(Member::Nested)
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> std::result::Result<Self::Value, A::Error> {
        Json::deserialize(MapAccessDeserializer::new(members)).map(Member::Nested)
    }
}

#[derive(serde::Deserialize)]
#[serde(transparent)]
struct MemberName<'a>(#[serde(borrow)] Cow<'a, str>);

/// The best member so far for one key.
struct Found<'a> {
    fit: Fit,
    value: Value<'a>,
}

/// Fills in `found` from one object, and passes over the members that no key names.
struct ObjectVisitor<'a, 'de> {
    keys: &'a [Key],
    found: &'a mut [Found<'de>],
}

impl<'de> Visitor<'de> for ObjectVisitor<'_, 'de> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> std::result::Result<(), A::Error> {
        while let Some(MemberName(name)) = members.next_key()? {
            if self.keys.iter().all(|key| key.fit(&name) == Fit::None) {
                members.next_value::<IgnoredAny>()?;
                continue;
            }
            let member: Member<'de> = members.next_value()?;
            for (key, found) in self.keys.iter().zip(&mut *self.found) {
                let fit = key.fit(&name);
                if fit > found.fit {
                    let value =
                        if fit == Fit::Parent { key.inside(&name, &member) } else { member.to_value() };
                    *found = Found { fit, value };
                }
            }
        }
        Ok(())
    }
}

/// A mixed column for each key, from a column of JSON objects.
pub fn decode(objects: &Column, keys: &[Key]) -> Vec<Column> {
    let mut columns: Vec<mixed::Builder> = keys.iter().map(|_| mixed::Builder::default()).collect();
    let mut found = Vec::new();
    for row in 0..objects.len() {
        found.resize_with(keys.len(), || Found { fit: Fit::None, value: Value::Null });
        if let Some(Ok(json)) = objects.bytes(row).map(str::from_utf8) {
            // A damaged object gives the members before the damage.
            _ = serde_json::Deserializer::from_str(json)
                .deserialize_map(ObjectVisitor { keys, found: &mut found });
        }
        for (column, found) in columns.iter_mut().zip(found.drain(..)) {
            column.push(&found.value);
        }
    }
    columns.into_iter().map(mixed::Builder::finish).collect()
}

/// The column for one of the events' fields.
pub fn describe(name: &str, unit: Option<Unit>) -> Field {
    Field::new(name.to_owned(), "One of the event's own fields.", FieldKind::Mixed(unit))
}

/// For each key, whether some event of `relation` has such a field.
pub fn find(relation: &Arc<dyn Relation>, keys: &[Key]) -> Result<Vec<bool>> {
    let mut is_found = vec![false; keys.len()];
    let Some(objects) = relation.role(Role::EventFields).filter(|_| !keys.is_empty()) else {
        return Ok(is_found);
    };
    // A few rows at a time, since the first ones mostly tell.
    const ROWS_AT_ONCE: usize = 256;
    let look = |batch: Batch| {
        let mut is_here = vec![false; keys.len()];
        for objects in &batch.columns {
            for first in (0..batch.rows).step_by(ROWS_AT_ONCE) {
                let some = objects.pick(first..batch.rows.min(first + ROWS_AT_ONCE));
                for (is_here, column) in is_here.iter_mut().zip(decode(&some, keys)) {
                    *is_here |= (0..column.len()).any(|row| column.bytes(row).is_some());
                }
                if !is_here.contains(&false) {
                    break;
                }
            }
        }
        is_here
    };
    Scan::new(relation.clone()).run(&[objects], look, |is_here| {
        is_found.iter_mut().zip(is_here).for_each(|(is_found, is_here)| *is_found |= is_here);
        if is_found.contains(&false) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(is_found)
}

/// A relation of events, with some of their fields as further columns.
pub struct WithFields {
    inner: Arc<dyn Relation>,
    objects: usize,
    fields: Vec<Field>,
    keys: Vec<Key>,
}

impl WithFields {
    pub fn new(inner: Arc<dyn Relation>) -> Result<Self> {
        let objects = inner
            .role(Role::EventFields)
            .ok_or_else(|| Error::Request("these rows have no fields".into()))?;
        Ok(Self { fields: inner.fields().to_vec(), objects, inner, keys: Vec::new() })
    }

    pub fn add(&mut self, field: Field, key: Key) {
        self.fields.push(field);
        self.keys.push(key);
    }
}

impl Relation for WithFields {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> usize {
        self.inner.row_count()
    }

    fn groups(&self, range: TimeRange) -> Vec<usize> {
        self.inner.groups(range)
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        let inner_count = self.inner.fields().len();
        let mut wanted: Vec<usize> =
            fields.iter().filter_map(|field| field.checked_sub(inner_count)).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let keys: Vec<Key> = wanted.iter().map(|&number| self.keys[number].clone()).collect();
        let mut decoded = Vec::new();
        if !keys.is_empty() {
            for objects in &self.inner.read(group, &[self.objects])?.columns {
                decoded = decode(objects, &keys);
            }
        }
        read_with_added(&*self.inner, group, fields, |number| {
            let column = &mut decoded[wanted.partition_point(|&other| other < number)];
            Ok(std::mem::replace(column, Column::Int(Default::default())))
        })
    }
}

//! What a column means, and how one of its cells becomes a value.

use std::borrow::Cow;
use std::sync::Arc;

use tracewell_base::hex;
use tracewell_model::{Column, Id, Kind, NameId, StackId};

use crate::Analysis;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// A number that identifies something, such as a pid. It is never summed.
    Identifier,
    Count,
    /// Nanoseconds from the start of the trace.
    Time,
    /// Nanoseconds.
    Duration,
    Bytes,
    Percent,
}

impl Unit {
    /// Column names carry their units.
    pub(crate) fn of_column(name: &str) -> Self {
        match name {
            "time_ns" | "start_ns" | "end_ns" | "first_ns" | "last_ns" => Self::Time,
            "pid" | "tid" | "number" | "generation" | "cpu" | "exit_code" | "bits" | "line" | "priority"
            | "depth" | "result" | "offset" | "object" | "owner" | "dominator" | "source" | "target"
            | "scenario" => Self::Identifier,
            _ if name.ends_with("_ns") => Self::Duration,
            _ if name.ends_with("bytes") => Self::Bytes,
            _ if name.ends_with("percent") => Self::Percent,
            _ if ["_pid", "_tid", "_id", "_port"].iter().any(|end| name.ends_with(end)) => Self::Identifier,
            _ => Self::Count,
        }
    }

    /// From the word that a sample kind stores.
    pub(crate) fn of_samples(unit: &str) -> Self {
        match unit {
            "ns" => Self::Duration,
            "bytes" => Self::Bytes,
            _ => Self::Count,
        }
    }
}

#[derive(Clone, Debug)]
pub enum FieldKind {
    Number(Unit),
    Bool,
    Address,
    Text,
    /// Text that holds JSON.
    Json,
    Bytes,
    /// Ids of the trace's strings.
    Name,
    /// Positions in a list of distinct texts.
    Label(Arc<[String]>),
    Stack,
    /// Stacks that are known only by their names, as a pivot's keys are.
    NamedStack,
    /// Ids that only this crate reads.
    Internal,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Cow<'static, str>,
    pub description: Cow<'static, str>,
    pub kind: FieldKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Cow<'a, str>),
    Json(Cow<'a, str>),
    /// Outermost frame first.
    Stack(Vec<&'a str>),
}

impl std::fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Bool(value) => value.fmt(out),
            Self::Int(value) => value.fmt(out),
            Self::Float(value) => value.fmt(out),
            Self::Text(text) | Self::Json(text) => text.fmt(out),
            Self::Stack(frames) => frames.join(";").fmt(out),
        }
    }
}

impl Value<'_> {
    /// Whole numbers become integers, so that they print without a point.
    pub fn number(value: f64) -> Self {
        if value.fract() == 0.0 && value.abs() < 9e18 {
            Self::Int(value as i64)
        } else if value.is_finite() {
            Self::Float(value)
        } else {
            Self::Null
        }
    }
}

impl FieldKind {
    pub(crate) fn nulls(&self, rows: usize) -> Column {
        Column::nulls(
            if matches!(self, Self::Text | Self::Json | Self::Bytes) { Kind::Text } else { Kind::Int64 },
            rows,
        )
    }
}

impl Field {
    pub fn new(
        name: impl Into<Cow<'static, str>>,
        description: impl Into<Cow<'static, str>>,
        kind: FieldKind,
    ) -> Self {
        Self { name: name.into(), description: description.into(), kind }
    }

    pub fn unit(&self) -> Option<Unit> {
        if let FieldKind::Number(unit) = self.kind { Some(unit) } else { None }
    }

    pub fn value<'a>(&'a self, analysis: &'a Analysis, column: &'a Column, row: usize) -> Value<'a> {
        let index = || column.int(row).map(|index| index as usize);
        let value = match &self.kind {
            FieldKind::Number(_) | FieldKind::Internal => {
                column.int(row).map(Value::Int).or_else(|| column.number(row).map(Value::number))
            }
            FieldKind::Bool => column.int(row).map(|value| Value::Bool(value != 0)),
            FieldKind::Address => column.int(row).map(|bits| Value::Text(format!("{bits:#x}").into())),
            FieldKind::Text => column.text(row).map(Value::Text),
            FieldKind::Json => column.text(row).map(Value::Json),
            FieldKind::Bytes => column.bytes(row).map(|bytes| Value::Text(hex(bytes).into())),
            FieldKind::Name => {
                index().map(|name| Value::Text(analysis.trace.names.text(NameId::new(name)).into()))
            }
            FieldKind::Label(labels) => index().map(|label| Value::Text(labels[label].as_str().into())),
            FieldKind::Stack => index().map(|stack| Value::Stack(analysis.stack_names(StackId::new(stack)))),
            FieldKind::NamedStack => {
                index().map(|node| Value::Stack(analysis.named_stacks().path(node as u32)))
            }
        };
        value.unwrap_or(Value::Null)
    }
}

impl serde::Serialize for Value<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_none(),
            Self::Bool(value) => value.serialize(out),
            Self::Int(value) => value.serialize(out),
            Self::Float(value) => value.serialize(out),
            Self::Text(text) => text.serialize(out),
            Self::Json(text) => match serde_json::from_str::<serde_json::Value>(text) {
                Ok(object) => object.serialize(out),
                Err(_) => text.serialize(out),
            },
            Self::Stack(frames) => frames.serialize(out),
        }
    }
}

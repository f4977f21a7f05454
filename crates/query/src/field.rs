//! What a column means, and how one of its cells becomes a value.

use std::borrow::Cow;
use std::sync::Arc;

use tracewell_base::{FastMap, hex};
use tracewell_model::{Column, Kind, NULL};

use crate::mixed::cells;
use crate::{Labels, Number, Role, StackNames, Unit, Value};

#[derive(Clone)]
pub enum FieldKind {
    Number(Unit),
    Bool,
    Address,
    Text,
    /// Text that holds JSON.
    Json,
    Bytes,
    /// Each cell has a type of its own. The unit, where one is known, is that of its numbers.
    Mixed(Option<Unit>),
    /// Positions in a list of texts.
    Label(Arc<dyn Labels>),
    /// Ids of stacks.
    Stack(Arc<dyn StackNames>),
    /// Nodes of the tree of stacks, as a pivot's keys are.
    StackNode(Arc<dyn StackNames>),
    /// Ids that users are not shown.
    Internal,
}

impl FieldKind {
    pub(crate) fn holds_bytes(&self) -> bool {
        matches!(self, Self::Text | Self::Json | Self::Bytes | Self::Mixed(_))
    }

    pub fn nulls(&self, rows: usize) -> Column {
        Column::nulls(if self.holds_bytes() { Kind::Bytes } else { Kind::Int64 }, rows)
    }
}

#[derive(Clone)]
pub struct Field {
    pub name: Cow<'static, str>,
    pub description: Cow<'static, str>,
    pub kind: FieldKind,
    pub role: Option<Role>,
    /// Whether rows that differ in it do not add up.
    pub marks_unlike_rows: bool,
}

impl Field {
    pub fn new(
        name: impl Into<Cow<'static, str>>,
        description: impl Into<Cow<'static, str>>,
        kind: FieldKind,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            kind,
            role: None,
            marks_unlike_rows: false,
        }
    }

    pub fn in_role(self, role: impl Into<Option<Role>>) -> Self {
        Self { role: role.into(), ..self }
    }

    pub fn is_offered(&self) -> bool {
        !matches!(self.kind, FieldKind::Internal)
    }

    pub fn unit(&self) -> Option<Unit> {
        match self.kind {
            FieldKind::Number(unit) => Some(unit),
            FieldKind::Mixed(unit) => unit,
            _ => None,
        }
    }

    /// Whether a row of totals holds the sum of its rows' values for it.
    pub fn is_summed_in_totals(&self) -> bool {
        matches!(self.role, Some(Role::Weight | Role::Count))
    }

    pub fn may_hold_numbers(&self) -> bool {
        matches!(self.kind, FieldKind::Number(_) | FieldKind::Bool | FieldKind::Mixed(_))
    }

    #[inline]
    pub fn number(&self, column: &Column, row: usize) -> Option<Number> {
        match (&self.kind, column) {
            (FieldKind::Mixed(_), _) => cells::number(column, row),
            (_, Column::Float(_)) => Number::of_real(column.number(row)?),
            _ => Some(Number::Whole(column.int(row)?.into())),
        }
    }

    pub fn value<'a>(&'a self, column: &'a Column, row: usize) -> Value<'a> {
        let id = || column.int(row).map(|id| id as usize);
        let value = match &self.kind {
            FieldKind::Number(_) | FieldKind::Internal => self.number(column, row).map(Value::Number),
            FieldKind::Bool => column.int(row).map(|value| Value::Bool(value != 0)),
            FieldKind::Address => column.int(row).map(|bits| Value::Text(format!("{bits:#x}").into())),
            FieldKind::Text => column.text(row).map(Value::Text),
            FieldKind::Json => column.text(row).map(Value::Json),
            FieldKind::Bytes => column.bytes(row).map(|bytes| Value::Text(hex(bytes).into())),
            FieldKind::Mixed(_) => Some(cells::value(column, row)),
            FieldKind::Label(labels) => id().map(|label| Value::Text(labels.text(label).into())),
            FieldKind::Stack(stacks) => id().map(|stack| Value::Stack(stacks.frames(stack))),
            FieldKind::StackNode(stacks) => id().map(|node| Value::Stack(stacks.tree().path(node as u32))),
        };
        value.unwrap_or(Value::Null)
    }
}

/// A kind that lists the distinct texts, and the position of each text in that list.
pub fn distinct_labels<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> (FieldKind, Vec<i64>) {
    let mut labels = Vec::new();
    let mut known = FastMap::default();
    let mut position_of = |text: &'a str| {
        *known.entry(text).or_insert_with(|| {
            labels.push(text.to_owned());
            labels.len() as i64 - 1
        })
    };
    let positions = texts.map(|text| text.map_or(NULL, &mut position_of)).collect();
    (FieldKind::Label(Arc::new(labels)), positions)
}

//! Rows as the page gets them.

use serde::Serialize;
use serde_json::Value as Json;
use tracewell_query::{self as query, FieldKind, Number, Relation, Role, Rows, Unit, Value};
use ts_rs::TS;

#[derive(Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "FieldKind")]
enum Kind {
    Number,
    Bool,
    Address,
    Text,
    Json,
    Stack,
    /// Each cell has a type of its own.
    Mixed,
}

#[derive(Serialize, TS)]
pub struct Field {
    name: String,
    description: String,
    kind: Kind,
    unit: Option<Unit>,
    role: Option<Role>,
}

impl Field {
    pub fn new(field: &query::Field) -> Self {
        let kind = match field.kind {
            FieldKind::Number(_) | FieldKind::Internal => Kind::Number,
            FieldKind::Bool => Kind::Bool,
            FieldKind::Address => Kind::Address,
            FieldKind::Text | FieldKind::Bytes | FieldKind::Label(_) => Kind::Text,
            FieldKind::Json => Kind::Json,
            FieldKind::Stack(_) | FieldKind::StackNode(_) => Kind::Stack,
            FieldKind::Mixed(_) => Kind::Mixed,
        };
        Self {
            name: field.name.to_string(),
            description: field.description.to_string(),
            kind,
            unit: field.unit(),
            role: field.role,
        }
    }

    pub fn named(self, name: String) -> Self {
        Self { name, ..self }
    }
}

/// A stack is its names, outermost first. A whole number that JavaScript would round is its digits, as text.
#[derive(Serialize, TS)]
#[ts(type = "null | boolean | number | string | string[] | { [field: string]: unknown }")]
pub struct Cell(Json);

fn keep_every_digit(json: &mut Json) {
    match json {
        Json::Number(number) if number.as_i128().is_some_and(|whole| !Number::Whole(whole).fits_f64()) => {
            *json = number.to_string().into();
        }
        Json::Array(items) => items.iter_mut().for_each(keep_every_digit),
        Json::Object(members) => members.values_mut().for_each(keep_every_digit),
        _ => {}
    }
}

impl Cell {
    pub fn new(value: &Value<'_>) -> Self {
        let mut json = serde_json::to_value(value).unwrap_or_else(|_| value.to_string().into());
        keep_every_digit(&mut json);
        Self(json)
    }

    pub fn of_number(number: Option<Number>) -> Self {
        Self::new(&number.map_or(Value::Null, Value::Number))
    }
}

#[derive(Serialize, TS)]
pub struct Table {
    fields: Vec<Field>,
    rows: Vec<Vec<Cell>>,
    /// How many rows there are on all pages.
    total: usize,
}

impl Table {
    pub fn new(rows: &Rows, total: usize) -> Self {
        Self {
            fields: rows.fields().iter().filter(|field| field.is_offered()).map(Field::new).collect(),
            rows: rows.iter().map(|row| row.cells().map(|(_, value)| Cell::new(&value)).collect()).collect(),
            total,
        }
    }

    pub fn whole(rows: &Rows) -> Self {
        Self::new(rows, rows.len())
    }

    /// Gives its first columns these names.
    pub fn named(mut self, names: Vec<String>) -> Self {
        self.fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name);
        self
    }

    /// `change` is given the name of each text's column too.
    pub fn with_texts(mut self, change: impl Fn(&str, &str) -> String) -> Self {
        for (field, cell) in self.rows.iter_mut().flat_map(|row| self.fields.iter().zip(row)) {
            if let Cell(Json::String(text)) = cell {
                *text = change(&field.name, text);
            }
        }
        self
    }
}

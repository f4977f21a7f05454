//! The values of one event, by name.

use serde_json::{Map, Value};
use tracewell_query::Row;

#[derive(Clone, Default, PartialEq)]
pub struct Fields(Map<String, Value>);

impl Fields {
    pub fn of_columns(row: Row<'_>, columns: &[&str]) -> Self {
        Self(columns.iter().map(|&column| (column.into(), serde_json::json!(row.value(column)))).collect())
    }

    /// Those that only its kind of event has.
    pub fn own_of(event: Row<'_>) -> Self {
        Self(event.text("fields").and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    pub fn with_all(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    /// Empty if there is none.
    pub fn text(&self, name: &str) -> String {
        match self.get(name) {
            None => String::new(),
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
        }
    }

    /// A number, or an address's bits.
    pub fn int(&self, name: &str) -> Option<i64> {
        let value = self.get(name)?;
        let bits = || value.as_u64().or_else(|| tracewell_base::parse_whole(value.as_str()?));
        value.as_i64().or_else(|| bits().map(u64::cast_signed))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name)?.as_bool()
    }
}

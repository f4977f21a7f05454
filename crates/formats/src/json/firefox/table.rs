//! A table of either format. The processed one has an array for each column. Gecko's has rows under `data`, and each
//! column's position under `schema`.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::error::Result;
use crate::json::unread::{Fields, Items, Json};
use crate::text;

pub const NS_PER_MS: f64 = 1e6;

/// We use only numbers, bare or in quotes, and take anything else for null.
#[derive(Clone, Copy, Default)]
pub struct Cell(pub Option<f64>);

impl<'de> Deserialize<'de> for Cell {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        Ok(Self(value.as_f64().or_else(|| text::finite(value.as_str()?))))
    }
}

impl Cell {
    /// The row of a table that it names. Null and -1 name none.
    pub fn position(self) -> Option<usize> {
        self.0.filter(|&number| number >= 0.0).map(|number| number as usize)
    }
}

#[derive(Default)]
pub struct Table {
    pub fields: Fields,
    schema: Option<HashMap<String, usize>>,
}

impl Table {
    /// One that is missing or null has no rows.
    pub fn of(json: Option<&Json>) -> Result<Self> {
        let Some(json) = json.filter(|json| json.is_object().unwrap_or(true)) else {
            return Ok(Self::default());
        };
        let fields = json.fields()?;
        Ok(Self { schema: fields.get("schema")?, fields })
    }

    pub fn has(&self, column: &str) -> bool {
        self.schema
            .as_ref()
            .map_or(self.fields.unread(column).is_some(), |schema| schema.contains_key(column))
    }

    /// Visits these cells of each row, of which there are as many as the first column has.
    pub fn each<const N: usize>(&self, columns: [&str; N], mut visit: impl FnMut([Cell; N])) -> Result<()> {
        if let Some(schema) = &self.schema {
            let positions = columns.map(|column| schema.get(column).copied());
            for row in self.fields.items::<Vec<Cell>>("data")? {
                let row = row?;
                visit(
                    positions
                        .map(|position| position.and_then(|at| row.get(at).copied()).unwrap_or_default()),
                );
            }
            return Ok(());
        }
        let mut items =
            columns.iter().map(|column| self.fields.items(column)).collect::<Result<Vec<Items<Cell>>>>()?;
        while let Some(first) = items[0].next() {
            let mut row = [first?; N];
            for (cell, column) in row.iter_mut().zip(&mut items).skip(1) {
                *cell = column.next().transpose()?.unwrap_or_default();
            }
            visit(row);
        }
        Ok(())
    }

    pub fn rows<const N: usize>(&self, columns: [&str; N]) -> Result<Vec<[Cell; N]>> {
        let mut rows = Vec::new();
        self.each(columns, |row| rows.push(row))?;
        Ok(rows)
    }
}

/// A thread's own table, or the one that later versions share among all.
pub fn own_or_shared<'a>(name: &str, thread: &'a Fields, shared: &'a Fields) -> Option<&'a Json> {
    thread.unread(name).or(shared.unread(name))
}

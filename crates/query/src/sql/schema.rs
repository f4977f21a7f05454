//! The tables that one query has opened, and the meaning of their columns.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use rusqlite::vtab::escape_double_quote;
use tracewell_model::Column;

use super::large_numbers;
use super::stacks::StackTexts;
use crate::{Error, Field, FieldKind, Number, Result, Scan, StackNames, Value};

pub trait Catalog: Send + Sync {
    fn names(&self) -> Vec<String>;
    /// It is called only for the tables that a query reads.
    fn open(&self, name: &str) -> Result<Table>;
    /// What to add to a message about a wrong query.
    fn hint(&self) -> &str;
}

pub struct Table {
    pub scan: Scan,
    /// A small one is copied in, so that SQLite can index it for joins.
    pub is_small: bool,
}

#[derive(Default)]
struct Opened {
    /// Each column's declared type ends in its position here, which SQLite passes on to the result's columns.
    fields: Vec<Field>,
    small_tables: Vec<(String, Scan)>,
    large_tables: Vec<(String, Scan)>,
    failure: Option<Error>,
}

pub(super) struct Schema {
    catalog: Arc<dyn Catalog>,
    opened: Mutex<Opened>,
    pub stacks: Arc<StackTexts>,
}

impl Schema {
    pub fn new(catalog: Arc<dyn Catalog>) -> Self {
        Self { catalog, opened: Mutex::default(), stacks: Arc::default() }
    }

    fn opened(&self) -> MutexGuard<'_, Opened> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn names(&self) -> Vec<String> {
        self.catalog.names()
    }

    pub fn hint(&self) -> &str {
        self.catalog.hint()
    }

    /// Keeps the cause, since SQLite would pass on only its text.
    pub fn fail(&self, cause: Error) -> rusqlite::Error {
        let text = cause.to_string();
        self.opened().failure = Some(cause);
        rusqlite::Error::ModuleError(text)
    }

    pub fn take_failure(&self) -> Option<Error> {
        self.opened().failure.take()
    }

    pub fn open(&self, name: &str) -> rusqlite::Result<Scan> {
        let Table { scan, is_small } = self.catalog.open(name).map_err(|cause| self.fail(cause))?;
        let opened = &mut *self.opened();
        let tables = if is_small { &mut opened.small_tables } else { &mut opened.large_tables };
        tables.push((name.into(), scan.clone()));
        Ok(scan)
    }

    /// The table that has been opened, if there is just one, and it is large.
    pub fn only_large_table(&self) -> Option<(String, Scan)> {
        let opened = self.opened();
        match (&opened.large_tables[..], &opened.small_tables[..]) {
            ([only], []) => Some(only.clone()),
            _ => None,
        }
    }

    /// The statement that creates a table with the columns of `scan`.
    pub fn declare(&self, name: &str, scan: &Scan) -> String {
        let known = &mut self.opened().fields;
        let mut columns = Vec::new();
        for field in scan.relation.fields().iter().filter(|field| field.is_offered()) {
            let affinity = match field.kind {
                FieldKind::Number(_) | FieldKind::Bool => "numeric",
                FieldKind::Mixed(_) => "blob",
                _ => "text",
            };
            columns.push(format!("\"{}\" {affinity}_{}", escape_double_quote(&field.name), known.len()));
            known.push(field.clone());
        }
        format!("create table \"{}\" ({})", escape_double_quote(name), columns.join(", "))
    }

    pub fn field_declared_as(&self, declared_type: &str) -> Option<Field> {
        let (_, position) = declared_type.split_once('_')?;
        self.opened().fields.get(position.parse::<usize>().ok()?).cloned()
    }

    pub fn stack_names(&self) -> Option<Arc<dyn StackNames>> {
        self.opened().fields.iter().find_map(|field| match &field.kind {
            FieldKind::Stack(names) => Some(names.clone()),
            _ => None,
        })
    }

    pub fn cell(&self, field: &Field, column: &Column, row: usize) -> Cell {
        if let (FieldKind::Stack(names), Some(stack)) = (&field.kind, column.int(row)) {
            return self.stacks.with_text(names, stack as usize, |text| Cell::Text(text.into()));
        }
        match field.value(column, row) {
            Value::Null => Cell::Null,
            Value::Bool(value) => Cell::Integer(value.into()),
            Value::Number(Number::Whole(value)) => {
                value.try_into().map_or_else(|_| Cell::Text(large_numbers::as_text(value)), Cell::Integer)
            }
            Value::Number(Number::Real(value)) => Cell::Real(value),
            Value::Text(text) => Cell::Text(text.into()),
            Value::Json(text) => Cell::Text(large_numbers::quoted_in_json(&text).into()),
            Value::Stack(frames) => Cell::Text(serde_json::Value::from(frames).to_string()),
        }
    }

    /// A real table stands in front of the virtual one of its name.
    pub fn copy_small_tables(&self, database: &Connection) -> rusqlite::Result<()> {
        let small_tables = std::mem::take(&mut self.opened().small_tables);
        let transaction = database.unchecked_transaction()?;
        for (name, scan) in small_tables {
            database.execute(&self.declare(&name, &scan), [])?;
            let fields = scan.relation.offered();
            let places = vec!["?"; fields.len()].join(", ");
            let mut insert = database
                .prepare(&format!("insert into \"{}\" values ({places})", escape_double_quote(&name)))?;
            for group in scan.groups() {
                let batch = scan.read(group, &fields).map_err(|cause| self.fail(cause))?;
                for row in 0..batch.rows {
                    let columns = fields.iter().zip(&batch.columns);
                    insert.execute(rusqlite::params_from_iter(
                        columns.map(|(&field, column)| self.cell(scan.field(field), column, row)),
                    ))?;
                }
            }
        }
        transaction.commit()
    }
}

//! SQL over the views, by SQLite. A query can read the trace and nothing else.

mod functions;
mod table;

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::Value as Cell;
use tracewell_model::Column;

use crate::relation::FieldValue;
use crate::views::{self, View};
use crate::{Analysis, Error, Field, FieldKind, Relation, Result, Rows, Selection, Unit, Value};

const MAX_QUERY_BYTES: usize = 1 << 20;
/// SQLite looks for a cancellation after this many of its steps.
const STEPS_BETWEEN_CHECKS: i32 = 100_000;

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let message = match error {
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            other => other.to_string(),
        };
        let hint =
            if message.starts_with("no such") { "; `select * from columns` lists what there is" } else { "" };
        Self::Request(format!("SQL: {message}{hint}"))
    }
}

/// A stack is a JSON array of names, so that `like` and `json_each` both work on it.
fn cell(value: Value<'_>) -> Cell {
    match value {
        Value::Null => Cell::Null,
        Value::Bool(value) => Cell::Integer(value.into()),
        Value::Int(value) => Cell::Integer(value),
        Value::Float(value) => Cell::Real(value),
        Value::Text(text) | Value::Json(text) => Cell::Text(text.into()),
        Value::Stack(frames) => Cell::Text(serde_json::Value::from(frames).to_string()),
    }
}

fn declaration(name: &str, relation: &dyn Relation) -> String {
    let columns = relation.offered().into_iter().map(|field| {
        let field = &relation.fields()[field];
        format!(
            "\"{}\" {}",
            field.name,
            if matches!(field.kind, FieldKind::Number(_) | FieldKind::Bool) { "numeric" } else { "text" }
        )
    });
    format!("create table \"{name}\" ({})", columns.collect::<Vec<_>>().join(", "))
}

impl Analysis {
    /// A row for each column of each view.
    fn column_help(&self, tables: &[&View]) -> Result<Rows> {
        let mut all: Vec<(&str, Field)> = Vec::new();

        for view in tables {
            let relation = view.shape(self)?;
            all.extend(
                relation.offered().into_iter().map(|field| (view.name, relation.fields()[field].clone())),
            );
        }
        Ok(Rows::default()
            .with("view", "The table.", all.iter().map(|(view, _)| Some(*view)))
            .with("name", "The column.", all.iter().map(|(_, field)| Some(&*field.name)))
            .with("description", "What it holds.", all.iter().map(|(_, field)| Some(&*field.description))))
    }

    /// Small views are copied in, so that SQLite can index them for joins.
    fn copy_into(&self, database: &Connection, name: &str, rows: &Rows) -> Result<()> {
        database.execute(&declaration(name, rows), [])?;
        let fields = rows.offered();
        let mut insert = database
            .prepare(&format!("insert into \"{name}\" values ({})", vec!["?"; fields.len()].join(", ")))?;
        for row in 0..rows.batch.rows {
            let cells = fields
                .iter()
                .map(|&field| cell(rows.fields[field].value(self, &rows.batch.columns[field], row)));
            insert.execute(rusqlite::params_from_iter(cells))?;
        }
        Ok(())
    }

    fn connect(&self, tables: &[&View], query: &str, selection: &Selection) -> Result<Connection> {
        let mut database = Connection::open_in_memory()?;
        // Otherwise a misspelt column in double quotes is taken for a text.
        database.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        let lower = query.to_lowercase();
        let is_mentioned =
            |name: &str| lower.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
        for view in tables.iter().filter(|view| is_mentioned(view.name)) {
            let mut opened = view.open(self, selection, &[])?;
            if opened.relation.position(crate::relation::PROCESS_ID).is_none() {
                opened.selection.processes.clear();
            }
            if view.source.is_summary() {
                let (rows, _) = opened.scan()?.page(self, &opened.relation.offered(), &Default::default())?;
                self.copy_into(&database, view.name, &rows)?;
            } else {
                opened.scan()?;
                table::register(
                    &database,
                    view.name,
                    table::Source {
                        analysis: self.clone(),
                        relation: opened.relation,
                        selection: opened.selection,
                    },
                )?;
            }
        }
        if is_mentioned("columns") {
            self.copy_into(&database, "columns", &self.column_help(tables)?)?;
        }
        functions::register(&database)?;
        database.progress_handler(STEPS_BETWEEN_CHECKS, Some(|| crate::cancel::check().is_err()))?;
        database.authorizer(Some(|context: AuthContext<'_>| match context.action {
            AuthAction::Attach { .. } | AuthAction::Pragma { .. } => Authorization::Deny,
            _ => Authorization::Allow,
        }))?;
        Ok(database)
    }

    /// Runs one query. Each view is a table, holding the rows that `selection` chooses.
    pub fn sql(&self, query: &str, selection: &Selection) -> Result<Rows> {
        self.sql_over(&views::all().collect::<Vec<_>>(), query, selection)
    }

    pub(crate) fn sql_over(&self, tables: &[&View], query: &str, selection: &Selection) -> Result<Rows> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(Error::Request(format!(
                "SQL: the query is over the limit of {} MiB",
                MAX_QUERY_BYTES >> 20
            )));
        }
        let database = self.connect(tables, query, selection)?;
        let mut statement = database.prepare(query)?;
        if !statement.readonly() || statement.column_count() == 0 {
            return Err(Error::Request("SQL: only a query that reads is allowed".into()));
        }
        let names: Vec<String> = statement.column_names().map(Into::into).collect();
        let mut columns: Vec<Vec<Cell>> = vec![Vec::new(); names.len()];
        let mut results = statement.query([])?;
        while let Some(row) = results.next()? {
            for (position, column) in columns.iter_mut().enumerate() {
                column.push(row.get(position)?);
            }
        }
        let mut rows = Rows::default();
        for (name, cells) in names.into_iter().zip(columns) {
            let (kind, column) = typed(&name, cells);
            rows.push(Field::new(name, "", kind), column);
        }
        Ok(rows)
    }
}

/// SQLite's values have their own types; a column here gets the narrowest that holds them all.
fn typed(name: &str, cells: Vec<Cell>) -> (FieldKind, Column) {
    let all = |test: fn(&Cell) -> bool| cells.iter().all(|cell| *cell == Cell::Null || test(cell));
    // An expression such as `sum(bytes)` has the unit of its column.
    let unit = Unit::of_column(if name.contains(['/', '*']) || name.starts_with("count") {
        ""
    } else {
        name.rsplit('(').next().unwrap_or(name).trim_end_matches(')')
    });
    let number = |cell: Cell| match cell {
        Cell::Integer(value) => Some(value as f64),
        Cell::Real(value) => Some(value),
        _ => None,
    };
    if all(|cell| matches!(cell, Cell::Integer(_))) {
        return (
            FieldKind::Number(unit),
            i64::column(
                cells
                    .into_iter()
                    .map(|cell| if let Cell::Integer(value) = cell { Some(value) } else { None }),
            ),
        );
    }
    if all(|cell| matches!(cell, Cell::Integer(_) | Cell::Real(_))) {
        return (FieldKind::Number(unit), f64::column(cells.into_iter().map(number)));
    }
    let (is_json, is_text) = (
        name == "fields" || name.ends_with("stack"),
        all(|cell| matches!(cell, Cell::Text(_) | Cell::Blob(_))),
    );
    let texts = cells.into_iter().map(|cell| match cell {
        Cell::Null => None,
        Cell::Text(text) if is_text => Some(text),
        Cell::Text(text) => Some(serde_json::Value::from(text).to_string()),
        Cell::Blob(bytes) => Some(String::from_utf8_lossy(&bytes).into()),
        Cell::Integer(value) => Some(value.to_string()),
        Cell::Real(value) => Some(value.to_string()),
    });
    (if is_json || !is_text { FieldKind::Json } else { FieldKind::Text }, String::column(texts))
}

//! SQL over relations, by SQLite. A query can read the tables of its [`Catalog`] and nothing else.

mod functions;
mod large_numbers;
mod limits;
mod plan;
mod schema;
mod shortcut;
mod stacks;
mod table;

use std::sync::Arc;

use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};
use tracewell_model::Column;

pub use schema::{Catalog, Table};

use crate::{ColumnValue, Error, Field, FieldKind, Result, Rows, Value, distinct_labels, mixed};
use limits::Limits;
use schema::Schema;

/// What a query gave.
pub struct Answer {
    /// A column that is just one of a table's has its unit and its role. Any other has neither. A stack is JSON.
    pub rows: Rows,
    /// For each column, whether it is just one of a table's.
    pub is_declared: Vec<bool>,
    schema: Arc<Schema>,
}

impl Answer {
    /// Turns a column of texts into positions in a list of them.
    pub fn restore_labels(&mut self, position: usize) {
        let column = &mut self.rows.batch.columns[position];
        let texts: Vec<_> = (0..column.len()).map(|row| column.text(row)).collect();
        let (kind, labels) = distinct_labels(texts.iter().map(Option::as_deref));
        self.rows.fields[position].kind = kind;
        *column = Column::Int(labels.into());
    }

    /// Turns a column of stacks as JSON back into the stacks that they stand for.
    pub fn restore_stacks(&mut self, position: usize) -> Result<()> {
        let field = &mut self.rows.fields[position];
        let column = &mut self.rows.batch.columns[position];
        let Some(ids) = self.schema.stacks.ids_of(column) else {
            return Err(Error::Request(format!(
                "`{}` holds something other than the trace's stacks",
                field.name
            )));
        };
        if let Some(names) = self.schema.stack_names() {
            field.kind = FieldKind::Stack(names);
            *column = usize::column(ids.into_iter());
        }
        Ok(())
    }
}

fn connect(schema: &Arc<Schema>, limits: &Limits) -> rusqlite::Result<Connection> {
    let mut database = Connection::open_in_memory()?;
    // Otherwise a misspelt column in double quotes is taken for a text.
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    table::register_all(&database, schema)?;
    functions::register(&database, &schema.stacks, limits)?;
    limits.impose(&mut database)?;
    database.authorizer(Some(|context: AuthContext<'_>| match context.action {
        AuthAction::Attach { .. } | AuthAction::Pragma { .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }))?;
    Ok(database)
}

/// SQLite gives a column of a union the declared type of just one of its parts. One that only lists the values for an
/// `in` gives no column.
fn has_union(database: &Connection, query: &str) -> rusqlite::Result<bool> {
    let mut plan = database.prepare(&format!("explain query plan {query}"))?;
    let mut steps = plan.query([])?;
    let mut within_lists: Vec<i64> = Vec::new();
    while let Some(step) = steps.next()? {
        let detail: String = step.get("detail")?;
        if detail.contains("LIST SUBQUERY") || within_lists.contains(&step.get("parent")?) {
            within_lists.push(step.get("id")?);
        } else if ["COMPOUND", "MERGE", "RECURSIVE"].iter().any(|word| detail.starts_with(word)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Each column of the result, with every cell in the type that SQLite gave it.
fn fetch(statement: &mut Statement<'_>, limits: &Limits) -> rusqlite::Result<Vec<Column>> {
    let mut columns: Vec<mixed::Builder> =
        (0..statement.column_count()).map(|_| Default::default()).collect();
    let mut results = statement.query([])?;
    while let Some(row) = results.next()? {
        for (position, column) in columns.iter_mut().enumerate() {
            let before = column.size_bytes();
            column.push(&match row.get_ref(position)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(value) => Value::whole(value),
                ValueRef::Real(value) => Value::real(value),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                    large_numbers::restored(String::from_utf8_lossy(bytes))
                }
            });
            limits.keep(column.size_bytes() - before)?;
        }
    }
    Ok(columns.into_iter().map(mixed::Builder::finish).collect())
}

/// The answer through our own scans, if they can do a part of the query. `names` are those of its columns.
fn answer_by_shortcut(
    schema: &Schema,
    query: &str,
    names: &[String],
    limits: &Limits,
) -> rusqlite::Result<Option<Answer>> {
    let Some((name, scan)) = schema.only_large_table() else { return Ok(None) };
    let scratch = Connection::open_in_memory()?;
    functions::register(&scratch, &schema.stacks, limits)?;
    let found = shortcut::find(query, name, scan, &scratch).map_err(|cause| schema.fail(cause))?;
    let Some(shortcut) = found else { return Ok(None) };
    let query = shortcut.query.clone();
    let shorter = Arc::new(Schema::new(Arc::new(shortcut)));
    let database = connect(&shorter, limits)?;
    if database.prepare(&query).is_err() {
        return Ok(None);
    }
    let answer = answer_by_sqlite(&database, &shorter, &query, names, limits);
    answer.map_err(|cause| shorter.take_failure().map_or(cause, |failure| schema.fail(failure)))
}

fn answer(schema: &Arc<Schema>, query: &str, limits: &Limits) -> rusqlite::Result<Option<Answer>> {
    let database = connect(schema, limits)?;
    // Preparing a query opens the tables that it reads.
    let names: Vec<String> = database.prepare(query)?.column_names().map(String::from).collect();
    match answer_by_shortcut(schema, query, &names, limits)? {
        None => answer_by_sqlite(&database, schema, query, &names, limits),
        answer => Ok(answer),
    }
}

/// `None` if the query does more than read.
fn answer_by_sqlite(
    database: &Connection,
    schema: &Arc<Schema>,
    query: &str,
    names: &[String],
    limits: &Limits,
) -> rusqlite::Result<Option<Answer>> {
    schema.copy_small_tables(database)?;
    let mut statement = database.prepare(query)?;
    if !statement.readonly() || statement.column_count() == 0 {
        return Ok(None);
    }
    let is_union = statement.is_explain() == 0 && has_union(database, query)?;
    let columns = fetch(&mut statement, limits)?;

    let mut answer = Answer { rows: Rows::default(), is_declared: Vec::new(), schema: schema.clone() };
    for ((column, cells), name) in statement.columns().zip(columns).zip(names) {
        let source = column.decl_type().and_then(|declared| schema.field_declared_as(declared));
        let is_json = matches!(source, Some(Field { kind: FieldKind::Json | FieldKind::Stack(_), .. }));
        let source = source.filter(|_| !is_union);
        let (mut kind, cells) = mixed::narrowed(cells, source.as_ref().and_then(Field::unit));
        if matches!(kind, FieldKind::Text) && (is_json || schema.stacks.ids_of(&cells).is_some()) {
            kind = FieldKind::Json;
        }
        answer.is_declared.push(source.is_some());
        let name = name.clone();
        let field = match source {
            Some(source) => Field { name: name.into(), kind, ..source },
            None => Field::new(name, "", kind),
        };
        answer.rows.push(field, cells);
    }
    Ok(Some(answer))
}

/// Runs one query.
pub fn run(catalog: Arc<dyn Catalog>, query: &str) -> Result<Answer> {
    limits::check_length(query)?;
    let schema = Arc::new(Schema::new(catalog));
    let limits = Limits::default();
    match answer(&schema, &large_numbers::quoted_in_query(query), &limits) {
        Ok(Some(answer)) => Ok(answer),
        Ok(None) => Err(Error::Request("SQL: only a query that reads is allowed".into())),
        Err(cause) => Err(schema.take_failure().or_else(|| limits.explain(&cause)).unwrap_or_else(|| {
            Error::Request(match cause {
                rusqlite::Error::SqlInputError { msg, .. } => format!("SQL: {msg}; {}", schema.hint()),
                other => format!("SQL: {other}"),
            })
        })),
    }
}

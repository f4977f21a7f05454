use std::marker::PhantomData;
use std::sync::Arc;

use tracewell_answers::listing::Listing;
use tracewell_model::Batch;
use tracewell_query::{Number, Scan};

use crate::{Error, Result};

/// A cell of a row, or a field of an event.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// It was not observed.
    #[default]
    Null,
    /// Yes or no.
    Bool(bool),
    /// A whole number. A weight that happens to be whole is one too, so read those with [`Value::as_f64`].
    Int(i64),
    /// Any other number.
    Float(f64),
    /// Text. An address, raw bytes or a number too large for [`Value::Int`] is text too.
    Text(String),
    /// An array, or a stack's names from the outermost in.
    List(Vec<Value>),
    /// Named fields, in their order.
    Fields(Vec<(String, Value)>),
}

impl Value {
    /// If it is a whole number.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(number) = *self { Some(number) } else { None }
    }

    /// If it is any number.
    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Float(number) = *self { Some(number) } else { self.as_i64().map(|number| number as f64) }
    }

    /// If it is text.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn into_text(self) -> Option<String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn of_json(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(value),
            Json::Number(number) if number.is_f64() => number.as_f64().map_or(Self::Null, Self::Float),
            Json::Number(number) => number.as_i64().map_or_else(|| Self::Text(number.to_string()), Self::Int),
            Json::String(text) => Self::Text(text),
            Json::Array(items) => Self::List(items.into_iter().map(Self::of_json).collect()),
            Json::Object(fields) => {
                Self::Fields(fields.into_iter().map(|(name, value)| (name, Self::of_json(value))).collect())
            }
        }
    }

    fn of_cell(cell: tracewell_query::Value<'_>) -> Self {
        use tracewell_query::Value as Cell;
        match cell {
            Cell::Null => Self::Null,
            Cell::Bool(value) => Self::Bool(value),
            Cell::Number(Number::Whole(number)) => {
                number.try_into().map_or_else(|_| Self::Text(number.to_string()), Self::Int)
            }
            Cell::Number(Number::Real(number)) => Self::Float(number),
            Cell::Text(text) => Self::Text(text.into()),
            Cell::Json(text) => {
                serde_json::from_str(&text).map_or_else(|_| Self::Text(text.to_string()), Self::of_json)
            }
            Cell::Stack(frames) => {
                Self::List(frames.into_iter().map(|name| Self::Text(name.into())).collect())
            }
        }
    }
}

/// A row of a view or of a query.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    columns: Arc<[String]>,
    values: Vec<Value>,
}

impl Row {
    /// The value of a column, by its name in any letter case; `None` if there is no such column.
    pub fn get(&self, column: &str) -> Option<&Value> {
        self.values.get(self.columns.iter().position(|name| name.eq_ignore_ascii_case(column))?)
    }

    /// Its values, in the order of [`Rows::columns`].
    pub fn values(&self) -> &[Value] {
        &self.values
    }
}

/// Rows, read a few thousand at a time. An error means that a part of the file is damaged; later rows may still come.
pub struct Rows<'a> {
    scan: Scan,
    columns: Arc<[String]>,
    fields: Vec<usize>,
    groups: std::vec::IntoIter<usize>,
    batch: Batch,
    next_row: usize,
    trace: PhantomData<&'a ()>,
}

impl Rows<'_> {
    pub(crate) fn new(listing: Listing) -> tracewell_answers::Result<Self> {
        let fields = listing.fields_for_programs()?;
        let scan = listing.scan;
        Ok(Self {
            columns: fields.iter().map(|&field| scan.field(field).name.to_string()).collect(),
            groups: scan.groups().into_iter(),
            scan,
            fields,
            batch: Batch::default(),
            next_row: 0,
            trace: PhantomData,
        })
    }

    /// The names of the columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.next_row == self.batch.rows {
            let group = self.groups.next()?;
            self.batch = match self.scan.read(group, &self.fields) {
                Ok(batch) => batch,
                Err(cause) => return Some(Err(Error::of_question(cause))),
            };
            self.next_row = 0;
        }
        let row = self.next_row;
        let columns = self.fields.iter().zip(&self.batch.columns);
        let cells = columns.map(|(&field, column)| self.scan.field(field).value(column, row));
        self.next_row += 1;
        Some(Ok(Row { columns: self.columns.clone(), values: cells.map(Value::of_cell).collect() }))
    }
}

/// A record of any kind.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// When it happened.
    pub time_ns: i64,
    /// What wrote it. For a record that has a view of its own, that view, such as `file_io`.
    pub provider: String,
    /// What it is called.
    pub name: String,
    /// The name of its process.
    pub process: Option<String>,
    /// The id of its process.
    pub pid: Option<u32>,
    /// The id of its thread.
    pub tid: Option<u32>,
    /// Its own fields; none if its layout is not known.
    pub fields: Vec<(String, Value)>,
    /// The calls that led to it, the outermost first; none if they were not recorded.
    pub stack: Vec<String>,
}

impl Event {
    /// One of its fields, by its name in any letter case.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.fields.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

/// Events in time order, read as [`Rows`] are.
pub struct Events<'a>(pub(crate) Rows<'a>);

impl Events<'_> {
    pub(crate) const COLUMNS: [&'static str; 8] =
        ["time_ns", "provider", "event", "process", "pid", "tid", "fields", "stack"];
}

impl Iterator for Events<'_> {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.map(|row| {
            let mut values = row.values.into_iter();
            let [time_ns, provider, name, process, pid, tid, fields, stack] =
                Self::COLUMNS.map(|_| values.next().unwrap_or_default());
            let [pid, tid] = [pid, tid].map(|id| id.as_i64()?.try_into().ok());
            Event {
                time_ns: time_ns.as_i64().unwrap_or(0),
                provider: provider.into_text().unwrap_or_default(),
                name: name.into_text().unwrap_or_default(),
                process: process.into_text(),
                pid,
                tid,
                fields: if let Value::Fields(fields) = fields { fields } else { Vec::new() },
                stack: if let Value::List(frames) = stack {
                    frames.into_iter().filter_map(Value::into_text).collect()
                } else {
                    Vec::new()
                },
            }
        }))
    }
}

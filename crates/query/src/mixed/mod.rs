//! Columns whose cells each have a type of their own, as one name has in different kinds of event.

pub(crate) mod cells;

use tracewell_model::{Column, NULL};

use crate::{Field, FieldKind, Number, Unit, Value};
use cells::TEXT;
pub use cells::{Builder, number, value};

/// A column of any kind as a mixed one.
pub fn from_column(field: &Field, column: &Column) -> Column {
    let mut cells = Builder::default();
    for row in 0..column.len() {
        cells.push(&field.value(column, row));
    }
    cells.finish()
}

/// The plainest kind of column that holds every cell of a mixed one exactly.
pub fn narrowed(column: Column, unit: Option<Unit>) -> (FieldKind, Column) {
    let values = || (0..column.len()).map(|row| value(&column, row));
    let numbers = FieldKind::Number(unit.unwrap_or(Unit::Count));
    let as_int = |value: Value<'_>| match value {
        Value::Null => Some(NULL),
        Value::Number(Number::Whole(whole)) => i64::try_from(whole).ok().filter(|&int| int != NULL),
        _ => None,
    };
    if let Some(ints) = values().map(as_int).collect() {
        return (numbers, Column::Int(ints));
    }
    let as_float = |value: Value<'_>| match value {
        Value::Null => Some(f64::NAN),
        Value::Number(number) if number.fits_f64() => Some(number.as_f64()),
        _ => None,
    };
    if let Some(floats) = values().map(as_float).collect() {
        return (numbers, Column::Float(floats));
    }
    let as_text = |row| match column.bytes(row) {
        None => Some(None),
        Some([TEXT, text @ ..]) => Some(Some(text)),
        Some(_) => None,
    };
    match (0..column.len()).map(as_text).collect() {
        Some(texts) => (FieldKind::Text, Column::Bytes(texts)),
        None => (FieldKind::Mixed(unit), column),
    }
}

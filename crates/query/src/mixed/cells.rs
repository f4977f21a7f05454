//! A mixed column is bytes: a tag, then the value. Equal values have equal bytes, so rows group by them as they are.

use tracewell_model::{ByteColumn, Column};

use crate::{Number, Value};

const BOOL: u8 = 0;
const WHOLE: u8 = 1;
const WIDE_WHOLE: u8 = 2;
const REAL: u8 = 3;
pub(super) const TEXT: u8 = 4;
const JSON: u8 = 5;

#[derive(Default)]
pub struct Builder {
    cells: ByteColumn,
    cell: Vec<u8>,
}

impl Builder {
    pub fn push(&mut self, value: &Value<'_>) {
        match value {
            Value::Null => self.cells.push(None),
            Value::Bool(value) => self.push_tagged(BOOL, &[u8::from(*value)]),
            Value::Number(Number::Whole(value)) => match i64::try_from(*value) {
                Ok(narrow) => self.push_tagged(WHOLE, &narrow.to_le_bytes()),
                Err(_) => self.push_tagged(WIDE_WHOLE, &value.to_le_bytes()),
            },
            Value::Number(Number::Real(value)) => self.push_tagged(REAL, &value.to_le_bytes()),
            Value::Text(text) => self.push_tagged(TEXT, text.as_bytes()),
            Value::Json(text) => self.push_tagged(JSON, text.as_bytes()),
            Value::Stack(frames) => {
                self.push_tagged(JSON, serde_json::Value::from(&frames[..]).to_string().as_bytes())
            }
        }
    }

    fn push_tagged(&mut self, tag: u8, bytes: &[u8]) {
        self.cell.clear();
        self.cell.push(tag);
        self.cell.extend_from_slice(bytes);
        self.cells.push(Some(&self.cell));
    }

    pub fn size_bytes(&self) -> usize {
        self.cells.data().len() + self.cells.len() * size_of::<usize>()
    }

    pub fn finish(self) -> Column {
        Column::Bytes(self.cells.into())
    }
}

#[inline]
pub fn number(column: &Column, row: usize) -> Option<Number> {
    let (&tag, bytes) = column.bytes(row)?.split_first()?;
    match tag {
        BOOL => Some(Number::Whole((*bytes.first()?).into())),
        WHOLE => Some(Number::Whole(i64::from_le_bytes(bytes.try_into().ok()?).into())),
        WIDE_WHOLE => Some(Number::Whole(i128::from_le_bytes(bytes.try_into().ok()?))),
        REAL => Some(Number::Real(f64::from_le_bytes(bytes.try_into().ok()?))),
        _ => None,
    }
}

pub fn value(column: &Column, row: usize) -> Value<'_> {
    match column.bytes(row) {
        Some([BOOL, value]) => Value::Bool(*value != 0),
        Some([TEXT, text @ ..]) => Value::Text(String::from_utf8_lossy(text)),
        Some([JSON, text @ ..]) => Value::Json(String::from_utf8_lossy(text)),
        _ => number(column, row).map_or(Value::Null, Value::Number),
    }
}

//! A relation that was computed, and is held in memory.

use std::borrow::Cow;

use tracewell_model::{Address, Batch, Column, Id, NULL, ProcessId, StackId, ThreadId, TimeRange};

use super::{Field, FieldKind, Relation, Unit};
use crate::Result;

/// Small enough that a page of rows with long command lines copies few others.
const GROUP_ROWS: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub fields: Vec<Field>,
    pub batch: Batch,
}

/// A type from which a computed column can be made.
pub trait FieldValue: Sized {
    fn kind(name: &str) -> FieldKind;
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column;
}

macro_rules! int_values {
    ($($type:ty: $kind:expr, $convert:expr;)*) => {$(
        impl FieldValue for $type {
            fn kind(name: &str) -> FieldKind {
                let kind: fn(&str) -> FieldKind = $kind;
                kind(name)
            }

            fn column(values: impl Iterator<Item = Option<Self>>) -> Column {
                Column::Int(values.map(|value| value.map_or(NULL, $convert)).collect())
            }
        }
    )*};
}

fn number(name: &str) -> FieldKind {
    FieldKind::Number(Unit::of_column(name))
}

int_values! {
    i64: number, |value| value;
    u32: number, i64::from;
    u16: number, i64::from;
    usize: number, |value| value as i64;
    bool: |_| FieldKind::Bool, i64::from;
    Address: |_| FieldKind::Address, |address| address.0 as i64;
    StackId: |_| FieldKind::Stack, |id| id.index() as i64;
    ProcessId: |_| FieldKind::Internal, |id| id.index() as i64;
    ThreadId: |_| FieldKind::Internal, |id| id.index() as i64;
}

impl FieldValue for f64 {
    fn kind(name: &str) -> FieldKind {
        number(name)
    }

    fn column(values: impl Iterator<Item = Option<Self>>) -> Column {
        Column::Float(values.map(|value| value.unwrap_or(f64::NAN)).collect())
    }
}

macro_rules! text_values {
    ($($type:ty),*) => {$(
        impl FieldValue for $type {
            fn kind(_: &str) -> FieldKind {
                FieldKind::Text
            }

            fn column(values: impl Iterator<Item = Option<Self>>) -> Column {
                let mut column = tracewell_model::ByteColumn::default();
                values.for_each(|text| column.push(text.as_ref().map(|text| text.as_bytes())));
                Column::Bytes(column)
            }
        }
    )*};
}

text_values!(&str, String);

impl Rows {
    /// Adds a column. Its unit follows from its name.
    pub fn with<T: FieldValue>(
        mut self,
        name: &'static str,
        description: impl Into<Cow<'static, str>>,
        values: impl IntoIterator<Item = Option<T>>,
    ) -> Self {
        self.push(Field::new(name, description, T::kind(name)), T::column(values.into_iter()));
        self
    }

    /// Changes the unit of the column that was added last.
    pub fn in_unit(mut self, unit: Unit) -> Self {
        if let Some(field) = self.fields.last_mut() {
            field.kind = FieldKind::Number(unit);
        }
        self
    }

    pub fn push(&mut self, field: Field, column: Column) {
        self.batch.rows = column.len();
        self.fields.push(field);
        self.batch.columns.push(column);
    }
}

impl Relation for Rows {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> usize {
        self.batch.rows
    }

    fn groups(&self, _: TimeRange) -> Vec<usize> {
        (0..self.batch.rows.div_ceil(GROUP_ROWS).max(1)).collect()
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        let rows = group * GROUP_ROWS..self.batch.rows.min((group + 1) * GROUP_ROWS);
        let columns = fields.iter().map(|&field| self.batch.columns[field].pick(rows.clone())).collect();
        Ok(Batch { rows: rows.len(), columns })
    }
}

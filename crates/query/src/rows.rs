//! A relation that was computed, and is held in memory. It is built and read by the names of its columns.

use std::borrow::Cow;
use std::sync::Arc;

use tracewell_model::{Address, Batch, ByteColumn, Column, Id, NULL, TimeRange};

use crate::{Field, FieldKind, Number, Relation, Result, Role, Unit, Value};

/// Small enough that a page of rows with long command lines copies few others.
const GROUP_ROWS: usize = 4096;

#[derive(Clone, Default)]
pub struct Rows {
    pub(crate) fields: Vec<Field>,
    pub(crate) batch: Batch,
}

/// A type from which a computed column can be made.
pub trait ColumnValue: Sized {
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column;
}

/// One whose column needs no unit.
pub trait PlainValue: ColumnValue {
    const KIND: FieldKind;
}

/// One whose column needs a unit.
pub trait NumberValue: ColumnValue {}

macro_rules! whole_numbers {
    ($($type:ty),*) => {$(
        impl ColumnValue for $type {
            fn column(values: impl Iterator<Item = Option<Self>>) -> Column {
                Column::Int(values.map(|value| value.map_or(NULL, |value| value as i64)).collect())
            }
        }

        impl NumberValue for $type {}
    )*};
}

whole_numbers!(i64, u32, u16, usize);

impl ColumnValue for f64 {
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column {
        Column::Float(values.map(|value| value.unwrap_or(f64::NAN)).collect())
    }
}

impl NumberValue for f64 {}

impl ColumnValue for bool {
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column {
        i64::column(values.map(|value| value.map(i64::from)))
    }
}

impl PlainValue for bool {
    const KIND: FieldKind = FieldKind::Bool;
}

impl ColumnValue for Address {
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column {
        i64::column(values.map(|value| value.map(|Address(bits)| bits as i64)))
    }
}

impl PlainValue for Address {
    const KIND: FieldKind = FieldKind::Address;
}

macro_rules! texts {
    ($($type:ty),*) => {$(
        impl ColumnValue for $type {
            fn column(values: impl Iterator<Item = Option<Self>>) -> Column {
                let mut column = ByteColumn::default();
                values.for_each(|text| column.push(text.as_ref().map(|text| text.as_bytes())));
                Column::Bytes(column.into())
            }
        }

        impl PlainValue for $type {
            const KIND: FieldKind = FieldKind::Text;
        }
    )*};
}

texts!(&str, String);

impl Rows {
    pub fn with<T: PlainValue>(
        mut self,
        name: &'static str,
        description: impl Into<Cow<'static, str>>,
        values: impl IntoIterator<Item = Option<T>>,
    ) -> Self {
        self.push(Field::new(name, description, T::KIND), T::column(values.into_iter()));
        self
    }

    pub fn with_numbers<T: NumberValue>(
        mut self,
        name: &'static str,
        unit: Unit,
        description: impl Into<Cow<'static, str>>,
        values: impl IntoIterator<Item = Option<T>>,
    ) -> Self {
        self.push(Field::new(name, description, FieldKind::Number(unit)), T::column(values.into_iter()));
        self
    }

    pub fn with_ids<I: Id>(mut self, field: Field, ids: impl IntoIterator<Item = Option<I>>) -> Self {
        self.push(field, usize::column(ids.into_iter().map(|id| id.map(Id::index))));
        self
    }

    /// Gives a role to the column that was added last.
    pub fn in_role(mut self, role: Role) -> Self {
        if let Some(field) = self.fields.last_mut() {
            field.role = Some(role);
        }
        self
    }

    /// A name that is taken gets a number, as in `name_2`, so that each column can be asked for.
    pub fn push(&mut self, mut field: Field, column: Column) {
        let is_taken = |name: &str| {
            self.fields.iter().any(|known| known.is_offered() && known.name.eq_ignore_ascii_case(name))
        };
        if field.is_offered() && is_taken(&field.name) {
            let mut numbered = (2..).map(|number: usize| format!("{}_{number}", field.name));
            field.name = numbered.find(|name| !is_taken(name)).unwrap_or_default().into();
        }
        self.batch.rows = column.len();
        self.fields.push(field);
        self.batch.columns.push(column);
    }

    pub fn fields_mut(&mut self) -> &mut [Field] {
        &mut self.fields
    }

    pub fn len(&self) -> usize {
        self.batch.rows
    }

    pub fn is_empty(&self) -> bool {
        self.batch.rows == 0
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Row<'_>> + ExactSizeIterator + Clone {
        (0..self.batch.rows).map(|row| Row { rows: self, row })
    }

    pub fn first(&self) -> Option<Row<'_>> {
        self.iter().next()
    }

    /// These rows, in this order.
    pub fn take(&self, rows: &[usize]) -> Self {
        Self { fields: self.fields.clone(), batch: self.batch.take(rows) }
    }

    /// `more` has the same columns.
    pub fn append(&mut self, more: Self) {
        self.batch.append(more.batch);
    }

    pub fn shared(self) -> Arc<dyn Relation> {
        Arc::new(self)
    }
}

/// One row of [`Rows`]. The names that it is asked for are the program's own, never a user's.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    rows: &'a Rows,
    row: usize,
}

impl<'a> Row<'a> {
    fn column(self, name: &str) -> Option<(&'a Field, &'a Column)> {
        let position = self.rows.position(name);
        debug_assert!(position.is_some(), "these rows have no column `{name}`");
        position.map(|position| (&self.rows.fields[position], &self.rows.batch.columns[position]))
    }

    pub fn value(self, name: &str) -> Value<'a> {
        self.column(name).map_or(Value::Null, |(field, column)| field.value(column, self.row))
    }

    pub fn text(self, name: &str) -> Option<String> {
        self.value(name).to_text()
    }

    pub fn number(self, name: &str) -> Option<f64> {
        let (field, column) = self.column(name)?;
        field.number(column, self.row).map(Number::as_f64)
    }

    /// A whole number, or the id that the cell holds.
    pub fn int(self, name: &str) -> Option<i64> {
        let (field, column) = self.column(name)?;
        match field.number(column, self.row)? {
            Number::Whole(value) => value.try_into().ok(),
            Number::Real(value) => Some(value.round() as i64),
        }
    }

    pub fn id<I: Id>(self, name: &str) -> Option<I> {
        self.int(name).map(|index| I::new(index as usize))
    }

    /// The cells that users are shown, in order.
    pub fn cells(self) -> impl Iterator<Item = (&'a Field, Value<'a>)> {
        let columns = self.rows.fields.iter().zip(&self.rows.batch.columns);
        columns
            .filter(|(field, _)| field.is_offered())
            .map(move |(field, column)| (field, field.value(column, self.row)))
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

//! Columns in memory. There are only three shapes, so that pivots, SQL and exports each need three cases.

use std::borrow::Cow;

use crate::kind::Kind;
use crate::shared::Shared;

/// An integer that was not observed. As an address it is not canonical on any supported CPU.
pub const NULL: i64 = i64::MIN;

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Integers of any width, booleans, addresses and ids. Null is [`NULL`].
    Int(Shared<Vec<i64>>),
    /// Null is NaN.
    Float(Shared<Vec<f64>>),
    /// Text and raw bytes.
    Bytes(Shared<ByteColumn>),
}

impl Column {
    /// The values of these rows.
    pub fn pick(&self, rows: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Int(values) => Self::Int(rows.map(|row| values[row]).collect()),
            Self::Float(values) => Self::Float(rows.map(|row| values[row]).collect()),
            Self::Bytes(values) => Self::Bytes(rows.map(|row| values.get(row)).collect()),
        }
    }

    pub fn nulls(kind: Kind, rows: usize) -> Self {
        match kind {
            Kind::Float => Self::Float(vec![f64::NAN; rows].into()),
            Kind::Text | Kind::Bytes => Self::Bytes((0..rows).map(|_| None).collect()),
            _ => Self::Int(vec![NULL; rows].into()),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Int(values) => values.len(),
            Self::Float(values) => values.len(),
            Self::Bytes(values) => values.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values of an integer column; any other has none.
    #[inline]
    pub fn ints(&self) -> &[i64] {
        if let Self::Int(values) = self { values } else { &[] }
    }

    #[inline]
    pub fn int(&self, row: usize) -> Option<i64> {
        self.ints().get(row).copied().filter(|&value| value != NULL)
    }

    /// The value of any numeric column.
    #[inline]
    pub fn number(&self, row: usize) -> Option<f64> {
        match self {
            Self::Float(values) => values.get(row).copied().filter(|value| !value.is_nan()),
            _ => self.int(row).map(|value| value as f64),
        }
    }

    #[inline]
    pub fn bytes(&self, row: usize) -> Option<&[u8]> {
        if let Self::Bytes(values) = self { values.get(row) } else { None }
    }

    /// The entry of `values` for each id in this column. A null stays null.
    pub fn look_up(&self, values: &[i64]) -> Self {
        Self::Int(self.ints().iter().map(|&id| values.get(id as usize).copied().unwrap_or(NULL)).collect())
    }

    pub fn text(&self, row: usize) -> Option<Cow<'_, str>> {
        // Checking is far quicker than converting, and nearly every text passes.
        self.bytes(row)
            .map(|bytes| str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed))
    }
}

/// Values of varying length, packed end to end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ByteColumn {
    data: Vec<u8>,
    ends: Vec<usize>,
    present: Vec<bool>,
}

impl ByteColumn {
    #[inline]
    pub fn push(&mut self, value: Option<&[u8]>) {
        self.data.extend_from_slice(value.unwrap_or_default());
        self.ends.push(self.data.len());
        self.present.push(value.is_some());
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<&[u8]> {
        self.range(row).map(|range| &self.data[range])
    }

    /// Where a row's value lies in [`Self::data`].
    #[inline]
    pub fn range(&self, row: usize) -> Option<std::ops::Range<usize>> {
        self.present
            .get(row)?
            .then(|| row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row])
    }

    pub fn data(&self) -> &[u8] {
        &self.data
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }
}

impl<'a> FromIterator<Option<&'a [u8]>> for ByteColumn {
    fn from_iter<I: IntoIterator<Item = Option<&'a [u8]>>>(values: I) -> Self {
        let mut column = Self::default();
        values.into_iter().for_each(|value| column.push(value));
        column
    }
}

/// Some columns of one row group, in the order in which they were asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub rows: usize,
    pub columns: Vec<Column>,
}

impl Batch {
    /// Adds the rows of a batch that has the same columns.
    pub fn append(&mut self, more: Self) {
        if self.rows == 0 {
            *self = more;
            return;
        }
        self.rows += more.rows;
        for (column, more) in self.columns.iter_mut().zip(more.columns) {
            match (column, &more) {
                (Column::Int(values), _) => {
                    values.extend((0..more.len()).map(|row| more.int(row).unwrap_or(NULL)))
                }
                (Column::Float(values), _) => {
                    values.extend((0..more.len()).map(|row| more.number(row).unwrap_or(f64::NAN)))
                }
                (Column::Bytes(values), _) => (0..more.len()).for_each(|row| values.push(more.bytes(row))),
            }
        }
    }

    /// These rows, in this order.
    pub fn take(&self, rows: &[usize]) -> Self {
        let columns = self.columns.iter().map(|column| column.pick(rows.iter().copied()));
        Self { rows: rows.len(), columns: columns.collect() }
    }
}

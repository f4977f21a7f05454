//! A relation with more columns, worked out from its own.

use std::sync::Arc;

use tracewell_model::tables::TotalsRun;
use tracewell_model::{Batch, Column, TimeRange};

use crate::{Field, FieldKind, Relation, Result};

/// From a group's number and its inputs.
type Compute = dyn Fn(usize, &Batch) -> Result<Column> + Send + Sync;

/// A column that is made from some of the others of its group.
pub struct Computed {
    inputs: Vec<usize>,
    compute: Box<Compute>,
    /// Whether each cell follows from its own row's inputs alone.
    is_by_row: bool,
}

impl Computed {
    /// `compute` is given the columns of `inputs`, and works on each row by itself.
    pub fn new<const N: usize>(
        inputs: [usize; N],
        compute: impl Fn(&[Column; N]) -> Column + Send + Sync + 'static,
    ) -> Self {
        let of_batch = Self::from_batch(inputs.into(), move |_, batch| {
            Ok(batch.columns.first_chunk().map_or_else(|| FieldKind::Internal.nulls(batch.rows), &compute))
        });
        Self { is_by_row: true, ..of_batch }
    }

    /// For one that may fail, or that needs the group's number or size.
    pub fn from_batch(
        inputs: Vec<usize>,
        compute: impl Fn(usize, &Batch) -> Result<Column> + Send + Sync + 'static,
    ) -> Self {
        Self { inputs, compute: Box::new(compute), is_by_row: false }
    }
}

pub struct Extended {
    inner: Arc<dyn Relation>,
    fields: Vec<Field>,
    added: Vec<Computed>,
}

impl Extended {
    pub fn new(inner: Arc<dyn Relation>) -> Self {
        Self { fields: inner.fields().to_vec(), inner, added: Vec::new() }
    }

    pub fn field_mut(&mut self, field: usize) -> &mut Field {
        &mut self.fields[field]
    }

    /// Computed columns can still read it.
    pub fn hide(&mut self, field: usize) {
        self.fields[field] = Field::new("", "", FieldKind::Internal);
    }

    /// Its inputs are among the fields that the relation began with.
    pub fn add(&mut self, field: Field, column: Computed) {
        self.fields.push(field);
        self.added.push(column);
    }
}

/// Reads those of `fields` that `inner` has, and puts `added(n)` in the place of each that lies `n` past its own.
pub(crate) fn read_with_added(
    inner: &dyn Relation,
    group: usize,
    fields: &[usize],
    mut added: impl FnMut(usize) -> Result<Column>,
) -> Result<Batch> {
    let inner_count = inner.fields().len();
    let inner_fields: Vec<usize> = fields.iter().copied().filter(|&field| field < inner_count).collect();
    let mut batch = inner.read(group, &inner_fields)?;
    for (position, field) in fields.iter().enumerate() {
        let Some(number) = field.checked_sub(inner_count) else { continue };
        let column = match fields[..position].iter().position(|earlier| earlier == field) {
            Some(earlier) => batch.columns[earlier].clone(),
            None => added(number)?,
        };
        batch.columns.insert(position, column);
    }
    Ok(batch)
}

impl Relation for Extended {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> usize {
        self.inner.row_count()
    }

    fn groups(&self, range: TimeRange) -> Vec<usize> {
        self.inner.groups(range)
    }

    fn totals(&self, keys: &[usize]) -> Vec<TotalsRun> {
        let mut inner_keys = Vec::new();
        for &key in keys {
            match key.checked_sub(self.inner.fields().len()).map(|number| &self.added[number]) {
                None => inner_keys.push(key),
                Some(added) if added.is_by_row => inner_keys.extend(&added.inputs),
                Some(_) => return Vec::new(),
            }
        }
        self.inner.totals(&inner_keys)
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        read_with_added(&*self.inner, group, fields, |number| {
            let Computed { inputs, compute, .. } = &self.added[number];
            compute(group, &self.inner.read(group, inputs)?)
        })
    }
}

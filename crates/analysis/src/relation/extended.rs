//! A relation with more columns, worked out from its own.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde_json::Value as Json;
use tracewell_model::{Batch, Column, TimeRange};

use super::{Field, FieldKind, FieldValue, Relation, Scan, Unit};
use crate::Result;

type Compute = dyn Fn(usize, &Batch) -> Column + Send + Sync;

/// A column, from a group's number and some of its other columns.
pub(crate) struct Computed {
    pub inputs: Vec<usize>,
    pub compute: Box<Compute>,
}

impl Computed {
    pub fn new(
        inputs: Vec<usize>,
        compute: impl Fn(usize, &Batch) -> Column + Send + Sync + 'static,
    ) -> Self {
        Self { inputs, compute: Box::new(compute) }
    }
}

pub(crate) struct Extended {
    inner: Arc<dyn Relation>,
    fields: Vec<Field>,
    added: Vec<Computed>,
}

impl Extended {
    pub fn new(inner: Arc<dyn Relation>) -> Self {
        Self { fields: inner.fields().to_vec(), inner, added: Vec::new() }
    }

    pub fn set_unit(&mut self, field: usize, unit: Unit) {
        self.fields[field].kind = FieldKind::Number(unit);
    }

    pub fn hide(&mut self, field: usize) {
        self.fields[field] = Field::new("", "", FieldKind::Internal);
    }

    pub fn rename(&mut self, field: usize, name: &'static str) {
        self.fields[field].name = name.into();
    }

    pub fn add(&mut self, field: Field, column: Computed) {
        self.fields.push(field);
        self.added.push(column);
    }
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

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        let own = self.inner.fields().len();
        let mut batch = self
            .inner
            .read(group, &fields.iter().copied().filter(|&field| field < own).collect::<Vec<_>>())?;
        for (position, &field) in fields.iter().enumerate().filter(|&(_, &field)| field >= own) {
            let added = &self.added[field - own];
            batch.columns.insert(position, (added.compute)(group, &self.inner.read(group, &added.inputs)?));
        }
        Ok(batch)
    }
}

/// A member of a JSON object, by its name in any case; `a.b` reaches inside `a`.
fn member(json: Option<&[u8]>, name: &str) -> Option<Json> {
    let take = |object: &mut Json, name: &str| {
        object
            .as_object_mut()?
            .iter_mut()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.take())
    };
    let mut object: Json = serde_json::from_slice(json?).ok()?;
    let found = take(&mut object, name)
        .or_else(|| name.split('.').try_fold(object, |mut object, part| take(&mut object, part)));
    found.filter(|value| !value.is_null())
}

/// Makes a column of each of `names` that is no column yet, but a member of some row's `fields`.
pub(crate) fn with_json_members(relation: Arc<dyn Relation>, names: &[&str]) -> Result<Arc<dyn Relation>> {
    let Some(json) = relation.position("fields") else { return Ok(relation) };
    let mut extended = Extended::new(relation.clone());
    for &name in names {
        if extended.position(name).is_some() {
            continue;
        }
        let key = name.strip_prefix("fields.").unwrap_or(name).to_owned();
        let first = |batch: Batch| (0..batch.rows).find_map(|row| member(batch.columns[0].bytes(row), &key));
        let found = |first: Option<Json>| first.map_or(ControlFlow::Continue(()), ControlFlow::Break);
        let Some(example) = Scan::all(&*relation).run(&[json], first, found)? else { continue };

        let is_number = example.is_number();
        let column = Computed::new(vec![json], move |_, batch| {
            let values = (0..batch.rows).map(|row| member(batch.columns[0].bytes(row), &key));
            if is_number {
                f64::column(values.map(|value| value?.as_f64()))
            } else {
                String::column(values.map(|value| {
                    value.map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
                }))
            }
        });
        let kind = if is_number {
            FieldKind::Number(Unit::of_column(&name.to_lowercase()))
        } else {
            FieldKind::Text
        };
        extended.add(Field::new(name.to_owned(), "One of the event's own fields.", kind), column);
    }
    Ok(Arc::new(extended))
}

//! Some of a scan's rows, perhaps sorted, with memory for little more than those.

use std::cmp::Ordering;
use std::ops::ControlFlow;

use serde::Deserialize;
use tracewell_model::{Batch, Column};
use ts_rs::TS;

use crate::{Error, Field, FieldKind, Number, Result, Row, Rows, Scan, Value};

/// The candidates for a sorted page are thinned out when they are this many times as many as it needs.
const SLACK: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, TS)]
pub struct Sort {
    pub column: String,
    pub descending: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, TS)]
#[serde(default)]
#[ts(optional_fields)]
pub struct Page {
    #[ts(as = "Option<usize>")]
    pub offset: usize,
    #[ts(as = "Option<usize>")]
    pub limit: usize,
    pub sort: Option<Sort>,
}

impl Default for Page {
    fn default() -> Self {
        Self { offset: 0, limit: usize::MAX, sort: None }
    }
}

impl Page {
    pub fn end(&self) -> usize {
        self.offset.saturating_add(self.limit)
    }
}

/// How a value of any type sorts: numbers come before texts, whose case is ignored.
enum SortKey {
    Number(Number),
    Text(String),
}

impl SortKey {
    fn of(value: Value<'_>) -> Option<Self> {
        match value.as_number() {
            Some(number) => Some(Self::Number(number)),
            None => value.to_text().map(|text| Self::Text(text.to_lowercase())),
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(own), Self::Number(other)) => own.compare(other),
            (Self::Text(own), Self::Text(other)) => own.cmp(other),
            (Self::Number(_), Self::Text(_)) => Ordering::Less,
            (Self::Text(_), Self::Number(_)) => Ordering::Greater,
        }
    }
}

fn first_by_key<K>(
    keys: impl Iterator<Item = Option<K>>,
    compare: impl Fn(&K, &K) -> Ordering,
    descending: bool,
    count: usize,
) -> Vec<usize> {
    let mut keyed: Vec<(Option<K>, usize)> = keys.zip(0..).collect();
    let order = |(a, a_row): &(Option<K>, usize), (b, b_row): &(Option<K>, usize)| {
        let by_key = match (a, b) {
            (Some(a), Some(b)) if descending => compare(b, a),
            (Some(a), Some(b)) => compare(a, b),
            _ => a.is_none().cmp(&b.is_none()),
        };
        by_key.then(a_row.cmp(b_row))
    };
    if count < keyed.len() {
        keyed.select_nth_unstable_by(count, order);
        keyed.truncate(count);
    }
    keyed.sort_unstable_by(order);
    keyed.into_iter().map(|(_, row)| row).collect()
}

/// The first `count` rows in the order of a column. Nulls come last, and equal rows keep their order.
pub(crate) fn first_rows(field: &Field, column: &Column, descending: bool, count: usize) -> Vec<usize> {
    let rows = 0..column.len();
    match (&field.kind, column) {
        (FieldKind::Number(_), Column::Float(_)) => {
            first_by_key(rows.map(|row| column.number(row)), f64::total_cmp, descending, count)
        }
        (FieldKind::Number(_) | FieldKind::Bool, _) => {
            first_by_key(rows.map(|row| column.int(row)), Ord::cmp, descending, count)
        }
        (FieldKind::Address, _) => {
            first_by_key(rows.map(|row| Some(column.int(row)? as u64)), Ord::cmp, descending, count)
        }
        _ => first_by_key(
            rows.map(|row| SortKey::of(field.value(column, row))),
            SortKey::compare,
            descending,
            count,
        ),
    }
}

impl Rows {
    /// The numbers of the first `count` rows in the order of the field at `position`.
    pub(crate) fn order_by(&self, position: usize, descending: bool, count: usize) -> Vec<usize> {
        first_rows(&self.fields[position], &self.batch.columns[position], descending, count)
    }
}

impl Scan {
    /// The rows of a page, and how many there are in all.
    pub fn page(&self, fields: &[usize], page: &Page) -> Result<(Rows, usize)> {
        let mut rows = Rows::default();
        for &field in fields {
            rows.push(self.field(field).clone(), self.field(field).kind.nulls(0));
        }
        let (batch, total) = match &page.sort {
            Some(sort) => self.sorted_page(fields, sort, page)?,
            None => self.unsorted_page(fields, page)?,
        };
        if batch.rows > 0 {
            rows.batch = batch;
        }
        Ok((rows, total))
    }

    /// Every selected row, with these fields.
    pub fn to_rows(&self, fields: &[usize]) -> Result<Rows> {
        self.page(fields, &Page::default()).map(|(rows, _)| rows)
    }

    /// Applies `map` to these columns of each group in parallel, and gives the results to `visit` in order.
    pub fn map_rows<T: Send, E: From<Error>>(
        &self,
        columns: &[&str],
        map: impl Fn(Rows) -> T + Sync,
        mut visit: impl FnMut(T) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let positions: Vec<usize> =
            columns.iter().map(|name| self.relation.find(name)).collect::<Result<_>>()?;
        let fields: Vec<Field> = positions.iter().map(|&position| self.field(position).clone()).collect();
        let map_batch = |batch| map(Rows { fields: fields.clone(), batch });
        let visit_until_failure =
            |mapped| visit(mapped).map_or_else(ControlFlow::Break, ControlFlow::Continue);
        self.run(&positions, map_batch, visit_until_failure)?.map_or(Ok(()), Err)
    }

    /// Gives `visit` these columns of every selected row in order, with only a few groups in memory.
    pub fn for_each_row<E: From<Error>>(
        &self,
        columns: &[&str],
        mut visit: impl FnMut(Row<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        self.map_rows(columns, |rows| rows, |rows| rows.iter().try_for_each(&mut visit))
    }

    fn unsorted_page(&self, fields: &[usize], page: &Page) -> Result<(Batch, usize)> {
        let mut counts = Vec::new();
        self.map_each(&[], |batch| batch.rows, |count| counts.push(count))?;
        let mut kept = Batch::default();
        let mut total = 0;
        for (group, count) in self.groups().into_iter().zip(counts) {
            let wanted: Vec<usize> =
                (page.offset.saturating_sub(total)..page.end().saturating_sub(total).min(count)).collect();
            if !wanted.is_empty() {
                kept.append(self.read(group, fields)?.take(&wanted));
            }
            total += count;
        }
        Ok((kept, total))
    }

    fn sorted_page(&self, fields: &[usize], sort: &Sort, page: &Page) -> Result<(Batch, usize)> {
        let key = self.relation.find(&sort.column)?;
        let best = |batch: &Batch| {
            batch.take(&first_rows(
                self.field(key),
                &batch.columns[fields.len()],
                sort.descending,
                page.end(),
            ))
        };
        let mut kept = Batch::default();
        let mut total = 0;
        self.map_each(
            &[fields, &[key]].concat(),
            |batch| (batch.rows, best(&batch)),
            |(count, batch)| {
                total += count;
                kept.append(batch);
                if kept.rows / SLACK > page.end() {
                    kept = best(&kept);
                }
            },
        )?;
        if kept.rows <= page.offset {
            return Ok((Batch::default(), total));
        }
        let sorted = best(&kept);
        let mut shown = sorted.take(&(page.offset..sorted.rows).collect::<Vec<_>>());
        shown.columns.truncate(fields.len());
        Ok((shown, total))
    }
}

//! Some of a scan's rows, perhaps sorted, with memory for little more than those.

use std::cmp::Ordering;

use tracewell_model::{Batch, Column};

use super::{Field, FieldKind, Rows, Scan, Value};
use crate::{Analysis, Result};

#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
pub struct Sort {
    pub column: String,
    pub descending: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
    pub sort: Option<Sort>,
}

impl Default for Page {
    fn default() -> Self {
        Self { offset: 0, limit: usize::MAX, sort: None }
    }
}

/// The first `count` rows in the order of a column. Nulls come last, and equal rows keep their order.
pub(crate) fn first_rows(
    analysis: &Analysis,
    field: &Field,
    column: &Column,
    descending: bool,
    count: usize,
) -> Vec<usize> {
    fn first<K>(
        keys: impl Iterator<Item = Option<K>>,
        compare: impl Fn(&K, &K) -> Ordering,
        descending: bool,
        count: usize,
    ) -> Vec<usize> {
        let mut keyed: Vec<(Option<K>, usize)> = keys.zip(0..).collect();
        let order = |a: &(Option<K>, usize), b: &(Option<K>, usize)| {
            let by_key = match (&a.0, &b.0) {
                (Some(a), Some(b)) if descending => compare(b, a),
                (Some(a), Some(b)) => compare(a, b),
                (a, b) => a.is_none().cmp(&b.is_none()),
            };
            by_key.then(a.1.cmp(&b.1))
        };
        if count < keyed.len() {
            keyed.select_nth_unstable_by(count, order);
            keyed.truncate(count);
        }
        keyed.sort_unstable_by(order);
        keyed.into_iter().map(|(_, row)| row).collect()
    }

    let rows = 0..column.len();
    match field.kind {
        FieldKind::Number(_) | FieldKind::Bool => {
            first(rows.map(|row| column.number(row)), f64::total_cmp, descending, count)
        }
        FieldKind::Address => {
            first(rows.map(|row| Some(column.int(row)? as u64)), Ord::cmp, descending, count)
        }
        _ => {
            let text = |row| {
                Some(field.value(analysis, column, row))
                    .filter(|value| *value != Value::Null)
                    .map(|value| value.to_string().to_lowercase())
            };
            first(rows.map(text), Ord::cmp, descending, count)
        }
    }
}

impl Scan<'_> {
    /// The rows of a page, and how many there are in all.
    pub fn page(&self, analysis: &Analysis, fields: &[usize], page: &Page) -> Result<(Rows, usize)> {
        let all_fields = self.relation.fields();
        let end = page.offset.saturating_add(page.limit);
        let mut rows = Rows::default();
        fields
            .iter()
            .for_each(|&field| rows.push(all_fields[field].clone(), all_fields[field].kind.nulls(0)));
        let mut total = 0;

        let Some(sort) = &page.sort else {
            let mut counts = Vec::new();
            self.map_each(&[], |batch| batch.rows, |count| counts.push(count))?;
            for (group, count) in self.relation.groups(self.range).into_iter().zip(counts) {
                let wanted: Vec<usize> =
                    (page.offset.saturating_sub(total)..end.saturating_sub(total).min(count)).collect();
                if !wanted.is_empty() {
                    rows.batch.append(self.read(group, fields)?.take(&wanted));
                }
                total += count;
            }
            return Ok((rows, total));
        };

        let key = self.relation.find(&sort.column)?;
        let best = |batch: &Batch| {
            batch.take(&first_rows(
                analysis,
                &all_fields[key],
                &batch.columns[fields.len()],
                sort.descending,
                end,
            ))
        };
        let mut kept = Batch::default();
        self.map_each(
            &[fields, &[key]].concat(),
            |batch| (batch.rows, best(&batch)),
            |(count, batch)| {
                total += count;
                kept.append(batch);
                if kept.rows / 4 > end {
                    kept = best(&kept);
                }
            },
        )?;
        if kept.rows > page.offset {
            let sorted = best(&kept);
            rows.batch = sorted.take(&(page.offset..sorted.rows).collect::<Vec<_>>());
            rows.batch.columns.pop();
        }
        Ok((rows, total))
    }
}

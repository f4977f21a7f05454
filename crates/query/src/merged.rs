//! The rows of several relations as one, in time order.
//!
//! Time is cut wherever any of them starts a row group, so a group here needs about one group of each.

use std::ops::Range;
use std::sync::Arc;

use tracewell_model::{Batch, GroupInfo, TimeRange};

use crate::{Error, Field, Relation, Result, Role};

/// A relation whose rows are in the order of their starts.
pub struct Part {
    relation: Arc<dyn Relation>,
    groups: Vec<GroupInfo>,
    start: usize,
}

impl Part {
    pub fn new(relation: Arc<dyn Relation>, groups: &[GroupInfo]) -> Result<Self> {
        let start =
            relation.role(Role::Start).ok_or_else(|| Error::Request("these rows have no times".into()))?;
        Ok(Self { relation, groups: groups.into(), start })
    }

    /// The groups that may have rows which start in `window`.
    fn groups_starting_in(&self, window: TimeRange) -> Range<usize> {
        let first = self.groups.partition_point(|group| group.first_ns < window.from_ns).saturating_sub(1);
        first..self.groups.partition_point(|group| group.first_ns <= window.to_ns).max(first)
    }

    /// The starts and the fields of the rows of a group that start in `window`. A field that it lacks is null.
    fn read(&self, group: usize, window: TimeRange, fields: &[&Field]) -> Result<(Vec<i64>, Batch)> {
        let starts = self.relation.read(group, &[self.start])?.columns.pop();
        let starts = starts.as_ref().map(|column| column.ints()).unwrap_or_default();
        let first = starts.partition_point(|&start_ns| start_ns < window.from_ns);
        let end = starts.partition_point(|&start_ns| start_ns <= window.to_ns);
        if first >= end {
            return Ok(Default::default());
        }
        let position_of = |field: &Field| {
            let is_same = |own: &Field| own.name == field.name && own.is_offered() == field.is_offered();
            self.relation.fields().iter().position(is_same)
        };
        let own_fields: Vec<usize> = fields.iter().filter_map(|field| position_of(field)).collect();
        let mut own_columns = self.relation.read(group, &own_fields)?.columns.into_iter();
        let columns = fields.iter().map(|field| match position_of(field).and_then(|_| own_columns.next()) {
            Some(column) if end - first == starts.len() => column,
            Some(column) => column.pick(first..end),
            None => field.kind.nulls(end - first),
        });
        Ok((starts[first..end].into(), Batch { rows: end - first, columns: columns.collect() }))
    }
}

pub struct Merged {
    fields: Vec<Field>,
    parts: Vec<Part>,
    /// The times at which each group's rows start.
    windows: Vec<TimeRange>,
}

impl Merged {
    /// Each of `fields` is taken from the field of that name, and of that kind, in each part that has one.
    pub fn new(fields: Vec<Field>, parts: Vec<Part>) -> Self {
        let mut cuts: Vec<i64> =
            parts.iter().flat_map(|part| &part.groups).map(|group| group.first_ns).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let ends = cuts.iter().skip(1).map(|next| next - 1).chain([i64::MAX]);
        let windows = cuts.iter().zip(ends).map(|(&from_ns, to_ns)| TimeRange { from_ns, to_ns }).collect();
        Self { fields, parts, windows }
    }
}

impl Relation for Merged {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> usize {
        self.parts.iter().map(|part| part.relation.row_count()).sum()
    }

    fn groups(&self, range: TimeRange) -> Vec<usize> {
        let reaches = |window: TimeRange| {
            let mut groups = self.parts.iter().flat_map(|part| &part.groups[part.groups_starting_in(window)]);
            groups.any(|group| range.overlaps(window.from_ns, group.end_ns))
        };
        (0..self.windows.len()).filter(|&window| reaches(self.windows[window])).collect()
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        let window = self.windows[group];
        let fields: Vec<&Field> = fields.iter().map(|&field| &self.fields[field]).collect();
        let mut all = Batch { rows: 0, columns: fields.iter().map(|field| field.kind.nulls(0)).collect() };
        let mut all_starts = Vec::new();
        for part in &self.parts {
            for own_group in part.groups_starting_in(window) {
                let (starts, batch) = part.read(own_group, window, &fields)?;
                if batch.rows > 0 {
                    all_starts.extend(starts);
                    all.append(batch);
                }
            }
        }
        if all_starts.is_sorted() {
            return Ok(all);
        }
        let mut order: Vec<usize> = (0..all.rows).collect();
        order.sort_by_key(|&row| all_starts[row]);
        Ok(all.take(&order))
    }
}

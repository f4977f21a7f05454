//! The rows of several stored tables as one relation, in time order.
//!
//! Time is cut wherever any table starts a row group, so a group here needs about one group of each.

use std::sync::Arc;

use tracewell_model::{Batch, GroupInfo, TimeRange};

use super::{Computed, Field, Relation, Stored};
use crate::Result;

/// Where one table's rows get a column from.
pub(crate) enum Origin {
    Null,
    Field(usize),
    Computed(Computed),
}

pub(crate) struct Part {
    pub table: Arc<Stored>,
    /// One for each field. The first is the time.
    pub origins: Vec<Origin>,
}

impl Part {
    fn groups(&self) -> &[GroupInfo] {
        self.table.trace.store.groups(self.table.table)
    }

    /// The groups that may have rows which start in `window`.
    fn groups_starting_in(&self, window: TimeRange) -> std::ops::Range<usize> {
        let first = self.groups().partition_point(|group| group.first_ns < window.from_ns).saturating_sub(1);
        first..self.groups().partition_point(|group| group.first_ns <= window.to_ns).max(first)
    }
}

pub(crate) struct Merged {
    fields: Vec<Field>,
    parts: Vec<Part>,
    /// The times at which each group's rows start.
    windows: Vec<TimeRange>,
}

impl Merged {
    pub fn new(fields: Vec<Field>, parts: Vec<Part>) -> Self {
        let mut cuts: Vec<i64> = parts.iter().flat_map(Part::groups).map(|group| group.first_ns).collect();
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
        self.parts.iter().map(|part| part.table.row_count()).sum()
    }

    fn groups(&self, range: TimeRange) -> Vec<usize> {
        let reaches = |&window: &TimeRange| {
            let mut groups =
                self.parts.iter().flat_map(|part| &part.groups()[part.groups_starting_in(window)]);
            groups.any(|group| range.overlaps(window.from_ns, group.end_ns))
        };
        (0..self.windows.len()).filter(|&window| reaches(&self.windows[window])).collect()
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        let window = self.windows[group];
        let mut all = Batch {
            rows: 0,
            columns: fields.iter().map(|&field| self.fields[field].kind.nulls(0)).collect(),
        };
        let mut order: Vec<(i64, usize)> = Vec::new();
        for (part, group) in
            self.parts.iter().flat_map(|part| part.groups_starting_in(window).map(move |group| (part, group)))
        {
            let times = part.table.read(group, &[0])?;
            let times = times.columns[0].ints();
            let (first, end) = (
                times.partition_point(|&time| time < window.from_ns),
                times.partition_point(|&time| time <= window.to_ns),
            );
            let rows: Vec<usize> = (first..end).collect();
            if rows.is_empty() {
                continue;
            }
            order.extend(rows.iter().map(|&row| times[row]).zip(all.rows..));
            let mut columns = Vec::new();
            for &field in fields {
                match &part.origins[field] {
                    Origin::Null => columns.push(self.fields[field].kind.nulls(rows.len())),
                    Origin::Field(own) => {
                        columns.extend(part.table.read(group, &[*own])?.take(&rows).columns)
                    }
                    Origin::Computed(column) => columns
                        .push((column.compute)(group, &part.table.read(group, &column.inputs)?.take(&rows))),
                }
            }
            all.append(Batch { rows: rows.len(), columns });
        }
        if order.is_sorted() {
            return Ok(all);
        }
        order.sort();
        Ok(all.take(&order.into_iter().map(|(_, row)| row).collect::<Vec<_>>()))
    }
}

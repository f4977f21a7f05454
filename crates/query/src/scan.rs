//! The rows of a relation that a question selects.

use std::ops::ControlFlow;
use std::sync::Arc;

use tracewell_model::{Batch, Column, NULL, TimeRange};

use crate::portion::{Content, Portion};
use crate::{Field, Picks, Relation, Result, Role, Rows, Summed, all_in_order, each_in_order};

/// Given the columns of a test's fields.
type Retain = dyn Fn(&[Column], &mut Chosen) + Send + Sync;

/// Keeps some rows, by looking at some fields.
#[derive(Clone)]
struct Test {
    fields: Vec<usize>,
    /// For a test of time, the groups that reach outside the range, in order. The others pass whole.
    cut_groups: Option<Vec<usize>>,
    retain: Arc<Retain>,
}

impl Test {
    fn cuts(&self, portion: Portion) -> Option<bool> {
        let groups = self.cut_groups.as_ref()?;
        Some(portion.content == Content::Totals || groups.binary_search(&portion.group).is_ok())
    }
}

/// The rows of a group that have passed so far. Most groups pass whole, and need no list.
#[derive(Clone)]
enum Chosen {
    All(usize),
    These(Vec<usize>),
}

impl Chosen {
    fn has(&self, row: usize) -> bool {
        match self {
            Self::All(_) => true,
            Self::These(rows) => rows.binary_search(&row).is_ok(),
        }
    }

    /// `columns` are those of each test in turn.
    fn pass<'a>(&mut self, tests: impl Iterator<Item = &'a Test>, mut columns: &[Column]) {
        for test in tests {
            let (own, later) = columns.split_at(test.fields.len());
            (test.retain)(own, self);
            columns = later;
        }
    }

    #[inline]
    fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        if let Self::All(count) = *self {
            *self = Self::These((0..count).collect());
        }
        if let Self::These(rows) = self {
            // With no branch, which the CPU would often guess wrong.
            let mut kept = 0;
            for at in 0..rows.len() {
                rows[kept] = rows[at];
                kept += usize::from(keep(rows[at]));
            }
            rows.truncate(kept);
        }
    }
}

#[derive(Clone)]
pub struct Scan {
    pub relation: Arc<dyn Relation>,
    /// Groups outside it are not read.
    pub(crate) range: TimeRange,
    /// Set by whoever has narrowed samples of several units to those that weigh time.
    pub weighs_time: bool,
    tests: Vec<Test>,
}

impl From<Rows> for Scan {
    fn from(rows: Rows) -> Self {
        Self::new(rows.shared())
    }
}

impl Scan {
    /// Selects every row.
    pub fn new(relation: Arc<dyn Relation>) -> Self {
        Self { relation, range: TimeRange::ALL, weighs_time: false, tests: Vec::new() }
    }

    pub fn field(&self, position: usize) -> &Field {
        &self.relation.fields()[position]
    }

    /// Keeps the rows for which `keep` holds, given the column of `field` and a row number.
    pub fn keep(&mut self, field: usize, keep: impl Fn(&Column, usize) -> bool + Send + Sync + 'static) {
        self.add_test(vec![field], move |columns, rows| {
            if let [column] = columns {
                rows.retain(|row| keep(column, row));
            }
        });
    }

    pub fn keep_ints(&mut self, field: usize, keep: impl Fn(i64) -> bool + Send + Sync + 'static) {
        self.add_test(vec![field], move |columns, rows| {
            let values = columns.first().map(Column::ints).unwrap_or_default();
            if values.is_empty() || !values.iter().all(|&value| keep(value)) {
                rows.retain(|row| keep(values.get(row).copied().unwrap_or(NULL)));
            }
        });
    }

    /// Keeps the rows whose id in `field` is marked in `is_kept`.
    pub fn keep_marked(&mut self, field: usize, is_kept: Vec<bool>) {
        self.keep_ints(field, move |id| is_kept.get(id as usize) == Some(&true));
    }

    /// Keeps the rows whose id is marked in at least one of these fields.
    pub fn keep_marked_in_any(&mut self, marks: Vec<(usize, Vec<bool>)>) {
        self.add_test(marks.iter().map(|&(field, _)| field).collect(), move |columns, rows| {
            rows.retain(|row| {
                let mut ids = columns
                    .iter()
                    .zip(&marks)
                    .filter_map(|(ids, (_, is_kept))| is_kept.get(ids.int(row)? as usize));
                ids.any(|&is_kept| is_kept)
            });
        });
    }

    /// Leaves out the rows that the conditions of `other` choose, which is of the same relation.
    pub(crate) fn drop_rows_of(&mut self, other: Self) {
        self.add_test(
            other.tests.iter().flat_map(|test| test.fields.clone()).collect(),
            move |columns, rows| {
                let mut dropped = rows.clone();
                dropped.pass(other.tests.iter(), columns);
                rows.retain(|row| !dropped.has(row));
            },
        );
    }

    fn add_test(
        &mut self,
        fields: Vec<usize>,
        retain: impl Fn(&[Column], &mut Chosen) + Send + Sync + 'static,
    ) {
        self.tests.push(Test { fields, cut_groups: None, retain: Arc::new(retain) });
    }

    /// Keeps the rows that overlap `range`. A missing start or end of a lifetime lies outside the trace.
    pub fn keep_within(&mut self, range: TimeRange) {
        if range == TimeRange::ALL {
            return;
        }
        self.skip_groups_outside(range);
        let Some(start) = self.relation.role(Role::Start) else { return };
        if let Some(length) = self.relation.length_field() {
            self.add_test(vec![start, length], move |columns, rows| {
                let [starts, lengths] = columns else { return };
                rows.retain(|row| {
                    let start_ns = starts.int(row).unwrap_or(0);
                    range.overlaps(start_ns, start_ns.saturating_add(lengths.int(row).unwrap_or(0)))
                });
            });
        } else if let Some(end) = self.relation.role(Role::End) {
            self.add_test(vec![start, end], move |columns, rows| {
                let [starts, ends] = columns else { return };
                rows.retain(|row| {
                    range.overlaps(starts.int(row).unwrap_or(i64::MIN), ends.int(row).unwrap_or(i64::MAX))
                });
            });
        } else {
            self.keep_ints(start, move |time_ns| range.overlaps(time_ns, time_ns));
        }
        self.mark_as_test_of(range);
    }

    /// Keeps the rows that start in `range`, whenever they end.
    pub(crate) fn keep_starting_in(&mut self, start: usize, range: TimeRange) {
        self.skip_groups_outside(range);
        self.keep_ints(start, move |time_ns| time_ns != NULL && range.overlaps(time_ns, time_ns));
        self.mark_as_test_of(range);
    }

    /// Spares the groups that lie within `range` the last test.
    fn mark_as_test_of(&mut self, range: TimeRange) {
        let before = range.from_ns.checked_sub(1).map(|to_ns| TimeRange { to_ns, ..TimeRange::ALL });
        let after = range.to_ns.checked_add(1).map(|from_ns| TimeRange { from_ns, ..TimeRange::ALL });
        let mut cut: Vec<usize> =
            before.into_iter().chain(after).flat_map(|outside| self.relation.groups(outside)).collect();
        cut.sort_unstable();
        if let Some(test) = self.tests.last_mut() {
            test.cut_groups = Some(cut);
        }
    }

    /// For a reader that decides by itself which rows of the other groups count.
    pub fn skip_groups_outside(&mut self, range: TimeRange) {
        self.range.from_ns = self.range.from_ns.max(range.from_ns);
        self.range.to_ns = self.range.to_ns.min(range.to_ns);
    }

    /// Whether the range of time may leave out some of a portion.
    pub(crate) fn cuts(&self, portion: Portion) -> bool {
        self.tests.iter().any(|test| test.cuts(portion) == Some(true))
    }

    /// Those that its tests look at, apart from the tests of time.
    pub(crate) fn tested_fields(&self) -> impl Iterator<Item = usize> {
        self.tests
            .iter()
            .filter(|test| test.cut_groups.is_none())
            .flat_map(|test| test.fields.iter().copied())
    }

    /// The groups that may hold selected rows.
    pub fn groups(&self) -> Vec<usize> {
        self.relation.groups(self.range)
    }

    /// The selected rows of one group.
    pub fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        self.read_portion(Portion::whole(group), fields)
    }

    /// The same, and unless they are all of its rows, their numbers in the group.
    pub(crate) fn read_numbered(
        &self,
        portion: Portion,
        fields: &[usize],
    ) -> Result<(Batch, Option<Vec<usize>>)> {
        let tests = || self.tests.iter().filter(|test| test.cuts(portion) != Some(false));
        let mut needed = fields.to_vec();
        needed.extend(tests().flat_map(|test| &test.fields));
        if let Content::RowsStartingIn(_) = portion.content {
            needed.extend(self.relation.role(Role::Start));
        }
        let mut batch = self.relation.read(portion.group, &needed)?;

        let mut rows = Chosen::All(batch.rows);
        if let (Content::RowsStartingIn(range), Some(starts)) = (portion.content, batch.columns.last()) {
            let starts = starts.ints();
            rows.retain(|row| starts.get(row).is_some_and(|&start_ns| range.overlaps(start_ns, start_ns)));
        }
        rows.pass(tests(), &batch.columns[fields.len()..]);
        batch.columns.truncate(fields.len());
        Ok(match rows {
            Chosen::These(rows) if rows.len() < batch.rows => (batch.take(&rows), Some(rows)),
            _ => (batch, None),
        })
    }

    /// Applies `map` to the groups in parallel, and gives the results to `visit` in order, until it breaks.
    pub fn run<T: Send, B>(
        &self,
        fields: &[usize],
        map: impl Fn(Batch) -> T + Sync,
        visit: impl FnMut(T) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        each_in_order(&self.groups(), |group| self.read(group, fields).map(&map), visit)
    }

    /// [`Self::run`] to the end.
    pub fn map_each<T: Send>(
        &self,
        fields: &[usize],
        map: impl Fn(Batch) -> T + Sync,
        visit: impl FnMut(T),
    ) -> Result<()> {
        all_in_order(&self.groups(), |group| self.read(group, fields).map(&map), visit)
    }

    pub fn is_empty(&self) -> Result<bool> {
        for portion in self.portions(&[], |_| true) {
            if self.read_portion(portion, &[])?.rows > 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn count(&self) -> Result<usize> {
        if self.tests.is_empty() {
            return Ok(self.relation.row_count());
        }
        let mut count = 0;
        let count_in = |portion| {
            let mut picks = Picks::default();
            let summed = Summed::pick(&*self.relation, portion, &mut picks);
            let batch = self.read_portion(portion, picks.fields())?;
            let rows_in = |summed: Summed| {
                (0..batch.rows).map(|row| summed.rows(&batch, row) as usize).fold(0, usize::saturating_add)
            };
            Ok(summed.map_or(batch.rows, rows_in))
        };
        all_in_order(&self.portions(&[], |_| true), count_in, |rows| count = rows.saturating_add(count))?;
        Ok(count)
    }
}

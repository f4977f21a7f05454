//! Reads the selected rows of a relation: groups in parallel, delivered in order, a few in memory at a time.

use std::ops::ControlFlow;

use rayon::prelude::*;
use tracewell_model::{Batch, Column, NULL, TimeRange};

use super::{Condition, PROCESS_ID, Relation};
use crate::{Analysis, Error, Result, Selection, spread};

/// Keeps some rows, by looking at some fields.
struct Test<'a> {
    fields: Vec<usize>,
    /// For a test of time, the groups that reach outside the range, in order. The others pass whole.
    cut_groups: Option<Vec<usize>>,
    #[expect(clippy::type_complexity, reason = "it is named here and nowhere else")]
    retain: Box<dyn Fn(&[Column], &mut Chosen) + Send + Sync + 'a>,
}

impl Test<'_> {
    fn cuts(&self, group: usize) -> Option<bool> {
        self.cut_groups.as_ref().map(|groups| groups.binary_search(&group).is_ok())
    }
}

/// The rows of a group that have passed so far. Most groups pass whole, and need no list.
enum Chosen {
    All(usize),
    These(Vec<usize>),
}

impl Chosen {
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

pub struct Scan<'a> {
    pub relation: &'a dyn Relation,
    pub(crate) range: TimeRange,
    tests: Vec<Test<'a>>,
}

impl<'a> Scan<'a> {
    pub fn all(relation: &'a dyn Relation) -> Self {
        Self { relation, range: TimeRange::ALL, tests: Vec::new() }
    }

    pub fn new(analysis: &'a Analysis, relation: &'a dyn Relation, selection: &Selection) -> Result<Self> {
        let mut scan = Self::all(relation);
        scan.restrict_time(selection.range());
        if let Some(chosen) = selection.chosen_processes(&analysis.trace.names)? {
            let Some(field) = relation.position(PROCESS_ID) else {
                return Err(Error::Request("these rows belong to no process, so none can be chosen".into()));
            };
            scan.keep_ints(field, move |process| chosen.get(process as usize) == Some(&true));
        }
        for condition in &selection.conditions {
            Condition::parse(condition)?.restrict(analysis, &mut scan)?;
        }
        Ok(scan)
    }

    /// Keeps the rows for which `keep` holds, given `fields` and a row number.
    pub fn keep(&mut self, fields: Vec<usize>, keep: impl Fn(&[Column], usize) -> bool + Send + Sync + 'a) {
        let retain = move |columns: &[Column], rows: &mut Chosen| rows.retain(|row| keep(columns, row));
        self.tests.push(Test { fields, cut_groups: None, retain: Box::new(retain) });
    }

    pub fn keep_ints(&mut self, field: usize, keep: impl Fn(i64) -> bool + Send + Sync + 'a) {
        let retain = move |columns: &[Column], rows: &mut Chosen| {
            let values = columns[0].ints();
            if values.is_empty() || !values.iter().all(|&value| keep(value)) {
                rows.retain(|row| keep(values.get(row).copied().unwrap_or(NULL)));
            }
        };
        self.tests.push(Test { fields: vec![field], cut_groups: None, retain: Box::new(retain) });
    }

    /// Keeps the rows that overlap `range`. A missing start or end of a lifetime lies outside the trace.
    pub(crate) fn restrict_time(&mut self, range: TimeRange) {
        if range == TimeRange::ALL {
            return;
        }
        self.range = range;
        let field = |name| self.relation.position(name);
        let length = field("duration_ns").or(spread::field(self.relation));
        match (field("time_ns"), length, field("start_ns").zip(field("end_ns"))) {
            (Some(time), Some(duration), _) => self.keep(vec![time, duration], move |columns, row| {
                let start_ns = columns[0].int(row).unwrap_or(0);
                range.overlaps(start_ns, start_ns.saturating_add(columns[1].int(row).unwrap_or(0)))
            }),
            (Some(time), None, _) => self.keep_ints(time, move |time_ns| range.overlaps(time_ns, time_ns)),
            (None, _, Some((start, end))) => self.keep(vec![start, end], move |columns, row| {
                range.overlaps(
                    columns[0].int(row).unwrap_or(i64::MIN),
                    columns[1].int(row).unwrap_or(i64::MAX),
                )
            }),
            (None, _, None) => return,
        }
        let before = range.from_ns.checked_sub(1).map(|to_ns| TimeRange { to_ns, ..TimeRange::ALL });
        let after = range.to_ns.checked_add(1).map(|from_ns| TimeRange { from_ns, ..TimeRange::ALL });
        let mut cut: Vec<usize> =
            before.into_iter().chain(after).flat_map(|outside| self.relation.groups(outside)).collect();
        cut.sort_unstable();
        if let Some(test) = self.tests.last_mut() {
            test.cut_groups = Some(cut);
        }
    }

    /// Whether the range of time may leave out some of a group.
    pub(crate) fn cuts(&self, group: usize) -> bool {
        self.tests.iter().any(|test| test.cuts(group) == Some(true))
    }

    /// The groups that may hold selected rows.
    pub fn groups(&self) -> Vec<usize> {
        self.relation.groups(self.range)
    }

    /// The selected rows of one group.
    pub fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        let tests = || self.tests.iter().filter(|test| test.cuts(group) != Some(false));
        let tested = tests().flat_map(|test| &test.fields);
        let mut batch =
            self.relation.read(group, &fields.iter().chain(tested).copied().collect::<Vec<_>>())?;
        let (mut rows, mut first) = (Chosen::All(batch.rows), fields.len());
        for test in tests() {
            (test.retain)(&batch.columns[first..][..test.fields.len()], &mut rows);
            first += test.fields.len();
        }
        batch.columns.truncate(fields.len());
        Ok(match rows {
            Chosen::These(rows) if rows.len() < batch.rows => batch.take(&rows),
            _ => batch,
        })
    }

    /// Applies `map` to the groups in parallel, and gives the results to `visit` in order, until it breaks.
    pub fn run<T: Send, B>(
        &self,
        fields: &[usize],
        map: impl Fn(Batch) -> T + Sync,
        visit: impl FnMut(T) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        self.each_group(|group| self.read(group, fields).map(&map), visit)
    }

    /// [`Self::run`], for a `map` that takes a group's number and reads what it needs.
    pub(crate) fn each_group<T: Send, B>(
        &self,
        map: impl Fn(usize) -> Result<T> + Sync,
        mut visit: impl FnMut(T) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        let read = |groups: &[usize]| -> Result<Vec<T>> {
            groups.par_iter().with_max_len(1).map(|&group| map(group)).collect()
        };
        let (groups, width) = (self.groups(), rayon::current_num_threads() * 4);
        let mut windows = groups.chunks(width);
        crate::cancel::check()?;
        // Most breaks come in the first window. Each later one is read while the one before it is visited.
        let mut flow = read(windows.next().unwrap_or_default())?.into_iter().try_for_each(&mut visit);
        let mut ready = Ok(Vec::new());
        for window in windows.chain([&[][..]]) {
            if flow.is_break() {
                break;
            }
            crate::cancel::check()?;
            let before = std::mem::replace(&mut ready, Ok(Vec::new()))?;
            flow = rayon::in_place_scope(|scope| {
                if !window.is_empty() {
                    scope.spawn(|_| ready = read(window));
                }
                before.into_iter().try_for_each(&mut visit)
            });
        }
        Ok(flow.break_value())
    }

    /// [`Self::run`] to the end.
    pub fn map_each<T: Send>(
        &self,
        fields: &[usize],
        map: impl Fn(Batch) -> T + Sync,
        mut visit: impl FnMut(T),
    ) -> Result<()> {
        let visit_all = |result| {
            visit(result);
            ControlFlow::<()>::Continue(())
        };
        self.run(fields, map, visit_all).map(drop)
    }

    pub fn is_empty(&self) -> Result<bool> {
        for group in self.groups() {
            if self.read(group, &[])?.rows > 0 {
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
        self.map_each(&[], |batch| batch.rows, |rows| count += rows)?;
        Ok(count)
    }
}

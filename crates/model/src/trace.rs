//! A sealed trace: its names in memory, and its rows in time read a group at a time.

use serde::{Deserialize, Serialize};

use crate::tables::{Sample, SampleKind, TIMED, TotalsRun};
use crate::{Batch, Manifest, Names, Result, Row, Table, TimeRange, TimedRow};

/// A run of rows in time order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupInfo {
    pub rows: usize,
    /// No row starts before this.
    pub first_ns: i64,
    /// No row ends after this.
    pub end_ns: i64,
}

/// Where the rows in time are kept.
pub trait RowStore: Send + Sync {
    /// A table that the trace lacks has none.
    fn groups(&self, table: &Table) -> &[GroupInfo];
    /// Reads columns by their position in `table`. Every id in the result is in range.
    fn read(&self, table: &Table, group: usize, columns: &[usize]) -> Result<Batch>;

    /// The same, for columns that are not worth keeping.
    fn read_once(&self, table: &Table, group: usize, columns: &[usize]) -> Result<Batch> {
        self.read(table, group, columns)
    }

    /// What the groups of `sample_totals` stand for. A store that changes the samples has none.
    fn totals(&self) -> &[TotalsRun] {
        &[]
    }

    fn row_count(&self, table: &Table) -> usize {
        self.groups(table).iter().map(|group| group.rows).sum()
    }

    /// The groups that may hold rows which overlap `range`.
    fn groups_in(&self, table: &Table, range: TimeRange) -> Vec<usize> {
        let groups = self.groups(table).iter().enumerate();
        groups
            .filter(|(_, group)| range.overlaps(group.first_ns, group.end_ns))
            .map(|(index, _)| index)
            .collect()
    }
}

pub struct Trace {
    pub manifest: Manifest,
    pub names: Names,
    pub store: Box<dyn RowStore>,
}

impl Trace {
    pub fn row_count(&self, table: &Table) -> usize {
        self.store.row_count(table)
    }

    /// The part of `range` that trimming has left. A row that crosses a cut was kept whole, and counts only within it.
    pub fn within_cuts(&self, range: TimeRange) -> TimeRange {
        let Manifest { start_ns, duration_ns, ref made_from, .. } = self.manifest;
        let ends_ns = || TIMED.iter().flat_map(|table| self.store.groups(table)).map(|group| group.end_ns);
        let is_cut_at_end = !made_from.is_empty() && ends_ns().any(|end_ns| end_ns > duration_ns);
        TimeRange {
            from_ns: if start_ns > 0 && range.to_ns >= start_ns {
                range.from_ns.max(start_ns)
            } else {
                range.from_ns
            },
            to_ns: if is_cut_at_end && range.from_ns <= duration_ns {
                range.to_ns.min(duration_ns)
            } else {
                range.to_ns
            },
        }
    }

    /// Whether it holds only totals of stacks, as pprof's files do. Their rows all stand at time zero.
    pub fn has_only_totals(&self) -> bool {
        let mut groups = TIMED.iter().flat_map(|table| self.store.groups(table));
        self.row_count(Sample::TABLE) > 1 && groups.all(|group| (group.first_ns, group.end_ns) == (0, 0))
    }

    /// Whether samples of this kind weigh time on a CPU, and not time that may have been spent waiting.
    pub fn is_cpu_time(&self, kind: &SampleKind) -> bool {
        if kind.name == SampleKind::MEASURED {
            // Our recorders measure each process's CPU time, with no stacks. Other tools measure how long calls last.
            return kind.is_time() && (self.names.frames.is_empty() || !self.manifest.requested.is_empty());
        }
        let name = kind.name.to_lowercase();
        kind.is_time()
            && !self.manifest.capabilities.samples_waiting_threads
            && (name.starts_with("cpu") || name.starts_with("task-clock"))
    }

    /// Whether samples of this event weigh time that may have been spent waiting.
    pub fn may_include_waits(&self, event: &str) -> bool {
        let kind = self.names.sample_kinds.iter().find(|kind| kind.name == event);
        kind.is_some_and(|kind| kind.is_time() && !self.is_cpu_time(kind))
    }

    pub fn groups_in(&self, table: &Table, range: TimeRange) -> Vec<usize> {
        self.store.groups_in(table, range)
    }

    /// Calls `visit` with every row of a table, in time order.
    pub fn for_each<R: TimedRow>(&self, mut visit: impl FnMut(R)) -> Result<()> {
        for group in 0..self.store.groups(R::TABLE).len() {
            let batch = self.store.read(R::TABLE, group, &R::TABLE.all_columns())?;
            (0..batch.rows).for_each(|row| visit(R::decode(&batch.columns, row)));
        }
        Ok(())
    }

    /// A whole table in memory: for small ones, and for tests.
    pub fn rows<R: TimedRow>(&self) -> Result<Vec<R>> {
        let mut rows = Vec::new();
        self.for_each(|row| rows.push(row))?;
        Ok(rows)
    }
}

//! Keeps decoded columns, up to a budget.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use tracewell_base::FastMap;
use tracewell_model::tables::TotalsRun;
use tracewell_model::{Batch, Column, GroupInfo, Result, RowStore, Table, Trace};

/// A table, a group and a column.
type Key = (&'static str, usize, usize);

#[derive(Default)]
struct Kept {
    columns: FastMap<Key, Column>,
    oldest_first: VecDeque<Key>,
    bytes: usize,
}

pub(crate) struct ColumnCache {
    source: Box<dyn RowStore>,
    budget_bytes: usize,
    kept: Mutex<Kept>,
}

fn size_bytes(column: &Column) -> usize {
    column.len() * 8 + if let Column::Bytes(values) = column { values.data().len() } else { 0 }
}

impl ColumnCache {
    pub fn new(source: Box<dyn RowStore>, budget_bytes: usize) -> Self {
        Self { source, budget_bytes, kept: Mutex::default() }
    }

    fn kept(&self) -> std::sync::MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep(&self, key: Key, column: Column) {
        let bytes = size_bytes(&column);
        let kept = &mut *self.kept();
        if kept.columns.insert(key, column).is_none() {
            kept.bytes += bytes;
            kept.oldest_first.push_back(key);
        }
        while kept.bytes > self.budget_bytes
            && let Some(oldest) = kept.oldest_first.pop_front()
        {
            kept.bytes -= kept.columns.remove(&oldest).map_or(0, |column| size_bytes(&column));
        }
    }
}

impl RowStore for ColumnCache {
    fn groups(&self, table: &Table) -> &[GroupInfo] {
        self.source.groups(table)
    }

    fn totals(&self) -> &[TotalsRun] {
        self.source.totals()
    }

    fn read(&self, table: &Table, group: usize, columns: &[usize]) -> Result<Batch> {
        let mut found: Vec<Option<Column>> = {
            let kept = self.kept();
            columns.iter().map(|&column| kept.columns.get(&(table.name, group, column)).cloned()).collect()
        };
        let missing: Vec<usize> = columns
            .iter()
            .zip(&found)
            .filter(|(_, found)| found.is_none())
            .map(|(&column, _)| column)
            .collect();
        if !missing.is_empty() {
            let read = self.source.read(table, group, &missing)?.columns.into_iter().zip(missing);
            for (place, (values, column)) in found.iter_mut().filter(|found| found.is_none()).zip(read) {
                self.keep((table.name, group, column), place.insert(values).clone());
            }
        }
        let columns = found.into_iter().flatten().collect();
        Ok(Batch { rows: self.groups(table)[group].rows, columns })
    }

    fn read_once(&self, table: &Table, group: usize, columns: &[usize]) -> Result<Batch> {
        self.source.read_once(table, group, columns)
    }
}

/// The rows of another trace.
pub(crate) struct SharedRows(pub Arc<Trace>);

impl RowStore for SharedRows {
    fn groups(&self, table: &Table) -> &[GroupInfo] {
        self.0.store.groups(table)
    }

    fn totals(&self) -> &[TotalsRun] {
        self.0.store.totals()
    }

    fn read(&self, table: &Table, group: usize, columns: &[usize]) -> Result<Batch> {
        self.0.store.read(table, group, columns)
    }

    fn read_once(&self, table: &Table, group: usize, columns: &[usize]) -> Result<Batch> {
        self.0.store.read_once(table, group, columns)
    }
}

//! Columns that computed views share with the stored tables.

use std::sync::Arc;

use tracewell_model::tables::Process;
use tracewell_model::{Id, Kind, Names, ProcessId, Row, ThreadId};
use tracewell_query::{ColumnValue, Computed, Extended, Field, FieldKind, Relation, Rows};

use crate::stored::{Derived, TaskFields, process_id_field};
use crate::{Analysis, PROCESS_ID, Result};

pub(crate) trait StoredColumns {
    /// Adds a column as the table of `R` declares it.
    fn like<R: Row, T: ColumnValue>(
        self,
        name: &'static str,
        values: impl Iterator<Item = Option<T>>,
    ) -> Self;
}

impl StoredColumns for Rows {
    fn like<R: Row, T: ColumnValue>(
        mut self,
        name: &'static str,
        values: impl Iterator<Item = Option<T>>,
    ) -> Self {
        let declared = R::TABLE.columns.iter().find(|column| column.name == name);
        debug_assert!(declared.is_some(), "`{}` has no column `{name}`", R::TABLE.name);
        if let Some(column) = declared {
            let kind = match (column.unit, column.kind) {
                (Some(unit), _) => FieldKind::Number(unit),
                (None, Kind::Address) => FieldKind::Address,
                (None, Kind::Bool) => FieldKind::Bool,
                (None, _) => FieldKind::Text,
            };
            self.push(Field::new(name, column.description(), kind).in_role(column.role), T::column(values));
        }
        self
    }
}

/// Rows that begin with the columns of their processes.
pub(crate) fn of_processes(names: &Names, ids: impl Iterator<Item = Option<ProcessId>> + Clone) -> Rows {
    let processes = || ids.clone().map(|id| Some(&names.processes[id?]));
    Rows::default()
        .with("process", "The name of the process.", processes().map(|process| process?.name.as_deref()))
        .like::<Process, _>("pid", processes().map(|process| process?.pid))
        .with_ids(process_id_field(), ids.clone())
}

impl Analysis {
    /// Adds the columns that a stored table has for each row's thread.
    pub(crate) fn with_threads(
        &self,
        mut rows: Rows,
        threads: impl Iterator<Item = Option<ThreadId>>,
    ) -> Rows {
        let ids = usize::column(threads.map(|thread| thread.map(Id::index)));
        for Derived { field, by_id } in self.known.get::<TaskFields>().of_threads(&self.trace.names) {
            rows.push(field.clone(), ids.look_up(by_id));
        }
        rows
    }

    /// Adds the command line of each row's process, when it is read: those of a night's build fill hundreds of megabytes.
    pub(crate) fn with_command_lines(&self, rows: Rows) -> Result<Arc<dyn Relation>> {
        let mut relation = Extended::new(rows.shared());
        let trace = self.trace.clone();
        let column = Computed::new([relation.find(PROCESS_ID)?], move |[ids]| {
            let process = |row| trace.names.processes.get(ids.int(row)? as usize);
            <&str>::column((0..ids.len()).map(|row| process(row)?.command_line.as_deref()))
        });
        relation.add(Field::new("command_line", "The program and its arguments.", FieldKind::Text), column);
        Ok(Arc::new(relation))
    }
}

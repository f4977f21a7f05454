//! A view as a virtual table. Only the columns that a query uses are read; bounds on `time_ns` skip row groups,
//! and `=` on an id, such as `pid`, drops rows before SQLite sees them.
#![allow(unsafe_code, reason = "SQLite's interface for virtual tables")]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use rusqlite::types::ValueRef;
use rusqlite::vtab::{
    Context, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection, VTabCursor,
};
use rusqlite::{Connection, Error, Result, ffi};
use tracewell_model::{Batch, TimeRange};

use crate::relation::Scan;
use crate::{Analysis, Relation, Selection, Unit};

#[derive(Clone)]
pub struct Source {
    pub analysis: Analysis,
    pub relation: Arc<dyn Relation>,
    pub selection: Selection,
}

pub fn register(database: &Connection, name: &str, source: Source) -> Result<()> {
    const MODULE: Module<Table> = Module::eponymous_only_module();
    database.create_module(name, &MODULE, Some(AssertUnwindSafe(source)))
}

fn failure(cause: impl ToString) -> Error {
    Error::ModuleError(cause.to_string())
}

/// What a query needs of a table: the columns used, as SQLite's mask, and what each argument of `filter` bounds.
type Plan = (u64, Vec<Bound>);

#[derive(serde::Serialize, serde::Deserialize)]
enum Bound {
    From,
    To,
    At,
    Equal(usize),
}

#[repr(C)]
struct Table {
    base: ffi::sqlite3_vtab,
    source: Source,
}

// SAFETY: `base` holds pointers that only SQLite uses, under the connection that owns this table.
unsafe impl Send for Table {}

// SAFETY: the struct is `repr(C)` and begins with `sqlite3_vtab`, as the trait requires.
unsafe impl VTab for Table {
    type Aux = AssertUnwindSafe<Source>;
    type Cursor<'a> = Cursor;

    fn connect(
        _: &mut VTabConnection,
        source: Option<&Self::Aux>,
        _: &str,
        _: &str,
        name: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let source = source.ok_or_else(|| failure("the view is missing"))?.0.clone();
        let declaration = CString::new(super::declaration(name, &*source.relation))?;
        Ok((declaration.into(), Self { base: ffi::sqlite3_vtab::default(), source }))
    }

    /// SQLite still checks each constraint itself, so a bound here may be loose.
    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        use IndexConstraintOp::*;

        let (relation, mut bounds) = (&self.source.relation, Vec::new());
        let offered = relation.offered();
        for (constraint, mut usage) in info.constraints_and_usages() {
            let Some(&field) = offered.get(constraint.column() as usize).filter(|_| constraint.is_usable())
            else {
                continue;
            };
            let is_id = relation.fields()[field].unit() == Some(Unit::Identifier);
            bounds.push(match (&*relation.fields()[field].name, constraint.operator()) {
                ("time_ns", SQLITE_INDEX_CONSTRAINT_GE | SQLITE_INDEX_CONSTRAINT_GT) => Bound::From,
                ("time_ns", SQLITE_INDEX_CONSTRAINT_LE | SQLITE_INDEX_CONSTRAINT_LT) => Bound::To,
                ("time_ns", SQLITE_INDEX_CONSTRAINT_EQ) => Bound::At,
                (_, SQLITE_INDEX_CONSTRAINT_EQ) if is_id => Bound::Equal(field),
                _ => continue,
            });
            usage.set_argv_index(bounds.len() as c_int);
        }
        // An id still reads every row group, so it must not tempt the planner into a scan for each outer row.
        let saving: f64 =
            bounds.iter().map(|bound| if let Bound::Equal(_) = bound { 0.9 } else { 0.1 }).product();
        info.set_estimated_cost(1.0 + relation.row_count() as f64 * saving);
        info.set_estimated_rows((relation.row_count() as f64 * saving) as i64);
        info.set_idx_str(&serde_json::to_string::<Plan>(&(info.col_used(), bounds)).map_err(failure)?)?;
        Ok(true)
    }

    fn open(&self) -> Result<Cursor> {
        let (base, source) = (ffi::sqlite3_vtab_cursor::default(), self.source.clone());
        Ok(Cursor {
            base,
            source,
            fields: Vec::new(),
            positions: Vec::new(),
            equal: Vec::new(),
            range: TimeRange::ALL,
            groups: Vec::new(),
            batch: Batch::default(),
            row: 0,
            row_id: 0,
        })
    }
}

#[repr(C)]
struct Cursor {
    base: ffi::sqlite3_vtab_cursor,
    source: Source,
    /// The fields that are read, and for each of SQLite's columns its position among them.
    fields: Vec<usize>,
    positions: Vec<usize>,
    equal: Vec<(usize, i64)>,
    range: TimeRange,
    /// Still to read, the next last.
    groups: Vec<usize>,
    batch: Batch,
    row: usize,
    row_id: i64,
}

impl Cursor {
    /// Moves on to a group that has rows, if the current one is used up.
    fn fill(&mut self) -> crate::Result<()> {
        if self.row < self.batch.rows || self.groups.is_empty() {
            return Ok(());
        }
        let Source { analysis, relation, selection } = &self.source;
        let mut scan = Scan::new(analysis, &**relation, selection)?;
        scan.restrict_time(self.range);
        self.equal.iter().for_each(|&(field, wanted)| scan.keep_ints(field, move |id| id == wanted));
        while self.row >= self.batch.rows
            && let Some(group) = self.groups.pop()
        {
            (self.batch, self.row) = (scan.read(group, &self.fields)?, 0);
        }
        Ok(())
    }
}

// SAFETY: the struct is `repr(C)` and begins with `sqlite3_vtab_cursor`, as the trait requires.
unsafe impl VTabCursor for Cursor {
    fn filter(&mut self, _: c_int, plan: Option<&CStr>, arguments: &Filters<'_>) -> Result<()> {
        let (used, bounds): Plan =
            serde_json::from_slice(plan.unwrap_or_default().to_bytes()).map_err(failure)?;
        (self.fields, self.positions, self.equal, self.range) =
            (Vec::new(), Vec::new(), Vec::new(), TimeRange::ALL);
        for (column, field) in self.source.relation.offered().into_iter().enumerate() {
            self.positions.push(self.fields.len());
            self.fields.extend((used >> column.min(63) & 1 == 1).then_some(field));
        }
        for (bound, argument) in bounds.into_iter().zip(arguments.iter()) {
            let (low, high) = match argument {
                ValueRef::Integer(value) => (value, value),
                ValueRef::Real(value) => (value.floor() as i64, value.ceil() as i64),
                _ => continue,
            };
            if matches!(bound, Bound::From | Bound::At) {
                self.range.from_ns = self.range.from_ns.max(low);
            }
            if matches!(bound, Bound::To | Bound::At) {
                self.range.to_ns = self.range.to_ns.min(high);
            }
            self.equal.extend(if let Bound::Equal(field) = bound { Some((field, low)) } else { None });
        }
        self.groups = self.source.relation.groups(self.range);
        self.groups.reverse();
        (self.batch, self.row) = (Batch::default(), 0);
        self.fill().map_err(failure)
    }

    fn next(&mut self) -> Result<()> {
        (self.row, self.row_id) = (self.row + 1, self.row_id + 1);
        self.fill().map_err(failure)
    }

    fn eof(&self) -> bool {
        self.row >= self.batch.rows
    }

    fn column(&self, result: &mut Context, column: c_int) -> Result<()> {
        let position = *self
            .positions
            .get(column as usize)
            .filter(|&&position| position < self.fields.len())
            .ok_or_else(|| failure("an unplanned column"))?;
        let field = &self.source.relation.fields()[self.fields[position]];
        result.set_result(super::cell(field.value(
            &self.source.analysis,
            &self.batch.columns[position],
            self.row,
        )))
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.row_id)
    }
}

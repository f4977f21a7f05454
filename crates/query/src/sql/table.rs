//! A scan as a virtual table, which is opened when a query names it. Only the columns that it uses are read.
#![allow(unsafe_code, reason = "SQLite's interface for virtual tables")]

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use rusqlite::vtab::{Context, Filters, IndexInfo, Module, VTab, VTabConnection, VTabCursor};
use rusqlite::{Connection, Error, Result, ffi};
use tracewell_model::Batch;

use super::functions::{STACK_HAS, stack_has};
use super::plan::Plan;
use super::schema::Schema;
use super::stacks::{NOT_A_STACK, StackTexts};
use crate::{FieldKind, Pick, Picks, Portion, Scan};

type Function = unsafe extern "C" fn(*mut ffi::sqlite3_context, c_int, *mut *mut ffi::sqlite3_value);

/// With `xFindFunction`, which rusqlite does not offer.
static MODULE: LazyLock<ffi::sqlite3_module> = LazyLock::new(|| {
    // SAFETY: `Module` is a transparent wrapper of `sqlite3_module`.
    let module: ffi::sqlite3_module =
        unsafe { std::mem::transmute(Module::<Table>::eponymous_only_module()) };
    ffi::sqlite3_module { xFindFunction: Some(find_function), ..module }
});

pub(super) fn register_all(database: &Connection, schema: &Arc<Schema>) -> Result<()> {
    // SAFETY: `Module` is a transparent wrapper of `sqlite3_module`, and this one's functions are those of `Table`.
    let module: &'static Module<Table> = unsafe { &*std::ptr::from_ref(&*MODULE).cast() };
    for name in schema.names() {
        database.create_module(&*name, module, Some(AssertUnwindSafe(schema.clone())))?;
    }
    Ok(())
}

/// Makes `stack_has` on one of a table's columns a constraint that the table is offered.
unsafe extern "C" fn find_function(
    table: *mut ffi::sqlite3_vtab,
    argument_count: c_int,
    name: *const c_char,
    function: *mut Option<Function>,
    data: *mut *mut c_void,
) -> c_int {
    // SAFETY: SQLite passes a table that `connect` made, a C string, and two places to write to. The table, and so
    // its `StackTexts`, outlives every statement that calls the function.
    unsafe {
        if argument_count != 2 || !CStr::from_ptr(name).to_bytes().eq_ignore_ascii_case(STACK_HAS.as_bytes())
        {
            return 0;
        }
        let table = &*table.cast::<Table>();
        *function = Some(call_stack_has);
        *data = Arc::as_ptr(&table.schema.stacks).cast_mut().cast();
    }
    ffi::SQLITE_INDEX_CONSTRAINT_FUNCTION
}

/// `stack_has` on a table's column, where the table could not take it as a constraint.
unsafe extern "C" fn call_stack_has(
    call: *mut ffi::sqlite3_context,
    _: c_int,
    arguments: *mut *mut ffi::sqlite3_value,
) {
    // SAFETY: `find_function` gave this function for two arguments, with a `StackTexts` as its data. An argument's
    // text stays where it is until this returns, and SQLite copies the message.
    unsafe {
        let text_of = |number: usize| {
            let argument = *arguments.add(number);
            let text = ffi::sqlite3_value_text(argument);
            (!text.is_null())
                .then(|| std::slice::from_raw_parts(text, ffi::sqlite3_value_bytes(argument) as usize))
        };
        match stack_has(&*ffi::sqlite3_user_data(call).cast::<StackTexts>(), text_of(0), text_of(1)) {
            Some(has_it) => ffi::sqlite3_result_int(call, has_it.into()),
            None => ffi::sqlite3_result_error(call, NOT_A_STACK.as_ptr().cast(), NOT_A_STACK.len() as c_int),
        }
    }
}

fn failure(cause: impl ToString) -> Error {
    Error::ModuleError(cause.to_string())
}

#[repr(C)]
struct Table {
    base: ffi::sqlite3_vtab,
    schema: Arc<Schema>,
    scan: Scan,
}

// SAFETY: `base` holds pointers that only SQLite uses, under the connection that owns this table.
unsafe impl Send for Table {}

// SAFETY: the struct is `repr(C)` and begins with `sqlite3_vtab`, as the trait requires.
unsafe impl VTab for Table {
    type Aux = AssertUnwindSafe<Arc<Schema>>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        schema: Option<&Self::Aux>,
        name: &str,
        _database: &str,
        _table: &str,
        _arguments: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let schema: Arc<Schema> = Arc::clone(schema.ok_or_else(|| failure("the table is missing"))?);
        let scan = schema.open(name)?;
        let declaration = CString::new(schema.declare(name, &scan))?;
        Ok((declaration.into(), Self { base: ffi::sqlite3_vtab::default(), schema, scan }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        let plan = Plan::choose(&self.scan, info);
        info.set_idx_str(&serde_json::to_string(&plan).map_err(failure)?)?;
        Ok(true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        Ok(Cursor::new(self, self.scan.clone()))
    }
}

#[derive(Default)]
struct Group {
    number: usize,
    batch: Batch,
    /// The numbers of the batch's rows, unless it has them all.
    row_numbers: Option<Vec<usize>>,
}

impl Group {
    fn read(scan: &Scan, number: usize, fields: &[usize]) -> crate::Result<Self> {
        let (batch, row_numbers) = scan.read_numbered(Portion::whole(number), fields)?;
        Ok(Self { number, batch, row_numbers })
    }
}

#[repr(C)]
struct Cursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    table: &'a Table,
    scan: Scan,
    picks: Picks,
    /// For each of SQLite's columns that is read, its field and where that is in a batch.
    columns: Vec<Option<(usize, Pick)>>,
    unread_groups: VecDeque<usize>,
    read_ahead: VecDeque<Group>,
    group: Group,
    row: usize,
}

impl<'a> Cursor<'a> {
    fn new(table: &'a Table, scan: Scan) -> Self {
        Self {
            base: ffi::sqlite3_vtab_cursor::default(),
            table,
            unread_groups: scan.groups().into(),
            scan,
            picks: Picks::default(),
            columns: Vec::new(),
            read_ahead: VecDeque::new(),
            group: Group::default(),
            row: 0,
        }
    }

    /// Moves on to a group that has rows, if the current one is used up.
    fn fill(&mut self) -> Result<()> {
        while self.row >= self.group.batch.rows {
            if self.read_ahead.is_empty() {
                let count = self.unread_groups.len().min(rayon::current_num_threads());
                let groups: Vec<usize> = self.unread_groups.drain(..count).collect();
                let scan = &self.scan;
                let fields = self.picks.fields();
                let read: crate::Result<Vec<Group>> =
                    groups.par_iter().map(|&group| Group::read(scan, group, fields)).collect();
                self.read_ahead = read.map_err(|cause| self.table.schema.fail(cause))?.into();
            }
            let Some(group) = self.read_ahead.pop_front() else { break };
            self.group = group;
            self.row = 0;
        }
        Ok(())
    }
}

// SAFETY: the struct is `repr(C)` and begins with `sqlite3_vtab_cursor`, as the trait requires.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, _: c_int, plan: Option<&CStr>, arguments: &Filters<'_>) -> Result<()> {
        let plan: Plan = serde_json::from_slice(plan.unwrap_or_default().to_bytes()).map_err(failure)?;
        *self = Self {
            base: self.base,
            ..Self::new(self.table, plan.narrow(self.table.scan.clone(), arguments.iter()))
        };
        for (column, field) in self.scan.relation.offered().into_iter().enumerate() {
            self.columns.push(plan.uses(column).then(|| (field, self.picks.add(field))));
        }
        self.fill()
    }

    fn next(&mut self) -> Result<()> {
        self.row += 1;
        self.fill()
    }

    fn eof(&self) -> bool {
        self.row >= self.group.batch.rows
    }

    fn column(&self, result: &mut Context, column: c_int) -> Result<()> {
        let planned = self.columns.get(column as usize).copied().flatten();
        let (field, pick) = planned.ok_or_else(|| failure("an unplanned column"))?;
        let field = self.scan.field(field);
        let schema = &self.table.schema;
        match (&field.kind, self.group.batch[pick].int(self.row)) {
            (FieldKind::Stack(names), Some(stack)) => {
                schema.stacks.with_text(names, stack as usize, |text| result.set_result(text))
            }
            _ => result.set_result(schema.cell(field, &self.group.batch[pick], self.row)),
        }
    }

    /// It is the same under every plan, since SQLite joins the answers to the parts of an `or` by it.
    fn rowid(&self) -> Result<i64> {
        let row = self.group.row_numbers.as_ref().map_or(self.row, |numbers| numbers[self.row]);
        Ok((self.group.number as i64) << u32::BITS | row as i64)
    }
}

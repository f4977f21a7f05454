//! The parts of a query that a scan does itself: bounds on a row's start skip row groups, and `=` on an id and
//! `stack_has` drop rows before SQLite sees them.

use std::ffi::c_int;

use rusqlite::types::ValueRef;
use rusqlite::vtab::{IndexConstraintOp, IndexInfo};
use serde::{Deserialize, Serialize};
use tracewell_model::{Column, TimeRange};

use super::functions::as_text;
use super::stacks::keep_holding;
use crate::{Field, FieldKind, Role, Scan, Unit};

/// SQLite's mask of the columns that are used has one bit for this column and all later ones.
const LAST_COLUMN_WITH_A_BIT: usize = 63;

/// What one argument of a table's filter is.
#[derive(Serialize, Deserialize)]
enum Bound {
    From,
    To,
    At,
    Equal(usize),
    StackHas(usize),
}

impl Bound {
    fn of(position: usize, field: &Field, operator: IndexConstraintOp) -> Option<Self> {
        use IndexConstraintOp::*;

        let is_start = field.role == Some(Role::Start);
        Some(match (operator, &field.kind) {
            (SQLITE_INDEX_CONSTRAINT_GE | SQLITE_INDEX_CONSTRAINT_GT, _) if is_start => Self::From,
            (SQLITE_INDEX_CONSTRAINT_LE | SQLITE_INDEX_CONSTRAINT_LT, _) if is_start => Self::To,
            (SQLITE_INDEX_CONSTRAINT_EQ, _) if is_start => Self::At,
            (SQLITE_INDEX_CONSTRAINT_EQ, FieldKind::Number(Unit::Identifier)) => Self::Equal(position),
            (SQLITE_INDEX_CONSTRAINT_FUNCTION(_), FieldKind::Stack(_)) => Self::StackHas(position),
            _ => return None,
        })
    }

    /// Roughly what share of the work is left. A test of each row still reads every row group, so it must not
    /// tempt the planner into a scan for each outer row of a join.
    fn share_left(&self) -> f64 {
        match self {
            Self::From | Self::To | Self::At => 0.1,
            Self::Equal(_) | Self::StackHas(_) => 0.9,
        }
    }

    /// SQLite checks the others again, so they may be loose.
    fn is_exact(&self) -> bool {
        matches!(self, Self::StackHas(_))
    }

    fn apply(&self, scan: &mut Scan, argument: ValueRef<'_>) {
        let (low, high) = match argument {
            ValueRef::Integer(value) => (value, value),
            ValueRef::Real(value) => (value.floor() as i64, value.ceil() as i64),
            _ => (i64::MIN, i64::MAX),
        };
        match *self {
            Self::From => scan.keep_within(TimeRange { from_ns: low, ..TimeRange::ALL }),
            Self::To => scan.keep_within(TimeRange { to_ns: high, ..TimeRange::ALL }),
            Self::At => scan.keep_within(TimeRange { from_ns: low, to_ns: high }),
            Self::Equal(field) => scan.keep(field, move |column, row| {
                !matches!(column, Column::Int(_))
                    || column.int(row).is_some_and(|id| (low..=high).contains(&id))
            }),
            Self::StackHas(field) => match as_text(argument) {
                Some(part) => keep_holding(scan, field, &String::from_utf8_lossy(&part)),
                None => scan.keep_marked(field, Vec::new()),
            },
        }
    }
}

/// What a query needs of a table.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    used_columns: u64,
    bounds: Vec<Bound>,
}

impl Plan {
    /// Takes the constraints that it can use, and says what that saves.
    pub fn choose(scan: &Scan, info: &mut IndexInfo) -> Self {
        let offered = scan.relation.offered();
        let mut bounds = Vec::new();
        for (constraint, mut usage) in info.constraints_and_usages() {
            let field = offered.get(constraint.column() as usize).filter(|_| constraint.is_usable());
            if let Some(bound) =
                field.and_then(|&field| Bound::of(field, scan.field(field), constraint.operator()))
            {
                usage.set_omit(bound.is_exact());
                bounds.push(bound);
                usage.set_argv_index(bounds.len() as c_int);
            }
        }
        let rows = scan.relation.row_count() as f64 * bounds.iter().map(Bound::share_left).product::<f64>();
        info.set_estimated_cost(1.0 + rows);
        info.set_estimated_rows(rows as i64);
        Self { used_columns: info.col_used(), bounds }
    }

    pub fn uses(&self, column: usize) -> bool {
        self.used_columns >> column.min(LAST_COLUMN_WITH_A_BIT) & 1 == 1
    }

    pub fn narrow<'a>(&self, mut scan: Scan, arguments: impl Iterator<Item = ValueRef<'a>>) -> Scan {
        for (bound, argument) in self.bounds.iter().zip(arguments) {
            bound.apply(&mut scan, argument);
        }
        scan
    }
}

//! The description of a table and its columns.

use crate::kind::Kind;
use crate::meaning::{Role, Unit};

#[derive(Debug)]
pub struct ColumnDef {
    pub name: &'static str,
    pub kind: Kind,
    /// Every number has one.
    pub unit: Option<Unit>,
    pub role: Option<Role>,
    pub nullable: bool,
    pub doc: &'static str,
}

impl ColumnDef {
    pub fn description(&self) -> &'static str {
        self.doc.trim()
    }
}

#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    pub doc: &'static str,
    pub columns: &'static [ColumnDef],
}

impl Table {
    pub fn description(&self) -> &'static str {
        self.doc.trim()
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column)
    }

    pub fn role(&self, role: Role) -> Option<usize> {
        self.columns.iter().position(|column| column.role == Some(role))
    }

    /// The column that says how long after its start a row ends.
    pub fn length_column(&self) -> Option<usize> {
        self.role(Role::Length).or(self.role(Role::Spread))
    }

    pub fn all_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).collect()
    }
}

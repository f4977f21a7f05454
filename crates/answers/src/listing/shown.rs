//! Which rows and columns are shown.

use std::sync::Arc;

use tracewell_query::{Page, Rows, Scan, Sort};

use crate::Result;

pub struct Listing {
    pub scan: Scan,
    main_columns: Vec<String>,
    only_columns: Vec<String>,
}

fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().trim().into()).collect()
}

impl Listing {
    /// People are shown `main_columns`, in that order, or with none all columns.
    pub fn new(scan: Scan, main_columns: &[impl AsRef<str>]) -> Self {
        Self { scan, main_columns: owned(main_columns), only_columns: Vec::new() }
    }

    pub fn of(rows: impl Into<Arc<Rows>>, main_columns: &[&str]) -> Self {
        Self::new(Scan::new(rows.into()), main_columns)
    }

    /// If there are any, everyone is shown just these.
    pub fn with_only(self, columns: &[impl AsRef<str>]) -> Self {
        Self { only_columns: owned(columns), ..self }
    }

    /// People are shown this column too.
    pub fn with_main(mut self, column: &str) -> Self {
        if !self.main_columns.is_empty() {
            self.main_columns.push(column.into());
        }
        self
    }

    pub fn sorted(self, sort: Option<Sort>) -> Result<Self> {
        if sort.is_none() {
            return Ok(self);
        }
        let (rows, _) = self.scan.page(&self.scan.relation.offered(), &Page { sort, ..Page::default() })?;
        Ok(Self { scan: rows.into(), ..self })
    }

    /// The positions of the fields that a program gets.
    pub fn fields_for_programs(&self) -> Result<Vec<usize>> {
        self.scan.relation.find_all(&self.only_columns)
    }

    pub fn fields_for_people(&self) -> Result<Vec<usize>> {
        self.scan.relation.find_all(if self.only_columns.is_empty() {
            &self.main_columns
        } else {
            &self.only_columns
        })
    }
}

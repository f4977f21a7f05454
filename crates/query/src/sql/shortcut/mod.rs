//! Does the part of a simple query that goes through every row in our own scans, which is many times quicker.
//!
//! A query is simple if it reads one table, once. The scan takes over the terms of its `where` that it can, and sums the
//! rows by the columns that are still needed. SQLite then runs the rest of the query on what is left, under the table's
//! own name. So the rules of SQL stay SQLite's, and whatever is not recognised here is merely slower.

mod filters;
mod select;
mod sums;
mod tokens;

use std::ops::Range;

use rusqlite::Connection;

use super::schema::{Catalog, Table};
use crate::{Result, Scan};
use select::{Edit, Select};
use sums::Sums;
use tokens::place_of;

/// A query that gives the same rows as another, from this as its only table.
pub(super) struct Shortcut {
    pub query: String,
    name: String,
    scan: Scan,
}

impl Catalog for Shortcut {
    fn names(&self) -> Vec<String> {
        vec![self.name.clone()]
    }

    fn open(&self, _: &str) -> Result<Table> {
        Ok(Table { scan: self.scan.clone(), is_small: false })
    }

    fn hint(&self) -> &str {
        ""
    }
}

/// Longer queries are left to SQLite, since the work here grows with the square of their length.
const MOST_TOKENS: usize = 2000;

/// `query` is one that SQLite accepts, and that reads only the table `name`, whose rows are `scan`. `database` has our
/// functions, and may run pragmas.
pub(super) fn find(
    query: &str,
    name: String,
    mut scan: Scan,
    database: &Connection,
) -> Result<Option<Shortcut>> {
    let Some(select) = Select::parse(query).filter(|select| select.tokens.len() <= MOST_TOKENS) else {
        return Ok(None);
    };
    let taken = filters::take_over(&select, database, &mut scan);
    let always_true =
        |term: &Range<usize>| Edit { place: place_of(&select.tokens[term.clone()]), text: "1".into() };
    let mut edits: Vec<Edit> = taken.iter().map(always_true).collect();
    if let Some(sums) = Sums::plan(&select, database, &scan, &taken)
        && let Some(rows) = sums.rows(&scan)?
    {
        scan = rows.into();
        edits.extend(sums.edits);
    } else if edits.is_empty() {
        return Ok(None);
    }
    Ok(Some(Shortcut { query: select.edited(edits), name, scan }))
}

//! Tables as users see them: stored or computed, with ids turned into names.

use std::ops::Index;

use tracewell_model::tables::TotalsRun;
use tracewell_model::{Batch, Column, TimeRange};

use crate::{Error, Field, Result, Role, Unit};

/// Rows in groups, read a few fields at a time.
pub trait Relation: Send + Sync {
    fn fields(&self) -> &[Field];
    fn row_count(&self) -> usize;
    /// The groups that may hold rows which overlap `range`, in order.
    fn groups(&self, range: TimeRange) -> Vec<usize>;
    /// A field may be asked for more than once.
    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch>;

    /// The runs of totals that keep `keys` apart. Their groups are read as any others, and give those fields, the
    /// start, the spread, sums of the weight and of the count, and what [`crate::Summed`] picks.
    fn totals(&self, _keys: &[usize]) -> Vec<TotalsRun> {
        Vec::new()
    }

    /// The first field that has this role.
    fn role(&self, role: Role) -> Option<usize> {
        self.fields().iter().position(|field| field.role == Some(role))
    }

    /// The field that says how long after its start a row ends.
    fn length_field(&self) -> Option<usize> {
        self.role(Role::Length).or(self.role(Role::Spread))
    }

    /// The field with just this name, or else with it in another letter case.
    fn position(&self, name: &str) -> Option<usize> {
        let fields = || self.fields().iter();
        fields()
            .position(|field| field.is_offered() && field.name == name)
            .or_else(|| fields().position(|field| field.name.eq_ignore_ascii_case(name)))
    }

    /// The position of a field that a user named, perhaps by its heading, which leaves out its unit.
    fn find(&self, name: &str) -> Result<usize> {
        let by_heading = || {
            self.fields().iter().position(|field| {
                let suffix = field.unit().and_then(Unit::suffix);
                let heading = suffix.and_then(|suffix| field.name.strip_suffix(suffix));
                heading.is_some_and(|heading| heading.eq_ignore_ascii_case(name.trim()))
            })
        };
        self.position(name.trim()).or_else(by_heading).ok_or_else(|| {
            let offered = self.fields().iter().filter(|field| field.is_offered());
            Error::unknown("column", name, offered.map(|field| &*field.name))
        })
    }

    /// The fields that users are shown.
    fn offered(&self) -> Vec<usize> {
        (0..self.fields().len()).filter(|&field| self.fields()[field].is_offered()).collect()
    }

    /// The fields with these names; with none, all that are offered.
    fn find_all(&self, names: &[String]) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Ok(self.offered());
        }
        names.iter().map(|name| self.find(name)).collect()
    }
}

/// The fields to read. Each one that is added gives the [`Pick`] that finds its column in a batch.
#[derive(Clone, Default)]
pub struct Picks(Vec<usize>);

#[derive(Clone, Copy)]
pub struct Pick(usize);

impl Picks {
    pub fn add(&mut self, field: usize) -> Pick {
        self.0.push(field);
        Pick(self.0.len() - 1)
    }

    pub fn add_optional(&mut self, field: Option<usize>) -> Option<Pick> {
        field.map(|field| self.add(field))
    }

    pub fn fields(&self) -> &[usize] {
        &self.0
    }
}

impl Index<Pick> for Batch {
    type Output = Column;

    #[inline]
    fn index(&self, pick: Pick) -> &Column {
        &self.columns[pick.0]
    }
}

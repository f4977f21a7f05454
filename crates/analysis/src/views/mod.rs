//! Each view is declared once, in `catalog`. The command line, the viewer, SQL, help and "why is this empty?"
//! all come from that.

mod all_events;
mod builds;
mod catalog;
mod configuration;
mod cpu;
mod disk;
mod empty;
mod lifetimes;
mod managed;
mod net_memory;
mod own;

use std::sync::{Arc, PoisonError};

use tracewell_model::Table;

pub use builds::BUILD_VIEWS;
pub use catalog::ALL_EVENTS;
use catalog::VIEWS;
pub use empty::{Advice, Needs};
pub use own::declare;

use crate::build::{Section, tables};
use crate::graph::Graph;
use crate::relation::{Condition, Scan, with_json_members};
use crate::{Analysis, Error, FieldKind, Relation, Result, Rows, Selection};

pub enum Source {
    Table(&'static Table),
    /// Stored rows with more columns, or those of several tables.
    Derived(fn(&Analysis) -> Result<Arc<dyn Relation>>),
    /// Rows made from the names alone.
    Names(fn(&Analysis) -> Rows),
    /// The same, of processes. They get their command lines as they are read.
    Processes(fn(&Analysis) -> Rows),
    /// One section of the selected build, or the first rows of each.
    Build(Option<&'static Section>),
    /// Totals over the selected time, which exist if any of these tables has rows.
    Totals(fn(&Analysis, &Selection) -> Result<Rows>, &'static [&'static Table]),
    /// A user's own.
    Query(own::Query),
}

pub struct View {
    pub name: &'static str,
    pub title: &'static str,
    pub group: &'static str,
    /// The question that it answers.
    pub question: &'static str,
    pub source: Source,
    /// Conditions that its rows always meet.
    pub conditions: &'static [&'static str],
    /// The columns that a person sees first. Programs get all of them.
    pub main_columns: &'static [&'static str],
    pub default_by: &'static [&'static str],
    pub default_measures: &'static [&'static str],
    /// Columns whose different values mark rows that do not add up, as cycles and nanoseconds do not.
    pub unlike: &'static [&'static str],
    /// Whether it is shown grouped even when no grouping is asked for.
    pub is_pivot: bool,
    pub graph: Option<Graph>,
    pub needs: Needs,
}

fn built_in() -> impl Iterator<Item = &'static View> {
    VIEWS.iter().chain(BUILD_VIEWS).chain([&ALL_EVENTS])
}

/// Every view that can be asked for by name.
pub fn all() -> impl Iterator<Item = &'static View> {
    built_in().chain(own::declared())
}

/// Those that a summary lists: the others repeat them.
pub fn main_ones() -> impl Iterator<Item = &'static View> {
    VIEWS.iter().chain(own::declared())
}

pub fn find(name: &str) -> Result<&'static View> {
    let wanted = name.replace('-', "_").replace("utilisation", "utilization");
    let found = all().find(|view| view.name.eq_ignore_ascii_case(&wanted));
    found.ok_or_else(|| Error::unknown("view", name, all().map(|view| view.name)))
}

/// A view's rows, with a selection that is yet to be applied to them.
pub struct Opened<'a> {
    pub analysis: &'a Analysis,
    pub relation: Arc<dyn Relation>,
    pub(crate) selection: Selection,
}

impl<'a> Opened<'a> {
    pub fn whole(analysis: &'a Analysis, rows: Rows) -> Self {
        Self { analysis, relation: Arc::new(rows), selection: Selection::default() }
    }

    pub fn scan(&self) -> Result<Scan<'_>> {
        Scan::new(self.analysis, &*self.relation, &self.selection)
    }

    /// Those of a view's [`View::unlike`] columns, other than `known`, in which the selected rows differ.
    pub fn mixed(&self, view: &View, known: &[&str]) -> Result<Vec<&'static str>> {
        let mut mixed = Vec::new();
        for &name in
            view.unlike.iter().filter(|name| !known.iter().any(|known| known.eq_ignore_ascii_case(name)))
        {
            let kind = &self.relation.fields()[self.relation.find(name)?].kind;
            let may_differ = !matches!(kind, FieldKind::Label(labels) if labels.len() < 2);
            if may_differ && self.analysis.pivot(&self.scan()?, &[name], &[], 0)?.batch.rows > 1 {
                mixed.push(name);
            }
        }
        Ok(mixed)
    }
}

impl Source {
    /// Whether its rows are summaries held in memory, which have no stacks.
    pub fn is_summary(&self) -> bool {
        !matches!(self, Self::Table(_) | Self::Derived(_))
    }
}

impl Analysis {
    fn listed(
        &self,
        view: &'static str,
        list: impl FnOnce() -> Result<Arc<dyn Relation>>,
    ) -> Result<Arc<dyn Relation>> {
        let lists = || self.known.lists.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lists().get(view).cloned();
        known.map_or_else(|| list().inspect(|rows| _ = lists().insert(view, rows.clone())), Ok)
    }
}

impl View {
    /// Whether symbols make any difference to it.
    pub fn shows_frames(&self) -> bool {
        match self.source {
            Source::Table(table) => table.position("stack").is_some(),
            Source::Query(_) => true,
            _ => !self.source.is_summary(),
        }
    }

    /// `columns` are those that will be asked for, of which any may be a member of an event's `fields`.
    pub fn open<'a>(
        &self,
        analysis: &'a Analysis,
        selection: &Selection,
        columns: &[&str],
    ) -> Result<Opened<'a>> {
        let mut selection = selection.clone();
        let relation: Arc<dyn Relation> = match self.source {
            Source::Table(table) => analysis.stored(table),
            Source::Derived(derive) => derive(analysis)?,
            Source::Names(list) => analysis.listed(self.name, || Ok(Arc::new(list(analysis))))?,
            Source::Processes(list) => {
                analysis.listed(self.name, || lifetimes::with_command_lines(analysis, list(analysis)))?
            }
            Source::Totals(sum_up, _) => Arc::new(sum_up(analysis, &selection)?),
            Source::Query(ref query) => {
                let conditions = std::mem::take(&mut selection.conditions);
                query.run(
                    self.name,
                    analysis,
                    &std::mem::replace(&mut selection, Selection { conditions, ..Selection::default() }),
                )?
            }
            Source::Build(section) => {
                let rows = tables::rows_of(analysis, section, &selection)?;
                // The time and the processes have chosen the build, and do not choose among its rows.
                selection = Selection { conditions: selection.conditions, ..Selection::default() };
                lifetimes::with_command_lines(analysis, rows)?
            }
        };
        let mut named = columns.to_vec();
        for condition in &selection.conditions {
            named.push(Condition::parse(condition)?.column);
        }
        let relation = with_json_members(relation, &named)?;
        selection.conditions.extend(self.conditions.iter().map(|&condition| condition.into()));
        Ok(Opened { analysis, relation, selection })
    }

    pub fn row_count(&self, analysis: &Analysis) -> Result<usize> {
        if self.fault(analysis).is_some() {
            Ok(0)
        } else {
            self.open(analysis, &Selection::default(), &[])?.scan()?.count()
        }
    }

    /// What is wrong with a user's query. Such a view counts as empty, so that it spoils no summary.
    fn fault(&self, analysis: &Analysis) -> Option<String> {
        matches!(self.source, Source::Query(_))
            .then(|| self.open(analysis, &Selection::default(), &[]).err())?
            .map(|error| error.to_string())
    }

    /// A guess that reads no rows, for a view whose own count would read `most_rows` or more.
    pub(crate) fn estimated_row_count(&self, analysis: &Analysis, most_rows: usize) -> Result<Option<usize>> {
        let (stored, guess) = match self.source {
            Source::Totals(_, tables) => (
                tables.iter().map(|table| analysis.trace.row_count(table)).sum(),
                Some(analysis.trace.names.threads.len()),
            ),
            _ if self.conditions.is_empty() => return Ok(None),
            _ => (self.shape(analysis)?.row_count(), None),
        };
        Ok((stored >= most_rows && !self.is_empty(analysis)?).then(|| guess.unwrap_or(stored)))
    }

    /// A count that reads no large table, and whether that made it a guess.
    pub fn quick_row_count(&self, analysis: &Analysis) -> Result<(usize, bool)> {
        if let Source::Processes(_) = self.source {
            return Ok((analysis.trace.names.processes.len(), false));
        }
        match self.estimated_row_count(analysis, 1 << 16)? {
            Some(guess) => Ok((guess, true)),
            None => Ok((self.row_count(analysis)?, false)),
        }
    }

    /// Its relation, for the columns alone: totals are taken over no time.
    pub fn shape(&self, analysis: &Analysis) -> Result<Arc<dyn Relation>> {
        let selection = match self.source {
            _ if self.fault(analysis).is_some() => return Ok(Arc::new(Rows::default())),
            // A query's columns get their kinds from their values.
            Source::Query(_) => Selection::default(),
            _ => Selection { from_ns: Some(0), to_ns: Some(0), ..Selection::default() },
        };
        Ok(self.open(analysis, &selection, &[])?.relation)
    }

    /// Without reading any rows, where that can be told.
    pub fn is_empty(&self, analysis: &Analysis) -> Result<bool> {
        Ok(match self.source {
            Source::Totals(_, tables) => tables.iter().all(|table| analysis.trace.row_count(table) == 0),
            Source::Build(_) => analysis.trace.names.processes.is_empty(),
            Source::Query(_) => self.row_count(analysis)? == 0,
            _ => {
                let opened = self.open(analysis, &Selection::default(), &[])?;
                opened.relation.row_count() == 0 || opened.scan()?.is_empty()?
            }
        })
    }
}

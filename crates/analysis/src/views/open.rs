//! From a view's declaration to its rows.

use std::sync::{Arc, Mutex, PoisonError};

use tracewell_base::FastMap;
use tracewell_model::{Table, TraceWriter};
use tracewell_query::{Condition, Field, FieldKind, Relation, Role, Rows, Scan};

use super::event_columns::with_event_fields;
use super::lifetimes::THREADS;
use super::readings;
use super::view::{Source, View};
use crate::build::tables;
use crate::{Analysis, Error, Result, Selection};

/// Counting the rows of a view may read fewer stored rows than this.
const MOST_ROWS_COUNTED: usize = 1 << 20;
/// And may make rows for fewer threads than this.
const MOST_THREADS_COUNTED: usize = 1 << 17;

/// A view's rows, with a selection that is yet to be applied to them.
pub struct Opened {
    pub relation: Arc<dyn Relation>,
    pub selection: Selection,
}

impl Opened {
    pub fn scan(&self, analysis: &Analysis) -> Result<Scan> {
        let mut scan = Scan::new(self.relation.clone());
        scan.keep_within(analysis.range_of_rows(&*self.relation, &self.selection));
        if let Some(chosen) = self.selection.chosen_processes(&analysis.trace.names)? {
            let Some(field) = self.relation.role(Role::Process) else {
                return Err(Error::Request("these rows belong to no process, so none can be chosen".into()));
            };
            let name = self.relation.role(Role::Reading).and(self.relation.role(Role::Action));
            match name.map(|name| (name, &scan.field(name).kind)) {
                Some((name, FieldKind::Label(labels))) => {
                    let by_name = readings::names_of_chosen(labels.texts(), &analysis.trace.names, &chosen);
                    scan.keep_marked_in_any(vec![(field, chosen.into()), (name, by_name)]);
                }
                _ => scan.keep_marked(field, chosen.into()),
            }
        }
        scan.matching(&self.selection.conditions)
    }
}

#[derive(Clone, Copy)]
pub struct RowCount {
    pub rows: usize,
    /// It is a guess, since counting would read a large table.
    pub is_estimate: bool,
}

/// By the names of their views.
#[derive(Default)]
struct KeptRows(Mutex<FastMap<&'static str, Arc<dyn Relation>>>);

fn stored_rows(analysis: &Analysis, tables: &[&Table]) -> usize {
    tables.iter().map(|table| analysis.trace.row_count(table)).sum()
}

fn of_nothing() -> Result<Analysis> {
    Ok(Analysis::new(TraceWriter::default().seal()?))
}

impl Analysis {
    fn has_kept(&self, view: &str) -> bool {
        self.known.get::<KeptRows>().0.lock().unwrap_or_else(PoisonError::into_inner).contains_key(view)
    }

    /// The rows of a view that are the same for every question, which are made once.
    pub(super) fn kept(
        &self,
        view: &'static str,
        make: impl FnOnce() -> Result<Arc<dyn Relation>>,
    ) -> Result<Arc<dyn Relation>> {
        let kept = self.known.get::<KeptRows>();
        let views = || kept.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = views().get(view) {
            return Ok(known.clone());
        }
        let rows = make()?;
        views().insert(view, rows.clone());
        Ok(rows)
    }
}

impl View {
    /// Whether symbols make any difference to it.
    pub fn shows_frames(&self) -> bool {
        match self.source {
            Source::Table(table) => table.role(Role::Stack).is_some(),
            Source::Events(_)
            | Source::Pairs(_)
            | Source::Derived(_)
            | Source::DerivedWithFields(_)
            | Source::Worked(..)
            | Source::Query(_) => true,
            Source::Names(_)
            | Source::Processes(_)
            | Source::Totals(..)
            | Source::BuildOverview
            | Source::BuildSection(_) => false,
        }
    }

    fn relation(
        &self,
        analysis: &Analysis,
        selection: &Selection,
        named: &[&str],
    ) -> Result<Arc<dyn Relation>> {
        let relation = match self.source {
            Source::Table(table) => analysis.stored(table),
            Source::Events(events) => analysis.kept(self.name, || events.rows(analysis).map(Rows::shared))?,
            Source::Pairs(pairs) => analysis.kept(self.name, || pairs.rows(analysis).map(Rows::shared))?,
            // Its work is not small even then, since it grows with the samples and the threads.
            Source::Worked(derive, tables) if stored_rows(analysis, tables) == 0 => derive(&of_nothing()?)?,
            Source::Derived(derive) | Source::Worked(derive, _) => {
                analysis.kept(self.name, || derive(analysis))?
            }
            Source::DerivedWithFields(derive) => return derive(analysis, named),
            Source::Names(list) => analysis.kept(self.name, || Ok(list(analysis).shared()))?,
            Source::Processes(list) => {
                analysis.kept(self.name, || analysis.with_command_lines(list(analysis)))?
            }
            Source::Totals(sum_up, _) => sum_up(analysis, selection)?.shared(),
            Source::BuildOverview => {
                analysis.with_command_lines(tables::rows_of(analysis, None, selection)?)?
            }
            Source::BuildSection(section) => {
                analysis.with_command_lines(tables::rows_of(analysis, Some(section), selection)?)?
            }
            Source::Query(query) => query.run(self.name, analysis, &selection.without_conditions())?,
        };
        with_event_fields(relation, named)
    }

    /// `columns` are those that will be asked for, of which any may be one of an event's own fields.
    pub fn open(&self, analysis: &Analysis, selection: &Selection, columns: &[&str]) -> Result<Opened> {
        let tested = selection
            .conditions
            .iter()
            .map(|text| Condition::columns_in(text))
            .collect::<Result<Vec<_>>>()?;
        let named: Vec<&str> =
            columns.iter().copied().chain(tested.iter().flatten().map(String::as_str)).collect();
        let relation = self.relation(analysis, selection, &named)?;
        let mut selection = match self.source {
            // Its rows may reach beyond the range, to which their sums are cut.
            Source::Query(_) if relation.role(Role::Start).is_some() => {
                Selection { processes: Vec::new(), ..selection.clone() }
            }
            // The time and the processes have chosen what the rows are made from, and do not choose among them.
            Source::BuildOverview | Source::BuildSection(_) | Source::Query(_) => {
                Selection::of_conditions(&selection.conditions)
            }
            _ => selection.clone(),
        };
        selection.conditions.extend(self.conditions.iter().map(|&condition| condition.into()));
        Ok(Opened { relation, selection })
    }

    /// The selected rows.
    pub fn scan(&self, analysis: &Analysis, selection: &Selection, columns: &[&str]) -> Result<Scan> {
        self.open(analysis, selection, columns)?.scan(analysis)
    }

    pub fn whole(&self, analysis: &Analysis) -> Result<Scan> {
        self.scan(analysis, &Selection::default(), &[])
    }

    /// What is wrong with a user's query. Such a view counts as empty, so that it spoils no summary.
    pub(super) fn fault(&self, analysis: &Analysis) -> Option<Error> {
        if let Source::Query(_) = self.source { self.whole(analysis).err() } else { None }
    }

    pub fn row_count(&self, analysis: &Analysis) -> Result<RowCount> {
        let exactly = |rows| Ok(RowCount { rows, is_estimate: false });
        let about = |rows| Ok(RowCount { rows, is_estimate: true });
        if self == &THREADS {
            return exactly(analysis.trace.names.threads.len());
        } else if self.is_empty(analysis)? {
            return exactly(0);
        }
        let trace = &analysis.trace;
        if let Source::Processes(_) = self.source {
            return exactly(trace.names.processes.len());
        } else if let Source::Totals(_, tables) = self.source
            && (stored_rows(analysis, tables) >= MOST_ROWS_COUNTED
                || trace.names.threads.len() >= MOST_THREADS_COUNTED)
        {
            return about(trace.names.threads.len());
        } else if let Source::Worked(_, tables) = self.source
            && let stored @ MOST_ROWS_COUNTED.. = stored_rows(analysis, tables)
            && !analysis.has_kept(self.name)
        {
            return about(stored);
        }
        let scan = self.whole(analysis)?;
        match scan.relation.row_count() {
            stored @ MOST_ROWS_COUNTED.. if !self.conditions.is_empty() => about(stored),
            _ => exactly(scan.count()?),
        }
    }

    /// With those that are internal. Totals are taken over no time for this.
    pub fn fields(&self, analysis: &Analysis) -> Result<Vec<Field>> {
        let selection = match self.source {
            Source::Worked(derive, _) => return Ok(derive(&of_nothing()?)?.fields().into()),
            _ if self.fault(analysis).is_some() => return Ok(Vec::new()),
            // A query's columns get their kinds from their values.
            Source::Query(_) => Selection::default(),
            _ => Selection { from_ns: Some(0), to_ns: Some(0), ..Selection::default() },
        };
        Ok(self.open(analysis, &selection, &[])?.relation.fields().into())
    }

    /// The columns that users are shown.
    pub fn columns(&self, analysis: &Analysis) -> Result<Vec<Field>> {
        Ok(self.fields(analysis)?.into_iter().filter(Field::is_offered).collect())
    }

    /// Without reading any rows, where that can be told.
    pub fn is_empty(&self, analysis: &Analysis) -> Result<bool> {
        Ok(match self.source {
            Source::Totals(_, tables) => stored_rows(analysis, tables) == 0,
            Source::Worked(_, tables)
                if stored_rows(analysis, tables) >= MOST_ROWS_COUNTED && !analysis.has_kept(self.name) =>
            {
                false
            }
            Source::Processes(_) | Source::BuildOverview | Source::BuildSection(_) => {
                analysis.trace.names.processes.is_empty()
            }
            _ if self.fault(analysis).is_some() => true,
            _ => {
                let scan = self.whole(analysis)?;
                scan.relation.row_count() == 0 || scan.is_empty()?
            }
        })
    }
}

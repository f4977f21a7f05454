//! A view as rows, or as a flat list of groups.

use tracewell_analysis::Selection;
use tracewell_analysis::views::View;
use tracewell_query::pivot::{Measure, WHOLE_STACKS};
use tracewell_query::{Relation, Role, Scan, Sort};

use crate::listing::Listing;
use crate::{Result, Subject};

pub(crate) const NO_ROW_MATCHES: &str =
    "No row meets the conditions. `tracewell report VIEW FILE --by COLUMN` lists a column's values.";

/// What is empty here is as the view declares it.
#[derive(Clone, Default)]
pub struct Grouping {
    pub by: Vec<String>,
    pub measures: Vec<String>,
    /// Stacks are grouped by only so many of their outermost frames.
    pub depth: Option<usize>,
}

#[derive(Clone)]
pub struct TableQuery {
    pub view: &'static View,
    pub selection: Selection,
    /// `None` lists the rows themselves.
    pub grouping: Option<Grouping>,
    /// With none, all of them; and for people, the main ones.
    pub columns: Vec<String>,
    /// For groups, it may name a measure as that was asked for.
    pub sort: Option<Sort>,
}

impl TableQuery {
    /// Every selected row, with every column.
    pub fn rows(view: &'static View, selection: Selection) -> Self {
        Self { view, selection, grouping: None, columns: Vec::new(), sort: None }
    }

    /// Grouped if `grouping` asks for anything, or if that is how the view is usually shown.
    pub fn usual(view: &'static View, selection: Selection, grouping: Grouping) -> Self {
        let is_grouped = view.is_pivot || !grouping.by.is_empty() || !grouping.measures.is_empty();
        Self { grouping: is_grouped.then_some(grouping), ..Self::rows(view, selection) }
    }
}

pub struct Table {
    pub listing: Listing,
    /// Whether it is grouped by stacks, or was asked to show them.
    shows_stacks: bool,
}

fn words(texts: &[String]) -> impl Iterator<Item = &str> {
    texts.iter().map(|text| text.trim())
}

fn names_a_stack(relation: &dyn Relation, names: &[String]) -> bool {
    let stack = relation.role(Role::Stack);
    stack.is_some() && words(names).any(|name| relation.position(name) == stack)
}

impl Subject {
    fn listed(&self, query: &TableQuery) -> Result<Table> {
        let named: Vec<&str> =
            words(&query.columns).chain(query.sort.as_ref().map(|sort| &*sort.column)).collect();
        let scan = query.view.scan(&self.analysis, &query.selection, &named)?;
        let shows_stacks = names_a_stack(&*scan.relation, &query.columns);
        Ok(Table {
            listing: Listing::new(scan, query.view.main_columns).sorted(query.sort.clone())?,
            shows_stacks,
        })
    }

    fn grouped(&self, query: &TableQuery, grouping: &Grouping) -> Result<Table> {
        let view = query.view;
        let measures = match &grouping.measures[..] {
            [] => Measure::parse_all(view.default_measures)?,
            asked => Measure::parse_all(asked)?,
        };
        let mut by: Vec<String> = words(&grouping.by).map(String::from).collect();
        if by.is_empty() && grouping.measures.is_empty() {
            by = view.flat_grouping(&self.analysis, grouping.depth.is_some())?;
        }
        let named: Vec<&str> =
            words(&by).chain(measures.iter().filter_map(|measure| measure.column.as_deref())).collect();
        let scan = view.scan(&self.analysis, &query.selection, &named)?;
        let is_of_samples = scan.relation.role(Role::SampleKind).is_some();
        let weight =
            scan.relation.role(Role::Weight).filter(|_| is_of_samples).map(|field| &*scan.field(field).name);
        let is_of_weight = |measure: &Measure| {
            measure
                .column
                .as_deref()
                .zip(weight)
                .is_some_and(|(own, weight)| own.eq_ignore_ascii_case(weight))
        };
        if measures.iter().any(|measure| measure.is_sum() || is_of_weight(measure)) {
            by.extend(view.mixed(&scan, &by)?);
        }
        let groups = scan.pivot(&by, &measures, grouping.depth.unwrap_or(WHOLE_STACKS))?;
        // The keys are of any length, so they come last.
        let mut main_columns: Vec<String> =
            groups.fields().iter().map(|field| field.name.to_string()).collect();
        main_columns.rotate_left(by.len());
        let sort = query.sort.clone().map(|sort| {
            let measure =
                words(&grouping.measures).position(|measure| measure == sort.column && measure.contains('('));
            Sort { column: measure.map_or(sort.column, |measure| main_columns[measure].clone()), ..sort }
        });
        let shows_stacks = names_a_stack(&*scan.relation, &by);
        Ok(Table { listing: Listing::new(Scan::from(groups), &main_columns).sorted(sort)?, shows_stacks })
    }

    pub fn table(&self, query: &TableQuery) -> Result<Table> {
        let mut table = match &query.grouping {
            Some(grouping) => self.grouped(query, grouping)?,
            None => self.listed(query)?,
        };
        table.listing = table.listing.with_only(&query.columns);
        Ok(table)
    }

    /// What a person should be told beside a table.
    pub fn notes_on_table(&self, query: &TableQuery, table: &Table) -> Result<Vec<String>> {
        let view = query.view;
        let mut notes = Vec::new();
        if !query.selection.conditions.is_empty()
            && table.listing.scan.is_empty()?
            && !view.is_empty(&self.analysis)?
        {
            notes.push(NO_ROW_MATCHES.into());
        }
        notes.extend(view.note_on_range.filter(|_| query.selection.has_range()).map(String::from));
        notes.extend(self.gaps(view, table.shows_stacks)?);
        Ok(notes)
    }
}

//! The views as SQL's tables.

use std::sync::Arc;

use tracewell_query::sql::{self, Answer, Catalog, Table};
use tracewell_query::{Extended, Field, Relation, Role, Rows};

use crate::views::{self, View};
use crate::{Analysis, Error, Result, Selection};

/// The table that describes the others.
const COLUMNS: &str = "columns";

struct Views {
    analysis: Analysis,
    views: Vec<&'static View>,
    selection: Selection,
}

impl Views {
    fn describe_columns(&self) -> Result<Rows> {
        let mut all: Vec<(&str, Field)> = Vec::new();
        for view in &self.views {
            all.extend(view.columns(&self.analysis)?.into_iter().map(|field| (view.name, field)));
        }
        Ok(Rows::default()
            .with("view", "The table.", all.iter().map(|(view, _)| Some(*view)))
            .with("name", "The column.", all.iter().map(|(_, field)| Some(&*field.name)))
            .with("description", "What it holds.", all.iter().map(|(_, field)| Some(&*field.description))))
    }
}

impl Catalog for Views {
    fn names(&self) -> Vec<String> {
        self.views.iter().map(|view| view.name).chain([COLUMNS]).map(String::from).collect()
    }

    fn open(&self, name: &str) -> Result<Table> {
        if name == COLUMNS {
            return Ok(Table { scan: self.describe_columns()?.into(), is_small: true });
        }
        let view = self.views.iter().find(|view| view.name == name);
        let view = view.ok_or_else(|| Error::unknown("view", name, []))?;
        let mut opened = view.open(&self.analysis, &self.selection, &[])?;
        // A query may join such rows with those of the chosen processes.
        if opened.relation.role(Role::Process).is_none() {
            opened.selection.processes.clear();
        }
        // A user's view that selects these columns must keep its rows apart in the same way.
        let mut marked = Extended::new(opened.relation.clone());
        for name in view.unlike {
            marked.field_mut(opened.relation.find(name)?).marks_unlike_rows = true;
        }
        opened.relation = Arc::new(marked);
        Ok(Table { scan: opened.scan(&self.analysis)?, is_small: view.source.is_held_in_memory() })
    }

    fn hint(&self) -> &str {
        "`select * from columns` lists what there is"
    }
}

impl Analysis {
    /// Runs one query. Each view is a table, holding the rows that `selection` chooses.
    pub fn sql(&self, query: &str, selection: &Selection) -> Result<Rows> {
        self.sql_with_stacks(query, selection, &[])
    }

    /// The same, with these columns of the result as stacks, and not as their JSON.
    pub fn sql_with_stacks(
        &self,
        query: &str,
        selection: &Selection,
        stack_columns: &[String],
    ) -> Result<Rows> {
        let mut answer = self.sql_over(views::all().collect(), query, selection)?;
        for name in stack_columns {
            answer.restore_stacks(answer.rows.find(name)?)?;
        }
        let mut rows = answer.rows;
        // Its rows are a new table, which is neither cut by time nor drawn as a tree.
        rows.fields_mut().iter_mut().for_each(|field| field.role = None);
        Ok(rows)
    }

    pub(crate) fn sql_over_built_in_views(&self, query: &str, selection: &Selection) -> Result<Answer> {
        self.sql_over(views::built_in().collect(), query, selection)
    }

    fn sql_over(&self, views: Vec<&'static View>, query: &str, selection: &Selection) -> Result<Answer> {
        sql::run(Arc::new(Views { analysis: self.clone(), views, selection: selection.clone() }), query)
    }
}

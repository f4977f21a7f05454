//! The rows of a view that a user declared.

use std::sync::Arc;

use tracewell_query::sql::Answer;
use tracewell_query::{FieldKind, Relation, Role, Unit};

use super::event_columns::unit_in_name;
use crate::{Analysis, Error, Result, Selection};

pub struct Query {
    pub(super) text: String,
    /// By the names of their columns.
    pub(super) descriptions: Vec<(String, String)>,
    pub(super) roles: Vec<(String, Role)>,
    /// The columns that its grouping, its measures and its graph name.
    pub(super) needed: Vec<String>,
}

impl Query {
    /// A column that is just one of a table's keeps its unit and its role. The others say their units by name.
    fn describe(&self, answer: &mut Answer) {
        for (field, &is_declared) in answer.rows.fields_mut().iter_mut().zip(&answer.is_declared) {
            if let (FieldKind::Number(unit), false) = (&mut field.kind, is_declared) {
                *unit = unit_in_name(&field.name).unwrap_or(Unit::Count);
            }
            if let Some((_, description)) =
                self.descriptions.iter().find(|(name, _)| name.eq_ignore_ascii_case(&field.name))
            {
                field.description = description.clone().into();
            }
            field.role = field.role.filter(|role| self.roles.iter().all(|(_, declared)| declared != role));
        }
    }

    fn rows(&self, analysis: &Analysis, selection: &Selection) -> Result<Arc<dyn Relation>> {
        let mut answer = analysis.sql_over_built_in_views(&self.text, selection)?;
        self.describe(&mut answer);
        for (name, role) in &self.roles {
            let position = answer.rows.find(name)?;
            let field = &mut answer.rows.fields_mut()[position];
            field.role = Some(*role);
            match (role, &mut field.kind) {
                (Role::Stack, _) => {}
                (Role::Start, FieldKind::Number(unit)) => *unit = Unit::Time,
                (Role::Length, FieldKind::Number(unit)) => *unit = Unit::Duration,
                (_, FieldKind::Number(_)) => {}
                _ => return Err(Error::Request(format!("`{name}` holds something other than numbers"))),
            }
        }
        if let Some(position) = answer.rows.role(Role::Stack) {
            answer.restore_stacks(position)?;
        }
        if let Some(position) = answer.rows.role(Role::SampleKind) {
            answer.restore_labels(position);
        }
        // Any other name may be one of an event's fields.
        if answer.rows.role(Role::EventFields).is_none() {
            answer.rows.find_all(&self.needed)?;
        }
        Ok(answer.rows.shared())
    }

    pub(super) fn run(
        &self,
        name: &'static str,
        analysis: &Analysis,
        selection: &Selection,
    ) -> Result<Arc<dyn Relation>> {
        let run = || {
            self.rows(analysis, selection).map_err(|error| match error {
                Error::Request(problem) => Error::Request(format!("the view `{name}`: {problem}")),
                other => other,
            })
        };
        if *selection == Selection::default() { analysis.kept(name, run) } else { run() }
    }
}

//! Stacks in the shape that was asked for, of one trace or of two sets of runs.

use std::sync::Arc;

use tracewell_analysis::stacks::{Comparison, Direction, Lines, Run, StackView, Stacks, search_pattern};
use tracewell_query::{Rows, Scan};

use super::{Shape, StackQuery};
use crate::listing::Listing;
use crate::recent::Recent;
use crate::tables::NO_ROW_MATCHES;
use crate::{Error, Result};

#[derive(Clone)]
pub enum Trees {
    One(Arc<StackView>),
    Two(Arc<Comparison>),
}

impl Trees {
    /// Of two, the change.
    pub fn view(&self) -> &StackView {
        match self {
            Self::One(view) => view,
            Self::Two(comparison) => &comparison.change,
        }
    }

    pub fn around(&self, focus: &str, direction: Direction) -> Result<Self> {
        Ok(match self {
            Self::One(view) => Self::One(view.around(focus, direction)?.into()),
            Self::Two(comparison) => Self::Two(comparison.around(focus, direction)?.into()),
        })
    }

    fn inverted(&self) -> Self {
        match self {
            Self::One(view) => Self::One(view.inverted().into()),
            Self::Two(comparison) => Self::Two(comparison.inverted().into()),
        }
    }

    fn lack_focus_of(&self, query: &StackQuery) -> bool {
        let has_functions = !matches!(query.shape, Shape::Module | Shape::Line);
        query.is_focus_whole
            && has_functions
            && query.focus.as_ref().is_some_and(|focus| !self.view().has_name(focus))
    }

    fn shaped(&self, query: &StackQuery) -> Result<Self> {
        match (query.shape, query.focus.as_deref()) {
            _ if self.lack_focus_of(query) => Ok(match self {
                Self::One(view) => Self::One(view.emptied()?.into()),
                Self::Two(comparison) => Self::Two(comparison.emptied()?.into()),
            }),
            (Shape::Inverted, _) => Ok(self.inverted()),
            (Shape::Callers, Some(focus)) => self.around(focus, Direction::Callers),
            (Shape::Callees | Shape::Tree | Shape::ByName, Some(focus)) => {
                self.around(focus, Direction::Callees)
            }
            (Shape::Callers | Shape::Callees | Shape::CallerCallee, None) => {
                Err(Error::Request("this view needs a focus".into()))
            }
            _ => Ok(self.clone()),
        }
    }
}

pub struct StackAnswer {
    query: StackQuery,
    /// Before any grouping. In a comparison, those of the last run.
    pub stacks: Arc<Stacks>,
    /// Before the focus narrowed them.
    pub whole: Trees,
    pub trees: Trees,
    rows: Recent<(), Rows, 1>,
}

impl StackAnswer {
    pub(crate) fn new(query: &StackQuery, stacks: Arc<Stacks>, whole: Trees) -> Result<Self> {
        Ok(Self { query: query.clone(), stacks, trees: whole.shaped(query)?, whole, rows: Recent::default() })
    }

    /// The mean of the `test` runs less that of the `base` runs.
    pub fn of_runs(query: &StackQuery, base: &[Run], test: &[Run], keeps_ids: bool) -> Result<Self> {
        let last = test.last().ok_or_else(|| Error::Request("each side needs a trace".into()))?;
        let comparison = Comparison::new(base, test, &query.arrangement_for_shape(), keeps_ids)?;
        Self::new(query, last.stacks.clone(), Trees::Two(comparison.into()))
    }

    pub fn view(&self) -> &StackView {
        self.trees.view()
    }

    pub fn is_tree(&self) -> bool {
        self.query.shape.is_tree()
    }

    /// For the shape [`Shape::Line`].
    pub fn lines(&self) -> Result<Lines<'_>> {
        self.view().by_line(&self.stacks, self.query.focus.as_deref())
    }

    /// For a tree, every node.
    pub fn rows(&self) -> Result<Arc<Rows>> {
        self.rows.get(&(), || match (self.query.shape, &self.trees) {
            (Shape::Tree | Shape::Inverted | Shape::Callers | Shape::Callees, _) => {
                Ok(self.view().call_tree(0.0))
            }
            (Shape::CallerCallee, _) => self.view().caller_callee(
                self.query.focus.as_deref().filter(|_| !self.whole.lack_focus_of(&self.query)),
            ),
            (Shape::Line, _) => Ok(self.lines()?.rows),
            (Shape::ByName | Shape::Module, Trees::One(view)) => Ok(view.by_name()),
            (Shape::ByName | Shape::Module, Trees::Two(comparison)) => Ok(comparison.by_name()),
            (Shape::Overweight, Trees::Two(comparison)) => Ok(comparison.overweight()),
            (Shape::Overweight, Trees::One(_)) => Err(Error::Request("this view needs two traces".into())),
        })
    }

    /// Those of its rows whose names hold `search`, as it is or as a regular expression.
    pub fn listing(&self, search: Option<&str>) -> Result<Listing> {
        let mut scan = Scan::new(self.rows()?);
        if let Some(pattern) = search.map(search_pattern).transpose()? {
            scan.keep(scan.relation.find("name")?, move |names, row| {
                names.text(row).is_some_and(|name| pattern.is_match(&name))
            });
        }
        Ok(Listing::new(scan, self.main_columns()))
    }

    /// The columns of [`Self::rows`] that a person sees first.
    pub fn main_columns(&self) -> &'static [&'static str] {
        match (self.query.shape, &self.trees) {
            (shape, _) if shape.is_tree() => &["inc_percent", "inc", "exc_percent", "exc", "name"],
            (Shape::CallerCallee, _) => &["role", "inc_percent", "inc", "exc_percent", "exc", "name"],
            (Shape::Overweight, _) => {
                &["interest", "overweight_percent", "responsibility_percent", "delta", "base", "test", "name"]
            }
            (Shape::ByName | Shape::Module, Trees::Two(_)) => &["exc", "base_exc", "test_exc", "inc", "name"],
            _ if self.stacks.profile.axis.scenarios > 0 => {
                &["exc_percent", "exc", "inc_percent", "inc", "which", "name"]
            }
            _ => &["exc_percent", "exc", "inc_percent", "inc", "name"],
        }
    }

    /// What a person should be told beside it.
    pub fn notes(&self) -> Vec<String> {
        let stacks = &self.stacks;
        let mut notes = Vec::new();
        if stacks.count == 0.0 && stacks.profile.total() == 0.0 && !self.query.selection.conditions.is_empty()
        {
            notes.push(NO_ROW_MATCHES.into());
        }
        let patterns = &self.query.arrangement.patterns;
        let kept = self.view().tree.total.count;
        if !(patterns.include.is_empty() && patterns.exclude.is_empty())
            && (kept == 0.0 || kept == stacks.count)
        {
            let share = if kept == 0.0 { "nothing" } else { "everything" };
            notes.push(format!("The patterns keep {share}. Their items are separated by `;`."));
        }
        if kept == 0.0 && stacks.count > 0.0 && !self.query.arrangement.drills.is_empty() {
            notes.push(
                "No sample is left in the rows that were drilled into. `--within` takes a row's whole name."
                    .into(),
            );
        }
        if let [shown, others @ ..] = &stacks.events[..]
            && !others.is_empty()
        {
            notes.push(format!("This shows {shown}; `--event` chooses another: {}", others.join(", ")));
        }
        for condition in &stacks.narrowed_to {
            notes.push(format!("This shows the rows with `{condition}`, since the others do not add up with them; `--where` chooses others."));
        }
        notes
    }
}

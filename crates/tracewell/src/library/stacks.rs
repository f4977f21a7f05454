use tracewell_analysis::stacks::{Direction, NodeKey};
use tracewell_analysis::views;
use tracewell_answers::Subject;
use tracewell_answers::stacks::{self as inner, Trees};

use crate::{Error, Filter, Result};

/// Which stacks to sum, and how to group them. Patterns are PerfView's, and each call adds to its list.
#[derive(Clone, Debug, Default)]
pub struct StackQuery {
    view: Option<String>,
    query: inner::StackQuery,
}

fn append(list: &mut String, patterns: &str) {
    list.extend([";", patterns]);
}

impl StackQuery {
    /// All CPU samples, or a heap snapshot's objects, ungrouped.
    pub fn new() -> Self {
        Self::default()
    }

    /// Another view that has stacks, such as `waits` or `file_io`.
    pub fn source(self, view: impl Into<String>) -> Self {
        Self { view: Some(view.into()), ..self }
    }

    /// The numeric column that each row weighs, or `count`.
    pub fn weight(mut self, column: impl Into<String>) -> Self {
        self.query.weight = Some(column.into());
        self
    }

    /// Which rows.
    pub fn filter(mut self, filter: &Filter) -> Self {
        self.query.selection = filter.0.clone();
        self
    }

    /// GroupPats.
    pub fn group(mut self, rules: &str) -> Self {
        self.query.arrangement.patterns.group.push(rules.into());
        self
    }

    /// FoldPats: frames whose cost goes to their caller.
    pub fn fold(mut self, patterns: &str) -> Self {
        append(&mut self.query.arrangement.patterns.fold, patterns);
        self
    }

    /// Fold%: what is under this share of the total goes to its caller.
    pub fn fold_percent(mut self, percent: f64) -> Self {
        self.query.arrangement.patterns.fold_percent = percent;
        self
    }

    /// IncPats: a sample is kept only if it has a match for every item.
    pub fn include(mut self, patterns: &str) -> Self {
        append(&mut self.query.arrangement.patterns.include, patterns);
        self
    }

    /// ExcPats: a sample that has a match for any item is dropped.
    pub fn exclude(mut self, patterns: &str) -> Self {
        append(&mut self.query.arrangement.patterns.exclude, patterns);
        self
    }

    pub(crate) fn run(&self, subject: &Subject) -> tracewell_answers::Result<StackView> {
        let source = self.view.as_deref().map(views::find).transpose()?;
        Ok(StackView(subject.stacks(&inner::StackQuery { source, ..self.query.clone() })?.trees.clone()))
    }
}

/// What a function, a group, a thread or a process cost. A CPU sample weighs nanoseconds where its interval is known.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Function {
    /// As `module!function`.
    pub name: String,
    /// The cost in it, without its callees.
    pub exc: f64,
    /// The cost in it and its callees.
    pub inc: f64,
    /// The samples in `exc`.
    pub exc_count: f64,
    /// The samples in `inc`.
    pub inc_count: f64,
}

/// Stacks, summed and grouped.
pub struct StackView(Trees);

impl StackView {
    /// A row for each name and for `ROOT`, by exclusive cost. A recursive function counts once for a sample.
    pub fn by_name(&self) -> Vec<Function> {
        let rows = self.0.view().tree.by_name().into_iter();
        rows.map(|row| Function {
            name: self.0.view().tree.name(row.name).into(),
            exc: row.exc.metric,
            inc: row.inc.metric,
            exc_count: row.exc.count,
            inc_count: row.inc.count,
        })
        .collect()
    }

    /// The top of the tree.
    pub fn root(&self) -> Call<'_> {
        Call { view: self, node: NodeKey::ROOT }
    }

    /// The tree of the paths that lead to a function, upwards. Enough of its name will do.
    pub fn callers(&self, function: &str) -> Result<Self> {
        self.0.around(function, Direction::Callers).map(Self).map_err(Error::of_question)
    }

    /// The tree of what a function calls.
    pub fn callees(&self, function: &str) -> Result<Self> {
        self.0.around(function, Direction::Callees).map(Self).map_err(Error::of_question)
    }
}

/// A node of a [`StackView`]'s tree.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    view: &'a StackView,
    node: NodeKey,
}

impl<'a> Call<'a> {
    /// Its function, group, thread or process.
    pub fn name(self) -> &'a str {
        self.view.0.view().tree.name(self.view.0.view().tree.node(self.node).name)
    }

    /// The cost along this path, with all that lies below it.
    pub fn inc(self) -> f64 {
        self.view.0.view().tree.node(self.node).inc.metric
    }

    /// The nodes just below it, the most costly first.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.view.0.view().tree.children(self.node).map(move |node| Self { node, ..self })
    }
}

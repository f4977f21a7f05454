//! What is asked about stacks.

use serde::Deserialize;
use tracewell_analysis::stacks::{Arrangement, Drill, StackSource};
use tracewell_analysis::views::View;
use tracewell_analysis::{Analysis, Selection};
use ts_rs::TS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    /// A row for each function; with a focus, for what that calls.
    #[default]
    ByName,
    /// The call tree, from the top or from the focus.
    Tree,
    /// The tree from the leaves.
    Inverted,
    Callers,
    Callees,
    /// One level each way around the focus.
    CallerCallee,
    /// A row for each module; with a focus, of the samples that pass through that.
    Module,
    /// A row for each source line, or for those of the focus.
    Line,
    /// In a comparison, what grew by more than the whole did.
    Overweight,
}

impl Shape {
    pub(crate) fn is_tree(self) -> bool {
        matches!(self, Self::Tree | Self::Inverted | Self::Callers | Self::Callees)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StackQuery {
    /// By default the trace's main one.
    pub source: Option<&'static View>,
    /// A numeric column, or `count`.
    pub weight: Option<String>,
    /// Which of several sampling events.
    pub event: Option<String>,
    pub selection: Selection,
    /// Tids or names. Empty means every thread.
    pub threads: Vec<String>,
    pub arrangement: Arrangement,
    pub shape: Shape,
    /// A function, by enough of its name.
    pub focus: Option<String>,
    /// Whether the focus was taken from a row. Stacks that lack it then give no rows, and no other name will do.
    pub is_focus_whole: bool,
    /// Whether to keep what the When column needs, which about doubles the work.
    pub with_when: bool,
    /// Whether only [`super::StackAnswer::rows`] and the totals will be read. A list by name is then far quicker, and its
    /// tree has one thread for each process.
    pub only_rows: bool,
    /// Whether an interpreter's own frames stay among those of its scripts.
    pub with_interpreter: bool,
}

impl StackQuery {
    pub fn view_in(&self, analysis: &Analysis) -> &'static View {
        self.source.unwrap_or_else(|| analysis.main_stack_source())
    }

    pub(crate) fn source_in(&self, analysis: &Analysis) -> StackSource {
        StackSource {
            view: self.view_in(analysis),
            weight: self.weight.clone(),
            event: self.event.clone(),
            selection: self.selection.clone(),
            threads: self.threads.clone(),
            by_line: self.shape == Shape::Line,
            with_when: self.with_when,
            with_interpreter: self.with_interpreter,
        }
    }

    pub(crate) fn may_merge_threads(&self) -> bool {
        let is_list = matches!(self.shape, Shape::ByName | Shape::Module) && self.focus.is_none();
        self.only_rows && is_list && self.arrangement.is_by_patterns_alone()
    }

    pub fn arrangement_for_shape(&self) -> Arrangement {
        let mut arrangement =
            Arrangement { by_module: self.shape == Shape::Module, ..self.arrangement.clone() };
        // Modules have no function to start at, so its samples are chosen first.
        if let (Shape::Module, Some(name)) = (self.shape, self.focus.clone()) {
            arrangement.drills.push(Drill {
                patterns: arrangement.patterns.clone(),
                name,
                only_exclusive: false,
                is_typed: !self.is_focus_whole,
            });
        }
        arrangement
    }
}

//! The views of a build. They are all worked out from `processes`, so `info` does not list them.

use std::sync::Arc;

use super::catalog::PLAIN;
use super::{Needs, Source, View, lifetimes};
use crate::build::tables::{self, CHAIN, COMMANDS, SERIAL, STEPS, Section, TOOLS};
use crate::{Analysis, Relation, Result, Selection};

const OVERVIEW: View = View {
    name: "build",
    title: "Build",
    group: "Build",
    question: "Where did a build's time go? The first rows of each view below",
    source: Source::Build(None),
    main_columns: &["section", "start_ns", "duration_ns", "cpu_ns", "count", "name", "command_line"],
    default_measures: &["sum(duration_ns)", "sum(cpu_ns)"],
    unlike: &["section"],
    needs: Needs::PROCESSES,
    ..PLAIN
};

const fn of(section: &'static Section, name: &'static str, question: &'static str) -> View {
    View {
        name,
        title: section.title,
        question,
        source: Source::Build(Some(section)),
        main_columns: section.columns,
        ..OVERVIEW
    }
}

pub const BUILD_VIEWS: &[View] = &[
    OVERVIEW,
    of(&SERIAL, "build_serial", "When did only one thing run, and what was it?"),
    of(&CHAIN, "build_chain", "Which processes set the total time?"),
    of(&STEPS, "build_steps", "Which processes took longest?"),
    of(&TOOLS, "build_tools", "What did each program cost?"),
    of(&COMMANDS, "build_commands", "What did each distinct command cost?"),
];

impl Analysis {
    /// The rows of the view `build`, with up to `most` of each section.
    pub fn build_overview(&self, selection: &Selection, most: usize) -> Result<Arc<dyn Relation>> {
        lifetimes::with_command_lines(
            self,
            tables::overview(&*self.build(selection)?, selection.range(), most),
        )
    }
}

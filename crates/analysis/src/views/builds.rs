//! The views of a build. They are all worked out from `processes`, so `info` does not list them.

use std::sync::Arc;

use tracewell_query::Relation;

use super::lifetimes::PROCESSES;
use super::view::{Source, View};
use crate::build::tables::{self, CHAIN, COMMANDS, SERIAL, STEPS, Section, TOOLS};
use crate::{Analysis, Result, Selection};

pub const BUILD: View = View {
    name: "build",
    title: "Build",
    group: "Build",
    question: "Where did a build's time go? The first rows of each view below",
    source: Source::BuildOverview,
    main_columns: &[
        "section",
        "start_ns",
        "duration_ns",
        "cpu_ns",
        "count",
        "name",
        "target",
        "command_line",
    ],
    default_measures: &["sum(duration_ns)", "sum(cpu_ns)"],
    unlike: &["section"],
    needs: PROCESSES.needs,
    ..View::SECONDARY
};

const fn of(section: &'static Section, name: &'static str, question: &'static str) -> View {
    View {
        name,
        title: section.title,
        question,
        source: Source::BuildSection(section),
        main_columns: section.columns,
        ..BUILD
    }
}

pub const BUILD_SERIAL: View = of(&SERIAL, "build_serial", "When did only one thing run, and what was it?");
pub const BUILD_STEPS: View = of(&STEPS, "build_steps", "Which processes took longest?");
pub const BUILD_TOOLS: View = of(&TOOLS, "build_tools", "What did each program cost?");

pub const VIEWS: &[View] = &[
    BUILD,
    BUILD_SERIAL,
    of(&CHAIN, "build_chain", "Which processes set the total time?"),
    BUILD_STEPS,
    BUILD_TOOLS,
    of(&COMMANDS, "build_commands", "What did each distinct command cost?"),
];

impl Analysis {
    /// The rows of the view `build`, with up to `most` of each section.
    pub fn build_overview(&self, selection: &Selection, most: usize) -> Result<Arc<dyn Relation>> {
        self.with_command_lines(tables::overview(&*self.build(selection)?, selection.range(), most))
    }
}

//! The views of a build. They are all worked out from `processes`, so `info` does not list them.

use super::catalog::PLAIN;
use super::{Needs, Source, View};
use crate::build::tables::{CHAIN, COMMANDS, SERIAL, STEPS, Section, TOOLS};

const OVERVIEW: View = View {
    name: "build",
    title: "Build",
    group: "Build",
    question: "Where did a build's time go? The first rows of each view below",
    source: Source::Build(None),
    main_columns: &["section", "start_ns", "duration_ns", "cpu_ns", "count", "name", "command_line"],
    default_measures: &["sum(duration_ns)", "sum(cpu_ns)"],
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

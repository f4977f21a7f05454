//! A set of traces.

use tracewell_model::Row;
use tracewell_model::tables::Cost;

use super::needs::Needs;
use super::view::{Frames, Source, View, group};

pub const VIEWS: &[View] = &[COSTS];

pub const COSTS: View = View {
    name: "costs",
    title: "Costs across traces",
    group: group::COMPUTATION,
    question: "What did each stack cost in each trace of a set?",
    source: Source::Table(Cost::TABLE),
    main_columns: &["scenario", "host", "build", "date", "weight", "count", "stack"],
    default_by: &["scenario", "date", "build", "host", "trace"],
    // A trace has one of each label, so most of those levels would have one child.
    tree_by: Some(&["build", "trace"]),
    default_measures: &["sum(weight)", "sum(count)"],
    is_pivot: true,
    frames: Frames::Names,
    needs: Needs::other("This is not a set of traces.", &["tracewell fleet import PATH… -o SET"]),
    ..View::PLAIN
};

//! The time that Windows' drivers spent on I/O requests.

use tracewell_model::Row;
use tracewell_model::tables::DriverCall;
use tracewell_query::graph::Graph;

use super::needs::Needs;
use super::view::{Source, View, group};

pub const VIEWS: &[View] = &[MINIFILTERS, DRIVER_CALLS];

pub const MINIFILTERS: View = View {
    name: "minifilters",
    title: "Minifilter delays",
    group: group::STORAGE,
    question: "How long did each file system filter, such as an antivirus, hold up file operations?",
    source: Source::Table(DriverCall::TABLE),
    conditions: &["kind != dispatch"],
    main_columns: &["time_ns", "duration_ns", "module", "kind", "operation", "process", "tid", "path"],
    default_by: &["module", "operation", "process", "path"],
    default_measures: &["sum(duration_ns)", "count", "max(duration_ns)"],
    graph: Some(Graph::busy("calls", "module")),
    needs: Needs::other(
        "The trace has no calls of minifilters.",
        &[
            "wpr -start Minifilter",
            "xperf -on PROC_THREAD+LOADER+FILE_IO+FILE_IO_INIT+FLT_IO_INIT+FLT_IO+FLT_FASTIO -stackwalk MiniFilterPreOpInit+MiniFilterPostOpInit",
        ],
    ),
    ..View::PLAIN
};

pub const DRIVER_CALLS: View = View {
    name: "driver_calls",
    title: "Driver delays",
    question: "How long did each driver take to accept a request, with the drivers below it?",
    conditions: &["kind = dispatch"],
    main_columns: &["time_ns", "duration_ns", "module", "operation", "process", "tid", "path"],
    default_by: &["module", "operation"],
    needs: Needs::other(
        "The trace has no calls of drivers' dispatch routines.",
        &["xperf -on PROC_THREAD+LOADER+DRIVERS"],
    ),
    ..MINIFILTERS
};

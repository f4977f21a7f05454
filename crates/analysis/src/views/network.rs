//! TCP and UDP.

use tracewell_model::Row;
use tracewell_model::flags;
use tracewell_model::tables::Network;
use tracewell_query::graph::Graph;

use super::needs::Needs;
use super::view::{Source, View, group};

pub const VIEWS: &[View] = &[NETWORK];

pub const NETWORK: View = View {
    name: "network",
    title: "Network",
    group: group::NETWORK,
    question: "Who sent and received what, and with whom?",
    source: Source::Table(Network::TABLE),
    main_columns: &[
        "time_ns",
        "process",
        "pid",
        "operation",
        "protocol",
        "local_port",
        "remote_address",
        "remote_port",
        "bytes",
        "stack",
    ],
    default_by: &["process", "operation", "remote_address"],
    default_measures: &["sum(bytes)", "count"],
    graph: Some(Graph::rate("bytes", "process")),
    // xperf has no names for the stacks of sending and receiving.
    needs: Needs::kernel(
        &[flags::NETWORKTRACE],
        &["0x060A", "0x061A", "0x080A", "0x081A"],
        "--preset network",
    ),
    ..View::PLAIN
};

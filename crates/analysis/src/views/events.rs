//! What providers and users said: events, spans and marks.

use tracewell_model::Row;
use tracewell_model::tables::{Event, Mark, Span};
use tracewell_query::graph::{Graph, LaneStyle};

use super::needs::Needs;
use super::view::{Source, View};

pub const VIEWS: &[View] = &[EVENTS, SPANS, MARKS];

pub const EVENTS: View = View {
    name: "events",
    title: "Generic events",
    question: "What did providers report?",
    source: Source::Table(Event::TABLE),
    main_columns: &["time_ns", "process", "pid", "tid", "provider", "event", "fields"],
    default_by: &["provider", "event"],
    graph: Some(Graph::rows_per_second("provider")),
    ..View::PLAIN
};

pub const SPANS: View = View {
    name: "spans",
    title: "Spans",
    question: "How long did things with a start and a stop take?",
    source: Source::Table(Span::TABLE),
    main_columns: &["time_ns", "duration_ns", "process", "tid", "name", "detail"],
    default_by: &["name"],
    default_measures: &["sum(duration_ns)", "count", "max(duration_ns)"],
    graph: Some(Graph::Lanes(LaneStyle {
        largest_by: Some("duration_ns"),
        keeps_apart: true,
        ..LaneStyle::by("name")
    })),
    needs: Needs::other("No provider wrote a start event and its stop.", Needs::PROVIDER_COMMANDS),
    ..View::PLAIN
};

pub const MARKS: View = View {
    name: "marks",
    title: "Marks",
    question: "Which moments were marked?",
    source: Source::Table(Mark::TABLE),
    main_columns: &["time_ns", "text"],
    graph: Some(Graph::Marks),
    needs: Needs::other("No mark was set.", &["tracewell mark TEXT", "xperf -m TEXT"]),
    ..View::PLAIN
};

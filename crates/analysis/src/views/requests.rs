//! The requests that HTTP.sys served. It is the server below IIS and HttpListener.

use tracewell_query::Unit;
use tracewell_query::graph::Graph;

use super::needs::Needs;
use super::provider::{FieldColumn, Pairs};
use super::view::{Source, View, group};

pub const VIEWS: &[View] = &[View {
    name: "requests",
    title: "HTTP requests",
    group: group::NETWORK,
    question: "Which HTTP requests did Windows serve, and how long did each take?",
    source: Source::Pairs(&REQUESTS),
    main_columns: &["time_ns", "duration_ns", "process", "pid", "verb", "status", "url"],
    default_by: &["url", "verb", "status"],
    default_measures: &["sum(duration_ns)", "count", "mean(duration_ns)", "max(duration_ns)"],
    graph: Some(Graph::rows_per_second("status")),
    needs: Needs::other(
        "The trace has none of Microsoft-Windows-HttpService's events for a request's arrival, which are the System process's.",
        &[
            "xperf -start Http -on Microsoft-Windows-HttpService",
            "tracewell record --provider etw:Microsoft-Windows-HttpService --all",
        ],
    ),
    ..View::PLAIN
}];

/// The kernel's cache answers these by itself, and their events hold no status.
const FROM_CACHE: &str = "HTTPRequestTraceTask/SrvdFrmCache";
const NOT_MODIFIED_IN_CACHE: &str = "HTTPRequestTraceTask/CachedNotModified";

const REQUESTS: Pairs = Pairs {
    provider: "Microsoft-Windows-HttpService",
    starts: &["HTTPRequestTraceTask/RecvReq"],
    stops: &[
        "HTTPRequestTraceTask/SendComplete",
        "HTTPRequestTraceTask/CachedAndSend",
        "HTTPRequestTraceTask/FastSend",
        "HTTPRequestTraceTask/ZeroSend",
        FROM_CACHE,
        NOT_MODIFIED_IN_CACHE,
        "HTTPRequestTraceTask/LastSndError",
        "HTTPRequestTraceTask/SndError",
        "HTTPRequestTraceTask/ParseRequestFailed",
        "HTTPRequestTraceTask/RequestRejected",
        "HTTPRequestTraceTask/RequestCancelled",
        "HTTPRequestTraceTask/RequestQueueOverflow",
    ],
    // A start's own activity is its connection's. Parsing and the cache name a request only by its activity.
    start_keys: &["RequestId", "RelatedActivityID"],
    later_keys: &["RequestId", "ActivityID"],
    // A request arrives in the System process, and is answered in its server's.
    owners: &["HTTPRequestTraceTask/RecvResp", "HTTPRequestTraceTask/FastResp"],
    columns: &[
        FieldColumn::text("verb", "The method, such as GET.", &["HttpVerb", "Verb"]),
        FieldColumn {
            implied: &[(FROM_CACHE, "200"), (NOT_MODIFIED_IN_CACHE, "304")],
            ..FieldColumn::number(
                "status",
                Unit::Identifier,
                "The response's status code; null if none was sent.",
                &["StatusCode", "HttpStatus"],
            )
        },
        FieldColumn::text("url", "What was asked for.", &["Url"]),
        FieldColumn::text("client", "The address and port that it came from.", &["RemoteAddr"]),
        FieldColumn::text(
            "queue",
            "The request queue that it went to, which in IIS is the application pool.",
            &["RequestQueueName"],
        ),
    ],
};

//! What Chrome's, clang's, speedscope's and the Firefox Profiler's files hold beside plain samples.

use serde_json::{Value, json};

use crate::compat::words;
use crate::support::Sandbox;

/// These columns of each row of a command's answer about `file`, which is called `a`.
pub fn answer(file: impl ToString, line: &str, columns: &str) -> Value {
    answer_in(&Sandbox::with("a", file.to_string()), line, columns)
}

#[track_caller]
pub fn answer_in(sandbox: &Sandbox, line: &str, columns: &str) -> Value {
    let rows = sandbox.rows(&words(line));
    rows.iter().map(|row| columns.split(' ').map(|column| row[column].clone()).collect::<Value>()).collect()
}

#[test]
fn chromes_durations_operations_and_counters_fill_their_views() {
    let events = json!([
        {"ph": "e", "name": "load", "cat": "net", "id": 4, "pid": 1, "tid": 3, "ts": 70},
        {"ph": "b", "name": "load", "cat": "net", "id": 4, "pid": 1, "tid": 2, "ts": 10, "args": {"url": "/a"}},
        {"ph": "b", "name": "load", "cat": "net", "id": 5, "pid": 1, "tid": 2, "ts": 11},
        {"ph": "X", "name": "parse", "pid": 1, "tid": 2, "ts": 20, "dur": 5, "args": {"by": "x", "detail": "b.c"}},
        {"ph": "B", "name": "draw", "pid": 1, "tid": 2, "ts": 30},
        {"ph": "E", "pid": 1, "tid": 2, "ts": 39},
        {"ph": "C", "name": "pool", "pid": 1, "ts": 12, "args": {"busy": 3, "idle": 0.5}},
        {"ph": "i", "name": "tick", "pid": 1, "tid": 2, "ts": 40, "stack": ["main", "run"]},
        {"ph": "i", "name": "tick", "pid": 1, "tid": 2, "ts": 41, "sf": 2},
    ]);
    let file = json!({"traceEvents": events, "stackFrames": {"1": {"name": "main"}, "2": {"name": "wait", "parent": 1}}});
    assert_eq!(
        answer(&file, "report spans a", "name time_ns duration_ns detail"),
        json!([["load", 0, 60_000, "/a"], ["parse", 10_000, 5000, "b.c"], ["draw", 20_000, 9000, null]])
    );
    assert_eq!(
        answer(&file, "report counters a", "name value"),
        json!([["pool.busy", 3], ["pool.idle", 0.5]])
    );
    assert_eq!(
        answer(&file, "events a --name tick --stacks", "stack"),
        json!([[["main", "run"]], [["main", "wait"]]])
    );
}

#[test]
fn the_profiles_of_nodes_threads_keep_their_places_in_time() {
    let profile = |name: &str, start_us: u64| {
        let nodes = json!([{"id": 1, "callFrame": {"functionName": name}}]);
        json!({"nodes": nodes, "samples": [1, 1], "timeDeltas": [0, 1000], "startTime": start_us, "endTime": start_us + 2000})
    };
    let sandbox = Sandbox::with("main", profile("main", 9_000_000).to_string());
    sandbox.write("worker", profile("work", 9_500_000).to_string());
    assert_eq!(
        answer_in(
            &sandbox,
            "report cpu_sampled worker main --by function --measure min(time_ns) --sort function",
            "function min_time_ns"
        ),
        json!([["main", 0], ["work", 500_000_000]])
    );
}

#[test]
fn clangs_sums_are_not_time() {
    let file = json!({"traceEvents": [
        {"ph": "X", "name": "ExecuteCompiler", "pid": 1, "tid": 1, "ts": 7, "dur": 90},
        {"ph": "X", "name": "Total ExecuteCompiler", "pid": 1, "tid": 2, "ts": 0, "dur": 90, "args": {"count": 1, "avg ms": 0}},
        {"ph": "X", "name": "Total recall", "pid": 1, "tid": 1, "ts": 97, "dur": 10},
    ]});
    assert_eq!(answer(&file, "report samples a", "weight"), json!([[90_000], [10_000]]));
    assert_eq!(answer(&file, "report threads a", "tid"), json!([[1]]));
}

#[test]
fn speedscopes_closes_may_come_in_any_order() {
    let event = |kind, frame, at| json!({"type": kind, "frame": frame, "at": at});
    let events = [("O", 0, 0), ("O", 1, 1), ("C", 0, 3), ("C", 1, 7), ("O", 2, 7), ("C", 2, 15)]
        .map(|(kind, frame, at)| event(kind, frame, at));
    let file = json!({
        "shared": {"frames": [{"name": "x"}, {"name": "y"}, {"name": "z"}]},
        "profiles": [{"type": "evented", "unit": "none", "startValue": 0, "endValue": 15, "events": events}],
    });
    assert_eq!(
        answer(file, "report samples a", "stack weight"),
        json!([[["x"], 1], [["x", "y"], 2], [["y"], 4], [["z"], 8]])
    );
}

#[test]
fn a_firefox_profile_starts_at_its_first_sample_and_may_give_callers_as_distances() {
    let file = json!({
        "meta": {"preprocessedProfileVersion": 68},
        "libs": [{"name": "libz.so", "path": "/lib/libz.so"}],
        "shared": {
            "stringArray": ["main", "0x1f"],
            "stackTable": {"frame": [0, 0, 1], "prefixOffset": [0, 1, 2]},
            "frameTable": {"func": [0, 1]},
            "funcTable": {"name": [0, 1], "resource": [-1, 0]},
            "resourceTable": {"lib": [0]},
        },
        "threads": [{"pid": "1", "tid": 1, "samples": {"stack": [1, 2], "timeDeltas": [72_000_000, 2]}}],
    });
    assert_eq!(
        answer(file, "report samples a", "time_ns stack"),
        json!([[0, ["main", "main"]], [2_000_000, ["main", "libz.so!0x1f"]]])
    );
}

#[test]
fn times_that_count_from_1970_keep_their_nanoseconds() {
    let events = r#"[{"name": "a", "ph": "B", "pid": 1, "tid": 1, "ts": 1700000000000001},
        {"ph": "E", "pid": 1, "tid": 1, "ts": 1700000000000002},
        {"name": "b", "ph": "X", "pid": 1, "tid": 1, "ts": "1700000000000003.007", "dur": 1.5e-2}]"#;
    let spans = Sandbox::with("a", events).rows(&["sql", "select time_ns, duration_ns from spans", "a"]);
    assert_eq!(
        spans,
        [json!({"time_ns": 0, "duration_ns": 1000}), json!({"time_ns": 2007, "duration_ns": 15})]
    );

    let profile = json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": "main"}]},
        "profiles": [{"type": "sampled", "unit": "nanoseconds", "startValue": 1.7e18, "endValue": 1.7e18,
            "samples": [[0], [0], [0]], "weights": [1000, 1000, 1000]}],
    });
    assert_eq!(
        Sandbox::with("a", profile.to_string()).text(&["stacks", "a", "--format", "folded"]),
        "main 3000\n"
    );
}

#[test]
fn speedscopes_events_do_too() {
    let start = 1_735_689_600_000_000_001_u64;
    let profile = json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": "main"}]},
        "profiles": [{"type": "evented", "unit": "nanoseconds", "startValue": start, "endValue": start + 999,
            "events": [{"type": "O", "frame": 0, "at": start}, {"type": "C", "frame": 0, "at": start + 999}]}],
    });
    assert_eq!(
        Sandbox::with("a", profile.to_string()).text(&["stacks", "a", "--format", "folded"]),
        "main 999\n"
    );
}

#[test]
fn a_long_chrome_trace_gives_its_whole_events_however_it_ends() {
    let event = |time| {
        json!({"ph": "X", "name": "a\"],", "pid": 1, "tid": 1, "ts": 9000 - time, "dur": 1}).to_string()
    };
    let events = (0..8000).map(event).collect::<Vec<_>>().join(",\n");
    for (start, end) in [
        ("[", "]"),
        ("[", ",]"),
        ("[", ",\n"),
        ("[", ",{\"ph"),
        ("{\"traceEvents\":[", "]}"),
        ("{\"traceEvents\":[", ",{"),
    ] {
        let sandbox = Sandbox::with("a.json", format!("{start}{events}{end}"));
        let outcome = sandbox.run(&["info", "a.json", "--format", "json"]);
        let info: Value = serde_json::from_str(&outcome.stdout).unwrap();
        assert_eq!((&info["records"], &info["duration_ns"]), (&json!(8000), &json!(8_000_000)), "{end}");
        assert_eq!((outcome.stdout + &outcome.stderr).contains("EOF while"), end.starts_with(",{"), "{end}");
    }
    let sandbox = Sandbox::with("a.json", format!("{{\"traceEvents\":[{events},\n{{\"ph\" 1}}]}}"));
    assert!(sandbox.run(&["info", "a.json"]).stderr.contains("expected `:` at line 8001"));
}

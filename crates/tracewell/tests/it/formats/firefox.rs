//! Gecko's profiles, and the oldest and newest forms of the processed format.

use serde_json::{Value, json};

use super::json::answer;
use crate::support::Sandbox;

pub fn gecko() -> Value {
    let process = |pid: u32, start_ms: u32, children: Value| {
        json!({
            "meta": {"version": 27, "startTime": start_ms, "interval": 1, "sampleUnits": {"threadCPUDelta": "µs"}},
            "libs": [{"name": "XUL", "path": "/app/XUL", "start": 4096, "end": 8192, "offset": 0}],
            "threads": [{
                "name": "GeckoMain", "pid": pid, "tid": pid,
                "stringTable": ["(root)", "run (https://example.org/a.js:7:2)", "0x1010", "Paint"],
                "frameTable": {"schema": {"location": 0, "line": 1}, "data": [[0], [1, 9], [2]]},
                "stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[null, 0], [0, 1], [1, 2]]},
                "samples": {"schema": {"stack": 0, "time": 1, "threadCPUDelta": 2}, "data": [[2, 5, 700]]},
                "markers": {
                    "schema": {"name": 0, "startTime": 1, "endTime": 2, "phase": 3, "data": 4},
                    "data": [[3, 5, 0, 2, {"type": "x"}], [3, 0, 8, 3]],
                },
            }],
            "processes": children,
        })
    };
    process(1, 1000, json!([process(2, 1020, json!([]))]))
}

#[test]
fn a_gecko_profile_has_its_child_processes_on_its_own_clock() {
    let stack = json!(["(root)", "run", "XUL!0x10"]);
    assert_eq!(
        answer(gecko(), "report samples a --where event=cpu", "pid time_ns weight stack"),
        json!([[1, 0, 700_000, stack], [2, 20_000_000, 700_000, stack]])
    );
    assert_eq!(
        answer(gecko(), "report spans a --process 2", "name duration_ns"),
        json!([["Paint", 3_000_000]])
    );
}

#[test]
fn a_frames_library_is_found_wherever_its_version_keeps_it() {
    let libraries = json!([{"name": "libz.so", "path": "/lib/libz.so"}]);
    let samples = json!({"stack": [1], "time": [3]});
    let oldest = json!({"meta": {"interval": 2}, "threads": [{
        "libs": libraries, "samples": samples, "stringArray": ["main", "0x1f"], "unregisterTime": 503,
        "stackTable": {"frame": [0, 1], "prefix": [null, 0]},
        "frameTable": {"func": [0, 1], "address": [-1, 31]},
        "funcTable": {"name": [0, 1], "resource": [-1, 0]},
        "resourceTable": {"lib": [0]},
    }]});
    let newest = json!({"meta": {}, "libs": libraries, "threads": [{"samples": samples}], "shared": {
        "stringArray": ["main", "0x1f"],
        "stackTable": {"frame": [0, 1], "prefixOffset": [0, 1]},
        "frameTable": {"func": [0, 1], "address": [0, 31], "lib": [0, 0], "flags": [0, 2]},
        "funcTable": {"name": [0, 1], "resource": [0, 0]},
    }});
    for file in [&oldest, &newest] {
        assert_eq!(answer(file, "report samples a", "stack"), json!([[["main", "libz.so!0x1f"]]]));
    }
    assert_eq!(Sandbox::with("a", oldest.to_string()).json(&["info", "a"])["duration_ns"], 500_000_000);
}

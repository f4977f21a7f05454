//! Outstanding allocations.

use serde_json::json;
use tracewell_model::Address;
use tracewell_model::tables::{Allocation, Counter};

use crate::explain::first_finding;
use crate::scene::{MS, Scene};
use crate::support::{Sandbox, row};

/// The time in milliseconds, the operation, the address, the size and the stack.
type Step<'a> = (i64, &'a str, u64, Option<i64>, &'a str);

fn trace<'a>(kind: &str, steps: impl IntoIterator<Item = Step<'a>>) -> Sandbox {
    scene(kind, steps).save()
}

fn scene<'a>(kind: &str, steps: impl IntoIterator<Item = Step<'a>>) -> Scene {
    let mut scene = Scene::new();
    let thread = scene.thread("app", 10, 10);
    for (ms, operation, address, bytes, frames) in steps {
        let [kind, operation] = [kind, operation].map(|name| Some(scene.writer.name(name)));
        let (process, stack, address) =
            (scene.writer.names.threads[thread].process, scene.stack(frames), Some(Address(address)));
        scene.writer.push(&Allocation {
            time_ns: ms * MS,
            process,
            thread: Some(thread),
            kind,
            operation,
            address,
            bytes,
            stack,
            ..Allocation::default()
        });
    }
    scene
}

fn net(sandbox: &Sandbox, view: &str, options: &[&str]) -> Vec<String> {
    let rows =
        sandbox.rows(&[&["report", view, "a.twl", "--by", "stack", "--sort", "stack"], options].concat());
    let mut lines: Vec<_> = rows
        .iter()
        .map(|row| format!("{} {} {}", row["stack"][0].as_str().unwrap(), row["bytes"], row["unmatched"]))
        .collect();
    lines.sort();
    lines
}

#[test]
fn a_free_goes_back_to_the_stack_that_allocated_and_an_unknown_one_stays_visible() {
    let steps = [
        (1, "allocate", 0x10, Some(100), "kept"),
        (2, "allocate", 0x90, Some(40), "brief"),
        (3, "free", 0x90, None, "cleaner"),
        (4, "free", 0x50, None, "stray"),
        (5, "allocate", 0x90, Some(7), "kept"),
    ];
    let sandbox = trace("heap", steps);
    assert_eq!(net(&sandbox, "net_heap", &[]), ["brief 0 0", "kept 107 0", "stray null 1"]);
    assert_eq!(net(&sandbox, "net_heap", &["--to", "2.5ms"]), ["brief 40 0", "kept 100 0"]);
    assert_eq!(net(&sandbox, "net_heap", &["--from", "2.5ms", "--to", "3.5ms"]), ["brief -40 0"]);
    let kept = row(&sandbox.rows(&["stacks", "a.twl", "--source", "net_heap"]), "name", "ROOT").clone();
    assert_eq!((&kept["inc"], &kept["inc_count"]), (&json!(107), &json!(2)));
}

#[test]
fn pages_count_once_and_each_freed_part_goes_back_to_its_own_stack() {
    let steps = [
        (1, "reserve", 0, Some(9000), "arena"),
        (2, "allocate", 1000, Some(1000), "first"),
        (3, "allocate", 500, Some(2500), "around"),
        (4, "decommit", 1800, Some(400), "trim"),
        (5, "free", 1100, Some(100), "trim"),
    ];
    assert_eq!(net(&trace("virtual", steps), "net_virtual", &[]), ["around 1300 0", "first 700 0"]);
}

#[test]
fn steady_growth_is_a_leak_and_a_start_up_is_not() {
    let blocks = |spacing: i64| {
        (0..100).map(move |at: i64| {
            (
                at * spacing,
                "allocate",
                1 + at as u64,
                Some(100_000),
                "app!main;app!hoard;app!xmalloc;libc!malloc",
            )
        })
    };
    let told = first_finding(&trace("heap", blocks(10)), "a.twl", "leak");
    assert!(told.contains("app (10) kept 10.0 MB more memory") && told.contains("in app!hoard"), "{told}");
    assert!(
        trace("heap", blocks(1)).rows(&["explain", "a.twl"]).iter().all(|finding| finding["kind"] != "leak")
    );
}

#[test]
fn a_process_that_replaces_its_earlier_memory_does_not_leak() {
    let has_leak =
        |sandbox: Sandbox| sandbox.rows(&["explain", "a.twl"]).iter().any(|found| found["kind"] == "leak");
    let taken = |at: i64| (at * 10, "allocate", (1000 + at as u64) << 20, Some(100_000), "app!main");
    let freed = |at: i64| (at * 10, "free", (1 + at as u64) << 20, Some(100_000), "app!main");
    assert!(has_leak(trace("virtual", (0..100).map(taken))));
    assert!(!has_leak(trace("virtual", (0..100).flat_map(|at| [freed(at), taken(at)]))));

    for (resident_bytes, is_leak) in [(50e6, false), (60e6, true)] {
        let mut scene = scene("heap", (0..100).map(taken));
        let process = scene.writer.find_process(10);
        let name = scene.writer.name("working_set_bytes");
        for (time_ns, value) in [(0, 50e6), (990 * MS, resident_bytes)] {
            scene.writer.push(&Counter { time_ns, process, name, value });
        }
        assert_eq!(has_leak(scene.save()), is_leak);
    }
}

#[test]
fn a_leak_is_not_charged_to_the_entry_point_or_the_c_library() {
    let stack = "app!_start;libscript!grow_list;libc.so.6!malloc";
    let blocks = (0..100).map(|at: i64| (at * 10, "allocate", 1 + at as u64, Some(100_000), stack));
    let told = first_finding(&trace("heap", blocks), "a.twl", "leak");
    assert!(told.contains("in libscript!grow_list"), "{told}");
}

#[test]
fn a_leak_is_found_beside_a_large_start_and_a_large_free() {
    let table =
        [(0, "allocate", 1, Some(90_000_000), "app!main;app!load"), (600, "free", 1, None, "app!main")];
    let leaked = (200..1000).map(|at| (at, "allocate", at as u64 + 2, Some(10_000), "app!main;app!remember"));
    let sandbox = trace("heap", table.into_iter().chain(leaked));
    let told = first_finding(&sandbox, "a.twl", "leak");
    assert!(
        told.contains("kept 8.00 MB more memory in app!remember") && !told.contains("app!load"),
        "{told}"
    );
}

#[test]
fn a_cache_that_replaces_its_entries_from_another_stack_does_not_leak() {
    let loaded = (0..100).map(|at: i64| (0, "allocate", 1 + at as u64, Some(100_000), "app!load"));
    let replaced = (0..100).flat_map(|at: i64| {
        [
            (10 + at * 10, "free", 1 + at as u64, None, "app!refresh"),
            (10 + at * 10, "allocate", 1000 + at as u64, Some(100_000), "app!refresh"),
        ]
    });
    let findings = trace("heap", loaded.chain(replaced)).rows(&["explain", "a.twl"]);
    assert!(findings.iter().all(|finding| finding["kind"] != "leak"), "{findings:?}");
}

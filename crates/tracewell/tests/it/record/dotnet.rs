//! A real .NET program, tests/programs/shop.

use std::sync::LazyLock;

use serde_json::Value;

use super::*;
use crate::explain::first_finding;
use crate::support::row;

/// The command that runs it. It is built once, in cargo's folder for such things.
pub(super) static SHOP: LazyLock<String> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("shop");
    std::fs::create_dir_all(&folder).unwrap();
    for file in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/shop")).unwrap().flatten()
    {
        let (copy, content) = (folder.join(file.file_name()), std::fs::read(file.path()).unwrap());
        if std::fs::read(&copy).ok().as_ref() != Some(&content) {
            std::fs::write(copy, content).unwrap();
        }
    }
    let mut build = Command::new("dotnet");
    build.args(["build", "-c", "Release", "-o", "bin", "--disable-build-servers"]).current_dir(&folder);
    let quiet = [
        "CLI_TELEMETRY_OPTOUT",
        "NOLOGO",
        "CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE",
        "SYSTEM_GLOBALIZATION_INVARIANT",
    ];
    let outcome =
        Outcome::of(build.envs(quiet.map(|name| (format!("DOTNET_{name}"), "1"))).env("DOTNET_LTTNG", "0"));
    assert_eq!(outcome.code, Some(0), "{}{}", outcome.stdout, outcome.stderr);
    format!("env DOTNET_LTTNG=0 TMPDIR={} dotnet {}", "$PWD", folder.join("bin/shop.dll").display())
});

/// Starts it as `$shop`, and waits until it is at work.
fn serving() -> String {
    format!("sleep 300 | {} serve > served &\nshop=$!\nawait test -s served\n", *SHOP)
}

fn report(scene: &Scene, view: &str) -> Vec<Value> {
    scene.0.rows(&["report", view, "trace.twl"])
}

/// Its hot method has most of the samples, under its managed callers.
fn assert_hot_method_is_named(scene: &Scene) {
    let recorded = scene.trace();
    let count = |name: &str| recorded.stacks.iter().filter(|stack| stack.contains(name)).count();
    let hot = count(";Program.Main(class System.String[]);Program.Work();Program.Hot(int64);");
    assert!(2 * hot > count(";Program.Hot(int64);"), "{hot} of {}", recorded.stacks.len());
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn a_launched_program_shows_its_hot_method_exceptions_requests_and_collections() {
    let scene = Scene::new();
    let outcome = scene.script(&format!(
        "tw record --preset dotnet --on CSWITCH --stacks CSWITCH --provider '*Shop' -- {}",
        *SHOP
    ));
    assert_hot_method_is_named(&scene);

    let exceptions = report(&scene, "exceptions");
    assert_eq!(
        exceptions.iter().map(|row| &row["message"]).collect::<Vec<_>>(),
        (0..5)
            .map(|number| format!("Planted {number}").into())
            .collect::<Vec<Value>>()
            .iter()
            .collect::<Vec<_>>()
    );
    assert!(exceptions.iter().all(|row| row["stack"].to_string().contains("shop!Program.Throw(int32)")));

    let (spans, stacks) =
        (report(&scene, "spans"), scene.0.rows(&["stacks", "trace.twl", "--source", "tasks"]));
    assert_eq!(spans.len(), 2);
    for (line, least_ns) in outcome.stdout.lines().zip([95e6, 395e6]) {
        let (url, own_ns) = line.split_once(' ').unwrap();
        let duration_ns = row(&spans, "detail", url)["duration_ns"].as_f64().unwrap();
        assert!((least_ns..own_ns.parse().unwrap()).contains(&duration_ns), "{line}: {duration_ns}");
        let activity =
            stacks.iter().find(|row| row["name"].as_str().unwrap().ends_with(&format!(", {url})"))).unwrap();
        let total_ns = activity["inc"].as_f64().unwrap();
        assert!((0.99 * duration_ns..2.0 * duration_ns).contains(&total_ns), "{activity}: {duration_ns}");
    }
    assert!(row(&stacks, "name", "AWAIT_TIME")["exc"].as_f64() > Some(0.0));
    row(&stacks, "name", "STARTING TASK");

    // The runtime's events and the kernel's share a clock: each throw lies in a slice of its thread.
    let slices = report(&scene, "slices");
    for (tid, time_ns) in exceptions.iter().map(|row| (&row["tid"], row["time_ns"].as_i64().unwrap())) {
        let since = |slice: &Value| time_ns - slice["time_ns"].as_i64().unwrap();
        assert!(slices.iter().any(|slice| slice["tid"] == *tid
            && (0..=slice["duration_ns"].as_i64().unwrap()).contains(&since(slice))));
    }

    assert_eq!(row(&report(&scene, "gcs"), "reason", "Induced")["generation"], 2);
    assert_eq!(row(&report(&scene, "managed_allocations"), "type", "System.Int64[]")["large"], true);
    assert!(report(&scene, "contentions").iter().any(|row| row["stack"].to_string().contains("<Contend>")));
    row(&report(&scene, "jit"), "method", "Program.Hot(int64)");
    assert!(!scene.path("trace.twl.journal").exists());
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn the_default_preset_names_methods_and_keeps_none_of_the_runtimes_events() {
    for script in [format!("tw record -- {}", *SHOP), serving() + "tw record --pid $shop --duration 2"] {
        let scene = Scene::new();
        scene.script(&script);
        assert_hot_method_is_named(&scene);
        let events = scene.0.text(&["events", "trace.twl", "--by", "provider"]);
        assert!(!events.contains("DotNET"), "{events}");
    }
}

fn assert_start_was_seen(scene: &Scene) {
    row(&report(scene, "jit"), "method", "Program.Main(class System.String[])");
    assert_eq!(scene.trace().diagnostic("dotnet_start_missed"), 0);
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn a_launched_program_waits_for_a_recorder_that_is_late() {
    let scene = Scene::new();
    // The recorder goes on once the program has loaded the gate, or without one has done its first work.
    let command = format!(
        r#"kill -STOP $PPID
        {} > served & shop=$!
        until grep -qs libtracewell-gate /proc/$shop/maps || test -s served; do sleep 0.02; done
        sleep 0.3; kill -CONT $PPID; wait $shop"#,
        *SHOP
    );
    scene.0.write("late.sh", command);
    scene.script("tw record --preset dotnet -- sh late.sh");
    assert_start_was_seen(&scene);
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn a_program_in_a_pid_namespace_of_its_own_keeps_its_events() {
    let scene = Scene::new();
    scene.script(&format!("tw record --preset dotnet -- unshare --pid --fork --mount-proc {}", *SHOP));
    assert_start_was_seen(&scene);
    assert_hot_method_is_named(&scene);
    assert!(report(&scene, "exceptions").iter().all(|row| row["process"] == "dotnet"));
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn a_program_that_starts_after_the_recorder_was_killed_runs() {
    let scene = Scene::new();
    scene.0.write("orphan.sh", format!("kill -KILL $PPID; {} > served", *SHOP));
    scene
        .script("TMPDIR=$PWD tw record --preset dotnet -- sh orphan.sh || true; await grep -qs /long served");
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn a_program_that_could_not_be_held_is_named() {
    let scene = Scene::new();
    scene.script(&format!("DOTNET_EnableDiagnostics_Profiler=0 tw record --preset dotnet -- {}", *SHOP));
    assert_eq!(scene.trace().diagnostic("dotnet_start_missed"), 1);
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn a_running_program_is_attached_to_and_each_trigger_fires() {
    let scene = Scene::new();
    let triggers = ["exception~InvalidOperation", "gen2", "pause>10us", "gc-heap-size>0.1;for=0"];
    let runs = triggers.map(|trigger| {
        format!(
            "tw record --pid $shop --stop-on 'dotnet:{trigger}' --trigger-delay 0 --duration 60 -o t.twl\n"
        )
    });
    let last = "tw record --pid $shop --preset dotnet --ring 16M --duration 3\nkill -0 $shop";
    let outcome = scene.script(&[serving(), runs.concat(), last.into()].concat());
    for trigger in triggers {
        assert!(
            outcome.stderr.contains(&format!("Triggered by dotnet:{trigger} ")),
            "{trigger}: {}",
            outcome.stderr
        );
    }
    assert_hot_method_is_named(&scene);
    row(&report(&scene, "counters"), "name", "gc-heap-size");
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn a_slow_request_that_changes_threads_stops_a_recording() {
    let trigger = "pair:*Shop/Request/Start;stop=*Shop/Request/Stop;over=390ms;where=url=/long";
    let scene = Scene::new();
    let outcome = scene.script(&format!("tw record --stop-on '{trigger}' -- {}", *SHOP));
    assert!(outcome.stderr.contains(&format!("Triggered by {trigger} (it took ")), "{}", outcome.stderr);
    assert!(scene.0.rows(&["explain", "trace.twl"]).iter().any(|finding| finding["kind"] == "trigger"));
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn a_snapshot_names_its_methods_and_no_event_comes_twice_after_it() {
    let scene = Scene::new();
    let script = r#"tw start --pid $shop --preset dotnet
        more() { test "$(wc -l < served)" -gt $((lines + 4)); }
        lines=$(wc -l < served); await more; tw snapshot -o trace.twl
        lines=$(wc -l < served); await more; tw stop -o all.twl"#;
    scene.script(&(serving() + script));
    assert_hot_method_is_named(&scene);
    let numbers: Vec<_> = scene
        .0
        .rows(&["report", "gcs", "all.twl"])
        .iter()
        .map(|row| row["number"].as_i64().unwrap())
        .collect();
    assert!(numbers.len() > 2 && numbers.is_sorted_by(|one, next| one < next), "{numbers:?}");
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn a_running_programs_leak_is_found_with_the_static_field_that_holds_it() {
    let scene = Scene::new();
    let script = r#"served() { test "$(wc -l < served)" -ge "$1"; }
        await served 3; tw heap --pid $shop -o before.gcdump
        await served $(($(wc -l < served) + 4)); tw heap --pid $shop -o after.gcdump
        tw record --pid $shop --preset memory --duration 2"#;
    scene.script(&(serving() + script));
    let receipts = |file| row(&scene.0.rows(&["heap", file]), "type", "shop!Receipt").clone();
    let (before, after) = (receipts("before.gcdump"), receipts("after.gcdump"));
    let count = |row: &Value| row["count"].as_f64().unwrap();
    assert!(count(&before) >= 5000.0 && count(&after) >= count(&before) + 5000.0, "{before} {after}");
    // A receipt takes 24 bytes and its array 1,024. The last may not have its array yet.
    let retained = after["retained_bytes"].as_f64().unwrap();
    assert!((0.0..=1024.0).contains(&(1048.0 * count(&after) - retained)), "{after}");
    let finding = first_finding(&scene.0, "after.gcdump", "leak");
    assert!(finding.contains("Leaked] → "), "{finding}");

    let managed = row(&report(&scene, "memory"), "name", "resident_managed_heap_bytes")["max_value"].clone();
    assert!(managed.as_f64() >= Some(retained), "{managed}");
}

#[test]
#[ignore = "needs root and the .NET SDK"]
fn a_process_that_cannot_be_recorded_is_named_with_the_cause_and_left_running() {
    let scene = Scene::new();
    let script = r#"refused() { ! tw record --preset dotnet --pid "$1" && ! tw heap --pid "$1"; }
        sleep 300 & refused $!
        true & wait $!; refused $!
        kill -STOP $shop; refused $shop; kill -CONT $shop
        : > served; await test -s served
        tw record --preset dotnet -o none.twl -- true
        test ! -e trace.twl.journal"#;
    let outcome = scene.script(&(serving() + script));
    for cause in [
        "it is not .NET Core",
        "there is no such process",
        "did not answer within 5 s",
        "No .NET process was found",
    ] {
        assert!(outcome.stderr.contains(cause), "{cause}: {}", outcome.stderr);
    }
}

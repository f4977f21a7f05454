//! Other tools' command lines, on traces whose every row is known. Those that record are in `record/compat.rs`.

mod merging;
pub mod profiles;
mod xperf;

use tracewell_model::Address;
use tracewell_model::tables::*;

use crate::scene::{MS, Scene};
use crate::support::Sandbox;

/// One second on two CPUs, as `a.twl`. `app` runs, waits for `helper`, and runs again.
pub fn trace() -> Sandbox {
    let mut scene = Scene::new();
    let (app, helper) = (scene.thread("app", 10, 11), scene.thread("helper", 20, 21));
    scene.run(app, 0..300, "app!main;app!work<T>").run(helper, 300..400, "helper!main;helper!feed");
    let waker_stack = scene.stack("helper!main;helper!feed");
    let wait = Wait {
        ready_ns: Some(100 * MS),
        waker: Some(helper),
        waker_stack,
        ..scene.blocked(app, 300..500, "app!main;app!read")
    };
    scene.run(app, 500..600, "app!main");
    let (thread, stack, writer) = (Some(app), scene.stack("app!main;app!take"), &mut scene.writer);
    writer.push(&wait);
    (writer.manifest.machine.cpus, writer.manifest.origin_unix_ns) =
        (Some(2), Some(1_700_000_000_000_000_000));
    writer.manifest.lost_events = 7;
    let process = writer.names.threads[app].process;
    let row = &mut writer.names.processes[process.unwrap()];
    (row.is_windows, row.parent_pid, row.start_ns, row.command_line) =
        (true, Some(20), Some(0), Some("app --fast".into()));
    let setting = ["disk", "0", "model", "Spinner"].map(String::from);
    let [category, item, property, value] = setting;
    writer.names.configuration.push(Setting { category, item, property, value });

    let mut name = |text| Some(writer.name(text));
    let [read, write, disk, path, key, open, hard, dpc, heap, allocate, free, timer] = [
        "read",
        "write",
        "0",
        r"C:\a.dat",
        r"\REGISTRY\A",
        "open",
        "hard",
        "dpc",
        "heap",
        "allocate",
        "free",
        "timer",
    ]
    .map(&mut name);
    let request = DiskIo { thread, disk, path, offset: Some(512), bytes: Some(4096), ..DiskIo::default() };
    writer.push(&DiskIo { time_ns: 100 * MS, duration_ns: 30 * MS, operation: read, ..request });
    writer.push(&DiskIo { time_ns: 110 * MS, duration_ns: 10 * MS, operation: write, ..request });
    for time_ns in [10 * MS, 700 * MS] {
        writer.push(&Registry {
            time_ns,
            duration_ns: Some(5000),
            thread,
            operation: open,
            key,
            ..Registry::default()
        });
        writer.push(&Fault {
            time_ns,
            duration_ns: Some(MS),
            thread,
            kind: hard,
            path,
            bytes: Some(8192),
            ..Fault::default()
        });
        writer.push(&Interrupt {
            time_ns,
            duration_ns: 3000,
            cpu: Some(1),
            kind: dpc,
            name: timer,
            ..Interrupt::default()
        });
    }
    for (time_ns, operation, address) in [(1, allocate, 16), (2, allocate, 32), (3, free, 16)] {
        let (address, bytes) = (Some(Address(address)), Some(2048));
        writer.push(&Allocation {
            time_ns,
            process,
            thread,
            kind: heap,
            operation,
            address,
            bytes,
            stack,
            ..Allocation::default()
        });
    }
    let event = writer.event_type(&EventType {
        provider: "Shop".into(),
        name: "Sale/Info".into(),
        provider_guid: Some("0a1b2c3d-0000-4000-8000-000000000001".into()),
        ..EventType::default()
    });
    let fields = Some(r#"{"Item":"=pen","Price":3}"#.into());
    writer.push(&Event { time_ns: 50 * MS, thread, cpu: Some(0), event, fields, payload: None, stack: None });
    for (time_ns, text) in [(250 * MS, "begin"), (550 * MS, "end")] {
        writer.push(&Mark { time_ns, text: text.into() });
    }
    scene.save()
}

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let sandbox = trace();
    for (line, expected) in [
        ("xperf -on base -realtime", "-realtime is not supported"),
        ("XPERF -on base -filemode append", "-filemode append"),
        ("xperf -on bsae", "`bsae` is not a flag"),
        ("xperf -on base -stackwalk porfile", "`porfile` is not a stack option"),
        ("xperf -i a.twl -a shutdown", "the action shutdown"),
        ("xperf -i a.twl -a marks -tree", "-tree of the action marks"),
        ("xperf -i a.twl -a profile -util 0", "too short"),
        ("wpr -boottrace", "-boottrace"),
        ("wpr -singlesnapshot heap 7", "-singlesnapshot"),
        ("wpr -start Nothing", "no profile `Nothing`"),
        ("wpaexporter -exporterconfig x.json", "-exporterconfig"),
        ("PerfView.exe /DotNetAllocSampled collect", "/DotNetAllocSampled"),
        ("perfview /StopOnPerfCounter:A:B:C>1 collect", "the counter A:B"),
    ] {
        let outcome = sandbox.run(&words(line));
        assert!(outcome.code == Some(2) && outcome.stderr.contains(expected), "{line}: {}", outcome.stderr);
    }
}

#[test]
#[cfg(unix)]
fn a_link_acts_as_the_tool_that_it_is_named_after() {
    let sandbox = trace();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_tracewell"), sandbox.path("Xperf.exe")).unwrap();
    assert!(
        sandbox
            .tool(sandbox.path("Xperf.exe").to_str().unwrap(), &words("-i a.twl -a marks"))
            .contains("begin")
    );
}

#[test]
fn perfviews_user_commands_write_their_files() {
    let sandbox = trace();
    let read = |line: &str| std::fs::read_to_string(sandbox.path(sandbox.text(&words(line)).trim())).unwrap();
    let table = read("PerfView /NoGui UserCommand SaveCPUStacksAsCsv a.twl app");
    assert!(
        table.starts_with("Name,Exc,Exc%,Inc,Inc%,First,Last\n")
            && table.contains("\napp!work<T>,300.000,75.000,300.000,"),
        "{table}"
    );
    let events = read("perfview userCommand DumpEventsAsXml a.twl");
    let sale = r#"<Event MSec="50.0000" PID="10" PName="app.exe" TID="11" ProviderName="Shop" EventName="Sale/Info" Item="=pen" Price="3"/>"#;
    assert!(events.contains(sale) && tracewell_base::xml::parse(&events).is_ok());
    assert_eq!(
        sandbox.text(&words("perfview UserCommand SaveCPUStacks a.twl helper")),
        "a.perfView.xml.zip\n"
    );
    assert!(sandbox.text(&words("perfview UserCommand DirectorySize .")).contains(".twl"));
    for (command, view) in [("GCStats", "`gcs` is empty"), ("JITStats", "`jit` is empty")] {
        assert!(sandbox.run(&["perfview", "UserCommand", command, "a.twl"]).stderr.contains(view));
    }
    let stacks = sandbox.rows(&["stacks", "a.perfView.xml.zip"]);
    assert_eq!(crate::support::row(&stacks, "name", "helper!feed")["exc_count"], 100);
}

#[test]
fn what_is_made_for_sending_holds_no_arguments() {
    let sandbox = trace();
    assert!(sandbox.text(&words("stacks a.twl --format csv")).contains("--fast"));
    sandbox.text(&words("perfview UserCommand SaveCPUStacks a.twl"));
    let read = |line: &str| std::fs::read_to_string(sandbox.path(sandbox.text(&words(line)).trim())).unwrap();
    for text in [
        sandbox.text(&words("xperf -i a.twl -a stack -butterfly")),
        sandbox.text(&words("stacks a.perfView.xml.zip --format csv")),
        read("perfview UserCommand SaveCPUStacksAsCsv a.twl"),
        read("perfview UserCommand NetperfToSpeedScope a.twl"),
    ] {
        assert!(text.contains("app") && !text.contains("--fast"), "{text}");
    }
}

#[test]
fn saved_stacks_that_weigh_no_time_keep_their_counts() {
    let sandbox = Sandbox::with("a.folded", "main;work 30\nmain 10\n");
    let file = sandbox.text(&words("perfview UserCommand SaveCPUStacksAsCsv a.folded"));
    let table = std::fs::read_to_string(sandbox.path(file.trim())).unwrap();
    assert!(table.contains("\nwork,30.000,75.000,30.000,75.000,"), "{table}");
}

#[test]
fn an_events_field_that_is_named_like_an_attribute_is_kept() {
    let mut scene = Scene::new();
    let thread = Some(scene.thread("app", 10, 11));
    let event = scene.writer.event_type(&EventType { provider: "Shop".into(), ..EventType::default() });
    let fields = Some(r#"{"PID":77,"MSec":5,"a b":"<\"","a-b":2}"#.into());
    scene.writer.push(&Event { time_ns: 0, thread, cpu: None, event, fields, payload: None, stack: None });
    let sandbox = scene.save();
    sandbox.text(&words("perfview UserCommand DumpEventsAsXml a.twl"));
    let events = std::fs::read_to_string(sandbox.path("a.etl.xml")).unwrap();
    assert!(events.contains(r#" PID_2="77" MSec_2="5" a_b="&lt;&quot;" a_b_2="2"/>"#), "{events}");
}

#[test]
fn perfviews_log_is_added_only_to_text_that_is_no_input() {
    let sandbox = trace();
    sandbox.write("b.folded", "main 1\n");
    for file in ["a.twl", "b.folded"] {
        let before = std::fs::read(sandbox.path(file)).unwrap();
        let outcome = sandbox.run(&words(&format!("perfview /LogFile:{file} UserCommand JITStats b.folded")));
        assert_ne!(outcome.code, Some(0));
        assert_eq!(std::fs::read(sandbox.path(file)).unwrap(), before, "{file}");
    }
    sandbox.write("work.sh", "true\n");
    assert!(sandbox.run(&words("perfview /LogFile:work.sh run ./work.sh")).stderr.contains("also an input"));
    sandbox.write("build.log", "built\n");
    sandbox.text(&words("perfview /LogFile:build.log UserCommand JITStats b.folded"));
    assert!(std::fs::read_to_string(sandbox.path("build.log")).unwrap().starts_with("built\n[DONE SUCCESS"));
}

//! The `tracewell` crate as a library, and its examples.

use tracewell::{ErrorKind, Filter, StackQuery, Trace, Value};

use crate::commands::small_etl;
use crate::support::Sandbox;

/// `cargo test` builds the examples beside the program.
fn example(name: &str) -> String {
    std::path::Path::new(env!("CARGO_BIN_EXE_tracewell"))
        .with_file_name("examples")
        .join(name)
        .display()
        .to_string()
}

#[test]
fn it_gives_the_command_lines_rows_events_and_stacks() {
    let sandbox = Sandbox::with("a.etl", small_etl("other.exe"));
    let (trace, app) = (Trace::open(sandbox.path("a.etl")).unwrap(), Filter::new().process("app"));
    let process = trace.rows("processes", &["pid", "exit_code"], &app).unwrap().next().unwrap().unwrap();
    assert_eq!(
        (process.values(), process.get("EXIT_CODE")),
        (&[Value::Int(10), Value::Int(3)][..], Some(&Value::Int(3)))
    );

    let events: Vec<_> = trace
        .events(&app.clone().start_ns(15_000_000).condition("provider = samples"))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        events.iter().map(|event| event.time_ns).collect::<Vec<_>>(),
        [20_000_000, 30_000_000, 40_000_000]
    );
    assert_eq!((events[0].tid, events[0].field("weight").and_then(Value::as_f64)), (Some(11), Some(1e6)));
    assert_eq!(events[0].stack, ["ntdll!?", "work!?", "work!?"]);

    let stacks =
        trace.stacks(&StackQuery::new().filter(&app).exclude("BROKEN").group("{%}!->module $1")).unwrap();
    let top = &stacks.by_name()[0];
    assert_eq!((&*top.name, top.exc, top.inc_count), ("module work", 3e6, 3.0));
    assert_eq!(stacks.callers("work").unwrap().root().children().next().unwrap().name(), "module ntdll");

    assert!(
        trace
            .views()
            .unwrap()
            .iter()
            .any(|view| view.name == "waits" && view.why_empty.is_some() && view.columns.len() > 5)
    );
    assert_eq!(trace.rows("samples", &["nothing"], &app).err().unwrap().kind(), ErrorKind::Request);
    assert_eq!(Trace::open(sandbox.path("missing")).unwrap_err().kind(), ErrorKind::File);
    assert!(sandbox.tool(&example("hot_path"), &["a.etl"]).starts_with(" 80.0%  work!?\n"));
}

#[test]
fn a_recording_that_makes_no_sense_is_a_wrong_request() {
    use tracewell::Recorder;
    for recorder in [Recorder::command(["true"]).ring_bytes(0), Recorder::command([""; 0])] {
        assert_eq!(recorder.run(Sandbox::new().path("a.twl"), || ()).unwrap_err().kind(), ErrorKind::Request);
    }
}

#[test]
#[ignore = "needs root"]
#[cfg(target_os = "linux")]
fn it_records_a_command() {
    let sandbox = Sandbox::new();
    let written = sandbox.tool(
        &example("files_written"),
        &["a.twl", "dd", "if=/dev/zero", "of=out", "bs=1000", "count=70", "status=none"],
    );
    assert_eq!(written, format!("70000 {}\n", sandbox.path("out").display()));
}

#[test]
#[ignore = "needs root"]
#[cfg(target_os = "linux")]
fn it_controls_a_recording() {
    let (sandbox, name) = (Sandbox::new(), format!("library-{}", std::process::id()));
    // A recording leaves handlers of signals behind, so it runs in a process of its own.
    let start = ["start", "--name", &name, "-o", "a.twl", "--", "sleep", "20"];
    sandbox.text(&start);
    let recording = tracewell::Recording::named(&name).unwrap();
    recording.mark("here").unwrap();
    let trace = Trace::open(recording.stop().unwrap()).unwrap();
    assert_eq!(
        trace.sql("select text from marks").unwrap().next().unwrap().unwrap().values(),
        [Value::Text("here".into())]
    );
}

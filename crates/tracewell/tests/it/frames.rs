//! A frame's kind does not follow from how its name reads, and every output names frames alike.

use serde_json::json;
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Frame, Module, Process, Sample, SampleKind, Thread};

use crate::compat::words;
use crate::scene::Scene;
use crate::support::{Sandbox, row};

fn hot_path(sandbox: &Sandbox, file: &str) -> String {
    row(&sandbox.rows(&["explain", file]), "kind", "hot_path")["evidence"].as_str().unwrap().into()
}

#[test]
fn a_function_is_not_taken_for_a_process_or_a_thread() {
    let sandbox = Sandbox::with("a", "start;ProcessQueue(Job next, int most);Thread pool;shop!price 700\n");
    assert_eq!(
        hot_path(&sandbox, "a"),
        "700 in the function itself, called from Thread pool < ProcessQueue < start."
    );

    let mut scene = Scene::new();
    let thread = scene.thread("shop", 10, 10);
    scene.run(thread, 0..900, "ProcessQueue(Job next, int most);shop!price");
    assert!(
        hot_path(&scene.save(), "a.twl").contains("in shop (10), in shop!price, called from ProcessQueue.")
    );
}

#[test]
fn both_ways_to_folded_stacks_give_the_same_lines() {
    let events = json!([
        {"name": "bell\u{7};ring", "ph": "X", "pid": 1, "ts": 0, "dur": 5},
        {"name": "work", "ph": "X", "pid": 2, "tid": 3, "ts": 0, "dur": 9},
    ]);
    let sandbox = Sandbox::with("a", events.to_string());
    let lines = |command: &str| {
        let mut lines: Vec<String> = sandbox.text(&words(command)).lines().map(Into::into).collect();
        lines.sort();
        lines
    };
    for option in ["", " --command-lines"] {
        let shown = lines(&format!("stacks a --format folded{option}"));
        assert_eq!(shown.len(), 2);
        assert_eq!(shown, lines(&format!("convert a --format folded -o -{option}")));
    }
}

#[test]
fn a_windows_trace_that_was_stored_without_capabilities_keeps_its_broken_stacks() {
    let mut writer = TraceWriter::default();
    writer.manifest.source = "etl".into();
    let process = Some(writer.add_process(Process { pid: Some(8), is_windows: true, ..Process::default() }));
    let thread = Some(writer.add_thread(Thread { process, ..Thread::default() }));
    let kind = writer.sample_kind(&SampleKind::cpu());
    for (path, weight) in [(r"C:\Windows\ntdll.dll", 3.0), (r"C:\work.dll", 1.0)] {
        let module = Some(writer.module(&Module::at(path)));
        let frame = writer.frame(Frame { module, ..Frame::default() });
        let stack = writer.stack_of(None, [frame]);
        writer.push(&Sample { thread, stack, ..Sample::new(0, kind, weight) });
    }
    assert_eq!(row(&Scene { writer }.save().rows(&["stacks", "a.twl"]), "name", "BROKEN")["inc"], 1);
}

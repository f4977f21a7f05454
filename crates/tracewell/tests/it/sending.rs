//! What is made for sending holds no program's arguments unless they are asked for, and nothing that it does not show.

use tracewell_model::tables::{Process, Thread};

use crate::compat::words;
use crate::scene::Scene;
use crate::scrub::content;
use crate::support::Sandbox;

const ARGUMENT: &str = "zq7argument";
/// `#` is where the argument stands.
const COMMAND_LINES: [&str; 8] = [
    "tool --token=#",
    "/opt/tool/bin/tool -p # run",
    r#""C:\Program Files\tool.exe" /key:#"#,
    r"C:\tool.exe #!x",
    "'/srv/my tools/tool' '# (12) Args: #'",
    "tool a;#;b",
    "tool\t#",
    "sh -c 'tool\n#'",
];

/// Each command that makes something to send, and the file that it writes; with none, it prints.
const OUTPUTS: [(&str, Option<&str>); 12] = [
    ("convert a.twl -o o.folded", Some("o.folded")),
    ("convert a.twl -o o.perfView.xml", Some("o.perfView.xml")),
    ("convert a.twl -o o.html", Some("o.html")),
    ("stacks a.twl --format folded", None),
    ("stacks a.twl --format svg", None),
    ("stacks a.twl --format folded --source thread_time", None),
    ("stacks a.twl --format folded --flatten", None),
    ("diff a.twl a.twl --format svg --keep-ids", None),
    ("convert a.twl -o o.pprof", Some("o.pprof")),
    ("convert a.twl -o o.speedscope.json", Some("o.speedscope.json")),
    ("convert a.twl -o o.firefox.json", Some("o.firefox.json")),
    ("convert a.twl -o o.json", Some("o.json")),
];

/// Arguments stand in the command, in processes, and in the frames that another tool's export gave its processes.
fn trace(seed: u64) -> Sandbox {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut command_line = || COMMAND_LINES[random.usize(..COMMAND_LINES.len())].replace('#', ARGUMENT);
    let mut scene = Scene::new();
    scene.writer.manifest.command = Some(command_line());
    for pid in 1..=6 {
        let process = Process {
            pid: Some(pid),
            name: Some("tool".into()),
            command_line: Some(command_line().into()),
            cpu_ns: Some(1000),
            is_windows: pid % 2 == 0,
            ..Process::default()
        };
        let process = Some(scene.writer.add_process(process));
        let thread = scene.writer.add_thread(Thread { tid: Some(pid), process, ..Thread::default() });
        let foreign = format!("Process64 other (7) Args: {}", command_line().replace(';', " "));
        scene.run(thread, 0..10, "tool!main").run(thread, 10..20, &format!("{foreign};other!main")).run(
            thread,
            20..200,
            &foreign,
        );
        scene.wait(thread, 200..1000, "tool!main", None);
    }
    scene.save()
}

fn output(sandbox: &Sandbox, command: &str, file: Option<&str>) -> String {
    let printed = sandbox.text(&words(command));
    file.map_or(printed, |file| content(sandbox, file))
}

fn outputs() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    OUTPUTS.into_iter().filter(|&(_, file)| cfg!(feature = "viewer") || file != Some("o.html"))
}

#[test]
fn no_argument_reaches_an_export() {
    for seed in 0..4 {
        let sandbox = trace(seed);
        for (command, file) in outputs() {
            let text = output(&sandbox, command, file);
            assert!(text.contains("main") && !text.contains(ARGUMENT), "seed {seed}: {command}");
        }
    }
}

#[test]
fn each_export_keeps_them_when_asked() {
    let sandbox = trace(0);
    for (command, file) in outputs() {
        assert!(
            output(&sandbox, &format!("{command} --command-lines"), file).contains(ARGUMENT),
            "{command}"
        );
    }
}

#[test]
#[cfg(feature = "viewer")]
fn a_report_shows_its_notes_and_holds_no_layout_or_folders() {
    let mut scene = Scene::new();
    scene.writer.manifest.notes = Some("what was found".into());
    scene.writer.manifest.layout = Some("zq7layout".into());
    let process = Process {
        pid: Some(3),
        working_folder: Some("/zq7folder".into()),
        cpu_ns: Some(1),
        ..Process::default()
    };
    let process = Some(scene.writer.add_process(process));
    let thread = scene.writer.add_thread(Thread { process, ..Thread::default() });
    scene.run(thread, 0..900, "/zq7folder/tool!main");
    let sandbox = scene.save();
    std::fs::create_dir(sandbox.path("zq7place")).unwrap();
    std::fs::rename(sandbox.path("a.twl"), sandbox.path("zq7place/a.twl")).unwrap();
    let page = output(&sandbox, "convert zq7place/a.twl -o o.html --command-lines", Some("o.html"));
    assert!(page.contains("tool!main") && page.contains("what was found") && !page.contains("zq7"));
    let scrubbed = output(&sandbox, "convert zq7place/a.twl -o o.html --scrub", Some("o.html"));
    assert!(!scrubbed.contains("what was found"));
}

#[test]
fn nor_does_one_in_a_url_or_in_the_name_of_a_task() {
    let mut scene = Scene::new();
    let thread = scene.thread(&format!("tool --key {ARGUMENT}"), 3, 4);
    scene.writer.names.threads[thread].name = Some(format!("pool -k {ARGUMENT}"));
    let url = format!("https://ann:{ARGUMENT}@shop.example/app.js?token={ARGUMENT}");
    scene.run(thread, 0..900, &format!("tool!main;[jit]!JS:*draw {url}:3:7"));
    scene.run(thread, 900..950, &format!("process 7:\"python app.py -p {ARGUMENT}\";load {url}"));
    scene.wait(thread, 950..1000, "tool!main", None);
    let sandbox = scene.save();
    for (command, file) in outputs() {
        let text = output(&sandbox, command, file);
        assert!(text.contains("https://shop.example/app.js:3:7") && !text.contains(ARGUMENT), "{command}");
    }
}

#[test]
fn nor_in_a_query_with_no_host_or_a_title_with_no_options() {
    let mut scene = Scene::new();
    let thread = scene.thread(&format!("python app.py {ARGUMENT}"), 3, 4);
    scene.writer.names.threads[thread].name = Some(format!("pool key={ARGUMENT}"));
    scene.run(
        thread,
        0..900,
        &format!("tool!main;GET /login?token={ARGUMENT};[jit]!draw app.js?k={ARGUMENT}:3"),
    );
    let sandbox = scene.save();
    for (command, file) in outputs().filter(|(command, _)| !command.contains("thread_time")) {
        let text = output(&sandbox, command, file);
        assert!(text.contains("app.js:3") && !text.contains(ARGUMENT), "{command}");
    }
}

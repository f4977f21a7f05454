//! Other profilers' files, in and out.

mod corpus;
pub mod firefox;
pub mod jfr;
mod json;
#[cfg(target_os = "linux")]
mod peers;
#[cfg(target_os = "linux")]
mod perf;
mod perf_events;
pub mod perfetto;
pub mod profiles;
mod ranges;
mod resembling;

use std::collections::BTreeMap;

use crate::support::{Sandbox, row};

type Totals = BTreeMap<String, (f64, f64)>;

pub const EXPORTS: [&str; 9] = [
    "o.folded",
    "o.pb.gz",
    "o.speedscope.json",
    "o.firefox.json.gz",
    "o.json",
    "o.perfView.xml",
    "o.perfView.xml.zip",
    "o.twl",
    "O.COLLAPSED",
];

pub const SCRIPT: &str = "# hostname : box
my app 7/7 [001] 10.000000:     1000000 cpu-clock:ppp:
\t  4005d0 inner (inlined)
\t  4005d0 _Z4workv+0x10 (/home/a/app)
\t  400600 main+0x1 (/home/a/app)

   worker 2 7/8 [000] 10.001000:          1 sched:sched_wakeup: comm=my app pid=7 ffffffff81000010 wake ([kernel.kallsyms])
worker 2 7/8 [000] 10.002000:     2500001 cpu-clock:ppp:
\tffffffff81000020 [unknown] ([kernel.kallsyms])
\t  400700 run(int) <a&b> (/home/a/app (deleted))

swapper 0/0 [001] 10.003000:     1000000 cpu-clock:ppp:  ffffffff81000030 idle ([kernel.kallsyms])
";

/// The exclusive and inclusive cost of each name but those of processes and threads.
#[track_caller]
fn totals(sandbox: &Sandbox, arguments: &[&str]) -> Totals {
    let rows = sandbox.rows(&[&["stacks"], arguments].concat());
    let total = |row: &serde_json::Value| {
        (
            row["name"].as_str().unwrap().to_owned(),
            (row["exc"].as_f64().unwrap(), row["inc"].as_f64().unwrap()),
        )
    };
    rows.iter()
        .map(total)
        .filter(|(name, _)| !name.starts_with("Process") && !name.starts_with("Thread"))
        .collect()
}

#[track_caller]
fn assert_reads_as(content: impl AsRef<[u8]>, expected: &[(&str, f64, f64)]) {
    let expected: Totals = expected.iter().map(|&(name, exc, inc)| (name.into(), (exc, inc))).collect();
    assert_eq!(totals(&Sandbox::with("profile", content), &["profile"]), expected);
}

#[test]
fn the_manual_lists_every_format() {
    let page = include_str!("../../../../docs/formats.md").replace('`', "");
    let missing: Vec<_> = tracewell_formats::names().filter(|name| !page.contains(name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn folded_stacks_read_the_same_however_they_were_saved() {
    let text = "# run 3\nmain;d/m!a b 2.5\n\nmain\t4\nmain;d/m!a b -1\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), utf16] {
        assert_reads_as(content, &[("ROOT", 0.0, 5.5), ("main", 4.0, 5.5), ("m!a b", 1.5, 1.5)]);
    }
    let outcome = Sandbox::with("a", "a;b 1\na;c 1,5\n").run(&["stacks", "a"]);
    assert!(outcome.stderr.contains("line 2 does not end in a space and a number"), "{}", outcome.stderr);
    assert_eq!(Sandbox::with("a", "Thu Aug 15 23:36:56 2019").run(&["stacks", "a"]).code, Some(1));
}

#[test]
fn perf_script_gives_frames_tasks_and_tracepoints() {
    assert_reads_as(
        SCRIPT,
        &[
            ("ROOT", 0.0, 3_500_001.0),
            ("app!inner", 1e6, 1e6),
            ("app!work", 0.0, 1e6),
            ("app!main", 0.0, 1e6),
            ("[kernel.kallsyms]!?", 2_500_001.0, 2_500_001.0),
            ("app!run(int) <a&b>", 0.0, 2_500_001.0),
        ],
    );
    let sandbox = Sandbox::with("a", SCRIPT);
    assert_eq!(sandbox.rows(&["report", "samples", "a"]).len(), 4);
    assert_eq!(row(&sandbox.rows(&["report", "processes", "a"]), "pid", 7)["name"], "my app");
    let event = &sandbox.rows(&["report", "events", "a"])[0];
    assert_eq!((&event["tid"], &event["time_ns"]), (&8.into(), &1_000_000.into()));
    assert_eq!(event["stack"][0], "[kernel.kallsyms]!wake");
    assert!(
        event["fields"].to_string().replace('\\', "").contains(r#"{"comm":"my app","pid":7}"#),
        "{event}"
    );
    assert_eq!(totals(&Sandbox::with("a", SCRIPT.replace(' ', "\u{a0}")), &["a"]), totals(&sandbox, &["a"]));
    assert_reads_as("app 7\n\t 10 f (m)\n", &[("ROOT", 0.0, 1.0), ("m!f", 1.0, 1.0)]);
}

#[test]
fn a_tracepoints_text_of_any_length_is_read_from_perf_data() {
    let events =
        Sandbox::with("a", crate::samples::perf_data()).rows(&["report", "events", "a", "--no-symbols"]);
    assert_eq!(events[0]["fields"], serde_json::json!({"comm": "app", "path": "/tmp/ab"}));
}

#[test]
fn a_tracepoint_whose_description_is_damaged_keeps_its_bytes() {
    let mut file = crate::samples::perf_data();
    let last_line = file.windows(9).position(|bytes| bytes == b"print fmt").unwrap();
    file[last_line..][..9].copy_from_slice(b"format:\n\n");
    let sandbox = Sandbox::with("perf.data", file);
    let events = sandbox.rows(&["report", "events", "perf.data"]);
    assert!(events[0]["fields"].is_null() && events[0]["payload"].as_str().unwrap().starts_with("07000000"));
    assert!(!sandbox.run(&["info", "perf.data"]).stderr.contains("panicked"));
}

#[test]
fn the_same_profile_reads_alike_in_every_form() {
    let counted = [
        "<StackSource><Samples><Sample Metric='2'>\n f \n main\n</Sample><Sample>main</Sample></Samples></StackSource>",
        r#"{"StackSource":{"Samples":[{"Time":"1","Metric":"2","Stack":["f","main"]},{"Stack":["main"]}]}}"#,
        r#"{"shared":{"frames":[{"name":"main"},{"name":"f"}]},"profiles":[{"unit":"none","samples":[[0,1],[0]],"weights":[2,1]}]}"#,
        r#"{"head":{"callFrame":{"functionName":"main"},"selfSize":1,"children":[{"callFrame":{"functionName":"f"},"selfSize":2}]}}"#,
    ];
    for content in counted {
        assert_reads_as(content, &[("ROOT", 0.0, 3.0), ("main", 1.0, 3.0), ("f", 2.0, 2.0)]);
    }
    let timed = [
        r#"[{"ph":"X","name":"f","ts":5,"dur":2},{"ph":"E","ts":8},{"ph":"B","name":"main","ts":5},"#,
        r#"{"traceEvents":[{"ph":"B","name":"main","ts":0},{"ph":"B","name":"f","ts":1},
            {"ph":"E","name":"main","ts":3},{"ph":"E","name":"f","ts":3}]}"#,
        r#"{"nodes":[{"id":1,"callFrame":{"functionName":"(root)"},"children":[2]},{"id":2,"callFrame":{"functionName":"main"}},
            {"id":3,"parent":2,"callFrame":{"functionName":"f"}}],"startTime":9,"endTime":13,"samples":[3,2],"timeDeltas":[1,2]}"#,
        r#"{"shared":{"frames":[{"name":"main"},{"name":"f"}]},"profiles":[{"unit":"microseconds","endValue":3,"events":[
            {"type":"O","at":0,"frame":0},{"type":"O","at":0,"frame":1},{"type":"C","at":2,"frame":1},{"type":"C","at":3,"frame":0}]}]}"#,
    ];
    for content in timed {
        assert_reads_as(content, &[("ROOT", 0.0, 3e3), ("main", 1e3, 3e3), ("f", 2e3, 2e3)]);
    }
}

#[test]
fn a_cycle_of_callers_is_a_broken_stack() {
    assert_reads_as(
        r#"<StackSource><Frame ID="0">f</Frame><Stack ID="0" CallerID="0" FrameID="0"/><Sample StackID="0"/></StackSource>"#,
        &[("ROOT", 0.0, 1.0), ("BROKEN", 0.0, 1.0), ("f", 1.0, 1.0)],
    );
}

#[test]
fn each_export_reads_back_to_the_same_totals() {
    for content in [SCRIPT, "a;b;a 3\na;\"c\\ 40\na 1\n"] {
        let sandbox = Sandbox::with("in", content);
        let expected = totals(&sandbox, &["in"]);
        for name in EXPORTS {
            sandbox.text(&["convert", "in", "-o", name]);
            assert_eq!(totals(&sandbox, &[name]), expected, "{name}");
        }
    }
}

#[test]
fn convert_takes_a_format_a_part_and_standard_output() {
    let sandbox = Sandbox::with("in", SCRIPT);
    assert_eq!(
        sandbox.text(&["convert", "in", "-o", "-", "--format", "folded", "--to", "1ms"]),
        "Process my app (7);Thread (7) CPU=1ms (my app);app!main;app!work;app!inner 1000000\n"
    );
    assert_eq!(sandbox.run(&["convert", "in", "-o", "out.what"]).code, Some(2));
    sandbox.write("less", "a;b -1\n");
    assert!(sandbox.run(&["convert", "less", "-o", "out.json"]).stderr.contains("negative weights"));
    assert!(!sandbox.path("out.json").exists());
}

#[test]
fn scrubbing_drops_command_lines_and_folders_and_keeps_the_numbers() {
    let script =
        format!("# cmdline : app --secret\n{SCRIPT}app 7/7 11.0: a:b: filename=/home/a/x cmdline=secret\n");
    let sandbox = Sandbox::with("in", script);
    let all_text = |flags: &[&str]| {
        sandbox.text(&[&["convert", "in", "-o", "out.twl"], flags].concat());
        let trace =
            tracewell_store::open(&tracewell_base::Input::open(&sandbox.path("out.twl")).unwrap()).unwrap();
        format!("{:?} {:?} {:?}", trace.manifest, trace.names, sandbox.rows(&["report", "events", "out.twl"]))
    };
    let (whole, scrubbed) = (all_text(&[]), all_text(&["--scrub"]));
    assert!(
        ["secret", "/home/a", "box"].iter().all(|word| whole.contains(word) && !scrubbed.contains(word)),
        "{scrubbed}"
    );
    assert_eq!(totals(&sandbox, &["out.twl"]), totals(&sandbox, &["in"]));
}

#[test]
fn the_tables_of_perfviews_xml_may_come_in_any_order() {
    let mut parts = [
        r#"<Frame ID="0">main</Frame><Frame ID="1">work</Frame>"#,
        r#"<Stack ID="1" CallerID="0" FrameID="1"/>"#,
        r#"<Sample StackID="1" Metric="2"/>"#,
        r#"<Stack ID="0" CallerID="-1" FrameID="0"/>"#,
    ];
    for _ in 0..parts.len() {
        let file = format!("<StackSource>{}</StackSource>", parts.concat());
        let folded = Sandbox::with("a", file).text(&["stacks", "a", "--format", "folded"]);
        assert_eq!(folded, "main;work 2\n");
        parts.rotate_left(1);
    }
}

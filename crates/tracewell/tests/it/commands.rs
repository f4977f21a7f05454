//! The output contract of `info`, `report` and `stacks`.

use serde_json::json;
use tracewell_etl::write::{EtlWriter, Options, Phase};

use crate::support::{Sandbox, row};

const MS: i64 = 1_000_000;

/// `app` has three whole samples and a broken one; `other` has one; one is idle.
pub fn small_etl(other_name: &str) -> Vec<u8> {
    let mut etl = EtlWriter::in_memory(Options::default());
    etl.sample_interval(MS as u32);
    for (pid, name, command) in [(10, "app.exe", r#""C:\my apps\app.exe" -v"#), (20, other_name, other_name)]
    {
        etl.process(Phase::Start, pid, 4, name, command).thread(Phase::Start, pid, pid + 1, "");
        etl.image(Phase::Start, pid, 0x1000..0x2000, r"C:\Windows\ntdll.dll");
        etl.image(Phase::Start, pid, 0x2000..0x3000, r"C:\my apps\work.dll");
    }
    for time in 1..=3 {
        etl.at(time * 10 * MS).by(10, 11).sample_with_stack(&[0x2020, 0x2010, 0x1010]);
    }
    etl.at(40 * MS).sample_with_stack(&[0x2020]);
    etl.at(50 * MS).by(20, 21).sample_with_stack(&[0x1010]);
    etl.at(60 * MS).by(0, 0).sample(0xFFFF_8000_0000_0000);
    etl.at(70 * MS).exit(10, 4, "app.exe", 3);
    etl.into_bytes()
}

fn sandbox() -> Sandbox {
    Sandbox::with("a.etl", small_etl("other.exe"))
}

#[test]
fn by_name_counts_a_sample_once_and_leaves_out_idle() {
    let rows = sandbox().rows(&["stacks", "a.etl"]);
    let costs = |name: &str| {
        ["exc", "inc", "exc_count", "inc_count"].map(|column| row(&rows, "name", name)[column].clone())
    };
    assert_eq!(costs("ROOT"), [0, 5 * MS, 0, 5]);
    assert_eq!(costs("work!?"), [4 * MS, 4 * MS, 4, 4]);
    assert_eq!(costs("BROKEN"), [0, MS, 0, 1]);
    assert_eq!(costs("Process64 app (10) Args: -v"), [0, 4 * MS, 0, 4]);
    assert_eq!(rows[0]["name"], "work!?");
}

#[test]
fn the_tree_merges_recursion_and_folded_output_keeps_it() {
    let sandbox = sandbox();
    let tree = sandbox.rows(&["stacks", "a.etl", "--view", "tree", "--process", "APP.exe"]);
    let lines: Vec<_> =
        tree.iter().map(|row| format!("{} {}", row["depth"], row["name"].as_str().unwrap())).collect();
    let top = ["0 ROOT", "1 Process64 app (10) Args: -v", "2 Thread (11) CPU=4ms"];
    assert_eq!(lines, [&top[..], &["3 ntdll!?", "4 work!?", "3 BROKEN", "4 work!?"]].concat());
    let folded =
        sandbox.text(&["stacks", "a.etl", "--format", "folded", "--process", "10", "--command-lines"]);
    assert!(
        folded.starts_with("Process64 app (10) Args: -v;Thread (11) CPU=4ms;ntdll!?;work!?;work!? 3000000\n"),
        "{folded}"
    );
}

#[test]
fn a_time_range_clips_samples_and_selects_rows() {
    let sandbox = sandbox();
    let rows = sandbox.rows(&["stacks", "a.etl", "--from", "10.5ms", "--to", "0.025"]);
    assert_eq!(row(&rows, "name", "ROOT")["inc"], 1_500_600);
    assert_eq!(sandbox.rows(&["report", "samples", "a.etl", "--from", "15ms", "--to", "45ms"]).len(), 3);
}

#[test]
fn reports_have_the_promised_columns() {
    let sandbox = sandbox();
    let processes = sandbox.rows(&["report", "processes", "a.etl"]);
    let app = json!({"pid": 10, "parent_pid": 4, "name": "app", "command_line": r#""C:\my apps\app.exe" -v"#,
        "start_ns": 0, "end_ns": 70 * MS, "cpu_ns": 4 * MS, "exit_code": 3});
    app.as_object()
        .unwrap()
        .iter()
        .for_each(|(column, value)| assert_eq!(&processes[0][column], value, "{column}"));

    let samples = sandbox.rows(&["report", "samples", "a.etl"]);
    assert_eq!(samples.len(), 6);
    let first = ["time_ns", "pid", "tid", "stack"].map(|column| samples[0][column].clone());
    assert_eq!(first, [json!(10 * MS), json!(10), json!(11), json!(["ntdll!?", "work!?", "work!?"])]);
    assert_eq!(sandbox.text(&["report", "samples", "a.etl", "--format", "csv"]).lines().count(), 7);
    assert!(sandbox.text(&["report", "samples", "a.etl", "--top", "2"]).contains("The first 2 of 6 rows"));
    assert_eq!(sandbox.rows(&["report", "samples", "a.etl", "--top", "2"]), samples[..2]);
    assert_eq!(sandbox.text(&["stacks", "a.etl", "--top", "2", "--format", "csv"]).lines().count(), 3);
}

#[test]
fn info_says_why_a_view_is_empty() {
    let sandbox = Sandbox::with("a.etl", EtlWriter::in_memory(Options::default()).into_bytes());
    let info = sandbox.json(&["info", "a.etl"]);
    assert_eq!((&info["records"], &info["lost_events"]), (&json!(1), &json!(0)));
    let samples = row(info["views"].as_array().unwrap(), "name", "samples");
    assert!(samples["why_empty"].as_str().unwrap().contains("PROFILE") && samples["remedy"].is_string());
    assert!(sandbox.text(&["info", "a.etl", "--format", "csv"]).contains("\nviews.samples.rows,0\n"));
    assert!(sandbox.run(&["stacks", "a.etl"]).stderr.contains("PROFILE"));
    assert!(sandbox.rows(&["report", "samples", "a.etl"]).is_empty());
}

#[test]
fn text_from_a_trace_stays_text() {
    let name = "=cmd|'x'\u{1b}[2J";
    let sandbox = Sandbox::with("a.etl", small_etl(name));
    assert!(sandbox.text(&["report", "processes", "a.etl", "--format", "csv"]).contains(",'=cmd|"));
    for command in [
        &["report", "processes", "a.etl"][..],
        &["stacks", "a.etl"],
        &["stacks", "a.etl", "--format", "folded"],
    ] {
        assert!(!sandbox.text(command).contains('\u{1b}'));
    }
    assert_eq!(row(&sandbox.rows(&["report", "processes", "a.etl"]), "pid", 20)["name"], name);
}

#[test]
fn a_wrong_command_line_exits_2_and_a_missing_process_1() {
    let sandbox = sandbox();
    for wrong in [
        &["report", "nothing", "a.etl"][..],
        &["stacks", "a.etl", "--from", "soon"],
        &["stacks", "a.etl", "--weight", "x"],
    ] {
        assert_eq!(sandbox.run(wrong).code, Some(2), "{wrong:?}");
    }
    let outcome = sandbox.run(&["stacks", "a.etl", "--process", "nobody"]);
    assert!(outcome.code == Some(1) && outcome.stderr.contains("`nobody`"));
}

#[test]
fn a_time_may_be_a_mark_or_count_from_the_end() {
    let mut scene = crate::scene::Scene::new();
    let main = scene.thread("app", 1, 1);
    scene.run(main, 0..1000, "app!main");
    scene.writer.push(&tracewell_model::tables::Mark { time_ns: 300_000_000, text: "Launch".into() });
    let sandbox = scene.save();
    let rows = |from, to| sandbox.rows(&["stacks", "a.twl", "--from", from, "--to", to]);
    assert_eq!(rows("launch", "-200ms"), rows("0.3", "0.8"));
    assert_eq!(rows("-0.5", "9"), rows("0.5", "9"));
    assert_ne!(rows("-0.5", "9"), rows("0.3", "0.8"));
    assert_eq!(sandbox.run(&["stacks", "a.twl", "--from", "lunch"]).code, Some(2));
    assert!(sandbox.run(&["stacks", "a.twl", "--from", "50"]).stderr.contains("the trace ends at 1.00 s"));
}

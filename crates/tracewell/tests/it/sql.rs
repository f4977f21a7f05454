//! What a query's columns are, and which tables it reads.

use serde_json::json;
use tracewell_model::tables::{Sample, SampleKind};

use crate::compat::words;
use crate::scene::{MS, Scene};
use crate::support::{Sandbox, column, row};

fn trace() -> Sandbox {
    let mut scene = Scene::new();
    let thread = scene.thread("app", 10, 11);
    scene.run(thread, 0..300, "app!main;app!work").wait(thread, 300..1000, "app!main;app!nap", None);
    scene.save()
}

fn table(sandbox: &Sandbox, query: &str) -> String {
    sandbox.text(&["sql", query, "a.twl"]).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn only_a_column_of_a_view_has_its_unit() {
    let sandbox = trace();
    assert_eq!(table(&sandbox, "select duration_ns as slept from waits where tid = 11"), "slept 700.0 ms");
    let query = "select duration_ns from waits where tid in (select tid from waits except select tid from threads where tid > 11)";
    assert_eq!(table(&sandbox, query), "duration 700.0 ms");
    let query = "select duration_ns / 1000000 as duration_ns, 2000 as bytes from waits where tid = 11";
    assert_eq!(table(&sandbox, query), "duration_ns bytes 700 2,000");
}

#[test]
fn two_columns_of_one_name_stay_two() {
    let query = "select a.tid, b.tid from waits a, waits b where a.tid = 11 and b.tid = 90";
    assert_eq!(trace().rows(&["sql", query, "a.twl"]), [json!({"tid": 11, "tid_2": 90})]);
}

#[test]
fn a_table_is_found_however_the_query_spells_it() {
    let sandbox = trace();
    for query in [
        "select count(*) n from[waits]",
        "select count(*) n from main.\"WAITS\"",
        "select count(*) n from 'waits'",
    ] {
        assert_eq!(sandbox.rows(&["sql", query, "a.twl"]), [json!({"n": 6})], "{query}");
    }
}

#[test]
fn stack_has_chooses_the_rows_that_a_condition_does() {
    let sandbox = trace();
    let count = |test: &str| {
        sandbox.rows(&["sql", &format!("select count(*) n from samples where {test}"), "a.twl"])[0]["n"]
            .take()
    };
    assert_eq!(sandbox.rows(&["report", "samples", "a.twl", "--where", "stack contains WORK"]).len(), 300);
    assert_eq!(count("stack_has(stack, 'WORK')"), 300);
    assert_eq!(count("not stack_has(stack, 'work')"), 1);
    assert_eq!(count("stack_has(stack, 'work') or stack_has(stack, 'main')"), 301);
    assert_eq!(count("stack_has(stack, 'work') and stack_has(stack, 'pool')"), 0);
}

const NAPS: &str = "-- title: Naps
-- Group by: process, place
-- measures: sum(slept), count
-- graph: busy by process
-- start column: began
-- length column: slept
-- stack column: place
select time_ns + 0 as began, duration_ns / 2 as slept, process, stack as place from waits where tid = 11";

#[test]
fn a_users_view_declares_its_grouping_graph_and_stacks() {
    let sandbox = trace();
    std::fs::create_dir(sandbox.path("views")).unwrap();
    sandbox.write("views/naps.sql", NAPS);
    assert_eq!(
        sandbox.rows(&["report", "naps", "a.twl"]),
        [json!({"process": "app", "slept": 350 * MS, "count": 1})]
    );
    let stacks = sandbox.rows(&["stacks", "a.twl", "--source", "naps"]);
    assert_eq!(row(&stacks, "name", "app!nap")["exc"], 350 * MS);

    #[cfg(feature = "viewer")]
    {
        let viewer = crate::viewer::Viewer::of(sandbox);
        let summary = viewer.ask("summary", &json!({}));
        let naps = row(summary["views"].as_array().unwrap(), "name", "naps");
        assert_eq!(
            json!([naps["graph"]["kind"], naps["default_by"], naps["offers_stacks"]]),
            json!(["area", ["process", "place"], true])
        );
        let busy = viewer.ask("timeline", &json!({"view": "naps", "split": "process", "width": 4}));
        assert_eq!(busy["series"][0]["values"], json!([0.0, 0.8, 0.6, 0.0]));
    }
}

#[test]
fn a_users_view_of_plain_columns_answers_as_the_built_in_one_does() {
    let mut scene = Scene::new();
    let thread = scene.thread("app", 10, 11);
    scene.run(thread, 0..300, "app!main;app!work").wait(thread, 300..1000, "app!main;app!nap", None);
    let cycles = scene.writer.sample_kind(&SampleKind::new("cycles", "count"));
    let stack = scene.stack("app!main");
    scene.writer.push(&Sample { thread: Some(thread), stack, ..Sample::new(500 * MS, cycles, 7.0) });
    let sandbox = scene.save();
    std::fs::create_dir(sandbox.path("views")).unwrap();
    for (view, measured) in [("waits", "duration_ns"), ("samples", "weight")] {
        sandbox.write(&format!("views/my_{view}.sql"), format!("select * from {view}"));
        let answers = |name: &str| {
            let sums = sandbox.rows(&words(&format!(
                "report {name} a.twl --by stack --depth 1 --measure {measured} --from 0.2 --to 0.6"
            )));
            let stacks = sandbox.rows(&words(&format!("stacks a.twl --source {name}")));
            [column(&sums, "stack"), column(&sums, measured), row(&stacks, "name", "app!main")["inc"].clone()]
        };
        assert_eq!(answers(&format!("my_{view}")), answers(view));
    }
}

#[test]
fn a_users_view_that_names_a_missing_column_says_so() {
    let sandbox = trace();
    std::fs::create_dir(sandbox.path("views")).unwrap();
    sandbox.write("views/naps.sql", "-- GroupBy: thred\nselect thread from waits");
    let info = sandbox.json(&["info", "a.twl"]);
    let why = &row(info["views"].as_array().unwrap(), "name", "naps")["why_empty"];
    assert!(why.as_str().unwrap().contains("the view `naps`: there is no column `thred`"), "{why}");
}

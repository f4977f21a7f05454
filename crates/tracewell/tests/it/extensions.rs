//! Users' own views and commands, and what an installation adds.

use serde_json::json;

use crate::commands::small_etl;
use crate::support::{Sandbox, row};

#[test]
fn a_file_of_sql_is_a_view_and_a_faulty_one_spoils_nothing() {
    let sandbox = Sandbox::with("a.etl", small_etl("other.exe"));
    std::fs::create_dir(sandbox.path("views")).unwrap();
    let text = "\u{FEFF}-- Question: Who is busy?\r\n-- column busy_ns: Sampled time.\r\nselect process, sum(weight) busy_ns from samples where not idle group by 1";
    sandbox.write("views/Busy-Ones.SQL", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.write("views/faulty.sql", "select * from faulty");

    assert_eq!(
        sandbox.json(&["report", "busy-ones", "a.etl", "--where", "busy_ns > 2ms"]),
        json!([{"process": "app", "busy_ns": 4_000_000}])
    );
    assert_eq!(
        sandbox.json(&["report", "busy_ones", "a.etl", "--process", "other"])[0]["busy_ns"],
        1_000_000
    );
    assert!(sandbox.text(&["report", "--help"]).contains("Who is busy?"));
    assert_eq!(
        sandbox.json(&["sql", "select description from columns where name = 'busy_ns'", "a.etl"])[0]["description"],
        "Sampled time."
    );
    let views = sandbox.json(&["info", "a.etl"])["views"].as_array().unwrap().clone();
    assert_eq!(row(&views, "name", "busy_ones")["rows"], 2);
    assert!(row(&views, "name", "faulty")["why_empty"].as_str().unwrap().contains("no such table: faulty"));
    assert_eq!(sandbox.run(&["report", "faulty", "a.etl"]).code, Some(2));
}

#[test]
fn a_slip_in_a_views_comment_is_named() {
    let sandbox = Sandbox::with("a.etl", small_etl("other.exe"));
    std::fs::create_dir(sandbox.path("views")).unwrap();
    sandbox.write("views/mine.sql", "-- gruop by: process\n-- note: Mine.\nselect process from samples");
    let said = sandbox.run(&["report", "mine", "a.etl"]).stderr;
    assert!(said.contains("did you mean `group by:`") && !said.contains("note"), "{said}");
}

#[test]
#[cfg(unix)]
fn a_program_on_the_path_is_a_command() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink("/bin/sh", sandbox.path("tracewell-shell")).unwrap();
    let run = |arguments: &[&str]| {
        crate::support::Outcome::of(sandbox.command(arguments).env("PATH", sandbox.path("")))
    };
    let outcome = run(&["shell", "-c", r#""$TRACEWELL" --version; exit 7"#]);
    assert!(outcome.code == Some(7) && outcome.stdout.starts_with("tracewell "), "{}", outcome.stderr);
    assert!(run(&["stack"]).stderr.contains("'stacks'"));
}

#[test]
#[cfg(unix)]
fn setup_adds_the_other_names_and_replaces_nothing() {
    let sandbox = Sandbox::new();
    sandbox.text(&["setup", "names", "."]);
    sandbox.text(&["setup", "names", "."]);
    assert!(
        sandbox.tool(sandbox.path("xperf").to_str().unwrap(), &["-providers", "k"]).contains("PROC_THREAD")
    );
    let other = Sandbox::with("wpr", "someone's own");
    assert!(other.run(&["setup", "names", "."]).stderr.contains("wpr: it exists"));
    assert!(sandbox.text(&["setup", "completions", "bash"]).contains("--fold-percent"));
}

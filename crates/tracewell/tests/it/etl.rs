//! Windows traces through the built program. The reader's own cases are in its crate.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::commands::small_etl;
use crate::support::{Sandbox, row};

#[test]
fn a_cut_trace_gives_what_it_holds_and_a_warning() {
    let whole = small_etl("other.exe");
    let sandbox = Sandbox::with("whole.etl", &whole);
    // The first buffer holds only the header; this keeps the first few records of the second.
    sandbox.write("cut.etl", &whole[..(64 << 10) + 600]);
    let records = |file| sandbox.json(&["info", file])["records"].as_u64().unwrap();
    assert!((2..records("whole.etl")).contains(&records("cut.etl")));

    let outcome = sandbox.run(&["report", "processes", "cut.etl", "--format", "json"]);
    assert_eq!(outcome.code, Some(0));
    assert!(outcome.stderr.starts_with("warning: The file is cut short"), "{}", outcome.stderr);
    row(&serde_json::from_str::<Vec<Value>>(&outcome.stdout).unwrap(), "pid", 10);
}

#[test]
fn a_journal_is_read_with_the_logs_that_etw_left_in_it() {
    let sandbox = Sandbox::new();
    let mut journal =
        tracewell_store::journal::Journal::create(sandbox.path("trace.twl.journal"), None, None).unwrap();
    journal.flush(&mut tracewell_model::TraceWriter::for_journal(), |_| {});
    journal.snapshot().unwrap();
    sandbox.write("trace.twl.journal/1.etl", small_etl("other.exe"));
    row(&sandbox.rows(&["report", "processes", "trace.twl"]), "pid", 10);
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
#[ignore = "needs the corpus"]
fn every_real_trace_opens_with_its_record_count() {
    let [corpus, expected] = ["TRACEWELL_CORPUS", "TRACEWELL_EXPECTED"]
        .map(|name| PathBuf::from(std::env::var(name).expect(name)));
    let listed: Value =
        serde_json::from_slice(&std::fs::read(expected.join("etl-records.json")).unwrap()).unwrap();
    let (sandbox, mut compared) = (Sandbox::new(), 0);
    let is_trace = |path: &PathBuf| path.extension().is_some_and(|end| end == "etl" || end == "zip");
    for path in files_under(&corpus.join("etl")).into_iter().filter(is_trace) {
        let info = sandbox.json(&["info", path.to_str().unwrap()]);
        assert!(info["records"].as_u64().unwrap() > 0, "{path:?}");
        if let Some(facts) = listed.get(path.strip_prefix(&corpus).unwrap().to_str().unwrap()) {
            assert_eq!(info["records"], facts["records"], "{path:?}");
            compared += 1;
        }
    }
    assert_eq!(compared, listed.as_object().unwrap().keys().filter(|path| path.starts_with("etl/")).count());
}

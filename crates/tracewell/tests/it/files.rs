//! Opening files: detection, archives, merging, the cache and failures.

use std::io::{Cursor, Write};

use tracewell_etl::write::{EtlWriter, Options};

use crate::commands::small_etl;
use crate::support::{Outcome, Sandbox, row};

pub fn zipped(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in entries {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_trace_gives_the_same_answer_under_any_name_zipped_converted_or_piped() {
    let etl = small_etl("other");
    let sandbox = Sandbox::with("no extension", &etl);
    sandbox.write("a.txt", zipped(&[("LogFile.txt", b"log"), ("folder/a.etl", &etl)]));
    sandbox.text(&["convert", "a.txt", "-o", "a.twl"]);
    let expected = sandbox.text(&["report", "samples", "no extension", "--format", "csv"]);
    for file in ["a.txt", "a.twl", "-"] {
        let mut command = sandbox.command(&["report", "samples", file, "--format", "csv"]);
        command.stdin(std::fs::File::open(sandbox.path("a.twl")).unwrap());
        assert_eq!(Outcome::of(&mut command).stdout, expected, "{file}");
    }
}

#[test]
fn a_bad_file_gets_one_line_with_its_name_and_the_cause() {
    let sandbox = Sandbox::with("empty", "");
    sandbox.write("unknown", [0xFE; 600]);
    sandbox.write("other.zip", zipped(&[("a.bin", &[0xFE; 600])]));
    sandbox.write("cut.zip", &zipped(&[("a.etl", &small_etl("other"))])[..20]);
    std::fs::create_dir(sandbox.path("folder")).unwrap();
    let cases = [
        ("empty", "is empty"),
        ("unknown", "not a trace"),
        ("other.zip", "holds no trace"),
        ("cut.zip", "damaged"),
        ("folder", "folder"),
        ("missing", "os error 2"),
    ];
    for (file, cause) in cases {
        let Outcome { code, stdout, stderr } = sandbox.run(&["info", file]);
        assert_eq!((code, &*stdout, stderr.lines().count()), (Some(1), "", 1), "{stderr}");
        assert!(stderr.starts_with(&format!("tracewell: {file}: ")) && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn processes_of_different_machines_never_merge() {
    let sandbox = Sandbox::with("a.etl", small_etl("first"));
    let mut second = EtlWriter::in_memory(Options { cpus: 64, ..Options::default() });
    second.process(tracewell_etl::write::Phase::Start, 10, 4, "app.exe", "elsewhere");
    sandbox.write("b.etl", second.into_bytes());
    let processes = sandbox.rows(&["report", "processes", "a.etl", "b.etl", "--process", "10"]);
    assert_eq!(processes.len(), 2);
    assert!(
        processes[0]["exit_code"] == 3 && row(&processes, "command_line", "elsewhere")["exit_code"].is_null()
    );
    assert_eq!(sandbox.rows(&["stacks", "a.etl", "b.etl"]), sandbox.rows(&["stacks", "a.etl"]));
}

#[test]
fn a_trimmed_copy_holds_only_what_was_chosen() {
    let sandbox = Sandbox::with("a.etl", small_etl("secret"));
    sandbox.text(&["convert", "a.etl", "-o", "b.twl", "--process", "app", "--to", "25ms"]);
    assert_eq!(sandbox.rows(&["report", "processes", "b.twl"]).len(), 1);
    assert_eq!(row(&sandbox.rows(&["stacks", "b.twl"]), "name", "work!?")["exc_count"], 2);
    assert_eq!(sandbox.run(&["convert", "b.twl", "-o", "b.twl"]).code, Some(1));
}

#[test]
fn a_large_file_is_cached_and_a_damaged_or_stale_copy_is_replaced() {
    let sandbox = Sandbox::new();
    let write_large = |name: &str| {
        sandbox.write("a.etl", small_etl(name));
        std::fs::File::options().write(true).open(sandbox.path("a.etl")).unwrap().set_len(33 << 20).unwrap();
    };
    let name = || row(&sandbox.rows(&["report", "processes", "a.etl"]), "pid", 20)["name"].clone();
    write_large("first");
    assert_eq!(name(), "first");
    let copy = std::fs::read_dir(sandbox.path("cache/imports")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(&copy, "damaged").unwrap();
    assert_eq!(name(), "first");
    assert!(std::fs::metadata(&copy).unwrap().len() > 1000);
    write_large("later");
    assert_eq!(name(), "later");
}

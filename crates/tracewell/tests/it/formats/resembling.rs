//! Other tools' text, which only resembles what we read.

use std::io::Write;

use crate::support::Sandbox;

const SLEEPY: [(&str, &str); 4] = [
    ("Stats.txt", "Filename: C:\\app.exe\r\nDuration: 2.5\r\nDate: Mon Jan 6 2020\r\nSamples: 1200\r\n"),
    (
        "Symbols.txt",
        "0x401000 \"app\" \"run(int)\" \"c:\\a.cpp\" 12\r\n0x401200 \"app\" \"main\" \"c:\\a.cpp\" 40\r\n",
    ),
    ("IPCounts.txt", "2.5\r\n0x401000 2\r\n0x401200 0.5\r\n"),
    ("Callstacks.txt", "2 0x401000 0x401200\r\n0.5 0x401200\r\n"),
];

#[track_caller]
fn assert_refused_as(content: impl AsRef<[u8]>, name: &str) {
    let outcome = Sandbox::with("a", content).run(&["stacks", "a"]);
    assert!(outcome.code == Some(1) && outcome.stderr.contains(name), "{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn very_sleepys_files_are_refused_by_name_alone_and_in_their_archive() {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in SLEEPY {
        assert_refused_as(text, "Very Sleepy");
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    assert_refused_as(archive.finish().unwrap().into_inner(), "Very Sleepy");
}

#[test]
fn other_tables_of_numbers_are_refused() {
    assert_refused_as("--- threadz 1 ---\n\n--- Thread 7f (name: a/7) stack: ---\n  0x4010\n", "pprof");
    assert_refused_as("main;parse 10 20\nmain;draw 30 5\n", "two counts");
    assert_refused_as("# HELP hits All hits\nhits{code=\"200\"} 1027\n", "Prometheus");
    assert_refused_as("@[bash]: 12\n@[sshd]: 7\n", "bpftrace");
    assert_refused_as("rows since reset = 12\n   100   20\n   300   40\n", "not a trace");
}

#[test]
fn logs_and_tables_whose_lines_end_in_numbers_are_no_folded_stacks() {
    for line in [
        r#"127.0.0.1 - - [10/Oct/2024:13:55:36 -0700] "GET /a;b=(1) HTTP/1.1" 200 2326"#,
        "Jan  5 12:00:00 host cron(7): started; took 12",
    ] {
        assert_refused_as(format!("{line}\n").repeat(3), "not a trace");
    }
    assert_refused_as("name;place;cost\npen;shop;EUR 5\nink;shop;EUR 7\n", "not a trace");
}

#[test]
fn a_byte_order_mark_within_folded_stacks_or_a_last_semicolon_is_no_name() {
    let sandbox = Sandbox::with("joined", "\u{FEFF}main;parse 5\n\u{FEFF}main;parse; 2\n");
    assert_eq!(sandbox.text(&["stacks", "joined", "--format", "folded"]), "main;parse 7\n");
}

#[test]
fn py_spys_samples_with_no_stack_do_not_make_perf_script() {
    let sandbox =
        Sandbox::with("a", "<module> (a.py:1);f (a.py:3) 10\n 4\n<module> (a.py:1);g (a.py:5) 20\n");
    assert_eq!(crate::support::row(&sandbox.rows(&["stacks", "a"]), "name", "ROOT")["inc"], 34);
}

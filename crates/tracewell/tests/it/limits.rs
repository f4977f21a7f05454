//! Each limit of docs/limits.md, met under a cap on memory and CPU time.

use std::io::{Cursor, Write};

use tracewell_etl::write::{EtlWriter, Event, Layout, Options};

use crate::files::zipped;
use crate::hand_written;
use crate::samples::{perf_pipe, perf_record};
use crate::support::{CAPS, Sandbox};

#[track_caller]
fn assert_refused(sandbox: &Sandbox, arguments: &[&str], limit: &str) {
    let outcome = sandbox.run_after(CAPS, arguments);
    assert!(
        matches!(outcome.code, Some(1 | 2)) && outcome.stderr.contains(limit),
        "{:.200}: {:?} {:.500}",
        arguments.join(" "),
        outcome.code,
        outcome.stderr
    );
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(content).unwrap();
    packed.finish().unwrap()
}

#[test]
fn a_small_file_cannot_unpack_to_a_vast_one() {
    const LIMIT: &str = "past the limit of 500 times its size";
    let zeros = vec![0; 4 << 20];
    let bomb = gzip(&zeros).repeat(100);
    assert_refused(&Sandbox::with("a", &bomb), &["info", "a"], LIMIT);
    assert_refused(&Sandbox::with("a", zipped(&[("a.gz", &bomb.repeat(20))])), &["info", "a"], LIMIT);

    // No one entry is large.
    let mut one = zip::ZipArchive::new(Cursor::new(zipped(&[("a", &zeros)]))).unwrap();
    let mut many = zip::ZipWriter::new(Cursor::new(Vec::new()));
    (0..100).for_each(|pid| {
        many.raw_copy_file_rename(one.by_index_raw(0).unwrap(), format!("perf-{pid}.map")).unwrap()
    });
    let sandbox = Sandbox::with("a.etl.zip", many.finish().unwrap().into_inner());
    assert_refused(&sandbox, &["info", "a.etl.zip"], LIMIT);
    assert_refused(&sandbox, &["perfview", "Unzip", "a.etl.zip"], LIMIT);

    // Each compressed buffer says how large it is, at offset 48.
    let mut etl = EtlWriter::in_memory(Options {
        layout: Layout::Compressed,
        buffer_size: 16 << 20,
        ..Options::default()
    });
    etl.sample(1);
    let mut etl = etl.into_bytes();
    let mut buffer = etl.split_off(512);
    buffer[48..52].copy_from_slice(&(16u32 << 20).to_le_bytes());
    assert_refused(&Sandbox::with("a", [etl, buffer.repeat(5000)].concat()), &["info", "a"], LIMIT);

    // A zstd frame whose blocks each repeat one byte 128 Ki times, which makes records of an unknown kind.
    let blocks = [0x02, 0x00, 0x10, 0x7F].repeat(15_000);
    let packed = perf_record(81, &[b"\x28\xB5\x2F\xFD\x00\x58", &blocks[..]].concat());
    assert_refused(
        &Sandbox::with("a", perf_pipe(&packed)),
        &["info", "a"],
        "past the limit of 10000 times its size",
    );
}

#[test]
fn the_deepest_stack_works_everywhere_and_a_deeper_one_is_refused() {
    let stack =
        |frames: usize| format!("main;start 1\n{} 1\n", "a;b;".repeat(frames / 2).trim_end_matches(';'));
    assert_refused(
        &Sandbox::with("a", stack(100_002)),
        &["info", "a"],
        "deeper than the limit of 100000 frames",
    );
    let mut scene = crate::scene::Scene::new();
    scene.stack(&"a;".repeat(100_001));
    assert_refused(&scene.save(), &["info", "a.twl"], "deeper than the limit");
    let sandbox = Sandbox::with("a", stack(100_000));
    let exports = crate::formats::EXPORTS[..6].iter().map(|name| format!("convert a -o {name}"));
    let views = [
        "stacks a --view tree",
        "stacks a --view callers --focus b",
        "stacks a --fold-percent 60",
        "stacks a --format svg",
        "diff a a",
        "explain a",
        "report samples a --by stack --format json",
        "xperf -i a",
        #[cfg(feature = "viewer")]
        "convert a -o a.html",
    ];
    for line in exports.chain(views.map(String::from)) {
        let outcome = sandbox.run_after(CAPS, &line.split(' ').collect::<Vec<_>>());
        assert_eq!(outcome.code, Some(0), "{line}: {}", outcome.stderr);
    }
}

fn nested(open: &str, middle: &str, close: &str) -> String {
    [&open.repeat(100_000), middle, &close.repeat(100_000)].concat()
}

#[test]
fn deep_xml_and_long_text_files_are_refused() {
    let sandbox = hand_written::sandbox();
    for (name, _, command, _) in &hand_written::kinds()[..8] {
        let arguments = hand_written::arguments(command, name);
        if !name.ends_with(".tmf") && !name.ends_with(".sql") {
            sandbox.write(name, nested("<ScenarioSet>", "", "</ScenarioSet>"));
            assert_refused(&sandbox, &arguments, "nest past the limit of 200");
        }
        sandbox.write(name, "<ScenarioSet>");
        std::fs::File::options().write(true).open(sandbox.path(name)).unwrap().set_len(1 << 30).unwrap();
        assert_refused(&sandbox, &arguments, "over the limit of 64 MiB");
        std::fs::remove_file(sandbox.path(name)).unwrap();
    }
    // A profile's XML is read as a stream, so its depth costs nothing.
    sandbox
        .write("a", format!("<StackSource>{}</StackSource>", nested("<a>", "<Sample>main</Sample>", "</a>")));
    assert!(sandbox.run_after(CAPS, &["stacks", "a"]).stdout.contains("main"));
}

#[test]
fn deep_json_is_refused_where_it_is_read_and_skipped_where_it_is_not() {
    let deep = nested("[", "", "]");
    let time = format!(r#"{{"StackSource":{{"Samples":[{{"Time":{deep}}}]}}}}"#);
    assert_refused(&Sandbox::with("a", time), &["info", "a"], "nests past the limit of 128");
    let calls = format!(
        r#"{{"head":{}{{"functionName":"f"}}{}}}"#,
        r#"{"children":["#.repeat(4200),
        "]}".repeat(4200)
    );
    assert_refused(&Sandbox::with("a", calls), &["info", "a"], "limit of 4096");
    let event = format!(r#"[{{"ph":"X","name":"main","ts":1,"dur":2,"args":{{"a":{deep}}},"more":{deep}}}]"#);
    for line in [&["stacks", "a"][..], &["events", "a", "--format", "json"]] {
        let outcome = Sandbox::with("a", &event).run_after(CAPS, line);
        assert!(outcome.stdout.contains("main"), "{line:?}: {}", outcome.stderr);
    }
}

#[test]
fn an_event_whose_structs_nest_too_deep_keeps_its_bytes() {
    let read = |depth: usize| {
        let (mut etl, schema) = (
            EtlWriter::in_memory(Options::default()),
            [&b"\0\0\0Sale\0"[..], &b"s\0\x98\x01".repeat(depth), b"n\0\x04"].concat(),
        );
        etl.event(&Event { items: &[(11, &schema)], ..Event::default() }, &[7]);
        Sandbox::with("a", etl.into_bytes()).run_after(CAPS, &["report", "events", "a", "--format", "json"])
    };
    assert!(read(16).stdout.contains(r#"{"n":7}"#));
    let outcome = read(10_000);
    assert!(
        outcome.stdout.contains(r#""payload":"07""#) && outcome.stderr.contains("limit of 16"),
        "{}{}",
        outcome.stdout,
        outcome.stderr
    );
}

#[test]
fn a_query_that_would_fill_memory_stops_at_a_limit() {
    let sandbox = Sandbox::with("a", "a;b 1\n");
    let endless = "with recursive n(i) as (select 1 union all select i + 1 from n)";
    for (query, limit) in [
        (format!("{endless} select zeroblob(10000000) from n"), "the result is over the limit of 1 GiB"),
        ("select zeroblob(2000000000)".into(), "over the limit of 1 GB"),
        (format!("select max({})", ["zeroblob(900000000) || ''"; 3].join(",")), "limit of 2 GiB of memory"),
    ] {
        let outcome = sandbox.run_after("ulimit -d 4000000; ulimit -t 60", &["sql", &query, "a"]);
        assert!(outcome.code == Some(2) && outcome.stderr.contains(limit), "{query}: {}", outcome.stderr);
    }
}

#[test]
fn patterns_and_queries_have_a_size() {
    let sandbox = Sandbox::with("a", "a;b 1\n");
    for (option, pattern, limit) in [
        ("--group", "a".repeat(70_000), "limit of 65536 bytes"),
        ("--fold", "%;".repeat(30_000), "limit of 1000 items"),
        ("--include", "a;".repeat(61), "limit of 60 items"),
        ("--exclude", "@(a{999}){999}".into(), "limit of 10 MiB"),
        ("--exclude", "@((a{999}){999}){999}".into(), "limit of 512 MiB"),
        ("--exclude", r"@\w{150};".repeat(900), "limit of 512 MiB"),
        ("--group", format!("{{*}}->{};", "$1".repeat(30)).repeat(100), "limit of 1 MiB"),
        ("--exclude", format!("@{}", "(".repeat(30_000)), "too deeply nested"),
    ] {
        assert_refused(&sandbox, &["stacks", "a", option, &pattern], limit);
    }
    std::fs::create_dir(sandbox.path("views")).unwrap();
    sandbox.write("views/long.sql", format!("select {}1", " ".repeat(1 << 20)));
    assert_refused(&sandbox, &["report", "long", "a"], "limit of 1 MiB");
}

#[test]
fn an_archives_entry_cannot_leave_its_folder() {
    let sandbox = Sandbox::new();
    let (outside, etl) = (sandbox.path("absolute.pdb"), crate::commands::small_etl("other"));
    let names = [
        "a.etl",
        "symbols/kept.pdb",
        "../up.pdb",
        "../../up.pdb",
        "a/../../../up.pdb",
        outside.to_str().unwrap(),
    ];
    std::fs::create_dir(sandbox.path("in")).unwrap();
    let entries = names.map(|name| (name, if name.ends_with(".etl") { &etl[..] } else { b"symbols" }));
    sandbox.write("in/a.etl.zip", zipped(&entries));
    sandbox.text(&["stacks", "in/a.etl.zip"]);
    sandbox.text(&["perfview", "Unzip", "in/a.etl.zip"]);
    let mut files = crate::etl::files_under(&sandbox.path(""));
    assert!(files.contains(&sandbox.path("in/a.files/symbols/kept.pdb")));
    files.retain(|file| !file.starts_with(sandbox.path("in/a.files")));
    files.sort();
    assert_eq!(files, ["in/a.etl", "in/a.etl.zip"].map(|name| sandbox.path(name)));
}

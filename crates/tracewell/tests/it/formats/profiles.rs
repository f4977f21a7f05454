//! Profiles that hold only totals, and the logs of builds.

use serde_json::json;

use super::json::{answer, answer_in};
use super::perfetto::{bytes, message, number};
use super::{assert_reads_as, totals};
use crate::support::Sandbox;

const CALLGRIND: &str = "# callgrind format\npositions: instr line\nevents: Ir Dr\n\nob=(1) /bin/app\nfl=(1) a.c\nfn=(1) main\n\
    0x10 3 20 1\ncfn=(2) parse\ncalls=1 0x40 9\n+2 * 400 7\ncob=(2) /lib/libc.so\ncfi=(2) s.c\ncfn=(3) copy\ncalls=3 0x90 1\n+4 +1 400\n\n\
    fn=(2)\n0x40 9 100 7\njump=1 +2 *\n* *\ncob=(2)\ncfn=(3)\ncalls=2 0x90 1\n-1 -1 300\n\nob=(2)\nfl=(2)\nfn=(3)\n0x90 1 700\n\n\
    part: 2\npositions: line\nevents: Dr Ir\nob=(1)\nfn=(1)\n3 2 5\n";
const DTRACE: &str = "CPU     ID                    FUNCTION:NAME\n  0  64091                        :tick-60s\n\n\
    \x20 bash\n              unix`copy+0x21\n              genunix`read+0xa\n\n              libc.so.1`_read+0x7\n                5\n\n\
    \x20 bash\n              libc.so.1`_read+0x9\n                2\n";
const BPFTRACE: &str = "Attaching 1 probe...\n\n@[\n    read+20\n    main+4\n, \n    copy+12\n    entry_SYSCALL_64+118\n, bash]: 5\n\
    @[, \n\tffffffff8100 idle+3 ([kernel])\n, swapper]: 2\n@bytes[\n    main+4\n]: 64\n";
const HEAP: &str = "heap profile: 1: 64 [3: 192] @ heapprofile\n 1: 64 [3: 192] @ 0x401011 0x7f0021\n\n\
    MAPPED_LIBRARIES:\n00401000-00402000 r-xp 00001000 08:01 77 /opt/my app\n7f0000-7f1000: /lib/libc.so\n";
const MUTEX: &str = "--- mutex:\ncycles/second=2000000000\nsampling period=5\n800 3 @ 0x11 0x21\n\
    #\t0x10\tsync.(*Mutex).Unlock+0x4\t/go/mutex.go:9\n#\t0x20\tmain.save+0x8\t\t/src/main.go:30\n";
const NINJA: &str = "# ninja log v5\n0\t900\t0\told.o\ta1\n0\t100\t0\ta.o\tb2\n1\t400\t0\tb.o\tc3\n1\t400\t0\tb.d\tc3\n400\t450\t0\tapp\td4\n";
const SAMPLE: &str = "Analysis of sampling app (pid 64) every 2 milliseconds\nProcess:  app [64]\n\nCall graph:\n\
    \x20   9 Thread_15   DispatchQueue_1: com.apple.main-thread  (serial)\n    + 9 main  (in app) + 41  [0x1038]  main.c:7\n\
    \x20   +   5 draw(int)  (in app) + 10,20  [0x1040,0x1044]\n    +   ! 4 read  (in libsystem.dylib) + 10  [0x7ff0]\n\
    \x20   +   3 ???  (in app)  load address 0x1000 + 0x50  [0x1050]\n\nTotal number in stack (recursive counted multiple, when >=5):\n\
    \x20       9       main  (in app) + 41  [0x1038]\n";
const INSTRUMENTS: &str = r#"<?xml version="1.0"?>
<trace-query-result><node><schema name="time-profile"/>
<row><sample-time id="1">1000</sample-time><thread id="2" fmt="Main Thread 0x9 (app, pid: 7)"><tid id="3">9</tid>
<process id="4" fmt="app (7)"><pid id="5">7</pid></process></thread><weight id="6">1000000</weight>
<backtrace id="7"><frame id="8" name="f&lt;int&gt;"><binary id="9" name="app" path="/bin/app"/></frame>
<frame id="10" name="main"><binary ref="9"/></frame></backtrace></row>
<row><sample-time id="11">2000</sample-time><thread ref="2"/><weight ref="6"/><backtrace ref="7"/></row>
<row><sample-time id="12">3000</sample-time><thread ref="2"/><weight ref="6"/>
<tagged-backtrace id="13"><backtrace id="14"><frame ref="10"/></backtrace></tagged-backtrace></row>
</node></trace-query-result>
"#;

#[cfg(target_os = "linux")]
pub const TEXTS: [(&str, &str); 8] = [
    ("callgrind.out", CALLGRIND),
    ("dtrace.txt", DTRACE),
    ("bpftrace.txt", BPFTRACE),
    ("heap.txt", HEAP),
    ("mutex.txt", MUTEX),
    ("ninja.log", NINJA),
    ("sample.txt", SAMPLE),
    ("instruments.xml", INSTRUMENTS),
];

/// `main` takes 1 s itself, and 2 s in `len`.
pub fn pstats() -> Vec<u8> {
    let text = |text: &str| [&[b'z', text.len() as u8], text.as_bytes()].concat();
    let key = |file, name| [b"\xA9\x03".into(), text(file), b"i\x03\0\0\0".into(), text(name)].concat();
    let times = |own: f64, all: f64| {
        [&b"i\x01\0\0\0i\x01\0\0\0g"[..], &own.to_le_bytes(), b"g", &all.to_le_bytes()].concat()
    };
    let main = [&key("/src/a.py", "main")[..], b")\x05", &times(1.0, 3.0), b"{0"].concat();
    let len = [&key("~", "len")[..], b")\x05", &times(2.0, 2.0), b"{r\0\0\0\0)\x04", &times(2.0, 2.0), b"0"]
        .concat();
    [b"{", &main[..], &len, b"0"].concat()
}

pub fn gperftools() -> Vec<u8> {
    let words: [u64; 16] = [0, 3, 0, 10_000, 0, 4, 2, 0x1010, 0x2021, 1, 2, 0x2030, 0x1041, 0, 1, 0];
    [words.map(u64::to_le_bytes).as_flattened(), b"1000-2000: /bin/app\n2000-3000: /lib/libc.so\n"].concat()
}

#[test]
fn callgrinds_parts_add_up_and_its_stacks_are_called_estimates() {
    let expected = [
        ("ROOT", 0.0, 825.0),
        ("app!main", 25.0, 825.0),
        ("app!parse", 100.0, 400.0),
        ("libc.so!copy", 700.0, 700.0),
    ];
    assert_reads_as(CALLGRIND, &expected);
    let sandbox = Sandbox::with("a", CALLGRIND);
    assert_eq!(totals(&sandbox, &["a", "--event", "Dr"])["app!main"], (3.0, 10.0));
    assert!(sandbox.run(&["stacks", "a"]).stderr.contains("deeper stacks are estimates"));
}

#[test]
fn pstats_gives_times() {
    assert_reads_as(pstats(), &[("ROOT", 0.0, 3e9), ("a.py!main", 1e9, 3e9), ("len", 2e9, 2e9)]);
}

#[test]
fn tracers_stacks_have_their_other_keys_outermost_and_the_kernel_innermost() {
    assert_eq!(
        answer(DTRACE, "report samples a", "weight stack"),
        json!([
            [5, ["bash", "libc.so.1!_read", "genunix!read", "unix!copy"]],
            [2, ["bash", "libc.so.1!_read"]]
        ])
    );
    assert_eq!(
        answer(BPFTRACE, "report samples a", "event weight stack"),
        json!([
            ["samples", 5, ["bash", "main", "read", "entry_SYSCALL_64", "copy"]],
            ["samples", 2, ["swapper", "[kernel]!idle"]],
            ["bytes", 64, ["main"]]
        ])
    );
}

#[test]
fn pprofs_legacy_files_are_scaled_and_placed_in_their_binaries() {
    assert_reads_as(HEAP, &[("ROOT", 0.0, 64.0), ("libc.so!?", 0.0, 64.0), ("my app!?", 64.0, 64.0)]);
    assert_reads_as(
        MUTEX,
        &[("ROOT", 0.0, 2000.0), ("main.save", 0.0, 2000.0), ("sync.(*Mutex).Unlock", 2000.0, 2000.0)],
    );
    assert_reads_as(gperftools(), &[("ROOT", 0.0, 50e6), ("app!?", 40e6, 50e6), ("libc.so!?", 10e6, 50e6)]);
}

#[test]
fn pprofs_labels_become_threads() {
    let strings =
        ["", "cpu", "nanoseconds", "pid", "route", "/buy", "bytes"].map(|text| bytes(6, text)).concat();
    let labels = [(3, 3, 7), (4, 2, 5), (6, 3, 64)]
        .map(|(key, field, value)| message(3, &[number(1, key), number(field, value)]));
    let file =
        [message(1, &[number(1, 1), number(2, 2)]), message(2, &[number(2, 9), labels.concat()]), strings]
            .concat();
    assert_eq!(
        answer_in(&Sandbox::with("a", file), "report samples a", "pid thread weight"),
        json!([[7, "route=/buy", 9]])
    );
}

#[test]
fn macos_profiles_give_own_times() {
    let expected = [
        ("app!main", 2e6, 18e6),
        ("app!draw(int)", 2e6, 10e6),
        ("libsystem.dylib!read", 8e6, 8e6),
        ("app!?", 6e6, 6e6),
    ];
    assert_reads_as(SAMPLE, &[&expected[..], &[("ROOT", 0.0, 18e6)]].concat());
    assert_reads_as(INSTRUMENTS, &[("ROOT", 0.0, 3e6), ("app!main", 1e6, 3e6), ("app!f<int>", 2e6, 2e6)]);
    assert_eq!(answer(INSTRUMENTS, "report threads a", "process pid tid"), json!([["app", 7, 9]]));
}

#[test]
fn a_ninja_log_is_its_latest_build_even_after_it_was_rewritten() {
    let steps = |log: &str| answer(log, "report build_steps a", "target duration_ns");
    assert_eq!(steps(NINJA), json!([["b.o", 399_000_000], ["a.o", 100_000_000], ["app", 50_000_000]]));
    let line = |(began_s, start, end, name): (u64, u64, u64, &str)| {
        format!("{start}\t{end}\t{}\t{name}\t{name}\n", (began_s * 1000 + end) * 1_000_000 + 7)
    };
    let (old, new) = (1_700_000_000, 1_700_000_900);
    for log in [
        [(new, 20, 50, "app"), (new, 0, 20, "a.o"), (old, 0, 70, "b.o")],
        [(old, 0, 9, "b.o"), (new, 0, 20, "a.o"), (new, 20, 50, "app")],
    ] {
        assert_eq!(
            steps(&format!("# ninja log v5\n{}", log.map(line).concat())),
            json!([["app", 30_000_000], ["a.o", 20_000_000]])
        );
    }
}

#[test]
fn a_serial_stretch_does_not_count_the_steps_that_border_on_it() {
    let log = "# ninja log v5\n15\t242\t0\tc.o\ta\n0\t516\t0\tgen.h\tb\n516\t1145\t0\tb.o\tc\n516\t1147\t0\ta.o\td\n";
    assert_eq!(answer(log, "report build_serial a", "count"), json!([[1]]));
}

#[test]
fn ninja_runs_that_follow_at_once_are_separate_builds() {
    let steps = |version: u32, lines: &[(u32, i64, &str)]| {
        let line = |(end, at_ms, name): &(u32, i64, &str)| {
            format!("0\t{end}\t{}\t{name}\t{name}\n", (1_700_000_000_000 + at_ms) * 1_000_000 + 1)
        };
        let log = format!("# ninja log v{version}\n{}", lines.iter().map(line).collect::<String>());
        answer(&log, "report spans a --sort detail", "detail")
    };
    assert_eq!(steps(5, &[(513, 512, "b.o"), (909, 1424, "c.o")]), json!([["c.o"]]));
    assert_eq!(steps(5, &[(513, 512, "b.o"), (909, 905, "c.o")]), json!([["b.o"], ["c.o"]]));
    assert_eq!(steps(7, &[(513, 0, "b.o"), (909, 516, "c.o")]), json!([["c.o"]]));
    assert_eq!(steps(7, &[(513, 0, "b.o"), (909, 0, "c.o")]), json!([["b.o"], ["c.o"]]));
    assert_eq!(steps(5, &[(909, 908, "b.o"), (513, 1424, "c.o")]), json!([["c.o"]]));
    assert_eq!(
        steps(7, &[(200, 0, "a.o"), (513, 203, "b.o"), (909, 719, "c.o"), (950, 719, "d.o")]),
        json!([["c.o"], ["d.o"]])
    );
}

#[test]
fn a_custom_ninja_step_stays_in_its_build_whenever_it_wrote() {
    let steps = |version: u32, lines: &[(u32, u32, i64, &str)]| {
        let line = |(start, end, at_ms, name): &(u32, u32, i64, &str)| {
            format!("{start}\t{end}\t{}\t{name}\t{name}\n", (1_700_000_000_000 + at_ms) * 1_000_000 + 1)
        };
        let log = format!("# ninja log v{version}\n{}", lines.iter().map(line).collect::<String>());
        answer(&log, "report spans a --sort duration_ns", "detail")
    };
    let both = json!([["version.h"], ["a.o"]]);
    assert_eq!(steps(5, &[(0, 300, -60_000, "version.h"), (0, 900, 899, "a.o")]), both);
    assert_eq!(steps(5, &[(0, 300, 1, "version.h"), (0, 900, 899, "a.o")]), both);
    assert_eq!(
        steps(5, &[(0, 250, -60_000, "version.h"), (0, 300, -60_000, "version.h"), (0, 900, 899, "a.o")]),
        both
    );
    assert_eq!(steps(7, &[(0, 300, 0, "a.o"), (0, 900, 897, "tables.c")]), json!([["a.o"], ["tables.c"]]));
    let rewritten = [
        (2067, 2141, 2140, "app"),
        (2008, 2067, 2066, "m.o"),
        (1, 2008, -9000, "codegen"),
        (1, 40, 3000, "build.ninja"),
        (1, 16, -9000, "clean"),
    ];
    assert_eq!(steps(5, &rewritten), json!([["m.o"], ["app"], ["codegen"]]));
    assert_eq!(
        steps(5, &[(0, 20, 19, "a.o"), (0, 900, -9000, "old.o"), (0, 70, -9800, "older.o")]),
        json!([["a.o"]])
    );
    assert_eq!(steps(5, &[(1, 16, -900, "clean"), (0, 300, 1, "version.h"), (0, 900, 899, "a.o")]), both);
    assert_eq!(
        steps(5, &[(912, 1024, 1023, "z.a"), (0, 912, 911, "b.o"), (0, 214, -8, "c.o")]),
        json!([["z.a"], ["b.o"]])
    );
    let awaited = [(0, 300, -60_000, "first"), (1, 900, 899, "long"), (301, 950, 949, "next")];
    assert_eq!(steps(5, &awaited), json!([["first"], ["next"], ["long"]]));
}

#[test]
fn time_that_includes_waiting_is_never_called_cpu_time() {
    let slice = json!([{"ph": "X", "pid": 1, "tid": 1, "name": "wait", "ts": 0, "dur": 5000}]).to_string();
    let node = json!({"nodes": [{"id": 1, "callFrame": {"functionName": "spawnSync"}}], "samples": [1, 1], "timeDeltas": [0, 900]});
    for content in [SAMPLE, MUTEX, &slice, &node.to_string()] {
        let sandbox = Sandbox::with("a", content);
        let outcome = sandbox.run(&["report", "utilization", "a", "--format", "csv"]);
        assert!(outcome.stdout.lines().count() <= 1, "{}", outcome.stdout);
        assert!(!sandbox.text(&["stacks", "a", "--view", "tree"]).contains("CPU="), "{content}");
    }
    let untimed = answer_in(&Sandbox::with("a", gperftools()), "report utilization a", "cpu_ns percent");
    assert_eq!(untimed, json!([[50_000_000, null]]));
}

#[test]
fn no_range_is_made_up_for_a_file_of_totals() {
    for content in [SAMPLE.as_bytes(), CALLGRIND.as_bytes(), &pstats(), &gperftools()] {
        for line in [
            &["stacks", "a", "--to", "0.01"][..],
            &["convert", "a", "--from", "0.01", "-o", "b.folded"],
            &["timeline", "a"],
        ] {
            let outcome = Sandbox::with("a", content).run(line);
            assert!(outcome.code != Some(0) && outcome.stderr.contains("no times"), "{}", outcome.stderr);
        }
    }
}

#[test]
fn explain_names_the_dearest_function_of_a_lock_or_heap_profile() {
    for (content, function, denied) in [(MUTEX, "Unlock takes 100%", "locks"), (HEAP, "", "leaks")] {
        let findings = Sandbox::with("a", content).rows(&["explain", "a"]);
        let titles: Vec<&str> = findings.iter().map(|finding| finding["title"].as_str().unwrap()).collect();
        assert!(titles.concat().contains(function) && !titles.concat().contains(denied), "{titles:?}");
    }
}

#[test]
fn only_like_events_are_compared() {
    let sandbox = Sandbox::with("folded", "f 3\n");
    for event in ["page-faults", "cycles:u", "cpu-cycles"] {
        sandbox.write(
            event.trim_end_matches(":u"),
            format!("a 7 1.000000: {} {event}: 10 f (a)\n", event.len()),
        );
    }
    let refused = sandbox.run(&["diff", "page-faults", "cycles"]);
    assert!(refused.code == Some(1) && refused.stderr.contains("measures page-faults"), "{}", refused.stderr);
    for (other, change) in [("cpu-cycles", 2), ("folded", -5)] {
        let rows = sandbox.rows(&["diff", "cycles", other]);
        assert_eq!(crate::support::row(&rows, "name", "ROOT")["inc"], change);
    }
}

#[test]
fn labels_in_gos_text_name_threads() {
    let text = "goroutine profile: total 3\n2 @ 0x11\n# labels: {\"tenant\":\"a\"}\n#\t0x10\tmain.f+0x4\t/m.go:9\n\n1 @ 0x11\n";
    assert_eq!(answer(text, "report samples a", "weight thread"), json!([[2, "tenant=a"], [1, null]]));
}

#[test]
fn the_empty_file_beside_valgrinds_threads_is_passed_over() {
    let sandbox = Sandbox::with("out", "");
    sandbox.write("out-01", CALLGRIND);
    assert_eq!(totals(&sandbox, &["out", "out-01"])["ROOT"].1, 825.0);
}

#[test]
fn a_build_folder_sums_each_header_over_its_compilations() {
    let whole = |name, ts, dur, detail| json!({"ph": "X", "pid": 1, "tid": 1, "name": name, "ts": ts, "dur": dur, "args": {"detail": detail}});
    let edge = |ph, ts| json!({"ph": ph, "pid": 1, "tid": 1, "name": "Source", "cat": "Source", "id": 0, "ts": ts, "args": {"detail": "a.h"}});
    let total = json!({"ph": "X", "pid": 1, "tid": 2, "name": "Total Source", "ts": 0, "dur": 9, "args": {"count": 1, "avg ms": 0}});
    let sandbox = Sandbox::with("compile_commands.json", "[]");
    let older = [
        whole("Source", 20, 10, "b.h"),
        whole("Source", 10, 40, "a.h"),
        whole("OptFunction", 60, 5, "_Z3runv"),
    ];
    for (name, start, events) in
        [("x.cpp.json", 1000, &older[..]), ("y.cpp.json", 1030, &[edge("b", 5), edge("e", 25)])]
    {
        let events = [events, &[whole("ExecuteCompiler", 0, 100, ""), total.clone()]].concat();
        sandbox.write(name, json!({"traceEvents": events, "beginningOfTime": start}).to_string());
    }
    assert_eq!(
        answer_in(&sandbox, "report compile_costs . --where kind!=file", "kind name total_ns own_ns count"),
        json!([
            ["header", "a.h", 60_000, 50_000, 2],
            ["header", "b.h", 10_000, 10_000, 1],
            ["function", "run", 5000, 5000, 1]
        ])
    );
    assert_eq!(
        answer_in(&sandbox, "report processes . --process y.cpp", "start_ns end_ns"),
        json!([[30_000, 130_000]])
    );
}

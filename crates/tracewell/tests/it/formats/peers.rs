//! Fresh files from the tools that make them, against those tools' own totals.

use std::collections::BTreeMap;

use serde_json::Value;

use super::totals;
use crate::compat::words;
use crate::support::{Sandbox, corpus, row};

const C_PROGRAM: &str = r#"
#include <stdio.h>
#include <stdlib.h>
const char padding[20000] = {1};
volatile double sum;
__attribute__((noinline)) void spin(int n) { for (int i = 0; i < n; i++) sum += i; }
__attribute__((noinline)) void keep(int n) { for (int i = 1; i < 50; i++) sum += (long) malloc(n * i); spin(n); sum++; }
int main(int count, char **words) { int n = atoi(words[1]); spin(n); keep(100); keep(3000); printf("%d\n", padding[count]); }
"#;

const JAVA_PROGRAM: &str = r#"
public class Work {
    static final Object LOCK = new Object();
    static final java.util.concurrent.locks.ReentrantLock FAIR = new java.util.concurrent.locks.ReentrantLock(true);
    static volatile Object kept;
    static void spin() { long end = System.nanoTime() + 40_000_000; while (System.nanoTime() < end) for (int i = 0; i < 999; i++) kept = new int[64]; }
    static void work() { for (int i = 0; i < 5; i++) { synchronized (LOCK) { spin(); } } for (int i = 0; i < 5; i++) { FAIR.lock(); spin(); FAIR.unlock(); } }
    public static void main(String[] words) throws Exception {
        Thread other = new Thread(Work::work);
        // The other thread waits for each lock, however the two are scheduled.
        FAIR.lock();
        synchronized (LOCK) { other.start(); while (other.getState() != Thread.State.BLOCKED) Thread.sleep(1); spin(); spin(); }
        while (other.getState() != Thread.State.WAITING || !FAIR.hasQueuedThreads()) Thread.sleep(1);
        spin(); FAIR.unlock();
        work(); other.join();
        // Another recording makes the first begin a new chunk.
        try (jdk.jfr.Recording second = new jdk.jfr.Recording()) { second.start(); spin(); }
        System.gc(); spin();
    }
}
"#;

fn tool(sandbox: &Sandbox, line: &str) -> String {
    let words = words(line);
    sandbox.tool(words[0], &words[1..])
}

fn with_program(flags: &str) -> Sandbox {
    let sandbox = Sandbox::with("app.c", C_PROGRAM);
    tool(&sandbox, &format!("clang -O1 -g -fno-builtin app.c -o app {flags}"));
    sandbox
}

/// From `PT0.04S`.
fn nanoseconds(duration: &Value) -> f64 {
    duration.as_str().unwrap().trim_matches(['P', 'T', 'S']).parse::<f64>().unwrap() * 1e9
}

fn jfr_events(sandbox: &Sandbox, file: &str, names: &str) -> Vec<Value> {
    let printed: Value = serde_json::from_str(&tool(
        sandbox,
        &format!("jfr print --json --stack-depth 1 --events {names} {file}"),
    ))
    .unwrap();
    printed["recording"]["events"].as_array().unwrap().clone()
}

#[test]
#[ignore = "needs a JDK"]
fn a_flight_recording_has_the_totals_of_jfr_print() {
    let sandbox = Sandbox::with("Work.java", JAVA_PROGRAM);
    tool(&sandbox, "javac Work.java");
    tool(&sandbox, "java -Xmx64m -XX:StartFlightRecording=filename=a.jfr,settings=profile Work");
    let names = "ExecutionSample,JavaMonitorEnter,ThreadPark,GarbageCollection,ObjectAllocation*";
    let events = jfr_events(&sandbox, "a.jfr", names);
    let of = |name: &'static str| {
        events.iter().filter(move |event| event["type"] == name).map(|event| &event["values"])
    };
    let sum = |query: &str| {
        sandbox.rows(&["sql", &format!("select sum({query}"), "a.jfr"])[0]
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap()
            .as_f64()
            .unwrap()
    };

    let mut own = BTreeMap::<String, f64>::new();
    for method in of("jdk.ExecutionSample").map(|sample| &sample["stackTrace"]["frames"][0]["method"]) {
        let name =
            format!("java!{}.{}", method["type"]["name"].as_str().unwrap(), method["name"].as_str().unwrap());
        *own.entry(name.replace('/', ".")).or_default() += 10e6;
    }
    let ours = totals(&sandbox, &["a.jfr"]);
    assert_eq!(ours["ROOT"].1, own.values().sum::<f64>());
    assert!(
        ours["java!Work.spin"].1 > 0.0
            && ours["java!Work.spin"].0 >= own.get("java!Work.spin").copied().unwrap_or(0.0)
    );

    let bytes = [
        ("jdk.ObjectAllocationSample", "weight"),
        ("jdk.ObjectAllocationInNewTLAB", "tlabSize"),
        ("jdk.ObjectAllocationOutsideTLAB", "allocationSize"),
    ];
    let allocated: f64 = bytes
        .into_iter()
        .flat_map(|(name, field)| of(name).map(move |event| event[field].as_f64().unwrap()))
        .sum();
    assert_eq!(sum("bytes) from allocations"), allocated);
    let is_on_lock = |park: &&Value| {
        park["parkedClass"]["name"].as_str().is_some_and(|name| name.contains("ReentrantLock"))
    };
    for (query, lengths) in [
        (
            "duration_ns) from contentions where kind = 'monitor'",
            of("jdk.JavaMonitorEnter").map(|event| &event["duration"]).collect::<Vec<_>>(),
        ),
        (
            "duration_ns) from contentions where kind = 'park'",
            of("jdk.ThreadPark").filter(is_on_lock).map(|event| &event["duration"]).collect(),
        ),
        ("pause_ns) from gcs", of("jdk.GarbageCollection").map(|event| &event["sumOfPauses"]).collect()),
    ] {
        let theirs: f64 = lengths.iter().copied().map(nanoseconds).sum();
        assert!((sum(query) - theirs).abs() <= lengths.len() as f64, "{query}: {} and {theirs}", sum(query));
    }
    assert!(!tool(&sandbox, "jfr summary a.jfr").contains("Chunks: 1\n"));
    let kinds = sandbox.rows(&["sql", "select distinct kind from locks order by 1", "a.jfr"]);
    assert_eq!(Vec::from_iter(kinds.iter().map(|row| &row["kind"])), ["lock", "monitor"]);
}

#[test]
#[ignore = "needs a JDK"]
fn an_error_counts_once_where_all_exceptions_are_recorded() {
    let program = r#"class Fail { public static void main(String[] words) { new Error("once"); new Exception("once"); } }"#;
    let sandbox = Sandbox::with("Fail.java", program);
    tool(&sandbox, "javac Fail.java");
    tool(&sandbox, "java -XX:StartFlightRecording=filename=a.jfr,exceptions=all Fail");
    assert_eq!(
        super::json::answer_in(&sandbox, "report exceptions a.jfr --where message=once", "type"),
        serde_json::json!([["java.lang.Error"], ["java.lang.Exception"]])
    );
}

#[test]
#[ignore = "needs a JDK"]
fn time_in_native_code_is_said_to_be_left_out() {
    let program = r#"class Pack { public static void main(String[] words) {
        byte[] data = new byte[1 << 22];
        new java.util.Random(1).nextBytes(data);
        for (long end = System.nanoTime() + 1_500_000_000; System.nanoTime() < end;) {
            java.util.zip.Deflater packer = new java.util.zip.Deflater(9);
            packer.setInput(data);
            packer.deflate(new byte[1 << 23]);
        } } }"#;
    let sandbox = Sandbox::with("Pack.java", program);
    tool(&sandbox, "javac Pack.java");
    tool(&sandbox, "java -XX:StartFlightRecording=filename=a.jfr Pack");
    let outcome = sandbox.run(&["stacks", "a.jfr"]);
    assert!(
        outcome.stderr.contains("--event native") || outcome.stdout.contains("Deflater"),
        "{}",
        outcome.stderr
    );
}

#[test]
#[ignore = "needs a JDK and the corpus"]
fn async_profilers_wall_samples_are_those_of_jfr_print() {
    let sandbox = Sandbox::with(
        "a.jfr.gz",
        std::fs::read(corpus().join("jfr/grafana-jfr-parser/wall.jfr.gz")).unwrap(),
    );
    tool(&sandbox, "gzip -d a.jfr.gz");
    let events = jfr_events(&sandbox, "a.jfr", "WallClockSample");
    let samples: f64 = events.iter().map(|event| event["values"]["samples"].as_f64().unwrap()).sum();
    assert_eq!(totals(&sandbox, &["a.jfr"])["ROOT"].1, samples * 10e6);
}

/// By function, from lines such as `1,234 (5.6%)  file.c:function [object]`. A function has one for each inlined file.
fn annotated(sandbox: &Sandbox, flags: &str) -> BTreeMap<String, Vec<f64>> {
    let mut costs = BTreeMap::<String, Vec<f64>>::new();
    for line in tool(sandbox, &format!("callgrind_annotate --threshold=100 --auto=no {flags} out")).lines() {
        let Some((cost, name)) =
            line.split_once("%)  ").and_then(|(cost, rest)| Some((cost, rest.split_once(':')?.1)))
        else {
            continue;
        };
        let cost = cost.split_whitespace().next().unwrap().replace(',', "").parse().unwrap();
        costs.entry(name.split(" [").next().unwrap().into()).or_default().push(cost);
    }
    costs
}

#[test]
#[ignore = "needs valgrind and clang"]
fn callgrinds_costs_are_those_of_callgrind_annotate() {
    let sandbox = with_program("-gdwarf-4");
    tool(
        &sandbox,
        "valgrind --tool=callgrind --dump-instr=yes --collect-jumps=yes --cache-sim=yes --callgrind-out-file=out ./app 999",
    );
    for event in ["Ir", "D1mr"] {
        let mut ours = BTreeMap::<String, Vec<(f64, f64)>>::new();
        for (name, costs) in totals(&sandbox, &["out", "--event", event]) {
            ours.entry(name.split_once('!').map_or(&*name, |(_, function)| function).into())
                .or_default()
                .push(costs);
        }
        let own = annotated(&sandbox, &format!("--show={event} --sort={event}"));
        assert!(own.len() > 30);
        for (name, costs) in &own {
            assert_eq!(
                ours[name].iter().map(|costs| costs.0).sum::<f64>(),
                costs.iter().sum::<f64>(),
                "{name}"
            );
        }
        let inclusive = annotated(&sandbox, &format!("--show={event} --sort={event} --inclusive=yes"));
        // The tool counts recursion twice, and gives calls that never return more than their functions cost.
        for name in ["main", "keep", "printf", "atoi", "_dl_start", "_dl_relocate_object"] {
            let theirs = inclusive.get(name).into_iter().flatten().copied().fold(0.0, f64::max);
            assert_eq!(ours.get(name).map_or(0.0, |costs| costs[0].1), theirs, "{name}");
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn every_function_has_the_times_that_pstats_gives_it() {
    let sandbox = Sandbox::with(
        "a.py",
        "import json, decimal, argparse, re\nre.compile('(a|(b(c|d)*)+)x')\njson.dumps([[1] * 9] * 99, indent=1)\n",
    );
    sandbox.write("b.py", "import json, pstats\nprint(json.dumps([[*key, *entry[2:4]] for key, entry in pstats.Stats('out').stats.items()]))");
    tool(&sandbox, "python3 -m cProfile -o out a.py");
    let theirs: Vec<(String, u32, String, f64, f64)> =
        serde_json::from_str(&tool(&sandbox, "python3 b.py")).unwrap();
    let ours = totals(&sandbox, &["out"]);
    assert!(theirs.len() > 200);
    for (file, line, name, own, inclusive) in theirs {
        let mut path = file.rsplit('/');
        let plain = if file == "~" { name } else { format!("{}!{name}", path.next().unwrap()) };
        let names =
            [format!("{plain}:{line}"), format!("{plain} of {}", path.next().unwrap_or_default()), plain];
        let found = names.iter().find_map(|name| ours.get(name)).unwrap_or_else(|| panic!("{names:?}"));
        assert!(
            (found.0 - own * 1e9).abs() <= 1.0 && (found.1 - inclusive * 1e9).abs() <= 1000.0,
            "{names:?}: {found:?}, {own} {inclusive}"
        );
    }
}

/// From `Showing nodes accounting for 5ns, 100% of 5ns total`.
fn pprof_total(sandbox: &Sandbox, file: &str, event: &str, unit: &str) -> f64 {
    let top = tool(
        sandbox,
        &format!("go tool pprof -top -symbolize=none -sample_index={event} -unit={unit} {file}"),
    );
    let total = top.split(" total").next().unwrap().rsplit(' ').next().unwrap();
    total.trim_end_matches(char::is_alphabetic).parse().unwrap()
}

#[test]
#[ignore = "needs Go, gperftools, clang and the corpus"]
fn legacy_profiles_have_the_totals_of_pprof() {
    let sandbox = with_program("-Wl,--build-id,--no-as-needed -l:libprofiler.so.0 -l:libtcmalloc.so.4");
    tool(&sandbox, "env CPUPROFILE=cpu ./app 90000000");
    tool(&sandbox, "env HEAPPROFILE=all ./app 9");
    sandbox.write("sampled", "heap profile: 3: 900 [9: 5000] @ heap/1048576\n3: 900 [9: 5000] @ 0x4010\n1: 700000 [1: 700000] @ 0x4020\n");
    sandbox.write("locks", std::fs::read(corpus().join("pprof/google-pprof/cppbench.contention")).unwrap());
    for (file, event, unit) in [
        ("cpu", "cpu", "ns"),
        ("all.0001.heap", "space", "B"),
        ("sampled", "inuse_space", "B"),
        ("sampled", "alloc_objects", "minimum"),
        ("locks", "delay", "ns"),
        ("locks", "contentions", "minimum"),
    ] {
        let kinds = sandbox.text(&["report", "samples", file, "--by", "event"]);
        let event = if kinds.contains("inuse_space") && event == "space" { "inuse_space" } else { event };
        assert_eq!(
            totals(&sandbox, &[file, "--event", event])["ROOT"].1,
            pprof_total(&sandbox, file, event, unit),
            "{file}"
        );
    }
    let cpu = totals(&sandbox, &["cpu"]);
    assert!(cpu["app!spin"].0 > 0.8 * cpu["ROOT"].1);
    assert_eq!(totals(&sandbox, &["all.0001.heap"])["app!keep"].1, 3100.0 * 1225.0);
}

#[test]
#[ignore = "needs ninja and clang"]
fn a_build_has_ninjas_steps_and_clangs_own_totals() {
    let rules = "rule cc\n  command = clang++ -ftime-trace -ftime-trace-granularity=0 -c $in -o $out\nbuild a.o: cc a.cpp\nbuild sub/b.o: cc b.cpp\n";
    let sandbox = Sandbox::with("build.ninja", rules);
    sandbox.write(
        "box.h",
        "#include <utility>\ntemplate <class T> struct Box { T get() { return std::move(T()); } };\n",
    );
    ["a", "b"].iter().for_each(|name| {
        sandbox.write(&format!("{name}.cpp"), "#include \"box.h\"\nint f() { return Box<int>().get(); }\n")
    });
    tool(&sandbox, "ninja");
    assert_eq!(sandbox.rows(&words("report build_steps .ninja_log")).len(), 2);
    let total = |file| {
        let trace: Value = serde_json::from_slice(&std::fs::read(sandbox.path(file)).unwrap()).unwrap();
        row(trace["traceEvents"].as_array().unwrap(), "name", "ExecuteCompiler")["dur"].as_i64().unwrap()
            * 1000
    };
    let costs = sandbox.rows(&words("report compile_costs ."));
    assert_eq!(row(&costs, "name", "a")["total_ns"], total("a.json"));
    assert_eq!(row(&costs, "name", "sub/b")["total_ns"], total("sub/b.json"));
    assert_eq!(
        [&row(&costs, "name", "./box.h")["count"], &row(&costs, "name", "Box<int>::get")["count"]]
            .map(|count| count.as_i64() >= Some(2)),
        [true; 2]
    );

    std::fs::remove_file(sandbox.path("a.o")).unwrap();
    tool(&sandbox, "ninja");
    assert_eq!(
        super::json::answer_in(&sandbox, "report build_steps .ninja_log", "target"),
        serde_json::json!([["a.o"]])
    );
}

/// lld puts code at other addresses than its offsets in the file, and samply counts from the first segment's address.
#[test]
#[ignore = "needs clang and lld"]
fn addresses_as_samply_writes_them_get_their_names() {
    let sandbox = with_program("-fuse-ld=lld -Wl,--build-id=0x0123456789abcdef");
    let symbols = tool(&sandbox, "nm app");
    let address =
        u64::from_str_radix(&symbols.lines().find(|line| line.ends_with(" spin")).unwrap()[..16], 16)
            .unwrap();
    let file = serde_json::json!({
        "meta": {}, "libs": [{"path": sandbox.path("app"), "codeId": "0123456789abcdef"}],
        "threads": [{
            "samples": {"stack": [0], "time": [0]}, "stringArray": [format!("{address:#x}")],
            "stackTable": {"frame": [0], "prefix": [null]}, "frameTable": {"func": [0], "address": [address]},
            "funcTable": {"name": [0], "resource": [0]}, "resourceTable": {"lib": [0]},
        }],
    });
    sandbox.write("a", file.to_string());
    assert_eq!(totals(&sandbox, &["a"])["app!spin"], (1.0, 1.0));
}

//! .NET's events, from nettrace and ETL files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tracewell_dotnet::Provider;
use tracewell_dotnet::nettrace::write::Writer;
use tracewell_etl::write::{EtlWriter, Event, Guid, Options, Payload, Phase};

use crate::support::{Sandbox, corpus, row};

const MS: i64 = 1_000_000;
const PID: u32 = 100;
const METHODS: [&str; 5] = [
    "Shop.Main",
    "Shop.Handle",
    "Shop.Parse",
    "System.Threading.ExecutionContext.Run",
    "System.Threading.Worker",
];

/// The time in ms, the thread, the event's id, its stack as places in `METHODS`, and its payload.
type Step = (i64, u32, u16, &'static [u64], Payload);

fn payload() -> Payload {
    Payload::new(true)
}

fn addresses(stack: &[u64]) -> Vec<u64> {
    stack.iter().rev().map(|method| 0x1008 + 0x100 * method).collect()
}

fn method_loads() -> Vec<Step> {
    let load = |(number, name): (u64, &str)| {
        let fields =
            payload().u64(number).u64(77).u64(0x1000 + 0x100 * number).u32(0x80).u32(0).u32(8 | 4 << 7);
        (1, 1, 143, &[][..], fields.utf16("").utf16(name).utf16("").u16(0))
    };
    let module = (0, 1, 152, &[][..], payload().u64(77).zeros(16).utf16("/app/shop.dll").utf16("").u16(0));
    [module].into_iter().chain((0..).zip(METHODS).map(load)).collect()
}

/// In a second, two blocking collections of 200 ms, and the other things that a runtime reports.
fn runtime_steps() -> Vec<Step> {
    let tick = |kind, name| payload().u32(1).u32(kind).u16(0).u64(100_000).u64(0).utf16(name).u32(0).u64(0);
    let mut steps: Vec<Step> = vec![
        (0, 1, 145, &[], payload().u64(2).u64(77).u32(0).u32(12).utf16("").utf16("").utf16("").u16(0)),
        (10, 1, 10, &[0, 2], tick(0, "System.String")),
        (11, 1, 10, &[0, 2], tick(0, "System.String")),
        (12, 1, 10, &[0], tick(1, "System.Byte[]")),
        (20, 1, 80, &[0, 1], payload().utf16("System.FormatException").utf16("Bad").zeros(16)),
        (30, 2, 81, &[0, 1], payload().u8(0).u16(0)),
        (37, 2, 91, &[], payload().u8(0).u16(0)),
        (1000, 1, 14, &[], payload().u16(0)),
    ];
    for (number, start) in [(1, 100), (2, 500)] {
        steps.extend([
            (start, 1, 9, &[][..], payload().u32(1).u32(number).u16(0)),
            // The sampler's suspension waits for this one, and is no part of its pause.
            (start + 1, 3, 9, &[], payload().u32(0).u32(number).u16(0)),
            (start + 2, 1, 1, &[], payload().u32(number).u32(number).u32(0).u32(0).u16(0)),
            (start + 190, 1, 2, &[], payload().u32(number).u32(number).u16(0)),
            (start + 191, 1, 4, &[], payload().u64(24).u64(0).u64(1000).zeros(70)),
            (start + 200, 1, 3, &[], payload().u16(0)),
            (start + 201, 3, 3, &[], payload().u16(0)),
        ]);
    }
    steps.extend(method_loads());
    steps.sort_by_key(|step| step.0);
    steps
}

fn write_steps(writer: &mut Writer, steps: Vec<Step>) {
    for (time, tid, id, stack, payload) in steps {
        let kind = writer.define(Provider::Runtime.name(), (id.into(), 1), "", &[]);
        writer.event(kind, time * MS, tid, &addresses(stack), &payload);
    }
}

pub fn runtime_nettrace() -> Vec<u8> {
    let mut writer = Writer::new(PID);
    write_steps(&mut writer, runtime_steps());
    writer.finish()
}

pub fn runtime_etl() -> Vec<u8> {
    let mut etl = EtlWriter::in_memory(Options::default());
    etl.process(Phase::AtStart, PID, 4, "shop.exe", "");
    for (time, tid, id, stack, fields) in runtime_steps() {
        let event = |id| Event { provider: Provider::Runtime.guid(), id, version: 1, ..Event::default() };
        etl.at(time * MS).by(PID, tid).event(&event(id), &fields);
        if !stack.is_empty() {
            etl.event(&event(82), &payload().u32(0).u32(stack.len() as u32).pointers(&addresses(stack)));
        }
    }
    etl.into_bytes()
}

fn columns(rows: &[Value], names: &[&str]) -> Value {
    rows.iter().map(|row| names.iter().map(|name| row[name].clone()).collect::<Value>()).collect()
}

#[test]
fn runtime_events_mean_the_same_from_nettrace_and_etl() {
    for file in [runtime_nettrace(), runtime_etl()] {
        let sandbox = Sandbox::with("trace", file);
        let report = |view, names: &[&str]| columns(&sandbox.rows(&["report", view, "trace"]), names);
        let gcs = report(
            "gcs",
            &["time_ns", "generation", "pause_ns", "reason", "allocated_bytes", "heap_after_bytes"],
        );
        assert_eq!(
            gcs,
            json!([
                [100 * MS, 1, 200 * MS, "AllocSmall", 300_000, 1024],
                [500 * MS, 2, 200 * MS, "AllocSmall", 0, 1024]
            ])
        );
        assert_eq!(
            report("jit", &["duration_ns", "method", "tier", "il_bytes"]),
            json!([[MS, "Shop.Parse", "tier1", 12]])
        );
        let stack = ["shop!Shop.Main", "shop!Shop.Handle"];
        assert_eq!(
            report("exceptions", &["type", "message", "stack"]),
            json!([["System.FormatException", "Bad", stack]])
        );
        assert_eq!(report("contentions", &["duration_ns", "tid", "stack"]), json!([[7 * MS, 2, stack]]));
        let allocated = sandbox.rows(&["stacks", "trace", "--source", "managed_allocations"]);
        for (name, bytes) in
            [("Type System.String", 200_000), ("LargeObject", 100_000), ("shop!Shop.Main", 300_000)]
        {
            assert_eq!(row(&allocated, "name", name)["inc"].as_f64(), Some(bytes.into()));
        }

        let finding = &sandbox.rows(&["explain", "trace"])[0];
        assert!(
            finding["title"]
                .as_str()
                .unwrap()
                .ends_with("(100) was paused for garbage collection 40% of the time"),
            "{finding}"
        );
        assert!(finding["evidence"].as_str().unwrap().contains("most is System.String"), "{finding}");
        let command: Vec<_> = finding["command"].as_str().unwrap().split(' ').skip(1).collect();
        assert!(sandbox.text(&command).contains("System.Byte[]"));
        assert!(!sandbox.text(&["explain", "trace", "--from", "0.75"]).contains("garbage"));
    }
}

#[test]
fn a_request_is_followed_across_threads_and_adds_up_to_its_length() {
    const TASKS: &str = "System.Threading.Tasks.TplEventSource";
    let request = Guid::from_u128(0x00000011_0000_0000_0000_0000be999d59);
    let mut writer = Writer::new(PID);
    write_steps(&mut writer, method_loads());
    let sample = writer.define("Microsoft-DotNETCore-SampleProfiler", (0, 0), "", &[]);
    let [start, stop] = [(1, "RequestStart"), (2, "RequestStop")]
        .map(|(id, name)| writer.define("Shop", (id, 0), name, &[("Url", 18)]));
    let [began, ended, done] =
        [10, 11, 13].map(|id| writer.define(TASKS, (id, 0), "Wait", &[("TaskID", 9), ("Behavior", 9)]));
    let (url, task) = (payload().utf16("/cart"), payload().u32(5).u32(2));
    let (caller, resumed) = (addresses(&[0, 1]), addresses(&[4, 3, 1, 2]));
    writer.in_activity(request).event(start, 10 * MS, 1, &caller, &url).event(
        sample,
        10 * MS,
        1,
        &caller,
        &[0; 4],
    );
    writer.event(began, 11 * MS, 1, &caller, &task).in_activity(Guid::default()).event(
        sample,
        20 * MS,
        1,
        &addresses(&[0]),
        &[0; 4],
    );
    writer.event(ended, 58 * MS, 2, &[], &task).event(sample, 58 * MS, 2, &resumed, &[0; 4]).event(
        sample,
        59 * MS,
        2,
        &resumed,
        &[0; 4],
    );
    writer.in_activity(request).event(stop, 60 * MS, 2, &[], &url).event(done, 61 * MS, 2, &[], &task);
    let sandbox = Sandbox::with("trace", writer.finish());

    let spans = columns(&sandbox.rows(&["report", "spans", "trace"]), &["name", "detail", "duration_ns"]);
    assert_eq!(spans, json!([["Shop/Request", "/cart", 50 * MS]]));
    let folded = sandbox.text(&["stacks", "trace", "--source", "tasks", "--format", "folded"]);
    let mut lines: Vec<_> = folded.lines().map(|line| line.split_once(";(").unwrap().1).collect();
    lines.sort_unstable();
    let handler = "Activities);Activity Shop/Request(//1/1, /cart);shop!Shop.Main;shop!Shop.Handle";
    let expected =
        [" 1000000", ";AWAIT_TIME 47000000", ";shop!Shop.Parse 2000000"].map(|end| format!("{handler}{end}"));
    assert_eq!(lines[..3], expected);
    assert_eq!(lines[3..], ["Non-Activities);Thread (1);shop!Shop.Main 10000000"]);
}

#[test]
fn lost_events_are_counted_from_gaps_and_from_the_sequence_point() {
    let mut writer = Writer::new(PID);
    let kind = writer.define("Shop", (1, 0), "Tick", &[]);
    writer.event(kind, 1, 1, &[], &[]).lose(1, 3).event(kind, 2, 1, &[], &[]).lose(2, 4);
    let info = Sandbox::with("trace", writer.finish()).json(&["info", "trace"]);
    assert_eq!([&info["records"], &info["lost_events"]], [2, 7]);
}

#[test]
fn a_machine_wide_recording_has_its_processes_and_symbols() {
    let mut writer = Writer::new(PID);
    let numbers = |count| vec![("Number", 21); count];
    let mut system = |name, count, bytes: &[u8]| {
        let kind =
            writer.define("Universal.System", (0, 0), name, &[numbers(count), vec![("Text", 23)]].concat());
        writer.event(kind, 0, 1, &[], bytes);
    };
    system("ExistingProcess", 1, b"\x64\x04\0shop");
    system("ProcessMapping", 4, b"\x01\x10\x70\x00\x07\0/bin/sh");
    system("ProcessSymbol", 4, b"\x01\x01\x20\x30\x04\0main");
    let cpu = writer.define("Universal.Events", (1, 0), "cpu", &numbers(1));
    writer.event(cpu, MS, 1, &[0x40, 0x28], &[1]);
    let samples =
        Sandbox::with("trace", writer.finish()).rows(&["report", "samples", "trace", "--no-symbols"]);
    assert_eq!(columns(&samples, &["process", "stack"]), json!([["shop", ["sh!main", "sh!?"]]]));
}

fn import(bytes: Vec<u8>) -> Option<tracewell_model::Trace> {
    let (input, mut writer) =
        (tracewell_base::Input::from_bytes("test", bytes), tracewell_model::TraceWriter::default());
    tracewell_dotnet::nettrace::import(&input, &mut writer, &Default::default()).ok()?;
    Some(writer.seal().unwrap())
}

fn damage_at_random(whole: &[u8], rounds: usize) {
    let mut random = fastrand::Rng::with_seed(2);
    let opened = (0..rounds).filter_map(|_| {
        let mut bytes = whole.to_vec();
        for _ in 0..random.usize(1..10) {
            let (at, any) = (random.usize(..whole.len() - 8), random.u8(..));
            bytes[at..at + random.usize(1..=8)].fill([0, 0x7F, 0x80, 0xFF, any][random.usize(..5)]);
        }
        import(bytes)
    });
    assert!(opened.count() > rounds / 2);
}

#[test]
fn a_cut_or_damaged_stream_gives_what_it_holds() {
    let whole = runtime_nettrace();
    let mut most = 0;
    for trace in (100..whole.len()).step_by(41).map(|length| import(whole[..length].to_vec()).unwrap()) {
        assert_eq!(trace.names.diagnostics[0].name, "truncated_file");
        assert!(trace.manifest.records >= std::mem::replace(&mut most, trace.manifest.records));
    }
    assert!(most > 20);
    damage_at_random(&whole, 500);
    let newer = Sandbox::with("trace", b"Nettrace\0\0\0\0\x07\0\0\0\0\0\0\0").run(&["info", "trace"]);
    assert!(newer.stderr.contains("version 7; versions 3 to 6 can be read"), "{}", newer.stderr);
}

fn table(path: &Path) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().skip(1).map(|line| line.split('\t').map(String::from).collect()).collect()
}

/// Each trace that has a table with this ending, and the table.
fn expected_tables(ending: &str) -> Vec<(String, Vec<Vec<String>>)> {
    let entries = |folder: &Path| {
        folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect::<Vec<_>>()
    };
    let expected = PathBuf::from(std::env::var("TRACEWELL_EXPECTED").unwrap());
    let tables = entries(&expected.join("nettrace")).into_iter().flat_map(|folder| entries(&folder));
    let pair = |path: PathBuf| {
        let trace = corpus().join(path.strip_prefix(&expected).unwrap().to_str()?.strip_suffix(ending)?);
        let trace = if trace.exists() { trace } else { trace.with_added_extension("zip") };
        Some((trace.to_str()?.to_owned(), table(&path)))
    };
    tables.filter_map(pair).collect()
}

#[test]
#[ignore = "needs the corpus"]
fn event_counts_equal_perfviews_and_every_payload_is_decoded() {
    let (sandbox, tables) = (Sandbox::new(), expected_tables(".counts.tsv"));
    assert_eq!(tables.len(), 15);
    for (file, table) in tables {
        let trace =
            tracewell_engine::open(&[file.clone().into()], &Default::default(), &Default::default()).unwrap();
        let mut ours = BTreeMap::new();
        for event in trace.rows::<tracewell_model::tables::Event>().unwrap() {
            let kind = &trace.names.event_types[event.event];
            assert!(event.payload.is_none(), "{file}: {kind:?} {event:?}");
            *ours.entry((kind.provider.clone(), kind.event_id.unwrap().to_string())).or_insert(0) += 1;
        }
        let samples = trace.row_count(tracewell_model::tables::timed("samples").unwrap());
        ours.extend(
            (samples > 0).then(|| (("Microsoft-DotNETCore-SampleProfiler".into(), "0".into()), samples)),
        );
        let theirs: BTreeMap<_, usize> =
            table.iter().map(|row| ((row[0].clone(), row[1].clone()), row[3].parse().unwrap())).collect();
        assert_eq!(ours, theirs, "{file}");
        assert_eq!(trace.manifest.records as usize, theirs.values().sum::<usize>());
        assert!(trace.names.diagnostics.iter().all(|diagnostic| diagnostic.name == "lost_events"), "{file}");
    }
    let small = corpus()
        .join("nettrace/pyroscope-io-dotnetdiag/dotnet-5.0-SampleProfiler-single-thread.golden.nettrace");
    sandbox.text(&["explain", small.to_str().unwrap()]);
    damage_at_random(&std::fs::read(small).unwrap()[..20_000], 200);
}

#[test]
#[ignore = "needs the corpus"]
fn cpu_tables_equal_perfviews() {
    let (sandbox, tables) = (Sandbox::new(), expected_tables(".cpu.tsv"));
    assert_eq!(tables.len(), 9);
    for (file, table) in tables {
        let rows = sandbox.rows(&["stacks", &file, "--no-symbols"]);
        let counts =
            |row: &Value| ["exc_count", "inc_count"].map(|name| row[name].as_f64().unwrap().to_string());
        let ours: BTreeMap<_, _> =
            rows.iter().map(|row| (row["name"].as_str().unwrap().to_lowercase(), counts(row))).collect();
        // A managed stack has no thread start, so PerfView calls most of them broken.
        for row in table.iter().filter(|row| row[0] == "ROOT" || row[0].contains('!')) {
            assert_eq!(
                ours.get(&row[0].to_lowercase()).map(|counts| &counts[..]),
                Some(&row[1..]),
                "{file}: {}",
                row[0]
            );
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn collections_equal_perfviews() {
    let (sandbox, expected) = (Sandbox::new(), PathBuf::from(std::env::var("TRACEWELL_EXPECTED").unwrap()));
    for (name, file) in [
        ("DynamicEvents", "dotnet-performance/DynamicEvents.etl.zip"),
        ("filtrace-etw", "JeremyKuhne-filtrace/etw.etl"),
        ("net.4.5.2.x64", "microsoft-perfview/net.4.5.2.x64.etl.zip"),
        ("net.4.5.x86", "microsoft-perfview/net.4.5.x86.etl.zip"),
    ] {
        let mut ours = sandbox.rows(&[
            "report",
            "gcs",
            corpus().join("etl").join(file).to_str().unwrap(),
            "--no-symbols",
        ]);
        let mut theirs = table(&expected.join(format!("etl/{name}/gc.tsv")));
        ours.sort_by_key(|row| (row["pid"].as_u64(), row["number"].as_u64()));
        theirs.sort_by_key(|row| (row[0].parse::<u64>().ok(), row[1].parse::<u64>().ok()));
        assert_eq!(ours.len(), theirs.len(), "{name}");
        // PerfView's pauses include the restart, and lack a background collection's time before one inside it.
        let our_ms: f64 = ours.iter().map(|row| row["pause_ns"].as_f64().unwrap() / 1e6).sum();
        let their_ms: f64 = theirs.iter().map(|row| row[5].parse::<f64>().unwrap()).sum();
        assert!((our_ms - their_ms).abs() <= their_ms * 0.05, "{name}: {our_ms} {their_ms}");
        for (ours, theirs) in ours.iter().zip(theirs) {
            let numbers = [
                (0, "pid", 1.0),
                (1, "number", 1.0),
                (2, "generation", 1.0),
                (4, "time_ns", 1e6),
                (5, "pause_with_restart_ns", 1e6),
                (6, "heap_after_bytes", 1e6),
            ];
            for (column, own, unit) in numbers {
                let difference = ours[own].as_f64().unwrap() / unit - theirs[column].parse::<f64>().unwrap();
                assert!(difference.abs() < 0.0002, "{own}: {ours} {theirs:?}");
            }
            assert_eq!(ours["reason"], theirs[3]);
            assert_eq!(ours["kind"] == "background", theirs[7] == "BackgroundGC");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_generations_of_every_runtime_add_up_to_what_the_heap_statistics_say() {
    let query = "select count(*) as collections, sum(heap_before_bytes = before) as before, \
        sum(heap_after_bytes = after or kind = 'background') as after, sum(ifnull(suspend_ns, 0) <= pause_with_restart_ns) as suspended from gcs \
        left join (select pid, number, sum(before_bytes) as before, sum(after_bytes) as after from gc_generations \
        group by 1, 2) using (pid, number)";
    for file in [
        "dotnet-performance/DynamicEvents.etl.zip",
        "microsoft-perfview/net.4.5.2.x64.etl.zip",
        "microsoft-perfview/net.4.5.x86.etl.zip",
    ] {
        let rows = Sandbox::new().rows(&["sql", query, corpus().join("etl").join(file).to_str().unwrap()]);
        let count = rows[0]["collections"].as_u64().unwrap();
        assert!(count > 200, "{file}");
        assert_eq!(
            columns(&rows, &["before", "after", "suspended"]),
            json!([[count, count, count]]),
            "{file}"
        );
    }
}

#[test]
fn a_background_collection_that_ends_within_its_pause_is_charged_for_it() {
    let mut writer = Writer::new(PID);
    let suspension = |time, tid, reason| (time, tid, 9, &[][..], payload().u32(reason).u32(0).u16(0));
    let start = |time, number| (time, 1, 1, &[][..], payload().u32(number).u32(2).u32(0).u32(1).u16(0));
    let stop = |time, number| (time, 2, 2, &[][..], payload().u32(number).u32(2).u16(0));
    let sizes = |time| (time, 2, 4, &[][..], payload().zeros(94));
    let restart = |time, tid| (time, tid, 3, &[][..], payload().u16(0));
    let in_first_pause = [suspension(10, 1, 1), start(11, 1), stop(38, 1), sizes(39), restart(40, 1)];
    let in_second_pause = [
        suspension(50, 1, 1),
        start(51, 2),
        restart(52, 1),
        suspension(70, 2, 6),
        stop(73, 2),
        sizes(74),
        restart(75, 2),
    ];
    write_steps(&mut writer, in_first_pause.into_iter().chain(in_second_pause).collect());
    let rows = Sandbox::with("trace", writer.finish()).rows(&["report", "gcs", "trace"]);
    assert_eq!(
        columns(&rows, &["kind", "pause_ns"]),
        json!([["background", 30 * MS], ["background", 7 * MS]])
    );
}

#[test]
fn pauses_are_timed_as_the_runtime_times_them() {
    const BLOCKING: u32 = 0;
    const BACKGROUND: u32 = 1;
    let mut writer = Writer::new(PID);
    let step = |time, id, payload| (time, 1, id, &[][..], payload);
    let start = |time, number, kind| step(time, 1, payload().u32(number).u32(2).u32(0).u32(kind).u16(0));
    let steps = vec![
        step(10, 9, payload().u32(1).u32(0).u16(0)),
        step(11, 8, payload().u16(0)),
        start(12, 1, BACKGROUND),
        start(30, 2, BLOCKING),
        step(34, 2, payload().u32(2).u32(2).u16(0)),
        step(35, 7, payload().u16(0)),
        step(49, 3, payload().u16(0)),
    ];
    write_steps(&mut writer, steps);
    let rows = Sandbox::with("trace", writer.finish()).rows(&["report", "gcs", "trace"]);
    assert_eq!(columns(&rows, &["kind", "pause_ns"]), json!([["background", 20 * MS], ["blocking", 5 * MS]]));
}

#[test]
fn a_label_gives_an_event_its_version() {
    for label in [&b"\x8a\x02"[..], b"\x86\x07Version\x01", b"\x85\x07Version\x012"] {
        let mut writer = Writer::new(PID);
        let start = writer.define(Provider::Runtime.name(), (1, 0), "GCStart", &[]);
        writer.with_labels(label).event(
            start,
            MS,
            1,
            &[],
            &payload().u32(7).u32(2).u32(0).u32(0).u16(0).u64(0),
        );
        let rows = Sandbox::with("trace", writer.finish()).rows(&["report", "gcs", "trace"]);
        assert_eq!(columns(&rows, &["generation", "reason"]), json!([[2, "AllocSmall"]]));
    }
}

#[test]
fn samples_weigh_the_time_that_they_stand_for() {
    let mut writer = Writer::new(PID);
    let cpu = writer.define("Universal.Events", (1, 0), "cpu", &[("Value", 21)]);
    writer.event(cpu, 0, 1, &[], &[50]);
    let sample = writer.define("Microsoft-DotNETCore-SampleProfiler", (0, 0), "", &[]);
    for round_ms in [10, 13, 20] {
        writer.event(sample, round_ms * MS, 1, &[], &[0; 4]).event(
            sample,
            round_ms * MS + 5,
            2,
            &[],
            &[0; 4],
        );
    }
    let rows = Sandbox::with("trace", writer.finish()).rows(&["report", "samples", "trace"]);
    assert_eq!(crate::support::column(&rows, "weight"), json!([50, 1, 1, 3, 3, 7, 7].map(|ms| ms * MS)));
}

//! `report build`.

use std::ops::Range;

use serde_json::{Value, json};
use tracewell_base::Progress;
use tracewell_etl::write::{EtlWriter, Options, Phase};
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Process, Sample, SampleKind};

use crate::explain::first_finding;
use crate::scene::Scene;
use crate::support::{Sandbox, row};

const S: i64 = 1_000_000_000;

/// A pid, its parent's, the command line, the start and the end in seconds, and the CPUs that it kept busy.
type Run = (u32, u32, String, f64, f64, f64);

fn run(pid: u32, parent: u32, command: &str, start: f64, end: f64, cpus: f64) -> Run {
    (pid, parent, command.into(), start, end, cpus)
}

/// `make -j4 | tee`: 20 s of compiling, a generator alone, more compiling, a wait for a download, and a threaded link.
fn night(generator_s: f64, stamp: &str) -> Vec<Run> {
    let (resumed, end) = (20.0 + generator_s, 70.0 + generator_s);
    let mut runs = vec![
        run(1, 999, "sh -c nightly", 0.0, end + 0.02, 0.0),
        run(2, 1, "make -j4", 0.0, end, 0.001),
        run(3, 1, "tee log", 0.0, end + 0.01, 0.001),
        run(4, 2, "protoc big.proto", 20.0, resumed, 1.0),
        run(5, 2, "curl toolchain", resumed + 20.0, resumed + 30.0, 0.001),
        run(6, 2, "cc late.c", resumed + 30.0, resumed + 40.0, 1.0),
        run(7, 2, "cc later.c", resumed + 30.0, resumed + 39.0, 1.0),
        run(8, 2, &format!("lld -o out-{stamp}"), resumed + 40.0, end, 4.0),
    ];
    for job in 0..32 {
        let start = f64::from(job % 16 / 4) * 5.0 + if job < 16 { 0.0 } else { resumed };
        runs.push(run(100 + job, 2, &format!("gcc -c {job}.c"), start, start + 5.0, 0.0));
        runs.push(run(
            200 + job,
            100 + job,
            &format!("cc1 {job}.c -o /tmp/cc{stamp}x{job}.s"),
            start,
            start + 5.0,
            1.0,
        ));
    }
    runs
}

fn save(sandbox: &Sandbox, file: &str, runs: &[Run]) {
    let mut writer = TraceWriter::default();
    for &(pid, parent, ref command, start, end, cpus) in runs {
        let ns = |seconds: f64| Some((seconds * 1e9).round() as i64);
        writer.manifest.duration_ns = writer.manifest.duration_ns.max(ns(end).unwrap());
        writer.add_process(Process {
            pid: Some(pid),
            parent_pid: Some(parent),
            name: command.split(' ').next().map(Into::into),
            command_line: Some(command.as_str().into()),
            start_ns: ns(start),
            end_ns: ns(end),
            cpu_ns: ns((end - start) * cpus),
            peak_memory_bytes: Some(pid.into()),
            ..Process::default()
        });
    }
    tracewell_store::save(writer, &sandbox.path(file), &Progress::default()).unwrap();
}

fn with_night() -> Sandbox {
    let sandbox = Sandbox::new();
    save(&sandbox, "a.twl", &night(30.0, "20240101"));
    sandbox
}

/// Each row's name, and these columns to the nearest second.
fn seconds<const N: usize>(rows: &[Value], columns: [&str; N]) -> Value {
    let rounded =
        |row: &Value| columns.map(|column| (row[column].as_f64().unwrap() / 1e9).round() as i64).to_vec();
    rows.iter().map(|row| json!([row["name"], rounded(row)])).collect()
}

#[test]
fn serial_stretches_are_those_with_one_process_on_one_cpu() {
    let serial = with_night().rows(&["report", "build_serial", "a.twl"]);
    // `tee` is no second job, and the link is not serial.
    assert_eq!(seconds(&serial, ["start_ns", "end_ns"]), json!([["protoc", [20, 50]], ["curl", [70, 80]]]));
    assert_eq!([&serial[0]["command_line"], &serial[0]["detail"]], ["protoc big.proto", "protoc 100%"]);
}

#[test]
fn the_chain_covers_the_build_and_goes_through_what_was_waited_for() {
    let chain = with_night().rows(&["report", "build_chain", "a.twl"]);
    assert_eq!(
        chain.iter().map(|link| link["duration_ns"].as_i64().unwrap()).sum::<i64>(),
        100 * S + 20_000_000
    );
    let names: Vec<&str> = chain.iter().map(|link| link["name"].as_str().unwrap()).collect();
    assert_eq!(names.join(" "), "cc1 cc1 cc1 cc1 protoc cc1 cc1 cc1 cc1 curl cc lld sh");
    assert_eq!(chain[10]["command_line"], "cc late.c");
}

#[test]
fn a_parent_is_not_charged_for_waiting() {
    let sandbox = with_night();
    let tools = sandbox.rows(&["report", "build_tools", "a.twl"]);
    assert_eq!(
        seconds(&tools[..3], ["cpu_ns", "duration_ns"]),
        json!([["cc1", [160, 160]], ["lld", [40, 10]], ["protoc", [30, 30]]])
    );
    assert_eq!([&tools[0]["count"], &tools[0]["peak_memory_bytes"]], [32, 231]);
    assert_eq!(
        [&row(&tools, "name", "gcc")["duration_ns"], &row(&tools, "name", "make")["duration_ns"]],
        [0, 0]
    );

    let part = sandbox.rows(&[
        "report",
        "build_tools",
        "a.twl",
        "--from",
        "17.5",
        "--to",
        "25",
        "--process",
        "make",
    ]);
    assert_eq!(seconds(&part[..2], ["cpu_ns"]), json!([["cc1", [10]], ["protoc", [5]]]));
    assert!(part.iter().all(|tool| tool["name"] != "tee"));
    assert_eq!(sandbox.rows(&["report", "build_steps", "a.twl", "--process", "make"])[0]["name"], "protoc");
}

#[test]
fn the_overview_has_every_section_for_people_and_for_programs() {
    let sandbox = with_night();
    let rows = sandbox.rows(&["report", "build", "a.twl"]);
    let total = row(&rows, "section", "total");
    assert_eq!([&total["count"], &total["detail"]], [&json!(72), &json!("40.0 s serial (40%)")]);
    assert_eq!(row(&rows, "section", "period")["working"], 4);
    let text = sandbox.text(&["report", "build", "a.twl"]);
    let [fewest, all] = ["1", "0"].map(|top| sandbox.text(&["report", "build", "a.twl", "--top", top]));
    assert!(
        fewest.len() < text.len() && text.len() <= all.len() && !fewest.contains("The first"),
        "{fewest}"
    );
    assert!(
        ["Serial stretches", "protoc big.proto", "Cost per command"].iter().all(|part| text.contains(part)),
        "{text}"
    );
    assert_eq!(sandbox.rows(&["sql", "select count(*) as n from build_steps", "a.twl"])[0]["n"], 72);
}

#[test]
fn two_nights_are_compared_whatever_their_temporary_files_are_called() {
    let sandbox = with_night();
    save(&sandbox, "b.twl", &night(45.0, "20240102"));
    let changes =
        sandbox.rows(&["report", "build", "a.twl", "--compare", "b.twl", "--where", "change_ns != 0"]);
    let names: Vec<String> = changes
        .iter()
        .map(|row| format!("{} {}", row["section"].as_str().unwrap(), row["name"].as_str().unwrap()))
        .collect();
    assert_eq!(names, ["total whole build", "total serial stretches", "tool protoc", "command protoc"]);
    assert_eq!([&changes[2]["change_ns"], &changes[2]["cpu_change_ns"]], [15 * S, 15 * S]);
    assert!(
        sandbox
            .text(&["report", "build", "a.twl", "--compare", "b.twl"])
            .contains("Commands that changed most")
    );
}

#[test]
fn process_events_from_windows_are_enough() {
    let mut etl = EtlWriter::in_memory(Options::default());
    etl.process(Phase::AtStart, 4, 0, "explorer.exe", "explorer");
    etl.at(S).process(Phase::Start, 10, 4, "MSBuild.exe", "msbuild all.sln");
    for pid in [20, 24] {
        etl.process(Phase::Start, pid, 10, "cl.exe", "cl /c a.cpp").process(
            Phase::Start,
            pid + 1,
            pid,
            "conhost.exe",
            "conhost",
        );
    }
    etl.at(2 * S).process(Phase::Start, 30, 20, "mspdbsrv.exe", "mspdbsrv -start");
    etl.at(5 * S).exit(21, 20, "conhost.exe", 0).exit(20, 10, "cl.exe", 0).exit(24, 10, "cl.exe", 0);
    etl.process(Phase::Start, 40, 10, "link.exe", "link /out:a.exe");
    etl.at(11 * S).exit(40, 10, "link.exe", 0).exit(10, 4, "MSBuild.exe", 0);
    let sandbox = Sandbox::with("a.etl", etl.into_bytes());
    assert_eq!(
        seconds(&sandbox.rows(&["report", "build_serial", "a.etl"]), ["start_ns", "end_ns"]),
        json!([["link", [5, 11]]])
    );
    assert_eq!(
        seconds(&sandbox.rows(&["report", "build_chain", "a.etl"]), ["duration_ns"]),
        json!([["cl", [4]], ["link", [6]]])
    );
}

#[test]
fn on_any_tree_the_chain_adds_up_to_the_whole() {
    let sandbox = Sandbox::new();
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut runs: Vec<Run> = Vec::new();
        for pid in 1..200 {
            let parent = random.u32(..pid);
            let start = runs.get((parent as usize).wrapping_sub(1)).map_or(0.0, |run| run.3)
                + f64::from(random.u8(..4));
            runs.push(run(
                pid,
                parent,
                "tool",
                start,
                start + f64::from(random.u8(..12)),
                f64::from(random.u8(..2)),
            ));
        }
        save(&sandbox, "a.twl", &runs);
        let query = "select (select sum(duration_ns) from build_chain) - duration_ns as gap from build where section = 'total'";
        assert_eq!(sandbox.rows(&["sql", query, "a.twl"])[0]["gap"], 0, "seed {seed}");
    }
}

#[test]
fn a_long_serial_stretch_is_the_first_finding_and_a_parallel_build_has_none() {
    let sandbox = Sandbox::new();
    for (file, pause_s) in [("serial.twl", 30.0), ("parallel.twl", 0.0)] {
        let mut runs = vec![run(1, 999, "make -j4", 0.0, 100.0, 0.001)];
        runs.extend((pause_s > 0.0).then(|| run(2, 1, "protoc big.proto", 25.0, 25.0 + pause_s, 1.0)));
        runs.extend((0..400 - 4 * pause_s as u32).map(|job| {
            let start = f64::from(job / 4) + if job < 100 { 0.0 } else { pause_s };
            run(1000 + job, 1, &format!("cc {job}.c"), start, start + 1.0, 1.0)
        }));
        save(&sandbox, file, &runs);
    }
    let told = first_finding(&sandbox, "serial.twl", "serial_build");
    assert!(told.contains("30.0 s from 25 s on: protoc") && told.contains("protoc on big.proto"), "{told}");
    assert!(
        sandbox.rows(&["explain", "parallel.twl"]).iter().all(|finding| finding["severity"] != "problem")
    );
}

#[test]
fn a_pools_workers_count_while_they_are_busy_and_a_poller_and_a_copier_never() {
    let mut scene = Scene { writer: TraceWriter::default() };
    let kind = scene.writer.sample_kind(&SampleKind::new(SampleKind::MEASURED, "ns"));
    let halves = [0..2, 7..10];
    let members: [(u32, &str, &[Range<i64>], f64); 5] = [
        (1, "python3 build.py", &[2..4, 4..7], 1.0),
        (2, "worker", &halves, 0.6),
        (3, "worker", &halves, 0.6),
        (4, "watch", &[0..5, 5..10], 0.08),
        (5, "tee log", &[0..5, 5..10], 0.3),
    ];
    for (pid, command, busy, cpus) in members {
        let copied = (pid == 5).then_some(1 << 20);
        let process = scene.writer.add_process(Process {
            pid: Some(pid),
            parent_pid: Some(if pid == 1 { 999 } else { 1 }),
            name: command.split(' ').next().map(Into::into),
            command_line: Some(command.into()),
            start_ns: Some(pid.into()),
            end_ns: Some(10 * S - i64::from(pid)),
            cpu_ns: Some(
                (busy.iter().map(|seconds| seconds.end - seconds.start).sum::<i64>() as f64 * cpus * 1e9)
                    as i64,
            ),
            read_bytes: copied,
            written_bytes: copied.map(|bytes| 2 * bytes),
            ..Process::default()
        });
        let thread = Some(scene.writer.thread_in(process, pid));
        for second in busy.iter().cloned().flatten() {
            scene.writer.push(&Sample {
                thread,
                spread_ns: Some(S),
                ..Sample::new(second * S, kind, cpus * 1e9)
            });
        }
    }
    let sandbox = scene.save();
    let seconds = |view| {
        let rows = sandbox.rows(&["report", view, "a.twl"]);
        let line = |row: &Value| {
            format!("{} {:.0}", row["name"].as_str().unwrap(), row["duration_ns"].as_f64().unwrap() / 1e9)
        };
        rows.iter().map(line).filter(|line| !line.ends_with(" 0")).collect::<Vec<_>>()
    };
    assert_eq!(seconds("build_serial"), ["python3 5"]);
    assert_eq!(seconds("build_chain"), ["python3 5", "worker 5"]);
    let mut steps = seconds("build_steps");
    steps.sort();
    assert_eq!(steps, ["python3 5", "worker 5", "worker 5"]);
    assert_eq!(sandbox.rows(&["report", "build_serial", "a.twl"])[0]["target"], "build.py");
}

#[test]
fn cpu_time_in_a_range_is_where_the_process_ran() {
    let mut scene = Scene::new();
    let compiler = scene.thread("cc1", 10, 10);
    scene.launch(compiler);
    let process = scene.writer.find_process(10).unwrap();
    scene.writer.names.processes[process].cpu_ns = Some(S / 5);
    scene.run(compiler, 0..200, "cc1!main");
    let sandbox = scene.save();
    for (range, cpu_ns) in [("--to=0.5", S / 5), ("--to=0.1", S / 10), ("--from=0.5", 0)] {
        assert_eq!(
            row(&sandbox.rows(&["report", "build", "a.twl", range]), "section", "total")["cpu_ns"],
            cpu_ns
        );
    }
}

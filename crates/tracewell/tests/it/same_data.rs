//! The same data is never counted twice, and a file that changed is never answered from what was kept of it.

use std::io::{Seek, SeekFrom, Write};

use serde_json::{Value, json};
use tracewell_base::Progress;
use tracewell_etl::write::{EtlWriter, Options, Phase};
use tracewell_model::Address;
use tracewell_model::tables::{Mapping, Module};

use crate::compat::words;
use crate::scene::Scene;
use crate::support::{Sandbox, column, row};

const HOUR_NS: i64 = 3_600_000_000_000;

/// A recording of `app`, up to `end_ms`.
fn record(sandbox: &Sandbox, name: &str, machine: &str, origin_ns: Option<i64>, end_ms: i64) {
    let mut scene = Scene { writer: Default::default() };
    let app = scene.thread("app", 10, 11);
    scene.run(app, 0..300, "main;parse").run(app, 300..end_ms, "main;draw");
    scene.writer.manifest.source = "recording".into();
    scene.writer.manifest.origin_unix_ns = origin_ns;
    scene.writer.manifest.machine.name = Some(machine.into());
    tracewell_store::save(scene.writer, &sandbox.path(name), &Progress::default()).unwrap();
}

fn total(sandbox: &Sandbox, files: &str) -> Value {
    row(&sandbox.rows(&words(&format!("stacks {files}"))), "name", "ROOT")["inc"].clone()
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, line: &str) {
    let outcome = sandbox.run(&words(line));
    assert!(
        outcome.code == Some(1) && outcome.stderr.contains("counted twice"),
        "{line}: {}",
        outcome.stderr
    );
}

fn pack(sandbox: &Sandbox, name: &str) {
    let mut archive =
        zip::ZipWriter::new(std::fs::File::create(sandbox.path(format!("{name}.zip"))).unwrap());
    archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&std::fs::read(sandbox.path(name)).unwrap()).unwrap();
    archive.finish().unwrap();
}

/// `a.twl`, and the names of other files that hold some of its data.
fn relatives(origin_ns: Option<i64>) -> (Sandbox, [&'static str; 6]) {
    let sandbox = Sandbox::new();
    record(&sandbox, "a.twl", "lab", origin_ns, 1000);
    record(&sandbox, "copy.twl", "lab", origin_ns, 1000);
    pack(&sandbox, "a.twl");
    for options in ["--from 0.4 --to 0.6 -o part.twl", "--to 0.2 -o start.twl", "--process app -o app.twl"] {
        sandbox.text(&words(&format!("convert a.twl {options}")));
    }
    sandbox.text(&words("convert a.twl --scrub -o scrubbed.twl"));
    (sandbox, ["copy.twl", "a.twl.zip", "part.twl", "start.twl", "app.twl", "scrubbed.twl"])
}

#[test]
fn a_trace_is_refused_beside_any_form_of_itself() {
    for origin_ns in [Some(HOUR_NS), None] {
        let (sandbox, others) = relatives(origin_ns);
        record(&sandbox, "snapshot.twl", "lab", origin_ns, 700);
        let exports =
            ["a.folded", "a.pprof", "a.speedscope.json", "a.firefox.json", "a.json", "a.perfView.xml"];
        for export in exports {
            sandbox.text(&["convert", "a.twl", "-o", export]);
        }
        for other in others.into_iter().chain(exports).chain(origin_ns.map(|_| "snapshot.twl")) {
            assert_refused(&sandbox, &format!("stacks a.twl {other}"));
            assert_refused(&sandbox, &format!("convert {other} a.twl -o both.twl"));
        }
    }
}

#[test]
fn files_with_no_times_are_the_same_only_if_all_their_rows_are() {
    let sandbox = Sandbox::with("a.folded", "main;parse 5\nmain;draw 2\n");
    sandbox.write("copy.folded", "main;parse 5\nmain;draw 2\n");
    sandbox.write("b.folded", "main;parse 5\n");
    assert_refused(&sandbox, "stacks a.folded copy.folded");
    assert_eq!(total(&sandbox, "a.folded b.folded"), 12);
    sandbox.text(&words("convert a.folded b.folded -o both.twl"));
    assert_refused(&sandbox, "stacks both.twl b.folded");
}

#[test]
fn other_runs_machines_and_parts_still_merge() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a.twl", "lab", Some(HOUR_NS), 1000);
    record(&sandbox, "later.twl", "lab", Some(2 * HOUR_NS), 1000);
    record(&sandbox, "elsewhere.twl", "desk", Some(HOUR_NS), 1000);
    assert_eq!(total(&sandbox, "a.twl later.twl elsewhere.twl"), 3_000_000_000_u64);

    // The sample at the cut and the slice across it are in both parts.
    sandbox.text(&words("convert a.twl --to 0.5 -o first.twl"));
    sandbox.text(&words("convert a.twl --from 0.5 -o second.twl"));
    for files in ["first.twl second.twl", "second.twl first.twl"] {
        assert_eq!(total(&sandbox, files), 1_000_000_000);
        assert_eq!(sandbox.rows(&words(&format!("report slices {files}"))).len(), 2);
    }
}

fn log(pid: u32, samples: i64) -> Vec<u8> {
    let mut etl = EtlWriter::in_memory(Options { buffer_size: 8 << 10, ..Options::default() });
    etl.process(Phase::AtStart, pid, 4, "app.exe", "app").thread(Phase::AtStart, pid, pid + 1, "");
    for step in 0..samples {
        etl.at(step * 1000).by(pid, pid + 1).sample_with_stack(&[0x1000, 0x2000]);
    }
    etl.into_bytes()
}

#[test]
fn logs_that_hold_the_same_records_are_refused() {
    let sandbox = Sandbox::with("kernel.etl", log(100, 2000));
    sandbox.write("copy.etl", log(100, 2000));
    sandbox.write("snapshot.etl", log(100, 900));
    sandbox.write("user.etl", log(200, 2000));
    pack(&sandbox, "kernel.etl");
    sandbox.text(&words("convert kernel.etl -o kernel.twl"));
    sandbox.text(&words("xperf -merge kernel.etl user.etl merged.etl"));
    for other in ["copy.etl", "snapshot.etl", "kernel.etl.zip", "kernel.twl", "merged.etl"] {
        assert_refused(&sandbox, &format!("stacks kernel.etl {other}"));
        assert_refused(&sandbox, &format!("xperf -merge {other} kernel.etl out.etl"));
    }
    for files in ["kernel.etl user.etl", "kernel.twl user.etl"] {
        assert_eq!(total(&sandbox, files), 4_000_000_000_u64);
    }
}

#[test]
fn a_set_takes_the_same_data_once_in_any_order() {
    for origin_ns in [Some(HOUR_NS), None] {
        let (sandbox, others) = relatives(origin_ns);
        let mut files = Vec::from(others);
        if origin_ns.is_some() {
            record(&sandbox, "snapshot.twl", "lab", origin_ns, 700);
            files.push("snapshot.twl");
        }
        sandbox.text(&words("fleet import part.twl start.twl -o set"));
        assert_eq!(total(&sandbox, "set"), 402_000_000);
        sandbox.text(&words("fleet import a.twl -o set"));
        let outcomes = sandbox.rows(&[&["fleet", "import", "-o", "set"], &files[..]].concat());
        assert!(outcomes.iter().all(|outcome| outcome["status"] == "repeated"), "{outcomes:?}");
        assert_eq!(total(&sandbox, "set"), 1_000_000_000);
    }
}

#[test]
fn equal_files_of_two_builds_are_two_runs() {
    let sandbox = Sandbox::new();
    for build in ["runs/build=1", "runs/build=2"] {
        std::fs::create_dir_all(sandbox.path(build)).unwrap();
        sandbox.write(&format!("{build}/a.folded"), "main;parse 5\n");
    }
    sandbox.text(&words("fleet import runs -o set"));
    assert_eq!(total(&sandbox, "set"), 10);
}

#[test]
fn a_set_with_no_notes_takes_no_copy_of_what_it_has() {
    let sandbox = Sandbox::with("a.folded", "main;parse 5\n");
    sandbox.write("copy.folded", "main;parse 5\n");
    sandbox.text(&words("fleet import a.folded -o set"));
    std::fs::remove_dir_all(sandbox.path("set/families")).unwrap();
    let path = sandbox.path("set/traces").read_dir().unwrap().next().unwrap().unwrap().path();
    let mut rows: Vec<tracewell_model::tables::SetTrace> = tracewell_store::load_table(&path).unwrap();
    rows[0].content = None;
    rows[0].version = Some("another".into());
    tracewell_store::save_table(&rows, &path).unwrap();

    let import = |file| column(&sandbox.rows(&["fleet", "import", file, "-o", "set"]), "status");
    assert_eq!([import("copy.folded"), import("a.folded")], [json!(["repeated"]), json!(["imported"])]);
    assert_eq!(total(&sandbox, "set"), 5);
}

#[test]
fn a_change_that_keeps_a_files_size_and_time_is_seen() {
    let padding = format!("# {}\n", "x".repeat(1 << 20)).repeat(17);
    let before_weight = format!("{}{padding}main;parse ", "main;draw 1\n".repeat(6000));
    let sandbox = Sandbox::with("a.folded", format!("{before_weight}1\n{padding}"));
    let totals = || {
        sandbox.text(&words("fleet import a.folded -o set"));
        [total(&sandbox, "a.folded"), total(&sandbox, "set")]
    };
    assert_eq!(totals(), [6001, 6001]);
    assert_eq!(sandbox.path("cache/imports").read_dir().unwrap().count(), 1);

    let mut file = std::fs::File::options().write(true).open(sandbox.path("a.folded")).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    file.seek(SeekFrom::Start(before_weight.len() as u64)).unwrap();
    file.write_all(b"9").unwrap();
    file.set_modified(modified).unwrap();
    drop(file);
    assert_eq!(totals(), [6009, 6009]);
}

#[test]
fn a_recording_is_refused_beside_its_text_which_has_other_names_and_times() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a.twl", "one", Some(HOUR_NS), 400);
    let text = |step_us: i64| -> String {
        let sample = |index: i64| {
            let seconds = 5239.0 + (index * step_us) as f64 / 1e6;
            format!("app 10/11 {seconds:.6}: 1000000 cpu-clock:\n\t4010 [unknown] (/bin/app)\n\n")
        };
        (0..400).map(sample).collect()
    };
    sandbox.write("same.txt", text(1000));
    sandbox.write("other.txt", text(1001));
    assert_refused(&sandbox, "stacks a.twl same.txt");
    assert_eq!(total(&sandbox, "a.twl other.txt"), 800e6);
    sandbox.text(&words("fleet import a.twl same.txt other.txt -o set"));
    assert_eq!(total(&sandbox, "set"), 800e6);
}

/// A part of a rotated recording, in which `app` uses 100 ms.
fn save_part(sandbox: &Sandbox, number: u32) {
    let mut scene = Scene { writer: Default::default() };
    let thread = scene.thread("app", 10, 11);
    scene.run(thread, 0..100, &format!("main;step{number}"));
    let process = scene.writer.names.threads[thread].process.unwrap();
    let process = &mut scene.writer.names.processes[process];
    process.start_ns = (number == 0).then_some(0);
    process.end_ns = (number == 2).then_some(100_000_000);
    process.cpu_ns = Some(100_000_000);
    process.read_bytes = Some(5);
    process.peak_memory_bytes = Some(1000 + i64::from(number));
    let manifest = &mut scene.writer.manifest;
    manifest.part = Some(tracewell_model::Part { run: 7, number });
    manifest.origin_unix_ns = Some(HOUR_NS + i64::from(number) * 103_000_000);
    manifest.machine.name = Some("one".into());
    tracewell_store::save(scene.writer, &sandbox.path(format!("{number}.twl")), &Progress::default())
        .unwrap();
}

#[test]
fn a_process_that_lives_through_parts_is_one_with_the_sum_of_their_totals() {
    let sandbox = Sandbox::new();
    (0..3).for_each(|number| save_part(&sandbox, number));
    for files in ["0.twl 1.twl 2.twl", "2.twl 0.twl 1.twl"] {
        let sql = "select count(*) as rows, max(cpu_ns) as cpu, max(read_bytes) as read, \
                   max(peak_memory_bytes) as peak, max(end_ns) as last from processes";
        let rows = sandbox.rows(&[&["sql", sql], &words(files)[..]].concat());
        let expected =
            serde_json::json!({"rows": 1, "cpu": 300_000_000, "read": 15, "peak": 1002, "last": 306_000_000});
        assert_eq!(rows, [expected], "{files}");
    }
}

#[test]
fn a_trimmed_trace_ends_at_the_cut_though_a_wait_crosses_it() {
    let mut scene = Scene::new();
    let thread = scene.thread("app", 10, 11);
    scene.run(thread, 0..100, "main").wait(thread, 100..1000, "main", None);
    let sandbox = scene.save();
    sandbox.text(&words("convert a.twl --to 0.4 -o cut.twl"));
    assert_eq!(sandbox.json(&["info", "cut.twl"])["duration_ns"], 400_000_000);
}

#[test]
fn trims_keep_the_machines_configuration_and_merge_it_once() {
    let sandbox = crate::compat::trace();
    sandbox.text(&words("convert a.twl --to 0.2 -o start.twl"));
    sandbox.text(&words("convert a.twl --from 0.6 -o end.twl"));
    let settings =
        |files| sandbox.rows(&[&["sql", "select * from configuration"], &words(files)[..]].concat());
    assert!(!settings("a.twl").is_empty());
    assert_eq!(settings("start.twl end.twl"), settings("a.twl"));
}

#[test]
fn a_copy_is_no_second_run_in_a_comparison() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a.twl", "one", Some(HOUR_NS), 400);
    record(&sandbox, "b.twl", "one", Some(2 * HOUR_NS), 400);
    std::fs::copy(sandbox.path("a.twl"), sandbox.path("copy.twl")).unwrap();
    assert_refused(&sandbox, "diff --base a.twl copy.twl --test b.twl");
    sandbox.text(&words("diff --base a.twl b.twl --test copy.twl"));
}

#[test]
fn nor_is_an_export_or_a_copy_with_no_clock() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a.twl", "one", Some(HOUR_NS), 400);
    record(&sandbox, "b.twl", "one", Some(2 * HOUR_NS), 500);
    sandbox.text(&words("convert a.twl -o a.pprof"));
    assert_refused(&sandbox, "diff --base a.twl a.pprof --test b.twl");

    for (name, weight) in [("a", 10), ("copy", 10), ("b", 40), ("c", 70)] {
        sandbox.write(&format!("{name}.folded"), format!("main {weight}\n"));
    }
    let compared = |files: &str| sandbox.rows(&words(&format!("diff --base {files} --test c.folded")));
    assert_eq!(compared("a.folded copy.folded b.folded"), compared("a.folded b.folded"));
}

/// As `perf script` prints these of a run's samples, whose times are a little irregular.
fn perf_text(run: u64, samples: std::ops::Range<usize>, decimals: usize, frame: &str) -> String {
    let mut random = fastrand::Rng::with_seed(run);
    let sample = |index: u64| {
        let nanoseconds = format!("{:09}", index * 1_000_000 + random.u64(..20_000));
        format!(
            "app 10/11 5239.{}: 1000000 cpu-clock:\n\t4010 {frame} (/bin/app)\n\n",
            &nanoseconds[..decimals]
        )
    };
    (0..900).map(sample).collect::<Vec<_>>()[samples].concat()
}

#[test]
fn texts_of_one_perf_recording_are_refused_together_where_they_overlap() {
    let sandbox = Sandbox::with("whole", perf_text(1, 0..900, 6, "main"));
    sandbox.write("exact", perf_text(1, 0..900, 9, "main"));
    sandbox.write("head", perf_text(1, 0..300, 6, "[unknown]"));
    sandbox.write("tail", perf_text(1, 300..900, 9, "main"));
    sandbox.write("other", perf_text(2, 0..900, 6, "main"));
    for files in ["whole exact", "head whole", "whole tail", "tail exact"] {
        assert_refused(&sandbox, &format!("stacks {files}"));
    }
    assert_eq!(total(&sandbox, "head tail"), 900e6);
    assert_eq!(total(&sandbox, "whole other"), 1800e6);

    let outcomes = sandbox.rows(&words("fleet import head whole -o set"));
    assert_eq!(column(&outcomes, "status"), json!(["repeated", "imported"]));
    sandbox.text(&words("fleet import exact -o set"));
    assert_eq!(total(&sandbox, "set"), 900e6);
}

#[test]
fn an_export_of_a_part_is_known_by_its_times() {
    let sandbox = Sandbox::with("whole", perf_text(1, 0..900, 9, "main"));
    sandbox.write("other", perf_text(2, 0..900, 9, "main"));
    for part in ["part.perfView.xml", "part.firefox.json"] {
        sandbox.text(&words(&format!("convert whole --from 0.2 --to 0.6 -o {part}")));
        assert_refused(&sandbox, &format!("stacks whole {part}"));
        sandbox.text(&words(&format!("info other {part}")));
    }
}

#[test]
fn a_set_takes_no_export_of_a_trace_that_it_has() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a.twl", "one", Some(HOUR_NS), 400);
    let exports = ["a.folded", "a.pprof", "a.speedscope.json"];
    for export in exports {
        sandbox.text(&["convert", "a.twl", "-o", export]);
    }
    let outcomes = sandbox.rows(&[&["fleet", "import", "-o", "set", "a.twl"], &exports[..]].concat());
    assert_eq!(column(&outcomes, "status"), json!(["repeated", "repeated", "repeated", "imported"]));
    assert_eq!(total(&sandbox, "set"), 400e6);
}

#[test]
fn merged_parts_list_each_image_once() {
    let sandbox = Sandbox::new();
    let mut scene = Scene::new();
    let thread = scene.thread("app", 10, 11);
    scene.run(thread, 0..1000, "main");
    scene.writer.manifest.origin_unix_ns = Some(HOUR_NS);
    scene.writer.manifest.machine.name = Some("one".into());
    let process = scene.writer.names.threads[thread].process;
    let module = scene.writer.module(&Module { path: "/lib/plugin.so".into(), ..Module::default() });
    for (start_ns, end_ns) in [(None, Some(600_000_000)), (Some(700_000_000), None)] {
        let [address, module_address] = [Address(0x1000), Address(0)];
        let mapping = Mapping { process, module, address, bytes: 4096, module_address, start_ns, end_ns };
        scene.writer.names.mappings.push(mapping);
    }
    tracewell_store::save(scene.writer, &sandbox.path("a.twl"), &Progress::default()).unwrap();
    sandbox.text(&words("convert a.twl --to 0.5 -o start.twl"));
    sandbox.text(&words("convert a.twl --from 0.5 -o end.twl"));
    let images = |files| sandbox.rows(&words(&format!("report images {files}")));
    assert_eq!(images("a.twl").len(), 2);
    assert_eq!(images("start.twl end.twl"), images("a.twl"));
}

#[test]
fn chrome_traces_are_compared_on_their_clock() {
    const DATE_US: i64 = 1_735_689_600_000_000;
    let sandbox = Sandbox::new();
    let write = |name: &str, origin_us: i64, steps: std::ops::Range<i64>| {
        let span = |step| json!({"name": "a", "ph": "X", "pid": 1, "tid": 1, "ts": origin_us + step * 1000, "dur": 500 + step});
        sandbox.write(name, steps.map(span).collect::<Value>().to_string());
    };
    for origin_us in [90_000_000, DATE_US] {
        write("whole", origin_us, 0..6);
        write("later", origin_us + 86_400_000_000, 0..6);
        write("start", origin_us, 0..3);
        write("end", origin_us, 3..6);
        assert_refused(&sandbox, "stacks whole end");
        assert_eq!(total(&sandbox, "start end"), 3_015_000);
        assert_eq!(total(&sandbox, "whole later"), 6_030_000);
    }
    let last = sandbox.rows(&["sql", "select max(time_ns) as last from spans", "start", "end"]);
    assert_eq!(last, [json!({"last": 5_000_000})]);
}

//! Questions whose plainest answer would mislead, and slips that would otherwise pass in silence.

use serde_json::json;
use tracewell_model::Address;
use tracewell_model::tables::{Allocation, Contention, Mark, Sample, SampleKind, Span};

use crate::scene::{MS, Scene};
use crate::support::{Sandbox, column, corpus, row};

fn refusal(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let outcome = sandbox.run(arguments);
    assert!(matches!(outcome.code, Some(1 | 2)), "{arguments:?}: {}", outcome.stdout);
    outcome.stderr
}

fn busy(parse_ms: i64, exit_code: i64) -> Sandbox {
    let mut scene = Scene::new();
    let thread = scene.thread("app", 10, 10);
    scene.run(thread, 0..parse_ms, "app!main;app!parse;libc!copy").run(thread, 800..900, "app!main;app!draw");
    scene.writer.manifest.command = Some("./app".into());
    let process = scene.writer.names.processes.last_mut().unwrap();
    (process.command_line, process.exit_code) = (Some("./app".into()), Some(exit_code));
    scene.save()
}

#[test]
fn one_long_wait_is_not_lost_among_short_ones_and_a_trigger_leads_to_it() {
    let mut scene = Scene::new();
    let thread = scene.thread("app", 10, 10);
    (0..600).step_by(5).for_each(|ms| _ = scene.wait(thread, ms..ms + 5, "app!tick", None));
    scene.wait(thread, 600..1000, "app!stall", None);
    scene.writer.push(&Span { time_ns: 600 * MS, duration_ns: 400 * MS, ..Span::default() });
    scene.writer.push(&Mark { time_ns: 1000 * MS, text: format!("{}pair", Mark::OF_TRIGGER) });
    let sandbox = scene.save();
    let steps = sandbox.rows(&["chain", "a.twl", "--thread", "10"]);
    assert_eq!(row(&steps, "what", "waiting for a timer in app!stall")["duration_ns"], 400 * MS);
    assert_eq!(row(&steps, "what", "waiting for a timer in app!tick")["duration_ns"], 600 * MS);
    assert!(sandbox.text(&["explain", "a.twl"]).contains("--from 600000000ns --to 1000000000ns"));
}

#[test]
fn a_long_wait_for_a_managed_lock_is_a_finding() {
    let mut scene = Scene::new();
    let thread = Some(scene.thread("app", 10, 10));
    let (duration_ns, (kind, lock, owner, stack)) = (Some(300 * MS), Default::default());
    scene.writer.push(&Contention { time_ns: 0, duration_ns, thread, kind, lock, owner, stack });
    let findings = scene.save().rows(&["explain", "a.twl"]);
    assert_eq!(
        row(&findings, "kind", "lock_contention")["title"],
        "app (10) thread 10 waited 300.0 ms for the monitor in an unknown place"
    );
}

#[test]
fn pages_that_grow_well_beyond_the_heap_are_a_leak_of_their_own() {
    let leaks = |page_bytes: i64| {
        let mut scene = Scene::new();
        let thread = scene.thread("app", 10, 10);
        for (kind, bytes) in [("heap", 100_000), ("virtual", page_bytes)] {
            let [kind, operation] = [kind, "allocate"].map(|name| Some(scene.writer.name(name)));
            let (process, thread) = (scene.writer.names.threads[thread].process, Some(thread));
            for at in 0..100 {
                let (time_ns, address, bytes) =
                    (at * 10 * MS, Some(Address((at as u64 + 1) << 24)), Some(bytes));
                scene.writer.push(&Allocation {
                    time_ns,
                    process,
                    thread,
                    kind,
                    operation,
                    address,
                    bytes,
                    ..Allocation::default()
                });
            }
        }
        let found = row(&scene.save().rows(&["explain", "a.twl"]), "kind", "leak").clone();
        ["title", "command"].map(|column| found[column].as_str().unwrap().to_owned()).join(" ")
    };
    let [of_heap, of_pages] = [102_400, 409_600].map(leaks);
    assert!(of_heap.contains("kept 10.0 MB") && of_heap.contains("net_heap"), "{of_heap}");
    assert!(of_pages.contains("kept 41.0 MB") && of_pages.contains("net_virtual"), "{of_pages}");
}

#[test]
fn time_outside_a_recording_is_one_row_and_no_hot_function() {
    let mut scene = Scene::new();
    let (thread, kind) = (scene.thread("app", 10, 10), scene.writer.sample_kind(&SampleKind::cpu()));
    scene.run(thread, 0..400, "app!work");
    for tid in [1, 2] {
        let thread = scene.thread("outside", 20, tid);
        scene.writer.names.threads[thread].tid = None;
        for ms in 0..900 {
            scene.writer.push(&Sample { thread: Some(thread), ..Sample::new(ms * MS, kind, 1e6) });
        }
    }
    let sandbox = scene.save();
    let first = &sandbox.rows(&["stacks", "a.twl"])[0];
    assert_eq!((&first["name"], &first["exc"]), (&json!("Process outside (20) Args: "), &json!(1800 * MS)));
    let findings = sandbox.rows(&["explain", "a.twl"]);
    assert!(row(&findings, "kind", "hot_path")["title"].as_str().unwrap().starts_with("app!work"));
}

#[test]
fn unlike_rows_are_not_summed_together() {
    let mut scene = Scene::new();
    let thread = scene.thread("app", 10, 10);
    scene.run(thread, 0..10, "app!main");
    let (thread, cycles) = (Some(thread), scene.writer.sample_kind(&SampleKind::new("cycles", "count")));
    scene.writer.push(&Sample { thread, ..Sample::new(0, cycles, 7.0) });
    for operation in ["allocate", "free"] {
        let (operation, stack) = (Some(scene.writer.name(operation)), scene.stack("app!main"));
        scene.writer.push(&Allocation { thread, operation, bytes: Some(64), stack, ..Allocation::default() });
    }
    let sandbox = scene.save();
    let sums = sandbox.rows(&["report", "cpu_sampled", "a.twl", "--by", "process", "--process", "app"]);
    assert_eq!(column(&sums, "weight"), json!([10 * MS, 7]));
    let chosen =
        sandbox.rows(&["report", "cpu_sampled", "a.twl", "--by", "process", "--where", "event = cycles"]);
    assert_eq!(chosen, [json!({"process": "app", "weight": 7, "count": 1})]);
    let stacks = ["stacks", "a.twl", "--source", "allocations"];
    assert_eq!(row(&sandbox.rows(&stacks), "name", "app!main")["inc"], 64);
    assert!(sandbox.run(&stacks).stderr.contains("operation = allocate"));
    assert!(
        !sandbox
            .run(&[&stacks[..], &["--where", "operation = free"]].concat())
            .stderr
            .contains("operation =")
    );
}

#[test]
fn a_range_clips_sums_and_no_other_measure() {
    let measures = "sum(duration_ns),max(duration_ns),p50(duration_ns)";
    let arguments = ["report", "slices", "a.twl", "--measure", measures, "--from", "0.3", "--to", "0.5"];
    let expected = json!({"duration_ns": 100 * MS, "max_duration_ns": 400 * MS, "p50_duration_ns": 400 * MS});
    assert_eq!(busy(400, 0).rows(&arguments), [expected]);
}

#[test]
fn conditions_take_headings_and_number_order_and_name_their_slips() {
    let mut scene = Scene::new();
    for (pid, name) in [(8, "build 8"), (9, "build 9"), (10, "build 10")] {
        let thread = scene.thread(name, pid, pid);
        scene.run(thread, 0..pid.into(), "main");
    }
    let sandbox = scene.save();
    let slices = |condition| ["report", "slices", "a.twl", "--sort", "-duration", "--where", condition];
    assert_eq!(column(&sandbox.rows(&slices("duration > 8ms")), "pid"), json!([10, 9]));
    assert_eq!(column(&sandbox.rows(&slices("process >= build 9")), "pid"), json!([10, 9, 90]));
    assert!(refusal(&sandbox, &slices("duration > 8")).contains("a unit"));
    assert!(refusal(&sandbox, &slices("process = pool and pid > 1")).contains("several conditions"));
    assert!(sandbox.run(&slices("process = this and that")).stderr.contains("No row meets"));
}

#[test]
fn options_apply_or_are_refused() {
    let (sandbox, slower) = (busy(300, 0), busy(500, 0));
    let slower = slower.path("a.twl").display().to_string();
    let modules = sandbox.rows(&["stacks", "a.twl", "--view", "module", "--focus", "parse"]);
    assert_eq!(row(&modules, "name", "ROOT")["inc"], 300 * MS);
    for view in ["by-name", "tree"] {
        let change = sandbox.rows(&["diff", "a.twl", &slower, "--focus", "parse", "--view", view]);
        assert_eq!((change.len(), &row(&change, "name", "libc!copy")["exc"]), (2, &json!(200 * MS)));
    }
    assert!(refusal(&sandbox, &["diff", "a.twl", &slower, "--focus", "nowhere"]).contains("`nowhere`"));
    assert!(
        refusal(&sandbox, &["stacks", "a.twl", "--source", "waits", "--event", "x"]).contains("no sampling")
    );
    assert!(refusal(&sandbox, &["heap", "a.twl", &slower]).contains("tracewell diff"));
    assert!(sandbox.text(&["stacks", "a.twl", "--include", "draw"]).contains("; 100 are kept\n"));
    assert!(sandbox.run(&["stacks", "a.twl", "--exclude", "parse,draw"]).stderr.contains("keep everything"));
}

#[test]
fn the_gate_does_not_pass_a_run_that_failed_early() {
    let (sandbox, failed) = (busy(600, 0), busy(100, 1));
    let said =
        refusal(&sandbox, &["diff", "a.twl", failed.path("a.twl").to_str().unwrap(), "--fail-over", "10"]);
    assert!(said.contains("exited with 0 in a.twl, and with 1 in"), "{said}");
}

#[test]
#[ignore = "needs the corpus"]
fn cpu_time_that_a_real_trace_cannot_support_is_left_out_or_doubted() {
    let utilization = |file: &str| {
        let path = corpus().join(file).display().to_string();
        Sandbox::new().run(&["report", "utilization", &path, "--measure", "cpu_ns", "--format", "csv"])
    };
    // It was filtered to three processes, whose samples add up to 755 ms.
    let filtered = utilization("etl/JeremyKuhne-filtrace/etw.etl");
    let cpu_ns: f64 = filtered.stdout.lines().nth(1).unwrap().parse().unwrap();
    assert!((700e6..900e6).contains(&cpu_ns) && filtered.stderr.contains("counts as unknown"), "{cpu_ns}");
    assert!(utilization("nettrace/JeremyKuhne-filtrace/wait.nettrace").stderr.contains("not CPU time"));
    let cycles = utilization("perfdata/google-perf_data_converter/perf.data.callgraph-3.8");
    assert!(cycles.stderr.contains("CPU time is not known"));
}

#[test]
fn cpu_time_read_from_a_clock_is_shared_out_over_its_stretch() {
    let mut scene = Scene { writer: Default::default() };
    let thread = Some(scene.thread("cc", 10, 10));
    let kind =
        scene.writer.sample_kind(&SampleKind { name: SampleKind::MEASURED.into(), ..SampleKind::cpu() });
    scene.writer.push(&Sample { thread, spread_ns: Some(1000 * MS), ..Sample::new(0, kind, 500e6) });
    let sandbox = scene.save();
    let used = sandbox.rows(&["report", "utilization", "a.twl", "--from", "200ms", "--to", "600ms"]);
    assert_eq!(column(&used, "cpu_ns"), json!([200 * MS]));
}

#[test]
fn a_trimmed_trace_gives_the_shares_of_the_part_that_it_kept() {
    let sandbox = busy(700, 0);
    sandbox.text(&["convert", "a.twl", "-o", "part.twl", "--from", "500ms"]);
    assert_eq!(
        sandbox.rows(&["report", "utilization", "part.twl"]),
        sandbox.rows(&["report", "utilization", "a.twl", "--from", "500ms"])
    );
    let info = sandbox.text(&["info", "part.twl"]);
    assert!(info.contains("Trimmed      from 500") && info.contains("Duration     500"), "{info}");
}

#[test]
fn slips_in_files_ranges_and_queries_are_named() {
    let sandbox = busy(100, 0);
    assert!(refusal(&sandbox, &["stacks", "a.twl", "./a.twl"]).contains("given twice"));
    assert!(refusal(&sandbox, &["stacks", "a.twl", "--from", "0.5", "--to", "0.2"]).contains("later than"));
    assert!(refusal(&sandbox, &["sql", "select \"wieght\" from samples", "a.twl"]).contains("wieght"));
    assert!(sandbox.run(&["report", "processes", "a.twl", "--to", "0.5"]).stderr.contains("whole life"));
}

#[test]
fn xperf_prints_no_idle_cpus_for_a_trace_without_their_events() {
    let sandbox =
        Sandbox::with("a.folded", "Process64 app (1);Thread (1);BROKEN;app!f 30\napp!main;app!f 10\n");
    let outcome = sandbox.run(&["xperf", "-i", "a.folded", "-a", "cswitch"]);
    assert_eq!(outcome.stdout, "");
    assert!(outcome.stderr.contains("CSWITCH"), "{}", outcome.stderr);
}

#[test]
fn scrubbing_takes_the_machine_out_of_a_counter_and_leaves_the_rest() {
    let log = "(PDH-CSV 4.0) (UTC)(0),\\\\SECRET\\Process(a)\\% Processor Time,\\\\SECRET\\Process(b)\\% Processor Time\n\
               01/13/2024 10:00:00.000,1,2\n";
    let sandbox = Sandbox::with("log.csv", log);
    sandbox.text(&["convert", "log.csv", "-o", "a.twl", "--scrub"]);
    assert_eq!(
        column(&sandbox.rows(&["report", "counters", "a.twl", "--rows", "--sort", "value"]), "name"),
        json!([r"\Process(a)\% Processor Time", r"\Process(b)\% Processor Time"])
    );
}

#[test]
fn a_profile_of_wpa_6_3_is_exported() {
    let sandbox = busy(100, 0);
    sandbox.write(
        "old.wpaProfile",
        r#"<WpaProfile><AnalysisView><CpuSamplingGraphTreeItem><HdvViewModelPreset Name="Mine" KeyColumnCount="1">
        <HdvColumnViewModelPreset Name="Process" IsVisible="True" SortOrder="Ascending"/>
        <HdvColumnViewModelPreset Name="Weight (us)" IsVisible="True" AggregationMode="Sum"/>
        </HdvViewModelPreset></CpuSamplingGraphTreeItem></AnalysisView></WpaProfile>"#,
    );
    let file = sandbox.text(&["wpaexporter", "a.twl", "-profile", "old.wpaProfile"]);
    assert_eq!(
        std::fs::read_to_string(sandbox.path(file.trim())).unwrap(),
        "Process,Weight (us)\napp (10),200000\npool (90),1000\n"
    );
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_kernel_trace_is_scrubbed_of_its_machine_and_says_when_its_sampling_ended() {
    let file = corpus().join("etl/microsoft-perfview/net.4.5.x86.etl.zip");
    let (sandbox, file) = (Sandbox::new(), file.to_str().unwrap());
    let machine = sandbox.json(&["info", file])["machine"]["name"].as_str().unwrap().to_lowercase();
    let names_it =
        |file| sandbox.text(&["events", file, "--format", "csv"]).to_lowercase().contains(&machine);
    sandbox.text(&["convert", file, "-o", "a.twl", "--scrub"]);
    assert!(names_it(file) && !names_it("a.twl"));
    assert!(sandbox.run(&["report", "utilization", file]).stderr.contains("The last sample is at"));
}

#[test]
fn a_stack_is_broken_under_the_process_and_thread_frames_of_an_export() {
    let sandbox =
        Sandbox::with("a.folded", "Process64 app (1);Thread (1);BROKEN;app!f 1\napp!main;app!f 1\n");
    assert!(sandbox.text(&["stacks", "a.folded"]).contains("50.0% of stacks are BROKEN"));
}

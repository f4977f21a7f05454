//! Every way of asking about a part of a trace, or about one of its events, gives the same answer.

use serde_json::json;

use super::json::{answer, answer_in};
use super::totals;
use crate::compat::words;
use crate::scene::{MS, Scene};
use crate::support::{Sandbox, row};

#[test]
fn a_range_takes_its_own_part_of_a_long_slice() {
    let slice = |name, from_s: u64, seconds: u64| json!({"ph": "X", "pid": 1, "tid": 1, "name": name, "ts": from_s * 1_000_000, "dur": seconds * 1_000_000});
    let sandbox = Sandbox::with(
        "a",
        json!([slice("load", 0, 4), slice("work", 4, 1), slice("save", 5, 5)]).to_string(),
    );
    let expected = json!([["load", 100 * MS], ["save", 200 * MS], ["work", 1000 * MS]]);
    let report = "report cpu_sampled --by function --sort function";
    assert_eq!(answer_in(&sandbox, &format!("{report} a --from 3.9 --to 5.2"), "function weight"), expected);
    for part in ["part.twl", "part.speedscope.json"] {
        sandbox.text(&words(&format!("convert a --from 3.9 --to 5.2 -o {part}")));
        assert_eq!(answer_in(&sandbox, &format!("{report} {part}"), "function weight"), expected, "{part}");
        assert_eq!((totals(&sandbox, &[part])["ROOT"].1 / 1e6).round(), 1300.0, "{part}");
    }
    assert_eq!(answer_in(&sandbox, "timeline part.twl --steps 1", "time_ns value"), json!([[3900 * MS, 1]]));
}

#[test]
fn a_trimmed_trace_counts_nothing_beyond_its_cuts() {
    let mut scene = Scene::new();
    let [sleeper, worker] = [10, 20].map(|pid| scene.thread("app", pid, pid));
    scene.wait(sleeper, 0..1000, "app!sleep", None);
    scene.run(worker, 0..1000, "app!work");
    let sandbox = scene.save();
    sandbox.text(&words("convert a.twl --from 0.2 --to 0.5 -o part.twl"));
    assert_eq!(
        answer_in(&sandbox, "report waits part.twl --where tid=10 --by tid", "duration_ns"),
        json!([[300 * MS]])
    );
    assert_eq!(
        (totals(&sandbox, &["part.twl", "--source", "waits", "--thread", "10"])["ROOT"].1 / 1e6).round(),
        300.0
    );
    assert_eq!(row(&sandbox.rows(&words("report processes part.twl")), "pid", 20)["cpu_ns"], 300 * MS);
}

fn script(events: &[(&str, &str, u32)]) -> String {
    let line = |(second, (program, event, period)): (u32, &(&str, &str, u32))| {
        format!("{program} {0}/{0} {second}.000000: {period} {event}: 10 f (a)\n", program.len())
    };
    (1..).zip(events).map(line).collect()
}

#[test]
fn clocks_add_up_only_where_they_cover_different_time() {
    let cpu_ns = |events: [&str; 2]| {
        answer(script(&events.map(|event| ("app", event, 1000))), "report processes a", "cpu_ns")
    };
    assert_eq!(cpu_ns(["cpu-clock", "task-clock"]), json!([[1000]]));
    assert_eq!(cpu_ns(["cpu-clock:u", "cpu-clock:k"]), json!([[2000]]));
}

#[test]
fn faults_are_no_use_of_a_cpu() {
    let text = script(&[
        ("faulty", "page-faults", 7),
        ("busy", "cpu-clock", 1_000_000_000),
        ("busy", "page-faults", 3),
    ]);
    assert_eq!(answer(&text, "timeline a --steps 1", "series value"), json!([["busy", 0.5]]));
    assert_eq!(
        answer(
            &text,
            "report samples a --by process --measure mean(weight) --process busy --sort event",
            "event mean_weight"
        ),
        json!([["cpu", 1_000_000_000], ["page-faults", 3]])
    );
}

#[test]
fn a_set_holds_one_event_and_an_archive_all_its_profiles() {
    let sandbox = Sandbox::new();
    for (file, event, period) in [("a", "cycles", 10), ("b", "cycles:u", 20), ("c", "cache-misses", 400)] {
        sandbox.write(file, script(&[("app", event, period)]));
    }
    sandbox.text(&words("fleet import a b c -o set"));
    assert_eq!(totals(&sandbox, &["set"])["ROOT"].1, 30.0);
    assert!(sandbox.run(&["stacks", "set"]).stderr.contains("another event"));

    let mut archive = zip::ZipWriter::new(std::fs::File::create(sandbox.path("both.zip")).unwrap());
    for (name, content) in
        [("perf.txt", script(&[("app", "cycles", 10)]).into_bytes()), ("a.prof", super::profiles::pstats())]
    {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, &content).unwrap();
    }
    archive.finish().unwrap();
    assert_eq!(
        answer_in(&sandbox, "report samples both.zip --by event --sort event", "event"),
        json!([["cycles"], ["time"]])
    );
}

#[test]
fn parts_merge_back_to_the_same_processes_and_waits() {
    let mut scene = Scene::new();
    let [parent, child] = [10, 20].map(|pid| scene.thread("app", pid, pid));
    scene.wait(parent, 0..600, "app!wait", Some(child));
    scene.run(parent, 600..1000, "app!work");
    let process = scene.writer.names.threads[child].process.unwrap();
    scene.writer.names.processes[process].end_ns = Some(400 * MS);
    let sandbox = scene.save();
    sandbox.text(&words("convert a.twl --to 0.5 -o first.twl"));
    sandbox.text(&words("convert a.twl --from 0.5 -o second.twl"));
    for table in ["waits", "processes", "threads"] {
        let count = |files: &[&str]| {
            sandbox.rows(&[&["sql", &format!("select count(*) from {table}")], files].concat())
        };
        assert_eq!(count(&["first.twl", "second.twl"]), count(&["a.twl"]), "{table}");
    }
}

#[test]
fn what_is_not_alike_or_has_no_times_is_refused() {
    let sandbox = Sandbox::with("cpu", script(&[("app", "cpu-clock", 1000), ("app", "cpu-clock", 1000)]));
    sandbox.write(
        "slices",
        json!([{"ph": "X", "pid": 1, "tid": 1, "name": "wait", "ts": 0, "dur": 50}]).to_string(),
    );
    sandbox.text(&words("fleet import cpu -o set"));
    for (line, cause) in [
        (&["diff", "slices", "cpu"][..], "cannot be compared"),
        (&["diff", "cpu", "cpu", "--source", "thread_time", "--fail-over", "5"], "CSWITCH"),
        (&["stacks", "set", "--to", "1"], "no times"),
        (&["sql", "select sum(weight) from costs", "set", "--process", "app"], "no process"),
    ] {
        let outcome = sandbox.run(line);
        assert!(outcome.code != Some(0) && outcome.stderr.contains(cause), "{line:?}: {}", outcome.stderr);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_range_takes_its_own_part_of_a_sleeping_threads_samples() {
    let file = crate::support::corpus().join("jfr/grafana-jfr-parser/FastSlow_2024_01_16_180855.jfr.gz");
    let (sandbox, file) = (Sandbox::new(), file.to_str().unwrap());
    sandbox.text(&["convert", file, "--from", "3", "--to", "6", "-o", "part.twl"]);
    let reported = sandbox.rows(&["report", "samples", file, "--by", "event", "--from", "3", "--to", "6"]);
    let seconds = [totals(&sandbox, &["part.twl"])["ROOT"].1, reported[0]["weight"].as_f64().unwrap()]
        .map(|ns| (ns / 1e9).round());
    assert_eq!(seconds, [33.0; 2]);
}

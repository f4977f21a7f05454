//! Files that other tools wrote.

use std::path::{Path, PathBuf};

use super::{EXPORTS, totals};
use crate::support::{Sandbox, row};

fn corpus(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("TRACEWELL_CORPUS").expect("TRACEWELL_CORPUS")).join(path)
}

fn files_under(path: &Path) -> Vec<String> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.display().to_string()],
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_profile_opens_with_the_samples_that_its_own_tool_counts() {
    let (sandbox, mut compared) = (Sandbox::new(), 0);
    let folders = ["perfdata", "perfscript", "perfcollect", "perfviewxml", "pprof", "speedscope", "chrome"];
    for file in folders
        .into_iter()
        .chain(["callgrind", "clang", "firefox", "jfr"])
        .flat_map(|folder| files_under(&corpus(folder)))
    {
        let refused = [".pb_text", ".buildids", ".linux.json", "timestamp.txt"];
        if refused.iter().any(|end| file.ends_with(end)) {
            assert_eq!(sandbox.run(&["info", &file]).code, Some(1), "{file}");
            continue;
        }
        let info = sandbox.json(&["info", &file]);
        let rows = |view: &str| {
            row(info["views"].as_array().unwrap(), "name", view)["rows"].as_u64().unwrap() as usize
        };
        let mut losses =
            info["diagnostics"].as_array().unwrap().iter().filter(|problem| problem["severity"] == "loss");
        assert!(
            rows("samples") > 0 && losses.all(|loss| loss["name"] == "perf_lost_records"),
            "{file}: {info}"
        );
        for (end, mark, view) in
            [(".pb_text", "sample_event {", "samples"), (".linux.json", "{\"n\":", "events")]
        {
            if let Ok(expected) = std::fs::read(format!("{file}{end}")) {
                assert_eq!(rows(view), String::from_utf8_lossy(&expected).matches(mark).count(), "{file}");
                compared += 1;
            }
        }
    }
    assert!(compared >= 11);
}

#[test]
#[ignore = "needs the corpus"]
fn tracepoints_have_typed_fields_and_perfcollect_maps_name_code() {
    let sandbox = Sandbox::new();
    let file = corpus("perfdata/microsoft-LinuxTracepoints/perf.data");
    let events =
        sandbox.text(&["report", "events", file.to_str().unwrap(), "--format", "json"]).replace('\\', "");
    assert!(events.contains(r#""prev_comm":"perf","prev_pid":2384,"prev_prio":120"#));
    assert!(events.contains("EventCppG") && events.contains(r#"{"enabled":true}"#));
    let file = corpus("perfcollect/microsoft-perfview/symbol-tests.trace.zip");
    let names = totals(&sandbox, &[file.to_str().unwrap()]);
    assert_eq!(names.keys().filter(|name| name.starts_with("mscorlib!")).count(), 3);
    assert_eq!(names["mscorlib.ni!?"], (1.0, 1.0));
}

#[test]
#[ignore = "needs the corpus"]
fn exports_of_real_profiles_read_back_to_the_same_totals() {
    let sandbox = Sandbox::new();
    for file in ["pprof/google-pprof/sample.cpu", "perfscript/jlfwong-speedscope/forks.linux-perf.txt"] {
        let file = corpus(file).display().to_string();
        let expected = totals(&sandbox, &[&file]);
        for name in EXPORTS {
            sandbox.text(&["convert", &file, "-o", name]);
            assert_eq!(totals(&sandbox, &[name]), expected, "{file} as {name}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn damage_to_perf_data_never_crashes() {
    let sandbox = Sandbox::new();
    for file in
        ["microsoft-LinuxTracepoints/pipe.data", "google-perf_data_converter/perf.data.lost_samples-4.4"]
    {
        let whole = std::fs::read(corpus("perfdata").join(file)).unwrap();
        for round in 1..40 {
            let mut bytes = whole[..whole.len() * (round + 20) / 60].to_vec();
            bytes
                .iter_mut()
                .skip(8 * round)
                .step_by(211 + 60 * round)
                .for_each(|byte| *byte ^= (round * 37) as u8);
            sandbox.write("damaged", bytes);
            let outcome = sandbox.run(&["info", "damaged"]);
            assert!(matches!(outcome.code, Some(0 | 1)), "{file}, round {round}: {}", outcome.stderr);
        }
    }
}

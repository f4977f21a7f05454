//! Sets of traces.

use serde_json::{Value, json};

use crate::commands::small_etl;
use crate::support::{Sandbox, column, corpus, row};

/// Runs of 60 functions that vary by 3% each, on machines whose speed varies by 2%. `scale` changes one function.
fn write_runs(sandbox: &Sandbox, build: u32, count: usize, scale: impl Fn(usize, usize) -> f64) {
    let mut random = fastrand::Rng::with_seed(build.into());
    let mut noise = |spread: f64| 1.0 + spread * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0);
    std::fs::create_dir_all(sandbox.path(format!("runs/build={build}"))).unwrap();
    for run in 0..count {
        let machine = noise(0.02);
        let line = |function| {
            let cost = 1e5 / (1 + function) as f64 * machine * noise(0.03) * scale(run, function);
            format!("main;part{};step{function:02} {cost:.0}\n", function % 7)
        };
        sandbox.write(&format!("runs/build={build}/{run}.txt"), (0..60).map(line).collect::<String>());
    }
}

#[test]
fn a_five_percent_regression_in_200_runs_is_named_and_noise_is_not() {
    let sandbox = Sandbox::new();
    write_runs(&sandbox, 9, 100, |_, _| 1.0);
    write_runs(&sandbox, 10, 100, |_, function| if function == 17 { 1.05 } else { 1.0 });
    write_runs(&sandbox, 11, 100, |run, function| if (run, function) == (42, 3) { 3.0 } else { 1.0 });
    write_runs(&sandbox, 12, 100, |_, _| 1.0);
    sandbox.text(&["fleet", "import", "runs", "-o", "set"]);

    let changed = |test| sandbox.rows(&["fleet", "diff", "set", "--base", "build = 9", "--test", test]);
    let found = changed("build = 10");
    assert_eq!(column(&found, "name"), json!(["step17"]));
    assert!((3.5..6.5).contains(&found[0]["change_percent"].as_f64().unwrap()));
    assert_eq!(changed("build = 12"), [] as [Value; 0]);

    let trend = sandbox.rows(&["fleet", "trend", "set", "--focus", "step17"]);
    assert_eq!(
        (column(&trend, "build"), column(&trend, "traces")),
        (json!(["9", "10", "11", "12"]), json!([100, 100, 100, 100]))
    );
    assert_eq!(trend[1]["inc"], found[0]["test"]);

    let odd = sandbox.rows(&["fleet", "outliers", "set"]);
    assert!(
        odd.len() == 1
            && odd[0]["name"] == "step03"
            && odd[0]["trace"].as_str().unwrap().ends_with("11/42.txt"),
        "{odd:?}"
    );
}

#[test]
fn a_clean_doubling_shows_in_three_runs() {
    let sandbox = Sandbox::new();
    for (set, cost) in [("old", 100), ("new", 200)] {
        std::fs::create_dir_all(sandbox.path(format!("runs/build={set}"))).unwrap();
        for run in 0..3 {
            sandbox.write(
                &format!("runs/build={set}/{run}.txt"),
                format!("main;parse {}\nmain;draw 200\n", cost + run),
            );
        }
    }
    sandbox.text(&["fleet", "import", "runs", "-o", "set"]);
    let found = sandbox.rows(&["fleet", "diff", "set", "--base", "build = old", "--test", "build = new"]);
    assert_eq!(column(&found, "name"), json!(["ROOT", "parse"]));
    assert!(sandbox.run(&["diff", "set", "set"]).stderr.contains("`tracewell fleet diff`"));
}

#[test]
fn an_import_skips_what_is_up_to_date_resumes_and_outlives_a_bad_file() {
    let sandbox = Sandbox::with("a.etl", small_etl("other.exe"));
    sandbox.write("b.etl", small_etl("third.exe"));
    sandbox.write("bad.etl", "nothing");
    let import =
        || column(&sandbox.rows(&["fleet", "import", "*.etl", "-o", "set", "--host", "lab"]), "status");
    assert_eq!(import(), json!(["imported", "imported", "failed"]));
    assert_eq!(import(), json!(["up to date", "up to date", "failed"]));

    // As if it had been stopped between the two files of one trace.
    std::fs::remove_file(sandbox.path("set/traces").read_dir().unwrap().next().unwrap().unwrap().path())
        .unwrap();
    assert_eq!(sandbox.rows(&["report", "costs", "set"]).len(), 1);
    assert_eq!(import().as_array().unwrap().iter().filter(|status| *status == "imported").count(), 1);

    let rows = sandbox.rows(&["stacks", "set"]);
    let cells = |name| ["inc", "which"].map(|column| row(&rows, "name", name)[column].clone());
    assert_eq!(
        [cells("ROOT"), cells("Process third")],
        [[json!(10_000_000), json!("KK")], [json!(1_000_000), json!("_4")]]
    );
    assert_eq!(
        row(&sandbox.rows(&["stacks", "set", "--where", "scenario = 1"]), "name", "Process third")["which"],
        "4"
    );
    let shared = "select count(distinct trace) n, host from costs where stack_has(stack, 'Process app') group by stack";
    assert!(sandbox.rows(&["sql", shared, "set"]).iter().all(|row| *row == json!({"n": 2, "host": "lab"})));
}

#[test]
fn a_scenario_set_names_its_files_by_its_patterns() {
    let xml = r#"<ScenarioSet><Scenarios files="runs\*-*.perfView.xml" namePattern="$2 of $1" excludePattern="skip"/></ScenarioSet>"#;
    let sandbox = Sandbox::with("all.scenarioSet.xml", xml);
    std::fs::create_dir_all(sandbox.path("runs/deep")).unwrap();
    for (file, metric) in [("a-one", 2), ("deep/b-two", 6), ("c-skip", 50)] {
        let stacks = format!(
            "<StackSource><Samples><Sample Metric=\"{metric}\">\nwork\nmain\n</Sample></Samples></StackSource>"
        );
        sandbox.write(&format!("runs/{file}.perfView.xml"), stacks);
    }
    let rows = sandbox.rows(&["stacks", "all.scenarioSet.xml"]);
    assert_eq!(
        ["work", "one of a", "two of b"].map(|name| row(&rows, "name", name)["inc"].clone()),
        [8, 2, 6]
    );
    assert_eq!(row(&rows, "name", "work")["which"], "6K");
}

#[test]
#[ignore = "needs the corpus, Java and pyspark"]
fn spark_with_two_executors_gives_the_embedded_totals() {
    let sandbox = Sandbox::new();
    let folders = ["etl/JeremyKuhne-filtrace", "chrome/jlfwong-speedscope/Chrome/65"]
        .map(|folder| corpus().join(folder));
    let [etl, chrome] = folders.each_ref().map(|folder| folder.to_str().unwrap());
    let job = concat!(env!("CARGO_MANIFEST_DIR"), "/../../spark/aggregate.py");
    let cluster = [
        "SPARK_LOCAL_IP=127.0.0.1",
        "spark-submit",
        "--master",
        "local-cluster[2,1,1024]",
        "--conf",
        "spark.ui.enabled=false",
    ];
    let options = [
        "--conf",
        "spark.sql.shuffle.partitions=2",
        job,
        etl,
        chrome,
        "--set",
        "shards",
        "-o",
        "sums",
        "--by",
        "date",
    ];
    sandbox
        .tool("env", &[&cluster[..], &options, &["--tracewell", env!("CARGO_BIN_EXE_tracewell")]].concat());
    sandbox.text(&["fleet", "import", etl, chrome, "-o", "embedded"]);
    let totals = |set| sandbox.rows(&["stacks", set, "--columns", "name,exc,inc,exc_count,inc_count"]);
    assert!(totals("embedded").len() > 20 && sandbox.rows(&["report", "costs", "embedded"]).len() == 5);
    assert_eq!(totals("sums"), totals("embedded"));
}

#[test]
#[ignore = "needs DuckDB"]
fn the_manuals_duckdb_query_runs_on_an_unzipped_trace() {
    let sandbox = Sandbox::with("a.etl", small_etl("other.exe"));
    sandbox.text(&["convert", "a.etl", "-o", "a.twl"]);
    let query = include_str!("../../../../docs/file-format.md")
        .split("```")
        .nth(1)
        .unwrap()
        .trim_start_matches("sql");
    let script = "import duckdb, sys, zipfile; zipfile.ZipFile('a.twl').extractall(); print(duckdb.sql(sys.argv[1]).fetchall())";
    assert_eq!(sandbox.tool("python3", &["-c", script, query]).trim(), "[('app', 0.004), ('other', 0.001)]");
}

#[test]
#[ignore = "needs Java and pyspark"]
fn the_spark_job_replaces_only_its_own_sums() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("shared/traces")).unwrap();
    std::fs::create_dir_all(sandbox.path("other/stacks")).unwrap();
    sandbox.write("shared/traces/a.folded", "main;parse 5\n");
    sandbox.write("shared/traces/copy.folded", "main;parse 5\n");
    sandbox.write("other/stacks/notes.txt", "mine");
    let sum_into = |output| {
        let mut job = std::process::Command::new("python3");
        job.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../spark/aggregate.py"));
        job.args([
            "shared/traces",
            "--set",
            "shared/set",
            "-o",
            output,
            "--tracewell",
            env!("CARGO_BIN_EXE_tracewell"),
        ]);
        let cluster = "--master local[1] --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=1 pyspark-shell";
        job.env("SPARK_LOCAL_IP", "127.0.0.1").env("PYSPARK_SUBMIT_ARGS", cluster);
        crate::support::Outcome::of(job.current_dir(sandbox.path("")))
    };
    for (output, reason) in [("shared", "is an input"), ("other", "is not part of an earlier sum")] {
        let outcome = sum_into(output);
        assert!(outcome.code != Some(0) && outcome.stderr.contains(reason), "{}", outcome.stderr);
    }
    assert!(
        sandbox.path("shared/traces/a.folded").exists() && sandbox.path("other/stacks/notes.txt").exists()
    );

    for total in [5, 7] {
        let outcome = sum_into("sums");
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
        assert_eq!(row(&sandbox.rows(&["stacks", "sums"]), "name", "ROOT")["inc"], total);
        sandbox.write("shared/traces/b.folded", "main;draw 2\n");
    }
    sandbox.write("sums/traces/notes.txt", "mine");
    assert!(sum_into("sums").stderr.contains("notes.txt is not part of an earlier sum"));
}

//! `stacks` and `diff`, on folded input.

use serde_json::{Value, json};

use crate::commands::small_etl;
use crate::support::{Sandbox, column, row};

const PROFILE: &str =
    "app!main;app!run;my-lib!parse;my-lib!scan 30\napp!main;my-lib!parse 10\napp!main;app!log 2\n";

fn costs(rows: &[Value]) -> Vec<String> {
    rows.iter()
        .map(|row| format!("{} {}/{}", row["name"].as_str().unwrap(), row["exc"], row["inc"]))
        .collect()
}

fn view(options: &[&str]) -> Vec<String> {
    costs(&Sandbox::with("a", PROFILE).rows(&[&["stacks", "a"], options].concat()))
}

#[test]
fn each_view_and_option_reaches_the_engine() {
    assert_eq!(view(&["--view", "module"]), ["module my-lib 40/40", "module app 2/42", "ROOT 0/42"]);
    assert_eq!(view(&["--view", "callees", "--focus", "PARSE"]), ["my-lib!parse 10/40", "my-lib!scan 30/30"]);
    assert_eq!(view(&["--view", "callers", "--focus", "log"]), ["app!log 2/2", "app!main 0/2", "ROOT 0/2"]);
    assert_eq!(
        view(&["--view", "caller-callee", "--focus", "run"]),
        ["app!main 0/30", "app!run 0/30", "my-lib!parse 0/30"]
    );
    assert_eq!(view(&["--fold", "lib", "--exclude", "log", "--include", "run"])[0], "app!run 30/30");
    assert_eq!(view(&["--fold-percent", "5%"])[2], "app!main 2/42");
    assert_eq!(view(&["--grouping", "module-entries"])[0], "module my-lib <<my-lib!parse>> 40/40");
    assert_eq!(view(&["--group", "lib!->L", "--flatten"]), ["L 40/40", "app!log 2/2", "ROOT 0/42"]);
    assert_eq!(
        view(&["--group", "lib!->L", "--drill-into", "L", "--regroup", ""])[..3],
        ["my-lib!scan 30/30", "my-lib!parse 10/40", "ROOT 0/40"]
    );
}

#[test]
fn drills_follow_one_another_each_under_its_own_patterns() {
    let library = r#"{"name":"L","group":["lib!->L"]}"#;
    assert_eq!(
        view(&["--within", library, "--within", "app!run", "--fold", "scan"])[0],
        "my-lib!parse 30/30"
    );
    assert_eq!(view(&["--within", r#"{"name":"my-lib!parse","exclusive":true}"#])[0], "my-lib!parse 10/10");
    assert!(!view(&["--view", "callers", "--focus", "parse", "--whole-name"]).concat().contains("parse"));
    let sandbox = Sandbox::with("a", PROFILE);
    assert!(sandbox.run(&["stacks", "a", "--within", "parse"]).stderr.contains("whole name"));
    assert_eq!(sandbox.run(&["stacks", "a", "--within", r#"{"name":"L","grup":[]}"#]).code, Some(2));
}

#[test]
fn a_list_is_sorted_by_any_column_and_a_tree_refuses() {
    assert_eq!(view(&["--sort", "name", "--find", "app!"]), ["app!log 2/2", "app!main 0/42", "app!run 0/30"]);
    assert_eq!(view(&["--sort=-inc", "--find", "app!"]), ["app!main 0/42", "app!run 0/30", "app!log 2/2"]);
    let sandbox = Sandbox::with("a", PROFILE);
    for wrong in [&["--sort", "name", "--view", "tree"][..], &["--sort", "nothing"]] {
        let outcome = sandbox.run(&[&["stacks", "a"], wrong].concat());
        assert_eq!((outcome.code, &*outcome.stdout), (Some(2), ""), "{}", outcome.stderr);
    }
}

#[test]
fn threads_are_chosen_by_id_or_by_name() {
    let sample = |thread, tid, function| {
        format!("{thread} 7/{tid} 1.0{tid}: 1 cycles:\n\t10 {function} (/bin/app)\n\n")
    };
    let samples = [sample("app", 7, "draw"), sample("saver", 8, "save"), sample("loader", 9, "load")];
    let sandbox = Sandbox::with("a", samples.concat());
    let functions = |threads: &[&str]| {
        column(
            &sandbox.rows(&[&["stacks", "a", "--find", "app!", "--sort", "name"], threads].concat()),
            "name",
        )
    };
    assert_eq!(functions(&["--thread", "8"]), json!(["app!save"]));
    assert_eq!(functions(&["--thread", "loader", "--tid", "7"]), json!(["app!draw", "app!load"]));
    let outcome = sandbox.run(&["stacks", "a", "--thread", "nobody"]);
    assert!(outcome.code != Some(0) && outcome.stderr.contains("nobody"), "{}", outcome.stderr);
}

#[test]
fn an_output_has_the_format_of_its_name_and_replaces_only_its_like() {
    let sandbox = Sandbox::with("a", PROFILE);
    let read = |file| std::fs::read_to_string(sandbox.path(file)).unwrap();
    for (file, format) in
        [("b.csv", "csv"), ("b.JSON", "json"), ("b.folded", "folded"), ("b.svg", "svg"), ("b.txt", "table")]
    {
        assert_eq!(sandbox.text(&["stacks", "a", "-o", file]), "");
        sandbox.text(&["stacks", "a", "-o", file, "--exclude", "log"]);
        assert_eq!(read(file), sandbox.text(&["stacks", "a", "--exclude", "log", "--format", format]));
    }
    sandbox.write("notes.csv", "my,own\n");
    for (file, content) in [("notes.csv", "my,own\n"), ("a", PROFILE)] {
        assert_ne!(sandbox.run(&["stacks", "a", "-o", file]).code, Some(0));
        assert_eq!(read(file), content);
    }
}

#[test]
fn every_grouping_is_valid_and_just_my_app_knows_the_folder() {
    let sandbox = Sandbox::with("a.etl", small_etl("other"));
    sandbox.write("b", PROFILE);
    for preset in tracewell_analysis::stacks::PRESETS.iter().skip(1) {
        assert_eq!(
            row(&sandbox.rows(&["stacks", "a.etl", "--grouping", preset.name]), "name", "ROOT")["inc_count"],
            5
        );
        assert_eq!(
            row(&sandbox.rows(&["stacks", "b", "--grouping", preset.name]), "name", "ROOT")["inc"],
            42
        );
    }
    let rows = sandbox.rows(&["stacks", "a.etl", "--grouping", "just-my-app", "--process", "app"]);
    assert_eq!(
        (&rows[0]["name"], &row(&rows, "name", "OTHER <<ntdll!?>>")["inc_count"]),
        (&json!("work!?"), &json!(3))
    );
    assert_eq!(rows[0]["when"].as_str().unwrap().matches(|step| step != '_').count(), 6);
}

#[test]
fn a_bad_pattern_or_an_unclear_focus_is_explained() {
    let sandbox = Sandbox::with("a", PROFILE);
    let outcome = sandbox.run(&["stacks", "a", "--group", "a->b;{%!->c"]);
    assert_eq!(
        (outcome.code, &*outcome.stderr),
        (Some(2), "tracewell: this `{` is never closed\n  a->b;{%!->c\n       ^\n")
    );
    let outcome = sandbox.run(&["stacks", "a", "--view", "callers", "--focus", "my-lib"]);
    assert!(outcome.code == Some(2) && outcome.stderr.contains("`my-lib!scan`"), "{}", outcome.stderr);
}

#[test]
fn a_flame_graph_keeps_names_as_text() {
    let svg = Sandbox::with("a", "main;<script>x</script> 3\nmain;step 2 1.5\n")
        .text(&["stacks", "a", "--format", "svg"]);
    assert!(
        svg.contains("&lt;script&gt;x&lt;/script&gt; (3,000 thousandths, 66.67%)")
            && !svg.contains("<script>x"),
        "{svg}"
    );
    assert!(svg.contains("step\u{a0}2 (") && svg.contains("33.33%"));
}

#[test]
fn stack_tags_are_read_as_wpa_or_powershell_saves_them() {
    let tags = r#"<?xml version="1.0"?><Tag Name=""><Tag Name="Text"><Tag Name="Scan" Priority="2">
        <Entrypoint Module="MY-*.dll" Method="sc*"/></Tag></Tag></Tag>"#;
    let sandbox = Sandbox::with("a", PROFILE);
    sandbox.write("plain", tags);
    sandbox.write(
        "utf16",
        format!("\u{feff}\r\n{tags}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    for file in ["plain", "utf16"] {
        assert_eq!(
            sandbox.text(&["stacks", "a", "--stack-tags", file, "--format", "folded"]),
            "Text;Scan 30\nOther 12\n"
        );
    }
    assert!(
        sandbox.run(&["stacks", "a", "--stack-tags", "a"]).stderr.contains("a: it is not well-formed XML")
    );
}

#[test]
#[ignore = "needs the corpus"]
fn real_stack_tag_files_keep_the_total() {
    let (sandbox, corpus) = (
        Sandbox::with("a", "x!main;clr!WKS::GCHeap::GarbageCollect 7\nx!main 1\n"),
        crate::support::corpus(),
    );
    let folders = std::fs::read_dir(corpus.join("stacktags"))
        .unwrap()
        .flat_map(|folder| folder.unwrap().path().read_dir().unwrap());
    let files: Vec<_> = folders
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().unwrap() == "stacktags")
        .collect();
    let mut tagged = 0;
    for file in &files {
        let rows = sandbox.rows(&["stacks", "a", "--stack-tags", file.to_str().unwrap()]);
        assert_eq!(row(&rows, "name", "ROOT")["inc"], 8);
        tagged += usize::from(rows[0]["name"] != "Other");
    }
    assert!(tagged >= 3, "{tagged} of {}", files.len());
}

fn run_of(pid: u32, folder: &str, work: u32, other: u32) -> String {
    let top = format!("Process64 my-app ({pid}) Args: -x;Thread ({pid}) CPU={work}ms;{folder}/app!main");
    format!("{top};{folder}/app!work {work}\n{top};{folder}/app!other {other}\n")
}

#[test]
fn a_diff_is_blind_to_ids_and_folders() {
    let sandbox = Sandbox::with("base", run_of(1, "/old", 20, 80));
    sandbox.write("test", run_of(2, "/new", 40, 80));
    let rows = sandbox.rows(&["diff", "base", "test"]);
    assert_eq!(
        costs(&rows),
        [
            "app!work 20/20",
            "Process my-app 0/20",
            "ROOT 0/20",
            "Thread 0/20",
            "app!main 0/20",
            "app!other 0/0"
        ]
    );
    assert_eq!((&rows[0]["base_exc"], &rows[0]["test_exc"]), (&json!(20), &json!(40)));
    assert_eq!(sandbox.rows(&["diff", "base", "test", "--keep-ids"]).len(), 8);
    assert_eq!(sandbox.rows(&["diff", "base", "test", "--view", "overweight"])[0]["overweight_percent"], 500);
    assert!(
        sandbox
            .text(&["diff", "base", "test", "--format", "svg"])
            .contains("app!work (40 samples, 33.33%; +")
    );
}

#[test]
fn a_diffs_patterns_see_threads_names_and_arguments_and_no_id_of_one_side() {
    let run = |pid: u32, work: u32| {
        let thread = |tid, name| {
            format!("Process64 app ({pid}) Args: --fast;Thread ({tid}) CPU={work}ms ({name});app!work")
        };
        format!(
            "{} {work}\n{} 7\nProcess64 System (4) Args: ;kernel!idle 100\n",
            thread(pid, "ui"),
            thread(pid + 1, "pool")
        )
    };
    let sandbox = Sandbox::with("base", run(50, 20));
    sandbox.write("test", run(60, 45));
    for (option, pattern, totals) in [
        ("--include", "(ui)", [20, 45]),
        ("--exclude", "pool", [120, 145]),
        ("--include", "fast", [27, 52]),
        ("--exclude", "System (4)", [27, 52]),
        ("--include", "@^Process app$", [27, 52]),
    ] {
        let rows = sandbox.rows(&["diff", "base", "test", option, pattern]);
        assert_eq!(
            ["base_inc", "test_inc"].map(|side| row(&rows, "name", "ROOT")[side].clone()),
            totals,
            "{pattern}"
        );
    }
    for (option, pattern) in [("--exclude", "app (50)"), ("--within", "Thread (61) CPU=45ms (pool)")] {
        assert!(
            sandbox.run(&["diff", "base", "test", option, pattern]).stderr.contains("by its number"),
            "{pattern}"
        );
    }
}

#[test]
fn a_diffs_sides_are_folded_as_its_change_is_and_its_verdict_not_at_all() {
    let sandbox = Sandbox::with("base", "app!main;app!big 9000\napp!main;app!small 500\napp!main 100\n");
    sandbox.write("test", "app!main;app!big 19000\napp!main;app!small 900\napp!main 100\n");
    let rows = sandbox.rows(&["diff", "base", "test", "--fold-percent", "10"]);
    assert_eq!(
        ["exc", "base_exc", "test_exc"].map(|name| row(&rows, "name", "app!main")[name].clone()),
        [400, 600, 1000]
    );
    let gate = sandbox.run(&[
        "diff",
        "base",
        "test",
        "--fold-percent",
        "10",
        "--focus",
        "small",
        "--fail-over",
        "5",
        "--view",
        "overweight",
    ]);
    assert_eq!(gate.code, Some(3), "{}", gate.stderr);
}

#[test]
fn the_gate_judges_the_same_samples_whatever_the_table_folds_or_groups() {
    let sandbox = Sandbox::with("base", "m!main;m!a 1000\nm!main;m!b 400\nm!main 100\n");
    sandbox.write("test", "m!main;m!a 3000\nm!main;m!b 400\nm!main 100\n");
    let gate = |options: &str| {
        sandbox.run(&crate::compat::words(&format!("diff base test --fail-over 5 {options}"))).code
    };
    assert_eq!(gate("--fold-percent 20 --drill-into-exclusive main"), Some(0));
    assert_eq!([gate("--view module --focus m!a"), gate("--view module --focus m!b")], [Some(3), Some(0)]);
}

#[test]
fn explain_names_the_process_that_has_most_of_a_function() {
    let stack = |pid, caller, count| format!("Process64 app ({pid}) Args: ;m!{caller};m!hot {count}\n");
    let sandbox = Sandbox::with("a", stack(9, "main", 40) + &stack(9, "other", 30) + &stack(11, "third", 50));
    assert!(sandbox.text(&["explain", "a"]).contains("mostly in app (9)"));
}

#[test]
fn functions_of_one_name_in_two_modules_are_not_blamed_together() {
    let sandbox = Sandbox::with("base", "a!init 1000\nb!init 1000\na!hot 1000\n");
    sandbox.write("test", "a!init 1300\nb!init 1300\na!hot 1500\n");
    assert!(
        sandbox.run(&["diff", "base", "test", "--fail-over", "5"]).stderr.contains("a!hot grew most, by 500")
    );
}

#[test]
fn a_process_is_also_chosen_by_its_name_in_a_comparison() {
    let sandbox = Sandbox::with("a", run_of(1, "/old", 20, 80) + "other 5\n");
    for (option, name, total) in [("--exclude", "@^Process my-app$", 5), ("--within", "Process my-app", 100)]
    {
        assert_eq!(row(&sandbox.rows(&["stacks", "a", option, name]), "name", "ROOT")["inc"], total);
    }
}

#[test]
fn what_chooses_a_function_chooses_its_lines() {
    let frames = json!([{"name": "f", "file": "a.js", "line": 3}, {"name": "f", "file": "a.js", "line": 4}, {"name": "g"}]);
    let profile =
        json!({"type": "sampled", "unit": "none", "samples": [[0], [1], [2]], "weights": [1, 2, 4]});
    let sandbox =
        Sandbox::with("a", json!({"shared": {"frames": frames}, "profiles": [profile]}).to_string());
    for choice in [["--within", "f"], ["--drill-into", "f"], ["--include", "@^f$"]] {
        let rows = sandbox.rows(&[&["stacks", "a", "--view", "line", "--focus", "f"][..], &choice].concat());
        assert_eq!(
            (column(&rows, "line"), column(&rows, "exc")),
            ([3, 4].into(), [1, 2].into()),
            "{choice:?}"
        );
    }
}

#[test]
fn the_gate_fails_only_on_a_rise_beyond_the_limit_and_the_noise() {
    let gate = |base: &[u32], test: &[u32]| {
        let sandbox = Sandbox::new();
        for (side, runs) in [("base", base), ("test", test)] {
            std::fs::create_dir(sandbox.path(side)).unwrap();
            runs.iter().zip(1..).for_each(|(&work, pid)| {
                sandbox.write(&format!("{side}/{pid}"), run_of(pid, side, work, work / 4))
            });
        }
        let outcome = sandbox.run(&["diff", "base", "test", "--fail-over", "5"]);
        (outcome.code.unwrap(), outcome.stderr)
    };
    let (code, message) = gate(&[8000], &[8800]);
    assert!(code == 3 && message.contains("app!work grew most, by 800"), "{message}");
    assert_eq!(gate(&[8000, 8040, 7960], &[8800, 8700, 8900]).0, 3);
    for (base, test) in [(&[8000][..], &[8300][..]), (&[8000], &[4000])] {
        assert!(matches!(gate(base, test), (0, message) if message.starts_with("Passed")));
    }
    for (base, test) in [(&[40][..], &[44][..]), (&[6000, 8000, 10_000], &[6800, 8800, 10_800])] {
        assert!(matches!(gate(base, test), (0, message) if message.contains("within the noise")));
    }
    assert!(matches!(gate(&[8000], &[0]), (1, message) if message.contains("nothing to measure")));
}

#[test]
fn a_gate_on_one_function_blames_only_what_that_calls() {
    let sandbox = Sandbox::with("base", "main;parse;scan 4000\nmain;draw 4000\n");
    sandbox.write("test", "main;parse;scan 6000\nmain;draw 9000\n");
    let gate = |focus| sandbox.run(&["diff", "base", "test", "--fail-over", "5", "--focus", focus]);
    let outcome = gate("parse");
    assert!(
        outcome.code == Some(3) && outcome.stderr.contains("scan grew most, by 2,000"),
        "{}",
        outcome.stderr
    );
    let outcome = gate("prase");
    assert!(outcome.code == Some(1) && outcome.stderr.contains("called `prase`"), "{}", outcome.stderr);
}

#[test]
fn a_lossy_trace_does_not_pass_the_gate() {
    let (sandbox, whole) = (Sandbox::with("whole", small_etl("other")), small_etl("other"));
    let last_record = whole.iter().rposition(|&byte| byte == b'e').unwrap();
    sandbox.write("cut", &whole[..last_record]);
    assert_eq!(sandbox.run(&["diff", "whole", "whole", "--fail-over", "5"]).code, Some(0));
    let outcome = sandbox.run(&["diff", "whole", "cut", "--fail-over", "5"]);
    assert!(outcome.code == Some(1) && outcome.stderr.contains("cut lost data"), "{}", outcome.stderr);
}

#[test]
#[ignore = "needs root and gcc"]
fn a_planted_slowdown_in_a_rebuilt_binary_is_named() {
    // Each function spins for a set amount of CPU time, so that the machine's speed plays no part.
    let source = "#include <time.h>
        #define SPIN(name, ms) __attribute__((noinline)) void name(void) { clock_t end = clock() + ms * 1000; \
            while (clock() < end) for (volatile int i = 0; i < 100000; i++); }
        SPIN(steady, 600) SPIN(planted, (200 + EXTRA))
        int main(void) { steady(); planted(); return 0; }";
    let sandbox = Sandbox::with("a.c", source);
    for (side, extra) in [("base", "-DEXTRA=0"), ("same", "-DEXTRA=0"), ("slow", "-DEXTRA=80")] {
        std::fs::create_dir(sandbox.path(side)).unwrap();
        sandbox.tool("gcc", &["-O2", extra, "a.c", "-o", "app"]);
        // With two runs a side, one that is a twentieth off widens the noise past the planted rise.
        for run in 0..4 {
            // The buffer holds a whole run, since a trace that lost samples fails the gate.
            let trace = format!("{side}/{run}.twl");
            sandbox.text(&["record", "--hz", "4000", "--buffer", "512M", "-o", &trace, "--", "./app"]);
        }
    }
    let outcome = sandbox.run(&["diff", "base", "slow", "--fail-over", "5"]);
    assert!(
        outcome.code == Some(3) && outcome.stderr.contains("app!planted grew most"),
        "{}",
        outcome.stderr
    );
    let outcome = sandbox.run(&["diff", "base", "same", "--fail-over", "5"]);
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
}

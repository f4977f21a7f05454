//! A full disk, a closed pipe, an interruption, a rival and a damaged cache.

use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Stdio;

use crate::commands::small_etl;
use crate::support::{Outcome, Sandbox, after};

/// Files can grow to one block. Past that a write fails, as on a full disk, or without the trap kills the writer.
const FULL_DISK: &str = "trap '' XFSZ; ulimit -f 1";
const KILLED_WHILE_WRITING: &str = "ulimit -c 0; ulimit -f 1";

fn names_in(folder: PathBuf) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn mode(path: PathBuf) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_file_is_written_whole_or_not_at_all_and_only_for_its_owner() {
    let sandbox = crate::compat::trace();
    sandbox.write(
        "p",
        crate::compat::profiles::WPA_PROFILE
            .replace(r#"Name="By waker" KeyColumnCount="3""#, r#"Name="a""#)
            .replace("c58f5fea", "00000000")
            .replace(r#"Name="../Stacks" KeyColumnCount="1""#, r#"Name="b""#),
    );
    for (line, output) in [
        ("convert a.twl -o out.twl", "out.twl"),
        ("convert a.twl -o out.json", "out.json"),
        ("xperf -i a.twl -o out.csv", "out.csv"),
        ("xperf -i a.twl -a dumper -ao out.csv", "out.csv"),
        ("wpaexporter a.twl -profile p", "CPU_Usage_(Sampled)_b.csv"),
        ("perfview UserCommand DumpEventsAsXml a.twl", "a.etl.xml"),
    ] {
        let arguments: Vec<_> = line.split(' ').collect();
        sandbox.text(&arguments);
        let earlier = std::fs::read(sandbox.path(output)).unwrap();
        let before = names_in(sandbox.path(""));
        let full = sandbox.run_after(FULL_DISK, &arguments);
        let message = full.stderr.lines().last().unwrap_or_default();
        assert!(
            full.code == Some(1) && message.contains(output) && message.contains("os error 27"),
            "{line}: {message}"
        );
        assert_eq!(sandbox.run_after(KILLED_WHILE_WRITING, &arguments).code, None, "{line}");
        assert_eq!(std::fs::read(sandbox.path(output)).unwrap(), earlier, "{line}");
        assert_eq!(names_in(sandbox.path("")), before, "{line}");
        sandbox.text(&arguments);
        assert_eq!(mode(sandbox.path(output)), 0o600, "{line}");
    }
}

#[test]
fn a_closed_pipe_is_no_failure_and_a_full_one_is() {
    let sandbox = crate::compat::trace();
    for line in [
        "info a.twl",
        "report samples a.twl --format csv",
        "events a.twl --format json",
        "stacks a.twl --format svg",
        "convert a.twl -o - --format twl",
        "convert a.twl -o - --format speedscope",
        "convert a.twl -o - --format firefox",
        "convert a.twl -o - --format chrome",
        "convert a.twl -o - --format pprof",
        #[cfg(feature = "viewer")]
        "convert a.twl -o - --format html",
        "xperf -i a.twl",
        "setup completions bash",
    ] {
        let (mut command, (_, closed)) =
            (sandbox.command(&line.split(' ').collect::<Vec<_>>()), std::io::pipe().unwrap());
        let outcome = Outcome::of(command.stdout(closed));
        assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""), "{line}");
        let outcome = Outcome::of(&mut after("exec >/dev/full", &command));
        assert!(
            outcome.code == Some(1) && outcome.stderr.contains("No space left"),
            "{line}: {}",
            outcome.stderr
        );
    }
}

/// With a trace that is large enough to be cached.
fn large() -> Sandbox {
    let sandbox = Sandbox::with("a.etl", small_etl("other"));
    std::fs::File::options().write(true).open(sandbox.path("a.etl")).unwrap().set_len(33 << 20).unwrap();
    sandbox
}

const QUESTION: [&str; 5] = ["report", "samples", "a.etl", "--format", "csv"];

#[test]
fn an_import_that_is_interrupted_or_has_rivals_leaves_one_whole_copy() {
    let (sandbox, imports) = (large(), "cache/imports");
    assert_eq!(sandbox.run_after(KILLED_WHILE_WRITING, &QUESTION).code, None);
    let expected = sandbox.run_after(FULL_DISK, &QUESTION).stdout;
    assert_eq!((expected.lines().count(), names_in(sandbox.path(imports)).len()), (7, 0));

    let rivals = [(); 4].map(|()| sandbox.command(&QUESTION).stdout(Stdio::piped()).spawn().unwrap());
    rivals
        .into_iter()
        .for_each(|rival| assert_eq!(rival.wait_with_output().unwrap().stdout, expected.as_bytes()));
    let [copy] = &names_in(sandbox.path(imports))[..] else { panic!("expected one copy") };
    assert_eq!([mode(sandbox.path(imports)), mode(sandbox.path(imports).join(copy))], [0o700, 0o600]);
    assert_eq!(sandbox.text(&QUESTION), expected);
}

#[test]
fn a_cached_copy_whose_rows_are_damaged_gives_no_wrong_answer_and_is_replaced() {
    // So many samples that their table's first block is not the one with its index, which opening reads.
    let mut random = fastrand::Rng::with_seed(1);
    let lines: String = (0..8000).map(|_| format!("main;work {}\n", random.f64())).collect();
    let sandbox = Sandbox::with("a", format!("{lines}#{}", " ".repeat(32 << 20)));
    let expected = sandbox.text(&["stacks", "a"]);
    let copy = sandbox.path("cache/imports").join(&names_in(sandbox.path("cache/imports"))[0]);
    let table =
        std::fs::read(&copy).unwrap().windows(15).position(|name| name == b"samples.parquet").unwrap();
    std::fs::File::options()
        .write(true)
        .open(&copy)
        .unwrap()
        .write_all_at(b"damage", table as u64 + 1000)
        .unwrap();

    let outcome = sandbox.run(&["stacks", "a"]);
    assert!(
        outcome.code == Some(1) && outcome.stderr.contains("has been removed; run the command again"),
        "{}",
        outcome.stderr
    );
    assert_eq!(sandbox.text(&["stacks", "a"]), expected);
}

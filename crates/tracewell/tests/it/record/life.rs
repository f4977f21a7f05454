//! How a recording starts and ends, and what it prints.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::{SPLIT, Scene, TRACEWELL};

#[test]
fn an_unusable_output_is_found_before_the_command_runs() {
    let scene = Scene::new();
    for output in ["missing/out.twl", ".", "new/", &"long".repeat(100)] {
        let result = scene.run(&["-o", output, "--", "touch", "ran"]);
        assert_eq!(result.code, Some(125));
        assert!(result.stderr.contains(&format!("cannot write {output}")), "{}", result.stderr);
        assert!(!scene.path("ran").exists());
    }
}

#[test]
#[ignore = "needs root"]
fn root_writes_through_no_link_of_another_users() {
    let scene = Scene::new();
    let exchange = "int main(int argc, char **argv) { return renameat2(AT_FDCWD, argv[1], AT_FDCWD, argv[2], RENAME_EXCHANGE); }";
    scene.compile("exchange", exchange, &[]);
    scene.script(
        r#"mkdir private; echo kept >private/file
        ln -s private folder; ln -s private/file trace.twl; ln -s private trace.twl.journal; chown -h 65534 folder trace.twl*
        tw record -o folder/new.twl -- true 2>&1 | grep "folder is another user's link"
        tw record --force -- true; test ! -L trace.twl
        # The journal is swapped for a link while it is being written. The warning shows that a write met the link.
        tw record --on CSWITCH -o swapped.twl -- sh -c 'until test -s swapped.twl.journal/*.generation; do sleep 0.05; done
            touch private/00000000.generation private/00000000.open
            ln -s private link; ./exchange link swapped.twl.journal; exec sleep 600' 2>said
        grep 'its journal could not be written' said; tw info swapped.twl
        test "$(ls private | xargs)" = '00000000.generation 00000000.open file'; test "$(cat private/*)" = kept"#,
    );
}

#[test]
#[ignore = "needs perf events"]
fn a_recorder_that_is_killed_while_sealing_leaves_its_journal_and_no_file() {
    let scene = Scene::new();
    // The journal fits in this size, and the finished file does not.
    let outcome = scene.0.run_after("ulimit -c 0; ulimit -f 16", &["record", "--", "sh", "-c", "exit 3"]);
    assert_eq!(outcome.code, None, "{}", outcome.stderr);
    let left: Vec<_> = scene.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["trace.twl.journal"]);
    assert_eq!(
        crate::support::row(&scene.0.rows(&["report", "processes", "trace.twl"]), "name", "sh")["exit_code"],
        3
    );
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    for arguments in [&["--hz", "0", "--", "true"][..], &["--hz", "1000000", "--", "true"], &["--"]] {
        assert_eq!(Scene::new().run(arguments).code, Some(2));
    }
}

#[test]
#[ignore = "needs perf events"]
fn the_status_is_the_commands() {
    let scene = Scene::new();
    for (script, expected) in [("exit 0", 0), ("exit 3", 3), ("kill -9 $$", 137)] {
        assert_eq!(scene.run(&["--", "sh", "-c", script]).code, Some(expected));
        assert_eq!(scene.trace().processes("sh")[0].exit_code, Some(expected.into()));
    }
}

#[test]
#[ignore = "needs perf events"]
fn a_command_that_cannot_run_leaves_the_earlier_trace() {
    let scene = Scene::new();
    scene.record(&["true"]);
    scene.0.write("text", "not a program");
    let earlier = std::fs::read(scene.path("trace.twl")).unwrap();
    for (command, expected) in [("no-such-program", 127), ("./text", 126)] {
        let result = scene.run(&["--", command]);
        assert_eq!(result.code, Some(expected));
        assert!(result.stderr.contains(command));
    }
    assert_eq!(std::fs::read(scene.path("trace.twl")).unwrap(), earlier);
    assert_eq!(scene.path("").read_dir().unwrap().count(), 2);
}

#[test]
#[ignore = "needs perf events"]
fn the_summary_stays_out_of_the_commands_output() {
    let scene = Scene::with(SPLIT);
    let result =
        scene.run(&["--hz", "250", "-o", "my run.twl", "--", "sh", "-c", "./program 200; echo done"]);
    assert_eq!(result.stdout, "done\n");
    for expected in ["heavy", "light", "tracewell stacks 'my run.twl'"] {
        assert!(result.stderr.contains(expected), "{}", result.stderr);
    }
    assert_eq!(scene.path("my run.twl").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    std::fs::rename(scene.path("my run.twl"), scene.path("trace.twl")).unwrap();
    let recorded = scene.trace();
    assert!(recorded.samples.iter().all(|sample| sample.weight == 4e6));
}

#[test]
#[ignore = "needs perf events"]
fn a_signal_ends_the_recording_with_a_good_file() {
    // It waits for its input to close, so it cannot outlive the test.
    let scene = Scene::with(
        r#"#include <signal.h>
         #include <stdio.h>
         KEEP void work(void) { spin(200); }
         int main(int argc, char **argv) {
             if (argc > 1) signal(SIGTERM, SIG_IGN);
             work();
             puts("ready");
             fflush(stdout);
             getchar();
         }"#,
    );
    // A minus sign sends to the whole group, as Ctrl-C does.
    for (signal, group, ignores, expected) in
        [("INT", "-", false, 130), ("INT", "", false, 130), ("TERM", "", false, 143), ("TERM", "", true, 143)]
    {
        let mut command = scene.command(TRACEWELL);
        command.args(["record", "--", "./program"]).args(ignores.then_some("ignore")).process_group(0);
        let mut recorder =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let _input = recorder.stdin.take();
        assert_eq!(BufReader::new(recorder.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
        let kill = format!("kill -s {signal} -- {group}{}", recorder.id());
        assert!(scene.command("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(recorder.wait().unwrap().code(), Some(expected));

        let recorded = scene.trace();
        recorded.assert_called_as("main;work");
        let process = recorded.processes("program")[0];
        assert_eq!(process.exit_code, (!ignores).then_some(expected.into()));
        assert!(process.cpu_ns >= Some(195_000_000));
        std::fs::remove_file(scene.path("trace.twl")).unwrap();
    }
}

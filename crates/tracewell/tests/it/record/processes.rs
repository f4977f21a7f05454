//! Each program run and each thread gets its row.

use super::Scene;

#[test]
#[ignore = "needs perf events"]
fn forks_and_execs_make_rows() {
    let scene = Scene::new();
    let source =
        "#include <stdlib.h>\nint main(int argc, char **argv) { spin(atoi(argv[1])); return argc - 2; }";
    scene.compile("a-program-with-a-long-name", source, &[]);
    let script =
        "./a-program-with-a-long-name 200 'two words' -x=1; (exit 0); exec ./a-program-with-a-long-name 100";
    let recorded = scene.record(&["sh", "-c", script]);

    let [shell, subshell] = recorded.processes("sh")[..] else { panic!("expected a shell and its fork") };
    let [child, replacement] = recorded.processes("a-program-with-a-long-name")[..] else {
        panic!("expected two runs")
    };
    assert_eq!(recorded.trace.names.processes.len(), 4);
    assert_eq!(child.command_line.as_deref(), Some("./a-program-with-a-long-name 200 'two words' -x=1"));
    assert_eq!(subshell.command_line, shell.command_line);
    assert_eq!((child.parent_pid, subshell.parent_pid), (shell.pid, shell.pid));
    assert_eq!((replacement.pid, replacement.start_ns), (shell.pid, shell.end_ns));
    assert_eq!((shell.exit_code, replacement.exit_code), (None, Some(0)));
    assert!(child.start_ns < child.end_ns && child.end_ns < replacement.start_ns);

    // Time that a hypervisor takes counts too, so the upper bounds only rule out a child's time.
    let cpu_ms = [shell, child, replacement].map(|row| row.cpu_ns.unwrap() / 1_000_000);
    assert!(matches!(cpu_ms, [0..195, (195..), 95..295]), "{cpu_ms:?}");
}

#[test]
#[ignore = "needs perf events, and Linux 6.15"]
fn exit_codes_of_descendants_are_kept() {
    let recorded =
        Scene::new().record(&["sh", "-c", "(sleep 0.2; exit 7); sh -c 'sleep 0.2; kill -9 $$'; true"]);
    let codes: Vec<_> = recorded.processes("sh").iter().map(|row| row.exit_code).collect();
    assert_eq!(codes, [Some(0), Some(7), Some(137)]);
}

#[test]
#[ignore = "needs perf events"]
fn threads_have_names_and_may_outlive_the_first() {
    let recorded = Scene::with(
        r#"#include <pthread.h>
         KEEP void *work(void *name) { pthread_setname_np(pthread_self(), name); spin(150); return 0; }
         int main(void) {
             pthread_t thread;
             pthread_create(&thread, 0, work, "left");
             pthread_create(&thread, 0, work, "right");
             pthread_exit(0);
         }"#,
    )
    .record(&["./program"]);
    assert!(recorded.count("work") > 4 * recorded.count("BROKEN"));
    let threads = &recorded.trace.names.threads;
    let names: Vec<_> = threads.iter().filter_map(|thread| thread.name.as_deref()).collect();
    assert_eq!(names, ["program", "left", "right"]);
    for name in ["left", "right"] {
        // A sample of a thread's last moments has no thread.
        let sampled = recorded.samples.iter().filter_map(|sample| sample.thread);
        let own = sampled.filter(|&thread| threads[thread].name.as_deref() == Some(name));
        assert!(own.count() > 0);
    }
    let process = recorded.processes("program")[0];
    assert_eq!(process.end_ns, threads.iter().filter_map(|thread| thread.end_ns).max());
    assert!(process.cpu_ns >= Some(295_000_000));
}

#[test]
#[ignore = "needs perf events"]
fn no_short_process_is_missed() {
    let recorded = Scene::new().record(&["sh", "-c", "for i in $(seq 300); do /bin/true $i; done"]);
    let runs = recorded.processes("true");
    assert_eq!(runs.len(), 300);
    for (number, run) in (1..).zip(&runs) {
        assert!(run.cpu_ns > Some(0) && run.end_ns > run.start_ns);
        assert!(run.command_line.as_ref().is_none_or(|line| **line == format!("/bin/true {number}")));
    }
    let missed = recorded.trace.names.processes.iter().filter(|row| row.command_line.is_none()).count();
    assert_eq!(recorded.diagnostic("command_lines_missed"), missed as i64);
}

#[test]
#[ignore = "needs root"]
fn the_time_of_brief_threads_is_counted_and_stays_with_their_program() {
    let scene = Scene::with(
        r#"#include <pthread.h>
         #include <unistd.h>
         void *work(void *unused) { spin(2); return 0; }
         void *replace(void *unused) { execl("/bin/true", "true", NULL); return 0; }
         int main(void) {
             pthread_t thread;
             for (int i = 0; i <= 100; i++) {
                 pthread_create(&thread, 0, i < 100 ? work : replace, 0);
                 pthread_join(thread, 0);
             }
         }"#,
    );
    let recorded = scene.trace_after(&scene.run(&["--hz", "1", "--", "./program"]));
    assert!(recorded.processes("program")[0].cpu_ns >= Some(195_000_000));
    assert!(recorded.processes("true")[0].cpu_ns < Some(195_000_000));
}

#[test]
#[ignore = "needs root"]
fn five_thousand_short_processes_have_exact_command_lines_and_samples() {
    let script = "for i in $(seq 5000); do /bin/true $i; done; /bin/echo $(seq 30000) >/dev/null";
    let recorded = Scene::new().record(&["sh", "-c", script]);
    let lines: Vec<_> = recorded
        .processes("true")
        .iter()
        .map(|run| run.command_line.as_deref().unwrap().to_owned())
        .collect();
    assert_eq!(lines, Vec::from_iter((1..=5000).map(|number| format!("/bin/true {number}"))));
    let long = (1..=30_000).fold("/bin/echo".to_owned(), |line, number| format!("{line} {number}"));
    assert!(recorded.processes("echo")[0].command_line == Some(long.into()));
    // None lives for a whole interval, so a timer of its own would never fire.
    let is_of_true = |thread| recorded.process_of(thread).name.as_deref() == Some("true");
    assert!(
        recorded.samples.iter().filter(|row| row.thread.is_some() && is_of_true(row.thread)).count() > 100
    );
}

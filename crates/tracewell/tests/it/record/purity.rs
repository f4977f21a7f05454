//! A recording of a command holds that command and its descendants, and nothing else.

use tracewell_model::tables::{Counter, Event, Wait};

use super::{Recorded, Scene};

const FORKS: &str = include_str!("../../../../../bench/record/forks.c");
/// For BPF, perf events, ptrace and polling.
const LAUNCHERS: [&str; 4] = ["", "./refuse -b", "./refuse", "./refuse -p"];
const OUTSIDE: &str = "(outside the recording)";

#[track_caller]
fn assert_holds_only(r: &Recorded, programs: &[&str], case: &str) {
    let names = &r.trace.names;
    for process in names.processes.iter() {
        let name = process.name.as_deref().unwrap_or(programs[0]);
        let is_anonymous = name == OUTSIDE && process.pid.is_none();
        assert!(
            (is_anonymous || programs.contains(&name)) && !format!("{process:?}").contains("FOREIGN"),
            "{case}: {process:?}"
        );
    }
    let is_own =
        |thread: &tracewell_model::tables::Thread| thread.tid == names.processes[thread.process.unwrap()].pid;
    assert!(names.threads.iter().all(is_own), "{case}: {:?}", names.threads);
}

/// `bench/record_scope.py` does the same hundreds of times.
#[test]
#[ignore = "needs root"]
fn nothing_of_a_storm_of_other_processes_gets_in() {
    let scene = Scene::for_anyone();
    scene.compile("forks", FORKS, &[]);
    let namespaces = ["", "unshare --pid --fork --mount-proc", "unshare --pid --fork"];
    let mut cases = Vec::from_iter(LAUNCHERS.map(|launcher| (namespaces[0], launcher)));
    cases.extend([
        (namespaces[1], LAUNCHERS[0]),
        (namespaces[2], LAUNCHERS[0]),
        (namespaces[2], LAUNCHERS[1]),
    ]);
    let mut script = "./forks 2 &\n".to_owned();
    for (number, (namespace, launcher)) in cases.iter().enumerate() {
        let command = "sh -c 'for i in 1 2 3 4 5 6 7 8 9; do /bin/true; done'";
        script += &format!(
            "{namespace} {launcher} ./tracewell record --preset general -o {number}.twl -- {command}\n"
        );
    }
    scene.script(&script);
    for (number, case) in cases.iter().enumerate() {
        assert_holds_only(&scene.open(&format!("{number}.twl")), &["sh", "true"], &format!("{case:?}"));
    }
}

#[test]
#[ignore = "needs root"]
fn a_process_that_takes_a_recorded_ones_pid_is_not_recorded() {
    let scene = Scene::for_anyone();
    let source = r#"#include <linux/sched.h>
        #include <signal.h>
        #include <stdlib.h>
        #include <sys/syscall.h>
        int main(int argc, char **argv) {
            int pid = atoi(argv[1]);
            struct clone_args wanted = {.exit_signal = SIGCHLD, .set_tid = (long)&pid, .set_tid_size = 1};
            long child = syscall(SYS_clone3, &wanted, sizeof wanted);
            if (child) return child < 0;
            memset(argv[argc] = malloc(100 << 20), 1, 100 << 20);
            spin(300);
            if (!fork()) execl("/bin/sleep", "FOREIGN", "600", NULL);
            creat("taken", 0600);
            pause();
        }"#;
    scene.compile("take-pid", source, &[]);
    // A process that is traced cannot end while the recorder is stopped, so its pid is never free too soon.
    for launcher in [LAUNCHERS[0], LAUNCHERS[1], LAUNCHERS[3]] {
        scene.script(&format!(
            r#"rm -f pid done taken trace.twl
            {launcher} ./tracewell record --on MEMINFO_WS+PERF_COUNTER -- \
                sh -c 'sleep 599 & echo $! >pid; wait; until test -e done; do sleep 0.1; done' & recorder=$!
            knows() {{ tw report processes trace.twl.journal --format csv | grep -q ',sleep 599'; }}; await knows; await test -s pid
            kill -STOP $recorder; sleep 0.05; kill $(cat pid); await ./take-pid $(cat pid); await test -e taken
            kill -CONT $recorder; sleep 1.2; touch done; wait $recorder"#
        ));
        let r = scene.trace();
        assert_holds_only(&r, &["sh", "sleep"], launcher);
        assert!(r.processes("sleep").iter().all(|row| row.cpu_ns < Some(300_000_000)), "{launcher}");
        assert!(r.rows(|row: &Counter| row.process.is_some() && row.value >= 100e6).is_empty(), "{launcher}");
    }
}

#[test]
#[ignore = "needs root"]
fn another_namespaces_proc_is_not_read() {
    let scene = Scene::for_anyone();
    scene.script(
        "for i in $(seq 20); do sleep 600 & done
         unshare --pid --fork ./refuse -b ./tracewell record -- sh -c 'sleep 599 & sleep 0.2'",
    );
    let r = scene.trace();
    assert_holds_only(&r, &["sh", "sleep"], "");
    assert!(r.rows(|_: &Event| true).is_empty());
}

#[test]
#[ignore = "needs root"]
fn a_waker_outside_the_command_is_anonymous() {
    let scene = Scene::new();
    scene.script(
        r#"mkfifo pipe; tw record --preset waits -- sh -c 'echo $$ >pid; read line <pipe' & await test -s pid
        is_asleep() { grep -q ') S' /proc/$(cat pid)/stat; }; await is_asleep; sleep 0.1; echo >pipe; wait"#,
    );
    let r = scene.trace();
    assert_holds_only(&r, &["sh"], "");
    assert!(
        !r.rows(|row: &Wait| row.waker.is_some() && r.process_of(row.waker).name.as_deref() == Some(OUTSIDE))
            .is_empty()
    );
}

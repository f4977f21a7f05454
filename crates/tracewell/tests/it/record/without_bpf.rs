//! Waits, wakers, calls, files and disks where BPF is refused: from tracepoints, or with no privilege at all.

use serde_json::json;

use super::Scene;
use super::unprivileged::{AS_NOBODY, TRACED, WITHOUT_BPF};

const WAITS: &str = r#"
#include <sys/epoll.h>
KEEP void nap(void) { usleep(400000); asm(""); }
KEEP void doze(void) { usleep(400000); asm(""); }
KEEP int watch(void) { struct epoll_event event; return epoll_wait(epoll_create1(0), &event, 1, 400) != 0; }
KEEP void blink(void) { for (int turn = 0; turn < 300; turn++) usleep(1000); }
KEEP void work(void) { spin(300); asm(""); }
int main(void) { nap(); work(); doze(); blink(); return watch(); }
"#;

impl Scene {
    fn count_of(&self, rows: &str) -> u64 {
        let counted = self.0.rows(&["sql", &format!("select count(*) as count from {rows}"), "trace.twl"]);
        counted[0]["count"].as_u64().unwrap()
    }
}

fn under(function: &str) -> String {
    format!("instr(stack, '!{function}\"')")
}

#[test]
#[ignore = "needs root and setpriv"]
fn nobody_gets_each_wait_under_its_own_function_with_frame_pointers_and_without() {
    for launcher in [AS_NOBODY, &[AS_NOBODY, TRACED].concat()] {
        for frames in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
            let scene = Scene::for_anyone();
            scene.compile("program", WAITS, &[frames]);
            let outcome = scene.launch(launcher, &["--preset", "waits", "--", "./program"]);
            assert!(outcome.stderr.contains("Root would add"), "{}", outcome.stderr);
            assert!(scene.trace_after(&outcome).count("work") > 0);
            for (function, call) in [
                ("nap", "clock_nanosleep"),
                ("doze", "clock_nanosleep"),
                ("blink", "clock_nanosleep"),
                ("watch", "epoll_wait"),
            ] {
                let own = format!("waits where not preempted and {} and {}", under(function), under("main"));
                assert!(
                    scene.count_of(&format!("{own} and call = '{call}'")) > 0,
                    "{function} {frames} {launcher:?}"
                );
            }
            // Two callers at the same depth are never taken for each other.
            let first_work = format!("(select min(time_ns) from samples where {})", under("work"));
            assert_eq!(
                scene.count_of(&format!(
                    "waits where {} and time_ns > {first_work} and duration_ns > 1e8",
                    under("nap")
                )),
                0
            );
            assert_eq!(
                scene.count_of(&format!("waits where {} and time_ns < {first_work}", under("doze"))),
                0
            );
        }
    }
}

#[test]
#[ignore = "needs root, setpriv and Python"]
fn nobody_gets_pythons_frames_on_a_wait() {
    for launcher in [AS_NOBODY, &[AS_NOBODY, TRACED].concat()] {
        let scene = Scene::for_anyone();
        scene.0.write(
            "app.py",
            "import time\ndef nap(): time.sleep(1)\ndef doze(): time.sleep(1)\nnap(); doze()",
        );
        scene
            .trace_after(&scene.launch(launcher, &["--preset", "waits", "--", "/usr/bin/python3", "app.py"]));
        for function in ["nap", "doze"] {
            assert!(
                scene.count_of(&format!("waits where {}", under(function))) > 0,
                "{function} {launcher:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs root"]
fn tracepoints_give_wakers_calls_and_each_files_own_path() {
    let source = r#"
    #include <fcntl.h>
    #include <sys/wait.h>
    KEEP void save(const char *name, int bytes) {
        int file = open(name, O_WRONLY | O_CREAT, 0600);
        if (write(file, "0123456789", bytes) != bytes || close(file)) _exit(1);
    }
    KEEP void answer(int to) { for (int i = 0; i < 3; i++) usleep(100000); if (write(to, "x", 1) != 1) _exit(1); }
    KEEP int ask(int from) { char letter; return read(from, &letter, 1) != 1; }
    int main(void) {
        for (int turn = 0; turn < 20; turn++) save("one", 1), save("two", 2);
        int ends[2];
        if (pipe(ends)) return 1;
        if (!fork()) answer(ends[1]), _exit(0);
        return ask(ends[0]) + (wait(0) < 0);
    }"#;
    let scene = Scene::for_anyone();
    scene.compile("program", source, &[]);
    let arguments = ["--preset", "waits", "--stacks", "FILE_IO+SYSCALL", "--", "./program"];
    assert_eq!(
        scene.trace_after(&scene.launch(WITHOUT_BPF, &arguments)).diagnostic("tracepoints_in_place_of_bpf"),
        1
    );

    // The two files have one descriptor in turn, and then the pipe has it.
    let writes = format!(
        "select substr(path, -3) as name, bytes, count(*) as count, min({} > 0) as own
         from file_io where operation = 'write' group by 1, 2",
        under("save")
    );
    assert_eq!(
        scene.0.rows(&["sql", &writes, "trace.twl"]),
        [
            json!({"name": "one", "bytes": 1, "count": 20, "own": 1}),
            json!({"name": "two", "bytes": 2, "count": 20, "own": 1})
        ]
    );
    assert_eq!(scene.count_of(&format!("syscalls where name = 'write' and {}", under("save"))), 40);
    let asked =
        format!("waits where {} and awaited = 'pipe' and instr(waker_stack, '!answer')", under("ask"));
    assert_eq!(scene.count_of(&asked), 1);
    // A kernel may report no wake-up while certain of its tasks run.
    let woken =
        format!("waits where {} and call = 'clock_nanosleep' and ready_ns is not null", under("answer"));
    let by_timer = scene.count_of(&format!("{woken} and woken_by = 'timer'"));
    assert!(by_timer > 0 && by_timer == scene.count_of(&woken), "{by_timer}");
}

#[test]
#[ignore = "needs root and setpriv"]
fn doctor_says_yes_only_for_what_an_account_gets() {
    let scene = Scene::for_anyone();
    let outcome = crate::support::Outcome::of(scene.command("env").args(AS_NOBODY).args([
        "./tracewell",
        "doctor",
        "--format",
        "json",
    ]));
    let checks: Vec<serde_json::Value> = serde_json::from_str(&outcome.stdout).unwrap();
    let works =
        |source: &str| checks.iter().find(|check| check["source"] == source).unwrap()["works"] == true;
    assert_eq!(
        ["PROFILE", "CSWITCH", "DISPATCHER", "HEAP"].map(works),
        [true, true, false, false],
        "{checks:?}"
    );
}

#[test]
#[ignore = "needs root and setpriv"]
fn a_read_that_has_a_part_of_its_data_is_not_cut_short() {
    let source = r#"
    #include <sys/socket.h>
    int main(void) {
        int ends[2], least = 20;
        char data[20] = {};
        socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
        setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least);
        usleep(500000);
        if (write(ends[1], data, 10) != 10) return 2;
        if (!fork()) return usleep(500000), write(ends[1], data, 10) != 10;
        return read(ends[0], data, 20) != 20;
    }"#;
    let scene = Scene::for_anyone();
    scene.compile("program", source, &["-fno-omit-frame-pointer"]);
    let outcome = scene.launch(AS_NOBODY, &["--preset", "waits", "--", "./program"]);
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
}

#[test]
#[ignore = "needs root and setpriv"]
fn a_mutex_that_changes_hands_during_a_wait_has_no_holder() {
    let source = r#"
    #include <pthread.h>
    pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    KEEP void *take(void *unused) { pthread_mutex_lock(&turn); usleep(500000); pthread_mutex_unlock(&turn); return 0; }
    int main(void) {
        pthread_t threads[3];
        usleep(500000);
        for (int index = 0; index < 3; index++) pthread_create(threads + index, 0, take, 0);
        for (int index = 0; index < 3; index++) pthread_join(threads[index], 0);
    }"#;
    let scene = Scene::for_anyone();
    scene.compile("program", source, &["-pthread"]);
    scene.trace_after(&scene.launch(AS_NOBODY, &["--preset", "waits", "--no-ptrace", "--", "./program"]));
    let holders = "select holder_tid is not null as is_known from waits where awaited = 'mutex' order by duration_ns desc limit 2";
    assert_eq!(
        scene.0.rows(&["sql", holders, "trace.twl"]),
        [json!({"is_known": 0}), json!({"is_known": 1})]
    );
}

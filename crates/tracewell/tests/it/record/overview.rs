//! `--preset overview` tells the same of every process, whichever way the kernel lets it follow them.

use tracewell_model::tables::{Counter, Process};

use super::unprivileged::{AS_NOBODY, POLLED, TRACED};
use super::{Recorded, Scene};

/// Runs the rest of its command line, and writes what the kernel counted for that in microseconds.
const TIMER: &str = r#"#include <sys/resource.h>
    #include <sys/wait.h>
    int main(int argc, char **argv) {
        struct rusage used;
        if (!fork()) return execvp(argv[1], argv + 1);
        wait3(0, 0, &used);
        printf("%ld", (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 + used.ru_utime.tv_usec + used.ru_stime.tv_usec);
    }"#;

/// A thread that has ended does the writing. With an argument it goes on as another program.
const WORKER: &str = r#"#include <stdlib.h>
    static char block[1 << 20];
    void *fill(void *_) { for (int i = 0, out = open("/dev/null", O_WRONLY); i < 3; i++) write(out, block, sizeof block); return 0; }
    int main(int argc, char **argv) {
        pthread_t thread;
        pthread_create(&thread, 0, fill, 0);
        pthread_join(thread, 0);
        read(open("/dev/zero", O_RDONLY), block, sizeof block);
        volatile char *memory = malloc(80 << 20);
        for (int i = 0; i < 80 << 20; i += 4096) memory[i] = 1;
        free((void *)memory);
        spin(300);
        usleep(300000);
        if (argc > 1) execvp(argv[1], argv + 1);
        return 7;
    }"#;

const MAKEFILE: &str = "all: $(addsuffix .o,$(shell seq 12))\n\tcd inner; ../program sleep 0.4\n%.o:\n\tcc -O2 -c source.c -o $@\n";

fn scene() -> Scene {
    let scene = Scene::for_anyone();
    scene.compile("timer", TIMER, &[]);
    scene.compile("program", WORKER, &[]);
    scene.0.write("Makefile", MAKEFILE);
    std::fs::create_dir(scene.path("inner")).unwrap();
    scene
}

/// Also returns the kernel's count of CPU time.
fn record_build(scene: &Scene, launcher: &[&str]) -> (Recorded, f64) {
    let outcome = scene.launch(launcher, &["--preset", "overview", "--", "./timer", "make", "-sj3"]);
    (scene.trace_after(&outcome), outcome.stdout.parse::<f64>().unwrap() * 1000.0)
}

fn cpu_ns<'a>(rows: impl IntoIterator<Item = &'a Process>) -> f64 {
    rows.into_iter().map(|row| row.cpu_ns.unwrap_or(0) as f64).sum()
}

fn assert_worker_is_described(scene: &Scene, r: &Recorded) {
    let (worker, successor) = (r.processes("program")[0], r.processes("sleep")[0]);
    assert_eq!(worker.command_line.as_deref(), Some("../program sleep 0.4"));
    assert_eq!(worker.working_folder.as_deref(), scene.path("inner").to_str());
    assert_eq!((successor.pid, successor.start_ns), (worker.pid, worker.end_ns));
    assert!(
        worker.cpu_ns > Some(295_000_000) && successor.cpu_ns < Some(295_000_000),
        "{worker:?} {successor:?}"
    );
    assert!(
        successor.peak_memory_bytes < Some(20 << 20) && successor.read_bytes < Some(100_000),
        "{successor:?}"
    );
    assert!((Some(1 << 20)..Some(1_100_000)).contains(&worker.read_bytes), "{worker:?}");
}

fn assert_build_is_whole(launcher: &[&str]) -> Recorded {
    let scene = scene();
    let (r, kernel_ns) = record_build(&scene, launcher);
    let all = &r.trace.names.processes;
    assert_eq!(["cc", "cc1", "as", "seq"].map(|name| r.processes(name).len()), [12, 12, 12, 1]);
    for row in r.processes("cc1") {
        assert_eq!(all[row.parent.unwrap()].name.as_deref(), Some("cc"));
        assert!(row.command_line.as_ref().unwrap().contains(" source.c ") && row.start_ns < row.end_ns);
        assert!(
            row.exit_code == Some(0) && row.peak_memory_bytes > Some(5 << 20) && row.written_bytes > Some(0)
        );
    }
    assert!(all.iter().all(|row| row.working_folder.is_some() && row.command_line.is_some()));
    assert_worker_is_described(&scene, &r);
    assert_eq!(r.processes("program")[0].written_bytes, Some(3 << 20));
    let counted_ns = cpu_ns(all.iter()) - cpu_ns(r.processes("timer"));
    assert!((counted_ns / kernel_ns - 1.0).abs() < 0.02, "{counted_ns} of {kernel_ns}");

    assert!(scene.0.text(&["info", "trace.twl"]).contains("measured for each process"));
    let used = scene.0.rows(&["report", "utilization", "trace.twl", "--by", "cpu"]);
    assert!((used[0]["cpu_ns"].as_f64().unwrap() / cpu_ns(all.iter()) - 1.0).abs() < 0.01, "{used:?}");
    assert!(
        r.samples.iter().all(|row| row.stack.is_none() && row.spread_ns > Some(0))
            && r.trace.names.mappings.is_empty()
    );
    for name in
        ["cpu_percent", "memory_used_bytes", "disk_written_bytes_per_second", "network_sent_bytes_per_second"]
    {
        assert!(!r.rows(|row: &Counter| r.text(Some(row.name)) == name).is_empty(), "{name}");
    }

    assert_eq!(
        scene.launch(launcher, &["--preset", "overview", "--", "sh", "-c", "./program; exit 3"]).code,
        Some(3)
    );
    let alone = scene.trace();
    let worker = alone.processes("program")[0];
    assert!((Some(80 << 20)..Some(90 << 20)).contains(&worker.peak_memory_bytes), "{worker:?}");
    assert_eq!((worker.exit_code, alone.processes("sh")[0].written_bytes), (Some(7), Some(0)));
    r
}

#[test]
#[ignore = "needs root, make and Linux 6.16"]
fn a_parallel_build_is_whole_as_root() {
    assert_eq!(assert_build_is_whole(&[]).diagnostic("followed_by_ptrace"), 0);
}

#[test]
#[ignore = "needs root, make and setpriv"]
fn a_parallel_build_is_whole_as_nobody() {
    assert_eq!(assert_build_is_whole(&[AS_NOBODY, TRACED].concat()).diagnostic("followed_by_ptrace"), 1);
}

#[test]
#[ignore = "needs make"]
fn polling_finds_what_lasts_and_says_what_it_missed() {
    let scene = scene();
    let (r, _) = record_build(&scene, POLLED);
    assert_worker_is_described(&scene, &r);
    assert_eq!(r.diagnostic("followed_by_polling"), 1);

    let script = "for i in $(seq 300); do /bin/true; done";
    let outcome = scene.launch(TRACED, &["--preset", "overview", "--no-ptrace", "--", "sh", "-c", script]);
    assert_eq!(scene.trace_after(&outcome).diagnostic("unseen_cpu_time"), 1);
    assert!(outcome.stderr.contains("% of it"), "{}", outcome.stderr);
}

#[test]
#[ignore = "needs perf events"]
fn the_time_of_several_threads_is_drawn_within_their_life() {
    let r = Scene::with(
        "void *work(void *_) { spin(400); return 0; }
         int main(void) { pthread_t threads[4]; for (int i = 0; i < 8; i++) i < 4 ? pthread_create(threads + i, 0, work, 0) : pthread_join(threads[i - 4], 0); }",
    )
    .record_with(&["--preset", "overview"]);
    let process = r.processes("program")[0];
    assert_eq!(r.samples.iter().map(|row| row.weight).sum::<f64>().round() as i64, process.cpu_ns.unwrap());
    assert!(
        r.samples.iter().all(|row| row.time_ns + (row.weight as i64) < process.end_ns.unwrap() + 25_000_000)
    );
}

#[test]
#[ignore = "needs perf events"]
fn a_rate_adds_stacks_and_no_list_of_mappings() {
    let r = Scene::with("KEEP void work(void) { spin(1500); } int main(void) { work(); }")
        .record_with(&["--preset", "overview", "--hz", "19"]);
    r.assert_called_as("main;work");
    assert!(r.trace.names.mappings.is_empty());
}

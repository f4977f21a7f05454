//! Named recordings, crashes, rings and full disks.

use tracewell_model::tables::{Mark, Syscall};

use super::Scene;

const BUSY: &str = "KEEP void ask(void) { for (int i = 0; i < 20; i++) close(-1); }
    int main(void) { for (;;) { ask(); usleep(500); } }";

#[test]
#[ignore = "needs root"]
fn named_recordings_run_side_by_side() {
    let scene = Scene::new();
    scene.script(
        r#"tw start; tw start --name other --preset overview; tw start --name third
        if tw start; then false; fi
        tw mark first half; tw snapshot; tw mark --name other elsewhere; /bin/true in between; tw mark second
        test "$(tw status | grep -c ' recording ')" = 3; tw info other.twl.journal
        tw cancel --name third; tw stop --name other -o moved.twl; tw stop
        test "$(echo *.twl*)" = "moved.twl snapshot.twl trace.twl"; test -z "$(tw status)"; test "$(stat -c %a run)" = 700"#,
    );
    let marks = |file| {
        Vec::from_iter(scene.open(file).rows(|_: &Mark| true).into_iter().map(|mark| mark.text)).join(",")
    };
    assert_eq!(
        ["snapshot.twl", "trace.twl", "moved.twl"].map(marks),
        ["first half", "first half,second", "elsewhere"]
    );
    assert_eq!(scene.trace().processes("true")[0].command_line.as_deref(), Some("/bin/true in between"));
}

#[test]
#[ignore = "needs root"]
fn a_snapshot_has_all_that_came_before_it_though_the_recorder_is_behind() {
    let scene = Scene::with(
        r#"#include <signal.h>
        int main(void) {
            while (access("go", F_OK)) usleep(10000);
            kill(getppid(), SIGSTOP);
            for (int i = 0; i < 50000; i++) close(-1);
            dprintf(creat("recorder", 0600), "%d", getppid()), pause();
        }"#,
    );
    scene.script(
        r#"tw start --on SYSCALL --buffer 64M -- ./program; touch go; await test -s recorder
        tw snapshot & sleep 0.3; kill -CONT $(cat recorder); wait $!; tw cancel"#,
    );
    assert_eq!(scene.open("snapshot.twl").rows(|row: &Syscall| row.result == Some(-9)).len(), 50_000);
}

#[test]
#[ignore = "needs root"]
fn a_killed_recorder_leaves_its_data_and_nothing_in_the_kernel() {
    let scene = Scene::with(BUSY);
    scene.script(
        r#"tw start --stacks SYSCALL -- ./program
        has_asked() { tw report syscalls trace.twl.journal --format csv | grep -q 'close.*-9'; }; await has_asked
        pid=$(tw status --format json | sed -n 's/.*"pid": \([0-9]*\).*/\1/p')
        grep -h '^prog_id' /proc/$pid/fdinfo/* | cut -f2 >programs; kill -9 $pid
        is_stale() { tw status | grep -q stale; }; await is_stale
        tw start 2>&1 | grep 'stop --name default'; tw stop"#,
    );
    let r = scene.trace();
    let calls = r.rows(|row: &Syscall| r.is_under(row.stack, "main;ask"));
    assert!(!calls.is_empty());

    // BPF_PROG_GET_FD_BY_ID fails for a program that is gone.
    let source = "int main(void) {
        int request[3] = {0}, seen = 0;
        for (; scanf(\"%d\", request) == 1; seen++)
            for (int tries = 0, found; (found = syscall(SYS_bpf, 13, request, 12)) >= 0; usleep(100000))
                if (close(found), ++tries == 200) return 1;
        return !seen;
    }";
    scene.compile("gone", source, &["-include", "sys/syscall.h"]);
    scene.script("./gone <programs");
}

#[test]
#[ignore = "needs root"]
fn a_wrapped_ring_keeps_its_size_and_its_names() {
    let scene = Scene::with(BUSY);
    scene.script(
        r#"tw start --stacks SYSCALL --ring 256K -- ./program
        # The newest first, or what it gains after the oldest is dropped would count on top of that.
        has_wrapped() { test "$(cat $(ls -r *.journal/*) | wc -c)" -le 262144 || exit 9; ! test -e trace.twl.journal/00000000.generation; }
        await test -e trace.twl.journal/00000001.generation; await has_wrapped || await has_wrapped || await has_wrapped; tw stop"#,
    );
    let r = scene.trace();
    let closes = r.rows(|row: &Syscall| r.text(row.name) == "close" && row.result == Some(-9));
    assert!(closes.len() > 1000 && closes.iter().all(|row| r.is_under(row.stack, "main;ask")));
    let process = r.process_of(closes[0].thread);
    assert_eq!(
        (process.command_line.as_deref(), process.start_ns, r.trace.names.processes.len()),
        (Some("./program"), None, 1)
    );
}

#[test]
#[ignore = "needs root"]
fn files_rotate_by_size_and_a_recording_stops_before_the_disk_is_full() {
    let scene = Scene::with(BUSY);
    scene.script(
        "tw start --on SYSCALL --rotate 256K -- ./program; await test -e trace.twl; tw stop; test -e trace.1.twl
         mkdir small; mount -t tmpfs -o size=17m none small
         tw record --on SYSCALL -o small/full.twl -- ./program; cp small/full.twl .",
    );
    assert!(
        scene.open("trace.1.twl").trace.manifest.origin_unix_ns > scene.trace().trace.manifest.origin_unix_ns
    );
    assert_eq!(scene.open("full.twl").diagnostic("disk_nearly_full"), 1);
}

#[test]
#[ignore = "needs root"]
fn a_running_recording_opens_by_its_output_or_its_name() {
    Scene::new().script(
        r#"holds() { tw report processes "$1" --format csv | grep -q "$2"; }
        tw record -o night.twl -- /bin/true yesterday
        tw start --preset overview --name build -o night.twl; /bin/true today
        await holds night.twl today; holds build today
        tw cancel; holds night.twl yesterday
        tw record -o new.twl -- sleep 60 & await holds new.twl 'sleep 60'"#,
    );
}

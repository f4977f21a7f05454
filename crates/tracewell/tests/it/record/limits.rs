//! What happens where the kernel allows less than everything.

use std::os::unix::fs::PermissionsExt;

use super::{SPLIT, Scene, TRACEWELL};
use crate::support::Outcome;

/// Records with a stand-in for the C library's `syscall` that refuses the events for which `condition` holds.
/// The real switches are machine-wide, and a test must leave them alone.
fn record_refusing(scene: &Scene, condition: &str, command: &[&str]) -> Outcome {
    let source = format!(
        r#"#include <dlfcn.h>
        #include <errno.h>
        #include <linux/perf_event.h>
        #include <sys/syscall.h>
        long refuse(long, struct perf_event_attr *, long, long, long, long, long) __asm__("syscall");
        long refuse(long number, struct perf_event_attr *attr, long b, long c, long d, long e, long f) {{
            if (number == SYS_perf_event_open && ({condition})) return errno = EACCES, -1;
            return ((__typeof__(&syscall))dlsym(RTLD_NEXT, "syscall"))(number, attr, b, c, d, e, f);
        }}"#
    );
    scene.compile("refuse.so", &source, &["-shared", "-fPIC"]);
    Outcome::of(scene.0.command(&["record", "--"]).args(command).env("LD_PRELOAD", scene.path("refuse.so")))
}

#[test]
fn a_refusal_names_the_remedy_and_the_command_still_runs() {
    let scene = Scene::new();
    let result = record_refusing(&scene, "1", &["touch", "ran"]);
    let message = &result.stderr;
    assert!(message.contains("cannot open perf events") && message.contains("PERFMON"), "{message}");
    assert!(scene.path("ran").exists() && scene.trace_after(&result).processes("touch").len() == 1);
}

#[test]
#[ignore = "needs perf events"]
fn user_mode_is_sampled_where_the_kernel_may_not_be() {
    let scene = Scene::with(SPLIT);
    let result = record_refusing(&scene, "!attr->exclude_kernel", &["./program", "100"]);
    assert!(result.stderr.contains("perf_event_paranoid=1"), "{}", result.stderr);
    let recorded = scene.trace_after(&result);
    recorded.assert_called_as("main;descend");
    assert_eq!(recorded.diagnostic("user_mode_only"), 1);
    assert!(!recorded.trace.names.modules.iter().any(|module| module.is_kernel));
}

#[test]
#[ignore = "needs root and setpriv"]
fn an_ordinary_user_gets_a_profile_whatever_this_machine_allows_them() {
    let scene = Scene::with(SPLIT);
    std::fs::set_permissions(scene.path(""), PermissionsExt::from_mode(0o777)).unwrap();
    let script = r#"cp "$0" tracewell
        exec setpriv --reuid 65534 --regid 65534 --clear-groups ./tracewell record -- ./program 400"#;
    let recorded = scene.trace_after(&Outcome::of(scene.command("sh").args(["-ec", script, TRACEWELL])));
    recorded.assert_called_as("main;descend");
}

#[test]
fn a_refusal_of_samples_alone_falls_back_too() {
    let scene = Scene::new();
    let result = record_refusing(&scene, "attr->sample_type & PERF_SAMPLE_STACK_USER", &["true"]);
    assert_eq!(scene.trace_after(&result).processes("true").len(), 1);
}

#[test]
#[ignore = "needs root and setpriv"]
fn an_ordinary_user_with_no_locked_memory_to_spare_gets_whole_stacks() {
    let scene = Scene::with(SPLIT);
    std::fs::set_permissions(scene.path(""), PermissionsExt::from_mode(0o777)).unwrap();
    // A user of its own, since one user's recorders share an allowance, and other tests record as `nobody`.
    let script = r#"cp "$0" tracewell; ulimit -l 0
        exec setpriv --reuid 65533 --regid 65533 --clear-groups --inh-caps +perfmon --ambient-caps +perfmon \
            ./tracewell record --hz 200 --on NETWORKTRACE -- ./program 400"#;
    let recorded = scene.trace_after(&Outcome::of(scene.command("sh").args(["-ec", script, TRACEWELL])));
    assert_eq!(recorded.diagnostic("unavailable_networktrace"), 1);
    recorded.assert_called_as("main;descend");
    assert_eq!(recorded.diagnostic("short_stack_copies"), 1);
}

#[test]
#[ignore = "needs perf events"]
fn samples_that_the_kernel_dropped_are_counted() {
    let scene = Scene::with("int main(void) { spin(900); }");
    // The shell's parent is the recorder.
    let recorded = scene.trace_after(&scene.run(&[
        "--buffer",
        "4M",
        "--",
        "sh",
        "-c",
        "kill -STOP $PPID; ./program; kill -CONT $PPID",
    ]));
    let lost = recorded.diagnostic("lost_samples");
    assert!(lost > 0);
    assert_eq!(recorded.trace.manifest.lost_events, lost as u64);
    // No more than one is taken in each millisecond on each CPU.
    let manifest = &recorded.trace.manifest;
    let taken = lost + recorded.samples.len() as i64;
    let most = manifest.duration_ns / 1_000_000 * i64::from(manifest.machine.cpus.unwrap());
    let cpu_ms = recorded.processes("program")[0].cpu_ns.unwrap() / 1_000_000;
    assert!((cpu_ms * 2 / 3..=most).contains(&taken), "{lost} lost of {taken}, in {cpu_ms} ms");
}

//! Wait chains and findings, on real recordings.

use tracewell_etl::write::{EtlWriter, Leaves, Options, Phase};

use super::Scene;
use crate::explain::first_finding;
use crate::scene::MS;
use crate::support::Sandbox;

/// The processes that the first chain leads through, and its verdict.
fn culprits(sandbox: &Sandbox, file: &str) -> (Vec<String>, String) {
    let steps = sandbox.rows(&["chain", file, "--process", "front"]);
    let first_path = steps.iter().enumerate().take_while(|(depth, step)| step["depth"] == *depth);
    let words = first_path.map(|(_, step)| {
        step["what"]
            .as_str()
            .unwrap()
            .split(' ')
            .take_while(|word| !word.starts_with('('))
            .collect::<Vec<_>>()
    });
    let verdict = sandbox.text(&["chain", file, "--process", "front"]).lines().next().unwrap().to_owned();
    (words.take(3).map(|words| words.join(" ").replace(".exe", "")).collect(), verdict)
}

fn chain_as_etl() -> Sandbox {
    let mut etl = EtlWriter::in_memory(Options::default());
    etl.sample_interval(MS as u32);
    for (cpu, (pid, name)) in
        [(10, "front.exe"), (20, "middle.exe"), (30, "back.exe")].into_iter().enumerate()
    {
        etl.process(Phase::Start, pid, 4, name, name).thread(Phase::Start, pid, pid + 1, "");
        etl.image(Phase::Start, pid, 0x1000..0x2000, name);
        etl.on_cpu(cpu as u16).by(pid, pid + 1).switch_from(0, Leaves::Preempted);
    }
    for (cpu, tid) in [(0, 11), (1, 21)] {
        etl.at(MS).on_cpu(cpu).by(0, 0).switch_from(tid, Leaves::Waiting("UserRequest"));
    }
    (2..600).for_each(|ms| _ = etl.at(ms * MS).on_cpu(2).by(30, 31).sample_with_stack(&[0x1020, 0x1010]));
    etl.at(600 * MS).ready(21).at(601 * MS).on_cpu(1).by(20, 21).switch_from(0, Leaves::Preempted);
    etl.at(602 * MS).ready(11).at(603 * MS).on_cpu(0).by(10, 11).switch_from(0, Leaves::Preempted);
    Sandbox::with("a.etl", etl.into_bytes())
}

#[test]
#[ignore = "needs root"]
fn a_chain_of_three_processes_ends_at_the_spinner_on_linux_and_in_etl() {
    let scene = Scene::new();
    let asker = |next: &str| {
        format!(
            r#"int main(void) {{ FILE *next = popen("exec ./{next}", "r"); putchar(fgetc(next)); fflush(stdout); _exit(0); }}"#
        )
    };
    scene.compile("front", &asker("middle"), &[]);
    scene.compile("middle", &asker("back"), &[]);
    scene.compile("back", "KEEP void burn(void) { spin(600); } int main(void) { burn(); puts(\"\"); }", &[]);
    scene.trace_after(&scene.run(&["--preset", "waits", "--", "./front"]));

    let (linux, windows) = (culprits(&scene.0, "trace.twl"), culprits(&chain_as_etl(), "a.etl"));
    assert_eq!(linux.0, ["front", "waiting for middle", "waiting for back"], "{}", linux.1);
    assert_eq!(windows.0, linux.0, "{}", windows.1);
    assert!(linux.1.contains(" by back ") && windows.1.contains(" by back"), "{linux:?} {windows:?}");
    assert!(windows.1.contains("was running in back!"), "{}", windows.1);
    assert!(scene.0.text(&["chain", "trace.twl", "--process", "front"]).contains("running in back!burn"));
}

#[test]
#[ignore = "needs root"]
fn a_recorded_deadlock_ranks_above_idle_pool_threads() {
    let scene = Scene::with(
        "pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER, pool = PTHREAD_MUTEX_INITIALIZER;
         pthread_cond_t work = PTHREAD_COND_INITIALIZER;
         pthread_barrier_t both;
         void *idle(void *_) { pthread_mutex_lock(&pool); for (;;) pthread_cond_wait(&work, &pool); }
         KEEP void *forward(void *_) { pthread_mutex_lock(&a); pthread_barrier_wait(&both); pthread_mutex_lock(&b); return 0; }
         KEEP void *backward(void *_) { pthread_mutex_lock(&b); pthread_barrier_wait(&both); pthread_mutex_lock(&a); return 0; }
         int main(void) {
             pthread_t thread;
             pthread_barrier_init(&both, 0, 2);
             for (int i = 0; i < 8; i++) pthread_create(&thread, 0, idle, 0);
             pthread_create(&thread, 0, forward, 0);
             pthread_create(&thread, 0, backward, 0);
             for (int i = 0; i < 15; i++) usleep(100000);
         }",
    );
    scene.record_with(&["--preset", "waits"]);
    let told = first_finding(&scene.0, "trace.twl", "long_wait");
    assert!(
        told.contains("program!forward") && told.contains("program!backward") && !told.contains("idle"),
        "{told}"
    );
    assert!(scene.0.text(&["chain", "trace.twl"]).contains("by a deadlock"));
}

#[test]
#[ignore = "needs root"]
fn time_in_the_kernel_goes_to_the_function_that_caused_it() {
    let scene = Scene::with(
        r#"#include <sys/mman.h>
        KEEP void log_byte(int file) { write(file, "x", 1); }
        KEEP void decode(void) { munmap(memset(mmap(0, 1 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 20), 1 << 20); }
        int main(int count, char **words) {
            int file = open("/dev/null", O_WRONLY);
            while (clock() < CLOCKS_PER_SEC) for (int i = 0; i < 100; i++) count > 1 ? decode() : log_byte(file);
        }"#,
    );
    for (command, kind, function) in
        [(&["./program"][..], "system_calls", "log_byte"), (&["./program", "map"], "page_faults", "decode")]
    {
        scene.record(command);
        let first = &scene.0.rows(&["explain", "trace.twl"])[0];
        assert!(
            first["kind"] == kind
                && first["title"].to_string().contains(&format!("program!{function} takes")),
            "{first}"
        );
    }
}

#[test]
#[ignore = "needs root, and cgroups with the CPU controller"]
fn a_cgroups_limit_is_named_as_the_cause() {
    let scene = Scene::with("KEEP void score(void) { spin(200); } int main(void) { score(); }");
    scene.script(
        r#"top=$(findmnt -nt cgroup -O cpu -o TARGET | head -1); group=$(mktemp -d -p "${top:-/sys/fs/cgroup}"); trap 'rmdir $group' EXIT
        if [ "$top" ]; then echo 10000 >$group/cpu.cfs_quota_us; else echo 10000 >$group/cpu.max; fi
        tw record --preset waits -- sh -c "echo \$\$ >$group/cgroup.procs; exec ./program""#,
    );
    let told = first_finding(&scene.0, "trace.twl", "cpu_throttling");
    assert!(told.contains("The limit is 10% of a CPU") && told.contains("program!score"), "{told}");
}

//! Running processes, cgroups and everything, and nothing beyond them.

use std::os::unix::fs::MetadataExt;

use tracewell_model::tables::Wait;

use super::{SPLIT, Scene};

#[test]
#[ignore = "needs root"]
fn attaching_to_a_deadlock_shows_both_lock_sites() {
    let scene = Scene::new();
    let source = r#"pthread_mutex_t a, b; pthread_barrier_t both;
        KEEP void *wants_b(void *_) { pthread_mutex_lock(&a); pthread_barrier_wait(&both); pthread_mutex_lock(&b); return 0; }
        KEEP void wants_a(void) { pthread_mutex_lock(&b); pthread_barrier_wait(&both); creat("ready", 0600); pthread_mutex_lock(&a); }
        int main(void) { pthread_t other; pthread_barrier_init(&both, 0, 2); pthread_create(&other, 0, wants_b, 0); wants_a(); }"#;
    scene.compile("program", source, &["-O0", "-fno-omit-frame-pointer"]);
    for preset in ["cpu", "waits"] {
        scene.script(&format!(
            "./program & await rm ready; is_stuck() {{ ! grep -q ') [^S]' /proc/$!/task/*/stat; }}; await is_stuck
             tw record --preset {preset} --pid $! --duration 0.3"
        ));
        let r = scene.trace();
        for site in ["main;wants_a", "wants_b"] {
            let wait = r.rows(|row: &Wait| r.is_under(row.stack, site))[0];
            assert!(wait.clipped && wait.duration_ns >= 300_000_000 && r.calls(wait.stack).contains("futex"));
        }
        assert_eq!(r.trace.names.processes.len(), 1);
    }
}

#[test]
#[ignore = "needs root"]
fn all_covers_its_pid_namespace_and_containers_in_it_and_nothing_else() {
    let scene = Scene::with(SPLIT);
    let mut outside = scene.command("sh").args(["-c", "while :; do : secret; done"]).spawn().unwrap();
    let script = std::panic::catch_unwind(|| {
        scene.script(
            "sleep 60 & mkdir inside
             tw record --all --preset general -- unshare --pid --fork --mount \\
                sh -c 'mount -t tmpfs none inside; cp program inside/app; inside/app 400; true'",
        )
    });
    outside.kill().and_then(|()| outside.wait()).unwrap();
    script.unwrap();
    let r = scene.trace();
    assert!(r.count("main;descend") > 0 && r.processes("app")[0].cpu_ns > Some(0));
    assert_eq!(r.processes("sleep")[0].command_line.as_deref(), Some("sleep 60"));
    assert!(
        r.trace
            .names
            .processes
            .iter()
            .all(|row| row.pid < Some(100) && !format!("{row:?}").contains("secret"))
    );
    let anonymous: Vec<_> = r
        .samples
        .iter()
        .filter(|row| row.thread.is_some() && r.process_of(row.thread).pid.is_none())
        .collect();
    assert!(!anonymous.is_empty() && anonymous.iter().all(|row| row.stack.is_none()));
}

#[test]
#[ignore = "needs root, and cgroups of version 2"]
fn a_cgroup_is_recorded_without_its_neighbours() {
    let scene = Scene::with(SPLIT);
    scene.script(
        r#"group=$(mktemp -d -p "$(findmnt -nt cgroup2 -o TARGET | head -1)"); trap 'rmdir $group' EXIT; cp program neighbour
        tw record --cgroup $group -- sh -c "./neighbour 200; sh -c 'echo \$\$ >$group/cgroup.procs; ./program 200; true'""#,
    );
    let r = scene.trace();
    r.assert_called_as("main;descend");
    assert_eq!((r.processes("program").len(), r.processes("neighbour").len()), (1, 0));
}

#[test]
#[ignore = "needs root"]
fn under_sudo_the_command_and_the_file_can_be_the_callers() {
    let scene = Scene::new();
    let outcome = scene.script("export SUDO_UID=65534 SUDO_GID=65534; tw record --as-caller -- id -u");
    assert_eq!(
        (outcome.stdout.as_str(), scene.path("trace.twl").metadata().unwrap().uid()),
        ("65534\n", 65534)
    );
}

#[test]
#[ignore = "needs root"]
fn children_that_start_while_the_recorder_gets_ready_have_their_stacks() {
    let scene = Scene::with(
        r#"KEEP void rest(void) { pause(); }
        int main(void) { creat("ready", 0600); for (;; usleep(20000)) if (!fork()) rest(); }"#,
    );
    scene.script("./program & await rm ready; tw record --preset waits --pid $! --duration 0.3");
    let r = scene.trace();
    let earlier = r.rows(|wait: &Wait| wait.time_ns == 0 && r.calls(wait.stack).contains("sys_pause"));
    assert!(earlier.len() > 2);
    earlier.iter().for_each(|wait| assert!(r.is_under(wait.stack, "main;rest"), "{}", r.calls(wait.stack)));
}

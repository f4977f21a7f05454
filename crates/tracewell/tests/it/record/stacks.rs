//! Stacks are whole, and true.

use super::{SPLIT, Scene};

#[test]
#[ignore = "needs perf events"]
fn a_three_to_one_split_shows_under_sixty_calls() {
    let recorded = Scene::with(SPLIT).record(&["./program", "1500"]);
    let (heavy, light) = (recorded.count("heavy") as f64, recorded.count("light") as f64);
    assert!((heavy / (heavy + light) - 0.75).abs() <= 0.03, "{heavy} to {light}");
    recorded.assert_share(&format!("main{}", ";descend".repeat(60)), 99);
    assert_eq!(recorded.count(&["descend"; 61].join(";")), 0);
    assert!(recorded.count("BROKEN") * 100 <= recorded.stacks.len());
    assert!(recorded.samples.iter().all(|sample| sample.weight == 1e6));
}

#[test]
#[ignore = "needs perf events"]
fn every_way_of_linking_unwinds() {
    let scene = Scene::new();
    for flag in ["-no-pie", "-static", "-fno-omit-frame-pointer", "-Wl,--build-id=none"] {
        scene.compile("program", SPLIT, &[flag]);
        let recorded = scene.record(&["./program", "100", "2"]);
        recorded.assert_share("main;descend;descend", 95);
        assert!(recorded.count("BROKEN") * 20 <= recorded.stacks.len(), "{flag}");
    }
}

#[test]
#[ignore = "needs perf events"]
fn stacks_deeper_than_a_sample_can_copy_are_whole() {
    let scene = Scene::new();
    for (frame_bytes, depth) in
        [("-DFRAME_BYTES=1000", 400), ("-DFRAME_BYTES=100000", 5), ("-DFRAME_BYTES=600000", 3)]
    {
        scene.compile("program", SPLIT, &[frame_bytes]);
        let recorded = scene.record(&["./program", "300", &depth.to_string()]);
        recorded.assert_share(&format!("main{}", ";descend".repeat(depth)), 90);
        assert_eq!(recorded.count(&vec!["descend"; depth + 1].join(";")), 0);
        assert!(recorded.diagnostic("extended_stacks") > 0);
    }
}

#[test]
#[ignore = "needs perf events"]
fn deep_stacks_whose_callers_alternate_are_broken_and_not_guessed() {
    let recorded = Scene::with(
        "KEEP void for_left(void) { spin(2); }
         KEEP void for_right(void) { spin(3); }
         KEEP void dive(int depth, void (*leaf)(void)) {
             volatile char frame[1000];
             frame[0] = 0;
             if (depth) dive(depth - 1, leaf); else leaf();
             frame[0]++;
         }
         KEEP void left(void) { dive(200, for_left); }
         KEEP void right(void) { dive(200, for_right); }
         int main(void) { for (int i = 0; i < 200; i++) { left(); right(); } }",
    )
    .record(&["./program"]);
    let is_wrong = |stack: &&String| {
        stack.contains(";left;") && stack.contains("for_right")
            || stack.contains(";right;") && stack.contains("for_left")
    };
    let wrong = recorded.stacks.iter().filter(is_wrong).count();
    assert!(
        wrong * 20 <= recorded.stacks.len(),
        "{wrong} of {} have the wrong caller",
        recorded.stacks.len()
    );
    recorded.assert_share("BROKEN", 50);
}

#[test]
#[ignore = "needs perf events"]
fn a_signal_handler_stands_on_the_code_that_it_interrupted() {
    let recorded = Scene::with(
        "#include <signal.h>
         KEEP void handler(int number) { spin(200); }
         KEEP void interrupted(void) { raise(SIGUSR1); }
         int main(void) { signal(SIGUSR1, handler); interrupted(); }",
    )
    .record(&["./program"]);
    recorded.assert_share("handler", 95);
    recorded.assert_share("main;interrupted", 95);
}

#[test]
#[ignore = "needs perf events"]
fn a_walk_that_stops_short_is_marked() {
    let scene = Scene::new();
    scene.compile("program", SPLIT, &["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]);
    let recorded = scene.record(&["./program", "100"]);
    recorded.assert_share("BROKEN", 90);
    assert_eq!(recorded.diagnostic("broken_stacks") as usize, recorded.count("BROKEN"));
}

#[test]
#[ignore = "needs root"]
fn kernel_frames_follow_the_user_frames_that_called_them() {
    let recorded = Scene::with(
        r#"#include <fcntl.h>
         #include <unistd.h>
         static char buffer[1 << 20];
         KEEP void drain(int file) { while (clock() < CLOCKS_PER_SEC / 5 && read(file, buffer, sizeof buffer)) {} }
         int main(void) { drain(open("/dev/zero", O_RDONLY)); }"#,
    )
    .record(&["./program"]);
    recorded.assert_share("main;drain;read", 80);
    recorded.assert_share("vfs_read", 80);
    assert!(
        recorded
            .stacks
            .iter()
            .filter_map(|stack| stack.split_once(";vfs_read;"))
            .all(|(_, inner)| !inner.contains(";main;"))
    );
}

#[test]
#[ignore = "needs root, and glibc on x86-64"]
fn vfork_and_lazy_binding_have_their_callers() {
    let scene = Scene::with(
        "KEEP void forks(void) { if (!vfork()) _exit(0); }
         KEEP void binds(void) { for (int i = 0; i < 500000; i++) getppid(); }
         int main(void) { forks(); binds(); }",
    );
    // With this variable the loader binds anew at each call.
    let recorded =
        scene.trace_after(&scene.run(&["--preset", "waits", "--", "env", "LD_BIND_NOT=1", "./program"]));
    recorded.assert_share("main;binds", 75);
    assert!(
        !recorded
            .rows(|wait: &tracewell_model::tables::Wait| recorded.is_under(wait.stack, "main;forks"))
            .is_empty()
    );
}

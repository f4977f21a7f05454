//! Stacks are whole, and true.

use super::unprivileged::{TRACED, WITHOUT_BPF};
use super::{SPLIT, Scene};

#[test]
#[ignore = "needs perf events"]
fn two_functions_show_under_sixty_calls() {
    let recorded = Scene::with(SPLIT).record(&["./program", "400"]);
    for leaf in ["heavy", "light"] {
        recorded.assert_called_as(&format!("main{};{leaf}", ";descend".repeat(60)));
    }
    assert!(recorded.count("heavy") > recorded.count("light"));
    assert!(recorded.samples.iter().all(|sample| sample.weight == 1e6));
}

#[test]
#[ignore = "needs perf events"]
fn every_way_of_linking_unwinds() {
    let scene = Scene::new();
    for flag in ["-no-pie", "-static", "-fno-omit-frame-pointer", "-Wl,--build-id=none"] {
        scene.compile("program", SPLIT, &[flag]);
        let recorded = scene.record(&["./program", "100", "2"]);
        recorded.assert_called_as("main;descend;descend;heavy");
    }
}

#[test]
#[ignore = "needs root"]
fn stacks_deeper_than_a_sample_can_copy_are_whole() {
    let scene = Scene::new();
    for (frame_bytes, depth) in
        [("-DFRAME_BYTES=1000", 400), ("-DFRAME_BYTES=100000", 5), ("-DFRAME_BYTES=600000", 3)]
    {
        scene.compile("program", SPLIT, &[frame_bytes]);
        let recorded = scene.record(&["./program", "300", &depth.to_string()]);
        // The first samples show the recorder where to look.
        let whole = recorded.count(&format!("main{};heavy", ";descend".repeat(depth)));
        let broken =
            recorded.stacks.iter().filter(|stack| stack.starts_with(";BROKEN;") && stack.contains(";heavy;"));
        assert!(whole > 0 && whole + broken.count() == recorded.count("heavy"), "{frame_bytes}: {whole}");
    }
}

#[test]
#[ignore = "needs root"]
fn deep_stacks_whose_callers_alternate_never_have_the_wrong_one() {
    let scene = Scene::for_anyone();
    let source = "KEEP void for_left(void) { spin(2); }
         KEEP void for_right(void) { spin(3); }
         KEEP void dive(int depth, void (*leaf)(void)) {
             volatile char frame[1000];
             frame[0] = 0;
             if (depth) dive(depth - 1, leaf); else leaf();
             frame[0]++;
         }
         KEEP void left(void) { dive(200, for_left); }
         KEEP void right(void) { dive(200, for_right); }
         int main(void) { for (int i = 0; i < 100; i++) { left(); right(); } }";
    scene.compile("program", source, &[]);
    for (launcher, can_be_whole) in [(&[][..], true), (TRACED, true), (WITHOUT_BPF, false)] {
        let recorded = scene.trace_after(&scene.launch(launcher, &["--", "./program"]));
        let count = |caller, leaf| {
            let is_it = |stack: &&String| {
                stack.contains(&format!(";{caller};")) && stack.contains(&format!(";{leaf};"))
            };
            recorded.stacks.iter().filter(is_it).count()
        };
        assert_eq!((count("left", "for_right"), count("right", "for_left")), (0, 0), "{launcher:?}");
        let outermost = if can_be_whole { "main" } else { "BROKEN" };
        assert!(count(outermost, "for_left") > 0 && count(outermost, "for_right") > 0, "{launcher:?}");
    }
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
    let in_handler = Vec::from_iter(recorded.stacks.iter().filter(|stack| stack.contains(";handler;")));
    let whole = in_handler.iter().filter(|stack| stack.contains(";main;interrupted;")).count();
    assert!(whole > 4 * (in_handler.len() - whole), "{whole} of {}", in_handler.len());
}

#[test]
#[ignore = "needs perf events"]
fn a_walk_that_stops_short_is_marked() {
    let scene = Scene::new();
    scene.compile("program", SPLIT, &["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]);
    let recorded = scene.record(&["./program", "100"]);
    let mut in_heavy = recorded.stacks.iter().filter(|stack| stack.contains(";heavy;"));
    assert!(recorded.count("heavy") > 0 && in_heavy.all(|stack| stack.starts_with(";BROKEN;")));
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
    recorded.assert_called_as("main;drain");
    assert!(
        recorded
            .stacks
            .iter()
            .any(|stack| stack.contains(";main;drain;read;") && stack.contains(";vfs_read;"))
    );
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
    assert!(recorded.count("main;binds") > 3 * recorded.count("BROKEN"));
    assert!(
        !recorded
            .rows(|wait: &tracewell_model::tables::Wait| recorded.is_under(wait.stack, "main;forks"))
            .is_empty()
    );
}

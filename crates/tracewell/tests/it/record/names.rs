//! Names are in the file, whatever happens to the binaries.

use super::Scene;

fn program_in(function: &str) -> String {
    // The string sets the build id apart, which symbol names do not.
    let marker = format!(r#"const char *marker = "{function}";"#);
    format!("{marker} KEEP void {function}(void) {{ spin(200); }} int main(void) {{ {function}(); }}")
}

#[test]
#[ignore = "needs perf events"]
fn a_program_that_deletes_itself_keeps_its_names() {
    let source = "#include <unistd.h>
        KEEP void work(void) { spin(200); }
        int main(int argc, char **argv) { unlink(argv[0]); work(); }";
    let scene = Scene::with(source);
    scene.record(&["./program"]).assert_called_as("main;work");
    assert!(!scene.path("program").exists());
}

#[test]
#[ignore = "needs perf events"]
fn each_build_at_one_path_keeps_its_own_names() {
    let scene = Scene::new();
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        for name in ["first", "second", "third"] {
            scene.compile(name, &program_in(name), &[build_id]);
        }
        // `cp` rewrites the same inode, and `mv` brings another.
        let script = "cp first a; ./a; cp second a; ./a; mv third a; ./a; rm a first second";
        let recorded = scene.record(&["sh", "-ec", script]);
        for calls in ["main;first", "main;second", "main;third"] {
            recorded.assert_called_as(calls);
        }
    }
}

#[test]
#[ignore = "needs perf events"]
fn a_library_loaded_where_another_was_has_its_own_names() {
    let scene = Scene::with(
        r#"#include <dlfcn.h>
         KEEP void call(const char *path) {
             void *library = dlopen(path, RTLD_NOW);
             ((int (*)(void))dlsym(library, "main"))();
             dlclose(library);
         }
         int main(void) { call("./early"); call("./later"); }"#,
    );
    for name in ["early", "later"] {
        scene.compile(name, &program_in(name), &["-shared", "-fPIC"]);
    }
    let recorded = scene.record(&["./program"]);
    recorded.assert_called_as("call;main;early");
    recorded.assert_called_as("call;main;later");
}

#[test]
#[ignore = "needs perf events"]
fn the_vdso_is_unwound() {
    let recorded = Scene::with(
        "int main(void) {
             struct timespec now;
             while (clock() < CLOCKS_PER_SEC / 5) for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
         }",
    )
    .record(&["./program"]);
    assert!(recorded.count("main;clock_gettime") > 4 * recorded.count("BROKEN"));
    let names = &recorded.trace.names;
    assert!(
        names
            .frames
            .iter()
            .filter_map(|frame| frame.module)
            .any(|module| names.modules[module].path == "[vdso]")
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs perf events"]
fn generated_code_is_named_from_its_perf_map() {
    let scene = Scene::with(
        r#"#include <sys/mman.h>
        __asm__(".text; count_down: push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret");
        extern char count_down[];
        int main(void) {
            char path[64], *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memcpy(code, count_down, 16);
            sprintf(path, "/tmp/perf-%d.map", getpid());
            fprintf(fopen(path, "w"), "%lx 10 JS:*hot a.js\n", (long)code);
            ((void (*)(long))code)(500000000);
        }"#,
    );
    let recorded = scene.record(&["./program"]);
    std::fs::remove_file(format!("/tmp/perf-{}.map", recorded.processes("program")[0].pid.unwrap())).unwrap();
    recorded.assert_called_as("main;JS:*hot a.js");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs perf events"]
fn forks_that_generate_code_at_one_address_keep_their_own_names() {
    let scene = Scene::with(TWO_COMPILERS);
    for process in scene.record(&["./program"]).processes("program") {
        std::fs::remove_file(format!("/tmp/perf-{}.map", process.pid.unwrap())).unwrap();
    }
    assert_each_fork_has_its_name(&scene);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs root"]
fn a_containers_perf_maps_are_found_in_its_own_tmp_under_its_own_pids() {
    let scene = Scene::new();
    // Each fork waits until the recorder has its folder open, which a brief one might not live to see.
    let source = TWO_COMPILERS.replace("run(code), 0;", r#"run(code), system("sh wait-for-recorder"), 0;"#);
    scene.compile("program", &source, &["-include", "stdlib.h"]);
    scene.0.write("wait-for-recorder", "touch waiting; while test -e waiting; do sleep 0.01; done");
    scene.script(
        r#"tw start -- unshare --pid --fork --mount sh -c 'mount -t tmpfs none /tmp; ./program; true'
        for fork in 1 2; do await test -e waiting; tw mark one round; tw mark another; rm waiting; done
        is_saved() { tw status | grep -q saved; }; await is_saved; tw stop"#,
    );
    assert_each_fork_has_its_name(&scene);
}

/// Two forks each run code of their own at one address, and then code that their parent generated.
#[cfg(target_arch = "x86_64")]
const TWO_COMPILERS: &str = r#"#include <sys/mman.h>
    #include <sys/wait.h>
    __asm__(".text; count_down: push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret");
    extern char count_down[];
    void compile(char *code, const char *name) {
        char path[64];
        memcpy(code, count_down, 16);
        sprintf(path, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "w");
        fprintf(map, "%lx 10 %s\n", (long)code, name);
        fclose(map);
    }
    KEEP void run(char *code) { for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;) ((void (*)(long))code)(1000000); }
    int main(void) {
        char *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        compile(code, "inherited");
        for (int child = 0; child < 2; child++) {
            if (!fork()) return compile(code + 64, child ? "second" : "first"), run(code + 64), run(code), 0;
            wait(0);
        }
    }"#;

#[cfg(target_arch = "x86_64")]
fn assert_each_fork_has_its_name(scene: &Scene) {
    let r = scene.trace();
    let [_, first, second] = r.processes("program")[..] else { panic!("expected a process and two forks") };
    for (fork, expected) in [(first, ["first", "inherited"]), (second, ["inherited", "second"])] {
        let own = r.samples.iter().filter(|row| row.thread.is_some() && r.process_of(row.thread) == fork);
        let calls: Vec<_> = own.map(|row| r.calls(row.stack)).collect();
        let has = |name: &&str| calls.iter().any(|calls| calls.contains(&format!(";{name};")));
        assert_eq!(Vec::from_iter(["first", "inherited", "second"].into_iter().filter(has)), expected);
    }
}

const INLINING: &str = "static inline __attribute__((always_inline)) void inlined(void) { spin(150); }
    int main(int argc, char **argv) { inlined(); if (argc > 1) creat(argv[1], 0600), pause(); }";

fn has_inlined_lines(scene: &Scene, file: &str) -> bool {
    let lines = scene.0.text(&["stacks", file, "--view", "line", "--format", "folded"]);
    lines.contains(";program!inlined (source.c:")
}

#[test]
#[ignore = "needs perf events"]
fn inlined_functions_and_lines_outlast_a_rebuild_and_an_edit_is_noticed() {
    let scene = Scene::new();
    scene.compile("program", INLINING, &["-g"]);
    scene.record(&["./program"]);
    let source = || scene.0.run(&["stacks", "trace.twl", "--view", "line", "--focus", "inlined"]);
    // The same text with a later time is no change.
    scene.0.write("source.c", std::fs::read(scene.path("source.c")).unwrap());
    assert!(
        source().stdout.contains("spin(150)") && !source().stderr.contains("warning"),
        "{}",
        source().stderr
    );

    scene.compile("program", "int main(void) {}", &["-g"]);
    assert!(has_inlined_lines(&scene, "trace.twl"));
    assert!(source().stderr.contains("source.c is not the version that was compiled"), "{}", source().stderr);
}

#[test]
#[ignore = "needs root"]
fn a_program_that_is_deleted_before_the_file_is_saved_keeps_its_lines() {
    let scene = Scene::new();
    scene.compile("program", INLINING, &["-g"]);
    scene.script("tw start -- ./program done; await test -e done; rm program; tw snapshot; tw stop");
    assert!(has_inlined_lines(&scene, "snapshot.twl") && has_inlined_lines(&scene, "trace.twl"));
}

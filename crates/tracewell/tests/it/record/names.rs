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
    scene.record(&["./program"]).assert_share("main;work", 90);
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
            recorded.assert_share(calls, 20);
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
    recorded.assert_share("call;main;early", 35);
    recorded.assert_share("call;main;later", 35);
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
    recorded.assert_share("main;clock_gettime", 70);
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
    recorded.assert_share("main;JS:*hot a.js", 90);
}

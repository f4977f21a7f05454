//! Native heaps, sampled by bytes.

use super::Scene;
use crate::explain::first_finding;
use crate::support::row;

/// For two seconds it leaks 20 MB in small blocks and 6 MB in large ones, among 200 MB that it frees.
const LEAKER: &str = r#"
    #include <stdlib.h>
    void *volatile kept;
    KEEP void churn(void) { kept = malloc(400); kept = realloc(kept, 9600); free(kept); }
    KEEP void hoard(void) { kept = calloc(10, 100); }
    KEEP void align(void) { void *block; posix_memalign(&block, 64, 300000); memset(block, 1, 300000); kept = block; }
    KEEP void *work(void *_) {
        char deep[1 << 20];
        memset(deep, 1, sizeof deep);
        kept = deep;
        for (int round = 0; round < 200; round++) {
            for (int i = 0; i < 100; i++) churn(), hoard();
            if (round % 10 == 0) align();
            usleep(10000);
        }
        return 0;
    }
    int main(int count, char **words) {
        pthread_t worker;
        if (count > 1) { fclose(fopen("ready", "w")); while (access("go", F_OK)) usleep(10000); }
        pthread_create(&worker, 0, work, 0);
        pthread_join(worker, 0);
    }"#;

#[track_caller]
fn assert_leak_is_found(scene: &Scene) {
    let rows = scene.0.rows(&["stacks", "trace.twl", "--source", "net_heap"]);
    let kept = |name: &str| row(&rows, "name", format!("program!{name}"))["inc"].as_f64().unwrap();
    assert_eq!((kept("align"), kept("churn")), (6e6, 0.0));
    assert_eq!(rows[0]["name"], "program!hoard");
    // 305 samples are expected, give or take 17.
    assert!((14e6..26e6).contains(&kept("hoard")), "{}", kept("hoard"));
}

#[test]
#[ignore = "needs root"]
fn a_launched_programs_leak_is_found_and_its_resident_memory_divided() {
    let scene = Scene::with(LEAKER);
    scene.trace_after(&scene.run(&["--preset", "memory", "--", "sh", "-c", "./program; true"]));
    assert_leak_is_found(&scene);
    assert!(first_finding(&scene.0, "trace.twl", "leak").contains("in program!hoard"));

    let parts = scene.0.rows(&["report", "memory", "trace.twl", "--process", "program"]);
    let most =
        |part: &str| row(&parts, "name", format!("resident_{part}_bytes"))["max_value"].as_f64().unwrap();
    assert!(
        most("native_heap") > 5e6
            && (1e6..4e6).contains(&most("stacks"))
            && (5e5..5e6).contains(&most("images")),
        "{parts:?}"
    );
    assert_eq!(most("managed_heap"), 0.0);
}

#[test]
#[ignore = "needs root"]
fn a_running_services_leak_is_found() {
    let scene = Scene::with(LEAKER);
    scene.script("./program wait & service=$!; await test -e ready; tw start --preset memory --pid $service; touch go; wait $service; tw stop");
    assert_leak_is_found(&scene);
}

/// It leaks 20 MB by `new`, and 10 MB more by `strdup`, among as much that it deletes.
const NEW_LEAKER: &str = r#"#include <cstring>
    #include <new>
    struct alignas(128) Large { char bytes[100000]; };
    void *volatile kept;
    char text[100000];
    extern "C" __attribute__((noinline)) void leak() { for (int i = 0; i < 200; i++) kept = new char[100000]; }
    extern "C" __attribute__((noinline)) void copy() { memset(text, 1, 99999); for (int i = 0; i < 100; i++) kept = strdup(text); }
    extern "C" __attribute__((noinline)) void churn() {
        for (int i = 0; i < 100; i++) {
            kept = new Large, delete (Large *)kept;
            kept = new (std::nothrow) char[100000], delete[] (char *)kept;
        }
    }
    extern "C" int work() {
        leak(), copy(), churn();
        try { kept = new char[(size_t)kept << 15 >> 2 | 1UL << 60]; } catch (std::bad_alloc &) { return 0; }
        return 1;
    }
    int main() { return work(); }"#;

fn build_new_leaker(scene: &Scene, flags: &[&str]) {
    scene.0.write("leaker.cc", NEW_LEAKER);
    scene.0.tool("g++", &[&["-O1", "leaker.cc", "-o", "leaker", "-Wl,--no-as-needed"], flags].concat());
}

#[track_caller]
fn assert_new_is_counted_once(scene: &Scene, command: &[&str], case: &str) {
    let r = scene.trace_after(&scene.run(&[&["--on", "HEAP", "--stacks", "HEAP", "--"], command].concat()));
    let rows = scene.0.rows(&["stacks", "trace.twl", "--source", "net_heap"]);
    let kept = ["leak", "copy", "churn"]
        .map(|name| row(&rows, "name", format!("leaker!{name}"))["inc"].as_f64().unwrap());
    assert_eq!((kept, r.diagnostic("heap_not_seen")), ([20e6, 10e6, 0.0], 0), "{case}");
}

#[test]
#[ignore = "needs root, g++, jemalloc, tcmalloc and mimalloc"]
fn new_and_delete_are_seen_whichever_library_has_them() {
    let scene = Scene::new();
    for library in ["-lc", "-ljemalloc", "-l:libtcmalloc_minimal.so.4", "-l:libmimalloc.so.2"] {
        build_new_leaker(&scene, &[library]);
        // Mimalloc, as Debian builds it, ends the program where `new` would throw.
        if library.contains("mimalloc") {
            scene.0.write("leaker.cc", NEW_LEAKER.replace("try {", "return 0; try {"));
            scene.0.tool("g++", &["-O1", "leaker.cc", "-o", "leaker", "-Wl,--no-as-needed", library]);
        }
        assert_new_is_counted_once(&scene, &["./leaker"], library);
    }
    build_new_leaker(&scene, &[]);
    let loader = if cfg!(target_arch = "x86_64") {
        "/lib64/ld-linux-x86-64.so.2"
    } else {
        "/lib/ld-linux-aarch64.so.1"
    };
    assert_new_is_counted_once(&scene, &[loader, "./leaker"], "started by its loader");
    build_new_leaker(&scene, &["-shared", "-fPIC"]);
    let host = r#"#include <dlfcn.h>
        int main(void) { return ((int (*)(void))dlsym(dlopen("./leaker", RTLD_NOW), "work"))(); }"#;
    scene.compile("host", host, &[]);
    assert_new_is_counted_once(&scene, &["./host"], "loaded by a C program");
}

#[test]
#[ignore = "needs root, g++ and jemalloc"]
fn a_heap_that_cannot_be_sampled_is_said_to_be_unseen() {
    let scene = Scene::new();
    let warning = |command: &[&str]| scene.run(&[&["--on", "HEAP", "--"], command].concat()).stderr;
    for (flags, cause) in [
        (&["-static"][..], "is linked statically"),
        (&["-l:libjemalloc_pic.a", "-s"], "has a malloc of its own"),
    ] {
        build_new_leaker(&scene, flags);
        let said = warning(&["sh", "-c", "./leaker; sleep 0.2"]);
        assert!(said.contains(&format!("leaker {cause}")), "{said}");
    }
    scene.compile(
        "direct",
        "void *mallocx(long, int); int main(void) { return !mallocx(100000, 0); }",
        &["-Wl,--no-as-needed", "-ljemalloc"],
    );
    assert!(warning(&["./direct"]).contains("by their own names"));
    let first = warning(&["sh", "-c", "LD_PRELOAD=libjemalloc.so.2:$LD_PRELOAD sleep 0.2"]);
    assert!(first.contains("comes first in LD_PRELOAD"), "{first}");
    assert!(warning(&["env", "-i", "/bin/sleep", "0.2"]).contains("did not load the library"));
}

#[test]
#[ignore = "needs root and gcc"]
fn a_block_outlives_a_failed_realloc_and_whole_pages_are_seen() {
    let scene = Scene::new();
    let program = r#"#include <malloc.h>
        void *volatile block;
        int main(void) {
            block = malloc(10000000);
            if (realloc(block, (size_t)1 << 60)) return 1;
            block = pvalloc(4096 * 2500);
            return 0;
        }"#;
    scene.compile("keeper", program, &[]);
    scene.trace_after(&scene.run(&["--on", "HEAP", "--stacks", "HEAP", "--", "./keeper"]));
    let rows = scene.0.rows(&["stacks", "trace.twl", "--source", "net_heap"]);
    let kept = row(&rows, "name", "keeper!main")["inc"].as_f64().unwrap();
    assert!((20.24e6..20.25e6).contains(&kept), "{kept}");
}

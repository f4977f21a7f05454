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
    assert!(first_finding(&scene.0, "trace.twl", "leak").contains("allocated in program!hoard"));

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

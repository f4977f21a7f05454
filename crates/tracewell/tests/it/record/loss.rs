//! What is lost is counted, and never shown as something that happened.

use tracewell_model::tables::Wait;

use super::Scene;
use crate::support::row;

#[test]
#[ignore = "needs root"]
fn a_free_that_was_lost_is_no_leak() {
    let scene = Scene::with(
        "#include <signal.h>
         #include <stdlib.h>
         #include <sys/mman.h>
         void *blocks[20000], *pages[100];
         KEEP void take(void) { for (int i = 0; i < 20000; i++) blocks[i] = malloc(65536), i % 100 || usleep(1000); }
         KEEP void map(void) { for (int i = 0; i < 100; i++) pages[i] = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
         int main(void) {
             map(), take();
             kill(getppid(), SIGSTOP);
             usleep(100000);
             for (int i = 0; i < 20000; i++) free(blocks[i]);
             for (int i = 0; i < 100; i++) munmap(pages[i], 4096);
             kill(getppid(), SIGCONT);
         }",
    );
    let r = scene.record_with(&["--on", "HEAP+VIRT_ALLOC", "--stacks", "all", "--buffer", "1M"]);
    assert!(r.diagnostic("lost_frees") > 100);
    for (source, function) in [("net_heap", "program!take"), ("net_virtual", "program!map")] {
        let rows = scene.0.rows(&["stacks", "trace.twl", "--source", source]);
        assert_eq!(row(&rows, "name", function)["inc"].as_f64(), Some(0.0), "{source}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_thread_whose_first_switches_were_lost_did_not_wait_since_its_start() {
    let scene = Scene::with(
        r#"#include <semaphore.h>
         #include <signal.h>
         sem_t has_worked, may_end;
         void *work(void *_) { pthread_setname_np(pthread_self(), "late"); spin(50); sem_post(&has_worked); sem_wait(&may_end); return 0; }
         int main(void) {
             pthread_t thread;
             kill(getppid(), SIGSTOP);
             for (int i = 0; i < 100000; i++) close(-1);
             pthread_create(&thread, 0, work, 0);
             sem_wait(&has_worked);
             usleep(20000);
             kill(getppid(), SIGCONT);
             usleep(1000000);
             sem_post(&may_end);
             pthread_join(thread, 0);
         }"#,
    );
    let r = scene.record_with(&["--on", "SYSCALL+CSWITCH", "--buffer", "1M"]);
    assert!(r.diagnostic("lost_events") > 0);
    let threads = &r.trace.names.threads;
    let (late, life) = threads.entries().find(|(_, row)| row.name.as_deref() == Some("late")).unwrap();
    let from_its_start = r.rows(|row: &Wait| row.thread == Some(late) && Some(row.time_ns) == life.start_ns);
    assert!(from_its_start.is_empty(), "{from_its_start:?}");
}

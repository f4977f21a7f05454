//! What the recorder tells of each wait, and the locks and replies that are read from that.

use serde_json::Value;
use tracewell_model::tables::Wait;

use super::Scene;
use crate::explain::first_finding;
use crate::support::row;

/// Each kind of lock is held once in a function of its own, while the first thread waits for it.
const HOLDERS: &str = r#"
    #include <sys/file.h>
    #include <sys/wait.h>
    pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
    pthread_rwlock_t routes = PTHREAD_RWLOCK_INITIALIZER;
    int ready[2];
    #define HOLD(name) KEEP void name(void) { write(ready[1], "", 1); usleep(400000); }
    HOLD(audit) HOLD(reroute) HOLD(compact) HOLD(update)
    void *hold_mutex(void *_) { pthread_setname_np(pthread_self(), "auditor"); pthread_mutex_lock(&accounts); audit(); pthread_mutex_unlock(&accounts); return 0; }
    void *hold_rwlock(void *_) { pthread_rwlock_wrlock(&routes); reroute(); pthread_rwlock_unlock(&routes); return 0; }
    void lock_bytes(void) { fcntl(open("records", O_CREAT | O_RDWR, 0600), F_SETLKW, &(struct flock){F_WRLCK, SEEK_SET, 10, 5}); }
    void lock_file(void) { flock(open("spool", O_CREAT | O_RDWR, 0600), LOCK_EX); }
    int main(void) {
        pthread_t thread;
        char byte;
        struct timespec soon;
        pipe(ready);
        pthread_create(&thread, 0, hold_mutex, 0), read(ready[0], &byte, 1);
        clock_gettime(CLOCK_REALTIME, &soon);
        soon.tv_nsec += 50000000, soon.tv_sec += soon.tv_nsec / 1000000000, soon.tv_nsec %= 1000000000;
        pthread_mutex_timedlock(&accounts, &soon);
        pthread_create(&thread, 0, hold_rwlock, 0), read(ready[0], &byte, 1), pthread_rwlock_rdlock(&routes);
        if (!fork()) lock_file(), compact(), _exit(0);
        read(ready[0], &byte, 1), lock_file();
        if (!fork()) lock_bytes(), update(), _exit(0);
        read(ready[0], &byte, 1), lock_bytes();
    }"#;

#[test]
#[ignore = "needs root"]
fn each_kind_of_lock_has_its_name_its_holder_and_what_that_did() {
    let scene = Scene::with(HOLDERS);
    scene.record_with(&["--preset", "waits"]);
    // A fork in `main` can also hold up a thread that ends, on one of the kernel's locks.
    let own = "select * from locks where held_in like 'program!%' and held_in != 'program!main'";
    let waits = scene.0.rows(&["sql", own, "trace.twl"]);
    let told = |kind: &str| {
        let wait = row(&waits, "kind", kind);
        let words = ["lock", "held_in", "outcome"]
            .map(|column| wait[column].as_str().unwrap_or("?").rsplit('/').next().unwrap());
        words.join(" | ")
    };
    assert_eq!(told("mutex"), "accounts | program!audit | timed_out");
    assert_eq!(told("rwlock"), "routes | program!reroute | woken");
    assert_eq!(told("flock"), "spool | program!compact | woken");
    assert_eq!(told("fcntl"), "records, bytes 10 to 14 | program!update | woken");
    assert_eq!(row(&waits, "kind", "mutex")["holder_thread"], "auditor");
}

#[test]
#[ignore = "needs root"]
fn a_deadlock_is_one_whether_a_signal_ends_it_or_it_began_before_the_recording() {
    let scene = Scene::with(
        r#"pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER, orders = PTHREAD_MUTEX_INITIALIZER;
         pthread_barrier_t both;
         KEEP void *sell(void *_) { pthread_mutex_lock(&stock); pthread_barrier_wait(&both); pthread_mutex_lock(&orders); return 0; }
         int main(void) {
             pthread_t thread;
             pthread_barrier_init(&both, 0, 2), pthread_create(&thread, 0, sell, 0);
             pthread_mutex_lock(&orders), pthread_barrier_wait(&both), creat("stuck", 0600), pthread_mutex_lock(&stock);
         }"#,
    );
    scene.script(
        "tw record --preset waits -o ended.twl -- sh -c './program & until [ -e stuck ]; do sleep 0.05; done; sleep 0.5; kill $!; wait'
         rm stuck; ./program & await test -e stuck; sleep 0.2
         tw record -o running.twl --pid $! --duration 0.5",
    );
    for file in ["ended.twl", "running.twl"] {
        let told = first_finding(&scene.0, file, "long_wait");
        assert!(told.contains("A deadlock of 2 threads, in program!main and program!sell"), "{told}");
        assert!(told.contains("the mutex stock") && told.contains("the mutex orders"), "{told}");
        assert!(scene.0.text(&["chain", file]).contains("by a deadlock"));
    }
}

#[test]
#[ignore = "needs root"]
fn two_shells_deadlock_on_locks_that_flock_took_for_them() {
    let scene = Scene::new();
    scene.0.write(
        "job",
        "exec 8>$1 9>$2; flock 8; touch $1.held; until [ -e $2.held ]; do sleep 0.05; done; flock 9; true",
    );
    scene.script("tw record --preset waits -- timeout 2 sh -c 'sh job a b & sh job b a; wait' || true");
    let told = first_finding(&scene.0, "trace.twl", "long_wait");
    assert!(told.contains("A deadlock of 4 threads") && told.contains("/a, held by sh"), "{told}");
}

#[test]
#[ignore = "needs root"]
fn a_semaphore_is_a_lock_in_a_program_with_no_names() {
    let scene = Scene::new();
    let source = "#include <semaphore.h>
        sem_t pool;
        void *serve(void *_) { for (int i = 0; i < 8; i++) sem_wait(&pool), usleep(20000), sem_post(&pool), usleep(2000); return 0; }
        int main(void) {
            pthread_t threads[6];
            sem_init(&pool, 0, 1);
            for (int i = 0; i < 6; i++) pthread_create(threads + i, 0, serve, 0);
            for (int i = 0; i < 6; i++) pthread_join(threads[i], 0);
        }";
    scene.compile("program", source, &["-s"]);
    scene.record_with(&["--preset", "waits"]);
    let told = first_finding(&scene.0, "trace.twl", "long_wait");
    assert!(told.contains(" threads waited ") && told.contains("usleep"), "{told}");
    assert!(scene.0.rows(&["report", "locks", "trace.twl", "--by", "lock"])[0]["count"].as_i64() > Some(30));
}

#[test]
#[ignore = "needs root, and Linux 6.3"]
fn a_wait_on_a_socket_says_whether_it_was_for_a_request_or_for_a_reply() {
    let scene = Scene::with(
        r#"#include <sys/epoll.h>
        #include <sys/socket.h>
        #include <sys/un.h>
        struct sockaddr_un place = {AF_UNIX, "shop.sock"};
        void receive(int connection) {
            char byte;
            struct epoll_event event = {EPOLLIN};
            int poller = epoll_create1(0);
            epoll_ctl(poller, EPOLL_CTL_ADD, connection, &event), epoll_wait(poller, &event, 1, -1), read(connection, &byte, 1);
        }
        KEEP void look_up(void) { usleep(600000); }
        int main(void) {
            int listener = socket(AF_UNIX, SOCK_STREAM, 0), connection;
            bind(listener, (void *)&place, sizeof place), listen(listener, 1);
            if (!fork()) connection = accept(listener, 0, 0), receive(connection), look_up(), write(connection, "", 1), _exit(0);
            connect(connection = socket(AF_UNIX, SOCK_STREAM, 0), (void *)&place, sizeof place);
            usleep(200000), write(connection, "", 1), receive(connection);
        }"#,
    );
    let r = scene.record_with(&["--preset", "waits"]);
    let long = r.rows(|wait: &Wait| wait.duration_ns > 100_000_000 && !wait.preempted && wait.call.is_some());
    let mut told: Vec<Value> = long
        .iter()
        .map(|wait| serde_json::json!([r.text(wait.awaited), r.text(wait.object), wait.serving]))
        .collect();
    told.sort_by_key(Value::to_string);
    let expected = serde_json::json!([
        ["?", "?", false],
        ["?", "?", true],
        ["reply", "shop.sock", false],
        ["request", "?", false]
    ]);
    assert_eq!(Value::from(told), expected);
    assert!(
        first_finding(&scene.0, "trace.twl", "long_wait").contains("waiting for a timer in program!look_up")
    );
}

#[test]
#[ignore = "needs root"]
fn a_parent_waits_for_its_childs_first_thread_and_not_for_one_that_the_exit_kills() {
    let scene = Scene::new();
    let source = r#"
    #include <pthread.h>
    KEEP void *churn(void *unused) { for (;;) asm(""); }
    KEEP void nap(void) { usleep(500000); asm(""); }
    int main(void) { pthread_t other; pthread_create(&other, 0, churn, 0); nap(); }"#;
    scene.compile("program", source, &["-pthread"]);
    scene.trace_after(&scene.run(&[
        "--preset",
        "waits",
        "--",
        "sh",
        "-c",
        "./program; ./program; ./program; true",
    ]));
    let chain = scene.0.text(&["chain", "trace.twl", "--thread", "sh"]);
    assert!(chain.contains("program!nap") && !chain.contains("churn"), "{chain}");
}

//! For each flag, a workload whose behaviour is known is found in the trace.

use tracewell_model::tables::*;

use super::{Recorded, Scene};

#[test]
#[ignore = "needs root"]
fn sleeps_are_waits_of_their_length_that_a_timer_ends() {
    let scene = Scene::with(
        "#include <sys/resource.h>
         long blocks(void) { struct rusage used; getrusage(RUSAGE_THREAD, &used); return used.ru_nvcsw; }
         // On a busy machine a sleep can be over before its thread gets to block.
         #define SLEEP(us) for (long before = blocks(); blocks() == before;) usleep(us)
         KEEP void left(void) { SLEEP(3000); }
         KEEP void right(void) { SLEEP(3001); }
         long now(void) { struct timespec at; clock_gettime(CLOCK_MONOTONIC, &at); return at.tv_sec * 1000000000 + at.tv_nsec; }
         int main(void) {
             long start = now();
             for (int i = 0; i < 100; i++) { left(); right(); }
             long measured = now() - start;
             fprintf(fopen(\"measured\", \"w\"), \"%ld\", measured);
         }",
    );
    let r = scene.record_with(&["--preset", "waits"]);
    // The two stacks differ in one word, and are recognised in the kernel.
    let sleeps = ["main;left", "main;right"]
        .map(|calls| r.rows(|row: &Wait| !row.preempted && r.is_under(row.stack, calls)));
    assert_eq!(sleeps.each_ref().map(Vec::len), [100, 100]);
    // A timer is never early, and the program itself says how long all the sleeps took.
    let woken_ns = |row: &Wait| row.time_ns + row.duration_ns - row.ready_ns.unwrap_or(0);
    for (left, right) in sleeps[0].iter().zip(&sleeps[1]) {
        assert!(woken_ns(right) >= left.time_ns + left.duration_ns + 3_000_000, "{left:?} {right:?}");
    }
    let measured_ns: i64 = std::fs::read_to_string(scene.path("measured")).unwrap().parse().unwrap();
    assert!(sleeps.iter().flatten().map(|row| row.duration_ns).sum::<i64>() <= measured_ns);
    assert!(sleeps.iter().flatten().all(|row| r.text(row.woken_by) == "timer"));
    // A kernel may report nothing while certain of its tasks run, and then a wait has no wake-up.
    let unseen = sleeps.iter().flatten().filter(|row| row.ready_ns.is_none()).count() as i64;
    assert!(unseen < 100 && unseen <= r.diagnostic("unseen_wakeups"), "{unseen}");
    assert!(sleeps.iter().flatten().all(|row| r.calls(row.stack).ends_with("schedule;")));
    assert!(r.rows(|_: &Slice| true).len() >= 200);
}

#[test]
#[ignore = "needs root"]
fn a_pipes_reader_names_its_waker() {
    let r = Scene::with(
        "int ends[2]; char byte;
         int is_parent_asleep(void) {
             char path[64], state = 0;
             sprintf(path, \"/proc/%d/stat\", getppid());
             FILE *stat = fopen(path, \"r\");
             return fscanf(stat, \"%*d %*s %c\", &state), fclose(stat), state == 'S';
         }
         KEEP void feed(void) { do usleep(20000); while (!is_parent_asleep()); usleep(20000); write(ends[1], &byte, 1); }
         KEEP void starve(void) { read(ends[0], &byte, 1); }
         int main(void) { pipe(ends); if (fork()) starve(); else feed(); }",
    )
    .record_with(&["--preset", "waits"]);
    let wait = r.rows(|row: &Wait| !row.preempted && r.is_under(row.stack, "starve"))[0];
    assert_eq!(r.process_of(wait.waker).parent_pid, r.process_of(wait.thread).pid);
    assert!(r.is_under(wait.waker_stack, "main;feed"), "{}", r.calls(wait.waker_stack));
}

#[test]
#[ignore = "needs root, and a temporary folder on a disk"]
fn writes_have_their_whole_path_and_bytes_and_reach_the_disk() {
    let (scene, name) = (Scene::new(), "n".repeat(200));
    let source = format!(
        r#"#include <sys/mman.h>
        KEEP void fill(int file) {{ static char line[77]; for (int i = 0; i < 1000; i++) write(file, line, 77); fsync(file); }}
        KEEP int touch(volatile char *page) {{ return *page; }}
        int main(void) {{
            int file = open("{name}", O_RDWR | O_CREAT, 0600);
            fill(file);
            posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
            touch(mmap(0, 77000, PROT_READ, MAP_SHARED, file, 0));
            close(file);
            open("./missing", O_RDONLY);
        }}"#
    );
    scene.compile("program", &source, &[]);
    let path = scene.path(&name).display().to_string();
    let on_disk =
        |r: &Recorded| r.rows(|row: &DiskIo| r.text(row.path) == path && r.text(row.operation) == "write");
    let bytes_on_disk = |r: &Recorded| on_disk(r).iter().filter_map(|row| row.bytes).sum::<i64>();
    // A kernel may report nothing while certain of its tasks run, and a request's end may come then.
    let mut r = scene.record_with(&["--preset", "io"]);
    if r.diagnostic("unfinished_disk_requests") > 0 {
        std::fs::remove_file(&path).unwrap();
        r = scene.record_with(&["--preset", "io"]);
    }
    let writes = r.rows(|row: &FileIo| r.text(row.path) == path && r.text(row.operation) == "write");
    assert!(
        writes
            .iter()
            .map(|row| (row.offset, row.bytes))
            .eq((0..1000).map(|index| (Some(index * 77), Some(77))))
    );
    assert!(writes.iter().all(|row| r.is_under(row.stack, "main;fill") && row.duration_ns > Some(0)));
    let others = r.rows(|row: &FileIo| r.text(row.path) == path && r.text(row.operation) != "write");
    assert_eq!(Vec::from_iter(others.iter().map(|row| r.text(row.operation))), ["open", "flush", "close"]);
    assert_eq!(r.rows(|row: &FileIo| *r.text(row.path) == scene.path("missing"))[0].result, Some(-2));

    assert_eq!(bytes_on_disk(&r), 77_824);
    assert!(on_disk(&r).iter().all(|row| row.duration_ns > 0 && r.is_under(row.stack, "fill")));
    let [fault] = r.rows(|row: &Fault| r.is_under(row.stack, "main;touch"))[..] else {
        panic!("expected one fault")
    };
    assert_eq!(
        (r.text(fault.kind), r.text(fault.path), fault.duration_ns > Some(0)),
        ("hard", path.as_str(), true)
    );
}

#[test]
#[ignore = "needs root"]
fn a_disk_request_has_a_row_or_is_merged_into_one_or_is_counted() {
    const ROUNDS: i64 = 300;
    const ROUND_BYTES: i64 = 3 * 4096;
    let scene = Scene::new();
    // The third block of a round fills the gap between the requests of the other two, which then merge.
    let source = format!(
        r#"#include <linux/aio_abi.h>
        #include <sys/syscall.h>
        static char blocks[{ROUND_BYTES}] __attribute__((aligned(4096)));
        int main(void) {{
            int file = open("data", O_RDWR | O_CREAT | O_DIRECT, 0600), order[] = {{0, 2, 1}};
            aio_context_t context = 0;
            struct iocb reads[3], *list[] = {{reads, reads + 1, reads + 2}};
            struct io_event ends[3];
            write(file, blocks, sizeof blocks);
            syscall(SYS_io_setup, 3, &context);
            for (int round = 0; round < {ROUNDS}; round++) {{
                for (int i = 0; i < 3; i++)
                    reads[i] = (struct iocb){{.aio_fildes = file, .aio_lio_opcode = IOCB_CMD_PREAD, .aio_nbytes = 4096,
                        .aio_buf = (long)(blocks + order[i] * 4096), .aio_offset = order[i] * 4096}};
                if (syscall(SYS_io_submit, context, 3, list) != 3) return 1;
                if (syscall(SYS_io_getevents, context, 3, 3, ends, 0) != 3) return 1;
            }}
        }}"#
    );
    scene.compile("program", &source, &[]);
    let r = scene.record_with(&["--preset", "io"]);
    let reads =
        r.rows(|row: &DiskIo| r.text(row.operation) == "read" && r.calls(row.stack).contains("io_submit"));
    let missing_bytes = ROUNDS * ROUND_BYTES - reads.iter().filter_map(|row| row.bytes).sum::<i64>();
    let unfinished = r.diagnostic("unfinished_disk_requests");
    assert!(
        (0..=unfinished * ROUND_BYTES).contains(&missing_bytes),
        "{missing_bytes} bytes, {unfinished} requests"
    );
    assert!(unfinished < ROUNDS / 2, "{unfinished}");
}

#[test]
#[ignore = "needs root"]
fn loopback_traffic_has_addresses_bytes_and_the_calling_function() {
    let r = Scene::with(
        "#include <arpa/inet.h>
         char data[1234];
         KEEP void speak(int to, struct sockaddr_in *at) { sendto(to, data, sizeof data, 0, (void *)at, sizeof *at); }
         int main(void) {
             for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
                 struct sockaddr_in at = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
                 socklen_t length = sizeof at;
                 int server = socket(AF_INET, type, 0), client = socket(AF_INET, type, 0);
                 bind(server, (void *)&at, length);
                 getsockname(server, (void *)&at, &length);
                 if (type == SOCK_STREAM) listen(server, 1), connect(client, (void *)&at, length), server = accept(server, 0, 0);
                 speak(client, &at);
                 recvfrom(server, data, sizeof data, 0, (void *)&at, &length);
             }
         }",
    )
    .record_with(&["--on", "networktrace", "--stacks", "networktrace"]);
    for protocol in ["tcp", "udp"] {
        let find = |operation| {
            r.rows(|row: &Network| r.text(row.protocol) == protocol && r.text(row.operation) == operation)[0]
        };
        let (sent, received) = (find("send"), find("receive"));
        assert!(r.is_under(sent.stack, "main;speak"));
        assert_eq!(
            (sent.bytes, received.bytes, r.text(sent.remote_address)),
            (Some(1234), Some(1234), "127.0.0.1")
        );
        assert_eq!((sent.remote_port, sent.local_port), (received.local_port, received.remote_port));
    }
    assert_eq!(r.rows(|row: &Network| ["connect", "accept"].contains(&r.text(row.operation))).len(), 2);
}

#[test]
#[ignore = "needs root"]
fn bytes_that_are_spliced_are_sent_and_received_once() {
    let r = Scene::with(
        "#include <arpa/inet.h>
         #include <fcntl.h>
         #include <linux/net_tstamp.h>
         char data[1234];
         int main(void) {
             struct sockaddr_in at = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
             socklen_t length = sizeof at;
             int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0), ends[2];
             bind(server, (void *)&at, length), getsockname(server, (void *)&at, &length), listen(server, 1);
             connect(client, (void *)&at, length), server = accept(server, 0, 0), pipe(ends);
             // What was sent then comes back with a time, on the queue of errors.
             int stamps = SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_SOFTWARE;
             setsockopt(client, SOL_SOCKET, SO_TIMESTAMPING, &stamps, sizeof stamps);
             write(client, data, sizeof data);
             if (recv(client, data, sizeof data, MSG_ERRQUEUE) <= 0) return 1;
             splice(server, 0, ends[1], 0, sizeof data, 0);
             splice(ends[0], 0, server, 0, sizeof data, 0);
             read(client, data, sizeof data);
         }",
    )
    .record_with(&["--on", "networktrace"]);
    for operation in ["send", "receive"] {
        let rows = r.rows(|row: &Network| r.text(row.operation) == operation);
        assert_eq!(rows.iter().map(|row| row.bytes).collect::<Vec<_>>(), [Some(1234); 2], "{operation}");
    }
}

#[test]
#[ignore = "needs root"]
fn reserved_pages_are_outstanding_while_they_may_be_accessed() {
    let scene = Scene::with(
        "#include <sys/mman.h>
         #include <sys/wait.h>
         #define MB (1 << 20)
         #define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
         char *space;
         KEEP void reserve(void) { space = mmap(0, 64 * MB, PROT_NONE, ANONYMOUS, -1, 0); }
         KEEP void commit(void) { mprotect(space, 8 * MB, PROT_READ | PROT_WRITE); }
         KEEP void grow(void) { mprotect(space, 10 * MB, PROT_READ | PROT_WRITE); }
         KEEP void seal(void) { mprotect(space, 4 * MB, PROT_READ); }
         KEEP void shrink(void) {
             mprotect(space, MB, PROT_NONE);
             mmap(space + MB, 2 * MB, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0);
         }
         KEEP void inherit(void) { mprotect(space + 32 * MB, MB, PROT_READ); }
         KEEP void briefly(void) { munmap(mmap(0, MB, PROT_READ, ANONYMOUS, -1, 0), MB - 100); }
         KEEP void twice(void) {
             mremap(mmap(0, MB, PROT_READ, ANONYMOUS, -1, 0), MB, MB, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, 0);
         }
         int main(void) {
             reserve(), commit(), grow(), seal(), shrink(), briefly(), twice();
             if (fork()) wait(0); else inherit();
         }",
    );
    scene.record_with(&["--on", "VIRT_ALLOC", "--stacks", "all"]);
    let rows = scene.0.rows(&["stacks", "trace.twl", "--source", "net_virtual"]);
    let megabytes = |function: &str| {
        let row = rows.iter().find(|row| row["name"] == format!("program!{function}"));
        row.map_or(0.0, |row| row["inc"].as_f64().unwrap() / f64::from(1 << 20))
    };
    assert_eq!(
        ["reserve", "commit", "grow", "seal", "inherit", "briefly", "twice"].map(megabytes),
        [0.0, 5.0, 2.0, 0.0, 1.0, 0.0, 2.0]
    );
}

#[test]
#[ignore = "needs root"]
fn memory_calls_faults_interrupts_and_counters_are_found() {
    let r = Scene::with(
        "#include <sys/mman.h>
         KEEP char *take(void) { return mmap(0, 250 << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
         KEEP void touch(volatile char *pages) { for (int i = 0; i < 250; i++) pages[i << 12] = 1; }
         KEEP void ask(void) { for (int i = 0; i < 300; i++) close(-1); }
         int main(void) { char *pages = take(); touch(pages); ask(); spin(500); munmap(pages, 250 << 12); }",
    )
    .record_with(&[
        "--preset",
        "memory",
        "--on",
        "SYSCALL+DPC+INTERRUPT+PERF_COUNTER+REGISTRY",
        "--stacks",
        "all",
        "--pmc",
        "page-faults:1",
    ]);
    let taken = r.rows(|row: &Allocation| r.is_under(row.stack, "main;take"))[0];
    assert_eq!((r.text(taken.operation), taken.bytes), ("allocate", Some(250 << 12)));
    assert_eq!(
        r.rows(|row: &Allocation| row.time_ns > taken.time_ns && row.address == taken.address).len(),
        1
    );
    assert_eq!(
        r.rows(|row: &Fault| r.is_under(row.stack, "main;touch") && r.text(row.kind) == "soft").len(),
        250
    );
    let kinds = &r.trace.names.sample_kinds;
    assert_eq!(
        r.rows(|row: &Sample| kinds[row.kind].name == "page-faults" && r.is_under(row.stack, "touch")).len(),
        250
    );
    assert_eq!(
        r.rows(|row: &Syscall| r.text(row.name) == "close"
            && row.result == Some(-9)
            && r.is_under(row.stack, "ask"))
            .len(),
        300
    );
    for kind in ["interrupt", "softirq"] {
        assert!(
            !r.rows(|row: &Interrupt| r.text(row.kind) == kind
                && row.name.is_some()
                && r.is_under(row.stack, "main"))
                .is_empty()
        );
    }
    for (name, least) in [
        ("working_set_bytes", 1e6),
        ("memory_available_bytes", 1e7),
        ("process_cpu_percent", 0.0),
        ("cpu_percent", 0.0),
    ] {
        assert!(
            !r.rows(|row: &Counter| r.text(Some(row.name)) == name && row.value > least).is_empty(),
            "{name}"
        );
    }
    let has = |flags: &[String], flag: &str| flags.contains(&flag.to_owned());
    let manifest = &r.trace.manifest;
    assert!(has(&manifest.requested, "REGISTRY") && !has(manifest.enabled.as_ref().unwrap(), "REGISTRY"));
    assert!(
        has(manifest.with_stacks.as_ref().unwrap(), "SYSCALL") && r.diagnostic("unavailable_registry") == 1
    );
}

#[test]
#[ignore = "needs root"]
fn under_overload_the_workload_runs_on_and_every_lost_event_is_counted() {
    let scene = Scene::with(
        "#include <signal.h>
         int main(void) {
             kill(getppid(), SIGSTOP);
             for (int i = 0; i < 100000; i++) close(-1);
             kill(getppid(), SIGCONT);
         }",
    );
    let r = scene.record_with(&["--on", "SYSCALL", "--buffer", "1M"]);
    let (lost, kept) =
        (r.diagnostic("lost_events"), r.rows(|row: &Syscall| row.result == Some(-9)).len() as i64);
    assert!(lost > 0 && (100_000..100_010).contains(&(lost + kept)), "{lost} and {kept}");
    let timed = r.rows(|row: &Counter| r.text(Some(row.name)) == "lost_events");
    assert_eq!(timed.iter().map(|row| row.value).sum::<f64>(), lost as f64);
}

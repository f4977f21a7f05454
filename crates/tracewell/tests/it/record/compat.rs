//! Recording through xperf's, WPR's and PerfView's command lines, as they are typed.

use tracewell_model::tables::{Counter, DiskIo, Interrupt, Mark, Network, Slice, Syscall, Wait};

use super::Scene;

const PROGRAM: &str = r#"#include <arpa/inet.h>
    KEEP void work(void) { spin(200); usleep(20000); }
    KEEP void speak(void) {
        struct sockaddr_in at = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
        socklen_t length = sizeof at;
        int own = socket(AF_INET, SOCK_DGRAM, 0);
        bind(own, (void *)&at, length), getsockname(own, (void *)&at, &length), sendto(own, "hello", 5, 0, (void *)&at, length);
    }
    int main(void) { int file = creat("data", 0600); work(); speak(); for (int i = 0; i < 4; i++) write(file, "x", 1), fsync(file); }"#;

/// The tools are links to the program.
fn script(scene: &Scene, lines: &str) -> crate::support::Outcome {
    scene.script(&format!("mkdir -p bin; for tool in xperf wpr PerfView; do ln -sf \"$0\" bin/$tool; done; PATH=$PWD/bin:$PATH\n{lines}"))
}

fn marks(r: &super::Recorded) -> Vec<String> {
    r.rows(|_: &Mark| true).into_iter().map(|mark| mark.text).collect()
}

#[test]
#[ignore = "needs root, and a temporary folder on a disk"]
fn xperf_records_a_group_and_warns_of_stacks_without_their_flag() {
    let scene = Scene::with(PROGRAM);
    let outcome = script(
        &scene,
        "xperf -on DiagEasy; ./program; xperf -m half way; xperf -loggers; xperf -d trace.etl
         xperf -i trace.etl > output.csv; xperf –i trace.etl –o output.txt –a registry
         xperf -on diageasy -stackwalk profile; ./program; xperf -stop; xperf -loggers",
    );
    for expected in [
        "DiagEasy has no PROFILE",
        "-on DiagEasy+PROFILE",
        "trace.etl holds a .twl trace",
        "`registry` is empty",
    ] {
        assert!(outcome.stderr.contains(expected), "{expected}: {}", outcome.stderr);
    }
    for expected in
        ["Logger Name           : NT Kernel Logger", "Merged Etl: trace.etl", "No Selected Active Loggers"]
    {
        assert!(outcome.stdout.contains(expected), "{expected}: {}", outcome.stdout);
    }
    let r = scene.open("trace.etl");
    assert!(!r.rows(|row: &Slice| r.process_of(row.thread).name.as_deref() == Some("program")).is_empty());
    assert!(!r.rows(|row: &DiskIo| r.text(row.path).ends_with("/data")).is_empty());
    assert!(!r.rows(|_: &Interrupt| true).is_empty() && !r.rows(|_: &Counter| true).is_empty());
    assert_eq!(
        (marks(&r), r.samples.len(), scene.open("kernel.etl").samples.len()),
        (vec!["half way".into()], 0, 0)
    );
    let read = |file| std::fs::read_to_string(scene.path(file)).unwrap();
    assert!(
        ["P-Start,", "CSwitch,", "DiskWrite,"].iter().all(|kind| read("output.csv")
            .split("EndHeader")
            .nth(1)
            .unwrap()
            .contains(kind))
    );
    assert!(read("output.txt").contains("Operation"));
}

#[test]
#[ignore = "needs root"]
fn xperf_records_network_stacks_by_flag_or_by_provider_and_merges_sessions() {
    let scene = Scene::with(PROGRAM);
    script(
        &scene,
        "xperf -on networktrace -stackwalk networktrace; ./program; xperf -d flag.etl
         xperf -on PROC_THREAD+LOADER+PROFILE -stackwalk profile -buffersize 1024 -MaxFile 1024 -FileMode Circular
         xperf -start UserLogger -on Microsoft-Windows-Kernel-Network:::'stack'+Microsoft-Windows-TCPIP:::'stack' -buffersize 2048 -f User.etl
         xperf -loggers | grep 'Maximum File Size     : 1024'
         # The first recorder may be behind, from reading the names of the second.
         xperf -flush -f ready.etl
         ./program; xperf -flush -f so-far.etl; xperf -stop UserLogger -stop -d merged.etl",
    );
    for file in ["flag.etl", "User.etl", "merged.etl"] {
        let r = scene.open(file);
        assert_eq!(
            r.rows(|row: &Network| r.is_under(row.stack, "main;speak") && row.bytes == Some(5)).len(),
            1,
            "{file}"
        );
        assert_eq!(r.processes("program").len(), 1, "{file}");
    }
    assert!(["so-far.etl", "merged.etl"].iter().all(|file| scene.open(file).count("main;work") > 0));
}

#[test]
#[ignore = "needs root"]
fn wpr_records_what_it_can_and_names_what_it_cannot() {
    let scene = Scene::with(PROGRAM);
    scene.0.write(
        "my.wprp",
        r#"<WindowsPerformanceRecorder><Profiles><Profile Name="Mine"><Collectors><SystemCollectorId><SystemProvider>
           <Keywords><Keyword Value="SystemCall"/></Keywords><Stacks><Stack Value="SystemCallEnter"/></Stacks>
           </SystemProvider></SystemCollectorId></Collectors></Profile></Profiles></WindowsPerformanceRecorder>"#,
    );
    let outcome = script(
        &scene,
        "wpr -setprofint 20000; wpr -start CPU; ./program; wpr -marker one; wpr -status; wpr -stop cpuusage.etl 'too slow'
         wpr -start GPU; wpr -start CPU 2>&1 | grep 0xc5583001; wpr -start my.wprp -filemode -instancename own; ./program
         wpr -stop gpu.etl; wpr -cancel -instancename own; wpr -cancel 2>&1 | grep 0xc5583000
         tw record --profile 'my.wprp!Mine' -- ./program",
    );
    assert!(outcome.stdout.contains("Logging mode            : Memory"), "{}", outcome.stdout);
    assert!(outcome.stderr.contains("the Windows provider Microsoft-Windows-DxgKrnl"), "{}", outcome.stderr);
    let (r, gpu) = (scene.open("cpuusage.etl"), scene.open("gpu.etl"));
    assert!(r.count("main;work") > 0 && !r.rows(|row: &Wait| r.is_under(row.stack, "main;work")).is_empty());
    assert_eq!(
        (marks(&r), r.trace.manifest.sample_interval_ns),
        (vec!["one".into(), "too slow".into()], Some(2_000_000))
    );
    assert!(gpu.count("main;work") > 0 && gpu.diagnostic("left_out") == 1);
    let own = scene.trace();
    assert!(
        own.samples.is_empty() && !own.rows(|row: &Syscall| own.is_under(row.stack, "main;speak")).is_empty()
    );
}

#[test]
#[ignore = "needs root"]
fn uiforetws_and_mso_scripts_lines_work_as_typed() {
    let scene = Scene::with(PROGRAM);
    let outcome = script(
        &scene,
        r#"user=Microsoft-Windows-Win32k:0xfdffffffefffffff+Multi-MAIN+Microsoft-Windows-DxgKrnl:0xFFFF:5+DX:0x2F
           xperf -setprofint 10000 cached
           xperf -start "NT Kernel Logger" -on Latency+POWER+DISPATCHER+DISK_IO_INIT+FILE_IO+FILE_IO_INIT+VIRT_ALLOC+MEMINFO \
               -stackwalk Profile+CSwitch+ReadyThread -buffersize 1024 -minbuffers 600 -maxbuffers 600 -f kernel.etl \
               -start UIforETWSession -on $user -buffersize 1024 -minbuffers 100 -maxbuffers 100 -f user.etl \
               -start xperfHeapSession -heap -Pids 0 -stackwalk HeapCreate+HeapDestroy+HeapAlloc+HeapRealloc -f heap.etl
           xperf -capturestate UIforETWSession $user; ./program
           xperf -stop Missing -stop xperfHeapSession -stop UIforETWSession -stop "NT Kernel Logger" 2>&1 | grep 'Missing is not'
           xperf -merge kernel.etl user.etl heap.etl result.etl -compress
           wpr -Start CPU -FileMode -RecordTempTo . -InstanceName 'MSO-Trace-CPU#Lean'
           wpr -Status collectors -InstanceName 'MSO-Trace-CPU#Lean'
           wpr -MarkerFlush Initial_Flush -InstanceName 'MSO-Trace-CPU#Lean'
           wpr -Stop mso.etl CPU -skipPdbGen -compress -InstanceName 'MSO-Trace-CPU#Lean'
           wpr -AddBoot CPU -FileMode 2>&1 | grep 'needs Windows'; xperf -loggers"#,
    );
    for expected in ["Providers\nSystem Keywords\n\tCSWITCH\n", "No Selected Active Loggers"] {
        assert!(outcome.stdout.contains(expected), "{}", outcome.stdout);
    }
    assert!(scene.open("result.etl").count("main;work") > 0);
    assert_eq!(marks(&scene.open("mso.etl")), ["Initial_Flush", "CPU"]);
}

#[test]
#[ignore = "needs root"]
fn perfview_collects_runs_and_stops_on_a_trigger() {
    let scene = Scene::with(PROGRAM);
    script(
        &scene,
        "while :; do ./program; done & PerfView /MaxCollectSec:2 /NoGui collect; mv PerfViewData.etl.zip collected
         PerfView '/StopOnPerfCounter:Processor:% Processor Time:_Total>0' /MinSecForTrigger:0 /DelayAfterTriggerSec:0 \
             '/StopCommand:touch %OUTPUTBASENAME%.done' /LogFile=log collect busy
         kill $!; test -e busy.done; grep SUCCESS log
         PerfView run ./program
         PerfView /MaxCollectSec:0.2 /DataFile:cut.etl /Zip:false run sleep 600; test -e cut.etl; ! grep -qx sleep /proc/*/comm
         PerfView /ThreadTime start later; PerfView mark here; PerfView stop; PerfView start; PerfView abort; PerfView abort",
    );
    let collected = scene.open("collected");
    assert!(collected.count("main;work") > 0 && collected.trace.manifest.duration_ns >= 2_000_000_000);
    assert!(marks(&scene.open("busy.etl.zip"))[0].starts_with("Trigger: counter:cpu_percent>0"));
    let run = scene.open("PerfViewData.etl.zip");
    assert!(
        run.count("main;work") > 0 && !run.rows(|row: &Network| run.is_under(row.stack, "speak")).is_empty()
    );
    assert_eq!(marks(&scene.open("later.etl.zip")), ["here"]);
}

#[test]
#[ignore = "needs root"]
fn perfviews_heap_snapshot_finds_its_process_by_name() {
    let outcome = script(
        &Scene::new(),
        r#"PerfView HeapSnapshot sleep 2>&1 | grep 'no running process'
           sleep 60 & await grep -qx sleep /proc/$!/comm; echo "pid $!"
           if PerfView /Freeze HeapSnapshot sleep.exe; then false; fi"#,
    );
    let pid = outcome.stdout.split_whitespace().last().unwrap();
    assert!(outcome.stderr.contains(pid) && outcome.stderr.contains(".NET"), "{}", outcome.stderr);
}

#[test]
#[ignore = "needs root"]
fn stopping_a_ring_in_memory_leaves_what_was_flushed() {
    let scene = Scene::with(PROGRAM);
    let outcome = script(
        &scene,
        "xperf -on PROC_THREAD -buffering; xperf -flush -f kernel.etl; cp kernel.etl flushed; xperf -stop
         xperf -on PROC_THREAD -buffering; xperf -stop; cmp kernel.etl flushed; test ! -e kernel.etl.old",
    );
    assert!(outcome.stderr.contains("without saving it"), "{}", outcome.stderr);
}

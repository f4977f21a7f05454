//! Files, disks, the registry, the network, memory, calls, marks and the machine.

use tracewell_etl::write::KernelHeader::{Perfinfo, System};
use tracewell_etl::write::{FileHandles, Leaves, Options, Phase};
use tracewell_model::Trace;
use tracewell_model::tables::*;

use crate::support::*;

const FILE: FileHandles = FileHandles { object: 0x10, key: 0x20 };

fn file_rows(trace: &Trace) -> Vec<String> {
    let rows = trace.rows::<FileIo>().unwrap().into_iter().map(|row| {
        let operation = text(trace, row.operation);
        let path = text(trace, row.path);
        format!("{operation} {path} {:?} {:?}", row.bytes, row.duration_ns.map(|ns| ns / MS))
    });
    rows.collect()
}

#[test]
fn a_reused_key_means_the_file_that_had_it_then() {
    for is_64_bit in [true, false] {
        let mut etl = app(Options { is_64_bit, ..Options::default() });
        // Named only as it is freed, then before its use, then only by the closing rundown.
        etl.at(MS).file_read(1, FILE, 0, 100).at(3 * MS).file_end(1, 60, 0);
        etl.file_name(Phase::End, FILE.key, r"\Device\HarddiskVolume2\first");
        etl.at(4 * MS).file_name(Phase::Start, FILE.key, "second").file_read(1, FILE, 0, 5);
        etl.at(5 * MS).file_end(1, 0, 0xC000_0011).file_name(Phase::End, FILE.key, "second");
        etl.at(6 * MS).file_read(1, FILE, 0, 7).at(7 * MS).file_name(Phase::AtEnd, FILE.key, "third");
        etl.volume(r"\Device\HarddiskVolume2\", r"C:\");
        let expected =
            [r"read C:\first Some(60) Some(2)", "read second Some(0) Some(1)", "read third Some(7) None"];
        assert_eq!(file_rows(&import(etl)), expected);
    }
}

#[test]
fn an_open_names_its_object_until_it_is_closed() {
    let mut etl = app(Options::default());
    etl.at(MS).file_open(1, FILE.object, "log").stack(MS, &[APP + 1]).file_end(1, 0, 0);
    etl.at(2 * MS)
        .file_read(1, FILE, 0, 9)
        .file_end(1, 9, 0)
        .at(3 * MS)
        .file_close(1, FILE)
        .file_end(1, 0, 0);
    etl.at(4 * MS).file_read(1, FILE, 0, 1).file_end(1, 1, 0).file_end(2, 0, 0);
    let trace = import(etl);
    let expected = [
        "open log None Some(0)",
        "read log Some(9) Some(0)",
        "close log None Some(0)",
        "read - Some(1) Some(0)",
    ];
    assert_eq!(file_rows(&trace), expected);
    assert_eq!(describe(&trace.names, trace.rows::<FileIo>().unwrap()[0].stack), "app+1");
    assert_eq!(diagnostics(&trace), [("ends_without_start", 1)]);
}

#[test]
fn a_disk_request_has_the_stack_of_its_issue_and_explains_the_wake_up() {
    let mut etl = app(Options::default());
    etl.at(MS)
        .disk_read_issued(7)
        .stack(MS, &[APP + 1])
        .by(0, 0)
        .switch_from(TID, Leaves::Waiting("Executive"));
    etl.at(9 * MS).by(PID, TID).disk_read(7, MS, FILE.key, 4096).by(0, 0).ready_from_dpc(TID);
    etl.at(10 * MS).by(PID, TID).switch_from(0, Leaves::Preempted).file_name(Phase::AtEnd, FILE.key, "data");
    let trace = import(etl);
    let [row] = trace.rows::<DiskIo>().unwrap()[..] else { panic!() };
    assert_eq!((row.time_ns, row.duration_ns, row.bytes), (MS, 8 * MS, Some(4096)));
    assert_eq!((text(&trace, row.path), &*describe(&trace.names, row.stack)), ("data", "app+1"));
    assert_eq!(text(&trace, trace.rows::<Wait>().unwrap()[0].woken_by), "disk");
}

#[test]
fn registry_keys_get_their_whole_paths() {
    let mut etl = app(Options::default());
    for (time, hook, handle, name) in [
        (1, 0x090B, 5, "Vendor"),
        (2, 0x0910, 6, "Version"),
        (3, 0x0919, 5, r"\REGISTRY\MACHINE"),
        (3, 0x0917, 6, r"\REGISTRY\USER"),
    ] {
        let fields = etl.payload().u64(etl.ticks(time * MS - 500)).u32(0).u32(0).pointer(handle).utf16(name);
        etl.at(time * MS).kernel(System, hook, 2, &fields);
    }
    let trace = import(etl);
    let rows = trace.rows::<Registry>().unwrap();
    let rows: Vec<_> = rows
        .iter()
        .map(|row| ([row.operation, row.key, row.value].map(|name| text(&trace, name)), row.duration_ns))
        .collect();
    assert_eq!(
        rows,
        [
            (["open", r"\REGISTRY\MACHINE\Vendor", "-"], Some(500)),
            (["query_value", r"\REGISTRY\USER", "Version"], Some(500))
        ]
    );
}

#[test]
fn the_local_end_of_a_packet_depends_on_its_protocol() {
    let mut etl = app(Options::default());
    let fields = etl.payload().u32(PID).u32(512).bytes(&[10, 0, 0, 1, 10, 0, 0, 2, 0, 80, 1, 0]).zeros(12);
    etl.at(MS).kernel(Perfinfo, 0x060B, 2, &fields).at(2 * MS).kernel(Perfinfo, 0x080B, 2, &fields);
    let trace = import(etl);
    let rows = trace.rows::<Network>().unwrap();
    let rows = rows.iter().map(|row| {
        (text(&trace, row.protocol), text(&trace, row.remote_address), row.remote_port, row.bytes)
    });
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [("tcp", "10.0.0.1", Some(80), Some(512)), ("udp", "10.0.0.2", Some(256), Some(512))]
    );
}

#[test]
fn calls_are_paired_through_switches_and_interrupts_know_their_driver() {
    let mut etl = app(Options::default());
    let routine = etl.payload().pointer(KERNEL + 16);
    let status = etl.payload().u32(0x102);
    etl.at(MS).switch_from(0, Leaves::Preempted).at(2 * MS).kernel(Perfinfo, 0x0F33, 2, &routine);
    etl.at(3 * MS).by(0, 0).switch_from(TID, Leaves::Waiting("UserRequest"));
    let dpc = etl.payload().u64(etl.ticks(4 * MS)).pointer(KERNEL + 32);
    etl.at(5 * MS).kernel(Perfinfo, 0x0F44, 2, &dpc);
    etl.at(6 * MS)
        .on_cpu(1)
        .by(PID, TID)
        .switch_from(0, Leaves::Preempted)
        .at(7 * MS)
        .kernel(Perfinfo, 0x0F34, 2, &status);
    let trace = import(etl);
    let [call] = trace.rows::<Syscall>().unwrap()[..] else { panic!() };
    assert_eq!((call.time_ns, call.duration_ns, call.result), (2 * MS, Some(5 * MS), Some(0x102)));
    let [dpc] = trace.rows::<Interrupt>().unwrap()[..] else { panic!() };
    let driver = trace.names.modules[trace.names.frames[dpc.routine.unwrap()].module.unwrap()].short_name();
    assert_eq!(
        (dpc.time_ns, dpc.duration_ns, text(&trace, dpc.kind), driver),
        (4 * MS, MS, "dpc", "ntoskrnl")
    );
}

#[test]
fn a_heap_block_that_grows_in_place_is_freed_and_allocated_on_one_stack() {
    let mut etl = app(Options::default());
    let commit = etl.payload().pointers(&[0x9000, 8192]).u32(PID).u32(0x3000);
    let grow = etl.payload().pointers(&[1, 64, 64, 30, 10]).u32(0);
    etl.at(MS)
        .kernel(System, 0x0262, 2, &commit)
        .at(2 * MS)
        .kernel(System, 0x1022, 2, &grow)
        .stack(2 * MS, &[APP + 2]);
    let trace = import(etl);
    let rows = trace.rows::<Allocation>().unwrap().into_iter().map(|row| {
        format!(
            "{} {} {} {}",
            text(&trace, row.kind),
            text(&trace, row.operation),
            row.bytes.unwrap(),
            describe(&trace.names, row.stack)
        )
    });
    assert_eq!(
        rows.collect::<Vec<_>>(),
        ["virtual allocate 8192 ", "heap free 10 app+2", "heap allocate 30 app+2"]
    );
}

#[test]
fn counters_at_switches_go_to_the_thread_that_ran() {
    let mut etl = app(Options::default());
    for (time, total, new, old) in [(1, 1000, TID, 0), (2, 1700, 0, TID)] {
        let fields = etl.payload().u64(total).u32(new).u32(old).zeros(16);
        etl.at(time * MS).kernel(Perfinfo, 0x0524, 0x0104, &fields);
    }
    let names = etl.payload().u32(1).utf16("CacheMisses");
    etl.kernel(System, 0x0F30, 2, &names);
    let trace = import(etl);
    let [sample] = samples(&trace)[..] else { panic!() };
    assert_eq!(
        (&*trace.names.sample_kinds[sample.kind].name, sample.weight),
        ("CacheMisses at switches", 700.0)
    );
    assert_eq!(trace.names.threads[sample.thread.unwrap()].tid, Some(TID));
}

#[test]
fn marks_and_services_are_read() {
    let mut etl = app(Options::default());
    let service =
        etl.payload().u32(PID).u32(4).u32(0).utf16("Spooler").utf16("Print Spooler").utf16("spoolsv.exe");
    let wide = etl.payload().utf16("wide");
    etl.at(MS)
        .kernel(System, 0x0F22, 0, b"narrow\0")
        .kernel(System, 0x0F22, 0, &wide)
        .kernel(System, 0x0B0F, 3, &service);
    let trace = import(etl);
    assert_eq!(
        trace.rows::<Mark>().unwrap().iter().map(|mark| &*mark.text).collect::<Vec<_>>(),
        ["narrow", "wide"]
    );
    let facts = trace
        .names
        .configuration
        .iter()
        .map(|fact| format!("{} {}={}", fact.item, fact.property, fact.value));
    assert_eq!(facts.take(2).collect::<Vec<_>>(), ["Spooler pid=100", "Spooler state=running"]);
}

#[test]
fn any_payload_under_any_hook_never_panics() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut etl = app(Options::default());
    for time in 0..20_000 {
        let group = [0, 1, 2, 3, 4, 5, 6, 8, 9, 0xB, 0xF, 0x10, 0x14, 0x18][random.usize(..14)];
        let bytes: Vec<u8> = (0..random.usize(..160))
            .map(|_| [0, 0, 1, 0x7F, 0xFF, random.u8(..)][random.usize(..6)])
            .collect();
        etl.at(time * 1000).with_64_bit_pointers(random.bool());
        etl.kernel(
            [System, Perfinfo][random.usize(..2)],
            group << 8 | random.u16(..0x82),
            random.u16(..6),
            &bytes,
        );
    }
    let records = etl.records();
    assert_eq!(import(etl).manifest.records, records);
}

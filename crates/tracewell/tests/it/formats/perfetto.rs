//! Perfetto's traces. Fields have the numbers of its `.proto` files.

use std::io::{Read, Write};

use serde_json::json;

use super::json::answer_in;
use crate::support::{Sandbox, corpus};

const MS: u64 = 1_000_000;
/// The machine had been up for this long.
const START: u64 = 5000 * MS;

fn varint(value: u64) -> Vec<u8> {
    if value < 128 { vec![value as u8] } else { [vec![value as u8 | 128], varint(value >> 7)].concat() }
}

pub fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

pub fn bytes(field: u64, value: impl AsRef<[u8]>) -> Vec<u8> {
    [varint(field << 3 | 2), varint(value.as_ref().len() as u64), value.as_ref().into()].concat()
}

pub fn message(field: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    bytes(field, fields.concat())
}

fn packed(field: u64, values: impl IntoIterator<Item = u64>) -> Vec<u8> {
    bytes(field, values.into_iter().flat_map(varint).collect::<Vec<_>>())
}

fn packet(sequence: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    message(1, &[fields.concat(), number(10, sequence)])
}

fn interned(table: u64, id: u64, text: &str) -> Vec<u8> {
    message(table, &[number(1, id), bytes(2, text)])
}

fn snapshot(clocks: &[&[u64]]) -> Vec<u8> {
    let clock = |values: &&[u64]| {
        message(1, &(1..).zip(*values).map(|(at, &value)| number(at, value)).collect::<Vec<_>>())
    };
    message(6, &clocks.iter().map(clock).collect::<Vec<_>>())
}

fn kernel_event(ms: u64, tid: u64, kind: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    message(2, &[number(1, START + ms * MS), number(2, tid), message(kind, fields)])
}

/// `switches` have a time, the state of the thread that leaves and the next thread; `wakes` a time, the waker and the woken.
fn bundle(
    cpu: u64,
    is_compact: bool,
    switches: &[[u64; 3]],
    wakes: &[[u64; 3]],
    others: &[Vec<u8>],
) -> Vec<u8> {
    let mut fields = [&[number(1, cpu)], others].concat();
    if is_compact {
        let column = |field, rows: &[[u64; 3]], at: usize| packed(field, rows.iter().map(|row| row[at]));
        let steps = |field, rows: &[[u64; 3]]| {
            packed(
                field,
                rows.iter().scan(0, |last, row| {
                    Some(START + row[0] * MS - std::mem::replace(last, START + row[0] * MS))
                }),
            )
        };
        let of_switches = [steps(1, switches), column(2, switches, 1), column(3, switches, 2)];
        fields.push(message(4, &[of_switches.concat(), steps(7, wakes), column(8, wakes, 2)]));
    } else {
        let mut running = 0;
        for &[ms, state, next] in switches {
            fields.push(kernel_event(
                ms,
                running,
                4,
                &[number(2, running), number(4, state), number(6, next)],
            ));
            running = next;
        }
        fields.extend(wakes.iter().map(|&[ms, waker, tid]| kernel_event(ms, waker, 20, &[number(2, tid)])));
    }
    packet(2, &[message(1, &fields)])
}

/// `app` draws for 10 ms, and waits within that slice until `server` has worked for 80. Then a child comes and goes.
pub fn android(is_compact: bool) -> Vec<u8> {
    let process = |pid, name| message(1, &[number(1, pid), number(2, 0), bytes(3, name)]);
    let print = |ms, text| kernel_event(ms, 10, 3, &[bytes(2, text)]);
    let birth = kernel_event(96, 10, 235, &[number(1, 30), bytes(2, "child")]);
    let marks = [print(1, "B|10|draw\n"), print(95, "E|10\n"), birth, print(97, "C|10|frames|3\n")];
    let frame = |id| message(6, &[number(1, id), number(2, id), number(3, 1)]);
    let names = [
        interned(5, 1, "main"),
        interned(5, 2, "_Z6crunchv"),
        interned(17, 1, "bin"),
        interned(17, 2, "server"),
    ];
    let tables = [
        message(19, &[number(1, 1), number(7, 1), number(7, 2)]),
        frame(1),
        frame(2),
        message(7, &[number(1, 1), number(2, 1), number(2, 2)]),
    ];
    let defaults =
        message(59, &[number(58, 3), message(12, &[message(1, &[number(2, 1000), number(4, 1)])])]);
    // Samples are on the monotonic clock, which is 4 s behind.
    let sample = |ms: u64| {
        packet(
            3,
            &[
                number(8, (1000 + ms) * MS),
                number(13, 2),
                message(66, &[number(1, 1), number(2, 20), number(3, 20), number(4, 1)]),
            ],
        )
    };
    [
        packet(1, &[snapshot(&[&[6, START], &[3, 1000 * MS], &[1, 1_700_000_000_000 * MS]])]),
        bundle(1, is_compact, &[[10, 0, 20], [91, 1, 0], [97, 0, 30], [99, 0x20, 0]], &[[90, 20, 10]], &[]),
        bundle(0, is_compact, &[[0, 0, 10], [10, 1, 0], [92, 0, 10], [100, 1, 0]], &[[9, 10, 20]], &marks),
        packet(3, &[number(13, 1), defaults, message(12, &[names.concat(), tables.concat()])]),
        (10..90).flat_map(sample).collect(),
        packet(
            1,
            &[number(8, START), message(2, &[process(10, "com.example.app"), process(20, "/bin/server")])],
        ),
    ]
    .concat()
}

/// A thread's slices on a clock that counts microseconds from packet to packet, an operation, an instant and a counter.
pub fn chrome() -> Vec<u8> {
    let event = |step, fields: &[Vec<u8>]| packet(2, &[number(8, step), number(13, 2), message(11, fields)]);
    let track = |uuid, fields: &[Vec<u8>]| packet(1, &[message(60, &[number(1, uuid), fields.concat()])]);
    let url = message(4, &[bytes(10, "url"), bytes(6, "/a")]);
    let legacy = |phase: u8| [bytes(23, "fetch"), message(6, &[number(2, phase.into()), number(10, 5)])];
    [
        packet(
            2,
            &[
                number(13, 1),
                snapshot(&[&[6, START], &[64, 7, 1, 1000]]),
                message(59, &[number(58, 64), message(11, &[number(11, 2)])]),
            ],
        ),
        packet(2, &[message(12, &[interned(2, 1, "task"), interned(1, 1, "top")])]),
        event(0, &[number(9, 1), number(10, 1)]),
        event(10, &[number(9, 1), bytes(23, "parse"), url.clone()]),
        event(0, &legacy(b'b')),
        event(5, &[number(9, 3), number(3, 1), bytes(23, "tick"), url]),
        event(15, &[number(9, 2)]),
        event(0, &[number(9, 4), number(11, 3), number(30, 2)]),
        event(70, &[number(9, 2)]),
        event(0, &[number(9, 4), number(11, 3), number(30, 3)]),
        event(20, &legacy(b'e')),
        track(2, &[number(5, 1), message(4, &[number(1, 7), number(2, 8), bytes(5, "Main")])]),
        track(1, &[message(3, &[number(1, 7), bytes(6, "Browser")])]),
        track(
            3,
            &[number(5, 1), bytes(2, "heap"), message(8, &[number(3, 3), number(4, 1024), number(5, 1)])],
        ),
    ]
    .concat()
}

#[test]
fn switches_and_wakes_become_waits_that_a_chain_follows_in_either_form() {
    for is_compact in [false, true] {
        let sandbox = Sandbox::with("a", android(is_compact));
        assert_eq!(
            answer_in(
                &sandbox,
                "report waits a --where waker_tid=20",
                "process time_ns duration_ns ready_ns reason stack"
            ),
            json!([["com.example.app", 10 * MS, 82 * MS, 2 * MS, "sleeping", ["draw"]]])
        );
        assert_eq!(
            answer_in(&sandbox, "report processes a --process child", "parent_pid start_ns end_ns"),
            json!([[10, 96 * MS, 99 * MS]])
        );
        assert_eq!(
            answer_in(&sandbox, "report spans a", "name time_ns duration_ns"),
            json!([["draw", MS, 94 * MS]])
        );
        assert_eq!(answer_in(&sandbox, "report counters a", "pid name value"), json!([[10, "frames", 3]]));
        assert_eq!(super::totals(&sandbox, &["a"])["server!crunch"], (80e6, 80e6));
        assert_eq!(super::totals(&sandbox, &["a", "--event", "time"])["draw"], (12e6, 12e6));
        let chain = sandbox.text(&["chain", "a", "--process", "com.example.app"]);
        assert!(chain.contains("waiting for server (20)") && chain.contains("crunch"), "{chain}");
        assert!(sandbox.text(&["explain", "a"]).contains("crunch"));
    }
}

#[test]
fn track_events_read_the_same_when_they_are_compressed() {
    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(&chrome()).unwrap();
    for file in [chrome(), message(1, &[bytes(50, packer.finish().unwrap())])] {
        let sandbox = Sandbox::with("a", file);
        assert_eq!(
            answer_in(
                &sandbox,
                "report spans a --sort name",
                "process thread name time_ns duration_ns detail"
            ),
            json!([
                ["Browser", "Main", "fetch", 10_000, 110_000, null],
                ["Browser", "Main", "parse", 10_000, 20_000, "/a"],
                ["Browser", "Main", "task", 0, 100_000, null]
            ])
        );
        assert_eq!(super::totals(&sandbox, &["a"])["task"], (80e3, 100e3));
        assert_eq!(
            answer_in(&sandbox, "report events a", "provider event fields"),
            json!([["top", "tick", {"url": "/a"}]])
        );
        assert_eq!(
            answer_in(&sandbox, "report counters a", "pid name value"),
            json!([[7, "heap_bytes", 2048], [7, "heap_bytes", 5120]])
        );
    }
}

#[test]
fn what_follows_a_lost_packet_is_not_misread_and_a_cut_is_reported() {
    let after_loss =
        packet(2, &[number(8, 1), number(13, 2), number(42, 1), message(11, &[number(9, 1), number(10, 1)])]);
    let sandbox = Sandbox::with("a", [chrome(), after_loss, chrome()[..9].into()].concat());
    let outcome = sandbox.run(&["report", "spans", "a"]);
    assert!(
        outcome.stderr.contains("Perfetto dropped") && outcome.stderr.contains("cut short"),
        "{}",
        outcome.stderr
    );
    assert_eq!(sandbox.rows(&["report", "spans", "a"]).len(), 3);
}

#[test]
fn v8s_samples_are_of_the_thread_that_started_their_profile() {
    let event = |tid, time_ns, name, data: serde_json::Value| {
        let legacy = message(6, &[number(2, b'P'.into()), number(6, 1), number(18, 7), number(19, tid)]);
        let arguments = message(4, &[bytes(10, "data"), bytes(9, data.to_string())]);
        packet(
            2,
            &[
                number(8, time_ns),
                message(
                    11,
                    &[bytes(22, "disabled-by-default-v8.cpu_profiler"), bytes(23, name), legacy, arguments],
                ),
            ],
        )
    };
    let nodes = json!([{"id": 1, "callFrame": {"functionName": "spin"}}]);
    let chunk = json!({"cpuProfile": {"nodes": nodes, "samples": [1, 1]}, "timeDeltas": [100, 100]});
    let trace = [
        event(9, START + 900_000, "ProfileChunk", chunk),
        event(8, START, "Profile", json!({"startTime": 5})),
    ];
    assert_eq!(
        answer_in(&Sandbox::with("a", trace.concat()), "report cpu_sampled a --rows", "time_ns tid function"),
        json!([[100_000, 8, "spin"], [200_000, 8, "spin"]])
    );
}

#[test]
fn a_converters_named_tracks_are_threads() {
    let edge = |time, fields: &[Vec<u8>]| {
        packet(1, &[number(8, time), message(11, &[number(11, 9), fields.concat()])])
    };
    let track = packet(1, &[message(60, &[number(1, 9), bytes(2, "jobs")])]);
    let file = [track, edge(50, &[number(9, 2)]), edge(20, &[number(9, 1), bytes(23, "sort")])].concat();
    assert_eq!(
        answer_in(&Sandbox::with("a", file), "report samples a", "thread stack weight"),
        json!([["jobs", ["sort"], 30]])
    );
}

/// The figures are those that Perfetto's own Python classes give for the same packets.
#[test]
#[ignore = "needs the corpus"]
fn real_traces_have_every_slice_sample_and_reading() {
    let folder = corpus().join("perfetto/microsoft-Microsoft-Performance-Tools-Linux-Android");
    let sandbox = Sandbox::new();
    let count = |file: &str, query: &str| {
        sandbox.rows(&["sql", query, folder.join(file).to_str().unwrap()])[0]["n"].clone()
    };
    let android = "perfetto_android12_cpuschedstack.pftrace";
    assert_eq!(count(android, "select count(*) as n from samples"), 5200);
    assert_eq!(
        count(android, "select sum(duration_ns) as n from slices where not clipped"),
        9_200_097_600_i64
    );
    assert_eq!(count("androidGpu.pftrace", "select count(*) as n from counters"), 11_564);
    assert_eq!(count("chrome.pftrace", "select count(*) as n from spans"), 143_034);
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&std::fs::read(folder.join("chrome.pftrace")).unwrap()[..])
        .read_to_end(&mut unpacked)
        .unwrap();
    sandbox.write("half", &unpacked[..unpacked.len() / 2]);
    assert!(!sandbox.rows(&["report", "spans", "half"]).is_empty());
}

#[test]
fn an_interrupt_is_no_waker_and_a_wait_for_storage_says_so() {
    let others = [
        kernel_event(19, 11, 36, &[number(1, 7), bytes(2, "ufshcd")]),
        kernel_event(21, 11, 37, &[number(1, 7)]),
        kernel_event(22, 11, 18, &[number(1, 10), number(3, 1)]),
    ];
    let file =
        bundle(0, false, &[[0, 0, 10], [5, 2, 11], [30, 0x100, 10], [40, 1, 11]], &[[20, 11, 10]], &others);
    let sandbox = Sandbox::with("a", [packet(1, &[snapshot(&[&[6, START]])]), file].concat());
    assert_eq!(
        answer_in(
            &sandbox,
            "report waits a --where clipped=false",
            "tid reason waker_tid woken_by awaited ready_ns"
        ),
        json!([
            [10, "uninterruptible", null, "interrupt", "file", 10 * MS],
            [11, "preempted", null, null, null, 10 * MS]
        ])
    );
    assert_eq!(answer_in(&sandbox, "report interrupts a", "name duration_ns"), json!([["ufshcd", 2 * MS]]));
}

#[test]
fn time_for_which_a_cpus_switches_are_missing_is_no_wait() {
    let waits = |bundles: &[Vec<u8>]| {
        answer_in(&Sandbox::with("a", bundles.concat()), "report waits a --where tid=10", "duration_ns")
    };
    let first = bundle(0, true, &[[0, 0, 10], [5, 1, 0], [50, 0, 10], [60, 1, 0], [67, 0, 10]], &[], &[]);
    let early = bundle(1, true, &[[1, 0, 20]], &[], &[]);
    let later = |mark| bundle(1, true, &[[30, 1, 0]], &[], &[mark]);
    assert_eq!(waits(&[first.clone(), early, later(number(3, 1))]), json!([[0], [7 * MS]]));
    assert_eq!(waits(&[first, later(number(10, START + 29 * MS))]), json!([[20 * MS], [7 * MS]]));
}

#[test]
fn every_kind_of_sample_has_its_stack_and_symbols_may_be_appended() {
    let frame = message(6, &[number(1, 1), number(3, 1), number(4, 0x40)]);
    let mapping = message(19, &[number(1, 1), number(7, 1)]);
    let tables =
        message(12, &[interned(17, 1, "libx.so"), mapping, frame, message(7, &[number(1, 1), number(2, 1)])]);
    let line = |name| message(2, &[bytes(1, name)]);
    let counter = message(9, &[bytes(2, "gpu"), number(3, 1)]);
    let file = [
        packet(2, &[number(13, 1), tables, message(44, &[number(1, 7), number(2, 8), number(6, 1000)])]),
        packet(2, &[message(54, &[number(1, 1), number(1, 1), number(2, 0), number(2, 50)])]),
        packet(
            2,
            &[
                number(8, 2 * MS),
                message(
                    135,
                    &[message(1, &[number(2, 7), number(3, 9)]), number(6, 1), counter, number(11, 600)],
                ),
            ],
        ),
        packet(
            1,
            &[message(
                61,
                &[bytes(1, "libx.so"), message(3, &[number(1, 0x40), line("inner"), line("outer")])],
            )],
        ),
    ];
    let stack = json!(["libx.so!outer", "libx.so!inner"]);
    assert_eq!(
        answer_in(&Sandbox::with("a", file.concat()), "report samples a", "time_ns tid event weight stack"),
        json!([[0, 8, "samples", 1, stack], [50_000, 8, "samples", 1, stack], [MS, 9, "gpu", 600, stack]])
    );
}

#[test]
fn counted_samples_are_not_added_to_the_time_of_waits() {
    let sample = packet(3, &[number(8, START + MS), message(66, &[number(2, 10), number(3, 10)])]);
    let file = [sample, bundle(0, true, &[[0, 0, 10], [5, 1, 0], [50, 0, 10]], &[], &[])].concat();
    assert_eq!(super::totals(&Sandbox::with("a", file), &["a", "--source", "thread_time"])["ROOT"].1, 45e6);
}

//! A small file of each binary format, with as many of its features as fit.

use tracewell_etl::write::KernelHeader::{Perfinfo, System};
use tracewell_etl::write::{
    EtlWriter, Event, FileHandles, Guid, Half, Layout, Leaves, Options, Payload, Phase,
};

use crate::hand_written::{MANIFEST, SHOP, add_orders};

const MS: i64 = 1_000_000;
const APP: u64 = 0x40_0000;
const KERNEL: u64 = 0xFFFF_F800_8100_0000;

fn bytes() -> Payload {
    Payload::new(true)
}

fn words(values: &[u32]) -> Payload {
    values.iter().copied().fold(bytes(), Payload::u32)
}

pub fn etl(layout: Layout, is_64_bit: bool) -> Vec<u8> {
    let mut etl =
        EtlWriter::in_memory(Options { layout, is_64_bit, buffer_size: 1024, ..Options::default() });
    let file = FileHandles { object: 0x10, key: 0x20 };
    etl.by(100, 104)
        .sample_interval(MS as u32)
        .group_masks([7; 8])
        .volume(r"\Device\HarddiskVolume2\", r"C:\");
    etl.process(Phase::AtStart, 100, 4, "app.exe", "app.exe --fast").thread(Phase::AtStart, 100, 104, "main");
    etl.image_pdb(100, APP, SHOP, 1, "app.pdb").image(
        Phase::AtStart,
        100,
        APP..2 * APP,
        r"\Device\HarddiskVolume2\app.exe",
    );
    etl.image(Phase::AtStart, 0, KERNEL..KERNEL + APP, r"\SystemRoot\system32\ntoskrnl.exe");
    etl.process(Phase::Start, 200, 100, "cl.exe", "cl a.c").thread(Phase::Start, 200, 204, "");
    for start in [MS, 20 * MS] {
        etl.at(start).switch_from(0, Leaves::Preempted).sample_with_stack(&[KERNEL + 1, APP + 1]);
        etl.stack_key(start, Half::User, 1).file_open(1, file.object, "log").file_end(1, 0, 0);
        etl.at(start + MS).file_read(1, file, 0, 9).disk_read_issued(7).stack(start + MS, &[APP + 2]);
        etl.by(200, 204).switch_from(104, Leaves::Waiting("Executive")).at(start + 3 * MS).ready(104);
        etl.by(100, 104).disk_read(7, start + MS, file.key, 4096).file_end(1, 9, 0).file_close(2, file);
        let fields = etl.payload();
        for (header, hook, fields) in [
            (System, 0x090B, fields.clone().u64(etl.ticks(start)).zeros(8).pointer(5).utf16("Vendor")),
            (
                Perfinfo,
                0x060B,
                fields.clone().u32(100).u32(512).bytes(&[10, 0, 0, 1, 10, 0, 0, 2, 0, 80, 1, 0]).zeros(12),
            ),
            (Perfinfo, 0x0F33, fields.clone().pointer(KERNEL + 16)),
            (Perfinfo, 0x0F44, fields.clone().u64(etl.ticks(start)).pointer(KERNEL + 32)),
            (Perfinfo, 0x0F34, fields.clone().u32(0x102)),
            (System, 0x0262, fields.clone().pointers(&[0x9000, 8192]).u32(100).u32(0x3000)),
            (System, 0x1022, fields.clone().pointers(&[1, 64, 64, 30, 10]).u32(0)),
            (System, 0x0F22, fields.clone().utf16("mark")),
        ] {
            etl.kernel(header, hook, 2, &fields);
        }
        etl.on_cpu(1)
            .compact_switches(&[(start, 0, Leaves::Preempted), (start + MS, 204, Leaves::Terminated)])
            .on_cpu(0);
        add_orders(&mut etl, start + 4 * MS);
    }
    let items =
        [(12, &b"\x07\0Shop\0"[..]), (11, b"\0\0\0Sale\0Prices\0\x46At\0\x98\x02Host\0\x02Port\0\x86\x07")];
    etl.event(
        &Event { provider: SHOP, items: &items, ..Event::default() },
        b"\x02\0\x05\0\x07\0till\0\0\x50",
    );
    for (number, chunk) in (0..).zip(MANIFEST.as_bytes().chunks(800)) {
        let fields =
            bytes().bytes(&[1, 1, 0, 0x5B]).u16(MANIFEST.len().div_ceil(800) as u16).u16(number).bytes(chunk);
        etl.event(&Event { provider: SHOP, id: 0xFFFE, opcode: 0xFE, ..Event::default() }, &fields);
    }
    etl.define_stack_key(1, &[APP + 3]).file_name(Phase::AtEnd, file.key, "data").exit(200, 100, "cl.exe", 1);
    etl.into_bytes()
}

/// Two samples of a counter of one instance, of every instance, and of a whole object.
pub fn blg() -> Vec<u8> {
    const COUNTER_LOG: Guid = Guid::from_u128(0x933f3bb3_943e_490d_9ced_3cbb14c14479);
    const RATE: u32 = 0x1041_0400;
    let mut etl = EtlWriter::in_memory(Options { buffer_size: 1024, ..Options::default() });
    let mut add = |time_ns, opcode, body: &[u8]| {
        etl.at(time_ns).classic(COUNTER_LOG, opcode, 0, &bytes().guid(SHOP).u32(1).u32(1).bytes(body));
    };
    let (texts, none) = (bytes().utf16(r"\\H").utf16("Cpu").utf16("Use"), u32::MAX);
    let entry =
        words(&[52 + texts.len() as u32, 0, 0, RATE, 1000, 0, 0, 0, 8, none, none, 0, 16]).bytes(&texts);
    add(0, 32, &bytes().zeros(8).bytes(&entry.repeat(3)));
    add(0, 36, &bytes().utf16("H").utf16("6").utf16("Load"));
    for step in [1, 2] {
        let item =
            |kind: u8, body: Payload| bytes().bytes(&[0, 0, 0, kind]).u32(8 + body.len() as u32).bytes(&body);
        let one = item(1, words(&[0, 0, 0, 0, 50 * step, 0, 1000 * step, 0]));
        let instances = item(2, words(&[0, 1, 0, 0, 0, 0, 48, 0, 70 * step, 0, 1000 * step, 0]).utf16("0"));
        let block = words(&[0, 0, 0, 0, 0, 0, 88]).zeros(28).u64(1000 * u64::from(step)).u64(1000).zeros(16);
        let object = words(&[0, 104, 64, 0, 0, 0, 0, 0, 1, 0, 1])
            .zeros(20)
            .bytes(&words(&[40, 6, 0, 0, 0, 0, 0, RATE, 4, 4]));
        let values = words(&[28, 0, 0, 0, 24, 4]).utf16("1").u32(8).u32(90 * step);
        let whole = item(5, block.bytes(&object).bytes(&values));
        add(i64::from(step) * 1000 * MS, 34, &bytes().zeros(8).bytes(&one).bytes(&instances).bytes(&whole));
    }
    etl.into_bytes()
}

/// Version 3, or 4 with compressed headers.
pub fn old_nettrace(version: u32) -> Vec<u8> {
    let object = |file: Payload, name: &str| {
        file.bytes(&[5, 5, 1]).u32(version).u32(version).u32(name.len() as u32).bytes(name.as_bytes()).u8(6)
    };
    let block = |file: Payload, name: &str, body: &[u8]| {
        let file = object(file.u8(6), name).u32(body.len() as u32);
        let padding = file.len().next_multiple_of(4) - file.len();
        file.zeros(padding).bytes(body)
    };
    let start =
        bytes().bytes(if version == 3 { b"" } else { b"Nettrace" }).bytes(b"\x14\0\0\0!FastSerialization.1");
    let date = [2024, 1, 1, 1, 0, 0, 0, 0].into_iter().fold(object(start, "Trace"), Payload::u16);
    let file = date.u64(0).u64(1_000_000_000).bytes(&words(&[8, 100, 2, 1_000_000]));
    let kind = words(&[1]).utf16("Shop").u32(1).utf16("Sale").zeros(16);
    let kind = kind.bytes(&words(&[2, 1, 1, 9])).utf16("n").utf16("At").u32(18).utf16("Item");
    let (sale, stack) = (words(&[7]).utf16("tea"), words(&[16]).pointers(&[APP, APP + 9]));
    let file = if version == 3 {
        let record = |kind: u32, payload: &[u8]| {
            let record = words(&[0, kind, 1])
                .u64(5000)
                .zeros(32)
                .u32(payload.len() as u32)
                .bytes(payload)
                .bytes(&stack);
            record.zeros(payload.len().next_multiple_of(4) - payload.len())
        };
        block(file, "EventBlock", &record(0, &kind).bytes(&record(1, &sale)))
    } else {
        let records = |kind: u8, payload: &[u8]| {
            bytes()
                .u16(20)
                .u16(1)
                .zeros(16)
                .bytes(&[0x8F, kind, 0, 1, 0, 1, 1, 100, payload.len() as u8])
                .bytes(payload)
        };
        let file = block(
            block(file, "MetadataBlock", &records(0, &kind)),
            "StackBlock",
            &words(&[1, 1]).bytes(&stack),
        );
        block(
            block(file, "EventBlock", &records(1, &sale)),
            "SPBlock",
            &bytes().u64(200).u32(1).u64(1).u32(1),
        )
    };
    file.bytes(&[6, 1]).to_vec()
}

pub fn perf_record(kind: u32, body: &[u8]) -> Vec<u8> {
    words(&[kind]).u16(2).u16(8 + body.len() as u16).bytes(body).to_vec()
}

/// Each sample has an id, an address, a task, a time, a CPU, a period, a call chain and raw fields.
fn perf_attr(family: u32, config: u64) -> Payload {
    words(&[family, 112]).pointers(&[config, 1000, 0x1_05A7, 0, 1 << 18]).zeros(64)
}

fn perf_tracepoints() -> Payload {
    let format = "name: wake\nID: 9\nformat:\n\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n\n\
                  \tfield:char comm[4];\toffset:4;\tsize:4;\tsigned:0;\n\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:0;\n\n\
                  print fmt: \"\"\n";
    let start = bytes().bytes(b"\x17\x08\x44tracing").utf8("0.6").u8(0).u8(8).u32(4096);
    let headers = start.utf8("header_page").u64(0).utf8("header_event").u64(0);
    headers.u32(0).u32(1).utf8("sched").u32(1).u64(format.len() as u64).bytes(format.as_bytes()).aligned()
}

fn perf_records() -> Vec<u8> {
    let trailed =
        |kind, body: Payload| perf_record(kind, &body.aligned().bytes(&words(&[7, 7])).pointers(&[5, 0, 1]));
    let sample = |id, time| {
        let fields = bytes().pointers(&[id, APP + 1, 7 << 32 | 7, time, 0, 1000]);
        let chain = fields.pointers(&[5, -128i64 as u64, KERNEL + 1, -512i64 as u64, APP + 1, APP + 9]);
        perf_record(9, &chain.u32(20).u32(7).utf8("app").u16(12).u16(8).utf8("/tmp/ab"))
    };
    [
        trailed(3, words(&[7, 7]).utf8("app")),
        trailed(1, words(&[u32::MAX, 0]).pointers(&[KERNEL, APP, KERNEL]).utf8("[kernel.kallsyms]_text")),
        trailed(10, words(&[7, 7]).pointers(&[APP, APP, 0]).zeros(24).u32(5).u32(2).utf8("/nowhere/app")),
        trailed(7, words(&[8, 7, 8, 7]).u64(6)),
        sample(1, 10),
        sample(2, 20),
        sample(1, 30),
        trailed(2, bytes().u64(1).u64(3)),
        trailed(4, words(&[8, 7, 8, 7]).u64(40)),
    ]
    .concat()
}

pub fn perf_pipe(records: &[u8]) -> Vec<u8> {
    let attrs = [perf_record(64, &perf_attr(1, 0).u64(1)), perf_record(64, &perf_attr(2, 9).u64(2))].concat();
    let tracing = perf_record(66, &words(&[perf_tracepoints().len() as u32, 0]));
    bytes()
        .bytes(b"PERFILE2")
        .u64(16)
        .bytes(&attrs)
        .bytes(&tracing)
        .bytes(&perf_tracepoints())
        .bytes(records)
        .to_vec()
}

/// A pipe whose records are in a zstd frame, as one stored block.
pub fn compressed_perf_data() -> Vec<u8> {
    let block = ((perf_records().len() as u32) << 3).to_le_bytes();
    perf_pipe(&perf_record(81, &[b"\x28\xB5\x2F\xFD\x00\x58", &block[..3], &perf_records()].concat()))
}

pub fn perf_data() -> Vec<u8> {
    let (records, tracing, host) = (perf_records(), perf_tracepoints(), words(&[4]).utf8("box"));
    let (data_at, tracing_at) = (104 + 16 + 256, 104 + 16 + 256 + records.len() as u64 + 32);
    let header = bytes().bytes(b"PERFILE2").pointers(&[
        104,
        128,
        120,
        256,
        data_at,
        records.len() as u64,
        0,
        0,
        0b1010,
        0,
        0,
        0,
    ]);
    let attrs = perf_attr(1, 0).pointers(&[104, 8]).bytes(&perf_attr(2, 9)).pointers(&[112, 8]);
    let features = [tracing_at, tracing.len() as u64, tracing_at + tracing.len() as u64, host.len() as u64];
    header
        .pointers(&[1, 2])
        .bytes(&attrs)
        .bytes(&records)
        .pointers(&features)
        .bytes(&tracing)
        .bytes(&host)
        .to_vec()
}

/// `main` at 0x1000, with a line.
pub fn jitdump() -> Vec<u8> {
    let record = |kind, body: Payload| words(&[kind, 16 + body.len() as u32, 0, 0]).bytes(&body);
    let lines = record(2, bytes().pointers(&[0x1000, 1, 0x1000]).u32(3).u32(0).utf8("a.js"));
    let load = record(0, bytes().pointers(&[7, 0x1000, 0x1000, 0x100, 1]).utf8("main"));
    words(&[0x4A69_5444, 1, 40]).zeros(28).bytes(&lines).bytes(&load).to_vec()
}

/// Its GUID is zero. Method 1 is on line 3 of `src/a.cs`, which is embedded.
pub fn portable_pdb() -> Vec<u8> {
    let halves = |values: &[u16]| values.iter().copied().fold(bytes(), Payload::u16);
    let counts = bytes().zeros(8).u64(1 << 0x30 | 1 << 0x31 | 1 << 0x37).u64(0).bytes(&words(&[1, 1, 1]));
    let blobs = b"\0\x03src\x04a.cs\x03/\x01\x05\x0B\0\0\x01\x02\x03\x04\x05\x01\x02\x02\x02\x08\0\0\0\0main";
    let streams = [
        ("#Pdb", bytes().zeros(32)),
        ("#~", counts.bytes(&halves(&[10, 0, 0, 0, 1, 14, 1 << 5 | 22, 1, 26]))),
        ("#GUID", bytes().guid(Guid::from_u128(0x0E8A571B_6926_466E_B4AD_8AB04611F5FE))),
        ("#Blob", bytes().bytes(blobs)),
    ];
    let (mut head, mut at) = (bytes().bytes(b"BSJB").zeros(12).u16(0).u16(4), 80);
    for (name, stream) in &streams {
        head = head.u32(at).u32(stream.len() as u32).utf8(name).zeros(3 - name.len() % 4);
        at += stream.len() as u32;
    }
    streams.iter().fold(head, |file, (_, stream)| file.bytes(stream)).to_vec()
}

//! Java Flight Recorder's files.

use serde_json::json;
use tracewell_model::tables::{Gc, Span};

use super::json::answer_in;
use crate::scene::{MS, Scene};
use crate::support::{Sandbox, row};

/// Each class, whose id is its position plus 2, and its fields: `*` marks a constant, `[` an array and `@` a length of time.
const CLASSES: [(&str, &str); 17] = [
    ("long", ""),
    ("boolean", ""),
    ("java.lang.String", ""),
    ("jdk.jfr.Timespan", ""),
    ("java.lang.Thread", "osThreadId:2 javaName:4"),
    ("java.lang.Class", "name:4"),
    ("jdk.types.Method", "type:*7 name:4"),
    ("jdk.types.StackFrame", "method:*8 lineNumber:2"),
    ("jdk.types.StackTrace", "truncated:3 frames:[9"),
    ("jdk.ExecutionSample", "startTime:2 sampledThread:*6 stackTrace:*10"),
    ("jdk.ActiveSetting", "startTime:2 id:2 name:4 value:4"),
    (
        "jdk.JavaMonitorEnter",
        "startTime:2 duration:@2 eventThread:*6 stackTrace:*10 previousOwner:*6 address:2",
    ),
    ("jdk.ObjectAllocationSample", "startTime:2 eventThread:*6 objectClass:*7 weight:2"),
    ("jdk.GarbageCollection", "startTime:2 duration:@2 gcId:2 name:4 cause:4 sumOfPauses:@2"),
    ("shop.Order", "startTime:2 duration:@2 eventThread:*6 item:4 kind:*7"),
    ("jdk.JavaErrorThrow", "startTime:2 eventThread:*6 message:4 thrownClass:*7"),
    ("jdk.JavaExceptionThrow", "startTime:2 eventThread:*6 message:4 thrownClass:*7"),
];

fn numbers(values: &[u64]) -> Vec<u8> {
    let one = |&value: &u64| {
        if value < 128 {
            vec![value as u8]
        } else {
            [vec![value as u8 | 128], numbers(&[value >> 7])].concat()
        }
    };
    values.iter().flat_map(one).collect()
}

fn text(text: &str) -> Vec<u8> {
    [&[3], &numbers(&[text.len() as u64])[..], text.as_bytes()].concat()
}

/// Its size takes two bytes, however small it is.
fn event(parts: &[Vec<u8>]) -> Vec<u8> {
    let size = parts.concat().len() + 2;
    [vec![size as u8 | 128, (size >> 7) as u8], parts.concat()].concat()
}

fn element(
    texts: &mut Vec<String>,
    name: &str,
    attributes: &[(&str, &str)],
    children: &[Vec<u8>],
) -> Vec<u8> {
    let mut id = |text: &str| {
        texts.extend((!texts.iter().any(|own| own == text)).then(|| text.into()));
        texts.iter().position(|own| own == text).unwrap() as u64
    };
    let mut ids = vec![id(name), attributes.len() as u64];
    ids.extend(attributes.iter().flat_map(|(key, value)| [id(key), id(value)]));
    [numbers(&ids), numbers(&[children.len() as u64]), children.concat()].concat()
}

fn metadata() -> Vec<u8> {
    let texts = &mut Vec::new();
    let mut classes = Vec::new();
    for (id, (name, fields)) in (2..).zip(CLASSES) {
        let field = |field: &str| {
            let (name, class) = field.split_once(':').unwrap();
            let mut attributes = vec![("name", name), ("class", class.trim_start_matches(['*', '[', '@']))];
            attributes.extend(class.contains('*').then_some(("constantPool", "true")));
            attributes.extend(class.contains('[').then_some(("dimension", "1")));
            let unit = class
                .contains('@')
                .then(|| element(texts, "annotation", &[("class", "5"), ("value", "TICKS")], &[]));
            element(texts, "field", &attributes, unit.as_slice())
        };
        let fields: Vec<_> = fields.split_whitespace().map(field).collect();
        classes.push(element(texts, "class", &[("name", name), ("id", &id.to_string())], &fields));
    }
    let all = element(texts, "metadata", &[], &classes);
    let root = element(texts, "root", &[], &[all]);
    event(&[
        numbers(&[0, 0, 0, 1, texts.len() as u64]),
        texts.iter().flat_map(|own| text(own)).collect(),
        root,
    ])
}

/// It lasts a second, in ticks of a microsecond. Its stack 1 is `main` calling `leaf`.
fn chunk(second: u64, period: &str, leaf: &str, first_events: &[Vec<u8>]) -> Vec<u8> {
    let events = [
        first_events.concat(),
        event(&[numbers(&[11, 1000, 1, 1])]),
        event(&[numbers(&[13, 2000, 500, 1, 1, 2, 0x40])]),
        event(&[numbers(&[14, 3000, 1, 2, 4096])]),
        event(&[numbers(&[15, 4000, 300, second]), text("G1New"), text("Full"), numbers(&[200])]),
        event(&[numbers(&[16, 5000, 7, 2]), text("tea"), numbers(&[1])]),
        event(&[numbers(&[12, 0, 11]), text("period"), text(period)]),
    ];
    let threads = [
        numbers(&[6, 4, 1, 71]),
        text("main"),
        numbers(&[2, 72]),
        text("worker"),
        numbers(&[3, 71]),
        text("DestroyJavaVM"),
        numbers(&[4, 74]),
        text("late"),
    ];
    let classes = [numbers(&[7, 2, 1]), text("shop/App"), numbers(&[2]), text("[[Lshop/Item;")];
    let methods = [numbers(&[8, 2, 1, 1]), text("main"), numbers(&[2, 1]), text(leaf)];
    let stacks = numbers(&[10, 1, 1, 0, 2, 2, 30, 1, 9]);
    let constants =
        event(&[numbers(&[1, 0, 0, 0, 0, 4]), threads.concat(), classes.concat(), methods.concat(), stacks]);
    let body = [events.concat(), constants].concat();
    let metadata_offset = 68 + body.len() as u64;
    let start_ns = (1_700_000_000 + second) * 1_000_000_000;
    let header = [
        metadata_offset + metadata().len() as u64,
        0,
        metadata_offset,
        start_ns,
        1_000_000_000,
        0,
        1_000_000,
    ];
    [b"FLR\0\0\x02\0\x01", header.map(u64::to_be_bytes).as_flattened(), &[0, 0, 0, 1], &body, &metadata()]
        .concat()
}

pub fn recording() -> Vec<u8> {
    [chunk(0, "20 ms", "parse", &[]), chunk(1, "10 ms", "draw", &[])].concat()
}

#[test]
fn each_chunk_has_its_own_constants_and_settings() {
    let sandbox = Sandbox::with("a", recording());
    assert_eq!(
        answer_in(&sandbox, "report samples a", "time_ns tid event weight stack"),
        json!([
            [1_000_000, 71, "cpu", 20_000_000, ["java!shop.App.main", "java!shop.App.parse"]],
            [1_001_000_000, 71, "cpu", 10_000_000, ["java!shop.App.main", "java!shop.App.draw"]]
        ])
    );
    let first = |view: &str, columns| answer_in(&sandbox, &format!("report {view} a"), columns)[0].clone();
    assert_eq!(first("contentions", "duration_ns tid owner_tid"), json!([500_000, 71, 72]));
    assert_eq!(first("allocations", "type bytes"), json!(["shop.Item[][]", 4096]));
    assert_eq!(first("gcs", "generation reason duration_ns pause_ns"), json!([0, "Full", 300_000, 200_000]));
    assert_eq!(
        first("spans", "name detail thread duration_ns"),
        json!(["shop.Order", "tea", "worker", 7000])
    );
    assert_eq!(
        answer_in(&sandbox, "report events a --where event=Order", "fields")[1],
        json!([{"duration": 7000, "item": "tea", "kind": "shop.App"}])
    );
    assert_eq!(sandbox.rows(&["report", "threads", "a", "--where", "tid=71"]).len(), 1);
}

#[test]
fn an_error_is_one_exception_and_main_keeps_its_name() {
    let thrown = |class| event(&[numbers(&[class, 900, 3]), text("no"), numbers(&[1])]);
    for events in [vec![thrown(17)], vec![thrown(17), thrown(18)]] {
        let sandbox = Sandbox::with("a", chunk(0, "20 ms", "parse", &events));
        assert_eq!(answer_in(&sandbox, "report exceptions a", "message thread"), json!([["no", "main"]]));
    }
}

#[test]
fn a_monitors_owner_is_named_though_it_has_no_samples() {
    let long_wait = event(&[numbers(&[13, 10_000, 900_000, 1, 1, 2, 0x40])]);
    let findings = Sandbox::with("a", chunk(0, "20 ms", "parse", &[long_wait])).text(&["explain", "a"]);
    assert!(findings.contains("\"worker\" held it"), "{findings}");
}

#[test]
fn a_monitors_last_owner_is_not_blamed_for_the_time_in_which_it_waited_too() {
    // Thread 2 waits for 1, and then hands the monitor on at once to a thread that has waited longer.
    let waits = [[13, 100_000, 800_000, 2, 1, 1, 0x80], [13, 10_000, 890_010, 4, 1, 2, 0x80]];
    let sandbox = Sandbox::with("a", chunk(0, "20 ms", "parse", &waits.map(|wait| event(&[numbers(&wait)]))));
    let findings = sandbox.text(&["explain", "a"]);
    assert!(findings.contains("\"main\" held it") && !findings.contains("\"worker\" held"), "{findings}");
}

#[test]
fn a_cut_keeps_the_chunks_before_it() {
    let whole = recording();
    let sandbox = Sandbox::with("a", &whole[..whole.len() - 100]);
    assert!(sandbox.run(&["stacks", "a"]).stderr.contains("in the chunk at offset"));
    assert_eq!(super::totals(&sandbox, &["a"])["ROOT"].1, 20e6);
}

#[test]
fn stalls_of_allocation_are_pressure_though_they_are_in_no_pause() {
    let mut scene = Scene::new();
    let name = Some(scene.writer.name("jdk.ZAllocationStall"));
    for (tid, from_ms) in [(10, 100), (11, 300)] {
        let thread = Some(scene.thread("java", 10, tid));
        scene.writer.push(&Span {
            time_ns: from_ms * MS,
            duration_ns: 400 * MS,
            thread,
            name,
            ..Span::default()
        });
    }
    scene.writer.push(&Gc { duration_ns: 1000 * MS, ..Gc::default() });
    let findings = scene.save().rows(&["explain", "a.twl"]);
    assert_eq!(row(&findings, "kind", "gc_pressure")["cost_ns"], 600 * MS);
}

//! Heap snapshots.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tracewell_formats::heap::gcdump::{Origin, encode};
use tracewell_formats::heap::{HeapType, Snapshot};

use crate::explain::first_finding;
use crate::support::{Sandbox, corpus, expected, row};

/// A static list holds `orders` of 1 MB, of which a local variable holds the first too. One string is garbage.
pub fn dump(orders: u32, order_scale: Option<f64>) -> Vec<u8> {
    let mut snapshot = Snapshot::new(0);
    let held: Vec<u32> = (6..6 + orders).collect();
    let objects: [(&str, i64, &[u32]); 6] = [
        ("[.NET Roots]", 0, &[1, 2]),
        ("[local vars]", 0, &[6]),
        ("[static var Shop.all]", 0, &[3]),
        ("System.Collections.Generic.List<Shop.Order>", 32, &[4]),
        ("Shop.Order[]", 100, &held),
        ("System.String", 50, &[7]),
    ];
    let all = objects.into_iter().chain(held.iter().map(|_| ("Shop.Order", 1_000_000, &[][..])));
    for (object, (name, bytes, targets)) in all.enumerate() {
        let (module, scale) =
            ((bytes > 0).then(|| r"C:\app\shop.dll".into()), order_scale.filter(|_| object == 6));
        snapshot.types.extend((object <= 6).then(|| HeapType { name: name.into(), module, scale }));
        targets.iter().for_each(|&target| snapshot.graph.refer_to(target));
        snapshot.end_object(object.min(6) as u32, bytes);
        snapshot.addresses.push(if bytes > 0 { 0x100 * object as u64 } else { 0 });
    }
    encode(&snapshot, &Origin { process: "shop".into(), pid: Some(7), ..Origin::default() }).unwrap()
}

fn cells(rows: &[Value], columns: &[&str]) -> Value {
    rows.iter().map(|row| columns.iter().map(|&column| row[column].clone()).collect::<Value>()).collect()
}

#[test]
fn static_fields_own_before_locals_and_retain_only_what_is_theirs_alone() {
    let sandbox = Sandbox::with("a.gcdump", dump(10, None));
    sandbox.text(&["convert", "a.gcdump", "-o", "a.twl"]);
    for file in ["a.gcdump", "a.twl"] {
        let inc = |name: &str, options: &[&str]| {
            row(&sandbox.rows(&[&["stacks", file], options].concat()), "name", name)["inc"].clone()
        };
        assert_eq!(inc("shop!List<Shop.Order>", &[]), 10_000_132);
        assert_eq!(inc("[not reachable from roots]", &[]), 50);
        assert_eq!(inc("shop!List<Shop.Order>", &["--source", "heap_retained"]), 9_000_132);
        assert_eq!(inc("[local vars]", &["--priority", "[local vars]->5"]), 1_000_000);
        assert_eq!(inc("[not reachable from roots]", &["--priority", "[local vars]->5"]), 50);
    }
    let types = sandbox.rows(&["heap", "a.gcdump"]);
    assert_eq!(
        cells(&types[..2], &["type", "count", "retained_bytes"]),
        json!([["shop!Shop.Order", 10, 10_000_000], ["shop!List<Shop.Order>", 1, 9_000_132]])
    );
    assert_eq!(sandbox.run(&["stacks", "a.gcdump", "--priority", "A->x"]).code, Some(2));
}

#[test]
fn an_object_shows_its_path_from_the_roots_and_the_references_that_the_tree_leaves_out() {
    let sandbox = Sandbox::with("a.gcdump", dump(10, None));
    for name in ["6", "0x600", "order", "shop!Shop.Order"] {
        let rows = sandbox.rows(&["heap", "a.gcdump", "--object", name]);
        let path = json!([
            ["owner", 0],
            ["owner", 2],
            ["owner", 3],
            ["owner", 4],
            ["object", 6],
            ["referrer", 4],
            ["referrer", 1]
        ]);
        assert_eq!(cells(&rows, &["role", "object"]), path, "{name}");
    }
    assert_eq!(sandbox.run(&["heap", "a.gcdump", "--object", "99"]).code, Some(1));
    let by = ["--where", "target_type = Shop.Order", "--by", "source_type,primary"];
    let referrers = sandbox.rows(&[&["report", "heap_references", "a.gcdump"], &by[..]].concat());
    let expected =
        json!([["Shop.Order[]", true, 10, 3], ["[local vars]", false, 1, 1], ["System.String", false, 1, 0]]);
    assert_eq!(cells(&referrers, &["source_type", "primary", "count", "min_source_depth"]), expected);
    assert!(
        first_finding(&sandbox, "a.gcdump", "leak").contains("[static var Shop.all] → System.Collections")
    );
}

#[test]
fn a_sampled_snapshot_is_scaled_in_stacks_and_not_in_its_rows_and_two_snapshots_compare() {
    let sandbox = Sandbox::with("sampled.gcdump", dump(4, Some(2.5)));
    let order = row(&sandbox.rows(&["stacks", "sampled.gcdump"]), "name", "shop!Shop.Order").clone();
    assert_eq!((&order["exc"], &order["exc_count"]), (&json!(10_000_000), &json!(10)));
    assert_eq!(
        row(&sandbox.rows(&["report", "heap_objects", "sampled.gcdump"]), "type", "Shop.Order")["bytes"],
        1_000_000
    );
    sandbox.write("later.gcdump", dump(13, None));
    assert_eq!(
        cells(&sandbox.rows(&["diff", "sampled.gcdump", "later.gcdump"])[..1], &["name", "exc"]),
        json!([["shop!Shop.Order", 3_000_000]])
    );
}

#[test]
fn a_cut_snapshot_gives_its_objects_or_the_offset() {
    let whole = dump(10, None);
    let sandbox = Sandbox::with("late.gcdump", &whole[..whole.len() - 60]);
    let outcome = sandbox.run(&["heap", "late.gcdump"]);
    assert!(
        outcome.stdout.contains("Shop.Order") && outcome.stderr.contains("cut short"),
        "{}",
        outcome.stderr
    );
    sandbox.write("early.gcdump", &whole[..300]);
    assert!(
        sandbox
            .run(&["heap", "early.gcdump"])
            .stderr
            .contains("early.gcdump: this .gcdump is cut short or damaged at offset")
    );
}

#[test]
#[ignore = "needs Node.js"]
fn a_javascript_leak_is_found_with_the_property_that_holds_it() {
    let script = r#"class Ticket { constructor() { this.load = new Array(1000).fill(0.5); } }
        globalThis.leaked = Array.from({ length: 3000 }, () => new Ticket());
        globalThis.half = "\ud800";
        require("v8").writeHeapSnapshot("a.heapsnapshot");"#;
    let sandbox = Sandbox::new();
    sandbox.tool("node", &["-e", script]);
    let tickets = row(&sandbox.rows(&["heap", "a.heapsnapshot"]), "type", "Ticket").clone();
    assert!(
        tickets["count"] == 3000 && (24e6..25e6).contains(&tickets["retained_bytes"].as_f64().unwrap()),
        "{tickets}"
    );
    assert!(first_finding(&sandbox, "a.heapsnapshot", "leak").contains("leaked: Array"));
}

#[test]
#[ignore = "needs the corpus"]
fn real_snapshots_give_perfviews_totals_and_trees() {
    let sandbox = Sandbox::new();
    for (folder, name) in
        [("microsoft-perfview", "test1.gcdump"), ("1hub-dotnet-heapview", "sample-monovm.gcdump")]
    {
        let file = corpus().join("gcdump").join(folder).join(name);
        let table = |ending: &str| -> BTreeMap<String, Vec<i64>> {
            let text =
                std::fs::read_to_string(expected().join("gcdump").join(format!("{name}.{ending}.tsv")))
                    .unwrap();
            let lines = text.lines().skip(1).map(|line| line.split_once('\t').unwrap());
            lines
                .map(|(key, numbers)| (key.into(), numbers.split('\t').map(|n| n.parse().unwrap()).collect()))
                .collect()
        };
        let ours = |arguments: &[&str], key: &str, columns: &[&str]| -> BTreeMap<String, Vec<i64>> {
            let rows = sandbox.rows(&[arguments, &[file.to_str().unwrap()]].concat());
            let numbers = |row: &Value| columns.iter().map(|&column| row[column].as_i64().unwrap()).collect();
            rows.iter().map(|row| (row[key].as_str().unwrap().into(), numbers(row))).collect()
        };
        let by_type = ["report", "heap_objects", "--by", "type", "--measure", "count,bytes"];
        assert!(ours(&by_type, "type", &["count", "bytes"]) == table("types"), "{name}");
        // All kinds of handles have one priority, and PerfView's queue happens to break that tie this way.
        let tie = "[other Handles]->-1999998;[Dependent Handles]->-1999999";
        let by_name = ours(&["stacks", "--priority", tie], "name", &["exc", "inc", "exc_count", "inc_count"]);
        let differing: Vec<_> = table("by-name")
            .into_iter()
            .filter(|(key, numbers)| by_name.get(key) != Some(numbers))
            .map(|(key, n)| (by_name.get(&key), n, key))
            .collect();
        assert!(differing.is_empty(), "{name}: {differing:?}");
    }
}

#[test]
#[ignore = "needs node"]
fn a_path_has_every_field_and_leads_through_a_weak_maps_key() {
    let script = r#"class Note {} class Link {}
        (() => {
            globalThis.notes = new WeakMap();
            let key = new Link();
            notes.set(key, new Note());
            for (let count = 0; count < 50; count++) key = Object.assign(new Link(), { next: key });
            globalThis.shop = { tills: { first: { queue: key } } };
        })();
        setTimeout(() => require("v8").writeHeapSnapshot("a.heapsnapshot"));"#;
    let sandbox = Sandbox::new();
    sandbox.tool("node", &["-e", script]);
    let ties = sandbox.rows(&["heap", "a.heapsnapshot", "--object", "Note"]);
    let path: Vec<Value> = ties.into_iter().skip_while(|tie| tie["field"] != "shop").take(6).collect();
    let expected = json!([
        ["shop", null],
        ["tills", null],
        ["first", null],
        ["queue", null],
        ["next", 50],
        ["(its value in a WeakMap)", null]
    ]);
    assert_eq!(cells(&path, &["field", "count"]), expected);
}

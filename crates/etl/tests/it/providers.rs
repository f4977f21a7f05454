//! Providers' events: their schemas, and the spans that they make.

use serde_json::json;
use tracewell_etl::write::{Event, Guid, Options};
use tracewell_model::Trace;
use tracewell_model::tables::Span;

use crate::support::*;

const SHOP: Guid = Guid::from_u128(0x01020304_0506_0708_090a_0b0c0d0e0f10);
const MANIFEST: &str = r#"<instrumentationManifest><instrumentation><events>
<provider name="Shop" guid="{01020304-0506-0708-090a-0b0c0d0e0f10}">
  <tasks><task name="Order" value="1"/></tasks>
  <maps><valueMap name="Sizes"><map value="2" message="$(string.large)"/></valueMap></maps>
  <events>
    <event value="1" task="Order" opcode="win:Start" template="Order" message="Order %1 of size %2"/>
    <event value="2" task="Order" opcode="win:Stop" template="Order"/>
  </events>
  <templates><template tid="Order">
    <data name="Item" inType="win:UnicodeString"/><data name="Size" inType="win:UInt32" map="Sizes"/>
  </template></templates>
</provider></events></instrumentation>
<localization><resources culture="en-US"><stringTable><string id="large" value="Large"/></stringTable></resources></localization>
</instrumentationManifest>"#;

fn order(etl: &mut Etl, time: i64, id: u16, item: &str) {
    let fields = etl.payload().utf16(item).u32(2);
    etl.at(time * MS)
        .event(&Event { provider: SHOP, id, opcode: id as u8, task: 1, ..Event::default() }, &fields);
}

/// Two orders that overlap, and one that never ends.
fn orders() -> Etl {
    let mut etl = app(Options::default());
    order(&mut etl, 1, 1, "tea");
    etl.stack(MS, &[APP + 1]);
    for (time, id, item) in [(2, 1, "jam"), (4, 2, "tea"), (8, 2, "jam"), (9, 1, "ham")] {
        order(&mut etl, time, id, item);
    }
    rundown(etl.at(10 * MS), tracewell_etl::write::Phase::AtEnd);
    etl
}

/// Options that name these files, in a folder that lasts as long as the first result.
fn given(files: &[(&str, &str)]) -> (tempfile::TempDir, tracewell_etl::Options) {
    let folder = tempfile::tempdir().unwrap();
    let mut options = tracewell_etl::Options::default();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
        match name.rsplit('.').next() {
            Some("man") => &mut options.manifests,
            Some("tmf") => &mut options.tmf_files,
            _ => &mut options.regions_files,
        }
        .push(folder.path().join(name));
    }
    (folder, options)
}

fn import_given(etl: Etl, files: &[(&str, &str)]) -> Trace {
    import_with(&[input(etl.into_bytes())], &given(files).1)
}

fn spans(trace: &Trace) -> Vec<String> {
    let rows = trace.rows::<Span>().unwrap().into_iter().map(|row| {
        let name = text(trace, row.name);
        let detail = text(trace, row.detail);
        let clipped = if row.clipped { "+" } else { "" };
        format!(
            "{name} {detail} {}..{}{clipped} {}",
            row.time_ns / MS,
            (row.time_ns + row.duration_ns) / MS,
            describe(&trace.names, row.stack)
        )
    });
    rows.collect()
}

#[test]
fn a_manifest_works_alike_from_a_file_and_from_late_chunks_in_the_trace() {
    let mut with_chunks = orders();
    for (number, chunk) in MANIFEST.as_bytes().chunks(400).enumerate().rev() {
        let fields = with_chunks
            .payload()
            .bytes(&[1, 1, 0, 0x5B])
            .u16(MANIFEST.len().div_ceil(400) as u16)
            .u16(number as u16);
        with_chunks.event(
            &Event { provider: SHOP, id: 0xFFFE, opcode: 0xFE, ..Event::default() },
            &fields.bytes(chunk),
        );
    }
    for trace in [import(with_chunks), import_given(orders(), &[("shop.man", MANIFEST)])] {
        let first = &events_named(&trace, "Order/Start")[0];
        assert_eq!(
            fields(first),
            json!({"Item": "tea", "Size": "Large", "FormattedMessage": "Order tea of size Large"})
        );
        assert_eq!((&first.payload, &*describe(&trace.names, first.stack)), (&None, "app+1"));
        assert_eq!(
            spans(&trace),
            ["Shop/Order tea 1..4 app+1", "Shop/Order jam 2..8 ", "Shop/Order ham 9..10+ "]
        );
        assert_eq!(diagnostics(&trace), []);
    }
}

#[test]
fn a_manifest_that_comes_long_after_its_events_decodes_them() {
    let describe = |etl: &mut Etl, manifest: &str| {
        let fields = etl.payload().bytes(&[1, 1, 0, 0x5B]).u16(1).u16(0).bytes(manifest.as_bytes());
        etl.event(&Event { provider: SHOP, id: 0xFFFE, opcode: 0xFE, ..Event::default() }, &fields);
    };
    for is_anothers_first in [false, true] {
        let mut etl = app(Options::default());
        if is_anothers_first {
            describe(etl.by(PID + 8, TID + 8), &MANIFEST.replace("\"Item\"", "\"Other\""));
        }
        order(etl.by(PID, TID), 1, 1, "tea");
        // More than is expanded at a time.
        let filler = etl.payload().bytes(&[0; 8000]);
        for _ in 0..1200 {
            etl.event(&Event { provider: SHOP, id: 0xFFFE, ..Event::default() }, &filler);
        }
        describe(etl.at(2 * MS), MANIFEST);
        let [only] = &events_named(&import(etl), "Order/Start")[..] else { panic!("expected one event") };
        assert_eq!(fields(only)["Item"], "tea");
    }
}

#[test]
fn an_event_with_no_schema_keeps_its_bytes_and_says_what_would_decode_it() {
    let mut etl = orders();
    etl.message(SHOP, 10, b"abcd");
    let trace = import(etl);
    assert_eq!(
        events_named(&trace, "EventID(1)")[0].payload.as_deref(),
        Some(&b"t\0e\0a\0\0\0\x02\0\0\0"[..])
    );
    assert_eq!(diagnostics(&trace), [("no_manifest", 5), ("no_tmf", 1)]);
    for (diagnostic, option) in trace.names.diagnostics.iter().zip(["--manifest", "--tmf"]) {
        assert!(
            diagnostic.message.contains(&SHOP.to_string())
                && diagnostic.remedy.as_ref().unwrap().contains(option)
        );
    }
}

#[test]
fn tracelogging_has_arrays_and_structs() {
    let mut etl = app(Options::default());
    let schema = b"\0\0\0Sale\0Prices\0\x46At\0\x98\x02Host\0\x02Port\0\x86\x07";
    let items = [(12, &b"\x07\0Shop\0"[..]), (11, schema)];
    etl.event(
        &Event { provider: SHOP, items: &items, ..Event::default() },
        b"\x02\0\x05\0\x07\0till\0\0\x50",
    );
    assert_eq!(
        fields(&events_named(&import(etl), "Sale")[0]),
        json!({"Prices": [5, 7], "At": {"Host": "till", "Port": 80}})
    );
}

#[test]
fn a_tmf_file_formats_wpp_messages() {
    let tmf = "01020304-0506-0708-090a-0b0c0d0e0f10 shop // SRC=till.c\n\
               #typev till_c7 10 \"%0%10!s! costs %11!04d!\" // FUNC=sell\n{\nitem, ItemString -- 10\nprice, ItemLong -- 11\n}\n";
    let mut etl = app(Options::default());
    etl.message(SHOP, 10, b"tea\0\xFE\xFF\xFF\xFF");
    let trace = import_given(etl, &[("shop.tmf", tmf)]);
    let expected =
        json!({"item": "tea", "price": -2, "Function": "sell", "FormattedMessage": "tea costs -002"});
    assert_eq!(fields(&events_named(&trace, "till_c7")[0]), expected);
}

#[test]
fn regions_pair_events_by_their_fields() {
    let regions = r#"<RegionRoot><Region Name="Slow">
        <Start><Event Provider="{01020304-0506-0708-090a-0b0c0d0e0f10}" Id="1" Version="0"/>
          <PayloadIdentifier FieldName="Item" FieldValue="j" FieldValueRelationship="Contains"/></Start>
        <Stop><Event Provider="Shop" Id="2"/></Stop>
        <Match><Event PID="true"><Payload FieldName="Item"/></Event></Match>
        <Naming><PayloadBased NameField="Size"/></Naming></Region></RegionRoot>"#;
    let mut found = spans(&import_given(orders(), &[("shop.man", MANIFEST), ("slow.xml", regions)]));
    found.retain(|span| span.starts_with("Slow"));
    assert_eq!(found, ["Slow Large 2..8 "]);
}

#[test]
fn a_wrong_file_is_refused_by_name_and_line() {
    let unknown_type = MANIFEST.replace("win:UInt32", "win:Huge");
    for (name, text, cause) in [
        ("a.man", &*unknown_type, "a.man: line 10: the inType \"win:Huge\" is unknown"),
        ("b.man", "<a><b></a>", "b.man: it is not well-formed XML"),
        ("c.tmf", MANIFEST, "c.tmf: it is not a TMF file"),
        ("d.xml", MANIFEST, "d.xml: it is not a regions file"),
    ] {
        let error = given(&[(name, text)]).1.load().err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn http_requests_decode_to_their_last_byte_in_each_version() {
    let provider = Guid::from_u128(0xdd5ef90a_6398_47a4_ad34_4dcecdef795f);
    let mut etl = app(Options::default());
    let cached = || etl.payload().pointer(0x10).u32(1).u32(512);
    let payloads = [
        (2, 0, etl.payload().pointer(0x10).u32(6).utf16("http://shop/cart")),
        (16, 0, cached()),
        (16, 1, cached().u64(0xFE01).utf8("gzip")),
    ];
    for (id, version, payload) in payloads {
        etl.at(MS).event(&Event { provider, id, version, ..Event::default() }, &payload);
    }
    let trace = import_given(etl, &[]);
    let mut rows = trace.rows::<tracewell_model::tables::Event>().unwrap();
    rows.retain(|row| trace.names.event_types[row.event].provider == "Microsoft-Windows-HttpService");
    assert!(rows.iter().all(|row| row.payload.is_none()));
    assert_eq!(
        rows.iter().map(fields).collect::<Vec<_>>(),
        [
            json!({"RequestObj": "0x10", "HttpVerb": "POST", "Url": "http://shop/cart"}),
            json!({"RequestObj": "0x10", "SiteId": 1, "BytesSent": 512}),
            json!({"RequestObj": "0x10", "SiteId": 1, "BytesSent": 512, "RequestId": "0xfe01", "Encoding": "gzip"}),
        ]
    );
}

/// Diagnostics' names and counts.
type Problems = Vec<(String, i64)>;

/// The spans of a region from event 1, in version 1 or 2, to event 2 in version 1, and the diagnostics.
fn regions_of(events: &[(i64, u16, u8)], more: &str) -> (Vec<(i64, i64)>, Problems) {
    let end = |name, id, version| {
        format!(r#"<{name}><Event Provider="{SHOP}" Id="{id}" Version="{version}"/></{name}>"#)
    };
    let ends = [end("Start", 1, 1), end("Start", 1, 2), end("Stop", 2, 1)].concat();
    let regions = format!(
        r#"<RegionRoot><Region Name="R">{ends}<Match><Event TID="true"/></Match>{more}</Region></RegionRoot>"#
    );
    let mut etl = app(Options::default());
    for &(time, id, version) in events {
        etl.at(time * MS).event(&Event { provider: SHOP, id, version, ..Event::default() }, &[]);
    }
    let trace = import_given(etl, &[("r.xml", &regions)]);
    let spans =
        trace.rows::<Span>().unwrap().iter().map(|span| (span.time_ns / MS, span.duration_ns / MS)).collect();
    let problems = trace.names.diagnostics.iter().filter(|problem| problem.name.ends_with("regions"));
    (spans, problems.map(|problem| (problem.name.clone(), problem.count)).collect())
}

#[test]
fn a_region_starts_with_any_of_its_events_and_once_with_two_versions_of_one() {
    let events = [(1, 1, 2), (3, 2, 1), (5, 1, 1), (5, 1, 2), (8, 2, 1)];
    assert_eq!(regions_of(&events, ""), (vec![(1, 2), (5, 3)], vec![]));
    assert_eq!(regions_of(&events, "<Filter/>"), (vec![], vec![("unsupported_regions".into(), 1)]));
}

#[test]
fn regions_whose_stop_the_file_misses_do_not_last_to_the_end() {
    let events = [(1, 1, 1), (2, 2, 2), (3, 1, 1), (4, 2, 1), (5, 1, 1), (6, 2, 2), (900, 3, 0)];
    assert_eq!(regions_of(&events, ""), (vec![(3, 1)], vec![("unclosed_regions".into(), 2)]));
    assert_eq!(
        regions_of(&[(3, 1, 1), (4, 2, 1), (5, 1, 1), (900, 3, 0)], ""),
        (vec![(3, 1), (5, 895)], vec![])
    );
}

//! Schemas from binaries and from dumped manifests, and regions that depend on others.

use tracewell_base::Guid;
use tracewell_etl::write::{Event, Options, Payload};
use tracewell_model::Trace;
use tracewell_model::tables::{self, Span};

use crate::support::{Etl, MS, folder, import_with, input, inputs};

const SHOP: Guid = Guid::from_u128(0x01020304_0506_0708_090a_0b0c0d0e0f10);

fn with_manifest(name: &str, content: &[u8], is_folder: bool, etl: Etl) -> Trace {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    std::fs::write(folder.path().join("other.dll"), "MZ, and no more").unwrap();
    let path = if is_folder { folder.path().into() } else { folder.path().join(name) };
    import_with(
        &[input(etl.into_bytes())],
        &tracewell_etl::Options { manifests: vec![path], ..Default::default() },
    )
}

fn one_event(provider: Guid, id: u16, payload: &[u8]) -> Etl {
    let mut etl = Etl::in_memory(Options::default());
    etl.at(MS).event(&Event { provider, id, ..Event::default() }, payload);
    etl
}

/// The last event's provider, name and fields, and whether it kept its bytes.
fn last_event(trace: &Trace) -> String {
    let event = trace.rows::<tables::Event>().unwrap().pop().unwrap();
    let kind = &trace.names.event_types[event.event];
    format!(
        "{} {} {} {}",
        kind.provider,
        kind.name,
        event.fields.unwrap_or_default(),
        event.payload.is_some()
    )
}

fn padded(payload: Payload, to: usize) -> Payload {
    let missing = to - payload.len();
    payload.zeros(missing)
}

/// One event, of a count and that many structs.
fn compiled_manifest() -> Payload {
    let providers = Payload::new(true).bytes(b"CRIM").zeros(8).u32(1).guid(SHOP).u32(36);
    let blocks = providers.bytes(b"WEVT").zeros(8).u32(2).u32(13).u32(68).u32(4).u32(100);
    let name = blocks.bytes(b"PRVA").u32(0).u32(1).u32(0x1000_0001).u32(88).utf16("Shop");
    let event =
        padded(name, 100).bytes(b"EVNT").u32(0).u32(1).u32(0).u16(7).zeros(18).u32(200).zeros(8).u32(170);
    let task = padded(event, 194).u32(300);
    let template = padded(padded(task, 200).bytes(b"TEMP").u32(0).u32(2).u32(3).u32(240), 240);
    let count = template.u32(0).u8(4).zeros(11).u32(320);
    let items = count.u32(0x11).u16(2).u16(1).zeros(8).u32(340);
    let mut all = items.u32(0).u8(6).zeros(11).u32(360);
    for (at, name) in [(300, "Order"), (320, "N"), (340, "Items"), (360, "Id")] {
        all = padded(all, at).u32(0).utf16(name);
    }
    all
}

/// A 64-bit binary of one section, which holds one resource.
fn binary(resource: &[u8]) -> Payload {
    const RVA: u32 = 0x1000;
    const BELOW: u32 = 1 << 31;
    let size = 128 + resource.len() as u32;
    let stub = padded(Payload::new(true).bytes(b"MZ"), 60).u32(64);
    let header = stub.bytes(b"PE\0\0").u16(0x8664).u16(1).zeros(12).u16(240).u16(0);
    let optional = header.u16(0x20B).zeros(106).u32(16).zeros(16).u32(RVA).u32(size).zeros(104);
    let section = padded(optional.bytes(b".rsrc\0\0\0").u32(size).u32(RVA).u32(size).u32(512), 512);
    let types = section.zeros(12).u16(1).u16(0).u32(BELOW | 88).u32(BELOW | 24);
    let languages = types.zeros(14).u16(1).u32(1).u32(BELOW | 48).zeros(14).u16(1).u32(0).u32(72);
    let name = languages.u32(RVA + 128).u32(resource.len() as u32).zeros(8).u16(13).utf16("WEVT_TEMPLATE");
    padded(name, 512 + 128).bytes(resource)
}

#[test]
fn a_binary_describes_its_events_alone_or_among_others() {
    for is_folder in [false, true] {
        let etl = one_event(SHOP, 7, &[2, 5, 0, 6, 0]);
        let trace = with_manifest("shop.dll", &binary(&compiled_manifest()), is_folder, etl);
        assert_eq!(last_event(&trace), r#"Shop Order {"N":2,"Items":[{"Id":5},{"Id":6}]} false"#);
    }
}

#[test]
fn a_damaged_binary_is_read_or_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let options =
        tracewell_etl::Options { manifests: vec![folder.path().join("shop.dll")], ..Default::default() };
    let whole = binary(&compiled_manifest());
    for at in (512..whole.len()).step_by(3) {
        let mut damaged = whole.to_vec();
        damaged[at] = 0xFF;
        std::fs::write(&options.manifests[0], damaged).unwrap();
        assert!(options.load().err().is_none_or(|error| error.to_string().contains("shop.dll")));
    }
}

#[test]
fn a_dumped_manifest_gives_what_it_has_not_lost() {
    let dump = format!(
        r#"<provider name="Shop" guid="{{{SHOP}}}" resourceFileName="Shop" source="Xml">
        <map value="0x0" message="$(string.map_Mode"None" <here>)"/>
        <event value="7" symbol="task_07" version="0" task="task_0" template="T"/>
        <template tid="T"><data name="N" inType="win:UInt8"/><data name="Lost" inType="win:28"/></template>
        </provider>"#
    );
    let trace = with_manifest("shop.xml", dump.as_bytes(), false, one_event(SHOP, 7, &[2, 5]));
    assert_eq!(last_event(&trace), r#"Shop EventID(7) {"N":2} true"#);
}

#[test]
fn a_generated_layout_is_used_only_where_it_fits() {
    let winlogon = Guid::from_u128(0xdbe9b383_7cf3_4331_91cc_a3cb16a3b538);
    let read = |payload: &[u8]| {
        last_event(&import_with(&[input(one_event(winlogon, 2, payload).into_bytes())], &Default::default()))
    };
    assert_eq!(
        read(&[5, 0, 0, 0]),
        r#"Microsoft-Windows-Winlogon AuthenticateUser/Stop {"Win32Status":5} false"#
    );
    assert_eq!(read(&[1, 0, 0, 0, 5, 0, 0, 0]), "Microsoft-Windows-Winlogon AuthenticateUser/Stop  true");
}

fn guid(number: u8) -> String {
    format!("{{00000000-0000-0000-0000-{number:012}}}")
}

fn event(id: u16) -> String {
    format!(r#"<Event Provider="{SHOP}" Id="{id}"/>"#)
}

fn link(number: u8, more: &str) -> String {
    format!(r#"<Region RegionGuid="{}" {more}/>"#, guid(number))
}

/// The spans of `X`, and how many regions were left out. Region 1 is at 10..20 and 50..60, region 2 at 30..40, and 3 holds both.
fn spans_of(start: &str, stop: &str, filter: &str) -> (Vec<(i64, i64)>, usize) {
    let region = |name: &str, number, start: &str, stop: &str, more: &str| {
        format!(
            r#"<Region Name="{name}" Guid="{}"><Start>{start}</Start><Stop>{stop}</Stop>{more}</Region>"#,
            guid(number)
        )
    };
    let text = format!(
        r#"<RegionRoot>{}<Region Name="Both" Guid="{}">{}{}</Region></RegionRoot>"#,
        region("X", 9, start, stop, filter),
        guid(3),
        region("One", 1, &event(1), &event(2), ""),
        region("Two", 2, &event(3), &event(4), ""),
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("r.xml"), text).unwrap();
    let mut etl = Etl::in_memory(Options::default());
    for (ms, id) in [(10, 1), (20, 2), (30, 3), (40, 4), (50, 1), (60, 2), (70, 5)] {
        etl.at(ms * MS).event(&Event { provider: SHOP, id, ..Event::default() }, &[]);
    }
    let options = tracewell_etl::Options { regions_files: vec![folder.path().into()], ..Default::default() };
    let trace = import_with(&[input(etl.into_bytes())], &options);
    let spans = trace.rows::<Span>().unwrap();
    let own = spans.iter().filter(|span| trace.names.text(span.name.unwrap()) == "X" && !span.clipped);
    let left_out =
        trace.names.diagnostics.iter().filter(|problem| problem.name == "unsupported_regions").count();
    (own.map(|span| (span.time_ns / MS, (span.time_ns + span.duration_ns) / MS)).collect(), left_out)
}

#[test]
fn a_region_starts_and_stops_with_others() {
    let (start, stop) = (r#"Endpoint="Start""#, r#"Endpoint="Stop""#);
    assert_eq!(spans_of(&link(1, ""), &link(2, ""), ""), (vec![(20, 30)], 0));
    assert_eq!(spans_of(&link(2, start), &event(5), ""), (vec![(30, 70)], 0));
    assert_eq!(spans_of(&link(3, start), &link(3, stop), ""), (vec![(10, 60)], 0));
    assert_eq!(spans_of(&link(1, start), &link(1, start), ""), (vec![(10, 50)], 0));
    assert_eq!(spans_of(&link(8, ""), &event(5), ""), (vec![], 1));
    assert_eq!(spans_of(&link(9, ""), &event(5), ""), (vec![], 1));
}

#[test]
fn a_filter_keeps_or_drops_instances_by_its_trigger() {
    let kept = |kind: &str, trigger: &str| {
        spans_of(&event(1), &event(2), &format!(r#"<Filter Type="{kind}">{trigger}</Filter>"#)).0
    };
    let (early, late) = ((10, 20), (50, 60));
    for trigger in [event(3), link(2, "")] {
        assert_eq!(kept("In", &trigger), [early, late]);
        assert_eq!(kept("Out", &trigger), []);
        assert_eq!([kept("InPrev", &trigger), kept("OutPost", &trigger)], [[early]; 2]);
        assert_eq!([kept("InPost", &trigger), kept("OutPrev", &trigger)], [[late]; 2]);
    }
    assert_eq!(kept("In", &event(6)), []);
    assert_eq!(kept("Out", &event(6)), [early, late]);
}

#[test]
#[ignore = "needs the corpus"]
fn every_providers_event_in_these_real_files_has_a_name_and_no_bytes_left() {
    for file in [
        "microsoft-demikernel/PktMon.etl",
        "microsoft-krabsetw/powershell.etl",
        "microsoft-Tx/HTTP_Server.etl",
    ] {
        let trace =
            import_with(&inputs(&folder("TRACEWELL_CORPUS").join("etl").join(file)), &Default::default());
        let events = trace.rows::<tables::Event>().unwrap();
        let kind = |event: &tables::Event| &trace.names.event_types[event.event];
        let own: Vec<_> =
            events.iter().filter(|event| kind(event).provider.starts_with("Microsoft-")).collect();
        assert!(own.len() > 100, "{file}");
        for event in own {
            let name = &kind(event).name;
            assert!(
                !name.starts_with("EventID(") && event.fields.is_some() && event.payload.is_none(),
                "{name}"
            );
        }
    }
}

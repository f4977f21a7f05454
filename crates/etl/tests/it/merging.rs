//! What a merged file keeps and gains, and what newer builds of Windows write.

use std::io::Cursor;

use tracewell_base::{Guid, Progress};
use tracewell_etl::write::*;
use tracewell_model::{Trace, TraceWriter, tables};

use crate::support::*;

const SHOP: Guid = Guid::from_u128(7);

struct Machine;

impl Annotator for Machine {
    fn installation(&self) -> Option<Installation> {
        Some(Installation {
            product: "Windows 11".into(),
            windows_folder: r"D:\Win".into(),
            ..Default::default()
        })
    }

    fn volumes(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn image(&self, path: &str) -> Option<ImageIdentity> {
        let pdb = |path: &str, portable_version| {
            Some(PdbIdentity { path: path.into(), portable_version, ..Default::default() })
        };
        path.ends_with("app.exe").then(|| ImageIdentity {
            bytes: IMAGE_SIZE,
            pdb: pdb("app.ni.pdb", None),
            il_pdb: pdb("app.pdb", Some(0x100)),
            version: Some(FileVersion { company: "Shop".into(), ..Default::default() }),
            ..Default::default()
        })
    }

    /// The event `Sale`, with one 32-bit `Price`.
    fn event_schema(&self, provider: Guid, id: u16, _: u8) -> Option<Vec<u8>> {
        let head = Payload::new(true).guid(provider).zeros(16).u16(id).zeros(18);
        let counts = head.u32(136).zeros(12).u32(146).zeros(28).u32(1).u32(1).u32(0);
        let property = counts.u32(0).u32(156).u32(8).u32(0).u32(0x4_0001).u32(0);
        Some(property.utf16("Shop").utf16("Sale").utf16("Price").to_vec())
    }

    fn value_map(&self, _: Guid, _: u16, _: u8, _: &str) -> Option<Vec<u8>> {
        None
    }
}

fn merged(logs: Vec<Vec<u8>>, annotator: &dyn Annotator) -> Vec<u8> {
    let inputs: Vec<_> = logs.into_iter().map(input).collect();
    let mut output = Cursor::new(Vec::new());
    merge(&inputs, annotator, &Additions::default(), false, &mut output, &Progress::default()).unwrap();
    output.into_inner()
}

fn busy(layout: Layout) -> Vec<u8> {
    let mut etl = app(Options { layout, buffer_size: 4096, ..Options::default() });
    (1..1000).for_each(|step| _ = etl.at(step * MS).on_cpu(step as u16 % 2).sample_with_stack(&[APP + 1]));
    etl.into_bytes()
}

fn warning(trace: &Trace, name: &str) -> Option<tables::Diagnostic> {
    trace.names.diagnostics.iter().find(|row| row.name == name).cloned()
}

#[test]
fn a_merged_file_says_that_its_ring_wrapped_or_was_damaged() {
    let mut damaged = busy(Layout::Sequential);
    damaged[3 * 4096 + 72..][..64].fill(0xEE);
    for (log, name) in
        [(busy(Layout::Circular { buffers: 6 }), "circular_file_wrapped"), (damaged, "damaged_buffers")]
    {
        let before = warning(&try_import(&[input(log.clone())]).unwrap(), name).unwrap();
        let twice = merged(vec![merged(vec![log], &NoAnnotations)], &NoAnnotations);
        let after = warning(&try_import(&[input(twice)]).unwrap(), name).unwrap();
        assert_eq!(after.count, before.count);
        assert!(name == "damaged_buffers" || after.message == before.message, "{}", after.message);
    }
}

#[test]
fn merging_adds_what_microsofts_does_and_keeps_one_header() {
    let logs =
        vec![app(Options::default()).into_bytes(), EtlWriter::in_memory(Options::default()).into_bytes()];
    let file = input(merged(logs, &Machine));
    let census = tracewell_etl::census(&file).unwrap();
    let [image, system, ..] = tracewell_etl::CLASSES_OF_MERGING;
    let header = tracewell_etl::kernel::class_and_opcode(0).unwrap();
    for kind in
        [(image, 0x24), (image, 0x25), (image, 0x26), (image, 0x40), (system, 0x20), (system, 0x21), header]
    {
        assert_eq!(census.get(&kind), Some(&1), "{kind:?}");
    }
    let everything = format!("{:?}", import_with(&[file], &all_records()).rows::<tables::Event>().unwrap());
    assert!(
        ["Windows 11", r"Win\\\\system32", "Shop", "app.pdb"].iter().all(|text| everything.contains(text)),
        "{everything}"
    );
}

#[test]
fn an_unload_that_gives_a_larger_size_is_the_same_image() {
    let mut etl = app(Options::default());
    etl.at(MS).image(Phase::End, PID, APP..APP + IMAGE_SIZE + 0x3000, r"\Device\HarddiskVolume2\app.exe");
    let names = import(etl).names;
    assert_eq!(names.modules.iter().filter(|module| module.path.ends_with("app.exe")).count(), 1);
    assert_eq!(names.mappings.iter().filter(|mapping| mapping.end_ns == Some(MS)).count(), 1);
}

#[test]
fn another_compression_is_refused_by_name() {
    let mut log = busy(Layout::Compressed);
    log[0x2C] = 4;
    let refusal = try_import(&[input(log)]).err().unwrap().to_string();
    assert!(refusal.contains("unsupported compression, XPRESS Huffman"), "{refusal}");
}

#[test]
fn a_providers_event_gets_its_cached_stack() {
    let mut etl = app(Options::default());
    let (wide, narrow) = (etl.payload().u64(0).u64(9), etl.payload().u64(0).u32(9).u32(0));
    for (time_ns, item) in [(MS, (18, &*wide)), (2 * MS, (17, &*narrow))] {
        etl.at(time_ns).event(&Event { provider: SHOP, id: 5, items: &[item], ..Event::default() }, &[]);
    }
    etl.at(3 * MS).define_stack_key(9, &[APP + 0x21, APP + 0x11]);
    let trace = import(etl);
    let events = trace.rows::<tables::Event>().unwrap();
    let stacks =
        events.iter().filter(|event| event.stack.is_some()).map(|event| describe(&trace.names, event.stack));
    assert_eq!(stacks.filter(|stack| stack.starts_with("app+10 app+2")).count(), 2);
}

#[test]
fn an_unmerged_file_is_decoded_by_the_registered_schemas() {
    let mut etl = app(Options::default());
    etl.event(&Event { provider: SHOP, id: 5, ..Event::default() }, &42u32.to_le_bytes());
    let mut decoding = tracewell_etl::Decoding::default();
    decoding.elsewhere.machine = Some(&Machine);
    let mut writer = TraceWriter::default();
    tracewell_etl::import(&[input(etl.into_bytes())], &decoding, &mut writer, &Progress::default()).unwrap();
    let events = writer.seal().unwrap().rows::<tables::Event>().unwrap();
    assert!(events.iter().any(|event| fields(event)["Price"] == 42));
}

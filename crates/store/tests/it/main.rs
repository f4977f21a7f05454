mod journal;

use std::io::{Cursor, Read, Write};

use tracewell_base::{Input, Progress};
use tracewell_model::tables::*;
use tracewell_model::{Address, Trace, TraceWriter};

fn trace(samples: i64) -> Trace {
    let mut writer = TraceWriter::default();
    writer.manifest.machine.name = Some("büro".into());
    let process =
        writer.add_process(Process { pid: Some(u32::MAX), name: Some("app".into()), ..Process::default() });
    let thread = Some(writer.thread_in(process, 8));
    let frame = writer.frame(Frame { address: Some(Address(u64::MAX - 7)), ..Frame::default() });
    let stack = writer.stack_of(None, [frame, frame]);
    let kind = writer.sample_kind(&SampleKind::cpu());
    for time in 0..samples {
        writer.push(&Sample {
            thread,
            stack: stack.filter(|_| time % 3 > 0),
            ..Sample::new(time, kind, 0.5)
        });
    }
    let event = writer.event_type(&EventType::default());
    for payload in [None, Some(vec![]), Some(vec![0, 255])] {
        writer.push(&Event { time_ns: -1, thread, cpu: None, event, fields: None, payload, stack });
    }
    writer.seal().unwrap()
}

fn bytes(trace: &Trace) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    tracewell_store::write_trace(trace, &mut file, &Progress::default()).unwrap();
    file.into_inner()
}

fn open(bytes: Vec<u8>) -> tracewell_store::Result<Trace> {
    tracewell_store::open(&Input::from_bytes("test", bytes))
}

/// The same archive with each entry changed or dropped.
fn edited(file: Vec<u8>, edit: impl Fn(&str, Vec<u8>) -> Option<Vec<u8>>) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).unwrap();
    let mut out = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).unwrap();
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        let name = entry.name().unwrap().into_owned();
        if let Some(content) = edit(&name, content) {
            let options =
                zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
            out.start_file(name, options).unwrap();
            out.write_all(&content).unwrap();
        }
    }
    out.finish().unwrap().into_inner()
}

#[test]
fn a_trace_reads_back_as_it_was_written() {
    let written = trace(70_000);
    let file = bytes(&written);
    assert!(tracewell_store::recognises(&file));
    let read = open(file).unwrap();
    assert_eq!((&read.manifest, &read.names), (&written.manifest, &written.names));
    assert!(read.rows::<Sample>().unwrap() == written.rows::<Sample>().unwrap());
    assert_eq!(read.rows::<Event>().unwrap(), written.rows::<Event>().unwrap());
}

#[test]
fn a_newer_format_is_refused_by_its_number() {
    let newer = |name: &str, content| {
        Some(if name == "manifest.json" { br#"{"format_version":2}"#.into() } else { content })
    };
    let message = open(edited(bytes(&trace(1)), newer)).err().unwrap().to_string();
    assert!(message.contains("format version 2"), "{message}");
}

#[test]
fn a_missing_table_is_empty_and_an_id_into_it_is_an_error() {
    let without = |table: &'static str| {
        open(edited(bytes(&trace(1)), |name, content| (!name.contains(table)).then_some(content)))
    };
    assert!(without("mappings").unwrap().names.mappings.is_empty());
    assert!(without("frames").err().unwrap().to_string().contains("column frame refers to a row"));
    assert!(without("threads").unwrap().rows::<Sample>().is_err());
}

#[test]
fn a_cut_file_is_an_error() {
    let file = bytes(&trace(100));
    for len in (0..file.len() - 1).step_by(97) {
        assert!(open(file[..len].to_vec()).is_err(), "{len}");
    }
}

#[test]
fn a_changed_byte_is_refused_or_changes_nothing() {
    let content = |file: Vec<u8>| {
        let trace = open(file).ok()?;
        let rows = (trace.rows::<Sample>().ok()?, trace.rows::<Event>().ok()?);
        Some(format!("{:?}", (trace.manifest, trace.names.processes, trace.names.strings, rows)))
    };
    let file = bytes(&trace(100));
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    let whole = content(file.clone()).unwrap();
    for _ in 0..600 {
        let mut changed = file.clone();
        let offset = random.usize(..file.len());
        changed[offset] ^= random.u8(1..);
        match content(changed) {
            Some(read) => assert!(read == whole, "{offset}"),
            None => refused += 1,
        }
    }
    assert!(refused > 300);
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.twl");
    std::fs::write(&path, "old").unwrap();
    assert!(tracewell_base::write_atomically(&path, |_| Err(std::io::Error::other("full"))).is_err());
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

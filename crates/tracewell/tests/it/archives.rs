//! Traces inside other files, and files that are named but not read.

use std::io::{Cursor, Write};

use crate::commands::small_etl;
use crate::files::zipped;
use crate::support::{Sandbox, corpus};

pub fn tarred(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, name, *content).unwrap();
    }
    tar.into_inner().unwrap()
}

/// XPRESS Huffman in which each of the 512 symbols has nine bits, and only literals are used.
fn huffman(plain: &[u8]) -> Vec<u8> {
    let bits: Vec<u16> =
        plain.iter().flat_map(|&byte| (0..9).rev().map(move |bit| u16::from(byte) >> bit & 1)).collect();
    let word = |bits: &[u16]| bits.iter().enumerate().map(|(place, bit)| bit << (15 - place)).sum::<u16>();
    [0x99; 256]
        .into_iter()
        .chain(bits.chunks(16).flat_map(|bits| word(bits).to_le_bytes()))
        .chain([0; 2])
        .collect()
}

/// Chunks of two blocks, of which the second is stored.
fn packed_stream(plain: &[u8]) -> Vec<u8> {
    let numbers = |numbers: &[usize]| {
        numbers.iter().flat_map(|&number| (number as u32).to_le_bytes()).collect::<Vec<_>>()
    };
    let block = |(place, plain): (usize, &[u8])| {
        let packed = if place == 0 { huffman(plain) } else { plain.into() };
        let [checksum, packed_checksum] = [plain, &packed].map(|bytes| crc32fast::hash(bytes) as usize);
        [numbers(&[checksum, plain.len(), packed_checksum, packed.len()]), packed].concat()
    };
    let chunk = |plain: &[u8]| {
        let blocks: Vec<u8> = plain.chunks(700).enumerate().flat_map(block).collect();
        [numbers(&[plain.len(), blocks.len()]), blocks].concat()
    };
    plain.chunks(1400).flat_map(chunk).collect()
}

pub fn diagsession(etl: &[u8]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create_with_version(cfb::Version::V3, Cursor::new(Vec::new())).unwrap();
    for (name, content) in [("metadata.xml", &b"<Package><Content/></Package>"[..]), ("1F3A", etl)] {
        file.create_stream(name).unwrap().write_all(&packed_stream(content)).unwrap();
    }
    file.flush().unwrap();
    file.into_inner().into_inner()
}

fn samples(sandbox: &Sandbox, file: &str) -> String {
    sandbox.text(&["report", "samples", file, "--format", "csv"])
}

fn refusal(content: &[u8]) -> String {
    let outcome = Sandbox::with("a", content).run(&["info", "a"]);
    assert_eq!((outcome.code, outcome.stderr.lines().count()), (Some(1), 1), "{}", outcome.stderr);
    outcome.stderr
}

#[test]
fn a_trace_is_the_same_in_any_container() {
    let etl = small_etl("other");
    let sandbox = Sandbox::with("plain", &etl);
    let tar = tarred(&[("notes.txt", b"hello"), ("folder/a.etl", &etl)]);
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let expected = samples(&sandbox, "plain");
    for (name, content) in [
        ("tar", tar.clone()),
        ("tar.zst", zstd(&tar)),
        ("zst in two frames", [zstd(&etl[..999]), zstd(&etl[999..])].concat()),
        ("zst in zip", zipped(&[("a.etl.zst", &zstd(&etl))])),
        ("zip in tar", tarred(&[("a.etl.zip", &zipped(&[("a.etl", &etl)]))])),
        ("tar.zst in zip", zipped(&[("a.tar.zst", &zstd(&tar))])),
        ("diagsession", diagsession(&etl)),
        ("diagsession in zip", zipped(&[("a.diagsession", &diagsession(&etl))])),
        ("zipped diagsession", zipped(&[("metadata.xml", b"<Package/>"), ("1F3A/sc.user_aux.etl", &etl)])),
    ] {
        sandbox.write(name, content);
        assert_eq!(samples(&sandbox, name), expected, "{name}");
    }
}

#[test]
fn a_damaged_container_is_refused_and_never_half_read() {
    let etl = small_etl("other");
    let tar = tarred(&[("a.etl", &etl)]);
    assert!(refusal(&tar[..1500]).contains("it ends within a.etl"));
    let zstd = zstd::encode_all(&etl[..], 1).unwrap();
    assert!(refusal(&zstd[..zstd.len() - 9]).contains("this zstd file cannot be unpacked"));
    let mut session = diagsession(&etl);
    let table = session.windows(256).rposition(|bytes| bytes == [0x99; 256]).unwrap();
    session[table + 260] ^= 1;
    assert!(refusal(&session).contains("does not match its checksum"));
}

#[test]
fn a_file_that_is_known_but_not_read_is_named_with_what_to_do() {
    let padded = |head: &[u8]| [head, &[0; 600]].concat();
    let mut binlog = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    binlog.write_all(&padded(b"\x15\0\0\0\x12\0\0\0\x18\x1fMSBuild version = 17.9")).unwrap();
    for (content, words) in [
        (padded(b"ElfFile\0"), "Event Viewer"),
        (binlog.finish().unwrap(), "MSBuild's binary log"),
        (padded(b"MDMP\x93\xA7"), "a dump of a process"),
        (padded(b"PAGEDU64"), "Windows kernel"),
        (padded(b"\x7FELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x04\0"), "a core dump"),
        (padded(b"\x7FELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0"), "tracewell record"),
        (zipped(&[("System.evtx", &padded(b"ElfFile\0"))]), "a: System.evtx: it is a Windows event log"),
    ] {
        let message = refusal(&content);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
#[ignore = "needs 7z and xz"]
fn what_the_usual_packers_write_is_read() {
    let sandbox = Sandbox::with("a.etl", small_etl("other"));
    sandbox.write("0 first.bin", [0xFE; 100_000]);
    sandbox.tool("7zz", &["a", "solid.7z", "0 first.bin", "a.etl"]);
    sandbox.tool("7zz", &["a", "-m0=PPMd", "ppmd.7z", "a.etl"]);
    sandbox.tool("7zz", &["a", "-mx=0", "stored.7z", "a.etl"]);
    // Windows packs large files in this way.
    sandbox.tool("7zz", &["a", "-mm=Deflate64", "large.zip", "a.etl"]);
    sandbox.tool("xz", &["--keep", "-9", "a.etl"]);
    sandbox.tool("tar", &["-cJf", "a.tar.xz", "--format=pax", "0 first.bin", "a.etl"]);
    for file in ["large.zip", "solid.7z", "ppmd.7z", "stored.7z", "a.etl.xz", "a.tar.xz"] {
        assert_eq!(samples(&sandbox, file), samples(&sandbox, "a.etl"), "{file}");
    }
    for (name, option) in [("names.7z", "-mhe=on"), ("content.7z", "-mhe=off"), ("content.zip", "-tzip")] {
        sandbox.tool("7zz", &["a", "-psecret", option, name, "a.etl"]);
        assert!(sandbox.run(&["info", name]).stderr.contains("has a password"), "{name}");
    }
    sandbox.tool("truncate", &["-s", "300M", "zeros"]);
    sandbox.tool("7zz", &["a", "-mx=1", "large.7z", "zeros", "a.etl"]);
    assert!(sandbox.run(&["info", "large.7z"]).stderr.contains("past the limit"));
}

#[test]
#[ignore = "needs TRACEWELL_CORPUS"]
fn real_archives_give_what_their_unpacked_files_do() {
    let log = "etl/jtmoon79-super-speedy-syslog-searcher/WindowsUpdate.20251008.140245.443.8.etl";
    let events = |file: &str| {
        let path = corpus().join(file);
        Sandbox::new().text(&[
            "events",
            path.to_str().unwrap(),
            "--by",
            "provider,event",
            "--top",
            "0",
            "--no-symbols",
        ])
    };
    assert_eq!(events(&format!("{log}.xz")), events(&format!("{log}.zst")));
    assert_eq!(
        events("7z/Siemens-Healthineers-ETWAnalyzer/TraceLoggingTester.7z"),
        events("etl/Siemens-Healthineers-ETWAnalyzer/TraceLoggingTester.etl.zip")
    );
}

#[test]
#[ignore = "needs perf, and the right to record"]
fn a_recording_by_several_of_perfs_threads_has_all_of_its_samples() {
    let sandbox = Sandbox::new();
    let spin = "for i in 1 2; do head -c 100M /dev/zero | sha1sum & done; wait";
    for compression in ["--compression-level=0", "--compression-level=1"] {
        let options =
            ["-q", "--no-buildid-cache", "--threads", "-g", "-e", "cpu-clock", "-o", "out", compression];
        sandbox.tool("perf", &[&["record"][..], &options, &["--", "sh", "-c", spin]].concat());
        let count = sandbox.tool("perf", &["script", "-i", "out", "-G", "-F", "tid"]).lines().count();
        sandbox.tool("tar", &["-czf", "out.tgz", "out"]);
        for file in ["out", "out/data", "out.tgz"] {
            let rows =
                sandbox.rows(&["sql", "select count(*) n from samples where process is not null", file]);
            assert!(count > 100 && rows[0]["n"] == count, "{file}: {rows:?} against {count}");
        }
    }
    std::fs::copy(sandbox.path("out/data"), sandbox.path("alone")).unwrap();
    assert!(sandbox.run(&["info", "alone"]).stderr.contains("give the whole folder"));
}

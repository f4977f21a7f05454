//! Packed PDBs and pointers in symbol stores, and the WPP formats in a PDB.

use std::io::{Cursor, Write};

use tracewell_base::Guid;
use tracewell_etl::write::{EtlWriter, KernelHeader, Options};

use super::SOURCE;
use super::pdb::{build, search};
use super::server::{Reply, Server};
use crate::support::Sandbox;

fn packed(pdb: &[u8]) -> Vec<u8> {
    let mut builder = cab::CabinetBuilder::new();
    builder.add_folder(cab::CompressionType::MsZip).add_file("t.pdb");
    let mut cabinet = builder.build(Cursor::new(Vec::new())).unwrap();
    cabinet.next_file().unwrap().unwrap().write_all(pdb).unwrap();
    cabinet.finish().unwrap().into_inner()
}

#[test]
#[ignore = "needs clang, lld and llvm-19"]
fn a_store_may_hold_a_cabinet_or_a_pointer() {
    let sandbox = Sandbox::new();
    let (key, pdb) = build(&sandbox, SOURCE);
    let folder = key.strip_suffix("/T.PDB").unwrap();
    let pointer = format!("PATH:{}", sandbox.path("build/t.pdb").display()).into_bytes();
    for (store, name, content, expected) in [
        ("packed", "T.PD_", packed(&pdb), ": used"),
        ("pointing", "file.ptr", pointer, "t.pdb: used"),
        ("cut", "T.PD_", packed(&pdb)[..200].into(), "cannot be unpacked"),
        ("retired", "file.ptr", b"MSG: ask the build team".into(), "ask the build team"),
    ] {
        std::fs::create_dir_all(sandbox.path(store).join(folder)).unwrap();
        sandbox.write(&format!("{store}/{folder}/{name}"), content);
        let report = search(&sandbox, &[("_NT_SYMBOL_PATH", store)]);
        assert!(report.contains(expected), "{store}: {report}");
    }
}

#[test]
#[ignore = "needs clang, lld and llvm-19"]
fn a_server_may_too_but_it_points_only_into_the_symbol_path() {
    let sandbox = Sandbox::new();
    let (_, pdb) = build(&sandbox, SOURCE);
    let serve = |name: &'static str, body: Vec<u8>| {
        Server::start(
            move |head| if head.contains(name) { Reply::Body(body.clone()) } else { Reply::Status(404) },
        )
    };
    let report =
        |path: String, cache| search(&sandbox, &[("_NT_SYMBOL_PATH", &path), ("TRACEWELL_CACHE", cache)]);
    assert!(report(format!("srv*{}", serve("/T.PD_ ", packed(&pdb)).url()), "one").contains("T.PD_: used"));
    let pointing =
        serve("/file.ptr ", format!("PATH:{}", sandbox.path("build/t.pdb").display()).into()).url();
    assert!(report(format!("srv*{pointing}"), "two").contains("add a folder above that"));
    assert!(
        report(format!("srv*{pointing};{}", sandbox.path("").display()), "three").contains("t.pdb: used")
    );
}

#[test]
#[ignore = "needs clang, lld and llvm-19"]
fn wpp_messages_are_formatted_from_a_pdb_that_is_given_or_found() {
    let sandbox = Sandbox::new();
    let source = r##"int entry(void) {
        __annotation(L"TMF:", L"01020304-0506-0708-090a-0b0c0d0e0f10 shop // SRC=till.c",
            L"#typev till_c7 10 \"%0It costs %10!d!\"", L"{", L"price, ItemLong -- 10", L"}");
        return 0; }"##;
    let (key, mut pdb) = build(&sandbox, source);
    // Unlike Microsoft's linker, lld blanks the compiler's record into an S_SKIP of the same length.
    let object = std::fs::read(sandbox.path("t.obj")).unwrap();
    let find = |bytes: &[u8], wanted: &[u8]| bytes.windows(wanted.len()).position(|own| own == wanted);
    let record = &object[find(&object, b"TMF:\0").unwrap() - 12..];
    let record = &record[..2 + usize::from(record[0])];
    if let Some(place) = find(&pdb, &[record[0], 0, 7, 0, 0, 0, 0, 0]) {
        pdb[place..][..record.len()].copy_from_slice(record);
    }
    sandbox.write("build/t.pdb", &pdb);
    let guid = Guid::from_u128(u128::from_str_radix(&key["T.PDB/".len()..][..32], 16).unwrap());
    let mut etl = EtlWriter::in_memory(Options::default());
    let identity = etl.payload().guid(guid).u32(1).utf8(r"C:\out\t.pdb");
    etl.kernel(KernelHeader::System, 0x0040, 2, &identity);
    etl.message(Guid::from_u128(0x01020304_0506_0708_090a_0b0c0d0e0f10), 10, &42u32.to_le_bytes());
    sandbox.write("a.etl", etl.into_bytes());
    let is_formatted = |more: &[&str], cache: &str| {
        let mut command = sandbox.command(&[&["events", "a.etl", "--format", "json"], more].concat());
        crate::support::Outcome::of(command.env("TRACEWELL_CACHE", cache)).stdout.contains("It costs 42")
    };
    assert!(!is_formatted(&[], "one") && is_formatted(&["--tmf", "build/t.pdb"], "one"));
    sandbox.write("t.pdb", pdb);
    assert!(is_formatted(&[], "two"));
}

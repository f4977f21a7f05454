use tracewell_model::Address;
use tracewell_model::tables::{Mapping, Module};

use super::server::{Reply, Server};
use super::{SOURCE, after, llvm_names, our_names, save, writer_with};
use crate::support::{Outcome, Sandbox};

/// In a small shared library, file offsets of code equal its addresses.
const CODE: std::ops::Range<u64> = 0x1000..0x1100;

fn build(sandbox: &Sandbox, source: &str) -> String {
    sandbox.write("t.c", source);
    sandbox.tool(
        "gcc",
        &["-O1", "-g", "-gz", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id", "t.c", "-o", "t.so"],
    );
    after(&sandbox.tool("readelf", &["-n", "t.so"]), "Build ID:").into()
}

fn trace_of(sandbox: &Sandbox, build_id: &str) {
    let module =
        Module { build_id: Some(build_id.into()), ..Module::at(sandbox.path("t.so").to_str().unwrap()) };
    save(sandbox, writer_with(&module, CODE));
}

#[test]
#[ignore = "needs gcc and llvm-19"]
fn dwarf_agrees_with_llvm_in_the_binary_beside_it_or_from_debuginfod() {
    let sandbox = Sandbox::new();
    let id = build(&sandbox, SOURCE);
    trace_of(&sandbox, &id);
    let (ours, theirs) = (our_names(&sandbox, &[]), llvm_names(&sandbox, &["--obj=t.so"], CODE));
    theirs.iter().for_each(|(address, frames)| assert_eq!(&ours[address], frames, "{address:#x}"));

    sandbox.tool("objcopy", &["--only-keep-debug", "t.so", "t.debug"]);
    sandbox.tool("objcopy", &["--strip-all", "--add-gnu-debuglink=t.debug", "t.so"]);
    assert_eq!(our_names(&sandbox, &[]), ours);

    let files = [("executable", "t.so"), ("debuginfo", "t.debug")].map(|(kind, file)| {
        let content = std::fs::read(sandbox.path(file)).unwrap();
        std::fs::remove_file(sandbox.path(file)).unwrap();
        (format!("GET /buildid/{id}/{kind} "), content)
    });
    let server = Server::start(move |head| {
        files
            .iter()
            .find(|file| head.starts_with(&file.0))
            .map_or(Reply::Status(404), |file| Reply::Body(file.1.clone()))
    });
    Outcome::of(sandbox.command(&["symbols", "a.twl"]).env("DEBUGINFOD_URLS", server.url()));
    assert_eq!(our_names(&sandbox, &["--no-symbols"]), ours);
}

#[test]
#[ignore = "needs gcc"]
fn a_rebuilt_binary_is_never_used() {
    let sandbox = Sandbox::new();
    trace_of(&sandbox, &build(&sandbox, SOURCE));
    build(&sandbox, &SOURCE.replace('7', "9"));
    assert!(our_names(&sandbox, &[]).values().all(|frames| frames == &["?"]));
    assert!(sandbox.text(&["symbols", "a.twl"]).contains("t.so: it does not match"));
}

#[test]
fn jit_names_come_from_files_beside_the_trace() {
    let sandbox =
        Sandbox::with("perf-7.map", "1000 10 old\n0x1000 0x8 Program::Main(int, string)\r\nnot a line\n");
    save(&sandbox, writer_with(&Module::at("/tmp/perf-7.map"), [0x1001, 0x1009, 0x1010]));
    assert_eq!(
        our_names(&sandbox, &[]).into_values().collect::<Vec<_>>(),
        [["Program::Main(int, string)"], ["old"], ["?"]]
    );

    let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let record =
        |kind: u64, body: Vec<u8>| [words(&[kind | (16 + body.len() as u64) << 32, 0]), body].concat();
    let lines = record(
        2,
        [words(&[0x1000, 2, 0x1000, 5]), b"a.js\0".into(), words(&[0x1004, 6]), b"a.js\0".into()].concat(),
    );
    let load = record(0, [words(&[0, 0x1000, 0x1000, 8, 1]), b"run\0".into(), vec![0x90; 8]].concat());
    sandbox.write("jit-7.dump", [words(&[0x1_4A69_5444, 40, 0, 0, 0]), lines, load].concat());
    save(&sandbox, writer_with(&Module::at("/tmp/jit-7.dump"), [0x1001, 0x1005]));
    assert_eq!(
        our_names(&sandbox, &[]).into_values().collect::<Vec<_>>(),
        [["run (a.js:5)"], ["run (a.js:6)"]]
    );
}

#[test]
fn a_kallsyms_file_serves_only_the_kernel_that_it_came_from() {
    let sandbox = Sandbox::with("kallsyms", "ffffffff81000000 T _text\nffffffff81000100 T schedule\n");
    for (start, name) in [(0xffff_ffff_8100_0000, "schedule"), (0xffff_ffff_9100_0000, "?")] {
        let kernel = Module { is_kernel: true, ..Module::at("[kernel.kallsyms]") };
        let mut writer = writer_with(&kernel, [0x104]);
        let (module, address, module_address) = (writer.module(&kernel), Address(start), Address(0));
        writer.names.mappings.push(Mapping {
            process: None,
            module,
            address,
            bytes: 1 << 24,
            module_address,
            start_ns: None,
            end_ns: None,
        });
        save(&sandbox, writer);
        assert_eq!(our_names(&sandbox, &[])[&0x104], [name]);
    }
}

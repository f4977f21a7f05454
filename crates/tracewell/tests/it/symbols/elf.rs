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
    Outcome::of(sandbox.command(&["symbols", "a.twl"]).env("TRACEWELL_DEBUGINFOD_URLS", server.url()));
    assert_eq!(our_names(&sandbox, &["--no-symbols"]), ours);
}

/// A trace whose binary is gone, and that binary.
fn trace_without_its_binary() -> (Sandbox, Vec<u8>) {
    let sandbox = Sandbox::new();
    trace_of(&sandbox, &build(&sandbox, SOURCE));
    let binary = std::fs::read(sandbox.path("t.so")).unwrap();
    std::fs::remove_file(sandbox.path("t.so")).unwrap();
    (sandbox, binary)
}

fn stacks(sandbox: &Sandbox, server: &Server, options: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let mut command = sandbox.command(&[&["stacks", "a.twl"], options].concat());
    Outcome::of(command.env("DEBUGINFOD_URLS", server.url()).envs(variables.iter().copied()))
}

#[test]
#[ignore = "needs gcc"]
fn a_distributions_debuginfod_server_is_offered_and_asked_only_by_consent() {
    let (sandbox, binary) = trace_without_its_binary();
    let server = Server::start(move |_| Reply::Body(binary.clone()));
    let unasked = stacks(&sandbox, &server, &[], &[]);
    Outcome::of(sandbox.command(&["symbols", "a.twl"]).env("DEBUGINFOD_URLS", server.url()));
    assert!(server.requests().is_empty());
    assert!(
        unasked.stderr.contains(&server.url()) && unasked.stderr.contains("--debuginfod"),
        "{}",
        unasked.stderr
    );

    let asked = stacks(&sandbox, &server, &["--debuginfod"], &[]);
    assert!(asked.stdout.contains("!outer") && !asked.stderr.contains("--debuginfod"), "{}", asked.stderr);
}

#[test]
#[ignore = "needs gcc"]
fn a_download_is_tried_again_within_the_standard_clients_limits() {
    let (sandbox, binary) = trace_without_its_binary();
    let flaky = || {
        let replies =
            [Reply::HangUp, Reply::Busy(1), Reply::Cut(binary.clone()), Reply::Body(binary.clone())];
        let replies = std::sync::Mutex::new(replies.into_iter());
        Server::start(move |_| replies.lock().unwrap().next().unwrap_or(Reply::Status(404)))
    };
    let server = flaky();
    let failed = stacks(&sandbox, &server, &["--debuginfod"], &[]);
    assert_eq!(server.requests().len(), 3);
    assert!(failed.stderr.contains(&format!("symbol server {} failed", server.address)), "{}", failed.stderr);

    let too_large = stacks(&sandbox, &server, &["--debuginfod"], &[("DEBUGINFOD_MAXSIZE", "100")]);
    assert!(too_large.stderr.contains("limit of 100 bytes"), "{}", too_large.stderr);
    let silent = stacks(
        &sandbox,
        &Server::start(|_| Reply::Silence),
        &["--debuginfod"],
        &[("DEBUGINFOD_TIMEOUT", "1")],
    );
    assert!(silent.stderr.contains("timed out after 1 s"), "{}", silent.stderr);

    let patient = stacks(&sandbox, &flaky(), &["--debuginfod"], &[("DEBUGINFOD_RETRY_LIMIT", "3")]);
    assert!(patient.stdout.contains("!outer") && !patient.stderr.contains("failed"), "{}", patient.stderr);
}

#[test]
#[ignore = "needs gcc and dwz"]
fn names_that_dwz_moved_are_found_and_their_absence_costs_no_name() {
    for options in [&[][..], &["--dwarf-5"]] {
        let sandbox = Sandbox::with("t.c", SOURCE);
        for binary in ["t.so", "twin.so"] {
            sandbox.tool(
                "gcc",
                &["-O1", "-g", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id", "t.c", "-o", binary],
            );
        }
        trace_of(&sandbox, after(&sandbox.tool("readelf", &["-n", "t.so"]), "Build ID:"));
        let before = our_names(&sandbox, &[]);
        sandbox.tool("dwz", &[options, &["-m", "shared.debug", "t.so", "twin.so"]].concat());
        assert_eq!(our_names(&sandbox, &[]), before, "{options:?}");

        std::fs::remove_file(sandbox.path("shared.debug")).unwrap();
        for (address, frames) in
            our_names(&sandbox, &[]).into_iter().filter(|(address, _)| before[address] != ["?"])
        {
            assert_eq!(frames[0].split(' ').next(), before[&address][0].split(' ').next());
            assert!(frames.iter().all(|frame| !frame.starts_with('?')), "{frames:?}");
        }
    }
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

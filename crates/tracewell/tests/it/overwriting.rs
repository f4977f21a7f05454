//! No command replaces a file that is not an earlier output of its kind, or that it reads.

use std::io::Write;

use crate::compat::profiles::WPA_PROFILE;
use crate::compat::{trace, words};
use crate::support::{Outcome, Sandbox};

/// A user's files, several of which a lenient reader would take for a profile.
const THEIRS: [&str; 7] = [
    "milk 2\neggs 12\n",
    "Call Ann; then room 12\n",
    r#"{"name":"app","metadata":{},"frames":[],"traceEvents":[]}"#,
    "<!doctype html>\n<html><head><title>Tracewell</title></head></html>\n",
    "<?xml version=\"1.0\"?>\n<StackWindow><StackSource/></StackWindow>",
    "Start Time, End Time, Room\n9:00, 10:00, 12\n",
    "Name,Phone\nAnn,12\n",
];

fn read(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    std::fs::read(sandbox.path(name)).unwrap()
}

#[track_caller]
fn assert_spared(sandbox: &Sandbox, line: &str, output: &str, reason: &str) {
    let before = read(sandbox, output);
    let outcome = sandbox.run(&words(line));
    assert_eq!(outcome.code, Some(1), "{line}");
    assert!(
        outcome.stderr.contains(reason) && outcome.stderr.contains("--force"),
        "{line}: {}",
        outcome.stderr
    );
    assert!(read(sandbox, output) == before, "{line}");
}

/// The user's file is spared, `--force` replaces it, and the command's own output is then replaced freely.
#[track_caller]
fn assert_guarded(sandbox: &Sandbox, line: &str, output: &str) {
    for content in THEIRS {
        sandbox.write(output, content);
        assert_spared(sandbox, line, output, "exists and is not");
    }
    sandbox.text(&words(&format!("{line} --force")));
    assert!(!read(sandbox, output).starts_with(b"Name,Phone"), "{line}");
    sandbox.text(&words(line));
}

fn zip_of(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in entries {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn convert_replaces_only_its_own_kind() {
    let sandbox = trace();
    let names = "o.twl o.txt o.folded.gz o.folded.zip o.pprof o.json o.json.gz o.speedscope.json o.firefox.json \
                 o.perfView.xml o.perfView.xml.zip";
    for output in names.split_whitespace().chain(cfg!(feature = "viewer").then_some("o.html")) {
        assert_guarded(&sandbox, &format!("convert a.twl -o {output}"), output);
    }
    assert_spared(&sandbox, "convert a.twl --format speedscope -o o.json", "o.json", "is not");
    sandbox.write("list.txt", "eggs;large 12\nmilk;whole 2\n");
    assert_spared(&sandbox, "convert a.twl -o list.txt", "list.txt", "is not");
    let stacks = read(&sandbox, "o.txt");
    for archive in [zip_of(&[("o.folded", &stacks), ("notes", b"mine")]), zip_of(&[("notes", b"mine")])] {
        sandbox.write("o.folded.zip", archive);
        assert_spared(&sandbox, "convert a.twl -o o.folded.zip", "o.folded.zip", "is not");
    }
}

#[test]
fn other_commands_replace_only_their_own_kind() {
    let sandbox = trace();
    std::fs::create_dir(sandbox.path("man")).unwrap();
    sandbox.write("p.wpaProfile", WPA_PROFILE);
    for (line, output) in [
        ("symbols a.twl -o named.twl", "named.twl"),
        ("size . -o sizes.twl", "sizes.twl"),
        ("setup man man", "man/tracewell-info.1"),
        ("xperf -merge a.twl merged.etl", "merged.etl"),
        ("xperf -i a.twl -o out.txt", "out.txt"),
        ("xperf -i a.twl -a marks -ao marks.txt", "marks.txt"),
        ("wpaexporter a.twl -profile p.wpaProfile", "CPU_Usage_(Precise)_By_waker.csv"),
        ("perfview UserCommand SaveCPUStacks a.twl", "a.perfView.xml.zip"),
        ("perfview UserCommand SaveCPUStacksAsCsv a.twl", "a.perfView.csv"),
        ("perfview UserCommand DumpEventsAsXml a.twl", "a.etl.xml"),
    ] {
        assert_guarded(&sandbox, line, output);
    }
    // A recording is a .twl too, and cannot be made again.
    assert_spared(&sandbox, "size man -o a.twl", "a.twl", "is not sizes");
    assert_spared(&sandbox, &format!("heap --pid {} -o a.twl", std::process::id()), "a.twl", "is not a heap");
}

#[test]
fn each_of_xperfs_reports_may_replace_another() {
    let sandbox = trace();
    let actions = "dumper,tracestats,sysconfig,process,process -tree,process -tree -withcmdline,profile,profile -detail,\
                   cswitch,cswitch -process,cswitch -thread,readythread,readythread -list,stack -butterfly,diskio,\
                   diskio -summary,diskio -detail,filename,hardfault,registry,dpcisr,heap,marks,dumper";
    for action in actions.split(',') {
        sandbox.text(&words(&format!("xperf -i a.twl -o out.txt -a {action}")));
    }
    assert!(read(&sandbox, "out.txt").starts_with(b"BeginHeader"));
}

#[test]
fn an_input_is_spared_however_it_is_reached() {
    let sandbox = trace();
    sandbox.write("b.folded", "main;work 1\n");
    sandbox.write("all.scenarioSet.xml", r#"<ScenarioSet><Scenarios files="*.folded"/></ScenarioSet>"#);
    std::fs::hard_link(sandbox.path("a.twl"), sandbox.path("link.twl")).unwrap();
    for (line, output) in [
        ("convert a.twl --to 0.1 -o ./a.twl", "a.twl"),
        ("convert a.twl -o link.twl", "link.twl"),
        ("convert all.scenarioSet.xml -o b.folded", "b.folded"),
        ("convert a.twl --manifest b.folded -o b.folded", "b.folded"),
        ("symbols b.folded -o ./b.folded", "b.folded"),
        ("size b.folded -o b.folded", "b.folded"),
        ("xperf -merge a.twl link.twl", "link.twl"),
        ("perfview UserCommand DumpEventsAsXml b.folded b.folded", "b.folded"),
    ] {
        assert_spared(&sandbox, line, output, "is also an input");
    }
    let redirected = std::fs::File::open(sandbox.path("a.twl")).unwrap();
    let outcome = Outcome::of(sandbox.command(&words("convert - --to 0.1 -o a.twl")).stdin(redirected));
    assert!(outcome.stderr.contains("is also an input"), "{}", outcome.stderr);
}

#[test]
fn a_failed_command_replaces_nothing() {
    let sandbox = trace();
    sandbox.write("p.wpaProfile", WPA_PROFILE);
    sandbox.text(&words("xperf -i a.twl -a process -ao first.txt"));
    sandbox.text(&words("size . -o sizes.twl"));
    sandbox.text(&words("wpaexporter a.twl -profile p.wpaProfile"));
    sandbox.write("Generic_Events_Sales.csv", THEIRS[0]);
    for (line, output) in [
        ("xperf -i a.twl -a marks -ao first.txt -a tracestats -timezone mars", "first.txt"),
        ("size . -o sizes.twl --view callers --focus nothing", "sizes.twl"),
        ("wpaexporter a.twl -profile p.wpaProfile -delimiter ;", "CPU_Usage_(Precise)_By_waker.csv"),
    ] {
        let before = read(&sandbox, output);
        assert_ne!(sandbox.run(&words(line)).code, Some(0), "{line}");
        assert!(read(&sandbox, output) == before, "{line}");
    }
}

#[test]
fn unzipping_spares_the_files_beside_an_archive() {
    let sandbox = Sandbox::new();
    let log = tracewell_etl::write::EtlWriter::in_memory(Default::default()).into_bytes();
    sandbox.write("x.etl.zip", zip_of(&[("x.etl", &log), ("log.txt", b"collected\n")]));
    assert_guarded(&sandbox, "perfview unzip x.etl.zip", "x.etl");
    assert_guarded(&sandbox, "perfview unzip x.etl.zip", "x.files/log.txt");
}

#[test]
fn a_folder_of_other_files_is_not_made_a_set() {
    let sandbox = trace();
    let outcome = sandbox.run(&words("fleet import a.twl -o ."));
    assert!(outcome.stderr.contains("is not a set"), "{}", outcome.stderr);
    assert!(!sandbox.path("tracewell-set.json").exists());
    sandbox.text(&words("fleet import a.twl -o . --force"));
}

#[test]
fn a_recording_and_a_read_only_file_are_spared_and_a_copy_is_not() {
    let sandbox = trace();
    let mut scene = crate::scene::Scene::new();
    let thread = scene.thread("app", 10, 11);
    scene.run(thread, 0..30, "main;parse");
    scene.writer.manifest.source = "recording".into();
    sandbox.write("run.twl", read(&scene.save(), "a.twl"));
    for line in ["convert a.twl -o run.twl", "xperf -merge a.twl run.twl", "symbols a.twl -o run.twl"] {
        assert_spared(&sandbox, line, "run.twl", "that Tracewell converted");
    }
    for line in ["convert run.twl -o copy.twl", "symbols run.twl -o copy.twl", "convert a.twl -o copy.twl"] {
        sandbox.text(&words(line));
    }
    let recording = read(&sandbox, "run.twl");
    sandbox.write("cut.twl", &recording[..recording.len() / 2]);
    assert_spared(&sandbox, "convert a.twl -o cut.twl", "cut.twl", "that Tracewell converted");
    let mut permissions = sandbox.path("copy.twl").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(sandbox.path("copy.twl"), permissions).unwrap();
    assert_spared(&sandbox, "convert a.twl -o copy.twl", "copy.twl", "read-only");
}

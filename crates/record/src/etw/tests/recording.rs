//! A recording from its options to its file.

use std::io;

use tracewell_base::Input;
use tracewell_etl::write::{self, EtlWriter, ImageIdentity, Phase};
use tracewell_model::tables::{Counter, Mark};

use super::stand_in::{Call, SHOP};
use super::*;
use crate::Scope;
use crate::etw::structures::{Enable, Status, at, words};
use crate::etw::{doctor, images, narrowing};
use crate::flags::{self, Flags};

fn event(class: u128, opcode: u8) -> Vec<u8> {
    [&Guid::from_u128(class).0[..], &[opcode, 0, 0, 0, 0, 0, 0, 0]].concat()
}

const THREAD: u128 = 0x3d6fa8d1_fe05_11d0_9dda_00c04fd7ba7c;

#[test]
fn win32_is_given_exactly_these_structures() {
    let pmc = vec!["totalcycles:9000".into()];
    let mut options = with_providers(
        &["etw:*MyCompanyEventSource:0x11:4;stacks;process=7;process=app;events=1 2"],
        Options { hz: 4000, ring_bytes: Some(100 << 20), pmc, ..options("waits") },
    );
    options.providers[0].etw.arguments = vec![("a".into(), "b".into())];
    options.etw.skips_methods = true;
    let windows = StandIn::default();
    let (folder, running) = begin(&windows, &options).unwrap();

    let mut calls = std::mem::take(&mut windows.state().calls);
    let Call::Start(_, properties) = calls.remove(3) else { panic!("{calls:?}") };
    let settings = words([1, 0x2_0000, 1024, 128, 256, 100, 0x0A00_0002, 0, 7]);
    let head = [words([4232, 0, 0, 0, 0, 0]), running.guid().0.into(), settings].concat();
    assert_eq!(properties[..at::END], [head, vec![0; 36], words([2176, 120])].concat());
    assert_eq!((properties.len(), Status::of(&properties).file), (4232, Some(folder.path().join("1.etl"))));

    let perfinfo = 0xce1dbfb4_137e_4da6_87b0_3f59aa102cbc;
    let filters = vec![
        (0x8000_0004, vec![7, 0, 0, 0]),
        (0x8000_0008, b"a\0p\0p\0.\0e\0x\0e\0\0\0".into()),
        (0x8000_0200, vec![1, 0, 2, 0, 1, 0, 2, 0]),
        (0, b"a\0b\0".into()),
    ];
    let expected = [
        Call::Privilege("SeSystemProfilePrivilege".into()),
        Call::Set(0, 5, words([0, 2500])),
        Call::Set(0, 5, words([19, 9000])),
        Call::Set(0, 6, words([19])),
        Call::Set(
            9,
            3,
            [event(THREAD, 0x24), event(THREAD, 0x32), event(perfinfo, 0x2E), event(perfinfo, 0x2F)].concat(),
        ),
        Call::Set(9, 4, words([7, 0x606, 0, 0, 0, 0, 0, 0])),
        Call::Enable(
            1,
            Enable { provider: SHOP, level: 4, keywords: 0x11, properties: 4, filters, timeout_ms: 0 },
        ),
    ];
    assert_eq!(calls, expected);
}

#[test]
fn stacks_of_image_loads_are_asked_for_under_the_class_of_processes() {
    let mut options = options("cpu");
    options.add_stack_event(crate::stack_events::find("ImageLoad").unwrap());
    let windows = StandIn::default();
    begin(&windows, &options).unwrap();
    assert!(windows.state().calls.contains(&Call::Set(
        9,
        3,
        event(0x3d6fa8d0_fe05_11d0_9dda_00c04fd7ba7c, 0x0A)
    )));
}

#[test]
fn stacks_are_cached_and_counters_are_read_at_switches() {
    let mut options = options("waits");
    options.etw.stack_cache = Some(crate::StackCache { buckets: 256, kilobytes: 3072 });
    (options.etw.read_counters, options.etw.counter_hooks) = (vec!["TotalCycles".into()], vec![0x0524]);
    let windows = StandIn::default();
    begin(&windows, &options).unwrap();
    for call in [
        Call::Set(9, 24, words([1, 3 << 20, 256])),
        Call::Set(9, 9, words([19])),
        Call::Set(9, 8, event(THREAD, 0x24)),
    ] {
        assert!(windows.state().calls.contains(&call), "{call:?}");
    }
}

#[test]
fn providers_alone_take_no_system_logger() {
    let windows = StandIn::default();
    (0..8).for_each(|number| start_others(&windows, &format!("other{number}"), None));
    let refusal = begin(&windows, &options("cpu")).err().unwrap();
    assert!(refusal.to_string().contains("8 system loggers"), "{refusal}");
    let (trace, _) = record(
        &windows,
        with_providers(&["etw:Shop"], Options { duration_ns: Some(0), ..Options::new("a.twl") }),
    );
    assert!(has_price(&trace) && has_diagnostic(&trace, "no_rundown"));
}

#[test]
fn a_ring_in_memory_is_saved_though_no_other_logger_is_free() {
    let windows = StandIn::default();
    (0..7).for_each(|number| start_others(&windows, &format!("other{number}"), None));
    let [_, in_memory] = both_rings();
    assert!(names_the_app(&record_while(&windows, in_memory, || windows.work(100)).0));
}

#[test]
fn a_container_gives_what_it_can() {
    let windows = StandIn { is_container: true, ..StandIn::default() };
    let (trace, _) =
        record(&windows, Options { flags: Flags::of([flags::PROFILE, flags::FILE_IO]), ..options("cpu") });
    assert!(names_the_app(&trace) && has_diagnostic(&trace, "unavailable_flag"));
}

#[test]
fn the_file_decodes_elsewhere_whatever_its_name() {
    for name in ["trace.twl", "trace.etl", "trace.ETL.zip"] {
        let (mut trace, mut file) = record(
            &StandIn::default(),
            with_providers(&["etw:Shop"], Options { output: name.into(), ..options("cpu") }),
        );
        assert_eq!(tracewell_store::recognises(&file), name == "trace.twl");
        if name.ends_with(".zip") {
            let mut archive = zip::ZipArchive::new(io::Cursor::new(std::mem::take(&mut file))).unwrap();
            io::copy(&mut archive.by_name("trace.ETL").unwrap(), &mut file).unwrap();
        }
        if name != "trace.twl" {
            trace =
                saving::import(Input::from_bytes(name, file), &std::env::temp_dir(), &Progress::default())
                    .unwrap()
                    .seal()
                    .unwrap();
        }
        let module = &trace.names.modules.iter().next().unwrap();
        assert_eq!(
            (&*module.path, module.link_timestamp, module.pdb_age),
            (r"C:\app.exe", Some(77), Some(3))
        );
        assert!(has_price(&trace));
    }
}

#[test]
fn a_recording_of_a_pid_holds_its_descendants_and_nothing_of_other_processes() {
    let windows = StandIn { is_busy: true, ..StandIn::default() };
    let of = |scope| record(&windows, Options { scope, is_overview: true, ..options("waits") }).0;
    assert!(format!("{:?}", of(Scope::All).names).contains("secret-child"));

    let trace = of(Scope::Processes(vec![100]));
    let names: Vec<_> = trace.names.processes.iter().map(|process| process.name.as_deref()).collect();
    assert_eq!(names, [Some("app"), Some("worker"), Some("helper")]);
    assert_eq!(trace.rows::<Sample>().unwrap().len(), 3);
    let everything = format!("{:?} {:?} {:?}", trace.manifest, trace.names, trace.rows::<Event>().unwrap());
    assert!(!everything.contains("secret"), "{everything}");
}

#[test]
fn a_command_is_known_by_its_parent_and_never_saved_as_a_log() {
    let mut etl = EtlWriter::in_memory(write::Options::default());
    etl.process(Phase::AtStart, 50, 100, "orphan", "");
    etl.at(1000).process(Phase::Start, 100, 8, "earlier", "").at(2000).exit(100, 8, "earlier", 0);
    etl.at(3000).process(Phase::Start, 100, 9, "app", "").at(4000).process(
        Phase::Start,
        200,
        100,
        "child",
        "",
    );
    let folder = tempfile::tempdir().unwrap();
    let progress = Progress::default();
    let log = saving::import(Input::from_bytes("log", etl.into_bytes()), folder.path(), &progress).unwrap();
    let followed = tracewell_model::Followed { command: Some((100, 9)), at_start: Vec::new() };
    let trace = narrowing::narrowed(log.seal().unwrap(), &followed, folder.path(), &progress).unwrap();
    let names: Vec<_> = trace.names.processes.iter().map(|process| process.name.as_deref()).collect();
    assert_eq!(names, [Some("app"), Some("child")]);

    let output = folder.path().join("trace.etl");
    let mut sealed = crate::sealed::Sealed { trace, log: crate::sealed::Log::Withheld };
    assert!(sealed.write(&output, &output, &[], &progress).is_err() && !output.exists());
    let windows = StandIn::default();
    let asked = Options { scope: Scope::Command, output, ..options("cpu") };
    let refusal = session::start(&windows, &asked, folder.path()).err().unwrap();
    assert!(refusal.to_string().contains("--all") && windows.state().calls.is_empty());
}

#[test]
fn an_overview_logs_only_processes_and_polls_the_rest() {
    let windows = StandIn::default();
    let (trace, _) = record(&windows, Options { is_overview: true, ..options("overview") });
    assert!(windows.state().calls.contains(&Call::Set(9, 4, words([0x9, 0, 0, 0, 0, 0, 0, 0]))));
    let app = trace.names.processes.iter().find(|process| process.pid == Some(100)).unwrap();
    let used_ns = (windows.state().polls - 1) * 1_000_000;
    assert_eq!((app.command_line.as_deref(), app.cpu_ns), (Some("app --fast"), Some(used_ns)));
    let counters = trace.rows::<Counter>().unwrap();
    let first = |name| {
        counters
            .iter()
            .find(|row| trace.names.text(row.name) == name)
            .map(|row| (row.value, row.process.is_some()))
    };
    assert_eq!(
        [first("memory_used_bytes"), first("working_set_bytes")],
        [Some((30.0, false)), Some((4096.0, true))]
    );
}

#[test]
fn events_counters_and_event_logs_trigger() {
    for (trigger, expected) in [
        ("event:etw:Shop/Sale;where=Price>100;process=app", r#"{"Price":500}"#),
        ("event:etw:*MyCompanyEventSource/EventID(5)", r#"{"Price":3}"#),
        ("counter:cpu_percent>40;for=0", "it was 50"),
        ("eventlog:System@disk is full", "System: the disk"),
    ] {
        let triggers = vec![trigger.parse().unwrap()];
        let options =
            Options { triggers, trigger_delay_ns: 0, duration_ns: Some(20_000_000_000), ..options("cpu") };
        let marks = record(&StandIn::default(), options).0.rows::<Mark>().unwrap();
        assert!(marks.iter().any(|mark| mark.text.contains(expected)), "{trigger}: {marks:?}");
    }
}

#[test]
fn refusals_a_dead_timer_and_leftover_sessions_are_named() {
    let problem = |windows: &StandIn, source: &str| {
        let check = doctor::examine(windows).into_iter().find(|check| check.source == source).unwrap();
        check.problem.map_or(String::new(), |problem| problem.cause + &problem.remedy)
    };
    for (code, remedy) in [(5, "elevated"), (183, "xperf -stop"), (1450, "8 system loggers")] {
        assert!(
            problem(&StandIn { refusal: Some(code), ..StandIn::default() }, flags::PROFILE).contains(remedy)
        );
    }
    let sound = StandIn::default();
    start_others(&sound, "Tracewell 4000000", None);
    let dead = StandIn { has_no_timer: true, ..StandIn::default() };
    assert_eq!(problem(&sound, flags::PROFILE), "");
    assert!(
        problem(&dead, flags::PROFILE).contains("no samples")
            && problem(&sound, "session names").contains("Tracewell 4000000")
    );
    let (trace, _) = record(
        &dead,
        Options {
            stacks: Flags::of([flags::NETWORKTRACE]),
            flags: Flags::of([flags::PROFILE, flags::NETWORKTRACE, flags::HEAP]),
            ..options("cpu")
        },
    );
    assert!(
        ["no_samples", "unavailable_stacks", "unavailable_heap"].iter().all(|name| trace
            .names
            .diagnostics
            .iter()
            .any(|row| row.name == *name))
    );
}

#[test]
#[ignore = "needs clang, lld and llvm"]
fn an_images_identity_is_the_one_that_llvm_reads() {
    let folder = tempfile::tempdir().unwrap();
    let version = r#"1 VERSIONINFO FILEVERSION 1,2,3,4 { BLOCK "StringFileInfo" { BLOCK "040904b0" {
        VALUE "CompanyName", "Shop" VALUE "FileVersion", "1.2 beta" } } }"#;
    std::fs::write(folder.path().join("t.rc"), version).unwrap();
    let script = "echo 'int entry(void) { return 0; }' >t.c; clang --target=x86_64-pc-windows-msvc -g -gcodeview -c t.c -o t.obj
        llvm-rc /no-preprocess t.rc
        lld-link /nodefaultlib /entry:entry /subsystem:console /debug /timestamp:1234 /pdbaltpath:t.pdb /out:t.exe t.obj t.res
        llvm-pdbutil dump -summary t.pdb";
    let summary =
        std::process::Command::new("sh").args(["-ec", script]).current_dir(&folder).output().unwrap().stdout;
    let ImageIdentity { link_timestamp, pdb, version, .. } =
        images::identify(&folder.path().join("t.exe")).unwrap();
    let (pdb, version) = (pdb.unwrap(), version.unwrap());
    assert_eq!((link_timestamp, &*pdb.path, pdb.age), (1234, "t.pdb", 1));
    assert!(String::from_utf8_lossy(&summary).contains(&pdb.guid.to_string().to_uppercase()));
    let texts = [version.binary_version, version.file_version, version.company, version.language];
    assert_eq!(texts, ["1.2.3.4", "1.2 beta", "Shop", "1033"]);
}

//! Recordings against a stand-in for Windows, which notes every call and writes logs as ETW would.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};

use tracewell_base::{Cursor, Input, Progress};
use tracewell_etl::write::{self, EtlWriter, ImageIdentity, Payload, Phase};
use tracewell_model::Trace;
use tracewell_model::tables::{Counter, Event, Mark, Sample};

use super::structures::{Enable, at, word_at, words};
use super::*;
use crate::flags::{self, Flags, Preset};
use crate::life::Life;
use crate::part_size::PartSize;
use crate::{Options, Scope, journals};

const SHOP: Guid = Guid::from_u128(0x77765ec1_a648_502a_0ba0_2beb13633b47);
const PDB: Guid = Guid::from_u128(0xAB);

#[derive(Debug, PartialEq)]
enum Call {
    Privilege(String),
    /// The session's purpose, and its properties.
    Start(String, Vec<u8>),
    Control(String, u32),
    Set(u64, i32, Vec<u8>),
    Enable(u32, Enable),
}

#[derive(Default)]
struct Fake {
    calls: Mutex<Vec<Call>>,
    sessions: Mutex<BTreeMap<String, Vec<u8>>>,
    polls: Mutex<i64>,
    refusal: Option<i32>,
    has_no_timer: bool,
    /// Whether other programs run too.
    is_busy: bool,
}

fn now_ns() -> i64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64
}

fn purpose(name: &str) -> String {
    name.split(' ').nth(2).unwrap_or_default().into()
}

fn file_of(properties: &[u8]) -> Option<PathBuf> {
    let offset = Some(word_at(properties, at::FILE_NAME_OFFSET) as usize).filter(|&offset| offset > 0)?;
    Some(Cursor::new(&properties[offset..]).utf16()).filter(|name| !name.is_empty()).map(Into::into)
}

impl Fake {
    fn note(&self, call: Call) {
        self.calls.lock().unwrap().push(call);
    }

    fn write_log(&self, file: &Path, properties: &[u8]) {
        let mut etl = EtlWriter::in_memory(write::Options { start_unix_ns: now_ns(), ..Default::default() });
        etl.process(Phase::AtStart, 100, 4, "app.exe", "app --fast").thread(Phase::AtStart, 100, 101, "");
        etl.image(Phase::AtStart, 100, 0x40_0000..0x50_0000, r"\Device\HarddiskVolume2\app.exe");
        etl.at(300_000_000)
            .by(100, 101)
            .event(&write::Event { provider: SHOP, id: 5, ..Default::default() }, &42u32.to_le_bytes());
        if word_at(properties, at::MODE + 8) & 2 != 0 && !self.has_no_timer {
            etl.sample_with_stack(&[0x40_1000]);
        }
        if self.is_busy {
            add_others(&mut etl);
        }
        std::fs::write(file, etl.into_bytes()).unwrap();
    }
}

/// Two descendants of `app`, and three strangers that only a pid connects with it.
fn add_others(etl: &mut EtlWriter<io::Cursor<Vec<u8>>>) {
    let run = |etl: &mut EtlWriter<io::Cursor<Vec<u8>>>, phase, pid: u32, parent, name: &str| {
        etl.process(phase, pid, parent, name, &format!("{name} --word")).thread(phase, pid, pid + 1, name);
        etl.image(phase, pid, 0x40_0000..0x50_0000, &format!(r"C:\{name}\{name}.dll"));
        etl.by(pid, pid + 1).sample_with_stack(&[0x40_2000]).file_open(pid.into(), pid.into(), name);
    };
    run(etl.at(301_000_000), Phase::AtStart, 200, 100, "secret-orphan");
    run(etl.at(302_000_000), Phase::AtStart, 300, 100, "worker");
    run(etl.at(303_000_000), Phase::Start, 400, 300, "helper");
    etl.at(304_000_000).exit(400, 300, "helper", 0);
    run(etl.at(305_000_000), Phase::Start, 400, 200, "secret-heir");
    run(etl.at(306_000_000), Phase::Start, 500, 400, "secret-child");
    etl.at(307_000_000).by(100, 101).switch_from(0, write::Leaves::Preempted);
    etl.at(308_000_000).by(500, 501).switch_from(101, write::Leaves::Preempted);
    etl.at(309_000_000).ready(101).stack(309_000_000, &[0x40_3000]);
    etl.at(310_000_000).by(100, 101).switch_from(501, write::Leaves::Preempted);
}

impl Annotator for Fake {
    fn volumes(&self) -> Vec<(String, String)> {
        vec![(r"\Device\HarddiskVolume2\".into(), r"C:\".into())]
    }

    fn image(&self, path: &str) -> Option<ImageIdentity> {
        (path == r"C:\app.exe").then(|| ImageIdentity {
            link_timestamp: 77,
            bytes: 0x10_0000,
            pdb: Some(("app.pdb".into(), PDB, 3)),
        })
    }

    /// The event `Sale` of `Shop`, with one 32-bit `Price`.
    fn event_schema(&self, provider: Guid, id: u16, _: u8) -> Option<Vec<u8>> {
        let head = Payload::new(true).guid(provider).zeros(16).u16(id).zeros(18);
        let info = head
            .bytes(&words([136, 0, 0, 0, 146, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0]))
            .bytes(&words([0, 156, 8, 0, 0x4_0001, 0]));
        Some(info.utf16("Shop").utf16("Sale").utf16("Price").to_vec())
    }

    fn value_map(&self, _: Guid, _: u16, _: u8, _: &str) -> Option<Vec<u8>> {
        None
    }
}

impl Windows for Fake {
    fn enable_privilege(&self, name: &str) -> io::Result<()> {
        self.note(Call::Privilege(name.into()));
        Ok(())
    }

    fn start_trace(&self, name: &str, properties: &[u8]) -> io::Result<u64> {
        self.refusal.map_or(Ok(()), |code| Err(io::Error::from_raw_os_error(code)))?;
        self.note(Call::Start(purpose(name), properties.into()));
        self.sessions.lock().unwrap().insert(name.into(), properties.into());
        Ok(9)
    }

    fn control_trace(&self, name: &str, properties: &mut [u8], control: u32) -> io::Result<()> {
        let mut sessions = self.sessions.lock().unwrap();
        let own = sessions.get(name).ok_or(io::Error::from_raw_os_error(4201))?;
        if control != 0 {
            self.note(Call::Control(purpose(name), control));
            file_of(properties).or(file_of(own)).inspect(|file| self.write_log(file, own));
        }
        properties[at::BUFFER_SIZE..at::EVENTS_LOST].copy_from_slice(&own[at::BUFFER_SIZE..at::EVENTS_LOST]);
        sessions.retain(|known, _| known != name || control != 1);
        Ok(())
    }

    fn set_information(&self, session: u64, class: i32, data: &[u8]) -> io::Result<()> {
        self.note(Call::Set(session, class, data.into()));
        Ok(())
    }

    fn query_information(&self, class: i32, data: &mut [u8]) -> io::Result<()> {
        let sources = Payload::new(true)
            .u32(40)
            .zeros(20)
            .utf16("Timer")
            .zeros(4)
            .u32(0)
            .u32(19)
            .zeros(16)
            .utf16("TotalCycles");
        if class == 7 {
            data[..sources.len()].copy_from_slice(&sources)
        } else {
            data[4..].copy_from_slice(&words([10_000]))
        }
        Ok(())
    }

    fn enable_provider(&self, _: u64, control: u32, request: &Enable) -> io::Result<()> {
        self.note(Call::Enable(control, request.clone()));
        Ok(())
    }

    fn sessions(&self, blank: &[u8]) -> Vec<Vec<u8>> {
        let name = Payload::new(true).utf16("Tracewell 4000000");
        vec![[&blank[..at::END], &name].concat()]
    }

    fn providers(&self) -> Vec<(String, Guid)> {
        vec![("Shop".into(), SHOP)]
    }

    fn listen(&self, _: &str, events: SyncSender<super::Event>) -> io::Result<()> {
        for price in [3u32, 500] {
            let payload = price.to_le_bytes().into();
            events
                .send(super::Event {
                    unix_ns: now_ns(),
                    provider: SHOP,
                    id: 5,
                    pid: 100,
                    tid: 101,
                    payload,
                    ..Default::default()
                })
                .unwrap();
        }
        Ok(())
    }

    fn read_event_log(&self, log: &str) -> io::Result<Vec<String>> {
        Ok(vec![format!("{log}: the disk is Full")])
    }

    fn read_counters(&self, paths: &[&'static str]) -> Vec<Option<f64>> {
        vec![Some(50.0); paths.len()]
    }

    fn processes(&self) -> Vec<Reading> {
        let mut polls = self.polls.lock().unwrap();
        *polls += 1;
        let reading = |pid, name: &str, created| Reading {
            pid,
            name: name.into(),
            created,
            cpu_ns: *polls * 1_000_000,
            working_set_bytes: 4096,
            ..Default::default()
        };
        let mut readings = vec![reading(100, "app", 20)];
        if self.is_busy {
            readings.extend([reading(200, "secret-orphan", 10), reading(300, "worker", 30)]);
        }
        readings
    }

    fn is_interrupted(&self) -> bool {
        false
    }

    fn memory_bytes(&self) -> Option<u64> {
        Some(80)
    }

    fn free_bytes(&self, _: &Path) -> Option<u64> {
        None
    }

    fn sleep(&self, _: Duration) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn options(preset: &str) -> Options {
    let preset = Preset::named(preset).unwrap();
    Options {
        flags: preset.flags(),
        stacks: preset.stacks(),
        duration_ns: Some(0),
        ..Options::new("trace.twl")
    }
}

/// Records, and returns the trace and its file.
fn record(windows: &Fake, mut options: Options) -> (Trace, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    options.output = folder.path().join(&options.output);
    let (journal, place) = journals::create(&options, &[]).unwrap();
    let capture = session::start(windows, &options, &place).unwrap();
    let recorded = Life::new(&options, capture, journal, &PartSize::new(None), mpsc::channel().0)
        .run(mpsc::channel().1)
        .unwrap()
        .recorded;
    let mut sealed = saving::seal(windows, &recorded, folder.path(), &Progress::default()).unwrap();
    sealed.write(&options.output, &options.output, &[], &Progress::default()).unwrap();
    recorded.remove();
    assert!(
        windows.sessions.lock().unwrap().is_empty()
            && place.read_dir().unwrap().all(|file| file.unwrap().path().extension().unwrap() != "etl")
    );
    (sealed.trace, std::fs::read(&options.output).unwrap())
}

#[test]
fn win32_is_given_exactly_these_structures() {
    let mut options = Options {
        hz: 4000,
        ring_bytes: Some(100 << 20),
        pmc: vec!["totalcycles:9000".into()],
        ..options("waits")
    };
    let mut provider: crate::provider::Provider =
        "etw:*MyCompanyEventSource:0x11:4;stacks;process=7;process=app;events=1 2".parse().unwrap();
    (provider.etw.arguments, provider.etw.state_at_end) = (vec![("a".into(), "b".into())], Some(0x80));
    options.providers.push(provider);
    let windows = Fake::default();
    record(&windows, options);

    let mut calls = windows.calls.into_inner().unwrap();
    let Call::Start(_, properties) = calls.remove(2) else { panic!("{calls:?}") };
    let guid = plan::guid_of_name(&format!("Tracewell {}", std::process::id()));
    let head = [
        words([4232, 0, 0, 0, 0, 0]),
        guid.0.into(),
        words([1, 0x2_0000, 1024, 128, 256, 100, 0x0200_0002, 0, 7]),
    ]
    .concat();
    assert_eq!(properties[..at::END], [head, vec![0; 36], words([2176, 120])].concat());
    assert!(properties.len() == 4232 && file_of(&properties).unwrap().ends_with("trace.twl.journal/1.etl"));

    let event =
        |class: u128, opcode: u8| [&Guid::from_u128(class).0[..], &[opcode, 0, 0, 0, 0, 0, 0, 0]].concat();
    let thread = 0x3d6fa8d1_fe05_11d0_9dda_00c04fd7ba7c;
    let perfinfo = 0xce1dbfb4_137e_4da6_87b0_3f59aa102cbc;
    let filters = vec![
        (0x8000_0004, vec![7, 0, 0, 0]),
        (0x8000_0008, b"a\0p\0p\0.\0e\0x\0e\0\0\0".into()),
        (0x8000_0200, vec![1, 0, 2, 0, 1, 0, 2, 0]),
        (0, b"a\0b\0".into()),
    ];
    let enable = Enable { provider: SHOP, level: 4, keywords: 0x11, properties: 4, filters };
    let expected = [
        Call::Privilege("SeDebugPrivilege".into()),
        Call::Privilege("SeSystemProfilePrivilege".into()),
        Call::Set(0, 5, words([0, 2500])),
        Call::Set(0, 5, words([19, 9000])),
        Call::Set(0, 6, words([19])),
        Call::Set(
            9,
            3,
            [event(thread, 0x24), event(thread, 0x32), event(perfinfo, 0x2E), event(perfinfo, 0x2F)].concat(),
        ),
        Call::Set(9, 4, words([7, 0x606, 0, 0, 0, 0, 0, 0])),
        Call::Enable(1, enable.clone()),
        Call::Set(9, 4, words([7, 0, 0, 0, 0, 0, 0, 0])),
        Call::Enable(2, Enable { keywords: 0x80, ..enable }),
        Call::Control(String::new(), 1),
        Call::Set(0, 5, words([0, 10_000])),
        Call::Set(0, 5, words([19, 10_000])),
    ];
    assert_eq!(calls, expected);
}

#[test]
fn the_file_decodes_elsewhere_whatever_its_name() {
    for name in ["trace.twl", "trace.etl", "trace.ETL.zip"] {
        let (mut trace, mut file) =
            record(&Fake::default(), Options { output: name.into(), ..options("cpu") });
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
        assert!(
            trace
                .rows::<Event>()
                .unwrap()
                .iter()
                .any(|event| event.fields.as_deref() == Some(r#"{"Price":42}"#))
        );
    }
}

#[test]
fn a_recording_of_a_pid_holds_its_descendants_and_nothing_of_other_processes() {
    let windows = Fake { is_busy: true, ..Fake::default() };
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
    let windows = Fake::default();
    let asked = Options { scope: Scope::Command, output, ..options("cpu") };
    let refusal = session::start(&windows, &asked, folder.path()).err().unwrap();
    assert!(refusal.to_string().contains("--all") && windows.calls.lock().unwrap().is_empty());
}

#[test]
fn a_ring_in_memory_is_flushed_and_followed_by_a_rundown() {
    let windows = Fake::default();
    let mut options = Options { ring_bytes: Some(64 << 20), ..options("cpu") };
    options.buffers.hold_the_ring = true;
    assert!(!record(&windows, options).0.rows::<Sample>().unwrap().is_empty());
    let describe = |call: &Call| match call {
        Call::Start(purpose, own) => Some(format!(
            "start {purpose} {:x} {} {}",
            word_at(own, at::MODE),
            word_at(own, 52),
            file_of(own).is_some()
        )),
        Call::Control(purpose, code) => Some(format!("{code} {purpose}")),
        _ => None,
    };
    let calls: Vec<_> = windows.calls.lock().unwrap().iter().filter_map(describe).collect();
    assert_eq!(calls, ["start  2000400 64 false", "3 ", "start rundown 2000001 0 true", "1 rundown", "1 "]);
}

#[test]
fn an_overview_logs_only_processes_and_polls_the_rest() {
    let windows = Fake::default();
    let (trace, _) = record(&windows, Options { is_overview: true, ..options("overview") });
    assert!(windows.calls.lock().unwrap().contains(&Call::Set(9, 4, words([0x9, 0, 0, 0, 0, 0, 0, 0]))));
    let app = trace.names.processes.iter().find(|process| process.pid == Some(100)).unwrap();
    let used_ns = (*windows.polls.lock().unwrap() - 1) * 1_000_000;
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
        let marks = record(&Fake::default(), options).0.rows::<Mark>().unwrap();
        assert!(marks.iter().any(|mark| mark.text.contains(expected)), "{trigger}: {marks:?}");
    }
}

#[test]
fn refusals_a_dead_timer_and_leftover_sessions_are_named() {
    let problem = |windows: &Fake, source: &str| {
        let check = doctor::examine(windows).into_iter().find(|check| check.source == source).unwrap();
        check.problem.map_or(String::new(), |problem| problem.cause + &problem.remedy)
    };
    for (code, remedy) in [(5, "elevated"), (183, "logman stop"), (1450, "8 system loggers")] {
        assert!(problem(&Fake { refusal: Some(code), ..Fake::default() }, flags::PROFILE).contains(remedy));
    }
    let sound = Fake::default();
    let dead = Fake { has_no_timer: true, ..Fake::default() };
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
        ["no_samples", "unavailable_stacks", "unavailable_flag"].iter().all(|name| trace
            .names
            .diagnostics
            .iter()
            .any(|row| row.name == *name))
    );
}

#[test]
fn the_sessions_of_a_recorder_that_died_are_stopped_and_its_logs_found() {
    let windows = Fake::default();
    let folder = tempfile::tempdir().unwrap();
    let options = options("cpu");
    std::mem::forget(session::start(&windows, &options, folder.path()).unwrap());
    assert_eq!(session::recover(&windows, std::process::id(), folder.path()), [folder.path().join("1.etl")]);
    assert!(windows.sessions.lock().unwrap().is_empty());
    assert_eq!(doctor::counter_names(&windows)[1], (19, "TotalCycles".into()));
}

#[test]
#[ignore = "needs clang, lld and llvm"]
fn an_images_identity_is_the_one_that_llvm_reads() {
    let folder = tempfile::tempdir().unwrap();
    let script = "echo 'int entry(void) { return 0; }' >t.c; clang --target=x86_64-pc-windows-msvc -g -gcodeview -c t.c -o t.obj
        lld-link /nodefaultlib /entry:entry /subsystem:console /debug /timestamp:1234 /pdbaltpath:t.pdb /out:t.exe t.obj
        llvm-pdbutil dump -summary t.pdb";
    let summary =
        std::process::Command::new("sh").args(["-ec", script]).current_dir(&folder).output().unwrap().stdout;
    let ImageIdentity { link_timestamp, pdb, .. } = images::identify(&folder.path().join("t.exe")).unwrap();
    let (path, guid, age) = pdb.unwrap();
    assert_eq!((link_timestamp, &*path, age), (1234, "t.pdb", 1));
    assert!(String::from_utf8_lossy(&summary).contains(&guid.to_string().to_uppercase()));
}

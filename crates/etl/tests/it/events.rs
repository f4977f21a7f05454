//! Processes, threads, images and the manifest.

use tracewell_etl::write::{Event, Guid, KernelHeader, Options, Phase};
use tracewell_model::tables::Module;
use tracewell_model::{Id, Trace};

use crate::support::*;

fn processes(trace: &Trace) -> Vec<String> {
    let rows = trace.names.processes.iter().map(|row| {
        let [start, end, cpu] = [row.start_ns, row.end_ns, row.cpu_ns].map(|ns| ns.map_or(-1, |ns| ns / MS));
        let name = row.name.as_deref().unwrap_or("?");
        let parent = row.parent.map(Id::index);
        format!(
            "{} {name} parent {parent:?} {start}..{end} cpu {cpu} exit {:?}",
            row.pid.unwrap(),
            row.exit_code
        )
    });
    rows.collect()
}

#[test]
fn reused_ids_start_new_rows() {
    let mut etl = app(Options::default());
    for (start, name, code) in [(10, "first.exe", 3), (20, "Second.EXE", 0xC000_0005)] {
        etl.at(start * MS).by(PID, TID).process(Phase::Start, 200, PID, name, name);
        etl.thread(Phase::Start, 200, 204, "").by(200, 204);
        (1..=start / 10).for_each(|n| _ = etl.at((start + n) * MS).sample(APP));
        etl.at((start + 5) * MS).thread(Phase::End, 200, 204, "").exit(200, PID, name, code);
    }
    rundown(etl.at(30 * MS).by(0, 0).sample(KERNEL), Phase::AtEnd);
    let trace = import(etl);
    let expected = [
        "100 app parent Some(0) -1..-1 cpu 0 exit None",
        "200 first parent Some(1) 10..15 cpu 1 exit Some(3)",
        "200 Second parent Some(1) 20..25 cpu 2 exit Some(-1073741819)",
        "0 Idle parent None -1..-1 cpu 0 exit None",
    ];
    assert_eq!(processes(&trace)[1..], expected);
    assert_eq!(
        samples(&trace).iter().map(|sample| sample.idle).collect::<Vec<_>>(),
        [false, false, false, true]
    );
    assert!(trace.names.processes.iter().all(|process| process.is_windows));
    assert_eq!(trace.names.mappings.len(), 2);
}

#[test]
fn rundown_finds_parents_but_never_a_ring() {
    let mut etl = app(Options::default());
    etl.process(Phase::AtStart, 1, 2, "a", "").process(Phase::AtStart, 2, 1, "b", "");
    let parents: Vec<_> = import(etl).names.processes.iter().map(|row| row.parent.map(Id::index)).collect();
    assert_eq!(parents, [None, Some(0), Some(3), None]);
}

#[test]
fn a_thread_attached_to_another_process_stays_in_its_own() {
    let mut etl = app(Options::default());
    etl.at(MS).by(200, TID).event(&Event::default(), b"").at(2 * MS).sample(APP);
    let rename = etl.payload().u32(PID).u32(TID).utf16("worker é");
    etl.kernel(KernelHeader::System, 0x0548, 2, &rename);
    let trace = import(etl);
    let thread = samples(&trace)[0].thread.unwrap();
    assert_eq!(trace.names.threads[thread].name.as_deref(), Some("worker é"));
    assert_eq!(trace.names.process_of(thread).unwrap().command_line.as_deref(), Some("app.exe --fast"));
}

#[test]
fn images_have_their_identity_and_the_paths_that_users_know() {
    let mut etl = app(Options::default());
    let range = 0x1000..0x3000;
    etl.image_id(PID, range.clone(), 0x5F00_0001, "lib.dll");
    etl.image_pdb(PID, range.start, Guid::from_u128(0x0a020304_0506_0708_090a_0b0c0d0e0f10), 2, "lib.pdb");
    etl.image(Phase::Start, PID, range.clone(), r"\Device\HarddiskVolume2\lib.dll");
    etl.at(MS).image(Phase::AtEnd, PID, range, r"\LIB.dll");
    etl.volume(r"\Device\HarddiskVolume2\", r"C:\").volume(r"\systemroot\", r"C:\Windows\");
    let trace = import(etl);
    let paths: Vec<_> =
        trace.names.modules.iter().map(|module| (&module.path[..], module.is_kernel)).collect();
    assert_eq!(
        paths,
        [(r"C:\app.exe", false), (r"C:\Windows\system32\ntoskrnl.exe", true), (r"C:\lib.dll", false)]
    );
    let expected = Module {
        image_bytes: Some(0x2000),
        link_timestamp: Some(0x5F00_0001),
        pdb_path: Some("lib.pdb".into()),
        pdb_guid: Some("0A02030405060708090A0B0C0D0E0F10".into()),
        pdb_age: Some(2),
        ..Module::at(r"C:\lib.dll")
    };
    assert_eq!(trace.names.modules.last(), Some(&expected));
}

#[test]
fn the_manifest_says_what_was_recorded_and_where() {
    let mut etl = app(Options::default());
    etl.machine("BUILD-7", 4096).group_masks([0x17, 2, 0, 0, 0, 0, 0, 0]).group_masks([0; 8]);
    etl.at(MS).sample(APP).sample_interval(125_000).at(2 * MS).sample(APP);
    let trace = import(etl);
    let manifest = &trace.manifest;
    let machine = &trace.manifest.machine;
    assert_eq!(manifest.enabled.as_ref().unwrap().join("+"), "PROC_THREAD+LOADER+PROFILE+CSWITCH");
    assert_eq!(samples(&trace).iter().map(|sample| sample.weight).collect::<Vec<_>>(), [1e6, 125e3]);
    assert_eq!((machine.name.as_deref(), machine.memory_bytes), (Some("BUILD-7"), Some(4 << 30)));
    assert_eq!(
        (machine.os.as_deref(), machine.arch.as_deref()),
        (Some("Windows 10.0.22621"), Some("x86_64"))
    );
}

#[test]
fn a_short_payload_is_kept_and_counted() {
    let mut etl = app(Options::default());
    etl.kernel(KernelHeader::System, 0x0301, 4, b"abc").kernel(KernelHeader::Perfinfo, 0x0F2E, 2, b"de");
    let trace = import(etl);
    assert_eq!(diagnostics(&trace), [("short_payloads", 2)]);
    assert_eq!(events_named(&trace, "PerfInfo/Sample")[0].payload.as_deref(), Some(&b"de"[..]));
    assert!(trace.names.processes.iter().all(|process| process.cpu_ns.is_none()));
}

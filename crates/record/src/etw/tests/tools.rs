//! Heaps, boot recordings, other programs' sessions, and the self-test's own checks.

use tracewell_base::{Input, Replacing};

use super::stand_in::Call;
use super::*;
use crate::etw::registry::{Registry, Value};
use crate::etw::structures::{Status, at, word_at, words};
use crate::etw::tools::Etw;
use crate::etw::{heap, probes};
use crate::verdict::Standing;

const APP: &str = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion\Image File Execution Options\app.exe";

/// With the keys that every Windows has, and a setting of the user's.
fn machine() -> StandIn {
    let windows = StandIn::default();
    windows
        .write_value(r"SYSTEM\CurrentControlSet\Control\WMI\Autologger\Theirs", "Start", &Value::word(0))
        .unwrap();
    windows.write_value(APP, "TracingFlags", &Value::word(4)).unwrap();
    windows
}

#[test]
fn heaps_have_a_session_of_their_own_with_their_pids_and_stacks() {
    let windows = StandIn::default();
    record(&windows, Options { scope: crate::Scope::Processes(vec![100]), ..options("memory") });
    let state = windows.state();
    let mut starts = state.calls.iter().filter_map(|call| match call {
        Call::Start(purpose, properties) if purpose == "heap" => Some(properties),
        _ => None,
    });
    let properties = starts.next().unwrap();
    let status = Status::of(properties);
    assert!(status.guid == heap::GUID && !status.properties.is_system_logger());
    let lists = &properties[word_at(properties, at::MODE + 8) as usize & 0xFFFF..];
    assert_eq!(lists, words([0x2_0009, 0x2_0002, 100, 0x3_0006, 0x1020, 0x1021, 0x1022, 0x1023, 0x1024]));
}

#[test]
fn a_commands_heap_is_traced_only_while_it_is_recorded() {
    let windows = machine();
    let before = windows.state().registry.clone();
    let program = std::env::current_exe().unwrap();
    let name = program.file_name().unwrap().to_str().unwrap();
    let command = vec![program.clone().into(), "--exact".into(), "no such test".into(), "--list".into()];
    let options = Options { command, in_background: true, ..options("memory") };
    // A test's program has no ending elsewhere, and `.exe` on Windows.
    record_while(&windows, options, || assert!(Etw(&windows).has_heap_tracing(name).unwrap()));
    assert_eq!(windows.state().registry, before);
}

#[test]
fn the_users_heap_setting_keeps_other_flags() {
    let windows = machine();
    let (etw, before) = (Etw(&windows), windows.state().registry.clone());
    ["app.exe", r"C:\bin\new"].iter().for_each(|program| etw.set_heap_tracing(program, true).unwrap());
    assert_eq!(etw.programs_with_heap_tracing(), ["app.exe", "new.exe"]);
    ["app", "new.exe"].iter().for_each(|program| etw.set_heap_tracing(program, false).unwrap());
    assert_eq!(windows.state().registry, before);
}

#[test]
fn cancelling_a_boot_recording_leaves_the_registry_as_it_was() {
    for has_restarted in [false, true] {
        let (windows, folder) = (machine(), tempfile::tempdir().unwrap());
        let (etw, before) = (Etw(&windows), windows.state().registry.clone());
        etw.add_boot("wpr", &with_providers(&["etw:Shop"], options("cpu")), folder.path()).unwrap();
        assert!(etw.add_boot("wpr", &options("cpu"), folder.path()).is_err());
        if has_restarted {
            windows.restart();
        }
        assert_eq!(etw.boot_has_begun("wpr"), Some(has_restarted));
        etw.cancel_boot("wpr").unwrap();
        let state = windows.state();
        assert_eq!(
            (&state.registry, state.sessions.len(), folder.path().read_dir().unwrap().count()),
            (&before, 0, 0)
        );
    }
}

#[test]
fn a_boot_recording_is_saved_once_windows_has_restarted() {
    let (windows, folder) = (machine(), tempfile::tempdir().unwrap());
    let (etw, before) = (Etw(&windows), windows.state().registry.clone());
    let progress = Progress::default();
    let save = || {
        etw.save_boot("wpr", &folder.path().join("boot.etl"), None, Replacing::from_force(false), &progress)
    };
    etw.add_boot("wpr", &options("cpu"), folder.path()).unwrap();
    assert!(save().unwrap_err().to_string().contains("restart Windows"));
    windows.restart();
    windows.work(3);
    let log = Input::open(&save().unwrap()).unwrap();
    let trace = saving::import(log, folder.path(), &progress).unwrap().seal().unwrap();
    assert!(weights(&trace) == [1e6; 3] && names_the_app(&trace));
    let state = windows.state();
    assert_eq!((&state.registry, state.sessions.len()), (&before, 0));
}

#[test]
fn other_programs_sessions_are_listed_flushed_and_stopped() {
    let (windows, folder) = (StandIn::default(), tempfile::tempdir().unwrap());
    let [own, flushed] = ["own.etl", "flushed.etl"].map(|name| folder.path().join(name));
    start_others(&windows, "PerfViewSession", Some(&own));
    start_others(&windows, "WPR_initiated", None);
    let etw = Etw(&windows);
    let [file, ring] = ["perfviewsession", "WPR_initiated"].map(|name| etw.session(name).unwrap());
    assert_eq!(
        (file.file.as_ref(), &file.flags[..], file.recorder),
        (Some(&own), &["PROC_THREAD", "LOADER"][..], None)
    );
    etw.flush(&ring, Some(&flushed)).unwrap();
    etw.stop(&file).unwrap();
    assert!(own.exists() && flushed.exists() && etw.sessions().len() == 1);
}

#[test]
fn the_self_test_sees_a_refusal_and_a_session_that_is_left() {
    let refusing = StandIn { refusal: Some(5), ..StandIn::default() };
    assert!(Etw(&refusing).check_logging().detail.contains("elevated"));
    let windows = StandIn::default();
    let before = probes::footprint(&windows);
    assert_eq!(Etw(&windows).check_logging().standing, Standing::Holds);
    let mut verdicts = Vec::new();
    Etw(&windows).probe(&mut |verdict| verdicts.push(verdict));
    // The stand-in logs nothing while the probes keep it busy, and that must not pass.
    assert!(verdicts[0].check.contains("ProcessTrace") && verdicts[0].standing == Standing::Fails);
    assert_eq!(probes::footprint(&windows), before);
    begin(&windows, &Options { hz: 8000, ..options("cpu") }).unwrap();
    assert!(probes::footprint(&windows).iter().filter(|now| !before.contains(now)).count() == 2);
}

//! Consoles that close, and recorders that die.

use super::stand_in::{Call, FREE_BYTES, USUAL_INTERVAL};
use super::*;
use crate::etw::structures::Status;
use crate::etw::{Interruption, running};

#[test]
fn no_log_can_fill_the_disk() {
    let windows = StandIn::default();
    record(&windows, options("cpu"));
    for call in &windows.state().calls {
        if let Call::Start(purpose, properties) = call {
            let bytes = u64::from(Status::of(properties).properties.file_mb) << 20;
            assert!((1..=FREE_BYTES / 2).contains(&bytes), "{purpose}: {bytes}");
        }
    }
}

#[test]
fn a_closing_console_stops_the_session_before_anything_slow() {
    let windows = StandIn::default();
    let (trace, _) =
        record_while(&windows, Options { hz: 8000, duration_ns: None, ..options("cpu") }, || {
            windows.work(3);
            let state = &mut *windows.state();
            state.interruption = Some(Interruption::Closing);
            state.calls.clear();
        });
    let state = windows.state();
    assert_eq!(state.calls[0], Call::Control(String::new(), 1));
    assert!(!state.calls.iter().any(|call| matches!(call, Call::Enable(..))));
    assert_eq!((weights(&trace).len(), state.interval(0)), (3, USUAL_INTERVAL));
}

#[test]
fn a_recorder_that_fails_leaves_no_session() {
    let (windows, folder) = (StandIn::default(), tempfile::tempdir().unwrap());
    drop(session::start(&windows, &Options { hz: 8000, ..options("cpu") }, folder.path()).unwrap());
    let state = windows.state();
    assert_eq!((state.sessions.len(), state.interval(0)), (0, USUAL_INTERVAL));
}

#[test]
fn a_dead_recorders_ring_is_ended_as_it_would_have_been() {
    for options in both_rings() {
        let windows = StandIn { runs_dotnet: true, ..StandIn::default() };
        let (folder, _) = begin(&windows, &options).unwrap();
        windows.work(100);
        let trace = read(&windows, &running::recover(&windows, folder.path(), None).unwrap(), &folder);
        assert!(names_the_app(&trace) && names_the_method(&trace));
        let state = windows.state();
        assert_eq!(
            (weights(&trace)[0], state.sessions.len(), state.interval(0)),
            (125_000.0, 0, USUAL_INTERVAL)
        );
    }
}

#[test]
fn a_later_recorder_with_the_same_pid_is_left_alone() {
    let windows = StandIn::default();
    let (earlier, _) = begin(&windows, &options("cpu")).unwrap();
    windows.restart();
    let _later = begin(&windows, &Options { hz: 8000, ..options("cpu") }).unwrap();
    running::recover(&windows, earlier.path(), None).unwrap();
    let state = windows.state();
    assert_eq!((state.sessions.len(), state.interval(0)), (1, 1250));
}

#[test]
fn a_journal_is_read_with_its_logs_while_it_grows_and_once_it_is_left() {
    let (windows, folder) = (StandIn::default(), tempfile::tempdir().unwrap());
    let options = Options { output: folder.path().join("trace.twl"), ..options("cpu") };
    let (mut journal, place) = journals::create(&options, &[]).unwrap();
    let mut capture = session::start(&windows, &options, &place).unwrap();
    capture.flush(&mut journal);
    journal.snapshot().unwrap();
    let samples_and_sessions = || {
        windows.work(2);
        let trace = saving::read_journal(Some(&windows), &place, folder.path(), &Progress::default());
        (weights(&trace.unwrap().unwrap()).len(), windows.state().sessions.len())
    };
    assert_eq!(samples_and_sessions(), (2, 1));
    std::mem::forget(capture);
    drop(journal);
    while tracewell_store::journal::is_growing(&place) {
        std::thread::yield_now();
    }
    assert_eq!(samples_and_sessions(), (4, 0));
}

//! Rings that have wrapped, their snapshots, and parts.

use super::stand_in::{Call, RING_RECORDS};
use super::*;
use crate::etw::ring_copy;

fn snapshot(windows: &StandIn, options: &Options) -> Trace {
    let (folder, running) = begin(windows, options).unwrap();
    windows.work(100);
    let trace = read(windows, &running.snapshot(windows, folder.path()).unwrap(), &folder);
    assert_eq!(windows.state().sessions.len(), 1);
    trace
}

#[test]
fn a_snapshot_has_the_interval_and_the_names_that_its_ring_lost() {
    for options in both_rings() {
        let trace = snapshot(&StandIn::default(), &options);
        assert_eq!(weights(&trace), [125_000.0; RING_RECORDS]);
        assert!(names_the_app(&trace) && !has_diagnostic(&trace, "assumed_sample_interval"));
    }
}

#[test]
fn dotnet_is_named_unasked_in_files_and_in_snapshots() {
    let dotnet = || StandIn { runs_dotnet: true, ..StandIn::default() };
    assert!(names_the_method(&record(&dotnet(), options("cpu")).0));
    assert!(both_rings().iter().all(|options| names_the_method(&snapshot(&dotnet(), options))));
    let mut unnamed = options("cpu");
    unnamed.etw.skips_methods = true;
    assert!(!names_the_method(&record(&dotnet(), unnamed).0));
}

#[test]
fn an_event_source_is_decoded_after_its_manifest_was_overwritten() {
    for options in both_rings().map(|options| with_providers(&["etw:*Till"], options)) {
        assert!(has_price(&snapshot(&StandIn::default(), &options)));
        let windows = StandIn::default();
        assert!(has_price(&record_while(&windows, options, || windows.work(100)).0));
    }
}

#[test]
fn no_rundown_pushes_anything_out_of_a_ring() {
    for options in both_rings() {
        let windows = StandIn { runs_dotnet: true, ..StandIn::default() };
        let (trace, _) = record_while(&windows, options, || windows.work(100));
        assert!(weights(&trace).len() == RING_RECORDS && names_the_app(&trace) && names_the_method(&trace));
    }
}

#[test]
fn a_cut_never_stops_the_session_and_each_part_stands_alone() {
    let windows = StandIn::default();
    let (folder, mut running) =
        begin(&windows, &with_providers(&["etw:*Till"], Options { hz: 8000, ..options("cpu") })).unwrap();
    for samples in [3, 5] {
        windows.work(samples);
        let part = read(&windows, &running.cut(&windows).unwrap(), &folder);
        assert_eq!(weights(&part), vec![125_000.0; samples as usize]);
        assert!(names_the_app(&part) && has_price(&part));
    }
    assert!(!windows.state().calls.contains(&Call::Control(String::new(), 1)));
}

#[test]
fn a_ring_is_copied_whole() {
    let ring: Vec<u8> = (0..5000).map(|step| step as u8).collect();
    let mut copy = Vec::new();
    ring_copy::copy_buffers(&tracewell_base::Input::from_bytes("ring", ring.clone()), 2048, &mut copy)
        .unwrap();
    assert_eq!(copy, ring);
}

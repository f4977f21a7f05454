//! Providers that are missing or slow, that take arguments, or that tell their state.

use super::stand_in::SHOP;
use super::*;
use crate::etw::providers::guid_of_name;
use crate::etw::structures::code;
use crate::etw::tools::Etw;
use crate::provider::{EtwSettings, Provider, Source};

fn with_settings(name: &str, all: impl IntoIterator<Item = EtwSettings>) -> Options {
    let providers = all.into_iter().map(|etw| Provider { etw, ..Source::etw(name).into() }).collect();
    Options { providers, ..options("cpu") }
}

fn states(trace: &Trace) -> usize {
    trace
        .rows::<Event>()
        .unwrap()
        .iter()
        .filter(|event| trace.names.event_types[event.event].event_id == Some(6))
        .count()
}

#[test]
fn arguments_reach_a_process_that_starts_later_and_are_then_removed() {
    let windows = StandIn::default();
    let arguments = vec![("Rate".into(), "1".into())];
    record_while(&windows, with_settings("*Till", [EtwSettings { arguments, ..Default::default() }]), || {
        assert_eq!(windows.arguments_for_a_new_process(guid_of_name("Till")).unwrap(), b"Rate\x001\0");
    });
    assert!(windows.state().registry.keys().all(|key| key == "SOFTWARE"), "{:?}", windows.state().registry);
}

#[test]
fn only_a_strict_provider_stops_the_start() {
    let failing = || StandIn { shops_answer: Some(code::ACCESS_DENIED), ..StandIn::default() };
    for name in ["Shop", "NotInstalled"] {
        let (trace, _) = record(
            &failing(),
            with_settings(name, [EtwSettings { is_optional: true, ..Default::default() }]),
        );
        assert!(names_the_app(&trace) && has_diagnostic(&trace, "unavailable_provider"));
        let windows = failing();
        assert!(begin(&windows, &with_settings(name, [EtwSettings::default()])).is_err());
        assert!(windows.state().sessions.is_empty());
    }
}

#[test]
fn a_slow_provider_is_recorded() {
    let windows = StandIn { shops_answer: Some(code::TIMEOUT), ..StandIn::default() };
    assert!(has_price(&record(&windows, with_providers(&["etw:Shop"], options("cpu"))).0));
}

#[test]
fn a_provider_that_only_tells_its_state_is_off_meanwhile() {
    let only_state = EtwSettings { tells_only_state: true, state_at_end: Some(0x80), ..Default::default() };
    let (trace, _) = record(&StandIn::default(), with_settings("Shop", [only_state.clone()]));
    assert_eq!((has_price(&trace), states(&trace)), (false, 1));
    let (trace, _) = record(&StandIn::default(), with_settings("Shop", [EtwSettings::default(), only_state]));
    assert_eq!((has_price(&trace), states(&trace)), (true, 1));
}

#[test]
fn state_is_captured_at_the_start_on_demand_and_by_name() {
    let windows = StandIn::default();
    let settings = EtwSettings { state_at_start: Some(1), state_on_demand: Some(2), ..Default::default() };
    let (folder, mut running) = begin(&windows, &with_settings("Shop", [settings])).unwrap();
    let etw = Etw(&windows);
    etw.capture_state_on_demand(folder.path());
    let session = etw.session_of_recording(folder.path()).unwrap();
    etw.capture_state(&session, &[Source::etw(&SHOP.to_string()).into()]).unwrap();
    assert_eq!(states(&read(&windows, &running.end(&windows, true).unwrap(), &folder)), 3);
}

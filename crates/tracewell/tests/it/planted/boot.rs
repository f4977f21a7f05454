use serde_json::json;
use tracewell_etl::write::{Payload, Phase};

use super::{CODE, Machine, SYSTEM, assert_lacks, assert_says, cells, found};
use crate::compat::words;
use crate::support::Sandbox;

const PNP: u128 = 0x9c205a39_1250_487d_abd7_e831c6290539;
const SERVICES: u128 = 0x0063715b_eeda_4007_9429_ad526f62696e;
const WINLOGON: u128 = 0xdbe9b383_7cf3_4331_91cc_a3cb16a3b538;
const POLICY: u128 = 0xaea1b4fa_97d1_45f2_a64c_4d69fffd92c9;
const SHELL: u128 = 0x30336ed4_e327_447c_9de0_51b652c86108;

fn service(machine: &mut Machine, name: &str, state: u32, pid: u32) {
    machine.event(SERVICES, 105, |payload| payload.u32(0).u32(state).u32(2).u32(pid).utf16(name).utf16(""));
}

/// Somebody takes 30 s to type a password. Then a logon script runs, and after the desktop a program is busy for 2 s.
fn boot(script_ms: i64) -> Sandbox {
    let mut machine = Machine::new();
    let driver = |payload: Payload| payload.u16(4).bytes(b"d\0i\0s\0k\0");
    machine.at(100, SYSTEM).event(PNP, 210, driver);
    machine.at(400, SYSTEM).event(PNP, 211, |payload| driver(payload).u32(0));
    machine.process(Phase::Start, 1000, 10, "smss.exe");
    machine.process(Phase::Start, 3000, 20, "winlogon.exe");
    machine.process(Phase::Start, 3000, 30, "svchost.exe");
    service(machine.at(3100, SYSTEM), "gpsvc", 2, 0);
    service(machine.at(3300, SYSTEM), "gpsvc", 4, 30);
    machine.at(4000, 20).event(WINLOGON, 203, |payload| payload);
    machine.at(34_000, 20).event(WINLOGON, 204, |payload| payload);
    let subscriber = |payload: Payload| payload.u32(2).utf16("GPClient");
    machine.at(34_000, 20).event(WINLOGON, 805, subscriber);
    machine.at(34_100, 30).event(POLICY, 4019, |payload| payload.utf16("drives.cmd").utf16("").utf16(""));
    let done_ms = 34_100 + script_ms;
    machine.at(done_ms, 30).event(POLICY, 5019, |payload| payload.u32(0).u32(0).utf16("drives.cmd"));
    machine.at(done_ms + 100, 20).event(WINLOGON, 806, subscriber);
    machine.process(Phase::Start, done_ms + 900, 40, "explorer.exe");
    machine.at(done_ms + 1000, 40).event(SHELL, 9601, |payload| payload);
    machine.at(done_ms + 1900, 40).event(SHELL, 9602, |payload| payload);
    machine.0.sample_interval(100_000_000);
    for tick in 0..20 {
        for cpu in 0..tracewell_etl::write::Options::default().cpus {
            machine.at(done_ms + 1900 + 100 * tick, 40).0.on_cpu(cpu).sample(CODE);
        }
    }
    machine.end(done_ms + 20_000)
}

#[test]
fn a_boot_has_its_phases_and_the_steps_within_them() {
    let sandbox = boot(1000);
    assert_eq!(
        cells(&sandbox, "name, time_ns / 1000000, duration_ns / 1000000", "boot where kind = 'phase'"),
        json!([
            ["Pre Session Init", 0, 1000],
            ["Session Init", 1000, 2000],
            ["Winlogon Init", 3000, 33_000],
            ["Explorer Init", 36_000, 1000],
            ["Post Boot", 37_000, 2000]
        ])
    );
    assert_eq!(
        cells(&sandbox, "phase, name, duration_ns / 1000000", "boot where kind in ('driver', 'service')"),
        json!([["Pre Session Init", "disk", 300], ["Winlogon Init", "gpsvc", 200]])
    );
    assert_lacks(&sandbox, "slow_boot");
    assert_says(
        &sandbox.text(&words("xperf -i a.etl -a boot")),
        &[
            r#"bootDoneViaExplorer="37000" bootDoneViaPostBoot="49000""#,
            r#"<interval name="SMSSInit" startTime="1000" endTime="3000" duration="2000"/>"#,
            r#"name="gpsvc" transition="start" totalTransitionTimeDelta="200""#,
        ],
    );
}

#[test]
fn a_slow_logon_script_is_blamed_and_not_the_person_or_what_ran_it() {
    assert_says(&found(boot(12_000), "boot", "slow_boot"), &["drives.cmd", "GPClient", "Winlogon Init"]);
}

#[test]
fn a_later_session_is_no_boot() {
    let mut machine = Machine::new();
    machine.process(Phase::AtStart, 0, 10, "smss.exe");
    machine.process(Phase::Start, 1000, 11, "smss.exe");
    assert_eq!(cells(&machine.end(2000), "name", "boot"), json!([]));
}

#[test]
fn a_slow_service_is_found_with_what_its_thread_waited_for() {
    let mut machine = Machine::new();
    machine.process(Phase::AtStart, 0, 20, "services.exe");
    machine.process(Phase::AtStart, 0, 30, "updater.exe");
    machine.switch(90, 0, "", 20);
    service(machine.at(100, 20), "Updater", 2, 30);
    machine.switch(101, 20, "WrQueue", 30);
    machine.switch(102, 30, "DelayExecution", 0);
    machine.at(8098, 0).0.ready_from_dpc(30);
    machine.switch(8098, 0, "", 30);
    machine.at(8099, 30).0.ready(20);
    machine.switch(8099, 30, "WrQueue", 20);
    service(machine.at(8100, 20), "Updater", 4, 30);
    service(machine.at(8101, 20), "Broken", 2, 0);
    service(machine.at(8102, 20), "Broken", 1, 0);
    let sandbox = machine.end(8200);
    assert_eq!(
        cells(&sandbox, "service, outcome, pid, duration_ns / 1000000", "service_starts"),
        json!([["Updater", "running", 30, 8000], ["Broken", "failed", null, 1]])
    );
    assert_says(&sandbox.text(&words("xperf -i a.etl -a services")), &["Updater", "8000000"]);
    assert_says(&found(sandbox, "service_starts", "slow_service"), &["Updater", "thread 30", "a timer"]);
}

#[test]
fn a_boot_that_hangs_names_its_step_unless_it_waits_for_a_person() {
    let hung = |asks_for_password| {
        let mut machine = Machine::new();
        machine.process(Phase::Start, 1000, 10, "smss.exe");
        machine.process(Phase::Start, 3000, 20, "winlogon.exe");
        machine.at(5000, 20).event(WINLOGON, 805, |payload| payload.u32(2).utf16("GPClient"));
        if asks_for_password {
            machine.at(6000, 20).event(WINLOGON, 203, |payload| payload);
        }
        machine.end(120_000)
    };
    assert_says(&found(hung(false), "boot", "slow_boot"), &["GPClient", "had not ended"]);
    assert_lacks(&hung(true), "slow_boot");
}

#[test]
fn a_service_has_stopped_starting_once_it_pauses_or_its_process_ends() {
    let mut machine = Machine::new();
    machine.process(Phase::AtStart, 0, 30, "crashes.exe");
    service(machine.at(1000, SYSTEM), "Crashes", 2, 30);
    service(machine.at(1000, SYSTEM), "Pauses", 2, 0);
    service(machine.at(1100, SYSTEM), "Pauses", 7, 0);
    machine.process(Phase::End, 1200, 30, "crashes.exe");
    let sandbox = machine.end(30_000);
    assert_eq!(
        cells(&sandbox, "service, outcome, duration_ns / 1000000", "service_starts"),
        json!([["Crashes", "failed", 200], ["Pauses", "running", 100]])
    );
    assert_lacks(&sandbox, "slow_service");
}

use serde_json::json;
use tracewell_etl::write::{Payload, Phase};

use super::{CODE, Machine, SYSTEM, assert_lacks, assert_says, cells, exported, found};
use crate::compat::words;
use crate::scene::MS;
use crate::support::Sandbox;

const WIN32K: u128 = 0x8c416c79_d49b_4f01_a467_e56d3aa8234c;
const DXGKRNL: u128 = 0x802ec45a_1e99_4b83_9920_87c98277ba9d;
const DXGI: u128 = 0xca11c036_0102_4a2d_a6ad_f03cfed5d3c9;
const APP: u32 = 20;
const OTHER: u32 = 30;

fn desktop() -> Machine {
    let mut machine = Machine::new();
    machine.process(Phase::AtStart, 0, APP, "app.exe");
    machine.process(Phase::AtStart, 0, OTHER, "other.exe");
    machine
}

/// The window's thread waits 3 s for another process.
fn frozen(flags: u32) -> Sandbox {
    let mut machine = desktop();
    machine.switch(400, 0, "", APP);
    machine.at(450, APP).event(WIN32K, 2, |payload| payload.u32(OTHER).u32(APP));
    machine.switch(501, APP, "WrLpcReply", OTHER);
    machine.at(3499, OTHER).0.ready(APP);
    machine.switch(3499, OTHER, "WrQueue", APP);
    machine.0.stack(3499 * MS, &[CODE]);
    machine.at(3500, APP).event(WIN32K, 38, |payload| {
        payload.u32(flags).u32(3000).u32(0).u32(0).utf16("Edit").utf16("Main").utf16("").u32(0).u64(0)
    });
    machine.switch(3501, APP, "WrUserRequest", 0);
    machine.end(4000)
}

#[test]
fn a_frozen_window_leads_to_what_its_thread_waited_for() {
    let sandbox = frozen(0x8);
    assert_eq!(
        cells(&sandbox, "time_ns / 1000000, duration_ns / 1000000, tid, window_class", "ui_delays"),
        json!([[500, 3000, APP, "Main"]])
    );
    assert_eq!(
        cells(&sandbox, "process, duration_ns / 1000000", "window_focus"),
        json!([["other", 450], ["app", 3550]])
    );
    assert_says(&sandbox.text(&words("xperf -i a.etl -a focuschange")), &["app.exe", "3550000"]);
    assert_says(&sandbox.rows(&["explain", "a.etl"])[0]["command"].to_string(), &["chain", "--thread 20"]);
    assert_says(&found(sandbox, "ui_delays", "frozen_window"), &["app (20)", "other (30)"]);
    assert_lacks(&frozen(0), "frozen_window");
}

#[test]
fn a_wpa_profile_exports_the_delays_and_the_focus() {
    let sandbox = frozen(0x8);
    assert_says(
        &exported(&sandbox, "920e6241", &["Process", "Thread Id", "Delay Type", "Duration"]),
        &["app.exe (20),20"],
    );
    assert_says(
        &exported(&sandbox, "3c18eb9c", &["Process", "Thread Id", "End Time"]),
        &["other.exe (30),30"],
    );
}

fn queue(machine: &mut Machine, context: u64, number: u32) {
    machine.event(DXGKRNL, 178, |payload| payload.pointer(context).u32(0).u32(number).zeros(28));
}

/// Two processes submit at once every 100 ms, and the state that names their engine comes last.
fn gpu(app_ms: i64) -> Sandbox {
    let mut machine = desktop();
    for number in 1..=10 {
        let ms = 100 * i64::from(number - 1);
        for pid in [APP, OTHER] {
            let context = u64::from(pid);
            queue(machine.at(ms, pid), context, number);
            machine.at(ms, SYSTEM).versioned(DXGKRNL, 175, 1, |payload| {
                payload.pointer(context).pointer(context).u32(0).u64(0).u32(number).zeros(12)
            });
        }
        for (pid, end_ms) in [(APP, app_ms), (OTHER, app_ms + 10)] {
            machine.at(ms + end_ms, SYSTEM).versioned(DXGKRNL, 177, 1, |payload| {
                payload.pointer(pid.into()).u32(0).u64(0).u32(number).zeros(28)
            });
        }
    }
    machine
        .at(1000, SYSTEM)
        .versioned(DXGKRNL, 29, 1, |payload| payload.pointer(0).pointer(0xA).u32(0).pointer(0xD).zeros(12));
    for pid in [APP, OTHER] {
        machine.event(DXGKRNL, 32, |payload| payload.pointer(0xD).zeros(32).pointer(pid.into()).zeros(16));
    }
    machine.event(DXGKRNL, 250, |payload| payload.pointer(0xA).u32(0).u32(1).utf16(""));
    machine.end(1000)
}

#[test]
fn an_engine_runs_one_packet_at_a_time_and_a_full_one_is_found() {
    let sandbox = gpu(85);
    assert_eq!(
        cells(
            &sandbox,
            "engine, process, sum(duration_ns) / 1000000, sum(queued_ns) / 1000000",
            "gpu group by 1, 2"
        ),
        json!([["3d 0", "app", 850, 0], ["3d 0", "other", 100, 850]])
    );
    assert_says(
        &exported(&sandbox, "b859d131", &["Process", "A/N/E", "GPU Time", "Submitted To HW"]),
        &["app.exe (20),0/3d 0"],
    );
    assert_says(&found(sandbox, "gpu", "gpu_bound"), &["95%", "app (20)"]);
    assert_lacks(&gpu(30), "gpu_bound");
}

#[test]
fn a_hardware_queue_is_not_busy_while_it_waits_for_a_fence() {
    let mut machine = desktop();
    machine
        .at(0, APP)
        .versioned(DXGKRNL, 27, 1, |payload| payload.pointer(0).pointer(0xA).u32(0).pointer(0xD).zeros(12));
    machine.event(DXGKRNL, 30, |payload| payload.pointer(0xD).zeros(32).pointer(0xC).zeros(16));
    machine.event(DXGKRNL, 422, |payload| payload.pointers(&[0xC, 1, 0xE]));
    machine.at(10, APP).event(DXGKRNL, 244, |payload| payload.pointer(0xE).u32(1).zeros(20));
    queue(&mut machine, 0xE, 2);
    for (ms, number) in [(40, 1), (45, 2)] {
        machine
            .at(ms, SYSTEM)
            .event(DXGKRNL, 180, |payload| payload.pointer(0xE).u32(0).u32(number).zeros(8));
    }
    assert_eq!(cells(&machine.end(50), "time_ns, duration_ns", "gpu"), json!([[40 * MS, 5 * MS]]));
}

/// A frame every 16 ms, but for one. `is_dropped` takes each one's number.
fn frames(long_ms: i64, is_dropped: fn(u32) -> bool) -> Sandbox {
    let mut machine = desktop();
    let mut ms = 0;
    machine.switch(0, 0, "", APP);
    for number in 0..50 {
        if number == 25 {
            machine.switch(ms + 1, APP, "WrLpcReply", OTHER);
            machine.at(ms + long_ms - 1, OTHER).0.ready(APP);
            machine.switch(ms + long_ms - 1, OTHER, "WrQueue", APP);
        }
        ms += if number == 25 { long_ms } else { 16 };
        let present = |flags| move |payload: Payload| payload.pointer(0x5C).u32(flags).u32(1).zeros(8);
        machine.at(ms, APP).event(DXGI, 42, present(0));
        machine.event(WIN32K, 201, |payload| payload.zeros(20).u64(number.into()).u64(7).u64(1));
        machine.event(DXGI, 43, |payload| payload.u32(0));
        machine.event(DXGI, 42, present(1));
        machine.event(DXGI, 43, |payload| payload.u32(0));
        for &state in if is_dropped(number) { &[2, 6][..] } else { &[2, 3, 4, 5, 6] } {
            machine.event(WIN32K, 301, |payload| {
                payload.zeros(12).u32(number).u64(0).u32(state).zeros(8).u64(7).u64(1)
            });
        }
    }
    machine.end(ms)
}

#[test]
fn a_stutter_is_found_with_what_held_up_its_frame() {
    let sandbox = frames(1500, |_| false);
    assert_eq!(
        cells(&sandbox, "count(*), max(duration_ns), sum(dropped)", "frames"),
        json!([[50, 1500 * MS, 0]])
    );
    assert_says(&found(sandbox, "frames", "stutter"), &["app (20)", "other (30)"]);
    assert_lacks(&frames(16, |_| false), "stutter");
}

#[test]
fn frames_that_the_compositor_discards_are_dropped() {
    let sandbox = frames(16, |number| number % 2 == 1);
    assert_eq!(cells(&sandbox, "sum(dropped)", "frames"), json!([[25]]));
    assert_says(&sandbox.text(&["explain", "a.etl"]), &["51% of the frames of app"]);
}

#[test]
fn a_frame_that_waits_for_a_busy_thread_of_its_program_stutters() {
    const WORKER: u32 = 999;
    let waited = |is_worker_busy: bool| {
        let mut machine = desktop();
        machine.0.thread(Phase::AtStart, APP, WORKER, "");
        machine.switch(0, 0, "", APP);
        let mut ms = 0;
        for number in 0..50 {
            if number == 25 {
                machine.switch(ms + 1, APP, "UserRequest", WORKER);
                if !is_worker_busy {
                    machine.switch(ms + 2, WORKER, "WrQueue", 0);
                    machine.switch(ms + 1497, 0, "", WORKER);
                }
                machine.0.at((ms + 1498) * MS).by(APP, WORKER).ready(APP);
                machine.switch(ms + 1499, WORKER, "WrQueue", APP);
            }
            ms += if number == 25 { 1500 } else { 16 };
            machine.at(ms, APP).event(DXGI, 42, |payload| payload.pointer(0x5C).u32(0).u32(1).zeros(8));
            machine.event(DXGI, 43, |payload| payload.u32(0));
        }
        machine.end(ms)
    };
    assert_says(&found(waited(true), "frames", "stutter"), &["thread 999"]);
    assert_lacks(&waited(false), "stutter");
}

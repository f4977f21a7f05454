use serde_json::json;
use tracewell_etl::write::{Payload, Phase};
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Event, EventType};

use super::{CODE, DRIVER, Machine, SYSTEM, assert_lacks, assert_says, cells, exported, found};
use crate::compat::words;
use crate::scene::MS;
use crate::support::Sandbox;

const PROCESSOR_POWER: u128 = 0x0f67e49f_fe51_4e9f_b490_6f2948cc6027;
const APP: u32 = 20;

fn with_app() -> Machine {
    let mut machine = Machine::new();
    machine.process(Phase::AtStart, 0, APP, "app.exe");
    machine
}

/// Ten opens, each of 20 ms and then a scan.
fn scanned(scan_ms: i64) -> Sandbox {
    let mut machine = with_app();
    for ms in (0..1000).step_by(100) {
        machine
            .at(ms, APP)
            .kernel(0x0440, |payload| payload.pointers(&[1, 2]).u32(APP).zeros(12).utf16(r"\a.txt"));
        machine.at(ms + 20, APP).kernel(0x044C, |payload| payload.pointers(&[1, 0]).u32(0));
        let callback = |payload: Payload| payload.pointers(&[DRIVER, 2, 0, 1, 3]).u32(0);
        machine.kernel(0x0461, callback);
        machine.0.stack((ms + 20) * MS, &[CODE]);
        let began = machine.0.ticks((ms + 20) * MS);
        machine.at(ms + 20 + scan_ms, APP).kernel(0x0463, |payload| callback(payload.u64(began)));
    }
    machine.at(990, APP).kernel(0x0122, |payload| payload.u32(3).u32(0).pointers(&[DRIVER, 2, 1]).u32(9));
    machine.at(997, APP).kernel(0x0123, |payload| payload.pointer(1).u32(9));
    machine.end(1000)
}

#[test]
fn a_filter_has_its_share_of_file_time() {
    let sandbox = scanned(60);
    assert_eq!(
        cells(
            &sandbox,
            "module, kind, operation, path, count(stack), sum(duration_ns)",
            "minifilters group by 1, 2, 3, 4"
        ),
        json!([["scanner.sys", "post", "open", r"\a.txt", 10, 600 * MS]])
    );
    assert_eq!(sandbox.text(&words("xperf -i a.etl -a minifilterdelay -min 60000")).lines().count(), 11);
    assert_says(&sandbox.text(&words("xperf -i a.etl -a drvdelay")), &["scanner", "7000", "read"]);
    assert_says(
        &exported(&sandbox, "1fe3bbaa", &["Mini-Filter Driver", "File Name", "Duration"]),
        &[r"scanner.sys,\a.txt"],
    );
    assert_says(&found(sandbox, "minifilters", "slow_filter"), &["scanner", "75% of file time"]);
    assert_lacks(&scanned(1), "slow_filter");
}

/// Every 2 ms an event is opened, and a file is opened and closed. The types are named last.
fn handles(closes_events: bool) -> Sandbox {
    let mut machine = with_app();
    let handle = |value, kind| move |payload: Payload| payload.pointer(9).u32(value).u16(kind).utf16("");
    for number in 0..500 {
        let ms = 2 * i64::from(number);
        machine.at(ms, APP).kernel(0x1120, handle(8 + 4 * number, 16));
        machine.0.stack(ms * MS, &[CODE + 16, CODE]);
        machine.at(ms + 1, APP).kernel(0x1120, handle(4, 37));
        machine.kernel(0x1121, handle(4, 37));
        if closes_events {
            machine.kernel(0x1121, handle(8 + 4 * number, 16));
        }
    }
    // The kernel's own handle is opened in one process and closed in another.
    machine.kernel(0x1120, handle(0x8000_0004, 37));
    machine.at(1000, SYSTEM).kernel(0x1121, handle(0x8000_0004, 37));
    for (kind, name) in [(16, "Event"), (37, "File")] {
        machine.kernel(0x1125, |payload| payload.u16(kind).u16(0).utf16(name));
    }
    machine.end(3000)
}

#[test]
fn a_growing_type_of_handle_is_found_with_its_stack() {
    let sandbox = handles(false);
    assert_eq!(
        cells(&sandbox, "pid, type, sum(outstanding)", "handles group by 1, 2"),
        json!([[SYSTEM, "File", 0], [APP, "Event", 500], [APP, "File", 0]])
    );
    let stacks = sandbox.rows(&["stacks", "a.etl", "--source", "handles"]);
    assert_eq!(stacks[0]["exc"].as_f64(), Some(500.0), "{stacks:?}");
    assert_says(
        &exported(&sandbox, "7b47975b", &["Owning Process", "Handle Type", "Create Stack", "Close Time"]),
        &["app.exe (20),Event"],
    );
    assert_says(
        &found(sandbox, "handles", "handle_leak"),
        &["app (20)", "500 Event handles", "100% of it was taken in app"],
    );
    assert_lacks(&handles(true), "handle_leak");
}

#[test]
fn a_growing_tag_of_pool_is_found_whoever_frees_the_others() {
    let mut machine = with_app();
    let block = |tag: &'static [u8], address| {
        move |payload: Payload| payload.u32(0).bytes(tag).pointers(&[100_000, address])
    };
    for ms in (0..2000).step_by(10) {
        machine.at(ms, APP).kernel(0x0E20, block(b"Lea\xEB", 1_000_000 * (2 + ms as u64)));
        machine.0.stack(ms * MS, &[DRIVER, CODE]);
        machine.0.at(ms * MS + MS / 2);
        machine.kernel(0x0E20, block(b"Ok  ", 1));
        machine.0.by(SYSTEM, SYSTEM);
        machine.kernel(0x0E22, block(b"Ok  ", 1));
    }
    let sandbox = machine.end(2000);
    assert_eq!(
        cells(&sandbox, "type, sum(bytes)", "pool group by 1"),
        json!([["Leak", 20_000_000], ["Ok", 0]])
    );
    let dump = sandbox.text(&words("xperf -i a.etl"));
    assert_eq!(dump.lines().filter(|line| line.contains("PoolAlloc") && line.ends_with("Leak")).count(), 200);
    assert_says(&found(sandbox, "pool", "pool_leak"), &["tag Leak"]);
}

fn clocked(later_mhz: u32) -> Sandbox {
    let mut machine = with_app();
    let speed = |mhz| move |payload: Payload| payload.u32(0).u32(mhz).u16(0).u8(0);
    machine.at(0, APP).event(PROCESSOR_POWER, 10, speed(4000));
    machine.kernel(0x1239, |payload| payload.u32(2).zeros(12));
    machine.at(100, APP).kernel(0x123A, |payload| payload.u32(2).u32(0));
    machine.at(200, APP).event(PROCESSOR_POWER, 10, speed(later_mhz));
    machine.end(1000)
}

#[test]
fn a_busy_cpu_with_a_slow_clock_is_found() {
    let sandbox = clocked(800);
    assert_eq!(
        cells(&sandbox, "duration_ns / 1000000, frequency_mhz, state", "cpu_frequency"),
        json!([[100, 4000, "idle 2"], [100, 4000, "running"], [800, 800, "running"]])
    );
    assert_says(&found(sandbox, "cpu_frequency", "slow_clock"), &["800 MHz", "4000 MHz"]);
    assert_lacks(&clocked(3500), "slow_clock");
}

#[test]
fn linux_names_the_cpu_in_its_power_events() {
    let mut writer = TraceWriter::default();
    for (ms, name, state) in
        [(0, "cpu_frequency", 2_400_000), (10, "cpu_idle", 1), (30, "cpu_idle", u32::MAX)]
    {
        let event = writer.event_type(&EventType {
            provider: "power".into(),
            name: name.into(),
            ..EventType::default()
        });
        let fields = Some(json!({"state": state, "cpu_id": 3}).to_string());
        writer.push(&Event {
            time_ns: ms * MS,
            thread: None,
            cpu: Some(0),
            event,
            fields,
            payload: None,
            stack: None,
        });
    }
    writer.manifest.duration_ns = 35 * MS;
    let analysis = tracewell_analysis::Analysis::new(writer.seal().unwrap());
    let mut rows = Vec::new();
    let scan = tracewell_analysis::views::power::CPU_IDLE.whole(&analysis).unwrap();
    scan.for_each_row(&["cpu", "duration_ns", "frequency_mhz", "state"], |row| {
        rows.push(json!([
            row.int("cpu"),
            row.int("duration_ns"),
            row.int("frequency_mhz"),
            row.text("state")
        ]));
        tracewell_analysis::Result::Ok(())
    })
    .unwrap();
    assert_eq!(rows, [json!([3, 20 * MS, 2400, "idle 1"]), json!([3, 5 * MS, 2400, "running"])]);
}

/// Five hundred handles and blocks are taken from `start_ms` on, perhaps each in place of an older one.
fn taken(start_ms: i64, every_ms: i64, replaces: bool) -> Sandbox {
    let mut machine = with_app();
    for number in 0..500_u32 {
        machine.at(start_ms + every_ms * i64::from(number), APP);
        let hooks = [(0x1120, 0x0E20, 1), (0x1121, 0x0E22, 5000)];
        for &(of_handle, of_block, first) in &hooks[..1 + usize::from(replaces)] {
            let value = 4 * (first + number);
            machine.kernel(of_handle, |payload| payload.pointer(9).u32(value).u16(16).utf16(""));
            let address = 1_000_000 * u64::from(value);
            machine.kernel(of_block, |payload| payload.u32(0).bytes(b"Leak").pointers(&[100_000, address]));
        }
    }
    machine.end(60_000)
}

#[test]
fn a_cache_or_a_burst_is_no_leak() {
    let kinds = |sandbox: Sandbox| -> Vec<String> {
        let problems =
            sandbox.rows(&["explain", "a.etl"]).into_iter().filter(|row| row["severity"] == "problem");
        problems.map(|row| row["kind"].as_str().unwrap().to_owned()).collect()
    };
    assert_eq!(kinds(taken(0, 120, false)), ["handle_leak", "pool_leak"]);
    for sandbox in [taken(0, 120, true), taken(59_000, 1, false), taken(0, 20, false)] {
        assert_eq!(kinds(sandbox), [""; 0]);
    }
}

#[test]
fn a_filter_within_a_read_is_its_cause_and_one_that_never_returns_is_found() {
    let callback = |payload: Payload| payload.pointers(&[DRIVER, 2, 0, 1, 3]).u32(0);
    let filtered = |last_ms| {
        let mut machine = with_app();
        for ms in (0..last_ms).step_by(100) {
            machine
                .at(ms, APP)
                .kernel(0x0440, |payload| payload.pointers(&[1, 2]).u32(APP).zeros(12).utf16(r"\a.txt"));
            machine.kernel(0x0460, callback);
            let began = machine.0.ticks(ms * MS);
            machine.at(ms + 60, APP).kernel(0x0462, |payload| callback(payload.u64(began)));
            machine.at(ms + 61, APP).kernel(0x044C, |payload| payload.pointers(&[1, 0]).u32(0));
        }
        machine
    };
    assert_says(&found(filtered(1000).end(1000), "minifilters", "slow_filter"), &["98% of file time"]);
    let mut stuck = filtered(100);
    stuck.at(2000, APP).kernel(0x0460, callback);
    assert_says(&found(stuck.end(20_000), "minifilters", "slow_filter"), &["scanner", "had not left"]);
}

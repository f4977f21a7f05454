//! perf's less usual recordings: hybrid CPUs, groups, deferred stacks, off-CPU time, and sparse text.

use serde_json::{Value, json};
use tracewell_etl::write::Payload;

use super::json::answer;
use crate::compat::words;
use crate::samples::perf_record;
use crate::support::Sandbox;

/// An id, an address, a task, a time, a period and a call chain.
const FIELDS: u64 = 0x1_0127;
const WITH_READINGS: u64 = 1 << 4;
const WITH_RAW: u64 = 1 << 10;
const GROUP_WITH_IDS: u64 = 0b1100;
const KERNEL: u64 = -128_i64 as u64;
const USER: u64 = -512_i64 as u64;

fn numbers(values: &[u64]) -> Payload {
    Payload::new(true).pointers(values)
}

/// The records that define and name the event `id`.
fn event(id: u64, name: &str, fields: u64) -> Vec<u8> {
    let attr =
        Payload::new(true).u32(0).u32(112).pointers(&[id, 1000, fields, GROUP_WITH_IDS]).zeros(72).u64(id);
    [perf_record(64, &attr), perf_record(78, &numbers(&[2, id]).utf8(name).aligned())].concat()
}

/// `rest` follows the period.
fn sample(id: u64, time: u64, period: u64, rest: &[u64]) -> Vec<u8> {
    perf_record(9, &numbers(&[id, 0x10, 7 << 32 | 7, time, period]).pointers(rest))
}

fn pipe(records: &[Vec<u8>]) -> Sandbox {
    Sandbox::with("a", [b"PERFILE2".to_vec(), numbers(&[16]).to_vec(), records.concat()].concat())
}

fn totals(sandbox: &Sandbox) -> Value {
    let rows = sandbox.rows(&["sql", "select event, count(*) n, sum(weight) w from samples group by 1", "a"]);
    rows.iter().map(|row| json!([row["event"], row["n"], row["w"]])).collect()
}

#[test]
fn each_kind_of_core_adds_to_one_profile() {
    let events = [event(1, "cpu_atom/cycles/P", FIELDS), event(2, "cpu_core/cycles:ppp/", FIELDS)];
    let data =
        pipe(&[events.concat(), sample(1, 10, 3, &[0]), sample(2, 20, 40, &[0]), sample(2, 30, 40, &[0])]);
    let script = "a 7 1.0: 3 cpu_atom/cycles/P: 10 f (a)\na 7 2.0: 40 cpu_core/cycles/P: 10 f (a)\na 7 3.0: 40 cpu_core/cycles/P: 10 f (a)\n";
    for sandbox in [data, Sandbox::with("a", script)] {
        assert_eq!(totals(&sandbox), json!([["cycles", 3, 83]]));
    }
}

#[test]
fn each_counter_of_a_group_gets_what_it_counted_since_the_sample_before() {
    let events =
        [event(1, "cycles", FIELDS | WITH_READINGS), event(2, "page-faults", FIELDS | WITH_READINGS)];
    let read = |time, cycles, faults| sample(1, time, 1000, &[2, cycles, 1, faults, 2, 0]);
    let sandbox = pipe(&[events.concat(), read(10, 1000, 4), read(20, 2100, 4), read(30, 3000, 9)]);
    assert_eq!(totals(&sandbox), json!([["cycles", 3, 3000], ["page-faults", 2, 9]]));
}

#[test]
fn a_deferred_call_chain_joins_its_sample() {
    let deferred =
        |time, cookie| sample(1, time, 1, &[4, KERNEL, 0xFFFF_8000_0000_0010, -640_i64 as u64, cookie]);
    let user_part = perf_record(22, &numbers(&[77, 2, 0x20, 0x30]));
    let whole = sample(1, 5, 1, &[5, KERNEL, 0xFFFF_8000_0000_0010, USER, 0x20, 0x30]);
    let sandbox = pipe(&[event(1, "cycles", FIELDS), whole, deferred(10, 77), user_part, deferred(20, 78)]);
    let rows = sandbox.rows(&words("report samples a"));
    assert_eq!(rows.iter().map(|row| row["stack"].as_array().unwrap().len()).collect::<Vec<_>>(), [3, 3, 1]);
    assert!(sandbox.run(&words("stacks a")).stderr.contains("put off"));
}

#[test]
fn off_cpu_samples_are_times_and_do_not_stretch_the_trace() {
    let false_time = !0 << 32;
    let on_cpu = [event(1, "cycles", FIELDS), sample(1, 1000, 1, &[0]), sample(1, 3000, 1, &[0])].concat();
    let embedded =
        numbers(&[2, 0, 0, false_time, 1, 0]).u32(44).u32(7).u32(7).pointers(&[500, 2, USER, 0x20]).u32(0);
    let script = "a 7 0.000001000: 1 cycles:\n\na 7 0.000003000: 1 cycles:\n\na 7 18446744069.414584320: 500 offcpu-time:\n\t20 f (a)\n";
    for sandbox in [
        pipe(&[on_cpu.clone(), event(2, "offcpu-time", FIELDS), sample(2, false_time, 500, &[0])]),
        pipe(&[on_cpu, event(2, "offcpu-time", FIELDS | WITH_RAW), perf_record(9, &embedded)]),
        Sandbox::with("a", script),
    ] {
        assert_eq!(totals(&sandbox), json!([["cycles", 2, 2], ["offcpu-time", 1, 500]]));
        assert_eq!(sandbox.json(&words("info a"))["duration_ns"], 2000);
        assert!(sandbox.text(&words("stacks a --event offcpu-time")).contains("500 ns"));
    }
}

#[test]
fn a_bracket_in_a_commands_name_is_no_cpu() {
    let script = "pool [io] 512 cycles:\n\t10 leaf\n\t20 root\n\npool [io] 512 [003] 9 cycles:\n\t10 leaf\n";
    assert_eq!(
        answer(script, "report samples a", "process tid weight"),
        json!([["pool [io]", 512, 1], ["pool [io]", 512, 9]])
    );
}

#[test]
fn samples_from_before_an_exec_stay_with_their_program() {
    let tasks = ["perf-exec 7/7", "sh 7/7", "sh 7/7", "app 7/7", "pool 7/8", "app 7/7", ":9 9/9", "late 9/9"];
    let script: String = (1..)
        .zip(tasks)
        .map(|(second, task)| format!("{task} {second}.000000: 1 cycles: 10 f (a)\n"))
        .collect();
    assert_eq!(
        answer(script, "report samples a --by process --sort process", "process count"),
        json!([["app", 3], ["late", 2], ["sh", 3]])
    );
}

#[test]
fn times_since_the_sample_before_are_added_up() {
    for (printed, expected) in [
        ([0, 5, 4, 6, 3], [0, 5, 9, 15, 18]),
        // Two texts of `--reltime`, joined.
        ([0, 5, 9, 0, 4], [0, 0, 4, 5, 9]),
    ] {
        let script = printed.map(|micros| format!("a 7 0.{micros:06}: 1 cycles: 10 f (a)\n")).concat();
        assert_eq!(
            answer(script, "report samples a", "time_ns"),
            json!(expected.map(|micros| [micros * 1000]))
        );
    }
}

#[test]
fn a_tracepoint_with_no_system_has_its_fields() {
    let script = "app 5 [001] 1.5: kmalloc: ptr=(nil) bytes_req=64\n";
    assert_eq!(
        answer(script, "events a --provider tracepoint", "event fields"),
        json!([["kmalloc", {"ptr": "(nil)", "bytes_req": 64}]])
    );
}

#[test]
fn a_profile_of_only_idle_cpus_says_so() {
    let idle = "swapper 0 [000] 1.0: 10 cpu-clock:\n\tffffffff81000030 idle ([kernel.kallsyms])\n\n";
    let idle_data = pipe(&[event(1, "cycles", FIELDS), perf_record(9, &numbers(&[1, 0x10, 0, 5, 1, 0]))]);
    let says_so =
        |sandbox: Sandbox| sandbox.run(&words("stacks a")).stderr.contains("Every sample is of an idle CPU");
    assert!(says_so(Sandbox::with("a", idle)) && says_so(idle_data));
    assert!(!says_so(Sandbox::with("a", format!("{idle}app 7 [001] 1.1: 10 cpu-clock:\n\t10 f (a)\n"))));
}

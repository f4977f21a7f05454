//! Context switches and wake-ups.

use tracewell_etl::write::{Leaves, Options, Phase};
use tracewell_model::Trace;
use tracewell_model::tables::{Slice, Wait};

use crate::support::*;

const WORKER: u32 = 108;
const BLOCKS: Leaves = Leaves::Waiting("UserRequest");
const SLEEPS: Leaves = Leaves::Waiting("DelayExecution");

fn two_threads() -> Etl {
    let mut etl = app(Options::default());
    etl.thread(Phase::AtStart, PID, WORKER, "worker");
    etl
}

fn tid(trace: &Trace, thread: Option<tracewell_model::ThreadId>) -> u32 {
    thread.map_or(0, |thread| trace.names.threads[thread].tid.unwrap())
}

fn slices(trace: &Trace) -> Vec<(u32, i64, i64)> {
    let rows = trace.rows::<Slice>().unwrap().into_iter();
    rows.map(|row| (tid(trace, row.thread), row.time_ns / MS, row.duration_ns / MS)).collect()
}

/// Those that begin and end in the trace.
fn waits(trace: &Trace) -> Vec<String> {
    let rows = trace.rows::<Wait>().unwrap().into_iter().filter(|row| !row.clipped).map(|row| {
        let waker = row.woken_by.map_or(tid(trace, row.waker).to_string(), |by| trace.names.text(by).into());
        let why = if row.preempted { "preempted" } else { trace.names.text(row.reason.unwrap()) };
        let [time, duration, ready] = [row.time_ns, row.duration_ns, row.ready_ns.unwrap()].map(|ns| ns / MS);
        format!("{} {time}+{duration} ready {ready} {why} by {waker}", tid(trace, row.thread))
    });
    rows.collect()
}

#[test]
fn a_wait_has_its_own_stack_and_its_wakers() {
    let mut etl = two_threads();
    etl.at(MS).by(PID, WORKER).switch_from(TID, BLOCKS);
    etl.at(5 * MS).ready(TID).stack(5 * MS, &[KERNEL + 1]);
    etl.at(7 * MS).on_cpu(1).by(PID, TID).switch_from(0, Leaves::Preempted).stack(7 * MS, &[KERNEL + 2]);
    // Both user halves come after the wait has its row.
    etl.at(8 * MS).stack(7 * MS, &[APP + 3]).on_cpu(0).by(PID, WORKER).stack(5 * MS, &[APP + 4]);
    rundown(etl.at(10 * MS), Phase::AtEnd);
    let trace = import(etl);
    assert_eq!(waits(&trace), ["104 1+6 ready 2 UserRequest by 108"]);
    let wait = trace.rows::<Wait>().unwrap().into_iter().find(|wait| !wait.clipped).unwrap();
    assert_eq!(describe(&trace.names, wait.stack), "app+3 ntoskrnl+2");
    assert_eq!(describe(&trace.names, wait.waker_stack), "app+4 ntoskrnl+1");
    assert_eq!(slices(&trace), [(TID, 0, 1), (WORKER, 1, 9), (TID, 7, 3)]);
    assert_eq!(diagnostics(&trace), []);
}

#[test]
fn compact_switches_give_the_same_rows_as_whole_ones() {
    // The CPU, the time, who leaves and why, and who follows. The gaps call for all four forms of entry.
    let switches = [
        (0, 1, 0, Leaves::Preempted, TID),
        (0, 2, TID, SLEEPS, 0),
        (0, 3, 0, Leaves::Preempted, WORKER),
        (1, 20, 0, Leaves::Preempted, TID),
        (0, 40, WORKER, Leaves::Preempted, 0),
        (0, 50, 0, Leaves::Preempted, WORKER),
        (1, 60, TID, BLOCKS, 0),
        (0, 70, WORKER, Leaves::Terminated, TID),
        (0, 80, TID, BLOCKS, 0),
    ];
    let [mut whole, mut compact] = [(); 2].map(|()| {
        let mut etl = two_threads();
        etl.on_cpu(2).at(19 * MS).by(PID, WORKER).ready_from_dpc(TID).at(65 * MS).ready(TID);
        etl
    });
    for (cpu, time, old, leaves, new) in switches {
        whole.on_cpu(cpu).at(time * MS).by(PID, new).switch_from(old, leaves);
    }
    for (cpu, until, range) in [(0, 45, 0..45), (0, 80, 45..81), (1, 80, 0..81)] {
        let own = switches.iter().filter(|switch| switch.0 == cpu && range.contains(&switch.1));
        let batch: Vec<_> = own.map(|switch| (switch.1 * MS, switch.2, switch.3)).collect();
        compact.on_cpu(cpu).at(until * MS).compact_switches(&batch);
    }
    for trace in [whole, compact].map(import) {
        let expected = [
            "104 2+18 ready 1 DelayExecution by timer",
            "108 40+10 ready 10 preempted by 0",
            "104 60+10 ready 5 UserRequest by 108",
        ];
        assert_eq!(waits(&trace), expected);
        assert_eq!(
            slices(&trace),
            [(TID, 1, 1), (WORKER, 3, 37), (TID, 20, 40), (WORKER, 50, 20), (TID, 70, 10)]
        );
        assert_eq!(trace.names.processes.last().unwrap().cpu_ns, Some(108 * MS));
    }
}

#[test]
fn time_around_a_missing_switch_is_in_no_row() {
    let mut etl = two_threads();
    etl.at(MS).by(PID, TID).switch_from(0, Leaves::Preempted);
    etl.at(5 * MS).by(0, 0).switch_from(WORKER, BLOCKS);
    assert_eq!(slices(&import(etl)), []);
}

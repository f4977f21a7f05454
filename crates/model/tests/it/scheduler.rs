use tracewell_model::tables::{Slice, Thread, Wait};
use tracewell_model::{Departure, Scheduler, TraceWriter, Wake};

#[test]
fn a_wait_runs_from_switch_out_to_switch_in_and_names_its_waker() {
    let w = &mut TraceWriter::default();
    let mut scheduler = Scheduler::default();
    let thread = w.thread(1);
    let waker = Some(w.thread(2));
    scheduler.switch_out(w, 10, 0, thread, Departure::default());
    scheduler.wake(18, thread, Wake { waker, ..Wake::default() });
    scheduler.wake(19, thread, Wake::default());
    let wait = scheduler.switch_in(w, 20, 1, thread, None).unwrap();
    let stack = w.broken_root();
    w.set_stack(wait.stack_column("waker_stack"), stack);
    scheduler.switch_out(w, 21, 1, thread, Departure { preempted: true, ..Departure::default() });
    scheduler.finish(w, 30);

    let trace = std::mem::take(w).seal().unwrap();
    let slices: Vec<_> = trace
        .rows::<Slice>()
        .unwrap()
        .iter()
        .map(|row| (row.time_ns, row.duration_ns, row.clipped))
        .collect();
    assert_eq!(slices, [(0, 10, true), (20, 1, false)]);
    let waits = trace.rows::<Wait>().unwrap();
    let facts: Vec<_> = waits
        .iter()
        .map(|row| (row.time_ns, row.duration_ns, row.ready_ns, row.waker, row.clipped))
        .collect();
    assert_eq!(facts, [(10, 10, Some(2), waker, false), (21, 9, Some(9), None, true)]);
    assert_eq!((waits[0].stack, waits[0].waker_stack), (None, Some(stack)));
}

#[test]
fn an_unseen_waker_is_named_only_for_a_wait_that_ended_with_no_wake_up() {
    let w = &mut TraceWriter::default();
    let mut scheduler = Scheduler::default();
    let (thread, timer) = (w.thread(1), Some(w.name("timer")));
    let sleep = Departure { unseen_waker: timer, ..Departure::default() };
    scheduler.switch_out(w, 10, 0, thread, sleep);
    assert!(scheduler.is_blocked(thread));
    scheduler.switch_in(w, 20, 0, thread, None);
    scheduler.switch_out(w, 30, 0, thread, sleep);
    scheduler.wake(38, thread, Wake::default());
    assert!(!scheduler.is_blocked(thread));
    scheduler.switch_in(w, 40, 0, thread, None);
    scheduler.switch_out(w, 50, 0, thread, sleep);
    scheduler.finish(w, 60);

    let waits = std::mem::take(w).seal().unwrap().rows::<Wait>().unwrap();
    let endings: Vec<_> = waits.iter().map(|row| (row.woken_by, row.ready_ns)).collect();
    assert_eq!(endings, [(timer, None), (None, Some(2)), (None, None)]);
}

#[test]
fn whatever_is_missing_a_threads_rows_never_overlap_or_leave_its_life() {
    for seed in 0..50 {
        let w = &mut TraceWriter::default();
        let mut scheduler = Scheduler::default();
        let mut random = fastrand::Rng::with_seed(seed);
        let lives = [(None, None), (Some(100), None), (None, Some(700)), (Some(200), Some(600))];
        let threads =
            lives.map(|(start_ns, end_ns)| w.add_thread(Thread { start_ns, end_ns, ..Thread::default() }));
        for step in 0..200 {
            let time_ns = step * 5 + random.i64(0..8);
            let cpu = random.u16(..2);
            let thread = threads[random.usize(..4)];
            match random.u8(..3) {
                0 => scheduler.switch_out(
                    w,
                    time_ns,
                    cpu,
                    thread,
                    Departure { preempted: random.bool(), ..Departure::default() },
                ),
                1 => _ = scheduler.switch_in(w, time_ns, cpu, thread, None),
                _ => scheduler.wake(time_ns, thread, Wake::default()),
            }
        }
        scheduler.finish(w, 1010);
        let trace = std::mem::take(w).seal().unwrap();
        let waits = trace.rows::<Wait>().unwrap();
        assert!(
            !waits.is_empty()
                && waits.iter().all(|row| (0..=row.duration_ns).contains(&row.ready_ns.unwrap_or(0)))
        );
        let slices =
            trace.rows::<Slice>().unwrap().into_iter().map(|row| (row.thread, row.time_ns, row.duration_ns));
        let mut rows: Vec<_> =
            slices.chain(waits.iter().map(|row| (row.thread, row.time_ns, row.duration_ns))).collect();
        rows.sort();
        for (thread, (start_ns, end_ns)) in threads.into_iter().zip(lives) {
            let own = rows.iter().filter(|row| row.0 == Some(thread));
            let last_ns = own.fold(start_ns.unwrap_or(0), |free_ns, &(_, time_ns, duration_ns)| {
                assert!(time_ns >= free_ns && duration_ns >= 0, "seed {seed}");
                time_ns + duration_ns
            });
            assert!(last_ns <= end_ns.unwrap_or(1010), "seed {seed}");
        }
    }
}

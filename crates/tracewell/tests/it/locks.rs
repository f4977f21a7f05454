//! Locks that only their behaviour or their names show, and waits that are no hold-up.

use tracewell_model::tables::{Contention, Gc, Sample, SampleKind, Span, Wait};
use tracewell_model::{Address, ThreadId};

use crate::explain::first_finding;
use crate::scene::{MS, Scene};
use crate::support::{Sandbox, column, row};

fn has_problem(sandbox: &Sandbox) -> bool {
    sandbox.rows(&["explain", "a.twl"]).iter().any(|finding| finding["severity"] == "problem")
}

/// Four threads, each of which waits in `waiting` until the one before it has slept in `holding`.
fn convoy(waiting: &str, holding: &str) -> Sandbox {
    let mut scene = Scene::new();
    let threads: Vec<ThreadId> = (11..15).map(|tid| scene.thread("app", 10, tid)).collect();
    for turn in 0..20_usize {
        let (thread, start) = (threads[turn % 4], turn as i64 * 50);
        if turn > 0 {
            scene.wait(thread, (start - 150).max(0)..start, waiting, Some(threads[(turn + 3) % 4]));
        }
        scene.wait(thread, start..start + 50, holding, None);
    }
    scene.save()
}

#[test]
fn threads_that_hand_something_on_to_each_other_queue_for_a_lock() {
    for (waiting, lock) in [
        ("app!serve;app!enter;libc!syscall", "the lock in app!enter"),
        ("app!serve;ntdll!RtlEnterCriticalSection", "the mutex in app!serve"),
    ] {
        let sandbox = convoy(waiting, "app!serve;app!fetch;libc!nanosleep");
        let told = first_finding(&sandbox, "a.twl", "long_wait");
        assert!(told.contains(&format!("4 threads waited 2.70 s for {lock}, held in app!fetch")), "{told}");
        let locks = sandbox.rows(&["report", "locks", "a.twl"]);
        assert_eq!(
            (column(&locks, "duration_ns"), column(&locks, "count")),
            ([2700 * MS].into(), [19].into())
        );
        let holders = sandbox.rows(&["stacks", "a.twl", "--source", "lock_holders"]);
        assert_eq!(row(&holders, "name", "app!fetch")["inc"], 950 * MS);
    }
}

#[test]
fn a_lock_does_not_cost_what_its_holders_helper_does_for_others() {
    let mut scene = Scene::new();
    let [main, holder] = [10, 11].map(|tid| scene.thread("app", 10, tid));
    scene.launch(main);
    scene.run(holder, 300..700, "app!worker;app!hold;app!spin");
    scene.run(main, 0..300, "app!main;app!parse;app!spin");
    scene.wait(main, 300..700, "app!main;libc!pthread_mutex_lock", Some(holder));
    scene.run(main, 700..1000, "app!main;app!draw;app!spin");
    let findings = scene.save().rows(&["explain", "a.twl"]);
    assert_eq!(row(&findings, "kind", "long_wait")["cost_ns"], 400 * MS);
}

#[test]
fn a_lock_does_not_cost_the_same_work_in_a_process_that_never_takes_it() {
    let mut scene = Scene::new();
    let [waiter, holder] = [10, 11].map(|tid| scene.thread("app", 10, tid));
    let other = scene.thread("app", 20, 20);
    scene.run(holder, 0..600, "app!worker;app!hold");
    scene.wait(waiter, 0..600, "app!main;libc!pthread_mutex_lock", Some(holder));
    scene.run(other, 600..1000, "app!worker;app!hold");
    let findings = scene.save().rows(&["explain", "a.twl"]);
    assert_eq!(row(&findings, "kind", "long_wait")["cost_ns"].as_i64().unwrap() / MS, 600);
}

#[test]
fn workers_that_queue_for_their_turn_to_be_idle_are_not_held_up() {
    assert!(!has_problem(&convoy("app!serve;libc!pthread_mutex_lock", "app!serve;kernel!inet_csk_accept")));
}

#[test]
fn two_locks_that_are_waited_for_in_one_place_keep_their_own_holders() {
    let mut scene = Scene::new();
    let [holder, victim, one, other] = [11, 12, 13, 14].map(|tid| scene.thread("db", 10, tid));
    let waiting = "db!lock_row;ntdll!RtlEnterCriticalSection";
    scene.run(holder, 0..900, "db!report").wait(victim, 0..900, waiting, Some(holder));
    for turn in 0..18 {
        let (running, waiter) = if turn % 2 == 0 { (one, other) } else { (other, one) };
        let ms = turn * 50..turn * 50 + 50;
        scene.run(running, ms.clone(), "db!update").wait(waiter, ms, waiting, Some(running));
    }
    let verdict = scene.save().text(&["chain", "a.twl", "--thread", "12", "--at", "0.5"]);
    assert!(
        verdict.contains("for 900.0 ms of 900.0 ms by db (10) thread 11, which was running in db!report"),
        "{verdict}"
    );
}

/// One thread asks over a pipe, and the other answers; each sleeps for so many of each exchange's 100 ms.
fn exchanges(asker_ms: i64, answerer_ms: i64) -> Sandbox {
    let mut scene = Scene::new();
    let [asker, answerer] = [10, 20].map(|pid| scene.thread("app", pid, pid));
    [asker, answerer].into_iter().for_each(|thread| scene.writer.names.threads[thread].start_ns = Some(0));
    let read = |scene: &mut Scene, thread, ms, frames, waker: Option<ThreadId>| {
        let [call, awaited] = ["read", "pipe"].map(|name| Some(scene.writer.name(name)));
        let wait = Wait { call, awaited, waker, ..scene.blocked(thread, ms, frames) };
        scene.writer.push(&wait);
    };
    for start in (0..900).step_by(100) {
        let asked = start + asker_ms;
        scene.wait(asker, start + 1..asked, "app!pace;libc!nanosleep", None);
        read(&mut scene, answerer, start + 1..asked, "app!listen;libc!read", Some(asker));
        scene.wait(answerer, asked..asked + answerer_ms, "app!look_up;libc!nanosleep", None);
        read(&mut scene, asker, asked..asked + answerer_ms, "app!ask;libc!read", Some(answerer));
    }
    read(&mut scene, answerer, 900..1000, "app!listen;libc!read", None);
    scene.save()
}

#[test]
fn a_slow_reply_is_a_problem_and_a_slow_asker_is_not() {
    let told = first_finding(&exchanges(5, 95), "a.twl", "long_wait");
    assert!(
        told.contains("thread 10 waited 855.0 ms for app (20) thread 20") && told.contains("app!look_up"),
        "{told}"
    );
    assert!(!has_problem(&exchanges(95, 5)));
}

#[test]
fn a_monitor_has_its_owner_with_no_context_switches() {
    let mut scene = Scene::new();
    let [owner, waiter] = [11, 12].map(|tid| Some(scene.thread("app", 10, tid)));
    let stack = scene.stack("app!Cart.Add");
    let (duration_ns, lock) = (Some(400 * MS), Some(Address(0x7f00)));
    scene.writer.push(&Contention {
        time_ns: 100 * MS,
        duration_ns,
        thread: waiter,
        kind: None,
        lock,
        owner,
        stack,
    });
    scene.run(owner.unwrap(), 0..500, "app!Cart.Save");
    let sandbox = scene.save();
    let told = first_finding(&sandbox, "a.twl", "lock_contention");
    assert!(told.contains("the monitor 0x7f00, held in app!Cart.Save"), "{told}");
    assert_eq!(sandbox.rows(&["report", "locks", "a.twl", "--by", "holder_tid"])[0]["holder_tid"], 11);
}

#[test]
fn a_lock_that_a_collection_moves_stays_one_lock() {
    let mut scene = Scene::new();
    let thread = Some(scene.thread("java", 10, 10));
    let kind = Some(scene.writer.name(Contention::PARK));
    for (from_ms, place, stack) in
        [(0, 0x10, "java!save"), (300, 0x20, "java!save"), (600, 0x30, "java!load")]
    {
        let (lock, stack) = (Some(Address(place)), scene.stack(stack));
        let time_ns = from_ms * MS;
        scene.writer.push(&Contention {
            time_ns,
            duration_ns: Some(100 * MS),
            thread,
            kind,
            lock,
            owner: None,
            stack,
        });
        scene.writer.push(&Gc { time_ns: time_ns + 200 * MS, duration_ns: MS, ..Gc::default() });
    }
    assert_eq!(column(&scene.save().rows(&["report", "locks", "a.twl"]), "count"), serde_json::json!([2, 1]));
}

#[test]
fn a_monitors_holder_is_placed_by_its_samples() {
    let mut scene = Scene::new();
    let [owner, thread] = [11, 12].map(|tid| Some(scene.thread("java", 10, tid)));
    let (kind, stack) = (Some(scene.writer.name(Contention::MONITOR)), scene.stack("java!enter"));
    let lock = Some(Address(0x10));
    scene.writer.push(&Contention {
        time_ns: 0,
        duration_ns: Some(900 * MS),
        thread,
        kind,
        lock,
        owner,
        stack,
    });
    let (kind, stack) = (scene.writer.sample_kind(&SampleKind::cpu()), scene.stack("java!main;java!hog"));
    for time_ms in (0..900).step_by(10) {
        scene.writer.push(&Sample { thread: owner, stack, ..Sample::new(time_ms * MS, kind, 1e7) });
    }
    let told = first_finding(&scene.save(), "a.twl", "lock_contention");
    assert!(told.contains("held in java!hog"), "{told}");
}

#[test]
fn a_holders_few_samples_do_not_stand_for_the_time_in_which_it_was_blocked() {
    for (span, state, place) in [
        ("jdk.SocketRead", "blocked", Some("java!query")),
        ("jdk.ThreadSleep", "blocked", Some("java!query")),
        ("shop.Order", "unknown", None),
    ] {
        let mut scene = Scene::new();
        let [owner, thread] = [11, 12].map(|tid| Some(scene.thread("java", 10, tid)));
        let (kind, stack) = (Some(scene.writer.name(Contention::MONITOR)), scene.stack("java!enter"));
        let (duration_ns, lock) = (Some(800 * MS), Some(Address(0x10)));
        scene.writer.push(&Contention { time_ns: 100 * MS, duration_ns, thread, kind, lock, owner, stack });
        let (name, stack) = (Some(scene.writer.name(span)), scene.stack("java!main;java!query"));
        scene.writer.push(&Span { duration_ns: 700 * MS, thread: owner, name, stack, ..Span::default() });
        let (kind, stack) =
            (scene.writer.sample_kind(&SampleKind::cpu()), scene.stack("java!main;java!small"));
        for time_ms in (705..900).step_by(10) {
            scene.writer.push(&Sample { thread: owner, stack, ..Sample::new(time_ms * MS, kind, 1e7) });
        }
        let sandbox = scene.save();
        let states = sandbox.rows(&["report", "lock_holders", "a.twl", "--by", "state"]);
        assert_eq!(column(&states, "state"), serde_json::json!([state, "running"]));
        assert_eq!(column(&states, "duration_ns"), serde_json::json!([600 * MS, 200 * MS]));
        assert_eq!(sandbox.rows(&["report", "locks", "a.twl"])[0]["held_in"].as_str(), place);
        let told = first_finding(&sandbox, "a.twl", "lock_contention");
        assert!(
            !told.contains("java!small") && told.contains("held in java!query") == place.is_some(),
            "{told}"
        );
    }
}

#[test]
fn the_last_reader_is_not_blamed_for_what_it_did_before() {
    let mut scene = Scene::new();
    let [writer, reader] = [11, 12].map(|tid| scene.thread("app", 10, tid));
    scene.wait(reader, 0..960, "app!nap", None).wait(reader, 960..1000, "app!peek", None);
    let [call, awaited] = ["futex", "rwlock"].map(|name| Some(scene.writer.name(name)));
    let blocked = scene.blocked(writer, 0..1000, "app!update");
    scene.writer.push(&Wait {
        call,
        awaited,
        address: Some(Address(64)),
        waker: Some(reader),
        ready_ns: Some(0),
        ..blocked
    });
    let sandbox = scene.save();
    let told = first_finding(&sandbox, "a.twl", "long_wait");
    assert!(told.contains("does not show who held it") && !told.contains("nap"), "{told}");
    let holders = sandbox.rows(&["stacks", "a.twl", "--source", "lock_holders"]);
    assert_eq!(row(&holders, "name", "ROOT")["inc"], 40 * MS);
}

#[test]
fn threads_that_rest_at_a_barrier_are_not_held_up() {
    assert!(!has_problem(&convoy("app!step;libc!pthread_barrier_wait", "app!step;libc!nanosleep")));
}

#[test]
fn a_wait_that_is_woken_in_vain_is_for_whoever_ends_it() {
    let mut scene = Scene::new();
    let [main, heartbeat, shard] = [10, 11, 12].map(|tid| scene.thread("app", 10, tid));
    scene.run(shard, 0..1000, "app!search").wait(heartbeat, 0..1000, "app!beat;libc!nanosleep", None);
    for start in (0..1000).step_by(10) {
        let waker = if start == 990 { shard } else { heartbeat };
        scene.wait(main, start..start + 10, "app!gather;libc!pthread_cond_wait", Some(waker));
    }
    let verdict = scene.save().text(&["chain", "a.twl", "--thread", "10"]);
    assert!(verdict.contains("for 1.00 s of 1.00 s by app (10) thread 12"), "{verdict}");
}

#[test]
fn a_request_that_mostly_waited_in_time_outs_waited_for_a_lock() {
    let mut scene = Scene::new();
    let [holder, victim] = [11, 12].map(|pid| scene.thread("db", pid, pid));
    let timer = Some(scene.writer.name("timer"));
    for (thread, ms, frames, waker) in [
        (holder, 0..990, "db!report", None),
        (victim, 0..900, "db!lock_row", None),
        (victim, 900..1000, "db!lock_row", Some(holder)),
    ] {
        let (blocked, woken_by) = (scene.blocked(thread, ms, frames), timer.filter(|_| waker.is_none()));
        scene.writer.push(&Wait { serving: Some(true), waker, woken_by, ready_ns: Some(0), ..blocked });
    }
    assert_eq!(scene.save().rows(&["report", "locks", "a.twl", "--by", "lock"])[0]["duration_ns"], 1000 * MS);
}

#[test]
fn a_request_that_tcp_holds_back_is_a_problem_of_its_sender() {
    let mut scene = Scene::new();
    let [client, server] = [11, 12].map(|pid| scene.thread("app", pid, pid));
    let [reply, request, network] = ["reply", "request", "network"].map(|name| Some(scene.writer.name(name)));
    for start in (0..960).step_by(40) {
        let asking = scene.blocked(client, start..start + 40, "app!call");
        scene.writer.push(&Wait { awaited: reply, waker: Some(server), ready_ns: Some(0), ..asking });
        let serving = scene.blocked(server, start..start + 40, "app!serve");
        scene.writer.push(&Wait { awaited: request, woken_by: network, ready_ns: Some(0), ..serving });
    }
    let first = &scene.save().rows(&["explain", "a.twl"])[0];
    assert!(
        first["severity"] == "problem" && first["next_step"].to_string().contains("TCP_NODELAY"),
        "{first}"
    );
}

#[test]
fn a_loop_that_waits_for_its_timer_and_then_for_a_quick_reply_is_not_held_up() {
    let mut scene = Scene::new();
    let [main, worker] = [10, 11].map(|tid| scene.thread("app", 10, tid));
    let [pipe, request, timer] = ["pipe", "request", "timer"].map(|name| Some(scene.writer.name(name)));
    for start in (0..1000).step_by(250) {
        let idle = scene.blocked(main, start..start + 248, "app!poll");
        scene.writer.push(&Wait { awaited: pipe, woken_by: timer, ready_ns: Some(0), ..idle });
        let asking = scene.blocked(main, start + 249..start + 250, "app!poll");
        scene.writer.push(&Wait { awaited: pipe, waker: Some(worker), ready_ns: Some(0), ..asking });
        let serving = scene.blocked(worker, start..start + 249, "app!take");
        scene.writer.push(&Wait { awaited: request, waker: Some(main), ready_ns: Some(0), ..serving });
    }
    assert!(!has_problem(&scene.save()));
}

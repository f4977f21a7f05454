//! Chains on generated schedules, against what the threads are known to have done.

use std::collections::BTreeMap;

use tracewell_analysis::chain::{Chain, Start, StepKind};
use tracewell_analysis::{Analysis, Selection};
use tracewell_model::tables::Wait;
use tracewell_model::{Address, ThreadId};

use crate::scene::{MS, Scene};

const LOCKS: usize = 3;

/// What a thread does in one millisecond.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Doing {
    Runs(u8),
    Sleeps(u8),
    /// For a lock, with who holds it.
    Queues(usize, usize),
}

#[derive(Default)]
struct Actor {
    did: Vec<Doing>,
    current: Option<(Doing, u32)>,
    /// Locks are taken in rising order, so that there is no deadlock.
    held: Vec<usize>,
}

#[derive(Default)]
struct Lock {
    holder: Option<usize>,
    queue: Vec<usize>,
}

/// Each thread's doings. They run, sleep, and take locks within locks, which go to any of their waiters.
fn simulate(random: &mut fastrand::Rng, threads: usize) -> Vec<Vec<Doing>> {
    let mut actors: Vec<Actor> = (0..threads).map(|_| Actor::default()).collect();
    let mut locks: [Lock; LOCKS] = Default::default();
    for _ in 0..1000 {
        for me in 0..threads {
            let is_queued = locks.iter().any(|lock| lock.queue.contains(&me));
            match &mut actors[me].current {
                Some((Doing::Queues(..), _)) if is_queued => continue,
                Some((_, left @ 2..)) => {
                    *left -= 1;
                    continue;
                }
                _ => match random.u8(..3) {
                    0 if !actors[me].held.is_empty() => {
                        let number = actors[me].held.pop().unwrap();
                        let lock = &mut locks[number];
                        // As with a futex, a release wakes a sleeper if there is one.
                        let is_asleep =
                            |&&other: &&usize| matches!(actors[other].did.last(), Some(Doing::Queues(..)));
                        let sleepers = lock.queue.iter().filter(is_asleep).count();
                        lock.holder = (!lock.queue.is_empty())
                            .then(|| lock.queue.remove(random.usize(..sleepers.max(1))));
                        // It uses the lock before anything else.
                        if let Some(heir) = lock.holder {
                            actors[heir].held.push(number);
                            actors[heir].current = Some((Doing::Runs(9), 1 + u32::from(heir > me)));
                        }
                    }
                    1 if actors[me].held.last() != Some(&(LOCKS - 1)) => {
                        let number = random.usize(actors[me].held.last().map_or(0, |last| last + 1)..LOCKS);
                        if locks[number].holder.is_some() {
                            locks[number].queue.push(me);
                            actors[me].current = Some((Doing::Queues(number, 0), 0));
                            continue;
                        }
                        locks[number].holder = Some(me);
                        actors[me].held.push(number);
                    }
                    _ => {}
                },
            }
            let doing =
                if random.bool() { Doing::Runs(random.u8(..4)) } else { Doing::Sleeps(random.u8(..4)) };
            actors[me].current = Some((doing, random.u32(1..8)));
        }
        for actor in &mut actors {
            actor.did.push(match actor.current.unwrap().0 {
                Doing::Queues(lock, _) => Doing::Queues(lock, locks[lock].holder.unwrap()),
                doing => doing,
            });
        }
    }
    actors.into_iter().map(|actor| actor.did).collect()
}

fn function(doing: Doing) -> String {
    match doing {
        Doing::Runs(number) => format!("app!compute{number}"),
        Doing::Sleeps(number) => format!("app!rest{number}"),
        Doing::Queues(lock, _) => format!("app!enter{lock}"),
    }
}

fn trace_of(doings: &[Vec<Doing>]) -> (Analysis, Vec<ThreadId>) {
    let mut scene = Scene::new();
    let threads: Vec<ThreadId> =
        (0..doings.len()).map(|number| scene.thread("app", 10, 100 + number as u32)).collect();
    for (&thread, did) in threads.iter().zip(doings) {
        let mut from = 0;
        for run in did.chunk_by(|a, b| function(*a) == function(*b)) {
            let (ms, frames) = (from..from + run.len() as i64, function(run[0]));
            from = ms.end;
            match (run[0], run[run.len() - 1]) {
                (Doing::Runs(_), _) => _ = scene.run(thread, ms, &frames),
                (Doing::Queues(lock, first), Doing::Queues(_, last)) => {
                    let is_cut = ms.end == 1000;
                    let wait = Wait {
                        awaited: Some(scene.writer.name("mutex")),
                        address: Some(Address(64 * (lock as u64 + 1))),
                        holder: Some(threads[first]),
                        waker: (!is_cut).then_some(threads[last]),
                        ready_ns: (!is_cut).then_some(0),
                        clipped: is_cut,
                        ..scene.blocked(thread, ms, &frames)
                    };
                    scene.writer.push(&wait);
                }
                _ => _ = scene.wait(thread, ms, &frames, None),
            }
        }
    }
    (Analysis::new(scene.writer.seal().unwrap()), threads)
}

/// For each path of threads and the function at its end, how many milliseconds of the top thread's time came to that.
type Ends = BTreeMap<(Vec<usize>, String), i64>;

fn true_ends(doings: &[Vec<Doing>], top: usize, ms: std::ops::Range<usize>) -> Ends {
    let mut ends = Ends::new();
    for time in ms {
        let mut path = vec![top];
        while let Doing::Queues(_, holder) = doings[path[path.len() - 1]][time] {
            path.push(holder);
        }
        let last = function(doings[path[path.len() - 1]][time]);
        *ends.entry((path, last)).or_default() += 1;
    }
    ends
}

#[track_caller]
fn check(analysis: &Analysis, threads: &[ThreadId], chain: &Chain, truth: &Ends) {
    let steps = &chain.steps;
    assert_eq!(steps[0].duration_ns, truth.values().sum::<i64>() * MS);
    let mut path = Vec::new();
    let mut charged = Ends::new();
    for (position, step) in steps.iter().enumerate() {
        path.truncate(step.depth);
        if step.kind == StepKind::Thread {
            path.push(threads.iter().position(|&thread| thread == step.thread).unwrap());
            let below = steps[position + 1..].iter().take_while(|other| other.depth > step.depth);
            let children = below.filter(|other| other.depth == step.depth + 1);
            assert_eq!(children.map(|child| child.duration_ns).sum::<i64>(), step.duration_ns, "{steps:#?}");
        } else if step.kind != StepKind::Other {
            let function = analysis.stack_names(step.stack.unwrap()).concat();
            *charged.entry((path.clone(), function)).or_default() += step.duration_ns;
        }
    }
    let hidden_ns: i64 =
        steps.iter().filter(|step| step.kind == StepKind::Other).map(|step| step.duration_ns).sum();
    for (end, charged_ns) in charged {
        let true_ns = truth.get(&end).unwrap_or_else(|| panic!("{end:?} was never current: {truth:?}")) * MS;
        assert!((true_ns - hidden_ns..=true_ns).contains(&charged_ns), "{end:?}: {charged_ns} of {true_ns}");
    }
}

#[test]
fn parts_sum_to_their_wait_and_each_goes_to_a_stack_that_was_current() {
    let mut walked = 0;
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = if seed == 0 { 60 } else { random.usize(2..10) };
        let doings = simulate(&mut random, count);
        let (analysis, threads) = trace_of(&doings);
        for _ in 0..12 {
            let (top, time) = (random.usize(..count), random.usize(..900));
            let start = Start { thread: Some((100 + top).to_string()), ..Start::default() };
            let range = time..random.usize(time + 1..1000);
            let [from_ns, to_ns] = [range.start, range.end].map(|ms| Some(ms as i64 * MS));
            let chain =
                analysis.chain(&start, &Selection { from_ns, to_ns, ..Selection::default() }).unwrap();
            check(&analysis, &threads, &chain, &true_ends(&doings, top, range));

            let is_same = |&other: &usize| function(doings[top][other]) == function(doings[top][time]);
            if let Doing::Queues(..) = doings[top][time] {
                let wait = (0..=time).rev().take_while(is_same).last().unwrap()
                    ..(time..1000).take_while(is_same).last().unwrap() + 1;
                let alone = Start { at_ns: Some(time as i64 * MS + 1), ..start };
                check(
                    &analysis,
                    &threads,
                    &analysis.chain(&alone, &Selection::default()).unwrap(),
                    &true_ends(&doings, top, wait),
                );
                walked += 1;
            }
        }
    }
    assert!(walked > 50, "{walked}");
}

#[test]
fn a_chain_has_no_limit_to_its_depth_and_threads_go_by_their_names() {
    let mut scene = Scene::new();
    let threads: Vec<ThreadId> = (0..300).map(|number| scene.thread("app", 10, 100 + number)).collect();
    scene.writer.names.threads[threads[0]].name = Some("saver".into());
    scene.writer.names.threads[threads[299]].name = Some("ui".into());
    scene.run(threads[0], 0..700, "app!save");
    for (number, pair) in (0..).zip(threads.windows(2)) {
        scene.wait(pair[1], 0..700 + number, "app!take", Some(pair[0])).run(
            pair[1],
            700 + number..701 + number,
            "app!pass",
        );
    }
    let verdict = scene.save().text(&["chain", "a.twl", "--thread", "UI"]);
    assert!(verdict.starts_with(r#"app (10) thread 399 "ui" was held up for 700.0 ms of 1.00 s by app (10) thread 100 "saver", which was running in app!save."#), "{verdict:.300}");
}

#[test]
fn each_function_that_a_thread_ran_has_its_own_time() {
    let mut scene = Scene::new();
    let main = scene.thread("app", 10, 10);
    scene.run(main, 0..500, "app!a").run(main, 500..800, "app!b").run(main, 800..990, "app!c").wait(
        main,
        990..1000,
        "app!rest",
        None,
    );
    let sandbox = scene.save();
    let steps = sandbox.rows(&["chain", "a.twl", "--thread", "10"]);
    let times: Vec<_> =
        steps[1..4].iter().map(|step| format!("{} {}", step["what"], step["percent"])).collect();
    assert_eq!(times, [r#""running in app!a" 50"#, r#""running in app!b" 30"#, r#""running in app!c" 19"#]);
    assert!(
        sandbox
            .text(&["chain", "a.twl", "--thread", "10"])
            .contains("was running for 990.0 ms of 1.00 s, most of all in app!a.")
    );
}

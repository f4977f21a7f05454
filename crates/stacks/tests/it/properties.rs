//! What holds for any profile, checked on seeded random ones.

use fastrand::Rng;
use tracewell_stacks::{Patterns, Profile, ProfileBuilder, TimeAxis};

use crate::{stacks, tree};

fn random_case(seed: u64) -> (Profile, Patterns, f64) {
    let mut random = Rng::with_seed(seed);
    let mut builder = ProfileBuilder::new(TimeAxis::NONE);
    let mut total = 0.0;
    for _ in 0..200 {
        let frames: Vec<_> =
            (0..random.usize(..9)).map(|_| format!("d/m{}!f{}", random.u8(..4), random.u8(..5))).collect();
        let metric = f64::from(random.i8(-20..));
        builder.add_named(frames.iter().map(String::as_str), 0, metric);
        total += metric;
    }
    let mut some =
        |choices: &[&str]| choices.iter().filter(|_| random.bool()).copied().collect::<Vec<_>>().join(";");
    let group = vec![some(&["m0!->", "m1!=>One", "f2->Two", "^Two->Again", "{%}!=>module $1"])];
    let fold = some(&["f1", "^One", "m3!", "module m2"]);
    (
        builder.finish(),
        Patterns { group, fold, fold_percent: f64::from(random.u8(..4) * 7), ..Patterns::default() },
        total,
    )
}

#[test]
fn grouping_and_folding_never_change_the_total() {
    for seed in 0..60 {
        let (profile, patterns, total) = random_case(seed);
        let tree = tree(&profile, &patterns);
        let rows = tree.by_name();
        assert_eq!((tree.total.metric, tree.total.count), (total, 200.0), "seed {seed}");
        assert_eq!(rows.iter().map(|row| row.exc.metric).sum::<f64>(), total, "seed {seed}");
        for row in rows.iter().filter(|row| tree.name(row.name) != "ROOT") {
            let around = tree.caller_callee(row.name);
            let callers: f64 = around.callers.iter().map(|caller| caller.inc.metric).sum();
            let callees: f64 = around.callees.iter().map(|callee| callee.inc.metric).sum();
            let tops = [tree.callers(row.name), tree.callees(row.name)]
                .map(|view| view.entries().next().unwrap().1.inc.metric);
            for sum in [callers, callees + around.focus.exc.metric, tops[0], tops[1]] {
                assert!((sum - row.inc.metric).abs() < 1e-6, "seed {seed}: {sum} is not {}", row.inc.metric);
            }
        }
    }
}

#[test]
fn the_number_of_threads_never_changes_an_answer() {
    let pools =
        [1, 2, 7].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for seed in 0..20 {
        let (profile, patterns, _) = random_case(seed);
        let answers = pools.each_ref().map(|pool| {
            let tree = pool.install(|| tree(&profile, &patterns));
            (
                stacks(&tree),
                tree.entries().map(|(_, node)| tree.name(node.name).to_owned()).collect::<Vec<_>>(),
            )
        });
        assert!(answers.iter().all(|answer| *answer == answers[0]), "seed {seed}");
    }
}

//! A stack that is given in two parts is the same stack.

use tracewell_stacks::{FrameName, Patterns, Profile, ProfileBuilder, StackKey, StackPath, TimeAxis};

/// Contexts and stacks have the same few names, so that they run into each other.
fn random_profile(seed: u64, is_split: bool) -> Profile {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut builder = ProfileBuilder::new(TimeAxis::NONE);
    for _ in 0..random.usize(1..40) {
        let mut names = |count: std::ops::Range<usize>| -> Vec<&str> {
            (0..random.usize(count)).map(|_| ["a", "b", "c", "d", "e"][random.usize(..5)]).collect()
        };
        let (outer, inner) = (names(seed as usize % 3..3), names(0..5));
        let mut below = |caller, names: &[&str]| {
            names.iter().fold(caller, |caller, name| builder.call(caller, &FrameName::from_foreign(name)))
        };
        let context = below(StackKey::EMPTY, &outer);
        let path = match is_split {
            true => StackPath { context, stack: below(StackKey::EMPTY, &inner) },
            false => below(context, &inner).into(),
        };
        let slot = builder.slot();
        builder.set_stack(slot, path);
        builder.add(slot, &TimeAxis::NONE.clip(0, random.u32(1..1000).into(), 1.0).unwrap());
    }
    builder.finish()
}

#[test]
fn contexts_give_the_tree_of_whole_stacks_under_any_patterns() {
    let all = [
        Patterns::default(),
        Patterns { group: vec!["^a$->G;^b$->G".into()], ..Patterns::default() },
        Patterns { group: vec!["^a$=>G;^c$=>G".into()], fold: "^d$".into(), ..Patterns::default() },
        Patterns { fold: "^a$;^b$".into(), include: "^c$".into(), ..Patterns::default() },
        Patterns { exclude: "^e$".into(), include: "^a$;^b$".into(), ..Patterns::default() },
    ];
    for seed in 0..300 {
        for patterns in &all {
            let [split, whole] =
                [true, false].map(|is_split| crate::tree(&random_profile(seed, is_split), patterns));
            assert_eq!(crate::stacks(&split), crate::stacks(&whole), "seed {seed}: {patterns:?}");
            assert_eq!(split.entries().len(), whole.entries().len(), "seed {seed}: {patterns:?}");
        }
    }
}

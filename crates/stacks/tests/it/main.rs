mod conformance;
mod contexts;
mod heap;
mod patterns;
mod properties;
mod views;

use tracewell_stacks::{CallTree, Filter, NameKey, Patterns, Profile, ProfileBuilder, TimeAxis};

/// From `a > b =3 + a =1`.
fn profile(samples: &str) -> Profile {
    let mut builder = ProfileBuilder::new(TimeAxis::NONE);
    for sample in samples.split(" + ") {
        let (stack, metric) = sample.rsplit_once(" =").unwrap();
        builder.add_named(stack.split(" > "), 0, metric.parse().unwrap());
    }
    builder.finish()
}

fn tree(profile: &Profile, patterns: &Patterns) -> CallTree {
    CallTree::new(profile, &Filter::new(patterns).unwrap()).unwrap()
}

fn plain(samples: &str) -> CallTree {
    tree(&profile(samples), &Patterns::default())
}

fn key(tree: &CallTree, name: &str) -> NameKey {
    tree.by_name().iter().map(|row| row.name).find(|&key| tree.name(key) == name).unwrap()
}

/// Each stack at which samples end, in the notation of [`profile`], sorted.
fn stacks(tree: &CallTree) -> Vec<String> {
    let mut path = Vec::new();
    let mut lines = Vec::new();
    for (_, node) in tree.entries() {
        path.truncate(node.depth as usize);
        path.push(tree.name(node.name));
        let (exc, fold) = tree.exc_and_fold(node);
        if !exc.is_none() {
            let fold = if fold.is_none() { String::new() } else { format!(" (fold {})", fold.metric) };
            lines.push(format!("{} ={}{fold}", path[1..].join(" > "), exc.metric));
        }
    }
    lines.sort();
    lines
}

//! Times regrouping: `regroup SAMPLES STACKS SHARED`. Stacks are 30 deep, and each shares its first SHARED
//! frames, on average, with an earlier one. Prints the nodes, and the median milliseconds of the slowest preset.

use std::time::Instant;

use tracewell_stacks::{CallTree, Filter, Patterns, ProfileBuilder, StackKey, TimeAxis};

const DEPTH: usize = 30;
const FUNCTIONS: usize = 10_000;
const GROUPINGS: [&str; 4] =
    ["", "{%}!->module $1", "{%}!=>module $1", "{%!*}.%(->class $1;{%!*}::->class $1"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let numbers: Vec<usize> = std::env::args().skip(1).map(|text| text.parse()).collect::<Result<_, _>>()?;
    let [samples, stack_count, shared] = numbers[..] else {
        return Err("usage: regroup SAMPLES STACKS SHARED".into());
    };
    let mut random = fastrand::Rng::with_seed(1);
    let axis = TimeAxis::new((i64::MIN, i64::MAX), (0, samples as i64 * 1_000_000), true);
    let mut builder = ProfileBuilder::new(axis);
    let name = |index: usize| {
        format!(r"C:\Program Files\App\module{}!Space.Class{}::Method{index}", index % 50, index % 997)
    };
    let frames: Vec<_> = (0..FUNCTIONS)
        .map(|index| builder.frame(&tracewell_stacks::FrameName::from_foreign(&name(index))))
        .collect();

    let mut paths = vec![vec![StackKey::EMPTY]];
    let mut slots = Vec::new();
    for _ in 0..stack_count {
        let mut path = paths[random.usize(..paths.len())].clone();
        path.truncate(1 + random.usize(..=2 * shared).min(DEPTH - 1));
        while path.len() <= DEPTH {
            path.push(builder.stack(path[path.len() - 1], frames[random.usize(..FUNCTIONS)]));
        }
        let slot = builder.slot();
        builder.set_stack(slot, path[DEPTH]);
        slots.push(slot);
        paths.push(path);
    }
    let mut times: Vec<i64> = (0..samples as i64).map(|sample| sample * 1_000_000).collect();
    random.shuffle(&mut times);
    for sample in times.into_iter().filter_map(|time_ns| axis.clip(time_ns, 1e6, 1.0)) {
        builder.add(slots[random.usize(..slots.len())], &sample);
    }
    let profile = builder.finish();

    let mut nodes = 0;
    let mut slowest_ms = 0.0_f64;
    for grouping in GROUPINGS {
        let mut runs = Vec::new();
        for _ in 0..7 {
            let start = Instant::now();
            let tree = CallTree::new(
                &profile,
                &Filter::new(&Patterns { group: vec![grouping.into()], ..Patterns::default() })?,
            )?;
            std::hint::black_box(tree.by_name());
            runs.push(start.elapsed().as_secs_f64() * 1e3);
            nodes = nodes.max(tree.entries().len());
        }
        runs.sort_by(f64::total_cmp);
        slowest_ms = slowest_ms.max(runs[runs.len() / 2]);
    }
    println!("{nodes} {slowest_ms:.1}");
    Ok(())
}

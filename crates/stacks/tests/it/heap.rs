//! Heap graphs as trees.

use tracewell_stacks::heap::{Chains, Graph, NO_OBJECT, Priorities, Tree};

fn graph(objects: usize, references: &[(u32, u32)]) -> Graph {
    Graph::from_references(0, objects, references.iter().copied())
}

fn reached_without(graph: &Graph, left_out: u32) -> Vec<bool> {
    let (mut seen, mut pending) = (vec![false; graph.object_count()], vec![graph.root]);
    while let Some(object) = pending.pop() {
        if object != left_out && !std::mem::replace(&mut seen[object as usize], true) {
            pending.extend(graph.targets(object));
        }
    }
    seen
}

#[test]
fn priorities_choose_between_two_owners() {
    let graph = graph(4, &[(0, 1), (0, 2), (1, 3), (2, 3)]);
    let names = ["root", "app!A", "app!B", "app!X"];
    let owner = |list: &str| {
        let priorities = Priorities::parse(list).unwrap();
        names[graph.owners(|object| priorities.of(names[object as usize])).parents[3] as usize]
    };
    assert_eq!(["", "^B->1", "app!A -> -0.5", "X->9"].map(owner), ["app!A", "app!B", "app!B", "app!A"]);
    assert_eq!(Priorities::parse("A->1;B->high").err().unwrap().offset, 8);
    assert_eq!(Priorities::parse("A->1;B").err().unwrap().offset, 5);
}

#[test]
fn garbage_hangs_from_what_nothing_reaches_and_from_one_object_of_a_cycle() {
    let graph = graph(7, &[(0, 1), (3, 2), (2, 1), (4, 5), (5, 4), (5, 6)]);
    let owners = graph.owners(|_| 0.0);
    assert_eq!(owners.parents, [NO_OBJECT, 0, 3, NO_OBJECT, NO_OBJECT, 4, 5]);
    assert_eq!(owners.reachable(), [true, true, false, false, false, false, false]);
    assert_eq!(graph.dominators(&owners).parents, owners.parents);
}

#[test]
fn an_object_retains_just_what_is_lost_without_it() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..400 {
        let count = random.u32(1..40);
        let references: Vec<_> =
            (0..random.u32(0..3 * count)).map(|_| (random.u32(0..count), random.u32(0..count))).collect();
        let graph = graph(count as usize, &references);
        let sizes: Vec<i64> = (0..count).map(|object| 1 << object).collect();
        let retained = graph.dominators(&graph.owners(|_| 0.0)).sum_up(sizes.clone());
        let size_of = |reached: Vec<bool>| -> i64 {
            sizes.iter().zip(reached).map(|(size, is)| size * i64::from(is)).sum()
        };
        let all = reached_without(&graph, NO_OBJECT);
        for object in (0..count).filter(|&object| all[object as usize]) {
            let lost = size_of(all.clone()) - size_of(reached_without(&graph, object));
            assert_eq!(retained[object as usize], lost, "{object} of {references:?}");
        }
    }
}

#[test]
fn a_long_list_of_alternating_types_gives_short_chains_that_keep_every_type() {
    let count = 200_000;
    let parents = (0..count).map(|object: u32| object.wrapping_sub(1)).collect();
    let tree = Tree { parents, order: (0..count).collect(), reachable_count: count as usize };
    let types: Vec<u32> = (0..count).map(|object| if object == 1000 { 2 } else { object % 2 }).collect();
    let chains = Chains::new(&tree, &types, 3);
    // Each chain's depth, its last type, and whether it has the rare one.
    let made = chains.translate(|above: Option<(u32, u32, bool)>, label| {
        (above.map_or(1, |above| above.0 + 1), label, label == 2 || above.is_some_and(|above| above.2))
    });
    for object in 0..count as usize {
        let (depth, last, has_rare) = made[chains.of_objects[object] as usize].unwrap();
        assert!(depth < 70 && last == types[object] && has_rare == (object >= 1000));
    }
}

use tracewell_stacks::*;

use crate::{key, plain, profile, stacks, tree};

const MS: i64 = 1_000_000;
const RECURSIVE: &str = "main > A > B > A > C =10 + main > A =2";

fn describe(tree: &CallTree, rows: &[NameRow]) -> Vec<String> {
    rows.iter().map(|row| format!("{} {}/{}", tree.name(row.name), row.inc.metric, row.exc.metric)).collect()
}

fn first_level(tree: &CallTree) -> Vec<(&str, f64)> {
    tree.children(NodeKey::ROOT)
        .map(|child| (tree.name(tree.node(child).name), tree.node(child).inc.metric))
        .collect()
}

#[test]
fn by_name_counts_a_recursive_sample_once() {
    let tree = plain(RECURSIVE);
    assert_eq!(describe(&tree, &tree.by_name()), ["C 10/10", "A 12/2", "ROOT 12/0", "main 12/0", "B 10/0"]);
}

#[test]
fn caller_callee_splits_a_recursive_sample() {
    let tree = plain(RECURSIVE);
    let view = tree.caller_callee(key(&tree, "A"));
    assert_eq!(describe(&tree, &[view.focus]), ["A 12/2"]);
    assert_eq!(describe(&tree, &view.callers), ["main 7/0", "B 5/0"]);
    assert_eq!(describe(&tree, &view.callees), ["B 5/0", "C 5/5"]);
}

#[test]
fn callers_and_callees_use_the_innermost_occurrence() {
    let tree = plain(RECURSIVE);
    let callers = tree.callers(key(&tree, "A"));
    let callees = tree.callees(key(&tree, "A"));
    assert_eq!(first_level(&callers), [("B", 10.0), ("main", 2.0)]);
    assert_eq!(first_level(&callees), [("C", 10.0), ("B", 0.0)]);
    let exclusive: Vec<f64> =
        callers.entries().map(|(_, node)| callers.exc_and_fold(node).0.metric).collect();
    assert_eq!(exclusive, [2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
}

#[test]
fn only_a_metric_of_time_is_clipped() {
    let axis = |metric_is_time| TimeAxis::new((12 * MS, 15 * MS), (0, 30 * MS), metric_is_time);
    let clipped = Cost { metric: 3_001_200.0, count: 1.0, first_ns: 11_999_400, last_ns: 15_000_600 };
    assert_eq!(axis(true).clip(10 * MS, 1e7, 1.0), Some(clipped));
    assert_eq!(axis(false).clip(10 * MS, 1e7, 1.0), None);
}

fn when_of_root(metric_is_time: bool, samples: impl IntoIterator<Item = (i64, f64)>) -> String {
    let mut builder = ProfileBuilder::new(TimeAxis::new((0, 32 * MS), (0, 0), metric_is_time));
    samples.into_iter().for_each(|(time_ns, metric)| builder.add_named(["f"], time_ns, metric));
    let profile = builder.finish();
    let tree = tree(&profile, &Patterns::default());
    let when = When::new(&profile, &tree).unwrap();
    let drawn = when.draw(&when.of_node(&tree, tree.node(NodeKey::ROOT)));
    assert_eq!(tracewell_stacks::when_of_names(&profile, &tree, &[key(&tree, "f")]).unwrap(), [&*drawn]);
    drawn
}

#[test]
fn when_scales_to_half_the_tallest_bucket_or_to_one_busy_thread() {
    let points = [200.0, 105.0, 55.0, 5.0, 0.5, 0.05, -25.0]
        .into_iter()
        .zip(0..)
        .map(|(metric, ms)| (ms * MS + MS / 2, metric));
    assert_eq!(when_of_root(false, points), format!("KA50o.c{}", "_".repeat(25)));
    let busy = (0..1000).map(|step| (4 * MS + MS / 2 + step * 4000, 4000.0));
    assert_eq!(&when_of_root(true, busy)[..10], "____4AAA5_");
}

#[test]
fn a_diff_is_the_test_less_the_base() {
    let mut builder = ProfileBuilder::new(TimeAxis::NONE);
    builder.add_profile(&profile("main > f =7 + main > g =3"), 1.0, Clone::clone);
    builder.add_profile(&profile("main > f =4 + main > g =5"), -1.0, Clone::clone);
    let tree = tree(&builder.finish(), &Patterns::default());
    assert_eq!(describe(&tree, &tree.by_name()), ["f 3/3", "g -2/-2", "ROOT 1/0", "main 1/0"]);
}

#[test]
fn overweight_ranks_what_grew_faster_than_the_whole() {
    let base = plain("main > f =20 + main > g =80");
    let test = plain("main > f =40 + main > g =80");
    let rows: Vec<_> = overweight(&base, &test)
        .iter()
        .map(|row| (row.name, row.responsibility_percent, row.overweight_percent, row.interest))
        .collect();
    assert_eq!(
        rows,
        [("f", 100.0, Some(500.0), 5), ("ROOT", 100.0, Some(100.0), 2), ("main", 100.0, Some(100.0), 2)]
    );
    assert_eq!(overweight(&base, &base), []);
    let added = plain("main > f =20 + main > g =80 + main > new =5");
    assert_eq!(
        overweight(&base, &added).last().map(|row| (row.name, row.overweight_percent)),
        Some(("new", None))
    );
}

#[test]
fn drilling_brings_back_whole_stacks_and_flattening_keeps_leaves() {
    let profile = profile("a!main > b!f > b!g =3 + a!main > b!f > a!back =2 + a!main =1");
    let grouped = tree(&profile, &Patterns { group: vec!["{%}!->$1".into()], ..Patterns::default() });
    let ungrouped = |profile: Profile| stacks(&tree(&profile, &Patterns::default()));
    let drilled =
        |only_exclusive| ungrouped(profile.drill_into(&grouped, &[key(&grouped, "b")], only_exclusive));
    assert_eq!(drilled(false), ["a!main > b!f > a!back =2", "a!main > b!f > b!g =3"]);
    assert_eq!(drilled(true), ["a!main > b!f > b!g =3"]);
    assert_eq!(ungrouped(profile.flatten(&grouped)), ["a =3", "b =3"]);
}

#[test]
fn a_stack_takes_the_tag_of_highest_priority_then_the_innermost() {
    let tag = |path: &str, priority, module: &str, method: &str, hint| StackTag {
        path: path.split('/').map(Into::into).collect(),
        priority,
        entrypoints: vec![Entrypoint { module: module.into(), method: method.into() }],
        hint,
    };
    let tags = [
        tag("Runtime/GC", 5, "*CLR.dll", "WKS::*collect", None),
        tag("Heap", 0, "ntdll.dll", "*", Some(Hint { is_caller: true, only_module: true })),
        tag("App", 0, "app.exe", "Ns.Main::Run", None),
    ];
    let samples = "app!Ns.Main.Run() > coreclr!WKS::gc::Collect > ntdll!Alloc =1 + app!Ns.Main.Run() > ntdll!Alloc =2 \
                   + app!Ns.Main.Run() =4 + x!y =8";
    let tagged = tree(&profile(samples).tagged(&tags), &Patterns::default());
    assert_eq!(stacks(&tagged), ["App =4", "Heap > app =2", "Other =8", "Runtime > GC =1"]);
}

use tracewell_query::pivot::{Measure, Node};
use tracewell_query::{Page, Rows, Scan, Unit};

use crate::{lines, loaves, names, within};

#[test]
fn groups_come_largest_first_and_their_columns_are_named_for_their_measures() {
    let measures = ["baked", "count", "mean(grams)", "max(baked)", "p50(grams)", "baked"];
    let groups = Scan::from(loaves()).sum_up(&["oven"], &measures).unwrap();
    assert_eq!(
        names(&groups),
        ["oven", "baked", "count", "mean_grams", "max_baked", "p50_grams", "sum_baked"]
    );
    assert_eq!(lines(&groups)[0], "West 60 1 750.5 60 750.5 60");
    let east = groups.iter().nth(1).unwrap();
    assert_eq!(
        [east.number("baked"), east.number("mean_grams"), east.number("max_baked")],
        [50.0, 375.0, 30.0].map(Some)
    );
}

#[test]
fn only_sums_of_time_are_cut_to_a_range() {
    let sums = within(20, 45).sum_up(&[], &["baked", "max(baked)", "grams"]).unwrap();
    assert_eq!(lines(&sums), ["40 60 1500.5"]);
}

#[test]
fn sums_keep_every_digit() {
    let large = Rows::default().with_numbers("n", Unit::Count, "", [i64::MAX, i64::MAX, 1].map(Some));
    assert_eq!(lines(&Scan::from(large).sum_up(&[], &["n"]).unwrap()), [u64::MAX.to_string()]);
}

#[test]
fn text_has_no_sum() {
    let error = Scan::from(loaves()).sum_up(&[], &["oven"]).err().unwrap();
    assert_eq!(error.to_string(), "`oven` holds no numbers, so it has no sum");
}

#[test]
fn stacks_are_cut_to_a_depth() {
    let groups = Scan::from(loaves()).pivot(&["steps"], &[Measure::parse("count").unwrap()], 1).unwrap();
    assert_eq!(lines(&groups), ["bake 3", "- 1"]);
}

#[test]
fn a_tree_opens_by_value_and_then_frame_by_frame() {
    let by = ["oven", "steps"].map(String::from);
    let mut path = Vec::new();
    let mut levels = Vec::new();
    for _ in 0..3 {
        let node = Node::at(loaves().into(), &by, &path).unwrap();
        let shown = node.branches(&["count".into()], &Page::default(), None).unwrap().shown;
        levels.push(shown.iter().map(|branch| branch.label.to_string()).collect::<Vec<_>>().join(","));
        path.push(shown[0].key.clone());
    }
    assert_eq!(levels, ["East,West,", "bake", "knead,(itself)"]);
}

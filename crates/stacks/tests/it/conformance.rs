use std::collections::BTreeMap;
use std::path::PathBuf;

use tracewell_stacks::{Patterns, ProfileBuilder, TimeAxis};

#[test]
#[ignore = "needs TRACEWELL_EXPECTED"]
fn every_case_gives_perfviews_numbers() {
    let folder = PathBuf::from(std::env::var("TRACEWELL_EXPECTED").unwrap()).join("stacks");
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let cases: Vec<serde_json::Value> = serde_json::from_str(&read("cases.json")).unwrap();
    assert!(!cases.is_empty());
    for (number, case) in cases.iter().enumerate() {
        let text = |key: &str| case[key].as_str().unwrap().to_owned();
        let mut builder = ProfileBuilder::new(TimeAxis::NONE);
        for (stack, metric) in read(&text("input")).lines().map(|line| line.rsplit_once(' ').unwrap()) {
            builder.add_named(stack.split(';'), 0, metric.parse().unwrap());
        }
        let patterns = Patterns {
            group: vec![text("group")],
            fold: text("fold"),
            include: text("include"),
            exclude: text("exclude"),
            fold_percent: case["fold_percent"].as_f64().unwrap(),
        };
        let tree = crate::tree(&builder.finish(), &patterns);
        let rows = tree.by_name();
        let found: BTreeMap<_, _> = rows
            .iter()
            .map(|row| (tree.name(row.name).to_owned(), (row.exc.metric, row.inc.metric)))
            .collect();
        let expected: Vec<(String, f64, f64)> = serde_json::from_value(case["by_name"].clone()).unwrap();
        let expected = expected.into_iter().map(|(name, exc, inc)| (name, (exc, inc))).collect();
        assert_eq!(found, expected, "case {number}: {patterns:?}");
    }
}

use tracewell_model::TimeRange;
use tracewell_query::graph::{Chart, GraphSummary, LaneStyle};
use tracewell_query::{Page, Scan};

use crate::loaves;

const WHOLE: TimeRange = TimeRange { from_ns: 0, to_ns: 100 };

fn series(chart: Chart, by: Option<&str>, top: usize) -> Vec<(String, Vec<f64>)> {
    let timeline = GraphSummary::new(&loaves().into(), chart, by, WHOLE, 5).unwrap().timeline(WHOLE, 5, top);
    timeline
        .series
        .into_iter()
        .map(|series| (series.name, series.values.into_iter().flatten().collect()))
        .collect()
}

#[test]
fn a_busy_graph_has_each_rows_share_of_each_step() {
    let west = ("West".into(), vec![0.5, 1.0, 1.0, 0.5, 0.0]);
    assert_eq!(
        series(Chart::Busy { label: "" }, Some("oven"), 1),
        [west, ("other".into(), vec![1.0, 0.5, 1.0, 0.0, 0.0])]
    );
}

#[test]
fn a_level_ends_at_the_sum_of_its_rows() {
    let [(_, values)] = &series(Chart::Level { column: "grams" }, None, 1)[..] else { panic!() };
    assert!(values.is_sorted() && values[3] == 1500.5, "{values:?}");
}

#[test]
fn each_value_has_a_lane_with_its_intervals() {
    let lanes = Scan::from(loaves()).lanes(&LaneStyle::by("oven"), WHOLE, 10, &Page::default()).unwrap();
    let east = lanes.lanes.iter().find(|lane| lane.name == "East").unwrap();
    assert_eq!(
        east.segments.iter().map(|&(from_ns, to_ns, _)| (from_ns, to_ns)).collect::<Vec<_>>(),
        [(0, 30), (40, 60)]
    );
    assert_eq!((lanes.total, &*east.condition), (3, r#"oven is "East""#));
}

//! Flame graphs as SVG.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, ensure};
use inferno::flamegraph;
use tracewell_analysis::stacks::StackView;
use tracewell_base::printable;
use tracewell_frames::folded_stack;
use tracewell_query::Unit;

/// With a `base`, widths are the test's, and red marks what grew.
pub fn write_flame_graph(
    out: &mut dyn Write,
    title: &str,
    base: Option<&StackView>,
    view: &StackView,
) -> Result<()> {
    let sides: Vec<&StackView> = base.into_iter().chain([view]).collect();
    let mut costs: BTreeMap<String, [f64; 2]> = BTreeMap::new();
    for (side, view) in sides.iter().enumerate() {
        view.tree.for_each_path(|frames, cost| {
            // Without its spaces, no name can be taken for one of the line's numbers.
            let stack = if frames.is_empty() { "(no stack)".into() } else { folded_stack(frames) };
            let stack = match stack.rsplit_once(' ') {
                Some((start, end)) if end.parse::<f64>().is_ok() => format!("{start}\u{a0}{end}"),
                _ => stack,
            };
            costs.entry(stack).or_default()[side] += cost.metric.max(0.0);
        });
    }
    ensure!(costs.values().any(|cost| cost[sides.len() - 1] > 0.0), "there are no stacks to draw");

    // The drawing takes whole numbers.
    let (count_name, scale) = match view.unit {
        Unit::Duration => ("µs", 1e-3),
        Unit::Bytes => ("bytes", 1.0),
        _ if costs.values().flatten().all(|cost| cost.fract() == 0.0) => ("samples", 1.0),
        _ => ("thousandths", 1e3),
    };
    let lines: Vec<String> = costs
        .into_iter()
        .map(|(stack, cost)| {
            cost[..sides.len()].iter().fold(stack, |line, cost| format!("{line} {:.0}", cost * scale))
        })
        .collect();

    let mut options = flamegraph::Options::default();
    options.title = printable(title).into();
    options.count_name = count_name.into();
    options.deterministic = true;
    Ok(flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)?)
}

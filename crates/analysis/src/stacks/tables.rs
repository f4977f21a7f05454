//! The stack views as rows.

use tracewell_stacks::{CallTree, Cost};

use crate::{Rows, Unit};

struct Line<'a> {
    name: &'a str,
    exc: Cost,
    inc: Cost,
}

fn table(lines: &[Line<'_>], tree: &CallTree, unit: Unit) -> Rows {
    let total = tree.total().metric.abs();
    let percent = |cost: Cost| (total > 0.0).then(|| (1e6 * cost.metric / total).round() / 1e4);
    let rows = || lines.iter();
    let time = |line: &Line<'_>, time_ns| (!line.inc.is_none()).then_some(time_ns);
    Rows::default()
        .with("name", "The function, group, thread or process.", rows().map(|line| Some(line.name)))
        .with("exc", "The cost in it, without its callees.", rows().map(|line| Some(line.exc.metric)))
        .in_unit(unit)
        .with("inc", "The cost in it and its callees.", rows().map(|line| Some(line.inc.metric)))
        .in_unit(unit)
        .with("exc_percent", "Exc as a share of the total.", rows().map(|line| percent(line.exc)))
        .with("inc_percent", "Inc as a share of the total.", rows().map(|line| percent(line.inc)))
        .with("exc_count", "The samples in Exc.", rows().map(|line| Some(line.exc.count)))
        .with("inc_count", "The samples in Inc.", rows().map(|line| Some(line.inc.count)))
        .with("first_ns", "When its first sample starts.", rows().map(|line| time(line, line.inc.first_ns)))
        .with("last_ns", "When its last sample ends.", rows().map(|line| time(line, line.inc.last_ns)))
}

pub fn by_name(tree: &CallTree, unit: Unit) -> Rows {
    let rows = tree.by_name();
    let lines: Vec<_> =
        rows.iter().map(|row| Line { name: tree.name(row.name), exc: row.exc, inc: row.inc }).collect();
    table(&lines, tree, unit)
}

/// A parent comes first, then its subtrees, the most costly first. Nodes under `min_percent` are left out.
pub fn call_tree(tree: &CallTree, unit: Unit, min_percent: f64) -> Rows {
    let (mut lines, mut depths) = (Vec::new(), Vec::new());
    let least = tree.total().metric.abs() * min_percent / 100.0;
    tree.walk(|node, depth| {
        let node = tree.node(node);
        if node.inc.metric.abs() >= least {
            lines.push(Line { name: tree.name(node.name), exc: node.exc, inc: node.inc });
            depths.push(Some(depth));
        }
    });
    table(&lines, tree, unit).with("depth", "How many rows lie above it in the tree.", depths)
}

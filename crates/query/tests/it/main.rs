//! The engine on small tables. Their columns have names that no view has, since only roles may count.

mod conditions;
mod graphs;
mod pivots;
mod sql;
mod sql_shortcuts;

use std::sync::Arc;

use tracewell_model::{Column, NULL, TimeRange};
use tracewell_query::{Field, FieldKind, Relation, Role, Rows, Scan, StackNode, StackTree, Unit};

/// Stack 0 is `bake;knead`, 1 is `bake;rest` and 2 is `bake`.
fn stacks() -> FieldKind {
    let node = |parent, name| StackNode { parent, name };
    FieldKind::Stack(Arc::new(StackTree {
        nodes: vec![node(0, 0), node(0, 1), node(1, 2), node(1, 3)],
        names: ["", "bake", "knead", "rest"].map(Into::into).into(),
        node_of_stack: vec![2, 3, 1],
    }))
}

fn loaves() -> Rows {
    let mut rows = Rows::default()
        .with("oven", "", [Some("East"), Some("West"), Some("East"), None])
        .with_numbers("put_in", Unit::Time, "", [0_i64, 10, 40, 90].map(Some))
        .in_role(Role::Start)
        .with_numbers("baked", Unit::Duration, "", [Some(30_i64), Some(60), Some(20), None])
        .in_role(Role::Length)
        .with_numbers("grams", Unit::Count, "", [500.0, 750.5, 250.0, 100.0].map(Some))
        .with("sold", "", [true, false, true, false].map(Some));
    rows.push(
        Field::new("steps", "", stacks()).in_role(Role::Stack),
        Column::Int(vec![0, 1, 2, NULL].into()),
    );
    rows
}

fn within(from_ns: i64, to_ns: i64) -> Scan {
    let mut scan = Scan::from(loaves());
    scan.keep_within(TimeRange { from_ns, to_ns });
    scan
}

/// Each row as its cells with spaces between them, and `-` for a null.
fn lines(rows: &Rows) -> Vec<String> {
    let cells = |row: tracewell_query::Row<'_>| {
        row.cells().map(|(_, value)| value.to_text().unwrap_or("-".into())).collect::<Vec<_>>()
    };
    rows.iter().map(|row| cells(row).join(" ")).collect()
}

fn names(rows: &Rows) -> Vec<&str> {
    rows.fields().iter().map(|field| &*field.name).collect()
}

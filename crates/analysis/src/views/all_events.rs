//! The rows of every table as events: those with a table of their own have its columns as their fields.

use std::sync::Arc;

use tracewell_model::Row;
use tracewell_model::tables::{Event, TIMED};

use crate::relation::{Computed, FieldValue, Merged, Origin, Part, Stored};
use crate::{Analysis, Field, FieldKind, Relation, Result, Value};

/// These tables describe a state, and not what happened.
const NO_EVENTS: [&str; 3] = ["heap_objects", "heap_references", "costs"];

/// From a table's name, and some cells of a row with the names of their columns.
type MakeText = fn(&'static str, &[(&str, Value<'_>)]) -> Option<String>;

pub fn merged(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let mut fields = analysis.stored(Event::TABLE).fields().to_vec();
    for field in fields.iter_mut().filter(|field| matches!(&*field.name, "provider" | "event")) {
        field.kind = FieldKind::Text;
    }
    let tables = TIMED
        .iter()
        .filter(|table| analysis.trace.row_count(table) > 0 && !NO_EVENTS.contains(&table.name))
        .map(|table| analysis.stored(table));
    let parts = tables.map(|table| Part {
        origins: fields.iter().map(|field| origin(analysis, &table, field, &fields)).collect(),
        table,
    });
    let parts = parts.collect();
    Ok(Arc::new(Merged::new(fields, parts)))
}

fn origin(analysis: &Analysis, table: &Arc<Stored>, field: &Field, shared: &[Field]) -> Origin {
    let (analysis, own, table_name) = (analysis.clone(), table.clone(), table.table.name);
    let is_typed = table_name != Event::TABLE.name;
    let text = |inputs: Vec<usize>, make: MakeText| {
        Origin::Computed(Computed::new(inputs.clone(), move |_, batch| {
            String::column((0..batch.rows).map(|row| {
                let cells =
                    inputs.iter().zip(&batch.columns).map(|(&input, column)| (&own.fields()[input], column));
                make(
                    table_name,
                    &cells
                        .map(|(field, column)| (&*field.name, field.value(&analysis, column, row)))
                        .collect::<Vec<_>>(),
                )
            }))
        }))
    };
    match &*field.name {
        "provider" if is_typed => text(Vec::new(), |table, _| Some(table.into())),
        "provider" | "event" => {
            let names = [&*field.name, "operation", "kind", "name"];
            let input = names.iter().find_map(|name| table.position(name));
            text(input.into_iter().collect(), |table, cells| {
                Some(
                    cells
                        .first()
                        .filter(|cell| cell.1 != Value::Null)
                        .map_or(table.trim_end_matches('s').into(), |cell| cell.1.to_string()),
                )
            })
        }
        "fields" if is_typed => {
            let is_own =
                |&position: &usize| shared.iter().all(|field| field.name != table.fields()[position].name);
            text(table.offered().into_iter().filter(is_own).collect(), |_, cells| {
                let members = cells
                    .iter()
                    .filter(|cell| cell.1 != Value::Null)
                    .map(|(name, value)| Some(((*name).into(), serde_json::to_value(value).ok()?)));
                Some(serde_json::Value::Object(members.flatten().collect()).to_string())
            })
        }
        name => table.position(name).map_or(Origin::Null, Origin::Field),
    }
}

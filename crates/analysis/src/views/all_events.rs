//! The rows of every table as events: those with a table of their own have its columns as their fields.

use std::sync::Arc;

use tracewell_model::tables::{Cost, Event, HeapObject, HeapReference, TIMED};
use tracewell_model::{Batch, Row, Table};
use tracewell_query::event_fields::{self, Key, WithFields};
use tracewell_query::graph::Graph;
use tracewell_query::{
    ColumnValue, Computed, Extended, Field, FieldKind, Merged, Part, Relation, Role, mixed,
};

use super::event_columns::{keys_of, unit_in_name};
use super::view::{Source, View};
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[ALL_EVENTS];

/// What the `events` command lists.
pub const ALL_EVENTS: View = View {
    name: "all_events",
    title: "All events",
    question: "What happened, in order?",
    source: Source::DerivedWithFields(merged),
    main_columns: &["time_ns", "process", "pid", "tid", PROVIDER, EVENT, "fields"],
    default_by: &[PROVIDER, EVENT],
    graph: Some(Graph::rows_per_second(PROVIDER)),
    ..View::SECONDARY
};

const PROVIDER: &str = "provider";
const EVENT: &str = "event";

/// These tables describe a state, and not what happened.
const STATES: [&Table; 3] = [HeapObject::TABLE, HeapReference::TABLE, Cost::TABLE];

/// One of the events' fields that was asked for.
struct Asked {
    field: Field,
    key: Key,
}

/// A table whose rows are events of their own kind.
struct Typed {
    table: &'static Table,
    rows: Arc<crate::stored::Stored>,
    /// The columns that events in general lack, and that so become its fields.
    own: Vec<usize>,
}

/// Adds `field` in place of any of its name. It holds the texts of the field at a position, or `otherwise`.
fn add_text(relation: &mut Extended, field: &Field, source: Option<(usize, Field)>, otherwise: &'static str) {
    let inputs = source.iter().map(|&(position, _)| position).collect();
    let texts = Computed::from_batch(inputs, move |_, batch| {
        let text_in = |row| match (&source, batch.columns.first()) {
            (Some((_, Field { kind: FieldKind::Label(labels), .. })), Some(ids)) => {
                Some(labels.text(ids.int(row)? as usize))
            }
            _ => None,
        };
        Ok(<&str>::column((0..batch.rows).map(|row| Some(text_in(row).unwrap_or(otherwise)))))
    });
    if let Some(replaced) = relation.position(&field.name) {
        relation.hide(replaced);
    }
    relation.add(field.clone(), texts);
}

impl Typed {
    fn new(analysis: &Analysis, table: &'static Table, shared: &[Field]) -> Self {
        let rows = analysis.stored(table);
        let is_own = |&field: &usize| shared.iter().all(|shared| shared.name != rows.fields()[field].name);
        Self { table, own: rows.offered().into_iter().filter(is_own).collect(), rows }
    }

    fn field_for(&self, key: &Key) -> Option<usize> {
        self.own.iter().copied().find(|&field| key.names(&self.rows.fields()[field].name))
    }

    fn fields_as_json(&self) -> Computed {
        let fields: Vec<Field> = self.own.iter().map(|&field| self.rows.fields()[field].clone()).collect();
        Computed::from_batch(self.own.clone(), move |_, batch: &Batch| {
            let object = |row| {
                let cells = fields
                    .iter()
                    .zip(&batch.columns)
                    .map(|(field, column)| (field, field.value(column, row)));
                let members = cells.filter(|(_, value)| !value.is_null()).filter_map(|(field, value)| {
                    Some((field.name.to_string(), serde_json::to_value(value).ok()?))
                });
                Some(serde_json::Value::Object(members.collect()).to_string())
            };
            Ok(String::column((0..batch.rows).map(object)))
        })
    }

    /// Its provider is its table, and its name says what was sampled or done, where the table does.
    fn part(&self, shared: &[Field], asked: &[Asked]) -> Result<Part> {
        let mut events = Extended::new(self.rows.clone());
        self.own.iter().for_each(|&field| events.hide(field));
        let what = self.rows.role(Role::SampleKind).or(self.rows.role(Role::Action));
        let what = what.map(|position| (position, self.rows.fields()[position].clone()));
        for field in shared {
            if field.name == PROVIDER {
                add_text(&mut events, field, None, self.table.name);
            } else if field.name == EVENT {
                add_text(&mut events, field, what.clone(), self.table.name.trim_end_matches('s'));
            } else if field.role == Some(Role::EventFields) {
                events.add(field.clone(), self.fields_as_json());
            }
        }
        for Asked { field, key } in asked {
            if let Some(input) = self.field_for(key) {
                let own = self.rows.fields()[input].clone();
                events.add(
                    field.clone(),
                    Computed::new([input], move |[column]| mixed::from_column(&own, column)),
                );
            }
        }
        self.rows.as_part(events)
    }
}

fn generic_part(analysis: &Analysis, shared: &[Field], asked: &[Asked]) -> Result<Part> {
    let stored = analysis.stored(Event::TABLE);
    let mut events = Extended::new(stored.clone());
    for field in shared.iter().filter(|field| [PROVIDER, EVENT].contains(&&*field.name)) {
        let labels = stored.find(&field.name)?;
        add_text(&mut events, field, Some((labels, stored.fields()[labels].clone())), "");
    }
    let mut events = WithFields::new(Arc::new(events))?;
    for Asked { field, key } in asked {
        events.add(field.clone(), key.clone());
    }
    stored.as_part(events)
}

/// Those of `names` that are fields of some event, in the unit that a table declares for them.
fn asked_fields(
    analysis: &Analysis,
    names: &[&str],
    shared: &[Field],
    typed: &[Typed],
) -> Result<Vec<Asked>> {
    let generic: Arc<dyn Relation> = analysis.stored(Event::TABLE);
    let mut asked = Vec::new();
    let mut elsewhere = Vec::new();
    for (name, key) in keys_of(names, shared) {
        match typed.iter().find_map(|table| Some(&table.rows.fields()[table.field_for(&key)?])) {
            Some(declared) => asked.push(Asked { field: event_fields::describe(name, declared.unit()), key }),
            None => elsewhere.push(Asked { field: event_fields::describe(name, unit_in_name(name)), key }),
        }
    }
    let keys: Vec<Key> = elsewhere.iter().map(|asked| asked.key.clone()).collect();
    let are_found = event_fields::find(&generic, &keys)?;
    asked.extend(
        elsewhere.into_iter().zip(are_found).filter_map(|(asked, is_found)| is_found.then_some(asked)),
    );
    Ok(asked)
}

fn merged(analysis: &Analysis, names: &[&str]) -> Result<Arc<dyn Relation>> {
    let mut fields = analysis.stored(Event::TABLE).fields().to_vec();
    for field in fields.iter_mut().filter(|field| [PROVIDER, EVENT].contains(&&*field.name)) {
        field.kind = FieldKind::Text;
    }
    let filled = TIMED.iter().filter(|table| analysis.trace.row_count(table) > 0);
    let is_typed =
        |table: &&&Table| STATES.iter().chain([&Event::TABLE]).all(|other| other.name != table.name);
    let typed: Vec<Typed> =
        filled.clone().filter(is_typed).map(|table| Typed::new(analysis, table, &fields)).collect();
    let asked = asked_fields(analysis, names, &fields, &typed)?;

    // Rows of one time keep the order of their tables.
    let mut parts = Vec::new();
    for table in filled {
        if table.name == Event::TABLE.name {
            parts.push(generic_part(analysis, &fields, &asked)?);
        } else if let Some(typed) = typed.iter().find(|typed| typed.table.name == table.name) {
            parts.push(typed.part(&fields, &asked)?);
        }
    }
    fields.extend(asked.into_iter().map(|asked| asked.field));
    Ok(Arc::new(Merged::new(fields, parts)))
}

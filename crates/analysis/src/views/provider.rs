//! Views whose rows are made from a provider's events: one for each event, or one for each start and its stop.

use tracewell_base::{FastMap, parse_whole};
use tracewell_model::{Column, StackId, ThreadId};
use tracewell_query::{ColumnValue, Field, FieldKind, Number, Role, Rows, Unit, Value, mixed};

use super::seen::{EventColumns, Seen, Wanted};
use crate::{Analysis, Result};

/// A column that is filled from events' fields.
pub struct FieldColumn {
    pub name: &'static str,
    pub description: &'static str,
    /// `None` for text.
    pub unit: Option<Unit>,
    pub role: Option<Role>,
    /// The fields that may hold it. The first event of a row that has one gives the value.
    pub fields: &'static [&'static str],
    /// Events that give it by their names alone, each with its value.
    pub implied: &'static [(&'static str, &'static str)],
}

impl FieldColumn {
    pub const fn text(
        name: &'static str,
        description: &'static str,
        fields: &'static [&'static str],
    ) -> Self {
        Self { name, description, unit: None, role: None, fields, implied: &[] }
    }

    pub const fn number(
        name: &'static str,
        unit: Unit,
        description: &'static str,
        fields: &'static [&'static str],
    ) -> Self {
        Self { unit: Some(unit), ..Self::text(name, description, fields) }
    }

    fn value_in(&self, event: &Seen<'_>) -> Option<Value<'static>> {
        let implied = self.implied.iter().find(|(name, _)| *name == event.name);
        let given = self.fields.iter().map(|field| event.field(field)).find(|value| !value.is_null());
        given.map(Value::into_owned).or(implied.map(|&(_, text)| Value::Text(text.into())))
    }

    fn finish<'a>(
        &self,
        values: impl Iterator<Item = Option<&'a Value<'static>>> + Clone,
    ) -> (Field, Column) {
        // Layouts write some numbers in hex.
        let number = |value: Option<&Value<'_>>| match value? {
            Value::Text(text) => parse_whole(text).map(Number::Whole),
            other => other.as_number(),
        };
        let (kind, column) = match self.unit {
            None => (FieldKind::Text, String::column(values.map(|value| value?.to_text()))),
            Some(unit) => {
                let mut cells = mixed::Builder::default();
                values.for_each(|value| cells.push(&number(value).map_or(Value::Null, Value::Number)));
                mixed::narrowed(cells.finish(), Some(unit))
            }
        };
        (Field::new(self.name, self.description, kind).in_role(self.role), column)
    }
}

/// The rows have `time_ns`, the event's process and thread, `event`, the `columns` and `stack`.
pub struct Events {
    pub provider: &'static str,
    /// With none, every event of the provider.
    pub names: &'static [&'static str],
    pub columns: &'static [FieldColumn],
}

/// The rows have `time_ns`, `duration_ns`, the owner's process and thread, the `columns` and `stack`.
///
/// An event belongs to the latest start that shares a key with it. A start whose stop is missing has no duration.
pub struct Pairs {
    pub provider: &'static str,
    pub starts: &'static [&'static str],
    pub stops: &'static [&'static str],
    /// The fields of a start, and of any later event, whose values are keys.
    pub start_keys: &'static [&'static str],
    pub later_keys: &'static [&'static str],
    /// The first of these events gives the row its thread and its stack; without one, the start does.
    pub owners: &'static [&'static str],
    pub columns: &'static [FieldColumn],
}

/// A key of nothing but zeros stands for none.
fn keys(event: &Seen<'_>, fields: &[&str]) -> Vec<String> {
    let is_set = |key: &String| key.contains(|letter| !matches!(letter, '0' | 'x' | '-' | '{' | '}'));
    fields.iter().filter_map(|field| event.text(field)).filter(is_set).collect()
}

/// A row so far.
struct Draft {
    time_ns: i64,
    duration_ns: Option<i64>,
    thread: Option<ThreadId>,
    stack: Option<StackId>,
    has_owner: bool,
    /// One for each of the view's columns.
    values: Vec<Option<Value<'static>>>,
}

impl Draft {
    fn new(event: &Seen<'_>, columns: &[FieldColumn]) -> Self {
        let values = columns.iter().map(|column| column.value_in(event)).collect();
        Self {
            time_ns: event.time_ns,
            duration_ns: None,
            thread: event.thread,
            stack: event.stack,
            has_owner: false,
            values,
        }
    }
}

fn field_names(columns: &[FieldColumn]) -> Vec<&'static str> {
    columns.iter().flat_map(|column| column.fields).copied().collect()
}

fn with_times(drafts: &[Draft], description: &'static str) -> Rows {
    Rows::default().with_starts(description, drafts.iter().map(|draft| draft.time_ns))
}

fn with_own_columns(analysis: &Analysis, mut rows: Rows, drafts: &[Draft], columns: &[FieldColumn]) -> Rows {
    for (position, column) in columns.iter().enumerate() {
        let (field, values) = column.finish(drafts.iter().map(|draft| draft.values[position].as_ref()));
        rows.push(field, values);
    }
    rows.with_stacks(analysis, drafts.iter().map(|draft| draft.stack))
}

impl Events {
    pub(super) fn rows(&self, analysis: &Analysis) -> Result<Rows> {
        let mut drafts = Vec::new();
        let mut names = Vec::new();
        let fields = field_names(self.columns);
        Wanted { providers: &[self.provider], names: self.names, fields: &fields }.each(
            analysis,
            |event| {
                drafts.push(Draft::new(event, self.columns));
                names.push(Some(event.name.to_owned()));
            },
        )?;
        let rows = analysis
            .with_threads(with_times(&drafts, "When it happened."), drafts.iter().map(|draft| draft.thread));
        Ok(with_own_columns(
            analysis,
            rows.with("event", "The name of the event.", names),
            &drafts,
            self.columns,
        ))
    }
}

impl Pairs {
    fn add_to(&self, draft: &mut Draft, event: &Seen<'_>) {
        for (value, column) in draft.values.iter_mut().zip(self.columns) {
            if value.is_none() {
                *value = column.value_in(event);
            }
        }
        if !draft.has_owner && self.owners.contains(&event.name) {
            draft.thread = event.thread;
            draft.stack = event.stack;
            draft.has_owner = true;
        }
        if self.stops.contains(&event.name) {
            draft.duration_ns = Some(event.time_ns.saturating_sub(draft.time_ns));
        }
    }

    pub(super) fn rows(&self, analysis: &Analysis) -> Result<Rows> {
        let fields = [&field_names(self.columns), self.start_keys, self.later_keys].concat();
        let mut drafts: Vec<Draft> = Vec::new();
        let mut draft_of_key: FastMap<String, usize> = FastMap::default();
        Wanted { providers: &[self.provider], names: &[], fields: &fields }.each(analysis, |event| {
            if self.starts.contains(&event.name) {
                draft_of_key.extend(keys(event, self.start_keys).into_iter().map(|key| (key, drafts.len())));
                drafts.push(Draft::new(event, self.columns));
                return;
            }
            let started =
                keys(event, self.later_keys).into_iter().filter_map(|key| draft_of_key.get(&key).copied());
            if let Some(open) = started.filter(|&draft| drafts[draft].duration_ns.is_none()).max() {
                self.add_to(&mut drafts[open], event);
            }
        })?;
        let durations = drafts.iter().map(|draft| draft.duration_ns);
        let rows = with_times(&drafts, "When it began.")
            .with_lengths("How long it took; null if its end was not seen.", durations);
        let rows = analysis.with_threads(rows, drafts.iter().map(|draft| draft.thread));
        Ok(with_own_columns(analysis, rows, &drafts, self.columns))
    }
}

#[cfg(test)]
mod tests {
    use tracewell_model::TraceWriter;
    use tracewell_model::tables::{Event, EventType};

    use super::*;

    const LOOKUPS: Events = Events {
        provider: "resolver",
        names: &["Stop"],
        columns: &[
            FieldColumn::text("host", "", &["Name", "Alias"]),
            FieldColumn::number("status", Unit::Identifier, "", &["Status"]),
        ],
    };

    #[test]
    fn each_named_event_of_the_provider_is_a_row_with_its_fields() {
        let mut writer = TraceWriter::default();
        let events = [
            ("Resolver", "Start", r#"{"Name":"early"}"#),
            ("Resolver", "Stop", r#"{"Name":"one","Status":"0x10"}"#),
            ("Other", "Stop", r#"{"Name":"foreign"}"#),
            ("Resolver", "Stop", r#"{"Alias":"two"}"#),
        ];
        for (time_ns, (provider, name, fields)) in (0..).zip(events) {
            let event = writer.event_type(&EventType {
                provider: provider.into(),
                name: name.into(),
                ..EventType::default()
            });
            writer.push(&Event {
                time_ns,
                thread: None,
                cpu: None,
                event,
                fields: Some(fields.into()),
                payload: None,
                stack: None,
            });
        }
        let rows = LOOKUPS.rows(&Analysis::new(writer.seal().unwrap())).unwrap();
        let cells: Vec<_> =
            rows.iter().map(|row| (row.int("time_ns"), row.text("host"), row.int("status"))).collect();
        assert_eq!(cells, [(Some(1), Some("one".into()), Some(16)), (Some(3), Some("two".into()), None)]);
    }
}

//! A stored table of rows in time, with each id column opened out into what it refers to.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use tracewell_base::FastMap;
use tracewell_model::tables::Frame;
use tracewell_model::{
    Batch, Column, ColumnDef, Id, Kind, NULL, Names, RowStore, Table, Target, TimeRange, Trace,
};

use super::{Field, FieldKind, PROCESS_ID, Relation, THREAD_ID, Unit};
use crate::{Analysis, Result};

/// Where a field's values come from: a stored column, and for an id perhaps a value for each id.
struct Source {
    column: usize,
    by_id: Option<Arc<[i64]>>,
}

pub(crate) struct Stored {
    pub trace: Arc<Trace>,
    pub table: &'static Table,
    /// Rows that stand in for the trace's own.
    rows: Option<Box<dyn RowStore>>,
    fields: Vec<Field>,
    sources: Vec<Source>,
}

/// The fields that processes and threads give are the same in every table, and a night's build has many of both.
#[derive(Default)]
pub(crate) struct TaskFields {
    of_processes: OnceLock<Vec<Derived>>,
    of_threads: OnceLock<Vec<Derived>>,
}

/// A field that is found through an id.
#[derive(Clone)]
struct Derived {
    name: Cow<'static, str>,
    description: Cow<'static, str>,
    kind: FieldKind,
    by_id: Arc<[i64]>,
}

impl Derived {
    fn numbers(
        name: &'static str,
        description: &'static str,
        values: impl Iterator<Item = Option<u32>>,
    ) -> Self {
        let by_id = values.map(|value| value.map_or(NULL, i64::from)).collect();
        Self {
            name: name.into(),
            description: description.into(),
            kind: FieldKind::Number(Unit::Identifier),
            by_id,
        }
    }

    fn ids(name: &'static str, ids: impl Iterator<Item = Option<usize>>) -> Self {
        Self { kind: FieldKind::Internal, ..Self::numbers(name, "", ids.map(|id| id.map(|id| id as u32))) }
    }

    fn labels<'a>(
        name: &'static str,
        description: &'static str,
        texts: impl Iterator<Item = Option<&'a str>>,
    ) -> Self {
        let (kind, by_id) = labels(texts);
        Self { name: name.into(), description: description.into(), kind, by_id: by_id.into() }
    }
}

/// A kind that lists the distinct texts, and the position of each text in that list.
pub(crate) fn labels<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> (FieldKind, Vec<i64>) {
    let (mut labels, mut positions) = (Vec::new(), FastMap::default());
    let mut position = |text: &'a str| {
        *positions.entry(text).or_insert_with(|| {
            labels.push(text.to_owned());
            labels.len() as i64 - 1
        })
    };
    let positions = texts.map(|text| text.map_or(NULL, &mut position)).collect();
    (FieldKind::Label(labels.into()), positions)
}

impl TaskFields {
    fn of_processes(&self, names: &Names) -> &[Derived] {
        let all = || names.processes.iter();
        self.of_processes.get_or_init(|| {
            vec![
                Derived::labels(
                    "process",
                    "The name of the process.",
                    all().map(|process| process.name.as_deref()),
                ),
                Derived::numbers("pid", "The id of the process.", all().map(|process| process.pid)),
                Derived::ids(PROCESS_ID, (0..all().len()).map(Some)),
            ]
        })
    }

    /// Those of its process come first.
    fn of_threads(&self, names: &Names) -> &[Derived] {
        let all = || names.threads.iter();
        self.of_threads.get_or_init(|| {
            let through_process = |field: &Derived| Derived {
                by_id: all()
                    .map(|thread| thread.process.map_or(NULL, |process| field.by_id[process.index()]))
                    .collect(),
                ..field.clone()
            };
            let own = [
                Derived::numbers("tid", "The id of the thread.", all().map(|thread| thread.tid)),
                Derived::labels(
                    "thread",
                    "The name of the thread.",
                    all().map(|thread| thread.name.as_deref()),
                ),
                Derived::ids(THREAD_ID, (0..all().len()).map(Some)),
            ];
            self.of_processes(names).iter().map(through_process).chain(own).collect()
        })
    }
}

fn derived_fields(analysis: &Analysis, table: &Table, column: &ColumnDef, target: Target) -> Vec<Derived> {
    let (names, tasks) = (&analysis.trace.names, &analysis.known.task_fields);
    let event_types = names.event_types.iter();
    match target {
        Target::Process => tasks.of_processes(names).to_vec(),
        Target::Thread => {
            let has_own_process = column.name == "thread" && table.position("process").is_some();
            let skipped = if has_own_process { tasks.of_processes(names).len() } else { 0 };
            let mut fields = tasks.of_threads(names)[skipped..].to_vec();
            // A second thread in a row, such as `waker`, gives `waker_pid` and so on.
            if column.name != "thread" {
                for field in &mut fields {
                    field.name = format!("{}_{}", column.name, field.name).into();
                    field.description = format!("{} It is the {}'s.", field.description, column.name).into();
                }
            }
            fields
        }
        Target::EventType => vec![
            Derived::labels(
                "provider",
                "What wrote the event.",
                event_types.clone().map(|kind| Some(&*kind.provider)),
            ),
            Derived::labels("event", "The name of the event.", event_types.map(|kind| Some(&*kind.name))),
        ],
        Target::SampleKind => {
            vec![Derived::labels(
                "event",
                column.description(),
                names.sample_kinds.iter().map(|kind| Some(&*kind.name)),
            )]
        }
        Target::Module => {
            vec![Derived::labels(
                column.name,
                column.description(),
                names.modules.iter().map(|row| Some(row.short_name())),
            )]
        }
        Target::Frame => {
            let modules = names.frames.iter().map(|frame| Some(names.modules[frame.module?].short_name()));
            let function =
                |(id, frame): (_, &Frame)| names.symbols(id).first().map(|symbol| symbol.name).or(frame.name);
            let functions = names.frames.entries().map(|frame| Some(names.text(function(frame)?)));
            vec![
                Derived::labels("module", "The driver or image that holds its routine.", modules),
                Derived::labels("function", column.description(), functions),
            ]
        }
        Target::Name | Target::Stack => Vec::new(),
    }
}

/// The unit that all kinds of samples share, if they do.
fn weight_unit(names: &Names) -> Unit {
    let units = names.sample_kinds.iter().map(|kind| Unit::of_samples(&kind.unit));
    units.reduce(|all, next| if all == next { all } else { Unit::Count }).unwrap_or(Unit::Count)
}

impl Stored {
    pub fn new(analysis: &Analysis, table: &'static Table) -> Self {
        let trace = &analysis.trace;
        let mut stored =
            Self { trace: trace.clone(), table, rows: None, fields: Vec::new(), sources: Vec::new() };
        for (position, column) in table.columns.iter().enumerate() {
            let kind = match column.kind {
                Kind::Bool => FieldKind::Bool,
                Kind::Float if column.name == "weight" => FieldKind::Number(weight_unit(&trace.names)),
                Kind::Int32 | Kind::Int64 | Kind::Float => FieldKind::Number(Unit::of_column(column.name)),
                Kind::Address => FieldKind::Address,
                Kind::Text if column.name == "fields" => FieldKind::Json,
                Kind::Text => FieldKind::Text,
                Kind::Bytes => FieldKind::Bytes,
                Kind::Id(Target::Name) => FieldKind::Name,
                Kind::Id(Target::Stack) => FieldKind::Stack,
                Kind::Id(target) => {
                    for derived in derived_fields(analysis, table, column, target) {
                        stored.fields.push(Field::new(derived.name, derived.description, derived.kind));
                        stored.sources.push(Source { column: position, by_id: Some(derived.by_id) });
                    }
                    continue;
                }
            };
            stored.fields.push(Field::new(column.name, column.description(), kind));
            stored.sources.push(Source { column: position, by_id: None });
        }
        stored
    }

    /// `rows` were worked out from the trace, and hold its ids.
    pub fn with_rows(self, rows: Box<dyn RowStore>) -> Self {
        Self { rows: Some(rows), ..self }
    }

    fn store(&self) -> &dyn RowStore {
        self.rows.as_deref().unwrap_or(&*self.trace.store)
    }
}

impl Relation for Stored {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> usize {
        self.store().row_count(self.table)
    }

    fn groups(&self, range: TimeRange) -> Vec<usize> {
        self.store().groups_in(self.table, range)
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        let mut needed: Vec<usize> = fields.iter().map(|&field| self.sources[field].column).collect();
        needed.sort_unstable();
        needed.dedup();
        let mut stored = self.store().read(self.table, group, &needed)?;
        let columns = fields.iter().enumerate().map(|(position, &field)| {
            let source = &self.sources[field];
            let column = &mut stored.columns[needed.partition_point(|&column| column < source.column)];
            match &source.by_id {
                None if fields[position + 1..].contains(&field) => column.clone(),
                None => std::mem::replace(column, Column::Int(Vec::new())),
                Some(by_id) => column.look_up(by_id),
            }
        });
        Ok(Batch { rows: stored.rows, columns: columns.collect() })
    }
}

//! A stored table of rows in time, with each id column opened out into what it refers to.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tracewell_base::FastMap;
use tracewell_model::tables::{Frame, Sample, SampleKind, SampleTotal, TotalsRun};
use tracewell_model::{
    Batch, Column, ColumnDef, Id, Kind, NULL, Names, Row, RowStore, Table, Target, TimeRange, Trace,
};
use tracewell_query::{Computed, Field, FieldKind, Part, Relation, Role, Unit, distinct_labels};

use crate::{Analysis, Result};

/// The internal fields in the roles of a row's process and thread.
pub const PROCESS_ID: &str = "process_id";
pub const THREAD_ID: &str = "thread_id";

const PROCESS_FIELDS: [&str; 3] = ["process", "pid", PROCESS_ID];

pub(crate) fn process_id_field() -> Field {
    Field::new(PROCESS_ID, "", FieldKind::Internal).in_role(Role::Process)
}

pub(crate) fn thread_id_field() -> Field {
    Field::new(THREAD_ID, "", FieldKind::Internal).in_role(Role::Thread)
}

/// Where a field's values come from: a stored column, and for an id perhaps a value for each id.
struct Source {
    /// Only totals have the columns that say what was summed.
    column: &'static ColumnDef,
    by_id: Option<Arc<[i64]>>,
    /// Whether it is found through a thread, and is the same for all those of a process.
    is_of_process: bool,
}

pub(crate) struct Stored {
    trace: Arc<Trace>,
    table: &'static Table,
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
pub(crate) struct Derived {
    pub field: Field,
    pub by_id: Arc<[i64]>,
}

impl Derived {
    fn numbers(
        name: &'static str,
        description: &'static str,
        values: impl Iterator<Item = Option<u32>>,
    ) -> Self {
        let field = Field::new(name, description, FieldKind::Number(Unit::Identifier));
        Self { field, by_id: values.map(|value| value.map_or(NULL, i64::from)).collect() }
    }

    fn own_ids(field: Field, count: usize) -> Self {
        Self { field, by_id: (0..count as i64).collect() }
    }

    fn labels<'a>(
        name: &'static str,
        description: &'static str,
        texts: impl Iterator<Item = Option<&'a str>>,
    ) -> Self {
        let (kind, by_id) = distinct_labels(texts);
        Self { field: Field::new(name, description, kind), by_id: by_id.into() }
    }

    fn in_role(self, role: Option<Role>) -> Self {
        Self { field: self.field.in_role(role), ..self }
    }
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
                Derived::own_ids(process_id_field(), all().len()),
            ]
        })
    }

    /// Those of its process come first.
    pub fn of_threads(&self, names: &Names) -> &[Derived] {
        let all = || names.threads.iter();
        self.of_threads.get_or_init(|| {
            let through_process = |Derived { field, by_id }: &Derived| Derived {
                field: field.clone(),
                by_id: all()
                    .map(|thread| thread.process.map_or(NULL, |process| by_id[process.index()]))
                    .collect(),
            };
            let own = [
                Derived::numbers("tid", "The id of the thread.", all().map(|thread| thread.tid)),
                Derived::labels(
                    "thread",
                    "The name of the thread.",
                    all().map(|thread| thread.name.as_deref()),
                ),
                Derived::own_ids(thread_id_field(), all().len()),
            ];
            self.of_processes(names).iter().map(through_process).chain(own).collect()
        })
    }

    fn of_thread_column(&self, names: &Names, table: &Table, column: &ColumnDef) -> Vec<Derived> {
        let mut fields = self.of_threads(names).to_vec();
        if column.role != Some(Role::Thread) {
            // A second thread in a row, such as `waker`, gives `waker_pid` and so on.
            for Derived { field, .. } in &mut fields {
                field.name = format!("{}_{}", column.name, field.name).into();
                field.description = format!("{} It is the {}'s.", field.description, column.name).into();
                field.role = None;
            }
        } else if table.role(Role::Process).is_some() {
            fields.drain(..self.of_processes(names).len());
        }
        fields
    }
}

fn derived_fields(analysis: &Analysis, table: &Table, column: &ColumnDef, target: Target) -> Vec<Derived> {
    let names = &analysis.trace.names;
    let tasks = analysis.known.get::<TaskFields>();
    match target {
        Target::Process => tasks.of_processes(names).to_vec(),
        Target::Thread => tasks.of_thread_column(names, table, column),
        Target::EventType => {
            let types = || names.event_types.iter();
            vec![
                Derived::labels(
                    "provider",
                    "What wrote the event.",
                    types().map(|kind| Some(&*kind.provider)),
                ),
                Derived::labels("event", "The name of the event.", types().map(|kind| Some(&*kind.name))),
            ]
        }
        Target::SampleKind => {
            let kinds = names.sample_kinds.iter().map(|kind| Some(&*kind.name));
            vec![Derived::labels("event", column.description(), kinds).in_role(column.role)]
        }
        Target::Module => {
            let modules = names.modules.iter().map(|module| Some(module.short_name()));
            vec![Derived::labels(column.name, column.description(), modules)]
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
fn sampled_unit(names: &Names) -> Unit {
    let units = names.sample_kinds.iter().map(SampleKind::weight_unit);
    units.reduce(|all, next| if all == next { all } else { Unit::Count }).unwrap_or(Unit::Count)
}

/// The field of a column that holds its own values, and not ids to open out.
fn own_field(analysis: &Analysis, column: &ColumnDef) -> Option<Field> {
    let names = &analysis.trace.names;
    let kind = match column.kind {
        Kind::Bool => FieldKind::Bool,
        Kind::Float if column.role == Some(Role::Weight) => FieldKind::Number(sampled_unit(names)),
        Kind::Int32 | Kind::Int64 | Kind::Float => FieldKind::Number(column.unit.unwrap_or(Unit::Count)),
        Kind::Address => FieldKind::Address,
        Kind::Text if column.role == Some(Role::EventFields) => FieldKind::Json,
        Kind::Text => FieldKind::Text,
        Kind::Bytes => FieldKind::Bytes,
        Kind::Id(Target::Name) => analysis.string_kind(),
        Kind::Id(Target::Stack) => analysis.stack_kind(),
        Kind::Id(_) => return None,
    };
    // Where no row can be spread, that column need never be read.
    let is_measured = names.sample_kinds.iter().any(|kind| kind.name == SampleKind::MEASURED);
    let role = column.role.filter(|&role| {
        role != Role::Spread || is_measured || analysis.trace.manifest.capabilities.has_lasting_samples
    });
    Some(Field::new(column.name, column.description(), kind).in_role(role))
}

impl Stored {
    pub fn new(analysis: &Analysis, table: &'static Table) -> Self {
        let mut stored = Self {
            trace: analysis.trace.clone(),
            table,
            rows: None,
            fields: Vec::new(),
            sources: Vec::new(),
        };
        for column in table.columns {
            if let Some(field) = own_field(analysis, column) {
                stored.fields.push(field);
                stored.sources.push(Source { column, by_id: None, is_of_process: false });
            } else if let Kind::Id(target) = column.kind {
                for Derived { field, by_id } in derived_fields(analysis, table, column, target) {
                    let is_of_process = target == Target::Thread && PROCESS_FIELDS.contains(&&*field.name);
                    stored.fields.push(field);
                    stored.sources.push(Source { column, by_id: Some(by_id), is_of_process });
                }
            }
        }
        if !stored.runs().is_empty() {
            for column in
                SampleTotal::TABLE.columns.iter().filter(|column| table.position(column.name).is_none())
            {
                stored.fields.push(Field::new(column.name, "", FieldKind::Internal).in_role(column.role));
                stored.sources.push(Source { column, by_id: None, is_of_process: false });
            }
        }
        stored
    }

    /// `rows` were worked out from the trace, and hold its ids.
    pub fn with_rows(self, rows: Box<dyn RowStore>) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// `rows`, which are its own with other columns, as a part of a merged relation.
    pub fn as_part(&self, rows: impl Relation + 'static) -> Result<Part> {
        Part::new(Arc::new(rows), self.store().groups(self.table))
    }

    fn runs(&self) -> &[TotalsRun] {
        if self.table.name == Sample::TABLE.name { self.store().totals() } else { &[] }
    }

    fn store(&self) -> &dyn RowStore {
        self.rows.as_deref().unwrap_or(&*self.trace.store)
    }
}

impl Analysis {
    /// A column to add to a stored table, from a value for each of its rows in order.
    pub(crate) fn column_for(&self, table: &'static Table, values: Vec<i64>) -> Computed {
        let mut rest = values.into_iter();
        let groups = self.trace.store.groups(table).iter();
        let columns: Vec<Column> =
            groups.map(|group| Column::Int(rest.by_ref().take(group.rows).collect())).collect();
        Computed::from_batch(Vec::new(), move |group, _| Ok(columns[group].clone()))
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

    /// Their groups are numbered on from those of the rows.
    fn totals(&self, keys: &[usize]) -> Vec<TotalsRun> {
        let first = self.store().groups(self.table).len();
        let column_of = |&key: &usize| match &self.sources[key] {
            Source { is_of_process: true, .. } => TotalsRun::PROCESS,
            source => source.column.name,
        };
        let runs = self.runs().iter().filter(|run| keys.iter().all(|key| run.keeps_apart(column_of(key))));
        runs.map(|run| TotalsRun { groups: first + run.groups.start..first + run.groups.end, ..run.clone() })
            .collect()
    }

    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch> {
        let (table, group) = match group.checked_sub(self.store().groups(self.table).len()) {
            Some(group) if !self.runs().is_empty() => (SampleTotal::TABLE, group),
            _ => (self.table, group),
        };
        let position_of = |field: usize| table.position(self.sources[field].column.name);
        let mut needed: Vec<usize> = fields.iter().filter_map(|&field| position_of(field)).collect();
        needed.sort_unstable();
        needed.dedup();
        let mut stored = self.store().read(table, group, &needed)?;
        let columns = fields.iter().enumerate().map(|(position, &field)| {
            let source = &self.sources[field];
            let Some(own) = position_of(field) else { return self.fields[field].kind.nulls(stored.rows) };
            let column = &mut stored.columns[needed.partition_point(|&column| column < own)];
            match &source.by_id {
                None if fields[position + 1..].contains(&field) => column.clone(),
                None => std::mem::replace(column, Column::Int(Default::default())),
                Some(by_id) => column.look_up(by_id),
            }
        });
        Ok(Batch { rows: stored.rows, columns: columns.collect() })
    }
}

#[derive(Default)]
struct OpenedTables(Mutex<FastMap<&'static str, Arc<Stored>>>);

impl Analysis {
    pub(crate) fn stored(&self, table: &'static Table) -> Arc<Stored> {
        let opened = self.known.get::<OpenedTables>();
        let mut tables = opened.0.lock().unwrap_or_else(PoisonError::into_inner);
        tables.entry(table.name).or_insert_with(|| Arc::new(Stored::new(self, table))).clone()
    }
}

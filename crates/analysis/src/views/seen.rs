//! Providers' events in time order, with the fields that a view asks for.

use tracewell_base::{FastMap, parse_whole};
use tracewell_model::tables::Event;
use tracewell_model::{Batch, Column, Id, Names, ProcessId, Row, StackId, ThreadId};
use tracewell_query::event_fields::{self, Key};
use tracewell_query::{Field, FieldKind, Number, Picks, Role, Rows, Scan, Unit, Value, mixed};

use crate::{Analysis, Result, THREAD_ID};

/// What the kernel logger's records have as their provider.
pub(super) const KERNEL: &str = "Windows Kernel";

/// The events to read.
pub(super) struct Wanted<'a> {
    pub providers: &'a [&'static str],
    /// With none, every event of the providers.
    pub names: &'a [&'static str],
    pub fields: &'a [&'static str],
}

/// One event, with the fields that were asked for.
pub(super) struct Seen<'a> {
    pub time_ns: i64,
    pub name: &'a str,
    pub thread: Option<ThreadId>,
    pub cpu: Option<i64>,
    pub stack: Option<StackId>,
    field_names: &'a [&'static str],
    fields: &'a [Column],
    row: usize,
}

impl Seen<'_> {
    pub fn field(&self, name: &str) -> Value<'_> {
        let position = self.field_names.iter().position(|known| *known == name);
        position.map_or(Value::Null, |position| mixed::value(&self.fields[position], self.row))
    }

    /// A whole number, also one in hex.
    pub fn int(&self, name: &str) -> Option<u64> {
        match self.field(name) {
            Value::Text(text) => parse_whole(&text),
            Value::Number(Number::Whole(number)) => Some(number as u64),
            _ => None,
        }
    }

    /// `None` if it is empty.
    pub fn text(&self, name: &str) -> Option<String> {
        self.field(name).to_text().filter(|text| !text.is_empty())
    }

    /// Whether a field holds a value. Where the trace names its values, the name has `word` in it.
    pub fn is(&self, name: &str, value: u64, word: &str) -> bool {
        self.int(name).map_or_else(|| self.says(name, word), |own| own == value)
    }

    /// The same, for any of some bits.
    pub fn has_bits(&self, name: &str, bits: u64, word: &str) -> bool {
        self.int(name).map_or_else(|| self.says(name, word), |own| own & bits != 0)
    }

    fn says(&self, name: &str, word: &str) -> bool {
        self.text(name).is_some_and(|text| text.to_lowercase().contains(word))
    }
}

fn is_among(text: &str, wanted: &[&str]) -> bool {
    wanted.is_empty() || wanted.iter().any(|own| own.eq_ignore_ascii_case(text))
}

impl Wanted<'_> {
    pub fn each(&self, analysis: &Analysis, mut visit: impl FnMut(&Seen<'_>)) -> Result<()> {
        let mut kinds = analysis.trace.names.event_types.iter();
        if !kinds.any(|kind| is_among(&kind.provider, self.providers) && is_among(&kind.name, self.names)) {
            return Ok(());
        }
        let mut scan = Scan::new(analysis.stored(Event::TABLE));
        for (column, wanted) in [("provider", self.providers), ("event", self.names)] {
            let position = scan.relation.find(column)?;
            if let FieldKind::Label(labels) = scan.field(position).kind.clone() {
                let wanted = wanted.to_vec();
                scan.keep_ints(position, move |id| is_among(labels.text(id as usize), &wanted));
            }
        }
        let mut picks = Picks::default();
        let mut pick = |name| scan.relation.find(name).map(|field| picks.add(field));
        let time = pick("time_ns")?;
        let name = pick("event")?;
        let thread = pick(THREAD_ID)?;
        let cpu = pick("cpu")?;
        let stack = pick("stack")?;
        let objects = pick("fields")?;
        let name_field = scan.field(scan.relation.find("event")?);
        let keys: Vec<Key> = self.fields.iter().map(|name| Key::new(name)).collect();

        let decode = |batch: Batch| (event_fields::decode(&batch[objects], &keys), batch);
        scan.map_each(picks.fields(), decode, |(fields, batch)| {
            for row in 0..batch.rows {
                let Value::Text(name) = name_field.value(&batch[name], row) else { continue };
                visit(&Seen {
                    time_ns: batch[time].int(row).unwrap_or(0),
                    name: &name,
                    thread: batch[thread].int(row).map(|id| ThreadId::new(id as usize)),
                    cpu: batch[cpu].int(row),
                    stack: batch[stack].int(row).map(|id| StackId::new(id as usize)),
                    field_names: self.fields,
                    fields: &fields,
                    row,
                });
            }
        })
    }
}

/// What each number stood for over time, as a pid does or an address.
pub(super) struct Holders<T>(FastMap<u64, Vec<(i64, T)>>);

impl<T> Default for Holders<T> {
    fn default() -> Self {
        Self(FastMap::default())
    }
}

impl<T: Copy> Holders<T> {
    /// `since_ns` is `None` for what was there from the start.
    pub fn add(&mut self, number: u64, since_ns: Option<i64>, holder: T) {
        let since_ns = since_ns.unwrap_or(i64::MIN);
        let holders = self.0.entry(number).or_default();
        holders.insert(holders.partition_point(|&(other_ns, _)| other_ns <= since_ns), (since_ns, holder));
    }

    pub fn at(&self, number: u64, time_ns: i64) -> Option<T> {
        let holders = self.0.get(&number)?;
        Some(holders[..holders.partition_point(|&(since_ns, _)| since_ns <= time_ns)].last()?.1)
    }
}

pub(super) fn processes_by_pid(names: &Names) -> Holders<ProcessId> {
    let mut holders = Holders::default();
    for (id, process) in names.processes.entries() {
        process.pid.into_iter().for_each(|pid| holders.add(pid.into(), process.start_ns, id));
    }
    holders
}

pub(super) fn threads_by_tid(names: &Names) -> Holders<ThreadId> {
    let mut holders = Holders::default();
    for (id, thread) in names.threads.entries() {
        thread.tid.into_iter().for_each(|tid| holders.add(tid.into(), thread.start_ns, id));
    }
    holders
}

/// The columns that rows made from events share.
pub(super) trait EventColumns {
    fn with_starts(self, description: &'static str, times: impl Iterator<Item = i64>) -> Self;
    fn with_lengths(self, description: &'static str, lengths: impl Iterator<Item = Option<i64>>) -> Self;
    fn with_stacks(self, analysis: &Analysis, stacks: impl Iterator<Item = Option<StackId>>) -> Self;
}

impl EventColumns for Rows {
    fn with_starts(self, description: &'static str, times: impl Iterator<Item = i64>) -> Self {
        self.with_numbers("time_ns", Unit::Time, description, times.map(Some)).in_role(Role::Start)
    }

    fn with_lengths(self, description: &'static str, lengths: impl Iterator<Item = Option<i64>>) -> Self {
        self.with_numbers("duration_ns", Unit::Duration, description, lengths).in_role(Role::Length)
    }

    fn with_stacks(self, analysis: &Analysis, stacks: impl Iterator<Item = Option<StackId>>) -> Self {
        let stack = Field::new("stack", "The calls that led to it.", analysis.stack_kind());
        self.with_ids(stack.in_role(Role::Stack), stacks)
    }
}

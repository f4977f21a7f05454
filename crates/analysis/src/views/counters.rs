//! Counters, and the one rule for what their names say of their units.

use std::sync::Arc;

use tracewell_base::FastMap;
use tracewell_model::flags;
use tracewell_model::tables::Counter;
use tracewell_model::{Column, Id, NameId, Row, Trace};
use tracewell_query::graph::Graph;
use tracewell_query::{ColumnValue, Computed, Extended, Field, FieldKind, Relation, Role, Unit};

use super::needs::Needs;
use super::readings::held_in_recordings;
use super::view::{Source, View};
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[COUNTERS];

pub const COUNTERS: View = View {
    name: "counters",
    title: "Counters",
    question: "How did each counter change?",
    source: Source::Derived(with_units),
    main_columns: &["time_ns", "process", "pid", "value", "name"],
    default_by: &["name", "process"],
    default_measures: &["count", "mean(value)", "min(value)", "max(value)"],
    unlike: &["name"],
    graph: Some(Graph::line("value", "name")),
    needs: Needs::kernel(&[flags::MEMINFO, flags::MEMINFO_WS], &[], "--preset memory"),
    ..View::PLAIN
};

/// What a counter's readings are. A log holds nothing but its name to tell that by.
#[derive(Clone, Copy)]
struct Meaning {
    unit: Unit,
    /// If it is an amount of memory, the bytes that a reading of 1 stands for.
    memory_bytes: Option<f64>,
}

/// The words for multiples of a byte. In Windows' counters they are powers of 1,024.
const MULTIPLES: [(&[&str], f64); 4] = [
    (&["bytes"], 1.0),
    (&["kbytes", "kilobytes"], 1024.0),
    (&["mbytes", "megabytes"], 1024.0 * 1024.0),
    (&["gbytes", "gigabytes"], 1024.0 * 1024.0 * 1024.0),
];

impl Meaning {
    /// Our own names end in their units. perfmon's are `\\HOST\Object(instance)\Counter`.
    fn of(name: &str) -> Self {
        let name = name.to_lowercase();
        let (owner, title) = name.rsplit_once('\\').unwrap_or(("", &name));
        let words: Vec<&str> = title.split(|letter: char| !letter.is_alphanumeric()).collect();
        let is_memory_by_title = title.starts_with("working set") || title.starts_with("commit limit");
        let unit = if title.starts_with('%') || title.ends_with("_percent") {
            Unit::Percent
        } else if title.ends_with("_ns") {
            Unit::Duration
        } else if is_memory_by_title || words.contains(&"bytes") {
            Unit::Bytes
        } else {
            Unit::Count
        };
        let last_word = words.last().copied().unwrap_or_default();
        let multiple =
            MULTIPLES.iter().find(|(spellings, _)| spellings.contains(&last_word)).map(|&(_, bytes)| bytes);
        let object = owner.trim_start_matches('\\').split(['\\', '(']).collect::<Vec<_>>();
        let is_of_a_disk = object.iter().any(|part| ["logicaldisk", "physicaldisk"].contains(part));
        let memory_bytes = if is_memory_by_title { Some(1.0) } else { multiple };
        Self { unit, memory_bytes: memory_bytes.filter(|_| unit != Unit::Percent && !is_of_a_disk) }
    }
}

/// What the readings of the counter with this name are.
pub fn unit_of(name: &str) -> Unit {
    Meaning::of(name).unit
}

/// The meaning of each row's counter.
fn meanings(trace: &Trace, names: &Column) -> Vec<Option<Meaning>> {
    let mut known = FastMap::default();
    let mut meaning_of = |name: i64| {
        *known.entry(name).or_insert_with(|| Meaning::of(trace.names.text(NameId::new(name as usize))))
    };
    (0..names.len()).map(|row| names.int(row).map(&mut meaning_of)).collect()
}

fn with_units(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    const UNITS: [(Unit, &str); 4] = [
        (Unit::Count, "count"),
        (Unit::Bytes, "bytes"),
        (Unit::Percent, "percent"),
        (Unit::Duration, "duration"),
    ];
    let mut counters = Extended::new(analysis.stored(Counter::TABLE));
    let trace = analysis.trace.clone();
    let units = Computed::new([counters.find("name")?], move |[names]| {
        let label_of = |meaning: Option<Meaning>| {
            UNITS.iter().position(|&(unit, _)| Some(unit) == meaning.map(|meaning| meaning.unit))
        };
        usize::column(meanings(&trace, names).into_iter().map(label_of))
    });
    let labels = FieldKind::Label(Arc::new(UNITS.map(|(_, word)| String::from(word)).to_vec()));
    let description = "What its name says that a reading is: `bytes`, `percent`, `duration` in nanoseconds, or else `count`.";
    counters.add(Field::new("unit", description, labels), units);
    Ok(held_in_recordings(analysis, counters))
}

/// The counters, with `value` in bytes for those of memory and null for the rest.
pub(super) fn in_bytes_of_memory(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let mut counters = Extended::new(analysis.stored(Counter::TABLE));
    let trace = analysis.trace.clone();
    let value = counters.find("value")?;
    let in_bytes = Computed::new([counters.find("name")?, value], move |[names, values]| {
        let meanings = meanings(&trace, names);
        f64::column((0..values.len()).map(|row| Some(values.number(row)? * meanings[row]?.memory_bytes?)))
    });
    counters.hide(value);
    counters.add(
        Field::new("value", "The reading, in bytes.", FieldKind::Number(Unit::Bytes)).in_role(Role::Reading),
        in_bytes,
    );
    Ok(held_in_recordings(analysis, counters))
}

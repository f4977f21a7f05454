//! A table of a profile as one SQL query over its view.

use std::collections::BTreeSet;

use anyhow::Result;
use tracewell_analysis::{Analysis, Selection};
use tracewell_model::{Names, TimeRange};
use tracewell_query::Rows;

use super::columns::{Column, Form, Source};
use super::filter::{Filter, Test};
use super::profile::{Aggregation, Preset, Shown};
use super::tables::RowKind;

/// The name that the result has for a preset's column.
pub fn result_name(position: usize) -> String {
    format!("column_{position}")
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn process_label(name: &str, pid: &str) -> String {
    format!("coalesce({name}, 'Unknown') || coalesce(' (' || {pid} || ')', '')")
}

fn clause(keywords: &str, items: &[String]) -> String {
    if items.is_empty() { String::new() } else { format!(" {keywords} {}", items.join(", ")) }
}

/// The columns of the wait before a run that `source` reads, as `wait_COLUMN`.
fn wait_fields(source: Source) -> Vec<&'static str> {
    match source {
        Source::OfWait(field) => vec![field],
        Source::Waker => vec!["waker_process", "waker_pid"],
        Source::WasBlocked => vec!["preempted"],
        Source::ReadyTime => vec!["ready_ns"],
        _ => Vec::new(),
    }
}

fn from_clause(preset: &Preset, filter: Option<&Filter>) -> String {
    let view = preset.table.view.name;
    if preset.table.rows != RowKind::Runs {
        return view.into();
    }
    let used =
        preset.columns.iter().map(|shown| shown.column).chain(filter.into_iter().flat_map(Filter::columns));
    let of_wait: BTreeSet<&str> = used.flat_map(|column| wait_fields(column.source)).collect();
    let mut columns =
        "state, process, pid, tid, thread, cpu, priority, time_ns, running_ns, null as stack".to_owned();
    for field in of_wait {
        let thread_in_order = "partition by pid, tid order by time_ns, state desc";
        columns +=
            &format!(", lag(iif(state = 'waiting', {field}, null)) over ({thread_in_order}) as wait_{field}");
    }
    format!("(select * from (select {columns} from {view}) where state = 'running')")
}

fn provider_id(names: &Names) -> String {
    let known =
        names.event_types.iter().filter_map(|kind| Some((&*kind.provider, kind.provider_guid.as_deref()?)));
    let cases: BTreeSet<String> =
        known.map(|(name, guid)| format!("when {} then {}", literal(name), literal(guid))).collect();
    if cases.is_empty() {
        "null".into()
    } else {
        format!("case provider {} end", Vec::from_iter(cases).join(" "))
    }
}

/// What a query's text holds of the trace, and of the selected time.
struct Facts<'a> {
    names: &'a Names,
    range: TimeRange,
    trace_end_ns: i64,
    cpu_capacity_ns: Option<f64>,
}

impl Facts<'_> {
    /// What a cell holds, before any unit.
    fn value(&self, column: &Column) -> String {
        let whole = match column.source {
            Source::Field(sql) | Source::Formula(sql) => sql.into(),
            Source::Process { name, pid } => process_label(name, pid),
            Source::EachRow => "1".into(),
            Source::Lifetime => format!("coalesce(end_ns, {}) - coalesce(start_ns, 0)", self.trace_end_ns),
            Source::EventField(position) => {
                format!("select value from json_each(fields) limit 1 offset {position}")
            }
            Source::ProviderId => provider_id(self.names),
            Source::OfWait(field) => format!("wait_{field}"),
            Source::Waker => process_label("wait_waker_process", "wait_waker_pid"),
            Source::WasBlocked => "wait_preempted = 0".into(),
            Source::ReadyTime => "time_ns - wait_ready_ns".into(),
        };
        let TimeRange { from_ns, to_ns } = self.range;
        match column.form {
            Form::InView | Form::Share => {
                format!("max(0, min(time_ns + {whole}, {to_ns}) - max(time_ns, {from_ns}))")
            }
            _ => format!("({whole})"),
        }
    }

    fn cell(&self, shown: &Shown, is_grouped: bool) -> String {
        let value = self.value(&shown.column);
        let value = match shown.aggregation {
            _ if !is_grouped || shown.is_key => value,
            _ if shown.column.form == Form::Count => format!("total({value})"),
            Aggregation::Sum => format!("sum({value})"),
            Aggregation::Min => format!("min({value})"),
            Aggregation::Max => format!("max({value})"),
            Aggregation::Mean => format!("avg({value})"),
            Aggregation::Count => format!("count({value})"),
            Aggregation::UniqueCount => format!("count(distinct {value})"),
            Aggregation::Shared => format!("iif(min({value}) = max({value}), min({value}), null)"),
        };
        if shown.column.form == Form::Share {
            let whole = self.cpu_capacity_ns.map_or("null".into(), |whole_ns| format!("{whole_ns:.1}"));
            format!("round({value} * 100.0 / {whole}, 2)")
        } else if let Some(unit) = shown.unit() {
            format!("{value} / {:.1}", unit.scale)
        } else {
            value
        }
    }

    /// It is never null, so that its negation keeps all the other rows.
    fn test(&self, column: &Column, test: &Test) -> String {
        let cell = self.value(column);
        let text = format!("cast(coalesce({cell}, '') as text)");
        match test {
            Test::Pattern(pattern) => format!("{text} regexp {}", literal(pattern)),
            Test::Text { operator, value } => format!("{text} {operator} {} collate nocase", literal(value)),
            // A word, or no value, differs from every number, and is neither larger nor smaller.
            Test::Number { operator, number, .. } => format!(
                "iif(typeof({cell}) in ('integer', 'real') or {text} regexp '^-?[0-9.]+$', cast({cell} as real) {operator} {number}, {})",
                operator == "<>"
            ),
        }
    }

    fn condition(&self, filter: &Filter) -> String {
        let joined = |parts: &[Filter], joint| {
            parts.iter().map(|part| self.condition(part)).collect::<Vec<_>>().join(joint)
        };
        let sql = match filter {
            Filter::Term(column, test) => self.test(column, test),
            Filter::Not(inner) => format!("not {}", self.condition(inner)),
            Filter::All(parts) => joined(parts, " and "),
            Filter::Any(parts) => joined(parts, " or "),
        };
        format!("({sql})")
    }

    fn query(&self, preset: &Preset, filter: Option<&Filter>) -> String {
        let columns =
            || preset.columns.iter().enumerate().map(|(position, shown)| (result_name(position), shown));
        let keys: Vec<String> = columns().filter(|(_, shown)| shown.is_key).map(|(name, _)| name).collect();
        let cells: Vec<String> = columns()
            .map(|(name, shown)| format!("{} as {name}", self.cell(shown, preset.is_grouped())))
            .collect();
        let mut sorts: Vec<_> = columns().filter_map(|(name, shown)| Some((shown.sort?, name))).collect();
        sorts.sort_by_key(|&(sort, _)| sort);
        let order: Vec<String> = sorts
            .into_iter()
            .map(|(sort, name)| if sort.is_descending { name + " desc" } else { name })
            .collect();
        format!(
            "select {} from {} where {}{}{}",
            cells.join(", "),
            from_clause(preset, filter),
            filter.map_or("true".into(), |filter| self.condition(filter)),
            clause("group by", &keys),
            clause("order by", &order),
        )
    }
}

/// Each column has its [`result_name`].
pub fn rows(analysis: &Analysis, preset: &Preset, filter: Option<&Filter>, range: TimeRange) -> Result<Rows> {
    let selection = Selection {
        from_ns: Some(range.from_ns),
        to_ns: Some(range.to_ns),
        conditions: preset.table.conditions.iter().map(|&condition| condition.into()).collect(),
        ..Selection::default()
    };
    let facts = Facts {
        names: &analysis.trace.names,
        range,
        trace_end_ns: analysis.trace.manifest.duration_ns,
        cpu_capacity_ns: analysis.cpu_capacity_ns(&selection),
    };
    let mut stack_columns = Vec::new();
    for (position, shown) in preset.columns.iter().enumerate() {
        let picks_a_value =
            matches!(shown.aggregation, Aggregation::Shared | Aggregation::Min | Aggregation::Max);
        if shown.column.form == Form::Stack && (picks_a_value || shown.is_key || !preset.is_grouped()) {
            stack_columns.push(result_name(position));
        }
    }
    Ok(analysis.sql_with_stacks(&facts.query(preset, filter), &selection, &stack_columns)?)
}

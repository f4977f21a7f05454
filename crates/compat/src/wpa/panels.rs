//! A profile's tables as the viewer's panels.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::columns::{Column, Form, Source};
use super::filter::{Filter, Test};
use super::profile::{Aggregation, Preset, Profile};

pub struct ViewerLayout {
    /// As the viewer saves it.
    pub json: String,
    /// They name what it leaves out.
    pub notes: Vec<String>,
}

/// The viewer has a process's name, without `.exe`, and its pid in columns of their own.
fn text_condition(column: &Column, operator: &str, value: &str) -> Option<String> {
    let field = column.field()?;
    let pid_field = match column.source {
        Source::Process { pid, .. } => Some(pid),
        Source::Waker => Some("waker_pid"),
        _ => None,
    };
    let pid = value.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (")?.1.parse::<u32>().ok());
    if let Some((pid_field, pid)) = pid_field.zip(pid) {
        return Some(format!("{pid_field} {operator} {pid}"));
    }
    let is_none = value.is_empty() || pid_field.is_some() && value == "Unknown";
    let value = if names_a_process(column) { value.trim_end_matches(".exe") } else { value };
    Some(if is_none { format!("{field} {operator} null") } else { format!("{field} {operator} \"{value}\"") })
}

fn names_a_process(column: &Column) -> bool {
    matches!(
        column.source,
        Source::Process { .. } | Source::Waker | Source::Field("process") | Source::OfWait("waker_process")
    )
}

fn condition(column: &Column, test: &Test) -> Option<String> {
    let field = column.field()?;
    Some(match (test, column.form) {
        (Test::Pattern(pattern), _) if names_a_process(column) => {
            let without_ending = pattern.split_once(r"\.exe").map(|(name, _)| format!("{name}$"));
            format!("{field} ~ \"{}\"", without_ending.as_ref().unwrap_or(pattern))
        }
        (Test::Pattern(pattern), _) => format!("{field} ~ \"{pattern}\""),
        (Test::Text { operator, value }, _) => text_condition(column, operator, value)?,
        (Test::Number { operator, value, .. }, Form::Time) => format!("{field} {operator} {value}s"),
        (Test::Number { operator, value, .. }, Form::Duration | Form::InView) => {
            format!("{field} {operator} {value}ms")
        }
        (Test::Number { operator, value, .. }, _) => format!("{field} {operator} \"{value}\""),
    })
}

/// Tests of one column's text, of which any may hold, as one condition.
fn alternatives(parts: &[Filter]) -> Option<String> {
    let Filter::Term(first, _) = parts.first()? else { return None };
    let pattern = |part: &Filter| match part {
        Filter::Term(column, _) if column.source != first.source || names_a_process(column) => None,
        Filter::Term(_, Test::Pattern(pattern)) => Some(pattern.clone()),
        Filter::Term(_, Test::Text { operator, value }) if operator == "=" && !value.is_empty() => {
            Some(format!("^{}$", regex::escape(value)))
        }
        _ => None,
    };
    let patterns: Vec<String> = parts.iter().map(pattern).collect::<Option<_>>()?;
    condition(first, &Test::Pattern(patterns.join("|")))
}

/// Conditions that are all met just when `filter` is as `holds` says, if it can be put so.
fn conditions(filter: &Filter, holds: bool) -> Option<Vec<String>> {
    match (filter, holds) {
        (Filter::Term(column, test), true) => Some(vec![condition(column, test)?]),
        (Filter::Term(column, test), false) => Some(vec![format!("not {}", condition(column, test)?)]),
        (Filter::Not(inner), _) => conditions(inner, !holds),
        (Filter::All(parts), true) | (Filter::Any(parts), false) => {
            let each: Option<Vec<_>> = parts.iter().map(|part| conditions(part, holds)).collect();
            Some(each?.concat())
        }
        (Filter::Any(parts), true) => Some(vec![alternatives(parts)?]),
        (Filter::All(_), false) => None,
    }
}

/// The error says why its rows cannot be chosen.
fn conditions_of(preset: &Preset) -> Result<Vec<String>, String> {
    let mut all = match preset.filter.as_ref()? {
        Some(filter) => conditions(filter, true).ok_or("the viewer has no equivalent of its filter")?,
        None => Vec::new(),
    };
    all.extend(preset.table.conditions.iter().map(|&condition| condition.into()));
    Ok(all)
}

fn add_once(items: &mut Vec<String>, item: &str) {
    if !items.iter().any(|known| known == item) {
        items.push(item.into());
    }
}

fn panel(preset: &Preset, conditions: Vec<String>, notes: &mut Vec<String>) -> Value {
    let mut by = Vec::new();
    let mut measures = Vec::new();
    let mut columns = Vec::new();
    for shown in &preset.columns {
        if shown.column.source == Source::EachRow {
            add_once(&mut measures, "count");
            continue;
        }
        let Some(field) = shown.column.field() else {
            notes.push(preset.warning_of_missing(&format!("[{}] in the viewer", shown.name)));
            continue;
        };
        add_once(&mut columns, field);
        match shown.aggregation {
            _ if shown.is_key => add_once(&mut by, field),
            Aggregation::Sum => add_once(&mut measures, &format!("sum({field})")),
            Aggregation::Min => add_once(&mut measures, &format!("min({field})")),
            Aggregation::Max => add_once(&mut measures, &format!("max({field})")),
            Aggregation::Mean => add_once(&mut measures, &format!("mean({field})")),
            Aggregation::Shared | Aggregation::Count | Aggregation::UniqueCount => {}
        }
    }
    if measures.is_empty() {
        measures.push("count".into());
    }
    json!({
        "view": preset.table.view.name,
        "shows": if by.is_empty() { "rows" } else { "groups" },
        "by": by,
        "measures": measures,
        "columns": columns,
        "where": conditions,
        "groupSort": null,
        "rowSort": null,
        "open": [],
        "selected": null,
    })
}

/// A panel for each table of a profile. One whose filter cannot be applied is left out.
pub fn layout_of_profile(path: &Path) -> Result<ViewerLayout> {
    let Profile { presets, mut notes } = Profile::read(path)?;
    let mut views = Vec::new();
    let mut panels = Vec::new();
    for preset in &presets {
        match conditions_of(preset) {
            _ if views.contains(&preset.table.view) => {
                notes.push(preset.warning_of_missing("a second panel of one view"));
            }
            Ok(conditions) => {
                views.push(preset.table.view);
                panels.push(panel(preset, conditions, &mut notes));
            }
            Err(problem) => notes.push(format!("warning: {} is not shown: {problem}", preset.title())),
        }
    }
    Ok(ViewerLayout { json: json!({"page": "timeline", "panels": panels}).to_string(), notes })
}
